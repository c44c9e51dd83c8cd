/* Transposition-invariant descriptor groups of chords, key, mode and dissonance. Windows and lags
 * are in 100 ms frames. */
#include "base/vector.h"
#include "dsp/key_correlation.h"
#include "features/descriptors/groups.h"
#include <complex.h>

/* Added to norms, so that a nearly silent frame is not amplified to unit norm. */
static const float NORM_EPSILON = 1e-4F;

/* Bit i is set if the chord has the note i semitones above its root. */
static const unsigned CHORD_MASKS[] = {
    0x091, /* major */
    0x089, /* minor */
    0x049, /* diminished */
    0x111, /* augmented */
    0x0a1, /* suspended fourth */
    0x491, /* dominant seventh */
    0x891, /* major seventh */
    0x489, /* minor seventh */
    0x081, /* open fifth */
    0x001, /* unison */
};
enum { MAJOR_TRIAD, MINOR_TRIAD, CHORD_COUNT = sizeof CHORD_MASKS / sizeof *CHORD_MASKS };

/* In place, returning `chroma`. */
static af_matrix normalise_rows(af_matrix chroma, bool remove_mean) {
    for (size_t t = 0; t < chroma.rows; t++)
        af_normalise_vector(af_row(chroma, t), chroma.cols, remove_mean, NORM_EPSILON);
    return chroma;
}

/* A moving average whose rows have zero mean and unit norm. */
static af_matrix smooth_chroma(af_scratch *scratch, af_matrix chroma, size_t window) {
    return normalise_rows(af_smooth_over_time(scratch, chroma, window), true);
}

static af_matrix correlate_profile(af_scratch *scratch, af_matrix chroma, const float *profile) {
    af_matrix correlations = af_scratch_alloc(scratch, chroma.rows, AF_CHROMA_BINS);
    af_correlate_transpositions(chroma, profile, NORM_EPSILON, correlations);
    return correlations;
}

/* [rows x 1]: a row's fit is its correlation with the best transposition of `profile`. */
static af_matrix compute_profile_fits(af_scratch *scratch, af_matrix chroma, const float *profile) {
    af_matrix correlations = correlate_profile(scratch, chroma, profile);
    af_matrix fits = af_scratch_alloc(scratch, chroma.rows, 1);
    for (size_t t = 0; t < fits.rows; t++)
        fits.data[t] = af_find_max(af_row(correlations, t), AF_CHROMA_BINS);
    return fits;
}

static af_matrix compute_chord_fits(af_scratch *scratch, af_matrix chroma, size_t chord) {
    float profile[AF_CHROMA_BINS];
    for (size_t i = 0; i < AF_CHROMA_BINS; i++)
        profile[i] = (float)(CHORD_MASKS[chord] >> i & 1);
    return compute_profile_fits(scratch, chroma, profile);
}

static float compute_mean_key_fit(af_scratch *scratch, af_matrix chroma, size_t mode) {
    return af_compute_grand_mean(compute_profile_fits(scratch, chroma, AF_KEY_PROFILES[mode]));
}

/* Each chord's mean fit; the fractions of frames in which the major and the minor triad fit best;
 * and the mean and standard deviation of majorness, the major fit minus the minor fit. */
static float *append_chord_statistics(af_scratch *scratch, af_matrix chroma, float *out) {
    enum { IS_MAJOR, IS_MINOR, MAJORNESS, TRIAD_COLS };
    af_matrix by_chord = af_scratch_alloc(scratch, CHORD_COUNT, chroma.rows);
    for (size_t chord = 0; chord < CHORD_COUNT; chord++)
        af_append_values(af_row(by_chord, chord), compute_chord_fits(scratch, chroma, chord).data,
                         chroma.rows);
    af_matrix fits = af_copy_transposed(scratch, by_chord);
    af_matrix triads = af_scratch_alloc(scratch, fits.rows, TRIAD_COLS);
    for (size_t t = 0; t < fits.rows; t++) {
        const size_t best = af_argmax(af_row(fits, t), CHORD_COUNT);
        af_row(triads, t)[IS_MAJOR] = best == MAJOR_TRIAD;
        af_row(triads, t)[IS_MINOR] = best == MINOR_TRIAD;
        af_row(triads, t)[MAJORNESS] = af_row(fits, t)[MAJOR_TRIAD] - af_row(fits, t)[MINOR_TRIAD];
    }
    out = af_append_values(out, af_compute_col_means(scratch, fits), CHORD_COUNT);
    out = af_append_values(out, af_compute_col_means(scratch, triads), TRIAD_COLS);
    *out++ = af_compute_col_stds(scratch, triads)[MAJORNESS];
    return out;
}

