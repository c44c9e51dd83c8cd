#include "features/descriptors/momentary.h"
#include "base/vector.h"
#include "dsp/chroma.h"
#include "features/descriptors/analysis_frames.h"
#include "stream/rowwise.h"
#include <string.h>

enum {
    REGISTER_COUNT = 3,
    REGISTER_BANDS = AF_PITCH_BANDS / REGISTER_COUNT,
    FLUX_LAG = 2, /* Subframes. */
    /* The time constants of two exponential moving averages, in frames. */
    SALIENCE_TIME_CONSTANT = 3,
    CHROMA_TIME_CONSTANT = 2 * AF_FRAMES_PER_SECOND,
};
enum { MINOR_THIRD = 3, MAJOR_THIRD = 4, FIFTH = 7 };
/* The floor of the logarithms is relative to a running peak, which decays by 10 dB per minute. */
static const float MEL_FLOOR = 1e-4F, PEAK_DECAY = 0.9962F;

typedef struct {
    float peak;
    /* The first FLUX_LAG rows are from the previous frame. */
    float log_mel[FLUX_LAG + AF_SUBFRAMES_PER_FRAME][AF_MEL_BANDS];
    float mean_salience[AF_PITCH_BANDS], mean_chroma[AF_CHROMA_BINS];
} momentary_state;

AF_INLINE float compute_mean(const float *x, size_t count) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += x[i];
    return sum / (float)count;
}

AF_INLINE void write_levels(const float *frame, float floor, float *out) {
    static const size_t EDGES[AF_MOMENTARY_BAND_COUNT + 1] = {0,  2,  4,  7,  11, 16,          22,
                                                              29, 36, 43, 50, 57, AF_MEL_BANDS};
    float mel[AF_MEL_BANDS] = {0}, loudness = 0, *levels = out + AF_MOMENTARY_BAND_1;
    for (size_t subframe = 0; subframe < AF_SUBFRAMES_PER_FRAME; subframe++)
        for (size_t j = 0; j < AF_MEL_BANDS; j++)
            mel[j] += frame[subframe * AF_MEL_BANDS + j] * (1.0F / AF_SUBFRAMES_PER_FRAME);
    for (size_t band = 0; band < AF_MOMENTARY_BAND_COUNT; band++) {
        levels[band] = logf(compute_mean(mel + EDGES[band], EDGES[band + 1] - EDGES[band]) + floor);
        loudness += expf(AF_LOUDNESS_EXPONENT * levels[band]);
    }
    out[AF_MOMENTARY_LEVEL] = logf(compute_mean(mel, AF_MEL_BANDS) + floor);
    out[AF_MOMENTARY_COMPRESSED_LEVEL] = logf(loudness);
}

/* Each register's rise and fall: the positive and the negative part of its log-mel deltas. */
AF_INLINE void write_rise_and_fall(momentary_state *state, const float *frame, float floor,
                                   bool is_first, float *out) {
    static const size_t EDGES[REGISTER_COUNT + 1] = {0, AF_FIRST_MIDDLE_MEL, AF_FIRST_TREBLE_MEL,
                                                     AF_MEL_BANDS};
    const float rise_threshold = 0.1F; /* Only sharp rises count. */
    memmove(state->log_mel, state->log_mel + AF_SUBFRAMES_PER_FRAME,
            FLUX_LAG * sizeof state->log_mel[0]);
    float rise[AF_MEL_BANDS] = {0}, fall[AF_MEL_BANDS] = {0};
    for (size_t subframe = 0; subframe < AF_SUBFRAMES_PER_FRAME; subframe++) {
        float *current = state->log_mel[subframe + FLUX_LAG];
        const float *previous =
            is_first && subframe < FLUX_LAG ? current : state->log_mel[subframe];
#pragma omp simd
        for (size_t j = 0; j < AF_MEL_BANDS; j++)
            current[j] = logf(frame[subframe * AF_MEL_BANDS + j] + floor);
        for (size_t j = 0; j < AF_MEL_BANDS; j++) {
            const float change = (current[j] - previous[j]) * (1.0F / AF_SUBFRAMES_PER_FRAME);
            rise[j] += af_maxf(change - rise_threshold, 0);
            fall[j] += af_maxf(-change, 0);
        }
    }
    float *next = out + AF_MOMENTARY_BASS_RISE;
    for (size_t r = 0; r < REGISTER_COUNT; r++) {
        *next++ = sqrtf(compute_mean(rise + EDGES[r], EDGES[r + 1] - EDGES[r]));
        *next++ = sqrtf(compute_mean(fall + EDGES[r], EDGES[r + 1] - EDGES[r]));
    }
}

/* Each register's peakedness, clash (salience a semitone apart) and change, and the pitch height.
 */
