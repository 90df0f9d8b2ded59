/* One call that writes to a table, and one attempt at it. */
#pragma once

#include "apply/apply.h"
#include "change/intake.h"
#include "commit/commit.h"
#include "commit/work.h"
#include "job/options.h"
#include "source/input.h"

typedef enum { VV_SNAPSHOT, VV_UPSERT_FILES, VV_REPLAY, VV_ALTER } vv_mode;

typedef struct {
    vv_mode mode;
    const char *command;
    const varve_options *options;
    vv_work work;
    vv_inputs inputs;
    varve_summary summary;
    bool compacts, expires; /* once the write is done */
} vv_job;

/* Everything that depends on the version of the table, and starts afresh after a lost race. */
typedef struct {
    vv_job *job;
    vv_arena arena;
    vv_table *table;
    uint64_t seed;
    vv_columns columns;
    vv_condition *condition;
    vv_feed feed;
    vv_buf position; /* of a dump */
    int64_t as_of_ms;
    uint64_t superseded; /* letters that a replay passes over */
    bool surveyed, parses_all;
    bool repartitions; /* the metadata has a new default spec */

    /* These also start afresh when the input is read again. */
    vv_sightings seen;
    vv_rejects rejects;
    vv_shortcut shortcut;
    vv_changes *changes;
    vv_pages carried; /* a bit for each stored row that is among the changes */
    vv_intake intake;
    vv_decision decision;
} vv_attempt;

/* Runs attempts until one commits, is refused or fails. Needs the mode, the command, the
 * options and the work's location. */
VV_MUST_USE varve_status vv_job_run(vv_job *job, const char *const *inputs, size_t input_count,
                                    varve_error *err);

/* Makes the attempt's columns from the table and the options alone. */
VV_MUST_USE varve_status vv_configure(vv_attempt *attempt, varve_error *err);
/* Once the input's columns are known: finds mistyped names, and adds the columns that were named
 * but that no record has. */
VV_MUST_USE varve_status vv_check_names(vv_attempt *attempt, varve_error *err);

/* Set the attempt's feed. They read the settings each time the feed is read. */
void vv_feed_files(vv_attempt *attempt);
VV_MUST_USE varve_status vv_feed_letters(vv_attempt *attempt, varve_error *err);

/* Refuses a decision that a guard does not allow, listing every problem. */
VV_MUST_USE varve_status vv_check_guards(vv_attempt *attempt, varve_error *err);
/* Sets the plan's dead letters. */
VV_MUST_USE varve_status vv_plan_letters(vv_attempt *attempt, vv_commit_plan *plan,
                                         varve_error *err);
/* Tells the caller what the attempt did besides changing rows, and shows a dry run's sample. */
VV_MUST_USE varve_status vv_tell_outcome(vv_attempt *attempt, varve_error *err);
