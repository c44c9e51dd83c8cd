/* Leave-one-group-out residuals of kernel ridge regression, in the eigenbasis of the kernel. */
#pragma once
#include "base/matrix.h"
#include "base/monitor.h"
#include "base/offsets.h"

/* Some whole groups of the training tracks, or all of them. With U the orthonormal eigenvectors of
 * all tracks [tracks x rank], the kernel is U diag(eigenvalues) U'. */
typedef struct {
    af_dmatrix eigenvectors;   /* [these tracks x rank]: their rows of U. */
    const double *eigenvalues; /* [rank], not negative. */
    af_dmatrix y;              /* [targets x these tracks] */
    af_dmatrix projections;    /* [targets x rank]: the targets of all tracks, times U. */
    const double *noise;       /* [targets]: noise variance / signal variance. */
    af_offsets groups;         /* The tracks of a group are consecutive. */
} af_held_out_problem;

/* Writes residuals, of y's shape. Runs in parallel, and each thread needs at most two matrices
 * [rank x rank]. */
bool af_compute_held_out_residuals(af_held_out_problem problem, af_dmatrix residuals,
                                   af_monitor *monitor, af_error *err);
