/* MP3 through libmpg123 itself: libsndfile silently truncates some files, and writes to stderr. */
#include "io/decoder.h"
#include "io/tag_blocks.h"
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The search for a frame gives up after this many bytes. Cover art is rarely a tenth of it. */
enum { MAX_GAP_BYTES = 1 << 24 };
/* Other compressed data holds shorter runs of valid frames by chance. */
static const double MIN_STREAM_SECONDS = 1;
enum { VBRI_OFFSET = 36, VBRI_FRAME_COUNT_OFFSET = 14 };

typedef struct {
    mpg123_handle *handle;
    FILE *file;
    const af_audio_info *info;
    bool has_frame;
    int layer;
    off_t frame_end, frame_bytes, lost_bytes;
    double seconds;
} mp3_state;

static ssize_t read_bytes(void *file, void *buffer, size_t size) {
    size_t count = fread_unlocked(buffer, 1, size, file);
    return ferror_unlocked(file) ? -1 : (ssize_t)count;
}

static off_t seek_bytes(void *file, off_t offset, int whence) {
    return fseeko(file, offset, whence) == 0 ? ftello(file) : -1;
}

static void delete_handle(void *handle) { mpg123_delete(handle); }

static bool report_library_error(mpg123_handle *handle, af_error *err) {
    return af_fail(err, "libmpg123: %s", mpg123_strerror(handle));
}

/* Tags follow the last frame, and lie between frames where two files were concatenated. */
static bool is_tag_at(FILE *file, off_t offset) {
    return af_is_tag_at((af_file_range){fileno(file), 0, INT64_MAX}, offset);
}

/* Pictures and damage hold sync words by chance; a real frame has a matching header after it. */
static bool is_followed_by_frame(FILE *file, off_t start, int size) {
    unsigned char header[3], next_header[3];
    return pread(fileno(file), header, 3, start) == 3 &&
           pread(fileno(file), next_header, 3, start + size) == 3 && next_header[0] == 0xff &&
           (header[1] ^ next_header[1]) <= 1 && ((header[2] ^ next_header[2]) & 0x0c) == 0;
}

static double estimate_seconds(const mp3_state *mp3, off_t bytes) {
    return mp3->seconds * (double)bytes / (double)mp3->frame_bytes;
}

/* libmpg123 skips damage silently, so count the bytes that lie between frames. */
static bool record_frame(mp3_state *mp3, off_t start, const struct mpg123_frameinfo *frame,
                         af_error *err) {
    if (mp3->frame_bytes && start > mp3->frame_end && !is_tag_at(mp3->file, mp3->frame_end))
        mp3->lost_bytes += start - mp3->frame_end;
    mp3->frame_end = start + frame->framesize;
    mp3->layer = frame->layer;
    mp3->frame_bytes += frame->framesize;
    mp3->seconds += mpg123_tpf(mp3->handle);
    double lost_seconds = estimate_seconds(mp3, mp3->lost_bytes);
    if (lost_seconds > AF_MAX_LOST_SECONDS)
        return af_fail(err, "damaged: at least %.1f s cannot be read, near %.1f s", lost_seconds,
                       mp3->seconds);
    if (mp3->info->rate && frame->rate != mp3->info->rate)
        return af_fail_rate_change(mp3->info->rate, (int)frame->rate, mp3->seconds, err);
    return true;
}

/* Without a declared length, trailing bytes are the only evidence of a damaged end. */
static bool check_tail(const mp3_state *mp3, af_error *err) {
    struct stat status;
    if (!mp3->frame_bytes || mp3->info->seconds > 0 || is_tag_at(mp3->file, mp3->frame_end) ||
        fstat(fileno(mp3->file), &status) != 0)
        return true;
    return af_check_tail(mp3->seconds, estimate_seconds(mp3, status.st_size - mp3->frame_end), err);
}

/* Leaves has_frame false at the end of the file. */
static bool find_frame(mp3_state *mp3, af_error *err) {
    for (;;) {
        int status = mpg123_framebyframe_next(mp3->handle);
        mp3->has_frame = status == MPG123_OK || status == MPG123_NEW_FORMAT;
        if (!mp3->has_frame && (status == MPG123_DONE || feof(mp3->file)))
            return check_tail(mp3, err);
        struct mpg123_frameinfo frame;
        if (!mp3->has_frame || mpg123_info(mp3->handle, &frame) != MPG123_OK) break;
        off_t start = mpg123_framepos(mp3->handle);
        bool is_contiguous = start == mp3->frame_end && frame.layer == mp3->layer;
        if (is_contiguous || is_followed_by_frame(mp3->file, start, frame.framesize))
            return record_frame(mp3, start, &frame, err);
        if (start - mp3->frame_end > MAX_GAP_BYTES) break;
    }
    return af_fail(err, "damaged: nothing after %.1f s can be read", mp3->seconds);
}

