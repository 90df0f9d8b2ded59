#include "sql_support.h"

#include <sys/stat.h>
#include <unistd.h>

#include "sql/condition.h"
#include "sql/query.h"
#include "util/threads.h"

/* Ids 0 to 9, less 1, 4 and 9, in three files; the second is from before a rename. */
static vv_query_table make_table(bench *b) {
    varve_error err;
    static vv_query_file files[3];
    static const char *deletes[1];
    (void)mkdir(path_of(b, "v=[1]"), 0700);
    files[0] = (vv_query_file){
        "s3://lake/c", copy_out(b, "v=[1]/c", "SELECT i _varve_pos, i id, 'c' v FROM range(3) t(i)",
                                ", FIELD_IDS {_varve_pos: 2000000000, id: 1, v: 2}")};
    files[1] =
        (vv_query_file){"s3://lake/b", copy_out(b, "b", "SELECT i::INTEGER v FROM range(3, 6) t(i)",
                                                ", FIELD_IDS {v: 1}")};
    files[2] = (vv_query_file){
        "s3://lake/a", copy_out(b, "*", "SELECT i _varve_pos, i id, 'a' v FROM range(6, 10) t(i)",
                                ", FIELD_IDS {_varve_pos: 2000000000, id: 1, v: 2}")};
    vv_delete_target targets[] = {{"s3://lake/c", &(uint64_t){2}, 3},
                                  {"s3://lake/b", &(uint64_t){2}, 3},
                                  {"s3://lake/a", &(uint64_t){8}, 4},
                                  {"s3://lake/compacted", &(uint64_t){1}, 1}};
    deletes[0] = path_of(b, "deletes");
    assert_ok(vv_write_deletes(b->db, deletes[0], targets, 4, &b->arena, &(vv_file){0}, &err));
    return (vv_query_table){schema_of(b, "id BIGINT, v VARCHAR"), files, 3, deletes, 1};
}

static const char *answer(bench *b, const vv_query_table *table, const char *sql) {
    varve_error err;
    vv_reader *reader = NULL;
    assert_ok(vv_query(&b->config, table, sql, &reader, &err));
    return rows_of(b, reader);
}

static varve_status attempt(bench *b, const vv_query_table *table, const char *sql,
                            varve_error *err) {
    VV_OWNED(vv_reader) reader = NULL;
    VV_AUTO(vv_buf) text = {0};
    VV_CHECK(vv_query(&b->config, table, sql, &reader, err));
    return add_rows(&text, reader, err);
}

static void the_view_has_the_live_rows_and_only_the_users_columns(void **state) {
    bench *b = *state;
    vv_query_table table = make_table(b);
    assert_string_equal(answer(b, &table, NULL),
                        "0 \"c\";2 \"c\";6 \"a\";7 \"a\";8 \"a\";3 null;5 null;");
    assert_string_equal(answer(b, &table, "SELECT count(*), sum(id) FROM t; -- all"), "7 31;");
    assert_string_equal(answer(b, &table, "FROM t WHERE id > 5 ORDER BY id DESC LIMIT 2"),
                        "8 \"a\";7 \"a\";");
    table.data_count = 0;
    assert_string_equal(answer(b, &table, "SELECT count(v), typeof(max(id)) FROM t"),
                        "0 \"BIGINT\";");
}

static void a_result_type_that_iceberg_lacks_is_text(void **state) {
    bench *b = *state;
    varve_error err;
    vv_query_table table = make_table(b);
    vv_reader *reader = NULL;
    assert_ok(vv_query(&b->config, &table,
                       "SELECT INTERVAL (id) DAY a, [1, 2]::INTEGER[2] a, row(1, '1'::BIT) c,"
                       " TIMESTAMPTZ '2020-01-01 00:00:00'::VARCHAR d FROM t WHERE id > 6"
                       " ORDER BY id DESC;",
                       &reader, &err));
    assert_string_equal(types_of(b, reader), "STRUCT(a VARCHAR, a INTEGER[], "
                                             "c STRUCT(v1 INTEGER, v2 VARCHAR), d VARCHAR)");
    assert_string_equal(rows_of(b, reader),
                        "\"8 days\" [1,2] {\"v1\":1,\"v2\":\"1\"} \"2020-01-01 00:00:00+00\";"
                        "\"7 days\" [1,2] {\"v1\":1,\"v2\":\"1\"} \"2020-01-01 00:00:00+00\";");
}

