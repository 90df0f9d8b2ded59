/* Dates and times in ISO 8601, in the Gregorian calendar without leap seconds. Days and
 * microseconds count from 1970. The host's time zone changes nothing. */
#pragma once

#include "util/buf.h"

#define VV_SECOND_MICROS INT64_C(1000000)
#define VV_DAY_MICROS (86400 * VV_SECOND_MICROS)

typedef struct {
    int32_t year;
    int month, day; /* from 1 */
} vv_civil;

/* Fails for a day that the calendar lacks or that 32 bits cannot count. */
VV_MUST_USE bool vv_civil_to_days(vv_civil civil, int32_t *days);
vv_civil vv_civil_of_days(int32_t days);

/* A date, perhaps with a time and a zone, as it was written. */
typedef struct {
    int32_t days;
    int32_t offset; /* seconds ahead of UTC */
    int64_t micros; /* since midnight */
    bool timed, zoned;
    bool finer; /* has digits other than zeros past the microsecond, which `micros` leaves out */
} vv_moment;

/* 2025-03-09, then perhaps T or a space and 02:30, 02:30:00 or 02:30:00.5, then perhaps a zone. */
VV_MUST_USE bool vv_moment_parse(vv_str text, vv_moment *out);
vv_moment vv_moment_of_micros(int64_t micros);
/* In UTC if it is zoned. Fails if it is `finer` or out of range. */
VV_MUST_USE bool vv_moment_to_micros(const vv_moment *moment, int64_t *micros);

/* These take one piece off the front of `text` into `moment`. */
/* The digits after a second's decimal mark, which are added to `micros`. */
VV_MUST_USE bool vv_eat_fraction(vv_str *text, vv_moment *moment);
/* 2:30, 02:30:00 or 02:30:00.5. */
VV_MUST_USE bool vv_eat_clock(vv_str *text, vv_moment *moment);
/* Z, UTC, GMT, +01, +0100, +01:00 or +01:00:00, perhaps after a space. */
VV_MUST_USE bool vv_eat_zone(vv_str *text, vv_moment *moment);

/* A whole text, exactly. A date alone is its midnight. `zoned` may be NULL. */
VV_MUST_USE bool vv_timestamp_parse(vv_str text, int64_t *micros, bool *zoned);
VV_MUST_USE bool vv_date_parse(vv_str text, int32_t *days);
VV_MUST_USE bool vv_time_parse(vv_str text, int64_t *micros);

/* A year outside 0 to 9999 gets a sign. A fraction of a second has 3 or 6 digits. */
void vv_date_add(vv_buf *out, int32_t days);
void vv_time_add(vv_buf *out, int64_t micros);
/* 2025-03-09T02:30:00, with Z if `zoned`. */
void vv_timestamp_add(vv_buf *out, int64_t micros, bool zoned);
