/* Bindings for the cells of CSV text. */
#include "base/groups.h"
#include "bind/bind.h"
#include "io/cells.h"
#include "io/number.h"
#include "io/subprocess.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <utf8proc.h>

#define CELLS_TYPE "affetto.Cells"

static af_text check_text(lua_State *L, int index) {
    af_text text;
    text.start = luaL_checklstring(L, index, &text.length);
    return text;
}

static char check_separator(lua_State *L, int index) {
    const af_text separator = check_text(L, index);
    luaL_argcheck(L, separator.length == 1 && !strchr("\"\r\n", separator.start[0]), index,
                  "the separator must be one byte, and not a quote or a line break");
    return separator.start[0];
}

static int push_size(lua_State *L, af_text_size size) {
    lua_pushinteger(L, (lua_Integer)size.lines);
    lua_pushinteger(L, (lua_Integer)size.separators);
    return 2;
}

static int measure_csv(lua_State *L) {
    return push_size(L, af_measure_text(check_text(L, 1), check_separator(L, 2)));
}

/* parse_csv(text, separator, check_size?) -> cells, misquoted_line? */
static int parse_csv(lua_State *L) {
    const af_text text = check_text(L, 1);
    luaL_argcheck(L, text.length < INT32_MAX, 1, "the text must be shorter than 2 GB");
    const char separator = check_separator(L, 2);
    const af_text_size size = af_measure_text(text, separator);
    if (!lua_isnoneornil(L, 3)) {
        luaL_checktype(L, 3, LUA_TFUNCTION);
        lua_pushvalue(L, 3);
        lua_call(L, push_size(L, size), 0);
    }
    afl_call *call = afl_begin_call(L);
    af_cells *cells = afl_push_userdata(L, sizeof *cells + af_cells_count_bytes(text.length, size));
    size_t misquoted_line = 0;
    afl_require(
        call, af_cells_parse(text, size, separator, cells + 1, cells, &misquoted_line, &call->err));
    luaL_setmetatable(L, CELLS_TYPE);
    if (!misquoted_line) return 1;
    lua_pushinteger(L, (lua_Integer)misquoted_line);
    return 2;
}

/* make_cells(rows, lines) -> cells */
static int make_cells(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    luaL_checktype(L, 2, LUA_TTABLE);
    const lua_Integer row_count = (lua_Integer)lua_rawlen(L, 1);
    af_text_size size = {.lines = (size_t)row_count};
    size_t text_length = 0;
    for (lua_Integer i = 1; i <= row_count; i++) {
        luaL_argcheck(L, lua_rawgeti(L, 1, i) == LUA_TTABLE, 1, "each row must be a list");
        for (lua_Integer j = 1; lua_rawgeti(L, -1, j) != LUA_TNIL; j++) {
            luaL_argcheck(L, lua_type(L, -1) == LUA_TSTRING, 1, "each cell must be a string");
            text_length += lua_rawlen(L, -1);
            size.separators++;
            lua_pop(L, 1);
        }
        lua_pop(L, 2);
    }
    luaL_argcheck(L, text_length + size.separators < INT32_MAX, 1,
                  "the cells must total under 2 GB");
    af_cells *cells = afl_push_userdata(L, sizeof *cells + af_cells_count_bytes(text_length, size));
    *cells = af_cells_init(size, cells + 1);
    for (lua_Integer i = 1; i <= row_count; i++) {
        lua_rawgeti(L, 2, i);
        luaL_argcheck(L, lua_isinteger(L, -1), 2, "each row needs an integer line");
        af_cells_append_row(cells, (uint32_t)lua_tointeger(L, -1));
        lua_rawgeti(L, 1, i);
        for (lua_Integer j = 1; lua_rawgeti(L, -1, j) != LUA_TNIL; j++) {
            af_cells_append_cell(cells, check_text(L, -1));
            lua_pop(L, 1);
        }
        lua_pop(L, 3);
    }
    luaL_setmetatable(L, CELLS_TYPE);
    return 1;
}

