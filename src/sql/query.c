#include "sql/query.h"

#include "sql/feed.h"
#include "sql/reader.h"
#include "sql/syntax.h"
#include "sql/view.h"

typedef struct {
    vv_db *db;
    vv_session session;
    vv_view *view;
    vv_arena arena;
    vv_field schema;
} query;

/* The result types that a reader takes as they are. */
static const struct {
    duckdb_type type;
    vv_kind kind;
    uint8_t precision;
} scalars[] = {
    {DUCKDB_TYPE_BOOLEAN, VV_BOOLEAN},     {DUCKDB_TYPE_TINYINT, VV_INT},
    {DUCKDB_TYPE_SMALLINT, VV_INT},        {DUCKDB_TYPE_INTEGER, VV_INT},
    {DUCKDB_TYPE_UTINYINT, VV_INT},        {DUCKDB_TYPE_USMALLINT, VV_INT},
    {DUCKDB_TYPE_BIGINT, VV_LONG},         {DUCKDB_TYPE_UINTEGER, VV_LONG},
    {DUCKDB_TYPE_UBIGINT, VV_DECIMAL, 20}, {DUCKDB_TYPE_HUGEINT, VV_DECIMAL, VV_MAX_PRECISION},
    {DUCKDB_TYPE_FLOAT, VV_FLOAT},         {DUCKDB_TYPE_DOUBLE, VV_DOUBLE},
    {DUCKDB_TYPE_DATE, VV_DATE},           {DUCKDB_TYPE_TIME, VV_TIME},
    {DUCKDB_TYPE_TIMESTAMP, VV_TIMESTAMP}, {DUCKDB_TYPE_TIMESTAMP_TZ, VV_TIMESTAMPTZ},
    {DUCKDB_TYPE_VARCHAR, VV_STRING},      {DUCKDB_TYPE_BLOB, VV_BINARY},
};

static vv_field describe(vv_arena *arena, duckdb_logical_type type, const char *name, bool *cast);

/* Takes over `type`. */
static void add_child(vv_arena *arena, vv_field *parent, duckdb_logical_type type, const char *name,
                      bool *cast) {
    vv_field_append(arena, parent, describe(arena, type, name, cast));
    duckdb_destroy_logical_type(&type);
}

static void describe_members(vv_arena *arena, duckdb_logical_type type, vv_field *field,
                             bool *cast) {
    for (size_t i = 0; i < duckdb_struct_type_child_count(type); i++) {
        char *name = duckdb_struct_type_child_name(type, i);
        add_child(arena, field, duckdb_struct_type_child_type(type, i),
                  *name ? name : vv_arena_printf(arena, "v%zu", i + 1), cast);
        duckdb_free(name);
    }
}

/* Sets *cast if values of `type` must be cast to the field that is returned. */
static vv_field describe(vv_arena *arena, duckdb_logical_type type, const char *name, bool *cast) {
    duckdb_type id = duckdb_get_type_id(type);
    vv_field field = {.name = vv_arena_strdup(arena, name), .origin = VV_SOURCED};
    for (size_t i = 0; i < VV_COUNT(scalars); i++) {
        if (scalars[i].type == id) {
            field.kind = scalars[i].kind;
            field.precision = scalars[i].precision;
            return field;
        }
    }
    if (id == DUCKDB_TYPE_DECIMAL) {
        field.kind = VV_DECIMAL;
        field.precision = duckdb_decimal_width(type);
        field.scale = duckdb_decimal_scale(type);
    } else if (id == DUCKDB_TYPE_STRUCT) {
        field.kind = VV_STRUCT;
        describe_members(arena, type, &field, cast);
    } else if (id == DUCKDB_TYPE_MAP) {
        field.kind = VV_MAP;
        add_child(arena, &field, duckdb_map_type_key_type(type), "key", cast);
        add_child(arena, &field, duckdb_map_type_value_type(type), "value", cast);
    } else if (id == DUCKDB_TYPE_LIST) {
        field.kind = VV_LIST;
        add_child(arena, &field, duckdb_list_type_child_type(type), "element", cast);
    } else if (id == DUCKDB_TYPE_ARRAY) {
        field.kind = VV_LIST;
        add_child(arena, &field, duckdb_array_type_child_type(type), "element", cast);
        *cast = true;
    } else {
        bool coarse = id == DUCKDB_TYPE_TIMESTAMP_S || id == DUCKDB_TYPE_TIMESTAMP_MS;
        field.kind = coarse ? VV_TIMESTAMP : VV_STRING;
        *cast = true;
    }
    return field;
}

