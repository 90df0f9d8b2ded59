/* Specs in the metadata. One that has been committed never changes: files name it by its id. */
#include "iceberg/spec.h"

#include "batch/cursor.h"
#include "iceberg/metadata_private.h"
#include "iceberg/partition.h"
#include "util/text.h"

enum { FIRST_FIELD_ID = 1000 };

const json_t *vv_spec_fields(const vv_metadata *metadata, int32_t spec_id) {
    const json_t *specs = json_object_get(metadata->doc, "partition-specs");
    for (size_t i = 0; i < json_array_size(specs); i++)
        if (vv_doc_integer(json_array_get(specs, i), "spec-id") == spec_id)
            return json_object_get(json_array_get(specs, i), "fields");
    return NULL;
}

static varve_status decode_term(json_t *doc, vv_term *term, varve_error *err) {
    const char *transform = NULL;
    VV_CHECK(vv_doc_unpack(doc, err, "{s:s,s:s}", "name", &term->name, "transform", &transform));
    VV_CHECK(vv_doc_id(doc, "field-id", &term->field_id, err));
    VV_CHECK(vv_doc_id(doc, "source-id", &term->source_id, err));
    if (!vv_transform_parse(transform, &term->transform))
        return vv_fail(err, VARVE_ECORRUPT, "%s is not a transform of Iceberg v2",
                       vv_show_name(transform).text);
    return VARVE_OK;
}

varve_status vv_spec_terms(const vv_metadata *metadata, int32_t spec_id, vv_arena *arena,
                           vv_terms *out, varve_error *err) {
    const json_t *fields = vv_spec_fields(metadata, spec_id);
    if (!fields)
        return vv_fail(err, VARVE_ECORRUPT, "the table has no partition spec %d", spec_id);
    *out = (vv_terms){VV_NEW(arena, vv_term, json_array_size(fields)), json_array_size(fields)};
    for (size_t i = 0; i < out->count; i++)
        VV_TRY(decode_term(json_array_get(fields, i), &out->items[i], err), err,
               "field %zu of partition spec %d", i + 1, spec_id);
    return VARVE_OK;
}

typedef struct {
    vv_arena arena;
    const vv_field *schema;
    VV_VEC(vv_term) known; /* the fields of every spec; the default one's come last */
    int32_t last_field_id;
} evolving;

static void evolving_clear(evolving *self) {
    free(self->known.items);
    vv_arena_clear(&self->arena);
}

static void learn(evolving *self, const json_t *fields) {
    for (size_t i = 0; i < json_array_size(fields); i++) {
        vv_term term = {0};
        varve_error unknown;
        if (!decode_term(json_array_get(fields, i), &term, &unknown))
            VV_PUSH(self->known, term);
        self->last_field_id = VV_MAX(self->last_field_id, term.field_id);
    }
}

/* Other engines want a name to mean one thing among the columns and the fields of all specs. */
static bool is_free(const evolving *self, const vv_term *term) {
    const vv_field *column = vv_field_find(self->schema, vv_str_of(term->name));
    if (column && (column->id != term->source_id ||
                   (term->transform.kind != VV_BY_IDENTITY && term->transform.kind != VV_BY_VOID)))
        return false;
    for (size_t i = 0; i < self->known.count; i++) {
        const vv_term *other = &self->known.items[i];
        if (other->field_id != term->field_id && strcmp(other->name, term->name) == 0)
            return false;
    }
    return true;
}

static const char *usual_name(evolving *self, const vv_term *term) {
    const char *column = vv_field_by_id(self->schema, term->source_id)->name;
    vv_transform how = term->transform;
    if (how.kind == VV_BY_IDENTITY)
        return column;
    const char *word = how.kind == VV_BY_TRUNCATE ? "trunc" : vv_transform_words[how.kind];
    return how.width ? vv_arena_printf(&self->arena, "%s_%s_%d", column, word, how.width)
                     : vv_arena_printf(&self->arena, "%s_%s", column, word);
}