/* The mean magnitudes of the chroma's DFT coefficients 1 to 6, which measure interval content. */
static float *append_dft_magnitudes(af_scratch *scratch, af_matrix chroma, float *out) {
    enum { COUNT = AF_CHROMA_BINS / 2 };
    af_matrix dft =
        af_project_rows(scratch, chroma, af_make_fourier_basis(scratch, AF_CHROMA_BINS, 1, COUNT));
    for (size_t t = 0; t < dft.rows; t++) {
        float *row = af_row(dft, t);
        for (size_t k = 0; k < COUNT; k++)
            row[k] = sqrtf(row[k] * row[k] + row[COUNT + k] * row[COUNT + k]);
    }
    return af_append_values(out, af_compute_col_means(scratch, dft), COUNT);
}

/* For each of three windows: chord quality, interval content, mode, key clarity, and stability (the
 * correlation with the chroma one window later). */
static float *compute_chords(const af_segment *segment, float *out) {
    const size_t windows[] = {2, 8, 30};
    af_scratch *scratch = segment->scratch;
    for (size_t i = 0; i < 3; i++) {
        af_matrix chroma = smooth_chroma(scratch, segment->treble_chroma, windows[i]);
        out = append_chord_statistics(scratch, chroma, out);
        out = append_dft_magnitudes(scratch, chroma, out);
        const float major_fit = compute_mean_key_fit(scratch, chroma, AF_MAJOR);
        const size_t pair_count = chroma.rows - windows[i];
        *out++ = major_fit - compute_mean_key_fit(scratch, chroma, AF_MINOR);
        *out++ = major_fit;
        *out++ = af_dot(chroma.data, af_row(chroma, windows[i]), pair_count * AF_CHROMA_BINS) /
                 (float)pair_count;
    }
    return out;
}

/* [1 x 12]: a softmax over the 24 key correlations, summed over the two modes. Unlike the best key
 * alone, it does not jump at a near tie. */
static af_matrix compute_tonic_weights(af_scratch *scratch, const float *major,
                                       const float *minor) {
    const float inverse_temperature = 20;
    af_matrix weights = af_scratch_alloc(scratch, 1, AF_CHROMA_BINS);
    for (size_t i = 0; i < AF_CHROMA_BINS; i++)
        weights.data[i] =
            expf(inverse_temperature * major[i]) + expf(inverse_temperature * minor[i]);
    const float total = AF_CHROMA_BINS * af_compute_grand_mean(weights);
    for (size_t i = 0; i < AF_CHROMA_BINS; i++)
        weights.data[i] /= total;
    return weights;
}

/* The mean treble and bass chroma relative to the tonic; the mode; the norm of the mean chroma,
 * which falls when the key changes; and the intervals above the bass. */
