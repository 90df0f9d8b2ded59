/* A row is ticked only after all 96 bits of its fingerprint have been compared with the record's.
 */
#include "index/prints_held.h"
#include "util/bits.h"

enum {
    BATCH_RECORDS = 128,
    /* After so many wrong guesses on end, the dump has moved on to another place in the table. */
    LOST_RECORDS = 4,
    /* A search that starts at a landmark ends after so many records on end are not found. */
    MOST_STRANGERS = 24,
};

/* Records go through each step together, so that their cache misses overlap. */
typedef struct {
    vv_prints *all;
    const vv_print *by_row;
    uint64_t *ticked;
    uint32_t base;
    uint32_t held; /* how many rows */
    uint32_t next; /* from `base`: the row after the last that was in order */
    size_t count;
    vv_print prints[BATCH_RECORDS];
    uint32_t rows[BATCH_RECORDS];
    size_t astray_count;
    uint32_t astray[BATCH_RECORDS]; /* the records that are not ticked yet */
} batch;

vv_print vv_print_of(vv_str record, uint64_t seed) {
    vv_hash hash = vv_hash128(record.data, record.len, seed);
    vv_print print = {{(uint32_t)hash.lo, (uint32_t)(hash.lo >> 32), (uint32_t)hash.hi}};
    print.words[2] |= !hash.lo && !print.words[2];
    return print;
}

static void guess_rows(batch *self) {
    uint32_t next = self->next;
    for (size_t i = 0; i < self->count; i++) {
        self->rows[i] = VV_NO_ROW;
        const vv_print *ahead = self->by_row + next;
        unsigned skipped = 0;
        while (skipped < VV_GUESS_ROWS && ahead[skipped].words[0] != self->prints[i].words[0])
            skipped++;
        if (skipped < VV_GUESS_ROWS && vv_print_equal(ahead[skipped], self->prints[i])) {
            self->rows[i] = self->base + next + skipped;
            next += skipped + 1;
        }
    }
    self->next = next;
}

/* Returns the word as it was. Not __atomic_fetch_or: GCC 12 can give its operand and its result
 * one register, and then sets nothing. */
