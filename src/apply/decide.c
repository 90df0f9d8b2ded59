/* Brings each key's tickets and index entry together. A feed of changes or a small window looks its
 * keys up. A dump, a truncate and a rewrite concern every key, and walk the whole index beside the
 * tickets. */
#include "apply/part.h"
#include "apply/slice.h"
#include "apply/window.h"
#include "index/find_alike.h"
#include "util/bits.h"
#include "util/threads.h"

typedef struct {
    vv_recorder recorder;
    vv_fold fold;
    vv_slice slice;
    vv_pages found;
    vv_alike alike;
    vv_int128 least;
    vv_arena orders;
    vv_cursor *cursor; /* NULL once it has ended, and when keys are looked up */
    const vv_entry *entry, *entries_end;
    char apart[VV_CACHE_LINE];
} decider;

typedef struct {
    const vv_apply *apply;
    vv_decision *decision;
    bool walks;
    unsigned slice_bits, part_bits;
    decider *workers;
} deciding;

/* The tickets of one key. */
typedef struct {
    const vv_sorted *at, *end;
} key_tickets;

/* Makes `entry` the next one, or NULL if there is no more. */
static varve_status refill(decider *self, varve_error *err) {
    self->entry = self->entries_end = NULL;
    if (!self->cursor)
        return VARVE_OK;
    const vv_entry *entries = NULL;
    size_t count = 0;
    VV_CHECK(vv_cursor_next(self->cursor, &entries, &count, err));
    if (count) {
        self->entry = entries;
        self->entries_end = entries + count;
    }
    return VARVE_OK;
}

static inline varve_status advance(decider *self, varve_error *err) {
    self->recorder.part->tally.live_seen += self->entry->place.file != 0;
    return ++self->entry < self->entries_end ? VARVE_OK : refill(self, err);
}

static inline varve_status is_ticked(const decider *self, const vv_entry *entry, bool *ticked,
                                     varve_error *err) {
    const vv_dump *dump = self->recorder.apply->dump;
    *ticked = false;
    if (!dump || !dump->ticked || !entry || !entry->place.file)
        return VARVE_OK;
    uint64_t row = 0;
    VV_CHECK(vv_row_number(&self->recorder, entry->place, &row, err));
    *ticked = vv_bits_get(dump->ticked, row);
    return VARVE_OK;
}

/* Of a dump's records with one key, the one that counts; NULL if they are all bad records. */
static const vv_ticket *choose(decider *self, key_tickets tickets) {
    vv_part *part = self->recorder.part;
    const vv_ticket *chosen = NULL;
    for (const vv_sorted *item = tickets.at; item < tickets.end; item++) {
        const vv_ticket *ticket = item->ticket;
        if (ticket->verb == VV_KEEP)
            continue;
        if (chosen) {
            part->tally.repeats++;
            vv_repeats_add(part->repeats, &part->repeat_count,
                           (vv_repeat){chosen->number, ticket->number});
        }
        if (!chosen || self->recorder.apply->dump->keeps_last)
            chosen = ticket;
    }
    return chosen;
}

static varve_status fold_dump(decider *self, const vv_entry *entry, key_tickets tickets,
                              varve_error *err) {
    const vv_dump *dump = self->recorder.apply->dump;
    vv_fold *fold = &self->fold;
    bool ticked = false;
    VV_CHECK(is_ticked(self, entry, &ticked, err));
    const vv_ticket *chosen = choose(self, tickets);
    if (chosen) {
        self->recorder.part->tally.doubts += ticked;
        return vv_fold_step(fold, chosen, err);
    }
    bool newer = dump->has_position && vv_fold_outranks(fold, dump->position);
    bool frozen = false;
    if (dump->span)
        VV_CHECK(vv_is_frozen(&self->recorder, fold, entry, &frozen, err));
    if (ticked) {
        fold->touched = !newer && !dump->span;
        fold->stale += newer;
    } else if (!newer && !frozen && tickets.at == tickets.end) {
        self->recorder.part->tally.spared += !dump->deletes && fold->now.live;
        if (dump->deletes)
            vv_fold_remove(fold);
    }
    return VARVE_OK;
}

