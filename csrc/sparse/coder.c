#include "sparse/coder.h"
#include "base/vector.h"
#include "stream/batches.h"
#include <string.h>

enum { ROWS_PER_BATCH = 512 };

typedef struct {
    af_batches batches;
    const af_coder *coder;
    void *state;
    af_matrix codes;
} coder_state;

static bool encode_batch(void *state, af_matrix batch, af_sink sink, af_error *err) {
    const coder_state *run = state;
    const af_coder *coder = run->coder;
    af_matrix codes = af_rows(run->codes, 0, batch.rows);
    af_rescale_rows(batch, coder->mean, coder->scale);
    af_fill_rows(codes, coder->bias);
    af_product(AF_A_BT, 1, batch, coder->atoms, 1, codes);
    if (isinf(af_find_max_abs(codes.data, codes.rows * codes.cols)))
        return af_fail(err, "cannot encode values that are missing or infinite");
    if (coder->rule.encode) coder->rule.encode(run->state, batch, codes);
    return af_send(sink, af_view_as_block(codes), err);
}

/* OpenBLAS's AVX2 sgemm prefetches beyond the part of its packing buffer that a product with few
 * columns writes. While those pages are unmapped, such products can take 2.5 times as long. One
 * product with more columns maps them. */
static void map_blas_buffer(af_arena *arena) {
    enum { ROWS = 48, DEPTH = 320, COLS = 400 };
    static _Thread_local bool is_mapped;
    if (is_mapped) return;
    af_matrix a = af_matrix_new(arena, ROWS, DEPTH), b = af_matrix_new(arena, DEPTH, COLS),
              product = af_matrix_new(arena, ROWS, COLS);
    if (arena->exhausted) return;
    af_product(AF_A_B, 1, a, b, 0, product);
    is_mapped = true;
}

static void *start_coder(const void *settings, af_format *format, af_arena *arena, af_error *err) {
    const af_coder *coder = settings;
    if (!af_expect_cols(format, coder->atoms.cols, err)) return NULL;
    map_blas_buffer(arena);
    size_t rows = format->rate > 0 ? ROWS_PER_BATCH : 1;
    coder_state run = {.batches = {af_matrix_new(arena, rows, format->cols), encode_batch, 0},
                       .coder = coder,
                       .codes = af_matrix_new(arena, rows, coder->atoms.rows)};
    if (coder->rule.start && !(run.state = coder->rule.start(coder->rule.settings, arena, err)))
        return NULL;
    format->cols = coder->atoms.rows;
    return af_clone(arena, &run, sizeof run, err);
}

af_stage af_coder_stage(af_arena *arena, af_coder coder, af_error *err) {
    static const af_stage_methods methods = {
        .start = start_coder, .push = af_batches_push, .finish = af_batches_finish};
    return (af_stage){&methods, af_clone(arena, &coder, sizeof coder, err)};
}

static void encode_sigmoid([[maybe_unused]] void *state, [[maybe_unused]] af_matrix x,
                           af_matrix projections) {
    af_sigmoid(projections.data, projections.rows * projections.cols);
}

af_coding_rule af_make_sigmoid_rule(void) { return (af_coding_rule){.encode = encode_sigmoid}; }

static void encode_one_hot([[maybe_unused]] void *state, [[maybe_unused]] af_matrix x,
                           af_matrix projections) {
    for (size_t i = 0; i < projections.rows; i++) {
        float *row = af_row(projections, i);
        size_t winner = af_argmax(row, projections.cols);
        memset(row, 0, projections.cols * sizeof *row);
        row[winner] = 1;
    }
}

af_coding_rule af_make_one_hot_rule(void) { return (af_coding_rule){.encode = encode_one_hot}; }
