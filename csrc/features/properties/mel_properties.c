/* The properties of a window that need the 10 ms resolution of the mel spectra. */
#include "base/vector.h"
#include "dsp/onset_flux.h"
#include "features/properties/window.h"

enum { SUBFRAME_RATE = AF_FRAMES_PER_SECOND * AF_SUBFRAMES_PER_FRAME };
static const float DECIBELS_PER_LOG_UNIT = 4.3429448F;

float af_get_mel_centre_hz(size_t band) {
    /* Slaney's scale is linear up to 15 mel, or 1 kHz. */
    const float knee_mel = 15, knee_hz = 1000, log_step = logf(6.4F) / 27;
    const float max_mel = knee_mel + logf(AF_MAX_BANDWIDTH_HZ / knee_hz) / log_step;
    const float mel = max_mel * (float)(band + 1) / (AF_MEL_BANDS + 1);
    if (mel < knee_mel) return knee_hz * mel / knee_mel;
    return knee_hz * expf((mel - knee_mel) * log_step);
}

/* A band-pass filter over time: the difference of two moving averages. */
static af_matrix filter_modulation(af_scratch *scratch, af_matrix m, size_t short_window,
                                   size_t long_window) {
    return af_subtract_matrix(af_smooth_over_time(scratch, m, short_window),
                              af_smooth_over_time(scratch, m, long_window));
}

/* The mean onset flux in dB, within 60 dB of the window's peak: [subframes - 2 x 1]. */
AF_VECTORISED static af_matrix compute_mean_onset_flux(af_scratch *scratch, af_matrix mel) {
    enum { LAG = 2 };
    const af_matrix log_mel = af_apply_log(af_copy_cols(scratch, mel, 0, mel.cols), 1e-10F);
    const float min_level = logf(af_find_max_abs(mel.data, mel.rows * mel.cols) * 1e-6F + 1e-10F);
    af_matrix strength = af_scratch_alloc(scratch, mel.rows - LAG, 1);
    for (size_t t = 0; t < strength.rows; t++) {
        float flux[AF_MEL_BANDS], sum = 0;
        af_compute_onset_flux(af_row(log_mel, t + LAG), af_row(log_mel, t), AF_MEL_BANDS, min_level,
                              flux);
#pragma omp simd reduction(+ : sum)
        for (size_t band = 0; band < AF_MEL_BANDS; band++)
            sum += flux[band];
        strength.data[t] = DECIBELS_PER_LOG_UNIT * sum / AF_MEL_BANDS;
    }
    return strength;
}

/* Peak picking follows features/rhythm/onsets.c, so that the two onset rates agree. */
static void measure_onsets(af_scratch *scratch, af_matrix mel, float *out) {
    enum { PEAK_RADIUS = 3, MEAN_WINDOW = 21, MIN_BEAT_LAG = 25, MAX_BEAT_LAG = 200 };
    const float threshold_db = 0.5F;
    const af_matrix strength = compute_mean_onset_flux(scratch, mel);
    const af_matrix local_mean = af_smooth_over_time(scratch, strength, MEAN_WINDOW);
    size_t onset_count = 0;
    for (size_t t = PEAK_RADIUS; t + PEAK_RADIUS < strength.rows; t++)
        if (strength.data[t] >= local_mean.data[t] + threshold_db &&
            af_is_local_maximum(strength.data + t, PEAK_RADIUS))
            onset_count++;
    out[AF_PROPERTY_ONSET_RATE] = (float)(onset_count * SUBFRAME_RATE) / (float)strength.rows;
    out[AF_PROPERTY_ONSET_STRENGTH] = af_compute_grand_mean(strength);

    const af_matrix detrended = filter_modulation(scratch, strength, 3, 41);
    float clarity = 0;
    for (size_t lag = MIN_BEAT_LAG; lag <= af_min(MAX_BEAT_LAG, detrended.rows / 2); lag++)
        clarity = af_maxf(clarity, af_compute_lagged_similarity(detrended, lag));
    out[AF_PROPERTY_PULSE_CLARITY] = clarity;
}

