/* The records of one run, which may be read several times, and what they show of their source. */
#pragma once

#include "change/columns.h"
#include "decode/record.h"

typedef struct {
    const char *name;
    bool partial; /* a column that a record lacks keeps its stored value */
    bool from_dump;
    bool has_position;
    vv_str position; /* in the source's log, of a dump */
} vv_feed_input;

typedef struct {
    void *self;
    varve_status (*read)(void *self, const vv_sink *sink, varve_error *err);
    const vv_feed_input *inputs;
    size_t input_count;
    uint64_t bytes; /* what the sink's progress adds up to */
} vv_feed;

/* The names that records have shown. Start it with VV_SIGHTINGS_INIT; any thread may add. */
typedef struct {
    pthread_mutex_t lock;
    vv_arena arena;
    VV_VEC(const char *) columns; /* as the input spells them */
    vv_name_map by_name;          /* as the table does */
    VV_VEC(const char *) tables;
    bool mixed; /* there are several source tables; read it atomically */
} vv_sightings;
#define VV_SIGHTINGS_INIT                                                                          \
    { .lock = PTHREAD_MUTEX_INITIALIZER }

void vv_sight_layout(vv_sightings *seen, const vv_columns *columns, const vv_layout *layout);
bool vv_sighted(const vv_sightings *seen, const vv_columns *columns, const char *name);
static inline vv_names vv_sighted_columns(const vv_sightings *seen) {
    return (vv_names){seen->columns.items, seen->columns.count};
}

/* Returns whether the record is worth reading: none is once the feed has proved to be mixed. `last`
 * is the calling worker's, and starts as NULL. */
bool vv_sight_table(vv_sightings *seen, const vv_record *record, const char **last);
/* Refuses a feed that names several source tables, or another one than those before it did.
 * Otherwise notes the table in the settings. */
VV_MUST_USE varve_status vv_check_tables(const vv_sightings *seen, vv_columns *columns,
                                         varve_error *err);
void vv_sightings_clear(vv_sightings *seen);

/* The layout's names, in `arena`. */
vv_names vv_layout_names(const vv_layout *layout, vv_arena *arena);
/* The first few, quoted, with commas between. */
const char *vv_names_shown(vv_names names, vv_arena *arena);
