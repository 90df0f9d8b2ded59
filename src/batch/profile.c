/* Collects and merges profiles. */
#include <float.h>

#include "batch/profile_private.h"
#include "util/text.h"

/* Years 1 to 9999. Many readers hold no others, so text outside them is not taken for a date. */
enum { FIRST_DAY = -719162, LAST_DAY = 2932896 };

vv_profile *vv_profile_new(void) {
    return vv_alloc(1, sizeof(vv_profile));
}

void vv_profile_close(vv_profile *profile) {
    if (!profile)
        return;
    for (size_t i = 0; i < VV_COUNT(profile->parts); i++)
        vv_profile_close(profile->parts[i]);
    for (size_t i = 0; i < profile->members.count; i++) {
        free((char *)profile->members.items[i].name.data);
        vv_profile_close(profile->members.items[i].profile);
    }
    free(profile->members.items);
    free(profile);
}

static void keep_example(vv_example *example, vv_str text) {
    text.len = VV_MIN(text.len, sizeof example->text - 1);
    if (text.len && (!example->text[0] || vv_str_compare(text, vv_str_of(example->text)) < 0)) {
        memcpy(example->text, text.data, text.len);
        example->text[text.len] = '\0';
    }
}

/* The worse of `so_far` and the number's fit, without working it out where that cannot matter. */
static vv_real_fit worse_fit(vv_real_fit so_far, const vv_number *number, bool single) {
    if (so_far == VV_REAL_ROUNDED ||
        (number->length <= (single ? FLT_DIG : DBL_DIG) && abs(number->exponent) < 30))
        return so_far;
    if (number->exponent >= 0 && vv_number_whole(number) <= 7) /* below 2^24 */
        return so_far;
    vv_real_fit fit = vv_number_to_real(number, single, &(double){0});
    return VV_MAX(fit, so_far);
}

static void tally_size(vv_number_tally *tally, const vv_number *number) {
    int32_t whole = vv_number_whole(number);
    tally->count++;
    tally->whole = VV_MAX(tally->whole, whole);
    tally->scale = VV_MAX(tally->scale, vv_number_scale(number));
    if (whole >= 10 && !tally->beyond_long && number->exponent >= 0) {
        vv_int128 integer = 0;
        bool exact = vv_number_to_exact(number, 0, &integer);
        tally->beyond_int |= !exact || integer != (int32_t)integer;
        tally->beyond_long |= !exact || integer != (int64_t)integer;
    }
}

/* Leaves out a number that no type holds, so that it cannot stop a widening for the others. */
static bool tally_number(vv_number_tally *tally, const vv_number *number) {
    if (vv_number_whole(number) + vv_number_scale(number) > VV_MAX_PRECISION &&
        worse_fit(VV_REAL_SHORTEST, number, false) == VV_REAL_ROUNDED)
        return false;
    tally_size(tally, number);
    if (number->looks & VV_LOOKS_FRACTION)
        tally->shown |= (uint64_t)1 << VV_MIN(number->shown, 63);
    tally->exponent |= (number->looks & VV_LOOKS_EXPONENT) != 0;
    tally->as_float = worse_fit(tally->as_float, number, true);
    tally->as_double = worse_fit(tally->as_double, number, false);
    return true;
}

static void add_exact(vv_numbers *numbers, vv_int128 digits, unsigned scale) {
    vv_number number = vv_number_of_exact(digits, scale);
    numbers->count += tally_number(&numbers->sure[VV_ANY_MARK], &number);
}

static void add_real(vv_numbers *numbers, double real, bool single) {
    vv_number_tally *tally = &numbers->sure[VV_ANY_MARK];
    vv_number number = vv_number_of_real(isfinite(real) ? real : 0, single);
    tally_size(tally, &number);
    tally->real = true;
    tally->special |= !isfinite(real);
    if (!vv_real_is_float(real))
        tally->as_float = VV_REAL_ROUNDED;
    numbers->count++;
}

