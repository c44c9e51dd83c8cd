# `make setup` installs the system packages, and `make` builds build/affetto.
BUILD ?= build
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LUADIR ?= $(PREFIX)/share/lua/5.4
LIBDIR ?= $(PREFIX)/lib/lua/5.4
CFLAGS ?= -g

.DEFAULT_GOAL = all
.DELETE_ON_ERROR:
include libraries.mk
LIBRARY_CFLAGS := $(foreach name,$(REQUIRED_LIBRARIES),$($(name)_CFLAGS))
CORE_LIBS = $(foreach name,$(CORE_LIBRARIES),$($(name)_LIBS)) -lm

# No flag here may change NaN semantics, or assume an instruction set: see csrc/base/vector.h.
LANGUAGE_FLAGS = -std=gnu2x -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -fopenmp -Icsrc $(LIBRARY_CFLAGS)
WARNING_FLAGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
CODEGEN_FLAGS = -O3 -fno-math-errno -fno-trapping-math -fPIC -fvisibility=hidden
IS_CLANG := $(findstring clang,$(shell $(CC) --version 2>/dev/null))
# Clang warns about each `omp simd` loop that it does not vectorise.
CODEGEN_FLAGS += $(if $(IS_CLANG),-Wno-pass-failed)

CORE_SOURCES = $(filter-out $(HOST_SOURCES) $(JUPYTER_SOURCES) $(LIBAV_SOURCES) $(SQLITE_SOURCES) \
  $(OSC_SOURCES),$(filter %.c,$(C_FILES)))
HOST_SOURCES = $(wildcard csrc/host/*.c)
JUPYTER_SOURCES = $(wildcard csrc/jupyter/*.c) csrc/bind/jupyter.c
LIBAV_SOURCES = $(wildcard csrc/io/libav/*.c)
LIBAV_SHARED_SOURCES = csrc/base/arena.c csrc/base/error.c csrc/io/decoder.c csrc/io/file_range.c \
  csrc/io/tags.c
SQLITE_SOURCES = $(wildcard csrc/library/*.c csrc/bind/sqlite*.c)
SQLITE_SHARED_SOURCES = csrc/base/arena.c csrc/base/error.c csrc/base/monitor.c csrc/bind/call.c
OSC_SOURCES = csrc/bind/osc.c
C_FILES = $(wildcard csrc/*/*.[ch] csrc/*/*/*.[ch])
LUA_DIRECTORIES = lua notebooks scripts tests
objects = $(patsubst csrc/%.c,$(BUILD)/objects/%.o,$(1))

