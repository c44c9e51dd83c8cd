#include "learn/kernel.h"
#include "base/openblas.h"
#include "base/parallel.h"
#include "base/vector.h"

enum { ROWS_PER_TASK = 128 };

typedef struct {
    af_dmatrix a, b, out;
    double gamma;
    const double *b_squared_norms;
    bool is_symmetric; /* Then a task computes its rows up to the diagonal, and mirrors them. */
} rbf_job;

AF_INLINE double compute_squared_norm(const double *x, size_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += x[i] * x[i];
    return sum;
}

/* The last rows come first, since they are the longest of a symmetric kernel. */
AF_VECTORISED static void compute_rbf_rows(void *context, size_t task) {
    const rbf_job *job = context;
    const size_t first = (af_ceil_div(job->a.rows, ROWS_PER_TASK) - 1 - task) * ROWS_PER_TASK;
    const af_dmatrix a = af_drows(job->a, first, ROWS_PER_TASK),
                     out = af_drows(job->out, first, ROWS_PER_TASK);
    const size_t width = job->is_symmetric ? first + a.rows : out.cols;
    const int stride = (int)af_max(a.cols, 1);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)a.rows, (int)width, (int)a.cols, -2,
                a.data, stride, job->b.data, stride, 0, out.data, (int)af_max(out.cols, 1));
    for (size_t i = 0; i < a.rows; i++) {
        double *row = af_drow(out, i), squared_norm = compute_squared_norm(af_drow(a, i), a.cols);
#pragma omp simd
        for (size_t j = 0; j < width; j++)
            row[j] = exp(-job->gamma * fabs(row[j] + squared_norm + job->b_squared_norms[j]));
    }
    if (!job->is_symmetric) return;
    for (size_t j = 0; j < first; j++)
        for (size_t i = 0; i < a.rows; i++)
            af_drow(job->out, j)[first + i] = af_drow(out, i)[j];
}

bool af_compute_rbf_kernel(af_dmatrix a, af_dmatrix b, double gamma, af_dmatrix out,
                           af_error *err) {
    AF_SCOPED af_arena arena = {0};
    double *b_squared_norms = af_alloc(&arena, b.rows, sizeof *b_squared_norms);
    if (!af_arena_ok(&arena, err)) return false;
    for (size_t j = 0; j < b.rows; j++)
        b_squared_norms[j] = compute_squared_norm(af_drow(b, j), b.cols);
    af_parallel_for(
        af_ceil_div(a.rows, ROWS_PER_TASK), compute_rbf_rows,
        &(rbf_job){a, b, out, gamma, b_squared_norms, a.data == b.data && a.rows == b.rows});
    return true;
}

/* Rows of a are transposed into panels, with one row in each vector lane, so that distances need no
 * horizontal sums. A task keeps its panels in the cache while it reads a range of b's rows. */
enum {
    PANEL_VECTORS = 2,
    PANEL_ROWS = PANEL_VECTORS * AF_LANES,
    TASK_A_ROWS = 4 * PANEL_ROWS,
    TASK_B_ROWS = 512,
    PASS_ROWS = 4 /* Of b, whose distances to a panel stay in registers. */
};

typedef struct {
    af_matrix a, b;
    af_offsets groups;
    const double *weights;
    float *out;
    size_t a_stride, b_stride; /* Of the output's elements, for a row of each operand. */
    bool is_symmetric; /* Then the elements above the diagonal are copied from those below. */
} similarity_job;

typedef float quad __attribute__((vector_size(4 * sizeof(float)), aligned(4), may_alias));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int quad_indices __attribute__((vector_size(4 * sizeof(int))));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad_indices){__VA_ARGS__})
#endif

