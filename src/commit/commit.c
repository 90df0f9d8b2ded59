#include "commit/commit.h"

#include <inttypes.h>

#include "commit/follow.h"
#include "iceberg/snapshot.h"
#include "store/cached.h"
#include "table/standing.h"
#include "util/system.h"
#include "util/threads.h"

typedef struct {
    vv_table *table;
    const vv_commit_plan *plan;
    varve_summary *summary;
    vv_arena arena;
    vv_state state;
    vv_paths written; /* by the commit itself */
    VV_VEC(vv_file) added;
    VV_VEC(const char *) removed;
} committing;

static void committing_clear(committing *self) {
    vv_paths_clear(&self->written);
    free(self->added.items);
    free(self->removed.items);
    vv_state_clear(&self->state);
    vv_arena_clear(&self->arena);
}

static void remove_quietly(const vv_table *table, const char *path) {
    varve_error ignored;
    (void)table->store->ops->remove(table->store, path, &ignored);
}

static const char *run_path(const vv_table *table, vv_arena *arena, const json_t *run) {
    return vv_arena_printf(arena, "%s/%s", table->index_folder,
                           json_string_value(json_object_get(run, "name")));
}

void vv_abandon(const vv_table *table, const vv_applied *result) {
    VV_AUTO(vv_arena) arena = {0};
    for (size_t i = 0; i < result->written.count; i++)
        vv_table_remove_file(table, result->written.items[i]);
    for (size_t i = 0; i < json_array_size(result->runs); i++)
        remove_quietly(table, run_path(table, &arena, json_array_get(result->runs, i)));
}

static bool has_run(const json_t *runs, const json_t *run) {
    const json_t *name = json_object_get(run, "name");
    for (size_t i = 0; i < json_array_size(runs); i++)
        if (json_equal(json_object_get(json_array_get(runs, i), "name"), name))
            return true;
    return false;
}

/* Of the runs that are new, those that the merge has replaced were never needed. */
static void account_for_runs(committing *self, const json_t *unmerged) {
    const vv_table *table = self->table;
    for (size_t i = 0; i < json_array_size(self->state.runs); i++) {
        const json_t *run = json_array_get(self->state.runs, i);
        if (has_run(table->state.runs, run))
            continue;
        VV_PUSH(self->written, vv_strdup(run_path(table, &self->arena, run)));
        self->summary->bytes_written += (uint64_t)json_integer_value(json_object_get(run, "bytes"));
    }
    for (size_t i = 0; i < json_array_size(unmerged); i++) {
        const json_t *run = json_array_get(unmerged, i);
        if (!has_run(self->state.runs, run) && !has_run(table->state.runs, run))
            remove_quietly(table, run_path(table, &self->arena, run));
    }
}

static varve_status next_index(committing *self, varve_error *err) {
    const vv_table *table = self->table;
    const vv_commit_plan *plan = self->plan;
    json_t *runs = self->state.runs = json_array();
    if (table->state.runs && !plan->new_index)
        json_array_extend(runs, table->state.runs);
    for (size_t i = 0; i < plan->result_count; i++)
        json_array_extend(runs, plan->results[i].runs);

    VV_OWNED(vv_index) index = NULL;
    VV_CHECK(vv_index_open(table->store, table->index_folder, runs, &index, err));
    vv_merge_config config = {plan->threads, plan->merges_index, plan->forget_before, plan->merger};
    VV_CHECK(vv_index_merge(index, &config, err));
    self->state.runs = vv_index_runs(index);
    account_for_runs(self, runs);
    json_decref(runs);
    return VARVE_OK;
}

static int by_partition(const void *a, const void *b) {
    return vv_partition_compare(a, b);
}

/* In a partition where no row is deleted any more, the delete files name only files that are gone.
 */
static void drop_deletes(committing *self) {
    const vv_table *table = self->table;
    size_t count = self->state.garbage_count;
    vv_file *dirty = VV_NEW(&self->arena, vv_file, count);
    for (size_t i = 0; i < count; i++)
        dirty[i] = vv_table_file(table, self->state.garbage[i].file)->file;
    qsort(dirty, count, sizeof *dirty, by_partition);
    for (size_t i = 0; i < table->deletes.count; i++)
        if ((self->plan->folded && self->plan->folded[i]) ||
            !bsearch(&table->deletes.items[i], dirty, count, sizeof *dirty, by_partition))
            VV_PUSH(self->removed, table->deletes.items[i].path);
}

