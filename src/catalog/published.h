/* What the files about a published table share. Others use catalog/catalog.h.
 *
 * K1. The folder's newest version says where the commit point is. The one that first names a
 * catalog is the seal. It is a commit of the folder, so a writer that began before it loses. K2. A
 * seal is the table until it has been entered in the catalog, which any writer may do. K3. The
 * folder's later versions are copies of the catalog's. They let a reader of the folder follow, and
 * tell an entry that was dropped from one not yet made: no commit goes to the catalog until the
 * seal has such a successor. K4. A copy is made of a version that was read after the copy before
 * it, so copies never go back. K5. Each commit adds a token to a short list among the properties.
 * That is how one without an answer is looked up, whatever has been committed since. */
#pragma once

#include "catalog/entry.h"
#include "catalog/versions.h"

/* Only in the folder's versions: which file it is a copy of, and its snapshot at the time. */
#define VV_COPY_OF_PROPERTY "varve.catalog.copy-of"
#define VV_COPY_AT_PROPERTY "varve.catalog.copy-at"

/* What a catalog has under the table's name. */
typedef enum {
    VV_ENTRY_ABSENT,
    VV_ENTRY_OURS,
    VV_ENTRY_FOREIGN,
    VV_ENTRY_HOLLOW, /* it names a file in our folder that is gone, or that only a folder commits */
} vv_entry_state;

typedef struct {
    vv_catalog base;
    vv_arena arena;
    const char *location;
    vv_versions versions;
    vv_catalog *folder;

    vv_metadata *copy; /* the folder's newest version; NULL if there is none */
    bool copies_lost;  /* another engine swept them away, and `copy` only stands in for one */
    vv_publication publication; /* in `arena` */
    vv_entry *entry;
    vv_head head; /* the base of the next swap; none until the table is entered */
    bool stale;   /* a copy failed half way, so `copy` may be newer than `head`, or NULL */
    int64_t loaded_ms;
    vv_paths logged; /* the earlier files that `head` named when it was loaded */
} vv_published;

/* Sets `copy` and `publication`. A table that has moved counts as not published. */
VV_MUST_USE varve_status vv_published_read_folder(vv_published *self, varve_error *err);
/* Whether the folder's newest version is a seal (K2); and one of a table that is yet to be made. */
bool vv_published_is_sealed(const vv_published *self);
bool vv_published_is_reserved(const vv_published *self);
/* Commits a version of the folder: a copy of the file `of`, or else a seal. */
VV_MUST_USE varve_status vv_published_write_folder(vv_published *self, const vv_metadata *metadata,
                                                   const char *of, varve_error *err);
void vv_published_unmark(vv_metadata *metadata);

/* Replaces `head`, which has metadata at least if the entry is ours. */
VV_MUST_USE varve_status vv_published_look(const vv_published *self, vv_entry *entry, vv_head *head,
                                           vv_entry_state *state, varve_error *err);
/* Says what is wrong with an entry that is not ours, and what to do. */
VV_MUST_USE varve_status vv_published_fault(const vv_published *self, vv_entry_state state,
                                            varve_error *err);
/* Each sets `head`, and is VARVE_ECONFLICT if another writer was first. */
VV_MUST_USE varve_status vv_published_enter(vv_published *self, const vv_metadata *first,
                                            varve_error *err);
VV_MUST_USE varve_status vv_published_move(vv_published *self, const vv_metadata *next,
                                           varve_error *err);
