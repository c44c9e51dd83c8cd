/* Curves: values at irregular times. */
#pragma once
#include "base/matrix.h"

typedef struct {
    double *times; /* [values.rows] */
    af_dmatrix values;
} af_curve;

/* The sampling rate that the intervals [count] between samples imply: each counts as a whole number
 * of periods, whose length is about their lower median. count > 0. The intervals are reordered. */
double af_estimate_rate(double *intervals, size_t count);

/* Copies the listed columns [out.values.cols] of the rows whose time is not outside `from` to `to`,
 * and in which one of those columns has a value. Returns their number. out.times may be NULL. */
size_t af_select_curve(af_curve input, const size_t *columns, double from, double to, af_curve out);
