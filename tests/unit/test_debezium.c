#include "json_support.h"

#include "decode/position.h"

#define PG(lsn)                                                                                    \
    "'source':{'connector':'postgresql','db':'d','schema':'s','table':'t','lsn':" lsn "}"
#define KEY(id)                                                                                    \
    "{'schema':{'type':'struct','fields':[{'field':'id','type':'int32'}],'name':'srv.s.t.Key'},"   \
    "'payload':{'id':" id "}}"
#define TOAST "__debezium_unavailable_value"

static void operations_become_changes(void **state) {
    (void)state;
    assert_reads(FEED(),
                 LINES("{'op':'r','after':{'id':1}," PG("null") "}",
                       "{'op':'c','before':null,'after':{'id':2},'ts_ms':5," PG("300") "}",
                       "{'op':'u','before':{'id':2},'after':{'id':3,'v':null}," PG("301") "}",
                       "{'payload':{'op':'d','before':{'id':3},'after':null," PG("302") "}}",
                       "{'op':'t'," PG("303") "}", "{'op':'r','after':{'id':4}}"),
                 "1 + id=1 debezium from d.s.t at start\n"
                 "2 + id=2 debezium from d.s.t at 02012c\n"
                 "3 + id=3 v=null was id=2 debezium from d.s.t at 02012d\n"
                 "4 - id=3 debezium from d.s.t at 02012e\n"
                 "5 T debezium from d.s.t at 02012f\n"
                 "6 + id=4 debezium\n");
}

static void messages_that_change_no_row_are_skipped(void **state) {
    (void)state;
    assert_reads(FEED(),
                 LINES("null\n\n{'ts_ms':17}\n{'schema':null,'payload':null}",
                       "{'status':'END','id':'5','event_count':1,'data_collections':[]}",
                       "{'source':{'db':'d'},'databaseName':'d','ddl':'DROP TABLE x'}",
                       "{'op':'m','message':{'prefix':'p'}," PG("1") "}"),
                 "");
}

static void unusable_messages_are_bad(void **state) {
    (void)state;
    assert_bad(FEED(), "{'op':'x','after':{'id':1}," PG("1") "}", "unknown Debezium operation 'x'");
    assert_bad(FEED(), "{'after':{'id':1}," PG("1") "}", "unknown Debezium operation");
    assert_bad(FEED(), "{'op':'d','before':null," PG("1") "}", "the delete names no row");
    assert_bad(FEED(), "{'op':'c','after':[1]," PG("1") "}", "'after' is not an object");
    assert_bad(FEED(), "{'op':'c','after':{'id':1}," PG("'soon'") "}",
               "lsn, 'soon', is not a place");
    assert_bad(FEED(.envelope = "canal"), "{'op':'t'," PG("1") "}", "its envelope is debezium");
    assert_bad(FEED(), KEY("1"), "no message follows it");
}

static void ordinary_rows_stay_rows(void **state) {
    (void)state;
    assert_reads(FEED(),
                 "{'id':1,'op':'d','before':{'a':1},'after':null}\n{'op':'d','before':3}\n"
                 "{'key':'a','value':null}\n{'key':1,'value':{'a':1}}\n{'payload':{'a':1}}\n"
                 "{'schema':'s','payload':{'a':1}}\n",
                 "1 + id=1 op='d' before={'a':1} after=null\n2 + op='d' before=3\n"
                 "3 + key='a' value=null\n4 + key=1 value={'a':1}\n5 + payload={'a':1}\n"
                 "6 + schema='s' payload={'a':1}\n");
    static const char message[] = "{'op':'d','before':{'id':1}}";
    assert_reads(FEED(.envelope = "none"), message, "1 + op='d' before={'id':1}\n");
    assert_reads(DUMP(), message, "1 + op='d' before={'id':1}\n");
}

static void a_bare_object_among_messages_is_bad(void **state) {
    (void)state;
    assert_reads(FEED(), "{'id':1}\n{'op':'d','before':{'id':1}}\n{'id':1}\nnull\n",
                 "1 ! {'id':1}\n2 - id=1 debezium\n3 ! {'id':1}\n");
}

