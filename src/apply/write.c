/* Writes a decision down: data files, a delete file and index runs, all at once. */
#include "sql/write.h"
#include "apply/winners.h"
#include "util/bits.h"
#include "util/threads.h"

enum {
    MAX_FILE_ROWS = 4 << 20,
    MIN_FILE_ROWS = 1 << 15,
    ROW_GROUP_ROWS = 122880,
    RUN_ENTRIES = 1 << 19, /* above this, several threads write a run each */
};
#define MAX_FILE_BYTES (512 * VV_MB) /* of packed rows */

typedef enum { DATA, DELETES, RUN } task_kind;

typedef struct {
    task_kind kind;
    size_t number; /* among those of its kind */
    const char *path, *prints_path;
    vv_arena arena;
    vv_file file;
    json_t *run;
} task;

typedef struct {
    const vv_apply *apply;
    const vv_decision *decision;
    vv_winners winners;
    uint64_t file_rows; /* of each data file but the last */
    size_t row_group_rows;
    size_t run_count;
    VV_VEC(vv_delete_target) targets;
    VV_VEC(task) tasks;
} writing;

static void writing_clear(writing *self) {
    for (size_t i = 0; i < self->tasks.count; i++) {
        vv_arena_clear(&self->tasks.items[i].arena);
        json_decref(self->tasks.items[i].run);
    }
    free(self->tasks.items);
    free(self->targets.items);
    vv_winners_clear(&self->winners);
}

typedef struct {
    vv_winner_reader *reader;
    vv_print *prints; /* where the next go; or NULL */
    vv_report *report;
} row_source;

static varve_status next_rows(void *context, vv_str *rows, size_t capacity, size_t *count,
                              varve_error *err) {
    row_source *source = context;
    VV_CHECK(vv_winners_next(source->reader, rows, source->prints, capacity, count, err));
    if (source->prints)
        source->prints += *count;
    return vv_report_advance(source->report, *count, err);
}

static varve_status write_data(const writing *self, task *own, const char *local,
                               varve_error *err) {
    const vv_apply *apply = self->apply;
    uint64_t first = own->number * self->file_rows;
    uint64_t rows = VV_MIN(self->file_rows, self->winners.count - first);
    VV_AUTO(vv_pages) prints = {0};
    if (own->prints_path)
        VV_CHECK(vv_pages_alloc(&prints, rows * sizeof(vv_print), err));
    VV_AUTO(vv_winner_reader) reader = vv_winners_from(&self->winners, first, rows);
    row_source rows_from = {&reader, prints.data, apply->report};
    vv_data_source source = {local, apply->schema, self->row_group_rows, next_rows, &rows_from};
    VV_CHECK(vv_write_data(apply->db, &source, &own->arena, &own->file, err));
    if ((uint64_t)own->file.rows != rows)
        return vv_fail(err, VARVE_EIO, "%s did not get all its rows", own->path);
    if (own->prints_path)
        vv_prints_save(apply->table->store, own->prints_path, prints.data, rows);
    return VARVE_OK;
}

static varve_status write_parquet(const writing *self, task *own, varve_error *err) {
    vv_store *store = self->apply->table->store;
    const char *local = NULL;
    VV_CHECK(store->ops->stage(store, own->path, &own->arena, &local, err));
    if (own->kind == DATA)
        VV_CHECK(write_data(self, own, local, err));
    else
        VV_CHECK(vv_write_deletes(self->apply->db, local, self->targets.items, self->targets.count,
                                  &own->arena, &own->file, err));
    own->file.path = own->path;
    own->file.content = own->kind == DATA ? VV_DATA : VV_POSITION_DELETES;
    return store->ops->publish(store, own->path, local, err);
}

