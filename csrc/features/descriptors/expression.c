/* Descriptor groups of performance: articulation, and the continuous changes of pitch that
 * distinguish voices and bowed strings from keyboards. */
#include "base/vector.h"
#include "features/descriptors/groups.h"
#include "features/descriptors/modulation_spectrum.h"

enum { MEL_RANGE_BANDS = 16, OCTAVE_BANDS = 12 * AF_BANDS_PER_SEMITONE };

/* Each column's skewness about zero, then its mean magnitude, both relative to its RMS. */
static float *append_shape_statistics(af_scratch *scratch, af_matrix m, float *out) {
    af_matrix powers = af_copy_squared(scratch, m);
    const float *mean_squares = af_compute_col_means(scratch, powers);
    af_multiply(powers.data, powers.data, m.data, m.rows * m.cols);
    const float *mean_cubes = af_compute_col_means(scratch, powers);
    const float *mean_magnitudes = af_compute_col_means(scratch, af_apply_abs(m));
    for (size_t j = 0; j < m.cols; j++) {
        const float rms = sqrtf(mean_squares[j] + 1e-8F);
        out[j] = mean_cubes[j] / (rms * rms * rms);
        out[m.cols + j] = mean_magnitudes[j] / rms;
    }
    return out + 2 * m.cols;
}

/* The distribution of loudness changes at four lags. Its skewness is positive if attacks are faster
 * than decays, which a modulation spectrum cannot show, since it is the same for reversed audio. */
AF_VECTORISED static float *compute_articulation(const af_segment *segment, float *out) {
    static const size_t LAGS[] = {2, 6, 16, 40}; /* In 10 ms subframes. */
    af_scratch *scratch = segment->scratch;
    af_matrix loudness = af_scratch_alloc(scratch, segment->log_mel.rows, AF_MEL_BANDS);
    const float *log_mel = segment->log_mel.data;
#pragma omp simd
    for (size_t i = 0; i < loudness.rows * AF_MEL_BANDS; i++)
        loudness.data[i] = expf(AF_LOUDNESS_EXPONENT * log_mel[i]);
    loudness = af_pool_cols(scratch, loudness, MEL_RANGE_BANDS);
    for (size_t i = 0; i < sizeof LAGS / sizeof *LAGS; i++)
        out = append_shape_statistics(scratch, af_compute_deltas(scratch, loudness, LAGS[i]), out);
    return out;
}

/* The central difference across bands, which is zero in the first band and the last. */
AF_VECTORISED static af_matrix compute_slopes(af_scratch *scratch, af_matrix m) {
    af_matrix slopes = af_scratch_alloc_zeros(scratch, m.rows, m.cols);
    for (size_t t = 0; t < m.rows; t++)
        for (size_t j = 1; j + 1 < m.cols; j++)
            af_row(slopes, t)[j] = af_row(m, t)[j + 1] - af_row(m, t)[j - 1];
    return slopes;
}

/* [rows - lag x cols / width]: in each range of `width` bands, a measure of how far the spectral
 * peaks move up in `lag` rows, as in gradient-based optical flow. It is zero for a peak that only
 * grows or decays, and it is attenuated where the range is weak. */
AF_VECTORISED static af_matrix estimate_shifts(af_scratch *scratch, af_matrix peaks, size_t width,
                                               size_t lag) {
    af_matrix slopes = compute_slopes(scratch, peaks);
    af_matrix shifts = af_scratch_alloc(scratch, peaks.rows - lag, peaks.cols / width);
    af_matrix energies = af_scratch_alloc(scratch, peaks.rows, shifts.cols);
    for (size_t i = 0; i < energies.rows * energies.cols; i++)
        energies.data[i] = af_dot_lanes(peaks.data + i * width, peaks.data + i * width, width);
    const float *mean_energies = af_compute_col_means(scratch, energies);
    for (size_t t = 0; t < shifts.rows; t++)
        for (size_t range = 0; range < shifts.cols; range++) {
            const size_t earlier = t * peaks.cols + range * width;
            const size_t later = earlier + lag * peaks.cols;
            const float flow = af_dot_lanes(peaks.data + earlier, slopes.data + later, width) -
                               af_dot_lanes(peaks.data + later, slopes.data + earlier, width);
            const float energy = af_row(energies, t)[range] + af_row(energies, t + lag)[range];
            af_row(shifts, t)[range] = flow / (energy + 0.2F * mean_energies[range] + 1e-6F);
        }
    return shifts;
}

