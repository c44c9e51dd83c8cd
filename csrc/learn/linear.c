#include "learn/linear.h"
#include "base/gram.h"
#include "base/vector.h"
#include <gsl/gsl_cdf.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

/* A column is collinear if less than this fraction of its sum of squares is unexplained. */
static const double COLLINEARITY_TOLERANCE = 1e-10;
static const double MAX_RHO = 0.9999, RHO_TOLERANCE = 1e-9;
enum { MAX_ITERATIONS = 200, BLOCK_ROWS = 256 };

/* Writes the rows t - min_lag, t - min_lag - 1, ... of a track to out [lag_count * track.cols]. */
AF_INLINE void copy_lagged_rows(af_dmatrix track, size_t t, size_t min_lag, size_t lag_count,
                                bool pad_with_first_row, double *restrict out) {
    for (size_t lag = min_lag; lag < min_lag + lag_count; lag++, out += track.cols) {
        if (lag <= t || pad_with_first_row) {
            memcpy(out, af_drow(track, t - af_min(lag, t)), track.cols * sizeof *out);
        } else {
            for (size_t k = 0; k < track.cols; k++)
                out[k] = NAN;
        }
    }
}

static af_dmatrix get_track_rows(af_dmatrix m, af_offsets tracks, size_t track) {
    return af_drows(m, tracks.first[track], af_get_segment_length(tracks, track));
}

void af_build_lag_matrix(af_dmatrix x, af_offsets tracks, size_t min_lag, bool pad_with_first_row,
                         af_dmatrix out) {
    const size_t lag_count = x.cols ? out.cols / x.cols : 0;
    for (size_t track = 0; track < tracks.count; track++) {
        const af_dmatrix rows = get_track_rows(x, tracks, track);
        for (size_t t = 0; t < rows.rows; t++)
            copy_lagged_rows(rows, t, min_lag, lag_count, pad_with_first_row,
                             af_drow(out, tracks.first[track] + t));
    }
}

/* The regressions of some consecutive targets that are missing in the same rows. */
typedef struct {
    af_dmatrix x, y;
    af_offsets tracks;
    af_regression_settings settings;
    size_t predictor_count, first_target, target_count;
} regression_problem;

/* Cross-product matrices of the rows z = (predictors, 1, targets), which give those of the
 * Prais-Winsten transformed rows for any rho: over all rows, of each row with the previous one, and
 * over the first and the last rows of each run of complete (NaN-free) rows. */
typedef struct {
    af_dmatrix all, lagged, run_starts, run_ends;
    size_t rows;
} cross_products;

AF_VECTORISED static bool contains_nan(af_dmatrix m) {
    size_t nan_count = 0;
#pragma omp simd reduction(+ : nan_count)
    for (size_t i = 0; i < m.rows * m.cols; i++)
        nan_count += isnan(m.data[i]) ? 1 : 0;
    return nan_count > 0;
}

/* Writes z for row t of a track. `previous` is z for row t - 1, or NULL. */
static void load_regression_row(const regression_problem *problem, size_t track, size_t t,
                                const double *previous, double *z) {
    const af_dmatrix x = get_track_rows(problem->x, problem->tracks, track),
                     y = get_track_rows(problem->y, problem->tracks, track);
    const size_t order = problem->settings.order, predictor_count = problem->predictor_count;
    copy_lagged_rows(y, t, 1, order, false, z);
    const size_t max_lag = problem->settings.max_lag, first = order * y.cols;
    /* The lags from 1 on are the previous row's lags from 0 on. */
    copy_lagged_rows(x, t, 0, previous ? 1 : max_lag + 1, true, z + first);
    if (previous) memcpy(z + first + x.cols, previous + first, max_lag * x.cols * sizeof *z);
    z[predictor_count] = 1;
    memcpy(z + predictor_count + 1, af_drow(y, t) + problem->first_target,
           problem->target_count * sizeof *z);
}

