#include "index/prints_table.h"

#include "util/threads.h"

enum {
    BUCKET_ROWS = 12,
    /* Equal fingerprints all want one bucket, and would make filling and searching quadratic. */
    MOST_COPIES = 4,
    /* Every part reads all the fingerprints, so more would gain nothing. */
    MOST_PARTS = 8,
    LEAST_PART_ROWS = 1 << 16,
    STEP_ROWS = 2048,
    PREFETCH_ROWS = 32,
};

typedef struct {
    const vv_prints_table *table;
    const vv_print *prints;
    uint32_t rows;
} filling;

size_t vv_prints_table_memory(uint64_t rows) {
    return (size_t)(rows / BUCKET_ROWS + MOST_PARTS) * sizeof(vv_bucket);
}

static void enter(const vv_prints_table *table, const vv_print *prints, uint32_t row) {
    vv_print print = prints[row];
    unsigned copies = 0;
    for (uint32_t step = 0; step < table->part_buckets; step++) {
        vv_bucket *bucket = vv_prints_table_bucket(table, print, step);
        /* Comparing fingerprints misses the cache, so it waits until the tags look alike. */
        for (unsigned m = vv_prints_table_match(table, bucket, print); m; m &= m - 1)
            if (++copies >= MOST_COPIES &&
                vv_print_equal(prints[vv_prints_table_row(table, bucket, m)], print))
                return;
        unsigned empty = vv_bucket_match(bucket, UINT32_MAX, 0);
        if (empty) {
            bucket->slots[__builtin_ctz(empty)] = vv_prints_table_tag(table, print) | row;
            return;
        }
    }
}

static varve_status fill_part(void *context, size_t part, unsigned worker, varve_error *err) {
    (void)worker, (void)err;
    const filling *self = context;
    const vv_prints_table table = *self->table;
    const vv_print *prints = self->prints;
    uint32_t ours[STEP_ROWS] = {0};
    for (uint32_t first = 0; first < self->rows; first += STEP_ROWS) {
        uint32_t end = VV_MIN(first + STEP_ROWS, self->rows);
        size_t count = 0;
        for (uint32_t row = first; row < end; row++) {
            ours[count] = row;
            count += (size_t)(vv_prints_table_part(&table, prints[row]) == part) &
                     (size_t)!vv_print_is_none(prints[row]);
        }
        for (size_t i = 0; i < count + PREFETCH_ROWS; i++) {
            if (i < count)
                __builtin_prefetch(vv_prints_table_bucket(&table, prints[ours[i]], 0), 1);
            if (i >= PREFETCH_ROWS)
                enter(&table, prints, ours[i - PREFETCH_ROWS]);
        }
    }
    return VARVE_OK;
}

varve_status vv_prints_table_build(vv_prints_table *table, const vv_print *prints, uint32_t rows,
                                   uint64_t present, unsigned threads, varve_error *err) {
    table->parts = (uint32_t)VV_MIN(VV_MIN(threads, MOST_PARTS), present / LEAST_PART_ROWS + 1);
    table->part_buckets = (uint32_t)(present / BUCKET_ROWS / table->parts + 1);
    table->tag_mask = UINT32_MAX << (32 - __builtin_clz(rows | 1));
    size_t size = (size_t)table->parts * table->part_buckets * sizeof(vv_bucket);
    VV_CHECK(vv_pages_alloc(&table->buckets, size, err));
    filling job = {table, prints, rows};
    return vv_parallel(present ? table->parts : 0, threads, fill_part, &job, err);
}
