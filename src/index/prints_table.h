/* Finds row numbers by fingerprint. A slot holds a row number and, in the bits left over,
 * a tag from the fingerprint. The table only suggests rows: callers compare fingerprints. */
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "index/prints_file.h"

enum { VV_BUCKET_SLOTS = 16 };

/* One cache line. It fills from the front, and overflows into the next bucket of its part. */
typedef struct {
    uint32_t slots[VV_BUCKET_SLOTS];
} vv_bucket;

/* The table is cut into parts so that threads can fill it without sharing a bucket. */
typedef struct {
    vv_pages buckets;
    uint32_t parts, part_buckets;
    uint32_t tag_mask;
} vv_prints_table;

size_t vv_prints_table_memory(uint64_t rows);
/* Enters those of `prints` that are not zero, of which there are `present`; but of many equal ones
 * only the first few. */
VV_MUST_USE varve_status vv_prints_table_build(vv_prints_table *table, const vv_print *prints,
                                               uint32_t rows, uint64_t present, unsigned threads,
                                               varve_error *err);

static inline uint32_t vv_prints_table_part(const vv_prints_table *table, vv_print print) {
    return (uint32_t)(((uint64_t)print.words[1] * table->parts) >> 32);
}

/* The bucket that is `step` after the fingerprint's own. `step` is below `part_buckets`. */
static inline vv_bucket *vv_prints_table_bucket(const vv_prints_table *table, vv_print print,
                                                uint32_t step) {
    uint32_t at = (uint32_t)(((uint64_t)print.words[0] * table->part_buckets) >> 32) + step;
    at -= at >= table->part_buckets ? table->part_buckets : 0;
    size_t part = vv_prints_table_part(table, print);
    return (vv_bucket *)table->buckets.data + part * table->part_buckets + at;
}

/* Never zero, so an empty slot matches no tag. */
static inline uint32_t vv_prints_table_tag(const vv_prints_table *table, vv_print print) {
    uint32_t tag = print.words[2] & table->tag_mask;
    return tag ? tag : table->tag_mask;
}

/* A bit for each slot that equals `value` under `mask`. */
static inline unsigned vv_bucket_match(const vv_bucket *bucket, uint32_t mask, uint32_t value) {
#ifdef __SSE2__
    const __m128i *slots = (const __m128i *)bucket->slots;
    __m128i equal[4];
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; i++)
        equal[i] = _mm_cmpeq_epi32(_mm_and_si128(slots[i], _mm_set1_epi32((int)mask)),
                                   _mm_set1_epi32((int)value));
    return (unsigned)_mm_movemask_epi8(
        _mm_packs_epi16(_mm_packs_epi32(equal[0], equal[1]), _mm_packs_epi32(equal[2], equal[3])));
#else
    unsigned matches = 0;
    for (unsigned i = 0; i < VV_BUCKET_SLOTS; i++)
        matches |= (unsigned)((bucket->slots[i] & mask) == value) << i;
    return matches;
#endif
}

/* A bit for each slot that may hold `print`. */
static inline unsigned vv_prints_table_match(const vv_prints_table *table, const vv_bucket *bucket,
                                             vv_print print) {
    return vv_bucket_match(bucket, table->tag_mask, vv_prints_table_tag(table, print));
}

/* The row in the lowest slot of `matches`. */
static inline uint32_t vv_prints_table_row(const vv_prints_table *table, const vv_bucket *bucket,
                                           unsigned matches) {
    return bucket->slots[__builtin_ctz(matches)] & ~table->tag_mask;
}