static void next_files(committing *self) {
    const vv_table *table = self->table;
    const vv_commit_plan *plan = self->plan;
    uint64_t *dead = VV_NEW(&self->arena, uint64_t, table->data_count);
    for (const vv_applied *result = plan->results; result < plan->results + plan->result_count;
         result++) {
        for (size_t i = 0; i < result->added.count; i++)
            VV_PUSH(self->added, result->added.items[i]);
        for (size_t i = 0; i < result->garbage_count; i++)
            dead[vv_table_file(table, result->garbage[i].file) - table->data] +=
                result->garbage[i].dead;
        self->state.last_file = VV_MAX(self->state.last_file, result->last_file);
        self->summary->bytes_written += result->bytes;
    }

    self->state.garbage = VV_NEW(&self->arena, vv_garbage, table->data_count);
    for (size_t i = 0; i < table->data_count; i++) {
        const vv_data_file *file = &table->data[i];
        dead[i] += vv_state_dead_rows(&table->state, file->number);
        if ((plan->evacuated && plan->evacuated[i]) || dead[i] == (uint64_t)file->file.rows)
            VV_PUSH(self->removed, file->file.path);
        else if (dead[i])
            self->state.garbage[self->state.garbage_count++] = (vv_garbage){file->number, dead[i]};
    }
    drop_deletes(self);
}

static void next_adopted(committing *self) {
    const vv_table *table = self->table;
    vv_state *state = &self->state;
    state->adopted = VV_NEW(&self->arena, vv_adopted, table->state.adopted_count);
    for (size_t i = 0; i < table->state.adopted_count; i++) {
        const vv_data_file *file = vv_table_file(table, table->state.adopted[i].number);
        if (file && !(self->plan->evacuated && self->plan->evacuated[file - table->data]))
            state->adopted[state->adopted_count++] = table->state.adopted[i];
    }
}

static bool keeps_letters(const vv_commit_plan *plan, const vv_letters_file *file) {
    return !plan->drop_all_letters && !(plan->drop_dump_letters && file->from_dump);
}

static varve_status next_letters(committing *self, varve_error *err) {
    const vv_state *old = &self->table->state;
    const vv_commit_plan *plan = self->plan;
    vv_state *state = &self->state;
    state->letters = VV_NEW(&self->arena, vv_letters_file, old->letters_count + plan->letter_count);
    for (size_t i = 0; i < old->letters_count; i++)
        if (keeps_letters(plan, &old->letters[i]))
            state->letters[state->letters_count++] = old->letters[i];

    for (size_t at = 0, end = 0; at < plan->letter_count; at = end) {
        bool from_dump = plan->letters[at].from_dump;
        bool watched = false;
        for (; end < plan->letter_count && plan->letters[end].from_dump == from_dump; end++)
            watched |= vv_letter_is_watched(&plan->letters[end]);
        const char *name = vv_arena_printf(&self->arena, "letters/%s", vv_uuid_new().text);
        const char *path = vv_table_state_path(self->table, &self->arena, name);
        VV_PUSH(self->written, vv_strdup(path));
        VV_CHECK(vv_letters_write(self->table->store, path, plan->letters + at, end - at, err));
        state->letters[state->letters_count++] =
            (vv_letters_file){name, end - at, from_dump, watched};
    }
    return VARVE_OK;
}

/* Puts the schema and the settings in the metadata, and returns whether that changed it. */
static bool describe_table(vv_table *table, const vv_commit_plan *plan) {
    vv_metadata *metadata = table->metadata;
    if (!table->exists ||
        vv_copies_on_write(plan->settings) != vv_copies_on_write(&table->settings))
        vv_settings_tell_write_mode(plan->settings, metadata);
    if (table->moved_from && plan->evacuated) /* no file is known by its old path any more */
        vv_metadata_set_location(metadata, table->location);
    int32_t schema_id = vv_metadata_schema_id(metadata);
    vv_metadata_set_schema(metadata, plan->schema, plan->key_ids, plan->key_count);
    bool changed = vv_settings_save(plan->settings, plan->schema, metadata);
    return changed || !table->exists || schema_id != vv_metadata_schema_id(metadata);
}

