/* The table's own rows, read back for a wider type, a rewrite or a partial change. */
#pragma once

#include "batch/profile.h"
#include "change/columns.h"

/* Adds the live values of the columns that `profiles` (one for each slot, or NULL) asks for. */
VV_MUST_USE varve_status vv_stored_profile(const vv_columns *columns, vv_db *db,
                                           vv_profile *const *profiles, vv_report *report,
                                           varve_error *err);
/* Adds a VV_STORED change for each row that has a bit in `wanted`. A value that its column's new
 * type cannot hold is VARVE_EREFUSED. With `printed`, rows bring their fingerprints, and it is set
 * if any has one. */
VV_MUST_USE varve_status vv_stored_changes(const vv_columns *columns, vv_db *db,
                                           const uint64_t *wanted, vv_changes *changes,
                                           bool *printed, vv_report *report, varve_error *err);
/* Where the changes are `tickets_only`, a ticket has these in place of a fingerprint. */
static inline vv_place vv_stored_place(const vv_ticket *ticket) {
    return (vv_place){ticket->print.words[0], ticket->print.words[1]};
}

static inline bool vv_stored_has_key(const vv_ticket *ticket) {
    return ticket->print.words[2] != 0;
}

/* Fills `live` with a bit for each live row of the data files that `chosen` marks, or of all if it
 * is NULL. */
VV_MUST_USE varve_status vv_stored_live(const vv_table *table, vv_db *db, const bool *chosen,
                                        vv_pages *live, varve_error *err);
/* Appends a row of the table's view, packed in the attempt's columns. */
VV_MUST_USE varve_status vv_stored_pack(const vv_columns *columns, const vv_value *values,
                                        vv_buf *out, varve_error *err);
