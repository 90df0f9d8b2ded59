#include "batch/number.h"

#include "batch/cursor.h"
#include "batch/spelling.h"

/* Far past any double, and far from overflow when a record's length is added to it. */
enum { LARGEST_EXPONENT = 100000000 };

const uint64_t vv_small_powers_of_ten[20] = {1,
                                             10,
                                             100,
                                             1000,
                                             10000,
                                             100000,
                                             1000000,
                                             10000000,
                                             100000000,
                                             1000000000,
                                             10000000000,
                                             100000000000,
                                             1000000000000,
                                             10000000000000,
                                             100000000000000,
                                             1000000000000000,
                                             10000000000000000,
                                             100000000000000000,
                                             1000000000000000000,
                                             10000000000000000000U};

/* Takes a run of digits, and returns its length. Zeros wait in `exponent` for a later digit. */
static size_t take_digits(vv_str *text, vv_number *number) {
    vv_number n = *number;
    size_t count = 0;
    for (; count < text->len && vv_is_digit(text->data[count]); count++) {
        unsigned digit = (unsigned)(text->data[count] - '0');
        if (!digit) {
            n.exponent += n.length > 0;
            continue;
        }
        n.length += n.exponent + 1;
        if (n.length <= VV_MAX_PRECISION)
            n.digits = n.digits * vv_power_of_ten((unsigned)n.exponent + 1) + digit;
        n.exponent = 0;
    }
    *number = n;
    vv_skip(text, count);
    return count;
}

static const char *thousands_mark(vv_str text, char mark) {
    static const char *const marks[] = {".", ",", " ", "'", "\u00a0", "\u202f", "\u2019"};
    for (size_t i = 0; i < VV_COUNT(marks); i++) {
        if (marks[i][0] != mark && vv_eat_word(&text, marks[i]))
            return marks[i];
    }
    return NULL;
}

static bool is_ip_address(vv_str text) {
    for (int part = 0; part < 4; part++) {
        int value = 0;
        if ((part && !vv_eat(&text, '.')) || !vv_eat_digits(&text, 1, 3, &value) || value > 255)
            return false;
    }
    return true;
}

/* Takes the groups that follow the first. */
static bool take_groups(vv_str *text, char mark, vv_number *number) {
    const char *between = thousands_mark(*text, mark);
    if (!between)
        return true;
    number->looks |= VV_LOOKS_GROUPED | (between[0] == ' ' ? VV_LOOKS_CODE : 0);
    while (vv_eat_word(text, between)) {
        if (take_digits(text, number) != 3)
            return false;
    }
    return true;
}

static bool take_exponent(vv_str *text, vv_number *number) {
    bool negative = vv_eat(text, '-');
    bool has_sign = negative || vv_eat(text, '+');
    int exponent = 0;
    if (!vv_eat_digits(text, 1, 9, &exponent))
        return false;
    exponent = VV_MIN(exponent, LARGEST_EXPONENT);
    number->exponent += negative ? -exponent : exponent;
    number->looks |= VV_LOOKS_EXPONENT | (has_sign ? 0 : VV_LOOKS_CODE);
    return true;
}

bool vv_number_parse(vv_str text, char mark, bool thousands, vv_number *out) {
    *out = (vv_number){.negative = vv_eat(&text, '-')};
    if (!out->negative && vv_eat(&text, '+'))
        out->looks |= VV_LOOKS_PADDED;
    vv_str start = text;
    size_t whole = take_digits(&text, out);
    bool zero_first = whole && start.data[0] == '0';
    if (zero_first && whole > 1)
        out->looks |= VV_LOOKS_PADDED;
    if (thousands && text.len && whole && whole <= 3 && !zero_first) {
        if (!take_groups(&text, mark, out))
            return false;
        out->looks |= is_ip_address(start) ? VV_LOOKS_CODE : 0;
    }
    if (vv_eat(&text, mark)) {
        out->shown = (int32_t)take_digits(&text, out);
        out->exponent -= out->shown;
        out->looks |= out->shown ? VV_LOOKS_FRACTION : VV_LOOKS_PADDED;
    }
    if (!whole && !out->shown)
        return false;
    if ((vv_eat(&text, 'e') || vv_eat(&text, 'E')) && !take_exponent(&text, out))
        return false;
    if (out->shown)
        out->looks &= (uint8_t)~VV_LOOKS_CODE;
    if (!out->length)
        out->exponent = 0;
    return !text.len;
}

