/* The array type: construction, indexing and rearrangement. */
#include "bind/bind.h"
#include <math.h>
#include <string.h>

#define METHODS "affetto.Array.methods"
static const char *const DTYPES[] = {[AF_FLOAT32] = "float32", [AF_FLOAT64] = "float64", NULL};
static const size_t MAX_ELEMENTS = INT32_MAX; /* The largest count that BLAS can index. */

/* Its address is the metatable's registry key, which is faster to look up than a string. */
static const char METATABLE;

af_array *afl_test_array(lua_State *L, int index) {
    af_array *a = lua_touserdata(L, index);
    if (!a || !lua_getmetatable(L, index)) return NULL;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &METATABLE);
    const bool is_array = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    return is_array ? a : NULL;
}

static void set_array_metatable(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &METATABLE);
    lua_setmetatable(L, -2);
}

void *afl_push_userdata(lua_State *L, size_t bytes) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    void *memory = lua_newuserdatauv(L, bytes, 0);
    af_prefer_huge_pages(memory, bytes);
    return memory;
}

af_array *afl_push_unfilled(lua_State *L, af_array shape) {
    if (shape.rows > MAX_ELEMENTS || shape.cols > MAX_ELEMENTS ||
        af_array_count(&shape) > MAX_ELEMENTS)
        luaL_error(L, "the shape is %I x %I, but an array holds at most %d elements",
                   (lua_Integer)shape.rows, (lua_Integer)shape.cols, (int)MAX_ELEMENTS);
    af_array *a = afl_push_userdata(L, sizeof *a + af_array_bytes(&shape));
    *a = shape;
    a->data = a + 1;
    set_array_metatable(L);
    return a;
}

af_array *afl_push_array(lua_State *L, af_array shape) {
    af_array *a = afl_push_unfilled(L, shape);
    memset(a->data, 0, af_array_bytes(a));
    return a;
}

af_matrix afl_push_matrix(lua_State *L, size_t rows, size_t cols) {
    return (af_matrix){afl_push_array(L, (af_array){NULL, rows, cols, AF_FLOAT32, false})->data,
                       rows, cols};
}

af_dmatrix afl_push_dmatrix(lua_State *L, size_t rows, size_t cols) {
    return (af_dmatrix){afl_push_array(L, (af_array){NULL, rows, cols, AF_FLOAT64, false})->data,
                        rows, cols};
}

float *afl_push_vector(lua_State *L, size_t count) {
    return afl_push_array(L, (af_array){NULL, 1, count, AF_FLOAT32, true})->data;
}

double *afl_push_dvector(lua_State *L, size_t count) {
    return afl_push_array(L, (af_array){NULL, 1, count, AF_FLOAT64, true})->data;
}

