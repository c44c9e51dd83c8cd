/* Kernel matrices. */
#pragma once
#include "base/matrix.h"
#include "base/monitor.h"
#include "base/offsets.h"

/* out [a.rows x b.rows] = exp(-gamma |a_i - b_j|^2), computed in parallel. If a and b are the same
 * matrix, it takes half the time. */
bool af_compute_rbf_kernel(af_dmatrix a, af_dmatrix b, double gamma, af_dmatrix out, af_error *err);

/* A weighted sum of Cauchy (rational quadratic) kernels, one per feature group of consecutive
 * columns: out [a.rows x b.rows] = sum over g of weights[g] / (1 + |a_i - b_j|^2 within group g).
 * Runs in parallel. A row of out is bitwise independent of the other rows of a. Groups with zero
 * weight are skipped. If a and b are the same matrix, it takes half the time. */
bool af_compute_similarity(af_matrix a, af_matrix b, af_offsets groups, const double *weights,
                           af_matrix out, af_monitor *monitor, af_error *err);

/* out [count] = similarities^3 + 1, computed in parallel. */
void af_compute_cubic_kernel(const float *similarities, size_t count, double *out);
