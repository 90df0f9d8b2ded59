/* The rows that a table view holds. */
#pragma once

#include "sql/read.h"
#include "table/table.h"

/* Fills `dead` with a bit for each table-wide row number that a delete file names. */
VV_MUST_USE varve_status vv_table_dead_rows(const vv_table *table, vv_db *db, vv_pages *dead,
                                            varve_error *err);

/* Opens `file` as the view's schema; see vv_read_data. */
VV_MUST_USE varve_status vv_table_read_file(const vv_table *table, vv_db *db,
                                            const vv_data_file *file, const uint32_t *positions,
                                            size_t position_count, vv_reader **out,
                                            varve_error *err);

/* That a data or delete file has as many rows as its manifest says. */
VV_MUST_USE varve_status vv_table_check_rows(const vv_table *table, const vv_file *file,
                                             varve_error *err);

/* `values` has one for each column of the view's schema, and is lent for the call. */
typedef varve_status (*vv_stored_fn)(void *context, vv_place place, const vv_value *values,
                                     varve_error *err);
/* Visits the rows at `places`, which it sorts and which may repeat, once each, in that order. */
VV_MUST_USE varve_status vv_table_fetch(const vv_table *table, vv_db *db, vv_place *places,
                                        size_t count, vv_stored_fn visit, void *context,
                                        varve_error *err);
/* Visits every live row, on one thread. It needs no state. */
VV_MUST_USE varve_status vv_table_scan(const vv_table *table, vv_db *db, vv_stored_fn visit,
                                       void *context, varve_error *err);