void afl_push_indices(lua_State *L, const size_t *indices, size_t count) {
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lua_pushinteger(L, (lua_Integer)indices[i] + 1);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static size_t get_length(const af_array *a) { return a->is_vector ? a->cols : a->rows; }

static af_dtype check_dtype(lua_State *L, int index) {
    return (af_dtype)luaL_checkoption(L, index, "float64", DTYPES);
}

/* Reads `count` or `rows, cols`, starting at stack index `index`. */
static af_array check_shape(lua_State *L, int index) {
    if (lua_isnoneornil(L, index + 1))
        return (af_array){.rows = 1, .cols = afl_check_count(L, index), .is_vector = true};
    return (af_array){.rows = afl_check_count(L, index), .cols = afl_check_count(L, index + 1)};
}

static int zeros(lua_State *L) {
    af_array shape = check_shape(L, 1);
    shape.dtype = check_dtype(L, 3);
    afl_push_array(L, shape);
    return 1;
}

static int fill_range(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    for (size_t i = 0; i < af_array_count(a); i++)
        af_array_set(a, i, (double)i);
    lua_settop(L, 1);
    return 1;
}

/* The length of a list or vector; -1 for anything else. */
static lua_Integer get_row_length(lua_State *L, int index) {
    const af_array *a = afl_test_array(L, index);
    if (a) return a->is_vector ? (lua_Integer)a->cols : -1;
    return lua_istable(L, index) ? (lua_Integer)lua_rawlen(L, index) : -1;
}

static void store_row(lua_State *L, int index, const af_array *a, size_t row) {
    if (get_row_length(L, index) != (lua_Integer)a->cols)
        luaL_error(L, "row %I must be a list of %I numbers", (lua_Integer)row + 1,
                   (lua_Integer)a->cols);
    const af_array *source = afl_test_array(L, index);
    if (source) af_array_copy(a, row * a->cols, source, 0, a->cols);
    for (size_t j = 0; !source && j < a->cols; j++) {
        if (lua_rawgeti(L, index, (lua_Integer)j + 1) != LUA_TNUMBER)
            luaL_error(L, "element %I of row %I is a %s, not a number", (lua_Integer)j + 1,
                       (lua_Integer)row + 1, luaL_typename(L, -1));
        af_array_set(a, row * a->cols + j, lua_tonumber(L, -1));
        lua_pop(L, 1);
    }
}

static int from_table(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    af_dtype dtype = check_dtype(L, 2);
    lua_rawgeti(L, 1, 1);
    lua_Integer cols = get_row_length(L, -1);
    size_t length = lua_rawlen(L, 1);
    if (cols < 0) {
        store_row(L, 1, afl_push_array(L, (af_array){NULL, 1, length, dtype, true}), 0);
        return 1;
    }
    const af_array *a = afl_push_array(L, (af_array){NULL, length, (size_t)cols, dtype, false});
    for (size_t i = 0; i < length; i++) {
        lua_rawgeti(L, 1, (lua_Integer)i + 1);
        store_row(L, lua_gettop(L), a, i);
        lua_pop(L, 1);
    }
    return 1;
}

static void push_row_table(lua_State *L, const af_array *a, size_t row) {
    lua_createtable(L, (int)a->cols, 0);
    for (size_t j = 0; j < a->cols; j++) {
        lua_pushnumber(L, af_array_get(a, row * a->cols + j));
        lua_rawseti(L, -2, (lua_Integer)j + 1);
    }
}

static int to_table(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    if (a->is_vector) {
        push_row_table(L, a, 0);
        return 1;
    }
    lua_createtable(L, (int)a->rows, 0);
    for (size_t i = 0; i < a->rows; i++) {
        push_row_table(L, a, i);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

/* Pushes a view of the elements of argument 1, which keeps that array alive. */
static int push_view(lua_State *L, af_array view) {
    *(af_array *)lua_newuserdatauv(L, sizeof view, 1) = view;
    set_array_metatable(L);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    return 1;
}

/* __index. Its upvalue is the table of methods. */
static int get_item(lua_State *L) {
    if (lua_type(L, 2) == LUA_TSTRING) {
        lua_rawget(L, lua_upvalueindex(1));
        return 1;
    }
    const af_array *a = afl_check_array(L, 1);
    size_t i = afl_check_index(L, 2, get_length(a));
    if (!a->is_vector) {
        char *row = (char *)a->data + i * a->cols * af_dtype_size(a->dtype);
        return push_view(L, (af_array){row, 1, a->cols, a->dtype, true});
    }
    lua_pushnumber(L, af_array_get(a, i));
    return 1;
}

static int set_item(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    size_t i = afl_check_index(L, 2, get_length(a));
    if (!a->is_vector)
        store_row(L, 3, a, i);
    else if (lua_type(L, 3) == LUA_TNUMBER)
        af_array_set(a, i, lua_tonumber(L, 3));
    else
        luaL_error(L, "an array element must be a number, not a %s", luaL_typename(L, 3));
    return 0;
}

static int array_length(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)get_length(afl_check_array(L, 1)));
    return 1;
}

static int get_shape(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    lua_pushinteger(L, (lua_Integer)get_length(a));
    if (!a->is_vector) lua_pushinteger(L, (lua_Integer)a->cols);
    return a->is_vector ? 1 : 2;
}

static int get_array_rows(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)afl_check_array(L, 1)->rows);
    return 1;
}

static int get_array_cols(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)afl_check_array(L, 1)->cols);
    return 1;
}

static int is_vector(lua_State *L) {
    lua_pushboolean(L, afl_check_array(L, 1)->is_vector);
    return 1;
}

static int get_dtype(lua_State *L) {
    lua_pushstring(L, DTYPES[afl_check_array(L, 1)->dtype]);
    return 1;
}

static int copy(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    af_array shape = *a;
    shape.dtype = lua_isnoneornil(L, 2) ? a->dtype : check_dtype(L, 2);
    af_array_copy(afl_push_unfilled(L, shape), 0, a, 0, af_array_count(a));
    return 1;
}