static void the_placeholder_is_absent_in_every_spelling(void **state) {
    (void)state;
    assert_reads(
        FEED(),
        "{'op':'u','after':{'a':'" TOAST "','b':'X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==',"
        "'c':['" TOAST "'],'d':{'" TOAST "':'" TOAST "'},"
        "'e':'{\\'" TOAST "\\':\\'" TOAST "\\'}','f':['b68a35a7-17ad-35b3-af2a-ae46edb4545a'],"
        "'g':[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,"
        "118,97,108,117,101],'h':'5f5f646562657a69756d5f756e617661696c61626c655f76616c7565',"
        "'near':'" TOAST "s','list':['" TOAST "','x']}}",
        "1 + a=absent b=absent c=absent d=absent e=absent f=absent g=absent h=absent "
        "near='" TOAST "s' list=['" TOAST "','x'] debezium\n");
}

/* `type` is the members of one field's schema. The second message takes the cached schema. */
static void assert_typed(const char *type, const char *value, const char *expected) {
    VV_AUTO(vv_arena) arena = {0};
    const char *line =
        vv_arena_printf(&arena,
                        "{'schema':{'type':'struct','fields':[{'field':'after','type':'struct',"
                        "'fields':[{'field':'v',%s}]}]},'payload':{'op':'c','after':{'v':%s}}}\n",
                        type, value);
    assert_reads_typed(
        vv_arena_printf(&arena, "%s%s", line, line),
        vv_arena_printf(&arena, "1 + v%s debezium\n2 + v%s debezium\n", expected, expected));
}

#define TIME(name) "'type':'int64','name':'io.debezium.time." name "'"
#define DECIMAL(precision, scale)                                                                  \
    "'type':'bytes','name':'org.apache.kafka.connect.data.Decimal','parameters':{'scale':'" scale  \
    "','connect.decimal.precision':'" precision "'}"

static void a_schema_gives_types_and_meanings(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"'type':'int16','default':0", "7", ":INTEGER(default)=7"},
        {"'type':'string'", "'2020-01-01'", ":VARCHAR='2020-01-01'"},
        {"'type':'double'", "'NaN'", ":DOUBLE=NaN"},
        {"'type':'bytes'", "'AP8='", ":BLOB=\\x00ff"},
        {"'type':'bytes'", "'A*8='", ":BLOB=<'A*8=' is not base64>"},
        {"'type':'novel'", "1", "=1"},
        {TIME("Date"), "-1", ":DATE=1969-12-31"},
        {TIME("Date"), "null", ":DATE=null"},
        {TIME("Time"), "3600001", ":TIME=01:00:00.001"},
        {TIME("MicroTime"), "-5", ":TIME=<'-5' is not a time of day>"},
        {TIME("NanoTime"), "1000", ":TIME=00:00:00.000001"},
        {TIME("Timestamp"), "-1", ":TIMESTAMP=1969-12-31T23:59:59.999"},
        {TIME("Timestamp"), "9223372036825200000",
         ":TIMESTAMP=<'9223372036825200000' is too far from 1970>"},
        {TIME("MicroTimestamp"), "86400000001", ":TIMESTAMP=1970-01-02T00:00:00.000001"},
        {TIME("NanoTimestamp"), "1001", ":TIMESTAMP=<'1001' has digits past the microsecond>"},
        {TIME("ZonedTimestamp"), "'2020-01-01T00:00:00Z'", ":TIMESTAMPTZ=2020-01-01T00:00:00Z"},
        {TIME("IsoDate"), "'2020-01-01Z'", ":DATE=2020-01-01"},
        {DECIMAL("9", "2"), "'/w=='", ":DECIMAL(9,2)=-0.01"},
        {DECIMAL("9", "2"), "'AIA='", ":DECIMAL(9,2)=1.28"},
        {DECIMAL("9", "2"), "1.5", ":DECIMAL(9,2)=1.5"},
        {DECIMAL("3", "-2"), "'Bw=='", ":DECIMAL(38,0)=700"},
        {DECIMAL("3", "-2"), "'AA=='", ":DECIMAL(38,0)=0"},
        {DECIMAL("40", "3"), "'gAAAAAAAAAAAAAAAAAAAAA=='",
         ":DECIMAL(38,3)=-170141183460469231731687303715884105.728"},
        {DECIMAL("65", "40"), "'Bw=='",
         ":DECIMAL(38,18)=0.0000000000000000000000000000000000000007"},
        {DECIMAL("9", "?"), "'Bw=='",
         ":DECIMAL(38,0)=<'Bw==' is not a decimal of a size that can be read>"},
        {"'type':'struct','name':'io.debezium.data.VariableScaleDecimal'",
         "{'scale':3,'value':'BNI='}", "=1.234"},
        {"'type':'array','items':{" TIME("Date") "}", "[0,null]", ":DATE[]=['1970-01-01',null]"},
        {"'type':'struct','fields':[{'field':'d'," TIME("Date") "}]", "{'x':1,'d':0}",
         ":STRUCT(d DATE)={'x':1,'d':'1970-01-01'}"},
        {"'type':'map','keys':{'type':'string'},'values':{" TIME("Date") "}", "{'k':0}",
         ":MAP(VARCHAR, DATE)={'k':'1970-01-01'}"},
        {"'type':'map','keys':{'type':'int32'},'values':{'type':'boolean'}", "[[1,true]]",
         ":MAP(INTEGER, BOOLEAN)=[[1,true]]"},
    };
    for (size_t i = 0; i < VV_COUNT(cases); i++)
        assert_typed(cases[i][0], cases[i][1], cases[i][2]);
}