static bool add_number_text(vv_numbers *numbers, const vv_value *value,
                            const vv_spelling *spelling) {
    vv_plain plain;
    if (vv_read_plain(value, spelling, &plain)) {
        add_exact(numbers, vv_plain_signed(&plain), plain.scale);
        return true;
    }
    vv_number_readings read;
    if (!vv_read_number(value->text, value->kind, spelling, &read))
        return false;
    bool counted = false;
    for (size_t mark = 0; mark < 2; mark++) {
        const vv_number *number = &read.number[mark];
        if (!read.valid[mark])
            continue;
        bool code = number->looks & VV_LOOKS_CODE && value->kind == VV_V_CELL;
        numbers->proves[mark] |= !read.settled && !read.valid[!mark] && !code;
        vv_number_tally *tallies = code ? numbers->codes : numbers->sure;
        if (!(number->looks & VV_LOOKS_PADDED))
            counted |= tally_number(&tallies[read.settled ? VV_ANY_MARK : mark], number);
    }
    if (read.valid[0] && read.valid[1]) {
        keep_example(&numbers->ambiguous, value->text);
        numbers->ambiguous_comma |= (read.number[VV_MARK_POINT].looks & VV_LOOKS_GROUPED) != 0;
    }
    numbers->count += counted;
    return true;
}

static void add_moment(vv_dates *dates, bool timed, bool zoned) {
    dates->count++;
    dates->timed |= timed;
    dates->zoned |= zoned;
    dates->unzoned |= !zoned;
}

static bool is_common_day(int32_t days) {
    return days >= FIRST_DAY && days <= LAST_DAY;
}

static void add_date_text(vv_dates *dates, vv_str text, const vv_spelling *spelling) {
    vv_date_readings read;
    if (!vv_read_date(text, spelling, &read) || read.moment.finer ||
        !is_common_day(read.days[!read.valid[0]]))
        return;
    add_moment(dates, read.moment.timed, read.moment.zoned);
    if (read.short_year)
        keep_example(&dates->short_year, text);
    else if (read.valid[0] != read.valid[1])
        dates->only[read.valid[1]]++;
    else if (read.days[0] != read.days[1])
        keep_example(&dates->ambiguous, text);
}

static bool add_iso_date(vv_dates *dates, vv_str text) {
    vv_moment moment;
    if (text.len < 10 || text.data[4] != '-' || !vv_moment_parse(text, &moment))
        return false;
    if (!moment.finer && is_common_day(moment.days))
        add_moment(dates, moment.timed, moment.zoned);
    return true;
}

static void add_text(vv_profile *profile, const vv_value *value, const vv_spelling *spelling) {
    vv_str text = value->text;
    bool formatted = spelling->date_format;
    if (!text.len || (!formatted && add_iso_date(&profile->dates, text)))
        return;
    if (value->kind != VV_V_STRING && !vv_is_letter(text.data[0]) &&
        add_number_text(&profile->numbers, value, spelling) && !formatted)
        return;
    double special = 0;
    if (value->kind == VV_V_NUMBER && vv_real_parse_special(text, &special))
        add_real(&profile->numbers, special, false);
    else if (value->kind == VV_V_CELL && text.len <= 5 &&
             vv_read_boolean(text, false, &(bool){false}))
        profile->booleans++;
    else
        add_date_text(&profile->dates, text, spelling);
}

static vv_profile *part(vv_profile *profile, size_t which) {
    if (!profile->parts[which])
        profile->parts[which] = vv_profile_new();
    return profile->parts[which];
}

static vv_member *find_member(const vv_profile *profile, vv_str name, uint64_t hash) {
    for (size_t i = 0; i < profile->members.count; i++) {
        vv_member *member = &profile->members.items[i];
        if (member->hash == hash && vv_name_equal(member->name, name))
            return member;
    }
    return NULL;
}

static void place_member(vv_member *member, vv_str name, uint64_t arrival, uint64_t place) {
    char *copy = vv_alloc(name.len + 1, 1);
    memcpy(copy, name.data, name.len);
    free((char *)member->name.data);
    member->name = (vv_str){copy, name.len};
    member->arrival = arrival;
    member->place = place;
}

static vv_member *new_member(vv_profile *profile, vv_str name, uint64_t arrival, uint64_t place) {
    if (profile->members.count == VV_MAX_COLUMNS || !vv_name_trim(name).len ||
        memchr(name.data, 0, name.len)) {
        profile->shapeless = true;
        return NULL;
    }
    vv_member member = {.hash = vv_name_hash(name), .profile = vv_profile_new()};
    place_member(&member, name, arrival, place);
    VV_PUSH(profile->members, member);
    return &profile->members.items[profile->members.count - 1];
}

