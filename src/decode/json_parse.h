/* JSON text to values, and ways to look into them. */
#pragma once

#include "batch/value.h"
#include "decode/json_tape.h"

/* Parses one object, which VV_TAPE_PADDING readable bytes must follow. The value lives as long as
 * both `text` and `arena`. Fails with VARVE_ECORRUPT if it is not well formed, and VARVE_EREFUSED
 * if it passes a limit. */
VV_MUST_USE varve_status vv_json_parse(vv_tape *tape, vv_str text, vv_arena *arena, vv_value *out,
                                       varve_error *err);
/* The same without the short cut of json_plain.h. */
VV_MUST_USE varve_status vv_json_parse_any(vv_tape *tape, vv_str text, vv_arena *arena,
                                           vv_value *out, varve_error *err);
/* The same for text without padding, such as JSON inside a string. */
VV_MUST_USE varve_status vv_json_parse_copy(vv_tape *tape, vv_str text, vv_arena *arena,
                                            vv_value *out, varve_error *err);

static inline bool vv_json_blank(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

vv_str vv_json_trim(vv_str text);

/* These take NULL for `value` and `object`, so that look-ups can be chained. */
static inline bool vv_json_is(const vv_value *value, vv_value_kind kind) {
    return value && value->kind == kind;
}

static inline bool vv_json_missing(const vv_value *value) {
    return !value || value->kind == VV_V_NULL;
}

static inline const vv_value *vv_json_find(const vv_value *object, vv_str name) {
    for (size_t i = 0; vv_json_is(object, VV_V_STRUCT) && i < object->count; i++)
        if (object->names[i].len == name.len && !memcmp(object->names[i].data, name.data, name.len))
            return &object->items[i];
    return NULL;
}

static inline const vv_value *vv_json_get(const vv_value *object, const char *name) {
    return vv_json_find(object, vv_str_of(name));
}

/* The text of a string, a number or a cell; empty for anything else. */
static inline vv_str vv_json_text(const vv_value *value) {
    bool has_text = vv_json_is(value, VV_V_STRING) || vv_json_is(value, VV_V_NUMBER) ||
                    vv_json_is(value, VV_V_CELL);
    return has_text ? value->text : vv_str_of("");
}

static inline vv_str vv_json_get_text(const vv_value *object, const char *name) {
    return vv_json_text(vv_json_get(object, name));
}

/* Reads a whole number of 64 bits, as digits or already decoded. */
bool vv_json_integer(const vv_value *value, int64_t *out);

/* These lists end with NULL. */
bool vv_str_among(vv_str text, const char *const *list);
#define VV_AMONG(text, ...) vv_str_among((text), (const char *const[]){__VA_ARGS__, NULL})
bool vv_json_names_among(const vv_value *object, const char *const *list);
#define VV_HAS_ONLY(object, ...)                                                                   \
    vv_json_names_among((object), (const char *const[]){__VA_ARGS__, NULL})

/* Takes `prefix` off the front of the text, or `suffix` off its end, if it is there. */
bool vv_str_take_prefix(vv_str *text, const char *prefix);
bool vv_str_take_suffix(vv_str *text, const char *suffix);
