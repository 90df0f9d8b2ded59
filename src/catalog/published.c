/* A table's commit point: its folder, or the catalog that the folder names. */
#include "catalog/published.h"

#include <inttypes.h>

#include "iceberg/history.h"
#include "iceberg/updates.h"
#include "util/system.h"

enum { MAX_COPY_TRIES = 50 };

static bool is_here(const vv_published *self, const vv_metadata *metadata) {
    VV_AUTO(vv_arena) arena = {0};
    VV_OWNED(vv_store) store = NULL;
    const char *canonical = NULL;
    const char *written = vv_metadata_location(metadata);
    return !strcmp(written, self->location) ||
           (!vv_store_open(written, &arena, &store, &canonical, NULL) &&
            !strcmp(canonical, self->location));
}

static const char *snapshot_text(const vv_metadata *metadata, vv_arena *arena) {
    const vv_snapshot *current = vv_metadata_current(metadata);
    return vv_arena_printf(arena, "%" PRId64, current ? current->id : 0);
}

void vv_published_unmark(vv_metadata *metadata) {
    vv_metadata_set_property(metadata, VV_COPY_OF_PROPERTY, NULL);
    vv_metadata_set_property(metadata, VV_COPY_AT_PROPERTY, NULL);
}

bool vv_published_is_sealed(const vv_published *self) {
    return !self->copies_lost && !vv_metadata_property(self->copy, VV_COPY_OF_PROPERTY);
}

bool vv_published_is_reserved(const vv_published *self) {
    return vv_published_is_sealed(self) && !vv_metadata_last_column_id(self->copy);
}

/* An engine's clean-up of orphans takes the folder's versions for such. The catalog's own files
 * name it too. */
static bool stand_in_for_copies(vv_published *self) {
    VV_AUTO(vv_arena) arena = {0};
    vv_versions_found found = {0};
    vv_metadata *metadata = NULL;
    if (vv_versions_find(&self->versions, &arena, &found, NULL) || found.has_copies ||
        !found.highest || vv_version_read(&self->versions, found.highest, &metadata, NULL))
        return false;
    self->copies_lost = vv_publication_of(metadata).catalog && is_here(self, metadata);
    if (self->copies_lost)
        self->copy = metadata;
    else
        vv_metadata_close(metadata);
    return self->copies_lost;
}

static varve_status read_copy(vv_published *self, varve_error *err) {
    vv_metadata_close(self->copy);
    self->copy = NULL;
    self->copies_lost = false;
    varve_status status = self->folder->ops->load(self->folder, &self->copy, err);
    if ((status == VARVE_EUSAGE || status == VARVE_ECORRUPT) && stand_in_for_copies(self))
        return VARVE_OK;
    VV_CHECK(status);
    VV_AUTO(vv_arena) arena = {0};
    const char *at = vv_metadata_property(self->copy, VV_COPY_AT_PROPERTY);
    if (at && strcmp(at, snapshot_text(self->copy, &arena)) != 0 && is_here(self, self->copy))
        return vv_fail(err, VARVE_ECORRUPT,
                       "%s is published, yet something has committed to its folder and not through "
                       "its catalog: to go on without those commits, remove their vN.metadata.json",
                       self->location);
    return VARVE_OK;
}

varve_status vv_published_read_folder(vv_published *self, varve_error *err) {
    vv_entry_close(self->entry);
    self->entry = NULL;
    vv_head_clear(&self->head);
    self->publication = (vv_publication){0};
    self->stale = false;
    self->loaded_ms = vv_now_ms();
    VV_CHECK(read_copy(self, err));
    vv_publication found = vv_publication_of(self->copy);
    if (!found.catalog)
        return VARVE_OK;
    if (!is_here(self, self->copy)) { /* the entry is the original's */
        vv_publication_save(&self->publication, self->copy);
        vv_published_unmark(self->copy);
        return VARVE_OK;
    }
    self->publication = vv_publication_copy(&found, &self->arena);
    return VARVE_OK;
}

