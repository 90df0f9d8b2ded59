/* Fingerprints: for each position of a data file, the hash of the input bytes that it was parsed
 * from, seeded with everything else that the parse depended on. Positions never change, so a
 * fingerprint never becomes false. They are a cache, with one checksummed file for each data file
 * that no commit names; a missing or damaged one only means parsing those rows. */
#pragma once

#include "index/index.h"

/* Never all zero. */
vv_print vv_print_of(vv_str record, uint64_t seed);

/* Best effort: a cache that cannot be written is no failure. */
void vv_prints_save(vv_store *store, const char *path, const vv_print *prints, size_t rows);

typedef struct {
    const char *path; /* of the fingerprint file */
    uint64_t first;   /* the number of its position 0 among the table's rows; a multiple of 64 */
    uint64_t rows;
} vv_prints_file;

/* The fingerprints of a table's live rows, in memory. */
typedef struct vv_prints vv_prints;

/* What vv_prints_load needs for so many row numbers; SIZE_MAX if they are too many. */
size_t vv_prints_memory(uint64_t rows);
/* `files` rise by `first`. `dead` has a bit for each row number whose row is deleted. Borrows all
 * its arguments until it is closed. */
VV_MUST_USE varve_status vv_prints_load(vv_store *store, const vv_prints_file *files, size_t count,
                                        const uint64_t *dead, unsigned threads, vv_prints **out,
                                        varve_error *err);
void vv_prints_close(vv_prints *prints);
VV_DEFINE_OWNED(vv_prints)

/* For each record, sets the bit in `ticked` of a live row with its fingerprint. A record with no
 * such row, or whose row was ticked already, is missed: its number goes to `missed`, in order, and
 * its fingerprint to the same place in `missed_prints`. Returns how many. Any threads at once. */
size_t vv_prints_tick(const vv_prints *prints, uint64_t *ticked, const vv_str *records,
                      size_t count, uint64_t seed, uint32_t *missed, vv_print *missed_prints);

/* Notes a row's new spelling, once ticking is over. Any threads at once, on different rows. */
void vv_prints_respell(vv_prints *prints, uint64_t row, vv_print print);
/* Saves, as best it can, the files in which enough rows were respelled to repay the writing. */
void vv_prints_refresh(vv_prints *prints);
