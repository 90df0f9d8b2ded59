#include "batch/spelling.h"

#include "batch/date_format.h"

bool vv_read_number(vv_str text, vv_value_kind kind, const vv_spelling *spelling,
                    vv_number_readings *out) {
    bool cell = kind == VV_V_CELL;
    vv_decimal_mark mark = cell ? spelling->decimal_mark : VV_MARK_POINT;
    bool thousands = cell && (spelling->thousands || mark != VV_MARK_POINT);
    out->settled = mark != VV_MARK_UNKNOWN || !text.len ||
                   (!memchr(text.data, '.', text.len) && !memchr(text.data, ',', text.len));
    out->valid[0] =
        vv_number_parse(text, mark == VV_MARK_COMMA ? ',' : '.', thousands, &out->number[0]);
    out->valid[1] = !out->settled && vv_number_parse(text, ',', true, &out->number[1]);
    return out->valid[0] || out->valid[1];
}

bool vv_read_boolean(vv_str text, bool loosely, bool *out) {
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
    for (size_t i = 0; i < (loosely ? VV_COUNT(words) : 2); i++) {
        if (vv_is_word(text, words[i])) {
            *out = i % 2;
            return true;
        }
    }
    return false;
}

static bool eat_time(vv_str *text, vv_moment *moment) {
    if (!vv_eat_clock(text, moment))
        return false;
    vv_str ahead = *text;
    (void)(vv_eat(&ahead, ' ') || vv_eat_word(&ahead, "\u202f"));
    bool afternoon = false;
    if (!vv_eat_half_day(&ahead, &afternoon))
        return true;
    *text = ahead;
    return vv_set_half_day(moment, afternoon);
}

bool vv_read_time(vv_str text, vv_moment *out) {
    *out = (vv_moment){0};
    return eat_time(&text, out) && !text.len;
}

/* What follows a date: nothing, or a time and perhaps a zone. */
static bool read_tail(vv_str text, vv_moment *moment) {
    if (!text.len)
        return true;
    if (moment->timed || !(vv_eat(&text, ' ') || vv_eat_word(&text, ", ") || vv_eat(&text, 'T')))
        return false;
    return eat_time(&text, moment) && (!text.len || (vv_eat_zone(&text, moment) && !text.len));
}

/* One of a date's three parts. A month's name has no digits. */
typedef struct {
    int value;
    size_t digits;
} part;

static bool eat_part(vv_str *text, part *out) {
    size_t before = text->len;
    bool numeric = vv_eat_digits(text, 1, 4, &out->value);
    out->digits = before - text->len;
    return numeric ? out->digits != 3 : vv_eat_month(text, &out->value);
}

/* Returns the character between the parts, or 0 if there are not three. */
static char eat_parts(vv_str *text, part parts[3]) {
    if (!eat_part(text, &parts[0]) || !text->len)
        return 0;
    char between = text->data[0];
    vv_skip(text, 1);
    if ((between != '/' && between != '-' && between != '.' && between != ' ') ||
        !eat_part(text, &parts[1]))
        return 0;
    if (between == ' ') {
        if (parts[0].digits && parts[1].digits)
            return 0;
        vv_eat(text, ',');
    }
    return (char)(vv_eat(text, between) && eat_part(text, &parts[2]) ? between : 0);
}

/* Keeps part numbers such as 10-12-4711 out; the two extremes are what databases use for "none". */
static bool is_likely_year(part year) {
    return year.digits == 4 &&
           ((year.value >= 1500 && year.value < 3000) || year.value == 1 || year.value == 9999);
}

static void try_reading(vv_date_readings *out, size_t place, int year, part month, part day) {
    out->valid[place] =
        day.digits && day.digits <= 2 && month.digits <= 2 &&
        vv_civil_to_days((vv_civil){year, month.value, day.value}, &out->days[place]);
}

static void agree(vv_date_readings *out, size_t with) {
    out->valid[!with] = out->valid[with];
    out->days[!with] = out->days[with];
}

/* 25/04/2025, 4-25-2025, 2025.04.25, 25 Apr 2025, April 25, 2025 and the like. Dots and dashes
 * also part version numbers, so with them short parts prove less. */
static bool read_parts(vv_str text, vv_date_readings *out) {
    part parts[3];
    char between = eat_parts(&text, parts);
    if (!between || !read_tail(text, &out->moment))
        return false;
    if (is_likely_year(parts[0])) {
        if (between != '.' || parts[1].digits + parts[2].digits == 4)
            try_reading(out, 0, parts[0].value, parts[1], parts[2]);
        agree(out, 0);
        return out->valid[0];
    }
    bool named = !parts[0].digits || !parts[1].digits;
    bool short_year =
        parts[2].digits == 2 && (between == '/' || named || parts[0].digits + parts[1].digits == 4);
    if (!short_year && !is_likely_year(parts[2]))
        return false;
    try_reading(out, 0, parts[2].value, parts[1], parts[0]);
    try_reading(out, 1, parts[2].value, parts[0], parts[1]);
    if (named)
        agree(out, out->valid[1]);
    if (short_year)
        *out = (vv_date_readings){.short_year = out->valid[0] || out->valid[1]};
    return out->valid[0] || out->valid[1] || out->short_year;
}

static bool read_one_way(vv_date_readings *out) {
    out->valid[0] = true;
    out->days[0] = out->moment.days;
    agree(out, 0);
    return true;
}

/* Spares most text the full reading: a date ends in a digit, AM, PM, Z, UTC or GMT. */
static bool could_be_date(vv_str text) {
    if (text.len < 6)
        return false;
    char last = vv_ascii_lower(text.data[text.len - 1]);
    return vv_is_digit(last) || last == 'm' || last == 'z' || last == 'c' || last == 't';
}

static bool read_unformatted(vv_str text, vv_date_order order, vv_date_readings *out) {
    if (!could_be_date(text))
        return false;
    *out = (vv_date_readings){0};
    if (vv_moment_parse(text, &out->moment))
        return read_one_way(out);
    out->moment = (vv_moment){0};
    if (!read_parts(text, out))
        return false;
    if (order != VV_DATES_UNKNOWN)
        agree(out, vv_date_place(order));
    return out->valid[0] || out->valid[1] || out->short_year;
}

/* One format serves every column of a table, so the spellings that do not contradict it hold too.
 */
bool vv_read_date(vv_str text, const vv_spelling *spelling, vv_date_readings *out) {
    if (!spelling->date_format)
        return read_unformatted(text, spelling->date_order, out);
    *out = (vv_date_readings){0};
    vv_str rest = text;
    if (vv_eat_formatted(&rest, spelling->date_format, &out->moment) &&
        read_tail(rest, &out->moment))
        return read_one_way(out);
    vv_format_order shape = vv_date_format_order(spelling->date_format);
    if (shape.year_first && shape.order == VV_DAY_FIRST)
        return false;
    bool telling = !shape.year_first && shape.order != VV_DATES_UNKNOWN;
    return read_unformatted(text, telling ? shape.order : spelling->date_order, out) &&
           !out->short_year;
}
