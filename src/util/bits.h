/* Bitmaps that several threads may set at once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline size_t vv_bits_words(uint64_t bits) {
    return (size_t)((bits + 63) / 64);
}

static inline bool vv_bits_get(const uint64_t *words, uint64_t bit) {
    return (__atomic_load_n(&words[bit / 64], __ATOMIC_RELAXED) >> (bit % 64)) & 1;
}

/* How many are set in the words that hold the first `bits`. */
static inline uint64_t vv_bits_count(const uint64_t *words, uint64_t bits) {
    uint64_t count = 0;
    for (size_t at = 0; at < vv_bits_words(bits); at++)
        count += words[at] ? (uint64_t)__builtin_popcountll(words[at]) : 0;
    return count;
}

/* Returns whether the bit was set already. */
static inline bool vv_bits_set(uint64_t *words, uint64_t bit) {
    uint64_t mask = (uint64_t)1 << (bit % 64);
    return (__atomic_fetch_or(&words[bit / 64], mask, __ATOMIC_RELAXED) & mask) != 0;
}
