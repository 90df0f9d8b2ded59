/* A segment holds consecutive packed rows until it is known which of them are to be written. */
#pragma once

#include "util/hash.h"
#include "util/spill.h"

typedef struct {
    vv_str row;
    uint64_t line;
    vv_print print;
} vv_held;

typedef struct {
    vv_blob blob; /* each record's line, fingerprint and row; then where each one starts */
    uint32_t count;
    uint64_t first; /* the number of its first record among all segments' */
} vv_segment;

/* Zero is empty. */
typedef struct {
    vv_buf records, starts;
    uint32_t count;
} vv_segment_builder;

enum { VV_HELD_HEADER = sizeof(uint64_t) + sizeof(vv_print) };

static inline void vv_segment_add(vv_segment_builder *builder, const vv_held *held) {
    uint32_t start = (uint32_t)builder->records.len;
    vv_buf_add(&builder->starts, &start, sizeof start);
    vv_buf_add(&builder->records, &held->line, sizeof held->line);
    vv_buf_add(&builder->records, &held->print, sizeof held->print);
    vv_buf_add(&builder->records, held->row.data, held->row.len);
    builder->count++;
}

static inline bool vv_segment_full(const vv_segment_builder *builder) {
    return builder->records.len >= VV_MB;
}

/* Sets the segment's blob and count, and empties the builder. */
VV_MUST_USE varve_status vv_segment_seal(vv_segment_builder *builder, vv_spill *spill,
                                         unsigned worker, vv_segment *out, varve_error *err);
void vv_segment_builder_clear(vv_segment_builder *builder);

/* `bytes` is from vv_blob_view. */
vv_held vv_segment_at(const vv_segment *segment, const char *bytes, uint32_t index);
/* Reads one record alone, into `scratch`. */
VV_MUST_USE varve_status vv_segment_read(const vv_segment *segment, uint32_t index, vv_buf *scratch,
                                         vv_held *out, varve_error *err);
