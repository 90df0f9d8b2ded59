/* CSV's grammar: text into records, and a record into fields.
 *
 * LF, CRLF and CR end a record. A quote opens only at the start of a field, and anywhere else is
 * text. Inside quotes, two quotes stand for one. */
#pragma once

#include "decode/scan.h"

typedef struct {
    char delimiter;
    bool spaced; /* a space after a delimiter belongs to it */
    bool avx2;
} vv_csv_syntax;

/* Uses AVX2 where the processor has it, unless the environment has VARVE_SIMD=off. */
vv_csv_syntax vv_csv_syntax_of(char delimiter);

/* Start with only `syntax` set. */
typedef struct {
    vv_csv_syntax syntax;
    bool quoted;          /* the text so far ends inside quotes */
    bool quote_is_text;   /* or inside an unquoted field */
    bool after_cr;        /* or with a CR */
    uint64_t inner_lines; /* line ends inside the unfinished record */
    uint64_t blank_lines; /* which give no record */
} vv_csv_splitter;

/* A last record with an open quote stays unused. */
void vv_csv_split(vv_csv_splitter *splitter, vv_split *step);

typedef struct {
    size_t count; /* of all the fields, stored or not */
    size_t junk;  /* the first field, from 1, with text after its closing quote; or 0 */
    bool ascii;
} vv_csv_shape;

/* Stores the first `capacity` fields of a record that the splitter gave. They point into the record
 * or into `scratch`, until that is next used. UTF-8 is not checked. */
vv_csv_shape vv_csv_fields(const vv_csv_syntax *syntax, vv_str record, vv_value *fields,
                           size_t capacity, vv_buf *scratch);

/* Whether the record holds nothing but blanks, and delimiters too if `delimiters`. */
bool vv_csv_is_blank(const vv_csv_syntax *syntax, vv_str record, bool delimiters);
