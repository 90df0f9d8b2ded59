/* Inference and widening. */
#include "batch/profile.h"
#include "batch_support.h"

static const vv_spelling iso = {0};
static const vv_spelling either = {.decimal_mark = VV_MARK_UNKNOWN};

typedef struct {
    const vv_value *items;
    size_t count;
} column;

#define COLUMN(...) ((column){VALUES(__VA_ARGS__)})

/* Cells parted by bars. */
static column cells(const char *text) {
    vv_value *items = VV_NEW(&kept, vv_value, strlen(text) + 1);
    size_t count = 0;
    do {
        items[count] = (vv_value){.kind = VV_V_CELL, .text = {text, strcspn(text, "|")}};
        text += items[count++].text.len;
    } while (*text++);
    return (column){items, count};
}

static vv_profile *profile_of(column values, const vv_spelling *spelling) {
    vv_profile *profile = vv_profile_new();
    for (size_t i = 0; i < values.count; i++)
        vv_profile_add(profile, &values.items[i], spelling, i);
    return profile;
}

static void check_all_fit(vv_field *type, column values, const vv_spelling *spelling) {
    int32_t last_id = 100;
    type->id = type->id ? type->id : ++last_id;
    vv_field_assign_ids(type, &last_id);
    for (size_t i = 0; i < values.count; i++) {
        if (values.items[i].kind != VV_V_NULL)
            packed(type, values.items[i], spelling);
    }
}

static vv_field infer(column values, vv_spelling spelling) {
    varve_error err;
    VV_OWNED(vv_profile) profile = profile_of(values, &spelling);
    assert_ok(vv_profile_spelling(profile, NULL, VV_MARK_UNKNOWN, &spelling, &err));
    vv_field type = vv_profile_type(profile, &spelling, &kept);
    check_all_fit(&type, values, &spelling);
    return type;
}

static void check_type(column values, vv_spelling spelling, const char *expected) {
    vv_field type = infer(values, spelling);
    const char *name = vv_type_name(&kept, &type);
    if (strcmp(name, expected) != 0)
        fail_msg("%s gave %s, not %s", text_of(nested(VV_V_LIST, values.items, values.count)), name,
                 expected);
}

static void cells_get_a_type_that_loses_nothing(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"0|-7|9223372036854775807|-9223372036854775808", "BIGINT"},
        {"99999|1e+05", "BIGINT"},
        {"1|9223372036854775808", "DECIMAL(38,0)"},
        {"100000000000000000000000000000000000000", "VARCHAR"},
        {"1|0042", "VARCHAR"},
        {"1|+1", "VARCHAR"},
        {"1|NA", "VARCHAR"},
        {"1|", "VARCHAR"},
        {"1| 2", "VARCHAR"},
        {"1.5|NaN", "VARCHAR"},
        {"1|12E3", "VARCHAR"},
        {"1,000", "VARCHAR"},
        {"1.50|20.25|3", "DECIMAL(18,2)"},
        {"17.0|.5", "DECIMAL(18,1)"},
        {"12345678901234567.89", "DECIMAL(38,2)"},
        {"1.5|0.25|12E3", "DOUBLE"},
        {"1.5e3", "DOUBLE"},
        {"1|1e+300", "DOUBLE"},
        {"1.5|0.30000000000000004", "DOUBLE"},
        {"1.5|0.25|9007199254740993", "DECIMAL(18,2)"},
        {"1.5|0.1234567890123456789", "DECIMAL(38,19)"},
        {"1e+300|0.1234567890123456789", "VARCHAR"},
        {"true|FALSE", "BOOLEAN"},
        {"true|1", "VARCHAR"},
        {"y|n", "VARCHAR"},
        {"2025-01-02", "DATE"},
        {"2025-01-02|2025-01-02 03:04", "TIMESTAMP"},
        {"2025-01-02T03:04:05Z|2025-01-02 03:04:05+01", "TIMESTAMPTZ"},
        {"2025-01-02T03:04:05Z|2025-01-02 03:04:05", "VARCHAR"},
        {"2025-01-02 03:04:05.1234567", "VARCHAR"},
        {"2025-01-02|0000-01-01", "VARCHAR"},
        {"2025-01-02|2025-02-30", "VARCHAR"},
        {"03/04/2025|25/04/2025", "DATE"},
        {"3 Apr 2025", "DATE"},
        {"04/25/2025|25/04/2025", "VARCHAR"},
        {"03/04/2025|soon", "VARCHAR"},
        {"1.2.10|2020.1.2", "VARCHAR"},
        {"10-12-4711", "VARCHAR"},
        {"12:30:00", "VARCHAR"},
    };
    for (size_t i = 0; i < VV_COUNT(cases); i++)
        check_type(cells(cases[i][0]), iso, cases[i][1]);
    check_type(cells("20250102"), (vv_spelling){"%Y%m%d"}, "DATE");
    check_type(cells("20250102|7"), (vv_spelling){"%Y%m%d"}, "BIGINT");
}

