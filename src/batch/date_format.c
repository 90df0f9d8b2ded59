#include "batch/date_format.h"

#include "batch/cursor.h"
#include "util/text.h"

static const int64_t hour_micros = 3600 * VV_SECOND_MICROS;

/* Each name is its first three letters, then the rest. */
typedef const char name[2][7];

static bool eat_name(vv_str *text, const name *names, int count, int *out) {
    if (text->len < 3 || !vv_is_letter(text->data[0]) || !vv_is_letter(text->data[1]))
        return false;
    for (int i = 0; i < count; i++) {
        if (vv_eat_word(text, names[i][0])) {
            vv_eat_word(text, names[i][1]);
            *out = i + 1;
            return true;
        }
    }
    return false;
}

bool vv_eat_month(vv_str *text, int *month) {
    static name names[] = {{"jan", "uary"},   {"feb", "ruary"}, {"mar", "ch"},    {"apr", "il"},
                           {"may", ""},       {"jun", "e"},     {"jul", "y"},     {"aug", "ust"},
                           {"sep", "tember"}, {"oct", "ober"},  {"nov", "ember"}, {"dec", "ember"}};
    if (!eat_name(text, names, 12, month))
        return false;
    if (*month == 9)
        vv_eat(text, 't');
    return true;
}

static bool eat_weekday(vv_str *text) {
    static name names[] = {{"mon", "day"}, {"tue", "sday"},  {"wed", "nesday"}, {"thu", "rsday"},
                           {"fri", "day"}, {"sat", "urday"}, {"sun", "day"}};
    return eat_name(text, names, 7, &(int){0});
}

bool vv_eat_half_day(vv_str *text, bool *afternoon) {
    *afternoon = vv_eat_word(text, "pm");
    return *afternoon || vv_eat_word(text, "am");
}

bool vv_set_half_day(vv_moment *moment, bool afternoon) {
    int64_t hour = moment->micros / hour_micros;
    moment->micros += ((afternoon ? 12 : 0) - (hour == 12 ? 12 : 0)) * hour_micros;
    return hour >= 1 && hour <= 12;
}

/* A format, with its shorthands written out as it is read. */
typedef struct {
    const char *at, *resume;
} walk;

typedef struct {
    bool directive;
    char letter; /* 0 at the end */
} step;

static step next_step(walk *w) {
    if (!*w->at && w->resume)
        *w = (walk){w->resume, NULL};
    if (*w->at != '%')
        return (step){false, (char)(*w->at ? *w->at++ : 0)};
    w->at += w->at[1] == '-' ? 2 : 1;
    char letter = (char)(*w->at ? *w->at++ : ' ');
    const char *longhand = letter == 'F'   ? "%Y-%m-%d"
                           : letter == 'D' ? "%m/%d/%y"
                           : letter == 'T' ? "%H:%M:%S"
                           : letter == 'R' ? "%H:%M"
                                           : NULL;
    if (!longhand)
        return (step){letter != '%', letter};
    *w = (walk){longhand, w->at};
    return next_step(w);
}

static bool is_one_of(step s, const char *letters) {
    return s.directive && strchr(letters, s.letter);
}

typedef struct {
    vv_civil civil;
    int hour, minute, second;
    bool half_day, afternoon;
    vv_moment moment;
} fields;

