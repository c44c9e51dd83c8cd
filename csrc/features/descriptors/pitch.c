/* Descriptor groups of the log-frequency spectrum: tonalness, register and pitch contour. */
#include "base/vector.h"
#include "dsp/key_correlation.h"
#include "features/descriptors/groups.h"
#include "features/descriptors/modulation_spectrum.h"

/* For each octave of the whitened log spectrum: its autocorrelation over time, which measures how
 * long peaks last, and the mean and standard deviation of its magnitude (peakedness). */
static float *compute_tonalness(const af_segment *segment, float *out) {
    enum { OCTAVE_BANDS = 12 * AF_BANDS_PER_SEMITONE };
    af_scratch *scratch = segment->scratch;
    af_matrix whitened =
        af_apply_log(af_copy_cols(scratch, segment->pitch, 0, AF_PITCH_BANDS), 1e-3F);
    af_add_scaled(whitened.data, -1, af_smooth_over_bands(scratch, whitened, 13).data,
                  whitened.rows * whitened.cols);
    const size_t lags[] = {1, 3, 8};
    for (size_t first = 0; first < AF_PITCH_BANDS; first += OCTAVE_BANDS) {
        const float energy = af_correlate_cols(whitened, first, first, OCTAVE_BANDS, 0) + 1e-3F;
        for (size_t i = 0; i < 3; i++)
            *out++ = af_correlate_cols(whitened, first, first, OCTAVE_BANDS, lags[i]) / energy;
    }
    af_matrix peakedness = af_pool_cols(scratch, af_apply_abs(whitened), OCTAVE_BANDS);
    out = af_append_values(out, af_compute_col_means(scratch, peakedness), peakedness.cols);
    return af_append_values(out, af_compute_col_stds(scratch, peakedness), peakedness.cols);
}

/* Squared note salience, with each frame scaled to unit norm. */
static af_matrix compute_note_weights(const af_segment *segment) {
    af_matrix weights = af_copy_squared(segment->scratch, segment->notes);
    const float epsilon = 1e-3F * af_compute_grand_mean(weights) + 1e-12F;
    for (size_t t = 0; t < weights.rows; t++)
        af_normalise_vector(af_row(weights, t), AF_NOTE_COUNT, false, epsilon);
    return weights;
}

/* The most salient note from MIDI 46 up: its mean, its standard deviation, and a histogram of its
 * steps between frames, in semitones. */
static float *append_predominant_pitch(const af_segment *segment, float *out) {
    enum { FIRST_NOTE = 46 - AF_LOWEST_NOTE };
    const af_bins steps = AF_BINS(0, 1, 2, 3, 5, 8, 12, 13, AF_NOTE_COUNT);
    af_matrix pitch = af_scratch_alloc(segment->scratch, segment->notes.rows, 1);
    af_matrix histogram = af_scratch_alloc_zeros(segment->scratch, 1, steps.count);
    for (size_t t = 0; t < pitch.rows; t++) {
        pitch.data[t] =
            (float)af_argmax(af_row(segment->notes, t) + FIRST_NOTE, AF_NOTE_COUNT - FIRST_NOTE);
        const int step = t > 0 ? (int)fabsf(pitch.data[t] - pitch.data[t - 1]) : 0;
        size_t bin = 0;
        while (step >= steps.edges[bin + 1])
            bin++;
        histogram.data[bin] += 1 / (float)pitch.rows;
    }
    *out++ = af_compute_grand_mean(pitch);
    *out++ = *af_compute_col_stds(segment->scratch, pitch);
    return af_append_values(out, histogram.data, histogram.cols);
}

static const float *average_half_octaves(af_scratch *scratch, af_matrix notes) {
    return af_compute_col_means(scratch, af_pool_cols(scratch, notes, 6));
}

/* Each half octave's salience and relative flux; the predominant pitch; and polyphony, the mean of
 * a frame's note weights, which grows with the number of simultaneous notes. */
