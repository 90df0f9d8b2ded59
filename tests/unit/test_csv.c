#include "csv_support.h"

#define KEYED WITH(.keyed = true)
#define FEED WITH(.changes = true)

static void fields_keep_their_meaning(void **state) {
    (void)state;
    reads("a,b\n,\"\"\n x ,\"y,\"\"\n\"\nz,5\" pipe", PLAIN,
          "[a|b] 2=~| 3= x |y,\"\n 5=z|5\" pipe");
    reads("a,b\r\n1,\"x\r\ny\"\r2,z\n\r\n3,w\r", PLAIN, "[a|b] 2=1|x\r\ny 4=2|z 6=3|w");
    reads("\"a\nb\",c\nx,y\n", PLAIN, "[a\nb|c] 3=x|y");
    reads("a,A\n", PLAIN, "[a|A]");
}

static void bad_records_name_their_cause(void **state) {
    (void)state;
    remarks("a,b\n1,2,3\n4\n5,6\n", PLAIN, "[a|b] 2! 3! 4=5|6", "3 fields where 2 are expected");
    remarks("a,b\n1,\"x\"y\"\n2,z\n", PLAIN, "[a|b] 2! 3=2|z", "column \"b\": text follows");
    remarks("a,b\n1,\xc3\xa9\n2,\xff\n", PLAIN, "[a|b] 2=1|\xc3\xa9 3!",
            "column \"b\": \"\\xff\" is not valid UTF-8");
}

static void a_cut_input_is_refused_whole(void **state) {
    (void)state;
    refuses("a,b\n1,x\n2,\"y\nz", PLAIN, "line 3: the input is cut off");
    refuses("a,b\n1,x\n2,\"y", FEED, "line 3: the input is cut off");
    refuses("a,b\n1,x\n2", FEED, "line 3: the last record has 1 of 2 fields");
    refuses("a,b\n1,x\n2\n\n,\n \n", KEYED, "line 3: the last record");
    refuses("a,b,c\n1,x,y\n,", KEYED, "line 3: the last record");
    refuses("a,\"b", PLAIN, "cut off");
    refuses("", PLAIN, "cut off");
    refuses("\xef\xbb\xbf\r\n \n", PLAIN, "cut off");
    remarks("a,b\n1,x\n2\n", FEED, "[a|b] 2=1|x 3!", "1 field where 2");
    reads("\n", FEED, "");
    reads("", WITH(NO_HEADER("a")), "");
}

static void empty_rows_are_skipped_unless_they_could_be_data(void **state) {
    (void)state;
    reads("a,b\n\n1,x\n  \n,\n,,,\n2,y\n\x1a", KEYED, "[a|b] 3=1|x 7=2|y");
    reads("a,b\n1,x\n \n,\n", PLAIN, "[a|b] 2=1|x 4=~|~");
    reads("a\nx\n\ny\n", KEYED, "[a] 2=x 4=y");
    reads("a\r\nx\r\n \r\n\"\"\r\n", PLAIN, "[a] 2=x 3=  4=");
    remarks("a\nx\n\ny\n", PLAIN, "[a] 2=x 4=y", "skipped blank lines: 1");
}

static void a_row_of_totals_is_data_with_a_notice(void **state) {
    (void)state;
    remarks("a,b\nx,2\nTOTAL,2\n", KEYED, "[a|b] 2=x|2 3=TOTAL|2",
            "line 3 looks like a row of totals");
    reads("a,b\nTotal,2\nx,2\n", KEYED, "[a|b] 2=Total|2 3=x|2");
}

static void joined_parts_keep_their_headers(void **state) {
    (void)state;
    remarks("a,b\n1,x\na,b\n2,y\n\xef\xbb\xbf"
            "a,b\n",
            PLAIN, "[a|b] 2=1|x 4=2|y", "repeat the header: 2");
    refuses("a,b\nw,x\nb,a\ny,z\n", PLAIN, "line 3 is a second header");
    reads("a,b\na,a\n", PLAIN, "[a|b] 2=a|a");
    reads("a\na\n", PLAIN, "[a] 2=a");
}

static void unnamed_columns_lose_nothing(void **state) {
    (void)state;
    reads(",a\n0,x\n1,y\n", PLAIN, "[unnamed_1|a] 2=0|x 3=1|y");
    reads("a,,b,\n1,,x,\n", PLAIN, "[a|b] 2=1|x");
    reads("a,b,\n1,x\n", PLAIN, "[a|b] 2=1|x");
    reads("a,b\n1,x,\n2,y,\n", PLAIN, "[a|b] 2=1|x 3=2|y");
    reads("a,b,\n1,x,\n", WITH(KNOWN("a", "unnamed_3")), "[a|b|unnamed_3] 2=1|x|~");
    remarks("a,b\n1,x,\n2,y\n", PLAIN, "[a|b] 2! 3=2|y", "3 fields");

    VV_AUTO(vv_buf) text = {0};
    vv_buf_text(&text, "a,b\n");
    repeat(&text, "1,x,\n", 20000);
    vv_buf_text(&text, "2,y,late\n");
    VV_AUTO(transcript) t = {0};
    varve_error err;
    assert_ok(transcribe(&t, "in", vv_buf_str(&text), &PLAIN, &err));
    assert_holds(vv_buf_cstr(&t.text), " 20001=1|x 20002!");
    assert_holds(vv_buf_cstr(&t.remarks), "--schema 'unnamed_3 VARCHAR'");
    assert_string_equal(vv_buf_cstr(&t.header), "a,b,");
}

