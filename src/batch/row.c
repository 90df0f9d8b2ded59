#include "batch/row.h"

#include "batch/number.h"

/* Takes the row's first value if it is that field's; otherwise gives nothing. */
static vv_str take_if_next(vv_str *row, int32_t field_id) {
    const char *at = row->data;
    if (!row->len || vv_take_varint(&at) != (uint64_t)field_id)
        return (vv_str){"", 0};
    vv_str packed = vv_take_packed(&at);
    *row = (vv_str){at, row->len - (size_t)(at - row->data)};
    return packed;
}

vv_str vv_row_find(vv_str row, int32_t field_id) {
    for (const char *at = row.data; (size_t)(at - row.data) < row.len;) {
        uint64_t id = vv_take_varint(&at);
        vv_str packed = vv_take_packed(&at);
        if (id == (uint64_t)field_id)
            return packed;
    }
    return (vv_str){"", 0};
}

/* Reads a row's columns in a schema's order: at no cost where the row was packed in that order,
 * and by search where it has columns that the schema has dropped or moved. */
typedef struct {
    vv_str whole, rest;
    bool ordered;
} row_walk;

static row_walk walk_start(vv_str row, const vv_field *schema) {
    vv_str rest = row;
    for (size_t i = 0; i < schema->count && rest.len; i++)
        take_if_next(&rest, schema->children[i].id);
    return (row_walk){row, row, !rest.len};
}

static vv_str walk_next(row_walk *walk, int32_t field_id) {
    return walk->ordered ? take_if_next(&walk->rest, field_id) : vv_row_find(walk->whole, field_id);
}

static int64_t signed_payload(vv_str payload) {
    int32_t narrow = 0;
    int64_t wide = 0;
    if (payload.len == sizeof narrow) {
        memcpy(&narrow, payload.data, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, payload.data, sizeof wide);
    return wide;
}

static vv_value unpack_exact(vv_str payload, const vv_field *field) {
    vv_value value = {.kind = VV_V_EXACT, .scale = (uint8_t)payload.data[0]};
    vv_str digits = {payload.data + 1, payload.len - 1};
    if (digits.len == sizeof value.exact)
        memcpy(&value.exact, digits.data, sizeof value.exact);
    else
        value.exact = signed_payload(digits);
    if (field->kind == VV_DECIMAL && field->scale > value.scale) {
        value.exact *= (vv_int128)vv_power_of_ten(field->scale - value.scale);
        value.scale = field->scale;
    }
    return value;
}

/* A list's elements, or a map's keys and values. */
static vv_value unpack_items(vv_value_kind kind, vv_str payload, const vv_field *field,
                             vv_arena *arena) {
    uint32_t count = 0;
    for (const char *at = payload.data; at < payload.data + payload.len; count++)
        vv_take_packed(&at);
    vv_value *items = VV_NEW(arena, vv_value, count);
    for (uint32_t i = 0; i < count; i++)
        items[i] =
            vv_unpack(vv_take_packed(&payload.data), &field->children[i % field->count], arena);
    return (vv_value){.kind = kind, .count = count, .items = items};
}

static vv_value unpack_struct(vv_str row, const vv_field *field, vv_arena *arena) {
    vv_value *items = VV_NEW(arena, vv_value, field->count);
    vv_str *names = VV_NEW(arena, vv_str, field->count);
    for (size_t i = 0; i < field->count; i++)
        names[i] = vv_str_of(field->children[i].name);
    vv_row_unpack(row, field, arena, items);
    return (vv_value){
        .kind = VV_V_STRUCT, .count = (uint32_t)field->count, .items = items, .names = names};
}

vv_value vv_unpack(vv_str packed, const vv_field *field, vv_arena *arena) {
    vv_str payload = {0};
    vv_tag tag = packed.len ? vv_take(&packed.data, &payload) : VV_TAG_NULL;
    switch (tag) {
    case VV_TAG_NULL:
        break;
    case VV_TAG_ABSENT:
        return (vv_value){.kind = VV_V_ABSENT};
    case VV_TAG_FALSE:
    case VV_TAG_TRUE:
        return (vv_value){.kind = VV_V_BOOLEAN, .boolean = tag == VV_TAG_TRUE};
    case VV_TAG_EXACT32:
    case VV_TAG_EXACT64:
    case VV_TAG_EXACT128:
        return unpack_exact(payload, field);
    case VV_TAG_DOUBLE: {
        vv_value value = {.kind = field->kind == VV_FLOAT ? VV_V_FLOAT : VV_V_DOUBLE};
        memcpy(&value.real, payload.data, sizeof value.real);
        return value;
    }
    case VV_TAG_DATE:
        return (vv_value){.kind = VV_V_DATE, .integer = signed_payload(payload)};
    case VV_TAG_TIME:
        return (vv_value){.kind = VV_V_TIME, .integer = signed_payload(payload)};
    case VV_TAG_TIMESTAMP:
        return (vv_value){.kind = VV_V_TIMESTAMP, .integer = signed_payload(payload)};
    case VV_TAG_TIMESTAMPTZ:
        return (vv_value){.kind = VV_V_TIMESTAMPTZ, .integer = signed_payload(payload)};
    case VV_TAG_STRING:
        return (vv_value){.kind = VV_V_STRING, .text = payload};
    case VV_TAG_BINARY:
        return (vv_value){.kind = VV_V_BINARY, .text = payload};
    case VV_TAG_LIST:
        return unpack_items(VV_V_LIST, payload, field, arena);
    case VV_TAG_STRUCT:
        return unpack_struct(payload, field, arena);
    case VV_TAG_MAP:
        return unpack_items(VV_V_MAP, payload, field, arena);
    }
    return (vv_value){.kind = VV_V_NULL};
}

void vv_row_unpack(vv_str row, const vv_field *schema, vv_arena *arena, vv_value *values) {
    row_walk walk = walk_start(row, schema);
    for (size_t i = 0; i < schema->count; i++) {
        const vv_field *column = &schema->children[i];
        values[i] = vv_unpack(walk_next(&walk, column->id), column, arena);
    }
}

void vv_row_fill(vv_buf *out, const vv_field *schema, vv_str partial, vv_str base) {
    row_walk sent = walk_start(partial, schema);
    row_walk stored = walk_start(base, schema);
    for (size_t i = 0; i < schema->count; i++) {
        int32_t id = schema->children[i].id;
        vv_str packed = walk_next(&sent, id);
        vv_str kept = walk_next(&stored, id);
        if (packed.len && packed.data[0] == VV_TAG_ABSENT)
            packed = kept;
        if (packed.len) {
            vv_buf_varint(out, (uint64_t)id);
            vv_buf_add(out, packed.data, packed.len);
        }
    }
}
