#include "iceberg/doc.h"

#include <stdarg.h>

#include "util/text.h"

static json_t *or_abort(json_t *made) {
    if (!made)
        abort();
    return made;
}

json_t *vv_doc_pack(const char *format, ...) {
    va_list args;
    va_start(args, format);
    json_t *made = json_vpack_ex(NULL, 0, format, args);
    va_end(args);
    return or_abort(made);
}

json_t *vv_doc_string(const char *text) {
    VV_AUTO(vv_buf) valid = {0};
    for (vv_str rest = vv_str_of(text); rest.len;) {
        int32_t code = vv_utf8_next(&rest);
        vv_utf8_add(&valid, code < 0 ? 0xfffd : (uint32_t)code);
    }
    return or_abort(json_string(vv_buf_cstr(&valid)));
}

void vv_doc_set(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) != 0)
        abort();
}

void vv_doc_push(json_t *array, json_t *value) {
    if (json_array_append_new(array, value) != 0)
        abort();
}

void vv_doc_mark(json_t *set, const char *key) {
    if (json_object_set_new_nocheck(set, key, json_null()) != 0)
        abort();
}

json_t *vv_doc_object(json_t *object, const char *key) {
    if (!json_is_object(json_object_get(object, key)))
        vv_doc_set(object, key, json_object());
    return json_object_get(object, key);
}

json_t *vv_doc_array(json_t *object, const char *key) {
    if (!json_is_array(json_object_get(object, key)))
        vv_doc_set(object, key, json_array());
    return json_object_get(object, key);
}

static int add_text(const char *text, size_t len, void *out) {
    vv_buf_add(out, text, len);
    return 0;
}

void vv_doc_write(const json_t *doc, vv_buf *out) {
    if (json_dump_callback(doc, add_text, out, JSON_COMPACT) != 0)
        abort();
}

const char *vv_doc_text(const json_t *doc, vv_arena *arena) {
    VV_AUTO(vv_buf) text = {0};
    vv_doc_write(doc, &text);
    return vv_arena_copy(arena, text.data, text.len);
}

varve_status vv_doc_unpack(json_t *doc, varve_error *err, const char *format, ...) {
    json_error_t problem;
    va_list args;
    va_start(args, format);
    int failed = json_vunpack_ex(doc, &problem, 0, format, args);
    va_end(args);
    return failed ? vv_fail(err, VARVE_ECORRUPT, "%s", problem.text) : VARVE_OK;
}

varve_status vv_doc_optional(const json_t *object, const char *key, json_type type, json_t **out,
                             varve_error *err) {
    json_t *member = json_object_get(object, key);
    *out = json_is_null(member) ? NULL : member;
    if (*out && json_typeof(*out) != type)
        return vv_fail(err, VARVE_ECORRUPT, "\"%s\" has the wrong type", key);
    return VARVE_OK;
}

varve_status vv_doc_id(const json_t *object, const char *key, int32_t *out, varve_error *err) {
    const json_t *member = json_object_get(object, key);
    json_int_t value = json_is_integer(member) ? json_integer_value(member) : -1;
    if (value < 0 || value > INT32_MAX)
        return vv_fail(err, VARVE_ECORRUPT, "\"%s\" is missing or is not an id", key);
    *out = (int32_t)value;
    return VARVE_OK;
}
