#include "csv_support.h"

#define BY_ID WITH(.keyed = true, KNOWN("id"))
#define SKIP(lines) WITH(.skip_given = true, .skip_lines = (lines))
#define TITLED "skipped the text above it"

static void delimiters_are_detected(void **state) {
    (void)state;
    reads("a;b\n1,5;x\n", PLAIN, "[a|b] 2=1,5|x");
    reads("a\tb\nx;y\tz,w\n", PLAIN, "[a|b] 2=x;y|z,w");
    reads("a|b\nx|y\n", PLAIN, "[a|b] 2=x|y");
    reads("\"a,b\";c\n\"x,y\";z\n", PLAIN, "[a,b|c] 2=x,y|z");
    reads("a,\"b;c\"\nx,\"y;z\"\n", PLAIN, "[a|b;c] 2=x|y;z");
    reads("a;b, net\n1;2,5\n2;3\n", PLAIN, "[a|b, net] 2=1|2,5 3=2|3");
    reads("a:b\nx:y,z\n", WITH(.delimiter = ':'), "[a|b] 2=x|y,z");
    reads("sep=:\r\na:b\r\nx:y\r\n", PLAIN, "[a|b] 3=x|y");
    reads("\"sep=;\"\na;b,c\nx;y,z\n", PLAIN, "[a|b,c] 3=x|y,z");
    reads("a,b\nw,x\ny,p;q\nz,r;2\n", PLAIN, "[a|b] 2=w|x 3=y|p;q 4=z|r;2");
}

static void two_delimiters_that_fit_need_evidence(void **state) {
    (void)state;
    refuses("id;price, net\n1;2,5\n", PLAIN, "--delimiter");
    reads("id;price, net\n1;2,5\n", BY_ID, "[id|price, net] 2=1|2,5");
    refuses("1;2,5\n", WITH(NO_HEADER("a", "b")), "--delimiter");
}

static void semicolons_are_reported(void **state) {
    (void)state;
    VV_AUTO(transcript) t = {0};
    varve_error err;
    assert_ok(transcribe(&t, "in", BYTES("a;b\n"), &PLAIN, &err));
    assert_true(t.semicolons);
}

static void one_column_stays_one(void **state) {
    (void)state;
    reads("id\nx;y\nz;w\n", BY_ID, "[id] 2=x;y 3=z;w");
    reads("tag\nx\ny\nz;w\n", PLAIN, "[tag] 2=x 3=y 4=z;w");
    refuses("name\nSmith, Jo\nDoe, Al\n", PLAIN, "--skip-lines 0 or --skip-lines 1");
    refuses("price\n1,5\n2,5\n", PLAIN, "--skip-lines");
    refuses("tag\nx;y\nz;w\n", PLAIN, "--skip-lines");
    reads("tag\nx;y\nz;w\n", SKIP(0), "[tag] 2=x;y 3=z;w");
    remarks("id\nx,y\nz\n", BY_ID, "[id] 2! 3=z", "--delimiter");
    check_bytes("in.tsv", BYTES("id\nx,y\n"), BY_ID, "[id] 2=x,y", "");
}

static void titles_are_skipped(void **state) {
    (void)state;
    const vv_decode_config configs[] = {PLAIN, BY_ID, WITH(KNOWN("id", "v", "w"))};
    for (size_t i = 0; i < VV_COUNT(configs); i++) {
        remarks("Prices\nid,v\n1,x\n", configs[i], "[id|v] 3=1|x", TITLED);
        remarks("Prices\n\nid;v\nk;x\n", configs[i], "[id|v] 4=k|x", TITLED);
        remarks("Prices,,\n,,\nid,v,w\nk,x,y\n", configs[i], "[id|v|w] 4=k|x|y", TITLED);
        remarks("Prices,,\nid,v,w\nk,x,y\n", configs[i], "[id|v|w] 3=k|x|y", TITLED);
        remarks("By,Jo\nOn,2025-01-02\n\nid,v,w\n1,x,y\n", configs[i], "[id|v|w] 5=1|x|y", TITLED);
        remarks("Sorted by,id\n\nid,v,w\n1,x,y\n", configs[i], "[id|v|w] 4=1|x|y", TITLED);
        remarks("# made by us, today\nid,v,w\n1,x,y\n", configs[i], "[id|v|w] 3=1|x|y", TITLED);
        remarks("Prices, May\n\nid;v;w\n1;x;2,5\n", configs[i], "[id|v|w] 4=1|x|2,5", TITLED);
        reads("\n,\n \nid,v\n1,x\n", configs[i], "[id|v] 5=1|x");
    }
    remarks("By,Jo\n\nid,v\n1,x\n", BY_ID, "[id|v] 4=1|x", TITLED);
    remarks("Sales\nid,2024,2025\nk,1,2\n", BY_ID, "[id|2024|2025] 3=k|1|2", TITLED);
    remarks("Codes\n\nid\nx\ny\n", BY_ID, "[id] 4=x 5=y", TITLED);
}

