/* A stage transforms a stream of rows, block by block. Audio has one column and one row per sample;
 * a spectrogram has one row per frame; a summary is a single row, sent at the end. A stage is
 * immutable, so threads share it. Its mutable state for one stream is called a run. The output must
 * not depend on the input's block boundaries. */
#pragma once
#include "base/matrix.h"
#include <string.h>

typedef struct {
    size_t cols;
    double rate;  /* Rows per second; 0 for a summary. */
    double start; /* The first row's time in seconds: the centre of its analysis window. */
} af_format;

/* The supported range of af_format.rate, in rows per second. */
static const double AF_MIN_ROW_RATE = 1e-6, AF_MAX_ROW_RATE = 1e6;

/* Splits a time into whole seconds and a fraction, because one float is too imprecise for long
 * recordings. */
static inline void af_split_time(double seconds, float parts[2]) {
    parts[0] = (float)(long long)seconds;
    parts[1] = (float)(seconds - parts[0]);
}

/* A view of rows, valid for the duration of one call. Rows overlap if stride is less than cols. */
typedef struct {
    const float *data;
    size_t rows, cols, stride;
} af_block;

static inline const float *af_block_row(af_block block, size_t row) {
    return block.data + row * block.stride;
}
static inline af_block af_view_as_block(af_matrix m) {
    return (af_block){m.data, m.rows, m.cols, m.cols};
}
/* A view of at most `count` rows, starting at index `first`. */
static inline af_block af_block_rows(af_block block, size_t first, size_t count) {
    return (af_block){af_block_row(block, first), af_min(count, block.rows - first), block.cols,
                      block.stride};
}

/* Writes the rows contiguously to `out`. */
static inline void af_copy_block(af_block block, float *out) {
    if (block.stride == block.cols)
        memcpy(out, block.data, block.rows * block.cols * sizeof *out);
    else
        for (size_t i = 0; i < block.rows; i++)
            memcpy(out + i * block.cols, af_block_row(block, i), block.cols * sizeof *out);
}

typedef struct {
    bool (*accept)(void *context, af_block block, af_error *err);
    void *context;
} af_sink;

static inline bool af_send(af_sink sink, af_block block, af_error *err) {
    return block.rows == 0 || sink.accept(sink.context, block, err);
}
static inline bool af_send_row(af_sink sink, const float *row, size_t cols, af_error *err) {
    return af_send(sink, (af_block){row, 1, cols, cols}, err);
}

typedef struct {
    /* Allocates a run in the arena, and changes *format from the input's to the output's. Returns
     * NULL and fills err on failure. */
    void *(*start)(const void *settings, af_format *format, af_arena *arena, af_error *err);
    bool (*push)(void *run, af_block block, af_sink sink, af_error *err);
    bool (*finish)(void *run, af_sink sink, af_error *err); /* May be NULL. */
    bool uses_threads; /* Parallelises internally, so the graph does not pipeline its stages. */
} af_stage_methods;

typedef struct {
    const af_stage_methods *methods;
    const void *settings; /* NULL if construction failed. */
} af_stage;

/* A stage that has no settings, and whose construction cannot fail. */
static inline af_stage af_stage_without_settings(const af_stage_methods *methods) {
    return (af_stage){methods, methods};
}

/* For `start`: fails unless the input has `cols` columns. */
static inline bool af_expect_cols(const af_format *format, size_t cols, af_error *err) {
    return format->cols == cols ||
           af_fail(err, "the input has %zu columns, but must have %zu", format->cols, cols);
}

/* For `start`: fails unless the input's rate is from `min` to `max` rows per second. */
static inline bool af_expect_rate(const af_format *format, double min, double max, af_error *err) {
    return (format->rate >= min && format->rate <= max) ||
           af_fail(err, "the input's rate is %g Hz, but must be from %g to %g Hz", format->rate,
                   min, max);
}
