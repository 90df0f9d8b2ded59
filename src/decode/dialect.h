/* What the start of a CSV input says about all of it: delimiter, header and columns. */
#pragma once

#include "decode/csv_text.h"

typedef struct {
    vv_csv_syntax syntax;
    size_t width; /* fields in a record; 0 if the input has no header although it should */
    vv_layout layout;
    /* NULL, or for each field: it has no name, showed no value, and is left out of the layout. */
    const bool *dropped;
    vv_str header;        /* empty with --no-header */
    vv_str full_header;   /* the same, with the trailing delimiter that only the records have */
    uint64_t header_line; /* where it starts */
    bool titled;          /* text above it was found and skipped */
    size_t start;         /* where the records begin in the text, */
    uint64_t line;        /* and on which line */
    vv_arena arena;
} vv_dialect;

/* Where two readings are possible, refuses and names the flag that chooses. */
VV_MUST_USE varve_status vv_dialect_detect(vv_decoding *decoding, vv_dialect *out,
                                           varve_error *err);
void vv_dialect_clear(vv_dialect *dialect);

/* The name of a column whose header field is empty takes the field's number, from 1. */
#define VV_UNNAMED_COLUMN "unnamed_%zu"
