/* Writes a decision down: data files, delete files and index runs, all at once. */
#include "sql/write.h"
#include "apply/applied.h"
#include "apply/arrange.h"
#include "util/bits.h"
#include "util/threads.h"

enum { MIN_FILE_ROWS = 1 << 15 };

typedef enum { DATA, DELETES, RUN } task_kind;

typedef struct {
    task_kind kind;
    uint64_t first, count; /* of its ranks, its targets or its parts */
    const char *prints_path;
    vv_file file; /* has its path and partition from the start */
    bool written;
    json_t *run;
} task;

typedef struct {
    const vv_data_file *file;
    const uint64_t *dead;
} target;

typedef struct {
    const vv_apply *apply;
    const vv_decision *decision;
    vv_winners winners;
    vv_arranged arranged; /* zero where rows are written in order of arrival */
    uint64_t file_rows;   /* at most; unless arranged, of each data file but the last */
    size_t row_group_rows;
    size_t data_files; /* the first of the tasks */
    VV_VEC(target) targets;
    VV_VEC(task) tasks;
    unsigned writers;
    vv_arena *arenas; /* one for each worker */
} writing;

static void writing_clear(writing *self) {
    for (size_t i = 0; i < self->tasks.count; i++)
        json_decref(self->tasks.items[i].run);
    for (unsigned i = 0; i < self->writers; i++)
        vv_arena_clear(&self->arenas[i]);
    free(self->arenas);
    free(self->tasks.items);
    free(self->targets.items);
    vv_arranged_clear(&self->arranged);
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

static varve_status write_data(const writing *self, task *own, const char *local, vv_arena *arena,
                               varve_error *err) {
    const vv_apply *apply = self->apply;
    VV_AUTO(vv_pages) prints = {0};
    if (own->prints_path)
        VV_CHECK(vv_pages_alloc(&prints, own->count * sizeof(vv_print), err));
    const vv_winners *rows = self->arranged.rows.count ? &self->arranged.rows : &self->winners;
    VV_AUTO(vv_winner_reader) reader = vv_winners_from(rows, own->first, own->count);
    row_source rows_from = {&reader, prints.data, apply->report};
    vv_data_source source = {local, apply->schema, self->row_group_rows, next_rows, &rows_from};
    source.expected_rows = own->count;
    VV_CHECK(vv_write_data(apply->db, &source, arena, &own->file, err));
    if ((uint64_t)own->file.rows != own->count)
        return vv_fail(err, VARVE_EIO, "%s did not get all its rows", own->file.path);
    if (own->prints_path)
        vv_prints_save(apply->table->store, own->prints_path, prints.data, own->count);
    return VARVE_OK;
}

static varve_status write_deletes(const writing *self, task *own, const char *local,
                                  vv_arena *arena, varve_error *err) {
    vv_delete_target *targets = VV_NEW(arena, vv_delete_target, own->count);
    for (size_t i = 0; i < own->count; i++) {
        const target *next = &self->targets.items[own->first + i];
        const vv_file *file = &next->file->file;
        targets[i] = (vv_delete_target){file->path, next->dead, (uint64_t)file->rows};
    }
    return vv_write_deletes(self->apply->db, local, targets, own->count, arena, &own->file, err);
}

static varve_status write_parquet(const writing *self, task *own, vv_arena *arena,
                                  varve_error *err) {
    vv_store *store = self->apply->table->store;
    const char *local = NULL;
    VV_CHECK(store->ops->stage(store, own->file.path, arena, &local, err));
    VV_CHECK((own->kind == DATA ? write_data : write_deletes)(self, own, local, arena, err));
    own->written = true;
    return store->ops->publish(store, own->file.path, local, err);
}

/* Which data file gets the row that has this rank once it is arranged. */
static size_t file_of(const writing *self, uint64_t rank) {
    size_t low = 0;
    for (size_t count = self->data_files; count > 1; count -= count / 2)
        low += self->tasks.items[low + count / 2].first <= rank ? count / 2 : 0;
    return low;
}

static vv_place place_of(const writing *self, const vv_part *part, const vv_outcome *outcome) {
    if (outcome->kind == VV_AT_PLACE)
        return outcome->place;
    uint64_t number = outcome->where + (outcome->kind == VV_AT_MADE ? part->made_first : 0);
    uint64_t rank = vv_winners_rank(&self->winners, number);
    const uint32_t *new_ranks = self->arranged.ranks.data;
    if (new_ranks)
        rank = new_ranks[rank];
    size_t file = new_ranks ? file_of(self, rank) : rank / self->file_rows;
    const vv_table *table = self->apply->table;
    return (vv_place){(uint32_t)vv_lane_number(table->lane, table->state.last_file, file),
                      (uint32_t)(rank - self->tasks.items[file].first)};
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
    size_t count = own->count;
    const vv_part *parts = self->decision->parts + own->first;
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
    writing *self = context;
    task *own = &self->tasks.items[number];
    return own->kind == RUN ? write_run(self, own, err)
                            : write_parquet(self, own, &self->arenas[worker], err);
}

static uint64_t divide_up(uint64_t a, uint64_t b) {
    return (a + b - 1) / b;
}

/* Files of equal size, and as many for each thread. Memory bounds a row group and the fingerprints
 * of a file. */
static void choose_sizes(writing *self) {
    const vv_apply *apply = self->apply;
    const vv_changes *changes = apply->changes;
    uint64_t rows = self->winners.count;
    size_t share = changes->config.memory / changes->config.threads;
    uint64_t row_bytes = divide_up(changes->record_bytes, changes->records);
    self->row_group_rows = vv_row_group_rows(share, row_bytes);

    uint64_t most = VV_MIN(VV_MAX_FILE_BYTES / row_bytes, (uint64_t)VV_MAX_FILE_ROWS);
    if (apply->printed)
        most = VV_MIN(most, share / 4 / sizeof(vv_print));
    uint64_t files = divide_up(rows, VV_MAX(most, 1U));
    uint64_t threads = VV_MAX(
        VV_MIN(changes->config.threads, rows / (apply->packs ? VV_LARGE_ROWS : MIN_FILE_ROWS)), 1U);
    self->file_rows = divide_up(rows, divide_up(files, threads) * threads);
}

static void plan_partition(writing *self, int32_t spec_id, vv_stretch stretch, vv_applied *out) {
    const vv_table *table = self->apply->table;
    uint64_t each = divide_up(stretch.rows, divide_up(stretch.rows, self->file_rows));
    for (uint64_t done = 0; done < stretch.rows; done += each) {
        task own = {DATA, stretch.first + done, VV_MIN(each, stretch.rows - done)};
        own.file = (vv_file){.spec_id = spec_id, .partition = stretch.partition};
        vv_applied_name_data(out, table, &own.file.path,
                             self->apply->printed ? &own.prints_path : NULL);
        VV_PUSH(self->tasks, own);
        self->data_files++;
    }
}

static varve_status plan_data(writing *self, vv_applied *out, varve_error *err) {
    const vv_apply *apply = self->apply;
    if (!self->winners.count)
        return VARVE_OK;
    choose_sizes(self);
    vv_partitioner partitioner = {0};
    VV_CHECK(
        vv_partitioner_load(apply->table->metadata, apply->schema, &out->arena, &partitioner, err));
    if (partitioner.results.count || apply->sort_count)
        VV_CHECK(vv_arrange(apply, &partitioner, &self->winners, &self->arranged, err));
    else
        plan_partition(self, partitioner.spec_id, (vv_stretch){0, self->winners.count}, out);
    for (size_t i = 0; i < self->arranged.partitions.count; i++)
        plan_partition(self, partitioner.spec_id, self->arranged.partitions.items[i], out);
    return VARVE_OK;
}

/* A file that loses its last row needs no deletes: the commit drops it. */
static void find_targets(writing *self, vv_applied *out) {
    const vv_table *table = self->apply->table;
    const vv_tally *tally = &self->decision->tally;
    out->garbage = VV_NEW(&out->arena, vv_garbage, table->data_count);
    bool refolds = self->apply->refolds;
    for (size_t i = 0; i < table->data_count && (refolds || tally->updated + tally->deleted); i++) {
        const vv_data_file *file = &table->data[i];
        const uint64_t *words = (const uint64_t *)self->decision->dead.data + file->first_row / 64;
        uint64_t rows = (uint64_t)file->file.rows;
        uint64_t dead = vv_bits_count(words, rows);
        if (!dead)
            continue;
        if (!refolds)
            out->garbage[out->garbage_count++] = (vv_garbage){file->number, dead};
        if (refolds || dead + vv_state_dead_rows(&table->state, file->number) < rows)
            VV_PUSH(self->targets, (target){file, words});
    }
}

static int by_partition(const void *left, const void *right) {
    const target *a = left;
    const target *b = right;
    return vv_partition_compare(&a->file->file, &b->file->file);
}

/* Readers apply a delete file only within its own partition. To some, a NaN equals no other, but
 * they match a delete file that has a single target by its path. */
static void plan_deletes(writing *self, vv_applied *out) {
    find_targets(self, out);
    const target *targets = self->targets.items;
    size_t count = self->targets.count;
    if (count)
        qsort(self->targets.items, count, sizeof *targets, by_partition);
    for (size_t at = 0, end = 1; at < count; at = end++) {
        const vv_file *file = &targets[at].file->file;
        while (end < count && !by_partition(&targets[at], &targets[end]) &&
               !vv_partition_has_nan(file->partition))
            end++;
        task own = {DELETES, at, end - at};
        own.file = (vv_file){.path = vv_table_new_file_path(self->apply->table, &out->arena, 0),
                             .spec_id = file->spec_id,
                             .partition = file->partition};
        VV_PUSH(out->written, own.file.path);
        VV_PUSH(self->tasks, own);
    }
}

static void plan_runs(writing *self) {
    const vv_decision *decision = self->decision;
    size_t runs = vv_runs_for(decision->tally.entries, decision->part_count);
    size_t parts = decision->part_count / runs;
    for (size_t i = 0; i < runs && decision->tally.entries; i++)
        VV_PUSH(self->tasks, (task){RUN, i * parts, parts});
}

static void collect(const writing *self, vv_applied *out) {
    out->added.items = VV_NEW(&out->arena, vv_file, self->tasks.count);
    for (size_t i = 0; i < self->tasks.count; i++) {
        const task *own = &self->tasks.items[i];
        if (own->written)
            vv_applied_add(out, own->file);
        else if (own->run)
            json_array_append(out->runs, own->run);
    }
}

varve_status vv_apply_write(const vv_apply *apply, vv_decision *decision, vv_applied *out,
                            varve_error *err) {
    vv_applied_start(out, apply->table);
    vv_changes_drop_tickets(apply->changes);
    VV_AUTO(writing) self = {.apply = apply, .decision = decision};
    self.writers = vv_writers_for(apply->changes->config.threads, apply->changes->config.memory);
    self.arenas = vv_alloc(self.writers, sizeof(vv_arena));
    VV_CHECK(vv_winners_list(apply->changes, decision, &self.winners, err));
    VV_CHECK(plan_data(&self, out, err));
    plan_deletes(&self, out);
    plan_runs(&self);
    VV_CHECK(vv_report_stage(apply->report, "writing", self.winners.count, err));
    varve_status status = vv_parallel(self.tasks.count, self.writers, run_task, &self, err);
    collect(&self, out);
    return status;
}
