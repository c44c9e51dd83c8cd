/* LAPACK's matrices are column-major: its upper triangle is our lower one, and its columns are our
 * rows. */
#include "base/eigen.h"
#include "base/parallel.h"
#include <lapacke.h>
#include <math.h>
#include <string.h>

enum { REFLECTORS_PER_BLOCK = 32 };

static bool check_status(int status, af_error *err) {
    if (status == LAPACK_WORK_MEMORY_ERROR) return af_fail(err, "not enough memory");
    return status == 0 || af_fail(err, "the eigendecomposition did not converge");
}

bool af_tridiagonalise(af_dmatrix a, af_tridiagonal *out, af_arena *arena, af_error *err) {
    const size_t work_size = a.rows * REFLECTORS_PER_BLOCK;
    double *work = af_alloc(arena, work_size, sizeof *work);
    *out = (af_tridiagonal){.reflectors = a,
                            .scales = af_alloc(arena, a.rows, sizeof(double)),
                            .diagonal = af_alloc(arena, a.rows, sizeof(double)),
                            .subdiagonal = af_alloc(arena, a.rows, sizeof(double))};
    if (!af_arena_ok(arena, err)) return false;
    const int order = (int)a.rows;
    return check_status(LAPACKE_dsytrd_work(LAPACK_COL_MAJOR, 'U', order, a.data, order,
                                            out->diagonal, out->subdiagonal, out->scales, work,
                                            (int)work_size),
                        err);
}

typedef struct {
    af_tridiagonal form;
    bool is_inverse;
    af_dmatrix rows, factors, work;
    size_t task_rows;
} reflection_job;

/* Reflector i is in row i + 1, and has i + 1 elements, of which the last is an implicit 1. */
typedef struct {
    const double *vectors, *scales;
    double *factor;
    int count, length;
} reflector_block;

static reflector_block get_reflector_block(const reflection_job *job, size_t index) {
    const size_t first = index * REFLECTORS_PER_BLOCK,
                 end = af_min(first + REFLECTORS_PER_BLOCK, job->form.reflectors.rows - 1);
    return (reflector_block){af_drow(job->form.reflectors, first + 1), job->form.scales + first,
                             af_drow(job->factors, index), (int)(end - first), (int)end};
}

static void compute_block_factor(void *context, size_t index) {
    const reflection_job *job = context;
    const reflector_block block = get_reflector_block(job, index);
    LAPACKE_dlarft_work(LAPACK_COL_MAJOR, 'B', 'C', block.length, block.count, block.vectors,
                        (int)job->rows.cols, block.scales, block.factor, REFLECTORS_PER_BLOCK);
}

static void reflect_rows(void *context, size_t task) {
    const reflection_job *job = context;
    const af_dmatrix rows = af_drows(job->rows, task * job->task_rows, job->task_rows);
    const size_t block_count = job->factors.rows;
    for (size_t step = 0; step < block_count; step++) {
        const reflector_block block =
            get_reflector_block(job, job->is_inverse ? block_count - 1 - step : step);
        LAPACKE_dlarfb_work(LAPACK_COL_MAJOR, 'L', job->is_inverse ? 'T' : 'N', 'B', 'C',
                            block.length, (int)rows.rows, block.count, block.vectors,
                            (int)rows.cols, block.factor, REFLECTORS_PER_BLOCK, rows.data,
                            (int)rows.cols, af_drow(job->work, task * job->task_rows),
                            (int)rows.rows);
    }
}

/* This is dormtr's method. That routine may write to the reflectors, so threads cannot share it. */
bool af_apply_reflectors(af_tridiagonal form, bool is_inverse, af_dmatrix rows, af_error *err) {
    enum { MIN_TASK_ROWS = 32, MAX_TASK_ROWS = 256 };
    if (rows.rows == 0) return true;
    AF_SCOPED af_arena arena = {0};
    const size_t max_tasks = 2 * af_ceil_div(rows.rows, (size_t)2 * MAX_TASK_ROWS);
    reflection_job job = {
        .form = form,
        .is_inverse = is_inverse,
        .rows = rows,
        .factors = af_dmatrix_new(&arena, af_ceil_div(rows.cols - 1, REFLECTORS_PER_BLOCK),
                                  (size_t)REFLECTORS_PER_BLOCK * REFLECTORS_PER_BLOCK),
        .work = af_dmatrix_new(&arena, rows.rows, REFLECTORS_PER_BLOCK),
        .task_rows = af_max(MIN_TASK_ROWS, af_ceil_div(rows.rows, max_tasks))};
    if (!af_arena_ok(&arena, err)) return false;
    af_parallel_for(job.factors.rows, compute_block_factor, &job);
    af_parallel_for(af_ceil_div(rows.rows, job.task_rows), reflect_rows, &job);
    return true;
}

/* The steps of dsyevd, of which the last runs in parallel here. */
bool af_compute_eigenpairs(af_dmatrix a, double *values, af_error *err) {
    if (a.rows == 0) return true;
    AF_SCOPED af_arena arena = {0};
    const af_dmatrix vectors = af_dmatrix_new(&arena, a.rows, a.cols);
    const int order = (int)a.rows;
    af_tridiagonal form;
    if (!af_tridiagonalise(a, &form, &arena, err) ||
        !check_status(LAPACKE_dstedc(LAPACK_COL_MAJOR, 'I', order, form.diagonal, form.subdiagonal,
                                     vectors.data, order),
                      err) ||
        !af_apply_reflectors(form, false, vectors, err))
        return false;
    memcpy(values, form.diagonal, a.rows * sizeof *values);
    memcpy(a.data, vectors.data, a.rows * a.cols * sizeof *a.data);
    return true;
}

bool af_compute_eigenpairs_above(af_dmatrix a, double threshold, double *values,
                                 af_dmatrix *vectors, af_arena *arena, af_error *err) {
    AF_SCOPED af_arena scratch = {0};
    /* The pages of the unused rows are never mapped. */
    const af_dmatrix found = af_dmatrix_new(&scratch, a.rows, a.cols);
    int *support = af_alloc(&scratch, 2 * a.rows, sizeof *support), count = 0;
    if (!af_arena_ok(&scratch, err)) return false;
    double upper_bound = 2 * fabs(threshold) + 1;
    for (size_t i = 0; i < a.rows; i++)
        upper_bound += fabs(af_drow(a, i)[i]);
    const int order = (int)a.rows;
    if (!check_status(LAPACKE_dsyevr(LAPACK_COL_MAJOR, 'V', 'V', 'U', order, a.data, order,
                                     threshold, upper_bound, 0, 0, 0, &count, values, found.data,
                                     order, support),
                      err))
        return false;
    *vectors =
        (af_dmatrix){af_clone(arena, found.data, (size_t)count * a.cols * sizeof(double), err),
                     (size_t)count, a.cols};
    return vectors->data != NULL;
}
