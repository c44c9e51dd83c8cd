/* The array type: arithmetic, reductions and products. */
#include "base/elementwise.h"
#include "base/gram.h"
#include "base/groups.h"
#include "base/least_squares.h"
#include "base/reduce.h"
#include "base/sort.h"
#include "bind/bind.h"
#include <math.h>

static const char *push_shape(lua_State *L, const af_array *a) {
    return a->is_vector ? lua_pushfstring(L, "%I", (lua_Integer)a->cols)
                        : lua_pushfstring(L, "%I x %I", (lua_Integer)a->rows, (lua_Integer)a->cols);
}

static int raise_shape_mismatch(lua_State *L, const char *action, const af_array *a,
                                const af_array *b) {
    return luaL_error(L, "cannot %s arrays of shape %s and %s", action, push_shape(L, a),
                      push_shape(L, b));
}

/* Returns an array, or a number as a one-element view of `scalar`. */
static af_array check_operand(lua_State *L, int index, double *scalar) {
    if (lua_type(L, index) != LUA_TNUMBER) return *afl_check_array(L, index);
    *scalar = lua_tonumber(L, index);
    return (af_array){scalar, 1, 1, AF_FLOAT64, true};
}

static af_dtype promote_dtypes(af_dtype a, af_dtype b) { return a == AF_FLOAT64 ? a : b; }
static bool can_broadcast(size_t a, size_t b) { return a == b || a == 1 || b == 1; }

static int combine_operands(lua_State *L, af_operator op) {
    double left, right;
    af_array a = check_operand(L, 1, &left), b = check_operand(L, 2, &right);
    if (!can_broadcast(a.rows, b.rows) || !can_broadcast(a.cols, b.cols))
        return raise_shape_mismatch(L, "combine", &a, &b);
    /* A Lua number does not promote a float32 array. */
    af_dtype dtype = promote_dtypes(a.dtype, b.dtype);
    if (a.data == &left)
        dtype = b.dtype;
    else if (b.data == &right)
        dtype = a.dtype;
    af_array shape = {NULL, a.rows == 1 ? b.rows : a.rows, a.cols == 1 ? b.cols : a.cols, dtype,
                      a.is_vector && b.is_vector};
    af_array_combine(op, &a, &b, afl_push_unfilled(L, shape));
    return 1;
}

static int add(lua_State *L) { return combine_operands(L, AF_ADD); }
static int subtract(lua_State *L) { return combine_operands(L, AF_SUBTRACT); }
static int multiply(lua_State *L) { return combine_operands(L, AF_MULTIPLY); }
static int divide(lua_State *L) { return combine_operands(L, AF_DIVIDE); }
static int power(lua_State *L) { return combine_operands(L, AF_POWER); }
static int modulo(lua_State *L) { return combine_operands(L, AF_MODULO); }
static int maximum(lua_State *L) { return combine_operands(L, AF_MAXIMUM); }
static int minimum(lua_State *L) { return combine_operands(L, AF_MINIMUM); }
static int less(lua_State *L) { return combine_operands(L, AF_LESS); }
static int greater(lua_State *L) { return combine_operands(L, AF_GREATER); }
static int fill_nan(lua_State *L) { return combine_operands(L, AF_FILL_NAN); }

static int equal(lua_State *L) {
    const af_array *a = afl_test_array(L, 1), *b = afl_test_array(L, 2);
    bool is_equal =
        a && b && a->rows == b->rows && a->cols == b->cols && a->is_vector == b->is_vector;
    for (size_t i = 0; is_equal && i < af_array_count(a); i++)
        is_equal = af_array_get(a, i) == af_array_get(b, i);
    lua_pushboolean(L, is_equal);
    return 1;
}

static int apply_function(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    af_array_map(&AF_FUNCTIONS[lua_tointeger(L, lua_upvalueindex(1))], a, afl_push_unfilled(L, *a));
    return 1;
}

