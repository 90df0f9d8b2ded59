#include "csv_model.h"
#include "support.h"
#include "util/text.h"

static void the_model_reads_as_the_grammar_says(void **state) {
    (void)state;
    VV_AUTO(vv_buf) out = {0};
    model_read(vv_csv_syntax_of(','), vv_str_of("5\" x,,\"\"\r\n\n\"a\n\"\"\",\"b\"c\r\"d"), &out);
    assert_string_equal(vv_buf_cstr(&out),
                        "1 4:5\" x null 0: junk 0\n3 3:a\n\" 1:b junk 2\n5 open");
}

static void random_text_agrees_with_the_model(void **state) {
    (void)state;
    static const char *const alphabets[] = {
        "\",\n\r a",   "\"\"\",,a",   "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\",\n",
        "\r\n\r\na\"", ", \", \"a\n", "\xac\xa2\x8a\x8d\x01-#,\"\n"};
    uint64_t seed = 1;
    for (int round = 0; round < 12000; round++) {
        const char *alphabet = alphabets[round % VV_COUNT(alphabets)];
        char bytes[300];
        vv_str text = {bytes, next_random(&seed) % sizeof bytes};
        for (size_t i = 0; i < text.len; i++)
            bytes[i] = alphabet[next_random(&seed) % strlen(alphabet)];
        vv_csv_syntax syntax = vv_csv_syntax_of(next_random(&seed) % 8 ? ',' : ' ');
        syntax.spaced = syntax.delimiter == ',' && next_random(&seed) % 3 == 0;
        size_t step_bytes = 1 + next_random(&seed) % (round % 5 ? 400 : 9);
        if (!agrees_with_model(syntax, text, step_bytes))
            fail_msg("round %d: %s", round, vv_show(text).text);
    }
}

/* Long stretches without a quote or a return are split in a way of their own. */
static void mostly_plain_text_agrees_with_the_model(void **state) {
    (void)state;
    static const char *const alphabets[] = {"\n,a", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa,,,,,,\n",
                                            "a,", "\n"};
    uint64_t seed = 2;
    for (int round = 0; round < 3000; round++) {
        const char *alphabet = alphabets[round % VV_COUNT(alphabets)];
        char bytes[6000];
        vv_str text = {bytes, next_random(&seed) % (sizeof bytes / 64) * 64 + (size_t)round % 3};
        for (size_t i = 0; i < text.len; i++)
            bytes[i] = alphabet[next_random(&seed) % strlen(alphabet)];
        for (uint64_t left = next_random(&seed) % 5; left && text.len > 64; left--) {
            size_t edge = 64 * (1 + next_random(&seed) % (text.len / 64));
            size_t at = edge - next_random(&seed) % 2;
            bytes[at] = "\"\"\r"[next_random(&seed) % 3];
        }
        size_t step_bytes = round % 7 ? sizeof bytes : 1024 + next_random(&seed) % 2000;
        if (!agrees_with_model(vv_csv_syntax_of(','), text, step_bytes))
            fail_msg("round %d", round);
    }
}

static void a_high_byte_is_seen_only_inside_the_record(void **state) {
    (void)state;
    VV_AUTO(vv_buf) scratch = {0};
    vv_csv_syntax syntax = vv_csv_syntax_of(',');
    for (int pass = 0; pass < 2; pass++, syntax.avx2 = false) {
        for (size_t at = 0; at < 140; at++) {
            char bytes[130 + VV_SCAN_PADDING];
            memset(bytes, 'a', sizeof bytes);
            bytes[at] = '\x80';
            vv_csv_shape shape = vv_csv_fields(&syntax, (vv_str){bytes, 130}, NULL, 0, &scratch);
            assert_int_equal(shape.ascii, at >= 130);
        }
    }
}

static void the_environment_turns_simd_off(void **state) {
    (void)state;
    assert_int_equal(setenv("VARVE_SIMD", "off", 1), 0);
    assert_false(vv_csv_syntax_of(',').avx2);
    assert_int_equal(unsetenv("VARVE_SIMD"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_model_reads_as_the_grammar_says),
        cmocka_unit_test(random_text_agrees_with_the_model),
        cmocka_unit_test(mostly_plain_text_agrees_with_the_model),
        cmocka_unit_test(a_high_byte_is_seen_only_inside_the_record),
        cmocka_unit_test(the_environment_turns_simd_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
