/* Walks the tickets of a census beside the index, a range of shards on each thread. */
#include "apply/slice.h"
#include "change/stored.h"
#include "upkeep/reconcile.h"
#include "util/bits.h"
#include "util/system.h"
#include "util/threads.h"

enum { PART_ROWS = 1 << 19, THREAD_ROWS = 1 << 15 };

typedef struct {
    vv_differences found;
    json_t *run;
} part;

typedef struct {
    const vv_census *census;
    vv_run_target target;
    vv_reconciled *out;
    unsigned slice_bits, part_bits;
    uint32_t now;
    vv_pages claimed; /* a bit for each row of a keyless table that an entry stands for */
    part *parts;
} walking;

typedef struct {
    const walking *all;
    const vv_table *table;
    vv_range range;
    vv_differences found;
    vv_slice slice;
    vv_cursor *cursor;
    const vv_entry *entry, *entries_end; /* `entry` is NULL after the last */
    vv_run_writer *writer;
} walker;

/* The tickets of one key. */
typedef struct {
    const vv_sorted *at, *end;
} key_tickets;

static void walking_clear(walking *all) {
    vv_pages_clear(&all->claimed);
    free(all->parts);
}

static void walker_clear(walker *self) {
    vv_slice_clear(&self->slice);
    vv_cursor_close(self->cursor);
    vv_run_writer_close(self->writer);
}

static varve_status advance(walker *self, varve_error *err) {
    if (self->entry && ++self->entry < self->entries_end)
        return VARVE_OK;
    size_t count = 0;
    VV_CHECK(vv_cursor_next(self->cursor, &self->entry, &count, err));
    self->entries_end = count ? self->entry + count : NULL;
    self->entry = count ? self->entry : NULL;
    return VARVE_OK;
}

static varve_status emit(walker *self, const vv_entry *entry, bool changed, varve_error *err) {
    const vv_run_target *target = &self->all->target;
    self->found.indexed += entry->place.file != 0;
    bool needed = target->whole ? entry->place.file || entry->order.len : changed;
    if (!target->store || !needed)
        return VARVE_OK;
    if (!self->writer)
        VV_CHECK(vv_run_writer_open(target->store, target->folder, self->range,
                                    self->all->census->live >> self->all->part_bits, &self->writer,
                                    err));
    return vv_run_writer_add(self->writer, entry, err);
}

/* The place is that of a ticket, or of an entry for which is_at_known_row holds. */
static uint64_t row_at(const walker *self, vv_place place) {
    return vv_table_file(self->table, place.file)->first_row + place.pos;
}

static void count_in_file(const walker *self, vv_place place, uint64_t *counts) {
    uint64_t *count = counts + (vv_table_file(self->table, place.file) - self->table->data);
    __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
}

static bool is_at_known_row(const walker *self, const vv_entry *entry) {
    const vv_census *census = self->all->census;
    const vv_data_file *file = entry ? vv_table_file(self->table, entry->place.file) : NULL;
    return file && census->known[file - self->table->data] && entry->place.pos < file->file.rows &&
           vv_bits_get(census->live_rows.data, file->first_row + entry->place.pos);
}

/* R1. */
static bool is_believed(const walker *self, const vv_entry *entry) {
    return !self->all->census->everything && is_at_known_row(self, entry);
}

/* R3, for an entry whose row has not turned up. */
static void suspect_file(const walker *self, const vv_entry *entry) {
    if (self->all->census->hashes_hold && is_at_known_row(self, entry))
        count_in_file(self, entry->place, self->all->out->altered);
}

static varve_status settle_unmatched(walker *self, const vv_entry *entry, varve_error *err) {
    if (!entry->place.file || is_believed(self, entry))
        return emit(self, entry, false, err);
    suspect_file(self, entry);
    self->found.gone++;
    vv_entry deleted = {.key = entry->key, .place.pos = self->all->now, .order = entry->order};
    return emit(self, &deleted, true, err);
}

static void doom(const walker *self, const vv_ticket *ticket, vv_offenders *offenders) {
    vv_place place = vv_stored_place(ticket);
    if (!offenders->count++)
        offenders->example = place;
    vv_bits_set(self->all->out->doomed.data, row_at(self, place));
}

static int64_t sequence_of(const walker *self, const vv_ticket *ticket) {
    return vv_table_file(self->table, vv_stored_place(ticket).file)->file.sequence;
}

static bool outranks(const walker *self, const vv_ticket *later, const vv_ticket *earlier) {
    int order = vv_str_compare(vv_ticket_order(later), vv_ticket_order(earlier));
    return order ? order > 0 : sequence_of(self, later) >= sequence_of(self, earlier);
}

