#include "sql/text.h"

#include <inttypes.h>

void vv_sql_append(vv_sql *q, const char *syntax) {
    vv_buf_text(&q->text, syntax);
}

void vv_sql_comma(vv_sql *q, size_t index) {
    if (index)
        VV_SQL(q, ", ");
}

static void add_quoted(vv_sql *q, const char *text, char quote) {
    vv_buf_byte(&q->text, quote);
    for (; *text; text++) {
        if (*text == quote)
            vv_buf_byte(&q->text, quote);
        vv_buf_byte(&q->text, *text);
    }
    vv_buf_byte(&q->text, quote);
}

void vv_sql_ident(vv_sql *q, const char *name) {
    /* SQL has no empty name, and names that differ only in blanks match. */
    add_quoted(q, *name ? name : " ", '"');
}

void vv_sql_columns(vv_sql *q, const vv_field *schema) {
    for (size_t i = 0; i < schema->count; i++) {
        vv_sql_comma(q, i);
        vv_sql_ident(q, schema->children[i].name);
    }
}

void vv_sql_number(vv_sql *q, uint64_t value) {
    vv_buf_printf(&q->text, "%" PRIu64, value);
}

void vv_sql_value(vv_sql *q, const char *value) {
    VV_PUSH(q->parameters, vv_strdup(value));
    VV_SQL(q, "$");
    vv_sql_number(q, q->parameters.count);
}

void vv_sql_literal(vv_sql *q, const char *value) {
    add_quoted(q, value, '\'');
}

void vv_sql_checked(vv_sql *q, const char *text) {
    vv_buf_printf(&q->text, "%s\n", text);
}

void vv_sql_include(vv_sql *q, const vv_sql *part) {
    vv_buf_add(&q->text, part->text.data, part->text.len);
}

void vv_sql_type(vv_sql *q, const vv_field *field) {
    static const char *const names[] = {
        [VV_BOOLEAN] = "BOOLEAN", [VV_INT] = "INTEGER",         [VV_LONG] = "BIGINT",
        [VV_FLOAT] = "FLOAT",     [VV_DOUBLE] = "DOUBLE",       [VV_DATE] = "DATE",
        [VV_TIME] = "TIME",       [VV_TIMESTAMP] = "TIMESTAMP", [VV_TIMESTAMPTZ] = "TIMESTAMPTZ",
        [VV_STRING] = "VARCHAR",  [VV_BINARY] = "BLOB",         [VV_STRUCT] = "STRUCT(",
        [VV_MAP] = "MAP(",
    };
    if (field->kind == VV_DECIMAL) {
        vv_buf_printf(&q->text, "DECIMAL(%u,%u)", field->precision, field->scale);
    } else if (field->kind == VV_LIST) {
        vv_sql_type(q, &field->children[0]);
        VV_SQL(q, "[]");
    } else {
        vv_sql_append(q, names[field->kind]);
    }
    if (field->kind != VV_STRUCT && field->kind != VV_MAP)
        return;
    for (size_t i = 0; i < field->count; i++) {
        vv_sql_comma(q, i);
        if (field->kind == VV_STRUCT) {
            vv_sql_ident(q, field->children[i].name);
            VV_SQL(q, " ");
        }
        vv_sql_type(q, &field->children[i]);
    }
    VV_SQL(q, ")");
}

void vv_sql_clear(vv_sql *q) {
    for (size_t i = 0; i < q->parameters.count; i++)
        free(q->parameters.items[i]);
    free(q->parameters.items);
    vv_buf_clear(&q->text);
    *q = (vv_sql){0};
}
