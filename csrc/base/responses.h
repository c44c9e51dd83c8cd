/* Merges rows of ratings into responses. A response is one rater's curve for one track. */
#pragma once
#include "base/curves.h"

/* Responses, with their curves concatenated. */
typedef struct {
    af_curve curve;
    double *keys;
    size_t *lengths, count;
} af_responses;

/* Groups the listed rows of `input` by their keys [input rows], in order of first appearance; if
 * `keys` is NULL they form one group. Each group is reduced to one row per distinct time, in
 * ascending order, that holds the means at that time. NaNs are ignored, and a time or a group
 * without values is dropped. The groups are appended to `out`, which needs capacity for row_count
 * more rows and responses. `rows` is reordered. */
bool af_merge_responses(af_curve input, const double *keys, size_t *rows, size_t row_count,
                        af_responses *out, af_error *err);