static void a_query_is_one_select_on_the_table(void **state) {
    bench *b = *state;
    varve_error err;
    vv_query_table table = make_table(b);
    const char *other = copy_out(b, "other.parquet", "SELECT 1", ""), *made = path_of(b, "made");
    const struct {
        const char *sql, *cause;
    } cases[] = {
        {"SELECT 1; SELECT 2", "exactly one SELECT"},
        {"LOAD json", "exactly one SELECT"},
        {vv_arena_printf(&b->arena, "COPY t TO '%s'", made), "exactly one SELECT"},
        {vv_arena_printf(&b->arena, "FROM '%s'", other), "Permission"},
        {vv_arena_printf(&b->arena, "SELECT (FROM read_blob('%s'))", other), "read_blob"},
        {"FROM query('SELECT 1')", "cannot call"},
        {"SELECT _varve_pos FROM t", "not found"},
        {"SELECT FROM", "syntax error"},
        {"SELECT if(i < 900000, 1, error('late')) FROM range(999999) t(i)", "late"},
    };
    for (size_t i = 0; i < VV_COUNT(cases); i++)
        assert_fails(attempt(b, &table, cases[i].sql, &err), VARVE_EUSAGE, cases[i].cause);
    assert_int_equal(access(made, F_OK), -1);
}

static void a_damaged_file_is_not_the_querys_fault(void **state) {
    bench *b = *state;
    varve_error err;
    vv_query_table table = make_table(b);
    FILE *file = fopen(table.data[1].local_path, "r+");
    assert_non_null(file);
    fputs("PAR1\xff\xff\xff\xff\xff\xff", file);
    fclose(file);
    assert_int_equal(attempt(b, &table, "SELECT sum(id) FROM t", &err), VARVE_ECORRUPT);
}

static vv_condition *open_condition(bench *b, const char *expression) {
    varve_error err;
    vv_condition *condition = NULL;
    assert_ok(vv_condition_open(b->db, expression, &condition, &err));
    return condition;
}

static void a_condition_names_its_columns(void **state) {
    static const char *const cases[][2] = {
        {"op = 'D' OR OP = 'x' OR \"is gone\" -- why", "op,is gone,"},
        {"meta.op.lower() = 'd' AND flag.trim() = '' AND day < current_date", "meta,flag,day,"},
        {"len([x FOR x IN tags IF x = mark]) > 0", "tags,mark,"},
        {"(doc -> 'a' ->> 'b') = 'c'", "doc,"},
        {"true", ""},
    };
    for (size_t i = 0; i < VV_COUNT(cases); i++) {
        VV_OWNED(vv_condition) condition = open_condition(*state, cases[i][0]);
        VV_AUTO(vv_buf) names = {0};
        size_t count = 0;
        const char *const *columns = vv_condition_columns(condition, &count);
        for (size_t j = 0; j < count; j++)
            vv_buf_printf(&names, "%s,", columns[j]);
        assert_string_equal(vv_buf_cstr(&names), cases[i][1]);
    }
}

static void a_condition_is_one_expression(void **state) {
    static const char *const wrong[] = {
        "",         "op =",          "a) OR (b",       "a, b",   "a FROM t", "a; SELECT 1",
        "SELECT 1", "a IN (FROM t)", "COLUMNS(*) > 1", "a = $1", "#1 = 1",   "'\xff' = a"};
    bench *b = *state;
    varve_error err;
    vv_condition *condition = NULL;
    for (size_t i = 0; i < VV_COUNT(wrong); i++)
        assert_fails(vv_condition_open(b->db, wrong[i], &condition, &err), VARVE_EUSAGE,
                     "--delete-when");
}

