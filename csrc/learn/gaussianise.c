/* Both functions work on tiles of columns, with one column in each vector lane. */
#include "learn/gaussianise.h"
#include "base/parallel.h"
#include "base/vector.h"
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_statistics_float.h>
#include <string.h>

enum { TILE_COLS = 16, LAST = AF_QUANTILE_COUNT - 1 };
static const float SCORE_SPACING = 0.375F, MAX_SCORE = 3;

AF_INLINE float get_normal_score(float quantile_index) {
    return (quantile_index - LAST / 2.0F) * SCORE_SPACING;
}

AF_INLINE void order_elements(float *restrict low, float *restrict high) {
#pragma omp simd
    for (size_t j = 0; j < TILE_COLS; j++) {
        const float a = low[j], b = high[j];
        low[j] = af_minf(a, b);
        high[j] = af_maxf(a, b);
    }
}

/* Sorts each column of tile [rows x TILE_COLS] by Batcher's merge exchange (Knuth, algorithm
 * 5.2.2M, whose letters these are). Its comparisons do not depend on the values. */
AF_VECTORISED static void sort_tile_columns(float *tile, size_t rows) {
    size_t largest_power = 1;
    while (2 * largest_power < rows)
        largest_power *= 2;
    for (size_t p = largest_power; p > 0; p /= 2)
        for (size_t q = 2 * largest_power, r = 0, d = p; q > p; q /= 2, r = p, d = q - p)
            for (size_t first = r; first + d < rows; first += 2 * p)
                for (size_t i = first; i < af_min(first + p, rows - d); i++)
                    order_elements(tile + i * TILE_COLS, tile + (i + d) * TILE_COLS);
}

typedef struct {
    af_matrix x, quantiles, tiles; /* Each task has one tile as its buffer. */
    double probabilities[AF_QUANTILE_COUNT];
} quantile_job;

static void compute_column_quantiles(void *context, size_t task) {
    const quantile_job *job = context;
    const af_matrix x = job->x;
    float *tile = af_row(job->tiles, task);
    for (size_t first = task * TILE_COLS; first < x.cols; first += job->tiles.rows * TILE_COLS) {
        const size_t width = af_min(TILE_COLS, x.cols - first);
        unsigned finite_counts[TILE_COLS] = {0};
        for (size_t i = 0; i < x.rows; i++)
            for (size_t j = 0; j < width; j++) {
                const float value = af_row(x, i)[first + j];
                const bool is_finite = fabsf(value) < INFINITY;
                tile[i * TILE_COLS + j] = is_finite ? value : INFINITY;
                finite_counts[j] += is_finite;
            }
        sort_tile_columns(tile, x.rows);
        for (size_t j = 0; j < width; j++)
            for (size_t k = 0; k < AF_QUANTILE_COUNT; k++)
                af_row(job->quantiles, first + j)[k] =
                    (float)gsl_stats_float_quantile_from_sorted_data(
                        tile + j, TILE_COLS, finite_counts[j], job->probabilities[k]);
    }
}

bool af_compute_quantiles(af_matrix x, af_matrix quantiles, af_error *err) {
    enum { MAX_TASKS = 8 };
    AF_SCOPED af_arena arena = {0};
    const size_t task_count = af_min(MAX_TASKS, af_ceil_div(x.cols, TILE_COLS));
    quantile_job job = {x, quantiles, af_matrix_new(&arena, task_count, x.rows * TILE_COLS), {0}};
    if (!af_arena_ok(&arena, err)) return false;
    for (size_t k = 0; k < AF_QUANTILE_COUNT; k++)
        job.probabilities[k] = gsl_cdf_ugaussian_P(get_normal_score((float)k));
    af_parallel_for(task_count, compute_column_quantiles, &job);
    return true;
}

/* Replaces a row of a tile by its normal scores. If several quantiles equal a value, its score is
 * that of the middle one. */
AF_INLINE void score_tile_row(float values[TILE_COLS], float quantiles[][TILE_COLS]) {
#pragma omp simd
    for (size_t j = 0; j < TILE_COLS; j++) {
        const float value = values[j], first = quantiles[0][j], last = quantiles[LAST][j];
        float lower = first, upper = first;
        int below = 0, at_or_below = 0;
#pragma GCC unroll 13
        for (size_t k = 0; k < AF_QUANTILE_COUNT; k++) {
            const float quantile = quantiles[k][j], next = quantiles[af_min(k + 1, LAST)][j];
            below += quantile < value;
            at_or_below += quantile <= value;
            lower = quantile < value ? quantile : lower;
            upper = quantile < value ? next : upper;
        }
        /* Outside the quantiles, both bounds are the nearest one. */
        const float spacing = upper > lower ? upper - lower : (last - first) / LAST,
                    interpolated = af_minf((float)below, LAST) + (value - upper) / spacing,
                    middle = (float)(below + at_or_below - 1) / 2,
                    score = get_normal_score(at_or_below > below ? middle : interpolated),
                    clipped = af_maxf(-MAX_SCORE, af_minf(score, MAX_SCORE));
        const float finite_score = isnan(score) ? 0 : clipped;
        values[j] = last > first ? finite_score : 0;
    }
}

AF_INLINE void copy_tile_row(float *to, const float *from, size_t width) {
    if (width == TILE_COLS) /* A constant size is copied without a call. */
        memcpy(to, from, TILE_COLS * sizeof *to);
    else
        memcpy(to, from, width * sizeof *to);
}

typedef struct {
    af_matrix x, quantiles, out;
    size_t first_col;
} transform_job;

enum { TASK_ROWS = 64 };

AF_VECTORISED static void gaussianise_rows(void *context, size_t task) {
    const transform_job *job = context;
    const af_matrix x = af_rows(job->x, task * TASK_ROWS, TASK_ROWS),
                    out = af_rows(job->out, task * TASK_ROWS, TASK_ROWS);
    for (size_t col = 0; col < out.cols; col += TILE_COLS) {
        const size_t width = af_min(TILE_COLS, out.cols - col), x_col = job->first_col + col;
        float quantiles[AF_QUANTILE_COUNT][TILE_COLS] = {0}, values[TILE_COLS] = {0};
        for (size_t j = 0; j < width; j++)
            for (size_t k = 0; k < AF_QUANTILE_COUNT; k++)
                quantiles[k][j] = af_row(job->quantiles, x_col + j)[k];
        for (size_t i = 0; i < x.rows; i++) {
            copy_tile_row(values, af_row(x, i) + x_col, width);
            score_tile_row(values, quantiles);
            copy_tile_row(af_row(out, i) + col, values, width);
        }
    }
}

void af_gaussianise(af_matrix x, af_matrix quantiles, size_t first_col, af_matrix out) {
    af_parallel_for(af_ceil_div(x.rows, TASK_ROWS), gaussianise_rows,
                    &(transform_job){x, quantiles, out, first_col});
}
