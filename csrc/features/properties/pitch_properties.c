/* The properties of a window that need the frequency resolution of the pitch spectra. */
#include "base/vector.h"
#include "dsp/chroma.h"
#include "features/properties/window.h"

/* In frames. At these lags the analysis windows overlap too little for noise to correlate. */
enum { PITCH_LAG = 3, NOTE_LAG = 2 };
/* The lowest band that is used: MIDI 46, or 117 Hz. Below it, the bands are wider than a third of a
 * semitone. */
enum { FIRST_BAND = 18 * AF_BANDS_PER_SEMITONE, BAND_COUNT = AF_PITCH_BANDS - FIRST_BAND };

/* The magnitude of the spectrum's Fourier component at one cycle per semitone, relative to its
 * norm: high if the partials lie on an equal-tempered grid, whatever the reference pitch. */
static float compute_tuning_strength(const float *spectrum) {
    float real = 0, imaginary = 0;
    for (size_t band = 0; band < BAND_COUNT; band++) {
        const float angle =
            (float)(2 * M_PI) * (float)(band % AF_BANDS_PER_SEMITONE) / AF_BANDS_PER_SEMITONE;
        real += spectrum[band] * cosf(angle);
        imaginary += spectrum[band] * sinf(angle);
    }
    const float norm = sqrtf(BAND_COUNT * af_dot(spectrum, spectrum, BAND_COUNT));
    return hypotf(real, imaginary) / (norm + 1e-6F);
}

static float compute_chroma_change(af_scratch *scratch, af_matrix peaks) {
    enum { BINS_PER_OCTAVE = AF_CHROMA_BINS * AF_BANDS_PER_SEMITONE, CHORD_LAG = 8 };
    af_matrix chroma = af_fold_octaves(scratch, peaks, 0, BAND_COUNT, BINS_PER_OCTAVE);
    return 1 - af_compute_lagged_similarity(af_smooth_over_time(scratch, chroma, 5), CHORD_LAG);
}

void af_measure_pitch_properties(af_scratch *scratch, af_matrix pitch, float *out) {
    af_matrix peaks =
        af_apply_sqrt(af_apply_sqrt(af_copy_cols(scratch, pitch, FIRST_BAND, BAND_COUNT)));
    const float norm = af_compute_root_mean_square(peaks);
    af_subtract_matrix(peaks, af_smooth_over_bands(scratch, peaks, 7));
    out[AF_PROPERTY_PEAKEDNESS] = af_compute_root_mean_square(peaks) / (norm + 1e-6F);
    out[AF_PROPERTY_PITCH_STABILITY] = af_compute_lagged_similarity(peaks, PITCH_LAG);
    out[AF_PROPERTY_TUNING_STRENGTH] =
        compute_tuning_strength(af_compute_col_means(scratch, peaks));
    out[AF_PROPERTY_CHROMA_CHANGE] = compute_chroma_change(scratch, peaks);
    /* Without each band's mean, a hum contributes nothing, but a sequence of notes does. */
    out[AF_PROPERTY_NOTE_STABILITY] =
        af_compute_lagged_similarity(af_centre_cols(scratch, peaks), NOTE_LAG);
}
