#include "util/name_map.h"

typedef struct vv_name_cell {
    const char *name;
    uint64_t hash;
    size_t number;
} cell;

static void place(vv_name_map *map, cell entry) {
    size_t at = entry.hash & (map->capacity - 1);
    while (map->cells[at].name)
        at = (at + 1) & (map->capacity - 1);
    map->cells[at] = entry;
    map->count++;
}

void vv_name_map_put(vv_name_map *map, const char *name, size_t number) {
    if (2 * map->count >= map->capacity) {
        vv_name_map old = *map;
        size_t capacity = VV_MAX(2 * old.capacity, 32U);
        *map = (vv_name_map){vv_alloc(capacity, sizeof(cell)), 0, capacity};
        for (size_t i = 0; i < old.capacity; i++)
            if (old.cells[i].name)
                place(map, old.cells[i]);
        free(old.cells);
    }
    place(map, (cell){name, vv_name_hash(vv_str_of(name)), number});
}

bool vv_name_map_get(const vv_name_map *map, const char *name, size_t *number) {
    if (!map->count)
        return false;
    uint64_t hash = vv_name_hash(vv_str_of(name));
    size_t mask = map->capacity - 1;
    for (size_t at = hash & mask; map->cells[at].name; at = (at + 1) & mask) {
        const cell *entry = &map->cells[at];
        if (entry->hash == hash && vv_same_name(entry->name, name)) {
            if (number)
                *number = entry->number;
            return true;
        }
    }
    return false;
}

void vv_name_map_clear(vv_name_map *map) {
    free(map->cells);
    *map = (vv_name_map){0};
}
