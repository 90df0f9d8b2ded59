/* The default partition spec: reading it, evolving it, and finding a row's partition by it. */
#pragma once

#include "iceberg/metadata.h"
#include "iceberg/transform.h"

/* One field of a spec. */
typedef struct {
    vv_transform transform;
    int32_t source_id, field_id;
    const char *name;
} vv_term;

typedef struct {
    vv_term *items;
    size_t count;
} vv_terms;

/* A spec that is absent, malformed, or uses an unknown transform is VARVE_ECORRUPT. */
VV_MUST_USE varve_status vv_spec_terms(const vv_metadata *metadata, int32_t spec_id,
                                       vv_arena *arena, vv_terms *out, varve_error *err);
/* Makes the spec with these transforms and sources, which are in `schema`, the default one, and
 * returns whether that is a change. Field ids and names are chosen here. */
bool vv_spec_evolve(vv_metadata *metadata, const vv_field *schema, vv_terms terms);
/* As --partition-by spells it: day(ts), bucket(16, id), "a b". */
const char *vv_term_text(vv_transform transform, const char *column, vv_arena *arena);

typedef struct {
    int32_t spec_id;
    vv_field results; /* the schema of a partition; it has no fields if the spec splits nothing */
    struct vv_partition_source *sources;
} vv_partitioner;

/* For rows of `schema`, which it borrows and the metadata need not have yet. */
VV_MUST_USE varve_status vv_partitioner_load(const vv_metadata *metadata, const vv_field *schema,
                                             vv_arena *arena, vv_partitioner *out,
                                             varve_error *err);
/* Replaces `out` with the row's partition, as vv_file has it. A value whose partition is beyond
 * its type is VARVE_EREFUSED. Any threads at once. */
VV_MUST_USE varve_status vv_partition_of(const vv_partitioner *partitioner, vv_str row, vv_buf *out,
                                         varve_error *err);
bool vv_partition_has_nan(vv_str partition);
