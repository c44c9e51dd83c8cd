#include "base/reduce.h"
#include "base/parallel.h"
#include "base/vector.h"
#include <assert.h>
#include <string.h>

enum { MAX_LANES = 512 };

/* A partial reduction in up to MAX_LANES lanes. `value` is the sum or the extremum so far;
 * `auxiliary` is the count, the sum of squares, or the row of that extremum. The variance is
 * accumulated about `origin`, one of the data values, to avoid cancellation. */
typedef struct {
    double origin[MAX_LANES], value[MAX_LANES], auxiliary[MAX_LANES];
} accumulator;

AF_INLINE double get_direction(af_statistic statistic) {
    return statistic == AF_MIN || statistic == AF_ARGMIN ? -1 : 1;
}

/* The first NaN takes precedence over every number, so that NaN propagates. */
AF_INLINE bool is_new_extremum(double direction, double x, double best) {
    return (best == best) & !(direction * x <= direction * best);
}

AF_INLINE void accumulate_row(accumulator *restrict state, af_statistic statistic, double row,
                              const double *restrict x, size_t lanes) {
    const double direction = get_direction(statistic);
    if (statistic <= AF_MEAN)
        for (size_t i = 0; i < lanes; i++)
            state->value[i] += x[i];
    else if (statistic == AF_NAN_MEAN)
        for (size_t i = 0; i < lanes; i++) {
            state->value[i] += isnan(x[i]) ? 0 : x[i];
            state->auxiliary[i] += isnan(x[i]) ? 0 : 1;
        }
    else if (statistic == AF_STD)
        for (size_t i = 0; i < lanes; i++) {
            state->value[i] += x[i] - state->origin[i];
            state->auxiliary[i] += (x[i] - state->origin[i]) * (x[i] - state->origin[i]);
        }
    else
#pragma omp simd
        for (size_t i = 0; i < lanes; i++) {
            const double best = state->value[i], best_row = state->auxiliary[i];
            const bool is_better = is_new_extremum(direction, x[i], best);
            state->value[i] = is_better ? x[i] : best;
            state->auxiliary[i] = best_row + (is_better ? row - best_row : 0);
        }
}

/* Merges lanes `lane`, lane + width, ..., each of which accumulated every `interleave`-th row. */
AF_INLINE double compute_result(const accumulator *state, af_statistic statistic, size_t lane,
                                size_t width, size_t interleave, size_t rows) {
    const double direction = get_direction(statistic);
    double value = state->value[lane], auxiliary = state->auxiliary[lane];
    for (size_t phase = 1; phase < interleave; phase++) {
        const double x = state->value[lane + phase * width],
                     lane_auxiliary = state->auxiliary[lane + phase * width];
        if (statistic <= AF_STD) {
            value += x;
            auxiliary += lane_auxiliary;
        } else if (lane_auxiliary + (double)phase < auxiliary
                       ? !is_new_extremum(direction, value, x)
                       : is_new_extremum(direction, x, value)) {
            value = x;
            auxiliary = lane_auxiliary + (double)phase;
        }
    }
    const double mean = value / (double)rows;
    switch (statistic) {
    case AF_MEAN: return mean;
    case AF_NAN_MEAN: return value / auxiliary;
    case AF_STD: return sqrt(fabs(auxiliary / (double)rows - mean * mean));
    case AF_ARGMIN:
    case AF_ARGMAX: return auxiliary + 1;
    default: return value;
    }
}

/* Reduces `width` columns, starting at `col`. Several rows of a narrow array are accumulated at
 * once, to fill the SIMD lanes. */
AF_INLINE void reduce_strip(af_statistic statistic, const af_array *a, size_t col, size_t width,
                            double *out) {
    enum { MAX_INTERLEAVED_LANES = 64, MIN_ROWS_PER_LANE = 12 };
    assert(width > 0);
    const size_t interleave =
        width == a->cols
            ? af_max(1, af_min(MAX_INTERLEAVED_LANES / width, a->rows / MIN_ROWS_PER_LANE))
            : 1;
    accumulator state;
    double buffer[MAX_LANES];
    memset(state.value, 0, interleave * width * sizeof *state.value);
    memset(state.auxiliary, 0, interleave * width * sizeof *state.auxiliary);
    if (statistic > AF_STD) af_array_load(state.value, a, col, interleave * width);
    for (size_t phase = 0; statistic == AF_STD && phase < interleave; phase++)
        af_array_load(state.origin + phase * width, a, col, width);
    for (size_t row = 0; row < a->rows; row += interleave) {
        const size_t lanes = af_min(interleave, a->rows - row) * width;
        accumulate_row(&state, statistic, (double)row,
                       af_array_read(a, row * a->cols + col, lanes, buffer), lanes);
    }
    for (size_t i = 0; i < width; i++)
        out[i] = compute_result(&state, statistic, i, width, interleave, a->rows);
}