/* A `tight` number touches another, so only its full width tells where it ends. */
static bool eat_field(vv_str *text, char letter, bool tight, fields *f) {
    size_t fewest = tight ? 2 : 1;
    switch (letter) {
    case 'Y':
        return vv_eat_digits(text, 4, 4, &f->civil.year);
    case 'y':
        if (!vv_eat_digits(text, 2, 2, &f->civil.year))
            return false;
        f->civil.year += f->civil.year < 69 ? 2000 : 1900;
        return true;
    case 'm':
        return vv_eat_digits(text, fewest, 2, &f->civil.month);
    case 'b':
    case 'B':
    case 'h':
        return vv_eat_month(text, &f->civil.month);
    case 'd':
    case 'e':
        return vv_eat_digits(text, vv_eat(text, ' ') ? 1 : fewest, 2, &f->civil.day);
    case 'H':
    case 'I':
        f->moment.timed = true;
        return vv_eat_digits(text, fewest, 2, &f->hour) && f->hour < 24;
    case 'M':
        return vv_eat_digits(text, fewest, 2, &f->minute) && f->minute < 60;
    case 'S':
        return vv_eat_digits(text, fewest, 2, &f->second) && f->second < 60;
    case 'f':
        return vv_eat_fraction(text, &f->moment);
    case 'p':
        f->half_day = true;
        return vv_eat_half_day(text, &f->afternoon);
    case 'z':
    case 'Z':
        return vv_eat_zone(text, &f->moment);
    default:
        return eat_weekday(text);
    }
}

bool vv_eat_formatted(vv_str *text, const char *format, vv_moment *out) {
    static const char numeric[] = "YymdeHIMSf";
    fields f = {0};
    walk w = {format, NULL};
    step before = {0};
    for (step now = next_step(&w); now.letter;) {
        step after = next_step(&w);
        bool tight = is_one_of(before, numeric) || is_one_of(after, numeric);
        if (!(now.directive ? eat_field(text, now.letter, tight, &f) : vv_eat(text, now.letter)))
            return false;
        before = now;
        now = after;
    }
    *out = f.moment;
    out->micros += ((f.hour * 60 + f.minute) * 60 + f.second) * VV_SECOND_MICROS;
    return vv_civil_to_days(f.civil, &out->days) &&
           (!f.half_day || vv_set_half_day(out, f.afternoon));
}

/* Where the first of these directives stands, from 1, or 0; and how many there are. */
typedef struct {
    int place, count;
} found;

static found find(const char *format, const char *letters) {
    found result = {0};
    walk w = {format, NULL};
    int place = 1;
    for (step s; (s = next_step(&w)).letter; place++) {
        if (is_one_of(s, letters) && !result.count++)
            result.place = place;
    }
    return result;
}

vv_format_order vv_date_format_order(const char *format) {
    int day = find(format, "de").place;
    int month = find(format, "m").place;
    vv_date_order order = !month ? VV_DATES_UNKNOWN : day < month ? VV_DAY_FIRST : VV_MONTH_FIRST;
    return (vv_format_order){order, find(format, "Yy").place < VV_MIN(day, month)};
}

static const char *fault_in(const char *format) {
    static const char *const smaller[] = {"HI", "M", "S", "f"};
    if (find(format, "Yy").count != 1 || find(format, "mbBh").count != 1 ||
        find(format, "de").count != 1)
        return "needs one year, one month and one day, as in %d/%m/%Y";
    int above = 1;
    for (size_t i = 0; i < VV_COUNT(smaller); i++) {
        int count = find(format, smaller[i]).count;
        if (count > above)
            return "must have each part of a time once, and the larger parts too, as in %H:%M:%S";
        above = count;
    }
    if (find(format, "I").count != find(format, "p").count)
        return "must have %I and %p together, or neither";
    if (find(format, "zZ").count > find(format, "HI").count)
        return "has a zone without a time";
    return NULL;
}

varve_status vv_date_format_check(const char *format, varve_error *err) {
    walk w = {format, NULL};
    for (step s; (s = next_step(&w)).letter;) {
        if (s.directive && !is_one_of(s, "YymbBhdeHIMSfpzZaA"))
            return vv_fail(err, VARVE_EUSAGE, "--date-format %s has a directive that is none of %s",
                           vv_show_name(format).text,
                           "%Y %y %m %b %B %d %e %a %A %H %I %M %S %f %p %z %Z %F %D %T %R %%");
    }
    const char *fault = fault_in(format);
    if (fault)
        return vv_fail(err, VARVE_EUSAGE, "--date-format %s %s", vv_show_name(format).text, fault);
    return VARVE_OK;
}
