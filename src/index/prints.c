/* Fingerprints lie in one array by row number, where deleted rows and rows without one are zero. A
 * row is ticked only after all 96 bits there have been compared with the record's. */
#include "index/prints.h"

#include "index/prints_table.h"
#include "util/bits.h"
#include "util/threads.h"

enum {
    PIECE_ROWS = 16 * VV_PRINTS_BLOCK,
    BATCH_RECORDS = 128,
    /* How far ahead of the last row the next is sought: rows between were changed or deleted. */
    GUESS_ROWS = 8,
    /* After so many wrong guesses on end, the dump has moved on to another place in the table. */
    LOST_RECORDS = 4,
    REFRESH_SHARE = 64,
};

/* A slot of the table needs one bit at least for its tag. */
#define MOST_ROWS INT32_MAX
#define NO_ROW UINT32_MAX

struct vv_prints {
    vv_store *store;
    const vv_prints_file *files;
    size_t count;
    uint64_t *respelled; /* for each file */
    vv_pages by_row;     /* with GUESS_ROWS of zeros after the last */
    vv_prints_table table;
};

vv_print vv_print_of(vv_str record, uint64_t seed) {
    vv_hash hash = vv_hash128(record.data, record.len, seed);
    vv_print print = {{(uint32_t)hash.lo, (uint32_t)(hash.lo >> 32), (uint32_t)hash.hi}};
    print.words[2] |= !hash.lo && !print.words[2];
    return print;
}

static size_t by_row_memory(uint64_t rows) {
    return (size_t)(rows + GUESS_ROWS) * sizeof(vv_print);
}

size_t vv_prints_memory(uint64_t rows) {
    return rows > MOST_ROWS ? SIZE_MAX : by_row_memory(rows) + vv_prints_table_memory(rows);
}

typedef struct {
    const vv_prints_file *file;
    uint64_t first, count; /* positions */
} piece;

typedef struct {
    vv_prints *prints;
    const uint64_t *dead;
    VV_VEC(piece) pieces;
    uint64_t present;
} loading;

static void loading_clear(loading *self) {
    free(self->pieces.items);
}

static void clear_dead(vv_print *prints, uint64_t count, const uint64_t *dead) {
    for (size_t word = 0; word < vv_bits_words(count); word++) {
        for (uint64_t bits = dead[word]; bits; bits &= bits - 1) {
            uint64_t at = word * 64 + (unsigned)__builtin_ctzll(bits);
            if (at < count)
                prints[at] = (vv_print){{0}};
        }
    }
}

static varve_status load_piece(void *context, size_t task, unsigned worker, varve_error *err) {
    (void)worker, (void)err;
    loading *self = context;
    piece part = self->pieces.items[task];
    uint64_t first_row = part.file->first + part.first;
    vv_print *prints = (vv_print *)self->prints->by_row.data + first_row;
    vv_prints_read(self->prints->store, part.file, part.first, part.count, prints);
    if (self->dead)
        clear_dead(prints, part.count, self->dead + first_row / 64);
    uint64_t present = 0;
    for (uint64_t at = 0; at < part.count; at++)
        present += !vv_print_is_none(prints[at]);
    __atomic_fetch_add(&self->present, present, __ATOMIC_RELAXED);
    return VARVE_OK;
}

varve_status vv_prints_load(vv_store *store, const vv_prints_file *files, size_t count,
                            const uint64_t *dead, unsigned threads, vv_prints **out,
                            varve_error *err) {
    *out = NULL;
    uint64_t rows = count ? files[count - 1].first + files[count - 1].rows : 0;
    if (rows > MOST_ROWS)
        return vv_fail(err, VARVE_ENOMEM, "the table has too many rows for fingerprints");
    threads = VV_MAX(threads, 1);
    VV_OWNED(vv_prints) prints = vv_alloc(1, sizeof *prints);
    *prints = (vv_prints){.store = store,
                          .files = files,
                          .count = count,
                          .respelled = vv_alloc(count, sizeof(uint64_t))};
    VV_CHECK(vv_pages_alloc(&prints->by_row, by_row_memory(rows), err));
    VV_AUTO(loading) job = {.prints = prints, .dead = dead};
    for (size_t i = 0; i < count; i++)
        for (uint64_t first = 0; first < files[i].rows; first += PIECE_ROWS)
            VV_PUSH(job.pieces, {&files[i], first, VV_MIN(files[i].rows - first, PIECE_ROWS)});
    VV_CHECK(vv_parallel(job.pieces.count, threads, load_piece, &job, err));
    VV_CHECK(vv_prints_table_build(&prints->table, prints->by_row.data, (uint32_t)rows, job.present,
                                   threads, err));
    *out = prints;
    prints = NULL;
    return VARVE_OK;
}

void vv_prints_close(vv_prints *prints) {
    if (!prints)
        return;
    vv_pages_clear(&prints->table.buckets);
    vv_pages_clear(&prints->by_row);
    free(prints->respelled);
    free(prints);
}

