/* A most-significant-digit radix sort of integer keys, whose digits adapt to the keys' range. */
#include "base/sort.h"
#include "base/parallel.h"
#include "base/vector.h"
#include <string.h>

enum { MAX_INSERTION_COUNT = 16, MAX_DIGIT_BITS = 14, BLOCK_COUNT = 512 };

/* An integer that orders as its value does. A float32 is in the upper half. */
typedef int64_t sort_key;

AF_INLINE sort_key select_min(sort_key a, sort_key b) { return a < b ? a : b; }
AF_INLINE sort_key select_max(sort_key a, sort_key b) { return a < b ? b : a; }
static int count_bits(uint64_t value) { return 64 - __builtin_clzll(value | 1); }

/* Converts between sign-magnitude and two's complement order, in either direction. */
AF_INLINE int64_t invert_if_negative(int64_t bits) { return bits < 0 ? bits ^ INT64_MAX : bits; }

/* Only integer operations touch the values, because worker threads flush subnormals to zero. If
 * `merges_zeros`, -0 gets the key of 0. */
AF_INLINE sort_key encode_key(const af_array *a, size_t index, bool merges_zeros) {
    int64_t bits, infinity_bits = INT64_C(0x7FF) << 52;
    if (a->dtype == AF_FLOAT32) {
        uint32_t float_bits;
        memcpy(&float_bits, (const float *)a->data + index, sizeof float_bits);
        bits = (int64_t)((uint64_t)float_bits << 32);
        infinity_bits = INT64_C(0xFF) << 55;
    } else {
        memcpy(&bits, (const double *)a->data + index, sizeof bits);
    }
    const sort_key key = invert_if_negative(bits) + (merges_zeros & (bits == INT64_MIN));
    return (bits & INT64_MAX) > infinity_bits ? INT64_MAX : key;
}

AF_VECTORISED static void encode_keys(af_array a, size_t first, size_t count, bool merges_zeros,
                                      sort_key *restrict keys) {
    if (a.dtype == AF_FLOAT32) /* A separate loop for each type is vectorised. */
        for (size_t i = 0; i < count; i++)
            keys[i] = encode_key(&a, first + i, merges_zeros);
    else
        for (size_t i = 0; i < count; i++)
            keys[i] = encode_key(&a, first + i, merges_zeros);
}

/* `keys` may be the memory of the float64 elements that are written. */
AF_VECTORISED static void decode_keys(const sort_key *keys, size_t count, af_array out,
                                      size_t first) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        const int64_t bits = invert_if_negative(keys[i]);
        const uint32_t float_bits = (uint32_t)((uint64_t)bits >> 32);
        if (out.dtype == AF_FLOAT32)
            memcpy((float *)out.data + first + i, &float_bits, sizeof float_bits);
        else
            memcpy((double *)out.data + first + i, &bits, sizeof bits);
    }
}

/* A key's digit is (key - min) >> shift, which is less than bucket_count. */
typedef struct {
    sort_key min, max;
    int shift;
    size_t bucket_count;
} digit_scale;

AF_INLINE size_t compute_digit(digit_scale scale, sort_key key) {
    return ((uint64_t)key - (uint64_t)scale.min) >> scale.shift;
}

AF_INLINE digit_scale fit_digit_scale(const sort_key *keys, size_t count, int digit_bits) {
    sort_key min = INT64_MAX, max = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        min = select_min(min, keys[i]);
        max = select_max(max, keys[i]);
    }
    const int range_bits = count_bits((uint64_t)max - (uint64_t)min);
    digit_scale scale = {min, max, range_bits > digit_bits ? range_bits - digit_bits : 0, 0};
    scale.bucket_count = compute_digit(scale, max) + 1;
    return scale;
}

/* The next two loops load a group of digits before they store anything. Where speculative store
 * bypass is disabled, as in many virtual machines, a load waits for every earlier store's address.
 */
enum { GROUP_LENGTH = 8 };

AF_INLINE void count_digits(const uint32_t *digits, size_t count, uint32_t *lengths) {
    size_t i = 0;
    for (; i + GROUP_LENGTH <= count; i += GROUP_LENGTH) {
        size_t group[GROUP_LENGTH];
        for (size_t k = 0; k < GROUP_LENGTH; k++)
            group[k] = digits[i + k];
        for (size_t k = 0; k < GROUP_LENGTH; k++)
            lengths[group[k]]++;
    }
    for (; i < count; i++)
        lengths[digits[i]]++;
}

