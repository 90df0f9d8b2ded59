/* The JSON that AWS DMS sends to Kinesis and Kafka: the row in "data", the rest in "metadata". */
#include "decode/envelope.h"

static bool matches(const vv_value *body, bool declared) {
    const vv_value *metadata = vv_json_get(body, "metadata");
    return vv_json_get(metadata, "operation") && (declared || vv_json_get(metadata, "record-type"));
}

/* A before-image rule adds, for a column x, the column BI_x. Moves those out of the row. */
static void part_images(vv_arena *arena, const vv_value **row, const vv_value **old) {
    const vv_value *data = *row;
    vv_object after = vv_object_new(arena, data->count), before = vv_object_new(arena, data->count);
    for (size_t i = 0; i < data->count; i++) {
        vv_str name = data->names[i];
        if (vv_str_take_prefix(&name, "BI_") && vv_json_find(data, name))
            vv_object_add(&before, name, &data->items[i]);
        else
            vv_object_add(&after, data->names[i], &data->items[i]);
    }
    *row = after.value;
    if (before.value->count)
        *old = before.value;
}

static varve_status read_message(vv_message *message, varve_error *err) {
    const vv_value *body = message->body, *metadata = vv_json_get(body, "metadata");
    vv_str operation = vv_json_get_text(metadata, "operation");
    bool truncate = vv_str_is(operation, "truncate-table");
    if (vv_str_is(vv_json_get_text(metadata, "record-type"), "control") && !truncate)
        return VARVE_OK;
    message->from.table =
        vv_qualified_name(message->arena, vv_str_of(""), vv_json_get_text(metadata, "schema-name"),
                          vv_json_get_text(metadata, "table-name"));
    message->from.time_ms = vv_time_ms(vv_json_get_text(metadata, "timestamp"));
    if (truncate)
        return vv_message_set(message, VV_TRUNCATE, NULL, NULL, "data", err);
    if (!VV_AMONG(operation, "load", "insert", "update", "delete"))
        return vv_unknown_operation("DMS", "operation", operation, err);
    const vv_value *row = vv_json_get(body, "data"), *old = vv_json_get(body, "before-image");
    if (vv_json_is(row, VV_V_STRUCT))
        part_images(message->arena, &row, &old);
    return vv_message_set(message, vv_str_is(operation, "delete") ? VV_DELETE : VV_UPSERT, row,
                          vv_str_is(operation, "update") ? old : NULL, "data", err);
}

const vv_envelope vv_dms = {"dms", matches, read_message};
