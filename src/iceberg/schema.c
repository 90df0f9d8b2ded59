#include "iceberg/schema.h"

#include "util/text.h"

static const char *const plain_names[VV_LIST] = {
    [VV_BOOLEAN] = "boolean",
    [VV_INT] = "int",
    [VV_LONG] = "long",
    [VV_FLOAT] = "float",
    [VV_DOUBLE] = "double",
    [VV_DATE] = "date",
    [VV_TIME] = "time",
    [VV_TIMESTAMP] = "timestamp",
    [VV_TIMESTAMPTZ] = "timestamptz",
    [VV_STRING] = "string",
    [VV_BINARY] = "binary",
};

/* How a list or a map spells one of its children. A map's key is always required. */
typedef struct {
    const char *name, *id_key, *required_key;
} member;

static const member list_members[] = {{"element", "element-id", "element-required"}};
static const member map_members[] = {{"key", "key-id", NULL},
                                     {"value", "value-id", "value-required"}};

static const member *members_of(vv_kind kind) {
    return kind == VV_LIST ? list_members : map_members;
}

typedef struct {
    vv_arena *arena;
    VV_VEC(int32_t) ids;
    VV_VEC(vv_fixed_field) fixed;
} decoder;

static void decoder_clear(decoder *d) {
    free(d->ids.items);
    free(d->fixed.items);
}

