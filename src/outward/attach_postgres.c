/* These read no Iceberg. They take the history, which is only appended to, and a view picks the
 * current rows from it. */
#include "outward/attach.h"
#include "table/history.h"
#include "util/text.h"

enum { LONGEST_NAME = 63 };

static void add_type(vv_sql *q, const vv_field *column) {
    static const char *const names[] = {[VV_BOOLEAN] = "boolean",
                                        [VV_INT] = "integer",
                                        [VV_LONG] = "bigint",
                                        [VV_FLOAT] = "real",
                                        [VV_DOUBLE] = "double precision",
                                        [VV_DATE] = "date",
                                        [VV_TIME] = "time",
                                        [VV_TIMESTAMP] = "timestamp",
                                        [VV_TIMESTAMPTZ] = "timestamptz",
                                        [VV_STRING] = "text",
                                        [VV_BINARY] = "bytea"};
    if (column->kind == VV_DECIMAL)
        vv_buf_printf(&q->text, "numeric(%u,%u)", column->precision, column->scale);
    else
        vv_sql_append(q, vv_kind_nested(column->kind) ? "jsonb" : names[column->kind]);
}

static vv_field key_of(const vv_attaching *self) {
    vv_names names = self->table->settings.key;
    vv_field key = {.kind = VV_STRUCT};
    for (size_t i = 0; i < names.count; i++) {
        const vv_field *column = vv_field_find(&self->table->schema, vv_str_of(names.items[i]));
        if (column)
            vv_field_append(self->arena, &key, *column);
    }
    return key;
}

static void add_table(const vv_attaching *self, const char *name) {
    vv_field columns = vv_history_schema(self->arena, &self->table->schema);
    VV_SQL(self->out, "CREATE TABLE ");
    vv_sql_ident(self->out, name);
    for (size_t i = 0; i < columns.count; i++) {
        vv_sql_append(self->out, i ? ",\n  " : " (\n  ");
        vv_sql_ident(self->out, columns.children[i].name);
        VV_SQL(self->out, " ");
        add_type(self->out, &columns.children[i]);
    }
    VV_SQL(self->out, "\n)");
}

/* Without a key, of equal rows as many stay as were inserted more often than deleted. The names of
 * the numbers are ones that no column of a history can have. */
static void add_view(const vv_attaching *self, const char *history, const vv_field *key) {
    vv_sql *q = self->out;
    VV_SQL(q, "CREATE VIEW ");
    vv_sql_ident(q, self->entry.name);
    VV_SQL(q, " AS\nSELECT ");
    vv_sql_columns(q, &self->table->schema);
    VV_SQL(q, "\nFROM (\n  SELECT *, row_number() OVER (same ORDER BY ");
    if (key->count)
        VV_SQL(q, "_insert_id DESC) AS _valid_from");
    else
        VV_SQL(q, "_deleted) AS _valid_from,\n"
                  "    sum(CASE WHEN _deleted THEN -1 ELSE 1 END) OVER same AS _valid_to");
    VV_SQL(q, "\n  FROM ");
    vv_sql_ident(q, history);
    vv_sql_append(q, key->count ? " WINDOW same AS (PARTITION BY "
                                : " WINDOW same AS (PARTITION BY _non_key_hash, ");
    vv_sql_columns(q, key->count ? key : &self->table->schema);
    VV_SQL(q, ")\n) AS versions\nWHERE NOT _deleted AND _valid_from ");
    vv_sql_append(q, key->count ? "= 1;\n" : "<= _valid_to;\n");
}

static varve_status attach(const vv_attaching *self, bool distributed, varve_error *err) {
    vv_sql *q = self->out;
    const char *history = vv_arena_printf(self->arena, "%s_history", self->entry.name);
    const vv_field *clash = vv_history_clash(&self->table->schema);
    if (clash)
        return vv_fail(err, VARVE_EUSAGE, "a history needs the name of the column %s for itself",
                       vv_show_name(clash->name).text);
    if (strlen(history) > LONGEST_NAME)
        return vv_fail(err, VARVE_EUSAGE, "the name %s is too long: choose a shorter with --name",
                       vv_show_name(history).text);
    if (!self->table->settings.history)
        VV_SQL(q, "-- This table keeps no history yet. First run: varve alter TABLE --history\n");
    VV_SQL(q,
           "-- To load the versions after the greatest _insert_id there, N (at first 0):\n"
           "--   varve query TABLE --output csv \\\n"
           "--     'SELECT * EXCLUDE (_valid_from, _valid_to) FROM history WHERE _insert_id > N' "
           "|\n--     psql -c 'COPY NAME_history FROM STDIN CSV HEADER'\n");
    vv_field key = key_of(self);
    add_table(self, history);
    if (distributed && key.count) {
        VV_SQL(q, " DISTRIBUTED BY (");
        vv_sql_columns(q, &key);
        VV_SQL(q, ")");
    } else if (distributed) {
        VV_SQL(q, " DISTRIBUTED BY (_non_key_hash)");
    }
    VV_SQL(q, ";\n");
    add_view(self, history, &key);
    return VARVE_OK;
}

varve_status vv_attach_greenplum(const vv_attaching *self, varve_error *err) {
    vv_attach_untried(self->out, "Greenplum");
    return attach(self, true, err);
}

varve_status vv_attach_postgresql(const vv_attaching *self, varve_error *err) {
    return attach(self, false, err);
}
