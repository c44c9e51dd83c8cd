/* Quantile transform of each column to a standard normal distribution, which removes the influence
 * of scale and outliers. */
#pragma once
#include "base/matrix.h"

enum { AF_QUANTILE_COUNT = 13 };

/* quantiles [x.cols x AF_QUANTILE_COUNT] = each column's quantiles at evenly spaced normal scores.
 * Runs in parallel, and ignores non-finite values. */
bool af_compute_quantiles(af_matrix x, af_matrix quantiles, af_error *err);

/* out [x.rows x out.cols] = the normal scores of the columns of x from `first_col` on: linearly
 * interpolated and extrapolated from quantiles [x.cols x AF_QUANTILE_COUNT], and clipped to [-3,
 * 3]. NaN, and any value of a constant column, gives 0. Runs in parallel. */
void af_gaussianise(af_matrix x, af_matrix quantiles, size_t first_col, af_matrix out);
