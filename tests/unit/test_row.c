/* Packed rows, order values and the spelling of types. */
#include "batch/number.h"
#include "batch_support.h"

static const vv_spelling iso = {0};

static vv_field schema_of(const char *text) {
    varve_error err;
    vv_field schema;
    assert_ok(vv_schema_parse(text, &kept, &schema, &err));
    vv_field_assign_ids(&schema, &(int32_t){126}); /* so that ids take one byte and two */
    return schema;
}

static vv_str row_of(const vv_field *schema, const vv_value *values, size_t count) {
    VV_AUTO(vv_buf) row = {0};
    for (size_t i = 0; i < count; i++) {
        if (values[i].kind == VV_V_NULL)
            continue;
        vv_buf_varint(&row, (uint64_t)schema->children[i].id);
        vv_str value = values[i].kind == VV_V_ABSENT
                           ? (vv_str){(char[]){VV_TAG_ABSENT}, 1}
                           : packed(&schema->children[i], values[i], &iso);
        vv_buf_add(&row, value.data, value.len);
    }
    return vv_str_copy(&kept, vv_buf_str(&row));
}

static const char *row_text(vv_str row, const vv_field *schema) {
    vv_value *values = VV_NEW(&kept, vv_value, schema->count);
    vv_row_unpack(row, schema, &kept, values);
    return text_of(nested(VV_V_LIST, values, schema->count));
}

static void rows_are_read_by_field_id(void **state) {
    (void)state;
    vv_field schema = schema_of("a INT, b TEXT, c DECIMAL(9,2), d BOOL");
    vv_str row = row_of(&schema, VALUES(CELL("1"), NOTHING, CELL("2.5"), CELL("true")));
    assert_string_equal(row_text(row, &schema), "[1,null,2.50,true]");
    assert_int_equal(vv_row_find(row, schema.children[1].id).len, 0);
    assert_true(vv_str_equal(vv_row_find(row, schema.children[2].id),
                             packed(&schema.children[2], CELL("2.50"), &iso)));
    vv_field some[] = {schema.children[3], schema.children[1], schema.children[2]};
    assert_string_equal(row_text(row, &(vv_field){.count = 3, .children = some}),
                        "[true,null,2.50]");
    assert_string_equal(row_text((vv_str){0}, &schema), "[null,null,null,null]");
}

static void absent_columns_are_filled(void **state) {
    (void)state;
    vv_field schema = schema_of("a INT, b INT, c INT, d INT");
    const vv_value absent = EMPTY(VV_V_ABSENT);
    vv_str base = row_of(&schema, VALUES(CELL("1"), CELL("2"), CELL("3"), NOTHING));
    VV_AUTO(vv_buf) out = {0};
    vv_row_fill(&out, &schema, row_of(&schema, VALUES(CELL("9"), NOTHING, absent, absent)), base);
    assert_true(
        vv_str_equal(vv_buf_str(&out), row_of(&schema, VALUES(CELL("9"), NOTHING, CELL("3")))));
}

static vv_str order_of(const char *type, vv_value value) {
    vv_field field = type_of(type, VV_DECLARED);
    VV_AUTO(vv_buf) out = {0};
    vv_order_add(&out, packed(&field, value, &iso));
    return vv_str_copy(&kept, vv_buf_str(&out));
}

/* Whatever follows the lower cannot lift it over the higher. */
static void check_rising(const char *type, const vv_value *values, size_t count) {
    for (size_t i = 1; i < count; i++) {
        vv_str low = order_of(type, values[i - 1]);
        vv_str high = order_of(type, values[i]);
        if (memcmp(low.data, high.data, VV_MIN(low.len, high.len)) >= 0)
            fail_msg("%s is not below %s", text_of(values[i - 1]), text_of(values[i]));
    }
}

static void order_values_rise(void **state) {
    (void)state;
    check_rising("DOUBLE",
                 VALUES(CELL("-inf"), CELL("-1e300"), CELL("-1e40"), CELL("-1e39"), CELL("-1.01"),
                        CELL("-1"), CELL("-1e-300"), CELL("0"), CELL("5e-324"), CELL("1e-42"),
                        CELL("1e-41"), CELL("0.1"), CELL("1"), CELL("1.001"), CELL("1.1"),
                        CELL("9"), CELL("10"), CELL("1e39"), CELL("1e40"), CELL("1e300"),
                        CELL("inf"), CELL("nan")));
    const vv_value zero = {.kind = VV_V_CELL, .text = {"a\0", 2}};
    check_rising("TEXT", VALUES(CELL(""), CELL("a"), zero, CELL("a\x01"), CELL("ab"), CELL("é")));
    check_rising("BOOL", VALUES(CELL("false"), CELL("true")));
    check_rising("TIMESTAMP", VALUES(CELL("1969-12-31"), CELL("1970-01-01"),
                                     CELL("1970-01-01 00:00:00.000001")));
    assert_true(vv_str_equal(order_of("DATE", CELL("2025-01-02")),
                             order_of("TIMESTAMP", CELL("2025-01-02"))));
    assert_true(vv_str_equal(order_of("DOUBLE", CELL("-0.0")), order_of("INT", CELL("0"))));
}

