/* Dead letters: bad records, with all that is needed to read them again. */
#pragma once

#include "table/table.h"

typedef struct {
    const char *input; /* its name, as the user gave it */
    uint64_t line;
    const char *reason;
    vv_str record; /* any bytes. A row of a Parquet file is held as JSON. */
    int64_t rejected_ms;
    const char *format; /* of `record`: "csv" or "json" */
    vv_str header;      /* the header line of a CSV file that has one */
    char delimiter;
    bool partial;   /* it came with --partial */
    bool from_dump; /* rather than from a feed of changes */
} vv_letter;

/* The view's dead letters, oldest first, in `arena`. Load the table's state first. */
VV_MUST_USE varve_status vv_table_letters(const vv_table *table, vv_arena *arena, vv_letter **out,
                                          size_t *count, varve_error *err);
VV_MUST_USE varve_status vv_letters_write(vv_store *store, const char *path,
                                          const vv_letter *letters, size_t count, varve_error *err);
