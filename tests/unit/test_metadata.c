#include "support.h"

#include "iceberg/metadata_private.h"

static varve_error err;

/* As another engine might leave it, with single quotes for double ones. */
static const char foreign[] =
    "{'format-version':2,'table-uuid':'u','location':'/t','last-sequence-number':2,"
    "'last-updated-ms':4102444800000,'last-column-id':9,'current-schema-id':3,'novel':{'a':[1.5]},"
    "'schemas':[{'type':'struct','schema-id':3,'fields':["
    "{'id':1,'name':'id','required':true,'type':'uuid','doc':'the key'},"
    "{'id':2,'name':'price','required':false,'type':'decimal(9,2)'},"
    "{'id':3,'name':'tags','required':false,'type':{'type':'map','key-id':4,'key':'string',"
    "'value-id':5,'value':'fixed[3]','value-required':false}}]}],"
    "'partition-specs':[{'spec-id':0,'fields':[]}],'properties':{'owner':'ann'},"
    "'current-snapshot-id':11,'refs':{'main':{'snapshot-id':11,'type':'branch',"
    "'min-snapshots-to-keep':5},'audit':{'snapshot-id':22,'type':'tag'}},'snapshots':["
    "{'snapshot-id':22,'parent-snapshot-id':11,'sequence-number':2,'timestamp-ms':200,"
    "'manifest-list':'/b','summary':{'operation':'append'},'schema-id':3},"
    "{'snapshot-id':11,'timestamp-ms':100,'manifest-list':'/a'}],'snapshot-log':["
    "{'snapshot-id':11,'timestamp-ms':100},{'snapshot-id':22,'timestamp-ms':200},"
    "{'snapshot-id':11,'timestamp-ms':300}]}";