static void order_values_survive_widening(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (unsigned i = 0; i < 5000; i++) {
        vv_value pair[2];
        vv_int128 scaled[2];
        for (size_t side = 0; side < 2; side++) {
            int64_t digits = (int64_t)next_random(&seed) >> (15 + i % 48);
            unsigned scale = (unsigned)(next_random(&seed) % 4);
            pair[side] = EXACT(digits, scale);
            scaled[side] = digits * (vv_int128)vv_power_of_ten(3 - scale);
        }
        vv_str exact = order_of(pair[0].scale ? "DECIMAL(38,9)" : "BIGINT", pair[0]);
        assert_true(vv_str_equal(exact, order_of("DOUBLE", pair[0])));
        int order = vv_str_compare(exact, order_of("DOUBLE", pair[1]));
        assert_true((order < 0) == (scaled[0] < scaled[1]) &&
                    (order > 0) == (scaled[0] > scaled[1]));
    }
}

static void types_are_spelled_as_in_sql(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"int", "INTEGER"},
        {" numeric ( 15 , 6 ) ", "DECIMAL(15,6)"},
        {"decimal(5)", "DECIMAL(5,0)"},
        {"double precision", "DOUBLE"},
        {"ubigint", "DECIMAL(20,0)"},
        {"character varying(20)[][]", "VARCHAR[][]"},
        {"timestamp(3) with time zone", "TIMESTAMPTZ"},
        {"time without time zone", "TIME"},
        {"map<string, array<long>>", "MAP(VARCHAR, BIGINT[])"},
        {"struct<a:bool, `b \"c` bytea>", "STRUCT(a BOOLEAN, \"b \"\"c\" BLOB)"}};
    for (size_t i = 0; i < VV_COUNT(cases); i++) {
        vv_field type = type_of(cases[i][0], VV_DECLARED);
        assert_string_equal(vv_type_name(&kept, &type), cases[i][1]);
        vv_field again = type_of(cases[i][1], VV_DECLARED);
        assert_true(vv_field_same_type(&type, &again));
    }
    vv_field schema = schema_of("größe INT,\n\"a, b\" DATE");
    assert_string_equal(schema.children[0].name, "größe");
    assert_string_equal(schema.children[1].name, "a, b");
}

static void bad_schemas_are_explained(void **state) {
    (void)state;
    varve_error err;
    vv_field schema;
    const char *cases[][2] = {{"", "a name"},
                              {"a", "a type"},
                              {"a INT,", "a name"},
                              {"a INT b INT", "a comma"},
                              {"a BIGNIT", "BIGINT?"},
                              {"unit price DOUBLE", "quotes"},
                              {"a DECIMAL", "precision and scale"},
                              {"a DECIMAL(39,0)", "38"},
                              {"a DECIMAL(2,3)", "scale"},
                              {"a INT, A INT", "same name"},
                              {"\"a INT", "closing quote"},
                              {"a STRUCT()", "a name"},
                              {"a TIMESTAMP(9)", "6 digits"},
                              {"a MAP(INT)", "\",\""}};
    for (size_t i = 0; i < VV_COUNT(cases); i++)
        assert_fails(vv_schema_parse(cases[i][0], &kept, &schema, &err), VARVE_EUSAGE, cases[i][1]);
    const char *before = "";
    const char *after = "INT";
    for (int i = 0; i <= VV_MAX_DEPTH; i++) {
        before = vv_arena_printf(&kept, "LIST(%s", before);
        after = vv_arena_printf(&kept, "%s[]", after);
    }
    assert_fails(vv_type_parse(before, &kept, &schema, &err), VARVE_EUSAGE, "nesting");
    assert_fails(vv_type_parse(after, &kept, &schema, &err), VARVE_EUSAGE, "nesting");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_read_by_field_id),
        cmocka_unit_test(absent_columns_are_filled),
        cmocka_unit_test(order_values_rise),
        cmocka_unit_test(order_values_survive_widening),
        cmocka_unit_test(types_are_spelled_as_in_sql),
        cmocka_unit_test(bad_schemas_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