static int reshape(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    af_array view = check_shape(L, 2);
    if (view.rows > MAX_ELEMENTS || view.cols > MAX_ELEMENTS ||
        af_array_count(&view) != af_array_count(a))
        return luaL_error(L, "the shape %I x %I does not hold the array's %I elements",
                          (lua_Integer)view.rows, (lua_Integer)view.cols,
                          (lua_Integer)af_array_count(a));
    view.data = a->data;
    view.dtype = a->dtype;
    return push_view(L, view);
}

static int flatten(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    return push_view(L, (af_array){a->data, 1, af_array_count(a), a->dtype, true});
}

static int transpose(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    af_array_transpose(a,
                       afl_push_unfilled(L, (af_array){NULL, a->cols, a->rows, a->dtype, false}));
    return 1;
}

static af_selection check_range(lua_State *L, int index, size_t length) {
    if (lua_isnoneornil(L, index)) return (af_selection){.step = 1, .count = length};
    luaL_argexpected(L, lua_istable(L, index), index, "{first, last[, step]}");
    lua_Integer size = (lua_Integer)length, range[] = {1, size, 1};
    for (int i = 0; i < 3; i++) {
        int is_integer = true;
        if (lua_rawgeti(L, index, i + 1) != LUA_TNIL) range[i] = lua_tointegerx(L, -1, &is_integer);
        luaL_argcheck(L, is_integer, index, "first, last and step must be integers");
        if (i < 2 && range[i] < 0) range[i] += size + 1;
        lua_pop(L, 1);
    }
    if (range[0] < 1 || range[1] > size || range[1] < range[0] - 1)
        luaL_error(L, "the range %I to %I is not within 1 to %I", range[0], range[1], size);
    if (range[2] < 1) luaL_error(L, "step is %I, but must be at least 1", range[2]);
    return (af_selection){.first = (size_t)range[0] - 1,
                          .step = (size_t)range[2],
                          .count =
                              af_ceil_div((size_t)(range[1] - range[0] + 1), (size_t)range[2])};
}

static af_selection check_indices(lua_State *L, int index, size_t length) {
    if (lua_isnoneornil(L, index)) return (af_selection){.step = 1, .count = length};
    const lua_Integer count = get_row_length(L, index);
    luaL_argexpected(L, count >= 0, index, "list of indices");
    const af_array *input = afl_test_array(L, index);
    size_t *indices = afl_push_userdata(L, (size_t)count * sizeof *indices);
    for (lua_Integer i = 0; input && i < count; i++)
        indices[i] = afl_to_index(L, af_array_get(input, (size_t)i), length);
    for (lua_Integer i = 0; !input && i < count; i++) {
        lua_rawgeti(L, index, i + 1);
        indices[i] = afl_check_index(L, -1, length);
        lua_pop(L, 1);
    }
    return (af_selection){.indices = indices, .count = (size_t)count};
}

static int select_elements(lua_State *L, af_selection (*check)(lua_State *, int, size_t)) {
    const af_array *a = afl_check_array(L, 1);
    lua_settop(L, 3);
    luaL_argcheck(L, !a->is_vector || lua_isnil(L, 3), 3, "a vector has no columns");
    af_selection rows = check(L, a->is_vector ? 3 : 2, a->rows),
                 cols = check(L, a->is_vector ? 2 : 3, a->cols);
    af_array_select(
        a, rows, cols,
        afl_push_unfilled(L, (af_array){NULL, rows.count, cols.count, a->dtype, a->is_vector}));
    return 1;
}

static int find(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    af_array_find_nonzero(a, afl_push_dvector(L, af_array_find_nonzero(a, NULL)));
    return 1;
}

static int slice(lua_State *L) { return select_elements(L, check_range); }
static int take(lua_State *L) { return select_elements(L, check_indices); }

static int copy_column(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    luaL_argcheck(L, !a->is_vector, 1, "a vector has no columns");
    const af_selection elements = {NULL, afl_check_index(L, 2, a->cols), a->cols, a->rows};
    af_array_select(&(af_array){a->data, 1, af_array_count(a), a->dtype, true},
                    (af_selection){.step = 1, .count = 1}, elements,
                    afl_push_unfilled(L, (af_array){NULL, 1, a->rows, a->dtype, true}));
    return 1;
}

