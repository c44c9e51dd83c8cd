#include "features/properties/properties.h"
#include "base/vector.h"
#include "dsp/key_correlation.h"
#include "features/properties/bandwidth.h"
#include "features/properties/window.h"
#include "stream/queue.h"
#include <string.h>

const char AF_PROPERTY_COLUMN_PATTERN[] =
    "onset_rate,onset_strength,centroid,pulse_clarity,bass_fraction,crest_factor,pause_fraction,"
    "formant_modulation,tilt_modulation,harmonic_continuity,harmonic_stability,peakedness,"
    "pitch_stability,note_stability,tuning_strength,chroma_change,"
    "key_strength,majorness,loudness_variation,level,bandwidth";

enum {
    KEY_STRENGTH = AF_WINDOW_PROPERTY_COUNT,
    MAJORNESS,
    LOUDNESS_VARIATION,
    LEVEL,
    BANDWIDTH,
    COLUMN_COUNT,
};
enum {
    WINDOW_FRAMES = 6 * AF_FRAMES_PER_SECOND,
    MAX_WINDOW_FRAMES = WINDOW_FRAMES * 3 / 2, /* So that the last window is never very short. */
    MAX_GAP_FRAMES = AF_FRAMES_PER_SECOND,
    LOUDNESS_BLOCK_SUBFRAMES = 50,
    /* These subframes at each end of a window may overlap a cut, whose splatter fills the stopband.
     */
    EDGE_SUBFRAMES = 10,
    SCRATCH_CAPACITY = 16 * MAX_WINDOW_FRAMES * AF_FRAME_COLS,
};

typedef struct {
    af_scratch scratch;
    af_queue *pending;
    size_t trailing_silent_frames;
    double sums[AF_WINDOW_PROPERTY_COUNT], weights[AF_WINDOW_PROPERTY_COUNT];
    double spectrum[AF_MEL_BANDS], chroma[AF_CHROMA_BINS];
    double power_sum, frame_count;
    double loudness_sum, loudness_square_sum, block_count;
} properties_run;

static void *start_properties([[maybe_unused]] const void *settings, af_format *format,
                              af_arena *arena, af_error *err) {
    properties_run run = {.pending = af_queue_new(arena, AF_FRAME_COLS, err)};
    if (!run.pending || !af_expect_cols(format, AF_FRAME_COLS, err) ||
        !af_scratch_init(&run.scratch, arena, SCRATCH_CAPACITY, err))
        return NULL;
    *format = (af_format){.cols = COLUMN_COUNT};
    return af_clone(arena, &run, sizeof run, err);
}

static void accumulate_spectrum(properties_run *run, af_matrix mel) {
    const af_matrix interior = af_rows(mel, EDGE_SUBFRAMES, mel.rows - 2 * EDGE_SUBFRAMES);
    const float *means = af_compute_col_means(&run->scratch, interior);
    for (size_t band = 0; band < AF_MEL_BANDS; band++)
        run->spectrum[band] += (double)means[band] * (double)interior.rows;
}

static void accumulate_loudness(properties_run *run, af_matrix mel) {
    for (size_t t = 0; t + LOUDNESS_BLOCK_SUBFRAMES <= mel.rows; t += LOUDNESS_BLOCK_SUBFRAMES) {
        const af_matrix block = af_rows(mel, t, LOUDNESS_BLOCK_SUBFRAMES);
        const af_matrix spectrum = {af_compute_col_means(&run->scratch, block), 1, AF_MEL_BANDS};
        const double loudness =
            af_compute_grand_mean(af_apply_power(spectrum, AF_LOUDNESS_EXPONENT));
        run->loudness_sum += loudness;
        run->loudness_square_sum += loudness * loudness;
        run->block_count++;
    }
}

static void accumulate_chroma(properties_run *run, af_matrix pitch) {
    const af_chroma_folding folding = {.band_count = AF_PITCH_BANDS,
                                       .bands_per_bin = AF_BANDS_PER_SEMITONE,
                                       .bin_count = AF_CHROMA_BINS,
                                       .interpolate = true};
    const af_matrix magnitudes = af_apply_sqrt(af_copy_cols(&run->scratch, pitch, 0, pitch.cols));
    float chroma[AF_CHROMA_BINS];
    af_fold_chroma(af_compute_col_means(&run->scratch, magnitudes), folding, chroma);
    for (size_t bin = 0; bin < AF_CHROMA_BINS; bin++)
        run->chroma[bin] += (double)chroma[bin] * (double)pitch.rows;
}

