/* Descriptor groups of melody and chords relative to the local key, so that they do not depend on
 * transposition. Notes, chords and keys are probabilities, because the best candidate alone would
 * jump at a near tie. Windows and lags are in 100 ms frames. */
#include "base/vector.h"
#include "dsp/key_correlation.h"
#include "features/descriptors/groups.h"

enum { CHORD_WINDOW = 5, KEY_WINDOW = 120, MELODY_LAG = 3, FIRST_MELODY_NOTE = 58 /* MIDI */ };
static const float NORM_EPSILON = 1e-4F, INVERSE_TEMPERATURE = 15;
/* The weights of the bass note in a chord's score, and of the tonic triad in a key's score. */
static const float BASS_WEIGHT = 0.2F, TONIC_TRIAD_WEIGHT = 0.5F;
static const float TRIADS[AF_MODE_COUNT][AF_CHROMA_BINS] = {
    [AF_MINOR] = {[0] = 1, [3] = 1, [7] = 1}, [AF_MAJOR] = {[0] = 1, [4] = 1, [7] = 1}};

/* For each mode, [frames x 12]: one column for each root or tonic. */
typedef struct {
    af_matrix by_mode[AF_MODE_COUNT];
} mode_scores;

typedef struct {
    af_matrix fundamentals; /* [frames x AF_NOTE_COUNT] */
    mode_scores chords;     /* Probabilities, times the squared fit of the frame's best triad. */
    mode_scores keys;       /* Probabilities. */
} tonal_analysis;

/* A median filter over three frames, which removes percussion and keeps held notes. */
AF_VECTORISED static af_matrix remove_transients(af_scratch *scratch, af_matrix notes) {
    af_matrix sustained = af_copy_cols(scratch, notes, 0, notes.cols);
    for (size_t i = notes.cols; i < (notes.rows - 1) * notes.cols; i++) {
        const float previous = notes.data[i - notes.cols], next = notes.data[i + notes.cols];
        const float low = af_minf(previous, next), high = af_maxf(previous, next);
        sustained.data[i] = af_maxf(low, af_minf(high, notes.data[i]));
    }
    return sustained;
}

/* Subtracts each note's harmonics 3, 5, 6 and 7, which lie on other pitch classes. The fifth
 * harmonic would otherwise add a major third to every chord. */
AF_VECTORISED static af_matrix remove_overtones(af_scratch *scratch, af_matrix notes) {
    static const struct {
        size_t semitones;
        float weight;
    } OVERTONES[] = {{19, 0.4F}, {28, 0.3F}, {31, 0.15F}, {34, 0.15F}};
    af_matrix fundamentals = af_copy_cols(scratch, notes, 0, notes.cols);
    for (size_t t = 0; t < notes.rows; t++) {
        float *row = af_row(fundamentals, t);
        for (size_t i = 0; i < sizeof OVERTONES / sizeof *OVERTONES; i++)
            af_add_scaled(row + OVERTONES[i].semitones, -OVERTONES[i].weight, af_row(notes, t),
                          notes.cols - OVERTONES[i].semitones);
        for (size_t j = 0; j < notes.cols; j++)
            row[j] = af_maxf(row[j], 0);
    }
    return fundamentals;
}

/* In place: scales each row to sum to 1, unless it is nearly zero. */
static af_matrix normalise_row_sums(af_matrix m) {
    for (size_t t = 0; t < m.rows; t++) {
        float *row = af_row(m, t), sum = 1e-9F;
        for (size_t j = 0; j < m.cols; j++)
            sum += row[j];
        for (size_t j = 0; j < m.cols; j++)
            row[j] /= sum;
    }
    return m;
}

/* A moving average whose rows have zero mean and unit norm. */
static af_matrix smooth_chroma(af_scratch *scratch, af_matrix chroma, size_t window) {
    af_matrix smoothed = af_smooth_over_time(scratch, chroma, window);
    for (size_t t = 0; t < smoothed.rows; t++)
        af_normalise_vector(af_row(smoothed, t), AF_CHROMA_BINS, true, NORM_EPSILON);
    return smoothed;
}

static mode_scores correlate_profiles(af_scratch *scratch, af_matrix chroma,
                                      const float profiles[AF_MODE_COUNT][AF_CHROMA_BINS]) {
    mode_scores scores;
    for (size_t mode = 0; mode < AF_MODE_COUNT; mode++) {
        scores.by_mode[mode] = af_scratch_alloc(scratch, chroma.rows, AF_CHROMA_BINS);
        af_correlate_transpositions(chroma, profiles[mode], NORM_EPSILON, scores.by_mode[mode]);
    }
    return scores;
}

/* In place: the softmax of the 24 scores of frame t, scaled to sum to `total`. Scores lie between
 * -1 and 1.5, so the exponential cannot overflow. */
AF_VECTORISED static void apply_softmax(mode_scores scores, size_t t, float total) {
    float sum = 0;
    for (size_t mode = 0; mode < AF_MODE_COUNT; mode++) {
        float *row = af_row(scores.by_mode[mode], t);
#pragma omp simd reduction(+ : sum)
        for (size_t j = 0; j < AF_CHROMA_BINS; j++) {
            row[j] = expf(INVERSE_TEMPERATURE * row[j]);
            sum += row[j];
        }
    }
    for (size_t mode = 0; mode < AF_MODE_COUNT; mode++)
        for (size_t j = 0; j < AF_CHROMA_BINS; j++)
            af_row(scores.by_mode[mode], t)[j] *= total / sum;
}

