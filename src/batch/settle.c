/* Settles a column's date order and decimal mark from its values. */
#include "batch/profile_private.h"
#include "util/text.h"

typedef struct {
    bool proves[2];
    const char *ambiguous;
} evidence;

typedef struct {
    evidence order, mark;
    const char *short_year;
    bool ambiguous_comma;
} findings;

static void keep_least(const char **least, const vv_example *example) {
    if (example->text[0] && (!*least || strcmp(example->text, *least) < 0))
        *least = example->text;
}

static void note(evidence *e, bool first, bool second, const vv_example *ambiguous) {
    e->proves[0] |= first;
    e->proves[1] |= second;
    keep_least(&e->ambiguous, ambiguous);
}

static void gather(const vv_profile *profile, const vv_field *column, findings *found);

static void gather_parts(const vv_profile *profile, const vv_field *column, findings *found) {
    uint64_t objects = profile->structs + profile->maps + profile->hollow;
    if (column ? column->kind == VV_LIST : profile->lists == profile->values) {
        gather(profile->parts[VV_LIST_ELEMENTS], column ? column->children : NULL, found);
    } else if (column ? vv_kind_nested(column->kind)
                      : objects == profile->values && !profile->shapeless) {
        const vv_field *pair = column && column->kind == VV_MAP ? column->children : NULL;
        gather(profile->parts[VV_MAP_KEYS], pair, found);
        gather(profile->parts[VV_MAP_VALUES], pair ? &pair[1] : NULL, found);
        for (size_t i = 0; i < profile->members.count; i++) {
            const vv_member *member = &profile->members.items[i];
            gather(member->profile,
                   pair     ? &pair[1]
                   : column ? vv_field_find(column, member->name)
                            : NULL,
                   found);
        }
    }
}

/* Values count only where they will be read as dates or numbers: a text column proves nothing. */
static void gather(const vv_profile *profile, const vv_field *column, findings *found) {
    if (column && column->origin == VV_UNTYPED)
        column = NULL;
    if (!profile || (!column && profile->sourced.kinds & 1U << VV_STRING))
        return;
    const vv_dates *dates = &profile->dates;
    const vv_numbers *numbers = &profile->numbers;
    if (column ? vv_kind_dated(column->kind) : dates->count == profile->values) {
        note(&found->order, dates->only[0], dates->only[1], &dates->ambiguous);
        if (!column)
            keep_least(&found->short_year, &dates->short_year);
    } else if (column ? vv_kind_numeric(column->kind) : numbers->count == profile->values) {
        note(&found->mark, numbers->proves[0], numbers->proves[1], &numbers->ambiguous);
        found->ambiguous_comma |= numbers->ambiguous_comma;
    }
    gather_parts(profile, column, found);
}

static vv_decimal_mark proven_mark(const evidence *mark) {
    if (mark->proves[VV_MARK_POINT] == mark->proves[VV_MARK_COMMA])
        return VV_MARK_UNKNOWN;
    return mark->proves[VV_MARK_POINT] ? VV_MARK_POINT : VV_MARK_COMMA;
}

vv_decimal_mark vv_profile_mark(const vv_profile *profile) {
    findings found = {0};
    gather(profile, NULL, &found);
    return proven_mark(&found.mark);
}

static varve_status refuse(const char *example, const char *doubt, const vv_field *column,
                           varve_error *err) {
    return vv_fail(err, VARVE_EREFUSED, "%s %s%s", vv_show_name(example).text, doubt,
                   column ? "" : "; or keep the column as text, by giving it VARCHAR in --schema");
}

varve_status vv_profile_spelling(const vv_profile *profile, const vv_field *column,
                                 vv_decimal_mark file_mark, vv_spelling *spelling,
                                 varve_error *err) {
    findings found = {0};
    gather(profile, column, &found);
    if (found.short_year)
        return refuse(found.short_year, VV_DOUBT_YEAR, column, err);
    if (spelling->date_order == VV_DATES_UNKNOWN) {
        if (found.order.proves[0] != found.order.proves[1])
            spelling->date_order = found.order.proves[0] ? VV_DAY_FIRST : VV_MONTH_FIRST;
        else if (found.order.ambiguous)
            return refuse(found.order.ambiguous, VV_DOUBT_ORDER, column, err);
    }
    if (spelling->decimal_mark == VV_MARK_UNKNOWN) {
        /* Files with decimal commas have points too, in versions and coordinates. */
        if (file_mark == VV_MARK_POINT && found.ambiguous_comma)
            file_mark = VV_MARK_UNKNOWN;
        bool own = found.mark.proves[0] || found.mark.proves[1];
        vv_decimal_mark mark = own ? proven_mark(&found.mark) : file_mark;
        if (mark == VV_MARK_UNKNOWN && found.mark.ambiguous)
            return refuse(found.mark.ambiguous, VV_DOUBT_MARK, column, err);
        spelling->decimal_mark = mark;
        spelling->thousands = true;
    }
    return VARVE_OK;
}
