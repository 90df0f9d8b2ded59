/* One value as a decoder found it, before it is fitted to a column. It borrows its bytes. */
#pragma once

#include "batch/type.h"

typedef __int128 vv_int128;
typedef unsigned __int128 vv_uint128;

typedef enum {
    VV_V_NULL,
    VV_V_ABSENT, /* not sent: the stored value stays */
    VV_V_BOOLEAN,
    VV_V_EXACT, /* `exact` / 10^`scale`: any integer or decimal */
    VV_V_FLOAT, /* `real` holds a 32-bit float */
    VV_V_DOUBLE,
    VV_V_DATE,        /* `integer` days since 1970 */
    VV_V_TIME,        /* `integer` microseconds since midnight */
    VV_V_TIMESTAMP,   /* `integer` microseconds since 1970 */
    VV_V_TIMESTAMPTZ, /* the same, in UTC */
    VV_V_STRING,      /* `text`, known to be a string, as in JSON; valid UTF-8 */
    VV_V_BINARY,      /* `text` holds any bytes */
    VV_V_CELL,        /* `text` with no type of its own, as in CSV; valid UTF-8 */
    VV_V_NUMBER,      /* `text` holds a number's own digits, as in JSON */
    VV_V_LIST,        /* `count` items */
    VV_V_STRUCT,      /* `count` items and names */
    VV_V_MAP,         /* `count` items: key, value, key, value */
    VV_V_INVALID,     /* fits no column; `text` says why, such as digits past the microsecond */
} vv_value_kind;

typedef struct vv_value {
    vv_value_kind kind;
    uint8_t scale;
    uint32_t count;
    union {
        bool boolean;
        int64_t integer;
        vv_int128 exact;
        double real;
        vv_str text;
        struct {
            const struct vv_value *items;
            const vv_str *names;
        };
    };
} vv_value;
