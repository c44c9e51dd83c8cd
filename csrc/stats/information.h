/* Mutual information and correlation of two variables.
 *
 * The mutual information estimate is the larger of two lower bounds. The Gaussian copula bound,
 * computed from the correlation of normal scores and corrected for bias, is precise for monotonic
 * relations. Adaptive partitioning of the ranks (Darbellay & Vajda 1999), which splits a cell only
 * where a chi-squared test rejects uniformity, detects relations of any shape. Both have little
 * bias on independent data, unlike fixed histograms and nearest-neighbour estimators in small
 * samples. */
#pragma once
#include "base/arena.h"

/* Over a variable's values up to some index, the sums of their differences from the first value,
 * and of the squares of those. */
typedef struct {
    double sum, square_sum;
} af_prefix_sums;

typedef struct {
    const double *values;
    const size_t *order; /* From af_argsort. */
    size_t count;
    const af_prefix_sums *prefix_sums; /* From af_compute_prefix_sums, or NULL. */
} af_variable;

/* Writes out [count]. */
void af_compute_prefix_sums(const double *values, size_t count, af_prefix_sums *out);

typedef struct af_information_workspace af_information_workspace;

/* Working memory for variables of up to `capacity` values, or NULL. One thread at a time. */
af_information_workspace *af_information_workspace_new(af_arena *arena, size_t capacity,
                                                       af_error *err);

/* In nats, over the pairs without NaN. NaN if there are fewer than three. */
double af_estimate_mutual_information(af_information_workspace *workspace, af_variable x,
                                      af_variable y);

/* Pearson's r over the same pairs. NaN if y is constant; `constant_x_result` if only x is. */
double af_compute_correlation(af_variable x, af_variable y, double constant_x_result);
