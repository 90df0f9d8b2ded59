#include "batch/time.h"

#include "batch/cursor.h"
#include "batch/number.h"

/* Called for every cell of a load. With its parts inlined, the text stays in registers. */
#define HOT __attribute__((flatten))

/* The arithmetic starts years in March, which puts the leap day last, and counts from a year so
 * early that nothing is negative. The calendar repeats every 400 years. */
enum { CYCLE_DAYS = 146097, CYCLES_BEFORE_ZERO = 6000000, ZERO_TO_1970 = 719468 };
static const int64_t years_before_zero = (int64_t)CYCLES_BEFORE_ZERO * 400;
static const int64_t days_before_1970 = (int64_t)CYCLES_BEFORE_ZERO * CYCLE_DAYS + ZERO_TO_1970;
static const uint16_t month_starts[] = {0, 31, 61, 92, 122, 153, 184, 214, 245, 275, 306, 337, 366};

static uint64_t year_start(uint64_t year) {
    return year * 365 + year / 4 - year / 100 + year / 400;
}

bool vv_civil_to_days(vv_civil civil, int32_t *days) {
    if (civil.month < 1 || civil.month > 12 || civil.day < 1)
        return false;
    bool early = civil.month < 3;
    int month = early ? civil.month + 9 : civil.month - 3;
    uint64_t year = (uint64_t)(civil.year + years_before_zero - early);
    int of_year = month_starts[month] + civil.day - 1;
    if (of_year >= month_starts[month + 1] ||
        (of_year == 365 && year_start(year + 1) - year_start(year) == 365))
        return false;
    int64_t count = (int64_t)year_start(year) + of_year - days_before_1970;
    *days = (int32_t)count;
    return *days == count;
}

vv_civil vv_civil_of_days(int32_t days) {
    uint64_t count = (uint64_t)(days + days_before_1970);
    uint64_t year = count * 400 / CYCLE_DAYS + 1;
    while (year_start(year) > count)
        year--;
    int of_year = (int)(count - year_start(year));
    int month = of_year / 31;
    month += of_year >= month_starts[month + 1];
    bool early = month >= 10;
    return (vv_civil){(int32_t)((int64_t)year - years_before_zero + early),
                      early ? month - 9 : month + 3, of_year - month_starts[month] + 1};
}

/* The value of two digits, or a number over 99. */
static unsigned pair(const char *at) {
    unsigned tens = (unsigned)(unsigned char)at[0] - '0';
    unsigned ones = (unsigned)(unsigned char)at[1] - '0';
    return tens > 9 || ones > 9 ? 100 : tens * 10 + ones;
}

static bool eat_year(vv_str *text, int32_t *year) {
    if (text->len >= 4 && pair(text->data) < 100 && pair(text->data + 2) < 100) {
        *year = (int32_t)(pair(text->data) * 100 + pair(text->data + 2));
        vv_skip(text, 4);
        return true;
    }
    bool negative = vv_eat(text, '-');
    if (!(negative || vv_eat(text, '+')) || !vv_eat_digits(text, 4, 7, year))
        return false;
    *year = negative ? -*year : *year;
    return true;
}

static bool eat_date(vv_str *text, int32_t *days) {
    vv_civil civil = {0};
    if (!eat_year(text, &civil.year) || text->len < 6 || text->data[0] != '-' ||
        text->data[3] != '-')
        return false;
    civil.month = (int)pair(text->data + 1);
    civil.day = (int)pair(text->data + 4);
    vv_skip(text, 6);
    return vv_civil_to_days(civil, days);
}

bool vv_eat_fraction(vv_str *text, vv_moment *moment) {
    static const int unit[] = {0, 100000, 10000, 1000, 100, 10, 1};
    size_t before = text->len;
    int value = 0;
    if (!vv_eat_digits(text, 1, 6, &value))
        return false;
    moment->micros += value * unit[before - text->len];
    while (vv_eat_digits(text, 1, 1, &value))
        moment->finer |= value != 0;
    return true;
}

/* A colon and two digits below 60. */
static bool eat_sixtieths(vv_str *text, int *out) {
    if (text->len < 3 || text->data[0] != ':' || pair(text->data + 1) > 59)
        return false;
    *out = (int)pair(text->data + 1);
    vv_skip(text, 3);
    return true;
}

