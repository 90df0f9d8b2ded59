/* Compares the rows of a table with an index that may not reflect them, and makes one that does.
 * Catching up, verifying and repairing all go this way: take a census of the rows, walk it beside
 * the index, and perhaps commit.
 *
 * R1. An entry is believed without reading its row only if its file is known to the state and the
 *     row is not deleted. Every other live row is read.
 * R2. A key's order never falls, and outlives its row. So any earlier index is a safe start.
 * R3. Data files never change. A known file whose row is not as the index has it is damaged, and
 *     the index must not be made to agree with it. */
#pragma once

#include "apply/apply.h"
#include "commit/commit.h"
#include "commit/work.h"
#include "table/standing.h"

/* Start it as zero, with the first two members set. The table has a view and a state. */
typedef struct {
    vv_work *work;
    vv_table *table;

    vv_arena arena;
    bool *known;      /* for each data file, whether the state's places in it mean this very file */
    bool hashes_hold; /* the state's row hashes are of the columns that the table has now */
    vv_pages live_rows; /* a bit for each */
    uint64_t *dead_in;  /* for each data file */
    uint64_t live;

    bool everything;     /* was read, rather than the files that are not known */
    vv_changes *tickets; /* of the rows that were read */
} vv_census;

/* Numbers the files that have no number, and counts their rows. `base` says whose state the table
 * has; with a `state_id` of 0 no file is known. */
VV_MUST_USE varve_status vv_census_begin(vv_census *census, vv_standing base, varve_error *err);
VV_MUST_USE varve_status vv_census_read(vv_census *census, bool everything, varve_error *err);
/* Whether the table's state has the census's counts of live and of deleted rows. */
bool vv_census_matches_state(const vv_census *census);
/* Gives it those counts. */
void vv_census_update_state(const vv_census *census);
void vv_census_clear(vv_census *census);

typedef struct {
    uint64_t count;
    vv_place example;
} vv_offenders;

typedef struct {
    uint64_t indexed;              /* live entries of the index to be */
    uint64_t added, changed, gone; /* keys; a row that has only moved is none of these */
    vv_offenders repeats;          /* rows that lose to another with their key */
    vv_offenders keyless;          /* rows with NULL in their key */
} vv_differences;

typedef struct {
    vv_differences found;
    vv_pages doomed;   /* a bit for each of the offenders */
    uint64_t *astray;  /* for each data file, its rows that the index lacks or misplaces */
    uint64_t *altered; /* and those that break R3 */
    json_t *runs;
} vv_reconciled;

/* Where index runs go. Without a store, none is written. */
typedef struct {
    vv_store *store;
    const char *folder;
    bool whole; /* every entry, rather than those that change */
} vv_run_target;

/* `out` starts as zero. After a failure it still lists the runs that were written. */
VV_MUST_USE varve_status vv_reconcile(const vv_census *census, vv_run_target target,
                                      vv_reconciled *out, varve_error *err);
void vv_reconciled_clear(vv_reconciled *reconciled);
/* Removes the runs that were written to the table's own index folder. */
void vv_reconciled_abandon(const vv_table *table, const vv_reconciled *reconciled);
/* Commits the runs and the census, and deletes the offenders. Abandons the runs after a failure. */
VV_MUST_USE varve_status vv_reconciled_commit(const vv_census *census,
                                              const vv_reconciled *reconciled, vv_commit_plan plan,
                                              varve_summary *summary, varve_error *err);

/* Adds a line for each data file that breaks R3. */
void vv_tell_altered(const vv_census *census, const vv_reconciled *reconciled, vv_problems *faults);
/* Adds a line for repeated keys, and one for NULL keys, each with its example and then `ending`. */
VV_MUST_USE varve_status vv_tell_offenders(const vv_census *census, const vv_differences *found,
                                           const char *ending, vv_problems *faults,
                                           varve_error *err);
