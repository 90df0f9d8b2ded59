/* The rows that a table view holds. */
#pragma once

#include "batch/value.h"
#include "table/table.h"

/* Fills `dead` with a bit for each table-wide row number that a delete file names. */
VV_MUST_USE varve_status vv_table_dead_rows(const vv_table *table, vv_db *db, vv_pages *dead,
                                            varve_error *err);

/* `values` has one for each column of the view's schema, and is lent for the call. */
typedef varve_status (*vv_stored_fn)(void *context, vv_place place, const vv_value *values,
                                     varve_error *err);
/* Visits the rows at `places`, which it sorts and which may repeat, once each, in that order. */
VV_MUST_USE varve_status vv_table_fetch(const vv_table *table, vv_db *db, vv_place *places,
                                        size_t count, vv_stored_fn visit, void *context,
                                        varve_error *err);
