/* What Debezium's enveloped and flattened changes share. */
#pragma once

#include "decode/envelope.h"

/* Reads c, r, u, d or t. */
VV_MUST_USE bool vv_debezium_op(vv_str code, vv_op *op);
/* Reads the `source` object, which may be NULL. A position that cannot be read is VARVE_ECORRUPT;
 * the table is set even then. `read` says that the row comes from a snapshot of the source. */
VV_MUST_USE varve_status vv_debezium_source(const vv_value *source, bool read, vv_arena *arena,
                                            vv_provenance *from, varve_error *err);
/* Whether this is the placeholder for a value that the source did not send. */
bool vv_debezium_unavailable(const vv_value *value);

/* A change from MongoDB, whose documents are extended JSON inside strings. */
VV_MUST_USE varve_status vv_mongo_read(vv_message *message, vv_op op, varve_error *err);
/* Sets `row` to an object with the `_id` that the message's Kafka key holds, if it holds one. */
VV_MUST_USE varve_status vv_mongo_key(vv_message *message, const vv_value **row, varve_error *err);
