/* The array type: binary I/O, digests and text formatting. */
#include "bind/bind.h"
#include "io/bfloat16.h"
#include "io/binary_numbers.h"
#include "io/digest.h"
#include "io/number.h"
#include <math.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "array files are little-endian");

static int write_array(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    size_t size = af_array_bytes(a);
    return luaL_fileresult(L, fwrite(a->data, 1, size, afl_check_file(L, 2)) == size, NULL);
}

static bool read_raw_block(void *block, size_t size, FILE *file) {
    return fread(block, 1, size, file) == size;
}

static int read_array(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    lua_pushboolean(L, read_raw_block(a->data, af_array_bytes(a), afl_check_file(L, 2)));
    return 1;
}

static bool read_bfloat16_block(void *block, size_t size, FILE *file) {
    return af_read_bfloat16(block, size / sizeof(float), file);
}

/* read_tensor(file, "F64"|"F32"|"BF16", rows, cols) */
static int read_tensor(lua_State *L) {
    enum { F64, F32, BF16 };
    static const char *const CODES[] = {[F64] = "F64", [F32] = "F32", [BF16] = "BF16", NULL};
    FILE *file = afl_check_file(L, 1);
    const int code = luaL_checkoption(L, 2, NULL, CODES);
    const bool is_vector = lua_isnoneornil(L, 4);
    const size_t rows = is_vector ? 1 : afl_check_count(L, 3),
                 cols = afl_check_count(L, is_vector ? 3 : 4);
    const af_array *a = afl_push_unfilled(
        L, (af_array){NULL, rows, cols, code == F64 ? AF_FLOAT64 : AF_FLOAT32, is_vector});
    af_digest digest;
    if (!af_read_and_digest(code == BF16 ? read_bfloat16_block : read_raw_block, file, a->data,
                            af_array_bytes(a), &digest))
        return 0;
    lua_pushstring(L, digest.hex);
    return 2;
}

/* read_numbers(file, "f"|"i"|"u", size, is_big_endian, rows, cols?) -> array? */
static int read_numbers(lua_State *L) {
    static const char *const KINDS[] = {"f", "i", "u", NULL};
    FILE *file = afl_check_file(L, 1);
    const af_number_type type = {KINDS[luaL_checkoption(L, 2, NULL, KINDS)][0],
                                 afl_check_count(L, 3), lua_toboolean(L, 4)};
    const bool is_byte = type.size == 1 && type.kind != 'f';
    luaL_argcheck(L, is_byte || type.size == 2 || type.size == 4 || type.size == 8, 3,
                  "size must be 2, 4 or 8, or 1 for an integer");
    const af_dtype dtype = type.kind == 'f' && type.size < 8 ? AF_FLOAT32 : AF_FLOAT64;
    const size_t length = afl_check_count(L, 5);
    const af_array shape = lua_isnoneornil(L, 6)
                               ? (af_array){NULL, 1, length, dtype, true}
                               : (af_array){NULL, length, afl_check_count(L, 6), dtype, false};
    if (!af_read_binary_numbers(file, type, afl_push_unfilled(L, shape))) lua_pushnil(L);
    return 1;
}

static const af_array *check_float32_array(lua_State *L, int index) {
    const af_array *a = afl_check_array(L, index);
    luaL_argcheck(L, a->dtype == AF_FLOAT32, index, "the array must be float32");
    return a;
}

static int round_to_bfloat16(lua_State *L) {
    const af_matrix input = afl_check_matrix(L, 1);
    af_round_to_bfloat16(input.data, input.rows * input.cols,
                         afl_push_matrix(L, input.rows, input.cols).data);
    return 1;
}

static int is_bfloat16(lua_State *L) {
    const af_array *a = check_float32_array(L, 1);
    lua_pushboolean(L, af_is_bfloat16(a->data, af_array_count(a)));
    return 1;
}

static int write_bfloat16(lua_State *L) {
    const af_array *a = check_float32_array(L, 1);
    return luaL_fileresult(L, af_write_bfloat16(a->data, af_array_count(a), afl_check_file(L, 2)),
                           NULL);
}

static int compute_digest(lua_State *L) {
    const af_array *a = afl_test_array(L, 1);
    size_t size = a ? af_array_bytes(a) : 0;
    const void *bytes = a ? a->data : luaL_checklstring(L, 1, &size);
    lua_pushstring(L, af_digest_bytes(bytes, size).hex);
    return 1;
}

/* format_rows(matrix, {digits = {per column}, width, prefix, separator, suffix, missing,
 * labels = {per column}}) */
static int format_rows(lua_State *L) {
    const af_array *a = afl_check_array(L, 1);
    size_t width = afl_check_size_field(L, 2, "width", 0, AF_NUMBER_SIZE);
    af_matrix digits = afl_check_shaped_field(L, 2, "digits", 1, a->cols);
    for (size_t j = 0; j < a->cols; j++)
        if (!(digits.data[j] >= 1 && digits.data[j] <= 12))
            return luaL_error(L, "digits has %f, but must be from 1 to 12", (double)digits.data[j]);
    const char *prefix = afl_check_string_field(L, 2, "prefix"),
               *separator = afl_check_string_field(L, 2, "separator"),
               *suffix = afl_check_string_field(L, 2, "suffix"),
               *missing = afl_check_string_field(L, 2, "missing");
    const bool has_labels = lua_getfield(L, 2, "labels") == LUA_TTABLE;
    const int labels = lua_gettop(L);
    luaL_Buffer out;
    luaL_buffinit(L, &out);
    for (size_t i = 0; i < a->rows; i++) {
        luaL_addstring(&out, prefix);
        for (size_t j = 0; j < a->cols; j++) {
            double value = af_array_get(a, i * a->cols + j);
            char text[AF_NUMBER_SIZE];
            size_t length =
                isfinite(value) ? af_format_number(text, value, (int)digits.data[j]) : 0;
            for (const char *c = j ? separator : ""; *c; c++)
                luaL_addchar(&out, *c);
            for (size_t column = length; column < width; column++)
                luaL_addchar(&out, ' ');
            if (length && has_labels) {
                luaL_argcheck(L, lua_rawgeti(L, labels, (lua_Integer)j + 1) == LUA_TSTRING, 2,
                              "labels must have a string for each column");
                luaL_addvalue(&out);
            }
            if (length)
                luaL_addlstring(&out, text, length);
            else
                luaL_addstring(&out, missing);
        }
        luaL_addstring(&out, suffix);
    }
    luaL_pushresult(&out);
    return 1;
}

void afl_open_array_io(lua_State *L) {
    static const luaL_Reg functions[] = {{"write_array", write_array},
                                         {"read_array", read_array},
                                         {"read_tensor", read_tensor},
                                         {"read_numbers", read_numbers},
                                         {"round_to_bfloat16", round_to_bfloat16},
                                         {"is_bfloat16", is_bfloat16},
                                         {"write_bfloat16", write_bfloat16},
                                         {"compute_digest", compute_digest},
                                         {"format_rows", format_rows},
                                         {0}};
    luaL_setfuncs(L, functions, 0);
}