static void data_is_never_taken_for_a_title(void **state) {
    (void)state;
    remarks("a,b\n1,x,y\n2,x,y\n", PLAIN, "[a|b] 2! 3!", "3 fields");
    reads("id,v\nid,x\nk,y\n", BY_ID, "[id|v] 2=id|x 3=k|y");
    reads("a,b\n1,2\n3,id\n", BY_ID, "[a|b] 2=1|2 3=3|id");
    reads("a,b\n\nx,y\n\n1,2\n\n", PLAIN, "[a|b] 3=x|y 5=1|2");
    reads("#a,b\n1,2\n", PLAIN, "[#a|b] 2=1|2");
    refuses("By,Jo\n\na,b\n1,x\n", PLAIN, "--skip-lines 0 or --skip-lines 2");
    refuses("Sorted by,id\n\nid,v\n1,x\n", BY_ID, "--skip-lines 2");
    refuses("Codes\n\ncode\nx\ny\n", PLAIN, "--skip-lines 2");
    refuses("Codes\ncode\n1\n2\n", PLAIN, "--skip-lines 1");
    refuses("By,Jo\n\nid,2024\n1,2\n", PLAIN, "--skip-lines 2");
    refuses("By,Jo\n\nland,2024,2025\nx,1,2\n", PLAIN, "--skip-lines 2");
    refuses("1,2\n3,4\n", PLAIN, "--no-header");
}

static void skipped_lines_can_be_declared(void **state) {
    (void)state;
    reads("\"open\r\nx,y\ra,b\n1,2\n", SKIP(2), "[a|b] 4=1|2");
    reads("1,2\n3,4\n", SKIP(0), "[1|2] 2=3|4");
    reads("x,y\n1,2\n", WITH(NO_HEADER("a", "b"), .skip_given = true, .skip_lines = 1),
          "[a|b] 2=1|2");
    refuses("a,b\n", SKIP(UINT64_MAX), "after --skip-lines");

    VV_AUTO(vv_buf) text = {0};
    repeat(&text, "a long preamble\n", 10000);
    vv_buf_text(&text, "a;b\n1;2\n");
    check_bytes("in", vv_buf_str(&text), SKIP(10000), "[a|b] 10002=1|2", "");
}

static void a_space_joins_the_delimiter_only_if_it_always_follows(void **state) {
    (void)state;
    remarks("a, b\n1, \"x, y\"\n2,  z\n3, \n", PLAIN, "[a|b] 2=1|x, y 3=2| z 4=3|~", "the space");
    remarks("Title\na, b\n1, x\n", PLAIN, "[a|b] 3=1|x", TITLED);
    reads("a,b\n1, x\n", PLAIN, "[a|b] 2=1| x");
    reads("a, b\n1,x\n2, y\n", PLAIN, "[a| b] 2=1|x 3=2| y");
}

static void a_header_must_be_text(void **state) {
    (void)state;
    refuses("abc\0def,ghi\n", PLAIN, "--encoding");
    refuses("a,\xff\n", WITH(.encoding = "utf-8"), "--encoding");
    refuses("a,\"b\"c\n", WITH(.delimiter = ','), "closing quote");
}

