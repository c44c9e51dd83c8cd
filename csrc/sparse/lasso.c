#include "sparse/lasso.h"
#include "sparse/lasso_active_set.h"
#include "sparse/lasso_admm.h"
#include "sparse/lasso_descent.h"

enum {
    ROWS_PER_RESTART = 128,
    MIN_ADMM_ROWS = 32, /* Fewer do not repay the factorisation. */
    MIN_ADMM_NONZEROS = 32,
    MIN_DESCENT_NONZEROS = 72,
    /* Each row that ADMM or descent fails on adds this much to failure_score, and every other row
     * subtracts 1. Above the maximum, rows go straight to the active-set method. */
    FAILURE_WEIGHT = 8,
    MAX_FAILURE_SCORE = 64,
};
static const float MIN_ADMM_DENSITY = 0.5F;

typedef enum { ACTIVE_SET, DESCENT, ADMM } lasso_method;

struct af_lasso_solver {
    af_lasso problem;
    float mean_nonzeros; /* An exponential moving average over the rows solved so far. */
    size_t failure_score;
    bool is_factorised; /* Whether admm has the current Gram matrix. */
    af_active_set *active_set;
    /* Sparse codes never need these two, so they are allocated on first use. */
    af_descent *descent;
    af_admm *admm;
    af_arena arena;
};

static void free_solver_arena(void *solver) { af_arena_free(&((af_lasso_solver *)solver)->arena); }

af_lasso_solver *af_lasso_solver_new(af_arena *arena, af_lasso problem, af_error *err) {
    af_lasso_solver initial = {.problem = problem,
                               .active_set = af_active_set_new(arena, problem, err)};
    af_lasso_solver *solver = af_clone(arena, &initial, sizeof initial, err);
    return solver && af_arena_defer(arena, free_solver_arena, solver, err) ? solver : NULL;
}

static lasso_method select_method(const af_lasso_solver *solver, size_t row_count) {
    if (solver->failure_score > MAX_FAILURE_SCORE || solver->arena.exhausted) return ACTIVE_SET;
    if (solver->mean_nonzeros < MIN_ADMM_DENSITY * (float)solver->problem.gram.cols)
        return solver->mean_nonzeros >= MIN_DESCENT_NONZEROS ? DESCENT : ACTIVE_SET;
    if (row_count < MIN_ADMM_ROWS) return ACTIVE_SET;
    return solver->mean_nonzeros >= MIN_ADMM_NONZEROS ? ADMM : ACTIVE_SET;
}

static void try_admm(af_lasso_solver *solver, af_matrix z, bool *is_solved) {
    af_error ignored;
    if (!solver->admm) solver->admm = af_admm_new(&solver->arena, solver->problem, &ignored);
    if (!solver->admm) return;
    if (!solver->is_factorised) solver->is_factorised = af_admm_factorise(solver->admm);
    if (solver->is_factorised) af_admm_solve(solver->admm, z, is_solved);
}

static bool try_descent(af_lasso_solver *solver, float *z, const float *initial_code) {
    af_error ignored;
    if (!solver->descent)
        solver->descent = af_descent_new(&solver->arena, solver->problem, &ignored);
    return solver->descent && af_descent_solve(solver->descent, z, initial_code);
}

AF_VECTORISED static void update_mean_nonzeros(af_lasso_solver *solver, const float *code) {
    unsigned nonzero_count = 0;
    for (size_t j = 0; j < solver->problem.gram.cols; j++)
        nonzero_count += code[j] != 0;
    solver->mean_nonzeros += ((float)nonzero_count - solver->mean_nonzeros) / 4;
}

void af_lasso_solve(af_lasso_solver *solver, af_matrix z, bool warm_start) {
    solver->is_factorised = false;
    bool has_previous_active_set = false;
    for (size_t first = 0; first < z.rows;) {
        const lasso_method method = select_method(solver, z.rows);
        const af_matrix block = af_rows(z, first, method == ADMM ? AF_ADMM_MAX_ROWS : 1);
        bool is_solved[AF_ADMM_MAX_ROWS] = {false};
        if (method == ADMM) {
            try_admm(solver, block, is_solved);
        } else if (method == DESCENT) {
            const float *initial_code = warm_start && first > 0 ? af_row(z, first - 1) : NULL;
            is_solved[0] = try_descent(solver, block.data, initial_code);
        }
        for (size_t i = 0; i < block.rows; i++) {
            if (!is_solved[i]) {
                /* A periodic cold start discards the rounding error that accumulates. */
                if (!has_previous_active_set || (first + i) % ROWS_PER_RESTART == 0)
                    af_active_set_clear(solver->active_set);
                af_active_set_solve(solver->active_set, af_row(block, i));
            }
            if (!is_solved[i] && method != ACTIVE_SET)
                solver->failure_score += FAILURE_WEIGHT;
            else if (solver->failure_score > 0)
                solver->failure_score--;
            has_previous_active_set = warm_start && !is_solved[i];
            update_mean_nonzeros(solver, af_row(block, i));
        }
        first += block.rows;
    }
}
