/* A data or delete file as a manifest describes it. */
#pragma once

#include "batch/type.h"

/* Field ids that Iceberg reserves for position deletes, and ours for the hidden first column. */
enum {
    VV_DELETE_PATH_ID = 2147483546,
    VV_DELETE_POS_ID = 2147483545,
    VV_HIDDEN_POS_ID = 2000000000,
};
#define VV_HIDDEN_POS_NAME "_varve_pos"

typedef enum { VV_DATA, VV_POSITION_DELETES, VV_EQUALITY_DELETES } vv_content;

/* A count of -1 and a bound whose `data` is NULL are unknown. Bounds are in Iceberg's single-value
 * form. Readers skip files on these, so anything doubtful is left unknown. */
typedef struct {
    int32_t field_id;
    int64_t bytes, values, nulls, nans;
    vv_str lower, upper;
} vv_column_stats;

typedef struct {
    vv_content content;
    const char *path;
    int64_t rows, bytes;
    int32_t spec_id;
    vv_str partition; /* a packed row of the spec's fields; empty when unpartitioned */
    int64_t sequence; /* the data sequence number, of a file that has been committed */
    const vv_column_stats *stats;
    size_t stats_count;
} vv_file;

typedef struct {
    vv_file *items;
    size_t count;
} vv_files;

/* An order in which the files of one partition of one spec, and no others, are equal. */
static inline int vv_partition_compare(const vv_file *a, const vv_file *b) {
    if (a->spec_id != b->spec_id)
        return a->spec_id < b->spec_id ? -1 : 1;
    return vv_str_compare(a->partition, b->partition);
}

static inline bool vv_same_partition(const vv_file *a, const vv_file *b) {
    return vv_partition_compare(a, b) == 0;
}