static int split(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    const size_t part_count = lua_rawlen(L, 2), width = a->is_vector ? 1 : a->cols;
    lua_createtable(L, (int)part_count, 0);
    for (size_t i = 0, first = 0; i < part_count; i++) {
        int is_integer;
        lua_rawgeti(L, 2, (lua_Integer)i + 1);
        const lua_Integer length = lua_tointegerx(L, -1, &is_integer);
        if (!is_integer || length < 0 || (size_t)length > get_length(a) - first)
            return luaL_error(L,
                              "length %I is %s, but must be an integer from 0 to the remaining %I",
                              (lua_Integer)i + 1, luaL_tolstring(L, -1, NULL),
                              (lua_Integer)(get_length(a) - first));
        lua_pop(L, 1);
        const af_array shape = a->is_vector
                                   ? (af_array){NULL, 1, (size_t)length, a->dtype, true}
                                   : (af_array){NULL, (size_t)length, width, a->dtype, false};
        af_array_copy(afl_push_unfilled(L, shape), 0, a, first * width, (size_t)length * width);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
        first += (size_t)length;
    }
    return 1;
}

static const af_array *check_list_item(lua_State *L, size_t i) {
    lua_rawgeti(L, 1, (lua_Integer)i + 1);
    const af_array *part = afl_test_array(L, -1);
    if (!part) luaL_error(L, "item %I is not an array", (lua_Integer)i + 1);
    lua_pop(L, 1);
    return part;
}

/* Joins arrays vertically (a vector counts as a row) or horizontally. */
static int join_arrays(lua_State *L, bool is_vertical) {
    luaL_checktype(L, 1, LUA_TTABLE);
    size_t count = af_max(1, lua_rawlen(L, 1));
    af_array shape = *check_list_item(L, 0);
    for (size_t i = 1; i < count; i++) {
        const af_array *part = check_list_item(L, i);
        const size_t size = is_vertical ? part->cols : part->rows,
                     expected = is_vertical ? shape.cols : shape.rows;
        if (size != expected)
            return luaL_error(L, "item %I has %I %s, but item 1 has %I", (lua_Integer)i + 1,
                              (lua_Integer)size, is_vertical ? "columns" : "rows",
                              (lua_Integer)expected);
        if (is_vertical)
            shape.rows += part->rows;
        else
            shape.cols += part->cols;
        shape.is_vector &= part->is_vector;
        if (part->dtype == AF_FLOAT64) shape.dtype = AF_FLOAT64;
    }
    shape.is_vector &= !is_vertical;
    const af_array *out = afl_push_unfilled(L, shape);
    for (size_t i = 0, offset = 0; i < count; i++) {
        const af_array *part = check_list_item(L, i);
        const size_t run_length = is_vertical ? af_array_count(part) : part->cols;
        for (size_t row = 0; row * run_length < af_array_count(part); row++)
            af_array_copy(out, offset + row * out->cols, part, row * run_length, run_length);
        offset += run_length;
    }
    return 1;
}

static int stack(lua_State *L) { return join_arrays(L, true); }
static int concat(lua_State *L) { return join_arrays(L, false); }

void afl_add_array_methods(lua_State *L, const luaL_Reg *methods) {
    for (; methods->name; methods++) {
        bool is_metamethod = strncmp(methods->name, "__", 2) == 0;
        lua_getfield(L, LUA_REGISTRYINDEX, is_metamethod ? AFL_ARRAY : METHODS);
        lua_pushcfunction(L, methods->func);
        lua_setfield(L, -2, methods->name);
        lua_pop(L, 1);
    }
}

void afl_open_array(lua_State *L) {
    static const luaL_Reg functions[] = {{"zeros", zeros},           {"fill_range", fill_range},
                                         {"from_table", from_table}, {"stack", stack},
                                         {"concat", concat},         {0}};
    static const luaL_Reg methods[] = {
        {"__newindex", set_item}, {"__len", array_length},  {"shape", get_shape},
        {"dtype", get_dtype},     {"copy", copy},           {"reshape", reshape},
        {"transpose", transpose}, {"slice", slice},         {"take", take},
        {"totable", to_table},    {"find", find},           {"rows", get_array_rows},
        {"cols", get_array_cols}, {"is_vector", is_vector}, {"flatten", flatten},
        {"column", copy_column},  {"split", split},         {0}};
    luaL_setfuncs(L, functions, 0);
    luaL_newmetatable(L, AFL_ARRAY);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, METHODS);
    lua_pushvalue(L, -1);
    lua_setfield(L, -4, "array_methods");
    lua_pushcclosure(L, get_item, 1);
    lua_setfield(L, -2, "__index");
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &METATABLE);
    lua_setfield(L, -2, "array_metatable");
    afl_add_array_methods(L, methods);
}
