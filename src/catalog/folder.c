/* The catalog of a table that is only a folder.
 *
 * F1. Version N + 1 is created only by a writer that has read version N, and only if it is absent.
 * F2. Versions are removed oldest first, so those that remain have no gaps, and the newest is found
 *     by counting up from any of them.
 * F3. Whoever writes the hint then looks for a newer version, and writes again if there is one. So
 *     the last write to land names the newest, in whatever order racing writes land. */
#include <inttypes.h>
#include <stdio.h>

#include "catalog/catalog.h"

enum { CREATE_TRIES = 3, MAX_VERSION_DIGITS = 18 };
#define SUFFIX ".metadata.json"

typedef struct {
    vv_catalog base;
    vv_store *store;
    vv_arena arena;
    const char *folder, *hint_path;
    int64_t version; /* the base of the next swap; 0 when there is no table */
    int64_t updated_ms;
} folder_catalog;

static const char *version_path(const folder_catalog *catalog, int64_t version, vv_arena *arena) {
    return vv_arena_printf(arena, "%s/v%" PRId64 SUFFIX, catalog->folder, version);
}

static varve_status exists(vv_store *store, const char *path, bool *found, varve_error *err) {
    VV_OWNED(vv_object) object = NULL;
    varve_status status = store->ops->open(store, path, &object, err);
    *found = status == VARVE_OK;
    return status == VARVE_ENOTFOUND ? VARVE_OK : status;
}

static varve_status has_version(const folder_catalog *catalog, int64_t version, bool *found,
                                varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    return exists(catalog->store, version_path(catalog, version, &arena), found, err);
}

/* The number that `text` spells in the one usual way, if `suffix` follows it; else 0. */
static int64_t parse_version(const char *text, const char *suffix) {
    size_t digits = strspn(text, "0123456789");
    if (text[0] == '0' || digits > MAX_VERSION_DIGITS || strcmp(text + digits, suffix) != 0)
        return 0;
    return strtoll(text, NULL, 10);
}

/* 0 if the hint cannot be read, or is not exactly a number: PyIceberg takes nothing else. */
static int64_t read_hint(const folder_catalog *catalog) {
    VV_AUTO(vv_buf) text = {0};
    if (vv_store_read_all(catalog->store, catalog->hint_path, &text, NULL) != VARVE_OK ||
        strlen(vv_buf_cstr(&text)) != text.len)
        return 0;
    return parse_version(text.data, "");
}

static varve_status count_up(const folder_catalog *catalog, int64_t *version, varve_error *err) {
    for (bool found = true; found; *version += found)
        VV_CHECK(has_version(catalog, *version + 1, &found, err));
    return VARVE_OK;
}

/* A folder that holds the remains of a table, or another catalog's table, is not a free one. */
static varve_status newest_listed(const folder_catalog *catalog, int64_t hint, int64_t *version,
                                  varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    vv_listed *listed = NULL;
    size_t count = 0;
    const char *foreign = NULL;
    VV_CHECK(
        catalog->store->ops->list(catalog->store, catalog->folder, &arena, &listed, &count, err));
    *version = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = listed[i].path + strlen(catalog->folder) + 1;
        int64_t number = name[0] == 'v' ? parse_version(name + 1, SUFFIX) : 0;
        *version = VV_MAX(*version, number);
        if (!number && name[0] != '.' && strstr(name, SUFFIX))
            foreign = listed[i].path;
    }
    if (!*version && foreign)
        return vv_fail(err, VARVE_EUSAGE,
                       "%s belongs to an Iceberg table that another catalog manages; choose "
                       "another folder",
                       foreign);
    if (!*version && hint)
        return vv_fail(err, VARVE_ECORRUPT,
                       "%s is missing, and so is every earlier version; restore it, or remove the "
                       "table's folder to start again",
                       version_path(catalog, hint, &arena));
    return VARVE_OK;
}

/* Java's folder catalog can be set to gzip its versions, under a name that F1 does not guard. */
static varve_status check_no_gzip_after(const folder_catalog *catalog, int64_t version,
                                        varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    const char *path =
        vv_arena_printf(&arena, "%s/v%" PRId64 ".gz" SUFFIX, catalog->folder, version + 1);
    bool found = false;
    VV_CHECK(exists(catalog->store, path, &found, err));
    if (found)
        return vv_fail(err, VARVE_ECORRUPT,
                       "%s is compressed, which Varve does not read; with the engine that wrote "
                       "it, set write.metadata.compression-codec to none",
                       path);
    return VARVE_OK;
}

static varve_status find_newest(const folder_catalog *catalog, int64_t *version, varve_error *err) {
    int64_t hint = *version = read_hint(catalog);
    bool found = false;
    if (hint)
        VV_CHECK(has_version(catalog, hint, &found, err));
    if (!found)
        VV_CHECK(newest_listed(catalog, hint, version, err));
    if (!*version)
        return VARVE_OK;
    VV_CHECK(count_up(catalog, version, err));
    return check_no_gzip_after(catalog, *version, err);
}

