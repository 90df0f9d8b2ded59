/* What the writers of a vv_applied share: how large its files are, and how they are listed. */
#pragma once

#include "apply/apply.h"

/* Files are kept this small because a change to one row may have a whole file written again, and
 * some readers go through all of a file's deletes for each batch of its rows. */
enum { VV_MAX_FILE_ROWS = 1 << 20 };
#define VV_MAX_FILE_BYTES (512 * VV_MB) /* of packed rows */

/* For a writer that has `memory` to itself. */
size_t vv_row_group_rows(size_t memory, uint64_t row_bytes);
/* A writer spends part of its time waiting for the disk to sync, so where memory allows there is
 * one more than there are threads. */
unsigned vv_writers_for(unsigned threads, size_t memory);
/* How many index runs to write side by side: a power of two, up to `most`. */
size_t vv_runs_for(uint64_t entries, size_t most);

void vv_applied_start(vv_applied *out, const vv_table *table);
/* Takes the next file number. `prints_path` may be NULL. */
void vv_applied_name_data(vv_applied *out, const vv_table *table, const char **path,
                          const char **prints_path);
/* Copies `file` into `added`, which has room for it. */
void vv_applied_add(vv_applied *out, vv_file file);