/* Computes only `all` unless the errors are autocorrelated. */
static bool accumulate_cross_products(const regression_problem *problem, cross_products *sums,
                                      af_arena *arena, af_error *err) {
    const af_offsets tracks = problem->tracks;
    const bool needs_lagged = problem->settings.autocorrelated;
    const size_t width = problem->predictor_count + 1 + problem->target_count;
    *sums = (cross_products){
        af_dmatrix_new(arena, width, width), af_dmatrix_new(arena, width, width),
        af_dmatrix_new(arena, width, width), af_dmatrix_new(arena, width, width), 0};
    af_gram_accumulator run_starts = {af_dmatrix_new(arena, BLOCK_ROWS, width), sums->run_starts,
                                      0},
                        run_ends = {af_dmatrix_new(arena, BLOCK_ROWS, width), sums->run_ends, 0};
    /* Row 0 is the last row of the previous block. A row of zeros separates two runs. */
    const af_dmatrix block = af_dmatrix_new(arena, BLOCK_ROWS + 2, width);
    if (!af_arena_ok(arena, err)) return false;
    size_t filled = 0;
    for (size_t track = 0; track < tracks.count; track++) {
        const bool has_nan = contains_nan(get_track_rows(problem->x, tracks, track)) ||
                             contains_nan(get_track_rows(problem->y, tracks, track));
        bool previous_is_complete = false;
        for (size_t row = 0, end = af_get_segment_length(tracks, track); row <= end; row++) {
            double *z = af_drow(block, filled + 1);
            bool is_complete = row >= problem->settings.order && row < end;
            if (is_complete) {
                load_regression_row(problem, track, row, previous_is_complete ? z - width : NULL,
                                    z);
                is_complete = !has_nan || !contains_nan((af_dmatrix){z, 1, width});
            }
            if (needs_lagged && is_complete != previous_is_complete)
                memcpy(af_gram_append_row(is_complete ? &run_starts : &run_ends),
                       is_complete ? z : z - width, width * sizeof *z);
            if (!is_complete) memset(z, 0, width * sizeof *z);
            filled += is_complete || previous_is_complete;
            sums->rows += is_complete;
            previous_is_complete = is_complete;
            if (filled < BLOCK_ROWS && (row < end || track + 1 < tracks.count)) continue;
            const af_dmatrix current = af_drows(block, 1, filled);
            af_dproduct(AF_AT_B, 1, current, current, 1, sums->all);
            if (needs_lagged)
                af_dproduct(AF_AT_B, 1, current, af_drows(block, 0, filled), 1, sums->lagged);
            memmove(block.data, af_drow(block, filled), width * sizeof *z);
            filled = 0;
        }
    }
    af_gram_flush(&run_starts);
    af_gram_flush(&run_ends);
    return true;
}

/* The Gram matrix of z[t] - rho z[t - 1], with sqrt(1 - rho^2) z[t] at the start of a run. */
static void compute_prais_winsten_gram(const cross_products *sums, double rho, af_dmatrix gram) {
    for (size_t i = 0; i < gram.rows; i++)
        for (size_t j = 0; j < gram.cols; j++)
            af_drow(gram, i)[j] =
                af_drow(sums->all, i)[j] -
                rho * (af_drow(sums->lagged, i)[j] + af_drow(sums->lagged, j)[i]) +
                rho * rho *
                    (af_drow(sums->all, i)[j] - af_drow(sums->run_ends, i)[j] -
                     af_drow(sums->run_starts, i)[j]);
}

/* The sweep operator (Goodnight 1979), which adds column k to the regression, or removes it. */
static void sweep_column(af_dmatrix gram, size_t k, bool *is_selected) {
    double *pivot_row = af_drow(gram, k);
    const double pivot = pivot_row[k];
    for (size_t j = 0; j < gram.cols; j++)
        pivot_row[j] /= pivot;
    for (size_t i = 0; i < gram.rows; i++) {
        if (i == k) continue;
        double *row = af_drow(gram, i);
        const double factor = row[k];
        for (size_t j = 0; j < gram.cols; j++)
            row[j] -= factor * pivot_row[j];
        row[k] = -factor / pivot;
    }
    pivot_row[k] = 1 / pivot;
    is_selected[k] = !is_selected[k];
}

