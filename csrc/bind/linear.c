/* Linear models, scaling and filters of time series. */
#include "learn/linear.h"
#include "base/parallel.h"
#include "bind/bind.h"
#include "learn/scaler.h"
#include <string.h>

enum { MAX_LAG = 10000, MAX_COLUMNS = 4096 };

static int build_lag_matrix(lua_State *L) {
    const af_dmatrix x = afl_check_dmatrix(L, 1);
    const size_t min_lag = afl_check_size_field(L, 3, "min_lag", 0, MAX_LAG),
                 max_lag = afl_check_size_field(L, 3, "max_lag", min_lag, MAX_LAG);
    const bool pad_with_first_row = afl_get_boolean_field(L, 3, "hold");
    const af_offsets tracks = afl_check_offsets(afl_begin_call(L), 2, x.rows);
    af_build_lag_matrix(x, tracks, min_lag, pad_with_first_row,
                        afl_push_dmatrix(L, x.rows, (max_lag - min_lag + 1) * x.cols));
    return 1;
}

static size_t get_lag_field(lua_State *L, int index, const char *name) {
    luaL_checktype(L, index, LUA_TTABLE);
    const bool is_absent = lua_getfield(L, index, name) == LUA_TNIL;
    lua_pop(L, 1);
    return is_absent ? 0 : afl_check_size_field(L, index, name, 0, MAX_LAG);
}

static int fit_least_squares(lua_State *L) {
    const af_dmatrix x = afl_check_dmatrix(L, 1), y = afl_check_dmatrix(L, 2);
    afl_check_size(L, 2, "row count", y.rows, x.rows);
    af_regression_settings settings = {.autocorrelated =
                                           afl_get_boolean_field(L, 4, "autocorrelated"),
                                       .stepwise = afl_get_boolean_field(L, 4, "stepwise"),
                                       .max_lag = get_lag_field(L, 4, "max_lag"),
                                       .order = get_lag_field(L, 4, "order")};
    const size_t predictor_count = af_count_predictors(x, y, settings);
    if (predictor_count > MAX_COLUMNS)
        luaL_error(L, "the design matrix has %I columns including lags, above the limit of %d",
                   (lua_Integer)predictor_count, MAX_COLUMNS);
    if (settings.stepwise) {
        settings.p_enter = afl_check_number_field(L, 4, "enter", 0, 1);
        settings.p_remove = afl_check_number_field(L, 4, "leave", settings.p_enter, 1);
    }
    afl_call *call = afl_begin_call(L);
    const af_offsets tracks = afl_check_offsets(call, 3, x.rows);
    const af_dmatrix weights = afl_push_dmatrix(L, y.cols, predictor_count + 1);
    double *rho = afl_push_dvector(L, y.cols);
    afl_require(call, af_fit_least_squares(x, y, tracks, settings, weights, rho, &call->err));
    return 2;
}

static int multiply_by_row(lua_State *L) {
    const af_dmatrix x = afl_check_dmatrix(L, 1), weights = afl_check_dmatrix(L, 2);
    afl_check_size(L, 2, "column count", weights.cols, x.cols);
    af_multiply_by_row(x, weights, afl_push_dmatrix(L, x.rows, weights.rows));
    return 1;
}

static af_dmatrix check_feedback(lua_State *L, int index) {
    const af_dmatrix feedback = afl_check_dmatrix(L, index);
    luaL_argcheck(
        L, feedback.cols > 0 && feedback.rows % feedback.cols == 0 && feedback.rows <= MAX_COLUMNS,
        index, "feedback must be square blocks stacked vertically, in at most 4096 rows");
    return feedback;
}

static int simulate_feedback(lua_State *L) {
    const af_dmatrix feedback = check_feedback(L, 1), input = afl_check_dmatrix(L, 2);
    afl_check_size(L, 2, "column count", input.cols, feedback.cols);
    const size_t first = lua_isnoneornil(L, 4) ? 0 : afl_check_count(L, 4);
    const af_offsets tracks = afl_check_offsets(afl_begin_call(L), 3, input.rows);
    const af_dmatrix y = afl_push_dmatrix(L, input.rows, input.cols);
    memcpy(y.data, input.data, y.rows * y.cols * sizeof *y.data);
    for (size_t track = 0; track < tracks.count; track++)
        af_simulate_feedback(feedback,
                             af_drows(y, tracks.first[track], af_get_segment_length(tracks, track)),
                             first);
    return 1;
}

static int compute_exponential_average(lua_State *L) {
    const af_dmatrix x = afl_check_dmatrix(L, 1);
    const double alpha = luaL_checknumber(L, 2);
    const bool hold_peaks = lua_toboolean(L, 3);
    af_compute_exponential_average(x, alpha, hold_peaks, afl_push_dmatrix(L, x.rows, x.cols));
    return 1;
}

static int find_largest_pole(lua_State *L) {
    const af_dmatrix feedback = check_feedback(L, 1);
    afl_call *call = afl_begin_call(L);
    double magnitude = 0;
    afl_require(call, af_find_largest_pole(feedback, &magnitude, &call->err));
    lua_pushnumber(L, magnitude);
    return 1;
}

