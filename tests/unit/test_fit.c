/* Fitting values to columns. */
#include "batch/number.h"
#include "batch_support.h"

static const vv_spelling iso = {0};
static const vv_spelling commas = {.decimal_mark = VV_MARK_COMMA};
static const vv_spelling either = {.decimal_mark = VV_MARK_UNKNOWN};

static void check(const char *type, vv_origin origin, vv_value value, const vv_spelling *spelling,
                  const char *expected) {
    vv_field field = type_of(type, origin);
    assert_string_equal(stored_as(&field, value, spelling), expected);
}

/* Returns the message. */
static const char *fails(const char *type, vv_origin origin, vv_value value,
                         const vv_spelling *spelling, vv_fit expected) {
    vv_field field = type_of(type, origin);
    VV_AUTO(vv_buf) out = {0};
    vv_buf_text(&out, "before");
    vv_misfit why = {0};
    vv_fit fit = vv_pack(&out, &field, &value, spelling, &why);
    if (fit != expected)
        fail_msg("%s into %s gave %d: %s", text_of(value), type, fit, why.text);
    assert_string_equal(vv_buf_cstr(&out), "before");
    assert_true(why.text[0]);
    return vv_arena_strdup(&kept, why.text);
}

static void declared_columns_take_any_exact_spelling(void **state) {
    (void)state;
    const char *loose[] = {"01000", "+1000", "1000.", "1e3", " 1000 "};
    for (size_t i = 0; i < VV_COUNT(loose); i++) {
        check("BIGINT", VV_DECLARED, CELL(loose[i]), &iso, "1000");
        fails("BIGINT", VV_INFERRED, CELL(loose[i]), &iso, VV_MISFIT);
        fails("BIGINT", VV_SOURCED, CELL(loose[i]), &iso, VV_MISFIT);
    }
    check("BIGINT", VV_DECLARED, STRING("17"), &iso, "17");
    fails("BIGINT", VV_INFERRED, STRING("17"), &iso, VV_MISFIT);
    check("BIGINT", VV_INFERRED, CELL("17.0"), &iso, "17");
    check("BIGINT", VV_INFERRED, CELL("1e+05"), &iso, "100000");
    check("BIGINT", VV_INFERRED, NUMBER("1e3"), &iso, "1000");
    check("BOOLEAN", VV_DECLARED, CELL("Y"), &iso, "true");
    check("BOOLEAN", VV_SOURCED, EXACT(0, 0), &iso, "false");
    check("BOOLEAN", VV_INFERRED, CELL("FALSE"), &iso, "false");
    fails("BOOLEAN", VV_INFERRED, CELL("1"), &iso, VV_MISFIT);
    fails("BOOLEAN", VV_DECLARED, EXACT(2, 0), &iso, VV_MISFIT);
}

static void numbers_fit_to_their_limits_and_no_further(void **state) {
    (void)state;
    const char *cases[][3] = {
        {"INTEGER", "2147483647", "2147483648"},
        {"INTEGER", "-2147483648", "-2147483649"},
        {"BIGINT", "9223372036854775807", "9223372036854775808"},
        {"BIGINT", "-9223372036854775808", "18446744073709551617"},
        {"BIGINT", "1", "1.000000000000000000000000000000000000000000001"},
        {"DECIMAL(4,2)", "-99.99", "-100"},
        {"DECIMAL(4,2)", "1.01", "1.005"},
        {"DECIMAL(2,2)", "0.99", "1"},
        {"DECIMAL(38,0)", "99999999999999999999999999999999999999", "1.0e38"},
        {"DOUBLE", "9007199254740992.0", "9007199254740993"},
        {"FLOAT", "16777216.0", "16777217"},
        {"FLOAT", "0.1", "1.0e39"},
    };
    for (size_t i = 0; i < VV_COUNT(cases); i++) {
        check(cases[i][0], VV_INFERRED, CELL(cases[i][1]), &iso, cases[i][1]);
        fails(cases[i][0], VV_DECLARED, CELL(cases[i][2]), &iso, VV_MISFIT);
        fails(cases[i][0], VV_INFERRED, CELL(cases[i][2]), &iso, VV_FITS_LATER);
    }
    check("DOUBLE", VV_DECLARED, CELL("0.10000000000000001"), &iso, "0.1");
    fails("DOUBLE", VV_INFERRED, CELL("0.10000000000000001"), &iso, VV_FITS_LATER);
    check("DOUBLE", VV_INFERRED, CELL("-inf"), &iso, "-Infinity");
    fails("BIGINT", VV_INFERRED, CELL("NaN"), &iso, VV_MISFIT);
    fails("BIGINT", VV_INFERRED, REAL(VV_V_DOUBLE, NAN), &iso, VV_FITS_LATER);
    fails("FLOAT", VV_SOURCED, REAL(VV_V_DOUBLE, 0.1), &iso, VV_FITS_LATER);
    check("FLOAT", VV_DECLARED, REAL(VV_V_DOUBLE, 0.1), &iso, "0.1");
    check("DECIMAL(9,2)", VV_DECLARED, REAL(VV_V_FLOAT, 0.1F), &iso, "0.10");
}

