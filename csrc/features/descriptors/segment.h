/* A segment: up to 90 s of analysis frames, normalised for gain, in the representations that the
 * descriptor groups share. */
#pragma once
#include "features/descriptors/analysis_frames.h"
#include "features/descriptors/matrix_ops.h"

enum { AF_MFCC_COUNT = 20, AF_MIN_SEGMENT_FRAMES = 40 };
enum { AF_BASS, AF_MIDDLE, AF_TREBLE, AF_ALL_BANDS, AF_REGISTER_COUNT };

typedef struct {
    af_scratch *scratch;
    af_matrix power;         /* [frames x 1] mean square, before gain normalisation. */
    af_matrix peak;          /* [frames x 1] squared peak, likewise. */
    float gain;              /* The mean mel power, by which `mel` was divided. */
    af_matrix mel;           /* [subframes x AF_MEL_BANDS] power, with mean 1. */
    af_matrix log_mel;       /* ln(mel + 5e-4) */
    af_matrix mfcc;          /* [subframes x AF_MFCC_COUNT] */
    af_matrix onset_flux;    /* [subframes - 2 x AF_REGISTER_COUNT] */
    af_matrix pitch;         /* [frames x AF_PITCH_BANDS] magnitudes, with mean 1. */
    af_matrix salience;      /* The excess of sqrt(pitch) over its moving average across bands. */
    float tuning_offset;     /* Of the estimated semitones from those of A440, in pitch bands. */
    af_matrix notes;         /* [frames x AF_NOTE_COUNT] salience at the estimated tuning. */
    af_matrix treble_chroma; /* [frames x 12] `notes`, folded from MIDI 40 to 87. */
    af_matrix bass_chroma;   /* [frames x 12] `notes`, folded from MIDI 28 to 51. */
    af_matrix momentary;     /* [frames x AF_MOMENTARY_COLS] */
} af_segment;

/* Needs at least AF_MIN_SEGMENT_FRAMES frames. */
af_segment af_analyse_segment(af_scratch *scratch, af_block frames);

/* mel [rows x AF_MEL_BANDS] -> out [rows x AF_REGISTER_COUNT]: the mean of each register. */
void af_average_registers(af_scratch *scratch, af_matrix mel, af_matrix out);

/* The mean over time of the dot product of two runs of `count` columns: the one that starts at
 * `first_a`, and the one that starts at `first_b`, `lag` rows later. */
float af_correlate_cols(af_matrix m, size_t first_a, size_t first_b, size_t count, size_t lag);

/* ln(|value| + 1e-5), which is finite at zero. */
float af_compute_safe_log(float value);
/* Write `count` values, or their safe logarithms, at `out`, and return the new end. */
float *af_append_values(float *out, const float *values, size_t count);
float *af_append_logs(float *out, const float *values, size_t count);
/* The circular cross-correlation of two chroma sequences, averaged over rows: for each of the 12
 * intervals, the product of a's bins with b's bins that many semitones higher. */
float *af_append_cross_correlation(float *out, af_matrix a, af_matrix b);
