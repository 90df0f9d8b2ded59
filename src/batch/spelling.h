/* What a text could mean under a column's spelling. Fitting and profiling both read through here,
 * so that a type inferred from some values always fits them. */
#pragma once

#include "batch/cursor.h"
#include "batch/fit.h"
#include "batch/number.h"
#include "batch/time.h"

/* A number like -12.50: at most 19 digits, with no padding, groups or exponent. */
typedef struct {
    uint64_t digits;
    unsigned scale;
    bool negative;
} vv_plain;

/* Adds a run of digits to *digits, which may wrap, and returns the end of the run. */
static inline const char *vv_plain_digits(const char *at, const char *end, uint64_t *digits) {
    uint64_t total = *digits;
    for (; end - at >= 8; at += 8) {
        uint64_t lanes = 0;
        memcpy(&lanes, at, 8);
        lanes ^= 0x3030303030303030;
        if ((lanes | (lanes + 0x0606060606060606)) & 0xf0f0f0f0f0f0f0f0)
            break;
        lanes = (lanes * 10 + (lanes >> 8)) & 0x00ff00ff00ff00ff;
        lanes = (lanes * 100 + (lanes >> 16)) & 0x0000ffff0000ffff;
        total = total * 100000000 + (uint32_t)(lanes * 10000 + (lanes >> 32));
    }
    for (; at < end && vv_is_digit(*at); at++)
        total = total * 10 + (unsigned)(*at - '0');
    *digits = total;
    return at;
}

/* The quick way to read a cell or a JSON number. What it declines may still be a number. */
static inline bool vv_read_plain(const vv_value *value, const vv_spelling *spelling,
                                 vv_plain *out) {
    if (value->text.len - 1 > 20)
        return false;
    const char *end = value->text.data + value->text.len;
    *out = (vv_plain){.negative = value->text.data[0] == '-'};
    const char *first = value->text.data + out->negative;
    const char *at = vv_plain_digits(first, end, &out->digits);
    size_t whole = (size_t)(at - first);
    if (!whole || (*first == '0' && whole > 1))
        return false;
    if (at == end)
        return whole <= 19;
    vv_decimal_mark mark = value->kind == VV_V_CELL ? spelling->decimal_mark : VV_MARK_POINT;
    if (mark == VV_MARK_UNKNOWN || *at != (mark == VV_MARK_POINT ? '.' : ','))
        return false;
    out->scale = (unsigned)(end - ++at);
    return out->scale && whole + out->scale <= 19 && vv_plain_digits(at, end, &out->digits) == end;
}

static inline vv_int128 vv_plain_signed(const vv_plain *plain) {
    return plain->negative ? -(vv_int128)plain->digits : plain->digits;
}

/* Both arrays are indexed by VV_MARK_POINT and VV_MARK_COMMA. Where the mark is known or plays no
 * part, the number is `settled`, and in the first place. */
typedef struct {
    bool settled;
    bool valid[2];
    vv_number number[2];
} vv_number_readings;

/* Whether there is any. `kind` is that of the value: only a cell's mark may be a comma. */
bool vv_read_number(vv_str text, vv_value_kind kind, const vv_spelling *spelling,
                    vv_number_readings *out);

/* A type that somebody chose takes a double printed with more digits than it needs. An inferred
 * one takes only what it prints back. */
static inline vv_real_fit vv_real_tolerance(const vv_field *field) {
    return field->origin == VV_INFERRED ? VV_REAL_SHORTEST : VV_REAL_LONGER;
}

static inline bool vv_holds_integers(const vv_field *field) {
    return field->kind != VV_FLOAT && field->kind != VV_DOUBLE && !field->scale;
}

/* Both arrays are indexed by vv_date_place. Most spellings are valid and equal in both. */
typedef struct {
    vv_moment moment; /* but for its days */
    bool valid[2];
    int32_t days[2];
    bool short_year; /* it looks like a date, but neither order nor century can be known */
} vv_date_readings;

static inline size_t vv_date_place(vv_date_order order) {
    return order == VV_MONTH_FIRST;
}

/* Whether any reading is valid, or the year is short. */
bool vv_read_date(vv_str text, const vv_spelling *spelling, vv_date_readings *out);
/* 14:30, 14:30:05.25 or 2:30 PM. */
bool vv_read_time(vv_str text, vv_moment *out);

/* true and false in any case; if `loosely`, also t, f, yes, no, y, n, 1 and 0. */
bool vv_read_boolean(vv_str text, bool loosely, bool *out);

/* For messages: what follows a value that has two meanings. */
#define VV_DOUBT_MARK                                                                              \
    "could have a decimal mark or a thousands mark; say which with --decimal-mark point or "       \
    "--decimal-mark comma"
#define VV_DOUBT_ORDER                                                                             \
    "could be day-first or month-first; say which with --date-format, such as '%d/%m/%Y' or "      \
    "'%m/%d/%Y'"
#define VV_DOUBT_YEAR                                                                              \
    "has a two-digit year; say where it stands with --date-format, such as '%d/%m/%y' or "         \
    "'%m/%d/%y'"