static const char *const STATISTICS[] = {
    [AF_SUM] = "sum", [AF_MEAN] = "mean", [AF_NAN_MEAN] = "nanmean", [AF_STD] = "std",
    [AF_MIN] = "min", [AF_MAX] = "max",   [AF_ARGMIN] = "argmin",    [AF_ARGMAX] = "argmax"};

/* The optional second argument; 0 if it is absent. */
static lua_Integer check_axis(lua_State *L, const af_array *a) {
    const lua_Integer axis = luaL_optinteger(L, 2, 0);
    if (!lua_isnoneornil(L, 2) && axis != 1 && (axis != 2 || a->is_vector))
        luaL_error(L, "axis is %I, but must be 1 (each column) or, for a matrix, 2 (each row)",
                   axis);
    return axis;
}

static int reduce(lua_State *L) {
    af_statistic statistic = (af_statistic)lua_tointeger(L, lua_upvalueindex(1));
    af_array a = *afl_check_array(L, 1);
    const lua_Integer axis = check_axis(L, &a);
    if (af_array_count(&a) == 0 && statistic != AF_SUM && statistic != AF_NAN_MEAN)
        return luaL_error(L, "an empty array has no %s", STATISTICS[statistic]);
    if (axis == 0 || a.is_vector) {
        double value;
        af_array_reduce_rows(statistic, &(af_array){a.data, 1, af_array_count(&a), a.dtype, true},
                             &value);
        if (statistic >= AF_ARGMIN)
            lua_pushinteger(L, (lua_Integer)value);
        else
            lua_pushnumber(L, value);
    } else if (axis == 1) {
        af_array_reduce_columns(statistic, &a, afl_push_dvector(L, a.cols));
    } else {
        af_array_reduce_rows(statistic, &a, afl_push_dvector(L, a.rows));
    }
    return 1;
}

static int quantile(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    const double fraction = luaL_checknumber(L, 2);
    if (!(fraction >= 0 && fraction <= 1))
        return luaL_error(L, "fraction is %f, but must be from 0 to 1", fraction);
    double *values = afl_alloc(afl_begin_call(L), af_array_count(a), sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < af_array_count(a); i++) {
        values[count] = af_array_get(a, i);
        count += !isnan(values[count]);
    }
    lua_pushnumber(L, af_select_quantile(values, count, fraction));
    return 1;
}

static const af_array *push_transpose(lua_State *L, const af_array *a) {
    const af_array *out = afl_push_unfilled(L, (af_array){NULL, a->cols, a->rows, a->dtype, false});
    af_array_transpose(a, out);
    return out;
}

static int push_sorted(lua_State *L, bool writes_indices) {
    af_array a = *afl_check_array(L, 1);
    const lua_Integer axis = check_axis(L, &a);
    const bool sorts_columns = axis == 1 && !a.is_vector;
    afl_call *call = afl_begin_call(L);
    if (axis == 0) a = (af_array){a.data, 1, af_array_count(&a), a.dtype, true};
    if (sorts_columns) a = *push_transpose(L, &a);
    const af_array *out = afl_push_unfilled(
        L, (af_array){NULL, a.rows, a.cols, writes_indices ? AF_FLOAT64 : a.dtype, a.is_vector});
    afl_require(call, af_sort_rows(&a, out, writes_indices, &call->monitor, &call->err));
    if (sorts_columns) push_transpose(L, out);
    return 1;
}

static int sort(lua_State *L) { return push_sorted(L, false); }
static int argsort(lua_State *L) { return push_sorted(L, true); }

/* A vector is one column. */
static af_dmatrix view_as_columns(const af_array *a) {
    return a->is_vector ? (af_dmatrix){a->data, a->cols, 1}
                        : (af_dmatrix){a->data, a->rows, a->cols};
}

