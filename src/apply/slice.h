/* The tickets of a slice of the key hashes, in order of key and then of arrival. */
#pragma once

#include "change/changes.h"

typedef struct {
    uint64_t hi; /* of its key */
    const vv_ticket *ticket;
} vv_sorted;

/* Zero is empty, and a slice may be loaded again and again. */
typedef struct {
    vv_sorted *items;
    size_t count;
    uint64_t high; /* the greatest `hi` that belongs to it */
    vv_buf tickets;
    vv_pages memory;
} vv_slice;

/* Into how many slices, as a power of two, to cut the hashes so that each is cheap to sort. */
unsigned vv_slice_bits(const vv_changes *changes);
VV_MUST_USE varve_status vv_slice_load(vv_slice *slice, const vv_changes *changes, unsigned bits,
                                       uint64_t number, varve_error *err);
/* Where the tickets for the key of item `at` end. */
size_t vv_slice_key_end(const vv_slice *slice, size_t at);
void vv_slice_clear(vv_slice *slice);
