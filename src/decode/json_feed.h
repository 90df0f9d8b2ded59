/* One record of a JSON feed of changes, down to its events: Kafka keys and wrappers, Kafka
 * Connect's schemas, then the envelope. */
#pragma once

#include "decode/decode.h"
#include "decode/envelope.h"
#include "decode/json_rows.h"

/* One worker's means. `arena` holds all that belongs to the current record. */
typedef struct {
    const vv_decode_config *config;
    const char *seen; /* the envelope that the input starts with: bare rows are then bad */
    vv_tape *tape;
    vv_arena arena;
    vv_json_schemas schemas;
    vv_buf position;
} vv_json_feed;

typedef struct {
    vv_message message;
    const char *envelope; /* NULL if its one event is a bare row */
    vv_row_context context;
    const char *topic; /* stands in for the table that a tombstone does not name; may be empty */
} vv_feed_item;

/* Reads one value. Fails as vv_json_parse does. */
VV_MUST_USE varve_status vv_json_feed_read(vv_json_feed *feed, vv_str text, vv_feed_item *item,
                                           varve_error *err);
/* Reads two values as a Kafka key and its message. VARVE_ENOTFOUND if that is not what they are. */
VV_MUST_USE varve_status vv_json_feed_read_pair(vv_json_feed *feed, vv_str key, vv_str value,
                                                vv_feed_item *item, varve_error *err);