static int solve_least_squares(lua_State *L) {
    const af_array *left = afl_check_array_as(L, 1, AF_FLOAT64),
                   *right = afl_check_array_as(L, 2, AF_FLOAT64);
    const af_dmatrix a = view_as_columns(left), b = view_as_columns(right);
    if (a.rows != b.rows)
        return luaL_error(L, "the matrix has %I rows, but the right-hand side has %I",
                          (lua_Integer)a.rows, (lua_Integer)b.rows);
    afl_call *call = afl_begin_call(L);
    double *solution =
        right->is_vector ? afl_push_dvector(L, a.cols) : afl_push_dmatrix(L, a.cols, b.cols).data;
    size_t rank = 0;
    afl_require(call, af_solve_least_squares(a, b, (af_dmatrix){solution, a.cols, b.cols}, &rank,
                                             &call->err));
    lua_pushinteger(L, (lua_Integer)rank);
    return 2;
}

/* A vector is a row on the left and a column on the right; two vectors give a number. */
static int dot(lua_State *L) {
    af_dtype dtype = promote_dtypes(afl_check_array(L, 1)->dtype, afl_check_array(L, 2)->dtype);
    const af_array *a = afl_check_array_as(L, 1, dtype), *input = afl_check_array_as(L, 2, dtype);
    af_array b = input->is_vector ? (af_array){input->data, input->cols, 1, dtype, false} : *input;
    if (a->cols != b.rows) return raise_shape_mismatch(L, "multiply", a, input);
    af_array *out = afl_push_unfilled(L, (af_array){NULL, a->rows, b.cols, dtype, false});
    af_array_multiply(a, &b, out);
    if (a->is_vector && input->is_vector)
        lua_pushnumber(L, af_array_get(out, 0));
    else if (a->is_vector || input->is_vector)
        *out = (af_array){out->data, 1, af_array_count(out), dtype, true};
    return 1;
}

static int gram(lua_State *L) {
    const af_dmatrix a = afl_check_dmatrix(L, 1);
    afl_call *call = afl_begin_call(L);
    afl_require(call, af_compute_gram(a, afl_push_dmatrix(L, a.cols, a.cols), &call->err));
    return 1;
}

static int eigen(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    if (a->rows != a->cols)
        return luaL_error(L, "the matrix is %s, but must be square", push_shape(L, a));
    afl_call *call = afl_begin_call(L);
    double *values = afl_push_dvector(L, a->rows);
    const af_array *vectors =
        afl_push_array(L, (af_array){NULL, a->rows, a->cols, AF_FLOAT64, false});
    af_array_copy(vectors, 0, a, 0, af_array_count(a));
    afl_require(call, af_array_eigen(vectors, values, &call->err));
    return 2;
}

static void add_indexed_method(lua_State *L, const char *name, lua_CFunction method, size_t index) {
    lua_pushinteger(L, (lua_Integer)index);
    lua_pushcclosure(L, method, 1);
    lua_setfield(L, -2, name);
}

void afl_open_array_math(lua_State *L) {
    static const luaL_Reg methods[] = {{"__add", add},         {"__sub", subtract},
                                       {"__mul", multiply},    {"__div", divide},
                                       {"__pow", power},       {"__mod", modulo},
                                       {"__eq", equal},        {"maximum", maximum},
                                       {"minimum", minimum},   {"less", less},
                                       {"greater", greater},   {"fill_nan", fill_nan},
                                       {"eigen", eigen},       {"dot", dot},
                                       {"gram", gram},         {"lstsq", solve_least_squares},
                                       {"sort", sort},         {"argsort", argsort},
                                       {"quantile", quantile}, {0}};
    afl_add_array_methods(L, methods);
    lua_getfield(L, -1, "array_methods");
    for (size_t i = 0; AF_FUNCTIONS[i].name; i++)
        add_indexed_method(L, AF_FUNCTIONS[i].name, apply_function, i);
    for (size_t i = 0; i < sizeof STATISTICS / sizeof *STATISTICS; i++)
        add_indexed_method(L, STATISTICS[i], reduce, i);
    lua_pop(L, 1);
}