AF_INLINE void write_salience_features(momentary_state *state, const float *power, float *out) {
    enum { RADIUS = 6, SEMITONE = AF_BANDS_PER_SEMITONE };
    float padded[RADIUS + AF_PITCH_BANDS + RADIUS] = {0}, *compressed = padded + RADIUS;
    float salience[AF_PITCH_BANDS], height = 0;
    const float mean_power = compute_mean(power, AF_PITCH_BANDS) + 1e-30F;
    for (size_t j = 0; j < AF_PITCH_BANDS; j++)
        compressed[j] = sqrtf(sqrtf(power[j] / mean_power + 1e-5F));
#pragma omp simd reduction(+ : height)
    for (int j = 0; j < AF_PITCH_BANDS; j++) {
        float sum = 0;
#pragma GCC unroll 16
        for (int tap = 0; tap <= 2 * RADIUS; tap++)
            sum += padded[j + tap];
        const float count =
            af_minf((float)j, RADIUS) + 1 + af_minf((float)(AF_PITCH_BANDS - 1 - j), RADIUS);
        salience[j] = af_maxf(0, compressed[j] - sum / count);
        height += salience[j] * (float)j;
    }
    float *next = out + AF_MOMENTARY_BASS_PEAKEDNESS;
    for (size_t first = 0; first < AF_PITCH_BANDS; first += REGISTER_BANDS) {
        const float *current = salience + first, *recent = state->mean_salience + first;
        const float energy = af_dot(current, current, REGISTER_BANDS) + 1e-3F;
        *next++ = compute_mean(current, REGISTER_BANDS) /
                  compute_mean(compressed + first, REGISTER_BANDS);
        *next++ = af_dot(current, current + SEMITONE, REGISTER_BANDS - SEMITONE) / energy;
        *next++ = 1 - 2 * af_dot(current, recent, REGISTER_BANDS) /
                          (energy + af_dot(recent, recent, REGISTER_BANDS));
    }
    for (size_t j = 0; j < AF_PITCH_BANDS; j++)
        state->mean_salience[j] += (salience[j] - state->mean_salience[j]) / SALIENCE_TIME_CONSTANT;
    out[AF_MOMENTARY_HEIGHT] =
        height / AF_PITCH_BANDS / (AF_PITCH_BANDS * compute_mean(salience, AF_PITCH_BANDS) + 1e-6F);
}

/* The largest fraction of the chroma's sum that lies on one triad with that third. */
AF_INLINE float compute_triad_fit(const float *chroma, size_t third) {
    float best = 0;
#pragma GCC unroll 12
    for (size_t root = 0; root < AF_CHROMA_BINS; root++)
        best = af_maxf(best, chroma[root] + chroma[(root + third) % AF_CHROMA_BINS] +
                                 chroma[(root + FIFTH) % AF_CHROMA_BINS]);
    return best / (AF_CHROMA_BINS * compute_mean(chroma, AF_CHROMA_BINS) + 1e-9F);
}

AF_INLINE void write_triad_fits(momentary_state *state, float *out) {
    enum { OCTAVE_BANDS = AF_CHROMA_BINS * AF_BANDS_PER_SEMITONE };
    const af_chroma_folding folding = {.band_count = OCTAVE_BANDS,
                                       .bands_per_bin = AF_BANDS_PER_SEMITONE,
                                       .bin_count = AF_CHROMA_BINS};
    float energy[OCTAVE_BANDS] = {0}, chroma[AF_CHROMA_BINS];
    for (int octave = 0; octave < AF_PITCH_BANDS / OCTAVE_BANDS; octave++) {
        const float *salience = state->mean_salience + (ptrdiff_t)octave * OCTAVE_BANDS;
        for (size_t j = 0; j < OCTAVE_BANDS; j++)
            energy[j] += salience[j] * salience[j];
    }
    af_fold_chroma(energy, folding, chroma);
    for (size_t i = 0; i < AF_CHROMA_BINS; i++)
        state->mean_chroma[i] += (chroma[i] - state->mean_chroma[i]) / CHROMA_TIME_CONSTANT;
    out[AF_MOMENTARY_MAJOR_FIT] = compute_triad_fit(chroma, MAJOR_THIRD);
    out[AF_MOMENTARY_MINOR_FIT] = compute_triad_fit(chroma, MINOR_THIRD);
    out[AF_MOMENTARY_MAJORNESS] = compute_triad_fit(state->mean_chroma, MAJOR_THIRD) -
                                  compute_triad_fit(state->mean_chroma, MINOR_THIRD);
}

AF_VECTORISED static void compute_frame_features(momentary_state *state, const float *frame,
                                                 float *out) {
    const bool is_first = state->peak == 0;
    state->peak =
        af_maxf(state->peak * PEAK_DECAY, compute_mean(frame, AF_FRAME_MEL_COLS) + 1e-25F);
    write_levels(frame, MEL_FLOOR * state->peak, out);
    write_rise_and_fall(state, frame, MEL_FLOOR * state->peak, is_first, out);
    write_salience_features(state, frame + AF_FRAME_PITCH, out);
    write_triad_fits(state, out);
}

void af_compute_momentary_features(af_block frames, af_matrix out) {
    momentary_state state = {0};
    for (size_t t = 0; t < frames.rows; t++)
        compute_frame_features(&state, af_block_row(frames, t), af_row(out, t));
}

static void convert_frame(void *state, const float *frame, float *out) {
    for (size_t j = 0; j < AF_MOMENTARY_COLS; j++)
        out[j] = NAN;
    if (frame[AF_FRAME_POWER] >= AF_DIGITAL_SILENCE_POWER)
        compute_frame_features(state, frame, out);
}

af_stage af_momentary_stage(af_arena *arena, af_error *err) {
    momentary_state initial = {0};
    return af_rowwise_stage(
        arena,
        (af_rowwise){AF_FRAME_COLS, AF_MOMENTARY_COLS, convert_frame, &initial, sizeof initial},
        err);
}
