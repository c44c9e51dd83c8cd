#include "stream/graph.h"
#include "base/parallel.h"
#include "io/audio.h"
#include "stream/queue.h"
#include "stream/scheduler.h"

enum { VALUES_PER_BLOCK = 16384 };

typedef struct node_run {
    const af_stage_methods *methods;
    void *run;
    af_format format;
    af_sink tap;
    struct node_run *first_child, *sibling;
    /* If the children run as separate jobs: a ring of AF_MAX_ROUNDS_AHEAD output buffers, and the
     * one that the current round writes to. Otherwise NULL. */
    af_queue **round_buffers, *current_buffer;
    bool has_failed; /* Whether its `finish` failed, with `err`. */
    af_error err;
} node_run;

struct af_graph_stream {
    node_run *runs;
    size_t node_count;
};

static af_sink get_sink(node_run *node);

static bool distribute_block(void *context, af_block block, af_error *err) {
    const node_run *node = context;
    if (node->tap.accept && !af_send(node->tap, block, err)) return false;
    if (node->current_buffer) return af_queue_append(node->current_buffer, block, err);
    for (node_run *child = node->first_child; child; child = child->sibling)
        if (!child->methods->push(child->run, block, get_sink(child), err)) return false;
    return true;
}

static af_sink get_sink(node_run *node) { return (af_sink){distribute_block, node}; }

static bool start_nodes(af_graph graph, node_run *runs, af_arena *arena, af_error *err) {
    for (size_t i = 1; i < graph.count; i++) {
        af_stage stage = graph.nodes[i].stage;
        node_run *node = &runs[i], *parent = &runs[graph.nodes[i].parent];
        *node = (node_run){
            .methods = stage.methods, .format = parent->format, .sibling = parent->first_child};
        parent->first_child = node;
        node->run = stage.methods->start(stage.settings, &node->format, arena, err);
        if (!node->run) return false;
    }
    return true;
}

af_graph_stream *af_graph_open(af_arena *arena, af_graph graph, af_format format, af_tap *tap,
                               void *context, af_error *err) {
    node_run *runs = af_alloc(arena, graph.count, sizeof *runs);
    if (!af_arena_ok(arena, err)) return NULL;
    runs[0].format = format;
    if (!start_nodes(graph, runs, arena, err)) return NULL;
    for (size_t i = 0; i < graph.count; i++)
        if (!tap(context, i, runs[i].format, &runs[i].tap, err)) return NULL;
    return af_clone(arena, &(af_graph_stream){runs, graph.count}, sizeof(af_graph_stream), err);
}

/* Such a node depends on no other once its parent has finished. */
static bool can_finish_in_parallel(const node_run *node) {
    return !node->first_child && !node->methods->uses_threads;
}

static void finish_node(node_run *node) {
    node->has_failed =
        node->methods->finish && !node->methods->finish(node->run, get_sink(node), &node->err);
}

static void finish_leaf(void *runs, size_t index) {
    node_run *node = (node_run *)runs + 1 + index;
    if (can_finish_in_parallel(node)) finish_node(node);
}

/* The descriptors of a short track are all computed here, so the leaves finish in parallel. */
bool af_graph_finish(af_graph_stream *stream, af_error *err) {
    node_run *const first = stream->runs + 1, *const end = stream->runs + stream->node_count;
    bool ok = true;
    for (node_run *node = first; ok && node < end; node++) {
        if (!can_finish_in_parallel(node)) finish_node(node);
        ok = !node->has_failed;
    }
    if (ok) af_parallel_for(stream->node_count - 1, finish_leaf, stream->runs);
    for (const node_run *node = first; node < end; node++)
        if (node->has_failed) {
            *err = node->err;
            return false;
        }
    return true;
}

/* Decoding, each stage that gives samples, and each analysis of those are separate jobs of the
 * pipeline scheduler. With one thread they form a single job, which avoids copying the samples. */
typedef struct {
    af_audio *audio;
    node_run **first_nodes; /* The first node of each job. */
    size_t *parents;
} audio_jobs;