/* Appends each key to the bucket of its digit. */
AF_INLINE void scatter_keys(const sort_key *keys, const uint32_t *digits, size_t count,
                            uint32_t *offsets, sort_key *out) {
    size_t i = 0;
    for (; i + GROUP_LENGTH <= count; i += GROUP_LENGTH) {
        size_t group[GROUP_LENGTH];
        for (size_t k = 0; k < GROUP_LENGTH; k++)
            group[k] = digits[i + k];
        for (size_t k = 0; k < GROUP_LENGTH; k++)
            group[k] = offsets[group[k]]++;
        for (size_t k = 0; k < GROUP_LENGTH; k++)
            out[group[k]] = keys[i + k];
    }
    for (; i < count; i++)
        out[offsets[digits[i]]++] = keys[i];
}

/* Scatters the keys to `out`, or if that is NULL, counts their digits. */
AF_INLINE void distribute_keys(digit_scale scale, const sort_key *keys, size_t count,
                               uint32_t *offsets, sort_key *out) {
    uint32_t digits[BLOCK_COUNT];
    for (size_t first = 0; first < count; first += BLOCK_COUNT) {
        const size_t length = af_min(BLOCK_COUNT, count - first);
        for (size_t i = 0; i < length; i++)
            digits[i] = (uint32_t)compute_digit(scale, keys[first + i]);
        if (out)
            scatter_keys(keys + first, digits, length, offsets, out);
        else
            count_digits(digits, length, offsets);
    }
}

/* An insertion sort from `input` to `keys`. A branch-free pass with a window of four keys does most
 * of the work first, which avoids most branch mispredictions. */
AF_INLINE void sort_by_insertion(const sort_key *input, sort_key *keys, size_t count) {
    sort_key window[3] = {INT64_MIN, INT64_MIN, INT64_MIN}; /* The highest keys so far, sorted. */
    for (size_t i = 0; i < count; i++) {
        const sort_key key = input[i];
        keys[i < 3 ? 0 : i - 3] = select_min(window[0], key);
        window[0] = select_max(window[0], select_min(window[1], key));
        window[1] = select_max(window[1], select_min(window[2], key));
        window[2] = select_max(window[2], key);
    }
    for (size_t k = 0; k < 3; k++)
        if (count + k >= 3) keys[count + k - 3] = window[k];
    for (size_t i = 1; i < count; i++) {
        const sort_key key = keys[i];
        if (keys[i - 1] <= key) continue;
        size_t j = i;
        for (; j > 0 && keys[j - 1] > key; j--)
            keys[j] = keys[j - 1];
        keys[j] = key;
    }
}

/* Each level removes at least 5 bits from the range of the keys, which bounds the recursion. */
// NOLINTNEXTLINE(misc-no-recursion)
AF_VECTORISED static void sort_keys(sort_key *keys, sort_key *scratch, size_t count) {
    if (count <= MAX_INSERTION_COUNT) {
        sort_by_insertion(keys, keys, count);
        return;
    }
    const digit_scale scale =
        fit_digit_scale(keys, count, (int)af_min(MAX_DIGIT_BITS, (size_t)count_bits(count)));
    if (scale.min == scale.max) return;
    uint32_t offsets[1 << MAX_DIGIT_BITS], total = 0, combined_lengths = 0;
    memset(offsets, 0, scale.bucket_count * sizeof *offsets);
    distribute_keys(scale, keys, count, offsets, NULL);
    for (size_t bucket = 0; bucket < scale.bucket_count; bucket++) {
        const uint32_t length = offsets[bucket];
        offsets[bucket] = total;
        total += length;
        combined_lengths |= length;
    }
    distribute_keys(scale, keys, count, offsets, scratch);
    if (combined_lengths > MAX_INSERTION_COUNT)
        for (size_t bucket = 0, first = 0; bucket < scale.bucket_count; first = offsets[bucket++])
            if (offsets[bucket] - first > MAX_INSERTION_COUNT)
                sort_keys(scratch + first, keys, offsets[bucket] - first);
    sort_by_insertion(scratch, keys, count);
}

