/* Reading a fingerprint file. docs/index-format.md gives the bytes. */
#pragma once

#include "index/prints.h"

/* The rows that one checksum covers. */
enum { VV_PRINTS_BLOCK = 1 << 14 };
/* One row in so many is a landmark, by which a dump that keeps the rows' order finds its place. It
 * divides the number of every file's first row. */
enum { VV_LANDMARK_ROWS = 32 };

#define VV_NO_ROW UINT32_MAX

static inline bool vv_print_equal(vv_print a, vv_print b) {
    return a.words[0] == b.words[0] && a.words[1] == b.words[1] && a.words[2] == b.words[2];
}

static inline bool vv_print_is_none(vv_print print) {
    return !(print.words[0] | print.words[1] | print.words[2]);
}

/* Fills `out` with `count` fingerprints from position `first` on. Both ends are at
 * the edge of a block or of the file. Those that cannot be vouched for are zero. */
void vv_prints_read(vv_store *store, const vv_prints_file *file, uint64_t first, uint64_t count,
                    vv_print *out);
/* The same, but that of a dead row is zero too. */
void vv_prints_read_live(const vv_prints_source *source, const vv_prints_file *file, uint64_t first,
                         uint64_t count, vv_print *out);

/* The number after that of the last row. */
uint64_t vv_prints_end(const vv_prints_source *source);
/* NULL if the row is in none of the files. */
const vv_prints_file *vv_prints_file_of(const vv_prints_source *source, uint64_t row);