static varve_status find_head(vv_published *self, varve_error *err) {
    vv_entry_state state = VV_ENTRY_ABSENT;
    VV_CHECK(vv_entry_open(&self->publication, &self->entry, err));
    VV_TRY(vv_published_look(self, self->entry, &self->head, &state, err), err, "the catalog of %s",
           self->location);
    if (state != VV_ENTRY_OURS) {
        vv_head_clear(&self->head);
        return vv_published_is_sealed(self) ? VARVE_OK : vv_published_fault(self, state, err);
    }
    for (size_t i = 0; i < vv_history_versions(self->head.metadata); i++)
        VV_PUSH(self->logged, vv_strdup(vv_history_version(self->head.metadata, i)));
    return VARVE_OK;
}

static varve_status load(vv_catalog *base, vv_metadata **out, varve_error *err) {
    vv_published *self = (vv_published *)base;
    *out = NULL;
    VV_CHECK(vv_published_read_folder(self, err));
    if (!self->publication.catalog) {
        *out = self->copy;
        self->copy = NULL;
        return VARVE_OK;
    }
    VV_CHECK(find_head(self, err));
    if (!self->head.location && vv_published_is_reserved(self))
        return vv_fail(err, VARVE_ENOTFOUND, "%s has had no write yet", self->location);
    *out = vv_metadata_copy(self->head.location ? self->head.metadata : self->copy);
    vv_published_unmark(*out);
    vv_publication_save(&self->publication, *out);
    return VARVE_OK;
}

static varve_status restart_copies(vv_published *self, const vv_metadata *first, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    VV_AUTO(vv_buf) json = {0};
    vv_store *store = self->versions.store;
    vv_metadata_serialise(first, &json);
    const char *path = vv_arena_printf(&arena, "%s/v1.metadata.json", self->versions.folder);
    VV_CHECK(store->ops->create(store, path, vv_buf_str(&json), err));
    VV_CHECK(read_copy(self, err));
    return self->folder->ops->settle(self->folder, err);
}

varve_status vv_published_write_folder(vv_published *self, const vv_metadata *metadata,
                                       const char *of, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    VV_OWNED(vv_metadata) next = vv_metadata_copy(metadata);
    bool published = self->publication.catalog != NULL;
    vv_publication_save(&self->publication, next);
    vv_metadata_set_property(next, VV_COPY_OF_PROPERTY, of);
    vv_metadata_set_property(next, VV_COPY_AT_PROPERTY,
                             published ? snapshot_text(next, &arena) : NULL);
    vv_history_trim_versions(next, 0);
    if (self->copies_lost)
        return restart_copies(self, next, err);
    vv_catalog_folder_unchecked(self->folder);
    VV_CHECK(self->folder->ops->swap(self->folder, next, err));
    vv_metadata_close(self->copy);
    self->copy = next;
    next = NULL;
    return VARVE_OK;
}

/* After losing to another copy, it reads both again (K4). The base of the next swap stays. */
static varve_status copy_newest(vv_published *self, varve_error *err) {
    VV_AUTO(vv_head) newer = {0};
    for (int tries = 0; tries < MAX_COPY_TRIES; tries++) {
        const vv_head *head = tries ? &newer : &self->head;
        const char *of = vv_metadata_property(self->copy, VV_COPY_OF_PROPERTY);
        if (of && !self->copies_lost && strcmp(of, head->location) == 0)
            return self->folder->ops->settle(self->folder, err);
        varve_status status = vv_published_write_folder(self, head->metadata, head->location, err);
        if (status != VARVE_ECONFLICT)
            return status == VARVE_EINDOUBT ? VARVE_EIO : status;
        VV_CHECK(read_copy(self, err));
        vv_publication now = vv_publication_of(self->copy);
        if (!vv_publication_equal(&now, &self->publication) ||
            strcmp(now.id, self->publication.id) != 0)
            break;
        vv_entry_state state = VV_ENTRY_ABSENT;
        VV_CHECK(vv_published_look(self, self->entry, &newer, &state, err));
        if (state != VV_ENTRY_OURS)
            return vv_published_fault(self, state, err);
    }
    return vv_fail(err, VARVE_ECONFLICT, "%s was published anew meanwhile", self->location);
}

