/* Maxwell, Canal, GoldenGate and DMS, and the envelopes that are columns of a row. */
#include "json_support.h"

#define MAXWELL(type, rest) "{'database':'d','table':'t','ts':2,'type':'" type "'," rest "}"
#define CANAL(type, rest)                                                                          \
    "{'database':'d','table':'t','es':3,'isDdl':false,'type':'" type "'," rest "}"
#define OGG(type, pos)                                                                             \
    "{'table':'S.T','op_ts':'1970-01-01 00:00:01.5','pos':'" pos "','op_type':'" type "'"
#define DMS(kind, operation)                                                                       \
    "'metadata':{'timestamp':'1970-01-01T00:00:00.004Z','record-type':'" kind                      \
    "','operation':'" operation "','schema-name':'s','table-name':'t'}}"

static void maxwell(void **state) {
    (void)state;
    assert_reads(
        FEED(),
        LINES(MAXWELL("bootstrap-start", "'data':{}"),
              MAXWELL("bootstrap-insert", "'data':{'a':1,'b':1},'primary_key_columns':['a','b']"),
              MAXWELL("update", "'data':{'a':1,'b':2},'old':{'b':1}"),
              MAXWELL("table-alter", "'sql':'ALTER TABLE t'"),
              MAXWELL("delete", "'data':{'a':1,'b':2}")),
        "2 + a=1 b=1 maxwell from d.t time 2000 key a,b\n"
        "3 + a=1 b=2 was a=1 b=1 maxwell from d.t time 2000\n"
        "5 - a=1 b=2 maxwell from d.t time 2000\n");
    assert_bad(FEED(), MAXWELL("merge", "'data':{}"), "unknown Maxwell operation 'merge'");
    assert_bad(FEED(.envelope = "maxwell"), "{'id':1}", "--envelope none");
}

static void canal(void **state) {
    (void)state;
    assert_reads(
        FEED(),
        LINES(CANAL("UPDATE",
                    "'pkNames':['id'],'data':[{'id':'2'},{'id':'4'}],'old':[{'id':'1'},{}]"),
              "{'table':'other','isDdl':true,'type':'ALTER','data':null}",
              CANAL("DELETE", "'pkNames':null,'data':[{'id':'2'}],'old':null"),
              "{'table':'t','isDdl':true,'type':'TRUNCATE','data':null}"),
        "1 + id='2' was id='1' canal from d.t time 3 key id\n"
        "1 + id='4' was id='4' canal from d.t time 3 key id\n"
        "3 - id='2' canal from d.t time 3\n"
        "4 T canal from t\n");
    assert_bad(FEED(), CANAL("UPSERT", "'data':[]"), "unknown Canal operation");
    assert_bad(FEED(), CANAL("INSERT", "'data':[{},1]"), "row 2 of 'data'");
    assert_bad(FEED(), CANAL("UPDATE", "'data':[{},{}],'old':[{}]"), "but 'old' has 1");
}

static void canal_types_its_strings(void **state) {
    (void)state;
    assert_reads_typed(
        CANAL("INSERT",
              "'mysqlType':{'a':'int(4) unsigned zerofill','b':'BIGINT(20) UNSIGNED',"
              "'c':'decimal(8, 3)','d':'datetime(3)','e':'varchar(4)',"
              "'f':'blob','g':'float','h':'decimal'},"
              "'data':[{'a':'0042','b':'0','c':'00.5','d':'2020-01-02 03:04:05','e':'007','f':'ÿa',"
              "'g':null,'h':'1.5'}]"),
        "1 + a:BIGINT=42 b:DECIMAL(20,0)=0 c:DECIMAL(8,3)=0.5 d:TIMESTAMP=2020-01-02 03:04:05 "
        "e:VARCHAR='007' f:BLOB=\\xff61 g:DOUBLE=null h=1.5 canal from d.t time 3\n");
}

static void write_raw(vv_buf *out, const vv_record *record, bool bad) {
    (void)bad;
    vv_buf_printf(out, "%.*s\n", (int)record->raw.len, record->raw.data);
}

static void each_canal_row_can_be_replayed_alone(void **state) {
    (void)state;
    VV_AUTO(transcript) t = {.write = write_raw};
    varve_error err;
    assert_ok(
        read_quoted(CANAL("UPDATE", "'data':[{'a':'2'},{'a':'4'}],'old':[{'a':'1'},{'a':'3'}]"),
                    FEED(), &t, &err));
    assert_reads(FEED(), vv_buf_cstr(&t.text),
                 "1 + a='2' was a='1' canal from d.t time 3\n"
                 "2 + a='4' was a='3' canal from d.t time 3\n");
}

