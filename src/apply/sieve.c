#include "apply/sieve.h"

#include "apply/applied.h"
#include "apply/fold.h"
#include "change/stored.h"
#include "index/prints_file.h"
#include "sql/write.h"
#include "table/rows.h"
#include "util/bits.h"
#include "util/threads.h"

enum { EXPANSION = 4 /* packed bytes for each stored one, as a rule */ };

/* One new data file, made of whole old ones. */
typedef struct {
    const vv_data_file **sources;
    size_t source_count;
    uint64_t rows, old_rows, old_bytes;
    const char *prints_path;
    vv_file file;
    bool written;
} output;

typedef struct {
    const vv_sieve *sieve;
    const vv_table *table;
    vv_arena arena;
    unsigned writers;
    vv_arena *arenas; /* one for each worker */
    output *outputs;
    size_t output_count;
    vv_place *starts; /* for each data file, where its first live row goes */
    vv_pages ranks;   /* for each word of `live`, how many rows of its file are live before it */
    json_t **runs;
    size_t run_count;
    uint64_t to_move, moved;
} sieving;

static void sieving_clear(sieving *self) {
    for (size_t i = 0; i < self->run_count; i++)
        json_decref(self->runs[i]);
    for (unsigned i = 0; i < self->writers; i++)
        vv_arena_clear(&self->arenas[i]);
    vv_pages_clear(&self->ranks);
    vv_arena_clear(&self->arena);
}

typedef struct {
    const sieving *all;
    const output *to;
    size_t source;
    vv_reader *reader;
    vv_block block;
    size_t row; /* the next one of the block */
    vv_value *values;
    vv_arena nested;
    vv_buf packed;
} stream;

static void end_source(stream *self) {
    vv_block_clear(&self->block);
    vv_reader_close(self->reader);
    self->block = (vv_block){0};
    self->reader = NULL;
}

static void stream_clear(stream *self) {
    end_source(self);
    free(self->values);
    vv_arena_clear(&self->nested);
    vv_buf_clear(&self->packed);
}

/* Leaves the block empty once every source has ended. */
static varve_status next_block(stream *self, varve_error *err) {
    const sieving *all = self->all;
    self->row = 0;
    for (; self->source < self->to->source_count; self->source++) {
        if (!self->reader)
            VV_CHECK(vv_table_read_file(all->table, all->sieve->db, self->to->sources[self->source],
                                        NULL, 0, &self->reader, err));
        VV_CHECK(vv_reader_next(self->reader, &self->block, err));
        if (self->block.rows)
            break;
        end_source(self);
    }
    return VARVE_OK;
}

static varve_status next_rows(void *context, vv_str *rows, size_t capacity, size_t *count,
                              varve_error *err) {
    stream *self = context;
    const vv_sieve *sieve = self->all->sieve;
    *count = self->packed.len = 0;
    while (*count < capacity && self->packed.len < VV_MB) {
        if (self->row == self->block.rows)
            VV_CHECK(next_block(self, err));
        if (!self->block.rows)
            break;
        size_t row = self->row++;
        const vv_data_file *source = self->to->sources[self->source];
        uint64_t pos = self->block.first_row + row;
        if (pos >= (uint64_t)source->file.rows)
            return vv_fail(err, VARVE_ECORRUPT, "%s has more rows than its manifest says",
                           source->file.path);
        if (!vv_bits_get(sieve->live, source->first_row + pos))
            continue;
        size_t start = self->packed.len;
        vv_arena_reset(&self->nested);
        vv_block_row(&self->block, row, &self->nested, self->values);
        VV_CHECK(vv_stored_pack(sieve->columns, self->values, &self->packed, err));
        rows[(*count)++].len = self->packed.len - start;
    }
    const char *at = vv_buf_str(&self->packed).data;
    for (size_t i = 0; i < *count; at += rows[i++].len)
        rows[i].data = at;
    return vv_report_advance(sieve->report, *count, err);
}

static varve_status copy_prints(const sieving *self, const output *to, vv_arena *arena,
                                varve_error *err) {
    VV_AUTO(vv_pages) memory = {0};
    VV_CHECK(vv_pages_alloc(&memory, to->old_rows * sizeof(vv_print), err));
    vv_print *kept = memory.data;
    vv_print *old = memory.data;
    bool any = false;
    for (size_t i = 0; i < to->source_count; i++) {
        const vv_data_file *source = to->sources[i];
        vv_prints_file cache = {vv_table_prints_path(self->table, arena, source->file.path), 0,
                                (uint64_t)source->file.rows};
        vv_prints_read(self->table->store, &cache, 0, cache.rows, old);
        for (uint64_t pos = 0; pos < cache.rows; pos++, old++) {
            if (!vv_bits_get(self->sieve->live, source->first_row + pos))
                continue;
            any |= !vv_print_is_none(*old);
            *kept++ = *old;
        }
    }
    if (any)
        vv_prints_save(self->table->store, to->prints_path, memory.data, to->rows);
    return VARVE_OK;
}

