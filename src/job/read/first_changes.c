/* To pair every row that left with one that came would read all the row groups that a commit has
 * touched, and a day's changes touch them all. So this takes the first rows that left, asks the new
 * index what became of them, and asks the old index which of the first that came are new. */
#include "job/read/first_changes.h"

#include "job/read/reading.h"
#include "table/rows.h"
#include "table/standing.h"
#include "util/bits.h"
#include "util/compare.h"

/* About a row group, which is read whole for one of its rows. */
enum { STRETCH_ROWS = 122880, STRETCH_WORDS = STRETCH_ROWS / 64 };
/* Rows that may be decoded in vain, and rows that may be compared, for each that is asked for. */
enum { PASSED_PER_CHANGE = 8192, COMPARED_PER_CHANGE = 256, LEAST_LIMIT = 100, BATCH_ROWS = 2048 };

typedef struct {
    vv_table *table;
    vv_pages dead;
} side;

/* Rows of a file that one side has and the other lacks. */
typedef struct {
    const vv_data_file *file;
    const uint64_t *dead, *twin_dead; /* the latter is NULL if the other side lacks the file */
    size_t word;
    uint64_t rows, changed;
} stretch;

typedef VV_VEC(stretch) stretches;

typedef struct {
    side before, after;
    vv_db *db;
    vv_rows_shape shape;
    vv_arena arena;
    stretches left, came;
    uint64_t may_pass, may_compare;
    VV_VEC(vv_sample_row) found;

    /* Of a batch. */
    VV_VEC(vv_str) rows;
    vv_entry *entries;
    vv_str *successors; /* for each entry */
    size_t entry_count;
} finder;

static void finder_clear(finder *self) {
    vv_db_close(self->db);
    vv_pages_clear(&self->before.dead);
    vv_pages_clear(&self->after.dead);
    vv_table_close(self->before.table);
    vv_table_close(self->after.table);
    free(self->left.items);
    free(self->came.items);
    free(self->found.items);
    free(self->rows.items);
    vv_arena_clear(&self->arena);
}

static uint64_t changed_bits(const stretch *one, size_t word) {
    uint64_t beyond = (uint64_t)one->file->file.rows - word * 64;
    uint64_t bits = ~one->dead[word] & (one->twin_dead ? one->twin_dead[word] : UINT64_MAX);
    return beyond < 64 ? bits & (((uint64_t)1 << beyond) - 1) : bits;
}

static const uint64_t *dead_of(const side *own, const char *path) {
    for (size_t i = 0; i < own->table->data_count; i++) {
        if (strcmp(own->table->data[i].file.path, path) == 0)
            return (const uint64_t *)own->dead.data + own->table->data[i].first_row / 64;
    }
    return NULL;
}

static void list_stretches(const side *own, const side *other, stretches *out) {
    for (size_t i = 0; i < own->table->data_count; i++) {
        const vv_data_file *file = &own->table->data[i];
        stretch one = {file, (const uint64_t *)own->dead.data + file->first_row / 64,
                       dead_of(other, file->file.path)};
        for (; one.word * 64 < (uint64_t)file->file.rows; one.word += STRETCH_WORDS) {
            one.rows = VV_MIN((uint64_t)file->file.rows - one.word * 64, (uint64_t)STRETCH_ROWS);
            one.changed = 0;
            for (size_t word = one.word; word < one.word + vv_bits_words(one.rows); word++)
                one.changed += (uint64_t)__builtin_popcountll(changed_bits(&one, word));
            if (one.changed)
                VV_PUSH(*out, one);
        }
    }
}

static bool is_cheap(const finder *self) {
    const stretches *both[] = {&self->left, &self->came};
    uint64_t passed = 0, compared = 0;
    for (size_t n = 0; n < VV_COUNT(both); n++) {
        for (size_t i = 0; i < both[n]->count; i++) {
            passed += both[n]->items[i].rows;
            compared += both[n]->items[i].changed;
        }
    }
    return passed <= self->may_pass && compared <= self->may_compare;
}

static vv_hash key_of(const finder *self, vv_str row) {
    VV_AUTO(vv_buf) key = {0};
    for (size_t i = 0; i < self->shape.key_count; i++)
        vv_key_add(&key, vv_row_find(row, self->shape.key_ids[i]));
    return vv_table_key_hash(self->after.table, vv_buf_str(&key));
}

static size_t entry_of(const finder *self, vv_str row) {
    const vv_entry *entry = bsearch(&(vv_entry){key_of(self, row)}, self->entries,
                                    self->entry_count, sizeof *entry, vv_by_hash);
    return entry ? (size_t)(entry - self->entries) : self->entry_count;
}

/* Rows from before the commit lack the columns that it added, which come last. */
static varve_status pack(finder *self, const vv_table *table, const vv_value *values, vv_str *out,
                         varve_error *err) {
    VV_AUTO(vv_buf) row = {0};
    vv_field schema = *self->shape.schema;
    schema.count = table->schema.count;
    VV_CHECK(vv_reading_pack(&row, &schema, values, err));
    *out = vv_str_copy(&self->arena, vv_buf_str(&row));
    return VARVE_OK;
}

