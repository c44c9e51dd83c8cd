/* Descriptor groups of amplitude modulation, onsets and periodicity. Lags are in 10 ms subframes.
 */
#include "base/vector.h"
#include "features/descriptors/groups.h"
#include "features/descriptors/modulation_spectrum.h"
#include <string.h>

enum { LAG_COUNT = 400, MIN_BEAT_LAG = 20, BEAT_LAG_COUNT = LAG_COUNT - MIN_BEAT_LAG };

/* The modulation spectrum of seven bands from 0.2 to 39 Hz, relative to each band's mean. */
static float *compute_modulation(const af_segment *segment, float *out) {
    af_scratch *scratch = segment->scratch;
    af_matrix bands =
        af_bin_cols(scratch, segment->mel, AF_BINS(0, 3, 8, 16, 26, 38, 52, AF_MEL_BANDS));
    const float *mean = af_compute_col_means(scratch, af_apply_power(bands, AF_LOUDNESS_EXPONENT));
    af_matrix spectra = af_compute_modulation_spectrum(
        scratch, bands, (af_modulation_settings){.fft_size = 512, .remove_mean = true});
    af_matrix binned =
        af_bin_cols(scratch, spectra, AF_BINS(1, 2, 3, 5, 7, 10, 14, 21, 30, 44, 64, 94, 137, 200));
    for (size_t band = 0; band < binned.rows; band++)
        for (size_t k = 0; k < binned.cols; k++)
            *out++ = af_compute_safe_log(af_row(binned, band)[k] / (mean[band] + 1e-3F));
    return out;
}

/* The spectro-temporal modulation spectrum: the 2-D Fourier magnitude of 2.56 s of log-mel spectra,
 * by temporal modulation frequency and by scale (cycles across the mel bands). */
static float *compute_spectrotemporal_modulation(const af_segment *segment, float *out) {
    af_scratch *scratch = segment->scratch;
    af_matrix basis = af_make_fourier_basis(scratch, AF_MEL_BANDS, 0, AF_MEL_BANDS / 2);
    af_matrix spectra = af_compute_modulation_spectrum(
        scratch, af_project_rows(scratch, segment->log_mel, basis),
        (af_modulation_settings){.fft_size = 256, .is_paired = true, .remove_mean = true});
    af_matrix by_frequency =
        af_bin_cols(scratch, spectra, AF_BINS(1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 128));
    af_matrix binned = af_bin_cols(scratch, af_copy_transposed(scratch, by_frequency),
                                   AF_BINS(0, 1, 2, 3, 5, 8, 12, 18, 25, 32));
    return af_append_logs(out, binned.data, binned.rows * binned.cols);
}

/* One register's onset flux, minus its moving average over 1 s. */
static af_matrix detrend_flux(const af_segment *segment, size_t register_index) {
    af_matrix flux = af_copy_cols(segment->scratch, segment->onset_flux, register_index, 1);
    af_add_scaled(flux.data, -1, af_smooth_over_time(segment->scratch, flux, 100).data, flux.rows);
    return flux;
}

/* The normalised autocorrelation of 8 s windows, 2 s apart: [windows x LAG_COUNT]. Each lag is
 * given the bias of a full window, so that a shorter clip does not appear less periodic. */
static af_matrix compute_autocorrelations(af_scratch *scratch, af_matrix signal) {
    enum { WINDOW = 800, HOP = 200 };
    af_fft *fft = scratch->autocorrelation_fft;
    const size_t length = af_min(WINDOW, signal.rows);
    const size_t window_count = 1 + af_ceil_div(signal.rows - length, HOP);
    af_matrix out = af_scratch_alloc(scratch, window_count, LAG_COUNT);
    float *power = af_scratch_alloc(scratch, 1, fft->bins).data;
    float bias[LAG_COUNT];
    for (int lag = 0; lag < LAG_COUNT; lag++)
        bias[lag] = (1 - (float)lag / WINDOW) / af_maxf(1 - (float)lag / (float)length, 0.25F);
    for (size_t window = 0; window < window_count; window++) {
        const size_t start = window * (signal.rows - length) / af_max(1, window_count - 1);
        memset(fft->frame, 0, fft->size * sizeof(float));
        af_append_values(fft->frame, signal.data + start, length);
        af_fft_autocorrelate(fft, power);
        const float scale = 1 / (fft->frame[0] + 1e-6F);
        for (size_t lag = 0; lag < LAG_COUNT; lag++)
            af_row(out, window)[lag] = fft->frame[lag] * scale * bias[lag];
    }
    return out;
}

/* The fraction of subframes whose flux exceeds `threshold` and is the maximum within 30 ms. */
static float compute_onset_rate(af_matrix flux, float threshold) {
    enum { RADIUS = 3 };
    float peak_count = 0;
    for (size_t t = RADIUS; t + RADIUS < flux.rows; t++)
        if (flux.data[t] > threshold && af_is_local_maximum(flux.data + t, RADIUS)) peak_count++;
    return peak_count / (float)flux.rows;
}

/* Of a zero-mean signal. */
static float compute_absolute_skewness(af_scratch *scratch, af_matrix signal) {
    const float std = *af_compute_col_stds(scratch, signal) + 1e-6F;
    float cube_sum = 0;
    for (size_t t = 0; t < signal.rows; t++)
        cube_sum += signal.data[t] * signal.data[t] * signal.data[t];
    return fabsf(cube_sum) / (float)signal.rows / (std * std * std);
}