/* The row that stays, if any; the others are doomed. */
static const vv_ticket *choose(walker *self, key_tickets tickets) {
    const vv_ticket *best = NULL;
    for (const vv_sorted *item = tickets.at; item < tickets.end; item++) {
        const vv_ticket *ticket = item->ticket;
        if (!vv_stored_has_key(ticket)) {
            doom(self, ticket, &self->found.keyless);
        } else if (best && !outranks(self, ticket, best)) {
            doom(self, ticket, &self->found.repeats);
        } else {
            if (best)
                doom(self, best, &self->found.repeats);
            best = ticket;
        }
    }
    return best;
}

static bool same_row(const vv_entry *entry, const vv_ticket *ticket) {
    return entry->row.hi == ticket->row.hi && (entry->row.lo & ~(uint64_t)1) == ticket->row.lo;
}

static bool has_row_of(const vv_entry *entry, key_tickets tickets) {
    for (const vv_sorted *item = tickets.at; item < tickets.end; item++)
        if (same_row(entry, item->ticket))
            return true;
    return false;
}

static int compare_places(vv_place a, vv_place b) {
    if (a.file != b.file)
        return a.file < b.file ? -1 : 1;
    return (a.pos > b.pos) - (a.pos < b.pos);
}

/* Makes the entry for a row that was read. `old` may be NULL. */
static varve_status index_row(walker *self, vv_hash key, const vv_entry *old,
                              const vv_ticket *ticket, varve_error *err) {
    vv_entry next = {key, ticket->row, vv_stored_place(ticket), vv_ticket_order(ticket)};
    bool was_live = old && old->place.file;
    bool same = was_live && same_row(old, ticket);
    if (same)
        next.row = old->row;
    if (old && (same || vv_str_compare(old->order, next.order) > 0))
        next.order = old->order;
    self->found.added += !was_live;
    self->found.changed += was_live && !same;
    bool differs = !same || compare_places(old->place, next.place) != 0;
    if (differs)
        count_in_file(self, next.place, self->all->out->astray);
    return emit(self, &next, differs, err);
}

static varve_status settle_key(walker *self, const vv_entry *entry, key_tickets tickets,
                               varve_error *err) {
    const vv_ticket *best = choose(self, tickets);
    if (best && is_believed(self, entry)) {
        doom(self, best, &self->found.repeats);
        best = NULL;
    }
    if (!best)
        return entry ? settle_unmatched(self, entry, err) : VARVE_OK;
    if (entry && !has_row_of(entry, tickets))
        suspect_file(self, entry);
    return index_row(self, best->key, entry, best, err);
}

static varve_status walk_key(walker *self, key_tickets tickets, varve_error *err) {
    bool met = self->entry && vv_hash_equal(self->entry->key, tickets.at->ticket->key);
    VV_CHECK(settle_key(self, met ? self->entry : NULL, tickets, err));
    return met ? advance(self, err) : VARVE_OK;
}

static int against_place(const void *place, const void *item) {
    return compare_places(*(const vv_place *)place,
                          vv_stored_place(((const vv_sorted *)item)->ticket));
}

/* Equal rows of a keyless table, in order of place. Those that no entry claims get new numbers. */
static varve_status walk_equal_rows(walker *self, key_tickets tickets, varve_error *err) {
    vv_hash key = tickets.at->ticket->key;
    uint64_t *claimed = self->all->claimed.data;
    uint64_t next = 0;
    while (self->entry && self->entry->key.hi == key.hi &&
           (self->entry->key.lo & ~VV_OCCURRENCE) == key.lo) {
        const vv_entry *entry = self->entry;
        const vv_sorted *own =
            bsearch(&entry->place, tickets.at, (size_t)(tickets.end - tickets.at),
                    sizeof *tickets.at, against_place);
        if (own && !vv_bits_set(claimed, row_at(self, entry->place)))
            VV_CHECK(index_row(self, entry->key, entry, own->ticket, err));
        else
            VV_CHECK(settle_unmatched(self, entry, err));
        next = (entry->key.lo & VV_OCCURRENCE) + 1;
        VV_CHECK(advance(self, err));
    }
    for (const vv_sorted *item = tickets.at; item < tickets.end; item++) {
        if (vv_bits_get(claimed, row_at(self, vv_stored_place(item->ticket))))
            continue;
        if (next > VV_OCCURRENCE)
            return vv_fail(err, VARVE_ECORRUPT, "one row is repeated over four billion times");
        VV_CHECK(index_row(self, (vv_hash){key.hi, key.lo | next++}, NULL, item->ticket, err));
    }
    return VARVE_OK;
}

