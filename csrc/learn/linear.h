/* Linear models of time series: lagged regression, and the feedback of an ARX model. */
#pragma once
#include "base/matrix.h"
#include "base/offsets.h"

/* out [x.rows x lags * x.cols] = x at lags min_lag, min_lag + 1, ..., concatenated by column.
 * Before the start of a track, the value is its first row if `pad_with_first_row`, or else NaN. */
void af_build_lag_matrix(af_dmatrix x, af_offsets tracks, size_t min_lag, bool pad_with_first_row,
                         af_dmatrix out);

typedef struct {
    bool autocorrelated; /* AR(1) errors, estimated by iterated Prais-Winsten. */
    bool stepwise;       /* Stepwise selection by the p-values of partial F tests. */
    double p_enter, p_remove;
    size_t
        max_lag;  /* The predictors are x at lags 0 to max_lag, padded with a track's first row. */
    size_t order; /* The targets at lags 1 to `order` are predictors too, and come first. */
} af_regression_settings;

static inline size_t af_count_predictors(af_dmatrix x, af_dmatrix y,
                                         af_regression_settings settings) {
    return settings.order * y.cols + (settings.max_lag + 1) * x.cols;
}

/* Least squares regression of each column of y [x.rows x targets] on the predictors and an
 * intercept, over the rows in which it and they are not NaN. Writes weights [targets x predictors +
 * 1], the intercept last, and the errors' lag-1 autocorrelations rho [targets]. An unselected or
 * collinear predictor gets weight 0. */
bool af_fit_least_squares(af_dmatrix x, af_dmatrix y, af_offsets tracks,
                          af_regression_settings settings, af_dmatrix weights, double *rho,
                          af_error *err);

/* y = x weights', for weights [y.cols x x.cols]. Unlike in BLAS, the rounding of a row does not
 * depend on the number of rows, and so on the block boundaries of a stream. */
void af_multiply_by_row(af_dmatrix x, af_dmatrix weights, af_dmatrix y);

/* Applies the autoregression y[t] += (y[t - 1], y[t - 2], ...) feedback in place, from row `first`
 * on. Rows before row 0 are zero. feedback is [order * y.cols x y.cols]. */
void af_simulate_feedback(af_dmatrix feedback, af_dmatrix y, size_t first);
/* The largest magnitude among the poles of that recursion, which is stable if it is below 1. */
bool af_find_largest_pole(af_dmatrix feedback, double *magnitude, af_error *err);

/* Linear binning onto a regular grid: each row of values is divided between the two rows of out
 * around its fractional index, (time - start) * rate. Each row of out, which must be zeroed,
 * becomes the weighted mean of its contributions, or NaN if it has none. NaNs and indices outside
 * the grid are ignored. */
bool af_resample_curve(af_dmatrix values, const double *times, double start, double rate,
                       af_dmatrix out, af_error *err);

/* Exponential moving average y[t] = alpha x[t] + (1 - alpha) y[t - 1], from a zero initial state.
 * With `hold_peaks`, y[t] is never below x[t] (a peak follower). */
void af_compute_exponential_average(af_dmatrix x, double alpha, bool hold_peaks, af_dmatrix y);