/* A field that an earlier spec had keeps its id. */
static json_t *encode_term(evolving *self, vv_term term) {
    term.name = NULL;
    for (size_t i = 0; i < self->known.count; i++) {
        const vv_term *old = &self->known.items[i];
        if (old->source_id == term.source_id && old->transform.kind == term.transform.kind &&
            old->transform.width == term.transform.width)
            term = *old;
    }
    if (!term.name) {
        term.field_id = ++self->last_field_id;
        term.name = usual_name(self, &term);
    }
    while (!is_free(self, &term))
        term.name = vv_arena_printf(&self->arena, "%s_%d", term.name, term.field_id);
    VV_PUSH(self->known, term);
    return vv_doc_pack("{s:o,s:s,s:i,s:i}", "name", vv_doc_string(term.name), "transform",
                       vv_transform_text(term.transform, &self->arena), "source-id", term.source_id,
                       "field-id", term.field_id);
}

/* The id of the spec with these fields, which is added if there is none. */
static json_int_t id_for(json_t *specs, json_t *fields) {
    json_int_t next = 0;
    for (size_t i = 0; i < json_array_size(specs); i++) {
        const json_t *spec = json_array_get(specs, i);
        if (json_equal(json_object_get(spec, "fields"), fields))
            return vv_doc_integer(spec, "spec-id");
        next = VV_MAX(next, vv_doc_integer(spec, "spec-id") + 1);
    }
    vv_doc_push(specs, vv_doc_pack("{s:I,s:O}", "spec-id", next, "fields", fields));
    return next;
}

bool vv_spec_evolve(vv_metadata *metadata, const vv_field *schema, vv_terms terms) {
    json_t *specs = vv_doc_array(metadata->doc, "partition-specs");
    const json_t *current = vv_spec_fields(metadata, vv_metadata_spec_id(metadata));
    int32_t last_id = (int32_t)vv_doc_integer(metadata->doc, "last-partition-id");
    VV_AUTO(evolving)
    self = {.schema = schema, .last_field_id = VV_MAX(last_id, FIRST_FIELD_ID - 1)};
    for (size_t i = 0; i < json_array_size(specs); i++)
        learn(&self, json_object_get(json_array_get(specs, i), "fields"));
    learn(&self, current);

    json_auto_t *fields = vv_doc_pack("[]");
    for (size_t i = 0; i < terms.count; i++)
        vv_doc_push(fields, encode_term(&self, terms.items[i]));
    if (json_equal(fields, current))
        return false;
    /* The empty spec of a new table gives way to the first real one. */
    if (!metadata->snapshot_count && json_array_size(specs) == 1 && !json_array_size(current))
        (void)json_array_clear(specs);
    vv_doc_set(metadata->doc, "default-spec-id", json_integer(id_for(specs, fields)));
    vv_doc_set(metadata->doc, "last-partition-id", json_integer(self.last_field_id));
    return true;
}

static bool needs_quotes(vv_str name) {
    for (size_t i = 0; i < name.len; i++)
        if (!vv_is_letter(name.data[i]) && name.data[i] != '_' && !(i && vv_is_digit(name.data[i])))
            return true;
    return vv_is_word(name, "auto") || vv_is_word(name, "none");
}

const char *vv_term_text(vv_transform transform, const char *column, vv_arena *arena) {
    VV_AUTO(vv_buf) text = {0};
    const char *quote = needs_quotes(vv_str_of(column)) ? "\"" : "";
    if (transform.kind != VV_BY_IDENTITY)
        vv_buf_printf(&text, "%s(", vv_transform_words[transform.kind]);
    if (transform.width)
        vv_buf_printf(&text, "%d, ", transform.width);
    vv_buf_text(&text, quote);
    for (const char *at = column; *at; at++)
        vv_buf_add(&text, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    vv_buf_printf(&text, "%s%s", quote, transform.kind == VV_BY_IDENTITY ? "" : ")");
    return vv_arena_strdup(arena, vv_buf_cstr(&text));
}
