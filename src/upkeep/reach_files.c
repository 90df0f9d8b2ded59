/* Listing a table's files, and removing those that it does not need. */
#include "upkeep/reach.h"

typedef enum { STATE_FILES, METADATA_FILES, DATA_FILES } folder_kind;

static bool is_writers_file(const char *name) {
    static const char *const endings[] = {".parquet", ".avro", ".orc", ".puffin", ".stats", ".tmp"};
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < VV_COUNT(endings); i++) {
        if (strcmp(ending, endings[i]) == 0)
            return true;
    }
    return false;
}

static bool is_numbered(const char *name) {
    return !name[strspn(name, "0123456789")];
}

/* Other engines put files in folders such as "day=2025-03-04". */
static bool is_writers_folder(const vv_listed *folder) {
    const char *name = vv_path_name(folder->path);
    return !folder->link && (is_numbered(name) || strchr(name, '='));
}

/* A folder becomes a suspect after what is in it, and by its own age too: a writer that has just
 * made one has yet to write there. */
static varve_status list_folder(vv_reach *reach, const char *folder, folder_kind kind,
                                int64_t before_ms, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    vv_store *store = reach->table->store;
    vv_listed *listed = NULL;
    size_t count = 0;
    VV_CHECK(store->ops->list(store, folder, &arena, &listed, &count, err));
    VV_PUSH(reach->folders, vv_arena_strdup(&reach->arena, folder));
    for (const vv_listed *item = listed; item < listed + count; item++) {
        bool ours = item->folder ? kind == DATA_FILES && is_writers_folder(item)
                                 : kind == STATE_FILES || is_writers_file(vv_path_name(item->path));
        if (ours && item->folder)
            VV_CHECK(list_folder(reach, item->path, kind, before_ms, err));
        if (ours && item->modified_ms < before_ms)
            vv_reach_suspect(reach, *item);
    }
    return VARVE_OK;
}

varve_status vv_reach_list(vv_reach *reach, int64_t before_ms, varve_error *err) {
    static const struct {
        const char *name;
        folder_kind kind;
    } folders[] = {{"data", DATA_FILES},   {"metadata", METADATA_FILES}, {"state", STATE_FILES},
                   {"index", STATE_FILES}, {"letters", STATE_FILES},     {"prints", STATE_FILES}};
    const vv_table *table = reach->table;
    for (size_t i = 0; i < VV_COUNT(folders); i++) {
        const char *parent = folders[i].kind == STATE_FILES ? table->state_folder : table->location;
        const char *path = vv_arena_printf(&reach->arena, "%s/%s", parent, folders[i].name);
        VV_CHECK(list_folder(reach, path, folders[i].kind, before_ms, err));
    }
    return VARVE_OK;
}

/* A folder that is not empty stays, which is no failure. */
static varve_status remove_suspect(vv_reach *reach, vv_listed file, bool dry_run,
                                   varve_upkeep *done, varve_error *err) {
    vv_store *store = reach->table->store;
    if (file.folder) {
        if (!dry_run)
            (void)store->ops->remove(store, file.path, NULL);
        return VARVE_OK;
    }
    if (!file.modified_ms) {
        varve_status status = vv_store_size(store, file.path, &file.size, err);
        if (status)
            return status == VARVE_ENOTFOUND ? VARVE_OK : status;
    }
    if (!dry_run)
        VV_CHECK(store->ops->remove(store, file.path, err));
    done->files_removed++;
    done->bytes_removed += file.size;
    if (!dry_run)
        vv_table_remove_folder_of(reach->table, file.path);
    return VARVE_OK;
}

varve_status vv_reach_remove(vv_reach *reach, bool dry_run, varve_upkeep *done, varve_error *err) {
    varve_status first = VARVE_OK;
    for (size_t i = 0; i < reach->suspects.count; i++) {
        const vv_listed *file = &reach->suspects.items[i];
        if (!file->folder && vv_reach_needs(reach, file->path))
            continue;
        varve_status status = remove_suspect(reach, *file, dry_run, done, first ? NULL : err);
        first = first ? first : status;
    }
    return first;
}

varve_status vv_reach_flush(const vv_reach *reach, varve_error *err) {
    for (size_t i = 0; i < reach->folders.count; i++)
        VV_CHECK(vv_store_flush(reach->table->store, reach->folders.items[i], err));
    return VARVE_OK;
}