static void assert_opens(const char *name, const char *text, vv_decode_config config,
                         const char *fragment) {
    VV_AUTO(transcript) t = {0};
    varve_error err;
    assert_ok(transcribe(&t, name, vv_str_of(text), &config, &err));
    assert_holds(vv_buf_cstr(&t.text), fragment);
}

static void only_dms_change_files_lead_with_an_operation(void **state) {
    (void)state;
    vv_decode_config dms = {NO_HEADER("a", "b"), .changes = true, .envelope = "dms"};
    assert_opens("2025.csv", "U,1,x\n", dms, " 1=1|x");
    assert_opens("2025.csv", "U,1\n", dms, " 1!");
    assert_opens("LOAD01.csv", "U,1\n", dms, " 1=U|1");
    assert_opens("LOAD01.csv", "I,1,x\n", dms, " 1=1|x");
    dms.envelope = NULL;
    assert_opens("2025.csv", "U;1;x\n", dms, " 1=1|x");
    assert_opens("2025.csv", "U,1\n", dms, " 1=U|1");
    dms.envelope = "none";
    assert_opens("2025.csv", "U,1,x\n", dms, " 1!");
}

static void the_format_comes_from_flag_content_and_name(void **state) {
    (void)state;
    assert_opens("in.csv", "\n {\"a\":1}\n", PLAIN, "[json]");
    assert_opens("in", "[\n{\"a\":1}]", PLAIN, "[json]");
    assert_opens("in", "[id],[v]\n", PLAIN, "[[id]|[v]]");
    assert_opens("in", "PAR1,b\n", PLAIN, "[PAR1|b]");
    assert_opens("in.json", "a,b\n", WITH(.format = "csv"), "[a|b]");
    assert_opens("in.csv", "{\"a\":1},x\n", WITH(NO_HEADER("a", "b")), "[a|b] 1={\"a\":1}|x");
    check_bytes("in.JSONL.gz", BYTES("\n"), PLAIN, "", "");
    check_bytes("in.parquet", BYTES(""), PLAIN, NULL, "no bytes");
    refuses("PK\3\4....", PLAIN, "Excel");
    refuses("\xff\xfe\0\0a\0\0\0", PLAIN, "UTF-32");
}

static void each_part_has_its_own_dialect(void **state) {
    (void)state;
    VV_AUTO(vv_inputs) inputs = {0};
    VV_AUTO(transcript) t = {0};
    varve_error err;
    assert_ok(vv_inputs_add_bytes(&inputs, "part-0", BYTES("a,b\n1,\xe9\n"), "/tmp", &err));
    assert_ok(vv_inputs_add_bytes(&inputs, "part-1", BYTES("b;a\n\xc3\xa9;2"), "/tmp", &err));
    assert_ok(transcribe_inputs(&t, &inputs, &WITH(.threads = 2, .chunk_bytes = 3), &err));
    assert_string_equal(vv_buf_cstr(&t.text), "[a|b] 2=1|\xc3\xa9[b|a] 2=\xc3\xa9|2");
    assert_ok(vv_inputs_add_bytes(&inputs, "part-3", BYTES("a,b\n"), "/tmp", &err));
    assert_fails(transcribe_inputs(&t, &inputs, &PLAIN, &err), VARVE_EREFUSED, "part-2 is missing");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(delimiters_are_detected),
        cmocka_unit_test(two_delimiters_that_fit_need_evidence),
        cmocka_unit_test(semicolons_are_reported),
        cmocka_unit_test(one_column_stays_one),
        cmocka_unit_test(titles_are_skipped),
        cmocka_unit_test(data_is_never_taken_for_a_title),
        cmocka_unit_test(skipped_lines_can_be_declared),
        cmocka_unit_test(a_space_joins_the_delimiter_only_if_it_always_follows),
        cmocka_unit_test(a_header_must_be_text),
        cmocka_unit_test(only_dms_change_files_lead_with_an_operation),
        cmocka_unit_test(the_format_comes_from_flag_content_and_name),
        cmocka_unit_test(each_part_has_its_own_dialect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