static void semicolon_files_prove_their_mark(void **state) {
    (void)state;
    const struct {
        const char *cells, *type;
        vv_decimal_mark mark;
    } cases[] = {
        {"1,50|1.200,25|1.500", "DECIMAL(18,2)", VV_MARK_COMMA},
        {"1.50|1,500", "DECIMAL(18,2)", VV_MARK_POINT},
        {"1.234.567|1.500", "BIGINT", VV_MARK_COMMA},
        {"1 500|2,5", "DECIMAL(18,1)", VV_MARK_COMMA},
        {"7", "BIGINT", VV_MARK_UNKNOWN},
        {"1,5|2.5", "VARCHAR", VV_MARK_UNKNOWN},
        {"1,5|1,500|a", "VARCHAR", VV_MARK_UNKNOWN},
        {"192.168.100.200", "VARCHAR", VV_MARK_UNKNOWN},
        {"555 123 456", "VARCHAR", VV_MARK_UNKNOWN},
    };
    for (size_t i = 0; i < VV_COUNT(cases); i++) {
        check_type(cells(cases[i].cells), either, cases[i].type);
        VV_OWNED(vv_profile) profile = profile_of(cells(cases[i].cells), &either);
        assert_int_equal(vv_profile_mark(profile), cases[i].mark);
    }
}

static void values_with_two_meanings_are_refused(void **state) {
    (void)state;
    varve_error err;
    const vv_field text = type_of("TEXT", VV_INFERRED);
    const char *cases[][2] = {{"1,500|2", "--decimal-mark"},
                              {"1,5|2.5|1.500", "--decimal-mark"},
                              {"03/04/2025|2025-04-25", "--date-format"},
                              {"25/04/25", "--date-format"},
                              {"3/4/2025|4/25/2025|25/4/2025", "--date-format"}};
    for (size_t i = 0; i < VV_COUNT(cases); i++) {
        vv_spelling spelling = either;
        VV_OWNED(vv_profile) profile = profile_of(cells(cases[i][0]), &spelling);
        assert_fails(vv_profile_spelling(profile, NULL, VV_MARK_UNKNOWN, &spelling, &err),
                     VARVE_EREFUSED, cases[i][1]);
        assert_ok(vv_profile_spelling(profile, &text, VV_MARK_UNKNOWN, &spelling, &err));
    }
    vv_spelling spelling = either;
    VV_OWNED(vv_profile) amounts = profile_of(cells("1,500"), &spelling);
    assert_ok(vv_profile_spelling(amounts, NULL, VV_MARK_COMMA, &spelling, &err));
    vv_field type = vv_profile_type(amounts, &spelling, &kept);
    assert_string_equal(stored_as(&type, CELL("1,500"), &spelling), "1.500");

    const vv_field date = type_of("DATE", VV_DECLARED);
    VV_OWNED(vv_profile) days = profile_of(cells("3/4/2025|NA|4/25/2025"), &spelling);
    assert_ok(vv_profile_spelling(days, &date, VV_MARK_UNKNOWN, &spelling, &err));
    assert_int_equal(spelling.date_order, VV_MONTH_FIRST);
}