static varve_status folder_load(vv_catalog *self, vv_metadata **out, varve_error *err) {
    folder_catalog *catalog = (folder_catalog *)self;
    VV_AUTO(vv_arena) arena = {0};
    VV_AUTO(vv_buf) json = {0};
    int64_t version = 0;
    *out = NULL;
    VV_CHECK(find_newest(catalog, &version, err));
    if (!version) {
        catalog->version = 0;
        return vv_fail(err, VARVE_ENOTFOUND, "there is no table metadata in %s", catalog->folder);
    }
    const char *path = version_path(catalog, version, &arena);
    varve_status status = vv_store_read_all(catalog->store, path, &json, err);
    if (status) /* it was there a moment ago, so its absence does not mean "no table" */
        return status == VARVE_ENOTFOUND ? VARVE_ECORRUPT : status;
    VV_TRY(vv_metadata_parse(vv_buf_str(&json), out, err), err, "table metadata %s", path);
    catalog->version = version;
    catalog->updated_ms = vv_metadata_updated_ms(*out);
    return VARVE_OK;
}

static varve_status folder_settle(vv_catalog *self, varve_error *err) {
    const folder_catalog *catalog = (const folder_catalog *)self;
    int64_t newest = catalog->version;
    if (!newest)
        return VARVE_OK;
    for (int64_t hint = read_hint(catalog);; hint = newest) {
        VV_CHECK(count_up(catalog, &newest, err));
        if (hint == newest)
            return VARVE_OK;
        char text[24];
        (void)snprintf(text, sizeof text, "%" PRId64, newest);
        VV_CHECK(
            catalog->store->ops->replace(catalog->store, catalog->hint_path, vv_str_of(text), err));
    }
}

/* A write without an answer may still be on its way, so finding nothing proves nothing. Only a file
 * under the name settles it, and writing the same bytes again is the way to get one there. */
static varve_status create_version(vv_store *store, const char *path, vv_str body,
                                   varve_error *err) {
    varve_status status = store->ops->create(store, path, body, err);
    if (status != VARVE_EINDOUBT)
        return status;
    for (int tries = 0; tries < CREATE_TRIES; tries++) {
        VV_AUTO(vv_buf) found = {0};
        status = vv_store_read_all(store, path, &found, NULL);
        if (!status)
            return vv_str_equal(vv_buf_str(&found), body) ? VARVE_OK : VARVE_ECONFLICT;
        if (status == VARVE_ENOTFOUND && store->ops->create(store, path, body, NULL) == VARVE_OK)
            return VARVE_OK;
    }
    return vv_wrap(err, VARVE_EINDOUBT, "the commit may or may not have landed");
}

static varve_status folder_swap(vv_catalog *self, vv_metadata *next, varve_error *err) {
    folder_catalog *catalog = (folder_catalog *)self;
    VV_AUTO(vv_arena) arena = {0};
    VV_AUTO(vv_buf) json = {0};
    const char *base = catalog->version ? version_path(catalog, catalog->version, &arena) : NULL;
    const char *path = version_path(catalog, catalog->version + 1, &arena);
    vv_metadata_follow(next, base, catalog->updated_ms);
    vv_metadata_serialise(next, &json);

    /* Once the base has been removed, its successor's name may be free again too (F2). */
    bool base_stands = true;
    if (base)
        VV_CHECK(exists(catalog->store, base, &base_stands, err));
    if (!base_stands)
        return vv_fail(err, VARVE_ECONFLICT, "%s was removed while this run was working", base);
    varve_status status = create_version(catalog->store, path, vv_buf_str(&json), err);
    if (status == VARVE_ECONFLICT)
        return vv_fail(err, status, "another writer committed %s first", path);
    VV_CHECK(status);
    catalog->version++;
    catalog->updated_ms = vv_metadata_updated_ms(next);
    (void)folder_settle(self, NULL); /* the commit stands even if the hint cannot follow */
    return VARVE_OK;
}

static void folder_close(vv_catalog *self) {
    folder_catalog *catalog = (folder_catalog *)self;
    vv_arena_clear(&catalog->arena);
    free(catalog);
}

vv_catalog *vv_catalog_folder(vv_store *store, const char *location) {
    static const vv_catalog_ops ops = {
        .load = folder_load,
        .swap = folder_swap,
        .settle = folder_settle,
        .close = folder_close,
    };
    folder_catalog *catalog = vv_alloc(1, sizeof *catalog);
    catalog->base.ops = &ops;
    catalog->store = store;
    catalog->folder = vv_arena_printf(&catalog->arena, "%s/metadata", location);
    catalog->hint_path = vv_arena_printf(&catalog->arena, "%s/version-hint.text", catalog->folder);
    return &catalog->base;
}
