/* Eigendecomposition of symmetric matrices, by LAPACK's reduction to tridiagonal form. Only the
 * lower triangle of a matrix is read, and its elements must be finite. */
#pragma once
#include "base/matrix.h"

/* a = Q T Q', where T is tridiagonal and Q is orthogonal. */
typedef struct {
    af_dmatrix reflectors; /* With `scales`, the Householder reflectors whose product is Q. */
    double *scales;
    double *diagonal, *subdiagonal; /* Of T: [order] each; the last of `subdiagonal` is 0. */
} af_tridiagonal;

/* Overwrites a, which must not be empty, with the reflectors. The arena owns the rest. */
bool af_tridiagonalise(af_dmatrix a, af_tridiagonal *out, af_arena *arena, af_error *err);
/* Replaces each row x of `rows` by Q x, or by Q' x if `is_inverse`. Runs in parallel. */
bool af_apply_reflectors(af_tridiagonal form, bool is_inverse, af_dmatrix rows, af_error *err);

/* Replaces a by its eigenvectors, one per row, and writes values [a.rows] in ascending order. */
bool af_compute_eigenpairs(af_dmatrix a, double *values, af_error *err);

/* The eigenpairs whose values exceed `threshold`, in ascending order. If they are few, this takes a
 * third of the time of all of them. Overwrites a, which must be positive semi-definite and not
 * empty. The arena owns *vectors [count x a.cols], and values [a.rows] receives the first `count`.
 */
bool af_compute_eigenpairs_above(af_dmatrix a, double threshold, double *values,
                                 af_dmatrix *vectors, af_arena *arena, af_error *err);