typedef struct {
    af_dmatrix gram;
    double *initial_diagonal; /* The diagonal before any sweep. */
    bool *is_selected;
    size_t rows;
} selection_state;

static bool can_enter(const selection_state *s, size_t k) {
    return !s->is_selected[k] &&
           af_drow(s->gram, k)[k] > COLLINEARITY_TOLERANCE * s->initial_diagonal[k];
}

/* Finds the least significant selected column (if `is_removal`) or the most significant unselected
 * one. Returns the p-value of its partial F test, or NaN if there is none. */
static double test_best_candidate(const selection_state *s, bool is_removal, size_t *best) {
    const size_t target = s->gram.cols - 1;
    double best_change = NAN, degrees_of_freedom = (double)s->rows - (is_removal ? 1 : 2);
    for (size_t k = 0; k + 1 < target; k++) {
        degrees_of_freedom -= s->is_selected[k];
        if (is_removal ? !s->is_selected[k] : !can_enter(s, k)) continue;
        const double *row = af_drow(s->gram, k), change = row[target] * row[target] / row[k];
        if (isnan(best_change) || (is_removal ? change < best_change : change > best_change)) {
            best_change = change;
            *best = k;
        }
    }
    if (isnan(best_change) || degrees_of_freedom < 1) return NAN;
    /* The lower bound keeps rounding error from being significant once the fit is exact. */
    const double residual_sum =
        fmax(af_drow(s->gram, target)[target] - (is_removal ? 0 : best_change),
             COLLINEARITY_TOLERANCE * s->initial_diagonal[target]);
    return residual_sum > 0
               ? 2 * gsl_cdf_tdist_Q(sqrt(fabs(best_change) * degrees_of_freedom / residual_sum),
                                     degrees_of_freedom)
               : NAN;
}

static void select_columns(selection_state *s, af_regression_settings settings) {
    const size_t columns = s->gram.cols - 2;
    for (size_t k = 0; k < s->gram.cols; k++) {
        s->initial_diagonal[k] = af_drow(s->gram, k)[k];
        s->is_selected[k] = false;
    }
    sweep_column(s->gram, columns, s->is_selected);
    for (size_t k = 0; !settings.stepwise && k < columns; k++)
        if (can_enter(s, k)) sweep_column(s->gram, k, s->is_selected);
    for (size_t step = 0, k = 0; settings.stepwise && step < 4 * columns; step++) {
        if (!(test_best_candidate(s, true, &k) > settings.p_remove ||
              test_best_candidate(s, false, &k) < settings.p_enter))
            break;
        sweep_column(s->gram, k, s->is_selected);
    }
}

/* The sum of products of the residuals, over the pairs of rows in `products`. `target` is the
 * index of the target in z, and so the number of weights. */
static double compute_residual_product(af_dmatrix products, const double *weights, size_t target) {
    double sum = 0;
    for (size_t i = 0; i <= target; i++)
        for (size_t j = 0; j <= target; j++)
            sum += (i < target ? weights[i] : -1) * (j < target ? weights[j] : -1) *
                   af_drow(products, i)[j];
    return sum;
}

/* Overwrites the products of variable `to` of z with those of the later variable `from`. */
static void copy_variable(const cross_products *sums, size_t from, size_t to) {
    const af_dmatrix matrices[] = {sums->all, sums->lagged, sums->run_starts, sums->run_ends};
    for (size_t index = 0; index < sizeof matrices / sizeof *matrices; index++) {
        const af_dmatrix products = matrices[index];
        for (size_t k = 0; k < to; k++) {
            af_drow(products, to)[k] = af_drow(products, from)[k];
            af_drow(products, k)[to] = af_drow(products, k)[from];
        }
        af_drow(products, to)[to] = af_drow(products, from)[from];
    }
}

