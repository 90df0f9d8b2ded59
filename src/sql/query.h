/* A user's SQL. It runs in an engine of its own, which reads only what it is given. */
#pragma once

#include "sql/read.h"

typedef struct {
    const char *path; /* exactly as the manifest, and so the delete files, have it */
    const char *local_path;
} vv_query_file;

typedef struct {
    const vv_field *schema;
    const vv_query_file *data;
    size_t data_count;
    const char *const *deletes; /* local paths */
    size_t delete_count;
} vv_query_table;

/* Runs one SELECT, in which the table's live rows are `t`; NULL selects them all. The session's
 * time zone is UTC. Wrong SQL is VARVE_EUSAGE. A result type that Iceberg lacks comes as a string.
 * The reader owns the engine. */
VV_MUST_USE varve_status vv_query(const vv_db_config *config, const vv_query_table *table,
                                  const char *sql, vv_reader **out, varve_error *err);
