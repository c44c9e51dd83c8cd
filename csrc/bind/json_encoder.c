/* Writes Lua values as canonical JSON. Cache keys are digests of this text, so it must not change.
 */
#include "bind/json.h"
#include "io/number.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { MAX_DEPTH = 32, REPLACE_INDEX = 2 };

/* The text so far is in a userdata at a fixed stack index. A luaL_Buffer cannot be used while the
 * stack holds the tables that are being traversed. */
typedef struct {
    lua_State *L;
    char *text;
    size_t length, capacity;
    int text_index;
} json_encoder;

static void append_bytes(json_encoder *self, const char *bytes, size_t count) {
    if (self->length + count > self->capacity) {
        self->capacity = 2 * (self->length + count);
        self->text = memcpy(afl_push_userdata(self->L, self->capacity), self->text, self->length);
        lua_replace(self->L, self->text_index);
    }
    memcpy(self->text + self->length, bytes, count);
    self->length += count;
}

static void append_text(json_encoder *self, const char *text) {
    append_bytes(self, text, strlen(text));
}

/* Control characters, and those that JavaScript parsers may drop or take for line breaks. */
static bool needs_unicode_escape(int32_t code_point) {
    static const int32_t RANGES[][2] = {{0, 0x1F},        {0x7F, 0x9F},     {0xAD, 0xAD},
                                        {0x600, 0x604},   {0x70F, 0x70F},   {0x17B4, 0x17B5},
                                        {0x200C, 0x200F}, {0x2028, 0x202F}, {0x2060, 0x206F},
                                        {0xFEFF, 0xFEFF}, {0xFFF0, 0xFFFF}};
    for (size_t i = 0; i < sizeof RANGES / sizeof *RANGES; i++)
        if (code_point >= RANGES[i][0] && code_point <= RANGES[i][1]) return true;
    return false;
}

/* Appends the first character of the text, and returns its length. An invalid byte gives U+FFFD. */
static size_t append_character(json_encoder *self, const char *text, size_t length) {
    static const char ESCAPED[] = "\"\\\b\f\n\r\t", LETTERS[] = "\"\\bfnrt";
    utf8proc_int32_t code_point;
    const utf8proc_ssize_t size =
        utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)length, &code_point);
    const char *escaped = memchr(ESCAPED, text[0], sizeof ESCAPED - 1);
    if (escaped) {
        append_bytes(self, (char[]){'\\', LETTERS[escaped - ESCAPED]}, 2);
    } else if (size < 0 || needs_unicode_escape(code_point)) {
        char escape[AF_NUMBER_SIZE];
        snprintf(escape, sizeof escape, "\\u%04x", size < 0 ? 0xFFFDU : (unsigned)code_point);
        append_text(self, escape);
    } else {
        append_bytes(self, text, (size_t)size);
    }
    return size < 0 ? 1 : (size_t)size;
}

static void append_string(json_encoder *self, const char *text, size_t length) {
    append_text(self, "\"");
    for (size_t start = 0; start < length;) {
        size_t end = start;
        while (end < length && text[end] >= ' ' && text[end] <= '~' && text[end] != '"' &&
               text[end] != '\\')
            end++;
        append_bytes(self, text + start, end - start);
        start = end < length ? end + append_character(self, text + end, length - end) : end;
    }
    append_text(self, "\"");
}

/* A float has 15 significant digits if they identify it, and otherwise 17. */
static void append_number(json_encoder *self) {
    char digits[AF_NUMBER_SIZE];
    const double value = lua_tonumber(self->L, -1);
    if (lua_isinteger(self->L, -1)) {
        snprintf(digits, sizeof digits, LUA_INTEGER_FMT, lua_tointeger(self->L, -1));
        append_text(self, digits);
    } else if (isfinite(value)) {
        const int length = snprintf(digits, sizeof digits, "%.15g", value);
        if (af_parse_number(digits, (size_t)length).value != value)
            snprintf(digits, sizeof digits, "%.17g", value);
        char *comma = strchr(digits, ','); /* From a locale that the host program chose. */
        if (comma) *comma = '.';
        append_text(self, digits);
        if (!strpbrk(digits, ".e")) append_text(self, ".0");
    } else {
        append_text(self, "null");
    }
}

