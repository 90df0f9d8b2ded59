#include "decode/json_rows.h"

#include "batch/format.h"
#include "decode/json_parse.h"
#include "decode/layout.h"
#include "util/text.h"

const vv_json_schema *vv_json_schema_get(vv_json_schemas *schemas, const vv_value *schema,
                                         vv_shape (*compile)(const vv_value *, vv_arena *),
                                         vv_str prefix) {
    schemas->text.len = 0;
    vv_format_json(&schemas->text, schema);
    vv_hash id = vv_hash128(schemas->text.data, schemas->text.len, compile == vv_shape_of_mysql);
    size_t at = 0, count = VV_COUNT(schemas->slots);
    while (at < count && !vv_hash_equal(schemas->slots[at].id, id))
        at++;
    if (at < count)
        return &schemas->slots[schemas->latest = at];
    if (schemas->next >= count && schemas->next % count == schemas->latest)
        schemas->next++;
    schemas->latest = schemas->next++ % count;
    vv_json_schema *slot = &schemas->slots[schemas->latest];
    vv_arena_reset(&slot->arena);
    slot->id = id;
    slot->shape = compile(schema, &slot->arena);
    slot->name = vv_str_copy(&slot->arena, vv_json_get_text(schema, "name"));
    slot->prefix = vv_str_copy(&slot->arena, prefix);
    return slot;
}

const vv_json_schema *vv_json_schema_recall(vv_json_schemas *schemas, vv_str message) {
    size_t used = VV_MIN(schemas->next, VV_COUNT(schemas->slots));
    for (size_t i = 0; i < used; i++) {
        size_t at = (schemas->latest + i) % used;
        vv_str prefix = schemas->slots[at].prefix;
        if (prefix.len && prefix.len < message.len &&
            !memcmp(prefix.data, message.data, prefix.len)) {
            schemas->latest = at;
            return &schemas->slots[at];
        }
    }
    return NULL;
}

void vv_json_schemas_clear(vv_json_schemas *schemas) {
    for (size_t i = 0; i < VV_COUNT(schemas->slots); i++)
        vv_arena_clear(&schemas->slots[i].arena);
    vv_buf_clear(&schemas->text);
}

static void add_names(vv_buf *out, const vv_str *names, size_t count) {
    vv_buf_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        vv_buf_varint(out, names[i].len);
        vv_buf_add(out, names[i].data, names[i].len);
    }
}

static vv_hash identify(vv_buf *text, const vv_value *object, const vv_row_context *context) {
    text->len = 0;
    add_names(text, object->names, object->count);
    add_names(text, context->key, context->key_count);
    if (context->shape) {
        vv_buf_add(text, &context->schema_id, sizeof context->schema_id);
        add_names(text, &context->shape->name, 1);
    }
    return vv_hash128(text->data, text->len, 0);
}

static void set_key(vv_layout *layout, const vv_value *object, const vv_row_context *context,
                    vv_arena *arena) {
    if (!context->key_count || context->key_count > object->count)
        return;
    const char **key = VV_NEW(arena, const char *, context->key_count);
    for (size_t k = 0; k < context->key_count; k++) {
        for (size_t i = 0; i < object->count && !key[k]; i++)
            if (vv_name_equal(object->names[i], context->key[k]))
                key[k] = layout->columns[i].name;
        if (!key[k])
            return;
    }
    layout->key = key;
    layout->key_count = context->key_count;
}

static bool is_bare(const vv_row_context *context) {
    return !context->shape && !context->key_count;
}

static void lay_out(struct vv_json_layout *slot, const vv_value *object,
                    const vv_row_context *context) {
    vv_arena *arena = &slot->arena;
    vv_arena_reset(arena);
    vv_column *columns = VV_NEW(arena, vv_column, object->count);
    vv_str *names = VV_NEW(arena, vv_str, object->count);
    slot->bare = is_bare(context) ? names : NULL;
    slot->shapes = VV_NEW(arena, size_t, object->count);
    for (size_t i = 0; i < object->count; i++) {
        const vv_shape *shape = vv_shape_child(context->shape, object->names[i], i);
        slot->shapes[i] = shape ? (size_t)(shape - context->shape->children) : SIZE_MAX;
        names[i] = vv_str_copy(arena, object->names[i]);
        columns[i].name = names[i].data;
        columns[i].has_default = shape && shape->has_default;
        if (shape && shape->type.kind) {
            vv_field *type = VV_NEW(arena, vv_field, 1);
            *type = vv_field_copy(arena, &shape->type);
            columns[i].type = type;
        }
    }
    slot->layout = (vv_layout){.columns = columns, .count = object->count};
    set_key(&slot->layout, object, context, arena);
    vv_layout_seal(&slot->layout);
}

static bool nests_within(const vv_value *value, int levels) {
    if (value->kind != VV_V_STRUCT && value->kind != VV_V_LIST)
        return true;
    for (size_t i = 0; levels && i < value->count; i++)
        if (!nests_within(&value->items[i], levels - 1))
            return false;
    return levels > 0;
}

/* Quicker than hashing the names. */
static bool is_like_latest(const vv_json_layouts *layouts, const vv_value *object,
                           const vv_row_context *context) {
    const struct vv_json_layout *slot = layouts->latest;
    if (!slot || !slot->bare || !is_bare(context) || slot->layout.count != object->count)
        return false;
    for (size_t i = 0; i < object->count; i++)
        if (!vv_str_equal(slot->bare[i], object->names[i]))
            return false;
    return true;
}

static varve_status find_layout(vv_json_layouts *layouts, const vv_value *object,
                                const vv_row_context *context, varve_error *err) {
    vv_hash id = identify(&layouts->text, object, context);
    struct vv_json_layout *slot = &layouts->slots[id.lo % VV_COUNT(layouts->slots)];
    if (!slot->shapes || !vv_hash_equal(slot->id, id)) {
        for (size_t i = 0; i < object->count; i++)
            if (!vv_name_trim(object->names[i]).len)
                return vv_fail(err, VARVE_ECORRUPT, "member %zu of the row has no name", i + 1);
        lay_out(slot, object, context);
        slot->id = id;
    }
    layouts->latest = slot;
    return VARVE_OK;
}

varve_status vv_json_row(vv_json_layouts *layouts, const vv_value *object,
                         const vv_row_context *context, vv_arena *arena, const vv_layout **layout,
                         vv_value **values, varve_error *err) {
    if (!nests_within(object, VV_MAX_DEPTH))
        return vv_fail(err, VARVE_EREFUSED, "values nest deeper than the limit of %d levels",
                       VV_MAX_DEPTH);
    if (!is_like_latest(layouts, object, context))
        VV_CHECK(find_layout(layouts, object, context, err));
    const struct vv_json_layout *slot = layouts->latest;
    *layout = &slot->layout;
    *values = VV_NEW(arena, vv_value, object->count);
    for (size_t i = 0; i < object->count; i++)
        (*values)[i] = context->shape && slot->shapes[i] != SIZE_MAX
                           ? vv_shape_read(&context->shape->children[slot->shapes[i]],
                                           &object->items[i], arena)
                           : object->items[i];
    return VARVE_OK;
}

void vv_json_layouts_clear(vv_json_layouts *layouts) {
    for (size_t i = 0; i < VV_COUNT(layouts->slots); i++)
        vv_arena_clear(&layouts->slots[i].arena);
    vv_buf_clear(&layouts->text);
}
