#include "sql/history.h"

#include "batch/time.h"

static bool is_key(const vv_query_history *history, const vv_field *column) {
    for (size_t i = 0; i < history->key_count; i++)
        if (history->key_ids[i] == column->id)
            return true;
    return false;
}

static void add_key(vv_sql *q, const vv_query_table *table) {
    for (size_t i = 0; i < table->history->key_count; i++) {
        vv_sql_comma(q, i);
        vv_sql_ident(q, vv_field_by_id(table->schema, table->history->key_ids[i])->name);
    }
}

/* By two hashes, since DuckDB gives -0.0 back as 0.0 from a column that it partitions by. */
static void add_equal_rows(vv_sql *q, const vv_field *schema) {
    VV_SQL(q, "_non_key_hash, hash(");
    vv_sql_columns(q, schema);
    VV_SQL(q, ")");
}

static void add_versions(vv_sql *q, const vv_query_history *history) {
    VV_SQL(q, " FROM " VV_VERSIONS_VIEW);
    if (!history->at_time)
        return;
    VV_AUTO(vv_buf) time = {0};
    vv_timestamp_add(&time, history->time_ms * 1000, true);
    VV_SQL(q, " WHERE _load_date <= ");
    vv_sql_literal(q, vv_buf_cstr(&time));
    VV_SQL(q, "::TIMESTAMPTZ");
}

/* Of equal rows without a key, the nth delete ends the nth insert. No column can have the name that
 * this gives to n. */
static void add_history(vv_sql *q, const vv_query_table *table) {
    VV_SQL(q, "CREATE VIEW history AS SELECT ");
    vv_sql_columns(q, table->history->versions.schema);
    VV_SQL(q, ", _load_date AS _valid_from, lead(_load_date) OVER (PARTITION BY ");
    if (table->history->key_count) {
        add_key(q, table);
        VV_SQL(q, " ORDER BY _insert_id) AS _valid_to");
        add_versions(q, table->history);
        return;
    }
    add_equal_rows(q, table->schema);
    VV_SQL(q, ", _varve_pos ORDER BY _insert_id) AS _valid_to"
              " FROM (SELECT *, row_number() OVER (PARTITION BY ");
    add_equal_rows(q, table->schema);
    VV_SQL(q, ", _deleted ORDER BY _insert_id) AS _varve_pos");
    add_versions(q, table->history);
    VV_SQL(q, ")");
}

static void add_current(vv_sql *q, const vv_field *schema) {
    VV_SQL(q, "SELECT ");
    vv_sql_columns(q, schema);
    VV_SQL(q, " FROM history WHERE _valid_to IS NULL AND NOT _deleted");
}

varve_status vv_history_views(vv_session *session, const vv_query_table *table, varve_error *err) {
    VV_AUTO(vv_sql) history = {0};
    add_history(&history, table);
    VV_CHECK(vv_session_run(session, &history, err));
    if (!table->history->at_time)
        return VARVE_OK;
    VV_AUTO(vv_sql) rows = {0};
    VV_SQL(&rows, "CREATE VIEW t AS ");
    add_current(&rows, table->schema);
    VV_SQL(&rows, " ORDER BY _insert_id");
    return vv_session_run(session, &rows, err);
}

/* Equal rows get one digest and rising numbers, under names that no column can have. EXCEPT would
 * be shorter, but it too loses the sign of -0.0. */
static void add_marked(vv_sql *q, const vv_query_table *table, const char *view) {
    VV_SQL(q, "(SELECT *, md5_number(row(");
    vv_sql_columns(q, table->schema);
    VV_SQL(q, ")::VARCHAR) AS _non_key_hash, ");
    if (table->history->key_count)
        VV_SQL(q, "1");
    else
        VV_SQL(q, "row_number() OVER (PARTITION BY _non_key_hash)");
    VV_SQL(q, " AS _insert_id FROM ");
    vv_sql_ident(q, view);
    VV_SQL(q, ")");
}

/* The rows of one view that the other lacks, as deletes if those are the history's. */
static void add_surplus(vv_sql *q, const vv_query_table *table, bool deletes) {
    VV_SQL(q, "SELECT ");
    vv_sql_columns(q, table->schema);
    if (deletes)
        VV_SQL(q, ", true FROM ");
    else
        VV_SQL(q, ", false FROM ");
    add_marked(q, table, deletes ? "shown" : "t");
    VV_SQL(q, " ANTI JOIN ");
    add_marked(q, table, deletes ? "t" : "shown");
    VV_SQL(q, " USING (_non_key_hash, _insert_id)");
}

static void add_missing_deletes(vv_sql *q, const vv_query_table *table) {
    if (!table->history->key_count) {
        add_surplus(q, table, true);
        return;
    }
    VV_SQL(q, "SELECT ");
    for (size_t i = 0; i < table->schema->count; i++) {
        if (is_key(table->history, &table->schema->children[i]))
            vv_sql_ident(q, table->schema->children[i].name);
        else
            VV_SQL(q, "NULL");
        VV_SQL(q, ", ");
    }
    VV_SQL(q, "true FROM (SELECT ");
    add_key(q, table);
    VV_SQL(q, " FROM shown EXCEPT SELECT ");
    add_key(q, table);
    VV_SQL(q, " FROM t)");
}

varve_status vv_query_missing_versions(const vv_db_config *config, const vv_query_table *table,
                                       vv_reader **out, varve_error *err) {
    VV_AUTO(vv_sql) q = {0};
    VV_SQL(&q, "WITH shown AS (");
    add_current(&q, table->schema);
    VV_SQL(&q, ") ");
    add_surplus(&q, table, false);
    VV_SQL(&q, " UNION ALL ");
    add_missing_deletes(&q, table);
    return vv_query(config, table, vv_buf_cstr(&q.text), out, err);
}
