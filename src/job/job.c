/* Connects the stages: feed, intake, apply, guards, commit. */
#include "job/job.h"

#include "batch/time.h"
#include "change/stored.h"
#include "change/survey.h"
#include "commit/commit.h"
#include "commit/retry.h"
#include "decode/position.h"
#include "job/partitioning.h"
#include "job/reading.h"
#include "job/resources.h"
#include "upkeep/upkeep.h"
#include "util/bits.h"
#include "util/system.h"

enum { LOGGED_INPUTS = 3, LARGE_SHARE = 20 };

static void forget_reading(vv_attempt *attempt) {
    vv_decision_clear(&attempt->decision);
    vv_changes_close(attempt->changes);
    attempt->changes = NULL;
    vv_pages_clear(&attempt->carried);
    vv_shortcut_clear(&attempt->shortcut);
    vv_rejects_clear(&attempt->rejects);
    attempt->rejects = (vv_rejects){VV_REJECTS_INIT};
    vv_sightings_clear(&attempt->seen);
}

static void vv_attempt_clear(vv_attempt *attempt) {
    forget_reading(attempt);
    vv_buf_clear(&attempt->position);
    vv_columns_clear(&attempt->columns);
    vv_condition_close(attempt->condition);
    vv_table_close(attempt->table);
    vv_arena_clear(&attempt->arena);
}

static varve_status set_as_of(vv_attempt *attempt, varve_error *err) {
    const char *given = attempt->job->options->as_of;
    int64_t last = attempt->table->state.as_of_ms;
    bool loads = attempt->job->mode == VV_SNAPSHOT || attempt->job->mode == VV_UPSERT_FILES;
    attempt->as_of_ms = loads ? VV_MAX(vv_now_ms(), last) : last;
    if (!given)
        return VARVE_OK;
    VV_CHECK(vv_time_option_parse(given, &attempt->as_of_ms, err));
    if (attempt->as_of_ms >= last || !attempt->table->exists)
        return VARVE_OK;
    VV_AUTO(vv_buf) shown = {0};
    vv_timestamp_add(&shown, last * 1000, true);
    return vv_fail(err, VARVE_EREFUSED, "--as-of %s is earlier than the table's last load, %s",
                   given, vv_buf_cstr(&shown));
}

static varve_status set_position(vv_attempt *attempt, varve_error *err) {
    const vv_settings *settings = &attempt->columns.settings;
    const char *given = attempt->job->options->position;
    if (given && settings->order_by.count)
        return vv_fail(err, VARVE_EUSAGE,
                       "--position is for a table ordered by position in a log, and this one has "
                       "--order-by");
    if (given)
        VV_CHECK(vv_position_parse(given, &attempt->position, err));
    bool compound = settings->compound_positions;
    if (given && settings->positions &&
        vv_position_is_compound(vv_buf_str(&attempt->position)) != compound)
        return vv_fail(err, VARVE_EUSAGE,
                       "--position %s is of another kind than the table's positions, which are %s",
                       vv_show_name(given).text,
                       compound ? "like mysql-bin.000003:154 or 00000027:00000758:0005"
                                : "one number, or like 0/16B3748");
    if (!given && settings->positions && attempt->job->mode == VV_SNAPSHOT)
        return vv_fail(err, VARVE_EUSAGE,
                       "the table is ordered by position in the source's log, so a dump needs "
                       "--position: one from before the export and its open transactions began");
    return VARVE_OK;
}

static varve_status open_attempt(vv_attempt *attempt, varve_error *err) {
    vv_job *job = attempt->job;
    bool creates = job->mode == VV_SNAPSHOT || job->mode == VV_UPSERT_FILES;
    VV_CHECK(vv_open_for_writing(&job->work, !creates, &attempt->table, err));
    const vv_table *table = attempt->table;
    attempt->seed = table->exists ? table->settings.seed : vv_random();
    attempt->parses_all = job->options->full_parse;
    VV_CHECK(vv_configure(attempt, err));
    VV_CHECK(set_as_of(attempt, err));
    VV_CHECK(set_position(attempt, err));
    if (job->mode == VV_REPLAY)
        return vv_feed_letters(attempt, err);
    vv_feed_files(attempt);
    return VARVE_OK;
}

