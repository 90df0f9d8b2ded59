#include "sql/scan.h"

#include "sql/feed.h"
#include "util/text.h"

/* How a stored value is reached: as a column, as a lambda's variable, or within a struct. */
typedef struct place {
    const struct place *parent;
    size_t index;
    unsigned lambda; /* how many enclose it */
} place;

static void add_place(vv_sql *q, const place *at) {
    if (at->parent) {
        VV_SQL(q, "struct_extract_at(");
        add_place(q, at->parent);
        VV_SQL(q, ", ");
        vv_sql_number(q, at->index + 1);
        VV_SQL(q, ")");
    } else if (at->lambda) {
        VV_SQL(q, "item");
        vv_sql_number(q, at->lambda);
    } else {
        VV_SQL(q, "c");
        vv_sql_number(q, at->index);
    }
}

void vv_scan_all(vv_sql *q, const vv_field *stored) {
    for (size_t i = 0; i < stored->count; i++) {
        vv_sql_comma(q, i);
        add_place(q, &(place){.index = i});
    }
}

void vv_scan_from(vv_sql *q, const char *const *paths, size_t count, const vv_field *stored) {
    VV_SQL(q, " FROM read_parquet([");
    for (size_t i = 0; i < count; i++) {
        vv_sql_comma(q, i);
        vv_sql_literal(q, paths[i]);
    }
    VV_SQL(q, "], hive_partitioning = false) AS stored(");
    vv_scan_all(q, stored);
    VV_SQL(q, ")");
}

static bool stored_as_is(const vv_field *field, const vv_field *stored) {
    if (field->kind != stored->kind || field->precision != stored->precision ||
        field->scale != stored->scale || field->count != stored->count ||
        stored->origin == VV_UNTYPED)
        return false;
    for (size_t i = 0; i < field->count; i++) {
        const vv_field *a = &field->children[i], *b = &stored->children[i];
        if ((field->kind == VV_STRUCT && (a->id != b->id || strcmp(a->name, b->name) != 0)) ||
            !stored_as_is(a, b))
            return false;
    }
    return true;
}

/* Whether a cast keeps every digit, or else fails. */
static bool widens(const vv_field *from, const vv_field *to) {
    if (to->kind == VV_DECIMAL)
        return from->kind == VV_INT || from->kind == VV_LONG ||
               (from->kind == VV_DECIMAL && from->scale <= to->scale);
    return (from->kind == VV_INT && to->kind == VV_LONG) ||
           (from->kind == VV_FLOAT && to->kind == VV_DOUBLE);
}

static bool add_value(vv_sql *q, const vv_field *field, const vv_field *stored, const place *at);

/* `at` is the place of the parent, or NULL for the file's own columns. */
static bool add_member(vv_sql *q, const vv_field *field, const vv_field *stored_parent,
                       const place *at) {
    size_t i = 0;
    while (i < stored_parent->count && stored_parent->children[i].id != field->id)
        i++;
    place member = {.parent = at, .index = i, .lambda = at ? at->lambda : 0};
    return add_value(q, field, i < stored_parent->count ? &stored_parent->children[i] : NULL,
                     &member);
}

static bool add_struct(vv_sql *q, const vv_field *field, const vv_field *stored, const place *at) {
    bool readable = true;
    VV_SQL(q, "CASE WHEN ");
    add_place(q, at);
    VV_SQL(q, " IS NOT NULL THEN struct_pack(");
    for (size_t i = 0; i < field->count; i++) {
        vv_sql_comma(q, i);
        vv_sql_ident(q, field->children[i].name);
        VV_SQL(q, " := ");
        readable &= add_member(q, &field->children[i], stored, at);
    }
    VV_SQL(q, ") END");
    return readable;
}

static bool add_list(vv_sql *q, const vv_field *field, const vv_field *stored, const place *at) {
    place item = {.lambda = at->lambda + 1};
    VV_SQL(q, "list_transform(");
    add_place(q, at);
    VV_SQL(q, ", lambda ");
    add_place(q, &item);
    VV_SQL(q, ": ");
    bool readable = add_value(q, field->children, stored->children, &item);
    VV_SQL(q, ")");
    return readable;
}

static bool add_map(vv_sql *q, const vv_field *field, const vv_field *stored, const place *at) {
    place entry = {.lambda = at->lambda + 1};
    bool readable = true;
    VV_SQL(q, "map_from_entries(list_transform(map_entries(");
    add_place(q, at);
    VV_SQL(q, "), lambda ");
    add_place(q, &entry);
    VV_SQL(q, ": row(");
    for (size_t i = 0; i < 2; i++) {
        vv_sql_comma(q, i);
        readable &= add_value(q, &field->children[i], &stored->children[i],
                              &(place){&entry, i, entry.lambda});
    }
    VV_SQL(q, ")))");
    return readable;
}

static bool add_value(vv_sql *q, const vv_field *field, const vv_field *stored, const place *at) {
    if (stored && stored_as_is(field, stored)) {
        add_place(q, at);
        return true;
    }
    if (stored && stored->kind == field->kind && vv_kind_nested(field->kind))
        return (field->kind == VV_STRUCT ? add_struct
                : field->kind == VV_LIST ? add_list
                                         : add_map)(q, field, stored, at);
    VV_SQL(q, "CAST(");
    if (!stored || stored->origin == VV_UNTYPED) {
        VV_SQL(q, "NULL");
    } else if (widens(stored, field)) {
        add_place(q, at);
    } else if (stored->kind == VV_STRING) {
        /* A column is written as text for as long as it has only been NULL. */
        VV_SQL(q, "CASE WHEN ");
        add_place(q, at);
        VV_SQL(q,
               " IS NOT NULL THEN error('a data file has text in a column of another type') END");
    } else {
        return false;
    }
    VV_SQL(q, " AS ");
    vv_sql_type(q, field);
    VV_SQL(q, ")");
    return true;
}

varve_status vv_scan_columns(vv_sql *q, const vv_field *schema, const vv_field *stored,
                             varve_error *err) {
    bool has_ids = false;
    for (size_t i = 0; i < stored->count; i++)
        has_ids |= stored->children[i].id != 0;
    if (stored->count && !has_ids)
        return vv_fail(err, VARVE_ECORRUPT, "its columns have no field ids");
    VV_AUTO(vv_arena) arena = {0};
    vv_field held = vv_feed_schema(&arena, schema);
    for (size_t i = 0; i < held.count; i++) {
        vv_sql_comma(q, i);
        if (!add_member(q, &held.children[i], stored, NULL))
            return vv_fail(err, VARVE_ECORRUPT, "column %s is not stored as %s",
                           vv_show_name(schema->children[i].name).text,
                           vv_type_name(&arena, &schema->children[i]));
    }
    return VARVE_OK;
}
