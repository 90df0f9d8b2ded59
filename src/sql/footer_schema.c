/* A Parquet schema as columns, by the rules of the format's LogicalTypes.md. */
#include <inttypes.h>

#include "sql/footer.h"
#include "util/text.h"

typedef struct {
    const vv_element *next, *end;
    vv_arena *arena;
    vv_str column; /* the top-level one, for messages */
    varve_status blame;
    varve_error *err;
} walk;

static varve_status damaged(const walk *w) {
    return vv_fail(w->err, w->blame, "its Parquet schema is damaged at column %s",
                   vv_show(w->column).text);
}

static varve_status cannot_hold(const walk *w, const char *type) {
    return vv_fail(w->err, w->blame,
                   "column %s has the type %s, which an Iceberg table cannot hold; export it as "
                   "text, or leave it out",
                   vv_show(w->column).text, type);
}

static varve_status take_decimal(const walk *w, const vv_element *e, vv_field *field) {
    if (e->precision < 1 || e->precision > VV_MAX_PRECISION || e->scale < 0 ||
        e->scale > e->precision)
        return cannot_hold(w, vv_arena_printf(w->arena, "DECIMAL(%" PRId64 ",%" PRId64 ")",
                                              e->precision, e->scale));
    field->kind = VV_DECIMAL;
    field->precision = (uint8_t)e->precision;
    field->scale = (uint8_t)e->scale;
    return VARVE_OK;
}

static void take_integer(const vv_element *e, vv_field *field) {
    int64_t signed_bits = e->bits + e->is_unsigned;
    field->kind = signed_bits <= 32 ? VV_INT : signed_bits <= 64 ? VV_LONG : VV_DECIMAL;
    field->precision = field->kind == VV_DECIMAL ? 20 : 0;
}

static varve_status take_scalar(const walk *w, const vv_element *e, vv_field *field) {
    static const vv_kind plain[] = {VV_BOOLEAN, VV_INT,    VV_LONG,   VV_TIMESTAMP,
                                    VV_FLOAT,   VV_DOUBLE, VV_BINARY, VV_BINARY};
    static const vv_kind annotated[VV_PQ_UNKNOWN + 1] = {
        [VV_PQ_STRING] = VV_STRING, [VV_PQ_ENUM] = VV_STRING, [VV_PQ_JSON] = VV_STRING,
        [VV_PQ_UUID] = VV_STRING,   [VV_PQ_NULL] = VV_STRING, [VV_PQ_BSON] = VV_BINARY,
        [VV_PQ_DATE] = VV_DATE,     [VV_PQ_TIME] = VV_TIME,   [VV_PQ_FLOAT16] = VV_FLOAT,
    };
    if (e->logical == VV_PQ_DECIMAL)
        return take_decimal(w, e, field);
    if (e->logical == VV_PQ_INTEGER)
        take_integer(e, field);
    else if (e->logical == VV_PQ_TIMESTAMP)
        field->kind = e->utc ? VV_TIMESTAMPTZ : VV_TIMESTAMP;
    else
        field->kind = e->logical == VV_PQ_PLAIN ? plain[e->physical] : annotated[e->logical];
    if (e->logical == VV_PQ_NULL)
        field->origin = VV_UNTYPED;
    return field->kind ? VARVE_OK : damaged(w);
}

static varve_status take_field(walk *w, unsigned depth, vv_field *field);
static varve_status take_single(walk *w, unsigned depth, vv_field *field);

static void make_nested(const walk *w, vv_field *field, vv_kind kind, size_t count) {
    field->kind = kind;
    field->count = count;
    field->children = VV_NEW(w->arena, vv_field, count);
}

static varve_status take_children(walk *w, const vv_element *group, vv_kind kind, unsigned depth,
                                  vv_field *field) {
    if (group->children > w->end - w->next)
        return damaged(w);
    make_nested(w, field, kind, (size_t)group->children);
    for (size_t i = 0; i < field->count; i++) {
        if (depth == 0 && w->next < w->end)
            w->column = w->next->name;
        VV_CHECK(take_field(w, depth + 1, &field->children[i]));
    }
    return VARVE_OK;
}

