/* Types as people write them, in SQL's words. */
#include "batch/cursor.h"
#include "batch/type.h"
#include "util/text.h"

/* The first word for a kind is the one that is shown. */
static const struct {
    const char *word;
    vv_kind kind;
    uint8_t precision;
} types[] = {
    {"BOOLEAN", VV_BOOLEAN},
    {"BOOL", VV_BOOLEAN},
    {"INTEGER", VV_INT},
    {"INT", VV_INT},
    {"INT4", VV_INT},
    {"INT32", VV_INT},
    {"SMALLINT", VV_INT},
    {"INT2", VV_INT},
    {"TINYINT", VV_INT},
    {"UTINYINT", VV_INT},
    {"USMALLINT", VV_INT},
    {"BIGINT", VV_LONG},
    {"LONG", VV_LONG},
    {"INT8", VV_LONG},
    {"INT64", VV_LONG},
    {"UINTEGER", VV_LONG},
    {"FLOAT", VV_FLOAT},
    {"REAL", VV_FLOAT},
    {"FLOAT4", VV_FLOAT},
    {"DOUBLE", VV_DOUBLE},
    {"FLOAT8", VV_DOUBLE},
    {"FLOAT64", VV_DOUBLE},
    {"DECIMAL", VV_DECIMAL},
    {"NUMERIC", VV_DECIMAL},
    {"UBIGINT", VV_DECIMAL, 20},
    {"HUGEINT", VV_DECIMAL, 38},
    {"DATE", VV_DATE},
    {"TIME", VV_TIME},
    {"TIMESTAMP", VV_TIMESTAMP},
    {"DATETIME", VV_TIMESTAMP},
    {"TIMESTAMPTZ", VV_TIMESTAMPTZ},
    {"VARCHAR", VV_STRING},
    {"STRING", VV_STRING},
    {"TEXT", VV_STRING},
    {"CHAR", VV_STRING},
    {"CHARACTER", VV_STRING},
    {"UUID", VV_STRING},
    {"JSON", VV_STRING},
    {"BLOB", VV_BINARY},
    {"BINARY", VV_BINARY},
    {"VARBINARY", VV_BINARY},
    {"BYTEA", VV_BINARY},
    {"LIST", VV_LIST},
    {"ARRAY", VV_LIST},
    {"STRUCT", VV_STRUCT},
    {"ROW", VV_STRUCT},
    {"MAP", VV_MAP},
};

static bool is_word_byte(char c) {
    return vv_is_letter(c) || vv_is_digit(c) || c == '_';
}

static void add_name(vv_buf *out, const char *name) {
    bool plain = name[0] && !vv_is_digit(name[0]);
    for (const char *at = name; *at; at++)
        plain &= is_word_byte(*at);
    vv_buf_add(out, "\"", !plain);
    for (const char *at = name; *at; at++) {
        vv_buf_add(out, "\"", *at == '"');
        vv_buf_byte(out, *at);
    }
    vv_buf_add(out, "\"", !plain);
}

static void add_type(vv_buf *out, const vv_field *field) {
    if (field->kind == VV_LIST) {
        add_type(out, field->children);
        vv_buf_text(out, "[]");
        return;
    }
    size_t entry = 0;
    while (entry < VV_COUNT(types) - 1 && types[entry].kind != field->kind)
        entry++;
    vv_buf_text(out, types[entry].word);
    if (field->kind == VV_DECIMAL)
        vv_buf_printf(out, "(%d,%d)", field->precision, field->scale);
    if (!vv_kind_nested(field->kind))
        return;
    vv_buf_byte(out, '(');
    for (size_t i = 0; i < field->count; i++) {
        vv_buf_text(out, i ? ", " : "");
        if (field->kind == VV_STRUCT) {
            add_name(out, field->children[i].name);
            vv_buf_byte(out, ' ');
        }
        add_type(out, &field->children[i]);
    }
    vv_buf_byte(out, ')');
}

const char *vv_type_name(vv_arena *arena, const vv_field *field) {
    VV_AUTO(vv_buf) name = {0};
    add_type(&name, field);
    return vv_arena_copy(arena, name.data, name.len);
}

typedef struct {
    vv_str rest;
    vv_arena *arena;
    varve_error *err;
} parser;

