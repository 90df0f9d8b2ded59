/* The first rows of a CSV input as one delimiter would read them, and which of them is the header.
 */
#pragma once

#include "decode/csv_text.h"

/* The start of an input, from the first line that is not known to be above the header. */
typedef struct {
    vv_str text; /* padded as for a splitter */
    uint64_t line;
    bool whole;
    const uint64_t
        *known; /* the sorted vv_name_hash of each name that a header is likely to hold */
    size_t known_count;
} vv_head;

bool vv_head_knows(const vv_head *head, vv_str name);

/* A record with something in it. */
typedef struct {
    vv_str raw;
    uint64_t line;
    size_t width;      /* fields */
    size_t extent;     /* fields, up to the last that is not blank */
    size_t known;      /* fields that are known names */
    size_t numbers;    /* fields that look like numbers or dates */
    size_t strays;     /* unquoted fields that hold a quote */
    bool junk;         /* text follows a closing quote */
    bool spaced;       /* a space follows each delimiter */
    bool operation;    /* the first field is I, U or D */
    bool number_first; /* the first field counts among `numbers` */
    bool gap;          /* an empty row is above it */
} vv_sample_row;

typedef struct {
    vv_csv_syntax syntax;
    VV_VEC(vv_sample_row) rows;
    bool open_quote; /* the head ends inside quotes */
    vv_value *fields;
    vv_buf scratch;
} vv_sample;

void vv_sample_take(vv_sample *sample, const vv_head *head, vv_csv_syntax syntax);
/* Leaves a row's fields, or the first VV_MAX_COLUMNS, in sample->fields. Returns how many. */
size_t vv_sample_parse(vv_sample *sample, const vv_sample_row *row);
void vv_sample_clear(vv_sample *sample);

/* Places among the rows. */
typedef struct {
    size_t row;
    size_t rival; /* a later row that could as well be the header; or 0 */
} vv_header_choice;

/* The sample must have a row. */
vv_header_choice vv_sample_find_header(const vv_sample *sample);
/* How many of the rows below `header` do not have its fields. */
size_t vv_sample_misfits(const vv_sample *sample, size_t header);