/* Makes the batch the first `most` rows of a stretch, or its last. */
static varve_status read_batch(finder *self, const vv_table *table, const stretch *one, size_t most,
                               bool last, varve_error *err) {
    uint32_t *positions = VV_NEW(&self->arena, uint32_t, most);
    size_t count = 0;
    uint64_t skipped = last ? one->changed - VV_MIN(most, one->changed) : 0;
    for (size_t word = one->word; word < one->word + vv_bits_words(one->rows); word++) {
        for (uint64_t bits = changed_bits(one, word); bits && count < most; bits &= bits - 1) {
            if (skipped)
                skipped--;
            else
                positions[count++] = (uint32_t)(word * 64 + (size_t)__builtin_ctzll(bits));
        }
    }
    VV_OWNED(vv_reader) reader = NULL;
    VV_AUTO(vv_block) block = {0};
    vv_value *values = VV_NEW(&self->arena, vv_value, table->schema.count + 1);
    VV_CHECK(vv_table_read_file(table, self->db, one->file, positions, count, &reader, err));
    self->rows.count = 0;
    do {
        VV_CHECK(vv_reader_next(reader, &block, err));
        for (size_t i = 0; i < block.rows; i++) {
            vv_str row;
            vv_block_row(&block, i, &self->arena, values);
            VV_CHECK(pack(self, table, values, &row, err));
            VV_PUSH(self->rows, row);
        }
    } while (block.rows && self->rows.count < count);
    return VARVE_OK;
}

/* Without an index, no key of the batch is known there. */
static varve_status look_up(finder *self, const vv_table *table, varve_error *err) {
    self->entry_count = table->index ? self->rows.count : 0;
    self->entries = VV_NEW(&self->arena, vv_entry, self->entry_count + 1);
    self->successors = VV_NEW(&self->arena, vv_str, self->entry_count + 1);
    for (size_t i = 0; i < self->entry_count; i++)
        self->entries[i].key = key_of(self, self->rows.items[i]);
    qsort(self->entries, self->entry_count, sizeof *self->entries, vv_by_hash);
    return table->index
               ? vv_index_find(table->index, self->entries, self->entry_count, &self->arena, err)
               : VARVE_OK;
}

static varve_status keep_successor(void *context, vv_place place, const vv_value *values,
                                   varve_error *err) {
    (void)place;
    finder *self = context;
    vv_str row;
    VV_CHECK(pack(self, self->after.table, values, &row, err));
    self->successors[entry_of(self, row)] = row;
    return VARVE_OK;
}

static varve_status add_departures(finder *self, varve_error *err) {
    VV_CHECK(look_up(self, self->after.table, err));
    vv_place *places = VV_NEW(&self->arena, vv_place, self->entry_count);
    size_t count = 0;
    for (size_t i = 0; i < self->entry_count; i++) {
        if (self->entries[i].place.file)
            places[count++] = self->entries[i].place;
    }
    VV_CHECK(vv_table_fetch(self->after.table, self->db, places, count, keep_successor, self, err));
    for (size_t i = 0; i < self->rows.count; i++) {
        size_t entry = entry_of(self, self->rows.items[i]);
        vv_sample_row change = {self->rows.items[i], self->successors[entry]};
        if (self->entries[entry].place.file && !change.after.data)
            return vv_fail(err, VARVE_ECORRUPT, "the index does not match the data files");
        if (!change.after.data || !vv_str_equal(change.before, change.after))
            VV_PUSH(self->found, change);
    }
    return VARVE_OK;
}

static varve_status add_arrivals(finder *self, varve_error *err) {
    VV_CHECK(look_up(self, self->before.table, err));
    for (size_t i = 0; i < self->rows.count; i++) {
        if (!self->entries[entry_of(self, self->rows.items[i])].place.file)
            VV_PUSH(self->found, (vv_sample_row){.after = self->rows.items[i]});
    }
    return VARVE_OK;
}

/* Adds up to `wanted` changes, within half of what may be read. */
static varve_status add_changes(finder *self, bool leaving, size_t wanted, varve_error *err) {
    const stretches *list = leaving ? &self->left : &self->came;
    const vv_table *table = leaving ? self->before.table : self->after.table;
    size_t end = self->found.count + wanted;
    bool backwards = !leaving && self->left.count; /* new rows tend to come last */
    uint64_t passed = 0;
    for (size_t i = 0; i < list->count && self->found.count < end && passed < self->may_pass / 2;
         i++) {
        /* Those that left are mostly changes, unless their whole file was written again. */
        const stretch *one = &list->items[backwards ? list->count - 1 - i : i];
        size_t most = end - self->found.count;
        most = leaving && one->twin_dead ? most : VV_MAX(most, (size_t)BATCH_ROWS);
        passed += one->rows;
        VV_CHECK(read_batch(self, table, one, most, backwards, err));
        VV_CHECK(leaving ? add_departures(self, err) : add_arrivals(self, err));
    }
    self->found.count = VV_MIN(self->found.count, end);
    return VARVE_OK;
}

