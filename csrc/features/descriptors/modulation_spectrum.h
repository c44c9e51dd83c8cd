/* The modulation spectrum: the Fourier transform over time of each band of a spectrogram. */
#pragma once
#include "features/descriptors/scratch.h"

typedef struct {
    size_t fft_size;  /* Also the window length in rows, if there are that many. */
    bool is_paired;   /* Columns j and j + cols / 2 are the two parts of one complex signal. */
    bool remove_mean; /* From each window. */
} af_modulation_settings;

/* Each column's magnitude spectrum over time, averaged over half-overlapping Hann windows:
 * [m.cols x fft_size / 2 + 1]. With `is_paired`, it has half as many rows. */
af_matrix af_compute_modulation_spectrum(af_scratch *scratch, af_matrix m,
                                         af_modulation_settings settings);