static float *compute_register(const af_segment *segment, float *out) {
    enum { HALF_OCTAVE_COUNT = AF_NOTE_COUNT / 6 };
    af_scratch *scratch = segment->scratch;
    af_matrix weights = compute_note_weights(segment);
    af_matrix flux = af_compute_deltas(scratch, segment->notes, 2);
    for (size_t i = 0; i < flux.rows * flux.cols; i++)
        flux.data[i] = af_maxf(flux.data[i], 0);
    const float *mean_square = average_half_octaves(scratch, af_copy_squared(scratch, weights));
    const float *mean_flux = average_half_octaves(scratch, flux);
    const float *mean_salience = average_half_octaves(scratch, segment->notes);
    for (size_t j = 0; j < HALF_OCTAVE_COUNT; j++)
        *out++ = sqrtf(mean_square[j]);
    for (size_t j = 0; j < HALF_OCTAVE_COUNT; j++)
        *out++ = logf((mean_flux[j] + 1e-4F) / (mean_salience[j] + 2e-4F));
    out = append_predominant_pitch(segment, out);
    af_matrix polyphony = af_pool_cols(scratch, weights, AF_NOTE_COUNT);
    *out++ = af_compute_grand_mean(polyphony);
    *out++ = *af_compute_col_stds(scratch, polyphony);
    return out;
}

/* A Hann-windowed Fourier basis whose rows sum to zero, so that it ignores the overall level. */
static af_matrix make_windowed_basis(af_scratch *scratch, size_t length, size_t count) {
    af_matrix basis = af_make_fourier_basis(scratch, length, 1, count);
    float *hann = af_scratch_alloc(scratch, 1, length).data;
    for (size_t j = 0; j < length; j++)
        hann[j] = 1 - cosf((float)(2 * M_PI) * ((float)j + 0.5F) / (float)length);
    for (size_t k = 0; k < basis.rows; k++) {
        af_multiply(af_row(basis, k), af_row(basis, k), hann, length);
        af_add_scaled(af_row(basis, k), -af_compute_grand_mean(af_rows(basis, k, 1)), hann, length);
    }
    return basis;
}

/* In three overlapping registers of 32 semitones: the 2-D Fourier magnitude of 3.2 s of the log
 * spectrum. It separates held notes, glides, vibrato and runs, at any transposition. */
static float *compute_contour(const af_segment *segment, float *out) {
    enum { FIRST_BAND = 24, REGISTER_BANDS = 96, SCALE_COUNT = 36 };
    af_scratch *scratch = segment->scratch;
    af_matrix basis = make_windowed_basis(scratch, REGISTER_BANDS, SCALE_COUNT);
    const size_t checkpoint = scratch->used;
    for (size_t first = FIRST_BAND; first + REGISTER_BANDS <= AF_PITCH_BANDS;
         first += REGISTER_BANDS / 2) {
        af_matrix levels =
            af_apply_log(af_copy_cols(scratch, segment->pitch, first, REGISTER_BANDS), 1e-2F);
        af_matrix spectra = af_compute_modulation_spectrum(
            scratch, af_project_rows(scratch, levels, basis),
            (af_modulation_settings){.fft_size = 32, .is_paired = true});
        af_matrix by_frequency = af_bin_cols(scratch, spectra, AF_BINS(0, 2, 3, 5, 8, 12, 17));
        af_matrix binned = af_bin_cols(scratch, af_copy_transposed(scratch, by_frequency),
                                       AF_BINS(0, 2, 5, 10, 17, 26, 31, SCALE_COUNT));
        out = af_append_logs(out, binned.data, binned.rows * binned.cols);
        scratch->used = checkpoint;
    }
    return out;
}

const af_descriptor_group AF_PITCH_GROUPS[] = {
    {.name = "tonalness",
     .version = 1,
     .category = "pitch",
     .weight = 1,
     .width = 30,
     .column_pattern = "octave{1..6}_autocorrelation_{100,300,800}ms,"
                       "octave{1..6}_peakedness_mean,octave{1..6}_peakedness_std",
     .compute = compute_tonalness},
    {.name = "register",
     .version = 1,
     .category = "pitch",
     .weight = 1,
     .width = 36,
     .column_pattern = "half_octave{1..12}_salience,half_octave{1..12}_flux,pitch_{mean,std},"
                       "pitch_step{0,1,2,3to4,5to7,8to11,12,13plus},polyphony_{mean,std}",
     .compute = compute_register},
    {.name = "contour",
     .version = 1,
     .category = "pitch",
     .weight = 1,
     .width = 126,
     .column_pattern = "midi{36,52,68}_{0,0.6,0.9,1.6,2.5,3.8}hz_scale{1,3,6,11,18,27,32}",
     .compute = compute_contour},
    {0},
};
