#include "features/descriptors/analysis_frames.h"
#include "base/vector.h"
#include "features/spectral/mel.h"
#include "features/spectral/spectrum.h"
#include "features/tonal/pitch.h"
#include "stream/queue.h"
#include <string.h>

enum { MEL, PITCH, CHAIN_COUNT, MEL_FFT_SIZE = 1024, PITCH_FFT_SIZE = 8192 };
enum { FRAME_SAMPLES = AF_ANALYSIS_SAMPLE_RATE / AF_FRAMES_PER_SECOND };
/* Within the passband of audio sampled at 16 kHz, so that such a copy gives the same values. */
static const double MAX_MEL_HZ = 7400;
/* Above the upper edge of the highest pitch band, which is MIDI 100, or 2,637 Hz. */
static const double MAX_PITCH_HZ = 2700;

/* An STFT and a filter bank, whose output is queued until the other chain catches up. */
typedef struct {
    af_stage spectrum, filterbank;
    void *spectrum_run, *filterbank_run;
    af_queue *pending;
} filter_chain;

typedef struct {
    filter_chain chains[CHAIN_COUNT];
    af_queue *samples;
    float frame[AF_FRAME_COLS];
} analysis_run;

static bool start_chain(filter_chain *chain, af_format format, af_arena *arena, af_error *err) {
    return (chain->spectrum_run =
                chain->spectrum.methods->start(chain->spectrum.settings, &format, arena, err)) &&
           (chain->filterbank_run = chain->filterbank.methods->start(chain->filterbank.settings,
                                                                     &format, arena, err)) &&
           (chain->pending = af_queue_new(arena, format.cols, err));
}

static void *start_analysis(const void *settings, af_format *format, af_arena *arena,
                            af_error *err) {
    analysis_run *run = af_clone(arena, settings, sizeof *run, err);
    if (!run || !(run->samples = af_queue_new(arena, 1, err)) ||
        !start_chain(&run->chains[MEL], *format, arena, err) ||
        !start_chain(&run->chains[PITCH], *format, arena, err))
        return NULL;
    *format = (af_format){AF_FRAME_COLS, AF_FRAMES_PER_SECOND, 0.5 / AF_FRAMES_PER_SECOND};
    return run;
}

static bool push_spectra(void *context, af_block spectra, af_error *err) {
    const filter_chain *chain = context;
    return chain->filterbank.methods->push(chain->filterbank_run, spectra,
                                           af_queue_get_sink(chain->pending), err);
}

static bool send_complete_frames(analysis_run *run, af_sink sink, af_error *err) {
    af_queue *mel = run->chains[MEL].pending, *pitch = run->chains[PITCH].pending;
    size_t frame_count = af_min(mel->rows.rows / AF_SUBFRAMES_PER_FRAME, pitch->rows.rows);
    frame_count = af_min(frame_count, run->samples->rows.rows / FRAME_SAMPLES);
    for (size_t i = 0; i < frame_count; i++) {
        memcpy(run->frame, mel->rows.data + i * AF_FRAME_MEL_COLS,
               AF_FRAME_MEL_COLS * sizeof(float));
        memcpy(run->frame + AF_FRAME_PITCH, af_row(pitch->rows, i), AF_PITCH_BANDS * sizeof(float));
        const float *samples = af_row(run->samples->rows, i * FRAME_SAMPLES);
        const float peak = af_find_max_abs(samples, FRAME_SAMPLES);
        run->frame[AF_FRAME_POWER] = af_dot(samples, samples, FRAME_SAMPLES) / FRAME_SAMPLES;
        run->frame[AF_FRAME_PEAK] = peak * peak;
        if (!af_send_row(sink, run->frame, AF_FRAME_COLS, err)) return false;
    }
    af_queue_drop(run->samples, frame_count * FRAME_SAMPLES);
    af_queue_drop(mel, frame_count * AF_SUBFRAMES_PER_FRAME);
    af_queue_drop(pitch, frame_count);
    return true;
}

static bool push_samples(void *state, af_block block, af_sink sink, af_error *err) {
    analysis_run *run = state;
    if (!af_queue_append(run->samples, block, err)) return false;
    for (filter_chain *chain = run->chains; chain < run->chains + CHAIN_COUNT; chain++)
        if (!chain->spectrum.methods->push(chain->spectrum_run, block,
                                           (af_sink){push_spectra, chain}, err))
            return false;
    return send_complete_frames(run, sink, err);
}

static bool finish_analysis(void *state, af_sink sink, af_error *err) {
    analysis_run *run = state;
    for (filter_chain *chain = run->chains; chain < run->chains + CHAIN_COUNT; chain++)
        if (!chain->spectrum.methods->finish(chain->spectrum_run, (af_sink){push_spectra, chain},
                                             err) ||
            (chain->filterbank.methods->finish &&
             !chain->filterbank.methods->finish(chain->filterbank_run,
                                                af_queue_get_sink(chain->pending), err)))
            return false;
    return send_complete_frames(run, sink, err);
}

static size_t count_bins_below(double hz, size_t fft_size) {
    return (size_t)(hz * (double)fft_size / AF_ANALYSIS_SAMPLE_RATE) + 1;
}

af_stage af_analysis_frames_stage(af_arena *arena, af_error *err) {
    static const af_stage_methods methods = {
        .start = start_analysis, .push = push_samples, .finish = finish_analysis};
    const double sample_rate = AF_ANALYSIS_SAMPLE_RATE, hop = sample_rate / AF_FRAMES_PER_SECOND;
    af_spectrum_settings mel_stft = {.window = MEL_FFT_SIZE,
                                     .size = MEL_FFT_SIZE,
                                     .hop = hop / AF_SUBFRAMES_PER_FRAME,
                                     .needed_bins = count_bins_below(MAX_MEL_HZ, MEL_FFT_SIZE)};
    af_spectrum_settings pitch_stft = {.window = PITCH_FFT_SIZE,
                                       .size = PITCH_FFT_SIZE,
                                       .hop = hop,
                                       .needed_bins =
                                           count_bins_below(MAX_PITCH_HZ, PITCH_FFT_SIZE)};
    analysis_run prototype = {
        .chains = {
            [MEL] = {.spectrum = af_spectrum_stage(arena, mel_stft, err),
                     .filterbank = af_mel_stage(
                         arena,
                         (af_mel_settings){sample_rate, MEL_FFT_SIZE, AF_MEL_BANDS, 0, MAX_MEL_HZ},
                         err)},
            [PITCH] = {.spectrum = af_spectrum_stage(arena, pitch_stft, err),
                       .filterbank = af_pitch_bands_stage(
                           arena, (af_pitch_scale){sample_rate, PITCH_FFT_SIZE, 0},
                           (af_pitch_range){AF_LOWEST_NOTE, AF_PITCH_BANDS, AF_BANDS_PER_SEMITONE},
                           err)}}};
    for (const filter_chain *chain = prototype.chains; chain < prototype.chains + CHAIN_COUNT;
         chain++)
        if (!chain->spectrum.settings || !chain->filterbank.settings) return (af_stage){0};
    return (af_stage){&methods, af_clone(arena, &prototype, sizeof prototype, err)};
}
