/* Puts the winners in order of partition, then of the sort columns, then of arrival. It is a merge
 * sort through scratch files: of what grows with the rows, only their new ranks stay in memory. */
#pragma once

#include "apply/winners.h"
#include "iceberg/spec.h"

/* One write makes a file for each, so more than this many are refused. */
enum { VV_MAX_PARTITIONS = 100000 };

/* Consecutive ranks in one partition. */
typedef struct {
    uint64_t first, rows;
    vv_str partition;
} vv_stretch;

typedef VV_VEC(vv_stretch) vv_stretches;

typedef struct {
    vv_winners rows;
    vv_pages ranks; /* for each rank by arrival, the one in `rows`, as a uint32_t */
    vv_stretches partitions;
    vv_arena arena;
    vv_spill *spill;
} vv_arranged;

/* There is at least one winner. `out` starts as zero, and needs clearing after a failure too. */
VV_MUST_USE varve_status vv_arrange(const vv_apply *apply, const vv_partitioner *partitioner,
                                    const vv_winners *winners, vv_arranged *out, varve_error *err);
void vv_arranged_clear(vv_arranged *arranged);