static int parse_number(lua_State *L) {
    const af_text text = check_text(L, 1);
    const double value = af_parse_number(text.start, text.length).value;
    lua_pushnumber(L, value);
    return isnan(value) ? 0 : 1;
}

static int is_missing(lua_State *L) {
    lua_pushboolean(L, af_is_missing(check_text(L, 1)));
    return 1;
}

static int is_utf8(lua_State *L) {
    const af_text text = check_text(L, 1);
    size_t offset = 0;
    while (offset < text.length) {
        const size_t remaining = text.length - offset;
        uint64_t word = UINT64_MAX;
        if (remaining >= sizeof word) memcpy(&word, text.start + offset, sizeof word);
        utf8proc_ssize_t length = sizeof word;
        if (word & 0x8080808080808080u) { /* Not eight ASCII characters. */
            utf8proc_int32_t code_point;
            length = utf8proc_iterate((const utf8proc_uint8_t *)text.start + offset,
                                      (utf8proc_ssize_t)remaining, &code_point);
        }
        if (length <= 0) break;
        offset += (size_t)length;
    }
    lua_pushboolean(L, offset == text.length);
    return 1;
}

static af_cells *check_cells(lua_State *L) { return luaL_checkudata(L, 1, CELLS_TYPE); }

static void push_text(lua_State *L, af_text text) { lua_pushlstring(L, text.start, text.length); }

static bool is_same_text(af_text a, af_text b) {
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

static int get_row_count(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)check_cells(L)->row_count);
    return 1;
}

static int get_cell(lua_State *L) {
    const af_cells *cells = check_cells(L);
    const size_t row = afl_check_index(L, 2, cells->row_count);
    push_text(L, af_cells_get_text(cells, row, afl_check_index(L, 3, INT32_MAX)));
    return 1;
}

static int get_line(lua_State *L) {
    const af_cells *cells = check_cells(L);
    lua_pushinteger(L, cells->rows[afl_check_index(L, 2, cells->row_count)].line);
    return 1;
}

static int get_row(lua_State *L) {
    const af_cells *cells = check_cells(L);
    const size_t index = afl_check_index(L, 2, cells->row_count);
    lua_createtable(L, (int)cells->rows[index].count, 0);
    for (size_t col = 0; col < cells->rows[index].count; col++) {
        push_text(L, af_cells_get_text(cells, index, col));
        lua_rawseti(L, -2, (lua_Integer)col + 1);
    }
    return 1;
}

/* keep_body(header_row, width) -> {[line] = cell count} of the rows that are longer than width */
static int keep_body(lua_State *L) {
    af_cells *cells = check_cells(L);
    const size_t overlong_count =
        af_cells_keep_body(cells, afl_check_index(L, 2, cells->row_count), afl_check_count(L, 3));
    lua_newtable(L);
    for (size_t i = 0; i < overlong_count; i++) {
        const af_cell_row overlong = cells->rows[cells->row_count + i];
        lua_pushinteger(L, overlong.count);
        lua_rawseti(L, -2, overlong.line);
    }
    return 1;
}

/* keep_rows(rows), which must be in ascending order */
static int keep_rows(lua_State *L) {
    af_cells *cells = check_cells(L);
    const af_array *rows = afl_check_array(L, 2);
    const size_t count = af_array_count(rows);
    for (size_t i = 0, next = 0; i < count; i++) {
        const size_t row = afl_to_index(L, af_array_get(rows, i), cells->row_count);
        luaL_argcheck(L, row >= next, 2, "the rows must be in ascending order");
        next = row + 1;
    }
    for (size_t i = 0; i < count; i++)
        cells->rows[i] = cells->rows[(size_t)af_array_get(rows, i) - 1];
    cells->row_count = count;
    return 0;
}