/* Transposes 4 x 4 elements into a panel. */
AF_INLINE void transpose_quads(const float *from, size_t from_stride, float *to) {
    const quad a = *(const quad *)from, b = *(const quad *)(from + from_stride),
               c = *(const quad *)(from + 2 * from_stride),
               d = *(const quad *)(from + 3 * from_stride);
    const quad low_ab = SHUFFLE(a, b, 0, 4, 1, 5), high_ab = SHUFFLE(a, b, 2, 6, 3, 7),
               low_cd = SHUFFLE(c, d, 0, 4, 1, 5), high_cd = SHUFFLE(c, d, 2, 6, 3, 7);
    quad *columns = (quad *)to;
    const size_t step = PANEL_ROWS / 4;
    columns[0] = SHUFFLE(low_ab, low_cd, 0, 1, 4, 5);
    columns[step] = SHUFFLE(low_ab, low_cd, 2, 3, 6, 7);
    columns[2 * step] = SHUFFLE(high_ab, high_cd, 0, 1, 4, 5);
    columns[3 * step] = SHUFFLE(high_ab, high_cd, 2, 3, 6, 7);
}

/* Writes the transpose of columns `first` to `end` of up to PANEL_ROWS rows to those rows of
 * panel [rows.cols x PANEL_ROWS]. */
AF_INLINE void pack_columns(af_matrix rows, size_t first, size_t end, float *panel) {
    const size_t quad_rows = rows.rows / 4 * 4, quad_end = end - (end - first) % 4;
    for (size_t i = 0; i < quad_rows; i += 4)
        for (size_t k = first; k < quad_end; k += 4)
            transpose_quads(af_row(rows, i) + k, rows.cols, panel + k * PANEL_ROWS + i);
    for (size_t i = 0; i < rows.rows; i++)
        for (size_t k = i < quad_rows ? quad_end : first; k < end; k++)
            panel[k * PANEL_ROWS + i] = af_row(rows, i)[k];
}

/* Packs each run of groups whose weights are not zero. */
AF_INLINE void pack_panel(const similarity_job *job, af_matrix rows, float *panel) {
    for (size_t group = 0, first = 0; group <= job->groups.count; group++) {
        if (group < job->groups.count && job->weights[group] != 0) continue;
        pack_columns(rows, job->groups.first[first], job->groups.first[group], panel);
        first = group + 1;
    }
}

/* Adds the similarities between a panel and `row_count` rows of b to sums. That count is a
 * compile-time constant at every call site. */
AF_INLINE void add_panel_similarities(const similarity_job *job, const af_lanes *panel,
                                      const float *const *b_rows, size_t row_count,
                                      af_lanes sums[PASS_ROWS][PANEL_VECTORS]) {
    for (size_t group = 0; group < job->groups.count; group++) {
        const float weight = (float)job->weights[group];
        if (weight == 0) continue;
        af_lanes distances[PASS_ROWS][PANEL_VECTORS] = {0};
        for (size_t k = job->groups.first[group]; k < job->groups.first[group + 1]; k++)
            for (size_t j = 0; j < row_count; j++)
                for (size_t vector = 0; vector < PANEL_VECTORS; vector++) {
                    const af_lanes difference = panel[k * PANEL_VECTORS + vector] - b_rows[j][k];
                    distances[j][vector] += difference * difference;
                }
        for (size_t j = 0; j < row_count; j++)
            for (size_t vector = 0; vector < PANEL_VECTORS; vector++)
                sums[j][vector] += weight / (1 + distances[j][vector]);
    }
}

/* Writes the similarities of a panel's rows, from `first_row`, to PASS_ROWS rows of b from `col`.
 */
AF_INLINE void compare_panel(const similarity_job *job, const float *panel, size_t first_row,
                             size_t col) {
    const float *b_rows[PASS_ROWS];
    for (size_t j = 0; j < PASS_ROWS; j++)
        b_rows[j] = af_row(job->b, af_min(col + j, job->b.rows - 1));
    af_lanes sums[PASS_ROWS][PANEL_VECTORS] = {0};
    if (job->b.rows == 1)
        add_panel_similarities(job, (const af_lanes *)panel, b_rows, 1, sums);
    else
        add_panel_similarities(job, (const af_lanes *)panel, b_rows, PASS_ROWS, sums);
    float *out = job->out + first_row * job->a_stride + col * job->b_stride;
    for (size_t i = 0; i < af_min(PANEL_ROWS, job->a.rows - first_row); i++)
        for (size_t j = 0; j < af_min(PASS_ROWS, job->b.rows - col); j++)
            out[i * job->a_stride + j * job->b_stride] = sums[j][i / AF_LANES][i % AF_LANES];
}