/* Finds or adds a member, which is likely to be number `guess`. NULL if no struct can have it. */
static vv_member *meet_member(vv_profile *profile, size_t guess, vv_str name, uint64_t arrival,
                              uint64_t place) {
    vv_member *member =
        guess < profile->members.count && vv_str_equal(profile->members.items[guess].name, name)
            ? &profile->members.items[guess]
            : find_member(profile, name, vv_name_hash(name));
    if (!member)
        return new_member(profile, name, arrival, place);
    if (arrival != member->arrival ? arrival < member->arrival
        : place != member->place   ? place < member->place
                                   : vv_str_compare(name, member->name) < 0)
        place_member(member, name, arrival, place);
    return member;
}

/* A walk through one top-level value. */
typedef struct {
    const vv_spelling *spelling;
    uint64_t arrival, place;
} visit;

static void add_value(vv_profile *profile, const vv_value *value, visit *v, int depth);

static void add_struct(vv_profile *profile, const vv_value *value, visit *v, int depth) {
    profile->structs++;
    for (size_t i = 0; i < value->count; i++) {
        vv_member *member = meet_member(profile, i, value->names[i], v->arrival, v->place++);
        if (!member)
            continue;
        profile->shapeless |= member->object == profile->structs;
        member->object = profile->structs;
        add_value(member->profile, &value->items[i], v, depth);
    }
}

static void add_nested(vv_profile *profile, const vv_value *value, visit *v, int depth) {
    if (depth > VV_MAX_DEPTH)
        return;
    if (value->kind == VV_V_LIST) {
        profile->lists++;
        for (size_t i = 0; i < value->count; i++)
            add_value(part(profile, VV_LIST_ELEMENTS), &value->items[i], v, depth);
    } else if (!value->count) {
        profile->hollow++;
    } else if (value->kind == VV_V_STRUCT) {
        add_struct(profile, value, v, depth);
    } else {
        profile->maps++;
        for (size_t i = 0; i < value->count; i++)
            add_value(part(profile, i % 2), &value->items[i], v, depth);
    }
}

static void add_value(vv_profile *profile, const vv_value *value, visit *v, int depth) {
    switch (value->kind) {
    case VV_V_NULL:
    case VV_V_ABSENT:
    case VV_V_INVALID:
        return;
    case VV_V_BOOLEAN:
        profile->booleans++;
        break;
    case VV_V_EXACT:
        add_exact(&profile->numbers, value->exact, value->scale);
        break;
    case VV_V_FLOAT:
    case VV_V_DOUBLE:
        add_real(&profile->numbers, value->real, value->kind == VV_V_FLOAT);
        break;
    case VV_V_DATE:
    case VV_V_TIMESTAMP:
    case VV_V_TIMESTAMPTZ:
        add_moment(&profile->dates, value->kind != VV_V_DATE, value->kind == VV_V_TIMESTAMPTZ);
        break;
    case VV_V_TIME:
        profile->times++;
        break;
    case VV_V_BINARY:
        profile->binaries++;
        break;
    case VV_V_STRING:
    case VV_V_CELL:
    case VV_V_NUMBER:
        add_text(profile, value, v->spelling);
        break;
    case VV_V_LIST:
    case VV_V_STRUCT:
    case VV_V_MAP:
        add_nested(profile, value, v, depth + 1);
        break;
    }
    profile->values++;
}

void vv_profile_add(vv_profile *profile, const vv_value *value, const vv_spelling *spelling,
                    uint64_t arrival) {
    add_value(profile, value, &(visit){spelling, arrival, 0}, 0);
}

static void merge_sourced(vv_sourced *into, vv_sourced from) {
    into->kinds |= from.kinds;
    into->whole = VV_MAX(into->whole, from.whole);
    into->scale = VV_MAX(into->scale, from.scale);
}

void vv_profile_add_type(vv_profile *profile, const vv_field *type) {
    if (type->origin == VV_UNTYPED)
        return;
    merge_sourced(&profile->sourced,
                  (vv_sourced){1U << type->kind, vv_whole_digits(type), type->scale});
    for (size_t i = 0; i < type->count; i++) {
        const vv_field *child = &type->children[i];
        if (type->kind != VV_STRUCT) {
            vv_profile_add_type(part(profile, type->kind == VV_LIST ? VV_LIST_ELEMENTS : i), child);
            continue;
        }
        vv_member *member = meet_member(profile, i, vv_str_of(child->name), 0, i);
        if (member)
            vv_profile_add_type(member->profile, child);
    }
}