static void a_misfit_says_what_would_settle_it(void **state) {
    (void)state;
    const char *message = fails("DECIMAL(9,2)", VV_INFERRED, CELL("NA"), &iso, VV_MISFIT);
    const char *named[] = {"\"NA\"", "DECIMAL(9,2)", "--null", "varve alter", "--schema"};
    for (size_t i = 0; i < VV_COUNT(named); i++)
        assert_says(message, named[i]);
    assert_says(fails("DATE", VV_DECLARED, CELL(""), &iso, VV_MISFIT), "--null \"\"");
    assert_says(fails("DOUBLE", VV_DECLARED, CELL("1,5"), &iso, VV_MISFIT), "--decimal-mark");
    assert_says(fails("TEXT", VV_DECLARED, TEXT_VALUE(VV_V_INVALID, "odd"), &iso, VV_MISFIT),
                "odd");
    fails("TEXT", VV_UNTYPED, CELL("x"), &iso, VV_FITS_LATER);
}

/* The padded spelling never takes a quick path, so this also compares the two ways. */
static void a_number_packs_alike_from_every_format(void **state) {
    (void)state;
    const vv_field exact = type_of("DECIMAL(38,9)", VV_DECLARED);
    const vv_field real = type_of("DOUBLE", VV_DECLARED);
    uint64_t seed = 1;
    for (unsigned i = 0; i < 10000; i++) {
        vv_int128 digits = (vv_int128)(next_random(&seed) >> i % 64) * (i % 3 ? 1 : -1);
        unsigned scale = (unsigned)(next_random(&seed) % 8);
        const char *text = text_of(EXACT(digits, scale));
        char *european = vv_arena_strdup(&kept, text);
        *strchrnul(european, '.') = scale ? ',' : 0;
        const vv_value ways[] = {CELL(text), NUMBER(text), EXACT(digits * 100, scale + 2),
                                 CELL(vv_arena_printf(&kept, " %se0", text))};
        bool short_enough = digits < 1000000000000000 && digits > -1000000000000000;
        for (int as_real = 0; as_real <= short_enough; as_real++) {
            const vv_field *field = as_real ? &real : &exact;
            vv_str expected = packed(field, EXACT(digits, scale), &iso);
            for (size_t way = 0; way < VV_COUNT(ways); way++)
                assert_true(vv_str_equal(packed(field, ways[way], &iso), expected));
            assert_true(vv_str_equal(packed(field, CELL(european), &commas), expected));
            vv_value parsed = REAL(VV_V_DOUBLE, strtod(text, NULL));
            assert_true(!short_enough || vv_str_equal(packed(field, parsed, &iso), expected));
        }
    }
}

static void a_stray_byte_spoils_a_long_number(void **state) {
    (void)state;
    for (size_t at = 1; at < 17; at++) {
        for (const char *stray = "/:x \x7f"; *stray; stray++) {
            char text[] = "123456789012345678";
            text[at] = *stray;
            fails("BIGINT", VV_DECLARED, CELL(text), &iso, VV_MISFIT);
        }
    }
}

static void decimal_commas_and_thousands(void **state) {
    (void)state;
    const char *type = "DECIMAL(18,3)";
    const char *same[] = {"1234,5",  "1.234,50", "1 234,5", "1\u202f234,5",
                          "1'234.5", "1,234.5",  "1234.500"};
    for (size_t i = 0; i < VV_COUNT(same); i++)
        check(type, VV_INFERRED, CELL(same[i]), &either, "1234.500");
    assert_says(fails(type, VV_DECLARED, CELL("1,500"), &either, VV_FITS_LATER), "--decimal-mark");
    fails(type, VV_DECLARED, CELL("1.500"), &either, VV_FITS_LATER);
    check(type, VV_INFERRED, CELL("0,500"), &either, "0.500");
    check(type, VV_INFERRED, CELL("1.500"), &commas, "1500.000");
    check(type, VV_INFERRED, NUMBER("1.500"), &commas, "1.500");
    check(type, VV_INFERRED, CELL("1,500"), &(vv_spelling){.thousands = true}, "1500.000");
    fails(type, VV_DECLARED, CELL("1,500"), &iso, VV_MISFIT);
    const char *bad[] = {"1.5", "12.34,5", "1.2345", "1.234 567", "1,2,3", "1234.567,8"};
    for (size_t i = 0; i < VV_COUNT(bad); i++)
        fails(type, VV_DECLARED, CELL(bad[i]), &commas, VV_MISFIT);
}

