/* A snapshot's list of manifests. */
#pragma once

#include "iceberg/partition.h"

typedef enum { VV_EXISTING, VV_ADDED, VV_DELETED, VV_STATUS_COUNT } vv_entry_status;

typedef struct {
    const char *path;
    int64_t bytes;
    int32_t spec_id;
    bool deletes;
    int64_t snapshot_id, sequence; /* of the snapshot that added it */
    int64_t min_sequence;          /* of its live files */
    bool counted;                  /* a list from before an upgrade to v2 may lack the counts */
    int64_t files[VV_STATUS_COUNT], rows[VV_STATUS_COUNT];
    const vv_partition_range *ranges; /* NULL: unknown */
    size_t range_count;
    vv_str key_metadata;
} vv_manifest;

typedef VV_VEC(vv_manifest) vv_manifests;

static inline void vv_manifests_clear(vv_manifests *manifests) {
    free(manifests->items);
}

static inline int64_t vv_manifest_live_files(const vv_manifest *manifest) {
    return manifest->files[VV_EXISTING] + manifest->files[VV_ADDED];
}

/* Appends to `out`; what the manifests point to lives in `arena`. */
VV_MUST_USE varve_status vv_manifest_list_read(vv_store *store, const vv_snapshot *snapshot,
                                               vv_arena *arena, vv_manifests *out,
                                               varve_error *err);
VV_MUST_USE varve_status vv_manifest_list_read_with(vv_store *store, const vv_snapshot *snapshot,
                                                    vv_avro_schemas *known, vv_arena *arena,
                                                    vv_manifests *out, varve_error *err);
/* Uses the ids and the sequence number of `snapshot`. Every manifest must be `counted`. */
vv_str vv_manifest_list_encode(const vv_snapshot *snapshot, const vv_manifests *manifests,
                               vv_arena *arena);

/* Reads a whole file that the table's metadata names, so that its absence is damage. */
VV_MUST_USE varve_status vv_read_named_file(vv_store *store, const char *path, vv_buf *out,
                                            varve_error *err);
