/* One call that writes to a table, and one attempt at it. */
#pragma once

#include "apply/apply.h"
#include "change/intake.h"
#include "change/survey.h"
#include "commit/commit.h"
#include "commit/work.h"
#include "job/sql/user_sql.h"
#include "source/input.h"

typedef enum { VV_SNAPSHOT, VV_WINDOW, VV_UPSERT_FILES, VV_REPLAY, VV_ALTER } vv_mode;

typedef struct vv_attempt vv_attempt;

/* They are opened once they are needed, and remember a registry's schemas. */
typedef struct {
    struct vv_avro_framing *values, *keys;
} vv_framings;

/* Where the records of a job come from, if not from files. */
typedef struct {
    void *self;
    const char *name; /* for the log; holds no secret */
    /* Sets the feed of each attempt, once that is configured. */
    varve_status (*feed)(void *self, vv_attempt *attempt, varve_error *err);
    void (*close)(void *self); /* after the last attempt; may be NULL */

    /* The rest may be NULL. */
    /* Adds to the guards' problems with the input. */
    void (*check)(void *self, vv_attempt *attempt, vv_problems *problems);
    /* Sees the attempt on the table that users see, just before it would write. */
    varve_status (*decided)(void *self, vv_attempt *attempt, vv_apply *apply, varve_error *err);
    vv_framings *framings; /* for the attempts to share */
    /* Where tasks have the records: it takes the place of vv_attempt_run. */
    varve_status (*run)(void *self, vv_attempt *attempt, varve_error *err);
    /* Adds to a survey that has run what it could not see. */
    varve_status (*surveyed)(void *self, vv_survey *survey, varve_error *err);
} vv_supply;

typedef struct {
    vv_mode mode;
    const char *command;
    const varve_options *options;
    vv_work work;
    vv_inputs inputs;
    vv_supply supply;
    vv_edges edges;  /* of a window */
    vv_names erased; /* keys of an aggregate's groups, to remove in place of reading input */
    varve_summary summary;
    bool compacts, expires; /* once the write is done */
    int64_t started_ms;     /* which a window's bounds count from; 0 until that is known */
} vv_job;

/* Whether the input is all the rows of the source, or of a window of it. */
static inline bool vv_compares(const vv_job *job) {
    return job->mode == VV_SNAPSHOT || job->mode == VV_WINDOW;
}

/* Whether the job takes new input, and so may create the table. */
static inline bool vv_loads(const vv_job *job) {
    return job->mode != VV_REPLAY && job->mode != VV_ALTER;
}

/* How an attempt on an aggregate's hidden input differs from any other. */
typedef struct {
    bool events; /* its rows have no key and are not kept, and the delete rule is not intake's */
    bool bare;   /* only if they come in no envelope; else they need a key */
    bool picks;
    vv_names picked;
    bool restates;
    vv_rewrite rewrite;
    const vv_vetoes *vetoes;
} vv_hidden;

/* Everything that depends on the version of the table, and starts afresh after a lost race. */
struct vv_attempt {
    vv_job *job;
    vv_arena arena;
    vv_table *table;
    uint64_t seed;
    vv_user_sql sql;
    const vv_hidden *hidden;     /* NULL for a table that users see */
    const vv_commit_plan *given; /* in an aggregate: the letters and the state to commit */
    vv_columns columns;
    vv_condition *condition;
    vv_feed feed;
    /* May be NULL. Changes a new dead letter from the feed's `input`, with the attempt's arena. */
    void (*amend)(vv_attempt *attempt, size_t input, vv_letter *letter);
    struct vv_transforming *transforming; /* if the feed goes through that SQL row by row */
    vv_framings framings;
    vv_buf position; /* of a dump */
    int64_t as_of_ms;
    uint64_t superseded;  /* letters that a replay passes over */
    const bool *outdated; /* for each of the table's letters, whether tasks have superseded it */
    bool surveyed, parses_all;
    bool read_ahead;   /* vv_attempt_read has been called, and deciding need not call it */
    bool repartitions; /* the metadata has a new default spec */

    /* These also start afresh when the input is read again. */
    vv_sightings seen;
    vv_rejects rejects;
    vv_scope scope; /* of a window */
    vv_shortcut shortcut;
    vv_changes *changes;
    vv_pages carried; /* a bit for each stored row that is among the changes */
    vv_intake intake;
    vv_decision decision;
};

static inline vv_framings *vv_attempt_framings(vv_attempt *attempt) {
    return attempt->job->supply.framings ? attempt->job->supply.framings : &attempt->framings;
}

/* What each public call that writes does: checks the arguments, runs the job and reports. */
VV_MUST_USE varve_status vv_job_call(vv_job job, const char *const *inputs, size_t input_count,
                                     varve_summary *summary, varve_error *err);
