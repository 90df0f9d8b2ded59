/* Makes a new state from the table's rows and whatever is sound of the old one. It only adds a
 * snapshot: no file is overwritten or removed, but for a history table's unreadable metadata. */
#include <inttypes.h>

#include "commit/follow.h"
#include "commit/retry.h"
#include "store/cached.h"
#include "upkeep/aggregate.h"
#include "upkeep/history.h"
#include "upkeep/reconcile.h"
#include "upkeep/repair_base.h"
#include "upkeep/upkeep.h"
#include "util/text.h"

typedef struct {
    vv_work *work;
    varve_upkeep *done;
    bool littered; /* it has left a delete file in a copy-on-write table */
    bool astray;   /* the history has yet to be compared with the rows */
} request;

typedef struct {
    vv_work *work;
    vv_table *table;
    vv_standing standing;
    vv_checker checker;
    vv_salvage salvage;
    vv_census census;
    vv_reconciled reconciled;
    vv_problems old_states; /* faults in the state of earlier snapshots */
    vv_problems news;       /* to tell, once it is done */
} repairing;

static void repairing_clear(repairing *self) {
    vv_checker_clear(&self->checker);
    vv_census_clear(&self->census);
    vv_reconciled_clear(&self->reconciled);
    vv_problems_clear(&self->old_states);
    vv_problems_clear(&self->news);
}

/* Iceberg's rollback leaves the columns as they are, so one that has since been written again under
 * a new id is NULL in every older file. */
static bool is_newer_than_rows(const repairing *self, const vv_field *column) {
    const vv_snapshot *snapshot = self->standing.snapshot;
    const vv_field *then =
        snapshot ? vv_metadata_schema(self->table->metadata, snapshot->schema_id) : NULL;
    return column && then && vv_field_find(then, vv_str_of(column->name)) &&
           !vv_field_by_id(then, column->id);
}

/* Deleting the rows without a key is no repair if it is the key column that is at fault. */
static void check_key_columns(const repairing *self, vv_problems *faults) {
    const vv_table *table = self->table;
    uint64_t keyless = self->reconciled.found.keyless.count;
    bool replaced = keyless == self->census.live;
    for (size_t i = 0; i < table->settings.key.count; i++)
        replaced |= is_newer_than_rows(
            self, vv_field_find(&table->schema, vv_str_of(table->settings.key.items[i])));
    if (keyless && replaced)
        vv_problem(faults,
                   "the data files of %s lack its key column as it is now: use varve rollback, "
                   "which takes the columns back with the rows",
                   table->location);
}

static varve_status examine(repairing *self, varve_error *err) {
    VV_AUTO(vv_problems) faults = {0};
    VV_CHECK(vv_table_check_ours(self->table, err));
    VV_CHECK(vv_check_current_files(&self->checker, &faults, err));
    VV_CHECK(vv_problems_status(&faults, VARVE_ECORRUPT, err));
    VV_CHECK(vv_salvage_state(&self->checker, &self->salvage, err));
    VV_CHECK(vv_check_other_states(&self->checker, &self->old_states, err));
    VV_CHECK(vv_census_begin(&self->census, self->salvage.base, err));
    VV_CHECK(vv_census_read(&self->census, true, err));
    VV_CHECK(vv_reconcile(&self->census, (vv_run_target){0}, &self->reconciled, err));
    vv_tell_altered(&self->census, &self->reconciled, &faults);
    check_key_columns(self, &faults);
    return vv_problems_status(&faults, VARVE_ECORRUPT, err);
}

static bool index_is_right(const repairing *self) {
    const vv_differences *found = &self->reconciled.found;
    bool right = !self->salvage.index_lost && self->standing.step == VV_IN_STEP && !found->gone &&
                 found->indexed == self->census.live && vv_census_matches_state(&self->census);
    for (size_t i = 0; i < self->table->data_count; i++)
        right &= !self->reconciled.astray[i];
    return right;
}

static void tell_of_rollback(repairing *self) {
    const vv_field *schema = &self->table->schema;
    vv_problem(&self->news, "another engine has rolled the table back: the changes that this undid "
                            "are not recovered, and apply if they are sent again");
    for (size_t i = 0; i < schema->count; i++)
        if (is_newer_than_rows(self, &schema->children[i]))
            vv_problem(&self->news,
                       "column %s has changed its type since, and is NULL in the rows from before; "
                       "varve rollback takes the columns back too",
                       vv_show_name(schema->children[i].name).text);
}

static void tell_of_orders(repairing *self) {
    const vv_table *table = self->table;
    const vv_settings *settings = &table->settings;
    const char *which = json_array_size(table->state.runs) ? "some" : "the";
    bool stored = true;
    for (size_t i = 0; i < settings->order_by.count; i++)
        stored &= vv_field_find(&table->schema, vv_str_of(settings->order_by.items[i])) != NULL;
    if (settings->positions || settings->order_by.count)
        vv_problem(&self->news,
                   "%s remembered deletes could not be recovered: a late change may bring a "
                   "deleted row back",
                   which);
    if (settings->positions || !stored)
        vv_problem(&self->news,
                   "%s %s could not be recovered: a late change may replace a newer row", which,
                   settings->positions ? "log positions" : "--order-by values");
}

