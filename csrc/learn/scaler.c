#include "learn/scaler.h"
#include "base/vector.h"

/* Several rows are processed as one long row, so that a narrow matrix fills the vector lanes. */
enum { MAX_BLOCK_VALUES = 256 };

static size_t get_block_length(size_t cols) {
    return cols * af_max(1, MAX_BLOCK_VALUES / af_max(cols, 1));
}

/* Each field has an element for each value of a block. */
typedef struct {
    double *counts, *sums, *minima, *maxima, *means, *square_sums;
} block_totals;

AF_VECTORISED static void accumulate_block_sums(const double *values, size_t count,
                                                block_totals totals) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        const double value = values[i];
        totals.counts[i] += isnan(value) ? 0 : 1;
        totals.sums[i] += isnan(value) ? 0 : value;
        totals.minima[i] = value < totals.minima[i] ? value : totals.minima[i];
        totals.maxima[i] = value > totals.maxima[i] ? value : totals.maxima[i];
    }
}

AF_VECTORISED static void accumulate_block_squares(const double *values, size_t count,
                                                   block_totals totals) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        const double deviation = values[i] - totals.means[i];
        totals.square_sums[i] += isnan(values[i]) ? 0 : deviation * deviation;
    }
}

/* Writes a column's mean and range, and repeats the mean in `totals.means`. */
static void finish_mean_and_range(block_totals totals, size_t block_length, size_t column,
                                  af_dmatrix out) {
    double count = 0, sum = 0, min = INFINITY, max = -INFINITY;
    for (size_t i = column; i < block_length; i += out.cols) {
        count += totals.counts[i];
        sum += totals.sums[i];
        min = fmin(min, totals.minima[i]);
        max = fmax(max, totals.maxima[i]);
    }
    const double mean = count > 0 ? sum / count : 0;
    af_drow(out, AF_COLUMN_MEAN)[column] = mean;
    af_drow(out, AF_COLUMN_MIN)[column] = count > 0 ? min : 0;
    af_drow(out, AF_COLUMN_MAX)[column] = count > 0 ? max : 0;
    for (size_t i = column; i < block_length; i += out.cols)
        totals.means[i] = mean;
}

bool af_compute_imputed_statistics(const af_array *x, af_dmatrix out, af_error *err) {
    const size_t block_length = get_block_length(x->cols), value_count = af_array_count(x);
    AF_SCOPED af_arena arena = {0};
    const af_dmatrix rows = af_dmatrix_new(&arena, 7, block_length);
    if (!af_arena_ok(&arena, err)) return false;
    const block_totals totals = {af_drow(rows, 0), af_drow(rows, 1), af_drow(rows, 2),
                                 af_drow(rows, 3), af_drow(rows, 4), af_drow(rows, 5)};
    double *buffer = af_drow(rows, 6);
    for (size_t i = 0; i < block_length; i++) {
        totals.minima[i] = INFINITY;
        totals.maxima[i] = -INFINITY;
    }
    for (size_t first = 0; first < value_count; first += block_length) {
        const size_t count = af_min(block_length, value_count - first);
        accumulate_block_sums(af_array_read(x, first, count, buffer), count, totals);
    }
    for (size_t column = 0; column < x->cols; column++)
        finish_mean_and_range(totals, block_length, column, out);
    for (size_t first = 0; first < value_count; first += block_length) {
        const size_t count = af_min(block_length, value_count - first);
        accumulate_block_squares(af_array_read(x, first, count, buffer), count, totals);
    }
    for (size_t column = 0; column < x->cols; column++) {
        double square_sum = 0;
        for (size_t i = column; i < block_length; i += x->cols)
            square_sum += totals.square_sums[i];
        af_drow(out, AF_COLUMN_STD)[column] = sqrt(square_sum / (double)x->rows);
    }
    return true;
}

AF_VECTORISED void af_scale_columns(const af_array *x, const double *fill, const double *offset,
                                    const double *factor, af_dmatrix out) {
    for (size_t i = 0; i < out.rows; i++) {
        double *scaled = af_drow(out, i);
        const double *row = af_array_read(x, i * out.cols, out.cols, scaled);
#pragma omp simd
        for (size_t j = 0; j < out.cols; j++) {
            const double value = row[j], fill_value = fill[j];
            scaled[j] = ((isnan(value) ? fill_value : value) - offset[j]) * factor[j];
        }
    }
}