static void json_values(void **state) {
    (void)state;
    check_type(COLUMN(STRING("3000")), iso, "VARCHAR");
    check_type(COLUMN(STRING("true")), iso, "VARCHAR");
    check_type(COLUMN(STRING("2025-01-02")), iso, "DATE");
    check_type(COLUMN(NUMBER("1"), STRING("2")), iso, "VARCHAR");
    check_type(COLUMN(NUMBER("1.500")), either, "DECIMAL(18,3)");
    check_type(COLUMN(EMPTY(VV_V_LIST), LIST(NUMBER("1"), NOTHING)), iso, "BIGINT[]");
    check_type(COLUMN(OBJECT("b", NOTHING), EMPTY(VV_V_STRUCT),
                      OBJECT("a,B", NUMBER("1"), LIST(STRING("x")))),
               iso, "STRUCT(b VARCHAR[], a BIGINT)");
    check_type(COLUMN(OBJECT("d", STRING("3/4/2025")), OBJECT("d", STRING("25/4/2025"))), iso,
               "STRUCT(d DATE)");
    check_type(COLUMN(OBJECT("a", NOTHING), NUMBER("1")), iso, "VARCHAR");
    check_type(COLUMN(OBJECT("a,A", NOTHING, NOTHING)), iso, "VARCHAR");
    check_type(COLUMN(OBJECT("", NOTHING)), iso, "VARCHAR");
    assert_int_equal(infer(COLUMN(NOTHING), iso).origin, VV_UNTYPED);
}

static void schemas_of_inputs_come_before_values(void **state) {
    (void)state;
    const char *cases[][4] = {
        {"INT", "INT", "7", "INTEGER"},
        {"TEXT", "TEXT", "2025-01-02", "VARCHAR"},
        {"INT", "BIGINT", "7", "BIGINT"},
        {"INT", "INT", "3000000000", "BIGINT"},
        {"DECIMAL(5,2)", "INT", "7", "DECIMAL(12,2)"},
        {"FLOAT", "INT", "7", "DOUBLE"},
        {"DATE", "INT", "7", "VARCHAR"},
        {"STRUCT(a INT[])", "STRUCT(A BIGINT[], b TIME)", "7", "STRUCT(A BIGINT[], b TIME)"}};
    for (size_t i = 0; i < VV_COUNT(cases); i++) {
        VV_OWNED(vv_profile) profile = profile_of(cells(cases[i][2]), &iso);
        for (size_t input = 0; input < 2; input++) {
            vv_field given = type_of(cases[i][input], VV_SOURCED);
            vv_profile_add_type(profile, &given);
        }
        vv_field type = vv_profile_type(profile, &iso, &kept);
        assert_string_equal(vv_type_name(&kept, &type), cases[i][3]);
        assert_int_equal(type.origin, VV_SOURCED);
    }
}

/* As a writer does it: once without the stored values, and for a rewrite again with them. */
static vv_widening widen(vv_field *type, column stored, column fresh) {
    vv_value *rows = VV_NEW(&kept, vv_value, stored.count);
    for (size_t i = 0; i < stored.count; i++) {
        if (stored.items[i].kind != VV_V_NULL)
            rows[i] = vv_unpack(packed(type, stored.items[i], &iso), type, &kept);
    }
    VV_OWNED(vv_profile) old = profile_of((column){rows, stored.count}, &iso);
    VV_OWNED(vv_profile) profile = profile_of(fresh, &iso);
    vv_field before = *type;
    vv_widening cost = vv_profile_widen(profile, NULL, &iso, &kept, type);
    if (cost == VV_WIDEN_REWRITE) {
        *type = before;
        cost = vv_profile_widen(profile, old, &iso, &kept, type);
    }
    vv_field numbered = vv_field_copy(&kept, type);
    check_all_fit(&numbered, (column){rows, stored.count}, &iso);
    return cost;
}

