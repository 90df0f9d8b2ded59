/* A user's SQL condition, tested on packed rows. It can reach nothing but those rows. */
#pragma once

#include "batch/type.h"
#include "sql/db.h"

typedef struct vv_condition vv_condition;

/* One expression, without subqueries. Wrong SQL is VARVE_EUSAGE. Close it before `db`. */
VV_MUST_USE varve_status vv_condition_open(vv_db *db, const char *expression, vv_condition **out,
                                           varve_error *err);
/* The top-level columns that it mentions, each once, as it first spells them. */
const char *const *vv_condition_columns(const vv_condition *condition, size_t *count);
/* `rows` are packed rows of `schema`, which holds just those columns, matched by vv_name_equal.
 * NULL is false. An expression that does not suit the columns' types is VARVE_EUSAGE, and one that
 * fails on a value is VARVE_EREFUSED. Any threads at once; give it a few thousand rows a call. */
VV_MUST_USE varve_status vv_condition_test(vv_condition *condition, const vv_field *schema,
                                           const vv_str *rows, size_t count, bool *matches,
                                           varve_error *err);
void vv_condition_close(vv_condition *condition);
VV_DEFINE_OWNED(vv_condition)
