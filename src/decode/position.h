/* Places in a source's log, as bytes that compare by vv_str_compare.
 *
 * A place is a row of numbers, most significant first: each is a byte with its length, then its
 * big-endian bytes without leading zeros. The index stores places, so this is a stored format. */
#pragma once

#include "batch/value.h"

/* Whether it has several numbers. A position of one kind means nothing beside the other. */
static inline bool vv_position_is_compound(vv_str position) {
    return position.len && position.len > 1U + (unsigned char)position.data[0];
}

/* Appends the place that a dump's --position names, as the envelopes would give it. Fails with
 * VARVE_EUSAGE. */
VV_MUST_USE varve_status vv_position_parse(const char *text, vv_buf *out, varve_error *err);

/* Each of these appends to a place, or returns false for text of another form. */
void vv_position_add(vv_buf *out, vv_uint128 number);
/* Decimal digits, or a Postgres LSN as X/Y. */
VV_MUST_USE bool vv_position_add_number(vv_buf *out, vv_str text);
/* A binlog file's name, which counts by its suffix. */
VV_MUST_USE bool vv_position_add_file(vv_buf *out, vv_str name);
/* Groups of hex digits between colons, as SQL Server and Db2 write an LSN. */
VV_MUST_USE bool vv_position_add_groups(vv_buf *out, vv_str text);
