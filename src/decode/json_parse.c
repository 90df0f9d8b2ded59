#include "decode/json_parse.h"

#include "batch/number.h"
#include "decode/json_plain.h"
#include "util/text.h"

typedef struct {
    const vv_token *next;
    vv_arena *arena;
    varve_error *err;
} builder;

vv_str vv_json_trim(vv_str text) {
    for (; text.len && vv_json_blank(text.data[0]); text.len--)
        text.data++;
    while (text.len && vv_json_blank(text.data[text.len - 1]))
        text.len--;
    return text;
}

static bool take_byte(vv_str *text, char byte) {
    if (!text->len || text->data[0] != byte)
        return false;
    *text = (vv_str){text->data + 1, text->len - 1};
    return true;
}

static bool take_digits(vv_str *text) {
    size_t before = text->len;
    for (; text->len && text->data[0] >= '0' && text->data[0] <= '9'; text->len--)
        text->data++;
    return text->len < before;
}

static bool is_number(vv_str text) {
    take_byte(&text, '-');
    if (!take_byte(&text, '0') && !take_digits(&text))
        return false;
    if (take_byte(&text, '.') && !take_digits(&text))
        return false;
    if (!take_byte(&text, 'e') && !take_byte(&text, 'E'))
        return !text.len;
    if (!take_byte(&text, '+'))
        take_byte(&text, '-');
    return take_digits(&text) && !text.len;
}

static varve_status build_word(vv_str word, vv_value *out, varve_error *err) {
    if (vv_str_is(word, "null"))
        *out = (vv_value){.kind = VV_V_NULL};
    else if (vv_str_is(word, "true") || vv_str_is(word, "false"))
        *out = (vv_value){.kind = VV_V_BOOLEAN, .boolean = word.data[0] == 't'};
    else if (is_number(word))
        *out = (vv_value){.kind = VV_V_NUMBER, .text = word};
    else
        return vv_fail(err, VARVE_ECORRUPT, "broken JSON: %s is not a value", vv_show(word).text);
    return VARVE_OK;
}

static varve_status build_string(builder *b, const vv_token *token, vv_str *out) {
    *out = (vv_str){token->data, token->len};
    if (token->kind == VV_TOKEN_STRING)
        return VARVE_OK;
    if (!vv_utf8_valid(*out))
        return vv_fail(b->err, VARVE_ECORRUPT, "broken JSON: a string has half a surrogate pair");
    *out = vv_str_copy(b->arena, *out);
    return VARVE_OK;
}

static varve_status build(builder *b, vv_value *out);

static varve_status build_object(builder *b, uint32_t count, vv_value *out) {
    if (count > VV_MAX_COLUMNS)
        return vv_fail(b->err, VARVE_EREFUSED, "an object has more than the limit of %d members",
                       VV_MAX_COLUMNS);
    vv_value *items = vv_arena_alloc(b->arena, count, sizeof(vv_value) + sizeof(vv_str));
    vv_str *names = (vv_str *)(items + count);
    for (size_t i = 0; i < count; i++) {
        const vv_token *name = b->next++;
        VV_CHECK(build_string(b, name, &names[i]));
        if (name->kind == VV_TOKEN_ESCAPED && memchr(name->data, 0, name->len))
            return vv_fail(b->err, VARVE_ECORRUPT, "the name %s holds a NUL character",
                           vv_show(names[i]).text);
        VV_CHECK(build(b, &items[i]));
    }
    const vv_str *repeat = vv_json_repeat(b->arena, names, count);
    if (repeat)
        return vv_fail(b->err, VARVE_ECORRUPT, "an object has the member %s twice",
                       vv_show(*repeat).text);
    *out = (vv_value){.kind = VV_V_STRUCT, .count = count, .items = items, .names = names};
    return VARVE_OK;
}

static varve_status build(builder *b, vv_value *out) {
    const vv_token *token = b->next++;
    if (token->kind == VV_TOKEN_OBJECT)
        return build_object(b, token->len, out);
    if (token->kind == VV_TOKEN_WORD)
        return build_word(vv_json_trim((vv_str){token->data, token->len}), out, b->err);
    if (token->kind != VV_TOKEN_ARRAY) {
        out->kind = VV_V_STRING;
        return build_string(b, token, &out->text);
    }
    vv_value *items = VV_NEW(b->arena, vv_value, token->len);
    for (size_t i = 0; i < token->len; i++)
        VV_CHECK(build(b, &items[i]));
    *out = (vv_value){.kind = VV_V_LIST, .count = token->len, .items = items};
    return VARVE_OK;
}

