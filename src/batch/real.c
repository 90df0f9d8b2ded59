/* Floating point to and from decimal. Numbers of everyday size are worked out exactly in 128 bits.
 * The others go to the C library, in forms where the locale's decimal mark plays no part. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "batch/cursor.h"
#include "batch/number.h"

static vv_uint128 power_of_five(int exponent) {
    return vv_power_of_ten((unsigned)exponent) >> exponent;
}

/* `digits` / 10^`scale`, from 63 bits or more of the quotient. The last bit records a remainder,
 * so that the one rounding goes the right way. */
static double divide(uint64_t digits, int scale, bool single) {
    uint64_t divisor = (uint64_t)power_of_five(scale);
    int shift = 63 + __builtin_clzll(digits) - __builtin_clzll(divisor);
    vv_uint128 dividend = (vv_uint128)digits << shift;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    quotient |= (vv_uint128)quotient * divisor != dividend;
    return ldexp(single ? (double)(float)quotient : (double)quotient, -shift - scale);
}

static double nearest(vv_uint128 digits, int exponent, bool single) {
    if (!digits)
        return 0;
    for (; exponent > 0 && digits <= UINT64_MAX / 10; exponent--)
        digits *= 10;
    if (!(digits >> 64) && exponent <= 0 && exponent >= -27)
        return divide((uint64_t)digits, -exponent, single);
    char text[VV_MAX_DIGITS + 16];
    (void)snprintf(text + VV_MAX_DIGITS, 16, "e%d", exponent);
    const char *first = vv_digits_before(text + VV_MAX_DIGITS, digits);
    return single ? (double)strtof(first, NULL) : strtod(first, NULL);
}

typedef struct {
    vv_uint128 digits;
    int exponent;
} decimal;

static decimal printed_to(double positive, int length) {
    char text[VV_MAX_DIGITS + 32];
    (void)snprintf(text, sizeof text, "%.*e", length - 1, positive);
    decimal result = {0};
    const char *at = text;
    for (; *at != 'e'; at++) {
        if (vv_is_digit(*at))
            result.digits = result.digits * 10 + (unsigned)(*at - '0');
    }
    result.exponent = (int)strtol(at + 1, NULL, 10) - (length - 1);
    return result;
}

static decimal shortest_by_trial(double positive, bool single) {
    bool subnormal = positive < (single ? FLT_MIN : DBL_MIN);
    for (int length = subnormal ? 1 : single ? FLT_DIG : DBL_DIG;; length++) {
        decimal tried = printed_to(positive, length);
        double back = nearest(tried.digits, tried.exponent, single);
        /* At a power of two the gap above is the wider, so the farther neighbour may be in it. */
        if (back < positive)
            back = nearest(++tried.digits, tried.exponent, single);
        if (back == positive)
            return tried;
    }
}

/* Scales the value to 18 or 19 digits, with the range of integers that read back as it, and drops
 * digits while the range holds a multiple of ten. Fails where 128 bits are too few. */
static bool shortest_exactly(double positive, bool single, decimal *out) {
    int bits = single ? FLT_MANT_DIG : DBL_MANT_DIG;
    int binary = 0;
    uint64_t mantissa = (uint64_t)(frexp(positive, &binary) * (double)((uint64_t)1 << bits));
    int scale = 17 - (((binary - 1) * 78913) >> 18); /* times log10(2), rounded down */
    int shift = 2 + bits - binary - scale;
    if (scale < 0 || scale > 31 || shift < 0)
        return false;
    vv_uint128 quarter = power_of_five(scale); /* of the gap to the next value up */
    vv_uint128 middle = 4 * quarter * mantissa;
    vv_uint128 below = mantissa & (mantissa - 1) ? 2 * quarter : quarter;
    unsigned open = mantissa & 1; /* a tie reads as the even neighbour */
    uint64_t low = (uint64_t)((middle - below + open - 1) >> shift) + 1;
    uint64_t high = (uint64_t)((middle + 2 * quarter - open) >> shift);
    uint64_t unit = 1;
    for (; (low + 9) / 10 <= high / 10; unit *= 10, scale--) {
        low = (low + 9) / 10;
        high /= 10;
    }
    uint64_t digits = (uint64_t)(middle >> shift) / unit;
    vv_uint128 halfway = (vv_uint128)(digits * unit + unit / 2) << shift;
    digits += middle > halfway || (middle == halfway && digits & 1);
    *out = (decimal){VV_MIN(VV_MAX(digits, low), high), -scale};
    return true;
}

