/* Builds Lua values from the events of YAJL's JSON parser. */
#include "bind/json.h"
#include "io/number.h"
#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum { MAX_DEPTH = 1000, IN_OBJECT = -1, NULL_ELEMENT_INDEX = 2 };

/* Each open container is on the Lua stack, and an object's pending key is above it. Depth 0 is a
 * list that receives the root value. */
typedef struct {
    lua_State *L;
    int depth;
    int lengths[MAX_DEPTH + 1]; /* By depth, a list's length so far, or IN_OBJECT. */
} json_decoder;

/* Pops a value into the innermost container. Each callback returns whether to continue. */
static int store_value(json_decoder *self) {
    int *length = &self->lengths[self->depth];
    if (*length == IN_OBJECT)
        lua_rawset(self->L, -3);
    else
        lua_rawseti(self->L, -2, ++*length);
    return true;
}

static int add_null(void *context) {
    json_decoder *self = context;
    if (self->depth > 0 && self->lengths[self->depth] != IN_OBJECT)
        lua_pushvalue(self->L, NULL_ELEMENT_INDEX);
    else
        lua_pushnil(self->L);
    return store_value(self);
}

static int add_boolean(void *context, int value) {
    json_decoder *self = context;
    lua_pushboolean(self->L, value);
    return store_value(self);
}

static int add_number(void *context, const char *text, size_t length) {
    json_decoder *self = context;
    const af_parsed_number number = af_parse_number(text, length);
    const bool is_integer =
        !number.mark && !memchr(text, 'e', length) && !memchr(text, 'E', length);
    if (isnan(number.value) || (is_integer && fabs(number.value) >= 0x1p53)) {
        /* Lua converts what a double cannot hold: a long integer, or an infinite number. */
        if (!lua_stringtonumber(self->L, lua_pushlstring(self->L, text, length))) return false;
        lua_remove(self->L, -2);
    } else if (is_integer) {
        lua_pushinteger(self->L, (lua_Integer)number.value);
    } else {
        lua_pushnumber(self->L, number.value);
    }
    return store_value(self);
}

static int push_string(void *context, const unsigned char *text, size_t length) {
    lua_pushlstring(((json_decoder *)context)->L, (const char *)text, length);
    return true;
}

static int add_string(void *context, const unsigned char *text, size_t length) {
    push_string(context, text, length);
    return store_value(context);
}

static int open_container(json_decoder *self, bool is_object) {
    if (self->depth == MAX_DEPTH) return false;
    luaL_checkstack(self->L, 4, NULL);
    int *length = &self->lengths[++self->depth];
    /* A list is likely to be as long as the previous one at its depth, as in a matrix. */
    lua_createtable(self->L, !is_object && *length > 0 ? *length : 0, 0);
    *length = is_object ? IN_OBJECT : 0;
    return true;
}

static int open_object(void *context) { return open_container(context, true); }
static int open_list(void *context) { return open_container(context, false); }

static int close_container(void *context) {
    json_decoder *self = context;
    self->depth--;
    return store_value(self);
}

static void free_parser(void *parser) { yajl_free(parser); }

int afl_decode_json(lua_State *L) {
    static const yajl_callbacks callbacks = {.yajl_null = add_null,
                                             .yajl_boolean = add_boolean,
                                             .yajl_number = add_number,
                                             .yajl_string = add_string,
                                             .yajl_start_map = open_object,
                                             .yajl_map_key = push_string,
                                             .yajl_end_map = close_container,
                                             .yajl_start_array = open_list,
                                             .yajl_end_array = close_container};
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    luaL_argcheck(L, length < INT32_MAX, 1, "the text must be shorter than 2 GB");
    lua_settop(L, NULL_ELEMENT_INDEX);
    afl_call *call = afl_begin_call(L);
    json_decoder decoder = {.L = L};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &decoder);
    afl_require(call, af_arena_defer(&call->arena, free_parser, parser, &call->err));
    yajl_config(parser, yajl_allow_comments, 1);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    lua_newtable(L);
    yajl_status status = yajl_parse(parser, (const unsigned char *)text, length);
    const size_t parsed_length = yajl_get_bytes_consumed(parser);
    if (status == yajl_status_ok) status = yajl_complete_parse(parser);
    if (status == yajl_status_ok) {
        lua_rawgeti(L, -1, 1);
        return 1;
    }
    luaL_checkstack(L, 3, NULL);
    lua_pushnil(L);
    if (status == yajl_status_client_canceled) {
        lua_pushstring(L,
                       decoder.depth == MAX_DEPTH ? "nested too deeply" : "a number is too long");
    } else {
        unsigned char *message = yajl_get_error(parser, 0, NULL, 0);
        lua_pushstring(L, (const char *)message);
        yajl_free_error(parser, message);
    }
    lua_pushinteger(L, (lua_Integer)parsed_length);
    return 3;
}