/* Older writers repeat the element itself, where newer ones repeat a group around it. */
static bool wraps_element(const vv_element *list, const vv_element *repeated) {
    vv_str name = repeated->name;
    bool tuple =
        name.len > list->name.len &&
        vv_str_equal((vv_str){name.data, list->name.len}, list->name) &&
        vv_str_is((vv_str){name.data + list->name.len, name.len - list->name.len}, "_tuple");
    return repeated->children == 1 && repeated[1].repetition != VV_PQ_REPEATED && !tuple &&
           !vv_str_is(name, "array");
}

static varve_status take_list(walk *w, const vv_element *list, unsigned depth, vv_field *field) {
    if (list->children != 1 || w->end - w->next < 1 + (w->next < w->end && w->next->children) ||
        w->next->repetition != VV_PQ_REPEATED)
        return damaged(w);
    w->next += wraps_element(list, w->next);
    make_nested(w, field, VV_LIST, 1);
    VV_CHECK(take_single(w, depth + 1, field->children));
    field->children[0].name = "element";
    return VARVE_OK;
}

static varve_status take_map(walk *w, const vv_element *map, unsigned depth, vv_field *field) {
    const vv_element *entry = w->next;
    if (map->children != 1 || entry == w->end || entry->repetition != VV_PQ_REPEATED)
        return damaged(w);
    if (entry->children != 2)
        return cannot_hold(w, "MAP without values");
    w->next++;
    VV_CHECK(take_children(w, entry, VV_MAP, depth, field));
    field->children[0].name = "key";
    field->children[1].name = "value";
    return VARVE_OK;
}

/* Takes the next element as one value, whether or not it is repeated. */
static varve_status take_single(walk *w, unsigned depth, vv_field *field) {
    static const char *const unheld[VV_PQ_UNKNOWN + 1] = {
        [VV_PQ_INTERVAL] = "INTERVAL",          [VV_PQ_VARIANT] = "VARIANT",
        [VV_PQ_GEOMETRY] = "GEOMETRY",          [VV_PQ_GEOGRAPHY] = "GEOGRAPHY",
        [VV_PQ_UNKNOWN] = "of a newer Parquet",
    };
    if (w->next == w->end)
        return damaged(w);
    if (depth > VV_MAX_DEPTH)
        return vv_fail(w->err, w->blame, "column %s is nested more than %d levels deep",
                       vv_show(w->column).text, VV_MAX_DEPTH);
    const vv_element *e = w->next++;
    if (!vv_utf8_valid(e->name) || (e->name.len && memchr(e->name.data, 0, e->name.len)))
        return vv_fail(w->err, w->blame, "the name %s is not UTF-8 text", vv_show(e->name).text);
    *field = (vv_field){
        .name = vv_str_copy(w->arena, e->name).data, .id = (int32_t)e->id, .origin = VV_SOURCED};
    if (unheld[e->logical])
        return cannot_hold(w, unheld[e->logical]);
    if (e->physical != VV_PQ_GROUP)
        return take_scalar(w, e, field);
    if (e->logical == VV_PQ_LIST)
        return take_list(w, e, depth, field);
    if (e->logical == VV_PQ_MAP)
        return take_map(w, e, depth, field);
    return e->children ? take_children(w, e, VV_STRUCT, depth, field) : damaged(w);
}

static varve_status take_field(walk *w, unsigned depth, vv_field *field) {
    if (w->next == w->end || w->next->repetition != VV_PQ_REPEATED)
        return take_single(w, depth, field);
    *field = (vv_field){.origin = VV_SOURCED};
    make_nested(w, field, VV_LIST, 1);
    VV_CHECK(take_single(w, depth + 1, field->children));
    field->name = field->children[0].name;
    field->children[0].name = "element";
    return VARVE_OK;
}

varve_status vv_footer_schema(const vv_footer *footer, varve_status blame, vv_arena *arena,
                              vv_field *schema, varve_error *err) {
    const vv_element *root = footer->elements.items;
    walk w = {root + 1, root + footer->elements.count, arena, root->name, blame, err};
    if (!root->children)
        return vv_fail(err, blame, "it has no columns");
    /* The table's own files have one more, which is hidden. */
    if (root->children > VV_MAX_COLUMNS + (blame != VARVE_EREFUSED))
        return vv_fail(err, blame, "it has more than %d columns", VV_MAX_COLUMNS);
    *schema = (vv_field){0};
    VV_CHECK(take_children(&w, root, VV_STRUCT, 0, schema));
    return w.next == w.end ? VARVE_OK : damaged(&w);
}
