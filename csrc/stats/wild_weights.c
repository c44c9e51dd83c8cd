#include "stats/wild_weights.h"
#include "base/random.h"
#include "base/vector.h"

/* The tables of one pass over the resamples fit in the level 2 cache together. */
enum { RADEMACHER_GROUPS_PER_TABLE = 6, ROWS_PER_PASS = 768 };
enum { VECTORS_PER_ROW = AF_WILD_SUM_COLS / AF_LANES };
/* Each group in turn draws this many resamples' weights. */
enum { RESAMPLES_PER_DRAW = 128 };

/* The first two are Rademacher's. */
static const float POINTS[] = {-1, 1, -0.70710678F, 0.70710678F, -1.22474487F, 1.22474487F};

typedef struct {
    af_lanes vectors[VECTORS_PER_ROW];
} sum_row;

af_wild_weights af_draw_wild_weights(af_arena *arena, uint64_t seed, size_t group_count,
                                     size_t resample_count) {
    const bool is_rademacher = group_count >= AF_MIN_RADEMACHER_GROUPS;
    af_wild_weights weights = {.group_count = group_count,
                               .resample_count = resample_count,
                               .point_count = is_rademacher ? 2 : 6,
                               .groups_per_table = is_rademacher ? RADEMACHER_GROUPS_PER_TABLE : 2};
    weights.table_count = af_ceil_div(group_count, weights.groups_per_table);
    weights.codes = af_alloc(arena, weights.table_count,
                             af_count_wild_blocks(weights) * AF_WILD_BLOCK_RESAMPLES);
    af_random random = af_random_make_stream(seed, 0);
    for (size_t first = 0; weights.codes && first < resample_count; first += RESAMPLES_PER_DRAW)
        for (size_t group = 0; group < group_count; group++) {
            uint8_t *codes =
                weights.codes + first * weights.table_count + group / weights.groups_per_table;
            for (size_t i = 0; i < RESAMPLES_PER_DRAW; i++, codes += weights.table_count) {
                const size_t point = is_rademacher ? af_random_bits(&random) >> 63
                                                   : af_random_below(&random, weights.point_count);
                *codes = (uint8_t)(*codes * weights.point_count + point);
            }
        }
    return weights;
}

/* Row `code` of the table is the sum of its groups' values under the weights with that code. */
AF_INLINE void build_sum_table(af_wild_weights weights, size_t table_index, af_matrix values,
                               sum_row *table) {
    const size_t first_group = table_index * weights.groups_per_table;
    const size_t end_group = af_min(first_group + weights.groups_per_table, weights.group_count);
    table[0] = (sum_row){0};
    size_t row_count = 1;
    /* The last group is the least significant digit. Rows below row_count are overwritten last. */
    for (size_t group = end_group; group > first_group; group--) {
        const af_lanes *group_values = (const af_lanes *)af_row(values, group - 1);
        for (size_t point = weights.point_count; point-- > 0;)
            for (size_t row = 0; row < row_count; row++)
                for (size_t k = 0; k < VECTORS_PER_ROW; k++)
                    table[point * row_count + row].vectors[k] =
                        table[row].vectors[k] + POINTS[point] * group_values[k];
        row_count *= weights.point_count;
    }
}

AF_VECTORISED void af_sum_with_wild_weights(af_wild_weights weights, size_t block, af_matrix values,
                                            af_matrix sums) {
    _Alignas(64) sum_row tables[ROWS_PER_PASS];
    size_t table_rows = 1;
    for (size_t digit = 0; digit < weights.groups_per_table; digit++)
        table_rows *= weights.point_count;
    const size_t tables_per_pass = ROWS_PER_PASS / table_rows;
    for (size_t first = 0; first < weights.table_count; first += tables_per_pass) {
        const size_t table_count = af_min(tables_per_pass, weights.table_count - first);
        for (size_t t = 0; t < table_count; t++)
            build_sum_table(weights, first + t, values, tables + t * table_rows);
        const uint8_t *codes =
            weights.codes + block * AF_WILD_BLOCK_RESAMPLES * weights.table_count + first;
        for (size_t i = 0; i < AF_WILD_BLOCK_RESAMPLES; i++, codes += weights.table_count) {
            af_lanes *row = (af_lanes *)(sums.data + i * AF_WILD_SUM_COLS);
            af_lanes totals[VECTORS_PER_ROW] = {0};
            for (size_t k = 0; first > 0 && k < VECTORS_PER_ROW; k++)
                totals[k] = row[k];
            for (size_t t = 0; t < table_count; t++)
                for (size_t k = 0; k < VECTORS_PER_ROW; k++)
                    totals[k] += tables[t * table_rows + codes[t]].vectors[k];
            for (size_t k = 0; k < VECTORS_PER_ROW; k++)
                row[k] = totals[k];
        }
    }
}