/* Pushes a field of item `item` (0-based) of the list at `index`, and returns its stack index. */
static int push_item_field(lua_State *L, int index, size_t item, const char *name) {
    luaL_argexpected(L, lua_geti(L, index, (lua_Integer)item + 1) == LUA_TTABLE, index,
                     "list of tables");
    lua_getfield(L, -1, name);
    return lua_gettop(L);
}

/* Pushes item `item` (0-based) of the list at `index`, which must be a count. */
static size_t push_item_count(lua_State *L, int index, size_t item) {
    lua_geti(L, index, (lua_Integer)item + 1);
    return afl_check_count(L, lua_gettop(L));
}

/* resample_curves(curves, grids, row_counts) */
static int resample_curves(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    luaL_checktype(L, 2, LUA_TTABLE);
    luaL_checktype(L, 3, LUA_TTABLE);
    size_t row_count = 0;
    for (size_t item = 0; item < lua_rawlen(L, 3); item++) {
        row_count += push_item_count(L, 3, item);
        lua_pop(L, 1);
    }
    const size_t cols = afl_check_array(L, push_item_field(L, 1, 0, "values"))->cols;
    afl_call *call = afl_begin_call(L);
    const af_dmatrix out = afl_push_dmatrix(L, row_count, cols);
    const int top = lua_gettop(L);
    for (size_t item = 0, first = 0; item < lua_rawlen(L, 3); item++) {
        const af_dmatrix values = afl_check_dmatrix(L, push_item_field(L, 1, item, "values"));
        afl_check_size(L, 1, "column count", values.cols, cols);
        const double *times =
            afl_check_column(L, push_item_field(L, 1, item, "times"), values.rows);
        const double rate = luaL_checknumber(L, push_item_field(L, 2, item, "rate"));
        const double start = luaL_checknumber(L, push_item_field(L, 2, item, "start"));
        const af_dmatrix rows = af_drows(out, first, push_item_count(L, 3, item));
        afl_require(call, af_resample_curve(values, times, start, rate, rows, &call->err));
        first += rows.rows;
        lua_settop(L, top);
    }
    return 1;
}

static int compute_imputed_statistics(lua_State *L) {
    const af_array *x = afl_check_array(L, 1);
    afl_call *call = afl_begin_call(L);
    const af_dmatrix statistics = afl_push_dmatrix(L, AF_COLUMN_STATISTICS, x->cols);
    afl_require(call, af_compute_imputed_statistics(x, statistics, &call->err));
    return 1;
}

static int scale_columns(lua_State *L) {
    const af_array *x = afl_check_array(L, 1);
    const double *fill = afl_check_column(L, 2, x->cols), *offset = afl_check_column(L, 3, x->cols),
                 *factor = afl_check_column(L, 4, x->cols);
    const af_array *out =
        afl_push_unfilled(L, (af_array){NULL, x->rows, x->cols, AF_FLOAT64, x->is_vector});
    af_scale_columns(x, fill, offset, factor, (af_dmatrix){out->data, out->rows, out->cols});
    return 1;
}

typedef struct {
    const af_array *matrix;
    double *values;
} eigen_job;

static bool run_eigen_job(void *context, size_t index, af_error *err) {
    const eigen_job job = ((const eigen_job *)context)[index];
    return af_array_eigen(job.matrix, job.values, err);
}

/* compute_eigenpairs(matrices): one task for each matrix. */
static int compute_eigenpairs(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    const size_t count = lua_rawlen(L, 1);
    afl_call *call = afl_begin_call(L);
    eigen_job *jobs = afl_alloc(call, count, sizeof *jobs);
    lua_newtable(L);
    lua_newtable(L);
    const int values = lua_absindex(L, -2), vectors = lua_absindex(L, -1);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, 1, (lua_Integer)i + 1);
        const af_array *a = afl_check_array(L, lua_gettop(L));
        afl_check_size(L, 1, "square matrix's column count", a->cols, a->rows);
        jobs[i].matrix =
            afl_push_unfilled(L, (af_array){NULL, a->rows, a->cols, AF_FLOAT64, false});
        af_array_copy(jobs[i].matrix, 0, a, 0, af_array_count(a));
        lua_rawseti(L, vectors, (lua_Integer)i + 1);
        jobs[i].values = afl_push_dvector(L, a->rows);
        lua_rawseti(L, values, (lua_Integer)i + 1);
        lua_pop(L, 1);
    }
    af_monitor_expect(&call->monitor, count);
    afl_require(call, af_parallel_try(count, run_eigen_job, jobs, &call->monitor, &call->err));
    return 2;
}

void afl_open_linear(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"build_lag_matrix", build_lag_matrix},
        {"fit_least_squares", fit_least_squares},
        {"multiply_by_row", multiply_by_row},
        {"simulate_feedback", simulate_feedback},
        {"find_largest_pole", find_largest_pole},
        {"resample_curves", resample_curves},
        {"compute_imputed_statistics", compute_imputed_statistics},
        {"scale_columns", scale_columns},
        {"compute_eigenpairs", compute_eigenpairs},
        {"compute_exponential_average", compute_exponential_average},
        {0}};
    luaL_setfuncs(L, functions, 0);
}
