/* Bindings for raters' curves: their selection, and merging into responses and annotation matrices.
 */
#include "bind/responses.h"
#include "base/groups.h"
#include "base/responses.h"
#include "io/number.h"
#include <math.h>
#include <string.h>

enum { RATE_DIGITS = 7, NAME_CACHE_SIZE = 1021 };

static af_curve check_curve(lua_State *L, int times_index, int values_index) {
    const af_dmatrix values = afl_check_dmatrix(L, values_index);
    return (af_curve){(double *)afl_check_column(L, times_index, values.rows), values};
}

static double *push_unfilled_vector(lua_State *L, size_t count) {
    return afl_push_unfilled(L, (af_array){NULL, 1, count, AF_FLOAT64, true})->data;
}

static double *push_unfilled_matrix(lua_State *L, size_t rows, size_t cols) {
    return afl_push_unfilled(L, (af_array){NULL, rows, cols, AF_FLOAT64, false})->data;
}

/* merge_responses(times, values, keys?, rows?, label_by_key?) -> times, values, lengths, labels */
int afl_merge_responses(lua_State *L) {
    lua_settop(L, 5);
    const af_curve input = check_curve(L, 1, 2);
    const double *keys = lua_isnil(L, 3) ? NULL : afl_check_column(L, 3, input.values.rows);
    const af_array *selected = lua_isnil(L, 4) ? NULL : afl_check_array(L, 4);
    const bool has_labels = !lua_isnil(L, 5);
    if (has_labels) luaL_checktype(L, 5, LUA_TTABLE);
    const size_t count = selected ? af_array_count(selected) : input.values.rows,
                 cols = input.values.cols;
    afl_call *call = afl_begin_call(L);
    size_t *rows = afl_alloc(call, 2 * count, sizeof *rows);
    double *scratch = afl_alloc(call, count, (cols + 2) * sizeof *scratch);
    for (size_t i = 0; i < count; i++)
        rows[i] = selected ? afl_to_index(L, af_array_get(selected, i), input.values.rows) : i;
    af_responses out = {.curve = {scratch, {scratch + 2 * count, 0, cols}},
                        .keys = scratch + count,
                        .lengths = rows + count};
    afl_require(call, af_merge_responses(input, keys, rows, count, &out, &call->err));
    const size_t out_rows = out.curve.values.rows;
    memcpy(push_unfilled_vector(L, out_rows), out.curve.times, out_rows * sizeof(double));
    memcpy(push_unfilled_matrix(L, out_rows, cols), out.curve.values.data,
           out_rows * cols * sizeof(double));
    if (!keys) return 2;
    afl_push_lengths(L, out.lengths, out.count);
    lua_createtable(L, (int)out.count, 0);
    for (size_t i = 0; i < out.count; i++) {
        lua_pushnumber(L, out.keys[i]);
        if (has_labels && lua_rawget(L, 5) == LUA_TNIL) {
            lua_pop(L, 1);
            lua_pushboolean(L, false);
        }
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 4;
}

/* select_curve(times, values, columns, from?, to?) -> times, values */
int afl_select_curve(lua_State *L) {
    const af_curve input = check_curve(L, 1, 2);
    luaL_checktype(L, 3, LUA_TTABLE);
    const double from = luaL_optnumber(L, 4, -INFINITY), to = luaL_optnumber(L, 5, INFINITY);
    const size_t rows = input.values.rows, cols = lua_rawlen(L, 3);
    size_t *columns = afl_push_userdata(L, cols * sizeof *columns);
    for (size_t j = 0; j < cols; j++) {
        lua_rawgeti(L, 3, (lua_Integer)j + 1);
        columns[j] = afl_check_index(L, -1, input.values.cols);
        lua_pop(L, 1);
    }
    af_curve out = {NULL, {push_unfilled_matrix(L, rows, cols), rows, cols}};
    const size_t count = af_select_curve(input, columns, from, to, out);
    afl_check_array(L, -1)->rows = count;
    if (count == rows) {
        lua_pushvalue(L, 1);
    } else {
        out.times = push_unfilled_vector(L, count);
        af_select_curve(input, columns, from, to, out);
    }
    lua_insert(L, -2);
    return 2;
}

/* estimate_rate(time_vectors) -> rate? */
int afl_estimate_rate(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    const lua_Integer vector_count = (lua_Integer)lua_rawlen(L, 1);
    size_t capacity = 0, count = 0;
    for (lua_Integer i = 1; i <= vector_count; i++) {
        lua_rawgeti(L, 1, i);
        capacity += af_array_count(afl_check_array(L, -1));
        lua_pop(L, 1);
    }
    double *intervals = afl_push_userdata(L, capacity * sizeof *intervals);
    for (lua_Integer i = 1; i <= vector_count; i++) {
        lua_rawgeti(L, 1, i);
        const af_array times = *afl_check_array(L, -1);
        for (size_t k = 1; k < af_array_count(&times); k++) {
            intervals[count] = af_array_get(&times, k) - af_array_get(&times, k - 1);
            count += !isnan(intervals[count]);
        }
        lua_pop(L, 1);
    }
    lua_pushnil(L);
    if (count == 0) return 1;
    const double rate = af_estimate_rate(intervals, count);
    if (!isfinite(rate)) return 1;
    char text[AF_NUMBER_SIZE];
    lua_pushnumber(L, af_parse_number(text, af_format_number(text, rate, RATE_DIGITS)).value);
    return 1;
}

/* The arguments of stack_annotations, each a list by track. */
enum { TIMES_LISTS = 1, VALUES_LISTS, LENGTH_LISTS, NAME_LISTS };

/* Pushes a track's times, values, lengths and names. */
static af_curve push_track(lua_State *L, size_t track) {
    for (int list = TIMES_LISTS; list <= NAME_LISTS; list++)
        lua_rawgeti(L, list, (lua_Integer)track + 1);
    luaL_argcheck(L, lua_istable(L, -2) && lua_istable(L, -1), LENGTH_LISTS,
                  "each track needs a list of lengths and a list of names");
    return check_curve(L, -4, -3);
}

typedef struct {
    size_t row_count, max_track_rows, cols;
} annotation_size;

static annotation_size measure_tracks(lua_State *L, size_t track_count) {
    annotation_size size = {0};
    for (size_t track = 0; track < track_count; track++) {
        lua_rawgeti(L, VALUES_LISTS, (lua_Integer)track + 1);
        const af_array *values = afl_check_array(L, -1);
        if (track > 0) afl_check_size(L, VALUES_LISTS, "column count", values->cols, size.cols);
        size = (annotation_size){size.row_count + values->rows,
                                 af_max(size.max_track_rows, values->rows), values->cols};
        lua_pop(L, 1);
    }
    return size;
}

/* Responses are numbered from 1 over all tracks. Each has a row, so there are at most row_count. */
typedef struct {
    size_t response_count;
    size_t *last_keys; /* By rater code, the key of its latest response. */
    double *raters;    /* By key, the rater's code. */
    struct {
        const void *name;
        double code;
    } cache[NAME_CACHE_SIZE]; /* By the address of a name, which its list keeps alive. */
    int ids_index; /* Of the list of rater ids, which is followed by their codes by id. */
} rater_encoder;

/* Pops a rater's name, and returns its code. An anonymous rater's id is the response's number. */
static double encode_rater(lua_State *L, rater_encoder *self) {
    const void *name = lua_topointer(L, -1);
    const size_t slot = (uintptr_t)name % NAME_CACHE_SIZE;
    if (!name) {
        lua_pop(L, 1);
        lua_pushinteger(L, (lua_Integer)self->response_count);
        return afl_encode_label(L);
    }
    if (self->cache[slot].name == name) {
        lua_pop(L, 1);
    } else {
        self->cache[slot].name = name;
        self->cache[slot].code = afl_encode_label(L);
    }
    return self->cache[slot].code;
}

/* Gives each row of the track on the stack a key: the number of its rater's first response. */
static void assign_keys(lua_State *L, rater_encoder *self, double *keys, size_t row_count) {
    const int lengths = lua_absindex(L, -2), names = lua_absindex(L, -1);
    const bool has_curves = lua_rawlen(L, names) != row_count;
    const size_t first_key = self->response_count + 1;
    lua_pushvalue(L, self->ids_index);
    lua_pushvalue(L, self->ids_index + 1);
    for (size_t row = 0, response = 1; row < row_count; response++) {
        const size_t number = ++self->response_count;
        lua_rawgeti(L, names, (lua_Integer)response);
        self->raters[number] = encode_rater(L, self);
        size_t *key = &self->last_keys[(ptrdiff_t)self->raters[number]];
        if (*key < first_key) *key = number;
        lua_Integer length = 1;
        if (has_curves) {
            lua_rawgeti(L, lengths, (lua_Integer)response);
            length = lua_tointeger(L, -1);
            lua_pop(L, 1);
        }
        luaL_argcheck(L, length > 0 && (size_t)length <= row_count - row, LENGTH_LISTS,
                      "the lengths must be positive, and add up to the track's row count");
        for (const size_t end = row + (size_t)length; row < end; row++)
            keys[row] = (double)(ptrdiff_t)*key;
    }
    lua_pop(L, 2);
}

/* Pushes the fields of affetto.AnnotationMatrix that follow from its responses' keys and lengths.
 */
static void push_response_fields(lua_State *L, const af_responses *responses,
                                 const double *rater_by_key) {
    double *row_responses = push_unfilled_vector(L, responses->curve.values.rows),
           *raters = push_unfilled_vector(L, responses->count);
    for (size_t i = 0; i < responses->count; i++) {
        raters[i] = rater_by_key[(ptrdiff_t)responses->keys[i]];
        for (size_t k = 0; k < responses->lengths[i]; k++)
            *row_responses++ = (double)(ptrdiff_t)(i + 1);
    }
}

/* stack_annotations(times, values, lengths, names) -> the fields of affetto.AnnotationMatrix */
int afl_stack_annotations(lua_State *L) {
    for (int list = TIMES_LISTS; list <= NAME_LISTS; list++)
        luaL_checktype(L, list, LUA_TTABLE);
    const size_t track_count = lua_rawlen(L, VALUES_LISTS);
    const annotation_size size = measure_tracks(L, track_count);
    afl_call *call = afl_begin_call(L);
    lua_newtable(L);
    rater_encoder raters = {.last_keys = afl_alloc(call, size.row_count + 1, sizeof(size_t)),
                            .raters = afl_alloc(call, size.row_count + 1, sizeof(double)),
                            .ids_index = lua_gettop(L)};
    lua_newtable(L);
    size_t *rows = afl_alloc(call, size.max_track_rows, sizeof *rows),
           *track_lengths = afl_alloc(call, track_count, sizeof *track_lengths);
    double *keys = afl_alloc(call, size.max_track_rows, sizeof *keys),
           *units = afl_alloc(call, size.max_track_rows, sizeof *units);
    uint32_t *slots = afl_alloc(call, af_count_pair_slots(size.max_track_rows), sizeof *slots);
    af_responses out = {.keys = afl_alloc(call, size.row_count, sizeof(double)),
                        .lengths = afl_alloc(call, size.row_count, sizeof(size_t))};
    out.curve.values =
        (af_dmatrix){push_unfilled_matrix(L, size.row_count, size.cols), 0, size.cols};
    out.curve.times = push_unfilled_vector(L, size.row_count); /* Each becomes its row's unit. */
    size_t unit_count = 0, nonempty_count = 0;
    for (size_t track = 0; track < track_count; track++) {
        const af_curve input = push_track(L, track);
        const size_t first_row = out.curve.values.rows, first_response = out.count;
        assign_keys(L, &raters, keys, input.values.rows);
        for (size_t i = 0; i < input.values.rows; i++)
            rows[i] = i;
        afl_require(call,
                    af_merge_responses(input, keys, rows, input.values.rows, &out, &call->err));
        lua_pop(L, 4);
        double *times = out.curve.times + first_row;
        const size_t row_count = out.curve.values.rows - first_row,
                     time_count = af_encode_pairs(times, times, row_count, slots, units);
        for (size_t i = 0; i < row_count; i++)
            times[i] = units[i] + (double)unit_count;
        unit_count += time_count;
        if (row_count > 0) track_lengths[nonempty_count++] = out.count - first_response;
    }
    afl_check_array(L, -2)->rows = afl_check_array(L, -1)->cols = out.curve.values.rows;
    push_response_fields(L, &out, raters.raters);
    afl_push_lengths(L, track_lengths, nonempty_count);
    lua_pushinteger(L, (lua_Integer)unit_count);
    lua_pushvalue(L, raters.ids_index);
    static const char *const FIELDS[] = {"values",          "row_units",     "row_responses",
                                         "response_raters", "track_lengths", "unit_count",
                                         "rater_ids"};
    const int field_count = sizeof FIELDS / sizeof *FIELDS;
    lua_newtable(L);
    for (int i = 0; i < field_count; i++) {
        lua_pushvalue(L, i - field_count - 1);
        lua_setfield(L, -2, FIELDS[i]);
    }
    return 1;
}