static varve_status decide_key(decider *self, vv_hash key, const vv_entry *entry,
                               key_tickets tickets, varve_error *err) {
    const vv_apply *apply = self->recorder.apply;
    vv_fold *fold = &self->fold;
    vv_fold_begin(fold, entry);
    for (; tickets.at < tickets.end && tickets.at->ticket->verb == VV_STORED; tickets.at++) {
        if (apply->rewrite != VV_REKEY && (fold->stored || !fold->before.live))
            return vv_index_disagrees(err);
        self->recorder.part->tally.merged += fold->stored != NULL;
        self->recorder.part->tally.in_window += (tickets.at->ticket->flags & VV_IN_WINDOW) != 0;
        VV_CHECK(vv_fold_step(fold, tickets.at->ticket, err));
    }
    if (apply->dump) {
        VV_CHECK(fold_dump(self, entry, tickets, err));
        if (apply->dump->notes_least)
            VV_CHECK(vv_note_least(&self->recorder, fold, &self->least, err));
    } else {
        for (; tickets.at < tickets.end; tickets.at++)
            VV_CHECK(vv_fold_step(fold, tickets.at->ticket, err));
        vv_fold_until(fold, UINT64_MAX);
    }
    return vv_record_fold(&self->recorder, fold, key, entry, err);
}

/* Passes over the entries below `bound` whose rows are ticked, which are nearly all of a dump's. It
 * leaves the last that is at hand, and any that looks wrong, to the caller. */
static void pass_ticked(decider *self, vv_hash bound) {
    const vv_apply *apply = self->recorder.apply;
    const uint64_t *ticked = apply->dump->ticked;
    const uint64_t *first_rows = self->recorder.first_rows;
    uint32_t last_file = apply->table->state.last_file;
    uint64_t rows = apply->table->row_numbers;
    const vv_entry *entry = self->entry;
    for (const vv_entry *last = self->entries_end - 1; entry < last; entry++) {
        uint64_t first = entry->place.file <= last_file ? first_rows[entry->place.file] : 0;
        uint64_t row = first - 1 + entry->place.pos;
        if (entry->key.hi >= bound.hi || !first || row >= rows || !vv_bits_get(ticked, row))
            break;
    }
    vv_tally *tally = &self->recorder.part->tally;
    uint64_t passed = (uint64_t)(entry - self->entry);
    tally->live_seen += passed;
    tally->unchanged += apply->dump->span ? 0 : passed;
    self->entry = entry;
}

/* Decides the entries that no ticket has: those below `bound`, or up to it if `inclusive`. */
static varve_status decide_entries(decider *self, vv_hash bound, bool inclusive, varve_error *err) {
    const vv_apply *apply = self->recorder.apply;
    const vv_dump *dump = apply->dump;
    bool concerned = dump || apply->rewrite || apply->changes->truncates.count;
    while (self->entry && vv_hash_compare(self->entry->key, bound) < (int)inclusive) {
        bool ticked = false;
        VV_CHECK(is_ticked(self, self->entry, &ticked, err));
        if (dump && ticked && !dump->has_position)
            self->recorder.part->tally.unchanged += !dump->span;
        else if (concerned)
            VV_CHECK(decide_key(self, self->entry->key, self->entry, (key_tickets){0}, err));
        VV_CHECK(advance(self, err));
        if (dump && ticked && !dump->has_position && self->entry)
            pass_ticked(self, bound);
    }
    return VARVE_OK;
}

static varve_status decide_keyed(decider *self, vv_hash key, key_tickets tickets,
                                 varve_error *err) {
    bool known = self->entry && vv_hash_equal(self->entry->key, key);
    VV_CHECK(decide_key(self, key, known ? self->entry : NULL, tickets, err));
    return known ? advance(self, err) : VARVE_OK;
}

/* One occurrence of a keyless row, with a stored row, a record, or both. */
static varve_status decide_occurrence(decider *self, vv_hash key, const vv_entry *entry,
                                      const vv_sorted *stored, const vv_sorted *record,
                                      varve_error *err) {
    vv_sorted both[2];
    size_t count = 0;
    if (stored)
        both[count++] = *stored;
    if (record)
        both[count++] = *record;
    return decide_key(self, key, entry, (key_tickets){both, both + count}, err);
}

