/* The type of a new column. */
#include "batch/profile_private.h"

#define KIND(kind) (1U << (kind))

/* Leaves `type` alone where no number type holds them all. */
static void choose_number(const vv_number_tally *n, vv_field *type) {
    bool doubles = n->as_double == VV_REAL_SHORTEST;
    bool scientific = n->exponent || n->real;
    bool integers = !n->shown && !n->scale && !n->real;
    bool one_scale = !scientific && !(n->shown & (n->shown - 1));
    if (integers && !n->beyond_long) {
        type->kind = VV_LONG;
        return;
    }
    if (one_scale && (vv_make_decimal(type, n->whole, vv_number_tally_shown(n)) || integers))
        return;
    if (doubles)
        type->kind = VV_DOUBLE;
    else if (!n->special && !vv_make_decimal(type, n->whole, vv_number_tally_shown(n)))
        vv_make_decimal(type, n->whole, n->scale);
}

static bool all_dates(const vv_profile *profile, vv_date_order order) {
    const vv_dates *dates = &profile->dates;
    return dates->count == profile->values && !(dates->zoned && dates->unzoned) &&
           !dates->short_year.text[0] && (order == VV_DAY_FIRST || !dates->only[0]) &&
           (order == VV_MONTH_FIRST || !dates->only[1]);
}

static vv_field infer_scalar(const vv_profile *profile, const vv_spelling *spelling) {
    vv_field type = {.kind = VV_STRING, .origin = VV_INFERRED};
    vv_number_tally numbers = vv_profile_numbers(profile, spelling->decimal_mark, false);
    bool all_numbers = profile->numbers.count == profile->values &&
                       numbers.count == profile->values &&
                       !(profile->numbers.proves[0] && profile->numbers.proves[1]);
    if (profile->booleans == profile->values)
        type.kind = VV_BOOLEAN;
    else if (profile->times == profile->values)
        type.kind = VV_TIME;
    else if (profile->binaries == profile->values)
        type.kind = VV_BINARY;
    else if (all_dates(profile, spelling->date_order))
        type.kind = profile->dates.zoned   ? VV_TIMESTAMPTZ
                    : profile->dates.timed ? VV_TIMESTAMP
                                           : VV_DATE;
    else if (all_numbers)
        choose_number(&numbers, &type);
    return type;
}

/* The kind that holds every kind that the inputs' schemas gave. */
static vv_kind join_kinds(uint32_t kinds) {
    const uint32_t integers = KIND(VV_INT) | KIND(VV_LONG);
    const uint32_t exact = integers | KIND(VV_DECIMAL);
    if (!(kinds & (kinds - 1)))
        return (vv_kind)__builtin_ctz(kinds);
    if (kinds == integers)
        return VV_LONG;
    if (!(kinds & ~exact))
        return VV_DECIMAL;
    if (!(kinds & ~(exact | KIND(VV_FLOAT) | KIND(VV_DOUBLE))))
        return VV_DOUBLE;
    return kinds == (KIND(VV_DATE) | KIND(VV_TIMESTAMP)) ? VV_TIMESTAMP : VV_STRING;
}

static vv_field sourced_scalar(const vv_profile *profile, vv_kind kind, const vv_spelling *spelling,
                               vv_arena *arena) {
    vv_field type = {.kind = kind, .origin = VV_SOURCED};
    if (kind == VV_DECIMAL) {
        type.precision =
            (uint8_t)VV_MIN(profile->sourced.whole + profile->sourced.scale, VV_MAX_PRECISION);
        type.scale = (uint8_t)profile->sourced.scale;
    }
    /* Another input, with no schema of its own, may need more. */
    vv_profile_widen(profile, NULL, spelling, arena, &type);
    return type;
}

/* The nested kind that all the values have, or VV_STRING. */
static vv_kind shape_of(const vv_profile *profile) {
    if (profile->lists == profile->values)
        return VV_LIST;
    if (profile->maps + profile->hollow == profile->values)
        return VV_MAP;
    return profile->structs + profile->hollow == profile->values ? VV_STRUCT : VV_STRING;
}

static vv_field struct_type(const vv_profile *profile, const vv_spelling *spelling,
                            vv_origin origin, vv_arena *arena) {
    size_t count = profile->members.count;
    const vv_member *members = vv_profile_members(profile, arena);
    vv_field *children = VV_NEW(arena, vv_field, count);
    for (size_t i = 0; i < count; i++) {
        children[i] = vv_profile_type(members[i].profile, spelling, arena);
        children[i].name = vv_arena_strdup(arena, members[i].name.data);
    }
    return (vv_field){.kind = VV_STRUCT, .origin = origin, .count = count, .children = children};
}

/* Parquet has no struct without fields, so objects that have all been empty are maps with untyped
 * keys. They become a struct when one has a field. */
vv_field vv_profile_type(const vv_profile *profile, const vv_spelling *spelling, vv_arena *arena) {
    if (!profile || (!profile->values && !profile->sourced.kinds))
        return (vv_field){.kind = VV_STRING, .origin = VV_UNTYPED};
    vv_origin origin = profile->sourced.kinds ? VV_SOURCED : VV_INFERRED;
    vv_kind kind = origin == VV_SOURCED ? join_kinds(profile->sourced.kinds) : shape_of(profile);
    vv_profile *const *parts = profile->parts;
    if (kind == VV_LIST)
        return vv_list_of(arena, vv_profile_type(parts[VV_LIST_ELEMENTS], spelling, arena), origin);
    if (kind == VV_STRUCT && profile->shapeless)
        return (vv_field){.kind = VV_STRING, .origin = origin};
    if (kind == VV_STRUCT && profile->members.count)
        return struct_type(profile, spelling, origin, arena);
    if (vv_kind_nested(kind))
        return vv_map_of(arena, vv_profile_type(parts[VV_MAP_KEYS], spelling, arena),
                         vv_profile_type(parts[VV_MAP_VALUES], spelling, arena), origin);
    return origin == VV_SOURCED ? sourced_scalar(profile, kind, spelling, arena)
                                : infer_scalar(profile, spelling);
}
