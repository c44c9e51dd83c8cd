/* Sorting and group-by aggregation of rows. */
#pragma once
#include "base/matrix.h"
#include "base/offsets.h"
#include <stdint.h>

/* Stable argsort: order [count] = the indices of the values in ascending order, NaNs last. */
void af_argsort(const double *values, size_t count, size_t *order);
/* Sorts ascending indices [count] in the same way, by the values that they select. */
void af_sort_indices(const double *values, size_t *indices, size_t count);

/* The nearest-rank quantile at `fraction` (0 to 1), or NaN if count is 0. Reorders the values,
 * which must not be NaN. */
double af_select_quantile(double *values, size_t count, double fraction);

/* Stable sort of rows by their codes [rows], which are from 1 to group_count, or NaN to exclude the
 * row. Writes the 1-based row indices to `order`, and each group's row count to lengths
 * [group_count], which must be zeroed. Returns the number of rows in `order`. */
size_t af_sort_by_code(const double *codes, size_t rows, size_t group_count, double *order,
                       size_t *lengths);

/* Each is [groups x columns], and must be zeroed. The mean of an empty group is NaN. */
typedef struct {
    af_dmatrix counts, means, squares; /* Sums of squared deviations from the mean. */
} af_group_statistics;

/* Aggregates the values by group, with codes as above. NaNs are ignored. */
void af_compute_group_statistics(const double *codes, af_dmatrix values, af_group_statistics out);

/* The number of hash table slots that af_encode_pairs needs. */
size_t af_count_pair_slots(size_t count);
/* Assigns the distinct pairs (first[i], second[i]) the codes 1, 2, ... in order of first
 * appearance, and returns their number. A pair with a NaN gets NaN. `slots` is scratch space; count
 * < 2^32. */
size_t af_encode_pairs(const double *first, const double *second, size_t count, uint32_t *slots,
                       double *codes);
