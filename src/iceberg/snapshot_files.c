#include "iceberg/manifest.h"
#include "iceberg/snapshot.h"

static int compare_files(const void *left, const void *right) {
    const vv_file *a = left;
    const vv_file *b = right;
    if (a->sequence != b->sequence)
        return a->sequence < b->sequence ? -1 : 1;
    return strcmp(a->path, b->path);
}

varve_status vv_snapshot_files(vv_store *store, const vv_metadata *metadata,
                               const vv_snapshot *snapshot, bool with_stats, vv_arena *arena,
                               vv_files *out, varve_error *err) {
    VV_AUTO(vv_manifests) manifests = {0};
    VV_AUTO(vv_entries) entries = {0};
    VV_AUTO(vv_avro_schemas) known = {0};
    *out = (vv_files){0};
    if (snapshot)
        VV_CHECK(vv_manifest_list_read(store, snapshot, arena, &manifests, err));
    for (size_t i = 0; i < manifests.count; i++) {
        const vv_manifest *manifest = &manifests.items[i];
        if (!manifest->counted || vv_manifest_live_files(manifest))
            VV_CHECK(vv_manifest_read_with(store, metadata, manifest, with_stats, &known, arena,
                                           &entries, err));
    }
    *out = (vv_files){VV_NEW(arena, vv_file, entries.count), entries.count};
    for (size_t i = 0; i < entries.count; i++)
        out->items[i] = entries.items[i].file;
    qsort(out->items, out->count, sizeof *out->items, compare_files);
    return VARVE_OK;
}
