#include "io/binary_numbers.h"
#include "base/parallel.h"
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK_COUNT = 4096, CHUNK_BYTES = 1 << 18 };

static float decode_float32(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float decode_float16(uint32_t bits) {
    const uint32_t magnitude_bits = bits & 0x7FFF, infinity_bits = 0x7C00;
    /* The product corrects the exponent's bias, for subnormal numbers too. */
    float magnitude = decode_float32(magnitude_bits << 13) * 0x1p112F;
    if (magnitude_bits >= infinity_bits)
        magnitude = magnitude_bits == infinity_bits ? INFINITY : NAN;
    return copysignf(magnitude, decode_float32(bits << 16));
}

/* `bits` holds the number in its low `type.size` bytes. */
static double decode_number(uint64_t bits, af_number_type type) {
    if (type.kind == 'u') return (double)bits;
    if (type.kind == 'i') {
        const uint64_t sign_bit = UINT64_C(1) << (8 * type.size - 1);
        return (double)(int64_t)((bits ^ sign_bit) - sign_bit);
    }
    if (type.size == 2) return decode_float16((uint32_t)bits);
    if (type.size == 4) return decode_float32((uint32_t)bits);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

typedef struct {
    int descriptor;
    off_t offset;
    char *destination;
    size_t size;
    atomic_bool has_failed;
} read_job;

static void read_chunk(void *context, size_t chunk) {
    read_job *job = context;
    const size_t end = af_min((chunk + 1) * CHUNK_BYTES, job->size);
    for (size_t start = chunk * CHUNK_BYTES; start < end && !job->has_failed;) {
        const ssize_t length = pread(job->descriptor, job->destination + start, end - start,
                                     job->offset + (off_t)start);
        if (length > 0)
            start += (size_t)length;
        else
            job->has_failed = true;
    }
}

/* As fread, but all threads share the copying and the page faults. */
static bool read_in_parallel(FILE *file, void *destination, size_t size) {
    read_job job = {fileno(file), ftello(file), destination, size, false};
    af_parallel_for(af_ceil_div(size, CHUNK_BYTES), read_chunk, &job);
    return !job.has_failed && fseeko(file, (off_t)size, SEEK_CUR) == 0;
}

bool af_read_binary_numbers(FILE *file, af_number_type type, const af_array *out) {
    const size_t count = af_array_count(out), unused_bits = 64 - 8 * type.size;
    if (type.kind == 'f' && type.size == af_dtype_size(out->dtype) && !type.is_big_endian)
        return read_in_parallel(file, out->data, af_array_bytes(out));
    unsigned char block[BLOCK_COUNT * sizeof(uint64_t)] = {0};
    for (size_t first = 0; first < count; first += BLOCK_COUNT) {
        const size_t block_count = af_min(BLOCK_COUNT, count - first);
        if (fread(block, type.size, block_count, file) != block_count) return false;
        for (size_t i = 0; i < block_count; i++) {
            uint64_t bits;
            memcpy(&bits, block + i * type.size, sizeof bits);
            bits = type.is_big_endian ? __builtin_bswap64(bits) : bits << unused_bits;
            af_array_set(out, first + i, decode_number(bits >> unused_bits, type));
        }
    }
    return true;
}
