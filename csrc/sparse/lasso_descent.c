/* Each round computes the residual of all atoms, adds the worst violators of the KKT conditions to
 * the working set, and sweeps that set on a compact copy of its Gram matrix, which fits in cache.
 */
#include "sparse/lasso_descent.h"
#include "base/random.h"
#include <string.h>

enum {
    GROUP_SIZE = 4,
    MAX_SWEEPS = 300,
    MAX_WORKING_SET = 1024,
    MIN_GROWTH = 32, /* A round may add this many atoms to the working set, or half its size. */
    FLOATS_PER_CACHE_LINE = 16,
};
static const float OVER_RELAXATION = 1.45F;

struct af_descent {
    af_lasso problem;
    af_random random;
    float *code, *residual; /* [size] */
    float *violations;      /* [size]: of the KKT conditions; 0 inside the working set. */
    size_t count;           /* Of the working set, which the remaining fields describe. */
    af_matrix gram;         /* [capacity x capacity] */
    size_t *atoms, *order;
    float *values, *residuals, *step_sizes;
};

af_descent *af_descent_new(af_arena *arena, af_lasso problem, af_error *err) {
    const size_t size = problem.gram.rows;
    /* An odd number of cache lines per row spreads a column over the cache's sets. */
    const size_t line_count = af_ceil_div(af_min(size, MAX_WORKING_SET), FLOATS_PER_CACHE_LINE) | 1,
                 capacity = line_count * FLOATS_PER_CACHE_LINE;
    af_descent solver = {.problem = problem,
                         .random = af_random_make_stream(0, 0),
                         .code = af_alloc(arena, size, sizeof(float)),
                         .residual = af_alloc(arena, size, sizeof(float)),
                         .violations = af_alloc(arena, size, sizeof(float)),
                         .gram = af_matrix_new(arena, capacity, capacity),
                         .atoms = af_alloc(arena, capacity, sizeof(size_t)),
                         .order = af_alloc(arena, capacity, sizeof(size_t)),
                         .values = af_alloc(arena, capacity, sizeof(float)),
                         .residuals = af_alloc(arena, capacity, sizeof(float)),
                         .step_sizes = af_alloc(arena, capacity, sizeof(float))};
    return af_clone(arena, &solver, sizeof solver, err);
}

/* Fills `violations`, and returns their maximum. */
AF_INLINE float compute_outside_violations(af_descent *solver) {
    const af_lasso problem = solver->problem;
    float *violations = solver->violations;
    for (size_t j = 0; j < problem.gram.cols; j++)
        violations[j] = af_maxf(af_compute_inactive_violation(&problem, solver->residual[j]), 0);
    for (size_t i = 0; i < solver->count; i++)
        violations[solver->atoms[i]] = 0;
    return af_find_max_abs(violations, problem.gram.cols);
}

/* A threshold below max_violation that few enough violations exceed, unless they are tied. */
AF_INLINE float find_entry_threshold(const af_descent *solver, float max_violation) {
    enum { MAX_STEPS = 40 };
    const size_t max_growth = af_max(MIN_GROWTH, solver->count / 2);
    float threshold = 0;
    for (size_t step = 0; step < MAX_STEPS; step++) {
        unsigned violator_count = 0;
        for (size_t j = 0; j < solver->problem.gram.cols; j++)
            violator_count += solver->violations[j] > threshold;
        if (violator_count <= max_growth) break;
        threshold += (max_violation - threshold) / 8;
    }
    return threshold;
}

/* Adds the atoms whose violation exceeds `threshold`. An empty set also gets the code's support. */
AF_INLINE void extend_working_set(af_descent *solver, float threshold) {
    const af_lasso problem = solver->problem;
    const size_t first = solver->count;
    for (size_t j = 0; j < problem.gram.cols && solver->count < solver->gram.rows; j++) {
        const bool is_in_support = first == 0 && solver->code[j] != 0;
        if ((is_in_support || solver->violations[j] > threshold) && af_row(problem.gram, j)[j] > 0)
            solver->atoms[solver->count++] = j;
    }
    for (size_t i = first; i < solver->count; i++) {
        const float *products = af_row(problem.gram, solver->atoms[i]);
        float *row = af_row(solver->gram, i);
#pragma GCC unroll 4
        for (size_t k = 0; k < solver->count; k++)
            row[k] = products[solver->atoms[k]];
        solver->step_sizes[i] = OVER_RELAXATION / row[i];
    }
    for (size_t k = 0; k < first; k++)
        for (size_t i = first; i < solver->count; i++)
            af_row(solver->gram, k)[i] = af_row(solver->gram, i)[k];
}