static bool changes_state(const vv_state *old, const vv_commit_plan *plan) {
    bool changes = plan->always || plan->evacuated || plan->new_index || plan->letter_count ||
                   !vv_str_equal(plan->floor, old->floor) ||
                   (plan->as_of_given && plan->as_of_ms != old->as_of_ms);
    changes |= plan->aggregate && !json_equal(plan->aggregate, old->aggregate);
    for (size_t i = 0; i < plan->result_count; i++)
        changes |= json_array_size(plan->results[i].runs) > 0;
    for (size_t i = 0; i < old->letters_count; i++)
        changes |= !keeps_letters(plan, &old->letters[i]);
    return changes;
}

/* Raises the history's step if its table will have anything to follow, and returns whether. */
static bool advance_history(vv_table *table, const vv_commit_plan *plan, bool described) {
    const vv_staged *history = plan->history;
    bool changes = history && (history->fresh.count || history->replaces);
    if (!plan->settings->history || !(changes || described || plan->always))
        return false;
    vv_history_advance(table->metadata);
    if (history)
        vv_history_set_number(table->metadata, VV_HISTORY_LAST_ID_PROPERTY, history->last_id);
    return true;
}

static varve_status add_snapshot(committing *self, const char *state_name, varve_error *err) {
    const varve_summary *summary = self->summary;
#define COUNT(name)                                                                                \
    { "varve." #name, vv_arena_printf(&self->arena, "%" PRIu64, summary->name) }
    const vv_property properties[] = {
        {VV_STATE_PROPERTY, state_name},
        {"varve.command", self->plan->command},
        {"varve.inputs", self->plan->inputs},
        {VV_AS_OF_PROPERTY, vv_arena_printf(&self->arena, "%" PRId64, self->state.as_of_ms)},
        COUNT(inserted),
        COUNT(updated),
        COUNT(deleted),
        COUNT(unchanged),
        COUNT(stale),
        COUNT(rejected),
        COUNT(rows),
    };
#undef COUNT
    bool only_adds = !self->removed.count && !summary->updated && !summary->deleted;
    vv_snapshot_plan snapshot = {.snapshot_id = self->state.snapshot_id,
                                 .operation = self->plan->rearranges ? "replace"
                                              : only_adds            ? "append"
                                                                     : "overwrite",
                                 .added = {self->added.items, self->added.count},
                                 .removed = self->removed.items,
                                 .removed_count = self->removed.count,
                                 .summary = properties,
                                 .summary_count = VV_COUNT(properties)};
    vv_metadata_set_property(self->table->metadata, VV_STATE_PROPERTY, state_name);
    return vv_snapshot_add(self->table->store, self->table->metadata, &snapshot, &self->written,
                           err);
}

typedef struct {
    committing *commit;
    const char *name, *path; /* of the state file */
} describing;

enum { STATE, SNAPSHOT, DESCRIPTIONS };

static varve_status write_description(void *context, size_t which, unsigned worker,
                                      varve_error *err) {
    (void)worker;
    const describing *self = context;
    if (which == SNAPSHOT)
        return add_snapshot(self->commit, self->name, err);
    return vv_state_write(self->commit->table->store, self->path, &self->commit->state, err);
}

static varve_status publish(committing *self, varve_error *err) {
    vv_table *table = self->table;
    const vv_commit_plan *plan = self->plan;
    self->state = (vv_state){.snapshot_id = vv_snapshot_new_id(table->metadata),
                             .rows = self->summary->rows,
                             .last_file = table->state.last_file,
                             .as_of_ms = plan->as_of_ms,
                             .source_time_ms = plan->source_time_ms,
                             .floor = plan->floor,
                             .departed = plan->departed};
    self->state.history = plan->history ? plan->history->ledger : table->state.history;
    self->state.aggregate = json_incref(plan->aggregate ? plan->aggregate : table->state.aggregate);
    self->state.settings = vv_settings_export(table->metadata);
    next_files(self);
    /* Half of the range is left over, so that no run can wrap around before it gets here. */
    if (self->state.last_file > INT32_MAX)
        return vv_fail(err, VARVE_EREFUSED,
                       "the table has used up its %d file numbers: load its rows into a new table",
                       INT32_MAX);
    next_adopted(self);
    VV_CHECK(next_index(self, err));
    VV_CHECK(next_letters(self, err));

    const char *name = vv_state_name(&self->arena, self->state.snapshot_id);
    const char *path = vv_table_state_path(table, &self->arena, name);
    VV_PUSH(self->written, vv_strdup(path));
    /* Syncs that wait together share a trip to the disk. A remote store uploads the state in the
     * background, and must have begun before the snapshot waits for all uploads. */
    return vv_parallel(DESCRIPTIONS, table->store->remote ? 1 : DESCRIPTIONS, write_description,
                       &(describing){self, name, path}, err);
}

enum { PUBLISH, PREPARE, CONFIRM, STEPS };

/* On a remote store the checks before the swap overlap the writing. */
static varve_status take_step(void *context, size_t step, unsigned worker, varve_error *err) {
    (void)worker;
    committing *self = context;
    vv_catalog *catalog = self->table->catalog;
    if (step == PREPARE)
        return catalog->ops->prepare ? catalog->ops->prepare(catalog, err) : VARVE_OK;
    return step == CONFIRM ? vv_cached_confirm(self->table->store, err) : publish(self, err);
}

vv_commit_plan vv_commit_plan_for(vv_table *table, const char *command, unsigned threads,
                                  vv_report *report) {
    vv_names key = table->settings.key;
    int32_t *key_ids = VV_NEW(&table->arena, int32_t, key.count);
    for (size_t i = 0; i < key.count; i++) {
        const vv_field *field = vv_field_find(&table->schema, vv_str_of(key.items[i]));
        key_ids[i] = field ? field->id : 0;
    }
    return (vv_commit_plan){.command = command,
                            .inputs = "",
                            .schema = &table->schema,
                            .key_ids = key_ids,
                            .key_count = key.count,
                            .settings = &table->settings,
                            .floor = table->state.floor,
                            .departed = table->state.departed,
                            .as_of_ms = table->state.as_of_ms,
                            .source_time_ms = table->state.source_time_ms,
                            .threads = threads,
                            .report = report};
}

/* The commit stands even if its followers lag, but readers that go by them will not see it. */
static void finish(const committing *self) {
    const vv_staged *history = self->plan->history;
    vv_news news = {&self->state, .report = self->plan->report};
    if (history) {
        news.versions = (vv_files){history->fresh.items, history->fresh.count};
        news.only_adds = !history->replaces;
    }
    varve_error why;
    if (vv_follow(self->table, &news, &why))
        vv_notice(self->plan->report,
                  "committed, but other engines may not see it until the next run: %s",
                  why.message);
}

varve_status vv_commit(vv_table *table, const vv_commit_plan *plan, varve_summary *summary,
                       varve_error *err) {
    summary->rows = table->state.rows + summary->inserted - summary->deleted;
    summary->snapshot_id = table->state.snapshot_id;
    bool described = describe_table(table, plan);
    if (!advance_history(table, plan, described) && !described &&
        !changes_state(&table->state, plan))
        return vv_follow(table, &(vv_news){.report = plan->report}, err);

    VV_AUTO(committing) self = {.table = table, .plan = plan, .summary = summary};
    unsigned at_once = plan->merger ? 1 : STEPS;
    varve_status status = table->store->remote ? vv_parallel(STEPS, at_once, take_step, &self, err)
                                               : publish(&self, err);
    if (status == VARVE_EINDOUBT) /* only of a file that nothing names yet */
        status = VARVE_EIO;
    if (!status)
        status = table->catalog->ops->swap(table->catalog, table->metadata, err);
    if (plan->history && (!status || status == VARVE_EINDOUBT)) {
        plan->history->taken = true;
        summary->bytes_written += plan->history->bytes;
    }
    if (!status) {
        summary->snapshot_id = self.state.snapshot_id;
        summary->committed = 1;
        finish(&self);
    } else if (status != VARVE_EINDOUBT) {
        for (size_t i = 0; i < self.written.count; i++)
            remove_quietly(table, self.written.items[i]);
        for (size_t i = 0; i < plan->result_count; i++)
            vv_abandon(table, &plan->results[i]);
    }
    return status;
}