static float *compute_key(const af_segment *segment, float *out) {
    enum { MAJORNESS_COPIES = 3 }; /* Repeating the column raises its weight in distances. */
    af_scratch *scratch = segment->scratch;
    af_matrix treble = smooth_chroma(scratch, segment->treble_chroma, 3);
    af_matrix bass = smooth_chroma(scratch, segment->bass_chroma, 3);
    af_matrix treble_mean = {af_compute_col_means(scratch, treble), 1, AF_CHROMA_BINS};
    af_matrix bass_mean = {af_compute_col_means(scratch, bass), 1, AF_CHROMA_BINS};
    af_matrix mean = af_scratch_alloc(scratch, 1, AF_CHROMA_BINS);
    for (size_t i = 0; i < AF_CHROMA_BINS; i++)
        mean.data[i] = treble_mean.data[i] + 0.7F * bass_mean.data[i];
    const float stability = af_normalise_vector(mean.data, AF_CHROMA_BINS, false, NORM_EPSILON);
    const float *major = correlate_profile(scratch, mean, AF_KEY_PROFILES[AF_MAJOR]).data;
    const float *minor = correlate_profile(scratch, mean, AF_KEY_PROFILES[AF_MINOR]).data;
    af_matrix tonic_weights = compute_tonic_weights(scratch, major, minor);
    out = af_append_cross_correlation(out, tonic_weights, treble_mean);
    out = af_append_cross_correlation(out, tonic_weights, bass_mean);
    for (size_t i = 0; i < MAJORNESS_COPIES; i++)
        *out++ = af_find_max(major, AF_CHROMA_BINS) - af_find_max(minor, AF_CHROMA_BINS);
    *out++ = stability;
    return af_append_cross_correlation(out, bass, treble);
}

/* Majorness by triad templates and by key profiles. Other groups have similar columns, but among so
 * many others that a model could not isolate them from a small dataset. */
static float *compute_mode(const af_segment *segment, float *out) {
    const size_t windows[] = {15, 40};
    af_scratch *scratch = segment->scratch;
    for (size_t i = 0; i < 2; i++) {
        const af_matrix chroma = smooth_chroma(scratch, segment->treble_chroma, windows[i]);
        *out++ = af_compute_grand_mean(compute_chord_fits(scratch, chroma, MAJOR_TRIAD)) -
                 af_compute_grand_mean(compute_chord_fits(scratch, chroma, MINOR_TRIAD));
        *out++ = compute_mean_key_fit(scratch, chroma, AF_MAJOR) -
                 compute_mean_key_fit(scratch, chroma, AF_MINOR);
    }
    return out;
}

/* Coefficient k of frame t, where `dft` is a projection on af_make_fourier_basis. */
static float complex get_coefficient(af_matrix dft, size_t t, size_t k) {
    return af_row(dft, t)[k] - I * af_row(dft, t)[dft.cols / 2 + k];
}

static float autocorrelate_coefficient(af_matrix dft, size_t k, size_t lag) {
    float sum = 0;
    for (size_t t = lag; t < dft.rows; t++)
        sum += crealf(get_coefficient(dft, t, k) * conjf(get_coefficient(dft, t - lag, k)));
    return sum / (float)(dft.rows - lag);
}

/* From the DFT of 36-bin chroma: the bispectrum, which distinguishes major from minor without a
 * root; each coefficient's autocorrelation; and, from the coefficient at one cycle per semitone,
 * how closely the notes follow one equal-tempered tuning. */
static float *compute_bispectrum(const af_segment *segment, float *out) {
    enum { FINE_BINS = AF_BANDS_PER_SEMITONE * AF_CHROMA_BINS, MAX_COEFFICIENT = 5 };
    af_scratch *scratch = segment->scratch;
    af_matrix chroma = normalise_rows(
        af_fold_octaves(scratch, segment->salience, FINE_BINS, 4 * FINE_BINS, FINE_BINS), false);
    af_matrix dft = af_project_rows(
        scratch, chroma, af_make_fourier_basis(scratch, FINE_BINS, 0, AF_CHROMA_BINS + 1));
    const float frame_count = (float)dft.rows;
    for (size_t a = 1; a <= MAX_COEFFICIENT; a++)
        for (size_t b = a; b <= MAX_COEFFICIENT; b++) {
            float complex sum = 0;
            for (size_t t = 0; t < dft.rows; t++)
                sum += get_coefficient(dft, t, a) * get_coefficient(dft, t, b) *
                       conjf(get_coefficient(dft, t, a + b));
            *out++ = crealf(sum) / frame_count;
            *out++ = cimagf(sum) / frame_count;
        }
    const size_t lags[] = {2, 5, 12, 30};
    for (size_t k = 1; k <= AF_CHROMA_BINS / 2; k++)
        for (size_t i = 0; i < 4; i++)
            *out++ = autocorrelate_coefficient(dft, k, lags[i]) /
                     (autocorrelate_coefficient(dft, k, 0) + 1e-6F);
    float complex tuning_sum = 0;
    float magnitude_sum = 0;
    for (size_t t = 0; t < dft.rows; t++) {
        tuning_sum += get_coefficient(dft, t, AF_CHROMA_BINS);
        magnitude_sum += cabsf(get_coefficient(dft, t, AF_CHROMA_BINS));
    }
    *out++ = magnitude_sum / frame_count;
    *out++ = cabsf(tuning_sum) / frame_count;
    return out;
}

