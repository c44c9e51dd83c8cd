#include "features/descriptors/matrix_ops.h"
#include "base/vector.h"
#include "stream/stage.h"
#include <float.h>
#include <string.h>

enum { HISTOGRAM_BINS = 512 };

af_matrix af_copy_cols(af_scratch *scratch, af_matrix m, size_t first, size_t count) {
    af_matrix out = af_scratch_alloc(scratch, m.rows, count);
    af_copy_block((af_block){m.data + first, m.rows, count, m.cols}, out.data);
    return out;
}

af_matrix af_copy_squared(af_scratch *scratch, af_matrix m) {
    af_matrix out = af_scratch_alloc(scratch, m.rows, m.cols);
    af_multiply(out.data, m.data, m.data, m.rows * m.cols);
    return out;
}

af_matrix af_project_rows(af_scratch *scratch, af_matrix m, af_matrix basis) {
    af_matrix out = af_scratch_alloc(scratch, m.rows, basis.rows);
    af_product(AF_A_BT, 1, m, basis, 0, out);
    return out;
}

AF_INLINE float sum_values(const float *values, size_t count) {
    size_t i = 0;
    float sum = 0;
    if (count >= AF_LANES) {
        af_lanes sums = {0};
        for (; i + AF_LANES <= count; i += AF_LANES)
            sums += *(const af_lanes *)(values + i);
        sum = af_sum_lanes(&sums);
    }
    for (size_t k = 0; k < count % AF_LANES; k++)
        sum += values[i + k];
    return sum;
}

AF_VECTORISED af_matrix af_bin_cols(af_scratch *scratch, af_matrix m, af_bins bins) {
    enum { TILE_ROWS = 64 }; /* Within a tile, each bin's width is a constant of the inner loop. */
    af_matrix out = af_scratch_alloc(scratch, m.rows, bins.count);
    for (size_t first = 0; first < m.rows; first += TILE_ROWS)
        for (size_t bin = 0; bin < bins.count; bin++) {
            const size_t width = (size_t)(bins.edges[bin + 1] - bins.edges[bin]);
            const float scale = 1 / (float)width;
            for (size_t t = first; t < af_min(first + TILE_ROWS, m.rows); t++)
                af_row(out, t)[bin] = scale * sum_values(af_row(m, t) + bins.edges[bin], width);
        }
    return out;
}

AF_INLINE void pool_values(const float *restrict values, size_t width, af_matrix out) {
    const float scale = 1 / (float)width;
    for (size_t i = 0; i < out.rows * out.cols; i++)
        out.data[i] = scale * sum_values(values + i * width, width);
}

AF_VECTORISED af_matrix af_pool_cols(af_scratch *scratch, af_matrix m, size_t width) {
    enum { COMMON_WIDTH = 4 }; /* As a constant, it lets the compiler vectorise across the runs. */
    af_matrix out = af_scratch_alloc(scratch, m.rows, m.cols / width);
    if (width == COMMON_WIDTH)
        pool_values(m.data, COMMON_WIDTH, out);
    else
        pool_values(m.data, width, out);
    return out;
}

AF_VECTORISED af_matrix af_fold_octaves(af_scratch *scratch, af_matrix m, size_t first,
                                        size_t count, size_t bins_per_octave) {
    af_matrix chroma = af_scratch_alloc_zeros(scratch, m.rows, bins_per_octave);
    for (size_t start = 0; start < count; start += bins_per_octave) {
        const size_t width = af_min(bins_per_octave, count - start);
        for (size_t t = 0; t < m.rows; t++) {
            const float *octave = af_row(m, t) + first + start;
#pragma omp simd
            for (size_t j = 0; j < width; j++)
                af_row(chroma, t)[j] += octave[j];
        }
    }
    return chroma;
}

/* The running sums are double: in float, rounding errors from loud rows would swamp quiet ones. */
AF_INLINE void smooth_rows(af_scratch *scratch, af_matrix m, size_t window, af_matrix out) {
    double *restrict sums = (double *)af_scratch_alloc_zeros(scratch, 2, m.cols).data;
    const float *zeros = af_scratch_alloc_zeros(scratch, 1, m.cols).data;
    const size_t behind = window / 2, ahead = (window - 1) / 2;
    size_t count = af_min(ahead, m.rows);
    for (size_t t = 0; t < count; t++)
        for (size_t j = 0; j < m.cols; j++)
            sums[j] += af_row(m, t)[j];
    for (size_t t = 0; t < m.rows; t++) {
        const bool adds_row = t + ahead<m.rows, removes_row = t> behind;
        const float *added = adds_row ? af_row(m, t + ahead) : zeros;
        const float *removed = removes_row ? af_row(m, t - behind - 1) : zeros;
        count = count + adds_row - removes_row;
        const double scale = 1 / (double)(int)count;
        float *restrict row = af_row(out, t);
        for (size_t j = 0; j < m.cols; j++) {
            sums[j] += (double)added[j] - (double)removed[j];
            row[j] = (float)(sums[j] * scale);
        }
    }
}

