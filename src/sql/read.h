/* Rows out of DuckDB, as values: users' Parquet files, the table's own files, and queries. A path
 * names one file: it is never a pattern, and its folders are never partitions. */
#pragma once

#include "batch/value.h"
#include "sql/db.h"

typedef struct vv_reader vv_reader;

/* Some consecutive rows. Zero is an empty block, and a block may be filled again and again. */
typedef struct {
    size_t rows;
    uint64_t number;    /* among the reader's blocks, from 0 */
    uint64_t first_row; /* among the reader's rows, from 0 */
    struct vv_block_state *state;
} vv_block;

/* Lives as long as the reader. */
const vv_field *vv_reader_schema(const vv_reader *reader);
/* Fills `block` with the next rows; none at the end. Threads may call it at once, each with its own
 * block, and read their blocks in parallel. */
VV_MUST_USE varve_status vv_reader_next(vv_reader *reader, vv_block *block, varve_error *err);
void vv_reader_close(vv_reader *reader);
VV_DEFINE_OWNED(vv_reader)

/* One value for each column, valid until the block is next filled; nested ones live in `arena`. */
void vv_block_row(const vv_block *block, size_t row, vv_arena *arena, vv_value *values);
/* Before its reader closes. */
void vv_block_clear(vv_block *block);

/* A user's file, in order. Its types are VV_SOURCED (VV_UNTYPED for a column of the null type),
 * and its names are the file's own, even where two differ only in case. A damaged file, or a type
 * that Iceberg cannot hold, is VARVE_EREFUSED, naming column and type. A single value that no
 * column can hold exactly is VV_V_INVALID. `name` is for messages. */
VV_MUST_USE varve_status vv_read_input(vv_db *db, const char *local_path, const char *name,
                                       vv_reader **out, uint64_t *rows, varve_error *err);

/* One of the table's data files, in order, as `schema`: matched by field id at every depth, with
 * NULL for what the file lacks, and promoted. One more column, last, is the row's position. With
 * `positions` (rising), gives only those rows, and skips the row groups that hold none. */
VV_MUST_USE varve_status vv_read_data(vv_db *db, const char *local_path, const vv_field *schema,
                                      const uint32_t *positions, size_t position_count,
                                      vv_reader **out, varve_error *err);

/* How many rows one of the table's files has, by its footer. The message does not name it. */
VV_MUST_USE varve_status vv_read_row_count(const char *local_path, uint64_t *rows,
                                           varve_error *err);

/* Hears of the positions that delete files name, a stretch of one data file's at a time. */
typedef varve_status (*vv_deleted_fn)(void *context, vv_str path, const int64_t *positions,
                                      size_t count, varve_error *err);
VV_MUST_USE varve_status vv_read_deletes(vv_db *db, const char *const *local_paths, size_t count,
                                         vv_deleted_fn deleted, void *context, varve_error *err);