static void numbers_widen(void **state) {
    (void)state;
    const struct {
        const char *from, *stored, *fresh, *to;
        vv_widening cost;
    } cases[] = {
        {"INT", "1", "17.0|NA|007.5|12E30", "INTEGER", VV_WIDEN_NONE},
        {"INT", "1", "2147483648", "BIGINT", VV_WIDEN_SCHEMA},
        {"FLOAT", "0.1", "16777217", "DOUBLE", VV_WIDEN_SCHEMA},
        {"DECIMAL(4,2)", "1", "100", "DECIMAL(18,2)", VV_WIDEN_SCHEMA},
        {"DECIMAL(18,2)", "1", "10000000000000000", "DECIMAL(38,2)", VV_WIDEN_SCHEMA},
        {"BIGINT", "1", "9223372036854775808", "DECIMAL(38,0)", VV_WIDEN_REWRITE},
        {"BIGINT", "1", "2.50|NA|1.0e999", "DECIMAL(38,2)", VV_WIDEN_REWRITE},
        {"DECIMAL(9,2)", "1", "0.875", "DECIMAL(18,3)", VV_WIDEN_REWRITE},
        {"DECIMAL(38,30)", "0.5", "123456789012", "DECIMAL(18,1)", VV_WIDEN_REWRITE},
        {"BIGINT", "1", "1e+300", "DOUBLE", VV_WIDEN_REWRITE},
        {"BIGINT", "9007199254740993", "1e+300", "BIGINT", VV_WIDEN_NONE},
        {"DOUBLE", "0.125", "9007199254740993", "DECIMAL(38,3)", VV_WIDEN_REWRITE},
        {"DOUBLE", "NaN", "9007199254740993", "DOUBLE", VV_WIDEN_NONE},
        {"DATE", "2025-01-02", "2025-01-02 03:04", "DATE", VV_WIDEN_NONE},
    };
    for (size_t i = 0; i < VV_COUNT(cases); i++) {
        vv_field type = type_of(cases[i].from, VV_INFERRED);
        assert_int_equal(widen(&type, cells(cases[i].stored), cells(cases[i].fresh)),
                         cases[i].cost);
        assert_string_equal(vv_type_name(&kept, &type), cases[i].to);
        assert_int_equal(type.id, cases[i].cost != VV_WIDEN_REWRITE);
        type = type_of(cases[i].from, VV_DECLARED);
        assert_int_equal(widen(&type, cells(cases[i].stored), cells(cases[i].fresh)),
                         VV_WIDEN_NONE);
    }
}

static vv_field grown(vv_value first, vv_value next, vv_widening cost, const char *expected) {
    vv_field type = infer(COLUMN(first), iso);
    assert_int_equal(widen(&type, COLUMN(first), COLUMN(next)), cost);
    assert_string_equal(vv_type_name(&kept, &type), expected);
    vv_field numbered = vv_field_copy(&kept, &type);
    check_all_fit(&numbered, COLUMN(next), &iso);
    return type;
}

static void shapes_grow(void **state) {
    (void)state;
    const vv_value one = NUMBER("1");
    assert_false(grown(NOTHING, one, VV_WIDEN_SCHEMA, "BIGINT").id);
    assert_true(grown(NOTHING, STRING("x"), VV_WIDEN_SCHEMA, "VARCHAR").id);
    assert_true(grown(EMPTY(VV_V_LIST), LIST(STRING("x")), VV_WIDEN_SCHEMA, "VARCHAR[]").id);
    assert_false(grown(EMPTY(VV_V_LIST), LIST(one), VV_WIDEN_REWRITE, "BIGINT[]").id);
    grown(LIST(one), LIST(NUMBER("0.5")), VV_WIDEN_REWRITE, "DECIMAL(38,1)[]");
    grown(EMPTY(VV_V_STRUCT), EMPTY(VV_V_STRUCT), VV_WIDEN_NONE, "MAP(VARCHAR, VARCHAR)");
    grown(EMPTY(VV_V_STRUCT), OBJECT("a", one), VV_WIDEN_REWRITE, "STRUCT(a BIGINT)");
    grown(OBJECT("a", NOTHING), OBJECT("a", one), VV_WIDEN_REWRITE, "STRUCT(a BIGINT)");
    grown(MAP(STRING("k"), one), OBJECT("a", NUMBER("0.5")), VV_WIDEN_REWRITE,
          "MAP(VARCHAR, DECIMAL(38,1))");
    vv_field type = grown(OBJECT("a,b", one, NOTHING), OBJECT("c,b", one, one), VV_WIDEN_SCHEMA,
                          "STRUCT(a BIGINT, b BIGINT, c BIGINT)");
    assert_true(type.id && type.children[0].id && !type.children[1].id && !type.children[2].id);
}

