#include "stats/split_half.h"
#include "base/groups.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/vector.h"
#include "stats/information.h"

typedef struct {
    af_annotation_matrix matrix;
    af_dmatrix r;
} split_job;

/* totals [units x 2 * targets] holds each unit's sums, followed by its counts. */
AF_INLINE void add_annotation(af_annotation_matrix matrix, size_t annotation, af_dmatrix totals) {
    const size_t target_count = matrix.values.cols;
    for (size_t row = matrix.annotations.first[annotation];
         row < matrix.annotations.first[annotation + 1]; row++) {
        if (isnan(matrix.units[row])) continue;
        const double *values = af_drow(matrix.values, row);
        double *sums = af_drow(totals, (size_t)matrix.units[row] - 1);
#pragma omp simd
        for (size_t j = 0; j < target_count; j++) {
            sums[j] += isnan(values[j]) ? 0 : values[j];
            sums[target_count + j] += isnan(values[j]) ? 0 : 1;
        }
    }
}

AF_VECTORISED static bool correlate_halves(void *context, size_t index, af_error *err) {
    const split_job *job = context;
    const af_annotation_matrix matrix = job->matrix;
    const size_t target_count = matrix.values.cols, units = matrix.unit_count;
    AF_SCOPED af_arena arena = {0};
    const af_dmatrix draws = af_dmatrix_new(&arena, 2, af_find_max_segment_length(matrix.tracks)),
                     means = af_dmatrix_new(&arena, 2, units),
                     totals[2] = {af_dmatrix_new(&arena, units, 2 * target_count),
                                  af_dmatrix_new(&arena, units, 2 * target_count)};
    if (!af_arena_ok(&arena, err)) return false;
    for (size_t track = 0; track < matrix.tracks.count; track++) {
        const size_t first = matrix.tracks.first[track],
                     count = af_get_segment_length(matrix.tracks, track);
        double *keys = af_drow(draws, 0), *reordered = af_drow(draws, 1);
        for (size_t i = 0; i < count; i++) {
            af_random random = af_random_make_stream((uint64_t)matrix.seeds[first + i], index);
            keys[i] = reordered[i] = af_random_uniform(&random);
        }
        const double median = af_select_quantile(reordered, count, 0.5);
        for (size_t i = 0; i < count; i++)
            add_annotation(matrix, first + i, totals[keys[i] < median]);
    }
    for (size_t j = 0; j < target_count; j++) {
        for (size_t half = 0; half < 2; half++)
            for (size_t unit = 0; unit < units; unit++)
                af_drow(means, half)[unit] =
                    af_drow(totals[half], unit)[j] / af_drow(totals[half], unit)[target_count + j];
        af_drow(job->r, index)[j] =
            af_compute_correlation((af_variable){.values = af_drow(means, 0), .count = units},
                                   (af_variable){.values = af_drow(means, 1), .count = units}, NAN);
    }
    return true;
}

bool af_compute_split_half(af_annotation_matrix matrix, af_dmatrix r, af_monitor *monitor,
                           af_error *err) {
    af_monitor_expect(monitor, r.rows);
    return af_parallel_try(r.rows, correlate_halves, &(split_job){matrix, r}, monitor, err);
}
