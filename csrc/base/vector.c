#include "base/vector.h"
#include <stdint.h>
#include <string.h>

/* Long vectors use four accumulators, to hide the latency of addition. */
AF_VECTORISED float af_dot(const float *a, const float *b, size_t count) {
    enum { ACCUMULATOR_COUNT = 4, STRIDE = ACCUMULATOR_COUNT * AF_LANES };
    if (count < 2 * STRIDE) return af_dot_lanes(a, b, count);
    af_lanes sums[ACCUMULATOR_COUNT] = {0};
    size_t i = 0;
    for (; i + STRIDE <= count; i += STRIDE)
        for (size_t k = 0; k < ACCUMULATOR_COUNT; k++)
            sums[k] += ((const af_lanes *)(a + i))[k] * ((const af_lanes *)(b + i))[k];
    const af_lanes total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return af_sum_lanes(&total) + af_dot_lanes(a + i, b + i, count - i);
}

AF_VECTORISED float af_squared_distance(const float *a, const float *b, size_t count) {
    af_lanes even = {0}, odd = {0}; /* Two accumulators hide the addition latency. */
    size_t i = 0;
    for (; i + 2 * AF_LANES <= count; i += 2 * AF_LANES) {
        const af_lanes *x = (const af_lanes *)(a + i), *y = (const af_lanes *)(b + i);
        even += (x[0] - y[0]) * (x[0] - y[0]);
        odd += (x[1] - y[1]) * (x[1] - y[1]);
    }
    even += odd;
    float sum = af_sum_lanes(&even);
    for (; i < count; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

AF_VECTORISED size_t af_argmax(const float *x, size_t count) {
    float maximum = x[0];
#pragma omp simd reduction(max : maximum)
    for (size_t i = 0; i < count; i++)
        maximum = af_maxf(x[i], maximum);
    size_t index = 0;
    while (index + 1 < count && x[index] != maximum)
        index++;
    return index;
}

AF_VECTORISED void af_add_scaled(float *sum, float scale, const float *x, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        sum[i] += scale * x[i];
}

AF_VECTORISED void af_multiply(float *product, const float *a, const float *b, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        product[i] = a[i] * b[i];
}

AF_VECTORISED void af_accumulate_max(float *maximum, const float *x, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        maximum[i] = af_maxf(maximum[i], x[i]);
}

AF_VECTORISED float af_find_max_abs(const float *x, size_t count) {
    /* Absolute values sort like their bit patterns, with NaN above infinity. */
    uint32_t maximum = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &x[i], sizeof bits);
        bits &= INT32_MAX;
        maximum = bits > maximum ? bits : maximum;
    }
    float peak;
    memcpy(&peak, &maximum, sizeof peak);
    return isnan(peak) ? INFINITY : peak;
}

AF_VECTORISED void af_sigmoid(float *x, size_t count) {
    /* Beyond this libmvec takes a slow path, and the result no longer changes. */
    const float limit = 80;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        x[i] = 1 / (1 + expf(af_minf(limit, af_maxf(-limit, -x[i]))));
}

AF_VECTORISED void af_convert_to_decibels(float *x, float floor, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        x[i] = (float)(10 / M_LN10) * logf(af_maxf(x[i], floor));
}
