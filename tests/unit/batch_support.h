/* Values and types written briefly, for the tests of src/batch. */
#pragma once

#include "batch/fit.h"
#include "batch/format.h"
#include "support.h"

#define TEXT_VALUE(of, string) ((vv_value){.kind = (of), .text = vv_str_of(string)})
#define CELL(string) TEXT_VALUE(VV_V_CELL, string)
#define STRING(string) TEXT_VALUE(VV_V_STRING, string)
#define NUMBER(string) TEXT_VALUE(VV_V_NUMBER, string)
#define NOTHING ((vv_value){.kind = VV_V_NULL})
#define EXACT(digits, places) ((vv_value){.kind = VV_V_EXACT, .exact = (digits), .scale = (places)})
#define REAL(of, number) ((vv_value){.kind = (of), .real = (number)})
#define COUNTED(of, number) ((vv_value){.kind = (of), .integer = (number)})
#define EMPTY(of) ((vv_value){.kind = (of)})
#define VALUES(...) (const vv_value[]){__VA_ARGS__}, VV_COUNT(((const vv_value[]){__VA_ARGS__}))
#define LIST(...) nested(VV_V_LIST, VALUES(__VA_ARGS__))
#define MAP(...) nested(VV_V_MAP, VALUES(__VA_ARGS__))
/* The names are parted by commas. */
#define OBJECT(names, ...) object(names, VALUES(__VA_ARGS__))

/* Holds all that these helpers return, until the program ends. */
static vv_arena kept;

static inline vv_value nested(vv_value_kind kind, const vv_value *items, size_t count) {
    return (vv_value){.kind = kind,
                      .count = (uint32_t)count,
                      .items =
                          memcpy(VV_NEW(&kept, vv_value, count), items, count * sizeof *items)};
}

static inline vv_value object(const char *names, const vv_value *items, size_t count) {
    vv_value value = nested(VV_V_STRUCT, items, count);
    vv_str *split = VV_NEW(&kept, vv_str, count);
    for (size_t i = 0; i < count; i++) {
        split[i] = (vv_str){names, strcspn(names, ",")};
        names += split[i].len + 1;
    }
    value.names = split;
    return value;
}

static inline void set_origin(vv_field *field, vv_origin origin) {
    field->origin = origin;
    for (size_t i = 0; i < field->count; i++)
        set_origin(&field->children[i], origin);
}

static inline vv_field type_of(const char *text, vv_origin origin) {
    varve_error err;
    vv_field type;
    assert_ok(vv_type_parse(text, &kept, &type, &err));
    set_origin(&type, origin);
    type.id = 1;
    vv_field_assign_ids(&type, &(int32_t){1});
    return type;
}

static inline vv_str packed(const vv_field *field, vv_value value, const vv_spelling *spelling) {
    VV_AUTO(vv_buf) out = {0};
    vv_misfit why;
    if (vv_pack(&out, field, &value, spelling, &why) != VV_FITS)
        fail_msg("%s", why.text);
    return vv_str_copy(&kept, vv_buf_str(&out));
}

static inline const char *text_of(vv_value value) {
    VV_AUTO(vv_buf) out = {0};
    vv_format_text(&out, &value);
    return vv_arena_strdup(&kept, vv_buf_cstr(&out));
}

/* What a column would give back for the value. */
static inline const char *stored_as(const vv_field *field, vv_value value,
                                    const vv_spelling *spelling) {
    return text_of(vv_unpack(packed(field, value, spelling), field, &kept));
}

static inline void assert_says(const char *message, const char *fragment) {
    if (!strstr(message, fragment))
        fail_msg("\"%s\" is not in \"%s\"", fragment, message);
}
