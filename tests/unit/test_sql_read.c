#include "sql_support.h"

#include <fcntl.h>
#include <unistd.h>

#include "sql/footer.h"
#include "transcript.h"
#include "util/system.h"

static vv_reader *open_input(bench *b, const char *path) {
    varve_error err;
    vv_reader *reader = NULL;
    assert_ok(vv_read_input(b->db, path, "dump.parquet", &reader, &(uint64_t){0}, &err));
    return reader;
}

static varve_status read_whole(bench *b, const char *path, varve_error *err) {
    VV_OWNED(vv_reader) reader = NULL;
    VV_AUTO(vv_buf) text = {0};
    VV_CHECK(vv_read_input(b->db, path, "dump.parquet", &reader, &(uint64_t){0}, err));
    return add_rows(&text, reader, err);
}

static vv_str load(bench *b, const char *path) {
    int fd = open(path, O_RDONLY);
    size_t len = (size_t)lseek(fd, 0, SEEK_END);
    char *bytes = VV_NEW(&b->arena, char, len);
    assert_int_equal(vv_pread_all(fd, bytes, len, 0), 0);
    close(fd);
    return (vv_str){bytes, len};
}

static void save(const char *path, vv_str bytes) {
    (void)unlink(path); /* truncating would wait for the disk */
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(vv_pwrite_all(fd, bytes.data, bytes.len, 0), 0);
    close(fd);
}

/* Overwrites every `old` in a file with `new`, which is as long. */
static void patch(bench *b, const char *path, const char *old, const char *new) {
    vv_str bytes = load(b, path);
    size_t len = strlen(old), found = 0;
    for (char *at = NULL; (at = memmem(bytes.data, bytes.len, old, len)); found++)
        memcpy(at, new, len);
    assert_true(found);
    save(path, bytes);
}

static void inputs_take_the_next_type_that_holds_them(void **state) {
    bench *b = *state;
    vv_reader *reader = open_input(
        b, copy_out(b, "types",
                    "SELECT (-128)::TINYINT a, 65535::USMALLINT b, 4294967295::UINTEGER c,"
                    " 18446744073709551615::UBIGINT d, -1.5::DECIMAL(30,1) e,"
                    " 'ffffffff-0000-1111-2222-000000000003'::UUID f, MAP {1: [{x: 2}]} g",
                    ""));
    assert_string_equal(types_of(b, reader),
                        "STRUCT(a INTEGER, b INTEGER, c BIGINT, d DECIMAL(20,0), e DECIMAL(30,1), "
                        "f VARCHAR, g MAP(INTEGER, STRUCT(x INTEGER)[]))");
    assert_string_equal(rows_of(b, reader),
                        "-128 65535 4294967295 18446744073709551615 -1.5 "
                        "\"ffffffff-0000-1111-2222-000000000003\" [[1,[{\"x\":2}]]];");
}

static void values_that_no_column_holds_are_invalid(void **state) {
    bench *b = *state;
    const char *path =
        copy_out(b, "invalid",
                 "SELECT '1969-12-31 23:59:59.999999'::TIMESTAMP_NS a,"
                 " '2020-01-01 00:00:00.0000001'::TIMESTAMP_NS b, 'infinity'::DATE c,"
                 " '-infinity'::TIMESTAMP d, '24:00:00'::TIME e, '01:02:03+00'::TIMETZ f",
                 "");
    assert_string_equal(rows_of(b, open_input(b, path)),
                        "\"1969-12-31T23:59:59.999999\" ! ! ! ! \"01:02:03\";");
}

static void a_type_that_iceberg_lacks_is_refused_by_name(void **state) {
    bench *b = *state;
    varve_error err;
    assert_fails(read_whole(b, copy_out(b, "span", "SELECT 1 a, [INTERVAL 1 DAY] b", ""), &err),
                 VARVE_EREFUSED, "dump.parquet: column \"b\" has the type INTERVAL");
}

static void names_are_the_files_own(void **state) {
    bench *b = *state;
    const char *path = copy_out(b, "names", "SELECT 1 city, 2 zzzz, 3 file_row_number", "");
    patch(b, path, "zzzz", "CITY");
    vv_reader *reader = open_input(b, path);
    assert_string_equal(types_of(b, reader),
                        "STRUCT(city INTEGER, CITY INTEGER, file_row_number INTEGER)");
    assert_string_equal(rows_of(b, reader), "1 2 3;");
}

