/* The standard counts and totals in a snapshot's summary. */
#pragma once

#include "iceberg/doc.h"
#include "iceberg/snapshot.h"

/* Sums over some files, by vv_content. */
typedef struct {
    int64_t files[VV_EQUALITY_DELETES + 1], rows[VV_EQUALITY_DELETES + 1];
    int64_t bytes;
} vv_file_sums;

static inline void vv_file_sums_add(vv_file_sums *sums, const vv_file *file) {
    sums->files[file->content]++;
    sums->rows[file->content] += file->rows;
    sums->bytes += file->bytes;
}

/* A new object of strings. A total that `parent` (NULL for none) does not state is left out. */
json_t *vv_summary_make(const vv_snapshot_plan *plan, const vv_snapshot *parent,
                        const vv_file_sums *added, const vv_file_sums *removed);