static int parse_numbers(lua_State *L) {
    const af_cells *cells = check_cells(L);
    const size_t cols = afl_check_index(L, 2, INT32_MAX) + 1;
    const bool expects_decimal_comma = lua_toboolean(L, 3);
    void *out =
        afl_push_unfilled(L, (af_array){NULL, cells->row_count, cols, AF_FLOAT64, false})->data;
    af_cells_parse_numbers(cells, expects_decimal_comma, (af_dmatrix){out, cells->row_count, cols});
    return 1;
}

/* encode_column(column, rows?) -> codes, distinct cells */
static int encode_column(lua_State *L) {
    const af_cells *cells = check_cells(L);
    const size_t col = afl_check_index(L, 2, INT32_MAX);
    const af_array *rows = lua_isnoneornil(L, 3) ? NULL : afl_check_array(L, 3);
    const size_t count = rows ? af_array_count(rows) : cells->row_count;
    double *codes = afl_push_dvector(L, count);
    lua_newtable(L);
    lua_newtable(L);
    af_text previous = {"", 0};
    for (size_t i = 0; i < count; i++) {
        const size_t row = rows ? afl_to_index(L, af_array_get(rows, i), cells->row_count) : i;
        const af_text cell = af_cells_get_text(cells, row, col);
        if (i > 0 && is_same_text(cell, previous)) {
            codes[i] = codes[i - 1];
        } else {
            push_text(L, cell);
            codes[i] = afl_encode_label(L);
        }
        previous = cell;
    }
    lua_pop(L, 1);
    return 2;
}

/* encode_pairs(first, second) -> codes, distinct count */
static int encode_pairs(lua_State *L) {
    const size_t count = af_array_count(afl_check_array(L, 1));
    const double *first = afl_check_column(L, 1, count), *second = afl_check_column(L, 2, count);
    uint32_t *slots = afl_push_userdata(L, af_count_pair_slots(count) * sizeof *slots);
    double *codes = afl_push_dvector(L, count);
    lua_pushinteger(L, (lua_Integer)af_encode_pairs(first, second, count, slots, codes));
    return 2;
}

/* convert_xlsx(file, max_bytes) -> the first sheet as CSV, cut off soon after max_bytes; or nil and
 * whether xlsx2csv is installed */
static int convert_xlsx(lua_State *L) {
    FILE *file = afl_check_file(L, 1);
    const size_t max_bytes = afl_check_count(L, 2);
    afl_call *call = afl_begin_call(L);
    /* By default, numbers would be rounded as the cells display them. */
    static const char *const argv[] = {"xlsx2csv", AF_SUBPROCESS_INPUT, "--ignore-formats", "float",
                                       NULL};
    af_subprocess *process = af_subprocess_start(&call->arena, argv, fileno(file));
    bool is_installed = process || errno != ENOENT;
    if (process) {
        enum { BLOCK_BYTES = 1 << 16 };
        luaL_Buffer buffer;
        luaL_buffinit(L, &buffer);
        size_t length = BLOCK_BYTES;
        while (length == BLOCK_BYTES && luaL_bufflen(&buffer) <= max_bytes) {
            length =
                fread(luaL_prepbuffsize(&buffer, BLOCK_BYTES), 1, BLOCK_BYTES, process->output);
            luaL_addsize(&buffer, length);
        }
        const bool is_cut_off = luaL_bufflen(&buffer) > max_bytes;
        luaL_pushresult(&buffer);
        if (is_cut_off || af_subprocess_wait(process)) return 1;
    }
    lua_pushnil(L);
    lua_pushboolean(L, is_installed);
    return 2;
}

/* find_different(column, rows, after_index, text) -> index, cell */
static int find_different(lua_State *L) {
    const af_cells *cells = check_cells(L);
    const size_t col = afl_check_index(L, 2, INT32_MAX);
    const af_array *rows = afl_check_array(L, 3);
    const af_text previous = check_text(L, 5);
    for (size_t i = (size_t)luaL_checkinteger(L, 4); i < af_array_count(rows); i++) {
        const af_text cell =
            af_cells_get_text(cells, afl_to_index(L, af_array_get(rows, i), cells->row_count), col);
        if (is_same_text(cell, previous) || af_is_missing(cell)) continue;
        lua_pushinteger(L, (lua_Integer)i + 1);
        push_text(L, cell);
        return 2;
    }
    return 0;
}

