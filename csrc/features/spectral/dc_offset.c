/* The offset is the running median of the Hann-weighted means of short blocks. The plain mean would
 * also include the asymmetry of drum strokes and note attacks, and subtracting that would put an
 * offset into the gaps between them. */
#include "features/spectral/dc_offset.h"
#include "base/vector.h"
#include "features/spectral/spectrum.h"
#include "io/audio.h"
#include <gsl/gsl_statistics_float.h>
#include <string.h>

enum {
    BLOCKS_PER_SECOND = 5,
    /* The look-ahead delays every later stage, so it is short. */
    LOOKAHEAD_BLOCKS = 4 * BLOCKS_PER_SECOND,
    WINDOW_BLOCKS = 2 * LOOKAHEAD_BLOCKS + 1,
    MIN_BLOCKS = 8, /* Shorter audio is divided into this many shorter blocks. */
    MIN_BLOCK_SIZE = 64,
    PARTS_PER_BLOCK = 8,
};
/* An offset becomes significant at this many standard errors, and stays so down to one. For n
 * normal values, the standard error of the median is 1.253 * 1.483 * MAD / sqrt(n), where MAD is
 * the median absolute deviation. */
static const float MIN_STANDARD_ERRORS = 4, STANDARD_ERROR_PER_MAD = 1.858F;

typedef struct {
    float value; /* The offset, or the value of every sample if is_constant. */
    float mean;
    bool is_constant;
} block_statistics;

/* The window is the latest WINDOW_BLOCKS complete blocks, so it does not shrink at either end of
 * the audio. `samples` and `blocks` are ring buffers. */
typedef struct {
    float *samples; /* [WINDOW_BLOCKS x block_size] */
    float *taper;   /* [block_size] */
    block_statistics blocks[WINDOW_BLOCKS];
    size_t block_size, block_count, sent_block_count;
    size_t partial_size; /* The samples after the last complete block. */
    float offset;        /* Of the last block that was sent; NaN before the first. */
} dc_removal_run;

static void *start_dc_removal([[maybe_unused]] const void *settings, af_format *format,
                              af_arena *arena, af_error *err) {
    if (!af_expect_cols(format, 1, err) || !af_expect_rate(format, AF_MIN_RATE, AF_MAX_RATE, err))
        return NULL;
    dc_removal_run run = {.block_size = (size_t)format->rate / BLOCKS_PER_SECOND, .offset = NAN};
    run.samples = af_alloc(arena, WINDOW_BLOCKS * run.block_size, sizeof *run.samples);
    run.taper = af_taper_new(arena, AF_HANN, run.block_size);
    return af_clone(arena, &run, sizeof run, err);
}

static af_matrix get_block(const dc_removal_run *run, size_t index) {
    return (af_matrix){run->samples + index % WINDOW_BLOCKS * run->block_size, run->block_size, 1};
}

/* Whether the samples are digital silence, at any offset. */
static bool is_constant(af_matrix samples) {
    for (size_t i = 1; i < samples.rows; i++)
        if (samples.data[i] != samples.data[0]) return false;
    return true;
}

AF_VECTORISED static float compute_mean(af_matrix samples) {
    enum { STRIDE = 4 * AF_LANES }; /* Several accumulators hide the latency of addition. */
    float sums[STRIDE] = {0}, sum = 0;
    size_t i = 0;
    for (; i + STRIDE <= samples.rows; i += STRIDE)
        for (size_t k = 0; k < STRIDE; k++)
            sums[k] += samples.data[i + k];
    for (; i < samples.rows; i++)
        sum += samples.data[i];
    for (size_t k = 0; k < STRIDE; k++)
        sum += sums[k];
    return sum / (float)samples.rows;
}

/* A block's offset is the value of any digital silence within it, or else its Hann-weighted
 * mean. */
static void measure_block(dc_removal_run *run, size_t index) {
    const af_matrix block = get_block(run, index);
    const float weighted_sum = af_dot(block.data, run->taper, block.rows);
    /* A periodic Hann window sums to half its length. */
    block_statistics statistics = {.value = 2 * weighted_sum / (float)block.rows,
                                   .mean = compute_mean(block),
                                   .is_constant = is_constant(block)};
    const size_t part_size = block.rows / PARTS_PER_BLOCK;
    for (size_t first = 0; first < PARTS_PER_BLOCK * part_size; first += part_size)
        if (is_constant(af_rows(block, first, part_size))) {
            statistics.value = block.data[first];
            break;
        }
    run->blocks[index % WINDOW_BLOCKS] = statistics;
}

/* Returns the window's offset, or 0 if it is not significant. Constant blocks are excluded, because
 * the digital silence that pads a recording does not have the recording's offset. */