static void hide_placeholders(vv_field *field) {
    if (field->count == 1 && strcmp(field->children[0].name, VV_PLACEHOLDER_NAME) == 0)
        field->count = 0;
    for (size_t i = 0; i < field->count; i++)
        hide_placeholders(&field->children[i]);
}

/* Takes the schema from the prepared statement, and makes the select list that casts its columns to
 * that schema. Returns whether any needs it. */
static bool describe_result(query *self, vv_sql *list) {
    duckdb_prepared_statement statement = self->session.statement;
    size_t count = duckdb_prepared_statement_column_count(statement);
    bool any = false;
    self->schema = (vv_field){
        .kind = VV_STRUCT, .count = count, .children = VV_NEW(&self->arena, vv_field, count)};
    for (size_t i = 0; i < count; i++) {
        VV_AUTO(duckdb_logical_type) type =
            duckdb_prepared_statement_column_logical_type(statement, i);
        const char *name = duckdb_prepared_statement_column_name(statement, i);
        vv_field *field = &self->schema.children[i];
        bool cast = false;
        *field = describe(&self->arena, type, name, &cast);
        duckdb_free((void *)name);
        vv_sql_comma(list, i);
        VV_SQL(list, "#");
        vv_sql_number(list, i + 1);
        if (cast) {
            VV_SQL(list, "::");
            vv_sql_type(list, field);
        }
        hide_placeholders(field);
        any |= cast;
    }
    return any;
}

static varve_status fence(query *self, varve_error *err) {
    VV_AUTO(vv_sql) allow = {0};
    VV_AUTO(vv_sql) forbid = {0};
    VV_AUTO(vv_sql) lock = {0};
    VV_SQL(&allow, "SET allowed_paths = ");
    vv_view_add_paths(self->view, &allow);
    VV_SQL(&forbid, "SET enable_external_access = false");
    VV_SQL(&lock, "SET lock_configuration = true");
    VV_CHECK(vv_session_run(&self->session, &allow, err));
    VV_CHECK(vv_session_run(&self->session, &forbid, err));
    return vv_session_run(&self->session, &lock, err);
}

static varve_status start(query *self, const vv_query_table *table, const char *sql,
                          varve_error *err) {
    vv_session *session = &self->session;
    VV_CHECK(vv_session_open(session, self->db, VARVE_EIO, err));
    VV_CHECK(vv_session_use_utc(session, err));
    if (sql)
        VV_CHECK(vv_syntax_check_query(session, sql, err));
    VV_CHECK(vv_view_open(self->db, session, table, &self->view, err));
    VV_CHECK(fence(self, err));

    VV_AUTO(vv_sql) select = {0};
    VV_AUTO(vv_sql) casting = {0};
    session->blame = sql ? VARVE_EUSAGE : VARVE_ECORRUPT;
    if (sql)
        vv_sql_checked(&select, sql);
    else
        VV_SQL(&select, "SELECT * FROM t");
    VV_CHECK(vv_session_prepare(session, &select, err));
    VV_SQL(&casting, "SELECT ");
    if (!describe_result(self, &casting))
        return vv_session_execute(session, err);
    VV_SQL(&casting, " FROM query(");
    vv_sql_literal(&casting, vv_buf_cstr(&select.text));
    VV_SQL(&casting, ")");
    return vv_session_run(session, &casting, err);
}

static varve_status fetch(void *self, vv_picked *out, varve_error *err) {
    return vv_picked_fetch(out, &((query *)self)->session, err);
}

static void close_query(void *argument) {
    query *self = argument;
    vv_session_clear(&self->session);
    vv_db_close(self->db);
    vv_view_close(self->view);
    vv_arena_clear(&self->arena);
    free(self);
}

varve_status vv_query(const vv_db_config *config, const vv_query_table *table, const char *sql,
                      vv_reader **out, varve_error *err) {
    *out = NULL;
    query *self = vv_alloc(1, sizeof *self);
    self->db = vv_db_new_for_queries(config);
    varve_status status = start(self, table, sql, err);
    if (status) {
        close_query(self);
        return status;
    }
    *out = vv_reader_new(
        &(vv_picked_source){self, &self->schema, "the query", VARVE_EUSAGE, fetch, close_query});
    return VARVE_OK;
}