static varve_status survey(vv_attempt *attempt, varve_error *err) {
    vv_job *job = attempt->job;
    forget_reading(attempt);
    VV_CHECK(vv_configure(attempt, err));
    VV_AUTO(vv_survey)
    found = {&attempt->columns, &attempt->feed, &attempt->seen,
             &job->work.report, job->work.db,   job->work.threads};
    VV_CHECK(vv_survey_run(&found, err));
    VV_CHECK(vv_check_tables(&attempt->seen, &attempt->columns, err));
    VV_CHECK(vv_survey_evolve(&found, err));
    VV_CHECK(vv_check_names(attempt, err));
    attempt->surveyed = true;
    return vv_columns_freeze(&attempt->columns, err);
}

static varve_status take_input(vv_attempt *attempt, varve_error *err) {
    vv_job *job = attempt->job;
    const varve_options *options = job->options;
    vv_columns *columns = &attempt->columns;
    forget_reading(attempt);
    attempt->changes =
        vv_changes_new(&(vv_changes_config){.seed = attempt->seed,
                                            .keyless = columns->keyless,
                                            .source_time_ms = attempt->table->state.source_time_ms,
                                            .threads = job->work.threads,
                                            .memory = job->work.memory,
                                            .temp_dir = job->work.temp_dir});
    /* Letters that are still bad stay letters. */
    bool unlimited = job->mode == VV_REPLAY && !options->max_errors.given;
    attempt->rejects.allowed = unlimited ? UINT64_MAX : options->max_errors.value;

    bool dump = job->mode == VV_SNAPSHOT;
    bool fills_in = options->missing_columns && strcmp(options->missing_columns, "null") == 0;
    bool ticks = !attempt->parses_all && !columns->rewrite && !columns->reorders;
    attempt->intake = (vv_intake){.columns = columns,
                                  .feed = &attempt->feed,
                                  .changes = attempt->changes,
                                  .rejects = &attempt->rejects,
                                  .seen = &attempt->seen,
                                  .report = &job->work.report,
                                  .db = job->work.db,
                                  .condition = attempt->condition,
                                  .surveyed = attempt->surveyed,
                                  .dump = dump,
                                  .needs_all_columns = dump && !fills_in,

                                  .shortcut = ticks ? &attempt->shortcut : NULL};
    return vv_intake_run(&attempt->intake, err);
}

static varve_status read_input(vv_attempt *attempt, varve_error *err) {
    varve_status status = take_input(attempt, err);
    if (attempt->intake.wants_survey && status != VARVE_ECANCELLED) {
        VV_CHECK(survey(attempt, err));
        status = take_input(attempt, err);
    }
    if (status && !attempt->rejects.gave_up)
        return status;
    VV_CHECK(vv_check_tables(&attempt->seen, &attempt->columns, err));
    if (status) {
        VV_AUTO(vv_problems) problems = {0};
        vv_rejects_problems(&attempt->rejects, &problems);
        return vv_problems_status(&problems, VARVE_EREFUSED, err);
    }
    if (!attempt->surveyed)
        VV_CHECK(vv_check_names(attempt, err));
    attempt->columns.settings.positions |= attempt->intake.positions;
    attempt->columns.settings.compound_positions |= attempt->intake.compound_positions;
    return vv_changes_seal(attempt->changes, err);
}