static vv_place place_of(const writing *self, const vv_part *part, const vv_outcome *outcome) {
    if (outcome->kind == VV_AT_PLACE)
        return outcome->place;
    uint64_t number = outcome->where + (outcome->kind == VV_AT_MADE ? part->made_first : 0);
    uint64_t rank = vv_winners_rank(&self->winners, number);
    return (vv_place){self->apply->table->state.last_file + 1 + (uint32_t)(rank / self->file_rows),
                      (uint32_t)(rank % self->file_rows)};
}

static varve_status add_entries(const writing *self, const vv_part *part, vv_run_writer *writer,
                                vv_buf *scratch, varve_error *err) {
    for (size_t i = 0; i < part->outcomes.count; i++) {
        const char *at = NULL;
        VV_CHECK(vv_blob_view(&part->outcomes.items[i], scratch, &at, err));
        for (const char *end = at + part->outcomes.items[i].len; at < end;) {
            const vv_outcome *outcome = (const vv_outcome *)at;
            at += sizeof *outcome;
            vv_entry entry = {outcome->key, outcome->row, place_of(self, part, outcome),
                              (vv_str){at, outcome->order_len}};
            VV_CHECK(vv_run_writer_add(writer, &entry, err));
            at += vv_padded(outcome->order_len);
        }
    }
    return VARVE_OK;
}

static varve_status write_run(const writing *self, task *own, varve_error *err) {
    const vv_table *table = self->apply->table;
    size_t count = self->decision->part_count / self->run_count;
    const vv_part *parts = self->decision->parts + own->number * count;
    uint64_t entries = 0;
    for (size_t i = 0; i < count; i++)
        entries += parts[i].tally.entries;
    if (!entries)
        return VARVE_OK;
    vv_range range = {parts[0].range.first, parts[count - 1].range.end};
    VV_OWNED(vv_run_writer) writer = NULL;
    VV_CHECK(vv_run_writer_open(table->store, table->index_folder, range, entries, &writer, err));
    VV_AUTO(vv_buf) scratch = {0};
    for (size_t i = 0; i < count; i++)
        VV_CHECK(add_entries(self, &parts[i], writer, &scratch, err));
    return vv_run_writer_finish(writer, &own->run, err);
}

static varve_status run_task(void *context, size_t number, unsigned worker, varve_error *err) {
    (void)worker;
    writing *self = context;
    task *own = &self->tasks.items[number];
    return own->kind == RUN ? write_run(self, own, err) : write_parquet(self, own, err);
}

static uint64_t divide_up(uint64_t a, uint64_t b) {
    return (a + b - 1) / b;
}

/* Files of equal size, and as many for each thread. Memory bounds a row group and the fingerprints
 * of a file. */
static void plan_data(writing *self, vv_applied *out) {
    const vv_apply *apply = self->apply;
    const vv_changes *changes = apply->changes;
    uint64_t rows = self->winners.count;
    self->file_rows = 1;
    if (!rows)
        return;
    size_t share = changes->config.memory / changes->config.threads;
    uint64_t row_bytes = divide_up(changes->record_bytes, changes->records);
    self->row_group_rows = VV_MAX(VV_MIN(share / 16 / row_bytes, (size_t)ROW_GROUP_ROWS), 1U);

    uint64_t most = VV_MIN(MAX_FILE_BYTES / row_bytes, (uint64_t)MAX_FILE_ROWS);
    if (apply->printed)
        most = VV_MIN(most, share / 4 / sizeof(vv_print));
    uint64_t files = divide_up(rows, VV_MAX(most, 1U));
    uint64_t threads = VV_MAX(
        VV_MIN(changes->config.threads, rows / (apply->packs ? VV_LARGE_ROWS : MIN_FILE_ROWS)), 1U);
    self->file_rows = divide_up(rows, divide_up(files, threads) * threads);

    for (size_t i = 0; i * self->file_rows < rows; i++) {
        task own = {DATA, i, vv_table_new_file_path(apply->table, &out->arena, ++out->last_file)};
        VV_PUSH(out->written, own.path);
        if (apply->printed) {
            own.prints_path = vv_table_prints_path(apply->table, &out->arena, own.path);
            VV_PUSH(out->written, own.prints_path);
        }
        VV_PUSH(self->tasks, own);
    }
}

