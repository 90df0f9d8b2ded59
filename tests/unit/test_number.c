/* Numbers, dates and times as text. The C library is the judge. */
#include <float.h>
#include <time.h>

#include "batch/number.h"
#include "batch/time.h"
#include "batch_support.h"

static vv_number number_of(const char *text) {
    vv_number number;
    assert_true(vv_number_parse(vv_str_of(text), '.', false, &number));
    return number;
}

static double read_back(const char *text, bool single) {
    return single ? (double)strtof(text, NULL) : strtod(text, NULL);
}

static void check_shortest(double real, bool single) {
    VV_AUTO(vv_buf) text = {0};
    vv_real_add(&text, real, single);
    if (read_back(vv_buf_cstr(&text), single) != real)
        fail_msg("%a printed as %s", real, text.data);
    vv_number number = number_of(text.data);
    double again = 0;
    assert_int_equal(vv_number_to_real(&number, single, &again), VV_REAL_SHORTEST);
    assert_true(again == real);

    char rival[40];
    (void)snprintf(rival, sizeof rival, "%.*e", VV_MAX(number.length - 2, 0), real);
    if (number.length > 1 && read_back(rival, single) == real)
        fail_msg("%s is shorter than %s", rival, text.data);
    (void)snprintf(rival, sizeof rival, "%.*e", number.length - 1, real);
    if (read_back(rival, single) == real && number_of(rival).digits != number.digits)
        fail_msg("%s is nearer than %s", rival, text.data);
}

static void reals_print_shortest(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 30000; i++) {
        double fraction = (double)(next_random(&seed) >> 11 | (uint64_t)1 << 52);
        int place = i % 8 ? (int)(next_random(&seed) % 130) - 115 : i % 2040 - 1100;
        check_shortest(ldexp(fraction, place), false);
        check_shortest((float)ldexp(fraction, place % 130 - 30 - (place > 0 ? 30 : 0)), true);
        check_shortest((double)(next_random(&seed) % 100000 + 1) / 1000, false);
    }
    for (int place = -1074; place < 1024; place++)
        check_shortest(ldexp(1, place), false);
    for (int place = -149; place < 128; place++)
        check_shortest(ldexp(1, place), true);
    check_shortest(DBL_MAX, false);
}

static void reals_are_spelled_plainly(void **state) {
    (void)state;
    const struct {
        double real;
        const char *text;
    } cases[] = {{0, "0.0"},       {-0.0, "-0.0"},          {0.1, "0.1"},
                 {1200, "1200.0"}, {1e16, "1e+16"},         {-1.5e-5, "-1.5e-05"},
                 {1e23, "1e+23"},  {5e-324, "5e-324"},      {0x1p-44, "5.684341886080802e-14"},
                 {NAN, "NaN"},     {-INFINITY, "-Infinity"}};
    for (size_t i = 0; i < VV_COUNT(cases); i++)
        assert_string_equal(text_of(REAL(VV_V_DOUBLE, cases[i].real)), cases[i].text);
    assert_string_equal(text_of(REAL(VV_V_FLOAT, 0.1F)), "0.1");
}

static void reals_parse_correctly_rounded(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 40000; i++) {
        char text[48];
        uint64_t digits = next_random(&seed);
        (void)snprintf(text, sizeof text, "%llue%d", (unsigned long long)(digits >> i % 60),
                       (int)(next_random(&seed) % 36) - 31);
        vv_number number = number_of(text);
        double real = 0;
        vv_number_to_real(&number, i % 7 == 0, &real);
        if (real != read_back(text, i % 7 == 0))
            fail_msg("%s read as %a", text, real);
    }
}

static void what_a_double_loses_is_reported(void **state) {
    (void)state;
    const struct {
        const char *text;
        vv_real_fit fit;
    } cases[] = {{"0.30000000000000004", VV_REAL_SHORTEST},
                 {"9007199254740992", VV_REAL_SHORTEST},
                 {"0e999", VV_REAL_SHORTEST},
                 {"0.10000000000000001", VV_REAL_LONGER},
                 {"1152921504606846976", VV_REAL_LONGER},
                 {"9007199254740993", VV_REAL_ROUNDED},
                 {"1e309", VV_REAL_ROUNDED},
                 {"1e-400", VV_REAL_ROUNDED},
                 {"1.234e-323", VV_REAL_ROUNDED},
                 {"1e999999999", VV_REAL_ROUNDED},
                 {"0.1000000000000000000000000000000000000001", VV_REAL_ROUNDED}};
    for (size_t i = 0; i < VV_COUNT(cases); i++) {
        vv_number number = number_of(cases[i].text);
        assert_int_equal(vv_number_to_real(&number, false, &(double){0}), cases[i].fit);
    }
}