static void accumulate_window(properties_run *run, af_matrix frames) {
    af_scratch *scratch = &run->scratch;
    scratch->used = 0;
    const af_matrix mel = {af_copy_cols(scratch, frames, 0, AF_FRAME_MEL_COLS).data,
                           frames.rows * AF_SUBFRAMES_PER_FRAME, AF_MEL_BANDS};
    const af_matrix pitch = af_copy_cols(scratch, frames, AF_FRAME_PITCH, AF_PITCH_BANDS);
    const float power = af_compute_grand_mean(af_copy_cols(scratch, frames, AF_FRAME_POWER, 1));
    const float peak =
        af_find_max(af_copy_cols(scratch, frames, AF_FRAME_PEAK, 1).data, frames.rows);
    if (!(peak > 0 && power > 0)) return;
    run->power_sum += (double)power * (double)frames.rows;
    run->frame_count += (double)frames.rows;
    accumulate_spectrum(run, mel);
    accumulate_loudness(run, mel);
    accumulate_chroma(run, pitch);

    const float loudness = powf(af_divide_by_mean(mel), AF_LOUDNESS_EXPONENT);
    af_divide_by_mean(pitch);
    float values[AF_WINDOW_PROPERTY_COUNT];
    values[AF_PROPERTY_CREST_FACTOR] = 10 * log10f(peak / power);
    af_measure_mel_properties(scratch, mel, values);
    af_measure_pitch_properties(scratch, pitch, values);
    for (size_t i = 0; i < AF_WINDOW_PROPERTY_COUNT; i++) {
        double weight = (double)frames.rows;
        if (i >= AF_FIRST_LOUDNESS_WEIGHTED_PROPERTY) weight *= loudness;
        run->sums[i] += weight * values[i];
        run->weights[i] += weight;
    }
}

static bool push_frames(void *state, af_block block, [[maybe_unused]] af_sink sink, af_error *err) {
    properties_run *run = state;
    for (size_t t = 0; t < block.rows; t++) {
        /* Digital silence is kept only as a short pause, so padding changes nothing. */
        const bool is_silent = af_block_row(block, t)[AF_FRAME_POWER] < AF_DIGITAL_SILENCE_POWER;
        run->trailing_silent_frames = is_silent ? run->trailing_silent_frames + 1 : 0;
        if (run->trailing_silent_frames > (run->pending->rows.rows ? MAX_GAP_FRAMES : 0)) continue;
        if (!af_queue_append(run->pending, af_block_rows(block, t, 1), err)) return false;
        if (run->pending->rows.rows == MAX_WINDOW_FRAMES) {
            accumulate_window(run, af_rows(run->pending->rows, 0, WINDOW_FRAMES));
            af_queue_drop(run->pending, WINDOW_FRAMES);
        }
    }
    return true;
}

/* Krumhansl-Schmuckler key finding on the mean chroma. */
static void measure_key(const properties_run *run, float *row) {
    float chroma[AF_CHROMA_BINS], correlations[AF_CHROMA_BINS], best[AF_MODE_COUNT];
    for (size_t bin = 0; bin < AF_CHROMA_BINS; bin++)
        chroma[bin] = (float)(run->chroma[bin] / run->frame_count);
    af_normalise_vector(chroma, AF_CHROMA_BINS, true, 1e-20F);
    for (size_t mode = 0; mode < AF_MODE_COUNT; mode++) {
        af_correlate_transpositions((af_matrix){chroma, 1, AF_CHROMA_BINS}, AF_KEY_PROFILES[mode],
                                    0, (af_matrix){correlations, 1, AF_CHROMA_BINS});
        best[mode] = af_find_max(correlations, AF_CHROMA_BINS);
    }
    row[KEY_STRENGTH] = af_maxf(best[AF_MAJOR], best[AF_MINOR]);
    row[MAJORNESS] = best[AF_MAJOR] - best[AF_MINOR];
}

static bool finish_properties(void *state, af_sink sink, af_error *err) {
    properties_run *run = state;
    af_matrix last_window = run->pending->rows;
    last_window.rows -=
        af_min(last_window.rows, af_min(run->trailing_silent_frames, MAX_GAP_FRAMES));
    if (last_window.rows >= AF_MIN_PROPERTY_FRAMES) accumulate_window(run, last_window);
    float row[COLUMN_COUNT];
    if (run->frame_count == 0) {
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            row[i] = NAN;
        return af_send_row(sink, row, COLUMN_COUNT, err);
    }
    for (size_t i = 0; i < AF_WINDOW_PROPERTY_COUNT; i++)
        row[i] = (float)(run->sums[i] / run->weights[i]);
    measure_key(run, row);
    const double mean_loudness = run->loudness_sum / run->block_count;
    const double variance = run->loudness_square_sum / run->block_count - pow(mean_loudness, 2);
    row[LOUDNESS_VARIATION] = (float)(sqrt(fmax(variance, 0)) / mean_loudness);
    row[LEVEL] = (float)(10 * log10(run->power_sum / run->frame_count));
    row[BANDWIDTH] = af_estimate_bandwidth(run->spectrum);
    return af_send_row(sink, row, COLUMN_COUNT, err);
}

af_stage af_properties_stage(void) {
    static const af_stage_methods methods = {
        .start = start_properties, .push = push_frames, .finish = finish_properties};
    return af_stage_without_settings(&methods);
}