/* Runs attempts until one commits, is refused or fails. Needs the mode, the command, the
 * options and the work's location. */
VV_MUST_USE varve_status vv_job_run(vv_job *job, const char *const *inputs, size_t input_count,
                                    varve_error *err);

/* The steps of an attempt. Opening gives it its table and its SQL, and beginning its columns and
 * its feed. Deciding is reading and then comparing; `dump` is NULL for changes. */
VV_MUST_USE varve_status vv_attempt_open(vv_attempt *attempt, varve_error *err);
VV_MUST_USE varve_status vv_attempt_begin(vv_attempt *attempt, varve_error *err);
VV_MUST_USE varve_status vv_attempt_survey(vv_attempt *attempt, varve_error *err);
VV_MUST_USE varve_status vv_attempt_read(vv_attempt *attempt, varve_error *err);
VV_MUST_USE varve_status vv_attempt_compare(vv_attempt *attempt, vv_apply *apply,
                                            const vv_dump *dump, varve_error *err);
VV_MUST_USE varve_status vv_attempt_decide(vv_attempt *attempt, vv_apply *apply, vv_dump *dump,
                                           varve_error *err);
/* All the steps after opening; and all those after beginning. */
VV_MUST_USE varve_status vv_attempt_run(vv_attempt *attempt, varve_error *err);
VV_MUST_USE varve_status vv_attempt_finish(vv_attempt *attempt, varve_error *err);
/* Sets `nothing` where there is rightly no table to make. */
VV_MUST_USE varve_status vv_refuse_if_shapeless(vv_attempt *attempt, bool *nothing,
                                                varve_error *err);
varve_summary vv_attempt_summary(const vv_attempt *attempt);
VV_MUST_USE varve_status vv_attempt_write(vv_attempt *attempt, vv_apply *apply,
                                          varve_summary *summary, varve_error *err);
/* Its steps. The first gives, for each data file, whether it has deleted rows or would have; or
 * NULL if none does. The second decides again, so that the chosen files go. */
bool *vv_attempt_littered(vv_attempt *attempt);
VV_MUST_USE varve_status vv_attempt_evacuate(vv_attempt *attempt, vv_apply *apply,
                                             const bool *chosen, varve_error *err);
/* All but the results and the history. */
VV_MUST_USE varve_status vv_attempt_plan(vv_attempt *attempt, const vv_apply *apply,
                                         vv_commit_plan *plan, varve_error *err);
void vv_attempt_forget_reading(vv_attempt *attempt);
void vv_attempt_clear(vv_attempt *attempt);

/* Notes in the job what upkeep the attempt has made due; and does it. */
void vv_note_upkeep(vv_attempt *attempt);
void vv_keep_up(vv_job *job);

/* Makes the attempt's columns from the table and the options alone. */
VV_MUST_USE varve_status vv_configure(vv_attempt *attempt, varve_error *err);
/* The part of that which suits the input of SQL too. The columns have just been loaded. */
VV_MUST_USE varve_status vv_configure_columns(vv_attempt *attempt, const varve_options *options,
                                              varve_error *err);
/* Once the input's columns are known: finds mistyped names, and adds the columns that were named
 * but that no record has. */
VV_MUST_USE varve_status vv_check_names(vv_attempt *attempt, varve_error *err);
/* Puts a line before the reasons for refusing a dump whose columns are those of a CDC envelope. */
void vv_suggest_upsert(vv_attempt *attempt, varve_error *err);

/* Describes one of the job's own inputs to a feed. */
vv_feed_input vv_attempt_input(const vv_attempt *attempt, const char *name);
/* Set the attempt's feed. They read the settings each time the feed is read. */
void vv_feed_files(vv_attempt *attempt);
VV_MUST_USE varve_status vv_feed_letters(vv_attempt *attempt, varve_error *err);

/* Refuses a decision that a guard does not allow, listing every problem. */
VV_MUST_USE varve_status vv_check_guards(vv_attempt *attempt, varve_error *err);
/* The key that two of the changes have, as a message shows it, and their lines. */
VV_MUST_USE varve_status vv_describe_repeat(vv_attempt *attempt, vv_repeat repeat, vv_buf *key,
                                            vv_repeat *lines, varve_error *err);
/* Sets the plan's dead letters. */
VV_MUST_USE varve_status vv_plan_letters(vv_attempt *attempt, vv_commit_plan *plan,
                                         varve_error *err);
/* Tells the caller what the attempt did besides changing rows, and shows a dry run's sample. */
VV_MUST_USE varve_status vv_tell_outcome(vv_attempt *attempt, varve_error *err);