static void goldengate(void **state) {
    (void)state;
    assert_reads(
        FEED(),
        LINES(OGG("I", "00000000000000000000255") ",'primary_keys':['ID'],'after':{'ID':1,'V':1}}",
              OGG("U", "256") ",'before':{'ID':1,'V':1},'after':{'ID':2}}",
              OGG("D", "257") ",'before':{'ID':2},'after':null}", OGG("D", "258") ",'ID':3}",
              OGG("T", "259") "}"),
        "1 + ID=1 V=1 ogg from S.T at 01ff time 1500 key ID\n"
        "2 + ID=2 V=1 was ID=1 V=1 ogg from S.T at 020100 time 1500\n"
        "3 - ID=2 ogg from S.T at 020101 time 1500\n"
        "4 - ID=3 ogg from S.T at 020102 time 1500\n"
        "5 T ogg from S.T at 020103 time 1500\n");
    assert_bad(FEED(), OGG("X", "1") ",'after':{}}", "unknown GoldenGate operation 'X'");
    assert_bad(FEED(), OGG("I", "x") ",'after':{}}", "not a place in a trail");
}

static void dms_json(void **state) {
    (void)state;
    assert_reads(FEED(),
                 LINES("{'control':{}," DMS("control", "create-table"),
                       "{'data':{'id':1,'BI_x':0}," DMS("data", "load"),
                       "{'data':{'id':2,'BI_id':1}," DMS("data", "update"),
                       "{'data':{'id':3},'before-image':{'id':2}," DMS("data", "update"),
                       "{'data':{'id':3}," DMS("data", "delete")),
                 "2 + id=1 BI_x=0 dms from s.t time 4\n"
                 "3 + id=2 was id=1 dms from s.t time 4\n"
                 "4 + id=3 was id=2 dms from s.t time 4\n"
                 "5 - id=3 dms from s.t time 4\n");
    assert_bad(FEED(), "{'data':{}," DMS("data", "merge"), "unknown DMS operation 'merge'");
}

static void dms_rows(void **state) {
    (void)state;
    VV_AUTO(transcript) t = {0};
    assert_transcript(&t, FEED(), "Op,id\nI,1\nU,1\nD,1\nX,1\n",
                      "2 + id=1 dms\n3 + id=1 dms\n4 - id=1 dms\n5 ! X,1\n");
    assert_holds(&t.remarks, "--envelope none");
    assert_reads(FEED(.envelope = "dms"), "op,id\nD,1\n", "2 - id=1 dms\n");
    assert_reads(FEED(.envelope = "dms"), "id,v\n1,D\n", "2 + id=1 v=D\n");
}

static void a_column_named_op_is_not_dms(void **state) {
    (void)state;
    static const char *const known[] = {"id", "Op"};
    assert_reads(FEED(), "op,id\nD,1\n", "2 + op=D id=1\n");
    assert_reads(FEED(), "id,Op\n1,D\n", "2 + id=1 Op=D\n");
    assert_reads(FEED(), "{'Op':'D','id':1}", "1 + Op='D' id=1\n");
    assert_reads(FEED(.known = known, .known_count = 2), "Op,id\nD,1\n", "2 + Op=D id=1\n");
    assert_reads(FEED(.envelope = "none"), "Op,id\nD,1\n", "2 + Op=D id=1\n");
    assert_reads((vv_decode_config){0}, "Op,id\nD,1\n", "2 + Op=D id=1\n");
}

static void flattened_debezium(void **state) {
    (void)state;
    static const char rows[] = "id,__op,__v,__lsn,__table,__source_ts_ms,__ts_ms,__deleted\n"
                               "1,r,a,,t,,9,false\n"
                               "1,u,__debezium_unavailable_value,7,t,5,9,false\n"
                               "1,d,,8,t,6,9,true\n"
                               "2,c,b,9,other,6,9,false\n"
                               "2,?,b,9,t,6,9,false\n";
    assert_reads(FEED(.source_table = "s.t"), rows,
                 "2 + id=1 __v=a debezium from t at start\n"
                 "3 + id=1 __v=absent debezium from t at 0107 time 5\n"
                 "4 - id=1 __v=null debezium from t at 0108 time 6\n"
                 "6 ! 2,?,b,9,t,6,9,false\n");
    assert_reads(FEED(),
                 "{'id':1,'__deleted':true}\n{'id':1,'__op':'r'}\n"
                 "{'id':1,'__op':'c','__source_file':'b.2','__source_pos':4}\n"
                 "{'id':1,'v':'__debezium_unavailable_value'}\n",
                 "1 - id=1 debezium\n2 + id=1 debezium\n3 + id=1 debezium at 01020104\n"
                 "4 + id=1 v=absent\n");
    assert_bad(FEED(), "{'id':1,'__deleted':'maybe'}", "not true or false");
    static const char *const known[] = {"__source_ts_ms"};
    assert_reads(FEED(.known = known, .known_count = 1), "{'id':1,'__source_ts_ms':5}",
                 "1 + id=1 __source_ts_ms=5 debezium time 5\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maxwell),
        cmocka_unit_test(canal),
        cmocka_unit_test(canal_types_its_strings),
        cmocka_unit_test(each_canal_row_can_be_replayed_alone),
        cmocka_unit_test(goldengate),
        cmocka_unit_test(dms_json),
        cmocka_unit_test(dms_rows),
        cmocka_unit_test(a_column_named_op_is_not_dms),
        cmocka_unit_test(flattened_debezium),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
