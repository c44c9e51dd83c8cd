/* L1-regularised least squares in Gram form: for each vector z of similarities to the atoms,
 *     minimise  a' gram a / 2 - z'a + penalty |a|_1.
 * With inner products this is |x - a atoms|^2 / 2 + penalty |a|_1, less a constant. Every solver
 * stops on the Karush-Kuhn-Tucker (KKT) conditions of the residual z - gram a, defined here. */
#pragma once
#include "base/matrix.h"
#include "base/vector.h"

typedef struct {
    af_matrix gram; /* [size x size], positive semi-definite; size is at most 16384. */
    float penalty;
    bool nonnegative;
} af_lasso;

/* The largest KKT violation of a solution for z [size]. Its second term allows for rounding. */
AF_INLINE float af_compute_kkt_tolerance(const af_lasso *problem, const float *z) {
    return 1e-3F * problem->penalty + 1e-5F * af_find_max_abs(z, problem->gram.cols);
}

/* The amount by which an inactive atom with this residual violates the KKT conditions. */
AF_INLINE float af_compute_inactive_violation(const af_lasso *problem, float residual) {
    return (problem->nonnegative ? residual : fabsf(residual)) - problem->penalty;
}

/* The number of the `count` atoms whose KKT violation exceeds `tolerance`, or is NaN. */
AF_INLINE size_t af_count_kkt_violations(af_lasso problem, const float *code, const float *residual,
                                         size_t count, float tolerance) {
    unsigned violation_count = 0;
#pragma omp simd reduction(+ : violation_count)
    for (size_t j = 0; j < count; j++) {
        float if_active = fabsf(residual[j] - copysignf(problem.penalty, code[j])),
              if_inactive = af_compute_inactive_violation(&problem, residual[j]);
        violation_count += !((code[j] != 0 ? if_active : if_inactive) <= tolerance);
    }
    return violation_count;
}

/* The proximal operator of threshold |a|, under the problem's sign constraint. */
AF_INLINE float af_soft_threshold(const af_lasso *problem, float value, float threshold) {
    const float lower_bound = problem->nonnegative ? -INFINITY : -threshold;
    return value - af_minf(af_maxf(value, lower_bound), threshold);
}
