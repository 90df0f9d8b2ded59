#include "index/prints_held.h"

enum {
    PIECE_ROWS = 16 * VV_PRINTS_BLOCK,
    /* Smaller files mostly hold updated rows, which are out of order. */
    LARGE_FILE_ROWS = 1 << 18,
    FEW_ROWS = 1 << 20, /* are entered in a moment */
    MOST_STRIKES = 16,  /* a dump in order gives one for each chunk that starts in the block */
    REFRESH_SHARE = 64,
};

/* A slot of the table needs one bit at least for its tag. */
#define MOST_ROWS INT32_MAX

static size_t by_row_memory(uint64_t rows) {
    return (size_t)(rows + VV_GUESS_ROWS) * sizeof(vv_print);
}

/* With the files before `first_held` left to a trail. A landmark may be in both tables. */
static size_t memory_from(const vv_prints_source *source, size_t first_held) {
    uint64_t end = vv_prints_end(source);
    uint64_t base = first_held < source->count ? source->files[first_held].first : end;
    if (end > MOST_ROWS)
        return SIZE_MAX;
    return by_row_memory(end - base) + vv_prints_table_memory(end - base) +
           vv_prints_table_memory((end - base) / VV_LANDMARK_ROWS) +
           (first_held ? vv_trail_memory(base, source->threads) : 0);
}

size_t vv_prints_memory(const vv_prints_source *source) {
    return memory_from(source, 0);
}

static vv_print *held_at(const vv_prints *prints, uint64_t row) {
    return (vv_print *)prints->by_row.data + (row - prints->base);
}

static void enter_block(const vv_prints *prints, const vv_prints_table *table, size_t block,
                        uint32_t stride) {
    uint32_t first = (uint32_t)block * VV_PRINTS_BLOCK;
    vv_prints_table_enter(table, prints->by_row.data, first,
                          VV_MIN(first + VV_PRINTS_BLOCK, prints->rows), stride);
}

void vv_prints_strike(vv_prints *prints, uint32_t row, bool alone) {
    uint32_t block = row / VV_PRINTS_BLOCK;
    uint32_t added = alone ? MOST_STRIKES : 1;
    uint32_t before = __atomic_fetch_add(&prints->blocks[block].strikes, added, __ATOMIC_RELAXED);
    if (before >= MOST_STRIKES || before + added < MOST_STRIKES)
        return;
    __atomic_store_n(&prints->has_later, true, __ATOMIC_RELAXED);
    enter_block(prints, &prints->later, block, 1);
    __atomic_store_n(&prints->blocks[block].entered, true, __ATOMIC_RELAXED);
}

typedef struct {
    const vv_prints_file *file;
    uint64_t first, count; /* positions */
} piece;

typedef struct {
    vv_prints *prints;
    VV_VEC(piece) pieces;
} loading;

static void loading_clear(loading *self) {
    free(self->pieces.items);
}

static varve_status load_piece(void *context, size_t task, unsigned worker, varve_error *err) {
    (void)worker, (void)err;
    const loading *self = context;
    piece part = self->pieces.items[task];
    vv_prints_read_live(&self->prints->held, part.file, part.first, part.count,
                        held_at(self->prints, part.file->first + part.first));
    return VARVE_OK;
}

static varve_status enter_at_first(void *context, size_t block, unsigned worker, varve_error *err) {
    (void)worker, (void)err;
    const vv_prints *prints = context;
    enter_block(prints, &prints->at_first, block,
                prints->blocks[block].entered ? 1 : VV_LANDMARK_ROWS);
    return VARVE_OK;
}

/* Marks the blocks that are to be entered whole, and returns how many. */
static size_t mark_small_files(vv_prints *prints) {
    const vv_prints_source *held = &prints->held;
    size_t blocks = 0;
    for (const vv_prints_file *file = held->files; file < held->files + held->count; file++) {
        if (!file->rows || (file->rows >= LARGE_FILE_ROWS && prints->rows > FEW_ROWS))
            continue;
        uint64_t first = file->first - prints->base;
        uint64_t last = (first + file->rows - 1) / VV_PRINTS_BLOCK;
        for (uint64_t block = first / VV_PRINTS_BLOCK; block <= last; block++) {
            blocks += !prints->blocks[block].entered;
            prints->blocks[block].entered = true;
        }
    }
    return blocks;
}