vv_number vv_number_of_real(double real, bool single) {
    decimal shortest = {0};
    if (real != 0 && !shortest_exactly(fabs(real), single, &shortest))
        shortest = shortest_by_trial(fabs(real), single);
    vv_number number = vv_number_of_exact((vv_int128)shortest.digits, 0);
    number.exponent += shortest.exponent;
    number.negative = signbit(real);
    return number;
}

/* Whether `positive`, printed to as many digits as the number has, gives the number. For a float
 * and a short number, a double measures the distance well enough to tell, except near a tie. */
static bool prints_as(double positive, const vv_number *number, bool single) {
    if (single && number->length <= 12 && abs(number->exponent) <= 18) {
        double unit = (double)(uint64_t)vv_power_of_ten((unsigned)abs(number->exponent));
        double units = number->exponent < 0 ? positive * unit : positive / unit;
        double distance = fabs(units - (double)(uint64_t)number->digits);
        if (fabs(distance - 0.5) > 0.01)
            return distance < 0.5;
    }
    decimal printed = printed_to(positive, number->length);
    return printed.digits == number->digits && printed.exponent == number->exponent;
}

vv_real_fit vv_number_to_real(const vv_number *number, bool single, double *out) {
    *out = NAN;
    if (number->length > VV_MAX_PRECISION)
        return VV_REAL_ROUNDED;
    double positive = nearest(number->digits, number->exponent, single);
    *out = number->negative ? -positive : positive;
    if (isinf(positive) || (positive == 0 && number->length))
        return VV_REAL_ROUNDED;
    if (number->length <= (single ? FLT_DIG : DBL_DIG) && positive >= (single ? FLT_MIN : DBL_MIN))
        return VV_REAL_SHORTEST;
    vv_number shortest = vv_number_of_real(positive, single);
    if (shortest.digits == number->digits && shortest.exponent == number->exponent)
        return VV_REAL_SHORTEST;
    return prints_as(positive, number, single) ? VV_REAL_LONGER : VV_REAL_ROUNDED;
}

bool vv_real_is_float(double real) {
    return !isfinite(real) || (fabs(real) <= FLT_MAX && (double)(float)real == real);
}

bool vv_real_parse_special(vv_str text, double *out) {
    bool negative = vv_eat(&text, '-');
    if (!negative)
        vv_eat(&text, '+');
    bool infinite = vv_is_word(text, "inf") || vv_is_word(text, "infinity");
    *out = !infinite ? NAN : negative ? -INFINITY : INFINITY;
    return infinite || vv_is_word(text, "nan");
}

void vv_real_add(vv_buf *out, double real, bool single) {
    if (!isfinite(real)) {
        vv_buf_text(out, isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity");
        return;
    }
    vv_number number = vv_number_of_real(real, single);
    if (number.negative)
        vv_buf_byte(out, '-');
    int leading = number.length + number.exponent - 1;
    if (leading < -4 || leading > 15) {
        vv_exact_add(out, (vv_int128)number.digits, (unsigned)number.length - 1);
        vv_buf_printf(out, "e%+03d", leading);
        return;
    }
    int scale = VV_MAX(-number.exponent, 1);
    vv_uint128 digits = number.digits * vv_power_of_ten((unsigned)(number.exponent + scale));
    vv_exact_add(out, (vv_int128)digits, (unsigned)scale);
}