bool vv_eat_clock(vv_str *text, vv_moment *moment) {
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!vv_eat_digits(text, 1, 2, &hour) || hour > 23 || !eat_sixtieths(text, &minute))
        return false;
    bool has_seconds = eat_sixtieths(text, &second);
    moment->timed = true;
    moment->micros = ((hour * 60 + minute) * 60 + second) * VV_SECOND_MICROS;
    if (has_seconds && (vv_eat(text, '.') || vv_eat(text, ',')))
        return vv_eat_fraction(text, moment);
    return true;
}

bool vv_eat_zone(vv_str *text, vv_moment *moment) {
    moment->zoned = true;
    vv_eat(text, ' ');
    if (vv_eat_word(text, "z") || vv_eat_word(text, "utc") || vv_eat_word(text, "gmt"))
        return true;
    int hours = 0;
    int minutes = 0;
    int seconds = 0;
    bool behind = vv_eat(text, '-');
    if (!(behind || vv_eat(text, '+')) || !vv_eat_digits(text, 2, 2, &hours))
        return false;
    if (eat_sixtieths(text, &minutes))
        eat_sixtieths(text, &seconds);
    else
        vv_eat_digits(text, 2, 2, &minutes);
    moment->offset = ((hours * 60 + minutes) * 60 + seconds) * (behind ? -1 : 1);
    return hours <= 23 && minutes <= 59;
}

HOT bool vv_moment_parse(vv_str text, vv_moment *out) {
    *out = (vv_moment){0};
    if (!eat_date(&text, &out->days))
        return false;
    if (!text.len)
        return true;
    if (!(vv_eat(&text, ' ') || vv_eat_word(&text, "t")) || !vv_eat_clock(&text, out))
        return false;
    return !text.len || (vv_eat_zone(&text, out) && !text.len);
}

vv_moment vv_moment_of_micros(int64_t micros) {
    int64_t rest = micros % VV_DAY_MICROS;
    return (vv_moment){.days = (int32_t)(micros / VV_DAY_MICROS - (rest < 0)),
                       .micros = rest < 0 ? rest + VV_DAY_MICROS : rest,
                       .timed = true};
}

bool vv_moment_to_micros(const vv_moment *moment, int64_t *micros) {
    vv_int128 total = (vv_int128)moment->days * VV_DAY_MICROS +
                      (moment->micros - moment->offset * VV_SECOND_MICROS);
    *micros = (int64_t)total;
    return *micros == total && !moment->finer;
}

HOT bool vv_timestamp_parse(vv_str text, int64_t *micros, bool *zoned) {
    vv_moment moment;
    if (!vv_moment_parse(text, &moment) || !vv_moment_to_micros(&moment, micros))
        return false;
    if (zoned)
        *zoned = moment.zoned;
    return true;
}

HOT bool vv_date_parse(vv_str text, int32_t *days) {
    return eat_date(&text, days) && !text.len;
}

bool vv_time_parse(vv_str text, int64_t *micros) {
    vv_moment moment = {0};
    bool read = vv_eat_clock(&text, &moment);
    *micros = moment.micros;
    return read && !text.len && !moment.finer;
}

/* `before` is left out if it is 0. */
static void add_padded(vv_buf *out, char before, int64_t value, int width) {
    char room[VV_MAX_DIGITS];
    char *end = room + sizeof room;
    char *first = vv_digits_before(end, (uint64_t)value);
    while (end - first < width)
        *--first = '0';
    if (before)
        *--first = before;
    vv_buf_add(out, first, (size_t)(end - first));
}

void vv_date_add(vv_buf *out, int32_t days) {
    vv_civil civil = vv_civil_of_days(days);
    add_padded(out, civil.year < 0 ? '-' : civil.year > 9999 ? '+' : 0, abs(civil.year), 4);
    add_padded(out, '-', civil.month, 2);
    add_padded(out, '-', civil.day, 2);
}

void vv_time_add(vv_buf *out, int64_t micros) {
    int64_t seconds = micros / VV_SECOND_MICROS;
    int64_t fraction = micros % VV_SECOND_MICROS;
    add_padded(out, 0, seconds / 3600, 2);
    add_padded(out, ':', seconds / 60 % 60, 2);
    add_padded(out, ':', seconds % 60, 2);
    if (fraction % 1000)
        add_padded(out, '.', fraction, 6);
    else if (fraction)
        add_padded(out, '.', fraction / 1000, 3);
}

void vv_timestamp_add(vv_buf *out, int64_t micros, bool zoned) {
    vv_moment moment = vv_moment_of_micros(micros);
    vv_date_add(out, moment.days);
    vv_buf_byte(out, 'T');
    vv_time_add(out, moment.micros);
    if (zoned)
        vv_buf_byte(out, 'Z');
}