/* The intervals by which the harmony moves: the chroma's cross-correlation with itself, one window
 * and three windows later. */
static float *compute_progression(const af_segment *segment, float *out) {
    const size_t windows[] = {2, 5, 12};
    for (size_t i = 0; i < 3; i++) {
        af_matrix chroma = smooth_chroma(segment->scratch, segment->treble_chroma, windows[i]);
        for (size_t lag = windows[i]; lag <= 3 * windows[i]; lag *= 3)
            out = af_append_cross_correlation(out, af_rows(chroma, 0, chroma.rows - lag),
                                              af_rows(chroma, lag, chroma.rows));
    }
    return out;
}

/* In four registers of 16 semitones: the normalised autocorrelation of squared salience across
 * pitch, at intervals from 2/3 of a semitone to a fifth below. */
static float *compute_dissonance(const af_segment *segment, float *out) {
    enum { FIRST_BAND = 24, REGISTER_BANDS = 48 };
    static const size_t INTERVALS[] = {2, 3, 4, 6, 9, 12, 15, 18, 21}; /* In bands. */
    af_matrix power = af_copy_squared(segment->scratch, segment->salience);
    for (size_t first = FIRST_BAND; first < AF_PITCH_BANDS; first += REGISTER_BANDS) {
        const float energy = af_correlate_cols(power, first, first, REGISTER_BANDS, 0) + 1e-9F;
        for (size_t i = 0; i < sizeof INTERVALS / sizeof *INTERVALS; i++) {
            const float product =
                af_correlate_cols(power, first, first - INTERVALS[i], REGISTER_BANDS, 0);
            *out++ = logf(product / energy + 0.003F);
        }
    }
    return out;
}

const af_descriptor_group AF_HARMONY_GROUPS[] = {
    {.name = "chords",
     .version = 1,
     .category = "harmony",
     .weight = 1,
     .width = 69,
     .column_pattern = "{200ms,800ms,3s}_{{major,minor,diminished,augmented,sus4,dominant7,"
                       "major7,minor7,fifth,unison}_fit,{major,minor}_fraction,"
                       "triad_majorness_{mean,std},dft{1..6},key_{majorness,clarity},stability}",
     .compute = compute_chords},
    {.name = "key",
     .version = 1,
     .category = "harmony",
     .weight = 1,
     .width = 40,
     .column_pattern = "{treble,bass}_above_tonic{0..11},majorness,majorness_copy{1..2},"
                       "stability,treble_above_bass{0..11}",
     .compute = compute_key},
    {.name = "mode",
     .version = 1,
     .category = "mode",
     .weight = 0.5,
     .width = 4,
     .column_pattern = "{1500ms,4s}_{triad,key}_majorness",
     .compute = compute_mode},
    {.name = "bispectrum",
     .version = 1,
     .category = "harmony",
     .weight = 1,
     .width = 56,
     .column_pattern = "[dft{1..5}]_{real,imag},"
                       "dft{1..6}_autocorrelation_{200ms,500ms,1200ms,3s},"
                       "tuning_{strength,consistency}",
     .compute = compute_bispectrum},
    {.name = "progression",
     .version = 1,
     .category = "harmony",
     .weight = 1,
     .width = 72,
     .column_pattern = "{200ms_lag{200,600},500ms_lag{500,1500},1200ms_lag{1200,3600}}ms_"
                       "interval{0..11}",
     .compute = compute_progression},
    {.name = "dissonance",
     .version = 1,
     .category = "harmony",
     .weight = 1,
     .width = 36,
     .column_pattern = "midi{36,52,68,84}_{67,100,133,200,300,400,500,600,700}cents",
     .compute = compute_dissonance},
    {0},
};
