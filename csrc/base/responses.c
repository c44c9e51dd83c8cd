#include "base/responses.h"
#include "base/groups.h"
#include "base/vector.h"
#include <string.h>

/* Writes the column means of the listed rows, ignoring NaNs. Returns false if all are NaN. */
AF_INLINE bool average_rows(af_dmatrix values, const size_t *rows, size_t count, double *means) {
    bool has_value = false;
    if (count == 1) {
        const double *row = af_drow(values, rows[0]);
        for (size_t j = 0; !has_value && j < values.cols; j++)
            has_value = !isnan(row[j]);
        memcpy(means, row, values.cols * sizeof *means);
        return has_value;
    }
    for (size_t j = 0; j < values.cols; j++) {
        double sum = 0;
        ptrdiff_t valid_count = 0;
        for (size_t k = 0; k < count; k++) {
            const double value = af_drow(values, rows[k])[j];
            sum += isnan(value) ? 0 : value;
            valid_count += !isnan(value);
        }
        means[j] = sum / (double)valid_count;
        has_value |= valid_count > 0;
    }
    return has_value;
}

static void append_response(af_curve input, double key, size_t *rows, size_t count,
                            af_responses *out) {
    const double *times = input.times;
    if (count > 1) af_sort_indices(times, rows, count);
    af_curve curve = out->curve;
    for (size_t from = 0, to = 0; to < count && !isnan(times[rows[to]]); from = to) {
        while (to < count && times[rows[to]] == times[rows[from]])
            to++;
        curve.times[curve.values.rows] = times[rows[from]];
        if (average_rows(input.values, rows + from, to - from,
                         af_drow(curve.values, curve.values.rows)))
            curve.values.rows++;
    }
    if (curve.values.rows == out->curve.values.rows) return;
    out->keys[out->count] = key;
    out->lengths[out->count++] = curve.values.rows - out->curve.values.rows;
    out->curve = curve;
}

/* Makes the rows with equal keys adjacent, and drops those whose key is NaN. */
static bool group_rows_by_key(const double *keys, size_t *rows, size_t *count, af_error *err) {
    AF_SCOPED af_arena arena = {0};
    const af_dmatrix scratch = af_dmatrix_new(&arena, 3, *count);
    size_t *lengths = af_alloc(&arena, *count, sizeof *lengths);
    uint32_t *slots = af_alloc(&arena, af_count_pair_slots(*count), sizeof *slots);
    if (!af_arena_ok(&arena, err)) return false;
    double *row_keys = af_drow(scratch, 0), *codes = af_drow(scratch, 1),
           *order = af_drow(scratch, 2);
    for (size_t i = 0; i < *count; i++)
        row_keys[i] = keys[rows[i]];
    const size_t key_count = af_encode_pairs(row_keys, row_keys, *count, slots, codes);
    *count = af_sort_by_code(codes, *count, key_count, order, lengths);
    size_t *grouped_rows = lengths;
    for (size_t i = 0; i < *count; i++)
        grouped_rows[i] = rows[(ptrdiff_t)order[i] - 1];
    memcpy(rows, grouped_rows, *count * sizeof *rows);
    return true;
}

bool af_merge_responses(af_curve input, const double *keys, size_t *rows, size_t row_count,
                        af_responses *out, af_error *err) {
    if (!keys) {
        append_response(input, 0, rows, row_count, out);
        return true;
    }
    bool is_grouped = true;
    for (size_t i = 0; i < row_count; i++)
        is_grouped &= keys[rows[i > 0 ? i - 1 : 0]] <= keys[rows[i]];
    if (!is_grouped && !group_rows_by_key(keys, rows, &row_count, err)) return false;
    for (size_t from = 0, to = 0; to < row_count; from = to) {
        while (to < row_count && keys[rows[to]] == keys[rows[from]])
            to++;
        append_response(input, keys[rows[from]], rows + from, to - from, out);
    }
    return true;
}
