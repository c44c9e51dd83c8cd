/* The random weights of a wild bootstrap, and weighted sums under each resample. The weights take
 * few values, so the sums over a few groups are looked up in a table of all their combinations (the
 * method of Four Russians), which is several times faster than a matrix product. */
#pragma once
#include "base/matrix.h"
#include <stdint.h>

enum { AF_MIN_RADEMACHER_GROUPS = 12, AF_WILD_BLOCK_RESAMPLES = 2048, AF_WILD_SUM_COLS = 32 };

typedef struct {
    /* [resamples, padded to whole blocks, x tables]: the weights of a table's groups, as the digits
     * of a number in base point_count. */
    uint8_t *codes;
    size_t group_count, resample_count, point_count, groups_per_table, table_count;
} af_wild_weights;

/* Rademacher weights, or Webb's six-point weights if there are too few groups for many distinct
 * patterns of signs. Check af_arena_ok before use. */
af_wild_weights af_draw_wild_weights(af_arena *arena, uint64_t seed, size_t group_count,
                                     size_t resample_count);

static inline size_t af_count_wild_blocks(af_wild_weights weights) {
    return af_ceil_div(weights.resample_count, AF_WILD_BLOCK_RESAMPLES);
}

/* sums [AF_WILD_BLOCK_RESAMPLES x AF_WILD_SUM_COLS] = one block of resamples' weights times
 * values [groups x AF_WILD_SUM_COLS]. */
void af_sum_with_wild_weights(af_wild_weights weights, size_t block, af_matrix values,
                              af_matrix sums);
