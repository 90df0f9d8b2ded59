/* DuckDB's vectors as values. */
#pragma once

#include "batch/value.h"
#include "sql/engine.h"

typedef struct vv_vector vv_vector;

/* One reader for each column of `schema`, valid as long as `chunk` and `arena` are. Returns NULL,
 * and sets *misfit, if a vector's type cannot stand for its column's. */
const vv_vector *vv_vectors_new(vv_arena *arena, duckdb_data_chunk chunk, const vv_field *schema,
                                const vv_field **misfit);
void vv_vectors_row(const vv_vector *vectors, size_t count, size_t row, vv_arena *arena,
                    vv_value *values);
