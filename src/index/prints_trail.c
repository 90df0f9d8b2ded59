#include "index/prints_trail.h"

#include "index/prints_table.h"
#include "util/threads.h"

enum {
    /* How many live rows may lie between those of two records: deleted since, or changed. */
    LEAST_REACH = 8,
    MOST_REACH = 256,
    /* A landmark this little ahead shows that the dump is in order, and is worth reading on for. */
    NEAR_ROWS = 1 << 17,
};

/* The fingerprints of one block of a file. */
typedef struct {
    uint32_t first, count;
    vv_print prints[VV_PRINTS_BLOCK];
} window;

typedef struct {
    uint32_t next; /* the row after the last that was found */
    bool on_trail;
    unsigned older; /* of the windows; with two, a search may straddle a block's edge */
    window windows[2];
} walker;

struct vv_trail {
    vv_prints_source source;
    uint32_t rows;
    vv_pages landmarks; /* the fingerprint of every VV_LANDMARK_ROWS-th row */
    vv_prints_table table;
    walker *walkers;
};

size_t vv_trail_memory(uint64_t rows, unsigned threads) {
    uint64_t landmarks = rows / VV_LANDMARK_ROWS + 1;
    return (size_t)landmarks * sizeof(vv_print) + vv_prints_table_memory(landmarks) +
           threads * sizeof(walker);
}

static void fill_window(const vv_trail *trail, const vv_prints_file *file, uint64_t position,
                        window *out) {
    uint64_t first = position - position % VV_PRINTS_BLOCK;
    out->first = (uint32_t)(file->first + first);
    out->count = (uint32_t)VV_MIN(file->rows - first, VV_PRINTS_BLOCK);
    vv_prints_read_live(&trail->source, file, first, out->count, out->prints);
}

static varve_status note_landmarks(void *context, size_t task, unsigned worker, varve_error *err) {
    (void)err;
    vv_trail *trail = context;
    const vv_prints_file *file = &trail->source.files[task];
    window *block = &trail->walkers[worker].windows[0];
    vv_print *landmarks = trail->landmarks.data;
    for (uint64_t position = 0; position < file->rows; position += VV_PRINTS_BLOCK) {
        fill_window(trail, file, position, block);
        for (uint32_t at = 0; at < block->count; at += VV_LANDMARK_ROWS)
            landmarks[(block->first + at) / VV_LANDMARK_ROWS] = block->prints[at];
    }
    uint64_t end = (file->first + file->rows + VV_LANDMARK_ROWS - 1) / VV_LANDMARK_ROWS;
    vv_prints_table_enter(&trail->table, landmarks, (uint32_t)(file->first / VV_LANDMARK_ROWS),
                          (uint32_t)end, 1);
    return VARVE_OK;
}

static varve_status survey(vv_trail *trail, varve_error *err) {
    const vv_prints_source *source = &trail->source;
    uint32_t landmarks = trail->rows / VV_LANDMARK_ROWS + 1;
    VV_CHECK(vv_pages_alloc(&trail->landmarks, landmarks * sizeof(vv_print), err));
    VV_CHECK(vv_prints_table_open(&trail->table, landmarks, landmarks, err));
    return vv_parallel(source->count, source->threads, note_landmarks, trail, err);
}

varve_status vv_trail_open(const vv_prints_source *source, vv_trail **out, varve_error *err) {
    vv_trail *trail = vv_alloc(1, sizeof *trail);
    *trail = (vv_trail){.source = *source,
                        .rows = (uint32_t)vv_prints_end(source),
                        .walkers = vv_alloc(source->threads, sizeof(walker))};
    varve_status status = survey(trail, err);
    if (status)
        vv_trail_close(trail);
    *out = status ? NULL : trail;
    return status;
}

void vv_trail_close(vv_trail *trail) {
    if (!trail)
        return;
    vv_pages_clear(&trail->table.buckets);
    vv_pages_clear(&trail->landmarks);
    free(trail->walkers);
    free(trail);
}

/* Zero for a row that is dead, or lies between two files. */
static inline vv_print print_at(const vv_trail *trail, walker *self, uint32_t row) {
    for (unsigned i = 0; i < 2; i++) {
        const window *held = &self->windows[i];
        if (row - held->first < held->count) {
            self->older = !i;
            return held->prints[row - held->first];
        }
    }
    const vv_prints_file *file = vv_prints_file_of(&trail->source, row);
    if (!file)
        return (vv_print){{0}};
    window *fresh = &self->windows[self->older];
    self->older = !self->older;
    fill_window(trail, file, row - file->first, fresh);
    return fresh->prints[row - fresh->first];
}

static uint32_t seek(const vv_trail *trail, walker *self, vv_print print, uint32_t reach) {
    uint32_t end = VV_MIN(self->next + 2 * MOST_REACH, trail->rows);
    for (uint32_t row = self->next; row < end && reach; row++) {
        vv_print held = print_at(trail, self, row);
        if (vv_print_equal(held, print))
            return row;
        reach -= !vv_print_is_none(held);
    }
    return VV_NO_ROW;
}

typedef struct {
    const vv_print *prints;
    uint32_t *rows;
    size_t count;
    size_t followed; /* the records up to the last that following found */
} batch;

/* A record that is not found may be a changed one, whose row the next must then look past. */
static void follow(const vv_trail *trail, walker *self, batch *records, uint32_t reach) {
    self->on_trail = false;
    for (size_t i = records->followed; i < records->count && reach <= MOST_REACH; i++) {
        if (records->rows[i] != VV_NO_ROW)
            continue;
        uint32_t row = records->rows[i] = seek(trail, self, records->prints[i], reach++);
        if (row == VV_NO_ROW)
            continue;
        self->next = row + 1;
        self->on_trail = true;
        records->followed = i + 1;
        reach = LEAST_REACH;
    }
}

static uint32_t landmark_of(const vv_trail *trail, vv_print print) {
    const vv_prints_table *table = &trail->table;
    const vv_print *landmarks = trail->landmarks.data;
    const vv_bucket *bucket = vv_prints_table_bucket(table, print, 0);
    for (unsigned m = vv_prints_table_match(table, bucket, print); m; m &= m - 1) {
        uint32_t number = vv_prints_table_row(table, bucket, m);
        if (vv_print_equal(landmarks[number], print))
            return number * VV_LANDMARK_ROWS;
    }
    return VV_NO_ROW;
}

void vv_trail_guess(const vv_trail *trail, unsigned worker, const vv_print *prints, uint32_t *rows,
                    size_t count) {
    walker *self = &trail->walkers[worker];
    batch records = {prints, rows, count};
    if (self->on_trail)
        follow(trail, self, &records, LEAST_REACH);
    for (size_t i = records.followed; i < count; i = VV_MAX(i + 1, records.followed)) {
        uint32_t row = rows[i] == VV_NO_ROW ? landmark_of(trail, prints[i]) : VV_NO_ROW;
        if (row == VV_NO_ROW)
            continue;
        if (row - self->next < NEAR_ROWS) {
            /* The records before the landmark have their rows a little before its own. */
            uint32_t back = VV_MIN((uint32_t)(i - records.followed) + LEAST_REACH, row);
            self->next = row - back;
            follow(trail, self, &records, back + LEAST_REACH);
        }
        if (rows[i] == VV_NO_ROW) {
            rows[i] = row;
            self->next = row + 1;
        }
    }
}
