/* Text encodings, Unicode normalisation and base64. */
#include "bind/json.h"
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <utf8proc.h>

static void close_converter(void *converter) { iconv_close(converter); }

static int convert_to_utf8(lua_State *L) {
    size_t input_bytes;
    char *input = (char *)luaL_checklstring(L, 1, &input_bytes);
    const char *encoding = afl_check_path(L, 2);
    afl_call *call = afl_begin_call(L);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) return 0;
    afl_require(call, af_arena_defer(&call->arena, close_converter, converter, &call->err));

    enum { BLOCK_BYTES = 1 << 16 };
    luaL_Buffer buffer;
    luaL_buffinit(L, &buffer);
    bool is_valid = true;
    for (bool flushed = false; is_valid && !flushed;) {
        char *output = luaL_prepbuffsize(&buffer, BLOCK_BYTES);
        size_t free_bytes = BLOCK_BYTES;
        flushed = input_bytes ==
                  0; /* Some encodings buffer a character in case a combining mark follows. */
        is_valid = iconv(converter, flushed ? NULL : &input, &input_bytes, &output, &free_bytes) !=
                       (size_t)-1 ||
                   errno == E2BIG;
        luaL_addsize(&buffer, BLOCK_BYTES - free_bytes);
    }
    luaL_pushresult(&buffer);
    lua_pushboolean(L, is_valid);
    return 2;
}

static utf8proc_int32_t replace_punctuation(utf8proc_int32_t code_point, void *context) {
    (void)context;
    const utf8proc_category_t category = utf8proc_category(code_point);
    return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO ? ' ' : code_point;
}

/* UTF8PROC_STRIPMARK is not set: it would also remove Indic and Thai vowels and kana voicing. */
static int fold_unicode(lua_State *L) {
    size_t size;
    const utf8proc_uint8_t *input = (const utf8proc_uint8_t *)luaL_checklstring(L, 1, &size);
    const utf8proc_custom_func transform = lua_toboolean(L, 2) ? replace_punctuation : NULL;
    const utf8proc_option_t flags =
        UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE | UTF8PROC_LUMP;
    afl_call *call = afl_begin_call(L);
    utf8proc_uint8_t *folded;
    const utf8proc_ssize_t length =
        utf8proc_map_custom(input, (utf8proc_ssize_t)size, &folded, flags, transform, NULL);
    if (length < 0) return luaL_argerror(L, 1, utf8proc_errmsg(length));
    afl_require(call, af_arena_defer(&call->arena, free, folded, &call->err));
    lua_pushlstring(L, (const char *)folded, (size_t)length);
    return 1;
}

static int encode_base64(lua_State *L) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size;
    const unsigned char *bytes = (const unsigned char *)luaL_checklstring(L, 1, &size);
    const size_t length = (size + 2) / 3 * 4;
    luaL_Buffer buffer;
    char *output = luaL_buffinitsize(L, &buffer, length);
    for (size_t offset = 0; offset < size; offset += 3) {
        const size_t count = af_min(3, size - offset);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[offset + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            *output++ = (char)(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
    luaL_pushresultsize(&buffer, length);
    return 1;
}

void afl_open_text(lua_State *L) {
    luaL_setfuncs(L,
                  (const luaL_Reg[]){{"convert_to_utf8", convert_to_utf8},
                                     {"fold_unicode", fold_unicode},
                                     {"encode_base64", encode_base64},
                                     {"decode_json", afl_decode_json},
                                     {"encode_json", afl_encode_json},
                                     {0}},
                  0);
}
