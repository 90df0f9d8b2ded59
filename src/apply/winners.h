/* The rows that are to be written, in order. A row's rank among them gives its place, so index
 * entries are known without waiting for the data files, and need no second sort. */
#pragma once

#include "apply/part.h"

typedef struct {
    const uint64_t *won; /* NULL if every record of the segments is a winner */
    size_t words;
    vv_pages ranks; /* for each word of `won`, how many bits are set before it */
    uint64_t count;
    uint64_t unbroken; /* so many of the first records all won, as they do in a load */
    VV_VEC(const vv_segment *) segments;
} vv_winners;

/* Also numbers the parts' made rows. `out` starts as zero. */
VV_MUST_USE varve_status vv_winners_list(const vv_changes *changes, vv_decision *decision,
                                         vv_winners *out, varve_error *err);
void vv_winners_clear(vv_winners *winners);

typedef VV_VEC(vv_segment) vv_segments;

/* Adds copies of `segments`, kept in `arena`, to winners that have no `won`. */
void vv_winners_append(vv_winners *winners, const vv_segments *segments, vv_arena *arena);
/* Which of the segments holds the record with that number. */
size_t vv_winners_segment(const vv_winners *winners, uint64_t number);

static inline uint64_t vv_winners_rank(const vv_winners *winners, uint64_t number) {
    if (number < winners->unbroken)
        return number;
    uint64_t below = winners->won[number / 64] & (((uint64_t)1 << (number % 64)) - 1);
    return ((const uint64_t *)winners->ranks.data)[number / 64] +
           (uint64_t)__builtin_popcountll(below);
}

/* Reads the winners of some consecutive ranks. */
typedef struct {
    const vv_winners *winners;
    uint64_t number, left;
    size_t segment;
    const char *bytes; /* of that segment, or NULL until they are needed */
    vv_buf scratch;
} vv_winner_reader;

vv_winner_reader vv_winners_from(const vv_winners *winners, uint64_t rank, uint64_t count);
/* As a vv_rows_fn. `prints` may be NULL. */
VV_MUST_USE varve_status vv_winners_next(vv_winner_reader *reader, vv_str *rows, vv_print *prints,
                                         size_t capacity, size_t *count, varve_error *err);
void vv_winner_reader_clear(vv_winner_reader *reader);
