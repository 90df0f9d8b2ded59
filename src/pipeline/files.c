#include "pipeline/files.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "source/folder.h"
#include "source/names.h"
#include "store/store.h"
#include "util/compare.h"
#include "util/hash.h"

enum { DEEPEST = 32, NO_FILES = 1, UNLISTED = 2 };

typedef struct {
    vv_source_files *out;
    vv_store *store;
    bool as_parts; /* the matches are one dump */
    VV_VEC(vv_listed) matches;
    size_t files; /* that have been stamped */
} lister;

static void lister_clear(lister *self) {
    vv_store_close(self->store);
    free(self->matches.items);
}

static int64_t ms_of(struct timespec time) {
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static bool is_hidden(const char *path) {
    const char *name = vv_path_name(path);
    return *name == '.' || *name == '_';
}

/* A copy may keep a file's old time, but not that of its folder's last change. */
static void note_folder(lister *self, const char *path) {
    struct stat info;
    if (!self->store->remote && stat(path, &info) == 0)
        self->out->changed_ms = VV_MAX(self->out->changed_ms, ms_of(info.st_ctim));
}

/* The dump lacks a part that is there only under the name of an unfinished copy. */
static void note_unfinished(lister *self, const vv_listed *item, const char *pattern,
                            const vv_listed *items, size_t count) {
    const char *dot = strrchr(vv_path_name(item->path), '.');
    if (!dot || is_hidden(item->path))
        return;
    const char *whole = vv_arena_copy(&self->out->arena, item->path, (size_t)(dot - item->path));
    bool lacks = fnmatch(pattern, vv_path_name(whole), 0) == 0;
    for (size_t i = 0; lacks && i < count; i++)
        lacks = strcmp(items[i].path, whole) != 0;
    if (!lacks)
        return;
    vv_source_files *out = self->out;
    out->missing = vv_arena_printf(&out->arena, "%s, only %s", whole, vv_path_name(item->path));
    out->stamp = vv_hash64(whole, strlen(whole), out->stamp) | 1;
}

static varve_status match(lister *self, const char *folder, const char *pattern, varve_error *err) {
    vv_arena *arena = &self->out->arena;
    const char *rest = pattern + strcspn(pattern, "/");
    const char *own = vv_arena_copy(arena, pattern, (size_t)(rest - pattern));
    rest += strspn(rest, "/");
    vv_listed *items = NULL;
    size_t count = 0;
    VV_CHECK(self->store->ops->list(self->store, folder, arena, &items, &count, err));
    if (self->as_parts)
        note_folder(self, folder);
    for (const vv_listed *item = items; item < items + count; item++) {
        const char *name = vv_path_name(item->path);
        if (self->as_parts && vv_name_is_unfinished(name))
            note_unfinished(self, item, own, items, count);
        if ((is_hidden(name) && *own != *name) || vv_name_is_unfinished(name) ||
            fnmatch(own, name, 0) != 0)
            continue;
        if (!*rest)
            VV_PUSH(self->matches, *item);
        else if (item->folder)
            VV_CHECK(match(self, item->path, rest, err));
    }
    return VARVE_OK;
}

/* A folder gets the time of its newest file. Markers such as _SUCCESS count: a dump may have been
 * refused for want of one. */
static varve_status stamp(lister *self, vv_listed *item, int depth, varve_error *err) {
    vv_source_files *out = self->out;
    if (!item->folder) {
        uint64_t facts[] = {vv_hash64(item->path, strlen(item->path), 0), item->size,
                            (uint64_t)item->modified_ms};
        out->stamp = vv_hash64(facts, sizeof facts, out->stamp) | 1;
        out->newest_ms = VV_MAX(out->newest_ms, item->modified_ms);
        out->changed_ms = VV_MAX(out->changed_ms, item->modified_ms);
        self->files += !depth || !is_hidden(item->path);
        return VARVE_OK;
    }
    if (depth > DEEPEST)
        return vv_fail(err, VARVE_EREFUSED, "%s: folders nest more than %d deep, or a link loops",
                       item->path, DEEPEST);
    VV_AUTO(vv_arena) arena = {0};
    vv_listed *items = NULL;
    size_t count = 0;
    VV_CHECK(self->store->ops->list(self->store, item->path, &arena, &items, &count, err));
    note_folder(self, item->path);
    item->modified_ms = 0;
    for (vv_listed *inner = items; inner < items + count; inner++) {
        if (*vv_path_name(inner->path) == '.' || (inner->folder && is_hidden(inner->path)))
            continue;
        VV_CHECK(stamp(self, inner, depth + 1, err));
        item->modified_ms = VV_MAX(item->modified_ms, inner->modified_ms);
    }
    return VARVE_OK;
}

/* What is not there is taken for an empty folder. */
static varve_status describe(lister *self, const char *path, vv_listed *out, varve_error *err) {
    *out = (vv_listed){path, .folder = true};
    struct stat info;
    if (!self->store->remote) {
        if (stat(path, &info) == 0 && !S_ISDIR(info.st_mode))
            *out = (vv_listed){path, (uint64_t)info.st_size, ms_of(info.st_mtim)};
        return VARVE_OK;
    }
    vv_arena *arena = &self->out->arena;
    uint64_t size = 0;
    varve_status status = vv_store_size(self->store, path, &size, err);
    if (status)
        return status == VARVE_ETRANSIENT ? status : VARVE_OK;
    vv_listed *items = NULL;
    size_t count = 0;
    const char *folder = vv_arena_copy(arena, path, (size_t)(vv_path_name(path) - path) - 1);
    VV_CHECK(self->store->ops->list(self->store, folder, arena, &items, &count, err));
    for (size_t i = 0; i < count; i++) {
        if (!items[i].folder && strcmp(items[i].path, path) == 0)
            *out = items[i];
    }
    return VARVE_OK;
}

static void sort_matches(lister *self) {
    size_t count = self->matches.count;
    vv_listed *items = self->matches.items;
    if (count < 2)
        return;
    qsort(items, count, sizeof *items, vv_by_text);
    const vv_listed *copy = vv_arena_copy(&self->out->arena, items, count * sizeof *items);
    const char **paths = VV_NEW(&self->out->arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        paths[i] = items[i].path;
    vv_names_sort(paths, count);
    for (size_t i = 0; i < count; i++)
        items[i] = *(const vv_listed *)bsearch(&(vv_listed){paths[i]}, copy, count, sizeof *copy,
                                               vv_by_text);
}

static varve_status keep_one(lister *self, vv_pick pick, const char *folder, varve_error *err) {
    vv_listed *items = self->matches.items;
    size_t best = self->matches.count - 1;
    for (size_t i = self->matches.count; pick == VV_PICK_NEWEST && i--;) {
        lister aside = {&(vv_source_files){.stamp = NO_FILES}, self->store};
        VV_CHECK(stamp(&aside, &items[i], 0, err));
        best = items[i].modified_ms > items[best].modified_ms ? i : best;
    }
    items[0] = items[best];
    self->matches.count = 1;
    self->out->picked = items->path + strlen(folder) + 1;
    return VARVE_OK;
}

static varve_status list_source(const vv_source *source, vv_pick pick, vv_source_files *out,
                                varve_error *err) {
    VV_AUTO(lister) self = {out, .as_parts = pick == VV_PICK_ALL};
    const char *place = NULL;
    VV_CHECK(vv_store_open(source->place, &out->arena, &self.store, &place, err));
    vv_listed whole = {place, .folder = true};
    if (!source->pattern)
        VV_CHECK(describe(&self, place, &whole, err));
    out->one_file = !whole.folder;
    out->has_folder = whole.folder && (self.store->remote || access(place, F_OK) == 0);
    bool picks = pick > VV_PICK_ALL && whole.folder, matches = source->pattern || picks;
    if (matches)
        VV_CHECK(match(&self, place, source->pattern ? source->pattern : "*", err));
    else
        VV_PUSH(self.matches, whole);
    sort_matches(&self);
    if (picks && self.matches.count)
        VV_CHECK(keep_one(&self, pick, place, err));
    out->only_folders = source->pattern && self.matches.count;
    for (size_t i = 0; i < self.matches.count; i++) {
        out->only_folders &= self.matches.items[i].folder;
        VV_CHECK(stamp(&self, &self.matches.items[i], 0, err));
        /* A link keeps its own name, which may tell its format or its date. */
        VV_PUSH(out->inputs, matches ? self.matches.items[i].path : source->place);
    }
    if (!self.files && !out->missing)
        out->missing = vv_arena_printf(&out->arena, "%s%s%s", place, source->pattern ? "/" : "",
                                       source->pattern ? source->pattern : "");
    return VARVE_OK;
}

varve_status vv_source_files_list(const vv_pipeline *pipeline, vv_source_files *out,
                                  varve_error *err) {
    vv_source_files_clear(out);
    out->stamp = NO_FILES;
    varve_status status = VARVE_OK;
    for (size_t i = 0; !status && i < pipeline->source_count; i++)
        status = list_source(&pipeline->sources[i], pipeline->pick, out, err);
    if (status)
        out->stamp = UNLISTED;
    if (pipeline->source_count > 1)
        out->picked = NULL;
    return status;
}

bool vv_source_files_precede(const vv_source_files *files, vv_pick pick, const char *name,
                             int64_t ms) {
    if (!files->picked || !name || strcmp(files->picked, name) == 0)
        return false;
    const char *pair[] = {files->picked, name};
    vv_names_sort(pair, 2);
    return pick == VV_PICK_NEWEST ? files->newest_ms < ms : pair[1] == name;
}

void vv_source_files_clear(vv_source_files *files) {
    free(files->inputs.items);
    vv_arena_clear(&files->arena);
    *files = (vv_source_files){0};
}