static varve_status write_output(const sieving *self, output *to, vv_arena *arena,
                                 varve_error *err) {
    const vv_sieve *sieve = self->sieve;
    vv_store *store = self->table->store;
    const char *local = NULL;
    VV_CHECK(store->ops->stage(store, to->file.path, arena, &local, err));
    VV_AUTO(stream) rows = {self, to};
    rows.values = vv_alloc(self->table->schema.count + 1, sizeof(vv_value));
    uint64_t row_bytes = EXPANSION * to->old_bytes / to->old_rows + 1;
    vv_data_source source = {local, &sieve->columns->schema,
                             vv_row_group_rows(sieve->memory / sieve->threads, row_bytes),
                             next_rows, &rows};
    VV_CHECK(vv_write_data(sieve->db, &source, arena, &to->file, err));
    if ((uint64_t)to->file.rows != to->rows)
        return vv_fail(err, VARVE_ECORRUPT, "%s has fewer rows than its manifest says",
                       to->sources[0]->file.path);
    to->written = true;
    VV_CHECK(store->ops->publish(store, to->file.path, local, err));
    return copy_prints(self, to, arena, err);
}

/* Leaves the place of a row that stays. */
static varve_status move_entry(const sieving *self, vv_entry *entry, bool *moved,
                               varve_error *err) {
    const vv_data_file *file = vv_table_file(self->table, entry->place.file);
    if (!file || entry->place.pos >= file->file.rows)
        return vv_index_disagrees(err);
    *moved = self->sieve->evacuated[file - self->table->data];
    if (!*moved)
        return VARVE_OK;
    uint64_t row = file->first_row + entry->place.pos;
    uint64_t word = self->sieve->live[row / 64];
    if (!(word >> (row % 64) & 1))
        return vv_index_disagrees(err);
    entry->place = self->starts[file - self->table->data];
    entry->place.pos += ((const uint32_t *)self->ranks.data)[row / 64] +
                        (uint32_t)__builtin_popcountll(word & (((uint64_t)1 << (row % 64)) - 1));
    return VARVE_OK;
}

static varve_status add_entries(const sieving *self, const vv_entry *entries, size_t count,
                                vv_run_writer *writer, uint64_t *added, uint64_t *moves,
                                varve_error *err) {
    const vv_sieve *sieve = self->sieve;
    for (size_t i = 0; i < count; i++) {
        vv_entry entry = entries[i];
        bool moved = false;
        if (entry.place.file)
            VV_CHECK(move_entry(self, &entry, &moved, err));
        bool needed =
            entry.place.file || (entry.order.len && entry.place.pos >= sieve->forget_before);
        if (!moved && !(needed && sieve->whole_index))
            continue;
        VV_CHECK(vv_run_writer_add(writer, &entry, err));
        *moves += moved;
        ++*added;
    }
    return VARVE_OK;
}

static uint64_t entries_expected(const sieving *self) {
    return self->sieve->whole_index ? self->table->state.rows : self->to_move;
}

static varve_status write_run(sieving *self, size_t number, varve_error *err) {
    const vv_table *table = self->table;
    unsigned shards = VV_SHARDS / (unsigned)self->run_count;
    vv_range range = {(unsigned)number * shards, ((unsigned)number + 1) * shards};
    VV_OWNED(vv_cursor) cursor = NULL;
    VV_CHECK(vv_cursor_open(table->index, range, &cursor, err));
    VV_OWNED(vv_run_writer) writer = NULL;
    VV_CHECK(vv_run_writer_open(table->store, table->index_folder, range,
                                entries_expected(self) / self->run_count, &writer, err));
    uint64_t added = 0;
    uint64_t moves = 0;
    for (size_t count = 1; count;) {
        const vv_entry *entries = NULL;
        VV_CHECK(vv_cursor_next(cursor, &entries, &count, err));
        VV_CHECK(add_entries(self, entries, count, writer, &added, &moves, err));
    }
    __atomic_fetch_add(&self->moved, moves, __ATOMIC_RELAXED);
    return added ? vv_run_writer_finish(writer, &self->runs[number], err) : VARVE_OK;
}

static varve_status run_task(void *context, size_t task, unsigned worker, varve_error *err) {
    sieving *self = context;
    if (task < self->output_count)
        return write_output(self, &self->outputs[task], &self->arenas[worker], err);
    return write_run(self, task - self->output_count, err);
}