static void only_what_is_sifted_in_is_parsed(void **state) {
    (void)state;
    VV_AUTO(vv_buf) text = {0};
    vv_buf_text(&text, "a,b\n1,x\n");
    repeat(&text, "ragged,but,known.\n", 3000);
    vv_buf_text(&text, "22,yy\n3,z.\n");
    VV_AUTO(transcript) t = {.sifted_out = '.'};
    varve_error err;
    assert_ok(transcribe(&t, "in", vv_buf_str(&text), &WITH(KNOWN("a")), &err));
    assert_string_equal(vv_buf_cstr(&t.text), "[a|b] 2=1|x 3003=22|yy");
    assert_int_equal(t.progress, text.len);
}

static uint64_t context_of(const char *text, vv_decode_config config) {
    VV_AUTO(transcript) t = {0};
    varve_error err;
    assert_ok(transcribe(&t, "in", vv_str_of(text), &config, &err));
    return t.context;
}

static void the_context_follows_what_gives_bytes_their_meaning(void **state) {
    (void)state;
    const uint64_t contexts[] = {
        context_of("a,b\n1,2\n", PLAIN),
        context_of("a,b\n1,2\n", KEYED),
        context_of("b,a\n1,2\n", PLAIN),
        context_of("a;b\n1;2\n", PLAIN),
        context_of("a, b\n1,2\n", PLAIN),
        context_of("a, b\n1, 2\n", PLAIN),
        context_of("a,b,\n1,2,\n", PLAIN),
        context_of("a,b,\n1,2,3\n", PLAIN),
        context_of("a,b,\n1,2\n", PLAIN),
        context_of("1,2\n", WITH(NO_HEADER("a", "b"))),
        context_of("1,2\n", WITH(NO_HEADER("b", "a"))),
        context_of("1|2\n", WITH(NO_HEADER("b", "a"))),
    };
    for (size_t i = 0; i < VV_COUNT(contexts); i++) {
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(contexts[i], contexts[j]);
    }
    assert_int_equal(contexts[0], context_of("Title\r\n\r\na,b\r\n3,\xe9\r\n", PLAIN));
}

static void long_records_cross_many_chunks(void **state) {
    (void)state;
    VV_AUTO(vv_buf) text = {0};
    VV_AUTO(vv_buf) expected = {0};
    vv_buf_text(&text, "a,b\n");
    vv_buf_text(&expected, "[a|b]");
    for (size_t row = 0, line = 2; row < 6; line += row++ * 40000 + 1) {
        vv_buf_printf(&text, "%zu,\"", row);
        repeat(&text, "x,\"\"\n", row * 40000);
        vv_buf_text(&text, "\"\n");
        vv_buf_printf(&expected, " %zu=%zu|", line, row);
        repeat(&expected, "x,\"\n", row * 40000);
    }
    check_bytes("in", vv_buf_str(&text), PLAIN, vv_buf_cstr(&expected), "");
}

static void limits_are_stated(void **state) {
    (void)state;
    VV_AUTO(vv_buf) text = {0};
    repeat(&text, "a,", VV_MAX_COLUMNS);
    vv_buf_text(&text, "b");
    check_bytes("in", vv_buf_str(&text), PLAIN, NULL, "10001 columns, and the limit is 10000");

    repeat(&text, ",c", 2 * (size_t)VV_MAX_COLUMNS);
    check_bytes("in", vv_buf_str(&text), PLAIN, NULL, "30001 columns");

    text.len = 0;
    vv_buf_text(&text, "a,b\n");
    repeat(&text, "1,x\n", 10);
    vv_buf_text(&text, "2,");
    memset(vv_buf_reserve(&text, VV_MAX_RECORD + 1), 'x', VV_MAX_RECORD + 1);
    text.len += VV_MAX_RECORD + 1;
    VV_AUTO(transcript) t = {0};
    varve_error err;
    assert_fails(transcribe(&t, "in", vv_buf_str(&text), &WITH(.threads = 2), &err), VARVE_EREFUSED,
                 "in: line 12: the record is longer than the limit of 64 MB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_keep_their_meaning),
        cmocka_unit_test(bad_records_name_their_cause),
        cmocka_unit_test(a_cut_input_is_refused_whole),
        cmocka_unit_test(empty_rows_are_skipped_unless_they_could_be_data),
        cmocka_unit_test(a_row_of_totals_is_data_with_a_notice),
        cmocka_unit_test(joined_parts_keep_their_headers),
        cmocka_unit_test(unnamed_columns_lose_nothing),
        cmocka_unit_test(only_what_is_sifted_in_is_parsed),
        cmocka_unit_test(the_context_follows_what_gives_bytes_their_meaning),
        cmocka_unit_test(long_records_cross_many_chunks),
        cmocka_unit_test(limits_are_stated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