/* Equal rows: the stored ones that were not ticked pair off with a dump's records, and what is left
 * of either is deleted or inserted. Records that are not a dump's only add. */
static varve_status decide_equal_rows(decider *self, vv_hash key, key_tickets tickets,
                                      varve_error *err) {
    key_tickets stored = {tickets.at, tickets.at};
    while (stored.end < tickets.end && stored.end->ticket->verb == VV_STORED)
        stored.end++;
    const vv_sorted *record = stored.end;
    const vv_dump *dump = self->recorder.apply->dump;
    uint64_t next = 0;
    while (self->entry && self->entry->key.hi == key.hi &&
           (self->entry->key.lo & ~VV_OCCURRENCE) == key.lo) {
        const vv_entry *entry = self->entry;
        bool ticked = false;
        VV_CHECK(is_ticked(self, entry, &ticked, err));
        size_t pairs = dump && entry->place.file && !ticked && record < tickets.end;
        bool moves = stored.at < stored.end && vv_is_evacuated(self->recorder.apply, entry);
        VV_CHECK(decide_occurrence(self, entry->key, entry, moves ? stored.at++ : NULL,
                                   pairs ? record : NULL, err));
        record += pairs;
        next = (entry->key.lo & VV_OCCURRENCE) + 1;
        VV_CHECK(advance(self, err));
    }
    for (; stored.at < stored.end || record < tickets.end; next++) {
        if (next > VV_OCCURRENCE)
            return vv_fail(err, VARVE_EREFUSED, "one row is repeated over four billion times");
        const vv_sorted *old = stored.at < stored.end ? stored.at++ : NULL;
        const vv_sorted *new = record < tickets.end && (dump || !old) ? record++ : NULL;
        VV_CHECK(decide_occurrence(self, (vv_hash){key.hi, key.lo | next}, NULL, old, new, err));
    }
    return VARVE_OK;
}

static varve_status look_up(decider *self, varve_error *err) {
    const vv_slice *slice = &self->slice;
    self->entry = NULL;
    if (!slice->count)
        return VARVE_OK;
    VV_CHECK(vv_pages_ensure(&self->found, 2 * slice->count * sizeof(vv_entry), err));
    vv_entry *entries = self->found.data;
    size_t count = 0;
    for (size_t at = 0; at < slice->count; at = vv_slice_key_end(slice, at))
        entries[count++] = (vv_entry){.key = slice->items[at].ticket->key};
    vv_arena_reset(&self->orders);
    const vv_apply *apply = self->recorder.apply;
    vv_index *index = apply->table->index;
    if (apply->changes->config.keyless) {
        VV_CHECK(vv_index_find_alike(index, entries, count, VV_OCCURRENCE, &self->alike, err));
        entries = self->alike.items;
        count = self->alike.count;
    } else {
        VV_CHECK(vv_index_find(index, entries, count, &self->orders, err));
    }
    self->entry = count ? entries : NULL;
    self->entries_end = count ? entries + count : NULL;
    return VARVE_OK;
}

static varve_status decide_slice(const deciding *all, decider *self, uint64_t number,
                                 varve_error *err) {
    const vv_changes *changes = all->apply->changes;
    vv_slice *slice = &self->slice;
    VV_CHECK(vv_slice_load(slice, changes, all->slice_bits, number, err));
    if (!all->walks)
        VV_CHECK(look_up(self, err));
    for (size_t at = 0, end = 0; at < slice->count; at = end) {
        end = vv_slice_key_end(slice, at);
        __builtin_prefetch(slice->items[VV_MIN(at + 16, slice->count - 1)].ticket);
        uint64_t soon = slice->items[VV_MIN(at + 8, slice->count - 1)].ticket->number;
        __builtin_prefetch((uint64_t *)all->decision->won.data + soon / 64, 1);
        key_tickets tickets = {slice->items + at, slice->items + end};
        vv_hash key = tickets.at->ticket->key;
        while (tickets.end > tickets.at && tickets.end[-1].ticket->verb == VV_SOUGHT)
            tickets.end--;
        VV_CHECK(decide_entries(self, key, false, err));
        if (changes->config.keyless)
            VV_CHECK(decide_equal_rows(self, key, tickets, err));
        else
            VV_CHECK(decide_keyed(self, key, tickets, err));
    }
    return decide_entries(self, (vv_hash){slice->high, UINT64_MAX}, true, err);
}

