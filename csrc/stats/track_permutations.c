#include "stats/track_permutations.h"
#include "base/groups.h"
#include "base/parallel.h"
#include "base/random.h"
#include "stats/information.h"

typedef struct {
    const double *values;
    size_t *order;
    af_prefix_sums *prefix_sums;
} prepared_tracks;

typedef struct {
    prepared_tracks predicted, observed;
    af_offsets tracks, blocks;
    uint64_t seed;
    af_permutation_scores out;
} permutation_job;

static prepared_tracks allocate_tracks(af_arena *arena, const double *values, size_t rows) {
    return (prepared_tracks){values, af_alloc(arena, rows, sizeof(size_t)),
                             af_alloc(arena, rows, sizeof(af_prefix_sums))};
}

static af_variable get_track(prepared_tracks all, af_offsets tracks, size_t track) {
    const size_t first = tracks.first[track];
    return (af_variable){all.values + first, all.order + first,
                         af_get_segment_length(tracks, track), all.prefix_sums + first};
}

static void prepare_track(void *context, size_t track) {
    const permutation_job *job = context;
    const size_t first = job->tracks.first[track],
                 length = af_get_segment_length(job->tracks, track);
    af_compute_prefix_sums(job->predicted.values + first, length,
                           job->predicted.prefix_sums + first);
    af_compute_prefix_sums(job->observed.values + first, length, job->observed.prefix_sums + first);
    if (job->out.information.rows == 0) return;
    af_argsort(job->predicted.values + first, length, job->predicted.order + first);
    af_argsort(job->observed.values + first, length, job->observed.order + first);
}

/* Permuted tracks are visited in random order, which the hardware prefetcher cannot follow. */
static void prefetch_pair(af_variable predicted, af_variable observed) {
    enum { VALUES_PER_CACHE_LINE = 8, MAX_VALUES = 128 };
    const size_t count = af_min(predicted.count, observed.count);
    for (size_t i = 0; i < af_min(count, MAX_VALUES); i += VALUES_PER_CACHE_LINE)
        __builtin_prefetch(predicted.values + i);
    __builtin_prefetch(predicted.prefix_sums + count - 1);
    __builtin_prefetch(observed.prefix_sums + count - 1);
}

static bool score_permutation(void *context, size_t row, af_error *err) {
    const permutation_job *job = context;
    AF_SCOPED af_arena arena = {0};
    size_t *permutation = af_alloc(&arena, job->tracks.count, sizeof *permutation);
    af_information_workspace *workspace =
        af_information_workspace_new(&arena, af_find_max_segment_length(job->tracks), err);
    if (!workspace) return false;
    af_random random = af_random_make_stream(job->seed, row);
    for (size_t block = 0; block < job->blocks.count; block++) {
        const size_t first = job->blocks.first[block],
                     count = af_get_segment_length(job->blocks, block);
        af_random_permutation(&random, permutation + first, count);
        for (size_t i = first; i < first + count; i++)
            permutation[i] += first;
    }
    for (size_t i = 0; i < job->tracks.count; i++) {
        const size_t later = af_min(i + 2, job->tracks.count - 1);
        prefetch_pair(get_track(job->predicted, job->tracks, permutation[later]),
                      get_track(job->observed, job->tracks, later));
        const size_t source = row ? permutation[i] : i;
        const af_variable predicted = get_track(job->predicted, job->tracks, source),
                          observed = get_track(job->observed, job->tracks, i);
        af_drow(job->out.is_fixed_point, row)[i] = source == i;
        af_drow(job->out.r, row)[i] = af_compute_correlation(predicted, observed, 0);
        if (job->out.information.rows)
            af_drow(job->out.information, row)[i] =
                af_estimate_mutual_information(workspace, predicted, observed);
    }
    return true;
}

bool af_score_track_permutations(const double *predicted, const double *observed, af_offsets tracks,
                                 af_offsets blocks, uint64_t seed, af_permutation_scores out,
                                 af_monitor *monitor, af_error *err) {
    AF_SCOPED af_arena arena = {0};
    const size_t rows = tracks.first[tracks.count];
    permutation_job job = {allocate_tracks(&arena, predicted, rows),
                           allocate_tracks(&arena, observed, rows),
                           tracks,
                           blocks,
                           seed,
                           out};
    if (!af_arena_ok(&arena, err)) return false;
    af_parallel_for(tracks.count, prepare_track, &job);
    af_monitor_expect(monitor, out.r.rows);
    return af_parallel_try(out.r.rows, score_permutation, &job, monitor, err);
}
