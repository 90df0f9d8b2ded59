#include "iceberg/snapshot_walk.h"

#include "iceberg/manifest.h"
#include "iceberg/metadata_private.h"

static void visit_statistics(const vv_walk *walk, const char *key, const vv_snapshot *snapshot) {
    const json_t *items = json_object_get(walk->metadata->doc, key);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        const char *path = json_string_value(json_object_get(item, "statistics-path"));
        if (path && vv_doc_integer(item, "snapshot-id") == snapshot->id)
            walk->visit(walk->context, path, false);
    }
}

static varve_status visit_manifest(const vv_walk *walk, const vv_manifest *manifest,
                                   varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    VV_AUTO(vv_entries) entries = {0};
    if (json_object_get(walk->read, manifest->path))
        return VARVE_OK;
    walk->visit(walk->context, manifest->path, false);
    if (!manifest->counted || vv_manifest_live_files(manifest))
        VV_CHECK(vv_manifest_read_with(walk->store, walk->metadata, manifest, false, walk->schemas,
                                       &arena, &entries, err));
    for (size_t i = 0; i < entries.count; i++)
        walk->visit(walk->context, entries.items[i].file.path,
                    entries.items[i].file.content == VV_DATA);
    vv_doc_mark(walk->read, manifest->path);
    return VARVE_OK;
}

varve_status vv_snapshot_walk(const vv_walk *walk, const vv_snapshot *snapshot, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    VV_AUTO(vv_manifests) manifests = {0};
    visit_statistics(walk, "statistics", snapshot);
    visit_statistics(walk, "partition-statistics", snapshot);
    walk->visit(walk->context, snapshot->manifest_list, false);
    VV_CHECK(
        vv_manifest_list_read_with(walk->store, snapshot, walk->schemas, &arena, &manifests, err));
    for (size_t i = 0; i < manifests.count; i++)
        VV_CHECK(visit_manifest(walk, &manifests.items[i], err));
    return VARVE_OK;
}