static bool is_blank(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static void skip_blanks(parser *p) {
    while (p->rest.len && is_blank(p->rest.data[0]))
        vv_skip(&p->rest, 1);
}

static bool accept(parser *p, char c) {
    skip_blanks(p);
    return vv_eat(&p->rest, c);
}

static vv_str take_word(parser *p) {
    skip_blanks(p);
    vv_str word = {p->rest.data, 0};
    while (word.len < p->rest.len && is_word_byte(word.data[word.len]))
        word.len++;
    vv_skip(&p->rest, word.len);
    return word;
}

static bool accept_word(parser *p, const char *word) {
    parser ahead = *p;
    if (!vv_is_word(take_word(&ahead), word))
        return false;
    *p = ahead;
    return true;
}

static varve_status expected(parser *p, const char *what) {
    skip_blanks(p);
    return vv_fail(p->err, VARVE_EUSAGE, "expected %s at %s", what,
                   p->rest.len ? vv_show(p->rest).text : "the end");
}

static varve_status expect(parser *p, char c) {
    return accept(p, c) ? VARVE_OK : expected(p, (char[]){'"', c, '"', 0});
}

static varve_status parse_name(parser *p, const char **out) {
    VV_AUTO(vv_buf) name = {0};
    char quote = accept(p, '"') ? '"' : accept(p, '`') ? '`' : 0;
    for (; p->rest.len; vv_skip(&p->rest, 1)) {
        char c = p->rest.data[0];
        if (!quote && (is_blank(c) || strchr(",:()<>", c)))
            break;
        if (c == quote && (p->rest.len == 1 || p->rest.data[1] != quote))
            break;
        vv_skip(&p->rest, c == quote);
        vv_buf_byte(&name, c);
    }
    if (quote && !vv_eat(&p->rest, quote))
        return expected(p, "a closing quote");
    if (!vv_name_trim(vv_buf_str(&name)).len || !vv_utf8_valid(vv_buf_str(&name)))
        return expected(p, "a name");
    *out = vv_arena_copy(p->arena, name.data, name.len);
    return VARVE_OK;
}

static varve_status parse_size(parser *p, int *out) {
    skip_blanks(p);
    return vv_eat_digits(&p->rest, 1, 9, out) ? VARVE_OK : expected(p, "a number");
}

static varve_status parse_decimal(parser *p, vv_field *type) {
    int precision = 0;
    int scale = 0;
    if (!accept(p, '('))
        return vv_fail(p->err, VARVE_EUSAGE,
                       "DECIMAL needs its precision and scale, as in DECIMAL(18,2)");
    VV_CHECK(parse_size(p, &precision));
    if (accept(p, ','))
        VV_CHECK(parse_size(p, &scale));
    if (precision < 1 || precision > VV_MAX_PRECISION || scale > precision)
        return vv_fail(p->err, VARVE_EUSAGE,
                       "DECIMAL(%d,%d): the precision is from 1 to %d, and the scale no greater",
                       precision, scale, VV_MAX_PRECISION);
    type->precision = (uint8_t)precision;
    type->scale = (uint8_t)scale;
    return expect(p, ')');
}

/* What SQL allows after a type's first word. Lengths are read and have no effect. */
static varve_status parse_modifiers(parser *p, vv_field *type) {
    bool clock = type->kind >= VV_TIME && type->kind <= VV_TIMESTAMPTZ;
    if (type->kind == VV_DOUBLE)
        accept_word(p, "precision");
    if (type->kind == VV_STRING)
        accept_word(p, "varying");
    if ((clock || type->kind == VV_STRING || type->kind == VV_BINARY) && accept(p, '(')) {
        int size = 0;
        VV_CHECK(parse_size(p, &size));
        VV_CHECK(expect(p, ')'));
        if (clock && size > 6)
            return vv_fail(p->err, VARVE_EUSAGE, "Iceberg holds 6 digits of a second, not %d",
                           size);
    }
    bool zoned = type->kind == VV_TIMESTAMP && accept_word(p, "with");
    if (zoned || (clock && type->kind != VV_TIMESTAMPTZ && accept_word(p, "without"))) {
        if (!accept_word(p, "time") || !accept_word(p, "zone"))
            return expected(p, "TIME ZONE");
        type->kind = zoned ? VV_TIMESTAMPTZ : type->kind;
    }
    return VARVE_OK;
}

static varve_status parse_kind(parser *p, vv_field *type) {
    vv_str word = take_word(p);
    if (!word.len)
        return expected(p, "a type");
    const char *words[VV_COUNT(types)];
    for (size_t i = 0; i < VV_COUNT(types); i++) {
        words[i] = types[i].word;
        if (vv_name_equal(word, vv_str_of(words[i]))) {
            *type = (vv_field){.kind = types[i].kind, .precision = types[i].precision};
            return VARVE_OK;
        }
    }
    const char *near = vv_name_nearest(vv_str_copy(p->arena, word).data, words, VV_COUNT(words));
    if (near)
        return vv_fail(p->err, VARVE_EUSAGE, "%s is not a type; did you mean %s?",
                       vv_show(word).text, near);
    return vv_fail(p->err, VARVE_EUSAGE,
                   "%s is not a type such as BIGINT, DECIMAL(18,2), DOUBLE, VARCHAR, DATE or "
                   "TIMESTAMP; a name with blanks in it needs double quotes",
                   vv_show(word).text);
}

static varve_status parse_type(parser *p, int depth, vv_field *type);

static varve_status parse_field(parser *p, int depth, const vv_field *parent, vv_field *field) {
    const char *name = NULL;
    VV_CHECK(parse_name(p, &name));
    const vv_field *twin = vv_field_find(parent, vv_str_of(name));
    if (twin)
        return vv_fail(p->err, VARVE_EUSAGE, "%s and %s are the same name",
                       vv_show_name(twin->name).text, vv_show_name(name).text);
    accept(p, ':');
    VV_TRY(parse_type(p, depth, field), p->err, "%s", vv_show_name(name).text);
    field->name = name;
    return VARVE_OK;
}

static varve_status parse_fields(parser *p, int depth, vv_field *parent) {
    size_t capacity = 0;
    do {
        if (parent->count == VV_MAX_COLUMNS)
            return vv_fail(p->err, VARVE_EUSAGE, "the limit is %d columns", VV_MAX_COLUMNS);
        if (parent->count == capacity) {
            capacity = 2 * capacity + 8;
            vv_field *moved = VV_NEW(p->arena, vv_field, capacity);
            for (size_t i = 0; i < parent->count; i++)
                moved[i] = parent->children[i];
            parent->children = moved;
        }
        VV_CHECK(parse_field(p, depth, parent, &parent->children[parent->count]));
        parent->count++;
    } while (accept(p, ','));
    return VARVE_OK;
}

static varve_status parse_children(parser *p, int depth, vv_field *type) {
    bool angled = accept(p, '<');
    if (!angled)
        VV_CHECK(expect(p, '('));
    vv_field first = {0};
    vv_field second = {0};
    if (type->kind == VV_STRUCT) {
        VV_CHECK(parse_fields(p, depth, type));
    } else if (type->kind == VV_LIST) {
        VV_CHECK(parse_type(p, depth, &first));
        *type = vv_list_of(p->arena, first, VV_DECLARED);
    } else {
        VV_CHECK(parse_type(p, depth, &first));
        VV_CHECK(expect(p, ','));
        VV_CHECK(parse_type(p, depth, &second));
        *type = vv_map_of(p->arena, first, second, VV_DECLARED);
    }
    return expect(p, angled ? '>' : ')');
}

static int levels(const vv_field *type) {
    int most = 0;
    for (size_t i = 0; i < type->count; i++) {
        int below = 1 + levels(&type->children[i]);
        most = VV_MAX(most, below);
    }
    return most;
}

static varve_status check_depth(const parser *p, int depth) {
    if (depth > VV_MAX_DEPTH)
        return vv_fail(p->err, VARVE_EUSAGE, "the limit is %d levels of nesting", VV_MAX_DEPTH);
    return VARVE_OK;
}

static varve_status parse_type(parser *p, int depth, vv_field *type) {
    VV_CHECK(check_depth(p, depth));
    VV_CHECK(parse_kind(p, type));
    if (vv_kind_nested(type->kind))
        VV_CHECK(parse_children(p, depth + 1, type));
    else if (type->kind == VV_DECIMAL && !type->precision)
        VV_CHECK(parse_decimal(p, type));
    else
        VV_CHECK(parse_modifiers(p, type));
    while (accept(p, '[')) {
        VV_CHECK(expect(p, ']'));
        *type = vv_list_of(p->arena, *type, VV_DECLARED);
        VV_CHECK(check_depth(p, depth + levels(type)));
    }
    return VARVE_OK;
}

static varve_status expect_end(parser *p, const char *what) {
    skip_blanks(p);
    return p->rest.len ? expected(p, what) : VARVE_OK;
}

varve_status vv_type_parse(const char *text, vv_arena *arena, vv_field *type, varve_error *err) {
    parser p = {vv_str_of(text), arena, err};
    VV_CHECK(parse_type(&p, 0, type));
    return expect_end(&p, "nothing more");
}

varve_status vv_schema_parse(const char *text, vv_arena *arena, vv_field *schema,
                             varve_error *err) {
    parser p = {vv_str_of(text), arena, err};
    *schema = (vv_field){.kind = VV_STRUCT};
    VV_TRY(parse_fields(&p, 0, schema), err, "--schema");
    VV_TRY(expect_end(&p, "a comma"), err, "--schema");
    return VARVE_OK;
}
