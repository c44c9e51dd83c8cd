/* A tree of stages, whose input is an audio file (decoded once), a matrix or a live stream. */
#pragma once
#include "base/monitor.h"
#include "stream/stage.h"

/* Node 0 is the input and has no stage. Every other node comes after its parent. */
typedef struct {
    af_stage stage;
    size_t parent;
} af_node;

typedef struct {
    const af_node *nodes;
    size_t count;
} af_graph;

typedef struct {
    const char *path;            /* An audio file, or NULL to read `rows`. */
    const char *expected_digest; /* If not NULL, the run fails unless the file has this digest. */
    af_matrix rows;
    double rate, start; /* Of `rows`. */
} af_input;

/* Called with each node's format before streaming starts. Sets *sink to receive that node's
 * rows. */
typedef bool af_tap(void *context, size_t node, af_format format, af_sink *sink, af_error *err);

/* The state of a graph on one input. After a failure, or af_graph_finish, it must not be used. */
typedef struct af_graph_stream af_graph_stream;

/* Starts every stage, for an input of `format`. The arena owns the result, and the stages must
 * outlive it. Returns NULL and fills err on failure. */
af_graph_stream *af_graph_open(af_arena *arena, af_graph graph, af_format format, af_tap *tap,
                               void *context, af_error *err);
/* Passes the next rows, of the input's width, through the stages on the calling thread. */
bool af_graph_push(af_graph_stream *stream, af_matrix rows, af_monitor *monitor, af_error *err);
/* Ends the input, so that the stages send the rows that they still hold. The sinks of two nodes may
 * be called concurrently. */
bool af_graph_finish(af_graph_stream *stream, af_error *err);

/* Opens the graph, pushes one whole input and finishes. If threads are free, decoding, resampling
 * and analysis run in parallel, so the sinks of two nodes may be called concurrently. */
bool af_graph_run(af_graph graph, const af_input *input, af_tap *tap, void *context,
                  af_monitor *monitor, af_error *err);
