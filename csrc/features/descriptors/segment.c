#include "features/descriptors/segment.h"
#include "base/vector.h"
#include "dsp/chroma.h"
#include "dsp/dct.h"
#include "dsp/onset_flux.h"
#include "features/descriptors/momentary.h"
#include <string.h>

float af_compute_safe_log(float value) { return logf(fabsf(value) + 1e-5F); }

float *af_append_values(float *out, const float *values, size_t count) {
    return (float *)memcpy(out, values, count * sizeof *out) + count;
}

float *af_append_logs(float *out, const float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        *out++ = af_compute_safe_log(values[i]);
    return out;
}

AF_VECTORISED float af_correlate_cols(af_matrix m, size_t first_a, size_t first_b, size_t count,
                                      size_t lag) {
    float sum = 0;
    for (size_t t = lag; t < m.rows; t++)
        sum += af_dot_lanes(af_row(m, t - lag) + first_a, af_row(m, t) + first_b, count);
    return sum / (float)(m.rows - lag);
}

float *af_append_cross_correlation(float *out, af_matrix a, af_matrix b) {
    float buffer[AF_CHROMA_BINS * AF_CHROMA_BINS];
    const af_matrix products = {buffer, AF_CHROMA_BINS, AF_CHROMA_BINS};
    af_product(AF_AT_B, 1 / (float)a.rows, a, b, 0, products);
    for (size_t interval = 0; interval < AF_CHROMA_BINS; interval++) {
        out[interval] = 0;
        for (size_t i = 0; i < AF_CHROMA_BINS; i++)
            out[interval] += af_row(products, i)[(i + interval) % AF_CHROMA_BINS];
    }
    return out + AF_CHROMA_BINS;
}

void af_average_registers(af_scratch *scratch, af_matrix mel, af_matrix out) {
    af_matrix registers = af_bin_cols(
        scratch, mel, AF_BINS(0, AF_FIRST_MIDDLE_MEL, AF_FIRST_TREBLE_MEL, AF_MEL_BANDS));
    const float bass_width = AF_FIRST_MIDDLE_MEL;
    const float middle_width = AF_FIRST_TREBLE_MEL - AF_FIRST_MIDDLE_MEL;
    const float treble_width = AF_MEL_BANDS - AF_FIRST_TREBLE_MEL;
    for (size_t t = 0; t < mel.rows; t++) {
        const float *means = af_row(registers, t);
        af_append_values(af_row(out, t), means, registers.cols);
        af_row(out, t)[AF_ALL_BANDS] =
            (bass_width * means[AF_BASS] + middle_width * means[AF_MIDDLE] +
             treble_width * means[AF_TREBLE]) /
            AF_MEL_BANDS;
    }
}

static af_matrix compute_mfcc(af_scratch *scratch, af_matrix log_mel) {
    af_matrix basis = af_scratch_alloc(scratch, AF_MFCC_COUNT, AF_MEL_BANDS);
    for (size_t k = 0; k < AF_MFCC_COUNT; k++)
        for (size_t j = 0; j < AF_MEL_BANDS; j++)
            af_row(basis, k)[j] = (float)af_compute_dct_weight(AF_DCT_UNIFORM, AF_MEL_BANDS, k, j);
    return af_project_rows(scratch, log_mel, basis);
}

AF_VECTORISED static af_matrix compute_register_flux(af_scratch *scratch, af_matrix log_mel) {
    enum { LAG = 2 }; /* Subframes. */
    af_matrix register_flux = af_scratch_alloc(scratch, log_mel.rows - LAG, AF_REGISTER_COUNT);
    const size_t checkpoint = scratch->used;
    af_matrix band_flux = af_scratch_alloc(scratch, register_flux.rows, AF_MEL_BANDS);
    for (size_t t = 0; t < band_flux.rows; t++) {
        float *flux = af_row(band_flux, t);
        af_compute_onset_flux(af_row(log_mel, t + LAG), af_row(log_mel, t), AF_MEL_BANDS, -INFINITY,
                              flux);
        /* Saved models were trained with the top band as a copy of its neighbour. */
        flux[AF_MEL_BANDS - 1] = flux[AF_MEL_BANDS - 2];
    }
    af_average_registers(scratch, band_flux, register_flux);
    scratch->used = checkpoint;
    return register_flux;
}

