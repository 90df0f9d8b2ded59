/* Which runs to merge. This reads nothing but the list. */
#pragma once

#include "index/run.h"

/* The shards are merged in this many slices, or in several neighbouring slices at once. */
enum { VV_SLICES = 16 };

/* One new run takes over `range` from the run at place `from` in the list and all after it. */
typedef struct {
    vv_range range;
    size_t from;
    uint64_t bytes; /* about what it reads */
} vv_merge;

/* Returns how many merges it put in `out`. Their ranges rise and do not overlap. */
size_t vv_tiers_plan(const vv_index *index, const vv_merge_config *config, vv_merge out[VV_SLICES]);
/* Puts in `out` the list as it is after the merges, and returns its length. `made` has the new run
 * of each merge, without a name if it would have been empty. */
size_t vv_tiers_replace(const vv_index *index, const vv_merge *merges, const vv_run *made,
                        size_t count, vv_run *out);
