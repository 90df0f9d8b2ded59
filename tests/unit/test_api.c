/* The library as a program that embeds it sees it. */
#include "support.h"

#include <limits.h>

typedef struct {
    char text[PATH_MAX];
} path;

static path path_in(void **state, const char *name) {
    path joined;
    snprintf(joined.text, sizeof joined.text, "%s/%s", (char *)*state, name);
    return joined;
}

static varve_options *option(const char *name, const char *value) {
    varve_error err;
    varve_options *options = varve_options_new();
    assert_ok(varve_options_set(options, name, value, &err));
    return options;
}

/* Loads a dump into the table "t", and frees `options`. */
static varve_status load(void **state, const char *dump, varve_options *options,
                         varve_summary *summary, varve_error *err) {
    path input = path_in(state, "dump.csv");
    FILE *file = fopen(input.text, "w");
    assert_non_null(file);
    fputs(dump, file);
    assert_int_equal(fclose(file), 0);
    varve_status status = varve_snapshot(path_in(state, "t").text, (const char *[]){input.text}, 1,
                                         options, summary, err);
    varve_options_free(options);
    return status;
}

static int make_table(void **state) {
    varve_error err;
    if (make_folder(state))
        return -1;
    return (int)load(state, "id,name,price\n1,fig,1.50\n2,,2.00\n", option("key", "id"), NULL,
                     &err);
}

#define table_test(test) cmocka_unit_test_setup_teardown(test, make_table, remove_folder)

/* Appends the remaining rows, their cells as JSON. */
static varve_status drain(varve_rows *rows, vv_buf *out, varve_error *err) {
    for (;;) {
        bool has_row = false;
        VV_CHECK(varve_rows_next(rows, &has_row, err));
        if (!has_row)
            return VARVE_OK;
        for (size_t i = 0; i < varve_rows_column_count(rows); i++)
            vv_buf_printf(out, "%s%s", i ? " " : "", varve_rows_json(rows, i, NULL));
        vv_buf_byte(out, ';');
    }
}

/* Also closes `rows`. */
static void assert_rows(varve_rows *rows, const char *expected) {
    varve_error err;
    VV_AUTO(vv_buf) text = {0};
    assert_ok(drain(rows, &text, &err));
    assert_string_equal(vv_buf_cstr(&text), expected);
    varve_rows_close(rows);
}

static void a_cursor_describes_its_columns_and_cells(void **state) {
    varve_error err;
    varve_rows *rows = NULL;
    bool has_row = false;
    size_t len = 0;
    assert_ok(varve_get(path_in(state, "t").text, (const char *[]){"2"}, 1, NULL, &rows, &err));
    assert_true(varve_rows_column(rows, 0)->key && varve_rows_column(rows, 0)->numeric);
    assert_false(varve_rows_column(rows, 1)->key || varve_rows_column(rows, 1)->numeric);
    assert_string_equal(varve_rows_column(rows, 1)->type, "VARCHAR");
    assert_null(varve_rows_column(rows, 3));
    assert_null(varve_rows_text(rows, 0, NULL));

    assert_ok(varve_rows_next(rows, &has_row, &err));
    const char *id = varve_rows_text(rows, 0, NULL);
    assert_string_equal(varve_rows_text(rows, 2, &len), "2.00");
    assert_int_equal(len, 4);
    assert_string_equal(id, "2");
    assert_true(varve_rows_is_null(rows, 1));
    assert_null(varve_rows_text(rows, 1, NULL));
    assert_null(varve_rows_items(rows, 1));
    assert_rows(rows, "");
}

static void a_failure_after_some_rows_is_final(void **state) {
    varve_error err;
    varve_rows *rows = NULL;
    VV_AUTO(vv_buf) text = {0};
    assert_ok(
        varve_get(path_in(state, "t").text, (const char *[]){"9", "1"}, 2, NULL, &rows, &err));
    assert_fails(drain(rows, &text, &err), VARVE_ENOTFOUND, "\"9\"");
    err = (varve_error){""};
    assert_fails(drain(rows, &text, &err), VARVE_ENOTFOUND, "\"9\"");
    assert_string_equal(vv_buf_cstr(&text), "1 \"fig\" 1.50;");
    varve_rows_close(rows);
}