/* A rewrite needs every stored row, and a partial change that of its key. */
static varve_status add_stored_rows(vv_attempt *attempt, vv_apply *apply, varve_error *err) {
    const vv_columns *columns = &attempt->columns;
    const vv_table *table = attempt->table;
    if (columns->rewrite) {
        bool *all = VV_NEW(&attempt->arena, bool, table->data_count);
        apply->evacuated = memset(all, true, table->data_count);
    }
    if (!table->state.rows)
        return VARVE_OK;
    if (columns->rewrite || columns->reorders) {
        VV_CHECK(vv_stored_live(table, apply->db, NULL, &attempt->carried, err));
    } else if (attempt->changes->partial) {
        VV_CHECK(vv_pages_alloc(&attempt->carried, vv_bits_words(table->row_numbers) * 8, err));
        VV_CHECK(vv_apply_wanted(apply, attempt->carried.data, err));
    } else {
        return VARVE_OK;
    }
    VV_CHECK(vv_stored_changes(columns, apply->db, attempt->carried.data, attempt->changes, NULL,
                               apply->report, err));
    return vv_changes_seal(attempt->changes, err);
}

/* Decides again, with the other rows of every file that would have deleted ones. */
static varve_status copy_on_write(vv_attempt *attempt, vv_apply *apply, varve_error *err) {
    const vv_table *table = attempt->table;
    const uint64_t *dead = attempt->decision.dead.data;
    bool *littered = VV_NEW(&attempt->arena, bool, table->data_count);
    for (size_t i = 0; i < table->data_count && !apply->rewrite; i++) {
        const vv_data_file *file = &table->data[i];
        littered[i] = vv_state_dead_rows(&table->state, file->number) ||
                      vv_bits_count(dead + file->first_row / 64, (uint64_t)file->file.rows);
        if (littered[i])
            apply->evacuated = littered;
    }
    if (apply->evacuated != littered)
        return VARVE_OK;
    VV_AUTO(vv_pages) wanted = {0};
    VV_CHECK(vv_stored_live(table, apply->db, littered, &wanted, err));
    const uint64_t *carried = attempt->carried.data;
    for (size_t i = 0; carried && i < vv_bits_words(table->row_numbers); i++)
        ((uint64_t *)wanted.data)[i] &= ~carried[i];
    VV_CHECK(vv_stored_changes(&attempt->columns, apply->db, wanted.data, attempt->changes,
                               &apply->printed, apply->report, err));
    VV_CHECK(vv_changes_seal(attempt->changes, err));
    vv_decision_clear(&attempt->decision);
    return vv_apply_decide(apply, &attempt->decision, err);
}

static vv_dump dump_of(vv_attempt *attempt) {
    const char *rule = attempt->job->options->duplicates;
    const vv_intake *intake = &attempt->intake;
    return (vv_dump){.deletes = !intake->unreadable,
                     .keeps_last = rule && strcmp(rule, "last") == 0,
                     .has_position = attempt->job->options->position != NULL,
                     .position = vv_buf_str(&attempt->position),
                     .ticked = attempt->shortcut.ticked.data,
                     .prints = attempt->shortcut.prints};
}

static varve_status decide(vv_attempt *attempt, vv_apply *apply, vv_dump *dump, varve_error *err) {
    vv_job *job = attempt->job;
    VV_CHECK(read_input(attempt, err));
    *dump = dump_of(attempt);
    *apply = (vv_apply){.table = attempt->table,
                        .db = job->work.db,
                        .report = &job->work.report,
                        .changes = attempt->changes,
                        .schema = &attempt->columns.schema,
                        .condition = attempt->condition,
                        .condition_schema = &attempt->columns.condition_schema,
                        .by_columns = attempt->columns.settings.order_by.count > 0,
                        .dump = job->mode == VV_SNAPSHOT ? dump : NULL,
                        .printed = attempt->intake.printed,
                        .rewrite = attempt->columns.rewrite,
                        .as_of_ms = attempt->as_of_ms,
                        .forget_after = attempt->columns.settings.forget_after,
                        .sample = job->options->dry_run && job->options->on_sample};
    VV_CHECK(add_stored_rows(attempt, apply, err));
    return vv_apply_decide(apply, &attempt->decision, err);
}

