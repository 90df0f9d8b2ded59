/* The SQL that reads Parquet files. A file's columns go by their places, since DuckDB does not keep
 * every name apart. */
#pragma once

#include "sql/text.h"

/* The FROM clause for files that all have the schema `stored`. It also offers the columns
 * file_index and file_row_number. No path may hold a pattern. */
void vv_scan_from(vv_sql *q, const char *const *paths, size_t count, const vv_field *stored);
/* A select list with the columns of `schema`, found in `stored` by field id at every depth. Fails
 * with VARVE_ECORRUPT if one is stored as a type that does not widen to its own. */
VV_MUST_USE varve_status vv_scan_columns(vv_sql *q, const vv_field *schema, const vv_field *stored,
                                         varve_error *err);
/* A select list with the columns of `stored`, as they are. */
void vv_scan_all(vv_sql *q, const vv_field *stored);
