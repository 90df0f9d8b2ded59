/* What a reader's rows come from. */
#pragma once

#include "sql/engine.h"
#include "sql/read.h"

/* Some of a chunk's rows. */
typedef struct {
    duckdb_data_chunk chunk; /* NULL at the end */
    size_t count;
    bool picked; /* they are those of `picks`, rather than all */
    uint16_t picks[VV_VECTOR_ROWS];
} vv_picked;

typedef struct {
    void *self;
    const vv_field *schema;
    const char *name; /* for messages */
    varve_status blame;
    /* Replaces what `out` holds. One thread at a time, and never after the end or a failure. */
    varve_status (*fetch)(void *self, vv_picked *out, varve_error *err);
    void (*close)(void *self);
} vv_picked_source;

/* The reader owns `source->self`. */
vv_reader *vv_reader_new(const vv_picked_source *source);
/* Replaces `out` with the whole of the session's next chunk. */
VV_MUST_USE varve_status vv_picked_fetch(vv_picked *out, vv_session *session, varve_error *err);
void vv_picked_clear(vv_picked *chunk);