static bool take_word(const char **at, const char *word) {
    *at += strspn(*at, " ");
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static bool take_number(const char **at, uint32_t *out) {
    *at += strspn(*at, " ");
    size_t digits = strspn(*at, "0123456789");
    *out = (uint32_t)strtoul(*at, NULL, 10);
    *at += digits;
    return digits && digits <= 9;
}

static bool parse_decimal(const char *at, vv_field *field) {
    uint32_t precision = 0;
    uint32_t scale = 0;
    if (!take_word(&at, "decimal(") || !take_number(&at, &precision) || !take_word(&at, ",") ||
        !take_number(&at, &scale) || !take_word(&at, ")") || *at)
        return false;
    field->kind = VV_DECIMAL;
    field->precision = (uint8_t)precision;
    field->scale = (uint8_t)scale;
    return precision && precision <= VV_MAX_PRECISION && scale <= precision;
}

static bool parse_fixed(const char *at, vv_fixed_field *fixed) {
    fixed->uuid = strcmp(at, "uuid") == 0;
    fixed->size = 16;
    return fixed->uuid || (take_word(&at, "fixed[") && take_number(&at, &fixed->size) &&
                           take_word(&at, "]") && !*at);
}

static varve_status decode_primitive(decoder *d, const char *name, vv_field *field,
                                     varve_error *err) {
    for (vv_kind kind = VV_BOOLEAN; kind < VV_LIST; kind++) {
        if (plain_names[kind] && strcmp(name, plain_names[kind]) == 0) {
            field->kind = kind;
            return VARVE_OK;
        }
    }
    if (parse_decimal(name, field))
        return VARVE_OK;
    vv_fixed_field fixed = {.field_id = field->id};
    if (!parse_fixed(name, &fixed))
        return vv_fail(err, VARVE_ECORRUPT, "%s is not a type of Iceberg v2",
                       vv_show_name(name).text);
    field->kind = fixed.uuid ? VV_STRING : VV_BINARY;
    VV_PUSH(d->fixed, fixed);
    return VARVE_OK;
}

static varve_status decode_type(decoder *d, json_t *doc, unsigned depth, vv_field *field,
                                varve_error *err);

/* `where` names the keys of `doc` that hold the child's type, id and whether it is required. */
static varve_status decode_child(decoder *d, json_t *doc, const member *where, unsigned depth,
                                 vv_field *child, varve_error *err) {
    int required = 1;
    VV_CHECK(vv_doc_id(doc, where->id_key, &child->id, err));
    if (where->required_key)
        VV_CHECK(vv_doc_unpack(doc, err, "{s:b}", where->required_key, &required));
    child->required = required;
    VV_PUSH(d->ids, child->id);
    return decode_type(d, json_object_get(doc, where->name), depth + 1, child, err);
}

static varve_status decode_struct(decoder *d, const json_t *doc, unsigned depth, vv_field *field,
                                  varve_error *err) {
    static const member where = {"type", "id", "required"};
    const json_t *fields = json_object_get(doc, "fields");
    if (!json_is_array(fields))
        return vv_fail(err, VARVE_ECORRUPT, "a struct has no list of fields");
    field->kind = VV_STRUCT;
    field->count = json_array_size(fields);
    field->children = VV_NEW(d->arena, vv_field, field->count);
    for (size_t i = 0; i < field->count; i++) {
        json_t *item = json_array_get(fields, i);
        const char *name = NULL;
        VV_CHECK(vv_doc_unpack(item, err, "{s:s}", "name", &name));
        field->children[i].name = vv_arena_strdup(d->arena, name);
        VV_TRY(decode_child(d, item, &where, depth, &field->children[i], err), err, "field %s",
               vv_show_name(name).text);
    }
    return VARVE_OK;
}

static varve_status decode_type(decoder *d, json_t *doc, unsigned depth, vv_field *field,
                                varve_error *err) {
    if (json_is_string(doc))
        return decode_primitive(d, json_string_value(doc), field, err);
    if (depth > VV_MAX_DEPTH)
        return vv_fail(err, VARVE_ECORRUPT, "types nest past the limit of %d", VV_MAX_DEPTH);
    const char *name = NULL;
    VV_CHECK(vv_doc_unpack(doc, err, "{s:s}", "type", &name));
    if (strcmp(name, "struct") == 0)
        return decode_struct(d, doc, depth, field, err);
    bool list = strcmp(name, "list") == 0;
    if (!list && strcmp(name, "map") != 0)
        return vv_fail(err, VARVE_ECORRUPT, "%s is not a nested type", vv_show_name(name).text);
    field->kind = list ? VV_LIST : VV_MAP;
    field->count = list ? VV_COUNT(list_members) : VV_COUNT(map_members);
    field->children = VV_NEW(d->arena, vv_field, field->count);
    for (size_t i = 0; i < field->count; i++) {
        const member *where = &members_of(field->kind)[i];
        field->children[i].name = where->name;
        VV_CHECK(decode_child(d, doc, where, depth, &field->children[i], err));
    }
    return VARVE_OK;
}

static int compare_ids(const void *a, const void *b) {
    return (*(const int32_t *)a > *(const int32_t *)b) -
           (*(const int32_t *)a < *(const int32_t *)b);
}

varve_status vv_schema_decode(json_t *doc, vv_arena *arena, vv_stored_schema *out,
                              varve_error *err) {
    VV_AUTO(decoder) d = {.arena = arena};
    *out = (vv_stored_schema){.doc = doc};
    VV_CHECK(vv_doc_id(doc, "schema-id", &out->id, err));
    VV_CHECK(decode_struct(&d, doc, 0, &out->root, err));
    if (d.ids.items)
        qsort(d.ids.items, d.ids.count, sizeof *d.ids.items, compare_ids);
    for (size_t i = 0; d.ids.items && i < d.ids.count; i++) {
        if (i && d.ids.items[i] == out->last_field_id)
            return vv_fail(err, VARVE_ECORRUPT, "two fields have the id %d", d.ids.items[i]);
        out->last_field_id = d.ids.items[i];
    }
    out->fixed = vv_arena_copy(arena, d.fixed.items, d.fixed.count * sizeof *d.fixed.items);
    out->fixed_count = d.fixed.count;
    return VARVE_OK;
}

static json_t *encode_primitive(const vv_field *field, const json_t *previous) {
    const char *before = json_string_value(previous);
    vv_field decimal = {0};
    vv_fixed_field fixed = {0};
    if (before && parse_fixed(before, &fixed) &&
        field->kind == (fixed.uuid ? VV_STRING : VV_BINARY))
        return vv_doc_string(before);
    if (field->kind != VV_DECIMAL)
        return vv_doc_string(plain_names[field->kind]);
    /* Engines differ in the blank after the comma, which must not count as a change. */
    if (before && parse_decimal(before, &decimal) && vv_field_same_type(field, &decimal))
        return vv_doc_string(before);
    return json_sprintf("decimal(%d, %d)", field->precision, field->scale);
}

/* Fields mostly keep their places, so the search starts at `place`. */
static json_t *find_field(const json_t *fields, int32_t id, size_t place) {
    size_t count = json_array_size(fields);
    for (size_t i = 0; i < count; i++) {
        json_t *item = json_array_get(fields, (place + i) % count);
        if (vv_doc_integer(item, "id") == id)
            return item;
    }
    return NULL;
}

static json_t *encode_type(const vv_field *field, const json_t *previous);

static json_t *encode_struct(const vv_field *field, const json_t *previous) {
    json_t *fields = vv_doc_pack("[]");
    for (size_t i = 0; i < field->count; i++) {
        const vv_field *child = &field->children[i];
        json_t *before = find_field(json_object_get(previous, "fields"), child->id, i);
        json_t *item = before ? json_copy(before) : json_object();
        vv_doc_set(item, "id", json_integer(child->id));
        vv_doc_set(item, "name", vv_doc_string(child->name));
        vv_doc_set(item, "required", json_boolean(child->required));
        vv_doc_set(item, "type", encode_type(child, json_object_get(before, "type")));
        vv_doc_push(fields, item);
    }
    return vv_doc_pack("{s:s,s:o}", "type", "struct", "fields", fields);
}

static json_t *encode_type(const vv_field *field, const json_t *previous) {
    if (!vv_kind_nested(field->kind))
        return encode_primitive(field, previous);
    if (field->kind == VV_STRUCT)
        return encode_struct(field, previous);
    json_t *doc = vv_doc_pack("{s:s}", "type", field->kind == VV_LIST ? "list" : "map");
    for (size_t i = 0; i < field->count; i++) {
        const vv_field *child = &field->children[i];
        const member *where = &members_of(field->kind)[i];
        bool same = vv_doc_integer(previous, where->id_key) == child->id;
        vv_doc_set(doc, where->id_key, json_integer(child->id));
        vv_doc_set(doc, where->name,
                   encode_type(child, same ? json_object_get(previous, where->name) : NULL));
        if (where->required_key)
            vv_doc_set(doc, where->required_key, json_boolean(child->required));
    }
    return doc;
}

static bool may_identify(const vv_field *root, int32_t id) {
    for (size_t i = 0; i < root->count; i++) {
        const vv_field *column = &root->children[i];
        if (column->id == id)
            return column->required && !vv_kind_nested(column->kind) && column->kind != VV_FLOAT &&
                   column->kind != VV_DOUBLE;
    }
    return false;
}

json_t *vv_schema_encode(const vv_field *root, const int32_t *key_ids, size_t key_count,
                         const json_t *previous) {
    json_t *doc = encode_struct(root, previous);
    for (size_t i = 0; i < key_count; i++) {
        if (!may_identify(root, key_ids[i]))
            return doc;
    }
    for (size_t i = 0; i < key_count; i++)
        vv_doc_push(vv_doc_array(doc, "identifier-field-ids"), json_integer(key_ids[i]));
    return doc;
}

static bool holds_all(const json_t *set, const json_t *members) {
    for (size_t i = 0; i < json_array_size(members); i++) {
        bool found = false;
        for (size_t j = 0; !found && j < json_array_size(set); j++)
            found = json_equal(json_array_get(set, j), json_array_get(members, i));
        if (!found)
            return false;
    }
    return true;
}

bool vv_schema_docs_equal(const json_t *a, const json_t *b) {
    const json_t *a_ids = json_object_get(a, "identifier-field-ids");
    const json_t *b_ids = json_object_get(b, "identifier-field-ids");
    return holds_all(a_ids, b_ids) && holds_all(b_ids, a_ids) &&
           json_equal(json_object_get(a, "fields"), json_object_get(b, "fields"));
}
