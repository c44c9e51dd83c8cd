/* Per-column statistics and scaling of a float32 or float64 matrix with missing values (NaN). */
#pragma once
#include "base/array.h"

enum { AF_COLUMN_MEAN, AF_COLUMN_STD, AF_COLUMN_MIN, AF_COLUMN_MAX, AF_COLUMN_STATISTICS };

/* Writes out [AF_COLUMN_STATISTICS x x.cols]: each column's statistics after its missing values are
 * imputed with its mean, or with 0 if all are missing. An infinity makes the std NaN. */
bool af_compute_imputed_statistics(const af_array *x, af_dmatrix out, af_error *err);

/* out = (x - offset) * factor, with `fill` in place of a missing value. Each is [x.cols]. */
void af_scale_columns(const af_array *x, const double *fill, const double *offset,
                      const double *factor, af_dmatrix out);
