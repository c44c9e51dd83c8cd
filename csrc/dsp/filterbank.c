#include "dsp/filterbank.h"
#include "base/shuffle.h"
#include "stream/rowwise.h"
#include <string.h>

enum { GROUP_SIZE = 4 };

typedef struct {
    size_t first, count;
    const float *weights;
} sparse_filter;

typedef struct {
    sparse_filter *filters;
    size_t count;
    size_t grouped_count; /* The first filters, which are applied in groups of GROUP_SIZE. */
} filterbank;

/* The sums of adjacent lanes: those of `a`, then those of `b`, within each half of the vector. */
#define ADD_PAIRS(a, b)                                                                            \
    (AF_SHUFFLE(a, b, 0, 2, 8, 10, 4, 6, 12, 14) + AF_SHUFFLE(a, b, 1, 3, 9, 11, 5, 7, 13, 15))

/* A narrow filter's horizontal sum costs more than its products, so four filters share one. */
AF_INLINE void apply_filter_group(const sparse_filter *filters, const float *spectrum, float *out) {
    af_lanes sums[GROUP_SIZE] = {0};
    for (size_t i = 0; i < filters->count; i += AF_LANES)
        for (size_t k = 0; k < GROUP_SIZE; k++)
            sums[k] += *(const af_lanes *)(filters[k].weights + i) *
                       *(const af_lanes *)(spectrum + filters[k].first + i);
    const af_lanes low = ADD_PAIRS(sums[0], sums[1]), high = ADD_PAIRS(sums[2], sums[3]);
    const af_lanes halves = ADD_PAIRS(low, high);
    for (size_t k = 0; k < GROUP_SIZE; k++)
        out[k] = halves[k] + halves[GROUP_SIZE + k];
}

AF_VECTORISED static void apply_filterbank(void *state, const float *spectrum, float *out) {
    const filterbank *bank = state;
    for (size_t i = 0; i < bank->grouped_count; i += GROUP_SIZE)
        apply_filter_group(bank->filters + i, spectrum, out + i);
    for (size_t i = bank->grouped_count; i < bank->count; i++) {
        const sparse_filter *filter = &bank->filters[i];
        out[i] = af_dot(filter->weights, spectrum + filter->first, filter->count);
    }
}

static bool trim_zero_weights(af_arena *arena, const float *weights, size_t bin_count,
                              sparse_filter *trimmed, af_error *err) {
    size_t first = 0, end = bin_count;
    while (first < end && weights[first] == 0)
        first++;
    while (end > first && weights[end - 1] == 0)
        end--;
    if (first == end)
        return af_fail(
            err, "a band contains none of the %zu FFT bins: use fewer bands or a longer window",
            bin_count);
    const size_t count = end - first;
    *trimmed =
        (sparse_filter){first, count, af_clone(arena, weights + first, count * sizeof(float), err)};
    return trimmed->weights != NULL;
}

/* Pads each group of filters with zero weights to one length, a multiple of AF_LANES, as long as
 * that fits in the spectrum. */
static bool group_filters(af_arena *arena, filterbank *bank, size_t bin_count, af_error *err) {
    for (; bank->grouped_count + GROUP_SIZE <= bank->count; bank->grouped_count += GROUP_SIZE) {
        sparse_filter *group = bank->filters + bank->grouped_count;
        size_t count = 0;
        for (size_t k = 0; k < GROUP_SIZE; k++)
            count = af_max(count, af_ceil_div(group[k].count, AF_LANES) * AF_LANES);
        if (count > bin_count) break;
        const af_matrix padded = af_matrix_new(arena, GROUP_SIZE, count);
        if (!af_arena_ok(arena, err)) return false;
        for (size_t k = 0; k < GROUP_SIZE; k++) {
            const size_t first = af_min(group[k].first, bin_count - count);
            memcpy(af_row(padded, k) + group[k].first - first, group[k].weights,
                   group[k].count * sizeof(float));
            group[k] = (sparse_filter){first, count, af_row(padded, k)};
        }
    }
    return true;
}

af_stage af_filterbank_stage(af_arena *arena, size_t band_count, size_t bin_count,
                             af_filter_shape shape, af_filter_weight_fn *compute_weight,
                             const void *context, af_error *err) {
    AF_SCOPED af_arena scratch = {0};
    float *weights = af_alloc(&scratch, bin_count, sizeof *weights);
    sparse_filter *trimmed = af_alloc(arena, band_count, sizeof *trimmed);
    if (!af_arena_ok(&scratch, err) || !af_arena_ok(arena, err)) return (af_stage){0};
    for (size_t i = 0; i < band_count; i++) {
        const bool is_ascending = shape == AF_ASCENDING_BANDS;
        memset(weights, 0, bin_count * sizeof *weights);
        for (size_t bin = is_ascending && i > 0 ? trimmed[i - 1].first : 0; bin < bin_count;
             bin++) {
            weights[bin] = (float)compute_weight(context, i, bin);
            if (is_ascending && bin > 0 && weights[bin] == 0 && weights[bin - 1] != 0) break;
        }
        if (!trim_zero_weights(arena, weights, bin_count, &trimmed[i], err)) return (af_stage){0};
    }
    filterbank bank = {.filters = trimmed, .count = band_count};
    if (!group_filters(arena, &bank, bin_count, err)) return (af_stage){0};
    return af_rowwise_stage(
        arena, (af_rowwise){bin_count, band_count, apply_filterbank, &bank, sizeof bank}, err);
}