static void other_date_spellings(void **state) {
    (void)state;
    const char *same[] = {"25/04/2025",          "4/25/2025",         "25.4.2025",
                          "25-04-2025",          "2025/4/25",         "2025.04.25",
                          "25 Apr 2025",         "25-APR-2025",       "April 25, 2025",
                          "2025-04-25 00:00:00", "4/25/2025 12:00 AM"};
    for (size_t i = 0; i < VV_COUNT(same); i++)
        check("DATE", VV_INFERRED, CELL(same[i]), &iso, "2025-04-25");
    const vv_spelling day_first = {.date_order = VV_DAY_FIRST};
    assert_says(fails("DATE", VV_DECLARED, CELL("3/4/2025"), &iso, VV_FITS_LATER), "--date-format");
    assert_says(fails("DATE", VV_DECLARED, CELL("25/04/25"), &iso, VV_MISFIT), "--date-format");
    check("DATE", VV_INFERRED, CELL("4/4/2025"), &iso, "2025-04-04");
    check("DATE", VV_INFERRED, CELL("3/4/2025"), &day_first, "2025-04-03");
    check("DATE", VV_INFERRED, CELL("Mar 4, 2025"), &day_first, "2025-03-04");
    fails("DATE", VV_INFERRED, CELL("4/25/2025"), &day_first, VV_MISFIT);
    check("TIMESTAMP", VV_INFERRED, CELL("3/4/2025 1:05:09 PM"), &day_first, "2025-04-03T13:05:09");
    check("TIME", VV_DECLARED, CELL("12:30 pm"), &iso, "12:30:00");
    fails("TIME", VV_DECLARED, CELL("13:30 pm"), &iso, VV_MISFIT);
}

static void date_formats(void **state) {
    (void)state;
    varve_error err;
    const char *cases[][3] = {
        {"%d/%m/%Y", "3/4/2025", "2025-04-03T00:00:00"},
        {"%d/%m/%Y", "03/04/2025 10:30", "2025-04-03T10:30:00"},
        {"%d/%m/%Y %H:%M", "03.04.2025", "2025-04-03T00:00:00"},
        {"%d/%m/%Y", "2025-03-04", "2025-03-04T00:00:00"},
        {"%D", "03/04/69", "1969-03-04T00:00:00"},
        {"%Y%m%d%H%M", "202504031030", "2025-04-03T10:30:00"},
        {"%a, %e %B %Y %I:%M %p", "Thu,  3 April 2025 12:01 AM", "2025-04-03T00:01:00"},
        {"%F-%H.%M.%S.%f", "2025-04-03-10.30.00.25", "2025-04-03T10:30:00.250"},
        {"%Y-%d-%m", "2025-03-04", "2025-04-03T00:00:00"},
        {"%Y-%d-%m", "2025-04-25", NULL},
        {"%d/%m/%Y", "04/25/2025", NULL},
        {"%d/%m/%Y", "03/04/25", NULL},
        {"%Y%m%d", "202511", NULL},
    };
    for (size_t i = 0; i < VV_COUNT(cases); i++) {
        assert_ok(vv_date_format_check(cases[i][0], &err));
        vv_spelling spelling = {.date_format = cases[i][0]};
        if (cases[i][2])
            check("TIMESTAMP", VV_INFERRED, CELL(cases[i][1]), &spelling, cases[i][2]);
        else
            fails("TIMESTAMP", VV_INFERRED, CELL(cases[i][1]), &spelling, VV_MISFIT);
    }
    check("DATE", VV_DECLARED, EXACT(20250403, 0), &(vv_spelling){"%Y%m%d"}, "2025-04-03");
    const char *bad[] = {"",         "dd/mm/yyyy", "%d/%M/%Y", "%F %q", "%F%",
                         "%F %I:%M", "%F %M",      "%F %z",    "%F %d"};
    for (size_t i = 0; i < VV_COUNT(bad); i++)
        assert_fails(vv_date_format_check(bad[i], &err), VARVE_EUSAGE, "--date-format");
}

