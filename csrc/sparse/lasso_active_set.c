/* An active-set method, after Lawson and Hanson. With the signs of the active atoms fixed, the
 * optimum is a linear solve. The inverse of their Gram matrix is maintained, so adding or removing
 * an atom is a rank-one update. */
#include "sparse/lasso_active_set.h"
#include <stdint.h>
#include <string.h>

enum {
    ATOM_BITS = 14,
    TRIES_PER_ROUND = 6, /* Atoms tried between updates of the residual that ranks them. */
    BLOCK = 8,           /* Vectors over the active atoms are zero-padded to this. */
};
/* Relative diagonal loading, so that a linearly dependent atom can still replace another. */
static const double RIDGE = 1e-6;
static const double MIN_STEP = 1e-30; /* Keeps a zero step length from becoming subnormal. */

typedef double double4 __attribute__((vector_size(4 * sizeof(double)), may_alias));
typedef int64_t mask4 __attribute__((vector_size(sizeof(double4))));

struct af_active_set {
    af_lasso problem;
    size_t count, stride;
    uint32_t *atom;      /* [count], like the next five. */
    double *sign;        /* The sign constraint of each value. */
    double *value;       /* The current code. */
    double *target;      /* The optimum without the sign constraints. */
    double *column;      /* Scratch: inner products with one atom. */
    double *direction;   /* Scratch: the inverse times that column. */
    double *inverse;     /* [count x stride] */
    float *residual;     /* [size]: z - gram a. */
    uint32_t *candidate; /* [size]: KKT violation in the high bits, atom index in the low. */
};

af_active_set *af_active_set_new(af_arena *arena, af_lasso problem, af_error *err) {
    size_t size = problem.gram.rows, stride = (size / BLOCK + 1) * BLOCK;
    af_active_set solver = {.problem = problem,
                            .stride = stride,
                            .atom = af_alloc(arena, stride, sizeof(uint32_t)),
                            .sign = af_alloc(arena, stride, sizeof(double)),
                            .value = af_alloc(arena, stride, sizeof(double)),
                            .target = af_alloc(arena, stride, sizeof(double)),
                            .column = af_alloc(arena, stride, sizeof(double)),
                            .direction = af_alloc(arena, stride, sizeof(double)),
                            .inverse = af_alloc(arena, stride * stride, sizeof(double)),
                            .residual = af_alloc(arena, size, sizeof(float)),
                            .candidate = af_alloc(arena, size, sizeof(uint32_t))};
    return af_clone(arena, &solver, sizeof solver, err);
}

AF_INLINE size_t count_vectors(size_t count) { return af_ceil_div(count, BLOCK) * (BLOCK / 4); }
AF_INLINE double *get_inverse_row(const af_active_set *solver, size_t i) {
    return solver->inverse + i * solver->stride;
}

