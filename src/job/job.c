/* Connects the stages: feed, intake, apply, guards, commit. */
#include "job/job.h"

#include "avro/message.h"
#include "change/departed.h"
#include "change/epochs.h"
#include "change/stored.h"
#include "commit/retry.h"
#include "job/attempt.h"
#include "job/database.h"
#include "job/history.h"
#include "job/partitioning.h"
#include "job/resources.h"
#include "job/sql/grouped.h"
#include "job/sql/transforming.h"
#include "job/window.h"
#include "util/bits.h"

void vv_attempt_clear(vv_attempt *attempt) {
    vv_attempt_forget_reading(attempt);
    vv_buf_clear(&attempt->position);
    vv_columns_clear(&attempt->columns);
    vv_condition_close(attempt->condition);
    vv_avro_framing_close(attempt->framings.values);
    vv_avro_framing_close(attempt->framings.keys);
    vv_transforming_close(attempt->transforming);
    vv_user_sql_clear(&attempt->sql);
    vv_table_close(attempt->table);
    vv_arena_clear(&attempt->arena);
}

/* A rewrite needs every stored row, as does the history of a truncate. A partial change needs that
 * of its key. */
static varve_status add_stored_rows(vv_attempt *attempt, vv_apply *apply, varve_error *err) {
    const vv_columns *columns = &attempt->columns;
    const vv_table *table = attempt->table;
    if (columns->rewrite) {
        bool *all = VV_NEW(&attempt->arena, bool, table->data_count);
        apply->evacuated = memset(all, true, table->data_count);
    }
    if (!table->state.rows)
        return VARVE_OK;
    if (columns->rewrite || columns->reorders ||
        (apply->history && attempt->changes->truncates.count)) {
        VV_CHECK(vv_stored_live(table, apply->db, NULL, &attempt->carried, err));
    } else if (attempt->changes->partial || attempt->changes->last_departs) {
        VV_CHECK(vv_pages_alloc(&attempt->carried, vv_bits_words(table->row_numbers) * 8, err));
        VV_CHECK(vv_apply_wanted(apply, attempt->carried.data, err));
    } else {
        return VARVE_OK;
    }
    VV_CHECK(vv_stored_changes(columns, apply->db, attempt->carried.data, attempt->changes, NULL,
                               apply->report, err));
    return vv_changes_seal(attempt->changes, err);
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

varve_status vv_attempt_compare(vv_attempt *attempt, vv_apply *apply, const vv_dump *dump,
                                varve_error *err) {
    *apply = vv_attempt_apply(attempt);
    apply->dump = dump;
    attempt->changes->departed = vv_departed_for(&attempt->columns, &attempt->arena);
    VV_CHECK(vv_check_history(attempt, err));
    VV_CHECK(add_stored_rows(attempt, apply, err));
    return vv_apply_decide(apply, &attempt->decision, err);
}

static varve_status decide(vv_attempt *attempt, vv_apply *apply, vv_dump *dump, varve_error *err) {
    if (!attempt->read_ahead)
        VV_CHECK(vv_attempt_read(attempt, err));
    attempt->read_ahead = false;
    *dump = dump_of(attempt);
    if (attempt->job->mode == VV_WINDOW)
        VV_CHECK(vv_window_seek(attempt, dump, err));
    return vv_attempt_compare(attempt, apply, vv_compares(attempt->job) ? dump : NULL, err);
}

varve_status vv_attempt_decide(vv_attempt *attempt, vv_apply *apply, vv_dump *dump,
                               varve_error *err) {
    vv_columns *columns = &attempt->columns;
    do
        VV_CHECK(decide(attempt, apply, dump, err));
    while (attempt->decision.tally.restarted &&
           vv_epoch_restarted(&columns->settings, attempt->decision.restart_ms, &columns->arena));
    if (!attempt->decision.tally.doubts)
        return VARVE_OK;
    attempt->parses_all = true; /* a repeated key: only a full parse knows its lines */
    return decide(attempt, apply, dump, err);
}

varve_summary vv_attempt_summary(const vv_attempt *attempt) {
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
varve_status vv_refuse_if_shapeless(vv_attempt *attempt, bool *nothing, varve_error *err) {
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
    if (vv_compares(attempt->job) || attempt->intake.records)
        return vv_fail(err, VARVE_EREFUSED, "the input has no columns to make a table of");
    return VARVE_OK;
}

varve_status vv_attempt_finish(vv_attempt *attempt, varve_error *err) {
    vv_job *job = attempt->job;
    varve_summary *summary = &job->summary;
    vv_apply apply = {0};
    vv_dump dump = {0};
    VV_CHECK(vv_attempt_decide(attempt, &apply, &dump, err));
    VV_CHECK(vv_partitioning_settle(attempt, err));
    VV_CHECK(vv_check_guards(attempt, err));
    bool nothing = false;
    VV_CHECK(vv_refuse_if_shapeless(attempt, &nothing, err));
    *summary = vv_attempt_summary(attempt);
    if (job->mode == VV_WINDOW)
        VV_CHECK(vv_window_drift(attempt, summary, err));
    if (job->supply.decided && !nothing)
        VV_CHECK(job->supply.decided(job->supply.self, attempt, &apply, err));
    if (!job->options->dry_run && !nothing)
        VV_CHECK(vv_attempt_write(attempt, &apply, summary, err));
    /* A dry run is the last chance to see inferred types. SQL has shown its own. */
    if (apply.sample && !attempt->table->exists && !attempt->sql.select && !nothing)
        vv_tell_result(&attempt->columns);
    vv_note_upkeep(attempt);
    return vv_tell_outcome(attempt, err);
}

varve_status vv_attempt_run(vv_attempt *attempt, varve_error *err) {
    if (attempt->sql.select && attempt->sql.select->aggregates)
        return vv_grouped_attempt(attempt, err);
    varve_status status = vv_attempt_begin(attempt, err);
    if (!status)
        status = vv_attempt_finish(attempt, err);
    if (status == VARVE_EUSAGE || status == VARVE_EREFUSED)
        vv_suggest_upsert(attempt, err);
    return status;
}

static varve_status attempt_once(void *context, varve_error *err) {
    VV_AUTO(vv_attempt) attempt = vv_attempt_of(context);
    VV_CHECK(vv_attempt_open(&attempt, err));
    const vv_supply *supply = &attempt.job->supply;
    return supply->run ? supply->run(supply->self, &attempt, err) : vv_attempt_run(&attempt, err);
}

varve_status vv_job_run(vv_job *job, const char *const *inputs, size_t input_count,
                        varve_error *err) {
    vv_work *work = &job->work;
    if (job->mode == VV_WINDOW)
        VV_CHECK(vv_window_start(job, err));
    vv_work_start(work, job->options);
    varve_status status = vv_database_supply(job, inputs, &input_count, err);
    if (!status && input_count)
        status = vv_inputs_open(inputs, input_count, work->temp_dir, &job->inputs, err);
    if (!status)
        status = vv_patiently(work, attempt_once, job, err);
    vv_inputs_clear(&job->inputs);
    if (job->supply.close)
        job->supply.close(job->supply.self);
    if (!status)
        vv_keep_up(job);
    vv_work_clear(work);
    return status;
}
