/* The commit that takes every value of some keys out of the current files. The purge that it asks
 * for, in upkeep/upkeep.h, then removes all that is older. */
#pragma once

#include "commit/work.h"
#include "table/table.h"

typedef struct {
    vv_hash hash;
    bool possible;  /* else no row can have it, though a bad record may */
    vv_names parts; /* as text, to find it in dead letters */
    bool found;     /* set if the table had anything of it */
    bool unranked;  /* set if the index has no order for it, by which to tell a late change */
} vv_erased_key;

/* One attempt, on a table that is open for writing. */
VV_MUST_USE varve_status vv_erase_keys(vv_work *work, vv_table *table, vv_erased_key *keys,
                                       size_t count, varve_upkeep *done, varve_error *err);
