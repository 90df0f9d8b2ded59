#include "change/result_column.h"

#include "batch/profile_private.h"
#include "change/alter.h"

/* Without ids, and no longer to widen by itself. */
static vv_field dictated(vv_arena *arena, const vv_field *result) {
    vv_field type = *result;
    type.name = vv_arena_strdup(arena, result->name);
    type.id = 0;
    type.required = false;
    type.origin = result->origin == VV_UNTYPED ? VV_UNTYPED : VV_DECLARED;
    type.children = VV_NEW(arena, vv_field, result->count);
    for (size_t i = 0; i < result->count; i++)
        type.children[i] = dictated(arena, &result->children[i]);
    if (type.kind == VV_MAP)
        type.children[0].required = true;
    return type;
}

/* Returns whether Iceberg lets files of the old type be read as the new. */
static bool merge_exact(vv_field *type, const vv_field *result) {
    int32_t whole = VV_MAX(vv_whole_digits(type), vv_whole_digits(result));
    uint8_t scale = VV_MAX(type->scale, result->scale);
    if (type->kind != VV_DECIMAL && result->kind != VV_DECIMAL) {
        type->kind = VV_MAX(type->kind, result->kind);
        return true;
    }
    bool promotes = type->kind == VV_DECIMAL && type->scale == scale;
    type->kind = VV_DECIMAL;
    type->precision = (uint8_t)VV_MIN(whole + scale, VV_MAX_PRECISION);
    type->scale = scale;
    return promotes;
}

static bool merge(vv_arena *arena, vv_field *type, const vv_field *result, bool looked_up);

static bool merge_children(vv_arena *arena, vv_field *type, const vv_field *result,
                           bool looked_up) {
    bool promotes = true;
    for (size_t i = 0; i < result->count; i++) {
        const vv_field *child = &result->children[i];
        vv_field *old = type->kind == VV_STRUCT ? vv_field_find(type, vv_str_of(child->name))
                                                : &type->children[i];
        if (old)
            promotes &= merge(arena, old, child, looked_up);
        else
            vv_field_append(arena, type, dictated(arena, child));
    }
    return promotes;
}

/* Makes `type` hold both. Returns whether stored files still do. */
static bool merge(vv_arena *arena, vv_field *type, const vv_field *result, bool looked_up) {
    bool typed = type->origin != VV_UNTYPED;
    if (result->origin == VV_UNTYPED || (typed && looked_up && type->kind == VV_STRING))
        return true;
    if (vv_kind_exact(type->kind) && vv_kind_exact(result->kind))
        return merge_exact(type, result);
    if (typed && type->kind == result->kind)
        return merge_children(arena, type, result, looked_up);
    if (type->kind == VV_DOUBLE &&
        (result->kind == VV_FLOAT || (looked_up && vv_kind_exact(result->kind))))
        return true;
    const char *name = type->name;
    *type = dictated(arena, result);
    type->name = name;
    return false;
}

varve_status vv_follow_column(vv_columns *columns, const vv_field *result, bool looked_up,
                              varve_error *err) {
    vv_arena *arena = &columns->arena;
    vv_slot *slot = vv_columns_find(columns, result->name);
    if (!slot) {
        vv_field type = dictated(arena, result);
        return vv_columns_add(columns, result->name, &type, err);
    }
    vv_field type = vv_field_copy(arena, &slot->field);
    if (!merge(arena, &type, result, looked_up)) {
        type = dictated(arena, &type);
        return vv_alter_retype(columns, &type, err);
    }
    if (slot->stored && !vv_field_same_type(&type, &slot->field))
        vv_columns_tell(columns, "column %s is widened from %s to %s", vv_show_name(type.name).text,
                        vv_type_name(arena, &slot->field), vv_type_name(arena, &type));
    slot->field = type;
    return VARVE_OK;
}