/* Fits the first target of z, and returns rho. */
static double solve_regression(const cross_products *sums, selection_state *s,
                               af_regression_settings settings, double *weights) {
    const size_t target = s->gram.cols - 1;
    double rho = 0;
    for (size_t iteration = 1;; iteration++) {
        compute_prais_winsten_gram(sums, rho, s->gram);
        select_columns(s, settings);
        for (size_t k = 0; k < target; k++)
            weights[k] = s->is_selected[k] ? af_drow(s->gram, k)[target] : 0;
        if (!settings.autocorrelated) return rho;
        const double lagged_residual_sum =
            compute_residual_product(sums->all, weights, target) -
            compute_residual_product(sums->run_ends, weights, target);
        if (lagged_residual_sum <= COLLINEARITY_TOLERANCE * s->initial_diagonal[target]) return rho;
        const double autocorrelation =
            compute_residual_product(sums->lagged, weights, target) / lagged_residual_sum;
        const double next_rho = fmax(-MAX_RHO, fmin(MAX_RHO, autocorrelation));
        if (fabs(next_rho - rho) < RHO_TOLERANCE || iteration == MAX_ITERATIONS) return rho;
        rho = next_rho;
    }
}

static bool fit_targets(const regression_problem *problem, af_dmatrix weights, double *rho,
                        af_error *err) {
    AF_SCOPED af_arena arena = {0};
    const size_t width = problem->predictor_count + 2;
    cross_products sums;
    selection_state s = {af_dmatrix_new(&arena, width, width),
                         af_alloc(&arena, width, sizeof(double)),
                         af_alloc(&arena, width, sizeof(bool)), 0};
    if (!accumulate_cross_products(problem, &sums, &arena, err)) return false;
    if (sums.rows == 0 && problem->settings.order > 0)
        return af_fail(err, "order is %zu, so every target must be rated at %zu consecutive frames",
                       problem->settings.order, problem->settings.order + 1);
    if (sums.rows == 0)
        return af_fail(err,
                       "each of the %zu rows has a missing input or target, but the regression "
                       "needs a complete row",
                       problem->x.rows);
    for (size_t k = 0; k < sums.all.rows; k++)
        if (!isfinite(af_drow(sums.all, k)[k]))
            return af_fail(
                err, "the regression's inputs and target must be finite, but a value is infinite");
    s.rows = sums.rows;
    for (size_t index = 0; index < problem->target_count; index++) {
        const size_t target = problem->first_target + index;
        copy_variable(&sums, width - 1 + index, width - 1);
        rho[target] = solve_regression(&sums, &s, problem->settings, af_drow(weights, target));
    }
    return true;
}

static bool have_same_missing_rows(af_dmatrix y, size_t a, size_t b) {
    for (size_t i = 0; i < y.rows; i++)
        if ((bool)isnan(af_drow(y, i)[a]) != (bool)isnan(af_drow(y, i)[b])) return false;
    return true;
}

bool af_fit_least_squares(af_dmatrix x, af_dmatrix y, af_offsets tracks,
                          af_regression_settings settings, af_dmatrix weights, double *rho,
                          af_error *err) {
    for (size_t first = 0, count; first < y.cols; first += count) {
        count = 1;
        while (first + count < y.cols && have_same_missing_rows(y, first, first + count))
            count++;
        const regression_problem problem = {
            x, y, tracks, settings, af_count_predictors(x, y, settings), first, count};
        if (!fit_targets(&problem, weights, rho, err)) return false;
    }
    return true;
}

AF_VECTORISED void af_multiply_by_row(af_dmatrix x, af_dmatrix weights, af_dmatrix y) {
    for (size_t t = 0; t < x.rows; t++)
        for (size_t j = 0; j < weights.rows; j++) {
            const double *row = af_drow(x, t), *column = af_drow(weights, j);
            double sum = 0;
#pragma omp simd reduction(+ : sum)
            for (size_t i = 0; i < x.cols; i++)
                sum += row[i] * column[i];
            af_drow(y, t)[j] = sum;
        }
}

