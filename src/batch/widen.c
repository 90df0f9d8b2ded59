/* Widens a stored column for new values. */
#include "batch/profile_private.h"
#include "batch/type_walk.h"

typedef struct {
    const vv_spelling *spelling;
    vv_arena *arena;
} widening;

static bool holds(const vv_field *type, const vv_number_tally *n) {
    if (vv_kind_real(type->kind))
        return (type->kind == VV_FLOAT ? n->as_float : n->as_double) <= vv_real_tolerance(type);
    if (n->special || n->scale > type->scale)
        return false;
    return type->kind == VV_INT    ? !n->beyond_int
           : type->kind == VV_LONG ? !n->beyond_long
                                   : n->whole <= vv_whole_digits(type);
}

static bool promote(vv_field *type, const vv_number_tally *n) {
    vv_field wider = *type;
    if (type->kind == VV_INT)
        wider.kind = VV_LONG;
    else if (type->kind == VV_FLOAT)
        wider.kind = VV_DOUBLE;
    else if (type->kind == VV_DECIMAL)
        vv_make_decimal(&wider, VV_MAX(n->whole, vv_whole_digits(type)), type->scale);
    if (!holds(&wider, n))
        return false;
    *type = wider;
    return true;
}

/* Keeps the room and the scale that the column had, as far as 38 digits allow. */
static bool retype(vv_field *type, const vv_number_tally *all) {
    int32_t roomy = VV_MAX(all->whole, vv_whole_digits(type));
    const int32_t scales[] = {VV_MAX(vv_number_tally_shown(all), type->scale),
                              VV_MAX(all->scale, type->scale), all->scale};
    for (size_t i = 0; i < VV_COUNT(scales) && !all->special; i++) {
        if (all->whole + scales[i] <= VV_MAX_PRECISION)
            return vv_make_decimal(type, VV_MIN(roomy, VV_MAX_PRECISION - scales[i]), scales[i]);
    }
    if (all->as_double != VV_REAL_SHORTEST)
        return false;
    type->kind = VV_DOUBLE;
    type->precision = type->scale = 0;
    return true;
}

static vv_widening widen_number(const widening *w, const vv_profile *profile,
                                const vv_profile *stored, vv_field *type) {
    vv_number_tally n =
        vv_profile_numbers(profile, w->spelling->decimal_mark, !vv_holds_integers(type));
    if (holds(type, &n))
        return VV_WIDEN_NONE;
    if (promote(type, &n))
        return VV_WIDEN_SCHEMA;
    if (stored)
        vv_number_tally_merge(&n, &stored->numbers.sure[VV_ANY_MARK]);
    /* A stored float is ordered and hashed as its double, which no decimal would equal. */
    if (type->kind == VV_FLOAT || !retype(type, &n))
        return VV_WIDEN_NONE;
    type->id = 0;
    return VV_WIDEN_REWRITE;
}

static void replace(vv_field *field, vv_field type) {
    type.name = field->name;
    type.required = field->required;
    *field = type;
}

static vv_widening give_first_type(const widening *w, const vv_profile *profile, vv_field *field) {
    vv_field type = vv_profile_type(profile, w->spelling, w->arena);
    if (type.origin == VV_UNTYPED)
        return VV_WIDEN_NONE;
    if (type.kind == field->kind)
        type.id = field->id;
    replace(field, type);
    return VV_WIDEN_SCHEMA;
}

static vv_widening widen(const widening *w, const vv_profile *profile, const vv_profile *stored,
                         vv_field *field);

/* Iceberg cannot replace an element, key or value, so the whole list or map is replaced. */
static vv_widening widen_parts(const widening *w, vv_profile *const *parts,
                               vv_profile *const *stored, vv_field *field) {
    vv_widening most = VV_WIDEN_NONE;
    bool replaced = false;
    for (size_t i = 0; i < (field->kind == VV_MAP ? 2U : 1U); i++) {
        vv_widening cost = widen(w, parts[i], stored ? stored[i] : NULL, &field->children[i]);
        most = VV_MAX(most, cost);
        replaced |= cost != VV_WIDEN_NONE && !field->children[i].id;
    }
    if (!replaced)
        return most;
    vv_field_forget_ids(field);
    return VV_WIDEN_REWRITE;
}