static float estimate_offset(const dc_removal_run *run) {
    float values[WINDOW_BLOCKS];
    size_t count = 0;
    double mean = 0;
    for (size_t i = 0; i < af_min(run->block_count, WINDOW_BLOCKS); i++) {
        if (run->blocks[i].is_constant) continue;
        values[count++] = run->blocks[i].value;
        mean += run->blocks[i].mean;
    }
    if (count == 0) return 0;
    mean /= (double)count;

    const float offset = (float)gsl_stats_float_median(values, 1, count);
    for (size_t i = 0; i < count; i++)
        values[i] = fabsf(values[i] - offset);
    const float standard_error = STANDARD_ERROR_PER_MAD *
                                 (float)gsl_stats_float_median(values, 1, count) /
                                 sqrtf((float)count);
    const bool was_significant = fabsf(run->offset) > 0;
    if (was_significant) return fabsf(offset) > standard_error ? offset : 0;
    const bool is_significant = fabsf(offset) > MIN_STANDARD_ERRORS * standard_error;
    /* This leaves a zero-mean window unchanged, whatever its median. */
    const bool reduces_mean = fabs(mean - offset) < fabs(mean);
    return is_significant && reduces_mean ? offset : 0;
}

/* Subtracts a linear ramp from `start_offset` to `end_offset`. */
AF_VECTORISED static void subtract_offset(af_matrix block, float start_offset, float end_offset) {
    const int count = (int)block.rows;
    const float slope = (end_offset - start_offset) / (float)count;
#pragma omp simd
    for (int i = 0; i < count; i++)
        block.data[i] -= start_offset + slope * (float)i;
}

/* Removes the window's offset from the blocks before index `end`, and sends them. */
static bool send_blocks(dc_removal_run *run, size_t end, af_sink sink, af_error *err) {
    const float offset = estimate_offset(run);
    for (; run->sent_block_count < end; run->sent_block_count++) {
        const af_matrix block = get_block(run, run->sent_block_count);
        const float start_offset = isnan(run->offset) ? offset : run->offset;
        if (run->blocks[run->sent_block_count % WINDOW_BLOCKS].is_constant)
            memset(block.data, 0, block.rows * sizeof(float));
        else if (start_offset != 0 || offset != 0)
            subtract_offset(block, start_offset, offset);
        run->offset = offset;
        if (!af_send(sink, af_view_as_block(block), err)) return false;
    }
    return true;
}

static bool push_samples(void *state, af_block input, af_sink sink, af_error *err) {
    dc_removal_run *run = state;
    for (size_t first = 0; first < input.rows;) {
        const af_block part = af_block_rows(input, first, run->block_size - run->partial_size);
        af_copy_block(part, get_block(run, run->block_count).data + run->partial_size);
        first += part.rows;
        run->partial_size += part.rows;
        if (run->partial_size < run->block_size) break;
        run->partial_size = 0;
        measure_block(run, run->block_count++);
        if (run->block_count >= WINDOW_BLOCKS &&
            !send_blocks(run, run->block_count - LOOKAHEAD_BLOCKS, sink, err))
            return false;
    }
    return true;
}

/* Divides audio of `sample_count` samples, none of which was sent, into MIN_BLOCKS blocks. */
static void shorten_blocks(dc_removal_run *run, size_t sample_count) {
    run->block_size = sample_count / MIN_BLOCKS;
    run->partial_size = sample_count % MIN_BLOCKS;
    af_fill_taper(AF_HANN, run->block_size, run->taper);
    for (run->block_count = 0; run->block_count < MIN_BLOCKS; run->block_count++)
        measure_block(run, run->block_count);
}

static bool flush_samples(void *state, af_sink sink, af_error *err) {
    dc_removal_run *run = state;
    const size_t sample_count = run->block_count * run->block_size + run->partial_size;
    if (sample_count < (size_t)MIN_BLOCKS * MIN_BLOCK_SIZE)
        return af_send(sink, (af_block){run->samples, sample_count, 1, 1}, err);
    if (run->block_count < MIN_BLOCKS) shorten_blocks(run, sample_count);
    if (!send_blocks(run, run->block_count, sink, err)) return false;
    if (run->partial_size == 0) return true;

    const af_matrix remainder = af_rows(get_block(run, run->block_count), 0, run->partial_size);
    const block_statistics last = run->blocks[(run->block_count - 1) % WINDOW_BLOCKS];
    const bool continues_silence =
        last.is_constant && remainder.data[0] == last.value && is_constant(remainder);
    const float offset = continues_silence ? last.value : run->offset;
    subtract_offset(remainder, offset, offset);
    return af_send(sink, af_view_as_block(remainder), err);
}

af_stage af_dc_removal_stage(void) {
    static const af_stage_methods methods = {
        .start = start_dc_removal, .push = push_samples, .finish = flush_samples};
    return af_stage_without_settings(&methods);
}
