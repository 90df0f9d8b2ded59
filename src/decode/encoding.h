/* Turns text in the encodings that people save into UTF-8, a piece at a time. */
#pragma once

#include "util/buf.h"

typedef enum {
    VV_ASCII, /* so far: the first other byte decides between the next two */
    VV_UTF8,
    VV_WINDOWS_1252,
    VV_UTF16LE,
    VV_UTF16BE,
} vv_encoding;

/* As --encoding spells it; NULL for VV_ASCII. */
const char *vv_encoding_name(vv_encoding encoding);

/* The encoding that an input's first bytes show, and the length of the byte-order marks among them.
 * A mark outweighs `named` (as --encoding spells it, or NULL), which outweighs all else. */
vv_encoding vv_encoding_sniff(vv_str start, const char *named, size_t *mark_len);

bool vv_is_ascii(vv_str text);

typedef struct {
    vv_encoding encoding;
    bool declared;  /* the five bytes that Windows-1252 leaves out are then controls, not damage */
    vv_buf pending; /* the start of a character that the last piece cut */
} vv_transcoder;

/* Whether the next piece is its own UTF-8, and so need not go through vv_transcode. */
static inline bool vv_transcoder_passes(const vv_transcoder *transcoder, bool ascii) {
    vv_encoding encoding = transcoder->encoding;
    return !transcoder->pending.len &&
           (encoding == VV_UTF8 || (ascii && encoding != VV_UTF16LE && encoding != VV_UTF16BE));
}

/* Appends the piece to `out`; damage becomes invalid UTF-8. Where Windows-1252 text holds what is
 * far more likely UTF-8, returns the first such place in `out`, and otherwise SIZE_MAX. After the
 * last piece, only half a UTF-16 unit can still be pending. */
size_t vv_transcode(vv_transcoder *transcoder, vv_str piece, bool last, vv_buf *out);
void vv_transcoder_clear(vv_transcoder *transcoder);