static varve_status decide_part(void *context, size_t task, unsigned worker, varve_error *err) {
    const deciding *all = context;
    const vv_apply *apply = all->apply;
    decider *self = &all->workers[worker];
    /* Counting in a copy keeps the workers off each other's cache lines. */
    unsigned shards = (unsigned)VV_SHARDS >> all->part_bits;
    unsigned number = vv_lane_range(apply->table->lane).first / shards + (unsigned)task;
    vv_part part = {.range = {number * shards, (number + 1) * shards}};
    self->recorder.part = &part;

    VV_OWNED(vv_cursor) cursor = NULL;
    varve_status status = VARVE_OK;
    if (all->walks && apply->rewrite != VV_REKEY)
        status = vv_cursor_open(apply->table->index, part.range, &cursor, err);
    self->cursor = cursor;
    if (!status)
        status = refill(self, err);
    uint64_t slices = (uint64_t)1 << (all->slice_bits - all->part_bits);
    for (uint64_t i = 0; i < slices && !status; i++)
        status = decide_slice(all, self, number * slices + i, err);
    if (!status)
        status = vv_recorder_flush(&self->recorder, err);
    all->decision->parts[task] = part;
    self->recorder.part = NULL;
    self->cursor = NULL;
    return status ? status : vv_report_advance(apply->report, 1, err);
}

static varve_status run_workers(deciding *all, const vv_rules *rules, const uint64_t *first_rows,
                                varve_error *err) {
    vv_decision *decision = all->decision;
    unsigned threads = all->apply->changes->config.threads;
    all->workers = vv_alloc(threads, sizeof(decider));
    for (unsigned i = 0; i < threads; i++) {
        all->workers[i].recorder = (vv_recorder){all->apply, decision, first_rows, i};
        all->workers[i].fold.rules = rules;
        all->workers[i].least = decision->least = VV_ORDINAL_MAX;
        all->workers[i].fold.scribe = vv_versions_scribe(&decision->versions, i);
    }
    varve_status status = vv_parallel(decision->part_count, threads, decide_part, all, err);
    for (decider *self = all->workers; self < all->workers + threads; self++) {
        decision->tally.stale += self->fold.stale;
        decision->tally.unfilled += self->fold.unfilled;
        decision->tally.restarted += self->fold.restarted;
        int64_t restart_ms = self->fold.restart_ms;
        if (restart_ms && (!decision->restart_ms || restart_ms < decision->restart_ms))
            decision->restart_ms = restart_ms;
        decision->least = VV_MIN(decision->least, self->least);
        vv_recorder_clear(&self->recorder);
        vv_fold_clear(&self->fold);
        vv_slice_clear(&self->slice);
        vv_pages_clear(&self->found);
        free(self->alike.items);
        vv_arena_clear(&self->orders);
    }
    free(all->workers);
    return status;
}

/* Enough parts to keep the threads busy, once there is enough work to repay starting them. */
static unsigned bits_for_threads(const deciding *all) {
    const vv_changes *changes = all->apply->changes;
    uint64_t work = changes->records + (all->walks ? all->apply->table->state.rows / 100 : 0);
    unsigned shared = all->apply->table->lane.bits;
    unsigned bits = 0;
    while (shared + bits < 8 && 1U << bits < 8 * changes->config.threads && work >> bits > 256)
        bits++;
    return shared + bits;
}

varve_status vv_decision_check(const vv_apply *apply, const vv_decision *decision,
                               varve_error *err) {
    const vv_table *table = apply->table;
    const vv_tally *tally = &decision->tally;
    if (decision->walked && apply->rewrite != VV_REKEY && tally->live_seen != table->state.rows)
        return vv_index_disagrees(err);
    uint64_t leaving = 0;
    for (size_t i = 0; i < table->data_count && apply->evacuated && !apply->rewrite; i++)
        leaving += apply->evacuated[i] ? vv_live_rows(table, &table->data[i]) : 0;
    return tally->vacated == leaving ? VARVE_OK : vv_index_disagrees(err);
}