static void many_schemas_are_told_apart(void **state) {
    (void)state;
    VV_AUTO(vv_buf) input = {0};
    VV_AUTO(vv_buf) expected = {0};
    uint64_t seed = 3;
    for (int line = 1; line <= 300; line++) {
        int precision = 2 + (int)(next_random(&seed) % 30);
        vv_buf_printf(&input,
                      "{'schema':{'type':'struct','fields':[{'field':'v'," DECIMAL(
                          "%d", "1") "}]},'payload':{'v':'Bw==','c%d':0}}\n",
                      precision, line % 90);
        vv_buf_printf(&expected, "%d + v:DECIMAL(%d,1)=0.7 c%d=0\n", line, precision, line % 90);
    }
    assert_reads_typed(vv_buf_cstr(&input), vv_buf_cstr(&expected));
}

static void keys_name_the_key_and_null_deletes_by_it(void **state) {
    (void)state;
    assert_reads(FEED(),
                 LINES(KEY("1"), "{'op':'c','after':{'id':1,'v':2}}", KEY("1"), "null", KEY("2"),
                       "{'op':'d','before':null," PG("1") "}"),
                 "1 + id=1 v=2 debezium key id\n3 - id=1 debezium key id\n"
                 "5 - id=2 debezium from d.s.t at 0101 key id\n");
    assert_reads(FEED(), "{'id':1}\t{'op':'c','after':{'id':1}}\n{'id':1}\tnull\nnull\tnull\n",
                 "1 + id=1 debezium key id\n2 - id=1 debezium key id\n");
    assert_reads(FEED(),
                 "{'key':{'id':1},'value':{'op':'c','after':{'id':1}}}\n"
                 "{'topic':'s.t','offset':4,'key':'{\\'id\\':1}','payload':null}\n",
                 "1 + id=1 debezium key id\n2 - id=1 debezium key id\n");
}

static void one_table_is_picked_by_any_end_of_its_name(void **state) {
    (void)state;
    const char *feed =
        LINES("{'op':'c','after':{'id':1},'source':{'db':'d','schema':'s','table':'t'}}",
              "{'op':'x','after':{'id':2},'source':{'db':'d','schema':'s','table':'at'}}",
              KEY("3") "\tnull", "{'id':4}\tnull");
    static const char picked[] = "1 + id=1 debezium from d.s.t\n3 - id=3 debezium key id\n";
    VV_AUTO(transcript) t = {0};
    assert_reads(FEED(.source_table = "t"), feed, picked);
    assert_transcript(&t, FEED(.source_table = "s.t"), feed, picked);
    assert_holds(&t.remarks, "tombstones were skipped");
    assert_reads(FEED(.source_table = "d.s.t"), feed, picked);
    assert_transcript(&t, FEED(.source_table = "x.t"), feed, "");
    assert_holds(&t.remarks, "no change to --source-table 'x.t', only to others such as 'd.s.t'");
}

