#include "features/spectral/spectrum.h"
#include "base/vector.h"
#include "dsp/fft.h"
#include "stream/frames.h"

void af_fill_taper(af_taper taper, size_t count, float *weights) {
    static const double COSINE_COEFFICIENTS[][3] = {
        [AF_HANN] = {0.5, 0.5}, [AF_HAMMING] = {0.54, 0.46}, [AF_BLACKMAN] = {0.42, 0.5, 0.08}};
    const double *a = COSINE_COEFFICIENTS[taper];
    for (size_t i = 0; i < count; i++) {
        double cosine = cos(2 * M_PI * (double)i / (double)count);
        weights[i] = (float)(a[0] - a[1] * cosine + a[2] * (2 * cosine * cosine - 1));
    }
}

float *af_taper_new(af_arena *arena, af_taper taper, size_t count) {
    float *weights = af_alloc(arena, count, sizeof *weights);
    if (weights) af_fill_taper(taper, count, weights);
    return weights;
}

typedef struct {
    af_spectrum_settings settings;
    const float *taper;
} spectrum_plan;

typedef struct {
    af_frames frames;
    const float *taper;
    af_fft *fft;
    float *power;
} spectrum_run;

static bool transform_frame(void *state, af_matrix frame, af_sink sink, af_error *err) {
    const spectrum_run *run = state;
    af_multiply(run->fft->frame, frame.data, run->taper, frame.rows);
    af_fft_power(run->fft, run->power);
    return af_send_row(sink, run->power, run->fft->bins, err);
}

static void *start_spectrum(const void *stage_settings, af_format *format, af_arena *arena,
                            af_error *err) {
    const spectrum_plan *plan = stage_settings;
    const af_spectrum_settings settings = plan->settings;
    af_framing framing = {.window = settings.window, .hop = settings.hop};
    if (settings.is_unpadded) {
        format->start += (double)settings.window / 2 / format->rate;
    } else {
        framing.right_padding = settings.window / 2;
        framing.left_padding = settings.window - framing.right_padding;
    }
    spectrum_run run = {.taper = plan->taper, .fft = af_fft_new(arena, settings.size, err)};
    if (!run.fft || !af_expect_cols(format, 1, err) ||
        !af_frames_start(&run.frames, framing, transform_frame, format, arena, err))
        return NULL;
    if (settings.needed_bins > 0) run.fft->needed_bins = settings.needed_bins;
    run.power = af_alloc(arena, run.fft->bins, sizeof(float));
    format->cols = run.fft->bins;
    return af_clone(arena, &run, sizeof run, err);
}

af_stage af_spectrum_stage(af_arena *arena, af_spectrum_settings settings, af_error *err) {
    static const af_stage_methods methods = {
        .start = start_spectrum, .push = af_frames_push, .finish = af_frames_finish};
    spectrum_plan plan = {settings, af_taper_new(arena, settings.taper, settings.window)};
    return (af_stage){&methods, af_clone(arena, &plan, sizeof plan, err)};
}
