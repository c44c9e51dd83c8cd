#include "io/digest.h"
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

static af_digest format_hex(XXH128_hash_t hash) {
    af_digest digest;
    snprintf(digest.hex, sizeof digest.hex, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return digest;
}

af_digest af_digest_bytes(const void *bytes, size_t size) {
    return format_hex(XXH3_128bits(bytes, size));
}

bool af_read_and_digest(af_block_reader *read_block, FILE *file, void *bytes, size_t size,
                        af_digest *digest) {
    enum { BLOCK_BYTES = 1 << 17 };
    XXH3_state_t *state = XXH3_createState();
    if (!state) return false;
    XXH3_128bits_reset(state);
    bool ok = true;
    for (size_t offset = 0; ok && offset < size; offset += BLOCK_BYTES) {
        char *block = (char *)bytes + offset;
        const size_t block_size = size - offset < BLOCK_BYTES ? size - offset : BLOCK_BYTES;
        ok = read_block(block, block_size, file);
        if (ok) XXH3_128bits_update(state, block, block_size);
    }
    *digest = format_hex(XXH3_128bits_digest(state));
    XXH3_freeState(state);
    return ok;
}

bool af_digest_file(int descriptor, af_digest *digest, af_error *err) {
    XXH3_state_t *state = XXH3_createState();
    if (!state) return af_fail(err, "not enough memory");
    XXH3_128bits_reset(state);
    char buffer[1 << 16];
    ssize_t count;
    for (off_t offset = 0; (count = pread(descriptor, buffer, sizeof buffer, offset)) > 0;
         offset += count)
        XXH3_128bits_update(state, buffer, (size_t)count);
    bool ok = count == 0 || af_fail_errno(err, errno);
    *digest = format_hex(XXH3_128bits_digest(state));
    XXH3_freeState(state);
    return ok;
}
