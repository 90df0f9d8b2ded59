#include "iceberg/fields.h"

json_t *vv_layout_record(const char *name) {
    return vv_doc_pack("{s:s,s:s,s:[]}", "type", "record", "name", name, "fields");
}

void vv_layout_required(json_t *record, int32_t id, const char *name, json_t *type) {
    vv_doc_push(vv_doc_array(record, "fields"),
                vv_doc_pack("{s:s,s:o,s:i}", "name", name, "type", type, "field-id", id));
}

void vv_layout_optional(json_t *record, int32_t id, const char *name, json_t *type) {
    vv_doc_push(vv_doc_array(record, "fields"),
                vv_doc_pack("{s:s,s:[s,o],s:n,s:i}", "name", name, "type", "null", type, "default",
                            "field-id", id));
}

json_t *vv_layout_list(int32_t element_id, json_t *type) {
    return vv_doc_pack("{s:s,s:o,s:i}", "type", "array", "items", type, "element-id", element_id);
}

json_t *vv_layout_map(int32_t key_id, json_t *value_type) {
    VV_AUTO(vv_arena) arena = {0};
    json_t *pair = vv_layout_record(vv_arena_printf(&arena, "k%d_v%d", key_id, key_id + 1));
    vv_layout_required(pair, key_id, "key", json_string("int"));
    vv_layout_required(pair, key_id + 1, "value", value_type);
    return vv_doc_pack("{s:s,s:o,s:s}", "type", "array", "items", pair, "logicalType", "map");
}

void vv_layout_start(vv_avro_writer *writer, json_t *record, const vv_avro_header_entry *header,
                     size_t header_count) {
    VV_AUTO(vv_arena) arena = {0};
    vv_avro_writer_start(writer, vv_doc_text(record, &arena),
                         vv_avro_codec_named(vv_str_of("deflate")), header, header_count);
    json_decref(record);
}

void vv_get_fail(vv_getter *get, int32_t id, const char *problem) {
    if (!get->status)
        get->status = vv_fail(get->err, VARVE_ECORRUPT, "field %d %s", id, problem);
}

const vv_avro_datum *vv_get(vv_getter *get, const vv_avro_datum *record, int32_t id,
                            vv_avro_kind kind) {
    const vv_avro_datum *field = vv_avro_get(record, id);
    vv_avro_kind found = field->type->kind;
    if (found == kind || (found == VV_AVRO_INT && kind == VV_AVRO_LONG))
        return field;
    if (found != VV_AVRO_NULL)
        vv_get_fail(get, id, "has the wrong type");
    return NULL;
}

int64_t vv_get_long_or(vv_getter *get, const vv_avro_datum *record, int32_t id, int64_t absent) {
    const vv_avro_datum *field = vv_get(get, record, id, VV_AVRO_LONG);
    return field ? field->integer : absent;
}

int64_t vv_get_count(vv_getter *get, const vv_avro_datum *record, int32_t id, int64_t max) {
    int64_t value = vv_get_long_or(get, record, id, -1);
    if (value >= 0 && value <= max)
        return value;
    vv_get_fail(get, id, "is missing or out of range");
    return 0;
}

vv_str vv_get_bytes(vv_getter *get, const vv_avro_datum *record, int32_t id) {
    const vv_avro_datum *field = vv_get(get, record, id, VV_AVRO_BYTES);
    return field ? vv_str_copy(get->arena, field->bytes) : (vv_str){0};
}

const char *vv_get_text(vv_getter *get, const vv_avro_datum *record, int32_t id, bool required) {
    const vv_avro_datum *field = vv_get(get, record, id, VV_AVRO_STRING);
    if (!field && !required)
        return NULL;
    if (field && !memchr(field->bytes.data, '\0', field->bytes.len))
        return vv_str_copy(get->arena, field->bytes).data;
    vv_get_fail(get, id, "is missing or is not text");
    return "";
}
