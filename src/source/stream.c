#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "source/input.h"
#include "util/system.h"

enum { PACKED_BYTES = 1 << 16, GZIP_ONLY = 16 + MAX_WBITS };

typedef enum { PLAIN, GZIP, ZSTD } container;

struct vv_stream {
    const char *name;
    int fd;
    uint64_t size, offset; /* of the stored bytes; those before `offset` have been read */
    container container;
    vv_buf packed;
    size_t packed_used;
    bool inside;    /* a gzip member or zstd frame has begun and not ended */
    bool ended_one; /* so bytes that begin no other are trailing garbage */
    z_stream gzip;
    ZSTD_DCtx *zstd;
};

/* Two bytes are enough to know zstd data that is cut off inside its magic number. */
static container container_of(const unsigned char *magic, size_t len) {
    const uint32_t zstd_magic = ZSTD_MAGICNUMBER;
    uint32_t word = 0;
    memcpy(&word, magic, sizeof word);
    if (magic[0] == 0x1f && magic[1] == 0x8b)
        return GZIP;
    if ((len >= 2 && memcmp(magic, &zstd_magic, len) == 0) ||
        (word & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
        return ZSTD;
    return PLAIN;
}

static varve_status start(vv_stream *stream, varve_error *err) {
    unsigned char magic[4] = {0};
    size_t len = VV_MIN(sizeof magic, stream->size);
    VV_CHECK(vv_stream_read_at(stream, magic, len, 0, err));
    container found = container_of(magic, len);
    if (found == ZSTD)
        stream->zstd = ZSTD_createDCtx();
    if ((found == ZSTD && !stream->zstd) ||
        (found == GZIP && inflateInit2(&stream->gzip, GZIP_ONLY) != Z_OK))
        return vv_fail(err, VARVE_ENOMEM, "out of memory opening %s", stream->name);
    stream->container = found;
    return VARVE_OK;
}

varve_status vv_stream_open(const vv_input *input, vv_stream **out, varve_error *err) {
    *out = NULL;
    int fd = open(input->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return vv_fail_errno(err, errno, "opening %s", input->name);
    vv_stream *stream = vv_alloc(1, sizeof *stream);
    *stream = (vv_stream){.name = input->name, .fd = fd, .size = input->size};
    varve_status status = start(stream, err);
    if (status)
        vv_stream_close(stream);
    else
        *out = stream;
    return status;
}

varve_status vv_stream_read_at(const vv_stream *stream, void *bytes, size_t len, uint64_t offset,
                               varve_error *err) {
    int code = vv_pread_all(stream->fd, bytes, len, offset);
    if (!code)
        return VARVE_OK;
    struct stat now;
    if (fstat(stream->fd, &now) == 0 && (uint64_t)now.st_size < stream->size)
        return vv_fail(err, VARVE_EREFUSED,
                       "%s shrank while it was being read; run again once it is complete",
                       stream->name);
    return vv_fail_errno(err, code, "reading %s", stream->name);
}

static varve_status read_stored(vv_stream *stream, void *bytes, size_t capacity, size_t *len,
                                varve_error *err) {
    *len = (size_t)VV_MIN(capacity, stream->size - stream->offset);
    VV_CHECK(vv_stream_read_at(stream, bytes, *len, stream->offset, err));
    stream->offset += *len;
    return VARVE_OK;
}

static const char *container_name(const vv_stream *stream) {
    return stream->container == GZIP ? "gzip" : "zstd";
}

static varve_status refuse_damage(const vv_stream *stream, bool at_start, const char *cause,
                                  varve_error *err) {
    if (at_start && stream->ended_one)
        return vv_fail(err, VARVE_EREFUSED, "%s: other bytes follow the end of its %s data",
                       stream->name, container_name(stream));
    return vv_fail(err, VARVE_EREFUSED, "%s: its %s data is damaged (%s)", stream->name,
                   container_name(stream), cause);
}

static varve_status gzip_step(vv_stream *stream, ZSTD_outBuffer *out, varve_error *err) {
    z_stream *z = &stream->gzip;
    z->next_in = (Bytef *)stream->packed.data + stream->packed_used;
    z->avail_in = (uInt)(stream->packed.len - stream->packed_used);
    z->next_out = (Bytef *)out->dst + out->pos;
    z->avail_out = (uInt)VV_MIN(out->size - out->pos, (size_t)1 << 30);
    if (!stream->inside && *z->next_in != 0x1f)
        return refuse_damage(stream, true, "no header", err);
    int result = inflate(z, Z_NO_FLUSH);
    stream->packed_used = stream->packed.len - z->avail_in;
    out->pos = (size_t)(z->next_out - (Bytef *)out->dst);
    stream->inside = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        result = inflateReset(z);
    if (result == Z_OK || result == Z_BUF_ERROR)
        return VARVE_OK;
    return refuse_damage(stream, false, z->msg ? z->msg : zError(result), err);
}

static varve_status zstd_step(vv_stream *stream, ZSTD_outBuffer *out, varve_error *err) {
    ZSTD_inBuffer in = {stream->packed.data, stream->packed.len, stream->packed_used};
    size_t result = ZSTD_decompressStream(stream->zstd, out, &in);
    stream->packed_used = in.pos;
    stream->inside = result != 0;
    if (!ZSTD_isError(result))
        return VARVE_OK;
    ZSTD_ErrorCode code = ZSTD_getErrorCode(result);
    if (code == ZSTD_error_frameParameter_windowTooLarge)
        return vv_fail(err, VARVE_EREFUSED,
                       "%s: its zstd window is larger than 128 MB; decompress it first",
                       stream->name);
    return refuse_damage(stream, code == ZSTD_error_prefix_unknown, ZSTD_getErrorName(result), err);
}

varve_status vv_stream_read(vv_stream *stream, void *bytes, size_t capacity, size_t *len,
                            varve_error *err) {
    if (stream->container == PLAIN)
        return read_stored(stream, bytes, capacity, len, err);
    ZSTD_outBuffer out = {bytes, capacity, 0};
    while (out.pos < capacity) {
        if (stream->packed_used == stream->packed.len) {
            stream->packed_used = stream->packed.len = 0;
            char *packed = vv_buf_reserve(&stream->packed, PACKED_BYTES);
            VV_CHECK(read_stored(stream, packed, PACKED_BYTES, &stream->packed.len, err));
        }
        bool drained = stream->packed.len == 0;
        if (drained && !stream->inside)
            break;
        size_t before = out.pos;
        VV_CHECK((stream->container == GZIP ? gzip_step : zstd_step)(stream, &out, err));
        stream->ended_one |= !stream->inside;
        if (drained && stream->inside && out.pos == before)
            return vv_fail(err, VARVE_EREFUSED, "%s is cut off: its %s data ends early",
                           stream->name, container_name(stream));
    }
    *len = out.pos;
    return VARVE_OK;
}

uint64_t vv_stream_offset(const vv_stream *stream) {
    return stream->offset - (stream->packed.len - stream->packed_used);
}

bool vv_stream_compressed(const vv_stream *stream) {
    return stream->container != PLAIN;
}

void vv_stream_close(vv_stream *stream) {
    if (!stream)
        return;
    if (stream->container == GZIP)
        inflateEnd(&stream->gzip);
    ZSTD_freeDCtx(stream->zstd);
    vv_buf_clear(&stream->packed);
    close(stream->fd);
    free(stream);
}
