/* --date-format, in strptime's letters. Names of months and days are English in every locale. */
#pragma once

#include "batch/fit.h"
#include "batch/time.h"

/* Takes what `format`, which has passed vv_date_format_check, describes off the front. */
VV_MUST_USE bool vv_eat_formatted(vv_str *text, const char *format, vv_moment *out);

typedef struct {
    vv_date_order order; /* unknown unless day and month are both numbers */
    bool year_first;
} vv_format_order;
vv_format_order vv_date_format_order(const char *format);

/* A month's name or its first three letters. */
VV_MUST_USE bool vv_eat_month(vv_str *text, int *month);
/* AM or PM. */
VV_MUST_USE bool vv_eat_half_day(vv_str *text, bool *afternoon);
/* Turns a time on a 12-hour clock into one on a 24-hour clock. */
VV_MUST_USE bool vv_set_half_day(vv_moment *moment, bool afternoon);
