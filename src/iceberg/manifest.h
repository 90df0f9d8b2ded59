/* A manifest: data files or delete files, of one partition spec. */
#pragma once

#include "iceberg/manifest_list.h"

typedef struct {
    const int64_t *items; /* NULL: absent */
    size_t count;
} vv_longs;

/* What other engines record about a file, kept for when its entry is written again. Zero is what we
 * say of our own files. */
typedef struct {
    const char *format; /* NULL: Parquet */
    vv_str key_metadata;
    vv_longs split_offsets, equality_ids;
    bool sorted;
    int32_t sort_order_id;
    const char *referenced_data_file;
} vv_entry_extras;

typedef struct {
    vv_entry_status status;
    int64_t snapshot_id;
    int64_t file_sequence; /* -1: unknown */
    vv_file file;
    vv_entry_extras extras;
} vv_entry;

typedef VV_VEC(vv_entry) vv_entries;

static inline void vv_entries_clear(vv_entries *entries) {
    free(entries->items);
}

/* Appends the live entries to `out`, with what they inherit filled in. What they point to lives in
 * `arena`. Damage is VARVE_ECORRUPT, and names the file. */
VV_MUST_USE varve_status vv_manifest_read(vv_store *store, const vv_metadata *metadata,
                                          const vv_manifest *manifest, bool with_stats,
                                          vv_arena *arena, vv_entries *out, varve_error *err);

/* The same, for one of many: all that share `known` must agree on `with_stats`. */
VV_MUST_USE varve_status vv_manifest_read_with(vv_store *store, const vv_metadata *metadata,
                                               const vv_manifest *manifest, bool with_stats,
                                               vv_avro_schemas *known, vv_arena *arena,
                                               vv_entries *out, varve_error *err);

/* Encodes entries until they run out or the file has about `target_bytes`, and returns how many it
 * took: at least one. `manifest` comes with `deletes`, `snapshot_id` and `sequence` set, and gets
 * all else but its path. Added entries inherit their sequence numbers. */
size_t vv_manifest_encode(const vv_metadata *metadata, const vv_spec *spec, const vv_entry *entries,
                          size_t count, size_t target_bytes, vv_arena *arena, vv_manifest *manifest,
                          vv_str *body);
