#include "dsp/fft.h"
#include "base/shuffle.h"
#include <fftw3.h>
#include <pthread.h>

/* A permutation that is its own inverse: see unpack_power. */
#define LANE_ORDER 0, 1, 4, 5, 2, 3, 6, 7

/* FFTW's planner is not thread-safe. */
static pthread_mutex_t planner_lock = PTHREAD_MUTEX_INITIALIZER;

static void destroy_plan(void *plan) {
    pthread_mutex_lock(&planner_lock);
    fftwf_destroy_plan(plan);
    pthread_mutex_unlock(&planner_lock);
}

typedef enum { FORWARD, INVERSE, PACKED } plan_kind;

static void *create_plan(af_arena *arena, const af_fft *fft, plan_kind kind, af_error *err) {
    fftwf_complex *spectrum = (fftwf_complex *)fft->spectrum, *pairs = (fftwf_complex *)fft->frame;
    const int size = (int)fft->size;
    const unsigned flags = FFTW_ESTIMATE; /* A measured plan would round differently each run. */
    pthread_mutex_lock(&planner_lock);
    fftwf_plan plan = NULL;
    switch (kind) {
    case FORWARD: plan = fftwf_plan_dft_r2c_1d(size, fft->frame, spectrum, flags); break;
    case INVERSE: plan = fftwf_plan_dft_c2r_1d(size, spectrum, fft->frame, flags); break;
    case PACKED: plan = fftwf_plan_dft_1d(size / 2, pairs, spectrum, FFTW_FORWARD, flags); break;
    }
    pthread_mutex_unlock(&planner_lock);
    return af_arena_defer(arena, destroy_plan, plan, err) ? plan : NULL;
}

static af_fft *create_fft(af_arena *arena, size_t size, plan_kind kind, af_error *err) {
    af_fft fft = {.size = size, .bins = size / 2 + 1, .needed_bins = size / 2 + 1};
    fft.frame = af_alloc(arena, size, sizeof(float));
    fft.spectrum = af_alloc(arena, fft.bins, sizeof(fftwf_complex));
    if (!af_arena_ok(arena, err) || !(fft.plan = create_plan(arena, &fft, kind, err))) return NULL;
    return af_clone(arena, &fft, sizeof fft, err);
}

af_fft *af_fft_new(af_arena *arena, size_t size, af_error *err) {
    if (size % (4 * AF_LANES) != 0) return create_fft(arena, size, FORWARD, err);
    af_fft *fft = create_fft(arena, size, PACKED, err);
    if (!fft) return NULL;
    fft->cosines = af_alloc(arena, size / 4, sizeof(float));
    fft->sines = af_alloc(arena, size / 4, sizeof(float));
    if (!af_arena_ok(arena, err)) return NULL;
    static const size_t BIN_OFFSETS[AF_LANES] = {LANE_ORDER};
    for (size_t i = 0; i < size / 4; i++) {
        const size_t bin = i - i % AF_LANES + BIN_OFFSETS[i % AF_LANES];
        fft->cosines[i] = (float)cos(2 * M_PI * (double)bin / (double)size);
        fft->sines[i] = (float)sin(2 * M_PI * (double)bin / (double)size);
    }
    return fft;
}

af_fft *af_fft_new_invertible(af_arena *arena, size_t size, af_error *err) {
    af_fft *fft = create_fft(arena, size, FORWARD, err);
    return fft && (fft->inverse_plan = create_plan(arena, fft, INVERSE, err)) ? fft : NULL;
}

af_fft *af_fft_new_complex(af_arena *arena, size_t size, af_error *err) {
    af_fft *fft = create_fft(arena, 2 * size, PACKED, err);
    if (fft) fft->size = fft->bins = size;
    return fft;
}

void af_fft_forward(af_fft *fft) { fftwf_execute(fft->plan); }
void af_fft_inverse(af_fft *fft) { fftwf_execute(fft->inverse_plan); }

/* The frame was transformed as a complex signal, with its odd samples as imaginary parts. Bins k
 * and size / 2 - k of that transform give the same two bins of the real transform. Computing their
 * power directly takes half as long as FFTW's own unpacking followed by a second pass. The lanes
 * hold the bins in LANE_ORDER, in which the shuffles rarely cross the halves of a vector. */
AF_INLINE void unpack_power(const af_fft *fft, float *power) {
    const size_t half = fft->size / 2, needed_bins = fft->needed_bins;
    float *z = fft->spectrum;
    const float *cosines = fft->cosines, *sines = fft->sines;
    z[2 * half] = z[0];
    z[2 * half + 1] = z[1];
    for (size_t bin = 0; bin < half / 2 && bin < needed_bins; bin += AF_LANES) {
        const size_t mirror = half - bin - (AF_LANES - 1);
        const af_lanes *low = (const af_lanes *)(z + 2 * bin),
                       *high = (const af_lanes *)(z + 2 * mirror);
        const af_lanes first = AF_SHUFFLE(high[1], high[1], 4, 5, 6, 7, 0, 1, 2, 3);
        const af_lanes second = AF_SHUFFLE(high[0], high[0], 4, 5, 6, 7, 0, 1, 2, 3);
        af_lanes a = AF_SHUFFLE(low[0], low[1], 0, 2, 8, 10, 4, 6, 12, 14);
        af_lanes b = AF_SHUFFLE(low[0], low[1], 1, 3, 9, 11, 5, 7, 13, 15);
        af_lanes c = AF_SHUFFLE(first, second, 2, 0, 10, 8, 6, 4, 14, 12);
        af_lanes d = AF_SHUFFLE(first, second, 3, 1, 11, 9, 7, 5, 15, 13);
        af_lanes cosine = *(const af_lanes *)(cosines + bin),
                 sine = *(const af_lanes *)(sines + bin);
        af_lanes even_real = a + c, even_imaginary = b - d;
        af_lanes odd_real = cosine * (b + d) + sine * (c - a);
        af_lanes odd_imaginary = cosine * (c - a) - sine * (b + d);
        af_lanes real = even_real + odd_real, imaginary = even_imaginary + odd_imaginary;
        af_lanes powers = 0.25F * (real * real + imaginary * imaginary);
        *(af_lanes *)(power + bin) = AF_SHUFFLE(powers, powers, LANE_ORDER);
        if (mirror >= needed_bins) continue;
        real = even_real - odd_real;
        imaginary = even_imaginary - odd_imaginary;
        powers = 0.25F * (real * real + imaginary * imaginary);
        *(af_lanes *)(power + mirror) = AF_SHUFFLE(powers, powers, 7, 6, 3, 2, 5, 4, 1, 0);
    }
    power[half / 2] = z[half] * z[half] + z[half + 1] * z[half + 1];
}

AF_VECTORISED void af_fft_power(af_fft *fft, float *power) {
    fftwf_execute(fft->plan);
    if (fft->cosines) {
        unpack_power(fft, power);
        return;
    }
    const float *x = fft->spectrum;
#pragma omp simd
    for (size_t i = 0; i < fft->bins; i++)
        power[i] = x[2 * i] * x[2 * i] + x[2 * i + 1] * x[2 * i + 1];
}

void af_fft_autocorrelate(af_fft *fft, float *power) {
    af_fft_power(fft, power);
    for (size_t bin = 0; bin < fft->bins; bin++) {
        fft->spectrum[2 * bin] = power[bin];
        fft->spectrum[2 * bin + 1] = 0;
    }
    af_fft_inverse(fft);
}