/* Enters a seal, and brings the folder up to the catalog. */
static varve_status settle_folder(vv_published *self, varve_error *err) {
    if (!self->publication.catalog || (!self->head.location && vv_published_is_reserved(self)))
        return self->folder->ops->settle(self->folder, err);
    if (self->stale)
        return vv_fail(err, VARVE_ECONFLICT, "%s must be loaded again", self->location);
    varve_status status =
        self->head.location ? VARVE_OK : vv_published_enter(self, self->copy, err);
    if (status)
        return status == VARVE_EINDOUBT ? VARVE_EIO : status; /* no row depends on it */
    status = copy_newest(self, err);
    self->stale = status != VARVE_OK;
    return status;
}

static varve_status settle(vv_catalog *base, varve_error *err) {
    vv_published *self = (vv_published *)base;
    varve_status status = settle_folder(self, err);
    if (status != VARVE_ECONFLICT || !self->publication.catalog)
        return status;
    VV_OWNED(vv_catalog) again = vv_catalog_open(self->versions.store, self->location);
    VV_OWNED(vv_metadata) ignored = NULL;
    VV_CHECK(load(again, &ignored, err));
    return settle_folder((vv_published *)again, err);
}

static varve_status swap(vv_catalog *base, vv_metadata *next, varve_error *err) {
    vv_published *self = (vv_published *)base;
    if (!self->publication.catalog)
        return self->folder->ops->swap(self->folder, next, err);
    if (vv_now_ms() - self->loaded_ms > VV_ATTEMPT_LIMIT_MS)
        return vv_fail(err, VARVE_ECONFLICT, VV_ATTEMPT_TOO_LONG);
    varve_status status = vv_store_drain(self->versions.store, err);
    VV_CHECK(status == VARVE_EINDOUBT ? VARVE_EIO : status);
    if (self->stale || vv_published_is_sealed(self)) /* K3 */
        VV_CHECK(settle_folder(self, err));
    vv_publication_save(&self->publication, next);
    VV_CHECK(self->head.location ? vv_published_move(self, next, err)
                                 : vv_published_enter(self, next, err));
    self->loaded_ms = vv_now_ms();
    return VARVE_OK;
}

static varve_status tidy(vv_catalog *base, const vv_tidying *how, varve_upkeep *done,
                         varve_error *err) {
    vv_published *self = (vv_published *)base;
    if (self->head.location)
        VV_CHECK(
            vv_versions_tidy(&self->versions, self->head.location, &self->logged, how, done, err));
    return self->folder->ops->tidy(self->folder, how, done, err);
}

static varve_status prepare(vv_catalog *base, varve_error *err) {
    vv_published *self = (vv_published *)base;
    return self->publication.catalog ? VARVE_OK : self->folder->ops->prepare(self->folder, err);
}

/* The folder follows each commit, so its marks serve. */
static varve_status peek(vv_catalog *base, int64_t *mark, varve_error *err) {
    vv_catalog *folder = ((vv_published *)base)->folder;
    return folder->ops->peek(folder, mark, err);
}

static const char *base_path(vv_catalog *base, vv_arena *arena) {
    vv_published *self = (vv_published *)base;
    return self->head.location ? vv_arena_strdup(arena, self->head.location)
                               : self->folder->ops->base_path(self->folder, arena);
}

static void close_catalog(vv_catalog *base) {
    vv_published *self = (vv_published *)base;
    vv_paths_clear(&self->logged);
    vv_head_clear(&self->head);
    vv_entry_close(self->entry);
    vv_metadata_close(self->copy);
    vv_catalog_close(self->folder);
    vv_arena_clear(&self->arena);
    free(self);
}

vv_catalog *vv_catalog_open(vv_store *store, const char *location) {
    static const vv_catalog_ops ops = {load, swap,          settle,  peek,
                                       tidy, close_catalog, prepare, .base_path = base_path};
    vv_published *self = vv_alloc(1, sizeof *self);
    self->base.ops = &ops;
    self->location = vv_arena_strdup(&self->arena, location);
    self->versions = (vv_versions){store, vv_arena_printf(&self->arena, "%s/metadata", location)};
    self->folder = vv_catalog_folder(store, location);
    return &self->base;
}