static void times_lose_neither_digits_nor_zones(void **state) {
    (void)state;
    check("TIMESTAMPTZ", VV_INFERRED, STRING("2025-03-09T02:30+01:00"), &iso,
          "2025-03-09T01:30:00Z");
    check("TIMESTAMPTZ", VV_DECLARED, CELL("2025-03-09 02:30"), &iso, "2025-03-09T02:30:00Z");
    check("TIMESTAMP", VV_SOURCED, COUNTED(VV_V_DATE, -1), &iso, "1969-12-31T00:00:00");
    fails("TIMESTAMPTZ", VV_INFERRED, CELL("2025-03-09 02:30"), &iso, VV_MISFIT);
    fails("TIMESTAMP", VV_INFERRED, COUNTED(VV_V_TIMESTAMPTZ, 0), &iso, VV_MISFIT);
    fails("TIMESTAMP", VV_DECLARED, CELL("2025-03-09T02:30+01:00"), &iso, VV_MISFIT);
    fails("DATE", VV_DECLARED, COUNTED(VV_V_TIMESTAMP, 1), &iso, VV_MISFIT);
    fails("DATE", VV_DECLARED, NUMBER("20000"), &iso, VV_MISFIT);
    fails("TIME", VV_DECLARED, CELL("02:30:00.0000001"), &iso, VV_MISFIT);
    assert_says(
        fails("TIMESTAMP", VV_DECLARED, CELL("2025-03-09 02:30:00.1234567"), &iso, VV_MISFIT),
        "microsecond");
}

static void text_and_bytes(void **state) {
    (void)state;
    check("TEXT", VV_INFERRED, NUMBER("1.50"), &iso, "1.50");
    check("TEXT", VV_INFERRED, CELL(""), &iso, "");
    check("TEXT", VV_INFERRED,
          OBJECT("a\"", LIST(STRING("\n\x01é"), NOTHING, REAL(VV_V_DOUBLE, NAN))), &iso,
          "{\"a\\\"\":[\"\\n\\u0001é\",null,\"NaN\"]}");
    check("TEXT", VV_DECLARED, TEXT_VALUE(VV_V_BINARY, "é"), &iso, "é");
    fails("TEXT", VV_DECLARED, TEXT_VALUE(VV_V_BINARY, "\xff"), &iso, VV_MISFIT);
    fails("TEXT", VV_DECLARED, LIST(TEXT_VALUE(VV_V_INVALID, "odd")), &iso, VV_MISFIT);
    check("BLOB[]", VV_DECLARED, LIST(STRING("\\x00Ff")), &iso, "[\"\\\\x00ff\"]");
    fails("BLOB", VV_DECLARED, CELL("\\x00fg"), &iso, VV_MISFIT);
    for (int len = 126; len < 130; len++) {
        const char *text = vv_arena_printf(&kept, "%*s", len, "x");
        check("TEXT", VV_INFERRED, CELL(text), &iso, text);
    }
}

static void nested_values(void **state) {
    (void)state;
    const char *type = "STRUCT(a BIGINT, b DATE[])";
    check(type, VV_INFERRED, OBJECT("B,a", LIST(STRING("2025-01-02"), NOTHING), NUMBER("1")), &iso,
          "{\"a\":1,\"b\":[\"2025-01-02\",null]}");
    check(type, VV_DECLARED, OBJECT("c", NOTHING), &iso, "{\"a\":null,\"b\":null}");
    fails(type, VV_DECLARED, OBJECT("c", NUMBER("1")), &iso, VV_MISFIT);
    fails(type, VV_INFERRED, OBJECT("c", NUMBER("1")), &iso, VV_FITS_LATER);
    fails(type, VV_INFERRED, OBJECT("a,A", NUMBER("1"), NUMBER("2")), &iso, VV_MISFIT);
    fails(type, VV_INFERRED, LIST(NUMBER("1")), &iso, VV_MISFIT);
    assert_says(fails(type, VV_INFERRED, OBJECT("a", STRING("x")), &iso, VV_MISFIT), "field \"a\"");

    const vv_value maps[] = {MAP(EXACT(7, 0), STRING("x")), OBJECT("7", STRING("x")),
                             LIST(LIST(NUMBER("7"), STRING("x")))};
    for (size_t i = 0; i < VV_COUNT(maps); i++)
        check("MAP(INT, TEXT)", VV_SOURCED, maps[i], &iso, "[[7,\"x\"]]");
    check("MAP(TEXT, INT)", VV_SOURCED, MAP(STRING("k"), NOTHING), &iso, "{\"k\":null}");
    fails("MAP(INT, INT)", VV_DECLARED, OBJECT("7,07", NOTHING, NOTHING), &iso, VV_MISFIT);
    fails("MAP(INT, INT)", VV_DECLARED, MAP(NOTHING, NOTHING), &iso, VV_MISFIT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(declared_columns_take_any_exact_spelling),
        cmocka_unit_test(numbers_fit_to_their_limits_and_no_further),
        cmocka_unit_test(a_misfit_says_what_would_settle_it),
        cmocka_unit_test(a_number_packs_alike_from_every_format),
        cmocka_unit_test(a_stray_byte_spoils_a_long_number),
        cmocka_unit_test(decimal_commas_and_thousands),
        cmocka_unit_test(other_date_spellings),
        cmocka_unit_test(date_formats),
        cmocka_unit_test(times_lose_neither_digits_nor_zones),
        cmocka_unit_test(text_and_bytes),
        cmocka_unit_test(nested_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
