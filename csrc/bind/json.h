/* Conversion between Lua values and JSON text. lua/affetto/core/text.d.lua declares the functions.
 */
#pragma once
#include "bind/bind.h"

int afl_decode_json(lua_State *L);
int afl_encode_json(lua_State *L);