/* Raises an error about the value on top of the stack. `format` has one %s. */
static void raise_value_error(lua_State *L, const char *format) {
    const bool is_scalar = lua_isnil(L, -1) || lua_isboolean(L, -1) || lua_isnumber(L, -1);
    const char *description =
        is_scalar ? luaL_tolstring(L, -1, NULL) : lua_pushfstring(L, "a %s", luaL_typename(L, -1));
    lua_pushfstring(L, format, description);
    lua_error(L);
}

typedef struct {
    const char *text;
    size_t length;
} object_key;

static int compare_keys(const void *first, const void *second) {
    const object_key *a = first, *b = second;
    const int order = memcmp(a->text, b->text, af_min(a->length, b->length));
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

/* Counts the string keys of the table on top of the stack, and lists them unless `keys` is NULL.
 * Raises if another key is not from 1 to list_length. */
static size_t list_string_keys(lua_State *L, lua_Integer list_length, object_key *keys) {
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, -2);) {
        lua_pop(L, 1);
        if (lua_type(L, -1) == LUA_TSTRING) {
            if (keys) keys[count].text = lua_tolstring(L, -1, &keys[count].length);
            count++;
        } else if (!lua_isinteger(L, -1) || lua_tointeger(L, -1) < 1 ||
                   lua_tointeger(L, -1) > list_length) {
            raise_value_error(L, "a table with the key %s is not plain data");
        }
    }
    return count;
}

static void append_value(json_encoder *self, int depth);

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static void append_table(json_encoder *self, int depth) {
    lua_State *L = self->L;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    const int table = lua_gettop(L);
    const lua_Integer length = luaL_len(L, table);
    const size_t key_count = list_string_keys(L, length, NULL);
    if (key_count == 0) {
        append_text(self, "[");
        for (lua_Integer i = 1; i <= length; i++) {
            append_text(self, i > 1 ? "," : "");
            lua_geti(L, table, i);
            append_value(self, depth + 1);
        }
        append_text(self, "]");
        return;
    }
    if (length > 0) raise_value_error(L, "%s that is both a list and a map is not plain data");
    object_key *keys = afl_push_userdata(L, key_count * sizeof *keys);
    lua_pushvalue(L, table);
    list_string_keys(L, length, keys);
    qsort(keys, key_count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < key_count; i++) {
        append_text(self, i > 0 ? "," : "{");
        append_string(self, keys[i].text, keys[i].length);
        append_text(self, ":");
        lua_pushlstring(L, keys[i].text, keys[i].length);
        lua_gettable(L, table);
        append_value(self, depth + 1);
    }
    append_text(self, "}");
    lua_settop(L, table);
}

/* Pops the value on top of the stack. */
// NOLINTNEXTLINE(misc-no-recursion)
static void append_value(json_encoder *self, int depth) {
    lua_State *L = self->L;
    if (!lua_isnil(L, REPLACE_INDEX)) {
        lua_pushvalue(L, REPLACE_INDEX);
        lua_insert(L, -2);
        lua_call(L, 1, 1);
    }
    switch (lua_type(L, -1)) {
    case LUA_TSTRING: append_string(self, lua_tostring(L, -1), lua_rawlen(L, -1)); break;
    case LUA_TNUMBER: append_number(self); break;
    case LUA_TBOOLEAN: append_text(self, lua_toboolean(L, -1) ? "true" : "false"); break;
    case LUA_TTABLE:
        if (depth > MAX_DEPTH) raise_value_error(L, "%s that contains itself is not plain data");
        append_table(self, depth);
        break;
    default: raise_value_error(L, "%s is not plain data");
    }
    lua_pop(L, 1);
}

int afl_encode_json(lua_State *L) {
    enum { INITIAL_CAPACITY = 512 };
    char initial_text[INITIAL_CAPACITY];
    lua_settop(L, REPLACE_INDEX);
    lua_pushnil(L);
    json_encoder encoder = {L, initial_text, 0, sizeof initial_text, lua_gettop(L)};
    lua_pushvalue(L, 1);
    append_value(&encoder, 1);
    lua_pushlstring(L, encoder.text, encoder.length);
    return 1;
}
