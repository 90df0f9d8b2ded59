/* A data file's column statistics, taken from the vectors on their way to the writer. DuckDB's own
 * come as text, without NaN counts, and take -0.0 for 0.0. */
#pragma once

#include "iceberg/file.h"
#include "sql/column.h"

typedef struct vv_stats vv_stats;

/* For each scalar of `schema` that is not inside a list or map. `root` writes those fields, in the
 * same places. Lives in `arena`. */
vv_stats *vv_stats_new(vv_arena *arena, const vv_column_writer *root, const vv_field *schema);
/* Takes in the rows that the writer's vectors hold now. */
void vv_stats_add(vv_stats *stats, size_t rows);
void vv_stats_finish(const vv_stats *stats, vv_arena *arena, vv_file *file);