static int32_t count_digits(vv_uint128 digits) {
    uint64_t high = (uint64_t)(digits >> 64);
    int bits = high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)digits | 1);
    unsigned fewest = (unsigned)bits * 1233 >> 12; /* times log10(2) */
    return (int32_t)fewest + (digits >= vv_power_of_ten(fewest));
}

static vv_uint128 magnitude(vv_int128 value) {
    return value < 0 ? -(vv_uint128)value : (vv_uint128)value;
}

vv_number vv_number_of_exact(vv_int128 digits, unsigned scale) {
    vv_number n = {.digits = magnitude(digits),
                   .exponent = digits ? -(int32_t)scale : 0,
                   .shown = (int32_t)scale,
                   .negative = digits < 0,
                   .looks = scale ? VV_LOOKS_FRACTION : 0};
    for (; n.digits >> 64 && n.digits % 10 == 0; n.exponent++)
        n.digits /= 10;
    if (n.digits && !(n.digits >> 64)) {
        uint64_t narrow = (uint64_t)n.digits; /* which divides far faster */
        for (; narrow % 10 == 0; n.exponent++)
            narrow /= 10;
        n.digits = narrow;
    }
    n.length = count_digits(n.digits);
    return n;
}

bool vv_number_to_exact(const vv_number *number, unsigned scale, vv_int128 *out) {
    int32_t zeros = number->exponent + (int32_t)scale;
    if (zeros < 0 || number->length + zeros > VV_MAX_PRECISION)
        return false;
    vv_int128 scaled = (vv_int128)(number->digits * vv_power_of_ten((unsigned)zeros));
    *out = number->negative ? -scaled : scaled;
    return true;
}

bool vv_int64_parse(vv_str text, int64_t *out) {
    enum { SAFE_DIGITS = 18 };
    uint64_t digits = 0;
    if (text.len && text.len <= SAFE_DIGITS &&
        vv_plain_digits(text.data, text.data + text.len, &digits) == text.data + text.len) {
        *out = (int64_t)digits;
        return true;
    }
    vv_number number;
    vv_int128 exact = 0;
    if (!vv_number_parse(text, '.', false, &number) || !vv_number_to_exact(&number, 0, &exact))
        return false;
    *out = (int64_t)exact;
    return *out == exact;
}

char *vv_digits_before(char *end, vv_uint128 digits) {
    for (; digits >> 64; digits /= 10)
        *--end = (char)('0' + (int)(digits % 10));
    uint64_t narrow = (uint64_t)digits;
    do {
        *--end = (char)('0' + narrow % 10);
        narrow /= 10;
    } while (narrow);
    return end;
}

void vv_exact_add(vv_buf *out, vv_int128 digits, unsigned scale) {
    char room[VV_MAX_DIGITS];
    const char *first = vv_digits_before(room + sizeof room, magnitude(digits));
    size_t len = (size_t)(room + sizeof room - first);
    size_t whole = len > scale ? len - scale : 0;
    if (digits < 0)
        vv_buf_byte(out, '-');
    vv_buf_add(out, whole ? first : "0", whole ? whole : 1);
    if (scale)
        vv_buf_byte(out, '.');
    for (size_t i = len; i < scale; i++)
        vv_buf_byte(out, '0');
    vv_buf_add(out, first + whole, len - whole);
}