/* The greatest time is kept for erased keys. */
static uint32_t seconds_of(int64_t ms) {
    return (uint32_t)VV_MIN(VV_MAX(ms / 1000, 0), (int64_t)UINT32_MAX - 1);
}

uint32_t vv_forget_before(int64_t as_of_ms, uint64_t forget_after) {
    uint32_t now = seconds_of(as_of_ms);
    return forget_after && forget_after < now ? (uint32_t)(now - forget_after) : 0;
}

vv_rules vv_rules_of(const vv_apply *apply) {
    return (vv_rules){.changes = apply->changes,
                      .schema = apply->schema,
                      .floor = apply->table->state.floor,
                      .ordered = vv_has_order(&apply->table->settings),
                      .by_columns = apply->by_columns,
                      .condition = apply->condition,
                      .condition_schema = apply->condition_schema,
                      .now = seconds_of(apply->as_of_ms),
                      .forget_before = vv_forget_before(apply->as_of_ms, apply->forget_after)};
}

varve_status vv_apply_decide(const vv_apply *apply, vv_decision *out, varve_error *err) {
    const vv_table *table = apply->table;
    const vv_changes *changes = apply->changes;
    vv_rules rules = vv_rules_of(apply);
    out->floor = vv_floor_after(changes, rules.floor);
    out->forget_before = rules.forget_before;
    VV_CHECK(vv_fill_moves(apply, &rules, err));

    /* Made rows are numbered after the changes, and are never more than those. */
    VV_CHECK(vv_pages_alloc(&out->won, (vv_bits_words(2 * changes->records) + 1) * 8, err));
    VV_CHECK(vv_pages_alloc(&out->dead, (vv_bits_words(table->row_numbers) + 1) * 8, err));
    VV_AUTO(vv_pages) first_rows = {0};
    VV_CHECK(vv_pages_alloc(&first_rows, ((size_t)table->state.last_file + 1) * 8, err));
    for (const vv_data_file *file = table->data; file < table->data + table->data_count; file++) {
        if (!file->number || file->number > table->state.last_file)
            return vv_index_disagrees(err);
        ((uint64_t *)first_rows.data)[file->number] = file->first_row + 1;
    }

    deciding all = {.apply = apply, .decision = out};
    const vv_dump *dump = apply->dump;
    all.walks = (dump ? !dump->sought : changes->config.keyless) ||
                apply->rewrite != VV_KEEP_FILES || changes->truncates.count ||
                changes->records > (table->state.rows >> table->lane.bits) / VV_WALK_SHARE;
    out->walked = all.walks;
    all.slice_bits = VV_MAX(vv_slice_bits(changes), bits_for_threads(&all));
    all.part_bits = VV_MIN(all.slice_bits, 8U);
    out->part_count = (size_t)1 << (all.part_bits - table->lane.bits);
    out->parts = vv_alloc(out->part_count, sizeof(vv_part));
    VV_CHECK(vv_report_stage(apply->report, "comparing", out->part_count, err));
    VV_CHECK(vv_versions_begin(&out->versions, apply->history, changes, err));
    VV_CHECK(run_workers(&all, &rules, first_rows.data, err));
    VV_CHECK(vv_versions_end(&out->versions, err));
    vv_gather_parts(out);
    if (dump && dump->span && dump->ticked) /* a window need not meet the rows that it ticked */
        out->tally.unchanged += vv_bits_count(dump->ticked, table->row_numbers);
    return table->lane.bits ? VARVE_OK : vv_decision_check(apply, out, err);
}

void vv_decision_clear(vv_decision *decision) {
    for (size_t i = 0; i < decision->part_count; i++)
        vv_part_clear(&decision->parts[i]);
    free(decision->parts);
    free(decision->samples.items);
    vv_versions_clear(&decision->versions);
    vv_pages_clear(&decision->won);
    vv_pages_clear(&decision->dead);
    *decision = (vv_decision){0};
}
