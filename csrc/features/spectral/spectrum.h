/* The short-time power spectrum (STFT): audio -> [frames x size / 2 + 1], |X|^2 unscaled. Frame k
 * is centred on the sample nearest k * hop, with zero padding at both ends, so row times do not
 * drift when the hop is fractional. */
#pragma once
#include "stream/stage.h"

typedef enum { AF_HANN, AF_HAMMING, AF_BLACKMAN } af_taper;

/* Writes a periodic window function to weights [count]. */
void af_fill_taper(af_taper taper, size_t count, float *weights);
/* The same, in the arena. Check af_arena_ok before use. */
float *af_taper_new(af_arena *arena, af_taper taper, size_t count);

typedef struct {
    size_t window; /* The window length, in samples. */
    size_t size;   /* The FFT size; at least the window length. */
    double hop;    /* Samples; at least 1. */
    af_taper taper;
    bool is_unpadded;   /* Frame k starts at k * hop instead, and lies wholly within the audio. */
    size_t needed_bins; /* If not 0, the bins from this one on may be left at zero. */
} af_spectrum_settings;

af_stage af_spectrum_stage(af_arena *arena, af_spectrum_settings settings, af_error *err);