static bool mp3_read(void *state, const float **frames, size_t *count, af_error *err) {
    mp3_state *mp3 = state;
    unsigned char *audio = NULL;
    size_t bytes = 0;
    while (bytes == 0) { /* The encoder's delay may consume a whole frame. */
        if (!mp3->has_frame && !find_frame(mp3, err)) return false;
        if (!mp3->has_frame) break;
        mp3->has_frame = false;
        if (mpg123_framebyframe_decode(mp3->handle, NULL, &audio, &bytes) != MPG123_OK)
            return af_fail(err, "damaged after %.1f s", mp3->seconds);
    }
    *frames = (const float *)audio;
    *count = bytes / sizeof(float) / (size_t)mp3->info->channels;
    return true;
}

static bool mp3_measure(void *state, double *seconds, af_error *err) {
    mp3_state *mp3 = state;
    while (mp3->has_frame)
        if (!find_frame(mp3, err)) return false;
    /* Whole frames include the encoder's delay and padding; a header's length does not. */
    double padding = mp3->seconds - mp3->info->seconds;
    bool padded = mp3->info->seconds > 0 && padding > 0 && padding < 4 * mpg123_tpf(mp3->handle);
    *seconds = padded ? mp3->info->seconds : mp3->seconds;
    return true;
}

/* The duration that Fraunhofer's VBRI header declares, or 0. libmpg123 reads only Xing headers. */
static double read_vbri_seconds(const mp3_state *mp3) {
    const af_file_range frame = {fileno(mp3->file), mpg123_framepos(mp3->handle), mp3->frame_end};
    unsigned char frame_count[4];
    if (!af_has_signature(frame, frame.start + VBRI_OFFSET, "VBRI")) return 0;
    af_read_at(frame, frame.start + VBRI_OFFSET + VBRI_FRAME_COUNT_OFFSET, frame_count, 4);
    return (double)af_decode_unsigned(frame_count, 4, true) * mpg123_tpf(mp3->handle);
}

bool af_open_mp3(af_arena *arena, FILE *file, af_decoder *decoder, af_error *err) {
    mp3_state *mp3 = af_alloc(arena, 1, sizeof *mp3);
    if (!af_arena_ok(arena, err)) return false;
    mpg123_handle *handle = mpg123_new(NULL, NULL);
    if (!handle) return af_fail(err, "not enough memory");
    if (!af_arena_defer(arena, delete_handle, handle, err)) return false;
    *decoder = (af_decoder){.state = mp3, .read = mp3_read, .measure = mp3_measure};
    *mp3 = (mp3_state){.handle = handle, .file = file, .info = &decoder->info};

    const long flags = MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_GAPLESS;
    if (mpg123_param(handle, MPG123_ADD_FLAGS, flags, 0) != MPG123_OK ||
        mpg123_param(handle, MPG123_RESYNC_LIMIT, MAX_GAP_BYTES, 0) != MPG123_OK ||
        mpg123_replace_reader_handle(handle, read_bytes, seek_bytes, NULL) != MPG123_OK)
        return report_library_error(handle, err);
    rewind(file);
    if (mpg123_open_handle(handle, file) != MPG123_OK || !find_frame(mp3, err) || !mp3->has_frame)
        return af_fail(err, AF_NOT_AUDIO);

    long rate;
    int encoding;
    if (mpg123_getformat(handle, &rate, &decoder->info.channels, &encoding) != MPG123_OK)
        return report_library_error(handle, err);
    if (encoding != MPG123_ENC_FLOAT_32) return af_fail(err, "libmpg123 lacks float output");
    decoder->info.rate = (int)rate;
    /* A mono file may have been concatenated with a stereo one. */
    const int layout = decoder->info.channels == 1 ? MPG123_MONO : MPG123_STEREO;
    if (mpg123_format_none(handle) != MPG123_OK ||
        mpg123_format2(handle, 0, layout, encoding) != MPG123_OK)
        return report_library_error(handle, err);
    af_copy_id3v2_tags(handle, &decoder->info.tags);
    /* Without the file's size to estimate from, a length can only come from a Xing header. */
    mpg123_set_filesize(handle, -1);
    off_t declared_samples = mpg123_length(handle);
    decoder->info.seconds =
        declared_samples > 0 ? (double)declared_samples / (double)rate : read_vbri_seconds(mp3);
    return true;
}

bool af_contains_mp3_stream(FILE *file, off_t file_size) {
    AF_SCOPED af_arena arena = {0};
    af_decoder decoder = {0};
    af_error ignored_error;
    if (!af_open_mp3(&arena, file, &decoder, &ignored_error) || !decoder.state) return false;
    mp3_state *mp3 = decoder.state;
    while (mp3->has_frame && find_frame(mp3, &ignored_error))
        if (mp3->seconds >= MIN_STREAM_SECONDS) return true;
    return mp3->frame_bytes > file_size / 2;
}
