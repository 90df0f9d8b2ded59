/* Fits a value to a column, exactly or not at all. */
#pragma once

#include "batch/row.h"

typedef enum { VV_DATES_UNKNOWN, VV_DAY_FIRST, VV_MONTH_FIRST } vv_date_order;
typedef enum {
    VV_MARK_POINT,
    VV_MARK_COMMA,
    VV_MARK_UNKNOWN, /* a semicolon file, which may use either */
} vv_decimal_mark;

/* How one column of the input spells its values. Zero reads ISO dates and decimal points. */
typedef struct {
    const char *date_format; /* --date-format, as strptime writes it */
    vv_date_order date_order;
    vv_decimal_mark decimal_mark;
    /* With VV_MARK_POINT: the mark was declared or proved, so 1,500 is a number and not text. */
    bool thousands;
} vv_spelling;

typedef enum {
    VV_FITS,
    VV_FITS_LATER, /* a profile of the whole input may widen the column or settle the spelling */
    VV_MISFIT,
} vv_fit;

/* For the user: the value, the type and the flags that would settle it. The caller adds the file,
 * line and column. Filled whenever the result is not VV_FITS. */
typedef struct {
    char text[640];
} vv_misfit;

/* Appends the packed value, without a field id. `value` is neither NULL nor absent. Appends
 * nothing unless it fits. */
VV_MUST_USE vv_fit vv_pack(vv_buf *out, const vv_field *field, const vv_value *value,
                           const vv_spelling *spelling, vv_misfit *why);

/* Checks a --date-format. Fails with VARVE_EUSAGE. */
VV_MUST_USE varve_status vv_date_format_check(const char *format, varve_error *err);
