/* Bindings for responses. lua/affetto/core/groups.d.lua declares the functions. */
#pragma once
#include "bind/bind.h"

int afl_merge_responses(lua_State *L);
int afl_select_curve(lua_State *L);
int afl_estimate_rate(lua_State *L);
int afl_stack_annotations(lua_State *L);

/* Pushes the lengths as a list of integers. */
void afl_push_lengths(lua_State *L, const size_t *lengths, size_t count);
