/* Group-by operations on labels and times. */
#include "base/groups.h"
#include "bind/responses.h"
#include <math.h>

double afl_encode_label(lua_State *L) {
    lua_pushvalue(L, -1);
    if (lua_rawget(L, -3) == LUA_TNIL) {
        const lua_Integer code = (lua_Integer)lua_rawlen(L, -4) + 1;
        lua_copy(L, -2, -1);
        lua_rawseti(L, -4, code);
        lua_pushinteger(L, code);
        lua_rawset(L, -3);
        return (double)code;
    }
    const double code = lua_tonumber(L, -1);
    lua_pop(L, 2);
    return code;
}

void afl_push_lengths(lua_State *L, const size_t *lengths, size_t count) {
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lua_pushinteger(L, (lua_Integer)lengths[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

/* encode_labels(labels) -> codes, distinct_labels */
static int encode_labels(lua_State *L) {
    const af_array *input = afl_test_array(L, 1);
    if (!input) luaL_checktype(L, 1, LUA_TTABLE);
    const size_t rows = input ? af_array_count(input) : lua_rawlen(L, 1);
    double *codes = afl_push_dvector(L, rows);
    lua_newtable(L);
    lua_newtable(L);
    for (size_t i = 0; i < rows; i++) {
        double value = input ? af_array_get(input, i) : 0;
        if (input && i > 0 && value == af_array_get(input, i - 1)) {
            codes[i] = codes[i - 1];
            continue;
        }
        if (input)
            lua_pushnumber(L, value);
        else if (lua_rawgeti(L, 1, (lua_Integer)i + 1) == LUA_TNUMBER)
            value = lua_tonumber(L, -1);
        if (isnan(value)) lua_pop(L, 1);
        codes[i] = isnan(value) ? NAN : afl_encode_label(L);
    }
    lua_pop(L, 1);
    return 2;
}

const double *afl_check_codes(lua_State *L, int index, size_t rows, size_t count) {
    const double *codes = afl_check_column(L, index, rows);
    bool is_out_of_range = false;
    for (size_t i = 0; i < rows; i++)
        is_out_of_range |= codes[i] < 1 || codes[i] > (double)count;
    if (is_out_of_range)
        luaL_argerror(L, index,
                      lua_pushfstring(L, "codes must be from 1 to %I, or NaN", (lua_Integer)count));
    return codes;
}

/* sort_by_code(codes, group_count) -> order, lengths */
static int sort_by_code(lua_State *L) {
    const size_t rows = af_array_count(afl_check_array(L, 1)), group_count = afl_check_count(L, 2);
    const double *codes = afl_check_codes(L, 1, rows, group_count);
    size_t *lengths = afl_alloc(afl_begin_call(L), group_count, sizeof *lengths);
    const size_t sorted_rows =
        af_sort_by_code(codes, rows, group_count, afl_push_dvector(L, rows), lengths);
    afl_check_array(L, -1)->cols = sorted_rows;
    afl_push_lengths(L, lengths, group_count);
    return 2;
}

/* compute_group_statistics(codes, group_count, values) -> counts, means, squares */
static int compute_group_statistics(lua_State *L) {
    const af_dmatrix values = afl_check_dmatrix(L, 3);
    const size_t group_count = afl_check_count(L, 2);
    const double *codes = afl_check_codes(L, 1, values.rows, group_count);
    af_group_statistics out;
    out.counts = afl_push_dmatrix(L, group_count, values.cols);
    out.means = afl_push_dmatrix(L, group_count, values.cols);
    out.squares = afl_push_dmatrix(L, group_count, values.cols);
    af_compute_group_statistics(codes, values, out);
    return 3;
}

void afl_open_groups(lua_State *L) {
    static const luaL_Reg functions[] = {{"encode_labels", encode_labels},
                                         {"sort_by_code", sort_by_code},
                                         {"compute_group_statistics", compute_group_statistics},
                                         {"merge_responses", afl_merge_responses},
                                         {"select_curve", afl_select_curve},
                                         {"estimate_rate", afl_estimate_rate},
                                         {"stack_annotations", afl_stack_annotations},
                                         {0}};
    luaL_setfuncs(L, functions, 0);
}
