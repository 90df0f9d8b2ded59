#include "source/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "batch/cursor.h"
#include "source/folder.h"
#include "source/input.h"
#include "util/compare.h"

#define DIGITS "0123456789"

static bool is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

/* Whether two names, up to their extensions, differ in nothing but their numbers. */
static bool same_shape(const char *a, const char *b) {
    while (*a && *b) {
        if (vv_is_digit(*a) && vv_is_digit(*b)) {
            a += strspn(a, DIGITS);
            b += strspn(b, DIGITS);
        } else if (*a == '.' && *b == '.' && !strpbrk(a, DIGITS) && !strpbrk(b, DIGITS)) {
            return true;
        } else if (*a++ != *b++) {
            return false;
        }
    }
    return *a == *b;
}

static int by_numbers(const void *left, const void *right) {
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    if (vv_name_is_load(a) && vv_name_is_load(b)) /* DMS counts in hexadecimal */
        return vv_by_text(left, right);
    while (*a && *b) {
        if (vv_is_digit(*a) && vv_is_digit(*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            size_t a_len = strspn(a, DIGITS);
            size_t b_len = strspn(b, DIGITS);
            int order = a_len == b_len ? strncmp(a, b, a_len) : (a_len > b_len) - (a_len < b_len);
            if (order)
                return order;
            a += a_len;
            b += b_len;
        } else if (*a == *b) {
            a++;
            b++;
        } else {
            break;
        }
    }
    return *a == *b ? vv_by_text(left, right) : (unsigned char)*a - (unsigned char)*b;
}

/* Names of several shapes may be hexadecimal or base 32, which only byte order sorts rightly. */
void vv_names_sort(const char **names, size_t count) {
    const char *model = NULL;
    bool alike = true;
    for (size_t i = 0; i < count; i++) {
        if (vv_name_is_load(names[i]))
            continue;
        model = model ? model : names[i];
        alike = alike && same_shape(model, names[i]);
    }
    qsort(names, count, sizeof *names, alike ? by_numbers : vv_by_text);
}

/* A number in a file's name that may count the parts of a dump. */
typedef struct {
    const char *name;
    const char *series; /* equal for numbers that count together */
    int at, width;      /* where its digits are in `name` */
    uint64_t value;
    uint64_t total; /* from "3-of-8"; otherwise 0 */
    bool labelled;  /* the name calls it a part */
    bool hexadecimal;
} part_number;

enum { MAX_PART_DIGITS = 12 };

static bool follows_label(const char *base, const char *digits) {
    static const char *const labels[] = {"part", "part-m", "part-r", "chunk", "shard"};
    const char *end = digits > base && strchr("-_. ", digits[-1]) ? digits - 1 : digits;
    for (size_t i = 0; i < VV_COUNT(labels); i++) {
        size_t len = strlen(labels[i]);
        if ((size_t)(end - base) >= len && strncasecmp(end - len, labels[i], len) == 0 &&
            (end - len == base || !is_letter(*(end - len - 1))))
            return true;
    }
    return false;
}

/* Whether the number could be the month, day, week or hour of a date in the name. */
static bool is_dated(const char *base, const char *digits, size_t width) {
    if (width > 2)
        return false;
    for (const char *run = strpbrk(base, DIGITS); run;) {
        size_t len = strspn(run, DIGITS);
        bool year_first = strncmp(run, "19", 2) == 0 || strncmp(run, "20", 2) == 0;
        bool near = labs(run - digits) <= (long)strlen("2025-12-");
        if (year_first && (len == 4 || len == 8) && (width == 2 || (len == 4 && near)))
            return true;
        run = strpbrk(run + len, DIGITS);
    }
    return false;
}

static uint64_t stated_total(const char *after) {
    after += strspn(after, "-_ ");
    if (strncasecmp(after, "of", 2) != 0)
        return 0;
    after += 2 + strspn(after + 2, "-_ ");
    return strspn(after, DIGITS) <= MAX_PART_DIGITS ? strtoull(after, NULL, 10) : 0;
}

/* Spark writes no file for an empty partition. Its gaps mean nothing where it marked the job as
 * complete, or spread the parts over folders named column=value. */
static bool may_skip_numbers(const vv_input *input, const char *base) {
    const char *sequence = strstr(base, "c000.");
    if (strncmp(base, "part-", 5) != 0 || !sequence)
        return false;
    return memchr(input->name, '=', (size_t)(base - input->name)) ||
           vv_input_is_beside(input, "_SUCCESS");
}

/* All before the number, and the shape of what follows it. After a label, that may be any id. */
static const char *series_of(vv_arena *arena, const part_number *number) {
    VV_AUTO(vv_buf) series = {0};
    vv_buf_add(&series, number->name, (size_t)number->at);
    for (const char *c = number->name + number->at; !number->labelled && *c && *c != '.'; c++) {
        if (!vv_is_digit(*c) || !vv_is_digit(c[1]))
            vv_buf_byte(&series, vv_is_digit(*c) ? '#' : *c);
    }
    return vv_arena_strdup(arena, vv_buf_cstr(&series));
}

typedef VV_VEC(part_number) part_numbers;

static bool find_load_number(vv_arena *arena, const vv_input *input, part_numbers *numbers) {
    enum { LOAD_DIGITS = 8 };
    if (!vv_input_is_load(input))
        return false;
    const char *digits = vv_input_base_name(input) + strlen("LOAD");
    if (strspn(digits, DIGITS "ABCDEF") != LOAD_DIGITS)
        return false;
    part_number number = {.name = input->name,
                          .at = (int)(digits - input->name),
                          .width = LOAD_DIGITS,
                          .value = strtoull(digits, NULL, 16),
                          .labelled = true,
                          .hexadecimal = true};
    number.series = series_of(arena, &number);
    VV_PUSH(*numbers, number);
    return true;
}

static void find_numbers(vv_arena *arena, const vv_input *input, part_numbers *numbers) {
    const char *base = vv_input_base_name(input);
    if (may_skip_numbers(input, base) || find_load_number(arena, input, numbers))
        return;
    for (const char *run = strpbrk(base, DIGITS); run;) {
        size_t width = strspn(run, DIGITS);
        part_number number = {.name = input->name,
                              .at = (int)(run - input->name),
                              .width = (int)width,
                              .value = strtoull(run, NULL, 10),
                              .total = stated_total(run + width),
                              .labelled = follows_label(base, run)};
        bool ends_stem = !run[width] || run[width] == '.';
        bool alone = ends_stem || ((run == base || !is_letter(run[-1])) && !is_letter(run[width]));
        if (width <= MAX_PART_DIGITS &&
            (number.labelled || number.total || (alone && !is_dated(base, run, width)))) {
            number.series = series_of(arena, &number);
            VV_PUSH(*numbers, number);
        }
        run = strpbrk(run + width, DIGITS);
    }
}

static int by_series(const void *left, const void *right) {
    const part_number *a = left;
    const part_number *b = right;
    int order = strcmp(a->series, b->series);
    return order ? order : (a->value > b->value) - (a->value < b->value);
}

/* Hadoop and Spark count from part-00000. */
static bool counts_from_zero(const part_number *number) {
    enum { HADOOP_DIGITS = 5 };
    const char *slash = strrchr(number->name, '/');
    return number->labelled && number->width == HADOOP_DIGITS && !number->total &&
           strncmp(slash ? slash + 1 : number->name, "part-", strlen("part-")) == 0;
}

/* Numbers with no label count parts only if they start at 0 or 1 and at least half are there:
 * otherwise they are years, shops or accounts. */
static varve_status check_series(const part_number *numbers, size_t count, varve_error *err) {
    const part_number *first = &numbers[0];
    uint64_t start = counts_from_zero(first) ? 0 : VV_MIN(first->value, 1);
    uint64_t span = VV_MAX(numbers[count - 1].value + 1 - start, first->total);
    uint64_t present = 0;
    uint64_t missing = start;
    for (size_t i = 0; i < count; i++) {
        present += i == 0 || numbers[i].value != numbers[i - 1].value;
        missing += numbers[i].value == missing;
    }
    bool dense = span - present <= present;
    bool counts_parts = first->total || (present > 1 && first->value <= 1 && first->labelled) ||
                        (present > 1 && dense && (first->value <= 1 || first->labelled));
    if (!counts_parts || present == span)
        return VARVE_OK;
    char digits[2 * MAX_PART_DIGITS];
    (void)snprintf(digits, sizeof digits, first->hexadecimal ? "%0*" PRIX64 : "%0*" PRIu64,
                   first->width, missing);
    return vv_fail(err, VARVE_EREFUSED,
                   "the dump has a gap in its numbered parts: %.*s%s%s is missing (%" PRIu64
                   " of %" PRIu64 " parts are there); if the dump is whole, give its "
                   "number of records with --expect-rows",
                   first->at, first->name, digits, first->name + first->at + first->width, present,
                   span);
}

varve_status vv_inputs_check_parts(const vv_inputs *inputs, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    part_numbers numbers = {0};
    for (size_t i = 0; i < inputs->count; i++)
        find_numbers(&arena, &inputs->items[i], &numbers);
    if (!numbers.items)
        return VARVE_OK;
    qsort(numbers.items, numbers.count, sizeof *numbers.items, by_series);
    varve_status status = VARVE_OK;
    for (size_t first = 0, end = 0; first < numbers.count && !status; first = end) {
        while (end < numbers.count &&
               strcmp(numbers.items[end].series, numbers.items[first].series) == 0)
            end++;
        status = check_series(numbers.items + first, end - first, err);
    }
    free(numbers.items);
    return status;
}