static const char *with_double_quotes(vv_arena *arena, const char *text) {
    char *copy = vv_arena_strdup(arena, text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static varve_status parse_edited(const char *from, const char *to, vv_metadata **out) {
    VV_AUTO(vv_arena) arena = {0};
    const char *at = strstr(foreign, from);
    assert_non_null(at);
    const char *text =
        vv_arena_printf(&arena, "%.*s%s%s", (int)(at - foreign), foreign, to, at + strlen(from));
    return vv_metadata_parse(vv_str_of(with_double_quotes(&arena, text)), out, &err);
}

static vv_metadata *parse_foreign(void) {
    vv_metadata *metadata = NULL;
    assert_ok(parse_edited("", "", &metadata));
    return metadata;
}

static bool says(const vv_metadata *metadata, const char *fragment) {
    VV_AUTO(vv_arena) arena = {0};
    VV_AUTO(vv_buf) json = {0};
    vv_metadata_serialise(metadata, &json);
    return strstr(vv_buf_cstr(&json), with_double_quotes(&arena, fragment)) != NULL;
}

static vv_metadata *reparse(const vv_metadata *metadata) {
    VV_AUTO(vv_buf) json = {0};
    vv_metadata *copy = NULL;
    vv_metadata_serialise(metadata, &json);
    assert_ok(vv_metadata_parse(vv_buf_str(&json), &copy, &err));
    return copy;
}

static void add_snapshot(vv_metadata *metadata, int64_t id) {
    json_auto_t *summary = json_pack("{s:s}", "operation", "append");
    vv_metadata_add_snapshot(metadata, id, "/list", summary);
}

static void every_type_round_trips(void **state) {
    (void)state;
    VV_AUTO(vv_arena) arena = {0};
    vv_field schema = {0};
    int32_t last_id = 0;
    assert_ok(vv_schema_parse("a BOOLEAN, b INTEGER, c BIGINT, d FLOAT, e DOUBLE, f DECIMAL(38,6), "
                              "g DATE, h TIME, i TIMESTAMP, j TIMESTAMPTZ, k VARCHAR, l BLOB, "
                              "\"é \"\"m\" STRUCT(x BIGINT[], y MAP(VARCHAR, STRUCT(z DATE)))",
                              &arena, &schema, &err));
    vv_field_assign_ids(&schema, &last_id);
    VV_OWNED(vv_metadata) made = vv_metadata_new("/t");
    vv_metadata_set_schema(made, &schema, NULL, 0);
    VV_OWNED(vv_metadata) read = reparse(made);
    assert_int_equal(vv_metadata_schema_id(read), 0);
    assert_int_equal(vv_metadata_last_column_id(read), last_id);
    const vv_field *stored = vv_metadata_schema(read, 0);
    assert_true(vv_field_same_type(stored, &schema));
    for (int32_t id = 1; id <= last_id; id++)
        assert_string_equal(vv_field_by_id(stored, id)->name, vv_field_by_id(&schema, id)->name);
    assert_null(vv_metadata_current(read));
    assert_null(vv_metadata_schema(read, 1));
}

static void only_required_keys_identify(void **state) {
    (void)state;
    vv_field columns[] = {{"a", 1, VV_LONG, .required = true}, {"b", 2, VV_STRING}};
    vv_field schema = {.kind = VV_STRUCT, .count = 2, .children = columns};
    VV_OWNED(vv_metadata) metadata = vv_metadata_new("/t");
    vv_metadata_set_schema(metadata, &schema, (int32_t[]){1, 2}, 2);
    assert_false(says(metadata, "identifier"));
    columns[1].required = true;
    vv_metadata_set_schema(metadata, &schema, (int32_t[]){1, 2}, 2);
    assert_true(says(metadata, "'identifier-field-ids':[1,2]"));
    vv_metadata_set_schema(metadata, &schema, (int32_t[]){2, 1}, 2);
    assert_int_equal(vv_metadata_schema_id(metadata), 1);
}

static void what_others_wrote_is_kept(void **state) {
    (void)state;
    VV_AUTO(vv_arena) arena = {0};
    VV_OWNED(vv_metadata) metadata = parse_foreign();
    vv_field schema = vv_field_copy(&arena, vv_metadata_schema(metadata, 3));
    assert_int_equal(schema.children[0].kind, VV_STRING);
    assert_int_equal(vv_field_by_id(&schema, 5)->kind, VV_BINARY);
    vv_metadata_set_schema(metadata, &schema, NULL, 0);
    assert_int_equal(vv_metadata_schema_id(metadata), 3);

    schema.children[0].name = "key";
    schema.children[1].precision = 12;
    vv_metadata_set_schema(metadata, &schema, NULL, 0);
    add_snapshot(metadata, 33);
    VV_OWNED(vv_metadata) read = reparse(metadata);
    assert_int_equal(vv_metadata_current(read)->schema_id, 4);
    assert_int_equal(vv_metadata_last_column_id(read), 9);
    assert_true(says(read, "'name':'key','required':true,'type':'uuid','doc':'the key'"));
    assert_true(says(read,
                     "'decimal(12, 2)'},{'id':3,'name':'tags','required':false,'type':{"
                     "'type':'map','key-id':4,'key':'string','value-id':5,'value':'fixed[3]'"));
    assert_true(says(read, "'novel':{'a':[1.5]}"));
    assert_true(says(read, "'main':{'snapshot-id':33,'type':'branch','min-snapshots-to-keep':5},"
                           "'audit':{'snapshot-id':22"));
}

static void time_follows_the_log_through_a_rollback(void **state) {
    (void)state;
    VV_OWNED(vv_metadata) metadata = parse_foreign();
    size_t count = 0;
    const vv_snapshot *all = vv_metadata_snapshots(metadata, &count);
    assert_true(count == 2 && all[0].id == 11 && all[1].parent_id == 11);
    assert_string_equal(vv_snapshot_summary(&all[0], "operation"), "overwrite");
    assert_null(vv_metadata_snapshot_at(metadata, 99));
    assert_int_equal(vv_metadata_snapshot_at(metadata, 199)->id, 11);
    assert_int_equal(vv_metadata_snapshot_at(metadata, 200)->id, 22);
    assert_int_equal(vv_metadata_snapshot_at(metadata, 300)->id, 11);

    add_snapshot(metadata, 33);
    const vv_snapshot *added = vv_metadata_current(metadata);
    assert_true(added->parent_id == 11 && added->sequence == 3);
    assert_true(added->timestamp_ms > 4102444800000); /* though the clock is behind */
}

static void what_is_lent_outlives_changes(void **state) {
    (void)state;
    VV_OWNED(vv_metadata) metadata = parse_foreign();
    const char *owner = vv_metadata_property(metadata, "owner");
    const char *location = vv_metadata_location(metadata);
    const vv_snapshot *first = vv_metadata_current(metadata);
    vv_metadata_set_property(metadata, "owner", NULL);
    vv_metadata_set_property(metadata, "raw", "a\xffz");
    vv_metadata_set_location(metadata, "/moved");
    for (int64_t id = 100; id < 140; id++)
        add_snapshot(metadata, id);
    assert_string_equal(owner, "ann");
    assert_string_equal(location, "/t");
    assert_string_equal(first->manifest_list, "/a");
    assert_null(vv_metadata_property(metadata, "owner"));
    assert_string_equal(vv_metadata_property(metadata, "raw"), "a\xef\xbf\xbdz");
}

static void the_log_of_versions_is_bounded(void **state) {
    (void)state;
    VV_OWNED(vv_metadata) metadata = vv_metadata_new("/t");
    vv_metadata_set_property(metadata, "write.metadata.previous-versions-max", "2");
    vv_metadata_follow(metadata, "/v1", 1);
    vv_metadata_follow(metadata, "/v2", 2);
    vv_metadata_follow(metadata, "/v3", 3);
    vv_metadata_follow(metadata, "/v3", 3);
    assert_true(says(metadata, "'metadata-log':[{'timestamp-ms':2,'metadata-file':'/v2'},"
                               "{'timestamp-ms':3,'metadata-file':'/v3'}]"));
}

static void damage_is_refused(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"300}]}", "300}]", "broken JSON"},
        {"'format-version':2", "'format-version':3", "version 3"},
        {"'location':'/t',", "", "location"},
        {"'current-schema-id':3", "'current-schema-id':4", "current schema"},
        {"'current-snapshot-id':11", "'current-snapshot-id':12", "12, is missing"},
        {"'current-snapshot-id':11", "'current-snapshot-id':'11'", "wrong type"},
        {"'current-snapshot-id':11,", "", "main branch"},
        {"'last-sequence-number':2", "'last-sequence-number':1", "last-sequence-number"},
        {"'last-column-id':9", "'last-column-id':4", "last-column-id"},
        {"'key-id':4", "'key-id':2", "two fields"},
        {"decimal(9,2)", "decimal(39,2)", "price"},
        {"'uuid'", "'variant'", "variant"},
        {"'ann'", "1", "owner"},
        {"'manifest-list':'/a'", "'manifests':[]", "manifest-list"},
        {"'append'},'schema-id':3", "'append'},'schema-id':1", "no schema 1"},
    };
    for (size_t i = 0; i < VV_COUNT(cases); i++) {
        vv_metadata *metadata = NULL;
        assert_fails(parse_edited(cases[i][0], cases[i][1], &metadata), VARVE_ECORRUPT,
                     cases[i][2]);
        assert_null(metadata);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_round_trips),
        cmocka_unit_test(only_required_keys_identify),
        cmocka_unit_test(what_others_wrote_is_kept),
        cmocka_unit_test(time_follows_the_log_through_a_rollback),
        cmocka_unit_test(what_is_lent_outlives_changes),
        cmocka_unit_test(the_log_of_versions_is_bounded),
        cmocka_unit_test(damage_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
