#include "decode/debezium.h"

/* The plain value of extended JSON's {"$oid": ...} and its like. Other wrappers stay objects. */
static bool unwrap(const vv_value *value, vv_value *out) {
    if (value->kind != VV_V_STRUCT || value->count != 1)
        return false;
    vv_str name = value->names[0];
    const vv_value *inner = value->items, *long_form = vv_json_get(inner, "$numberLong");
    bool date = vv_str_is(name, "$date");
    int64_t ms = 0;
    if (date && vv_json_integer(long_form ? long_form : inner, &ms)) {
        *out = (vv_value){.kind = VV_V_TIMESTAMPTZ};
        return !__builtin_mul_overflow(ms, 1000, &out->integer);
    }
    if (inner->kind != VV_V_STRING)
        return false;
    *out = *inner;
    if (vv_str_is(name, "$oid"))
        return true;
    out->kind = VV_V_CELL;
    return date || VV_AMONG(name, "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal");
}

static vv_value plain(const vv_value *value, vv_arena *arena);

static vv_value plain_parts(const vv_value *value, vv_arena *arena) {
    vv_value *items = VV_NEW(arena, vv_value, value->count), copy = *value;
    for (size_t i = 0; i < value->count; i++)
        items[i] = plain(&value->items[i], arena);
    copy.items = items;
    return copy;
}

static vv_value plain(const vv_value *value, vv_arena *arena) {
    vv_value inner;
    if (unwrap(value, &inner))
        return inner;
    return value->kind == VV_V_STRUCT || value->kind == VV_V_LIST ? plain_parts(value, arena)
                                                                  : *value;
}

static varve_status read_document(vv_message *message, vv_str text, const vv_value **row,
                                  varve_error *err) {
    vv_value *document = VV_NEW(message->arena, vv_value, 1);
    VV_TRY(vv_json_parse_copy(message->tape, text, message->arena, document, err), err,
           "the MongoDB document");
    *document = plain_parts(document, message->arena);
    *row = document;
    return VARVE_OK;
}

varve_status vv_mongo_key(vv_message *message, const vv_value **row, varve_error *err) {
    vv_str id = vv_json_get_text(message->key, "id");
    if (!id.len)
        return VARVE_OK;
    const char *text = vv_arena_printf(message->arena, "{\"_id\":%.*s}", (int)id.len, id.data);
    return read_document(message, vv_str_of(text), row, err);
}

varve_status vv_mongo_read(vv_message *message, vv_op op, varve_error *err) {
    static const vv_str key = {"_id", 3};
    const char *member = op == VV_DELETE ? "before" : "after";
    const vv_value *row = vv_json_get(message->body, member);
    if (vv_json_is(row, VV_V_STRING))
        VV_CHECK(read_document(message, row->text, &row, err));
    else if (op == VV_DELETE && vv_json_missing(row))
        VV_CHECK(vv_mongo_key(message, &row, err));
    message->key_names = &key;
    message->key_count = 1;
    return vv_message_set(message, op, row, NULL, member, err);
}