static vv_widening widen_map(const widening *w, const vv_profile *profile, const vv_profile *stored,
                             vv_field *field) {
    if (field->children[VV_MAP_KEYS].origin == VV_UNTYPED && profile->members.count) {
        vv_profile objects = {.values = 1,
                              .structs = 1,
                              .members = profile->members,
                              .shapeless = profile->shapeless};
        replace(field, vv_profile_type(&objects, w->spelling, w->arena));
        return VV_WIDEN_REWRITE;
    }
    VV_OWNED(vv_profile) values = vv_profile_new();
    if (profile->parts[VV_MAP_VALUES])
        vv_profile_merge(values, profile->parts[VV_MAP_VALUES]);
    for (size_t i = 0; i < profile->members.count; i++)
        vv_profile_merge(values, profile->members.items[i].profile);
    vv_profile *parts[] = {profile->parts[VV_MAP_KEYS], values};
    return widen_parts(w, parts, stored ? stored->parts : NULL, field);
}

static bool add_fields(const widening *w, const vv_profile *profile, vv_field *field) {
    size_t count = field->count;
    vv_field *children = VV_NEW(w->arena, vv_field, count + profile->members.count);
    memcpy(children, field->children, count * sizeof *children);
    const vv_member *members = vv_profile_members(profile, w->arena);
    for (size_t i = 0; i < profile->members.count && count < VV_MAX_COLUMNS; i++) {
        if (vv_field_find(field, members[i].name))
            continue;
        children[count] = vv_profile_type(members[i].profile, w->spelling, w->arena);
        children[count++].name = vv_arena_strdup(w->arena, members[i].name.data);
    }
    bool gained = count > field->count;
    field->children = children;
    field->count = count;
    return gained;
}

/* A reader tells a NULL struct from one of NULLs by a field that the file has. Only the oldest is
 * in every file, so the files no longer hold once that is replaced. */
static vv_widening widen_struct(const widening *w, const vv_profile *profile,
                                const vv_profile *stored, vv_field *field) {
    int32_t oldest = INT32_MAX;
    for (size_t i = 0; i < field->count; i++)
        oldest = VV_MIN(oldest, field->children[i].id);
    vv_widening most = VV_WIDEN_NONE;
    for (size_t i = 0; i < field->count; i++) {
        vv_field *child = &field->children[i];
        int32_t id = child->id;
        vv_widening cost = widen(w, vv_profile_member(profile, child->name),
                                 vv_profile_member(stored, child->name), child);
        most = id == oldest && child->id != id ? VV_WIDEN_REWRITE : VV_MAX(most, cost);
    }
    return add_fields(w, profile, field) ? VV_MAX(most, VV_WIDEN_SCHEMA) : most;
}

static vv_widening widen(const widening *w, const vv_profile *profile, const vv_profile *stored,
                         vv_field *field) {
    if (!profile || field->origin == VV_DECLARED)
        return VV_WIDEN_NONE;
    if (field->origin == VV_UNTYPED)
        return give_first_type(w, profile, field);
    switch (field->kind) {
    case VV_LIST:
        return widen_parts(w, &profile->parts[VV_LIST_ELEMENTS],
                           stored ? &stored->parts[VV_LIST_ELEMENTS] : NULL, field);
    case VV_MAP:
        return widen_map(w, profile, stored, field);
    case VV_STRUCT:
        return widen_struct(w, profile, stored, field);
    default:
        return vv_kind_numeric(field->kind) ? widen_number(w, profile, stored, field)
                                            : VV_WIDEN_NONE;
    }
}

vv_widening vv_profile_widen(const vv_profile *profile, const vv_profile *stored,
                             const vv_spelling *spelling, vv_arena *arena, vv_field *column) {
    vv_field wider = vv_field_copy(arena, column); /* another schema may share its children */
    vv_widening cost = widen(&(widening){spelling, arena}, profile, stored, &wider);
    if (cost != VV_WIDEN_NONE)
        *column = wider;
    return cost;
}
