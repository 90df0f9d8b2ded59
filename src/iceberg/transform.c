#include "iceberg/transform.h"

#include "batch/cursor.h"
#include "batch/number.h"
#include "batch/row.h"
#include "batch/time.h"
#include "util/text.h"

enum { EPOCH_YEAR = 1970 };
#define HOUR_MICROS (3600 * VV_SECOND_MICROS)

const char *const vv_transform_words[VV_BY_VOID + 1] = {"identity", "year",   "month",    "day",
                                                        "hour",     "bucket", "truncate", "void"};

static bool parse_width(vv_str text, int32_t *out) {
    int64_t width = 0;
    if (!vv_eat(&text, '[') || !text.len || text.data[--text.len] != ']' ||
        !vv_int64_parse(text, &width) || width < 1 || width > INT32_MAX)
        return false;
    *out = (int32_t)width;
    return true;
}

bool vv_transform_parse(const char *text, vv_transform *out) {
    for (vv_transform_kind kind = VV_BY_IDENTITY; kind <= VV_BY_VOID; kind++) {
        vv_str rest = vv_str_of(text);
        *out = (vv_transform){kind};
        if (vv_eat_word(&rest, vv_transform_words[kind]))
            return vv_transform_has_width(kind) ? parse_width(rest, &out->width) : !rest.len;
    }
    return false;
}

const char *vv_transform_text(vv_transform transform, vv_arena *arena) {
    const char *word = vv_transform_words[transform.kind];
    return transform.width ? vv_arena_printf(arena, "%s[%d]", word, transform.width) : word;
}

bool vv_transform_suits(vv_transform_kind kind, vv_kind source) {
    bool stamp = source == VV_TIMESTAMP || source == VV_TIMESTAMPTZ;
    bool cuts = source == VV_INT || source == VV_LONG || source == VV_DECIMAL ||
                source == VV_STRING || source == VV_BINARY;
    switch (kind) {
    case VV_BY_IDENTITY:
    case VV_BY_VOID:
        return !vv_kind_nested(source);
    case VV_BY_HOUR:
        return stamp;
    case VV_BY_BUCKET:
        return cuts || stamp || source == VV_DATE || source == VV_TIME;
    case VV_BY_TRUNCATE:
        return cuts;
    default:
        return stamp || source == VV_DATE;
    }
}

vv_kind vv_transform_result(vv_transform_kind kind) {
    if (kind == VV_BY_DAY)
        return VV_DATE;
    return kind == VV_BY_BUCKET || vv_transform_is_of_time(kind) ? VV_INT : 0;
}

static uint32_t rotate(uint32_t word, unsigned bits) {
    return word << bits | word >> (32 - bits);
}

static uint32_t scramble(const char *bytes, size_t len) {
    uint32_t word = 0;
    memcpy(&word, bytes, len);
    return rotate(word * 0xcc9e2d51U, 15) * 0x1b873593U;
}

/* MurmurHash3 for x86, of 32 bits, with a seed of 0. */
static int32_t murmur3(const void *data, size_t len) {
    const char *bytes = data;
    uint32_t hash = 0;
    size_t at = 0;
    for (; len - at >= 4; at += 4)
        hash = rotate(hash ^ scramble(bytes + at, 4), 13) * 5 + 0xe6546b64U;
    if (at < len)
        hash ^= scramble(bytes + at, len - at);
    hash ^= (uint32_t)len;
    hash = (hash ^ hash >> 16) * 0x85ebca6bU;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
    return (int32_t)(hash ^ hash >> 16);
}

int32_t vv_bucket_hash(const vv_field *source, const vv_value *value) {
    if (source->kind == VV_STRING || source->kind == VV_BINARY)
        return murmur3(value->text.data, value->text.len);
    if (source->kind == VV_DECIMAL) {
        char bytes[sizeof value->exact];
        size_t len = vv_signed_bytes(value->exact);
        vv_big_endian(bytes, value->exact, len);
        return murmur3(bytes, len);
    }
    int64_t whole = value->kind == VV_V_EXACT ? (int64_t)value->exact : value->integer;
    return murmur3(&whole, sizeof whole);
}

static int64_t divide_down(int64_t value, int64_t unit) {
    return value / unit - (value % unit < 0);
}

static bool put_period(vv_transform_kind kind, const vv_value *value, vv_buf *out) {
    if (kind == VV_BY_HOUR) {
        int64_t hours = divide_down(value->integer, HOUR_MICROS);
        vv_put_exact64(out, hours, 0);
        return hours == (int32_t)hours;
    }
    int32_t days =
        (int32_t)divide_down(value->integer, value->kind == VV_V_DATE ? 1 : VV_DAY_MICROS);
    if (kind == VV_BY_DAY) {
        vv_put_date(out, days);
        return true;
    }
    vv_civil civil = vv_civil_of_days(days);
    int64_t years = civil.year - EPOCH_YEAR;
    vv_put_exact64(out, kind == VV_BY_YEAR ? years : years * 12 + civil.month - 1, 0);
    return true;
}

static vv_int128 least_of(const vv_field *type) {
    if (type->kind == VV_DECIMAL)
        return 1 - (vv_int128)vv_power_of_ten(type->precision);
    return type->kind == VV_INT ? INT32_MIN : INT64_MIN;
}

static bool put_truncated(int32_t width, const vv_field *source, const vv_value *value,
                          vv_buf *out) {
    if (source->kind == VV_BINARY) {
        vv_put_bytes(out, VV_TAG_BINARY,
                     (vv_str){value->text.data, VV_MIN(value->text.len, (size_t)width)});
    } else if (source->kind == VV_STRING) {
        vv_str rest = value->text;
        for (int32_t taken = 0; taken < width && rest.len; taken++)
            vv_utf8_next(&rest);
        vv_put_bytes(out, VV_TAG_STRING, (vv_str){value->text.data, value->text.len - rest.len});
    } else {
        vv_int128 over = value->exact % width;
        vv_int128 digits = value->exact - (over < 0 ? over + width : over);
        vv_put_exact(out, digits, value->scale);
        return digits >= least_of(source);
    }
    return true;
}

bool vv_transform_apply(vv_transform transform, const vv_field *source, vv_str packed,
                        vv_buf *out) {
    if (transform.kind == VV_BY_IDENTITY) {
        vv_buf_add(out, packed.data, packed.len);
        return true;
    }
    vv_value value = vv_unpack(packed, source, NULL);
    if (transform.kind == VV_BY_TRUNCATE)
        return put_truncated(transform.width, source, &value, out);
    if (transform.kind != VV_BY_BUCKET)
        return put_period(transform.kind, &value, out);
    vv_put_exact64(out, (vv_bucket_hash(source, &value) & INT32_MAX) % transform.width, 0);
    return true;
}
