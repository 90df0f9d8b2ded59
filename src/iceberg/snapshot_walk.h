/* Every file that snapshots name. */
#pragma once

#include "avro/schema.h"
#include "iceberg/metadata.h"

typedef struct {
    vv_store *store;
    const vv_metadata *metadata;
    /* `path` is lent for the call. It may come more than once. */
    void (*visit)(void *context, const char *path, bool is_data);
    void *context;
    json_t
        *read; /* an object whose keys are the manifests not to read again; the walk adds to it */
    vv_avro_schemas *schemas; /* shared by walks, and nothing else */
} vv_walk;

/* Visits the snapshot's statistics, manifest list, manifests, and live data and delete files. */
VV_MUST_USE varve_status vv_snapshot_walk(const vv_walk *walk, const vv_snapshot *snapshot,
                                          varve_error *err);
