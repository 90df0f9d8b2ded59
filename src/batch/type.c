#include "batch/type.h"

#include "util/text.h"

vv_field vv_field_copy(vv_arena *arena, const vv_field *field) {
    vv_field copy = *field;
    copy.name = field->name ? vv_arena_strdup(arena, field->name) : NULL;
    copy.children = VV_NEW(arena, vv_field, field->count);
    for (size_t i = 0; i < field->count; i++)
        copy.children[i] = vv_field_copy(arena, &field->children[i]);
    return copy;
}

bool vv_field_same_type(const vv_field *a, const vv_field *b) {
    if (a->kind != b->kind || a->precision != b->precision || a->scale != b->scale ||
        a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        if (a->kind == VV_STRUCT &&
            !vv_name_equal(vv_str_of(a->children[i].name), vv_str_of(b->children[i].name)))
            return false;
        if (!vv_field_same_type(&a->children[i], &b->children[i]))
            return false;
    }
    return true;
}

vv_field *vv_field_find(const vv_field *parent, vv_str name) {
    for (size_t i = 0; i < parent->count; i++) {
        if (vv_str_is(name, parent->children[i].name))
            return &parent->children[i];
    }
    for (size_t i = 0; i < parent->count; i++) {
        if (vv_name_equal(name, vv_str_of(parent->children[i].name)))
            return &parent->children[i];
    }
    return NULL;
}

vv_field *vv_field_by_id(const vv_field *root, int32_t id) {
    for (size_t i = 0; i < root->count; i++) {
        vv_field *child = &root->children[i];
        vv_field *found = child->id == id ? child : vv_field_by_id(child, id);
        if (found)
            return found;
    }
    return NULL;
}

vv_field *vv_field_append(vv_arena *arena, vv_field *parent, vv_field child) {
    vv_field *children = VV_NEW(arena, vv_field, parent->count + 1);
    if (parent->count)
        memcpy(children, parent->children, parent->count * sizeof *children);
    children[parent->count] = child;
    parent->children = children;
    return &children[parent->count++];
}

void vv_field_assign_ids(vv_field *root, int32_t *last_id) {
    for (size_t i = 0; i < root->count; i++) {
        if (!root->children[i].id)
            root->children[i].id = ++*last_id;
    }
    for (size_t i = 0; i < root->count; i++)
        vv_field_assign_ids(&root->children[i], last_id);
}

vv_field vv_list_of(vv_arena *arena, vv_field element, vv_origin origin) {
    vv_field list = {.kind = VV_LIST, .origin = origin};
    element.name = "element";
    vv_field_append(arena, &list, element);
    return list;
}

vv_field vv_map_of(vv_arena *arena, vv_field key, vv_field value, vv_origin origin) {
    vv_field map = {.kind = VV_MAP, .origin = origin};
    key.name = "key";
    key.required = true;
    value.name = "value";
    vv_field_append(arena, &map, key);
    vv_field_append(arena, &map, value);
    return map;
}
