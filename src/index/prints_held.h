/* Held fingerprints lie in one array by row number, where deleted rows and rows without one are
 * zero. A dump that keeps the rows' order is followed along it, and needs a table only to find its
 * place. So of a large file only the landmarks are entered at first, and the other rows a block at
 * a time, once the dump turns out to have that block's rows in another order. */
#pragma once

#include "index/prints_table.h"
#include "index/prints_trail.h"
#include "util/threads.h"

enum {
    /* How far ahead of the last row the next is sought: rows between were changed or deleted. */
    VV_GUESS_ROWS = 8,
};

/* VV_PRINTS_BLOCK of the held rows. Both members are atomic. */
typedef struct {
    uint32_t strikes; /* how often the dump was found again there by a landmark */
    bool entered;     /* all its rows are in a table */
} vv_prints_block;

typedef struct {
    uint32_t next; /* the held row after the last that was in order */
    char apart[VV_CACHE_LINE];
} vv_prints_place;

struct vv_prints {
    vv_prints_source held;
    uint32_t base;       /* the first held row, from which `by_row` and the tables count */
    uint32_t rows;       /* from there on */
    uint64_t *respelled; /* for each held file */
    vv_pages by_row;     /* with VV_GUESS_ROWS of zeros after the last */
    vv_prints_table at_first, later;
    vv_prints_block *blocks;
    bool has_later;          /* atomic */
    vv_prints_place *places; /* for each worker */
    vv_trail *trail;         /* of the other files; or NULL */
};

static inline bool vv_prints_are_entered(const vv_prints *prints, uint32_t row) {
    return __atomic_load_n(&prints->blocks[row / VV_PRINTS_BLOCK].entered, __ATOMIC_RELAXED);
}

/* Notes that a record was found by the landmark `row`, counted from `base`. One that was `alone`,
 * with no neighbour in order, settles that its block must be entered. */
void vv_prints_strike(vv_prints *prints, uint32_t row, bool alone);