AF_INLINE double dot(const double *a, const double *b, size_t count) {
    double4 sum = {0};
    for (size_t q = 0; q < count_vectors(count); q++)
        sum += ((const double4 *)a)[q] * ((const double4 *)b)[q];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

AF_INLINE void add_scaled(double *sum, double scale, const double *x, size_t count) {
    for (size_t q = 0; q < count_vectors(count); q++)
        ((double4 *)sum)[q] += scale * ((const double4 *)x)[q];
}

/* direction = inverse column. The inverse is symmetric, so this is a weighted sum of its rows. */
AF_INLINE void solve_direction(af_active_set *solver) {
    const size_t count = solver->count, step = solver->stride / 4;
    for (size_t q = 0; q < count_vectors(count); q += 2) {
        const double4 *rows = (const double4 *)solver->inverse + q;
        double4 a = {0}, b = {0}, c = {0}, d = {0};
        for (size_t i = 0; i < count; i += 2, rows += 2 * step) {
            a += solver->column[i] * rows[0];
            b += solver->column[i] * rows[1];
            c += solver->column[i + 1] * rows[step];
            d += solver->column[i + 1] * rows[step + 1];
        }
        ((double4 *)solver->direction)[q] = a + c;
        ((double4 *)solver->direction)[q + 1] = b + d;
    }
}

/* inverse += scale direction direction' */
AF_INLINE void update_inverse(af_active_set *solver, double scale) {
    const size_t count = solver->count, step = solver->stride / 4;
    const double *direction = solver->direction;
    for (size_t q = 0; q < count_vectors(count); q += 2) {
        const double4 a = scale * ((const double4 *)direction)[q],
                      b = scale * ((const double4 *)direction)[q + 1];
        double4 *row = (double4 *)solver->inverse + q;
        for (size_t i = 0; i < count; i++, row += step) {
            const double weight = direction[i];
            row[0] += weight * a;
            row[1] += weight * b;
        }
    }
}

/* The last active atom moves to the index of the removed one. */
AF_INLINE void remove_atom(af_active_set *solver, size_t removed) {
    const size_t last = --solver->count;
    double *direction = solver->direction, pivot = get_inverse_row(solver, removed)[removed],
           excess = solver->target[removed];
    for (size_t q = 0; q < count_vectors(last + 1); q++) {
        ((double4 *)direction)[q] = ((double4 *)get_inverse_row(solver, removed))[q];
        ((double4 *)get_inverse_row(solver, removed))[q] =
            ((double4 *)get_inverse_row(solver, last))[q];
        ((double4 *)get_inverse_row(solver, last))[q] = (double4){0};
    }
    for (size_t i = 0; i < last; i++) {
        get_inverse_row(solver, i)[removed] = get_inverse_row(solver, i)[last];
        get_inverse_row(solver, i)[last] = 0;
    }
    solver->atom[removed] = solver->atom[last];
    double *const vectors[] = {solver->sign, solver->value, solver->target, direction};
    for (size_t v = 0; v < sizeof vectors / sizeof *vectors; v++) {
        vectors[v][removed] = vectors[v][last];
        vectors[v][last] = 0;
    }
    solver->column[last] = 0;
    update_inverse(solver, -1 / pivot);
    add_scaled(solver->target, -excess / pivot, direction, last);
}

/* Finds the atom whose value first reaches zero on the line to the target. Returns the step length
 * to that point (0 to 1), or 2 if there is none. */
AF_INLINE double find_first_zero_crossing(const af_active_set *solver, size_t *first) {
    /* Positive doubles sort like their bit patterns, so the lowest bits can carry an index. */
    const mask4 atom_mask = (mask4){0} + ((1 << ATOM_BITS) - 1);
    mask4 indices = {0, 1, 2, 3};
    double4 min_step = (double4){0} + 2;
    for (size_t q = 0; q < count_vectors(solver->count); q++, indices += 4) {
        const double4 value = ((const double4 *)solver->value)[q],
                      target = ((const double4 *)solver->target)[q];
        const double4 step_length =
            (double4)(((mask4)(value / (value - target) + MIN_STEP) & ~atom_mask) | indices);
        const mask4 is_earlier =
            (target * ((const double4 *)solver->sign)[q] < 0) & (step_length < min_step);
        min_step = (double4)(((mask4)step_length & is_earlier) | ((mask4)min_step & ~is_earlier));
    }
    const double low = min_step[0] < min_step[1] ? min_step[0] : min_step[1],
                 high = min_step[2] < min_step[3] ? min_step[2] : min_step[3];
    const double4 best = {low < high ? low : high};
    *first = (size_t)((mask4)best & atom_mask)[0];
    return best[0];
}

/* Moves the code to the target, removing each atom whose value reaches zero on the way. */
AF_INLINE void move_to_target(af_active_set *solver) {
    size_t first;
    for (double step_length; (step_length = find_first_zero_crossing(solver, &first)) < 2;) {
        for (size_t q = 0; q < count_vectors(solver->count); q++)
            ((double4 *)solver->value)[q] +=
                step_length * (((double4 *)solver->target)[q] - ((double4 *)solver->value)[q]);
        remove_atom(solver, first);
    }
    for (size_t q = 0; q < count_vectors(solver->count); q++)
        ((double4 *)solver->value)[q] = ((const double4 *)solver->target)[q];
}

/* Adds the atom if that lowers the objective. */
AF_INLINE void try_add_atom(af_active_set *solver, uint32_t atom, float similarity,
                            float tolerance) {
    const float *products = af_row(solver->problem.gram, atom);
    const size_t count = solver->count;
    for (size_t i = 0; i < count; i++)
        solver->column[i] = products[solver->atom[i]];
    double residual = similarity - dot(solver->column, solver->value, count);
    if (!(af_compute_inactive_violation(&solver->problem, (float)residual) > tolerance &&
          products[atom] > 0))
        return;

    solve_direction(solver);
    double diagonal = products[atom],
           pivot = diagonal * (1 + RIDGE) - dot(solver->column, solver->direction, count);
    pivot = pivot > diagonal * RIDGE ? pivot : diagonal * RIDGE;
    double sign = residual > 0 ? 1 : -1;
    for (size_t i = count; i < 4 * count_vectors(count + 1); i++)
        solver->direction[i] = i == count ? -1 : 0;
    solver->atom[count] = atom;
    solver->sign[count] = sign;
    solver->count++;
    update_inverse(solver, 1 / pivot);
    add_scaled(solver->target, (sign * solver->problem.penalty - residual) / pivot,
               solver->direction, solver->count);
    move_to_target(solver);
}

AF_INLINE void update_residual(af_active_set *solver, const float *z) {
    const af_matrix gram = solver->problem.gram;
    float *residual = solver->residual;
    memcpy(residual, z, gram.cols * sizeof *z);
    for (size_t i = 0; i < solver->count; i += 4) { /* Values past the end are zero. */
        const float *a = af_row(gram, solver->atom[i]), *b = af_row(gram, solver->atom[i + 1]),
                    *c = af_row(gram, solver->atom[i + 2]), *d = af_row(gram, solver->atom[i + 3]);
        const float wa = (float)solver->value[i], wb = (float)solver->value[i + 1],
                    wc = (float)solver->value[i + 2], wd = (float)solver->value[i + 3];
#pragma omp simd
        for (size_t j = 0; j < gram.cols; j++)
            residual[j] = residual[j] - wa * a[j] - wb * b[j] - wc * c[j] - wd * d[j];
    }
}

/* Re-optimises the active atoms after a new z or rounding error. Returns false if they were already
 * optimal. */
AF_INLINE bool optimise_active_set(af_active_set *solver, float tolerance) {
    bool is_suboptimal = false;
    for (size_t i = 0; i < solver->count; i++) {
        solver->column[i] =
            solver->residual[solver->atom[i]] - solver->sign[i] * solver->problem.penalty;
        is_suboptimal |= fabs(solver->column[i]) > tolerance;
    }
    if (!is_suboptimal) return false;
    solve_direction(solver);
    add_scaled(solver->target, 1, solver->direction, solver->count);
    move_to_target(solver);
    return true;
}

/* Tries the inactive atoms with the largest KKT violations. Returns false if there is none. */
AF_INLINE bool add_violating_atoms(af_active_set *solver, const float *z, float tolerance) {
    const af_lasso problem = solver->problem;
    const uint32_t size = (uint32_t)problem.gram.cols, atom_mask = (1 << ATOM_BITS) - 1;
    uint32_t *candidate = solver->candidate;
    for (uint32_t j = 0; j < size; j++) { /* Positive floats sort like their bit patterns. */
        union {
            float value;
            uint32_t bits;
        } excess = {af_compute_inactive_violation(&problem, solver->residual[j])};
        candidate[j] = excess.value > tolerance ? (excess.bits & ~atom_mask) | j : 0;
    }
    for (size_t i = 0; i < solver->count; i++)
        candidate[solver->atom[i]] = 0;
    for (size_t tries = 0; tries < TRIES_PER_ROUND; tries++) {
        uint32_t worst = 0;
        for (uint32_t j = 0; j < size; j++)
            worst = candidate[j] > worst ? candidate[j] : worst;
        if (worst == 0) return tries > 0;
        candidate[worst & atom_mask] = 0;
        try_add_atom(solver, worst & atom_mask, z[worst & atom_mask], tolerance);
    }
    return true;
}

void af_active_set_clear(af_active_set *solver) {
    for (size_t i = 0; i < solver->count; i++) {
        memset(get_inverse_row(solver, i), 0, solver->count * sizeof(double));
        solver->sign[i] = solver->value[i] = solver->target[i] = solver->column[i] = 0;
    }
    solver->count = 0;
}

AF_VECTORISED void af_active_set_solve(af_active_set *solver, float *z) {
    const size_t size = solver->problem.gram.cols;
    const float tolerance = af_compute_kkt_tolerance(&solver->problem, z);
    /* Every round lowers the objective; the limit only guards against cycles from rounding. */
    for (size_t round = 0; round < 20 + size; round++) {
        update_residual(solver, z);
        if (optimise_active_set(solver, tolerance)) update_residual(solver, z);
        if (!add_violating_atoms(solver, z, tolerance)) break;
    }
    memset(z, 0, size * sizeof *z);
    for (size_t i = 0; i < solver->count; i++)
        z[solver->atom[i]] = (float)solver->value[i];
}