/* Updates GROUP_SIZE coordinates in turn, and then the residuals in one pass. */
AF_INLINE void update_coordinates(af_descent *solver, const size_t *indices) {
    const af_lasso problem = solver->problem;
    const float *products[GROUP_SIZE];
    float changes[GROUP_SIZE];
#pragma GCC unroll 4
    for (size_t k = 0; k < GROUP_SIZE; k++) {
        const size_t i = indices[k];
        float residual = solver->residuals[i];
        for (size_t earlier = 0; earlier < k; earlier++)
            residual -= changes[earlier] * products[earlier][i];
        const float step_size = solver->step_sizes[i], previous = solver->values[i];
        solver->values[i] = af_soft_threshold(&problem, previous + step_size * residual,
                                              step_size * problem.penalty);
        changes[k] = solver->values[i] - previous;
        products[k] = af_row(solver->gram, i);
    }
    af_lanes *residuals = (af_lanes *)solver->residuals;
    const size_t vector_count = af_ceil_div(solver->count, AF_LANES);
    for (size_t q = 0; q < vector_count; q++) {
        af_lanes residual = residuals[q];
        for (size_t k = 0; k < GROUP_SIZE; k++)
            residual -= changes[k] * ((const af_lanes *)products[k])[q];
        residuals[q] = residual;
    }
}

/* Visits the coordinates that can change, in random order: in a fixed order, descent on positively
 * correlated atoms needs many times more sweeps. */
AF_INLINE void sweep_working_set(af_descent *solver) {
    const af_lasso problem = solver->problem;
    size_t *order = solver->order, count = 0;
    for (size_t i = 0; i < solver->count; i++) {
        order[count] = i;
        count += (solver->values[i] != 0) |
                 (af_compute_inactive_violation(&problem, solver->residuals[i]) > 0);
    }
    af_random random = solver->random;
    for (size_t i = 1; i < count; i++) {
        const size_t other = (af_random_bits(&random) >> 32) * (i + 1) >> 32, moved = order[i];
        order[i] = order[other];
        order[other] = moved;
    }
    solver->random = random;
    for (size_t i = count; i % GROUP_SIZE != 0; i++) /* Repeats complete the last group. */
        order[i] = order[i - count];
    for (size_t i = 0; i < count; i += GROUP_SIZE)
        update_coordinates(solver, order + i);
}

/* Returns the number of sweeps, from 1 to max_sweeps. */
AF_INLINE size_t optimise_working_set(af_descent *solver, float tolerance, size_t max_sweeps) {
    for (size_t i = 0; i < solver->count; i++) {
        solver->values[i] = solver->code[solver->atoms[i]];
        solver->residuals[i] = solver->residual[solver->atoms[i]];
    }
    size_t sweep_count = 0;
    do {
        sweep_working_set(solver);
    } while (++sweep_count < max_sweeps &&
             af_count_kkt_violations(solver->problem, solver->values, solver->residuals,
                                     solver->count, tolerance) > 0);
    for (size_t i = 0; i < solver->count; i++)
        solver->code[solver->atoms[i]] = solver->values[i];
    return sweep_count;
}

AF_VECTORISED bool af_descent_solve(af_descent *solver, float *z, const float *initial_code) {
    const af_lasso problem = solver->problem;
    const size_t size = problem.gram.cols;
    const float tolerance = af_compute_kkt_tolerance(&problem, z);
    for (size_t j = 0; j < size; j++)
        solver->code[j] = initial_code ? initial_code[j] : 0;
    solver->count = 0;
    for (size_t sweep_count = 0; sweep_count < MAX_SWEEPS;) {
        memcpy(solver->residual, z, size * sizeof *z);
        af_add_rows(solver->residual, -1, solver->code, problem.gram);
        if (af_count_kkt_violations(problem, solver->code, solver->residual, size, tolerance) ==
            0) {
            memcpy(z, solver->code, size * sizeof *z);
            return true;
        }
        const float max_violation = compute_outside_violations(solver);
        extend_working_set(solver, find_entry_threshold(solver, max_violation));
        /* While the working set is far from final, an accurate solution on it would be wasted. */
        float sweep_tolerance = 0.9F * tolerance;
        if (max_violation > problem.penalty / 4)
            sweep_tolerance = af_maxf(sweep_tolerance, max_violation / 10);
        sweep_count += optimise_working_set(solver, sweep_tolerance, MAX_SWEEPS - sweep_count);
    }
    return false;
}
