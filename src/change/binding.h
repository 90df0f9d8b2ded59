/* How the columns of a layout feed those of the table. */
#pragma once

#include "change/feed.h"
#include "change/layout_cache.h"

typedef struct {
    const vv_field *field;
    const vv_slot *slot; /* NULL for a column of the delete rule that no input has had */
    int input;           /* its place in the layout, or -1 */
    vv_spelling spelling;
    vv_names nulls;
} vv_bound;

typedef struct {
    vv_bound *items;
    size_t count;
} vv_bounds;

typedef struct {
    vv_bounds stored, key, order, window, condition;
    bool has_new;      /* a column that the table does not have yet */
    bool lacks_own;    /* the key, order or window has a column that the table does not have yet */
    int operation;     /* the place of a column that is called as CDC tools call theirs, or -1 */
    const char *clash; /* why the layout is unusable: two of its names match; or NULL */
} vv_binding;

/* It lasts until `columns`, which are frozen, change. */
vv_binding *vv_bind(const vv_columns *columns, const vv_layout *layout, vv_arena *arena);
/* Binds a layout that the worker has not met lately, and adds its names to `seen`. */
static inline const vv_binding *vv_bind_cached(vv_layout_cache *cache, const vv_columns *columns,
                                               vv_sightings *seen, const vv_layout *layout) {
    vv_binding *binding = vv_layout_cache_get(cache, layout);
    if (binding)
        return binding;
    vv_sight_layout(seen, columns, layout);
    binding = vv_bind(columns, layout, &cache->arena);
    vv_layout_cache_put(cache, layout, binding, columns->slots.count + layout->count);
    return binding;
}
/* A hash of all in the binding that decides which row a record's bytes give. */
uint64_t vv_binding_hash(const vv_binding *binding, const vv_layout *layout, uint64_t context);

/* The stored columns that are not among `shown`. */
vv_names vv_missing_columns(vv_columns *columns, vv_names shown);
/* These list the problems of a dump that lacks columns, and of a layout that all the records of an
 * input share. */
void vv_check_missing(vv_columns *columns, const char *input, vv_names shown,
                      vv_problems *problems);
VV_MUST_USE varve_status vv_check_header(vv_columns *columns, const char *input,
                                         const vv_layout *layout, bool needs_all, varve_error *err);