static bool only_gained_columns(const vv_field *before, const vv_field *after) {
    VV_AUTO(vv_arena) arena = {0};
    for (size_t i = 0; i < before->count; i++) {
        if (i == after->count || before->children[i].id != after->children[i].id ||
            strcmp(vv_type_name(&arena, &before->children[i]),
                   vv_type_name(&arena, &after->children[i])) != 0)
            return false;
    }
    return true;
}

/* Without a key, only a commit that wrote no file again has no rows that merely moved. */
static bool can_take_some(const finder *self, const vv_snapshot *start, const vv_snapshot *end) {
    if (!self->left.count)
        return true;
    if (!only_gained_columns(&self->before.table->schema, &self->after.table->schema) ||
        !vv_snapshot_has_state(start) || !vv_snapshot_has_state(end))
        return false;
    uint64_t left = 0;
    for (size_t i = 0; i < self->left.count; i++)
        left += self->left.items[i].changed;
    return self->shape.key_count || left == (uint64_t)vv_snapshot_count(end, "varve.deleted", 0);
}

/* Loading a state reorders the files, so this comes before the dead rows are numbered. */
static varve_status open_side(finder *self, side *own, const vv_snapshot *snapshot, bool with_index,
                              varve_error *err) {
    if (snapshot)
        VV_CHECK(vv_table_view(own->table, snapshot, err));
    if (with_index)
        VV_CHECK(vv_table_load_state(own->table, err));
    return vv_table_dead_rows(own->table, self->db, &own->dead, err);
}

static varve_status take_some(finder *self, const vv_snapshot *end, size_t limit, bool *more,
                              varve_error *err) {
    uint64_t inserted = (uint64_t)vv_snapshot_count(end, "varve.inserted", 0), came = 0;
    uint64_t others = (uint64_t)(vv_snapshot_count(end, "varve.updated", 0) +
                                 vv_snapshot_count(end, "varve.deleted", 0));
    for (size_t i = 0; i < self->came.count; i++)
        came += self->came.items[i].changed;
    inserted = self->left.count ? inserted : came;
    VV_CHECK(add_changes(self, true, VV_MIN(others, limit), err));
    size_t first = self->found.count;
    VV_CHECK(add_changes(self, false, VV_MIN(inserted, VV_MAX(limit - first, limit / 4)), err));
    if (self->found.count > limit) { /* the inserts keep their share */
        vv_sample_row *arrivals = self->found.items + first;
        size_t count = self->found.count - first;
        memmove(self->found.items + limit - count, arrivals, count * sizeof *arrivals);
        self->found.count = limit;
    }
    *more = self->found.count < inserted + others;
    return VARVE_OK;
}

varve_status vv_first_changes(const char *table, const varve_options *options, size_t limit,
                              varve_rows **out, bool *more, varve_error *err) {
    uint64_t scale = VV_MAX(limit, (size_t)LEAST_LIMIT);
    VV_AUTO(finder)
    self = {.may_pass = scale * PASSED_PER_CHANGE, .may_compare = scale * COMPARED_PER_CHANGE};
    const vv_snapshot *end = NULL;
    *more = false;
    VV_CHECK(vv_reading_open("changes", table, &options, &self.after.table, err));
    VV_CHECK(vv_table_open(table, true, &self.before.table, err));
    VV_CHECK(vv_reading_snapshot(self.after.table, "the commit", options->to, &end, err));
    const vv_snapshot *start = vv_metadata_snapshot(self.before.table->metadata, end->parent_id);
    const char *operation = vv_snapshot_summary(end, "operation");
    bool compacts = operation && strcmp(operation, "replace") == 0;
    if (!compacts && end->parent_id && !start)
        return vv_fail(err, VARVE_ENOTFOUND,
                       "the commit before this one is no longer kept, so they cannot be compared");
    bool indexed = !compacts && start && self.after.table->settings.key.count &&
                   vv_snapshot_has_state(start) && vv_snapshot_has_state(end);
    vv_db_config engine = vv_reading_engine(options);
    self.db = vv_db_new(&engine);
    VV_CHECK(open_side(&self, &self.after, end, indexed, err));
    VV_CHECK(vv_reading_shape(self.after.table, &self.shape, err));
    if (!compacts) {
        VV_CHECK(open_side(&self, &self.before, start, indexed, err));
        list_stretches(&self.before, &self.after, &self.left);
        list_stretches(&self.after, &self.before, &self.came);
        if (is_cheap(&self) || !can_take_some(&self, start, end))
            return varve_changes(table, options, out, err);
        VV_CHECK(take_some(&self, end, limit, more, err));
    }
    *out = vv_changes_sample(self.shape.schema, self.shape.key_ids, self.shape.key_count,
                             self.found.items, self.found.count);
    return VARVE_OK;
}
