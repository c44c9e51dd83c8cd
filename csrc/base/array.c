/* Array copying, selection, products and eigendecomposition. */
#include "base/array.h"
#include "base/eigen.h"
#include "base/parallel.h"
#include "base/vector.h"
#include <string.h>

AF_VECTORISED static void convert_elements(void *target, af_dtype dtype, const void *source,
                                           size_t count) {
    if (dtype == AF_FLOAT64)
        for (size_t i = 0; i < count; i++)
            ((double *)target)[i] = ((const float *)source)[i];
    else
        for (size_t i = 0; i < count; i++)
            ((float *)target)[i] = (float)((const double *)source)[i];
}

void af_array_copy(const af_array *to, size_t to_index, const af_array *from, size_t from_index,
                   size_t count) {
    void *target = (char *)to->data + to_index * af_dtype_size(to->dtype);
    const void *source = (const char *)from->data + from_index * af_dtype_size(from->dtype);
    if (to->dtype == from->dtype)
        memmove(target, source, count * af_dtype_size(to->dtype));
    else
        convert_elements(target, to->dtype, source, count);
}

typedef struct {
    af_array from, out;
    af_selection rows, cols;

    size_t task_rows;
} copy_job;

static size_t get_selected_index(af_selection s, size_t i) {
    return s.indices ? s.indices[i] : s.first + i * s.step;
}

/* Here and in transpose_elements, `size` is a compile-time constant at every call site, so each
 * memcpy of one element is one instruction. */
AF_INLINE void select_elements(copy_job job, size_t first, size_t last, size_t size) {
    enum { MIN_BULK_COPY = 8 };
    for (size_t i = first; i < last; i++) {
        const char *row =
            (const char *)job.from.data + get_selected_index(job.rows, i) * job.from.cols * size;
        char *target = (char *)job.out.data + i * job.cols.count * size;
        if (job.cols.step == 1 && job.cols.count >= MIN_BULK_COPY)
            memcpy(target, row + job.cols.first * size, job.cols.count * size);
        else
            for (size_t j = 0; j < job.cols.count; j++)
                memcpy(target + j * size, row + get_selected_index(job.cols, j) * size, size);
    }
}

AF_INLINE void transpose_elements(af_array a, char *out, size_t first, size_t last, size_t size) {
    enum { TILE_ROWS = 16 };
    const char *from = a.data;
    for (size_t top = first; top < last; top += TILE_ROWS)
        for (size_t j = 0; j < a.cols; j++)
            for (size_t i = top; i < af_min(top + TILE_ROWS, last); i++)
                memcpy(out + (j * a.rows + i) * size, from + (i * a.cols + j) * size, size);
}

static void select_rows(void *context, size_t task) {
    const copy_job *job = context;
    const size_t first = task * job->task_rows,
                 last = af_min(first + job->task_rows, job->rows.count);
    if (job->from.dtype == AF_FLOAT32)
        select_elements(*job, first, last, sizeof(float));
    else
        select_elements(*job, first, last, sizeof(double));
}

static void transpose_rows(void *context, size_t task) {
    const copy_job *job = context;
    const size_t first = task * job->task_rows,
                 last = af_min(first + job->task_rows, job->from.rows);
    if (job->from.dtype == AF_FLOAT32)
        transpose_elements(job->from, job->out.data, first, last, sizeof(float));
    else
        transpose_elements(job->from, job->out.data, first, last, sizeof(double));
}

void af_array_select(const af_array *a, af_selection rows, af_selection cols, const af_array *out) {
    copy_job job = {*a, *out, rows, cols, af_get_rows_per_task(cols.count)};
    af_parallel_for(af_ceil_div(rows.count, job.task_rows), select_rows, &job);
}

void af_array_transpose(const af_array *a, const af_array *out) {
    copy_job job = {.from = *a, .out = *out, .task_rows = af_get_rows_per_task(a->cols)};
    af_parallel_for(af_ceil_div(a->rows, job.task_rows), transpose_rows, &job);
}

size_t af_array_find_nonzero(const af_array *a, double *indices) {
    size_t count = 0;
    for (size_t i = 0; i < af_array_count(a); i++) {
        if (!(fabs(af_array_get(a, i)) > 0)) continue;
        if (indices) indices[count] = (double)i + 1;
        count++;
    }
    return count;
}

typedef struct {
    const af_array *a, *b, *out;
    size_t task_rows;
} product_job;

static af_matrix view_as_matrix(const af_array *a) {
    return (af_matrix){a->data, a->rows, a->cols};
}
static af_dmatrix view_as_dmatrix(const af_array *a) {
    return (af_dmatrix){a->data, a->rows, a->cols};
}

static void multiply_rows(void *context, size_t task) {
    const product_job *job = context;
    const size_t rows = job->task_rows, first = task * rows;
    if (job->out->dtype == AF_FLOAT32)
        af_product(AF_A_B, 1, af_rows(view_as_matrix(job->a), first, rows), view_as_matrix(job->b),
                   0, af_rows(view_as_matrix(job->out), first, rows));
    else
        af_dproduct(AF_A_B, 1, af_drows(view_as_dmatrix(job->a), first, rows),
                    view_as_dmatrix(job->b), 0, af_drows(view_as_dmatrix(job->out), first, rows));
}

void af_array_multiply(const af_array *a, const af_array *b, const af_array *out) {
    /* BLAS packs all of b once per task, so tasks are large. They are equal in size and even in
     * number, to balance the threads. */
    enum { MAX_TASK_ROWS = 384, MIN_PARALLEL_ROWS = 32, MIN_PARALLEL_WORK = 1 << 19 };
    const size_t max_task_rows = af_max(MAX_TASK_ROWS, af_get_rows_per_task(a->cols + b->cols));
    const bool is_parallel =
        a->rows >= MIN_PARALLEL_ROWS && af_array_count(a) * b->cols >= MIN_PARALLEL_WORK;
    const size_t rows = af_max(
        1, af_ceil_div(a->rows, is_parallel ? 2 * af_ceil_div(a->rows, 2 * max_task_rows) : 1));
    af_parallel_for(af_ceil_div(a->rows, rows), multiply_rows, &(product_job){a, b, out, rows});
}

bool af_array_eigen(const af_array *a, double *values, af_error *err) {
    for (size_t i = 0; i < af_array_count(a); i++)
        if (!isfinite(af_array_get(a, i)))
            return af_fail(err, "matrix element %zu is %g, but must be finite", i + 1,
                           af_array_get(a, i));
    return af_compute_eigenpairs(view_as_dmatrix(a), values, err);
}
