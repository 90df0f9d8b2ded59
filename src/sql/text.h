/* The one place that makes SQL text. Syntax is a literal, names are quoted and values are bound. */
#pragma once

#include "batch/type.h"

/* Zero is an empty statement. */
typedef struct {
    vv_buf text;
    VV_VEC(char *) parameters;
} vv_sql;

void vv_sql_append(vv_sql *q, const char *syntax);
#define VV_SQL(q, literal) vv_sql_append((q), "" literal "") /* a variable will not compile */

/* A comma, unless `index` is 0. */
void vv_sql_comma(vv_sql *q, size_t index);
void vv_sql_ident(vv_sql *q, const char *name);
/* The names of the columns, with commas between them. */
void vv_sql_columns(vv_sql *q, const vv_field *schema);
void vv_sql_number(vv_sql *q, uint64_t value);
/* Emits a parameter, and keeps a copy of the value for binding. */
void vv_sql_value(vv_sql *q, const char *value);
/* For where DuckDB takes no parameter, or must know the value in order to prepare. */
void vv_sql_literal(vv_sql *q, const char *value);
/* A user's own SQL, which sql/syntax.h must have passed. It may end in a comment. */
void vv_sql_checked(vv_sql *q, const char *text);
/* Appends a part that has no parameters. */
void vv_sql_include(vv_sql *q, const vv_sql *part);
void vv_sql_type(vv_sql *q, const vv_field *field);
void vv_sql_clear(vv_sql *q);