static uint64_t set_bits(uint64_t *word, uint64_t mask) {
    uint64_t before = __atomic_load_n(word, __ATOMIC_RELAXED);
    while ((mask & ~before) && !__atomic_compare_exchange_n(word, &before, before | mask, true,
                                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
    return before;
}

/* Ticks the guessed rows with one atomic operation for each word of the bitmap. */
static void tick_guesses(batch *self) {
    size_t astray = 0;
    for (size_t first = 0, end = 0; first < self->count; first = end) {
        uint32_t word = 0;
        uint64_t mask = 0;
        for (; end < self->count; end++) {
            uint32_t row = self->rows[end];
            if (row == VV_NO_ROW)
                continue;
            if (mask && (row / 64 != word || (mask >> (row % 64)) & 1))
                break;
            word = row / 64;
            mask |= (uint64_t)1 << (row % 64);
        }
        uint64_t before = mask ? set_bits(&self->ticked[word], mask) : 0;
        for (size_t i = first; i < end; i++) {
            self->astray[astray] = (uint32_t)i;
            astray += (size_t)(self->rows[i] == VV_NO_ROW) | ((before >> (self->rows[i] % 64)) & 1);
        }
    }
    self->astray_count = astray;
    for (size_t i = 0; i < astray; i++)
        self->rows[self->astray[i]] = VV_NO_ROW;
}

/* `row` counts from `base`. */
static inline bool tick_if_equal(batch *self, size_t record, uint32_t row) {
    if (!vv_print_equal(self->by_row[row], self->prints[record]) ||
        vv_bits_set(self->ticked, self->base + row))
        return false;
    self->rows[record] = self->base + row;
    return true;
}

/* Ticks the records on one side of `record` at the rows on that side of its `row`, and returns how
 * many. A record that is not found may be a changed one, whose row the next must look past. */
static size_t tick_beside(batch *self, size_t record, uint32_t row, int side) {
    size_t found = 0;
    unsigned strangers = 0;
    while ((record += (size_t)side) < self->count && strangers < MOST_STRANGERS) {
        uint32_t at = row;
        unsigned reach = self->rows[record] == VV_NO_ROW ? VV_GUESS_ROWS + 2 * strangers : 0;
        while (reach && (at += (uint32_t)side) < self->held && !tick_if_equal(self, record, at))
            reach--;
        bool ticked = reach && at < self->held;
        found += ticked;
        row = ticked ? at : row;
        strangers = ticked ? 0 : strangers + 1;
    }
    return found;
}

static void tick_around_landmark(batch *self, size_t record, uint32_t row) {
    size_t found = tick_beside(self, record, row, -1) + tick_beside(self, record, row, 1);
    vv_prints_strike(self->all, row, !found);
}

static void tick_by_table(batch *self, const vv_prints_table *table, size_t record) {
    vv_print print = self->prints[record];
    for (uint32_t step = 0; step < table->count; step++) {
        const vv_bucket *bucket = vv_prints_table_bucket(table, print, step);
        for (unsigned m = vv_prints_table_match(table, bucket, print); m; m &= m - 1) {
            uint32_t row = vv_prints_table_row(table, bucket, m);
            if (!tick_if_equal(self, record, row))
                continue;
            if (row % VV_LANDMARK_ROWS == 0 && !vv_prints_are_entered(self->all, row))
                tick_around_landmark(self, record, row);
            return;
        }
        if (!vv_bucket_is_full(bucket))
            return;
    }
}

static void tick_astray(batch *self, const vv_prints_table *table) {
    for (size_t i = 0; i < self->astray_count; i++)
        __builtin_prefetch(vv_prints_table_bucket(table, self->prints[self->astray[i]], 0));
    for (size_t i = 0; i < self->astray_count; i++) {
        vv_print print = self->prints[self->astray[i]];
        const vv_bucket *bucket = vv_prints_table_bucket(table, print, 0);
        unsigned matches = vv_prints_table_match(table, bucket, print);
        if (matches) {
            uint32_t row = vv_prints_table_row(table, bucket, matches);
            __builtin_prefetch(&self->by_row[row].words[0]);
            __builtin_prefetch(&self->by_row[row].words[2]);
            __builtin_prefetch(&self->ticked[(self->base + row) / 64], 1);
        } else if (vv_bucket_is_full(bucket) && table->count > 1) {
            __builtin_prefetch(vv_prints_table_bucket(table, print, 1));
        }
    }
    for (size_t i = 0; i < self->astray_count; i++)
        if (self->rows[self->astray[i]] == VV_NO_ROW)
            tick_by_table(self, table, self->astray[i]);
    size_t left = 0;
    for (size_t i = 0; i < self->astray_count; i++) {
        self->astray[left] = self->astray[i];
        left += self->rows[self->astray[i]] == VV_NO_ROW;
    }
    self->astray_count = left;
}

static bool is_lost(const batch *self) {
    return self->astray_count >= LOST_RECORDS &&
           self->astray[self->astray_count - LOST_RECORDS] == self->count - LOST_RECORDS;
}

static void follow_dump(batch *self) {
    for (size_t i = self->count - LOST_RECORDS; i < self->count; i++)
        if (self->rows[i] - self->base < self->held)
            self->next = self->rows[i] - self->base + 1;
}

static void tick_batch(batch *self, unsigned worker) {
    const vv_prints *prints = self->all;
    guess_rows(self);
    if (prints->trail)
        vv_trail_guess(prints->trail, worker, self->prints, self->rows, self->count);
    tick_guesses(self);
    bool lost = is_lost(self);
    if (__atomic_load_n(&prints->has_later, __ATOMIC_RELAXED))
        tick_astray(self, &prints->later);
    tick_astray(self, &prints->at_first);
    if (lost)
        follow_dump(self);
}

size_t vv_prints_tick(vv_prints *prints, unsigned worker, uint64_t *ticked, const vv_str *records,
                      size_t count, uint64_t seed, uint32_t *missed, vv_print *missed_prints) {
    batch self = {.all = prints,
                  .by_row = prints->by_row.data,
                  .ticked = ticked,
                  .base = prints->base,
                  .held = prints->rows,
                  .next = prints->places[worker].next};
    size_t misses = 0;
    for (size_t done = 0; done < count; done += self.count) {
        self.count = VV_MIN(count - done, BATCH_RECORDS);
        for (size_t i = 0; i < self.count; i++)
            self.prints[i] = vv_print_of(records[done + i], seed);
        tick_batch(&self, worker);
        for (size_t i = 0; i < self.astray_count; i++) {
            missed[misses] = (uint32_t)done + self.astray[i];
            missed_prints[misses++] = self.prints[self.astray[i]];
        }
    }
    prints->places[worker].next = self.next;
    return misses;
}