/* The spectrum of frequency modulation in four ranges of mel bands. */
static float *compute_vibrato(const af_segment *segment, float *out) {
    af_scratch *scratch = segment->scratch;
    af_matrix peaks = af_smooth_over_bands(scratch, segment->log_mel, 7);
    for (size_t i = 0; i < peaks.rows * peaks.cols; i++)
        peaks.data[i] = segment->log_mel.data[i] - peaks.data[i];
    af_matrix spectra =
        af_compute_modulation_spectrum(scratch, estimate_shifts(scratch, peaks, MEL_RANGE_BANDS, 2),
                                       (af_modulation_settings){.fft_size = 256});
    af_matrix binned = af_bin_cols(scratch, spectra, AF_BINS(0, 6, 10, 18, 30, 54, 129));
    return af_append_logs(out, binned.data, binned.rows * binned.cols);
}

/* For each octave: the energy-weighted cosine of the distance from the tuning's semitones, which is
 * 1 on a semitone and -1 halfway between two; then the sharpness of the peaks. */
static float *append_intonation(const af_segment *segment, af_matrix salience, float *out) {
    af_scratch *scratch = segment->scratch;
    const size_t octave_count = salience.cols / OCTAVE_BANDS;
    const float *energies = af_compute_col_means(scratch, af_copy_squared(scratch, salience));
    const float *slope_energies =
        af_compute_col_means(scratch, af_copy_squared(scratch, compute_slopes(scratch, salience)));
    for (size_t octave = 0; octave < octave_count; octave++) {
        float energy = 1e-8F, tuned_energy = 0, slope_energy = 0;
        for (size_t j = octave * OCTAVE_BANDS; j < (octave + 1) * OCTAVE_BANDS; j++) {
            const float semitones = ((float)j - segment->tuning_offset) / AF_BANDS_PER_SEMITONE;
            energy += energies[j];
            tuned_energy += energies[j] * cosf((float)(2 * M_PI) * semitones);
            slope_energy += slope_energies[j];
        }
        out[octave] = tuned_energy / energy;
        out[octave_count + octave] = slope_energy / energy;
    }
    return out + 2 * octave_count;
}

/* Pitch glides between frames, from the second octave up: each octave's extent and direction, the
 * agreement of adjacent octaves, and the skewness and persistence of their mean; then intonation.
 */
static float *compute_glide(const af_segment *segment, float *out) {
    af_scratch *scratch = segment->scratch;
    af_matrix salience =
        af_copy_cols(scratch, segment->salience, OCTAVE_BANDS, AF_PITCH_BANDS - OCTAVE_BANDS);
    af_matrix shifts = estimate_shifts(scratch, salience, OCTAVE_BANDS, 1);
    af_matrix extents = af_apply_abs(af_copy_cols(scratch, shifts, 0, shifts.cols));
    out = af_append_logs(out, af_compute_col_means(scratch, extents), shifts.cols);
    out = af_append_values(out, af_compute_col_means(scratch, shifts), shifts.cols);
    const float *mean_squares = af_compute_col_means(scratch, af_copy_squared(scratch, shifts));
    for (size_t j = 1; j < shifts.cols; j++)
        *out++ = 2 * af_correlate_cols(shifts, j - 1, j, 1, 0) /
                 (mean_squares[j - 1] + mean_squares[j] + 1e-8F);
    af_matrix mean_shift = af_pool_cols(scratch, shifts, shifts.cols);
    *out++ = af_correlate_cols(mean_shift, 0, 0, 1, 1) /
             (af_correlate_cols(mean_shift, 0, 0, 1, 0) + 1e-8F);
    out = append_shape_statistics(scratch, mean_shift, out);
    return append_intonation(segment, salience, out);
}

const af_descriptor_group AF_EXPRESSION_GROUPS[] = {
    {.name = "articulation",
     .version = 1,
     .category = "dynamics",
     .weight = 1,
     .width = 32,
     .column_pattern = "{20,60,160,400}ms_{skewness,uniformity}_band{1..4}",
     .compute = compute_articulation},
    {.name = "vibrato",
     .version = 1,
     .category = "pitch",
     .weight = 1,
     .width = 24,
     .column_pattern = "band{1..4}_{0,2.3,3.9,7,11.7,21.1}hz",
     .compute = compute_vibrato},
    {.name = "glide",
     .version = 1,
     .category = "pitch",
     .weight = 1,
     .width = 27,
     .column_pattern = "octave{2..6}_extent,octave{2..6}_direction,octave{3..6}_coherence,"
                       "persistence,skewness,uniformity,octave{2..6}_intonation,"
                       "octave{2..6}_sharpness",
     .compute = compute_glide},
    {0},
};
