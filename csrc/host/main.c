/* The affetto program: a Lua interpreter that finds the library relative to its executable and
 * passes the command line to affetto.cli. */
#include "host/interrupt.h"
#include "host/terminal.h"
#include <lauxlib.h>
#include <libgen.h>
#include <limits.h>
#include <lualib.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#if LUA_VERSION_NUM != 504
#error "lua.h is not that of Lua 5.4: install it, or set LUA_DIR. See docs/install.md."
#endif

typedef struct {
    int count;
    char **arguments;
} command_line;

static void prepend_search_path(lua_State *L, const char *field, const char *entries) {
    lua_getglobal(L, "package");
    lua_getfield(L, -1, field);
    lua_pushfstring(L, "%s;%s", entries, lua_tostring(L, -1));
    lua_setfield(L, -3, field);
    lua_pop(L, 2);
}

/* The build directory, `make install` and LuaRocks all put bin, share and lib side by side. */
static void set_module_paths(lua_State *L) {
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program)) return;
    const char *prefix = dirname(dirname(program));
    prepend_search_path(
        L, "path",
        lua_pushfstring(L, "%s/share/lua/5.4/?.lua;%s/share/lua/5.4/?/init.lua", prefix, prefix));
    prepend_search_path(L, "cpath", lua_pushfstring(L, "%s/lib/lua/5.4/?.so", prefix));
}

static void push_module(lua_State *L, const char *name) {
    lua_getglobal(L, "require");
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
}

/* The libraries read these once, as they load. Without them OpenBLAS would start a pool of threads
 * that we never use, and OpenMP's idle threads would spin for milliseconds. */
static void load_core(lua_State *L) {
    static const char *const VARIABLES[][2] = {{"OPENBLAS_NUM_THREADS", "1"},
                                               {"GOMP_SPINCOUNT", "10000"}};
    enum { COUNT = sizeof VARIABLES / sizeof *VARIABLES };
    bool was_set[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        was_set[i] = getenv(VARIABLES[i][0]) != NULL;
        setenv(VARIABLES[i][0], VARIABLES[i][1], false);
    }
    push_module(L, "affetto.core");
    for (size_t i = 0; i < COUNT; i++)
        if (!was_set[i]) unsetenv(VARIABLES[i][0]);
}

static int run_cli(lua_State *L) {
    const command_line *command = lua_touserdata(L, 1);
    luaL_openlibs(L);
    set_module_paths(L);
    load_core(L);
    push_module(L, "affetto.cli.bytecode");
    lua_getfield(L, -1, "install_searcher");
    lua_call(L, 0, 0);
    push_module(L, "affetto.cli");
    lua_getfield(L, -1, "main");
    lua_createtable(L, command->count, 1);
    for (int i = 0; i < command->count; i++) {
        lua_pushstring(L, command->arguments[i]);
        lua_rawseti(L, -2, i);
    }
    lua_pushcfunction(L, af_read_line);
    af_catch_interrupts(L);
    lua_call(L, 2, 1);
    return 1;
}

/* Arrays are allocated and freed constantly. Memory that was returned to the system would have to
 * be faulted in and cleared again, which costs more than most arithmetic. */
static void configure_malloc(void) {
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

int main(int argc, char **argv) {
    configure_malloc();
    lua_State *L = luaL_newstate();
    if (!L) return EXIT_FAILURE;
    /* As in the stock interpreter. Otherwise each large array would trigger a full collection. */
    lua_gc(L, LUA_GCGEN, 0, 0);
    lua_pushcfunction(L, run_cli);
    lua_pushlightuserdata(L, &(command_line){argc, argv});
    bool ok = lua_pcall(L, 1, 1, 0) == LUA_OK;
    if (!ok) fprintf(stderr, "affetto: %s\n", luaL_tolstring(L, -1, NULL));
    int status = ok ? (int)lua_tointeger(L, -1) : EXIT_FAILURE;
    af_catch_interrupts(NULL);
    lua_close(L);
    return status;
}