static varve_status make_tables(vv_prints *prints, varve_error *err) {
    uint32_t rows = prints->rows;
    size_t blocks = ((size_t)rows + VV_PRINTS_BLOCK - 1) / VV_PRINTS_BLOCK;
    prints->blocks = vv_alloc(blocks, sizeof(vv_prints_block));
    size_t whole = mark_small_files(prints);
    uint64_t others = (uint64_t)(blocks - whole) * VV_PRINTS_BLOCK;
    uint64_t entries = VV_MIN((uint64_t)whole * VV_PRINTS_BLOCK + others / VV_LANDMARK_ROWS, rows);
    VV_CHECK(vv_prints_table_open(&prints->at_first, entries, rows, err));
    VV_CHECK(vv_prints_table_open(&prints->later, others, rows, err));
    return vv_parallel(blocks, prints->held.threads, enter_at_first, prints, err);
}

static varve_status hold(vv_prints *prints, varve_error *err) {
    const vv_prints_source *held = &prints->held;
    prints->base = held->count ? (uint32_t)held->files[0].first : 0;
    prints->rows = (uint32_t)vv_prints_end(held) - prints->base;
    prints->respelled = vv_alloc(held->count, sizeof(uint64_t));
    prints->places = vv_alloc(held->threads, sizeof(vv_prints_place));
    VV_CHECK(vv_pages_alloc(&prints->by_row, by_row_memory(prints->rows), err));
    VV_AUTO(loading) job = {.prints = prints};
    for (const vv_prints_file *file = held->files; file < held->files + held->count; file++)
        for (uint64_t first = 0; first < file->rows; first += PIECE_ROWS)
            VV_PUSH(job.pieces, {file, first, VV_MIN(file->rows - first, PIECE_ROWS)});
    VV_CHECK(vv_parallel(job.pieces.count, held->threads, load_piece, &job, err));
    return make_tables(prints, err);
}

/* The newest files are the ones to hold: they have the updated rows, which are out of order. */
varve_status vv_prints_load(const vv_prints_source *source, size_t memory, vv_prints **out,
                            varve_error *err) {
    *out = NULL;
    vv_prints_source older = *source;
    for (older.count = 0; memory_from(source, older.count) >= memory; older.count++)
        if (older.count == source->count)
            return VARVE_OK;
    VV_OWNED(vv_prints) prints = vv_alloc(1, sizeof *prints);
    prints->held = *source;
    prints->held.files += older.count;
    prints->held.count -= older.count;
    VV_CHECK(hold(prints, err));
    if (older.count)
        VV_CHECK(vv_trail_open(&older, &prints->trail, err));
    *out = prints;
    prints = NULL;
    return VARVE_OK;
}

void vv_prints_close(vv_prints *prints) {
    if (!prints)
        return;
    vv_trail_close(prints->trail);
    vv_pages_clear(&prints->at_first.buckets);
    vv_pages_clear(&prints->later.buckets);
    vv_pages_clear(&prints->by_row);
    free(prints->respelled);
    free(prints->blocks);
    free(prints->places);
    free(prints);
}

void vv_prints_respell(vv_prints *prints, uint64_t row, vv_print print) {
    const vv_prints_file *file = vv_prints_file_of(&prints->held, row);
    if (!file || vv_print_is_none(print) || vv_print_equal(*held_at(prints, row), print))
        return;
    *held_at(prints, row) = print;
    __atomic_fetch_add(&prints->respelled[file - prints->held.files], 1, __ATOMIC_RELAXED);
}

void vv_prints_refresh(vv_prints *prints) {
    for (size_t i = 0; i < prints->held.count; i++) {
        const vv_prints_file *file = &prints->held.files[i];
        if (prints->respelled[i] <= file->rows / REFRESH_SHARE)
            continue;
        vv_prints_save(prints->held.store, file->path, held_at(prints, file->first),
                       (size_t)file->rows);
        prints->respelled[i] = 0;
    }
}
