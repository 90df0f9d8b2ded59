#include "source/dated.h"

#include <strings.h>

#include "batch/cursor.h"
#include "batch/time.h"

enum { FIRST_YEAR = 1970, LAST_YEAR = 2199 };

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static bool eat_digits(const char **at, int count, int *value) {
    *value = 0;
    for (int i = 0; i < count; i++) {
        if (!vv_is_digit((*at)[i]))
            return false;
        *value = *value * 10 + ((*at)[i] - '0');
    }
    *at += count;
    return true;
}

/* Two digits after `mark`, or straight away if that is 0. */
static bool eat_pair(const char **at, char mark, int *value) {
    const char *next = *at + (mark != 0);
    if ((mark && **at != mark) || !eat_digits(&next, 2, value))
        return false;
    *at = next;
    return true;
}

static bool days_of(int year, int month, int day, int32_t *days) {
    return year >= FIRST_YEAR && year <= LAST_YEAR &&
           vv_civil_to_days((vv_civil){year, month, day}, days);
}

/* A minus sign may as well come before the number of a part, so such an offset needs its colon. */
static int eat_offset(const char **at) {
    char sign = **at;
    const char *next = *at + 1;
    int hours = 0;
    int minutes = 0;
    if (!is_one_of(sign, "+-") || !eat_digits(&next, 2, &hours))
        return 0;
    if (!eat_pair(&next, ':', &minutes) && (sign == '-' || !eat_pair(&next, 0, &minutes)))
        return 0;
    if (vv_is_digit(*next) || hours > 14 || minutes > 59)
        return 0;
    *at = next;
    return (sign == '-' ? -60 : 60) * (hours * 60 + minutes);
}

/* 0630, 063015, 06-30 or 06:30:15; after a T, also 06. */
static bool eat_time(const char **at, vv_dated *dated) {
    bool announced = **at == 'T';
    const char *next = *at + is_one_of(**at, "T _-.");
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!eat_digits(&next, 2, &hour))
        return false;
    char mark = is_one_of(*next, ":_-.") ? *next : 0;
    bool has_minute = eat_pair(&next, mark, &minute);
    bool has_second = has_minute && eat_pair(&next, mark, &second);
    if ((!has_minute && !announced) || vv_is_digit(*next) || hour > 23 || minute > 59 ||
        second > 59)
        return false;
    dated->may_be_a_part =
        !announced && !mark && !hour && (has_second ? !minute && second : minute);
    dated->ms += (int64_t)((hour * 60 + minute) * 60 + second - eat_offset(&next)) * 1000;
    *at = next;
    return true;
}

static bool eat_date(const char **at, vv_dated *dated) {
    const char *next = *at;
    int year = 0;
    int month = 0;
    int day = 0;
    int32_t days = 0;
    if (!eat_digits(&next, 4, &year))
        return false;
    char mark = is_one_of(*next, "-_./") ? *next : 0;
    if (!eat_pair(&next, mark, &month) || !eat_pair(&next, mark, &day) ||
        !days_of(year, month, day, &days))
        return false;
    *dated = (vv_dated){days * (VV_DAY_MICROS / 1000)};
    if (!eat_time(&next, dated) && vv_is_digit(*next))
        return false;
    *at = next;
    return true;
}

/* Adds to the count of different dates, and keeps the last. */
static void find_dates(const char *name, vv_dated *dated, size_t *count) {
    for (const char *at = name; *at;) {
        vv_dated found = {0};
        if (!eat_date(&at, &found)) {
            at += vv_is_digit(*at) ? strspn(at, "0123456789") : 1;
            continue;
        }
        *count += !*count || found.ms != dated->ms;
        *dated = found;
    }
}

/* What follows the equals sign, if `name` has one of the `keys` before it. */
static const char *value_for(const char *name, const char *const *keys) {
    size_t len = strcspn(name, "=");
    for (; name[len] && *keys; keys++)
        if (strlen(*keys) == len && strncasecmp(name, *keys, len) == 0)
            return name + len + 1;
    return NULL;
}

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* -1 unless the folder is the like of month=3. */
static int number_for(const char *name, const char *const *keys) {
    const char *value = value_for(name, keys);
    size_t len = value ? strlen(value) : 0;
    int number = 0;
    return len && len <= 4 && eat_digits(&value, (int)len, &number) ? number : -1;
}

typedef struct {
    vv_dated keyed, plain; /* by folders such as dt=2025-03-04, and by the nearest other one */
    size_t keyed_count, plain_count;
    int year, month;
} folders;

static void read_keyed(folders *self, const char *name, size_t end) {
    const char *value = value_for(name, KEYS("day", "dt", "ds", "date"));
    int day = number_for(name, KEYS("day"));
    int hour = number_for(name, KEYS("hour", "hr"));
    int32_t days = 0;
    size_t before = self->keyed_count;
    if (day >= 0 && days_of(self->year, self->month, day, &days)) {
        self->keyed = (vv_dated){days * (VV_DAY_MICROS / 1000)};
        self->keyed_count++;
    } else if (value) {
        size_t folder_len = self->keyed.folder_len;
        find_dates(value, &self->keyed, &self->keyed_count);
        self->keyed.folder_len = folder_len;
    }
    if (self->keyed_count && hour >= 0 && hour <= 23)
        self->keyed.ms += (int64_t)hour * 3600 * 1000;
    if (self->keyed_count != before || hour >= 0)
        self->keyed.folder_len = end;
    self->year = VV_MAX(number_for(name, KEYS("year")), self->year);
    self->month = VV_MAX(number_for(name, KEYS("month")), self->month);
}

static void read_plain(folders *self, const char *name, size_t end) {
    vv_dated dated = {0};
    size_t count = 0;
    find_dates(name, &dated, &count);
    if (!count)
        return;
    self->plain = dated;
    self->plain.folder_len = end;
    self->plain_count = count;
}

/* Hive writes the colons of a time as %3A. */
static const char *unescaped(vv_arena *arena, const char *name, size_t len) {
    char *copy = vv_arena_copy(arena, name, len);
    for (char *at = strstr(copy, "%3A"); at; at = strstr(at, "%3A")) {
        *at = ':';
        memmove(at + 1, at + 3, strlen(at + 3) + 1);
    }
    return copy;
}

varve_status vv_path_date(const char *path, vv_dated *out, varve_error *err) {
    static const size_t nested = sizeof "2025/03/04" - 1;
    VV_AUTO(vv_arena) arena = {0};
    folders above = {0};
    const char *name = path;
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        size_t end = (size_t)(slash - path);
        const char *folder = unescaped(&arena, name, (size_t)(slash - name));
        read_keyed(&above, folder, end);
        if (slash - name == 2 && end >= nested)
            folder = vv_arena_copy(&arena, slash - nested, nested);
        read_plain(&above, folder, end);
    }
    size_t count = above.keyed_count;
    *out = above.keyed;
    /* What follows "part-" is a job's random id. */
    if (!count && !(above.plain_count && strncmp(name, "part-", strlen("part-")) == 0))
        find_dates(name, out, &count);
    if (!count) {
        count = above.plain_count;
        *out = above.plain;
    }
    if (count > 1)
        return vv_fail(err, VARVE_EREFUSED,
                       "%s has more than one date in its name: leave one, or put it in a folder "
                       "such as dt=2025-03-04",
                       path);
    if (!count)
        return vv_fail(err, VARVE_EREFUSED,
                       "%s has no date in its name or its folder's, with the year first as in "
                       "2025-03-04 or 20250304: rename it, move it away, or load it with --as-of",
                       path);
    return VARVE_OK;
}