static mode_scores estimate_chords(af_scratch *scratch, af_matrix chroma, af_matrix bass) {
    const mode_scores chords = correlate_profiles(scratch, chroma, TRIADS);
    for (size_t t = 0; t < chroma.rows; t++) {
        float best_fit = 0;
        for (size_t mode = 0; mode < AF_MODE_COUNT; mode++) {
            float *row = af_row(chords.by_mode[mode], t);
            best_fit = af_maxf(best_fit, af_find_max(row, AF_CHROMA_BINS));
            af_add_scaled(row, BASS_WEIGHT, af_row(bass, t), AF_CHROMA_BINS);
        }
        apply_softmax(chords, t, best_fit * best_fit);
    }
    return chords;
}

static mode_scores estimate_keys(af_scratch *scratch, af_matrix chroma, mode_scores chords) {
    const mode_scores keys =
        correlate_profiles(scratch, smooth_chroma(scratch, chroma, KEY_WINDOW), AF_KEY_PROFILES);
    for (size_t mode = 0; mode < AF_MODE_COUNT; mode++) {
        af_matrix prevalence = af_smooth_over_time(scratch, chords.by_mode[mode], KEY_WINDOW);
        af_add_scaled(keys.by_mode[mode].data, TONIC_TRIAD_WEIGHT, prevalence.data,
                      chroma.rows * AF_CHROMA_BINS);
    }
    for (size_t t = 0; t < chroma.rows; t++)
        apply_softmax(keys, t, 1);
    return keys;
}

static tonal_analysis analyse_tonality(const af_segment *segment) {
    af_scratch *scratch = segment->scratch;
    af_matrix sustained = remove_transients(scratch, segment->notes);
    tonal_analysis analysis = {.fundamentals = remove_overtones(scratch, sustained)};
    af_matrix chroma = af_fold_octaves(scratch, analysis.fundamentals, AF_CHROMA_BINS,
                                       4 * AF_CHROMA_BINS, AF_CHROMA_BINS);
    chroma = smooth_chroma(scratch, chroma, CHORD_WINDOW);
    af_matrix bass = af_fold_octaves(scratch, sustained, 0, 2 * AF_CHROMA_BINS, AF_CHROMA_BINS);
    bass = af_smooth_over_time(scratch, bass, CHORD_WINDOW);
    af_multiply(bass.data, bass.data, af_copy_squared(scratch, bass).data, bass.rows * bass.cols);
    analysis.chords = estimate_chords(scratch, chroma, normalise_row_sums(bass));
    analysis.keys = estimate_keys(scratch, chroma, analysis.chords);
    return analysis;
}

/* [frames x 12]: the pitch class of the strongest note in three octaves from FIRST_MELODY_NOTE. */
static af_matrix estimate_melody(af_scratch *scratch, af_matrix fundamentals) {
    enum { FIRST = FIRST_MELODY_NOTE - AF_LOWEST_NOTE };
    af_matrix melody = af_scratch_alloc_zeros(scratch, fundamentals.rows, AF_CHROMA_BINS);
    for (size_t t = 0; t < melody.rows; t++)
        for (size_t note = FIRST; note < FIRST + 3 * AF_CHROMA_BINS; note++) {
            const float power = af_row(fundamentals, t)[note] * af_row(fundamentals, t)[note];
            af_row(melody, t)[note % AF_CHROMA_BINS] += power * power;
        }
    return normalise_row_sums(melody);
}

/* The fraction of the time that the melody spends on each degree of a major key, and of a minor
 * key; then the distribution of its intervals, modulo the octave. */
static float *compute_melody(const af_segment *segment, float *out) {
    const tonal_analysis analysis = analyse_tonality(segment);
    af_matrix melody = estimate_melody(segment->scratch, analysis.fundamentals);
    out = af_append_cross_correlation(out, analysis.keys.by_mode[AF_MAJOR], melody);
    out = af_append_cross_correlation(out, analysis.keys.by_mode[AF_MINOR], melody);
    return af_append_cross_correlation(out, af_rows(melody, 0, melody.rows - MELODY_LAG),
                                       af_rows(melody, MELODY_LAG, melody.rows));
}

/* The prevalence of the major triad, and of the minor triad, on each degree of the key. */
static float *compute_degrees(const af_segment *segment, float *out) {
    const tonal_analysis analysis = analyse_tonality(segment);
    af_matrix tonic = analysis.keys.by_mode[AF_MAJOR];
    af_add_scaled(tonic.data, 1, analysis.keys.by_mode[AF_MINOR].data, tonic.rows * tonic.cols);
    float *end = af_append_cross_correlation(out, tonic, analysis.chords.by_mode[AF_MAJOR]);
    end = af_append_cross_correlation(end, tonic, analysis.chords.by_mode[AF_MINOR]);
    for (float *value = out; value < end; value++)
        *value = sqrtf(af_maxf(*value, 0));
    return end;
}

const af_descriptor_group AF_SCALE_DEGREE_GROUPS[] = {
    {.name = "melody",
     .version = 1,
     .category = "harmony",
     .weight = 2,
     .width = 36,
     .column_pattern = "{major,minor}_key_degree{0..11},interval{0..11}",
     .compute = compute_melody},
    {.name = "degrees",
     .version = 1,
     .category = "harmony",
     .weight = 1,
     .width = 24,
     .column_pattern = "{major,minor}_triad{0..11}",
     .compute = compute_degrees},
    {0},
};