/* A file that loses its last row needs no deletes: the commit drops it. */
static void plan_deletes(writing *self, vv_applied *out) {
    const vv_table *table = self->apply->table;
    const vv_tally *tally = &self->decision->tally;
    out->garbage = VV_NEW(&out->arena, vv_garbage, table->data_count);
    bool refolds = self->apply->refolds;
    for (size_t i = 0; i < table->data_count && (refolds || tally->updated + tally->deleted); i++) {
        const vv_data_file *file = &table->data[i];
        const uint64_t *words = (const uint64_t *)self->decision->dead.data + file->first_row / 64;
        uint64_t rows = (uint64_t)file->file.rows;
        uint64_t dead = 0;
        for (size_t word = 0; word < vv_bits_words(rows); word++)
            dead += words[word] ? (uint64_t)__builtin_popcountll(words[word]) : 0;
        if (!dead)
            continue;
        if (!refolds)
            out->garbage[out->garbage_count++] = (vv_garbage){file->number, dead};
        if (refolds || dead + vv_state_dead_rows(&table->state, file->number) < rows)
            VV_PUSH(self->targets, (vv_delete_target){file->file.path, words, rows});
    }
    if (!self->targets.count)
        return;
    task own = {DELETES, 0, vv_table_new_file_path(table, &out->arena, 0)};
    VV_PUSH(out->written, own.path);
    VV_PUSH(self->tasks, own);
}

static void plan_runs(writing *self) {
    const vv_decision *decision = self->decision;
    self->run_count = 1;
    while (self->run_count < decision->part_count &&
           decision->tally.entries / self->run_count > RUN_ENTRIES)
        self->run_count *= 2;
    for (size_t i = 0; i < self->run_count && decision->tally.entries; i++)
        VV_PUSH(self->tasks, (task){RUN, i});
}

static vv_file copy_file(vv_arena *arena, vv_file file) {
    vv_column_stats *stats = VV_NEW(arena, vv_column_stats, file.stats_count);
    for (size_t i = 0; i < file.stats_count; i++) {
        stats[i] = file.stats[i];
        if (stats[i].lower.data)
            stats[i].lower = vv_str_copy(arena, stats[i].lower);
        if (stats[i].upper.data)
            stats[i].upper = vv_str_copy(arena, stats[i].upper);
    }
    file.stats = stats;
    return file;
}

static void collect(const writing *self, vv_applied *out) {
    out->added.items = VV_NEW(&out->arena, vv_file, self->tasks.count);
    for (size_t i = 0; i < self->tasks.count; i++) {
        const task *own = &self->tasks.items[i];
        if (own->file.path) {
            out->added.items[out->added.count++] = copy_file(&out->arena, own->file);
            out->bytes += (uint64_t)own->file.bytes;
        } else if (own->run) {
            json_array_append(out->runs, own->run);
        }
    }
}

varve_status vv_apply_write(const vv_apply *apply, vv_decision *decision, vv_applied *out,
                            varve_error *err) {
    out->runs = json_array();
    out->last_file = apply->table->state.last_file;
    VV_AUTO(writing) self = {.apply = apply, .decision = decision};
    VV_CHECK(vv_winners_list(apply->changes, decision, &self.winners, err));
    plan_data(&self, out);
    plan_deletes(&self, out);
    plan_runs(&self);
    VV_CHECK(vv_report_stage(apply->report, "writing", self.winners.count, err));
    varve_status status =
        vv_parallel(self.tasks.count, apply->changes->config.threads, run_task, &self, err);
    collect(&self, out);
    return status;
}

void vv_applied_clear(vv_applied *applied) {
    json_decref(applied->runs);
    free(applied->written.items);
    vv_arena_clear(&applied->arena);
    *applied = (vv_applied){0};
}
