rockspec_format = "3.0"
package = "affetto"
version = "0.1.0-1"

-- `make rockspec URL=...` writes a copy that points at your clone, and `make rock` packs it.
source = { url = "git+file:///usr/local/src/affetto" }

description = {
  summary = "Predicts the emotions that listeners feel or perceive in music.",
  detailed = "Audio features, sparse coding, and regression of listeners' ratings with grouped cross-validation.",
  license = "GPL-3.0-or-later",
}

supported_platforms = { "linux" }

dependencies = {
  "lua >= 5.4, < 5.5",
  "argparse >= 0.7",
  "dkjson >= 2.5",
  "luafilesystem >= 1.8",
}

-- A header is omitted where its path varies between systems. The Makefile checks all of them.
-- libavformat, libavcodec and liblo are optional, so the Makefile finds them with pkg-config.
external_dependencies = {
  CSV = { header = "csv.h", library = "csv" },
  FFTW = { header = "fftw3.h", library = "fftw3f" },
  FLAC = { header = "FLAC/stream_decoder.h", library = "FLAC" },
  GSL = { header = "gsl/gsl_cdf.h", library = "gsl" },
  LAPACKE = { header = "lapacke.h", library = "lapacke" },
  MPG123 = { library = "mpg123" },
  OPENBLAS = { library = "openblas" },
  READLINE = { header = "readline/readline.h", library = "readline" },
  SNDFILE = { header = "sndfile.h", library = "sndfile" },
  SODIUM = { header = "sodium.h", library = "sodium" },
  SOXR = { header = "soxr.h", library = "soxr" },
  SQLITE = { header = "sqlite3.h", library = "sqlite3" },
  SVM = { library = "svm" },
  UTF8PROC = { header = "utf8proc.h", library = "utf8proc" },
  XXHASH = { header = "xxhash.h", library = "xxhash" },
  YAJL = { header = "yajl/yajl_parse.h", library = "yajl" },
  ZMQ = { header = "zmq.h", library = "zmq" },
}

build = {
  type = "make",
  variables = {
    BUILD = "build/rock",
    CFLAGS = "$(CFLAGS)",
    BINDIR = "$(BINDIR)",
    LIBDIR = "$(LIBDIR)",
    LUADIR = "$(LUADIR)",
    -- LuaRocks derives NAME_INCDIR and NAME_LIBDIR from NAME_DIR.
    CSV_INCDIR = "$(CSV_INCDIR)",
    CSV_LIBDIR = "$(CSV_LIBDIR)",
    FFTW_INCDIR = "$(FFTW_INCDIR)",
    FFTW_LIBDIR = "$(FFTW_LIBDIR)",
    FLAC_INCDIR = "$(FLAC_INCDIR)",
    FLAC_LIBDIR = "$(FLAC_LIBDIR)",
    GSL_INCDIR = "$(GSL_INCDIR)",
    GSL_LIBDIR = "$(GSL_LIBDIR)",
    LAPACKE_INCDIR = "$(LAPACKE_INCDIR)",
    LAPACKE_LIBDIR = "$(LAPACKE_LIBDIR)",
    LUA_DIR = "$(LUA_DIR)", -- LuaRocks usually leaves LUA_LIBDIR unset.
    LUA_INCDIR = "$(LUA_INCDIR)",
    MPG123_INCDIR = "$(MPG123_INCDIR)",
    MPG123_LIBDIR = "$(MPG123_LIBDIR)",
    OPENBLAS_INCDIR = "$(OPENBLAS_INCDIR)",
    OPENBLAS_LIBDIR = "$(OPENBLAS_LIBDIR)",
    READLINE_INCDIR = "$(READLINE_INCDIR)",
    READLINE_LIBDIR = "$(READLINE_LIBDIR)",
    SNDFILE_INCDIR = "$(SNDFILE_INCDIR)",
    SNDFILE_LIBDIR = "$(SNDFILE_LIBDIR)",
    SODIUM_INCDIR = "$(SODIUM_INCDIR)",
    SODIUM_LIBDIR = "$(SODIUM_LIBDIR)",
    SOXR_INCDIR = "$(SOXR_INCDIR)",
    SOXR_LIBDIR = "$(SOXR_LIBDIR)",
    SQLITE_INCDIR = "$(SQLITE_INCDIR)",
    SQLITE_LIBDIR = "$(SQLITE_LIBDIR)",
    SVM_INCDIR = "$(SVM_INCDIR)",
    SVM_LIBDIR = "$(SVM_LIBDIR)",
    UTF8PROC_INCDIR = "$(UTF8PROC_INCDIR)",
    UTF8PROC_LIBDIR = "$(UTF8PROC_LIBDIR)",
    XXHASH_INCDIR = "$(XXHASH_INCDIR)",
    XXHASH_LIBDIR = "$(XXHASH_LIBDIR)",
    YAJL_INCDIR = "$(YAJL_INCDIR)",
    YAJL_LIBDIR = "$(YAJL_LIBDIR)",
    ZMQ_INCDIR = "$(ZMQ_INCDIR)",
    ZMQ_LIBDIR = "$(ZMQ_LIBDIR)",
  },
  copy_directories = { "docs" },
}
