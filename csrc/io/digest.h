/* 128-bit content digests (XXH3), for cache keys and checksums. */
#pragma once
#include "base/error.h"
#include <stddef.h>
#include <stdio.h>

typedef struct {
    char hex[33];
} af_digest;

af_digest af_digest_bytes(const void *bytes, size_t size);
/* Fills bytes [size] by calls of `read_block` on `file`, and digests each block while it is in the
 * processor's cache. Returns false if a call does, or if there is no memory. */
typedef bool af_block_reader(void *block, size_t size, FILE *file);
bool af_read_and_digest(af_block_reader *read_block, FILE *file, void *bytes, size_t size,
                        af_digest *digest);
/* Digests a whole open file without moving its position. */
bool af_digest_file(int descriptor, af_digest *digest, af_error *err);
