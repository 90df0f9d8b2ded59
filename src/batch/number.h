/* Numbers between text, exact integers and floating point. Nothing is rounded unseen, and the
 * locale changes nothing. A float or double stands for the shortest decimal that reads as it. */
#pragma once

#include "batch/value.h"

/* How a number was written. */
enum {
    VV_LOOKS_FRACTION = 1, /* 1.5, 1.0, .5 */
    VV_LOOKS_EXPONENT = 2, /* 1e3, 1.5e-3 */
    VV_LOOKS_GROUPED = 4,  /* 1,000 */
    VV_LOOKS_PADDED = 8,   /* 007, +7, 7.: as a number it would lose a character */
    VV_LOOKS_CODE = 16,    /* 12E3, 555 123 456, 192.168.100.200: as often a code as a number */
};

/* `digits` times ten to the `exponent`. */
typedef struct {
    vv_uint128 digits; /* ends in no zero; meaningless if `length` is over VV_MAX_PRECISION */
    int32_t exponent;
    int32_t length; /* of `digits`; 0 for zero */
    int32_t shown;  /* how many digits were written after the mark */
    bool negative;
    uint8_t looks;
} vv_number;

extern const uint64_t vv_small_powers_of_ten[20];

/* Up to VV_MAX_PRECISION. */
static inline vv_uint128 vv_power_of_ten(unsigned exponent) {
    const uint64_t *powers = vv_small_powers_of_ten;
    return exponent < 20 ? powers[exponent] : (vv_uint128)powers[19] * powers[exponent - 19];
}

/* `mark` is '.' or ','. With `thousands`, the other one, a space or an apostrophe may part groups
 * of three digits. */
VV_MUST_USE bool vv_number_parse(vv_str text, char mark, bool thousands, vv_number *out);
vv_number vv_number_of_exact(vv_int128 digits, unsigned scale);
/* `real` is finite; with `single` it holds a 32-bit float. */
vv_number vv_number_of_real(double real, bool single);

/* How many digits it needs before the point, and after it. */
static inline int32_t vv_number_whole(const vv_number *number) {
    return VV_MAX(number->length + number->exponent, 0);
}

static inline int32_t vv_number_scale(const vv_number *number) {
    return VV_MAX(-number->exponent, 0);
}

/* The number times ten to the `scale`, if that is an integer of at most 38 digits. */
VV_MUST_USE bool vv_number_to_exact(const vv_number *number, unsigned scale, vv_int128 *out);

/* From best to worst. */
typedef enum {
    VV_REAL_SHORTEST, /* the result prints as the number */
    VV_REAL_LONGER,   /* it does when printed to as many digits, as with 0.10000000000000001 */
    VV_REAL_ROUNDED,
} vv_real_fit;

/* The nearest double, or float if `single`. A number of over 38 digits gives NaN. */
vv_real_fit vv_number_to_real(const vv_number *number, bool single, double *out);
/* Whether a 32-bit float has the same value. */
bool vv_real_is_float(double real);
/* Reads NaN, Inf and Infinity, in any case and with any sign. */
VV_MUST_USE bool vv_real_parse_special(vv_str text, double *out);

/* Text with a decimal point whose value is an integer that `out` holds: 42, 042, 42.0, 4.2e1. */
VV_MUST_USE bool vv_int64_parse(vv_str text, int64_t *out);

enum { VV_MAX_DIGITS = 39 };
/* Writes the digits so that they end just before `end`, and returns their start. */
char *vv_digits_before(char *end, vv_uint128 digits);
/* Appends `digits` / 10^`scale` with `scale` digits after the point. */
void vv_exact_add(vv_buf *out, vv_int128 digits, unsigned scale);
/* Appends the shortest spelling: 0.1, 2.0, 1e+300, NaN, -Infinity. */
void vv_real_add(vv_buf *out, double real, bool single);
