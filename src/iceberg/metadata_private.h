/* What the files of this module share about table metadata. The document is the truth, and is
 * changed in place so that keys we do not know survive; the rest is decoded from it. */
#pragma once

#include "iceberg/metadata.h"
#include "iceberg/schema.h"

struct vv_metadata {
    json_t *doc;
    json_t *retired; /* values that left `doc` after they may have been lent */
    vv_arena arena;
    VV_VEC(vv_stored_schema *) schemas;
    vv_snapshot *snapshots; /* in `arena`, so an outgrown array stays readable */
    size_t snapshot_count, snapshot_capacity;
};

/* NULL for an unknown id. */
const vv_stored_schema *vv_metadata_stored_schema(const vv_metadata *metadata, int32_t schema_id);
static inline const vv_stored_schema *vv_metadata_current_schema(const vv_metadata *metadata) {
    return vv_metadata_stored_schema(metadata, vv_metadata_schema_id(metadata));
}

/* Decodes a schema or snapshot that is part of the document, and adds it to those known. */
VV_MUST_USE varve_status vv_metadata_learn_schema(vv_metadata *metadata, json_t *doc,
                                                  varve_error *err);
VV_MUST_USE varve_status vv_metadata_learn_snapshot(vv_metadata *metadata, json_t *doc,
                                                    varve_error *err);

/* Keeps a value, or NULL, alive after it has left the document. */
void vv_metadata_retire(vv_metadata *metadata, json_t *value);

/* The entry of a snapshot's summary that gives the default partition spec of its time, unless 0. */
#define VV_SPEC_SUMMARY "varve.spec-id"

/* Makes a snapshot the current one, and returns the time that the snapshot log gives for that. */
int64_t vv_metadata_move_to(vv_metadata *metadata, int64_t id);
int64_t vv_metadata_next_sequence(const vv_metadata *metadata);
/* Makes a new snapshot, with the next sequence number, the child of the current one and current in
 * its place. `summary` is an object of strings. */
void vv_metadata_add_snapshot(vv_metadata *metadata, int64_t id, const char *manifest_list,
                              json_t *summary);