static varve_status gather_news(repairing *self, varve_error *err) {
    const vv_salvage *salvage = &self->salvage;
    vv_problems *news = &self->news;
    bool dry_run = self->work->dry_run;
    if (!index_is_right(self))
        vv_problem(news, "the key index %s rebuilt from the table's rows",
                   dry_run ? "would be" : "is");
    if (self->standing.step == VV_ROLLED_BACK)
        tell_of_rollback(self);
    if (salvage->index_lost)
        tell_of_orders(self);
    if (salvage->state_lost && salvage->kept_id)
        vv_problem(news, "any dead letters from after snapshot %" PRId64 " could not be recovered",
                   salvage->kept_id);
    else if (salvage->state_lost)
        vv_problem(news, "any dead letters could not be recovered");
    if (salvage->letters_lost)
        vv_problem(news, "%" PRIu64 " dead letter%s could not be recovered", salvage->letters_lost,
                   vv_plural(salvage->letters_lost));
    if (self->old_states.count)
        vv_problem(news, "the state of some earlier snapshots could not be recovered");
    return vv_tell_offenders(
        &self->census, &self->reconciled.found,
        dry_run ? ": would be deleted" : ": deleted, and still in the snapshot before", news, err);
}

static void tell_news(repairing *self) {
    const char *line = vv_buf_cstr(&self->news.text);
    while (*line) {
        size_t len = strcspn(line, "\n");
        vv_notice(&self->work->report, "%.*s", (int)len, line);
        line += len + (line[len] != 0);
    }
}

/* Offsets and batch ids go back with the rows, or the undone changes would be skipped. */
static varve_status rewind_sources(vv_table *table, varve_error *err) {
    VV_OWNED(vv_metadata) properties = vv_metadata_new("");
    vv_settings then = {0};
    vv_settings_save(&then, &table->schema, properties); /* for the format version */
    vv_settings_import(properties, table->state.settings);
    VV_CHECK(vv_settings_load(properties, &table->arena, &then, err));
    table->settings.stream = then.stream;
    table->settings.batches = then.batches;
    return VARVE_OK;
}

static varve_status rebuild(repairing *self, varve_summary *summary, varve_error *err) {
    vv_table *table = self->table;
    if (self->standing.step == VV_ROLLED_BACK && table->state.settings)
        VV_CHECK(rewind_sources(table, err));
    vv_reconciled_clear(&self->reconciled);
    vv_run_target target = {table->store, table->index_folder, .whole = true};
    varve_status status = vv_reconcile(&self->census, target, &self->reconciled, err);
    if (status) {
        vv_reconciled_abandon(table, &self->reconciled);
        return status == VARVE_EINDOUBT ? VARVE_EIO : status;
    }
    size_t count = 0;
    const vv_snapshot *snapshots = vv_metadata_snapshots(table->metadata, &count);
    int64_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = VV_MAX(last, snapshots[i].sequence);
    vv_metadata_set_property(table->metadata, VV_REPAIRED_PROPERTY,
                             vv_arena_printf(&table->arena, "%" PRId64, last + 1));
    vv_commit_plan plan =
        vv_commit_plan_for(table, "repair", self->work->threads, &self->work->report);
    plan.new_index = true;
    return vv_reconciled_commit(&self->census, &self->reconciled, plan, summary, err);
}

static varve_status repair_table(request *asked, vv_table *table, varve_error *err) {
    vv_work *work = asked->work;
    VV_AUTO(repairing)
    self = {work, table, vv_standing_of(table->metadata), {table}, .census = {work, table}};
    VV_CHECK(examine(&self, err));
    VV_CHECK(gather_news(&self, err));
    VV_CHECK(vv_history_salvage(work, &self.checker, self.salvage.state_lost, &self.news, err));
    VV_CHECK(vv_aggregate_salvage(work, table, self.salvage.state_lost, &self.news, err));
    varve_summary summary = {.rows = self.reconciled.found.indexed,
                             .snapshot_id = table->snapshot ? table->snapshot->id : 0};
    if (self.news.count && !work->dry_run)
        VV_CHECK(rebuild(&self, &summary, err));
    tell_news(&self);
    asked->astray = !work->dry_run && vv_history_is_astray(table);
    asked->littered = summary.deleted && vv_copies_on_write(&table->settings);
    asked->done->snapshot_id = summary.snapshot_id;
    asked->done->committed |= summary.committed;
    asked->done->rows = summary.rows;
    asked->done->bytes_written += summary.bytes_written;
    asked->done->files_checked += json_object_size(self.checker.seen);
    return VARVE_OK;
}

static varve_status repair_once(void *context, varve_error *err) {
    request *asked = context;
    VV_OWNED(vv_table) table = NULL;
    VV_CHECK(vv_table_open(asked->work->location, true, &table, err));
    vv_cached_use_temp(table->store, asked->work->temp_dir);
    vv_cached_bypass(table->store);
    VV_CHECK(vv_table_unless_expired(table, repair_table(asked, table, err), err));
    bool leaves_hint = asked->work->dry_run || asked->done->committed;
    return leaves_hint ? VARVE_OK : vv_follow(table, NULL, err);
}

varve_status vv_repair(vv_work *work, varve_upkeep *done, varve_error *err) {
    request asked = {work, done};
    VV_CHECK(vv_patiently(work, repair_once, &asked, err));
    if (asked.astray)
        VV_CHECK(vv_history_settle(work, done, err));
    if (asked.littered)
        VV_TRY(vv_compact(work, &(vv_compaction){.everything = true}, done, err), err,
               "the table is repaired, but has a delete file until varve compact succeeds");
    return VARVE_OK;
}