/* One row. To sort indices, a key's lowest index_bits bits are replaced by its element's index. */
typedef struct {
    af_array a, out;
    int index_bits; /* 0 to sort values. */
} row_sort;

AF_INLINE sort_key get_index_mask(const row_sort *row) {
    return (INT64_C(1) << row->index_bits) - 1;
}

AF_INLINE sort_key insert_index(sort_key key, size_t index, sort_key index_mask) {
    return (key & ~index_mask) | ((sort_key)index & index_mask);
}

/* Sorts keys, and writes their values or indices to the output from `first` on. */
static void sort_into_output(const row_sort *row, sort_key *keys, sort_key *scratch, size_t first,
                             size_t count) {
    sort_keys(keys, scratch, count);
    if (row->index_bits == 0) {
        decode_keys(keys, count, row->out, first);
        return;
    }
    const sort_key mask = get_index_mask(row);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && (keys[end] & ~mask) == (keys[start] & ~mask))
            end++;
        if (end - start > 1) { /* The bits that the index replaced decide the order. */
            for (size_t i = start; i < end; i++) {
                const sort_key index = keys[i] & mask;
                const sort_key low_bits = encode_key(&row->a, (size_t)index, true) & mask;
                keys[i] = low_bits << row->index_bits | index;
            }
            sort_keys(keys + start, scratch, end - start);
        }
        for (size_t i = start; i < end; i++) {
            const double index = (double)((keys[i] & mask) + 1);
            memcpy((double *)row->out.data + first + i, &index, sizeof index);
        }
    }
}

/* A long row is distributed into buckets in parallel chunks, and its buckets are then sorted in
 * parallel. */
enum { MAX_CHUNK_COUNT = 16, MIN_LONG_ROW_LENGTH = 1 << 14 };

typedef struct {
    row_sort row;
    digit_scale scale; /* Of a sample: keys beyond its range go to the first or last bucket. */
    size_t chunk_count;
    uint32_t *offsets; /* [chunk_count x bucket_count] */
    sort_key *keys;    /* NULL while the buckets' lengths are counted. */
} partition_job;

AF_VECTORISED static void distribute_chunk(void *context, size_t chunk) {
    const partition_job job = *(const partition_job *)context;
    const size_t end = job.row.a.cols * (chunk + 1) / job.chunk_count;
    const sort_key mask = get_index_mask(&job.row);
    uint32_t *offsets = job.offsets + chunk * job.scale.bucket_count, digits[BLOCK_COUNT];
    sort_key block[BLOCK_COUNT];
    for (size_t first = job.row.a.cols * chunk / job.chunk_count; first < end;
         first += BLOCK_COUNT) {
        const size_t count = af_min(BLOCK_COUNT, end - first);
        encode_keys(job.row.a, first, count, mask != 0, block);
        for (size_t i = 0; i < count; i++) {
            const sort_key clamped = select_min(select_max(block[i], job.scale.min), job.scale.max);
            digits[i] = (uint32_t)compute_digit(job.scale, clamped);
        }
        for (size_t i = 0; job.keys && mask && i < count; i++)
            block[i] = insert_index(block[i], first + i, mask);
        if (job.keys)
            scatter_keys(block, digits, count, offsets, job.keys);
        else
            count_digits(digits, count, offsets);
    }
}

/* Sorts the buckets that start in one of BUCKET_TASK_COUNT equal ranges of the output. */
enum { BUCKET_TASK_COUNT = 16 };
static bool sort_buckets(void *context, size_t task, af_error *err) {
    const partition_job *job = context;
    const uint32_t *ends = job->offsets + (job->chunk_count - 1) * job->scale.bucket_count;
    const size_t range_start = job->row.a.cols * task / BUCKET_TASK_COUNT,
                 range_end = job->row.a.cols * (task + 1) / BUCKET_TASK_COUNT;
    size_t first_bucket = 0, start = 0, max_length = 0;
    for (size_t step = job->scale.bucket_count; range_start > 0 && step > 0; step /= 2)
        while (first_bucket + step <= job->scale.bucket_count &&
               ends[first_bucket + step - 1] < range_start)
            first_bucket += step;
    if (range_start > 0) start = ends[first_bucket++];
    for (size_t bucket = first_bucket, first = start; first < range_end; first = ends[bucket++])
        max_length = af_max(max_length, ends[bucket] - first);
    AF_SCOPED af_arena arena = {0};
    sort_key *scratch = af_alloc(&arena, max_length, sizeof *scratch);
    if (!af_arena_ok(&arena, err)) return false;
    for (size_t bucket = first_bucket, first = start; first < range_end; first = ends[bucket++])
        if (ends[bucket] > first)
            sort_into_output(&job->row, job->keys + first, scratch, first, ends[bucket] - first);
    return true;
}

