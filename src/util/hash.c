#include "util/hash.h"

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

vv_hash vv_hash128(const void *bytes, size_t len, uint64_t seed) {
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, len, seed);
    return (vv_hash){hash.high64, hash.low64};
}

uint64_t vv_hash64(const void *bytes, size_t len, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes, len, seed);
}