static void mongodb_documents_are_rows(void **state) {
    (void)state;
    assert_reads(
        FEED(),
        "{'op':'r','after':'{\\'_id\\':{\\'$oid\\':\\'ab\\'},\\'n\\':[{\\'$numberLong\\':\\'5\\'}],"
        "\\'at\\':{\\'$date\\':1}}','source':{'connector':'mongodb','collection':'c','ord':-1}}\n"
        "{'id':'{\\'$oid\\':\\'ab\\'}'}\t"
        "{'op':'d','source':{'connector':'mongodb','ts_ms':2000,'ord':3}}\n",
        "1 + _id='ab' n=['5'] at=1970-01-01T00:00:00.001Z debezium from c at start key _id\n"
        "2 - _id='ab' debezium at 01020103 time 2000 key _id\n");
    static const char *const known[] = {"_id"};
    assert_reads(FEED(.known = known, .known_count = 1), "{'id':'7'}\tnull",
                 "1 - _id=7 debezium key _id\n");
}

static void a_stated_position_is_that_of_the_messages(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"1/A", "'lsn':4294967306"},
        {"4294967306", "'lsn':'1/a'"},
        {"bin.000012:154:2", "'file':'mysql-bin.000012','pos':154,'row':2"},
        {"0000002a:00000758:0005", "'commit_lsn':'0000002a:00000758:0005','change_lsn':null"},
        {"18446744073709551616", "'scn':'18446744073709551616'"},
    };
    varve_error err;
    for (size_t i = 0; i < VV_COUNT(cases); i++) {
        VV_AUTO(vv_arena) arena = {0};
        VV_AUTO(vv_buf) place = {0};
        VV_AUTO(vv_buf) expected = {0};
        assert_ok(vv_position_parse(cases[i][0], &place, &err));
        vv_record truncate = {.op = VV_TRUNCATE,
                              .envelope = "debezium",
                              .has_position = true,
                              .position = vv_buf_str(&place),
                              .line = 1};
        write_change(&expected, &truncate, false);
        assert_reads(FEED(), vv_arena_printf(&arena, "{'op':'t','source':{%s}}", cases[i][1]),
                     vv_buf_cstr(&expected));
    }
}

static void positions_compare_as_numbers(void **state) {
    (void)state;
    static const char *const rising[][7] = {
        {"0", "9", "0010", "255", "256", "0/FFFFFFFF", "1/0"},
        {"z.9:99", "z.9:100", "z.9:100:0", "z.9:100:256", "a.10:4", "a.999999:4", "a.1000000:4"},
    };
    varve_error err;
    for (size_t row = 0; row < VV_COUNT(rising); row++)
        for (size_t i = 1; i < VV_COUNT(rising[row]); i++) {
            VV_AUTO(vv_buf) low = {0};
            VV_AUTO(vv_buf) high = {0};
            assert_ok(vv_position_parse(rising[row][i - 1], &low, &err));
            assert_ok(vv_position_parse(rising[row][i], &high, &err));
            assert_true(vv_str_compare(vv_buf_str(&low), vv_buf_str(&high)) < 0);
        }
    static const char *const wrong[] = {
        "",      "-1",    "1.5",    "1/",          "1/100000000",
        "3:154", "bin.3", "bin.3:", "bin.3:1:2:3", "999999999999999999999999999999999999999"};
    for (size_t i = 0; i < VV_COUNT(wrong); i++) {
        VV_AUTO(vv_buf) place = {0};
        assert_fails(vv_position_parse(wrong[i], &place, &err), VARVE_EUSAGE, "--position");
        assert_int_equal(place.len, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operations_become_changes),
        cmocka_unit_test(messages_that_change_no_row_are_skipped),
        cmocka_unit_test(unusable_messages_are_bad),
        cmocka_unit_test(ordinary_rows_stay_rows),
        cmocka_unit_test(a_bare_object_among_messages_is_bad),
        cmocka_unit_test(the_placeholder_is_absent_in_every_spelling),
        cmocka_unit_test(a_schema_gives_types_and_meanings),
        cmocka_unit_test(many_schemas_are_told_apart),
        cmocka_unit_test(keys_name_the_key_and_null_deletes_by_it),
        cmocka_unit_test(one_table_is_picked_by_any_end_of_its_name),
        cmocka_unit_test(mongodb_documents_are_rows),
        cmocka_unit_test(a_stated_position_is_that_of_the_messages),
        cmocka_unit_test(positions_compare_as_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
