/* Order values as bytes, none of which is the start of another. Every number, date and time is
 * written as a decimal, so that the width and scale of its column play no part:
 *
 *   a byte for the sign and the place of the first digit; two more for a place far from the point;
 *   the digits in pairs, each byte twice its pair, plus one if more follow.
 *
 * A negative number has every bit of its opposite flipped. */
#include "batch/number.h"
#include "batch/row.h"
#include "batch/time.h"

enum {
    ZERO = 0x80,
    TINY = 0x81,
    NEAR = 0xb0, /* plus a place between -NEAR_PLACES and NEAR_PLACES */
    NEAR_PLACES = 40,
    HUGE_PLACE = 0xfc,
    INFINITE = 0xfd,
    NOT_A_NUMBER = 0xfe,
    FAR_BIAS = 0x8000,
};

static void add_positive(vv_buf *out, const vv_number *number) {
    int place = number->length + number->exponent;
    if (abs(place) <= NEAR_PLACES) {
        vv_buf_byte(out, NEAR + place);
    } else {
        vv_buf_byte(out, place < 0 ? TINY : HUGE_PLACE);
        vv_buf_byte(out, (place + FAR_BIAS) >> 8);
        vv_buf_byte(out, (place + FAR_BIAS) & 0xff);
    }
    char room[VV_MAX_DIGITS + 1];
    char *end = room + VV_MAX_DIGITS;
    *end = '0';
    for (const char *at = vv_digits_before(end, number->digits); at < end; at += 2)
        vv_buf_byte(out, ((at[0] - '0') * 10 + (at[1] - '0')) * 2 + (end - at > 2));
}

static void add_number(vv_buf *out, vv_number number) {
    if (!number.length) {
        vv_buf_byte(out, ZERO);
        return;
    }
    size_t start = out->len;
    add_positive(out, &number);
    for (size_t i = start; number.negative && i < out->len; i++)
        out->data[i] = (char)~out->data[i];
}

static void add_real(vv_buf *out, double real) {
    if (isfinite(real))
        add_number(out, vv_number_of_real(real, false));
    else
        vv_buf_byte(out, isnan(real) ? NOT_A_NUMBER : real > 0 ? INFINITE : 0xff - INFINITE);
}

/* Ends with 0 0; a zero byte within is 0 1. */
static void add_bytes(vv_buf *out, vv_str bytes) {
    for (size_t i = 0; i < bytes.len; i++) {
        vv_buf_byte(out, bytes.data[i]);
        if (!bytes.data[i])
            vv_buf_byte(out, 1);
    }
    vv_buf_add(out, "\0", 2);
}

void vv_order_add(vv_buf *out, vv_str packed) {
    static const vv_field any_scalar = {0};
    bool nested = packed.len && packed.data[0] >= VV_TAG_LIST;
    vv_value value = nested ? (vv_value){.kind = VV_V_BINARY, .text = packed}
                            : vv_unpack(packed, &any_scalar, NULL);
    switch (value.kind) {
    case VV_V_BOOLEAN:
        add_number(out, vv_number_of_exact(value.boolean, 0));
        break;
    case VV_V_EXACT:
        add_number(out, vv_number_of_exact(value.exact, value.scale));
        break;
    case VV_V_DOUBLE:
        add_real(out, value.real);
        break;
    case VV_V_DATE:
        add_number(out, vv_number_of_exact((vv_int128)value.integer * VV_DAY_MICROS, 0));
        break;
    case VV_V_TIME:
    case VV_V_TIMESTAMP:
    case VV_V_TIMESTAMPTZ:
        add_number(out, vv_number_of_exact(value.integer, 0));
        break;
    case VV_V_STRING:
    case VV_V_BINARY:
        add_bytes(out, value.text);
        break;
    default:
        break;
    }
}
