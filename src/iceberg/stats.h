/* A file's column statistics, which a manifest holds as six maps by field id. */
#pragma once

#include "iceberg/fields.h"
#include "iceberg/file.h"

/* Adds the maps to the layout of a data_file record. */
void vv_stats_layout(json_t *record);
void vv_stats_encode(const vv_file *file, vv_buf *out);
/* Gives `file` its statistics, in order of field id. */
void vv_stats_decode(vv_getter *get, const vv_avro_datum *record, vv_file *file);
/* Has a reader pass over the maps of a data_file record. */
void vv_stats_skip(const vv_avro_type *record);
