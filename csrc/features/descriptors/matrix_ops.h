/* Operations on matrices [time x bands], from which the descriptors are composed. Results are
 * allocated in `scratch`. */
#pragma once
#include "features/descriptors/scratch.h"

/* Ascending bin edges: bin i covers edges[i] up to, but excluding, edges[i + 1]. */
typedef struct {
    const int *edges;
    size_t count;
} af_bins;
#define AF_BINS(...)                                                                               \
    ((af_bins){(const int[]){__VA_ARGS__}, sizeof((const int[]){__VA_ARGS__}) / sizeof(int) - 1})

af_matrix af_copy_cols(af_scratch *scratch, af_matrix m, size_t first, size_t count);
af_matrix af_copy_squared(af_scratch *scratch, af_matrix m);
af_matrix af_copy_transposed(af_scratch *scratch, af_matrix m);
/* The mean of the columns in each bin. */
af_matrix af_bin_cols(af_scratch *scratch, af_matrix m, af_bins bins);
/* The mean of each run of `width` columns. */
af_matrix af_pool_cols(af_scratch *scratch, af_matrix m, size_t width);
/* Sums the octaves in `count` columns of m, from column `first` on: [m.rows x bins_per_octave]. */
af_matrix af_fold_octaves(af_scratch *scratch, af_matrix m, size_t first, size_t count,
                          size_t bins_per_octave);
/* Centred moving averages over `window` rows or columns. The window is truncated at the ends. */
af_matrix af_smooth_over_time(af_scratch *scratch, af_matrix m, size_t window);
af_matrix af_smooth_over_bands(af_scratch *scratch, af_matrix m, size_t window);
/* Row t + lag minus row t. `lag` must be less than m.rows. */
af_matrix af_compute_deltas(af_scratch *scratch, af_matrix m, size_t lag);
/* m times the transpose of `basis`. */
af_matrix af_project_rows(af_scratch *scratch, af_matrix m, af_matrix basis);
/* [2 * count x length]: the cosines, then the sines, of `count` consecutive frequencies. The lowest
 * has `first` cycles per `length` points, and the highest at most `length`. */
af_matrix af_make_fourier_basis(af_scratch *scratch, size_t length, size_t first, size_t count);

/* In place, returning m: ln(m + offset), m ^ exponent, sqrt(m) and |m|. */
af_matrix af_apply_log(af_matrix m, float offset);
af_matrix af_apply_power(af_matrix m, float exponent);
af_matrix af_apply_sqrt(af_matrix m);
af_matrix af_apply_abs(af_matrix m);
/* In place. Returns the mean. */
float af_divide_by_mean(af_matrix m);

/* The mean, and the standard deviation, of each column: [m.cols]. */
float *af_compute_col_means(af_scratch *scratch, af_matrix m);
float *af_compute_col_stds(af_scratch *scratch, af_matrix m);
/* [count x m.cols]: each column's quantiles at `probabilities` [count]. */
af_matrix af_compute_col_quantiles(af_scratch *scratch, af_matrix m, const float *probabilities,
                                   size_t count);
float af_compute_grand_mean(af_matrix m);
float af_find_max(const float *values, size_t count);
/* Whether *value is the first maximum of the values within `radius` of it. */
bool af_is_local_maximum(const float *value, size_t radius);