static void an_older_list_repeats_its_struct(void **state) {
    bench *b = *state;
    const char *path = copy_out(b, "older", "SELECT [1, 2] l", "");
    /* The repeated group's name grows by a byte, and the element's shrinks by one. */
    VV_AUTO(vv_buf) bytes = {0};
    vv_str old = load(b, path);
    const char *list = memmem(old.data, old.len, "\x04list", 5);
    const char *element = memmem(old.data, old.len, "\007element", 8);
    assert_true(list && element > list);
    vv_buf_add(&bytes, old.data, (size_t)(list - old.data));
    vv_buf_text(&bytes, "\005array");
    vv_buf_add(&bytes, list + 5, (size_t)(element - list) - 5);
    vv_buf_text(&bytes, "\006number");
    vv_buf_add(&bytes, element + 8, old.len - (size_t)(element - old.data) - 8);
    save(path, vv_buf_str(&bytes));
    assert_string_equal(rows_of(b, open_input(b, path)), "[{\"number\":1},{\"number\":2}];");
}

static void one_bad_string_spoils_only_its_row(void **state) {
    enum { ROWS = 150000, BAD = 140000 };
    bench *b = *state;
    const char *path =
        copy_out(b, "text",
                 "SELECT if(i = 140000, 'm-spoilt', if(i % 2, 'a', 'z')) s FROM range(150000) t(i)",
                 ", COMPRESSION uncompressed, ROW_GROUP_SIZE 4096");
    patch(b, path, "m-spoilt", "m-sp\xffilt");
    VV_AUTO(vv_buf) expected = {0};
    for (size_t i = 0; i < ROWS; i++)
        vv_buf_text(&expected, i == BAD ? "!;" : i % 2 ? "\"a\";" : "\"z\";");
    assert_true(vv_str_is(vv_buf_str(&expected), rows_of(b, open_input(b, path))));
}

static void damage_is_refused(void **state) {
    bench *b = *state;
    varve_error err;
    const char *path = copy_out(b, "damaged", "SELECT md5(i::VARCHAR) s FROM range(99) t(i)", "");
    vv_str bytes = load(b, path);
    for (size_t len = 0; len < bytes.len; len += 1 + len / 2) {
        save(path, (vv_str){bytes.data, len});
        assert_fails(read_whole(b, path, &err), VARVE_EREFUSED, "dump.parquet: it is cut off");
    }
    memset((char *)bytes.data + 4, 0xff, 40);
    save(path, bytes);
    assert_fails(read_whole(b, path, &err), VARVE_EREFUSED, "dump.parquet is damaged");
    assert_fails(read_whole(b, path_of(b, "absent"), &err), VARVE_ENOTFOUND, "absent");
}

static void any_footer_is_read_or_refused(void **state) {
    bench *b = *state;
    varve_error err;
    const char *path =
        copy_out(b, "footer", "SELECT MAP {1: [{x: 2.5}]} m, DATE '2020-01-01' d", "");
    vv_str bytes = load(b, path);
    size_t refused = 0;
    for (uint64_t round = 0, seed = 3; round < 3000; round++) {
        VV_AUTO(vv_arena) arena = {0};
        VV_AUTO(vv_footer) footer = {0};
        vv_field schema;
        char *changed = vv_arena_copy(&arena, bytes.data, bytes.len);
        for (size_t i = 0; i < 3; i++)
            changed[next_random(&seed) % bytes.len] ^= (char)(1 << next_random(&seed) % 8);
        save(path, (vv_str){changed, bytes.len});
        varve_status status = vv_footer_read(&footer, path, VARVE_EREFUSED, &err);
        if (!status)
            status = vv_footer_schema(&footer, VARVE_EREFUSED, &arena, &schema, &err);
        assert_true(status == VARVE_OK || status == VARVE_EREFUSED);
        refused += status != VARVE_OK;
    }
    assert_in_range(refused, 300, 2900);
}

static void workers_feed_the_sink_in_numbered_chunks(void **state) {
    bench *b = *state;
    varve_error err;
    const char *paths[] = {
        copy_out(b, "empty", "SELECT 'x' s WHERE false", ""),
        copy_out(b, "part", "SELECT i::VARCHAR s FROM range(20000) t(i)", ", ROW_GROUP_SIZE 3000"),
        path_of(b, "part")};
    VV_AUTO(vv_inputs) inputs = {0};
    VV_AUTO(transcript) t = {0};
    VV_AUTO(vv_buf) expected = {0};
    assert_ok(vv_inputs_open(paths, 3, b->folder, &inputs, &err));
    vv_decode_config config = {.threads = TRANSCRIPT_WORKERS, .db = b->db, .temp_dir = b->folder};
    assert_ok(transcribe_inputs(&t, &inputs, &config, &err));
    vv_buf_text(&expected, "[s]");
    for (size_t i = 0; i < 40000; i++)
        vv_buf_printf(&expected, "%s %zu=%zu", i % 20000 ? "" : "[s]", i % 20000 + 1, i % 20000);
    assert_true(vv_str_equal(vv_buf_str(&t.text), vv_buf_str(&expected)));
    assert_int_equal(t.progress, 2 * inputs.items[1].size);
}