AF_VECTORISED static af_matrix compute_salience(af_scratch *scratch, af_matrix pitch) {
    af_matrix salience = af_apply_sqrt(af_copy_cols(scratch, pitch, 0, AF_PITCH_BANDS));
    af_matrix background = af_smooth_over_bands(scratch, salience, 19);
    for (size_t i = 0; i < salience.rows * salience.cols; i++)
        salience.data[i] = af_maxf(0, salience.data[i] - background.data[i]);
    return salience;
}

/* In bands: the phase of the mean salience's Fourier component at one cycle per semitone. */
static float estimate_tuning_offset(af_scratch *scratch, af_matrix salience) {
    const af_matrix mean = {af_compute_col_means(scratch, salience), 1, AF_PITCH_BANDS};
    const af_matrix basis = af_make_fourier_basis(scratch, AF_PITCH_BANDS, AF_NOTE_COUNT, 1);
    const float *component = af_project_rows(scratch, mean, basis).data;
    return atan2f(component[1], component[0]) * AF_BANDS_PER_SEMITONE / (float)(2 * M_PI);
}

/* Applies a triangular filter at each semitone of the estimated tuning. The offset is at most half
 * a semitone, so a filter is zero beyond RADIUS bands from the note. */
static af_matrix compute_note_salience(af_scratch *scratch, af_matrix salience, float offset) {
    enum { RADIUS = 2, TAP_COUNT = 2 * RADIUS + 1 };
    const float half_width = 1.43F;
    float weights[TAP_COUNT], padded[RADIUS + AF_PITCH_BANDS] = {0};
    for (int tap = 0; tap < TAP_COUNT; tap++)
        weights[tap] = af_maxf(0, 1 - fabsf((float)(tap - RADIUS) - offset) / half_width);
    af_matrix notes = af_scratch_alloc(scratch, salience.rows, AF_NOTE_COUNT);
    for (size_t t = 0; t < notes.rows; t++) {
        af_append_values(padded + RADIUS, af_row(salience, t), AF_PITCH_BANDS);
        for (size_t note = 0; note < AF_NOTE_COUNT; note++) {
            float sum = 0;
            for (size_t tap = 0; tap < TAP_COUNT; tap++)
                sum += weights[tap] * padded[AF_BANDS_PER_SEMITONE * note + tap];
            af_row(notes, t)[note] = sum;
        }
    }
    return notes;
}

af_segment af_analyse_segment(af_scratch *scratch, af_block frames) {
    af_segment segment = {
        .scratch = scratch,
        .power = af_scratch_alloc(scratch, frames.rows, 1),
        .peak = af_scratch_alloc(scratch, frames.rows, 1),
        .mel = af_scratch_alloc(scratch, frames.rows * AF_SUBFRAMES_PER_FRAME, AF_MEL_BANDS),
        .pitch = af_scratch_alloc(scratch, frames.rows, AF_PITCH_BANDS),
        .momentary = af_scratch_alloc(scratch, frames.rows, AF_MOMENTARY_COLS)};
    for (size_t t = 0; t < frames.rows; t++) {
        const float *frame = af_block_row(frames, t);
        segment.power.data[t] = frame[AF_FRAME_POWER];
        segment.peak.data[t] = frame[AF_FRAME_PEAK];
        af_append_values(segment.mel.data + t * AF_FRAME_MEL_COLS, frame, AF_FRAME_MEL_COLS);
        af_append_values(af_row(segment.pitch, t), frame + AF_FRAME_PITCH, AF_PITCH_BANDS);
    }
    af_compute_momentary_features(frames, segment.momentary);

    segment.gain = af_divide_by_mean(segment.mel);
    segment.log_mel = af_apply_log(af_copy_cols(scratch, segment.mel, 0, AF_MEL_BANDS), 5e-4F);
    segment.mfcc = compute_mfcc(scratch, segment.log_mel);
    segment.onset_flux = compute_register_flux(scratch, segment.log_mel);

    af_divide_by_mean(af_apply_sqrt(segment.pitch));
    segment.salience = compute_salience(scratch, segment.pitch);
    segment.tuning_offset = estimate_tuning_offset(scratch, segment.salience);
    segment.notes = compute_note_salience(scratch, segment.salience, segment.tuning_offset);
    segment.treble_chroma =
        af_fold_octaves(scratch, segment.notes, AF_CHROMA_BINS, 4 * AF_CHROMA_BINS, AF_CHROMA_BINS);
    segment.bass_chroma =
        af_fold_octaves(scratch, segment.notes, 0, 2 * AF_CHROMA_BINS, AF_CHROMA_BINS);
    return segment;
}
