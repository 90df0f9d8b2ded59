/* Canal's flat messages: a statement's rows in "data", and their changed columns in "old". */
#include "batch/format.h"
#include "decode/envelope.h"

static bool matches(const vv_value *body, bool declared) {
    if (!vv_json_get_text(body, "type").len)
        return false;
    if (declared)
        return !vv_json_is(vv_json_get(body, "data"), VV_V_STRUCT);
    return vv_json_get(body, "table") &&
           (vv_json_get(body, "isDdl") || vv_json_get(body, "mysqlType") ||
            (vv_json_get(body, "es") && vv_json_is(vv_json_get(body, "data"), VV_V_LIST)));
}

/* Replaying one bad row must not apply the message's other rows again. */
static void spell_event(const vv_message *message, size_t event, vv_buf *out) {
    const vv_value *body = message->body;
    VV_AUTO(vv_arena) arena = {0};
    vv_object single = vv_object_new(&arena, body->count);
    for (size_t i = 0; i < body->count; i++) {
        vv_value member = body->items[i];
        if (member.kind == VV_V_LIST && member.count == message->count &&
            VV_AMONG(body->names[i], "data", "old")) {
            member.items += event;
            member.count = 1;
        }
        vv_object_add(&single, body->names[i], &member);
    }
    vv_format_json(out, single.value);
}

static varve_status read_rows(vv_message *message, vv_op op, varve_error *err) {
    const vv_value *rows = vv_json_get(message->body, "data");
    const vv_value *olds = vv_json_get(message->body, "old");
    if (!vv_json_is(rows, VV_V_LIST))
        return vv_fail(err, VARVE_ECORRUPT, "the change names no row: \"data\" is not an array");
    bool has_old = op == VV_UPSERT && vv_json_is(olds, VV_V_LIST) && olds->count;
    if (has_old && olds->count != rows->count)
        return vv_fail(err, VARVE_ECORRUPT, "\"data\" has %u rows, but \"old\" has %u", rows->count,
                       olds->count);
    vv_event *events = VV_NEW(message->arena, vv_event, rows->count);
    for (size_t i = 0; i < rows->count; i++) {
        events[i] = (vv_event){op, &rows->items[i]};
        if (events[i].row->kind != VV_V_STRUCT)
            return vv_fail(err, VARVE_ECORRUPT, "row %zu of \"data\" is not an object", i + 1);
        if (has_old && olds->items[i].kind == VV_V_STRUCT)
            events[i].old = vv_overlay(message->arena, events[i].row, &olds->items[i]);
    }
    message->events = events;
    message->count = rows->count;
    message->spell_event = spell_event;
    return VARVE_OK;
}

static varve_status read_message(vv_message *message, varve_error *err) {
    const vv_value *body = message->body, *ddl = vv_json_get(body, "isDdl");
    vv_str type = vv_json_get_text(body, "type");
    bool truncate = vv_str_is(type, "TRUNCATE");
    if ((vv_json_is(ddl, VV_V_BOOLEAN) && ddl->boolean && !truncate) ||
        VV_AMONG(type, "QUERY", "MHEARTBEAT", "GTID", "XACOMMIT", "XAROLLBACK", "TIDB_WATERMARK"))
        return VARVE_OK;
    message->from.table = vv_qualified_name(message->arena, vv_json_get_text(body, "database"),
                                            vv_str_of(""), vv_json_get_text(body, "table"));
    if (!vv_json_integer(vv_json_get(body, "es"), &message->from.time_ms))
        message->from.time_ms = 0;
    if (truncate)
        return vv_message_set(message, VV_TRUNCATE, NULL, NULL, "data", err);
    if (!VV_AMONG(type, "INSERT", "UPDATE", "DELETE", "INIT"))
        return vv_unknown_operation("Canal", "type", type, err);
    vv_message_name_key(message, vv_json_get(body, "pkNames"));
    const vv_value *types = vv_json_get(body, "mysqlType");
    message->mysql_types = vv_json_is(types, VV_V_STRUCT) ? types : NULL;
    return read_rows(message, vv_str_is(type, "DELETE") ? VV_DELETE : VV_UPSERT, err);
}

const vv_envelope vv_canal = {"canal", matches, read_message};
