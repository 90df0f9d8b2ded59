/* Numbers by column name, matched as vv_name_equal does. */
#pragma once

#include "util/text.h"

/* Zero is empty. */
typedef struct {
    struct vv_name_cell *cells;
    size_t count, capacity;
} vv_name_map;

/* Borrows `name`, which is not in the map yet. */
void vv_name_map_put(vv_name_map *map, const char *name, size_t number);
/* `number` may be NULL. Any threads at once, while none puts. */
bool vv_name_map_get(const vv_name_map *map, const char *name, size_t *number);
void vv_name_map_clear(vv_name_map *map);

static inline bool vv_same_name(const char *a, const char *b) {
    return vv_name_equal(vv_str_of(a), vv_str_of(b));
}