PROGRAM = $(BUILD)/affetto
CORE = $(BUILD)/lib/lua/5.4/affetto/core.so
JUPYTER = $(BUILD)/lib/lua/5.4/affetto/jupyter.so
LIBAV = $(BUILD)/lib/lua/5.4/affetto/libav.so
SQLITE = $(BUILD)/lib/lua/5.4/affetto/sqlite.so
OSC = $(BUILD)/lib/lua/5.4/affetto/osc.so
MODULES = $(CORE) $(JUPYTER) $(SQLITE) $(if $(LIBAV_LIBS),$(LIBAV)) $(if $(OSC_LIBS),$(OSC))
# Writing it runs the program, so a cross build sets BYTECODE to nothing.
BYTECODE = $(BUILD)/lib/lua/5.4/affetto/bytecode
LUA_MODULES := $(filter-out %.d.lua,$(shell find lua -name '*.lua'))
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/affetto-tools
STYLUA = $(TOOLS)/stylua/node_modules/.bin/stylua
ROCKSPEC = $(notdir $(wildcard rockspec/*.rockspec))
# `make setup demo` must finish one goal before it starts the next, so the build is a sub-make.
SUBMAKE = $(MAKE) --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all built setup demo test sanitize lint format reference bench install rock rockspec uninstall clean
all: | $(filter setup,$(MAKECMDGOALS))
	@+$(SUBMAKE) built

built: $(PROGRAM) $(MODULES) $(BUILD)/share/lua/5.4 $(BYTECODE)
	@:

setup:
	@scripts/setup

$(BUILD)/objects/%.o: csrc/%.c Makefile libraries.mk | $(LIBRARY_CHECKS)
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(CC) $(LANGUAGE_FLAGS) $(WARNING_FLAGS) $(CFLAGS) $(CODEGEN_FLAGS) $(EXTRA_FLAGS) -MMD -MP -c $< -o $@
	@$(if $(IS_CLANG),scripts/rename-dispatchers $@)

# nodelete: unloading the module would unmap OpenMP while its threads are still running.
$(CORE): $(call objects,$(CORE_SOURCES))
	@mkdir -p $(@D)
	@$(CC) -shared -fopenmp -Wl,-z,nodelete $(EXTRA_FLAGS) $(LDFLAGS) $^ $(CORE_LIBS) -o $@

# A separate module, so that only the Jupyter kernel loads ZeroMQ.
$(JUPYTER): $(call objects,$(JUPYTER_SOURCES))
	@mkdir -p $(@D)
	@$(CC) -shared -pthread -Wl,-z,nodelete $(EXTRA_FLAGS) $(LDFLAGS) $^ $(ZMQ_LIBS) $(SODIUM_LIBS) -o $@

# A separate module, so that only indexing and searching load SQLite.
$(SQLITE): $(call objects,$(SQLITE_SOURCES) $(SQLITE_SHARED_SOURCES))
	@mkdir -p $(@D)
	@$(CC) -shared -fopenmp $(EXTRA_FLAGS) $(LDFLAGS) $^ $(SQLITE_LIBS) $(XXHASH_LIBS) $(UTF8PROC_LIBS) -o $@

# The core loads this module for the first file that needs it.
$(call objects,$(LIBAV_SOURCES)): LANGUAGE_FLAGS += $(LIBAV_CFLAGS)
$(LIBAV): $(call objects,$(LIBAV_SOURCES) $(LIBAV_SHARED_SOURCES))
	@mkdir -p $(@D)
	@$(CC) -shared -pthread $(EXTRA_FLAGS) $(LDFLAGS) $^ $(LIBAV_LIBS) $(UTF8PROC_LIBS) -lm -o $@

# Only `listen --osc` loads this module.
$(call objects,$(OSC_SOURCES)): LANGUAGE_FLAGS += $(OSC_CFLAGS)
$(OSC): $(call objects,$(OSC_SOURCES))
	@mkdir -p $(@D)
	@$(CC) -shared $(EXTRA_FLAGS) $(LDFLAGS) $^ $(OSC_LIBS) -o $@

# -E and -lm: if Lua is a static library, the modules take its symbols from the program.
$(BUILD)/bin/affetto: $(call objects,$(HOST_SOURCES))
	@mkdir -p $(@D)
	@$(CC) -Wl,-E $(EXTRA_FLAGS) $(LDFLAGS) $^ $(LUA_LIBS) $(READLINE_LIBS) -lm -o $@

$(PROGRAM): | $(BUILD)/bin/affetto
	@ln -sf bin/affetto $@

$(BUILD)/share/lua/5.4:
	@mkdir -p $(@D)
	@ln -sfnr lua $@

$(BYTECODE): $(LUA_MODULES) scripts/compile_bytecode.lua | $(PROGRAM) $(CORE) $(BUILD)/share/lua/5.4
	@rm -rf $@
	@$(PROGRAM) run scripts/compile_bytecode.lua $@ $(LUA_MODULES)

demo: all
	@$(PROGRAM) run scripts/demo.lua $(BUILD)/demo

# TEST passes options to busted: make test TEST="tests/array_spec.lua --filter slices"
test: all
	@$(PROGRAM) run tests/run.lua $(TEST)

# LeakSanitizer misreads glibc's dynamic thread-local storage, and crashes once libav is loaded.
sanitize: export ASAN_OPTIONS = intercept_tls_get_addr=0
sanitize:
	@+$(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitize TEST="--exclude-tags=slow $(TEST)" \
	  EXTRA_FLAGS="-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all"

$(TOOLS)/lint:
	scripts/conda-env $@ lua-language-server=3.17 ruff

# conda-forge's StyLua cannot parse Lua 5.4, so this is its makers' build.
$(STYLUA):
	npm install --silent --no-audit --no-fund --prefix $(TOOLS)/stylua @johnnymorganz/stylua-bin@2.5.2

$(TOOLS)/peers:
	scripts/conda-env $@ python=3.12 librosa scikit-learn pytorch-cpu pandas statsmodels safetensors \
	  matplotlib-base

lint: $(TOOLS)/lint $(STYLUA)
	@clang-format --dry-run --Werror $(C_FILES)
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P$$(nproc) -I{} clang-tidy --quiet {} -- $(LANGUAGE_FLAGS) 2>/dev/null
	$(STYLUA) --check $(LUA_DIRECTORIES)
	luacheck --quiet $(LUA_DIRECTORIES) rockspec/*.rockspec
	$(TOOLS)/lint/bin/lua-language-server --check . --checklevel=Warning --logpath=$(BUILD)/types
	$(TOOLS)/lint/bin/ruff check --no-cache scripts tests
	$(TOOLS)/lint/bin/ruff format --no-cache --check scripts tests
	shellcheck .ci/run scripts/setup scripts/conda-env scripts/fuzz scripts/races \
	  scripts/rename-dispatchers

format: $(TOOLS)/lint $(STYLUA)
	@clang-format -i $(C_FILES)
	$(STYLUA) $(LUA_DIRECTORIES)
	$(TOOLS)/lint/bin/ruff format --no-cache scripts tests

reference: all
	@$(PROGRAM) run scripts/reference.lua docs/reference.md

# BENCH selects suites or jobs by name: make bench CORPORA=~/corpora BENCH="coders features/mel"
bench: all $(TOOLS)/peers
	@scripts/setup python3-aubio ffmpeg
	@$(PROGRAM) run scripts/bench/run.lua --python $(TOOLS)/peers/bin/python \
	  $(if $(CORPORA),--corpora $(CORPORA)) $(BENCH)

# Everything under lua/ is needed: the models, and the *.d.lua files that `help` reads.
install: all
	install -D $(BUILD)/bin/affetto "$(DESTDIR)$(BINDIR)/affetto"
	install -Dt "$(DESTDIR)$(LIBDIR)/affetto" $(MODULES)
	$(if $(BYTECODE),install -Dm644 -t "$(DESTDIR)$(LIBDIR)/affetto/bytecode" $(BYTECODE)/*.luac)
	cd lua && find affetto -type f -exec install -Dm644 {} "$(DESTDIR)$(abspath $(LUADIR))/{}" \;

# A rockspec that installs from a repository: make rockspec URL=git+https://...
URL ?= git+file://$(CURDIR)
rockspec:
	mkdir -p $(BUILD)
	sed 's|^source = .*|source = { url = "$(URL)" }|' rockspec/$(ROCKSPEC) >$(BUILD)/$(ROCKSPEC)

# A source rock of that repository's last commit.
rock: rockspec
	cd $(BUILD) && luarocks --lua-version 5.4 pack $(ROCKSPEC)

uninstall:
	rm -rf "$(DESTDIR)$(BINDIR)/affetto" "$(DESTDIR)$(LIBDIR)/affetto" "$(DESTDIR)$(LUADIR)/affetto"

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/objects/*/*.d $(BUILD)/objects/*/*/*.d)
