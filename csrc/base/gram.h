/* Gram matrices (sums of outer products of rows), accumulated by block or by parallel shard. */
#pragma once
#include "base/matrix.h"

/* out [a.cols x a.cols] = a' a, computed in parallel. */
bool af_compute_gram(af_dmatrix a, af_dmatrix out, af_error *err);

/* Adds a' a (AF_AT_B) or a a' (AF_A_BT) to the lower triangle of `sum`. Tasks divide the sum, not
 * the rows, so this needs no working memory and suits a large sum. */
void af_add_gram(af_product_form form, af_dmatrix a, af_dmatrix sum);

enum { AF_MAX_SHARDS = 8 };

/* Runs the task for each of 1 to AF_MAX_SHARDS shards in parallel, each on its own zeroed partial
 * sum, and totals those in `sum`, which must be zeroed. The order of addition is fixed, so the
 * result does not depend on the number of threads. */
typedef void af_shard_task(void *context, size_t shard, af_dmatrix partial_sum);
bool af_sum_shards(size_t shard_count, af_shard_task *task, void *context, af_dmatrix sum,
                   af_error *err);

/* Adds z' z to `sum` for rows z that are produced one at a time. `block` buffers them, so that
 * BLAS processes many per call. */
typedef struct {
    af_dmatrix block, sum;
    size_t row_count;
} af_gram_accumulator;

/* Adds the buffered rows to the sum. Call it after the last row. */
void af_gram_flush(af_gram_accumulator *gram);

/* Returns the next row of the block, for the caller to fill. */
static inline double *af_gram_append_row(af_gram_accumulator *gram) {
    if (gram->row_count == gram->block.rows) af_gram_flush(gram);
    return af_drow(gram->block, gram->row_count++);
}