static vv_value random_value(uint64_t *seed, uint64_t theme, int depth) {
    static const char *const texts[] = {"0",
                                        "-12",
                                        "3000000000",
                                        "9223372036854775808",
                                        "1.5",
                                        "2.50",
                                        "1e+300",
                                        "1e3",
                                        "0.30000000000000004",
                                        "0.1234567890123456789",
                                        "-0.0",
                                        "1.500",
                                        "1,500",
                                        "2,5",
                                        "1 000",
                                        "1.234.567",
                                        "10.100.100.100",
                                        "007",
                                        "",
                                        "true",
                                        "2025-01-02",
                                        "2025-01-02 03:04",
                                        "2025-01-02T03:04Z",
                                        "3/4/2025",
                                        "25/4/2025",
                                        "4/25/2025",
                                        "3/4/25"};
    static const char *const names[] = {"a,b", "b,c", "C,a"};
    uint64_t draw = next_random(seed);
    if (draw % 9 == 0)
        return NOTHING;
    if (depth && theme % 3 == 0) {
        vv_value first = random_value(seed, theme / 3, depth - 1);
        vv_value second = random_value(seed, theme / 3, depth - 1);
        if (draw % 7 == 0)
            return EMPTY(theme % 2 ? VV_V_LIST : VV_V_STRUCT);
        return theme % 2 ? LIST(first, second) : OBJECT(names[(draw >> 8) % 3], first, second);
    }
    if (draw % 31 == 0)
        return REAL(VV_V_DOUBLE, draw % 2 ? 0.1 : INFINITY);
    return CELL(texts[(theme / 7 + (draw >> 16) % (2 + theme % 8)) % VV_COUNT(texts)]);
}

static const char *outcome(const vv_profile *profile, column values, vv_spelling spelling) {
    varve_error err;
    if (vv_profile_spelling(profile, NULL, VV_MARK_UNKNOWN, &spelling, &err))
        return vv_arena_strdup(&kept, err.message);
    vv_field type = vv_profile_type(profile, &spelling, &kept);
    check_all_fit(&type, values, &spelling);
    return vv_type_name(&kept, &type);
}

static void inference_fits_and_ignores_order(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        const vv_spelling *spelling = round % 2 ? &iso : &either;
        uint64_t theme = next_random(&seed);
        vv_value items[4];
        column values = {items, 1 + round / 2 % 4};
        for (size_t i = 0; i < values.count; i++)
            items[i] = random_value(&seed, theme, 2);
        VV_OWNED(vv_profile) whole = profile_of(values, spelling);
        VV_OWNED(vv_profile) odd = vv_profile_new();
        VV_OWNED(vv_profile) even = vv_profile_new();
        for (size_t i = values.count; i--;)
            vv_profile_add(i % 2 ? odd : even, &items[i], spelling, i);
        vv_profile_merge(odd, even);
        assert_string_equal(outcome(odd, values, *spelling), outcome(whole, values, *spelling));
        vv_arena_reset(&kept);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_get_a_type_that_loses_nothing),
        cmocka_unit_test(semicolon_files_prove_their_mark),
        cmocka_unit_test(values_with_two_meanings_are_refused),
        cmocka_unit_test(json_values),
        cmocka_unit_test(schemas_of_inputs_come_before_values),
        cmocka_unit_test(numbers_widen),
        cmocka_unit_test(shapes_grow),
        cmocka_unit_test(inference_fits_and_ignores_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