static bool run_round(void *context, size_t job, size_t round, bool *is_last, af_error *err) {
    const audio_jobs *jobs = context;
    const size_t slot = round % AF_MAX_ROUNDS_AHEAD;
    node_run *node = jobs->first_nodes[job];
    if (node->round_buffers) {
        node->current_buffer = node->round_buffers[slot];
        node->current_buffer->rows.rows = 0;
    }
    bool ok = true;
    if (job == 0) {
        af_block block = {.cols = 1, .stride = 1};
        ok = af_audio_read(jobs->audio, &block.data, &block.rows, err) &&
             af_send(get_sink(node), block, err);
        *is_last = block.rows == 0;
    } else {
        af_matrix samples = jobs->first_nodes[jobs->parents[job]]->round_buffers[slot]->rows;
        for (size_t first = 0; ok && first < samples.rows; first += VALUES_PER_BLOCK)
            ok = node->methods->push(node->run,
                                     af_view_as_block(af_rows(samples, first, VALUES_PER_BLOCK)),
                                     get_sink(node), err);
    }
    node->current_buffer = NULL;
    return ok;
}

static bool feed_audio(af_audio *audio, node_run *runs, size_t node_count, af_monitor *monitor,
                       af_error *err) {
    bool is_pipelined = af_count_free_threads() > 1;
    for (size_t i = 1; i < node_count; i++)
        is_pipelined &= !runs[i].methods->uses_threads;
    AF_SCOPED af_arena arena = {0};
    audio_jobs jobs = {.audio = audio,
                       .first_nodes = af_alloc(&arena, node_count, sizeof(node_run *)),
                       .parents = af_alloc(&arena, node_count, sizeof(size_t))};
    if (!af_arena_ok(&arena, err)) return false;
    size_t job_count = 1;
    jobs.first_nodes[0] = runs;
    for (size_t job = 0; is_pipelined && job < job_count; job++) {
        node_run *node = jobs.first_nodes[job];
        const bool gives_samples = node->format.cols == 1 && node->format.rate >= AF_MIN_RATE;
        if (!gives_samples || !node->first_child) continue;
        node->round_buffers = af_alloc(&arena, AF_MAX_ROUNDS_AHEAD, sizeof(af_queue *));
        if (!af_arena_ok(&arena, err)) return false;
        for (size_t slot = 0; slot < AF_MAX_ROUNDS_AHEAD; slot++)
            if (!(node->round_buffers[slot] = af_queue_new(&arena, 1, err))) return false;
        for (node_run *child = node->first_child; child; child = child->sibling) {
            jobs.parents[job_count] = job;
            jobs.first_nodes[job_count++] = child;
        }
    }
    return af_run_schedule((af_schedule){job_count, jobs.parents, run_round, &jobs}, monitor, err);
}

bool af_graph_push(af_graph_stream *stream, af_matrix rows, af_monitor *monitor, af_error *err) {
    size_t rows_per_block = af_max(1, VALUES_PER_BLOCK / af_max(1, rows.cols));
    for (size_t first = 0; first < rows.rows; first += rows_per_block)
        if (!af_send(get_sink(stream->runs), af_view_as_block(af_rows(rows, first, rows_per_block)),
                     err) ||
            !af_monitor_advance(monitor, 0, err))
            return false;
    return true;
}

bool af_graph_run(af_graph graph, const af_input *input, af_tap *tap, void *context,
                  af_monitor *monitor, af_error *err) {
    AF_SCOPED af_arena arena = {0};
    /* A separate arena, because the decoder may allocate while the stages run on other threads. */
    AF_SCOPED af_arena decoder_arena = {0};
    af_audio *audio = NULL;
    if (input->path && !(audio = af_audio_open(&decoder_arena, input->path, err))) return false;
    const af_format format = audio ? (af_format){.cols = 1, .rate = af_audio_get_rate(audio)}
                                   : (af_format){input->rows.cols, input->rate, input->start};
    af_graph_stream *stream = af_graph_open(&arena, graph, format, tap, context, err);
    if (!stream) return false;

    const bool ok = audio ? feed_audio(audio, stream->runs, graph.count, monitor, err)
                          : af_graph_push(stream, input->rows, monitor, err);
    /* Also after a failure: a file that is rewritten while it is read looks damaged. */
    if (audio && input->expected_digest &&
        !af_audio_verify_digest(audio, input->expected_digest, err))
        return false;
    return ok && af_graph_finish(stream, err);
}
