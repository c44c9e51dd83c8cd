#include "base/groups.h"
#include "base/vector.h"
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static int compare_by_value(const void *a, const void *b, void *values) {
    const size_t i = *(const size_t *)a, j = *(const size_t *)b;
    const double x = ((const double *)values)[i], y = ((const double *)values)[j];
    const int order = isnan(x) || isnan(y) ? !isnan(y) - !isnan(x) : (x > y) - (x < y);
    return order ? order : (i > j) - (i < j);
}

void af_sort_indices(const double *values, size_t *indices, size_t count) {
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++)
        is_sorted &= values[indices[i - 1]] <= values[indices[i]];
    if (!is_sorted) qsort_r(indices, count, sizeof *indices, compare_by_value, (void *)values);
}

void af_argsort(const double *values, size_t count, size_t *order) {
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    af_sort_indices(values, order, count);
}

double af_select_quantile(double *values, size_t count, double fraction) {
    if (count == 0) return NAN;
    return gsl_stats_select(values, 1, count, (size_t)llround(fraction * (double)(count - 1)));
}

size_t af_sort_by_code(const double *codes, size_t rows, size_t group_count, double *order,
                       size_t *lengths) {
    if (group_count == 0) return 0;
    /* A counting sort, in which `lengths` first holds the groups' offsets. */
    size_t *offsets = lengths;
    for (size_t i = 0; i < rows; i++)
        if (codes[i] < (double)group_count) offsets[(ptrdiff_t)codes[i]]++;
    for (size_t group = 1; group < group_count; group++)
        offsets[group] += offsets[group - 1];
    for (size_t i = 0; i < rows; i++) /* Advances each group's start to its end. */
        if (!isnan(codes[i]))
            order[offsets[(ptrdiff_t)codes[i] - 1]++] = (double)(ptrdiff_t)(i + 1);
    const size_t total = offsets[group_count - 1];
    for (size_t group = group_count - 1; group > 0; group--)
        lengths[group] = offsets[group] - offsets[group - 1];
    return total;
}

AF_VECTORISED void af_compute_group_statistics(const double *codes, af_dmatrix values,
                                               af_group_statistics out) {
    for (size_t i = 0; i < values.rows; i++) {
        if (isnan(codes[i])) continue;
        const size_t group = (size_t)codes[i] - 1;
        const double *x = af_drow(values, i);
        double *counts = af_drow(out.counts, group), *sums = af_drow(out.means, group);
        for (size_t j = 0; j < values.cols; j++) {
            counts[j] += isnan(x[j]) ? 0 : 1;
            sums[j] += isnan(x[j]) ? 0 : x[j];
        }
    }
    for (size_t k = 0; k < out.means.rows * out.means.cols; k++)
        out.means.data[k] /= out.counts.data[k];
    for (size_t i = 0; i < values.rows; i++) {
        if (isnan(codes[i])) continue;
        const size_t group = (size_t)codes[i] - 1;
        const double *x = af_drow(values, i), *means = af_drow(out.means, group);
        double *squares = af_drow(out.squares, group);
        for (size_t j = 0; j < values.cols; j++)
            squares[j] += isnan(x[j]) ? 0 : (x[j] - means[j]) * (x[j] - means[j]);
    }
}

size_t af_count_pair_slots(size_t count) {
    size_t slot_count = 2;
    while (slot_count < 2 * count)
        slot_count *= 2;
    return slot_count;
}

/* Multiplicative hashing, with the high half folded in: small integers differ only in high bits. */
static inline uint64_t hash_double(uint64_t hash, double value) {
    uint64_t bits;
    value += 0.0; /* -0 equals 0. */
    memcpy(&bits, &value, sizeof bits);
    hash ^= bits ^ bits >> 32;
    hash *= 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 32;
}

size_t af_encode_pairs(const double *first, const double *second, size_t count, uint32_t *slots,
                       double *codes) {
    const size_t mask = af_count_pair_slots(count) - 1;
    memset(slots, 0, (mask + 1) * sizeof *slots); /* Each holds a pair's first index + 1, or 0. */
    size_t distinct_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(first[i]) || isnan(second[i])) {
            codes[i] = NAN;
            continue;
        }
        if (i > 0 && first[i] == first[i - 1] && second[i] == second[i - 1]) {
            codes[i] = codes[i - 1];
            continue;
        }
        size_t slot = hash_double(hash_double(0, first[i]), second[i]) & mask;
        while (slots[slot] &&
               (first[slots[slot] - 1] != first[i] || second[slots[slot] - 1] != second[i]))
            slot = (slot + 1) & mask;
        if (slots[slot]) {
            codes[i] = codes[slots[slot] - 1];
        } else {
            slots[slot] = (uint32_t)i + 1;
            codes[i] = (double)++distinct_count;
        }
    }
    return distinct_count;
}
