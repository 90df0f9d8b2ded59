/* What the parts of vv_pack share. */
#pragma once

#include "batch/spelling.h"

/* One value on its way into one field. */
typedef struct {
    vv_buf *out;
    const vv_field *field;
    const vv_value *value;
    const vv_spelling *spelling;
    vv_misfit *why;
} vv_fitting;

vv_fit vv_fit_number(const vv_fitting *f);
vv_fit vv_fit_time(const vv_fitting *f);
vv_fit vv_fit_nested(const vv_fitting *f);

/* Reports a misfit. `cause` may be NULL, or continues "X does not fit BIGINT: ". */
vv_fit vv_fit_refuse(const vv_fitting *f, const char *cause) __attribute__((cold));
/* The same for a value that the field could widen for. */
vv_fit vv_fit_outgrown(const vv_fitting *f, const char *cause) __attribute__((cold));
/* For a value that has two meanings. `doubt` continues the value. */
vv_fit vv_fit_unsettled(const vv_fitting *f, const char *doubt) __attribute__((cold));
/* For a value that no other type or flag would mend. `fault` continues the value. */
vv_fit vv_fit_unusable(const vv_fitting *f, const char *fault) __attribute__((cold));

/* The text of a cell, string or JSON number; a declared field takes it without outer blanks. */
vv_str vv_fit_text(const vv_fitting *f);

static inline bool vv_fit_declared(const vv_fitting *f) {
    return f->field->origin == VV_DECLARED;
}