/* The mel filters have unit area, so a sum over frequency weights each band by its width. */
static void measure_spectral_shape(af_scratch *scratch, af_matrix mel, float *out) {
    enum { BASS_BAND_COUNT = 3 }; /* Up to about 160 Hz. */
    float widths[AF_MEL_BANDS], moments[AF_MEL_BANDS], previous_hz = 0;
    for (size_t band = 0; band < AF_MEL_BANDS; band++) {
        const float hz = af_get_mel_centre_hz(band);
        widths[band] = hz - previous_hz;
        moments[band] = widths[band] * hz;
        previous_hz = hz;
    }
    const af_matrix magnitudes = af_apply_sqrt(af_copy_cols(scratch, mel, 0, mel.cols));
    float centroid_sum = 0;
    for (size_t t = 0; t < mel.rows; t++)
        centroid_sum += af_dot(af_row(magnitudes, t), moments, AF_MEL_BANDS) /
                        (af_dot(af_row(magnitudes, t), widths, AF_MEL_BANDS) + 1e-3F);
    out[AF_PROPERTY_CENTROID] = centroid_sum / (float)mel.rows;
    const float *spectrum = af_compute_col_means(scratch, mel);
    out[AF_PROPERTY_BASS_FRACTION] = af_dot(spectrum, widths, BASS_BAND_COUNT) /
                                     (af_dot(spectrum, widths, AF_MEL_BANDS) + 1e-6F);
}

/* Speech alternates vowels, consonants and pauses at 2 to 8 Hz, which modulates the spectral
 * tilt and the formants. */
static void measure_modulation(af_scratch *scratch, af_matrix mel, float *out) {
    const af_bins bands = AF_BINS(3, 8, 13, 19, 26, 34, 42, 52, 64);
    const float pause_fraction_of_mean = 0.1F, floor_fraction_of_mean = 0.01F;
    af_matrix levels = af_bin_cols(scratch, mel, bands);
    const af_matrix power = af_pool_cols(scratch, levels, levels.cols);
    const float mean_power = af_compute_grand_mean(power);
    size_t pause_count = 0;
    for (size_t t = 0; t < power.rows; t++)
        if (power.data[t] < pause_fraction_of_mean * mean_power) pause_count++;
    out[AF_PROPERTY_PAUSE_FRACTION] = (float)pause_count / (float)power.rows;

    /* Each band has its own floor, so that equalisation and background noise matter little. */
    const float *band_means = af_compute_col_means(scratch, levels);
    for (size_t t = 0; t < levels.rows; t++)
        for (size_t j = 0; j < levels.cols; j++)
            af_row(levels, t)[j] /= band_means[j] + 1e-5F;
    af_apply_log(levels, floor_fraction_of_mean);

    /* DCT-II basis functions 1 to 4 across bands: the tilt, and three that follow formants. */
    af_matrix basis = af_scratch_alloc(scratch, 4, levels.cols);
    for (size_t k = 0; k < basis.rows; k++)
        for (size_t j = 0; j < basis.cols; j++)
            af_row(basis, k)[j] =
                DECIBELS_PER_LOG_UNIT / (float)basis.cols *
                cosf((float)M_PI * (float)(k + 1) * ((float)j + 0.5F) / (float)basis.cols);
    const af_matrix cepstra =
        af_project_rows(scratch, filter_modulation(scratch, levels, 7, 35), basis);
    const float *stds = af_compute_col_stds(scratch, cepstra);
    out[AF_PROPERTY_TILT_MODULATION] = stds[0];
    out[AF_PROPERTY_FORMANT_MODULATION] = sqrtf(af_dot(stds + 1, stds + 1, 3) / 3);
}

/* Below 1.2 kHz the mel bands resolve harmonics. Those of speech last 50 ms, unlike the random
 * peaks of noise, but not 200 ms, unlike those of notes. */
static void measure_harmonics(af_scratch *scratch, af_matrix mel, float *out) {
    const af_matrix loudness =
        af_apply_power(af_copy_cols(scratch, mel, 1, AF_FIRST_TREBLE_MEL), AF_LOUDNESS_EXPONENT);
    const af_matrix envelope = af_smooth_over_bands(scratch, loudness, 3);
    const af_matrix ripple = af_centre_cols(scratch, af_subtract_matrix(loudness, envelope));
    out[AF_PROPERTY_HARMONIC_CONTINUITY] = af_compute_lagged_similarity(ripple, 5);
    out[AF_PROPERTY_HARMONIC_STABILITY] = af_compute_lagged_similarity(ripple, 15);
}

void af_measure_mel_properties(af_scratch *scratch, af_matrix mel, float *out) {
    measure_onsets(scratch, mel, out);
    measure_spectral_shape(scratch, mel, out);
    measure_modulation(scratch, mel, out);
    measure_harmonics(scratch, mel, out);
}