int vv_by_partition_and_number(const void *left, const void *right) {
    const vv_data_file *a = *(const vv_data_file *const *)left;
    const vv_data_file *b = *(const vv_data_file *const *)right;
    int order = vv_partition_compare(&a->file, &b->file);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

static uint64_t rank_rows(const sieving *self, const vv_data_file *file) {
    uint32_t *ranks = (uint32_t *)self->ranks.data + file->first_row / 64;
    const uint64_t *words = self->sieve->live + file->first_row / 64;
    uint64_t live = 0;
    for (size_t at = 0; at < vv_bits_words((uint64_t)file->file.rows); at++) {
        ranks[at] = (uint32_t)live;
        live += (uint64_t)__builtin_popcountll(words[at]);
    }
    return live;
}

static bool has_room(const output *to, const vv_data_file *file, uint64_t live) {
    return vv_same_partition(&to->file, &file->file) && to->rows + live <= VV_MAX_FILE_ROWS &&
           to->old_bytes + (uint64_t)file->file.bytes <= VV_MAX_FILE_BYTES / 2;
}

/* Whether a new file should start so that another thread has work, with `left` of the partition's
 * rows still to be placed. Neither file may be so small that it would be merged again. */
static bool has_its_share(const sieving *self, const output *to, uint64_t live, uint64_t left) {
    return to->rows >= VV_LARGE_ROWS && left >= VV_LARGE_ROWS &&
           to->rows + live / 2 > self->to_move / self->writers;
}

/* The live rows of the leading files that share a partition. */
static uint64_t partition_rows(const vv_table *table, const vv_data_file **files, size_t count) {
    uint64_t rows = 0;
    for (size_t i = 0; i < count && vv_same_partition(&files[0]->file, &files[i]->file); i++)
        rows += vv_live_rows(table, files[i]);
    return rows;
}

static varve_status plan(sieving *self, vv_applied *out, varve_error *err) {
    const vv_table *table = self->table;
    const vv_data_file **sources = VV_NEW(&self->arena, const vv_data_file *, table->data_count);
    size_t count = 0;
    for (size_t i = 0; i < table->data_count; i++)
        if (self->sieve->evacuated[i] && vv_live_rows(table, &table->data[i]))
            sources[count++] = &table->data[i];
    for (size_t i = 0; i < count; i++)
        self->to_move += vv_live_rows(table, sources[i]);
    qsort(sources, count, sizeof(void *), vv_by_partition_and_number);

    self->outputs = VV_NEW(&self->arena, output, count);
    self->starts = VV_NEW(&self->arena, vv_place, table->data_count);
    output *to = NULL;
    uint64_t left = 0;
    for (size_t i = 0; i < count; i++) {
        const vv_data_file *file = sources[i];
        uint64_t live = rank_rows(self, file);
        if (live != vv_live_rows(table, file)) /* by the delete files, and by the state */
            return vv_index_disagrees(err);
        left = left ? left : partition_rows(table, &sources[i], count - i);
        if (!to || !has_room(to, file, live) || has_its_share(self, to, live, left)) {
            to = &self->outputs[self->output_count++];
            to->sources = &sources[i];
            to->file = (vv_file){.spec_id = file->file.spec_id, .partition = file->file.partition};
            vv_applied_name_data(out, table, &to->file.path, &to->prints_path);
        }
        self->starts[file - table->data] = (vv_place){out->last_file, (uint32_t)to->rows};
        to->source_count++;
        to->rows += live;
        to->old_rows += (uint64_t)file->file.rows;
        to->old_bytes += (uint64_t)file->file.bytes;
        left -= live;
    }
    self->run_count = vv_runs_for(entries_expected(self), VV_SHARDS);
    self->runs = VV_NEW(&self->arena, json_t *, self->run_count);
    return VARVE_OK;
}

varve_status vv_sieve_write(const vv_sieve *sieve, vv_applied *out, varve_error *err) {
    const vv_table *table = sieve->columns->table;
    vv_applied_start(out, table);
    VV_AUTO(sieving) self = {sieve, table};
    self.writers = vv_writers_for(sieve->threads, sieve->memory);
    self.arenas = VV_NEW(&self.arena, vv_arena, self.writers);
    VV_CHECK(
        vv_pages_alloc(&self.ranks, vv_bits_words(table->row_numbers) * sizeof(uint32_t), err));
    VV_CHECK(plan(&self, out, err));
    VV_CHECK(vv_report_stage(sieve->report, "writing", self.to_move, err));
    varve_status status =
        vv_parallel(self.output_count + self.run_count, self.writers, run_task, &self, err);

    out->added.items = VV_NEW(&out->arena, vv_file, self.output_count);
    for (size_t i = 0; i < self.output_count; i++)
        if (self.outputs[i].written)
            vv_applied_add(out, self.outputs[i].file);
    for (size_t i = 0; i < self.run_count; i++)
        if (self.runs[i])
            json_array_append(out->runs, self.runs[i]);
    return status || self.moved == self.to_move ? status : vv_index_disagrees(err);
}