static varve_status explain(vv_tape_fault fault, const char *place, vv_str text, varve_error *err) {
    switch (fault) {
    case VV_TAPE_TOO_DEEP:
        return vv_fail(err, VARVE_EREFUSED, "values nest deeper than the limit of %d levels",
                       VV_MAX_DEPTH);
    case VV_TAPE_TOO_MANY:
        return vv_fail(err, VARVE_EREFUSED,
                       "a record has more than the limit of %d names and values; write one record "
                       "a line, or one array of records",
                       VV_TAPE_MAX_TOKENS);
    case VV_TAPE_NO_MEMORY:
        return vv_fail(err, VARVE_ENOMEM, "no memory to parse a record of %zu bytes", text.len);
    case VV_TAPE_UTF8:
        return vv_fail(err, VARVE_ECORRUPT, "the text is not valid UTF-8; see --encoding");
    case VV_TAPE_CONTROL:
        return vv_fail(err, VARVE_ECORRUPT,
                       "broken JSON: a string has a control character that is not escaped");
    case VV_TAPE_ESCAPE:
        return vv_fail(err, VARVE_ECORRUPT,
                       "broken JSON: a string has an unknown escape or half a surrogate pair");
    default:
        break;
    }
    if (!place)
        return vv_fail(err, VARVE_ECORRUPT, "broken JSON: a quote or a brace is not closed in %s",
                       vv_show(text).text);
    size_t offset = (size_t)(place - text.data);
    return vv_fail(err, VARVE_ECORRUPT, "broken JSON near byte %zu of the record, at %s",
                   offset + 1, vv_show((vv_str){place, text.len - offset}).text);
}

varve_status vv_json_parse_any(vv_tape *tape, vv_str text, vv_arena *arena, vv_value *out,
                               varve_error *err) {
    if (!text.len || text.data[0] != '{')
        return vv_fail(err, VARVE_ECORRUPT, "%s is not a JSON object", vv_show(text).text);
    builder b = {.arena = arena, .err = err};
    vv_tape_fault fault = vv_tape_read(tape, text.data, text.len, &b.next);
    return fault ? explain(fault, vv_tape_place(tape), text, err) : build(&b, out);
}

varve_status vv_json_parse(vv_tape *tape, vv_str text, vv_arena *arena, vv_value *out,
                           varve_error *err) {
    return vv_json_parse_plain(text, arena, out) ? VARVE_OK
                                                 : vv_json_parse_any(tape, text, arena, out, err);
}

varve_status vv_json_parse_copy(vv_tape *tape, vv_str text, vv_arena *arena, vv_value *out,
                                varve_error *err) {
    char *padded = vv_arena_alloc(arena, text.len + VV_TAPE_PADDING, 1);
    memcpy(padded, text.data, text.len);
    return vv_json_parse(tape, vv_json_trim((vv_str){padded, text.len}), arena, out, err);
}

bool vv_json_integer(const vv_value *value, int64_t *out) {
    if (vv_json_is(value, VV_V_EXACT)) {
        *out = (int64_t)value->exact;
        return !value->scale && value->exact == *out;
    }
    return vv_int64_parse(vv_json_text(value), out);
}

bool vv_str_among(vv_str text, const char *const *list) {
    for (; *list; list++)
        if (vv_str_is(text, *list))
            return true;
    return false;
}

bool vv_json_names_among(const vv_value *object, const char *const *list) {
    if (!vv_json_is(object, VV_V_STRUCT))
        return false;
    for (size_t i = 0; i < object->count; i++)
        if (!vv_str_among(object->names[i], list))
            return false;
    return true;
}

bool vv_str_take_prefix(vv_str *text, const char *prefix) {
    size_t len = strlen(prefix);
    if (text->len < len || memcmp(text->data, prefix, len) != 0)
        return false;
    *text = (vv_str){text->data + len, text->len - len};
    return true;
}

bool vv_str_take_suffix(vv_str *text, const char *suffix) {
    size_t len = strlen(suffix);
    if (text->len < len || memcmp(text->data + text->len - len, suffix, len) != 0)
        return false;
    text->len -= len;
    return true;
}