AF_VECTORISED af_matrix af_smooth_over_time(af_scratch *scratch, af_matrix m, size_t window) {
    af_matrix out = af_scratch_alloc(scratch, m.rows, m.cols);
    if (m.cols == 1) /* A constant column count removes the inner loops. */
        smooth_rows(scratch, (af_matrix){m.data, m.rows, 1}, window, out);
    else
        smooth_rows(scratch, m, window, out);
    return out;
}

/* Zeros between the rows make the moving sums of a tile one contiguous convolution. */
AF_VECTORISED af_matrix af_smooth_over_bands(af_scratch *scratch, af_matrix m, size_t window) {
    enum { TILE_ROWS = 16, STEP = 4 * AF_LANES };
    const size_t behind = window / 2, ahead = (window - 1) / 2, stride = m.cols + behind;
    af_matrix out = af_scratch_alloc(scratch, m.rows, m.cols);
    float *padded = af_scratch_alloc_zeros(scratch, 1, TILE_ROWS * stride + window + STEP).data;
    float *sums = af_scratch_alloc(scratch, 1, TILE_ROWS * stride + STEP).data;
    float *scales = af_scratch_alloc(scratch, 1, m.cols).data;
    for (size_t j = 0; j < m.cols; j++)
        scales[j] = 1 / (float)(af_min(j, behind) + 1 + af_min(m.cols - 1 - j, ahead));
    for (size_t first = 0; first < m.rows; first += TILE_ROWS) {
        const af_matrix tile = af_rows(m, first, TILE_ROWS);
        for (size_t t = 0; t < tile.rows; t++)
            memcpy(padded + t * stride + behind, af_row(tile, t), m.cols * sizeof(float));
        for (size_t i = 0; i < tile.rows * stride; i += STEP) {
            af_lanes totals[STEP / AF_LANES] = {0};
            for (size_t tap = 0; tap < window; tap++)
                for (size_t k = 0; k < STEP / AF_LANES; k++)
                    totals[k] += ((const af_lanes *)(padded + i + tap))[k];
            for (size_t k = 0; k < STEP / AF_LANES; k++)
                ((af_lanes *)(sums + i))[k] = totals[k];
        }
        for (size_t t = 0; t < tile.rows; t++)
            af_multiply(af_row(out, first + t), sums + t * stride, scales, m.cols);
    }
    return out;
}

AF_VECTORISED af_matrix af_compute_deltas(af_scratch *scratch, af_matrix m, size_t lag) {
    af_matrix out = af_scratch_alloc(scratch, m.rows - lag, m.cols);
    const float *later = af_row(m, lag);
#pragma omp simd
    for (size_t i = 0; i < out.rows * out.cols; i++)
        out.data[i] = later[i] - m.data[i];
    return out;
}

af_matrix af_copy_transposed(af_scratch *scratch, af_matrix m) {
    enum { TILE = 16 };
    af_matrix out = af_scratch_alloc(scratch, m.cols, m.rows);
    for (size_t first = 0; first < m.rows; first += TILE)
        for (size_t j = 0; j < m.cols; j++)
            for (size_t t = first; t < af_min(first + TILE, m.rows); t++)
                af_row(out, j)[t] = af_row(m, t)[j];
    return out;
}

af_matrix af_make_fourier_basis(af_scratch *scratch, size_t length, size_t first, size_t count) {
    af_matrix basis = af_scratch_alloc(scratch, 2 * count, length);
    const af_matrix cycle = af_scratch_alloc(scratch, length, 2);
    for (size_t i = 0; i < length; i++) {
        const float angle = (float)(2 * M_PI) * (float)i / (float)length;
        af_row(cycle, i)[0] = cosf(angle);
        af_row(cycle, i)[1] = sinf(angle);
    }
    for (size_t k = 0; k < count; k++) {
        for (size_t i = 0, phase = 0; i < length; i++) {
            af_row(basis, k)[i] = af_row(cycle, phase)[0];
            af_row(basis, count + k)[i] = af_row(cycle, phase)[1];
            phase += first + k;
            if (phase >= length) phase -= length;
        }
    }
    return basis;
}

AF_VECTORISED af_matrix af_apply_log(af_matrix m, float offset) {
#pragma omp simd
    for (size_t i = 0; i < m.rows * m.cols; i++)
        m.data[i] = logf(af_maxf(m.data[i], 0) + offset);
    return m;
}

AF_VECTORISED af_matrix af_apply_power(af_matrix m, float exponent) {
#pragma omp simd
    for (size_t i = 0; i < m.rows * m.cols; i++)
        m.data[i] = expf(exponent * logf(af_maxf(m.data[i], 1e-30F)));
    return m;
}

AF_VECTORISED af_matrix af_apply_sqrt(af_matrix m) {
#pragma omp simd
    for (size_t i = 0; i < m.rows * m.cols; i++)
        m.data[i] = sqrtf(af_maxf(m.data[i], 1e-30F));
    return m;
}

AF_VECTORISED af_matrix af_apply_abs(af_matrix m) {
    for (size_t i = 0; i < m.rows * m.cols; i++)
        m.data[i] = fabsf(m.data[i]);
    return m;
}

