/* Gaussian process regression in the eigenbasis of the kernel matrix, where the likelihood of any
 * noise variance is cheap to evaluate. */
#pragma once
#include "base/matrix.h"
#include "base/monitor.h"
#include "base/offsets.h"

/* The targets y [targets x tracks] in the basis of a kernel's leading eigenvectors. */
typedef struct {
    const double *eigenvalues;   /* [rank], not negative. The others are taken as 0. */
    af_dmatrix projections;      /* [targets x rank]: y times the orthonormal eigenvectors. */
    const double *squared_norms; /* [targets], of y. */
    size_t track_count;
} af_projected_targets;

/* noise [targets] = each target's noise variance / signal variance, estimated from the marginal
 * likelihood. */
void af_estimate_noise(af_projected_targets targets, double *noise);

/* evidence [kernels x targets] = the log marginal likelihood, up to a constant, of each row of
 * y [targets x tracks] under each of the kernel matrices [tracks x tracks] that are stacked in
 * `kernels`. There must be at least one track. Runs in parallel. */
bool af_compute_evidence(af_dmatrix kernels, af_dmatrix y, af_dmatrix evidence, af_monitor *monitor,
                         af_error *err);

/* Kernel ridge regression of each row of y [targets x tracks], by a Cholesky factorisation. Gives
 * dual_weights = y (kernel + ridge I)^-1 and the leave-one-group-out residuals, both of y's shape.
 * The tracks of a group are consecutive. Overwrites the symmetric kernel [tracks x tracks]. */
bool af_solve_kernel_ridge(af_dmatrix kernel, double ridge, af_dmatrix y, af_offsets groups,
                           af_dmatrix dual_weights, af_dmatrix residuals, af_error *err);

/* Selects *rank linearly independent tracks, pivots [n], and overwrites the symmetric kernel
 * [n x n] so that the lower triangle of its first *rank rows is the triangular W for which
 * W kernel(pivots, pivots) W' is the identity. */
bool af_compute_inverse_root(af_dmatrix kernel, size_t *pivots, size_t *rank, af_error *err);

/* Replaces x by x W (AF_A_B) or x W' (AF_A_BT), for a lower triangular W. Runs in parallel. */
void af_multiply_triangular(af_product_form form, af_dmatrix x, af_dmatrix triangular);
