/* GoldenGate's two JSON formatters: one sends "before" and "after", the other the row's columns
 * among its own members. */
#include "decode/envelope.h"
#include "decode/position.h"
#include "util/text.h"

static bool has_images(const vv_value *body) {
    return vv_json_get(body, "after") || vv_json_get(body, "before");
}

static bool matches(const vv_value *body, bool declared) {
    if (!vv_json_get(body, "op_type"))
        return false;
    bool timed = vv_json_get(body, "op_ts") || vv_json_get(body, "current_ts");
    bool placed = vv_json_get(body, "pos");
    return declared ||
           (vv_json_get(body, "table") && (has_images(body) ? timed || placed : timed && placed));
}

static const vv_value *own_columns(const vv_value *body, vv_arena *arena) {
    vv_object row = vv_object_new(arena, body->count);
    for (size_t i = 0; i < body->count; i++)
        if (!VV_AMONG(body->names[i], "table", "op_type", "op_ts", "current_ts", "pos",
                      "primary_keys", "tokens"))
            vv_object_add(&row, body->names[i], &body->items[i]);
    return row.value->count ? row.value : NULL;
}

static varve_status read_message(vv_message *message, varve_error *err) {
    const vv_value *body = message->body, *position = vv_json_get(body, "pos");
    vv_provenance *from = &message->from;
    from->table = vv_qualified_name(message->arena, vv_str_of(""), vv_str_of(""),
                                    vv_json_get_text(body, "table"));
    from->time_ms = vv_time_ms(vv_json_get_text(body, "op_ts"));
    from->has_position = !vv_json_missing(position);
    if (from->has_position && !vv_position_add_number(from->position, vv_json_text(position)))
        return vv_fail(err, VARVE_ECORRUPT, "pos %s is not a place in a trail",
                       vv_show(vv_json_text(position)).text);
    vv_str type = vv_json_get_text(body, "op_type");
    if (!VV_AMONG(type, "I", "U", "D", "T"))
        return vv_unknown_operation("GoldenGate", "op_type", type, err);
    vv_op op = vv_str_is(type, "D") ? VV_DELETE : vv_str_is(type, "T") ? VV_TRUNCATE : VV_UPSERT;
    vv_message_name_key(message, vv_json_get(body, "primary_keys"));
    const char *member = op == VV_DELETE ? "before" : "after";
    const vv_value *before = vv_json_get(body, "before");
    const vv_value *row =
        has_images(body) ? vv_json_get(body, member) : own_columns(body, message->arena);
    /* An update may leave out of "after" the columns that it did not change. */
    if (op == VV_UPSERT && vv_json_is(before, VV_V_STRUCT) && vv_json_is(row, VV_V_STRUCT))
        row = vv_overlay(message->arena, before, row);
    return vv_message_set(message, op, row, before, member, err);
}

const vv_envelope vv_ogg = {"ogg", matches, read_message};