AF_INLINE void add_moments(float *sums, const float *values, const float *centres, size_t count,
                           int order) {
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        sums[i] += order == 1 ? values[i] : (values[i] - centres[i]) * (values[i] - centres[i]);
}

/* Each column's mean (order 1), or its mean squared difference from `centre` (order 2). Groups of
 * AF_LANES rows are summed as one row, so that a narrow matrix fills the vectors too. */
AF_INLINE float *compute_col_moments(af_scratch *scratch, af_matrix m, const float *centre,
                                     int order) {
    float *means = af_scratch_alloc(scratch, 1, m.cols).data;
    const size_t checkpoint = scratch->used;
    const af_matrix sums = af_scratch_alloc_zeros(scratch, AF_LANES, m.cols);
    const af_matrix centres = af_scratch_alloc(scratch, AF_LANES, m.cols);
    if (order == 2) af_fill_rows(centres, centre);
    for (size_t t = 0; t < m.rows; t += AF_LANES)
        add_moments(sums.data, af_row(m, t), centres.data, af_min(AF_LANES, m.rows - t) * m.cols,
                    order);
    for (size_t lane = 1; lane < AF_LANES; lane++)
        add_moments(sums.data, af_row(sums, lane), NULL, m.cols, 1);
    for (size_t j = 0; j < m.cols; j++)
        means[j] = sums.data[j] / (float)m.rows;
    scratch->used = checkpoint;
    return means;
}

AF_VECTORISED float *af_compute_col_means(af_scratch *scratch, af_matrix m) {
    return compute_col_moments(scratch, m, NULL, 1);
}

AF_VECTORISED float *af_compute_col_stds(af_scratch *scratch, af_matrix m) {
    float *stds = compute_col_moments(scratch, m, af_compute_col_means(scratch, m), 2);
    for (size_t j = 0; j < m.cols; j++)
        stds[j] = sqrtf(stds[j]);
    return stds;
}

AF_VECTORISED float af_compute_grand_mean(af_matrix m) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < m.rows * m.cols; i++)
        sum += m.data[i];
    return (float)(sum / (double)(m.rows * m.cols));
}

AF_VECTORISED float af_divide_by_mean(af_matrix m) {
    const float mean = af_maxf(af_compute_grand_mean(m), 1e-30F), scale = 1 / mean;
    for (size_t i = 0; i < m.rows * m.cols; i++)
        m.data[i] *= scale;
    return mean;
}

float af_find_max(const float *values, size_t count) {
    float maximum = values[0];
    for (size_t i = 1; i < count; i++)
        maximum = af_maxf(values[i], maximum);
    return maximum;
}

bool af_is_local_maximum(const float *value, size_t radius) {
    for (size_t distance = 1; distance <= radius; distance++)
        if (*(value - distance) >= *value || value[distance] > *value) return false;
    return true;
}

/* counts [HISTOGRAM_BINS + 1] spans the range of `values`. Returns the width of a bin. */
AF_INLINE float fill_histogram(const float *values, size_t count, int *bins, float *lowest,
                               float *counts) {
    float low = FLT_MAX, high = -FLT_MAX;
#pragma omp simd reduction(min : low) reduction(max : high)
    for (size_t t = 0; t < count; t++) {
        low = af_minf(low, values[t]);
        high = af_maxf(high, values[t]);
    }
    const float bin_width = (high - low) / HISTOGRAM_BINS + 1e-9F;
#pragma omp simd
    for (size_t t = 0; t < count; t++)
        bins[t] = (int)af_minf(af_maxf((values[t] - low) / bin_width, 0), HISTOGRAM_BINS);
    int integer_counts[HISTOGRAM_BINS + 1] = {0};
    for (size_t t = 0; t < count; t++)
        integer_counts[bins[t]]++;
    for (size_t bin = 0; bin <= HISTOGRAM_BINS; bin++)
        counts[bin] = (float)integer_counts[bin];
    *lowest = low;
    return bin_width;
}

/* Interpolated in a histogram, which is faster than sorting and accurate enough. */
AF_VECTORISED af_matrix af_compute_col_quantiles(af_scratch *scratch, af_matrix m,
                                                 const float *probabilities, size_t count) {
    af_matrix out = af_scratch_alloc(scratch, count, m.cols);
    const size_t checkpoint = scratch->used;
    const af_matrix columns = af_copy_transposed(scratch, m);
    int *bins = (int *)af_scratch_alloc(scratch, 1, m.rows).data;
    for (size_t j = 0; j < m.cols; j++) {
        float low, counts[HISTOGRAM_BINS + 1];
        const float bin_width = fill_histogram(af_row(columns, j), m.rows, bins, &low, counts);
        for (size_t q = 0; q < count; q++) {
            float remaining = probabilities[q] * (float)m.rows;
            size_t bin = 0;
            for (; bin < HISTOGRAM_BINS && remaining >= counts[bin]; bin++)
                remaining -= counts[bin];
            af_row(out, q)[j] =
                low + bin_width * ((float)bin + remaining / af_maxf(counts[bin], 1));
        }
    }
    scratch->used = checkpoint;
    return out;
}