static const char *logged_inputs(vv_attempt *attempt) {
    const vv_inputs *inputs = &attempt->job->inputs;
    VV_AUTO(vv_buf) text = {0};
    for (size_t i = 0; i < inputs->count && i < LOGGED_INPUTS; i++)
        vv_buf_printf(&text, "%s%s", i ? ", " : "", vv_input_base_name(&inputs->items[i]));
    if (inputs->count > LOGGED_INPUTS)
        vv_buf_printf(&text, " and %zu more", inputs->count - LOGGED_INPUTS);
    return vv_readable(&attempt->arena, vv_buf_str(&text)).data;
}

static vv_commit_plan plan_of(vv_attempt *attempt, const vv_apply *apply,
                              const vv_applied *result) {
    const vv_job *job = attempt->job;
    const vv_columns *columns = &attempt->columns;
    return (vv_commit_plan){.command = job->command,
                            .inputs = logged_inputs(attempt),
                            .schema = &columns->schema,
                            .key_ids = columns->key_ids,
                            .key_count = columns->settings.key.count,
                            .settings = &columns->settings,
                            .results = result,
                            .result_count = 1,
                            .new_index = columns->rewrite != VV_KEEP_FILES,
                            .evacuated = apply->evacuated,
                            .always = attempt->repartitions,
                            .report = apply->report,
                            .floor = attempt->decision.floor,
                            .as_of_ms = attempt->as_of_ms,
                            .as_of_given = job->options->as_of != NULL,
                            .source_time_ms = attempt->changes->source_time_ms,

                            .threads = job->work.threads,
                            .forget_before = attempt->decision.forget_before};
}

/* A dump's rows have no position of their own, and an erase needs to know how new they may be. */
static varve_status note_dump_position(vv_attempt *attempt, varve_error *err) {
    const char *given = attempt->job->options->position;
    const char **noted = &attempt->columns.settings.dump_position;
    if (!given || !(attempt->decision.tally.inserted + attempt->decision.tally.updated))
        return VARVE_OK;
    VV_AUTO(vv_buf) before = {0};
    if (*noted)
        VV_CHECK(vv_position_parse(*noted, &before, err));
    if (vv_str_compare(vv_buf_str(&attempt->position), vv_buf_str(&before)) > 0)
        *noted = given;
    return VARVE_OK;
}

static varve_status write_and_commit(vv_attempt *attempt, vv_apply *apply, varve_summary *summary,
                                     varve_error *err) {
    VV_CHECK(note_dump_position(attempt, err));
    if (vv_copies_on_write(&attempt->columns.settings))
        VV_CHECK(copy_on_write(attempt, apply, err));
    if (attempt->shortcut.prints)
        vv_prints_refresh(attempt->shortcut.prints);
    vv_shortcut_clear(&attempt->shortcut);

    VV_AUTO(vv_applied) result = {0};
    vv_commit_plan plan = plan_of(attempt, apply, &result);
    VV_CHECK(vv_plan_letters(attempt, &plan, err));
    varve_status status = vv_apply_write(apply, &attempt->decision, &result, err);
    if (!status)
        status = vv_report_stage(apply->report, "committing", 0, err);
    if (status) {
        vv_abandon(attempt->table, &result);
        return status == VARVE_EINDOUBT ? VARVE_EIO : status;
    }
    return vv_commit(attempt->table, &plan, summary, err);
}

static varve_summary summary_of(const vv_attempt *attempt) {
    const vv_tally *tally = &attempt->decision.tally;
    const vv_state *state = &attempt->table->state;
    return (varve_summary){.size = sizeof(varve_summary),
                           .inserted = tally->inserted,
                           .updated = tally->updated,
                           .deleted = tally->deleted,
                           .unchanged = tally->unchanged,
                           .stale = tally->stale + attempt->superseded,
                           .rejected = attempt->rejects.all.count,
                           .records = attempt->intake.records,
                           .parsed = attempt->intake.parsed,
                           .rows = state->rows + tally->inserted - tally->deleted,
                           .snapshot_id = state->snapshot_id};
}

