/* Writes zstd Parquet files with Iceberg's field ids. A call works on its own thread's core, so
 * run one for each worker. `file` gets rows, bytes and statistics, which live in `arena`. After a
 * failure, what is left of the file is the caller's to remove. */
#pragma once

#include "iceberg/file.h"
#include "sql/db.h"

/* Gives up to `capacity` packed rows, valid until the next call; none at the end. It may be called
 * on another thread than the writer's, but on one at a time. */
typedef varve_status (*vv_rows_fn)(void *context, vv_str *rows, size_t capacity, size_t *count,
                                   varve_error *err);

typedef struct {
    const char *local_path;
    const vv_field *schema;
    size_t row_group_rows; /* 0 for the default; a group also ends when memory demands it */
    vv_rows_fn next;
    void *context;
    uint64_t expected_rows; /* only a hint; 0 if it is not known */
} vv_data_source;

/* Rows keep their order, after a hidden first column that holds their position. Writers of very
 * wide rows take turns when memory is short, so `next` must never wait for another writer. */
VV_MUST_USE varve_status vv_write_data(vv_db *db, const vv_data_source *source, vv_arena *arena,
                                       vv_file *file, varve_error *err);

typedef struct {
    const char *path;     /* exactly as the manifest has it */
    const uint64_t *dead; /* a bit for each position */
    uint64_t rows;
} vv_delete_target;

/* A position delete file, sorted by path and position whatever the order of `targets`. */
VV_MUST_USE varve_status vv_write_deletes(vv_db *db, const char *local_path,
                                          const vv_delete_target *targets, size_t count,
                                          vv_arena *arena, vv_file *file, varve_error *err);

/* The columns of a position delete file. */
const vv_field *vv_delete_schema(void);