enum { ROWS = 5000 };

typedef struct {
    vv_condition *condition;
    const vv_field *schemas[2];
    vv_str rows[ROWS];
} trial;

static varve_status test_some(void *context, size_t task, unsigned worker, varve_error *err) {
    (void)worker;
    const trial *t = context;
    bool matches[ROWS];
    size_t first = task * 100;
    VV_CHECK(vv_condition_test(t->condition, t->schemas[task % 3 == 0], t->rows + first,
                               ROWS - first, matches, err));
    for (size_t i = first; i < ROWS; i++) {
        if (matches[i - first] != (i % 3 == 0 && i % 5 != 0))
            return vv_fail(err, VARVE_EIO, "row %zu is wrong", i);
    }
    return VARVE_OK;
}

static void threads_test_rows_under_changing_schemas(void **state) {
    bench *b = *state;
    varve_error err;
    VV_OWNED(vv_condition) condition = open_condition(b, "N % 3 = 0");
    trial *t = VV_NEW(&b->arena, trial, 1);
    t->condition = condition;
    t->schemas[0] = schema_of(b, "n INTEGER");
    t->schemas[1] = schema_of(b, "\"N \" DECIMAL(20,2)");
    for (size_t i = 0; i < ROWS; i++) {
        VV_AUTO(vv_buf) row = {0};
        if (i % 5) {
            vv_buf_varint(&row, 1);
            vv_put_exact64(&row, (int64_t)i, 0);
        }
        t->rows[i] = vv_str_copy(&b->arena, vv_buf_str(&row));
    }
    assert_ok(vv_parallel(ROWS / 100 + 1, 4, test_some, t, &err));
}

static varve_status test_word(bench *b, const char *expression, const vv_field *schema,
                              const char *word, bool *matches, varve_error *err) {
    VV_OWNED(vv_condition) condition = open_condition(b, expression);
    VV_AUTO(vv_buf) row = {0};
    if (word) {
        vv_buf_varint(&row, 1);
        vv_put_bytes(&row, VV_TAG_STRING, vv_str_of(word));
    }
    vv_str packed = vv_buf_str(&row);
    return vv_condition_test(condition, schema, &packed, 1, matches, err);
}

static void a_conditions_faults_are_told_apart(void **state) {
    bench *b = *state;
    varve_error err;
    bool matches = false;
    vv_field *schema = schema_of(b, "s VARCHAR");
    assert_ok(test_word(b, "epoch(s::TIMESTAMPTZ) = 0", schema, "1970-01-01", &matches, &err));
    assert_true(matches);
    assert_fails(test_word(b, "s::INTEGER = 1", schema, "one", &matches, &err), VARVE_EREFUSED,
                 "'one'");
    assert_fails(test_word(b, "s > 1", schema, "2", &matches, &err), VARVE_EUSAGE, "compare");
    assert_fails(test_word(b, "max(s) = ''", schema, "", &matches, &err), VARVE_EUSAGE,
                 "aggregate");
    schema->children[0].origin = VV_UNTYPED;
    assert_ok(test_word(b, "s > 1 OR s = 'D' OR s", schema, NULL, &matches, &err));
    assert_false(matches);
}

int main(void) {
    /* The host's zone must change nothing. */
    setenv("TZ", "Asia/Tokyo", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_view_has_the_live_rows_and_only_the_users_columns),
        cmocka_unit_test(a_result_type_that_iceberg_lacks_is_text),
        cmocka_unit_test(a_query_is_one_select_on_the_table),
        cmocka_unit_test(a_damaged_file_is_not_the_querys_fault),
        cmocka_unit_test(a_condition_names_its_columns),
        cmocka_unit_test(a_condition_is_one_expression),
        cmocka_unit_test(threads_test_rows_under_changing_schemas),
        cmocka_unit_test(a_conditions_faults_are_told_apart),
    };
    return cmocka_run_group_tests(tests, open_bench, close_bench);
}
