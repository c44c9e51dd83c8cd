/* The discrete Fourier transform, through FFTW. Neither direction is normalised. */
#pragma once
#include "base/arena.h"

typedef struct {
    size_t size, bins;
    size_t needed_bins; /* af_fft_power may skip the bins from this one on. At first, `bins`. */
    float *frame;       /* [size], zeroed at first and left unchanged by the forward transform. */
    float *spectrum;    /* [bins] pairs of real and imaginary parts. */
    void *plan, *inverse_plan;
    float *cosines, *sines; /* Twiddle factors, if the plan is a complex FFT of half the size. */
} af_fft;

/* Supports only af_fft_power. Any thread may create one; one thread at a time may use it. */
af_fft *af_fft_new(af_arena *arena, size_t size, af_error *err);
/* Supports every function below. */
af_fft *af_fft_new_invertible(af_arena *arena, size_t size, af_error *err);
/* Supports only af_fft_forward. Its frame is complex too: `size` pairs, which give `size` bins. */
af_fft *af_fft_new_complex(af_arena *arena, size_t size, af_error *err);
void af_fft_forward(af_fft *fft);
/* From fft->spectrum, which it overwrites, to fft->frame. */
void af_fft_inverse(af_fft *fft);
/* Transforms fft->frame, and writes |X|^2 to power [bins]. */
void af_fft_power(af_fft *fft, float *power);
/* Like af_fft_power, then replaces fft->frame with its circular autocorrelation. */
void af_fft_autocorrelate(af_fft *fft, float *power);