static void data_is_found_by_id_at_every_depth(void **state) {
    bench *b = *state;
    varve_error err;
    vv_reader *reader = NULL;
    const char *path = copy_out(
        b, "old",
        "SELECT * FROM (VALUES (0.5::FLOAT, 7, 'gone', NULL::VARCHAR, [{p: 1, q: 2}, NULL],"
        " MAP {'k': {r: 1.5::DECIMAL(4,1)}}), (NULL, NULL, NULL, NULL, NULL, NULL))"
        " v(a, b, dropped, d, l, m)",
        ", FIELD_IDS {a: 2, b: 1, dropped: 99, d: 4,"
        " l: {__duckdb_field_id: 5, element: {__duckdb_field_id: 7, p: 10, q: 8}},"
        " m: {__duckdb_field_id: 6, key: 11, value: {__duckdb_field_id: 12, r: 13}}}");
    vv_field *schema = schema_of(b, "a BIGINT, b DOUBLE, dropped VARCHAR, d INTEGER[],"
                                    " l STRUCT(p BIGINT, added DATE, q INTEGER)[],"
                                    " m MAP(VARCHAR, STRUCT(s DECIMAL(30,1)))");
    int32_t last = 6;
    vv_field *element = schema->children[4].children, *entry = schema->children[5].children;
    vv_field *renumbered[] = {
        element, element->children, element->children + 1, element->children + 2,
        entry,   entry + 1,         entry[1].children,     schema->children[3].children};
    for (size_t i = 0; i < VV_COUNT(renumbered); i++)
        renumbered[i]->id = ++last;
    assert_ok(vv_read_data(b->db, path, schema, NULL, 0, &reader, &err));
    assert_string_equal(rows_of(b, reader),
                        "7 0.5 null null [{\"p\":2,\"added\":null,\"q\":1},null] "
                        "{\"k\":{\"s\":1.5}} 0;null null null null null null 1;");

    assert_fails(vv_read_data(b->db, path, schema_of(b, "a DATE"), NULL, 0, &reader, &err),
                 VARVE_ECORRUPT, "column \"a\" is not stored as DATE");
    assert_fails(
        vv_read_data(b->db, copy_out(b, "bare", "SELECT 1 a", ""), schema, NULL, 0, &reader, &err),
        VARVE_ECORRUPT, "no field ids");
}

static void positions_pick_rows_and_skip_other_groups(void **state) {
    enum { ROWS = 20480, GROUP = 4096 };
    bench *b = *state;
    varve_error err;
    vv_reader *reader = NULL;
    const vv_field *schema = schema_of(b, "s VARCHAR");
    const char *path =
        copy_out(b, "many", "SELECT 'v' || i s FROM range(20480) t(i)",
                 ", FIELD_IDS {s: 1}, ROW_GROUP_SIZE 4096, COMPRESSION uncompressed");
    patch(b, path, "v8888", "v88\xff\xff"); /* reading the third group would now fail */
    for (uint64_t round = 0, seed = 5; round < 24; round++) {
        uint32_t *positions = VV_NEW(&b->arena, uint32_t, ROWS);
        size_t count = 0;
        VV_AUTO(vv_buf) expected = {0};
        for (uint32_t at = 0; round && at < ROWS;
             at += 1 + next_random(&seed) % (1 << round % 15)) {
            if (at / GROUP == 2)
                continue;
            positions[count++] = at;
            vv_buf_printf(&expected, "\"v%u\" %u;", at, at);
        }
        assert_ok(vv_read_data(b->db, path, schema, positions, count, &reader, &err));
        assert_true(vv_str_is(vv_buf_str(&expected), rows_of(b, reader)));
    }
    assert_fails(vv_read_data(b->db, path, schema, &(uint32_t){ROWS}, 1, &reader, &err),
                 VARVE_ECORRUPT, "no row 20480");

    VV_AUTO(vv_buf) text = {0};
    assert_ok(vv_read_data(b->db, path, schema, NULL, 0, &reader, &err));
    assert_fails(add_rows(&text, reader, &err), VARVE_ECORRUPT, "many");
    assert_fails(add_rows(&text, reader, &err), VARVE_ECORRUPT, "many");
    vv_reader_close(reader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inputs_take_the_next_type_that_holds_them),
        cmocka_unit_test(values_that_no_column_holds_are_invalid),
        cmocka_unit_test(a_type_that_iceberg_lacks_is_refused_by_name),
        cmocka_unit_test(names_are_the_files_own),
        cmocka_unit_test(an_older_list_repeats_its_struct),
        cmocka_unit_test(one_bad_string_spoils_only_its_row),
        cmocka_unit_test(damage_is_refused),
        cmocka_unit_test(any_footer_is_read_or_refused),
        cmocka_unit_test(workers_feed_the_sink_in_numbered_chunks),
        cmocka_unit_test(data_is_found_by_id_at_every_depth),
        cmocka_unit_test(positions_pick_rows_and_skip_other_groups),
    };
    return cmocka_run_group_tests(tests, open_bench, close_bench);
}