void af_simulate_feedback(af_dmatrix feedback, af_dmatrix y, size_t first) {
    for (size_t t = first; t < y.rows; t++)
        for (size_t lag = 1; lag <= t && lag * y.cols <= feedback.rows; lag++)
            for (size_t i = 0; i < y.cols; i++) {
                const double *weights = af_drow(feedback, (lag - 1) * y.cols + i);
                for (size_t j = 0; j < y.cols; j++)
                    af_drow(y, t)[j] += af_drow(y, t - lag)[i] * weights[j];
            }
}

void af_compute_exponential_average(af_dmatrix x, double alpha, bool hold_peaks, af_dmatrix y) {
    for (size_t i = 0; i < x.rows * x.cols; i++) {
        const double average =
            alpha * x.data[i] + (i < x.cols ? 0 : (1 - alpha) * y.data[i - x.cols]);
        y.data[i] = hold_peaks && (i < x.cols || x.data[i] > average) ? x.data[i] : average;
    }
}

bool af_find_largest_pole(af_dmatrix feedback, double *magnitude, af_error *err) {
    AF_SCOPED af_arena arena = {0};
    const size_t n = feedback.rows;
    af_dmatrix companion = af_dmatrix_new(&arena, n, n), poles = af_dmatrix_new(&arena, 2, n);
    if (!af_arena_ok(&arena, err)) return false;
    for (size_t k = 0; k < n * feedback.cols; k++)
        if (!isfinite(feedback.data[k]))
            return af_fail(err, "feedback coefficient %zu is %g, but must be finite", k + 1,
                           feedback.data[k]);
    for (size_t i = 0; i < n; i++) {
        memcpy(af_drow(companion, i), af_drow(feedback, i), feedback.cols * sizeof(double));
        if (i + feedback.cols < n) af_drow(companion, i)[i + feedback.cols] = 1;
    }
    if (n && LAPACKE_dgeev(LAPACK_COL_MAJOR, 'N', 'N', (int)n, companion.data, (int)n,
                           af_drow(poles, 0), af_drow(poles, 1), NULL, 1, NULL, 1))
        return af_fail(err, "the eigenvalues of the feedback's companion matrix did not converge");
    *magnitude = 0;
    for (size_t i = 0; i < n; i++)
        *magnitude = fmax(*magnitude, hypot(af_drow(poles, 0)[i], af_drow(poles, 1)[i]));
    return true;
}

AF_INLINE void add_weighted_row(const double *values, double weight, size_t row, af_dmatrix sums,
                                af_dmatrix weight_sums) {
    for (size_t j = 0; j < sums.cols; j++) {
        if (isnan(values[j])) continue;
        af_drow(sums, row)[j] += weight * values[j];
        af_drow(weight_sums, row)[j] += weight;
    }
}

AF_VECTORISED bool af_resample_curve(af_dmatrix values, const double *times, double start,
                                     double rate, af_dmatrix out, af_error *err) {
    const double snap_tolerance = 0.02; /* Times are often rounded in annotation tables. */
    AF_SCOPED af_arena arena = {0};
    af_dmatrix weight_sums = af_dmatrix_new(&arena, out.rows, out.cols);
    if (!af_arena_ok(&arena, err)) return false;
    const double row_count = (double)out.rows;
    for (size_t i = 0; i < values.rows; i++) {
        const double grid_index = (times[i] - start) * rate, nearest = floor(grid_index + 0.5);
        const bool is_on_row = fabs(grid_index - nearest) < snap_tolerance;
        const double before = is_on_row ? nearest : floor(grid_index), after = before + 1;
        if (before >= 0 && before < row_count)
            add_weighted_row(af_drow(values, i), is_on_row ? 1 : 1 - (grid_index - before),
                             (size_t)(ptrdiff_t)before, out, weight_sums);
        if (!is_on_row && after >= 0 && after < row_count)
            add_weighted_row(af_drow(values, i), 1 - (after - grid_index), (size_t)(ptrdiff_t)after,
                             out, weight_sums);
    }
    for (size_t k = 0; k < out.rows * out.cols; k++)
        out.data[k] = weight_sums.data[k] > 0 ? out.data[k] / weight_sums.data[k] : NAN;
    return true;
}
