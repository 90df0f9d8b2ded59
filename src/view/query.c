#include "view/query.h"

#include <inttypes.h>

#include "util/text.h"
#include "view/types.h"

enum { MASK_ROWS = 63 }; /* the bits of a bigint that is not negative */

vv_field vv_view_columns(const vv_field *schema, const vv_layouts *layouts, vv_arena *arena,
                         vv_buf *left_out) {
    vv_field columns = {.kind = VV_STRUCT, .children = VV_NEW(arena, vv_field, schema->count)};
    for (size_t i = 0; i < schema->count; i++) {
        const vv_field *column = &schema->children[i];
        bool shown = vv_hive_can_declare(column);
        for (const vv_layout *at = layouts->items; at < layouts->items + layouts->count; at++) {
            const vv_field *stored = at->count ? vv_field_by_id(at->schema, column->id) : NULL;
            shown = shown && (!stored || vv_hive_can_declare(stored));
        }
        if (shown)
            columns.children[columns.count++] = *column;
        else
            vv_buf_printf(left_out, "%s%s", left_out->len ? ", " : "",
                          vv_show_name(column->name).text);
    }
    return columns;
}

/* No name of a column can hold this, since its quotes would be doubled. */
static void open_list(vv_sql *q, const vv_layout *layout) {
    VV_SQL(q, " AS (SELECT * FROM ");
    vv_sql_ident(q, layout->name);
    VV_SQL(q, " WHERE " VV_VIEW_PARTITION_KEY " IN (");
}

static void read_list(const char *sql, const vv_layout *layout, vv_registered *out) {
    VV_AUTO(vv_sql) opening = {0};
    open_list(&opening, layout);
    const char *at = strstr(sql, vv_buf_cstr(&opening.text));
    for (at = at ? at + opening.text.len : ""; *at >= '0' && *at <= '9'; at += *at == ',') {
        size_t digits = strspn(at, "0123456789");
        json_object_setn_new(out, at, digits, json_string(layout->name));
        at += digits;
    }
}

vv_registered *vv_view_query_files(const char *sql, const vv_layouts *layouts) {
    vv_registered *files = json_object();
    for (size_t i = 0; i < layouts->count; i++)
        read_list(sql, &layouts->items[i], files);
    read_list(sql, &layouts->deletes, files);
    return files;
}

/* Defines f0, f1 and so on for the data files, and then one for the delete files. */
static void add_lists(vv_sql *q, const vv_layout *const *used, size_t count) {
    VV_SQL(q, "WITH ");
    for (size_t i = 0; i < count; i++) {
        vv_sql_comma(q, i);
        vv_buf_printf(&q->text, "f%zu", i);
        open_list(q, used[i]);
        for (size_t file = 0; file < used[i]->count; file++)
            vv_buf_printf(&q->text, "%s%s", file ? "," : "", used[i]->files[file].number);
        VV_SQL(q, "))\n");
    }
}

static varve_status add_value(vv_sql *q, const vv_field *stored, const vv_field *column,
                              varve_error *err) {
    VV_AUTO(vv_sql) name = {0};
    vv_sql_ident(&name, stored ? stored->name : "");
    if (!vv_presto_convert(q, vv_buf_cstr(&name.text), stored, column))
        return vv_fail(err, VARVE_ECORRUPT, "older files hold the column %s as another type",
                       vv_show_name(column->name).text);
    return VARVE_OK;
}

static void add_alias(vv_sql *q, const vv_field *column) {
    VV_AUTO(vv_arena) arena = {0};
    VV_SQL(q, " ");
    vv_sql_ident(q, vv_hive_name(&arena, column->name));
}

static varve_status add_rows(vv_sql *q, const vv_field *columns, const vv_layout *layout,
                             size_t index, varve_error *err) {
    vv_sql_append(q, index ? "\nUNION ALL SELECT " : "SELECT ");
    VV_SQL(q, VV_VIEW_PARTITION_KEY " f, " VV_HIDDEN_POS_NAME " p");
    for (size_t i = 0; i < columns->count; i++) {
        const vv_field *column = &columns->children[i];
        VV_SQL(q, ", ");
        VV_CHECK(add_value(q, vv_field_by_id(layout->schema, column->id), column, err));
        if (!index)
            vv_buf_printf(&q->text, " c%zu", i);
    }
    vv_buf_printf(&q->text, " FROM f%zu", index);
    return VARVE_OK;
}