static bool sort_long_row(row_sort row, af_monitor *monitor, af_error *err) {
    enum { SAMPLE_COUNT = 256, MAX_PARTITION_BITS = 16, LOG2_KEYS_PER_BUCKET = 4 };
    const size_t count = row.a.cols;
    sort_key sample[SAMPLE_COUNT];
    for (size_t i = 0; i < SAMPLE_COUNT; i++)
        sample[i] = encode_key(&row.a, i * count / SAMPLE_COUNT, true);
    const size_t digit_bits =
        af_min(MAX_PARTITION_BITS, (size_t)count_bits(count) - LOG2_KEYS_PER_BUCKET);
    /* The sorted order is unique, so the number of chunks cannot change the result. */
    partition_job job = {.row = row,
                         .scale = fit_digit_scale(sample, SAMPLE_COUNT, (int)digit_bits),
                         .chunk_count = af_min(af_count_free_threads(), MAX_CHUNK_COUNT)};
    AF_SCOPED af_arena arena = {0};
    job.offsets = af_alloc(&arena, job.chunk_count * job.scale.bucket_count, sizeof *job.offsets);
    sort_key *keys =
        row.out.dtype == AF_FLOAT64 ? row.out.data : af_alloc(&arena, count, sizeof *keys);
    if (!af_arena_ok(&arena, err)) return false;
    af_parallel_for(job.chunk_count, distribute_chunk, &job);
    uint32_t total = 0;
    for (size_t bucket = 0; bucket < job.scale.bucket_count; bucket++)
        for (size_t chunk = 0; chunk < job.chunk_count; chunk++) {
            uint32_t *offset = job.offsets + chunk * job.scale.bucket_count + bucket;
            const uint32_t length = *offset;
            *offset = total;
            total += length;
        }
    job.keys = keys;
    af_parallel_for(job.chunk_count, distribute_chunk, &job);
    return af_parallel_try(BUCKET_TASK_COUNT, sort_buckets, &job, monitor, err);
}

static af_array get_row(af_array a, size_t row) {
    return (af_array){(char *)a.data + row * a.cols * af_dtype_size(a.dtype), 1, a.cols, a.dtype,
                      true};
}

static row_sort select_row(const row_sort *all, size_t row) {
    return (row_sort){get_row(all->a, row), get_row(all->out, row), all->index_bits};
}

static bool sort_short_rows(void *context, size_t task, af_error *err) {
    const row_sort *all = context;
    const size_t count = all->a.cols, row_count = af_get_rows_per_task(count);
    AF_SCOPED af_arena arena = {0};
    sort_key *keys = af_alloc(&arena, 2 * count, sizeof *keys);
    if (!af_arena_ok(&arena, err)) return false;
    for (size_t i = task * row_count; i < af_min((task + 1) * row_count, all->a.rows); i++) {
        const row_sort row = select_row(all, i);
        encode_keys(row.a, 0, count, row.index_bits > 0, keys);
        for (size_t j = 0; j < count; j++)
            keys[j] = insert_index(keys[j], j, get_index_mask(&row));
        sort_into_output(&row, keys, keys + count, 0, count);
    }
    return true;
}

bool af_sort_rows(const af_array *a, const af_array *out, bool writes_indices, af_monitor *monitor,
                  af_error *err) {
    row_sort all = {*a, *out, writes_indices ? count_bits(a->cols) : 0};
    if (a->cols < MIN_LONG_ROW_LENGTH)
        return af_parallel_try(af_ceil_div(a->rows, af_get_rows_per_task(a->cols)), sort_short_rows,
                               &all, monitor, err);
    for (size_t row = 0; row < a->rows; row++)
        if (!sort_long_row(select_row(&all, row), monitor, err)) return false;
    return true;
}
