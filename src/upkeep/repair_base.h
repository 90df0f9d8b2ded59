/* Finds the best of a table's state that is still sound. */
#pragma once

#include "table/standing.h"
#include "upkeep/verify_files.h"

typedef struct {
    vv_standing base;      /* whose index the table now has; a `state_id` of 0 for a patchwork */
    bool state_lost;       /* the nearest state file is unusable */
    bool index_lost;       /* or some of its index is */
    int64_t kept_id;       /* the snapshot whose state file is used; 0 for none */
    uint64_t letters_lost; /* of those that this file lists */
} vv_salvage;

/* Gives the checker's table, which has a view, a state with only sound files in it. */
VV_MUST_USE varve_status vv_salvage_state(vv_checker *checker, vv_salvage *out, varve_error *err);