typedef struct {
    af_statistic statistic;
    const af_array *a;
    double *out;
    size_t step; /* Columns or rows per task. */
} reduction_job;

AF_VECTORISED static void reduce_columns(void *context, size_t task) {
    const reduction_job *job = context;
    const size_t col = task * job->step;
    reduce_strip(job->statistic, job->a, col, af_min(job->step, job->a->cols - col),
                 job->out + col);
}

void af_array_reduce_columns(af_statistic statistic, const af_array *a, double *out) {
    enum { MIN_PARALLEL_COLS = 128 };
    const bool is_parallel =
        a->cols >= MIN_PARALLEL_COLS && af_array_count(a) > AF_ELEMENTS_PER_TASK;
    const size_t step = af_min(MAX_LANES, is_parallel ? af_ceil_div(a->cols, 2) : MAX_LANES);
    af_parallel_for(af_ceil_div(a->cols, step), reduce_columns,
                    &(reduction_job){statistic, a, out, step});
}

/* Without the index of the extremum, the lanes stay in registers. count >= 16. */
AF_INLINE double find_extremum(double direction, const af_array *a, size_t first, size_t count) {
    enum { LANES = 16, BLOCK_LENGTH = 512 };
    double extrema[LANES], nans[LANES] = {0}, buffer[BLOCK_LENGTH];
    for (size_t k = 0; k < LANES; k++)
        extrema[k] = -INFINITY;
    for (size_t offset = 0; offset < count; offset += BLOCK_LENGTH) {
        /* The last block and its last lanes overlap those before, so that they are full. */
        const size_t length = af_min(BLOCK_LENGTH, count);
        const double *block =
            af_array_read(a, first + af_min(offset, count - length), length, buffer);
        for (size_t i = 0; i < length; i += LANES) {
            const double *x = block + af_min(i, length - LANES);
#pragma omp simd
            for (size_t k = 0; k < LANES; k++) {
                extrema[k] = extrema[k] > direction * x[k] ? extrema[k] : direction * x[k];
                nans[k] = isnan(x[k]) ? x[k] : nans[k];
            }
        }
    }
    double extremum = -INFINITY, nan_sum = 0;
    for (size_t k = 0; k < LANES; k++) {
        extremum = extremum > extrema[k] ? extremum : extrema[k];
        nan_sum += nans[k];
    }
    return isnan(nan_sum) ? nan_sum : direction * extremum;
}

/* A long row is reduced as a single column. Short rows are transposed in tiles, and reduced one per
 * lane. */
AF_VECTORISED static void reduce_rows(void *context, size_t task) {
    enum { MAX_SHORT_ROW = 32, TILE_ROWS = 64 };
    const reduction_job *job = context;
    const af_array *a = job->a;
    const size_t last = af_min((task + 1) * job->step, a->rows);
    double transposed[MAX_SHORT_ROW * TILE_ROWS];
    for (size_t row = task * job->step, count; row < last; row += count) {
        count = a->cols <= MAX_SHORT_ROW ? af_min(TILE_ROWS, last - row) : 1;
        if (a->cols > MAX_SHORT_ROW && (job->statistic == AF_MIN || job->statistic == AF_MAX)) {
            job->out[row] = find_extremum(get_direction(job->statistic), a, row * a->cols, a->cols);
            continue;
        }
        af_array columns = {transposed, a->cols, count, AF_FLOAT64, false};
        if (count == 1) {
            columns.data = (char *)a->data + row * a->cols * af_dtype_size(a->dtype);
            columns.dtype = a->dtype;
        } else {
            for (size_t j = 0; j < a->cols; j++)
                for (size_t i = 0; i < count; i++)
                    transposed[j * count + i] = af_array_get(a, (row + i) * a->cols + j);
        }
        reduce_strip(job->statistic, &columns, 0, count, job->out + row);
    }
}

void af_array_reduce_rows(af_statistic statistic, const af_array *a, double *out) {
    const size_t step = af_get_rows_per_task(a->cols);
    af_parallel_for(af_ceil_div(a->rows, step), reduce_rows,
                    &(reduction_job){statistic, a, out, step});
}
