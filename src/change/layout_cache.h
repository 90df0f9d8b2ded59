/* What one worker has worked out about each of the layouts that it met lately. */
#pragma once

#include "decode/record.h"

enum { VV_CACHED_LAYOUTS = 1024 };

/* Zero is empty. What is cached lives in `arena`. */
typedef struct {
    vv_arena arena;
    size_t weight;
    struct {
        vv_hash id;
        void *value;
    } cells[VV_CACHED_LAYOUTS];
} vv_layout_cache;

static inline void *vv_layout_cache_get(const vv_layout_cache *cache, const vv_layout *layout) {
    size_t at = layout->id.lo % VV_CACHED_LAYOUTS;
    return vv_hash_equal(cache->cells[at].id, layout->id) ? cache->cells[at].value : NULL;
}

/* `weight` is about how many columns the value describes. */
static inline void vv_layout_cache_put(vv_layout_cache *cache, const vv_layout *layout, void *value,
                                       size_t weight) {
    size_t at = layout->id.lo % VV_CACHED_LAYOUTS;
    cache->cells[at].id = layout->id;
    cache->cells[at].value = value;
    cache->weight += weight + 4;
}

static inline void vv_layout_cache_clear(vv_layout_cache *cache) {
    vv_arena_clear(&cache->arena);
    memset(cache, 0, sizeof *cache);
}

/* Bounds the cache's memory. Call it while nothing from the cache is in use. */
static inline void vv_layout_cache_trim(vv_layout_cache *cache) {
    if (cache->weight > 1 << 16)
        vv_layout_cache_clear(cache);
}
