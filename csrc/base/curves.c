#include "base/curves.h"
#include "base/groups.h"
#include "base/vector.h"

AF_VECTORISED double af_estimate_rate(double *intervals, size_t count) {
    size_t irregular_count = 0;
    for (size_t i = 0; i < count; i++)
        irregular_count += intervals[i] != intervals[0];
    if (irregular_count == 0 && intervals[0] > 0) return 1 / intervals[0];
    const double period = af_select_quantile(intervals, count, 0.5 - 0.1 / (double)count);
    double period_count = 0, duration = 0;
#pragma omp simd reduction(+ : period_count, duration)
    for (size_t i = 0; i < count; i++) {
        period_count += floor(intervals[i] / period + 0.5);
        duration += intervals[i];
    }
    return period_count / duration;
}

size_t af_select_curve(af_curve input, const size_t *columns, double from, double to,
                       af_curve out) {
    size_t count = 0;
    for (size_t i = 0; i < input.values.rows; i++) {
        if (input.times[i] < from || input.times[i] > to) continue;
        const double *row = af_drow(input.values, i);
        double *selected = af_drow(out.values, count);
        bool has_value = false;
        for (size_t j = 0; j < out.values.cols; j++) {
            selected[j] = row[columns[j]];
            has_value |= !isnan(selected[j]);
        }
        if (!has_value) continue;
        if (out.times) out.times[count] = input.times[i];
        count++;
    }
    return count;
}
