#include "learn/gaussian_process.h"
#include "base/eigen.h"
#include "base/openblas.h"
#include "base/parallel.h"
#include <lapacke.h>
#include <math.h>
#include <string.h>

/* The noise variance has a log-uniform prior on a grid from 0.001 to 100. With few tracks, its
 * posterior mean is more stable than its maximum-likelihood estimate. */
enum { NOISE_LEVELS = 47 };
static double get_log_noise(size_t level) { return -7 + 0.25 * (double)level; }

/* The log marginal likelihood, with the signal variance profiled out. */
static double compute_log_likelihood(double quadratic_form, double log_determinant,
                                     size_t track_count) {
    return -((double)track_count * log(quadratic_form + 1e-300) + log_determinant) / 2;
}

typedef struct {
    double evidence, noise;
} noise_posterior;

static noise_posterior integrate_over_noise(const double log_likelihoods[NOISE_LEVELS]) {
    double best = -INFINITY, total = 0, mean = 0;
    for (size_t level = 0; level < NOISE_LEVELS; level++)
        best = fmax(best, log_likelihoods[level]);
    for (size_t level = 0; level < NOISE_LEVELS; level++) {
        const double weight = exp(log_likelihoods[level] - best);
        total += weight;
        mean += weight * get_log_noise(level);
    }
    return (noise_posterior){best + log(total), exp(mean / total)};
}

void af_estimate_noise(af_projected_targets targets, double *noise) {
    const size_t rank = targets.projections.cols;
    double log_determinants[NOISE_LEVELS];
    for (size_t level = 0; level < NOISE_LEVELS; level++) {
        const double variance = exp(get_log_noise(level));
        log_determinants[level] =
            ((double)targets.track_count - (double)rank) * get_log_noise(level);
        for (size_t k = 0; k < rank; k++)
            log_determinants[level] += log(targets.eigenvalues[k] + variance);
    }
    for (size_t target = 0; target < targets.projections.rows; target++) {
        const double *projection = af_drow(targets.projections, target);
        double null_space_energy = targets.squared_norms[target], log_likelihoods[NOISE_LEVELS];
        for (size_t k = 0; k < rank; k++)
            null_space_energy -= projection[k] * projection[k];
        for (size_t level = 0; level < NOISE_LEVELS; level++) {
            const double variance = exp(get_log_noise(level));
            double quadratic_form = fabs(null_space_energy) / variance;
#pragma omp simd reduction(+ : quadratic_form)
            for (size_t k = 0; k < rank; k++)
                quadratic_form +=
                    projection[k] * projection[k] / (targets.eigenvalues[k] + variance);
            log_likelihoods[level] = compute_log_likelihood(quadratic_form, log_determinants[level],
                                                            targets.track_count);
        }
        noise[target] = integrate_over_noise(log_likelihoods).noise;
    }
}

typedef struct {
    af_dmatrix kernels, y, evidence;
} evidence_job;

/* A tridiagonal T + noise I = L D L' takes linear time to factorise, so no eigenvectors are needed.
 * Fills inverse_pivots [tracks x NOISE_LEVELS] with 1 / D, and adds to the log determinants. */
static void factorise_tridiagonal(af_tridiagonal form, af_dmatrix inverse_pivots,
                                  double log_determinants[NOISE_LEVELS]) {
    for (size_t level = 0; level < NOISE_LEVELS; level++) {
        const double variance = exp(get_log_noise(level));
        double eliminated = 0;
        for (size_t i = 0; i < inverse_pivots.rows; i++) {
            const double pivot = form.diagonal[i] + variance - eliminated;
            af_drow(inverse_pivots, i)[level] = 1 / pivot;
            log_determinants[level] += log(pivot);
            eliminated = form.subdiagonal[i] * form.subdiagonal[i] / pivot;
        }
    }
}

static bool compute_kernel_evidence(void *context, size_t index, af_error *err) {
    const evidence_job *job = context;
    const size_t count = job->y.cols;
    AF_SCOPED af_arena arena = {0};
    const af_dmatrix kernel = af_dmatrix_new(&arena, count, count),
                     rotated = af_dmatrix_new(&arena, job->y.rows, count),
                     inverse_pivots = af_dmatrix_new(&arena, count, NOISE_LEVELS);
    if (!af_arena_ok(&arena, err)) return false;
    memcpy(kernel.data, af_drow(job->kernels, index * count), count * count * sizeof(double));
    memcpy(rotated.data, job->y.data, rotated.rows * count * sizeof(double));
    af_tridiagonal form;
    if (!af_tridiagonalise(kernel, &form, &arena, err) ||
        !af_apply_reflectors(form, true, rotated, err))
        return false;
    double log_determinants[NOISE_LEVELS] = {0};
    factorise_tridiagonal(form, inverse_pivots, log_determinants);
    for (size_t target = 0; target < rotated.rows; target++) {
        double quadratic_forms[NOISE_LEVELS] = {0}, eliminated[NOISE_LEVELS] = {0},
               log_likelihoods[NOISE_LEVELS];
        for (size_t i = 0; i < count; i++)
            for (size_t level = 0; level < NOISE_LEVELS; level++) {
                const double solution = af_drow(rotated, target)[i] - eliminated[level],
                             scaled = solution * af_drow(inverse_pivots, i)[level];
                quadratic_forms[level] += solution * scaled;
                eliminated[level] = form.subdiagonal[i] * scaled;
            }
        for (size_t level = 0; level < NOISE_LEVELS; level++)
            log_likelihoods[level] =
                compute_log_likelihood(quadratic_forms[level], log_determinants[level], count);
        af_drow(job->evidence, index)[target] = integrate_over_noise(log_likelihoods).evidence;
    }
    return true;
}

