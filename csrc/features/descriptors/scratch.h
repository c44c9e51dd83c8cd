/* The scratch allocator of the descriptors: a bump allocator for matrices, with their FFT plans.
 * Allocation cannot fail, because the capacity is chosen for the longest segment. */
#pragma once
#include "base/matrix.h"
#include "dsp/fft.h"

enum { AF_SCRATCH_FFT_COUNT = 3 };

typedef struct {
    float *memory;
    size_t capacity; /* In floats. */
    size_t used;     /* Restore an earlier value to free everything allocated since. */
    af_fft *complex_ffts[AF_SCRATCH_FFT_COUNT];
    af_fft *autocorrelation_fft; /* Invertible, of 2,048 points. */
} af_scratch;

bool af_scratch_init(af_scratch *scratch, af_arena *arena, size_t capacity, af_error *err);
/* `size` is 32, 256 or 512. */
af_fft *af_scratch_get_complex_fft(const af_scratch *scratch, size_t size);

af_matrix af_scratch_alloc(af_scratch *scratch, size_t rows, size_t cols); /* Uninitialised. */
af_matrix af_scratch_alloc_zeros(af_scratch *scratch, size_t rows, size_t cols);
