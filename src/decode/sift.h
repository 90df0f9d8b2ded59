/* Asks a sink which of some records it needs. */
#pragma once

#include "decode/record.h"

enum { VV_SIFTED_AT_ONCE = 512 };

/* The numbers of the records that must be parsed, in order, and the fingerprint of each. */
typedef struct {
    size_t count;
    uint32_t wanted[VV_SIFTED_AT_ONCE];
    vv_print prints[VV_SIFTED_AT_ONCE];
} vv_sifted;

/* A sink that does not sift wants them all, without fingerprints, and `records` is not read. */
static inline void vv_sift(const vv_sink *sink, unsigned worker, const vv_str *records,
                           size_t count, vv_sifted *out) {
    if (sink->sift) {
        out->count = sink->sift(sink->self, worker, records, count, out->wanted, out->prints);
        return;
    }
    out->count = count;
    for (size_t i = 0; i < count; i++) {
        out->wanted[i] = (uint32_t)i;
        out->prints[i] = (vv_print){{0}};
    }
}
