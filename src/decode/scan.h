/* Reads a text input as UTF-8 and hands its records, a chunk at a time, to worker threads.
 *
 * A byte-order mark is removed and other encodings are transcoded. Nothing is validated: damaged
 * text arrives as invalid UTF-8, which is for the decoder to find in the records that it parses. */
#pragma once

#include "decode/decode.h"

/* Consecutive records: the bytes of each, and the line on which it starts. */
typedef struct {
    vv_str *records;
    uint64_t *lines;
    size_t count, capacity;
} vv_chunk;

void vv_chunk_grow(vv_chunk *chunk);

static inline void vv_chunk_add(vv_chunk *chunk, vv_str record, uint64_t line) {
    if (__builtin_expect(chunk->count == chunk->capacity, 0))
        vv_chunk_grow(chunk);
    chunk->records[chunk->count] = record;
    chunk->lines[chunk->count++] = line;
}

static inline void vv_chunk_clear(vv_chunk *chunk) {
    free(chunk->records);
    free(chunk->lines);
    *chunk = (vv_chunk){0};
}

/* Readable bytes, of any value, that follow the text given to a splitter, and so every record. */
enum { VV_SCAN_PADDING = 64 };

/* One step of splitting. The text may end anywhere, even inside a character. */
typedef struct {
    vv_str text;     /* what the step before left unused, then new bytes (perhaps none) */
    size_t seen;     /* the length of that unused part, where a splitter with state resumes */
    bool last;       /* the input ends with `text`: use all of it, or refuse */
    uint64_t line;   /* in: the line of text[0], from 1. Out: the line of text[used] */
    size_t used;     /* out: all before it is in `chunk`, or belongs to no record */
    vv_chunk *chunk; /* empty at first; takes the records that end in `text` */
} vv_split;

typedef struct {
    void *self;
    /* Steps run one at a time, in the order of the input, so state in `self` needs no lock. This is
     * the serial part of a scan. A failure's message gains the input's name: start it "line N". */
    varve_status (*split)(void *self, vv_split *step, varve_error *err);
    /* Runs on several workers at once, each numbered below config->threads (or 0), between the
     * sink's `begin` and `end`. The chunk may be empty. A failure is returned as it is. */
    varve_status (*take)(void *self, unsigned worker, const vv_chunk *chunk, varve_error *err);
} vv_scanner;

/* Scans the whole input and advances decoding->next_chunk. The caller opens the sink first. Refuses
 * a record longer than VV_MAX_RECORD. Of several failures, reports the earliest in the input. */
VV_MUST_USE varve_status vv_scan(vv_decoding *decoding, const vv_scanner *scanner,
                                 varve_error *err);

/* Replaces `head` with the start of the text that vv_scan would split: at least `wanted` bytes, or
 * all of it, followed by zeros as padding. `*whole` is true if the input is known to end there. */
VV_MUST_USE varve_status vv_scan_head(vv_decoding *decoding, size_t wanted, vv_buf *head,
                                      bool *whole, varve_error *err);
