/* With H the smoother (hat) matrix, the residuals of group g are (I - H_gg)^-1 (y - H y)_g. Here
 * H = R R', where R is the eigenvectors times a diagonal matrix of gains. */
#include "learn/held_out.h"
#include "base/gram.h"
#include "base/parallel.h"
#include "base/vector.h"
#include <lapacke.h>
#include <string.h>

enum { GROUPS_PER_TASK = 32 };

typedef struct {
    af_held_out_problem problem;
    af_dmatrix gains; /* [targets x rank] */
    af_dmatrix residuals;
} held_out_job;

/* Replaces x [matrix.rows] by (I + matrix)^-1 x, reading and overwriting the lower triangle. */
static bool solve_shifted(af_dmatrix matrix, double *x, af_error *err) {
    for (size_t i = 0; i < matrix.rows; i++)
        af_drow(matrix, i)[i] += 1;
    const int order = (int)matrix.rows;
    return LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'U', order, 1, matrix.data, order, x, order) == 0 ||
           af_fail(err, "the kernel is not positive definite");
}

/* Whether the group's system is smaller in the eigenbasis than in its tracks. */
static bool is_large_group(const af_held_out_problem *problem, size_t group) {
    return af_get_segment_length(problem->groups, group) > problem->eigenvectors.cols;
}

/* Corrects one target's residuals in a range of groups, except the large ones. */
AF_VECTORISED static bool correct_small_groups(void *context, size_t task, af_error *err) {
    const held_out_job *job = context;
    const af_held_out_problem *problem = &job->problem;
    const size_t rank = job->gains.cols, target = task % job->gains.rows,
                 first_group = task / job->gains.rows * GROUPS_PER_TASK,
                 end_group = af_min(first_group + GROUPS_PER_TASK, problem->groups.count);
    const double *gains = af_drow(job->gains, target);
    const af_offsets groups = {problem->groups.first + first_group, end_group - first_group};
    const size_t max_size = af_min(rank, af_find_max_segment_length(groups));
    AF_SCOPED af_arena arena = {0};
    const af_dmatrix roots = af_dmatrix_new(&arena, max_size, rank);
    double *block = af_alloc(&arena, max_size * max_size, sizeof *block);
    if (!af_arena_ok(&arena, err)) return false;
    for (size_t group = first_group; group < end_group; group++) {
        if (is_large_group(problem, group)) continue;
        const size_t first = problem->groups.first[group],
                     size = af_get_segment_length(problem->groups, group);
        const af_dmatrix root = af_drows(roots, 0, size), leverages = {block, size, size};
        double *residuals = af_drow(job->residuals, target) + first, total_leverage = 0;
        for (size_t i = 0; i < size; i++) {
            const double *vector = af_drow(problem->eigenvectors, first + i);
            double *row = af_drow(root, i);
#pragma omp simd reduction(+ : total_leverage)
            for (size_t k = 0; k < rank; k++) {
                row[k] = gains[k] * vector[k];
                total_leverage += row[k] * row[k];
            }
        }
        if (size == 1) { /* H_gg is a scalar, which costs less than a call to LAPACK. */
            if (!(total_leverage < 1)) return af_fail(err, "the kernel is not positive definite");
            residuals[0] /= 1 - total_leverage;
            continue;
        }
        af_dproduct(AF_A_BT, -1, root, root, 0, leverages);
        if (!solve_shifted(leverages, residuals, err)) return false;
    }
    return true;
}

typedef struct {
    const held_out_job *job;
    size_t first_row;
    af_dmatrix eigenvectors,
        gram; /* The group's rows, and the lower triangle of their Gram matrix. */
} large_group_job;

/* By the Woodbury identity, (I - R R')^-1 e = e + R (I - R' R)^-1 R' e. */
static bool correct_large_group_target(void *context, size_t target, af_error *err) {
    const large_group_job *group = context;
    const size_t rank = group->gram.rows;
    const double *gains = af_drow(group->job->gains, target);
    const af_dmatrix residuals = {af_drow(group->job->residuals, target) + group->first_row, 1,
                                  group->eigenvectors.rows};
    AF_SCOPED af_arena arena = {0};
    const af_dmatrix system = af_dmatrix_new(&arena, rank, rank),
                     coordinates = af_dmatrix_new(&arena, 1, rank);
    if (!af_arena_ok(&arena, err)) return false;
    af_dproduct(AF_A_B, 1, residuals, group->eigenvectors, 0, coordinates);
    for (size_t i = 0; i < rank; i++) {
        coordinates.data[i] *= gains[i];
        for (size_t j = 0; j <= i; j++)
            af_drow(system, i)[j] = -gains[i] * gains[j] * af_drow(group->gram, i)[j];
    }
    if (!solve_shifted(system, coordinates.data, err)) return false;
    for (size_t k = 0; k < rank; k++)
        coordinates.data[k] *= gains[k];
    af_dproduct(AF_A_BT, 1, coordinates, group->eigenvectors, 1, residuals);
    return true;
}

static bool correct_large_group(const held_out_job *job, size_t group, af_monitor *monitor,
                                af_error *err) {
    const af_held_out_problem *problem = &job->problem;
    const size_t first = problem->groups.first[group], rank = job->gains.cols;
    AF_SCOPED af_arena arena = {0};
    large_group_job group_job = {
        job, first,
        af_drows(problem->eigenvectors, first, af_get_segment_length(problem->groups, group)),
        af_dmatrix_new(&arena, rank, rank)};
    if (!af_arena_ok(&arena, err)) return false;
    af_add_gram(AF_AT_B, group_job.eigenvectors, group_job.gram);
    return af_parallel_try(job->gains.rows, correct_large_group_target, &group_job, monitor, err);
}

bool af_compute_held_out_residuals(af_held_out_problem problem, af_dmatrix residuals,
                                   af_monitor *monitor, af_error *err) {
    const size_t target_count = problem.y.rows, rank = problem.eigenvectors.cols;
    AF_SCOPED af_arena arena = {0};
    held_out_job job = {problem, af_dmatrix_new(&arena, target_count, rank), residuals};
    const af_dmatrix smoothed = af_dmatrix_new(&arena, target_count, rank);
    if (!af_arena_ok(&arena, err)) return false;
    for (size_t target = 0; target < target_count; target++)
        for (size_t k = 0; k < rank; k++) {
            const double eigenvalue = problem.eigenvalues[k],
                         shrinkage = eigenvalue / (eigenvalue + problem.noise[target]);
            af_drow(job.gains, target)[k] = sqrt(shrinkage);
            af_drow(smoothed, target)[k] = shrinkage * af_drow(problem.projections, target)[k];
        }
    memcpy(residuals.data, problem.y.data, target_count * problem.y.cols * sizeof(double));
    af_dproduct(AF_A_BT, -1, smoothed, problem.eigenvectors, 1, residuals);
    for (size_t group = 0; group < problem.groups.count; group++)
        if (is_large_group(&problem, group) && !correct_large_group(&job, group, monitor, err))
            return false;
    return af_parallel_try(target_count * af_ceil_div(problem.groups.count, GROUPS_PER_TASK),
                           correct_small_groups, &job, monitor, err);
}