/* Records go through each step together, so that their cache misses overlap. */
typedef struct {
    const vv_prints_table *table;
    const vv_print *by_row;
    uint64_t *ticked;
    uint32_t next; /* the row after the last that was in order */
    size_t count;
    vv_print prints[BATCH_RECORDS];
    uint32_t rows[BATCH_RECORDS];
    size_t astray_count;
    uint32_t astray[BATCH_RECORDS]; /* the records that guessing did not tick */
} batch;

/* The rows that it gives rise. */
static void guess_rows(batch *self) {
    uint32_t next = self->next;
    for (size_t i = 0; i < self->count; i++) {
        self->rows[i] = NO_ROW;
        const vv_print *ahead = self->by_row + next;
        unsigned skipped = 0;
        while (skipped < GUESS_ROWS && ahead[skipped].words[0] != self->prints[i].words[0])
            skipped++;
        if (skipped < GUESS_ROWS && vv_print_equal(ahead[skipped], self->prints[i])) {
            self->rows[i] = next + skipped;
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
            if (row == NO_ROW)
                continue;
            if (mask && row / 64 != word)
                break;
            word = row / 64;
            mask |= (uint64_t)1 << (row % 64);
        }
        uint64_t before = mask ? set_bits(&self->ticked[word], mask) : 0;
        for (size_t i = first; i < end; i++) {
            self->astray[astray] = (uint32_t)i;
            astray += (size_t)(self->rows[i] == NO_ROW) | ((before >> (self->rows[i] % 64)) & 1);
        }
    }
    self->astray_count = astray;
}

static uint32_t tick_by_table(const batch *self, vv_print print) {
    const vv_prints_table *table = self->table;
    for (uint32_t step = 0; step < table->part_buckets; step++) {
        const vv_bucket *bucket = vv_prints_table_bucket(table, print, step);
        for (unsigned m = vv_prints_table_match(table, bucket, print); m; m &= m - 1) {
            uint32_t row = vv_prints_table_row(table, bucket, m);
            if (vv_print_equal(self->by_row[row], print) && !vv_bits_set(self->ticked, row))
                return row;
        }
        if (!bucket->slots[VV_BUCKET_SLOTS - 1])
            break;
    }
    return NO_ROW;
}

static void tick_astray(batch *self) {
    const vv_prints_table *table = self->table;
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
            __builtin_prefetch(&self->ticked[row / 64], 1);
        } else if (bucket->slots[VV_BUCKET_SLOTS - 1] && table->part_buckets > 1) {
            __builtin_prefetch(vv_prints_table_bucket(table, print, 1));
        }
    }
    for (size_t i = 0; i < self->astray_count; i++)
        self->rows[self->astray[i]] = tick_by_table(self, self->prints[self->astray[i]]);
}

static void follow_dump(batch *self) {
    if (self->astray_count < LOST_RECORDS ||
        self->astray[self->astray_count - LOST_RECORDS] != self->count - LOST_RECORDS)
        return;
    for (size_t i = self->count - LOST_RECORDS; i < self->count; i++)
        if (self->rows[i] != NO_ROW)
            self->next = self->rows[i] + 1;
}

size_t vv_prints_tick(const vv_prints *prints, uint64_t *ticked, const vv_str *records,
                      size_t count, uint64_t seed, uint32_t *missed, vv_print *missed_prints) {
    batch self = {.table = &prints->table, .by_row = prints->by_row.data, .ticked = ticked};
    size_t misses = 0;
    for (size_t done = 0; done < count; done += self.count) {
        self.count = VV_MIN(count - done, BATCH_RECORDS);
        for (size_t i = 0; i < self.count; i++)
            self.prints[i] = vv_print_of(records[done + i], seed);
        guess_rows(&self);
        tick_guesses(&self);
        tick_astray(&self);
        follow_dump(&self);
        for (size_t i = 0; i < self.astray_count; i++) {
            uint32_t record = self.astray[i];
            if (self.rows[record] != NO_ROW)
                continue;
            missed[misses] = (uint32_t)done + record;
            missed_prints[misses++] = self.prints[record];
        }
    }
    return misses;
}

void vv_prints_respell(vv_prints *prints, uint64_t row, vv_print print) {
    size_t after = 0;
    for (size_t end = prints->count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (prints->files[middle].first <= row)
            after = middle + 1;
        else
            end = middle;
    }
    if (!after || row - prints->files[after - 1].first >= prints->files[after - 1].rows)
        return;
    vv_print *held = (vv_print *)prints->by_row.data + row;
    if (vv_print_is_none(print) || vv_print_equal(*held, print))
        return;
    *held = print;
    __atomic_fetch_add(&prints->respelled[after - 1], 1, __ATOMIC_RELAXED);
}

void vv_prints_refresh(vv_prints *prints) {
    const vv_print *by_row = prints->by_row.data;
    for (size_t i = 0; i < prints->count; i++) {
        const vv_prints_file *file = &prints->files[i];
        if (prints->respelled[i] <= file->rows / REFRESH_SHARE)
            continue;
        vv_prints_save(prints->store, file->path, by_row + file->first, (size_t)file->rows);
        prints->respelled[i] = 0;
    }
}