/* With no record and no header there are no columns to make a table of. */
static varve_status refuse_if_shapeless(vv_attempt *attempt, bool *nothing, varve_error *err) {
    const vv_columns *columns = &attempt->columns;
    *nothing = !attempt->table->exists && !columns->schema.count;
    if (!*nothing)
        return VARVE_OK;
    vv_rejects_sort(&attempt->rejects);
    if (attempt->rejects.all.count)
        return vv_fail(err, VARVE_EREFUSED,
                       "no record of the input can be read, so there is no table to keep them in; "
                       "the first, on line %llu: %s",
                       (unsigned long long)attempt->rejects.all.items->letter.line,
                       attempt->rejects.all.items->letter.reason);
    if (attempt->job->mode == VV_SNAPSHOT || attempt->intake.records)
        return vv_fail(err, VARVE_EREFUSED, "the input has no columns to make a table of");
    return VARVE_OK;
}

/* The view is the one from before the commit. That only delays compaction by a commit, and spares
 * small ones a second look at the table. */
static void note_upkeep(vv_attempt *attempt) {
    vv_job *job = attempt->job;
    const vv_table *table = attempt->table;
    const varve_summary *summary = &job->summary;
    const char *upkeep = attempt->columns.settings.upkeep;
    bool wanted = summary->committed && (!upkeep || strcmp(upkeep, "off") != 0);
    bool large = summary->updated + summary->deleted > table->state.rows / LARGE_SHARE;
    bool erasing = vv_metadata_property(table->metadata, VV_PURGE_PROPERTY) && !job->work.dry_run;
    job->compacts = wanted && (large || vv_compaction_due(table));
    job->expires = erasing || (wanted && vv_expiry_due(table->metadata));
}

static varve_status attempt_once(void *context, varve_error *err) {
    vv_job *job = context;
    varve_summary *summary = &job->summary;
    VV_AUTO(vv_attempt)
    attempt = {.job = job, .seen = VV_SIGHTINGS_INIT, .rejects = {VV_REJECTS_INIT}};
    VV_CHECK(open_attempt(&attempt, err));
    vv_apply apply = {0};
    vv_dump dump = {0};
    VV_CHECK(decide(&attempt, &apply, &dump, err));
    if (attempt.decision.tally.doubts) { /* a repeated key: only a full parse knows its lines */
        attempt.parses_all = true;
        VV_CHECK(decide(&attempt, &apply, &dump, err));
    }
    VV_CHECK(vv_partitioning_settle(&attempt, err));
    VV_CHECK(vv_check_guards(&attempt, err));
    bool nothing = false;
    VV_CHECK(refuse_if_shapeless(&attempt, &nothing, err));
    *summary = summary_of(&attempt);
    if (!job->options->dry_run && !nothing)
        VV_CHECK(write_and_commit(&attempt, &apply, summary, err));
    note_upkeep(&attempt);
    return vv_tell_outcome(&attempt, err);
}

/* The write has landed, whatever becomes of this. */
static void keep_up(vv_job *job) {
    varve_upkeep done = VARVE_UPKEEP_INIT;
    varve_error why;
    varve_status status = VARVE_OK;
    if (job->compacts)
        status = vv_compact(&job->work, &(vv_compaction){0}, &done, &why);
    if (job->expires && status != VARVE_ECANCELLED) {
        varve_status expired = vv_expire(&job->work, &(vv_expiry){0}, &done, status ? NULL : &why);
        status = status ? status : expired;
    }
    if (status && status != VARVE_ECANCELLED)
        vv_notice(&job->work.report, "the write is done, but its upkeep failed: %s", why.message);
}

varve_status vv_job_run(vv_job *job, const char *const *inputs, size_t input_count,
                        varve_error *err) {
    vv_work *work = &job->work;
    vv_work_start(work, job->options);
    varve_status status = VARVE_OK;
    if (input_count)
        status = vv_inputs_open(inputs, input_count, work->temp_dir, &job->inputs, err);
    if (!status)
        status = vv_patiently(work, attempt_once, job, err);
    vv_inputs_clear(&job->inputs);
    if (!status)
        keep_up(job);
    vv_work_clear(work);
    return status;
}