AF_VECTORISED static bool compute_similarity_tile(void *context, size_t index, af_error *err) {
    const similarity_job *job = context;
    const size_t tiles_per_row = af_ceil_div(job->b.rows, TASK_B_ROWS),
                 first_row = index / tiles_per_row * TASK_A_ROWS,
                 end_row = af_min(first_row + TASK_A_ROWS, job->a.rows),
                 first_col = index % tiles_per_row * TASK_B_ROWS,
                 end_col = af_min(first_col + TASK_B_ROWS, job->b.rows);
    if (job->is_symmetric && first_col >= end_row) return true;
    /* With one pass, a panel is not read again, so the next can overwrite it. */
    const size_t panel_count = job->b.rows <= PASS_ROWS ? 1 : TASK_A_ROWS / PANEL_ROWS;
    AF_SCOPED af_arena arena = {0};
    const af_matrix panels = af_matrix_new(&arena, panel_count, job->a.cols * PANEL_ROWS);
    if (!af_arena_ok(&arena, err)) return false;
    for (size_t col = first_col; col < end_col; col += PASS_ROWS)
        for (size_t row = first_row; row < end_row; row += PANEL_ROWS) {
            if (job->is_symmetric && col >= row + PANEL_ROWS) continue;
            float *panel = af_row(panels, (row - first_row) / PANEL_ROWS % panel_count);
            if (col == first_col) pack_panel(job, af_rows(job->a, row, PANEL_ROWS), panel);
            compare_panel(job, panel, row, col);
        }
    return true;
}

static void mirror_rows(void *context, size_t task) {
    const af_matrix *m = context;
    const size_t first = task * PANEL_ROWS;
    for (size_t j = first + 1; j < m->cols; j++)
        for (size_t i = first; i < af_min(first + PANEL_ROWS, j); i++)
            af_row(*m, i)[j] = af_row(*m, j)[i];
}

bool af_compute_similarity(af_matrix a, af_matrix b, af_offsets groups, const double *weights,
                           af_matrix out, af_monitor *monitor, af_error *err) {
    const bool is_symmetric = a.data == b.data && a.rows == b.rows;
    similarity_job job = {a, b, groups, weights, out.data, out.cols, 1, is_symmetric};
    /* So few rows would leave most lanes of a panel idle. Swapping the operands changes no bits. */
    if (a.rows <= PASS_ROWS && a.rows < b.rows)
        job = (similarity_job){b, a, groups, weights, out.data, 1, out.cols, false};
    if (!af_parallel_try(af_ceil_div(job.a.rows, TASK_A_ROWS) *
                             af_ceil_div(job.b.rows, TASK_B_ROWS),
                         compute_similarity_tile, &job, monitor, err))
        return false;
    if (is_symmetric) af_parallel_for(af_ceil_div(out.rows, PANEL_ROWS), mirror_rows, &out);
    return true;
}

typedef struct {
    const float *similarities;
    double *out;
    size_t count;
} cubic_job;

AF_VECTORISED static void compute_cubic_elements(void *context, size_t task) {
    const cubic_job job = *(const cubic_job *)context;
    const size_t first = task * AF_ELEMENTS_PER_TASK;
    for (size_t i = first; i < af_min(first + AF_ELEMENTS_PER_TASK, job.count); i++) {
        const double similarity = job.similarities[i];
        job.out[i] = similarity * similarity * similarity + 1;
    }
}

void af_compute_cubic_kernel(const float *similarities, size_t count, double *out) {
    af_parallel_for(af_ceil_div(count, AF_ELEMENTS_PER_TASK), compute_cubic_elements,
                    &(cubic_job){similarities, out, count});
}
