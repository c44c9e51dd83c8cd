#include "stream/queue.h"
#include <stdlib.h>
#include <string.h>

static void free_rows(void *queue) { free(((af_queue *)queue)->rows.data); }

af_queue *af_queue_new(af_arena *arena, size_t cols, af_error *err) {
    af_queue *queue = af_clone(arena, &(af_queue){.rows.cols = cols}, sizeof *queue, err);
    return queue && af_arena_defer(arena, free_rows, queue, err) ? queue : NULL;
}

/* Appends `count` uninitialised rows and returns the first, or NULL if allocation fails. */
static float *append_rows(af_queue *queue, size_t count, af_error *err) {
    size_t old_row_count = queue->rows.rows;
    if (old_row_count + count >= queue->capacity) {
        size_t capacity = af_max(old_row_count + count + 1, 2 * queue->capacity);
        float *data =
            reallocarray(queue->rows.data, capacity, af_max(queue->rows.cols, 1) * sizeof *data);
        if (!data) {
            af_fail(err, "not enough memory");
            return NULL;
        }
        queue->rows.data = data;
        queue->capacity = capacity;
    }
    queue->rows.rows += count;
    return af_row(queue->rows, old_row_count);
}

bool af_queue_append(af_queue *queue, af_block block, af_error *err) {
    float *end = append_rows(queue, block.rows, err);
    if (end) af_copy_block(block, end);
    return end != NULL;
}

bool af_queue_append_zeros(af_queue *queue, size_t count, af_error *err) {
    float *end = append_rows(queue, count, err);
    if (end) memset(end, 0, count * queue->rows.cols * sizeof *end);
    return end != NULL;
}

void af_queue_drop(af_queue *queue, size_t count) {
    count = af_min(count, queue->rows.rows);
    if (count == 0) return;
    queue->rows.rows -= count;
    memmove(queue->rows.data, af_row(queue->rows, count),
            queue->rows.rows * queue->rows.cols * sizeof(float));
}

static bool accept_block(void *queue, af_block block, af_error *err) {
    return af_queue_append(queue, block, err);
}

af_sink af_queue_get_sink(af_queue *queue) { return (af_sink){accept_block, queue}; }