static void lists_open_as_cursors(void **state) {
    varve_error err;
    varve_rows *rows = NULL;
    bool has_row = false;
    assert_ok(varve_query(path_in(state, "t").text, "SELECT [1, NULL], [{a: 1, b: 'x'}, NULL]",
                          NULL, &rows, &err));
    assert_ok(varve_rows_next(rows, &has_row, &err));
    assert_rows(varve_rows_items(rows, 0), "1;null;");
    assert_rows(varve_rows_items(rows, 1), "1 \"x\";null null;");
    varve_rows_close(rows);
}

static void a_cursor_outlives_its_options_and_later_commits(void **state) {
    varve_error err;
    varve_rows *rows = NULL;
    varve_options *options = option("temp-dir", *state);
    assert_ok(varve_query(path_in(state, "t").text, "SELECT id FROM t ORDER BY id", options, &rows,
                          &err));
    varve_options_free(options);
    assert_ok(load(state, "id,name,price\n1,fig,1.50\n3,yam,1.00\n", NULL, NULL, &err));
    assert_rows(rows, "1;2;");
}

static void keep_sample(void *context, varve_rows *sample) {
    varve_error err;
    assert_ok(drain(sample, context, &err));
}

static void a_dry_run_shows_what_changes_will(void **state) {
    static const char dump[] = "id,name,price\n1,fig,1.75\n2,,2.00\n";
    static const char expected[] =
        "\"update_before\" 1 \"fig\" 1.50;\"update_after\" 1 \"fig\" 1.75;";
    varve_error err;
    varve_summary summary = VARVE_SUMMARY_INIT;
    VV_AUTO(vv_buf) sample = {0};
    varve_options *options = option("dry-run", NULL);
    varve_options_on_sample(options, keep_sample, &sample);
    assert_ok(load(state, dump, options, &summary, &err));
    assert_string_equal(vv_buf_cstr(&sample), expected);
    assert_int_equal(summary.committed, 0);

    varve_rows *rows = NULL;
    assert_ok(load(state, dump, NULL, &summary, &err));
    assert_int_equal(summary.committed, 1);
    assert_ok(varve_changes(path_in(state, "t").text, NULL, &rows, &err));
    assert_rows(rows, expected);
}

static bool refuse_to_go_on(void *context, const varve_progress *progress) {
    (void)context, (void)progress;
    return false;
}

static void a_cancelled_write_changes_nothing(void **state) {
    varve_error err;
    varve_rows *rows = NULL;
    varve_options *options = varve_options_new();
    varve_options_on_progress(options, refuse_to_go_on, NULL);
    assert_int_equal(load(state, "id,name,price\n1,fig,1.50\n3,,2.00\n", options, NULL, &err),
                     VARVE_ECANCELLED);
    assert_ok(varve_query(path_in(state, "t").text, "SELECT sum(id) FROM t", NULL, &rows, &err));
    assert_rows(rows, "3;");
}

static void an_older_callers_summary_is_not_overrun(void **state) {
    varve_error err;
    varve_summary summary = {.size = offsetof(varve_summary, deleted), .deleted = 77};
    assert_ok(load(state, "id,name,price\n1,yam,1.50\n2,,2.00\n", NULL, &summary, &err));
    assert_int_equal(summary.updated, 1);
    assert_int_equal(summary.deleted, 77);
}

static void a_failed_call_gives_no_cursor(void **state) {
    varve_error err;
    varve_rows *rows = (varve_rows *)&err;
    assert_fails(varve_log(path_in(state, "absent").text, NULL, &rows, &err), VARVE_ENOTFOUND,
                 "absent");
    assert_null(rows);
    varve_options *options = option("key", "id");
    assert_fails(varve_table_status(path_in(state, "t").text, options, &rows, &err), VARVE_EUSAGE,
                 "--key");
    varve_options_free(options);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        table_test(a_cursor_describes_its_columns_and_cells),
        table_test(a_failure_after_some_rows_is_final),
        table_test(lists_open_as_cursors),
        table_test(a_cursor_outlives_its_options_and_later_commits),
        table_test(a_dry_run_shows_what_changes_will),
        table_test(a_cancelled_write_changes_nothing),
        table_test(an_older_callers_summary_is_not_overrun),
        table_test(a_failed_call_gives_no_cursor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
