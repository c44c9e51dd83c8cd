/* ADMM in its Douglas-Rachford form, whose only state is v = code + scaled dual variable:
 *     code = soft_threshold(v, penalty / rho)
 *     x = (z + rho (2 code - v)) (gram + rho I)^-1
 *     v += RELAXATION (x - code), with Anderson acceleration
 * The rounding error of the inverse can exceed the KKT tolerance. So the product gives only x -
 * origin, and the origin moves to each code that fails the KKT test (iterative refinement). */
#include "sparse/lasso_admm.h"
#include "sparse/anderson.h"
#include <lapacke.h>
#include <string.h>

enum { MAX_ITERATIONS = 150 };
static const float RELAXATION = 1.6F;
/* rho over the Gram matrix's mean diagonal. Chosen on patches of music; it affects only the number
 * of iterations. */
static const float RELATIVE_RHO = 0.25F;

typedef struct {
    float tolerance; /* Of the KKT conditions. */
    float max_step;  /* The conditions are tested once no element of the step exceeds this. */
    float *v, *origin, *origin_residual; /* [size]. The residual is z - origin gram. */
    af_anderson anderson;
} row_state;

struct af_admm {
    af_lasso problem;
    float rho, mean_diagonal;
    af_matrix inverse; /* (gram + rho I)^-1 */
    row_state rows[AF_ADMM_MAX_ROWS];
    af_matrix right_sides, offsets; /* Of the unsolved rows, in order. An offset is x - origin. */
};

af_admm *af_admm_new(af_arena *arena, af_lasso problem, af_error *err) {
    const size_t size = problem.gram.rows;
    af_admm solver = {.problem = problem,
                      .inverse = af_matrix_new(arena, size, size),
                      .right_sides = af_matrix_new(arena, AF_ADMM_MAX_ROWS, size),
                      .offsets = af_matrix_new(arena, AF_ADMM_MAX_ROWS, size)};
    for (size_t i = 0; i < AF_ADMM_MAX_ROWS; i++)
        solver.rows[i] = (row_state){.v = af_alloc(arena, size, sizeof(float)),
                                     .origin = af_alloc(arena, size, sizeof(float)),
                                     .origin_residual = af_alloc(arena, size, sizeof(float)),
                                     .anderson = af_anderson_new(arena, size)};
    return af_clone(arena, &solver, sizeof solver, err);
}

bool af_admm_factorise(af_admm *solver) {
    const af_matrix gram = solver->problem.gram, inverse = solver->inverse;
    const int order = (int)gram.rows;
    solver->mean_diagonal = 0;
    for (size_t j = 0; j < gram.rows; j++)
        solver->mean_diagonal += af_row(gram, j)[j] / (float)gram.rows;
    solver->rho = RELATIVE_RHO * solver->mean_diagonal;
    memcpy(inverse.data, gram.data, gram.rows * gram.cols * sizeof(float));
    for (size_t j = 0; j < gram.rows; j++)
        af_row(inverse, j)[j] += solver->rho;
    if (LAPACKE_spotrf(LAPACK_COL_MAJOR, 'L', order, inverse.data, order) != 0 ||
        LAPACKE_spotri(LAPACK_COL_MAJOR, 'L', order, inverse.data, order) != 0)
        return false;
    for (size_t i = 0; i < gram.rows; i++)
        for (size_t j = 0; j < i; j++)
            af_row(inverse, i)[j] = af_row(inverse, j)[i];
    return true;
}

static void start_row(const af_admm *solver, row_state *row, const float *z,
                      const float *initial_v) {
    const size_t byte_count = solver->inverse.cols * sizeof(float);
    row->tolerance = af_compute_kkt_tolerance(&solver->problem, z);
    /* The KKT violation is (gram + rho I)(x - code), which this estimates by the diagonal. */
    row->max_step = row->tolerance / (solver->mean_diagonal + solver->rho);
    row->anderson.iteration = 0;
    memcpy(row->v, initial_v, byte_count);
    memset(row->origin, 0, byte_count);
    memcpy(row->origin_residual, z, byte_count);
}

AF_INLINE void compute_right_side(const af_admm *solver, const row_state *row, float *right_side) {
    const af_lasso problem = solver->problem;
    const float rho = solver->rho, threshold = problem.penalty / rho, *v = row->v,
                *origin = row->origin, *residual = row->origin_residual;
#pragma omp simd
    for (size_t j = 0; j < problem.gram.cols; j++) {
        float code = af_soft_threshold(&problem, v[j], threshold);
        right_side[j] = residual[j] + rho * ((code - origin[j]) + (code - v[j]));
    }
}

/* Updates v, and overwrites `offset` with the step. Returns whether that was within max_step. */
AF_INLINE bool update_iterate(const af_admm *solver, row_state *row, float *offset) {
    const af_lasso problem = solver->problem;
    const float threshold = problem.penalty / solver->rho, max_step = row->max_step, *v = row->v,
                *origin = row->origin;
    unsigned large_step_count = 0;
#pragma omp simd reduction(+ : large_step_count)
    for (size_t j = 0; j < problem.gram.cols; j++) {
        float code = af_soft_threshold(&problem, v[j], threshold);
        offset[j] = RELAXATION * (origin[j] - code + offset[j]);
        large_step_count += fabsf(offset[j]) > max_step;
    }
    af_anderson_advance(&row->anderson, row->v, offset);
    return large_step_count == 0;
}

/* Moves the origin to the current code, and replaces z by it if it meets the KKT conditions. */
AF_INLINE bool try_accept_code(const af_admm *solver, row_state *row, float *z) {
    const af_lasso problem = solver->problem;
    const size_t size = problem.gram.cols;
    const float threshold = problem.penalty / solver->rho;
    float *code = row->origin, *residual = row->origin_residual;
    for (size_t j = 0; j < size; j++)
        code[j] = af_soft_threshold(&problem, row->v[j], threshold);
    memcpy(residual, z, size * sizeof *z);
    af_add_rows(residual, -1, code, problem.gram);
    if (af_count_kkt_violations(problem, code, residual, size, row->tolerance) > 0) {
        row->max_step /= 2;
        return false;
    }
    memcpy(z, code, size * sizeof *z);
    return true;
}

AF_VECTORISED void af_admm_solve(af_admm *solver, af_matrix z, bool *is_solved) {
    const af_matrix ridge_solutions = af_rows(solver->offsets, 0, z.rows);
    af_product(AF_A_B, 1, z, solver->inverse, 0, ridge_solutions);
    for (size_t i = 0; i < z.rows; i++) {
        start_row(solver, &solver->rows[i], af_row(z, i), af_row(ridge_solutions, i));
        is_solved[i] = false;
    }
    for (size_t iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        size_t unsolved_count = 0;
        for (size_t i = 0; i < z.rows; i++) {
            if (is_solved[i]) continue;
            compute_right_side(solver, &solver->rows[i],
                               af_row(solver->right_sides, unsolved_count++));
        }
        if (unsolved_count == 0) return;
        af_product(AF_A_B, 1, af_rows(solver->right_sides, 0, unsolved_count), solver->inverse, 0,
                   af_rows(solver->offsets, 0, unsolved_count));
        for (size_t i = 0, offset_index = 0; i < z.rows; i++) {
            if (is_solved[i]) continue;
            row_state *row = &solver->rows[i];
            if (update_iterate(solver, row, af_row(solver->offsets, offset_index++)))
                is_solved[i] = try_accept_code(solver, row, af_row(z, i));
        }
    }
}