static void exact_numbers_survive_text(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (unsigned i = 0; i < 20000; i++) {
        vv_uint128 bits = (vv_uint128)next_random(&seed) << 64;
        bits |= next_random(&seed);
        vv_int128 digits = (vv_int128)(bits % vv_power_of_ten(i % 39)) * (i % 2 ? -1 : 1);
        unsigned scale = (unsigned)(next_random(&seed) % 39);
        vv_number read = number_of(text_of(EXACT(digits, scale)));
        vv_number made = vv_number_of_exact(digits, scale);
        assert_true(read.digits == made.digits && read.length == made.length &&
                    read.exponent == made.exponent && read.shown == made.shown);
        vv_int128 back = 0;
        assert_true(vv_number_to_exact(&read, scale, &back) && back == digits);
    }
}

static void integers_parse_whole(void **state) {
    (void)state;
    int64_t value = 0;
    assert_true(vv_int64_parse(vv_str_of("-9223372036854775808"), &value) && value == INT64_MIN);
    assert_true(vv_int64_parse(vv_str_of("4.2e1"), &value) && value == 42);
    const char *bad[] = {"",    "-",     ".",    "e5", "1e",  "1e+",
                         "1.5", "1,000", "0x10", "1 ", "--1", "9223372036854775808",
                         "1e40"};
    for (size_t i = 0; i < VV_COUNT(bad); i++)
        assert_false(vv_int64_parse(vv_str_of(bad[i]), &value));
}

static void the_calendar_agrees_with_the_c_library(void **state) {
    (void)state;
    uint64_t seed = 4;
    for (int32_t i = 0; i < 200000; i++) {
        int32_t days = i < 150000 ? i - 75000 : (int32_t)next_random(&seed);
        struct tm tm;
        assert_non_null(gmtime_r(&(time_t){(time_t)days * 86400}, &tm));
        vv_civil civil = vv_civil_of_days(days);
        assert_true(civil.year == tm.tm_year + 1900 && civil.month == tm.tm_mon + 1 &&
                    civil.day == tm.tm_mday);
        int32_t back = 0;
        assert_true(vv_civil_to_days(civil, &back) && back == days);
    }
}

static void timestamps_survive_text(void **state) {
    (void)state;
    uint64_t seed = 5;
    for (int i = 0; i < 20000; i++) {
        int64_t micros =
            i < 2 ? (i ? INT64_MAX : INT64_MIN) : (int64_t)next_random(&seed) >> i % 40;
        const char *text = text_of(COUNTED(i % 2 ? VV_V_TIMESTAMPTZ : VV_V_TIMESTAMP, micros));
        int64_t back = 0;
        bool zoned = false;
        assert_true(vv_timestamp_parse(vv_str_of(text), &back, &zoned));
        assert_true(back == micros && zoned == i % 2);
    }
}

static void timestamps_parse_strictly(void **state) {
    (void)state;
    const char *same[] = {"2023-11-14T22:13:20Z",      "2023-11-14 22:13:20.000000000",
                          "2023-11-14t22:13:20z",      "2023-11-15T03:43:20+05:30",
                          "2023-11-14 17:13:20 -0500", "2023-11-14 23:13:20+01",
                          "2023-11-14 22:13:20 UTC",   "2023-11-14 22:32:52+00:19:32"};
    int64_t micros = 0;
    for (size_t i = 0; i < VV_COUNT(same); i++)
        assert_true(vv_timestamp_parse(vv_str_of(same[i]), &micros, NULL) &&
                    micros == 1700000000000000);
    const char *bad[] = {"",
                         "2023",
                         "0000-00-00",
                         "2023-02-29",
                         "1900-02-29",
                         "2023-04-31",
                         "2023-13-01",
                         "2023-01-01T",
                         "2023-01-01T24:00:00",
                         "2023-01-01 23:59:60",
                         "2023-01-01 10:00:00.",
                         "2023-01-01 10:00:00.0000001",
                         "2023-01-01 10:00+1",
                         "2023-01-01 10:00 CET",
                         "2023-01-01Z",
                         "2023-01-01 10:00:00 ",
                         "+300000-01-01"};
    for (size_t i = 0; i < VV_COUNT(bad); i++)
        assert_false(vv_timestamp_parse(vv_str_of(bad[i]), &micros, NULL));
    assert_true(vv_time_parse(vv_str_of("00:00:01.5"), &micros) && micros == 1500000);
    assert_false(vv_time_parse(vv_str_of("00:00:01Z"), &micros));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reals_print_shortest),
        cmocka_unit_test(reals_are_spelled_plainly),
        cmocka_unit_test(reals_parse_correctly_rounded),
        cmocka_unit_test(what_a_double_loses_is_reported),
        cmocka_unit_test(exact_numbers_survive_text),
        cmocka_unit_test(integers_parse_whole),
        cmocka_unit_test(the_calendar_agrees_with_the_c_library),
        cmocka_unit_test(timestamps_survive_text),
        cmocka_unit_test(timestamps_parse_strictly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