void vv_number_tally_merge(vv_number_tally *into, const vv_number_tally *from) {
    into->count += from->count;
    into->shown |= from->shown;
    into->whole = VV_MAX(into->whole, from->whole);
    into->scale = VV_MAX(into->scale, from->scale);
    into->beyond_int |= from->beyond_int;
    into->beyond_long |= from->beyond_long;
    into->exponent |= from->exponent;
    into->real |= from->real;
    into->special |= from->special;
    into->as_float = VV_MAX(into->as_float, from->as_float);
    into->as_double = VV_MAX(into->as_double, from->as_double);
}

static void merge_numbers(vv_numbers *into, const vv_numbers *from) {
    for (size_t i = 0; i < VV_COUNT(into->sure); i++) {
        vv_number_tally_merge(&into->sure[i], &from->sure[i]);
        vv_number_tally_merge(&into->codes[i], &from->codes[i]);
    }
    into->count += from->count;
    into->proves[0] |= from->proves[0];
    into->proves[1] |= from->proves[1];
    into->ambiguous_comma |= from->ambiguous_comma;
    keep_example(&into->ambiguous, vv_str_of(from->ambiguous.text));
}

static void merge_dates(vv_dates *into, const vv_dates *from) {
    into->count += from->count;
    into->only[0] += from->only[0];
    into->only[1] += from->only[1];
    into->timed |= from->timed;
    into->zoned |= from->zoned;
    into->unzoned |= from->unzoned;
    keep_example(&into->ambiguous, vv_str_of(from->ambiguous.text));
    keep_example(&into->short_year, vv_str_of(from->short_year.text));
}

void vv_profile_merge(vv_profile *into, const vv_profile *from) {
    into->values += from->values;
    into->booleans += from->booleans;
    into->times += from->times;
    into->binaries += from->binaries;
    into->lists += from->lists;
    into->structs += from->structs;
    into->maps += from->maps;
    into->hollow += from->hollow;
    into->shapeless |= from->shapeless;
    merge_numbers(&into->numbers, &from->numbers);
    merge_dates(&into->dates, &from->dates);
    merge_sourced(&into->sourced, from->sourced);
    for (size_t i = 0; i < VV_COUNT(from->parts); i++) {
        if (from->parts[i])
            vv_profile_merge(part(into, i), from->parts[i]);
    }
    for (size_t i = 0; i < from->members.count; i++) {
        const vv_member *theirs = &from->members.items[i];
        vv_member *ours = meet_member(into, i, theirs->name, theirs->arrival, theirs->place);
        if (ours)
            vv_profile_merge(ours->profile, theirs->profile);
    }
}

static void merge_readings(vv_number_tally *into, const vv_number_tally *by_mark,
                           vv_decimal_mark mark) {
    for (size_t i = 0; i <= VV_ANY_MARK; i++) {
        if (i == mark || i == VV_ANY_MARK || mark == VV_MARK_UNKNOWN)
            vv_number_tally_merge(into, &by_mark[i]);
    }
}

vv_number_tally vv_profile_numbers(const vv_profile *profile, vv_decimal_mark mark,
                                   bool with_codes) {
    vv_number_tally tally = {0};
    merge_readings(&tally, profile->numbers.sure, mark);
    if (with_codes || tally.scale)
        merge_readings(&tally, profile->numbers.codes, mark);
    return tally;
}

const vv_profile *vv_profile_member(const vv_profile *profile, const char *name) {
    vv_str text = vv_str_of(name);
    const vv_member *member = profile ? find_member(profile, text, vv_name_hash(text)) : NULL;
    return member ? member->profile : NULL;
}

static int compare_members(const void *left, const void *right) {
    const vv_member *a = left;
    const vv_member *b = right;
    if (a->arrival != b->arrival)
        return a->arrival < b->arrival ? -1 : 1;
    return a->place != b->place ? (a->place < b->place ? -1 : 1) : vv_str_compare(a->name, b->name);
}

const vv_member *vv_profile_members(const vv_profile *profile, vv_arena *arena) {
    size_t count = profile->members.count;
    vv_member *sorted = VV_NEW(arena, vv_member, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = profile->members.items[i];
    qsort(sorted, count, sizeof *sorted, compare_members);
    return sorted;
}
