#include "features/descriptors/modulation_spectrum.h"
#include "base/vector.h"
#include "features/descriptors/matrix_ops.h"
#include <string.h>

/* Writes the windowed signals `real` and `imaginary` [length] to `frame`, interleaved. The window
 * sums to 1. */
AF_INLINE void fill_frame(const float *real, const float *imaginary, const float *hann,
                          size_t length, bool remove_mean, float *frame) {
    const float real_mean = remove_mean ? af_dot_lanes(real, hann, length) : 0;
    const float imaginary_mean = remove_mean ? af_dot_lanes(imaginary, hann, length) : 0;
#pragma omp simd
    for (size_t i = 0; i < length; i++) {
        frame[2 * i] = (real[i] - real_mean) * hann[i];
        frame[2 * i + 1] = (imaginary[i] - imaginary_mean) * hann[i];
    }
}

/* If Z is the transform of a + ib, then |A(k)|^2 + |B(k)|^2 = (|Z(k)|^2 + |Z(size - k)|^2) / 2. So
 * one complex FFT serves both parts of a pair. `power` has size + 1 values. */
AF_INLINE void add_magnitudes(const af_fft *fft, float scale, float *power, float *magnitudes) {
    const size_t size = fft->size;
    const float *z = fft->spectrum;
#pragma omp simd
    for (size_t k = 0; k < size; k++)
        power[k] = z[2 * k] * z[2 * k] + z[2 * k + 1] * z[2 * k + 1];
    power[size] = power[0];
    magnitudes[size / 2] += scale * sqrtf(power[size / 2]);
#pragma omp simd
    for (size_t k = 0; k < size / 2; k++)
        magnitudes[k] += scale * sqrtf(0.5F * (power[k] + power[size - k]));
}

AF_VECTORISED af_matrix af_compute_modulation_spectrum(af_scratch *scratch, af_matrix m,
                                                       af_modulation_settings settings) {
    const size_t size = settings.fft_size, length = af_min(size, m.rows);
    const size_t window_count = 1 + af_ceil_div(m.rows - length, size / 2);
    af_fft *fft = af_scratch_get_complex_fft(scratch, size);
    af_matrix out =
        af_scratch_alloc_zeros(scratch, settings.is_paired ? m.cols / 2 : m.cols, size / 2 + 1);
    const size_t checkpoint = scratch->used;
    const af_matrix signals = af_copy_transposed(scratch, m);
    const float *zeros = af_scratch_alloc_zeros(scratch, 1, length).data;
    float *hann = af_scratch_alloc(scratch, 1, length).data;
    float *power = af_scratch_alloc(scratch, 1, size + 1).data;
    for (size_t i = 0; i < length; i++)
        hann[i] = (1 - cosf((float)(2 * M_PI) * ((float)i + 0.5F) / (float)length)) / (float)length;
    memset(fft->frame, 0, 2 * size * sizeof(float));
    for (size_t j = 0; j < out.rows; j++)
        for (size_t window = 0; window < window_count; window++) {
            const size_t start = window * (m.rows - length) / af_max(1, window_count - 1);
            const float *imaginary =
                settings.is_paired ? af_row(signals, j + out.rows) + start : zeros;
            fill_frame(af_row(signals, j) + start, imaginary, hann, length, settings.remove_mean,
                       fft->frame);
            af_fft_forward(fft);
            add_magnitudes(fft, 1 / (float)window_count, power, af_row(out, j));
        }
    scratch->used = checkpoint;
    return out;
}
