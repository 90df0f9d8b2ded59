/* Packed rows into DuckDB's vectors. */
#pragma once

#include "batch/value.h"
#include "sql/engine.h"

/* A field, and the vector that takes its values at present. */
typedef struct vv_column_writer {
    int64_t id;
    vv_kind kind;
    uint8_t width; /* of one value in `data` */
    uint8_t scale;
    void *data;
    uint64_t *validity; /* NULL until the vector's first NULL */
    duckdb_vector vector;
    vv_uint128 limit;      /* an exact number's digits are below this */
    size_t used, capacity; /* the elements of a list or map */
    const vv_field *field;
    struct vv_column_writer *children;
} vv_column_writer;

/* Every struct in `field` must have a child, as DuckDB's do. */
duckdb_logical_type vv_column_type(const vv_field *field);
vv_column_writer vv_column_writer_new(vv_arena *arena, const vv_field *field);
/* Starts on an empty chunk, whose columns from `first` on are the children of `root`. */
void vv_columns_begin(vv_column_writer *root, duckdb_data_chunk chunk, size_t first);
/* Text stays where it is, so `rows` must outlive the chunk's use. Returns NULL, or the field for
 * which a row has a value that does not fit. */
const vv_field *vv_columns_fill(vv_column_writer *root, const vv_str *rows, size_t count);
