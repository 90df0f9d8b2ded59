/* Maxwell's daemon: one row a message, with only the changed columns in "old". */
#include "decode/envelope.h"

static bool changes_no_row(vv_str type) {
    return VV_AMONG(type, "bootstrap-start", "bootstrap-complete", "heartbeat", "table-create",
                    "table-alter", "table-drop", "database-create", "database-alter",
                    "database-drop");
}

static bool matches(const vv_value *body, bool declared) {
    vv_str type = vv_json_get_text(body, "type");
    if (!type.len || (!declared && !(vv_json_get(body, "database") && vv_json_get(body, "ts"))))
        return false;
    const vv_value *data = vv_json_get(body, "data");
    if (vv_json_is(data, VV_V_STRUCT))
        return declared || vv_json_get(body, "table");
    return declared || (changes_no_row(type) && vv_json_get(body, "sql"));
}

static varve_status read_message(vv_message *message, varve_error *err) {
    const vv_value *body = message->body;
    vv_str type = vv_json_get_text(body, "type");
    if (changes_no_row(type))
        return VARVE_OK;
    message->from.table = vv_qualified_name(message->arena, vv_json_get_text(body, "database"),
                                            vv_str_of(""), vv_json_get_text(body, "table"));
    if (!VV_AMONG(type, "insert", "update", "delete", "bootstrap-insert"))
        return vv_unknown_operation("Maxwell", "type", type, err);
    int64_t seconds = 0;
    if (vv_json_integer(vv_json_get(body, "ts"), &seconds) && seconds == (uint32_t)seconds)
        message->from.time_ms = seconds * 1000;
    vv_message_name_key(message, vv_json_get(body, "primary_key_columns"));
    const vv_value *row = vv_json_get(body, "data"), *old = vv_json_get(body, "old");
    if (vv_json_is(row, VV_V_STRUCT) && vv_json_is(old, VV_V_STRUCT))
        old = vv_overlay(message->arena, row, old);
    return vv_message_set(message, vv_str_is(type, "delete") ? VV_DELETE : VV_UPSERT, row, old,
                          "data", err);
}

const vv_envelope vv_maxwell = {"maxwell", matches, read_message};
