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

typedef struct {
    vv_store *store;
    const vv_prints_file *files; /* they rise by `first` */
    size_t count;
    const uint64_t *dead; /* a bit for each row number whose row is deleted; or NULL */
    unsigned threads;     /* that load, and later tick; at least 1 */
} vv_prints_source;

/* The fingerprints of a table's live rows. Those of the newest files are held in memory, and the
 * rest are left to a trail (prints_trail.h). */
typedef struct vv_prints vv_prints;

/* What it takes to hold them all; SIZE_MAX if the rows are too many. */
size_t vv_prints_memory(const vv_prints_source *source);
/* Holds as many as `memory` allows; *out is NULL if it is too little even for a trail. Borrows what
 * `source` points to until it is closed. */
VV_MUST_USE varve_status vv_prints_load(const vv_prints_source *source, size_t memory,
                                        vv_prints **out, varve_error *err);
void vv_prints_close(vv_prints *prints);
VV_DEFINE_OWNED(vv_prints)

/* For each record, sets the bit in `ticked` of a live row with its fingerprint. A record with no
 * such row to be found, or whose row was ticked already, is missed: its number goes to `missed`, in
 * order, and its fingerprint to the same place in `missed_prints`. Returns how many. All workers at
 * once. */
size_t vv_prints_tick(vv_prints *prints, unsigned worker, uint64_t *ticked, const vv_str *records,
                      size_t count, uint64_t seed, uint32_t *missed, vv_print *missed_prints);

/* Notes a held row's new spelling, once ticking is over. Any threads at once, on different rows. */
void vv_prints_respell(vv_prints *prints, uint64_t row, vv_print print);
/* Saves, as best it can, the files in which enough rows were respelled to repay the writing. */
void vv_prints_refresh(vv_prints *prints);