static bool is_ascii_graphic(char c) { return c > ' ' && c <= '~'; }

/* Whether the first difference between two unequal cells is certainly not one of case, Unicode form
 * or white space. */
static bool differ_as_labels(af_text a, af_text b) {
    size_t i = 0;
    while (i < af_min(a.length, b.length) && a.start[i] == b.start[i])
        i++;
    if (i == af_min(a.length, b.length)) {
        const char next = a.length > i ? a.start[i] : b.start[i];
        return next >= '0' && next <= '9';
    }
    return is_ascii_graphic(a.start[i]) && is_ascii_graphic(b.start[i]) &&
           (a.start[i] | ' ') != (b.start[i] | ' ');
}

/* merge_rows(values, column_by_name, rows) -> undecided column_by_name? */
static int merge_rows(lua_State *L) {
    enum { VALUES = 2, COLUMNS, ROWS, UNDECIDED };
    const af_cells *cells = check_cells(L);
    luaL_checktype(L, VALUES, LUA_TTABLE);
    luaL_checktype(L, COLUMNS, LUA_TTABLE);
    const af_array *rows = afl_check_array(L, ROWS);
    lua_settop(L, ROWS);
    lua_pushnil(L);
    for (lua_pushnil(L); lua_next(L, COLUMNS); lua_settop(L, UNDECIDED + 1)) {
        const size_t col = afl_check_index(L, -1, INT32_MAX);
        lua_pushvalue(L, -2);
        const int type = lua_rawget(L, VALUES);
        if (type == LUA_TBOOLEAN) continue;
        af_text first = type == LUA_TNIL ? (af_text){"", 0} : check_text(L, -1), other = {"", 0};
        for (size_t i = 0; other.length == 0 && i < af_array_count(rows); i++) {
            const size_t row = afl_to_index(L, af_array_get(rows, i), cells->row_count);
            const af_text cell = af_cells_get_text(cells, row, col);
            if (is_same_text(cell, first) || af_is_missing(cell)) continue;
            if (first.length > 0)
                other = cell;
            else
                first = cell;
        }
        if (first.length == 0) continue;
        lua_pushvalue(L, UNDECIDED + 1);
        if (other.length == 0) {
            push_text(L, first);
            lua_rawset(L, VALUES);
        } else if (differ_as_labels(first, other)) {
            lua_pushboolean(L, false);
            lua_rawset(L, VALUES);
        } else {
            if (lua_isnil(L, UNDECIDED)) {
                lua_newtable(L);
                lua_replace(L, UNDECIDED);
            }
            lua_pushinteger(L, (lua_Integer)col + 1);
            lua_rawset(L, UNDECIDED);
        }
    }
    return 1;
}

void afl_open_csv(lua_State *L) {
    static const luaL_Reg functions[] = {{"parse_csv", parse_csv},
                                         {"make_cells", make_cells},
                                         {"measure_csv", measure_csv},
                                         {"parse_number", parse_number},
                                         {"is_missing", is_missing},
                                         {"is_utf8", is_utf8},
                                         {"encode_pairs", encode_pairs},
                                         {"convert_xlsx", convert_xlsx},
                                         {0}};
    static const luaL_Reg methods[] = {{"__len", get_row_count},
                                       {"get", get_cell},
                                       {"get_line", get_line},
                                       {"get_row", get_row},
                                       {"keep_body", keep_body},
                                       {"keep_rows", keep_rows},
                                       {"parse_numbers", parse_numbers},
                                       {"encode_column", encode_column},
                                       {"find_different", find_different},
                                       {"merge_rows", merge_rows},
                                       {0}};
    luaL_setfuncs(L, functions, 0);
    luaL_newmetatable(L, CELLS_TYPE);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_setfield(L, -2, "cells_methods");
}