/* For each register: the statistics of its onset flux, its pulse clarity (the autocorrelation's
 * maximum at beat lags), its onset rate, and the autocorrelation's maximum in eight lag ranges. */
static float *compute_rhythm(const af_segment *segment, float *out) {
    const af_bins periods = AF_BINS(8, 15, 22, 32, 45, 60, 85, 120, 200);
    af_scratch *scratch = segment->scratch;
    for (size_t register_index = 0; register_index < AF_REGISTER_COUNT; register_index++) {
        af_matrix flux = af_copy_cols(scratch, segment->onset_flux, register_index, 1);
        af_matrix detrended = detrend_flux(segment, register_index);
        af_matrix autocorrelations = compute_autocorrelations(scratch, detrended);
        af_matrix clarity = af_scratch_alloc(scratch, autocorrelations.rows, 1);
        for (size_t window = 0; window < clarity.rows; window++)
            clarity.data[window] =
                af_find_max(af_row(autocorrelations, window) + MIN_BEAT_LAG, BEAT_LAG_COUNT);
        float *mean_autocorrelation = af_compute_col_means(scratch, autocorrelations);
        const float mean = af_compute_grand_mean(flux), std = *af_compute_col_stds(scratch, flux);
        *out++ = logf(mean + 1e-4F);
        *out++ = logf(std + 1e-4F);
        *out++ = logf(compute_absolute_skewness(scratch, detrended) + 0.1F);
        *out++ = af_compute_grand_mean(clarity);
        *out++ = *af_compute_col_stds(scratch, clarity);
        *out++ = *af_compute_col_stds(
            scratch, (af_matrix){mean_autocorrelation + MIN_BEAT_LAG, BEAT_LAG_COUNT, 1});
        *out++ = compute_onset_rate(flux, mean + std / 2);
        for (const int *edge = periods.edges; edge < periods.edges + periods.count; edge++)
            *out++ = af_find_max(mean_autocorrelation + edge[0], (size_t)(edge[1] - edge[0]));
    }
    return out;
}

/* A tempo-invariant rhythmic pattern, as in the scale (Mellin) transform. On a logarithmic lag axis
 * a change of tempo shifts the autocorrelation, which leaves its Fourier magnitude unchanged. */
static float *compute_meter(const af_segment *segment, float *out) {
    enum { POINT_COUNT = 512, SCALE_COUNT = 48, POOL_WIDTH = 3 };
    const size_t registers[] = {AF_BASS, AF_ALL_BANDS};
    af_scratch *scratch = segment->scratch;
    for (size_t r = 0; r < 2; r++) {
        const float *autocorrelation = af_compute_col_means(
            scratch, compute_autocorrelations(scratch, detrend_flux(segment, registers[r])));
        af_matrix warped = af_scratch_alloc(scratch, POINT_COUNT, 1);
        for (size_t i = 0; i < POINT_COUNT; i++) {
            const float lag = 8 * powf((LAG_COUNT - 2) / 8.0F, (float)i / (POINT_COUNT - 1));
            const float fraction = lag - floorf(lag);
            warped.data[i] = (1 - fraction) * autocorrelation[(size_t)lag] +
                             fraction * autocorrelation[(size_t)lag + 1];
        }
        af_matrix spectrum = af_compute_modulation_spectrum(
            scratch, warped, (af_modulation_settings){.fft_size = POINT_COUNT});
        af_matrix pooled =
            af_pool_cols(scratch, af_copy_cols(scratch, spectrum, 1, SCALE_COUNT), POOL_WIDTH);
        out = af_append_logs(out, pooled.data, pooled.cols);
    }
    return out;
}

const af_descriptor_group AF_RHYTHM_GROUPS[] = {
    {.name = "modulation",
     .version = 1,
     .category = "rhythm",
     .weight = 1,
     .width = 91,
     .column_pattern = "band{1..7}_{0.2,0.4,0.6,1,1.4,2,2.7,4.1,5.9,8.6,12.5,18.4,26.8}hz",
     .compute = compute_modulation},
    {.name = "ripples",
     .version = 1,
     .category = "rhythm",
     .weight = 1,
     .width = 99,
     .column_pattern = "{0.4,0.8,1.2,2,3.1,4.7,7,10.5,15.6,23.4,35.2}hz_"
                       "scale{0,1,2,3,5,8,12,18,25}",
     .compute = compute_spectrotemporal_modulation},
    {.name = "rhythm",
     .version = 1,
     .category = "rhythm",
     .weight = 1,
     .width = 60,
     .column_pattern = "{bass,middle,treble,all}_{flux_{mean,std,skewness},"
                       "pulse_clarity_{mean,std},autocorrelation_std,onset_rate,"
                       "periodicity_{80,150,220,320,450,600,850,1200}ms}",
     .compute = compute_rhythm},
    {.name = "meter",
     .version = 1,
     .category = "rhythm",
     .weight = 1,
     .width = 32,
     .column_pattern = "{bass,all}_scale{1..16}",
     .compute = compute_meter},
    {0},
};
