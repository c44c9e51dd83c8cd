#include "learn/embedding.h"
#include "base/eigen.h"
#include "base/gram.h"
#include "base/parallel.h"
#include "base/vector.h"
#include "learn/gaussianise.h"

typedef struct {
    af_matrix x, quantiles;
    af_offsets groups;
    const double *thresholds;
    af_principal_directions *out;
    af_monitor *monitor;
} directions_job;

/* Returns the normal scores of a group in up to buffer.rows rows from `first_row`, as a view of
 * `buffer`, and adds them to sums [width]. `narrow_buffer` has the same shape. */
AF_VECTORISED static af_dmatrix read_group_scores(const directions_job *job, size_t group,
                                                  size_t first_row, af_matrix narrow_buffer,
                                                  af_dmatrix buffer, double *sums) {
    const af_matrix x = af_rows(job->x, first_row, buffer.rows),
                    scores = af_rows(narrow_buffer, 0, x.rows);
    af_gaussianise(x, job->quantiles, job->groups.first[group], scores);
    for (size_t i = 0; i < scores.rows; i++)
        for (size_t j = 0; j < scores.cols; j++) {
            af_drow(buffer, i)[j] = af_row(scores, i)[j];
            sums[j] += af_row(scores, i)[j];
        }
    return af_drows(buffer, 0, x.rows);
}

/* The eigenpairs of gram / row_count above the group's threshold, and that matrix's trace. */
static bool decompose_gram(const directions_job *job, size_t group, af_dmatrix gram,
                           af_error *err) {
    af_principal_directions *out = &job->out[group];
    const double row_count = (double)job->x.rows;
    for (size_t i = 0; i < gram.rows; i++)
        out->total_variance += af_drow(gram, i)[i] / row_count;
    out->variances = af_alloc(&out->arena, gram.rows, sizeof *out->variances);
    if (!af_arena_ok(&out->arena, err) ||
        !af_compute_eigenpairs_above(gram, job->thresholds[group] * row_count, out->variances,
                                     &out->directions, &out->arena, err))
        return false;
    for (size_t k = 0; k < out->directions.rows; k++)
        out->variances[k] /= row_count;
    return true;
}

/* From the covariance of the columns, accumulated over blocks of rows. */
static bool find_primal_directions(const directions_job *job, size_t group, af_error *err) {
    enum { BLOCK_ROWS = 512 };
    const size_t width = af_get_segment_length(job->groups, group),
                 block_rows = af_min(BLOCK_ROWS, job->x.rows);
    AF_SCOPED af_arena arena = {0};
    const af_matrix narrow_buffer = af_matrix_new(&arena, block_rows, width);
    const af_dmatrix buffer = af_dmatrix_new(&arena, block_rows, width),
                     gram = af_dmatrix_new(&arena, width, width);
    double *sums = af_alloc(&arena, width, sizeof *sums);
    if (!af_arena_ok(&arena, err)) return false;
    for (size_t first = 0; first < job->x.rows; first += block_rows) {
        af_add_gram(AF_AT_B, read_group_scores(job, group, first, narrow_buffer, buffer, sums),
                    gram);
        if (!af_monitor_advance(job->monitor, 0, err)) return false;
    }
    for (size_t i = 0; i < width; i++) {
        const double mean = sums[i] / (double)job->x.rows;
        for (size_t j = 0; j <= i; j++)
            af_drow(gram, i)[j] -= mean * sums[j];
    }
    return decompose_gram(job, group, gram, err);
}

/* From the inner products of the rows, which is the smaller problem if they are fewer. */
static bool find_dual_directions(const directions_job *job, size_t group, af_error *err) {
    const size_t width = af_get_segment_length(job->groups, group), row_count = job->x.rows;
    AF_SCOPED af_arena arena = {0};
    const af_matrix narrow_buffer = af_matrix_new(&arena, row_count, width);
    const af_dmatrix centred = af_dmatrix_new(&arena, row_count, width),
                     gram = af_dmatrix_new(&arena, row_count, row_count);
    double *means = af_alloc(&arena, width, sizeof *means);
    if (!af_arena_ok(&arena, err)) return false;
    read_group_scores(job, group, 0, narrow_buffer, centred, means);
    for (size_t j = 0; j < width; j++)
        means[j] /= (double)row_count;
    for (size_t i = 0; i < row_count; i++)
        for (size_t j = 0; j < width; j++)
            af_drow(centred, i)[j] -= means[j];
    af_add_gram(AF_A_BT, centred, gram);
    if (!decompose_gram(job, group, gram, err)) return false;

    af_principal_directions *out = &job->out[group];
    const af_dmatrix row_weights = out->directions;
    for (size_t k = 0; k < row_weights.rows; k++)
        for (size_t i = 0; i < row_count; i++)
            af_drow(row_weights, k)[i] /= sqrt(out->variances[k] * (double)row_count);
    out->directions = af_dmatrix_new(&out->arena, row_weights.rows, width);
    if (!af_arena_ok(&out->arena, err)) return false;
    af_dproduct(AF_A_B, 1, row_weights, centred, 0, out->directions);
    return true;
}

static bool find_group_directions(void *context, size_t group, af_error *err) {
    const directions_job *job = context;
    if (af_get_segment_length(job->groups, group) > job->x.rows)
        return find_dual_directions(job, group, err);
    return find_primal_directions(job, group, err);
}

bool af_find_principal_directions(af_matrix x, af_matrix quantiles, af_offsets groups,
                                  const double *thresholds, af_principal_directions *out,
                                  af_monitor *monitor, af_error *err) {
    return af_parallel_try(groups.count, find_group_directions,
                           &(directions_job){x, quantiles, groups, thresholds, out, monitor},
                           monitor, err);
}

typedef struct {
    af_offsets groups;
    const af_group_transform *transforms;
    af_matrix out;
    size_t max_directions;
} embedding_job;

enum { TASK_ROWS = 16 };

AF_VECTORISED static bool shrink_rows(void *context, size_t task, af_error *err) {
    const embedding_job *job = context;
    const af_matrix rows = af_rows(job->out, task * TASK_ROWS, TASK_ROWS);
    AF_SCOPED af_arena arena = {0};
    float *projections = af_alloc(&arena, job->max_directions, sizeof *projections);
    if (!af_arena_ok(&arena, err)) return false;
    for (size_t group = 0; group < job->groups.count; group++) {
        const af_matrix directions = job->transforms[group].directions;
        const float scale = job->transforms[group].scale;
        for (size_t i = 0; i < rows.rows; i++) {
            float *scores = af_row(rows, i) + job->groups.first[group];
            for (size_t k = 0; k < directions.rows; k++)
                projections[k] = af_dot_lanes(scores, af_row(directions, k), directions.cols);
            af_add_rows(scores, -1, projections, directions);
            for (size_t j = 0; j < directions.cols; j++)
                scores[j] *= scale;
        }
    }
    return true;
}

bool af_embed(af_matrix x, af_matrix quantiles, af_offsets groups,
              const af_group_transform *transforms, af_matrix out, af_monitor *monitor,
              af_error *err) {
    embedding_job job = {groups, transforms, out, 0};
    for (size_t group = 0; group < groups.count; group++)
        job.max_directions = af_max(job.max_directions, transforms[group].directions.rows);
    af_gaussianise(x, quantiles, 0, out);
    return af_parallel_try(af_ceil_div(x.rows, TASK_ROWS), shrink_rows, &job, monitor, err);
}
