#include "base/gram.h"
#include "base/openblas.h"
#include "base/parallel.h"

typedef struct {
    af_shard_task *task;
    void *context;
    af_dmatrix partial_sums[AF_MAX_SHARDS];
} sharded_job;

static void run_shard(void *context, size_t shard) {
    const sharded_job *job = context;
    job->task(job->context, shard, job->partial_sums[shard]);
}

bool af_sum_shards(size_t shard_count, af_shard_task *task, void *context, af_dmatrix sum,
                   af_error *err) {
    AF_SCOPED af_arena arena = {0};
    sharded_job job = {task, context, {sum}};
    for (size_t shard = 1; shard < shard_count; shard++)
        job.partial_sums[shard] = af_dmatrix_new(&arena, sum.rows, sum.cols);
    if (!af_arena_ok(&arena, err)) return false;
    af_parallel_for(shard_count, run_shard, &job);
    for (size_t shard = 1; shard < shard_count; shard++)
        for (size_t k = 0; k < sum.rows * sum.cols; k++)
            sum.data[k] += job.partial_sums[shard].data[k];
    return true;
}

typedef struct {
    af_dmatrix a;
    size_t shard_rows;
} gram_job;

static void compute_shard_gram(void *context, size_t shard, af_dmatrix partial_sum) {
    const gram_job *job = context;
    const af_dmatrix rows = af_drows(job->a, shard * job->shard_rows, job->shard_rows);
    af_dproduct(AF_AT_B, 1, rows, rows, 0, partial_sum);
}

bool af_compute_gram(af_dmatrix a, af_dmatrix out, af_error *err) {
    enum { MIN_SHARD_ROWS = 64 };
    /* Each shard needs a partial sum, so more than two are used only if those are small. */
    const size_t max_shards = af_min(AF_MAX_SHARDS, 2 + 2 * (a.rows / (8 * a.cols + 1)));
    gram_job job = {a, af_max(MIN_SHARD_ROWS, af_ceil_div(a.rows, max_shards))};
    const size_t shard_count = af_max(1, af_ceil_div(a.rows, job.shard_rows));
    return af_sum_shards(shard_count, compute_shard_gram, &job, out, err);
}

typedef struct {
    af_dmatrix a, sum;
    size_t strip_rows;
    bool is_transposed; /* Whether the columns of a correspond to the rows of the sum. */
} strip_job;

/* The longest strips come first, to balance the threads. */
static void add_gram_strip(void *context, size_t task) {
    const strip_job *job = context;
    const af_dmatrix a = job->a;
    const size_t first = (af_ceil_div(job->sum.rows, job->strip_rows) - 1 - task) * job->strip_rows;
    const af_dmatrix strip = af_drows(job->sum, first, job->strip_rows);
    const double *factor = job->is_transposed ? a.data + first : af_drow(a, first);
    const int depth = (int)(job->is_transposed ? a.rows : a.cols), stride = (int)af_max(a.cols, 1);
    const enum CBLAS_TRANSPOSE left = job->is_transposed ? CblasTrans : CblasNoTrans,
                               right = job->is_transposed ? CblasNoTrans : CblasTrans;
    cblas_dgemm(CblasRowMajor, left, right, (int)strip.rows, (int)first, depth, 1, factor, stride,
                a.data, stride, 1, strip.data, (int)strip.cols);
    cblas_dsyrk(CblasRowMajor, CblasLower, left, (int)strip.rows, depth, 1, factor, stride, 1,
                strip.data + first, (int)strip.cols);
}

void af_add_gram(af_product_form form, af_dmatrix a, af_dmatrix sum) {
    enum { MIN_STRIP_ROWS = 32, MAX_STRIP_ROWS = 256, MIN_STRIPS = 4 };
    const size_t strip_rows =
        af_max(MIN_STRIP_ROWS, af_min(MAX_STRIP_ROWS, af_ceil_div(sum.rows, MIN_STRIPS)));
    af_parallel_for(af_ceil_div(sum.rows, strip_rows), add_gram_strip,
                    &(strip_job){a, sum, strip_rows, form == AF_AT_B});
}

void af_gram_flush(af_gram_accumulator *gram) {
    const af_dmatrix rows = af_drows(gram->block, 0, gram->row_count);
    if (rows.rows) af_dproduct(AF_AT_B, 1, rows, rows, 1, gram->sum);
    gram->row_count = 0;
}