/* The entries that no ticket has: those below `bound`, or up to it if `inclusive`. */
static varve_status walk_entries(walker *self, vv_hash bound, bool inclusive, varve_error *err) {
    while (self->entry && vv_hash_compare(self->entry->key, bound) < (int)inclusive) {
        VV_CHECK(settle_unmatched(self, self->entry, err));
        VV_CHECK(advance(self, err));
    }
    return VARVE_OK;
}

static varve_status walk_slice(walker *self, uint64_t number, varve_error *err) {
    const vv_changes *changes = self->all->census->tickets;
    vv_slice *slice = &self->slice;
    VV_CHECK(vv_slice_load(slice, changes, self->all->slice_bits, number, err));
    for (size_t at = 0, end = 0; at < slice->count; at = end) {
        end = vv_slice_key_end(slice, at);
        key_tickets tickets = {slice->items + at, slice->items + end};
        VV_CHECK(walk_entries(self, tickets.at->ticket->key, false, err));
        VV_CHECK((changes->config.keyless ? walk_equal_rows : walk_key)(self, tickets, err));
    }
    VV_CHECK(walk_entries(self, (vv_hash){slice->high, UINT64_MAX}, true, err));
    return vv_report_advance(&self->all->census->work->report, 1, err);
}

static varve_status walk_part(void *context, size_t task, unsigned worker, varve_error *err) {
    (void)worker;
    const walking *all = context;
    unsigned shards = VV_SHARDS >> all->part_bits;
    VV_AUTO(walker)
    self = {all, all->census->table, {(unsigned)task * shards, ((unsigned)task + 1) * shards}};
    VV_CHECK(vv_cursor_open(self.table->index, self.range, &self.cursor, err));
    VV_CHECK(advance(&self, err));
    uint64_t slices = (uint64_t)1 << (all->slice_bits - all->part_bits);
    for (uint64_t i = 0; i < slices; i++)
        VV_CHECK(walk_slice(&self, task * slices + i, err));
    all->parts[task].found = self.found;
    return self.writer ? vv_run_writer_finish(self.writer, &all->parts[task].run, err) : VARVE_OK;
}

static void add_offenders(vv_offenders *sum, vv_offenders more) {
    if (!sum->count)
        sum->example = more.example;
    sum->count += more.count;
}

static void gather(const part *from, vv_reconciled *out) {
    out->found.indexed += from->found.indexed;
    out->found.added += from->found.added;
    out->found.changed += from->found.changed;
    out->found.gone += from->found.gone;
    add_offenders(&out->found.repeats, from->found.repeats);
    add_offenders(&out->found.keyless, from->found.keyless);
    if (from->run)
        json_array_append_new(out->runs, from->run);
}

/* Each part writes a run, so there are only as many as a large table and the threads call for. */
static unsigned part_bits_for(const vv_census *census) {
    unsigned bits = 0;
    while (bits < 8 && (census->tickets->records >> bits > PART_ROWS ||
                        (1U << bits < census->work->threads && census->live >> bits > THREAD_ROWS)))
        bits++;
    return bits;
}

varve_status vv_reconcile(const vv_census *census, vv_run_target target, vv_reconciled *out,
                          varve_error *err) {
    const vv_table *table = census->table;
    vv_work *work = census->work;
    out->runs = json_array();
    out->astray = vv_alloc(table->data_count + 1, sizeof *out->astray);
    out->altered = vv_alloc(table->data_count + 1, sizeof *out->altered);

    VV_AUTO(walking) all = {census, target, out, .part_bits = part_bits_for(census)};
    all.slice_bits = VV_MAX(vv_slice_bits(census->tickets), all.part_bits);
    all.now = (uint32_t)(vv_now_ms() / 1000);
    size_t bitmap_bytes = (vv_bits_words(table->row_numbers) + 1) * 8;
    VV_CHECK(vv_pages_alloc(&out->doomed, bitmap_bytes, err));
    VV_CHECK(vv_pages_alloc(&all.claimed, bitmap_bytes, err));
    VV_CHECK(vv_report_stage(&work->report, "comparing", (uint64_t)1 << all.slice_bits, err));

    size_t parts = (size_t)1 << all.part_bits;
    all.parts = vv_alloc(parts, sizeof *all.parts);
    varve_status status = vv_parallel(parts, work->threads, walk_part, &all, err);
    for (size_t i = 0; i < parts; i++)
        gather(&all.parts[i], out);
    return status;
}

void vv_reconciled_clear(vv_reconciled *reconciled) {
    vv_pages_clear(&reconciled->doomed);
    free(reconciled->astray);
    free(reconciled->altered);
    json_decref(reconciled->runs);
    *reconciled = (vv_reconciled){0};
}
