/* XXH3, whose output is stable between releases. Stored hashes and checksums depend on that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Hashes sort by `hi`, then `lo`. */
typedef struct {
    uint64_t hi, lo;
} vv_hash;

vv_hash vv_hash128(const void *bytes, size_t len, uint64_t seed);
uint64_t vv_hash64(const void *bytes, size_t len, uint64_t seed);

static inline bool vv_hash_equal(vv_hash a, vv_hash b) {
    return a.hi == b.hi && a.lo == b.lo;
}

static inline int vv_hash_compare(vv_hash a, vv_hash b) {
    if (a.hi != b.hi)
        return a.hi < b.hi ? -1 : 1;
    return (a.lo > b.lo) - (a.lo < b.lo);
}

/* 96 bits of the hash of a record's bytes. All zero means "none". */
typedef struct {
    uint32_t words[3];
} vv_print;
