/* Iceberg's partition transforms. Readers skip files by them, so each is exactly the spec's. */
#pragma once

#include "batch/value.h"

typedef enum {
    VV_BY_IDENTITY,
    VV_BY_YEAR,
    VV_BY_MONTH,
    VV_BY_DAY,
    VV_BY_HOUR,
    VV_BY_BUCKET,
    VV_BY_TRUNCATE,
    VV_BY_VOID,
} vv_transform_kind;

typedef struct {
    vv_transform_kind kind;
    int32_t width; /* of a truncation, or the number of buckets; else 0 */
} vv_transform;

extern const char *const vv_transform_words[VV_BY_VOID + 1];

static inline bool vv_transform_has_width(vv_transform_kind kind) {
    return kind == VV_BY_BUCKET || kind == VV_BY_TRUNCATE;
}

static inline bool vv_transform_is_of_time(vv_transform_kind kind) {
    return kind >= VV_BY_YEAR && kind <= VV_BY_HOUR;
}

/* As a spec spells it: day, bucket[16]. */
VV_MUST_USE bool vv_transform_parse(const char *text, vv_transform *out);
const char *vv_transform_text(vv_transform transform, vv_arena *arena);

bool vv_transform_suits(vv_transform_kind kind, vv_kind source);
/* 0 where the result has the type of the source. */
vv_kind vv_transform_result(vv_transform_kind kind);
/* Appends the packed result for a packed value that is not NULL, of a column that the transform
 * suits; not for VV_BY_VOID. Fails where the result's type cannot hold it. */
VV_MUST_USE bool vv_transform_apply(vv_transform transform, const vv_field *source, vv_str packed,
                                    vv_buf *out);

/* The hash from which a bucket is taken. */
int32_t vv_bucket_hash(const vv_field *source, const vv_value *value);

/* The fewest bytes that hold `digits` in two's complement. */
static inline size_t vv_signed_bytes(vv_int128 digits) {
    size_t len = 1;
    for (digits = digits < 0 ? ~digits : digits; digits >= 0x80; digits >>= 8)
        len++;
    return len;
}

/* Writes the lowest `len` bytes. */
static inline void vv_big_endian(char *out, vv_int128 digits, size_t len) {
    while (len--)
        *out++ = (char)((vv_uint128)digits >> (8 * len));
}

static inline void vv_add_big_endian(vv_buf *out, vv_int128 digits, size_t len) {
    vv_big_endian(vv_buf_reserve(out, len), digits, len);
    out->len += len;
}
