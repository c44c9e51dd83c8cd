#include "features/descriptors/scratch.h"
#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT_BYTES = 64, ALIGNMENT_FLOATS = ALIGNMENT_BYTES / sizeof(float) };
static const size_t FFT_SIZES[AF_SCRATCH_FFT_COUNT] = {32, 256, 512};
enum { AUTOCORRELATION_FFT_SIZE = 2048 };

bool af_scratch_init(af_scratch *scratch, af_arena *arena, size_t capacity, af_error *err) {
    /* Not af_alloc, which would zero all of it: a short clip touches only a few pages. */
    *scratch = (af_scratch){.memory = aligned_alloc(ALIGNMENT_BYTES, capacity * sizeof(float)),
                            .capacity = capacity};
    if (!scratch->memory) return af_fail(err, "not enough memory");
    if (!af_arena_defer(arena, free, scratch->memory, err)) return false;
    for (size_t i = 0; i < AF_SCRATCH_FFT_COUNT; i++)
        if (!(scratch->complex_ffts[i] = af_fft_new_complex(arena, FFT_SIZES[i], err)))
            return false;
    scratch->autocorrelation_fft = af_fft_new_invertible(arena, AUTOCORRELATION_FFT_SIZE, err);
    return scratch->autocorrelation_fft != NULL;
}

af_fft *af_scratch_get_complex_fft(const af_scratch *scratch, size_t size) {
    size_t i = 0;
    while (i + 1 < AF_SCRATCH_FFT_COUNT && FFT_SIZES[i] != size)
        i++;
    assert(FFT_SIZES[i] == size);
    return scratch->complex_ffts[i];
}

af_matrix af_scratch_alloc(af_scratch *scratch, size_t rows, size_t cols) {
    af_matrix m = {scratch->memory + scratch->used, rows, cols};
    scratch->used += af_ceil_div(rows * cols, ALIGNMENT_FLOATS) * ALIGNMENT_FLOATS;
    assert(scratch->used <= scratch->capacity);
    return m;
}

af_matrix af_scratch_alloc_zeros(af_scratch *scratch, size_t rows, size_t cols) {
    af_matrix m = af_scratch_alloc(scratch, rows, cols);
    memset(m.data, 0, rows * cols * sizeof(float));
    return m;
}