bool af_compute_evidence(af_dmatrix kernels, af_dmatrix y, af_dmatrix evidence, af_monitor *monitor,
                         af_error *err) {
    return af_parallel_try(evidence.rows, compute_kernel_evidence,
                           &(evidence_job){kernels, y, evidence}, monitor, err);
}

/* With P = (kernel + ridge I)^-1, the held-out residuals of group g are P_gg^-1 (P y)_g. If L is
 * the Cholesky factor, P_gg is the Gram matrix of the group's columns of L^-1. LAPACK's matrices
 * are column-major, so those columns are our rows. */
bool af_solve_kernel_ridge(af_dmatrix kernel, double ridge, af_dmatrix y, af_offsets groups,
                           af_dmatrix dual_weights, af_dmatrix residuals, af_error *err) {
    const int order = (int)kernel.rows, target_count = (int)y.rows;
    const size_t max_group_size = af_find_max_segment_length(groups),
                 target_bytes = y.rows * y.cols * sizeof *y.data;
    AF_SCOPED af_arena arena = {0};
    double *block = af_alloc(&arena, max_group_size * max_group_size, sizeof *block);
    if (!af_arena_ok(&arena, err)) return false;
    for (size_t i = 0; i < kernel.rows; i++) {
        memset(af_drow(kernel, i), 0, i * sizeof *kernel.data);
        af_drow(kernel, i)[i] += ridge;
    }
    memcpy(dual_weights.data, y.data, target_bytes);
    if (LAPACKE_dposv(LAPACK_COL_MAJOR, 'L', order, target_count, kernel.data, order,
                      dual_weights.data, order) != 0 ||
        LAPACKE_dtrtri(LAPACK_COL_MAJOR, 'L', 'N', order, kernel.data, order) != 0)
        return af_fail(err, "the kernel is not positive definite");
    memcpy(residuals.data, dual_weights.data, target_bytes);
    for (size_t group = 0; group < groups.count; group++) {
        const size_t first = groups.first[group], size = af_get_segment_length(groups, group);
        const af_dmatrix columns = af_drows(kernel, first, size);
        af_dproduct(AF_A_BT, 1, columns, columns, 0, (af_dmatrix){block, size, size});
        if (LAPACKE_dposv(LAPACK_COL_MAJOR, 'L', (int)size, target_count, block, (int)size,
                          residuals.data + first, order) != 0)
            return af_fail(err, "the kernel is not positive definite");
    }
    return true;
}

/* Uses a pivoted Cholesky factorisation, which costs a tenth of an eigendecomposition. */
bool af_compute_inverse_root(af_dmatrix kernel, size_t *pivots, size_t *rank, af_error *err) {
    const double rank_tolerance = 1e-9;
    const int order = (int)kernel.rows;
    AF_SCOPED af_arena arena = {0};
    int numerical_rank = 0, *permutation = af_alloc(&arena, kernel.rows, sizeof *permutation);
    if (!af_arena_ok(&arena, err)) return false;
    double largest = 0;
    for (size_t i = 0; i < kernel.rows; i++)
        largest = fmax(largest, af_drow(kernel, i)[i]);
    /* LAPACK's column-major upper triangle is our lower one. A positive status only reports rank
     * deficiency. */
    if (order == 0 ||
        LAPACKE_dpstrf(LAPACK_COL_MAJOR, 'U', order, kernel.data, order, permutation,
                       &numerical_rank, rank_tolerance * largest) < 0 ||
        LAPACKE_dtrtri(LAPACK_COL_MAJOR, 'U', 'N', numerical_rank, kernel.data, order) != 0)
        return af_fail(err, "the Cholesky factorisation of the kernel matrix failed");
    *rank = (size_t)numerical_rank;
    for (size_t i = 0; i < *rank; i++)
        pivots[i] = (size_t)permutation[i] - 1;
    return true;
}

enum { TRIANGULAR_TASK_ROWS = 256 };

typedef struct {
    af_dmatrix x, triangular;
    enum CBLAS_TRANSPOSE transposition;
} triangular_job;

static void multiply_rows_by_triangular(void *context, size_t task) {
    const triangular_job *job = context;
    const af_dmatrix rows = af_drows(job->x, task * TRIANGULAR_TASK_ROWS, TRIANGULAR_TASK_ROWS);
    const int stride = (int)af_max(rows.cols, 1);
    cblas_dtrmm(CblasRowMajor, CblasRight, CblasLower, job->transposition, CblasNonUnit,
                (int)rows.rows, (int)rows.cols, 1, job->triangular.data, stride, rows.data, stride);
}

void af_multiply_triangular(af_product_form form, af_dmatrix x, af_dmatrix triangular) {
    af_parallel_for(af_ceil_div(x.rows, TRIANGULAR_TASK_ROWS), multiply_rows_by_triangular,
                    &(triangular_job){x, triangular, form == AF_A_BT ? CblasTrans : CblasNoTrans});
}
