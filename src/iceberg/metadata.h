/* One version of an Iceberg v2 table's metadata. What other engines put in it is kept. Getters
 * lend: what they return lives as long as the metadata, through later changes too. */
#pragma once

#include "iceberg/file.h"
#include "store/store.h"

typedef struct vv_metadata vv_metadata;

typedef struct {
    const char *name, *value;
} vv_property;

typedef struct {
    int64_t id, parent_id; /* 0: no parent */
    int64_t sequence, timestamp_ms;
    int32_t schema_id;
    const char *manifest_list;
    const vv_property *summary; /* with "operation" */
    size_t summary_count;
} vv_snapshot;

/* A new table with no columns and no snapshot. */
vv_metadata *vv_metadata_new(const char *location);
/* Damage, and a format version other than 2, are VARVE_ECORRUPT. */
VV_MUST_USE varve_status vv_metadata_parse(vv_str json, vv_metadata **out, varve_error *err);
void vv_metadata_serialise(const vv_metadata *metadata, vv_buf *out);
void vv_metadata_close(vv_metadata *metadata);
VV_DEFINE_OWNED(vv_metadata)

const char *vv_metadata_location(const vv_metadata *metadata);
void vv_metadata_set_location(vv_metadata *metadata, const char *location);

/* NULL when unset; setting NULL removes it. Bytes that are not UTF-8 become U+FFFD. */
const char *vv_metadata_property(const vv_metadata *metadata, const char *name);
void vv_metadata_set_property(vv_metadata *metadata, const char *name, const char *value);

/* Iceberg does not know origins: they are all VV_DECLARED here. NULL for an unknown id. */
const vv_field *vv_metadata_schema(const vv_metadata *metadata, int32_t schema_id);
int32_t vv_metadata_schema_id(const vv_metadata *metadata);
int32_t vv_metadata_last_column_id(const vv_metadata *metadata);
/* Makes `schema`, whose ids are all assigned, the current one, unless it is already. The key
 * becomes Iceberg's identifier fields if all its columns are `required`. */
void vv_metadata_set_schema(vv_metadata *metadata, const vv_field *schema, const int32_t *key_ids,
                            size_t key_count);

/* The default partition spec: that of every new data file. */
int32_t vv_metadata_spec_id(const vv_metadata *metadata);

/* Oldest first. */
const vv_snapshot *vv_metadata_snapshots(const vv_metadata *metadata, size_t *count);
/* These give NULL when there is none. */
const vv_snapshot *vv_metadata_current(const vv_metadata *metadata);
const vv_snapshot *vv_metadata_snapshot(const vv_metadata *metadata, int64_t id);
/* The snapshot that was current at that time, by the snapshot log. NULL too where that one has
 * expired, or may have. */
const vv_snapshot *vv_metadata_snapshot_at(const vv_metadata *metadata, int64_t time_ms);
const char *vv_snapshot_summary(const vv_snapshot *snapshot, const char *name);
/* A count in the summary, or `absent` where there is none or it is no count. */
int64_t vv_snapshot_count(const vv_snapshot *snapshot, const char *name, int64_t absent);

/* For catalogs, which call vv_metadata_follow just before they serialise a new version. */
int64_t vv_metadata_updated_ms(const vv_metadata *metadata);
/* Stamps the metadata, and adds the version it replaces (NULL for none) to its bounded log. */
void vv_metadata_follow(vv_metadata *metadata, const char *previous_path, int64_t previous_ms);
