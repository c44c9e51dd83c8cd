# Defines NAME_CFLAGS and NAME_LIBS for each C library. docs/install.md describes the overrides.
PKG_CONFIG ?= pkg-config

CORE_LIBRARIES = SNDFILE MPG123 FLAC SOXR FFTW OPENBLAS LAPACKE GSL SVM CSV XXHASH UTF8PROC YAJL
REQUIRED_LIBRARIES = LUA READLINE $(CORE_LIBRARIES) ZMQ SODIUM SQLITE

# Each row has a header, the pkg-config packages and the linker names. Alternatives are separated by
# `|`, in order of preference. Fedora's threaded OpenBLAS is openblasp, and its openblas is serial.
library.CSV      = csv.h                  libcsv                    csv
library.FFTW     = fftw3.h                fftw3f                    fftw3f
library.FLAC     = FLAC/stream_decoder.h  flac                      FLAC
library.GSL      = gsl/gsl_cdf.h          gsl                       gsl
library.LAPACKE  = lapacke.h              lapacke                   lapacke
library.LUA      = lauxlib.h              lua5.4|lua-5.4|lua54|lua  lua5.4|lua-5.4|lua54|lua
library.MPG123   = mpg123.h               libmpg123                 mpg123
library.OPENBLAS = base/openblas.h        openblas                  openblasp|openblas
library.READLINE = readline/history.h     readline                  readline
library.SNDFILE  = sndfile.h              sndfile                   sndfile
library.SODIUM   = sodium.h               libsodium                 sodium
library.SOXR     = soxr.h                 soxr                      soxr
library.SQLITE   = sqlite3.h              sqlite3                   sqlite3
library.SVM      = learn/libsvm.h         libsvm                    svm
library.UTF8PROC = utf8proc.h             libutf8proc               utf8proc
library.XXHASH   = xxhash.h               libxxhash                 xxhash
library.YAJL     = yajl/yajl_parse.h      yajl                      yajl
library.ZMQ      = zmq.h                  libzmq                    zmq

# The parameter of each function is a library's NAME, unless its comment says otherwise.
get_header = $(word 1,$(library.$(1)))
get_packages = $(subst |, ,$(word 2,$(library.$(1))))
get_linker_names = $(subst |, ,$(word 3,$(library.$(1))))

# The output of pkg-config's option $(2) for the first package that is installed.
query_pkg_config = $(shell for package in $(call get_packages,$(1)); do \
  $(PKG_CONFIG) $(2) $$package 2>/dev/null && break; done)

# LuaRocks passes a directory for every library. An -L option for a system directory would take
# precedence over the directories of the libraries that follow it, so these are left out.
SYSTEM_LIBDIRS = /lib /lib64 /lib/%-linux-gnu /usr/lib /usr/lib64 /usr/lib/%-linux-gnu
get_prefix_directories = $(if $($(1)_DIR),$(wildcard $(addprefix $($(1)_DIR)/,$(2))))
get_incdirs = $(abspath $(or $($(1)_INCDIR),$(call get_prefix_directories,$(1),include)))
get_libdirs = $(filter-out $(SYSTEM_LIBDIRS),\
  $(abspath $(or $($(1)_LIBDIR),$(call get_prefix_directories,$(1),lib64 lib))))

# The paths of the file $(2). -print-file-name prints its argument unchanged if there is no such file.
find_in_libdirs = $(wildcard $(addsuffix /$(2),$(call get_libdirs,$(1))))
find_in_compiler_path = $(filter-out $(2),$(shell $(CC) -print-file-name=$(2)))
# The linker names for which the function $(2) finds a library.
filter_linker_names = $(foreach name,$(call get_linker_names,$(1)),\
  $(if $(or $(call $(2),$(1),lib$(name).so),$(call $(2),$(1),lib$(name).a)),$(name)))
# If no file exists, this is the last alternative, for which the linker reports the error.
find_linker_name = $(firstword $(call filter_linker_names,$(1),find_in_libdirs) \
  $(call filter_linker_names,$(1),find_in_compiler_path) $(lastword $(call get_linker_names,$(1))))

format_libdir_flags = $(foreach directory,$(call get_libdirs,$(1)),-L$(directory) -Wl,-rpath,$(directory))
find_cflags = $(addprefix -I,$(call get_incdirs,$(1))) $(call query_pkg_config,$(1),--cflags)
find_libs = $(or $(if $(call get_libdirs,$(1)),,$(call query_pkg_config,$(1),--libs)),\
  $(call format_libdir_flags,$(1)) -l$(call find_linker_name,$(1)))

# GSL's reference CBLAS must not replace OpenBLAS.
GSL_LIBS ?= $(filter-out -lgslcblas,$(call find_libs,GSL))
# pkg-config may name the serial build.
OPENBLAS_LIBS ?= $(patsubst -lopenblas,-l$(call find_linker_name,OPENBLAS),$(call find_libs,OPENBLAS))
$(foreach name,$(REQUIRED_LIBRARIES),\
  $(eval $(name)_CFLAGS ?= $$(call find_cflags,$(name)))\
  $(eval $(name)_LIBS ?= $$(call find_libs,$(name))))

# An optional library is omitted if its NAME_LIBS is empty.
LIBAV_PACKAGES = 'libavformat >= 59.27' libavcodec libavutil
LIBAV_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags $(LIBAV_PACKAGES) 2>/dev/null)
LIBAV_LIBS ?= $(shell $(PKG_CONFIG) --libs $(LIBAV_PACKAGES) 2>/dev/null)
OSC_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags liblo 2>/dev/null)
OSC_LIBS ?= $(shell $(PKG_CONFIG) --libs liblo 2>/dev/null)

# Links an empty program against one library, so that a missing library stops the build at the start.
LIBRARY_CHECKS = $(addprefix $(BUILD)/libraries/,$(REQUIRED_LIBRARIES))
$(LIBRARY_CHECKS): $(BUILD)/libraries/%:
	@mkdir -p $(@D)
	@printf '#include <%s>\nint main(void) { return 0; }\n' $(call get_header,$*) | \
	  $(CC) -Icsrc $($*_CFLAGS) $(CFLAGS) -x c - -x none $(LDFLAGS) $($*_LIBS) -o $@ || { \
	  echo "Cannot compile and link against the library $* ($(strip $($*_LIBS)))."; \
	  echo "Install it (on Debian: make setup), or set $*_DIR to its prefix. See docs/install.md."; \
	  exit 1; } >&2