/* A position's bit in its mask. Not every engine can shift. */
static void add_bit(vv_sql *q, const char *position) {
    VV_SQL(q, "ARRAY[");
    for (size_t bit = 0; bit < MASK_ROWS; bit++) {
        vv_sql_comma(q, bit);
        vv_sql_number(q, (uint64_t)1 << bit);
    }
    vv_buf_printf(&q->text, "][%s %% %d + 1]", position, MASK_ROWS);
}

/* The deletes are joined as masks, so that consecutive rows probe one entry of a small table.
 * Engines plan NOT EXISTS as an aggregation of every row. They also respell paths, so the folder's
 * number is compared; deletes may still name other engines' files, which have none. */
static void add_anti_join(vv_sql *q, size_t deletes) {
    vv_buf_printf(&q->text,
                  "LEFT JOIN (SELECT TRY_CAST(element_at(split(file_path, '/'), -2) AS bigint) f, "
                  "pos - pos %% %d w, bitwise_or_agg(",
                  MASK_ROWS);
    add_bit(q, "pos");
    vv_buf_printf(&q->text,
                  ") m FROM f%zu GROUP BY 1, 2) x ON x.f = d.f AND x.w = d.p - d.p %% %d\n"
                  "WHERE bitwise_and(coalesce(x.m, 0), ",
                  deletes, MASK_ROWS);
    add_bit(q, "d.p");
    VV_SQL(q, ") = 0 AND ");
}

/* V4. Counting reads only the footers. */
static void add_count_check(vv_sql *q, const vv_layout *const *used, size_t count) {
    int64_t rows = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t file = 0; file < used[i]->count; file++)
            rows += used[i]->files[file].file->rows;
    vv_buf_printf(&q->text,
                  "(SELECT IF(count(*) = %" PRId64 ", true, fail('The files of this view are not "
                  "those that it expects. Try again, then run varve publish --hive-view')) FROM (",
                  rows);
    for (size_t i = 0; i < count; i++)
        vv_buf_printf(&q->text, "%sSELECT 1 n FROM f%zu", i ? " UNION ALL " : "", i);
    VV_SQL(q, "))");
}

static varve_status add_no_rows(vv_sql *q, const vv_field *columns, varve_error *err) {
    VV_SQL(q, "SELECT ");
    for (size_t i = 0; i < columns->count; i++) {
        vv_sql_comma(q, i);
        VV_CHECK(add_value(q, NULL, &columns->children[i], err));
        add_alias(q, &columns->children[i]);
    }
    VV_SQL(q, " WHERE false");
    return VARVE_OK;
}

varve_status vv_view_query(vv_sql *q, const vv_field *columns, const vv_layouts *layouts,
                           varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    const vv_layout **used = VV_NEW(&arena, const vv_layout *, layouts->count + 1);
    size_t data = 0;
    for (size_t i = 0; i < layouts->count; i++)
        if (layouts->items[i].count)
            used[data++] = &layouts->items[i];
    if (!data)
        return add_no_rows(q, columns, err);
    used[data] = &layouts->deletes;
    size_t all = data + (layouts->deletes.count > 0);

    add_lists(q, used, all);
    VV_SQL(q, "SELECT ");
    for (size_t i = 0; i < columns->count; i++) {
        vv_sql_comma(q, i);
        vv_buf_printf(&q->text, "c%zu", i);
        add_alias(q, &columns->children[i]);
    }
    VV_SQL(q, "\nFROM (");
    for (size_t i = 0; i < data; i++)
        VV_CHECK(add_rows(q, columns, used[i], i, err));
    VV_SQL(q, ") d\n");
    if (all > data)
        add_anti_join(q, data);
    else
        VV_SQL(q, "WHERE ");
    add_count_check(q, used, all);
    return VARVE_OK;
}

/* A call of fail() could be optimised away. */
void vv_view_failing_query(vv_sql *q, const char *reason) {
    VV_SQL(q, "SELECT ");
    vv_sql_ident(q, reason);
}
