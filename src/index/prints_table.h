/* Finds row numbers by fingerprint. A slot holds a row number and, in the bits left over,
 * a tag from the fingerprint. The table only suggests rows: callers compare fingerprints. */
#pragma once

/* A slot is written once, so a wide read that races with that is sound; but not to the sanitizer.
 */
#if defined(__SSE2__) && !defined(__SANITIZE_THREAD__)
#define VV_WIDE_MATCH
#include <emmintrin.h>
#endif

#include "index/prints_file.h"

enum { VV_BUCKET_SLOTS = 16 };

/* One cache line. It fills from the front, and overflows into the next bucket. */
typedef struct {
    uint32_t slots[VV_BUCKET_SLOTS];
} vv_bucket;

/* Any threads may enter rows and look for them at once. */
typedef struct {
    vv_pages buckets;
    uint32_t count; /* of those */
    uint32_t tag_mask;
} vv_prints_table;

size_t vv_prints_table_memory(uint64_t entries);
/* Makes room for so many entries, whose rows are below `rows`. */
VV_MUST_USE varve_status vv_prints_table_open(vv_prints_table *table, uint64_t entries,
                                              uint32_t rows, varve_error *err);
/* Enters every `stride`-th row from `first` up to `end`, unless its fingerprint is zero; but of
 * many equal ones only the first few. */
void vv_prints_table_enter(const vv_prints_table *table, const vv_print *prints, uint32_t first,
                           uint32_t end, uint32_t stride);

/* The bucket that is `step` after the fingerprint's own. `step` is below `count`. */
static inline vv_bucket *vv_prints_table_bucket(const vv_prints_table *table, vv_print print,
                                                uint32_t step) {
    uint32_t at = (uint32_t)(((uint64_t)print.words[0] * table->count) >> 32) + step;
    return (vv_bucket *)table->buckets.data + (at >= table->count ? at - table->count : at);
}

/* Never zero, so an empty slot matches no tag. */
static inline uint32_t vv_prints_table_tag(const vv_prints_table *table, vv_print print) {
    uint32_t tag = print.words[2] & table->tag_mask;
    return tag ? tag : table->tag_mask;
}

static inline uint32_t vv_bucket_slot(const vv_bucket *bucket, unsigned slot) {
    return __atomic_load_n(&bucket->slots[slot], __ATOMIC_ACQUIRE);
}

static inline bool vv_bucket_is_full(const vv_bucket *bucket) {
    return vv_bucket_slot(bucket, VV_BUCKET_SLOTS - 1) != 0;
}

/* A bit for each slot that equals `value` under `mask`. */
static inline unsigned vv_bucket_match(const vv_bucket *bucket, uint32_t mask, uint32_t value) {
#ifdef VV_WIDE_MATCH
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
        matches |= (unsigned)((vv_bucket_slot(bucket, i) & mask) == value) << i;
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
    return vv_bucket_slot(bucket, (unsigned)__builtin_ctz(matches)) & ~table->tag_mask;
}
