#include "index/prints_table.h"

enum {
    BUCKET_ROWS = 12,
    /* Equal fingerprints all want one bucket, and would make filling and searching quadratic. */
    MOST_COPIES = 4,
    PREFETCH_ROWS = 32,
};

size_t vv_prints_table_memory(uint64_t entries) {
    return (size_t)(entries / BUCKET_ROWS + 1) * sizeof(vv_bucket);
}

varve_status vv_prints_table_open(vv_prints_table *table, uint64_t entries, uint32_t rows,
                                  varve_error *err) {
    size_t size = vv_prints_table_memory(entries);
    table->count = (uint32_t)(size / sizeof(vv_bucket));
    table->tag_mask = UINT32_MAX << (32 - __builtin_clz(rows | 1));
    return vv_pages_alloc(&table->buckets, size, err);
}

/* False if the bucket is full. */
static bool take_slot(vv_bucket *bucket, uint32_t value) {
    for (unsigned m = vv_bucket_match(bucket, UINT32_MAX, 0); m; m &= m - 1) {
        uint32_t empty = 0;
        if (__atomic_compare_exchange_n(&bucket->slots[__builtin_ctz(m)], &empty, value, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

static void enter(const vv_prints_table *table, const vv_print *prints, uint32_t row) {
    vv_print print = prints[row];
    unsigned copies = 0;
    for (uint32_t step = 0; step < table->count; step++) {
        vv_bucket *bucket = vv_prints_table_bucket(table, print, step);
        /* Comparing fingerprints misses the cache, so it waits until the tags look alike. */
        for (unsigned m = vv_prints_table_match(table, bucket, print); m; m &= m - 1)
            if (++copies >= MOST_COPIES &&
                vv_print_equal(prints[vv_prints_table_row(table, bucket, m)], print))
                return;
        if (take_slot(bucket, vv_prints_table_tag(table, print) | row))
            return;
    }
}

void vv_prints_table_enter(const vv_prints_table *table, const vv_print *prints, uint32_t first,
                           uint32_t end, uint32_t stride) {
    const vv_prints_table own = *table;
    uint32_t ahead = first;
    for (uint32_t row = first; row < end; row += stride) {
        for (; ahead < end && ahead - row < PREFETCH_ROWS * stride; ahead += stride)
            __builtin_prefetch(vv_prints_table_bucket(&own, prints[ahead], 0), 1);
        if (!vv_print_is_none(prints[row]))
            enter(&own, prints, row);
    }
}
