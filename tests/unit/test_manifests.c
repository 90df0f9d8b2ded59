#include "support.h"

#include <unistd.h>

#include "batch/row.h"
#include "iceberg/manifest.h"
#include "iceberg/metadata_private.h"
#include "iceberg/snapshot.h"
#include "store/local.h"

static varve_error err;
static vv_arena arena;
static vv_store *store;
static vv_metadata *metadata;

static int set_up(void **state) {
    int result = make_folder(state);
    vv_field schema = {0};
    int32_t last_id = 0;
    assert_ok(vv_schema_parse("id BIGINT, name VARCHAR, price DECIMAL(9,2), real DOUBLE, at "
                              "TIMESTAMPTZ, flag BOOLEAN",
                              &arena, &schema, &err));
    vv_field_assign_ids(&schema, &last_id);
    store = vv_store_local();
    metadata = vv_metadata_new(*state);
    vv_metadata_set_schema(metadata, &schema, NULL, 0);
    return result;
}

static int tear_down(void **state) {
    vv_metadata_close(metadata);
    vv_store_close(store);
    vv_arena_clear(&arena);
    return remove_folder(state);
}

static vv_file file_named(vv_content content, int number) {
    return (vv_file){content, vv_arena_printf(&arena, "/data/%04d", number), 10 + number, 1000};
}

static varve_status commit(vv_file *added, size_t added_count, const char *const *removed,
                           size_t removed_count) {
    vv_snapshot_plan plan = {vv_snapshot_new_id(metadata),
                             "overwrite",
                             {added, added_count},
                             removed,
                             removed_count,
                             &(vv_property){"own", "value"},
                             1};
    vv_paths written = {0};
    varve_status status = vv_snapshot_add(store, metadata, &plan, &written, &err);
    for (size_t i = 0; i < written.count; i++) {
        assert_int_equal(access(written.items[i], F_OK), 0);
        free(written.items[i]);
    }
    free(written.items);
    return status;
}

static varve_status read_files(bool with_stats, vv_files *out) {
    return vv_snapshot_files(store, metadata, vv_metadata_current(metadata), with_stats, &arena,
                             out, &err);
}

static vv_files live_files(void) {
    vv_files files = {0};
    assert_ok(read_files(true, &files));
    return files;
}

static vv_manifests current_manifests(void) {
    VV_AUTO(vv_manifests) list = {0};
    assert_ok(vv_manifest_list_read(store, vv_metadata_current(metadata), &arena, &list, &err));
    return (vv_manifests){vv_arena_copy(&arena, list.items, list.count * sizeof(vv_manifest)),
                          list.count};
}

static int64_t stated(const char *name) {
    const char *text = vv_snapshot_summary(vv_metadata_current(metadata), name);
    return text ? strtoll(text, NULL, 10) : -1;
}

static void snapshots_need_no_files(void **state) {
    (void)state;
    assert_ok(commit(NULL, 0, NULL, 0));
    assert_int_equal(live_files().count, 0);
    assert_int_equal(stated("total-records"), 0);
    assert_string_equal(vv_snapshot_summary(vv_metadata_current(metadata), "own"), "value");
    assert_ok(commit((vv_file[]){file_named(VV_DATA, 1)}, 1, NULL, 0));
    const char *manifest = current_manifests().items[0].path;
    assert_ok(commit(NULL, 0, NULL, 0));
    assert_int_equal(current_manifests().count, 1);
    assert_string_equal(current_manifests().items[0].path, manifest);
    assert_int_equal(live_files().items[0].sequence, 2);
    assert_int_equal(stated("total-records"), 11);
    assert_int_equal(stated("added-records"), -1);
}

static void only_manifests_that_lose_a_file_are_rewritten(void **state) {
    (void)state;
    vv_file files[] = {file_named(VV_DATA, 1), file_named(VV_DATA, 2)};
    assert_ok(commit(&files[0], 1, NULL, 0));
    const char *untouched = current_manifests().items[0].path;
    assert_ok(commit(&files[1], 1, NULL, 0));
    assert_fails(commit(NULL, 0, (const char *[]){"/data/none"}, 1), VARVE_EUSAGE, "/data/none");
    assert_int_equal(vv_metadata_current(metadata)->sequence, 2);
    assert_ok(commit(NULL, 0, (const char *[]){files[1].path, files[1].path}, 2));
    assert_int_equal(stated("deleted-records"), 12);
    assert_int_equal(current_manifests().items[0].files[VV_DELETED], 1);
    assert_string_equal(current_manifests().items[1].path, untouched);
    assert_ok(commit(NULL, 0, NULL, 0));
    assert_int_equal(current_manifests().count, 1);
}

static void statistics_survive_a_rewrite(void **state) {
    (void)state;
    const vv_column_stats stats[] = {{2, -1, 5, 0, -1, {"", 0}, {NULL, 0}},
                                     {VV_DELETE_PATH_ID, 7, -1, -1, 3, {"a\0b", 3}, {"z", 1}}};
    vv_file files[] = {file_named(VV_DATA, 1), file_named(VV_DATA, 2)};
    files[0].stats = stats;
    files[0].stats_count = 2;
    assert_ok(commit(files, 2, NULL, 0));
    assert_ok(commit(NULL, 0, &files[1].path, 1));
    vv_files read = live_files();
    assert_int_equal(read.items[0].stats_count, 2);
    for (size_t i = 0; i < 2; i++) {
        const vv_column_stats *a = &read.items[0].stats[i];
        const vv_column_stats *b = &stats[i];
        assert_true(a->field_id == b->field_id && a->bytes == b->bytes && a->values == b->values &&
                    a->nulls == b->nulls && a->nans == b->nans);
        assert_true(a->lower.data && vv_str_equal(a->lower, b->lower));
        assert_true(!a->upper.data == !b->upper.data && vv_str_equal(a->upper, b->upper));
    }
    assert_ok(read_files(false, &read));
    assert_int_equal(read.items[0].stats_count, 0);
}

static void add_spec(void) {
    static const char *const transforms[] = {"bucket[4]", "identity", "truncate[5]",
                                             "identity",  "day",      "identity"};
    json_t *fields = json_array();
    for (int i = 0; i < (int)VV_COUNT(transforms); i++)
        vv_doc_push(fields, json_pack("{s:i,s:i,s:o,s:s}", "source-id", i + 1, "field-id", 1000 + i,
                                      "name", json_sprintf("%d é", i), "transform", transforms[i]));
    vv_doc_push(vv_doc_array(metadata->doc, "partition-specs"),
                json_pack("{s:i,s:o}", "spec-id", 1, "fields", fields));
}

static vv_str partition_of(int number, const char *name, double real) {
    VV_AUTO(vv_buf) row = {0};
    vv_buf_varint(&row, 1000);
    vv_put_exact64(&row, abs(number) % 4, 0);
    if (name) {
        vv_buf_varint(&row, 1001);
        vv_put_bytes(&row, VV_TAG_STRING, vv_str_of(name));
    }
    vv_buf_varint(&row, 1002);
    vv_put_exact64(&row, number, 1);
    vv_buf_varint(&row, 1003);
    vv_put_double(&row, real);
    vv_buf_varint(&row, 1004);
    vv_put_date(&row, number);
    vv_buf_varint(&row, 1005);
    vv_buf_byte(&row, number < 0 ? VV_TAG_TRUE : VV_TAG_FALSE);
    return vv_str_copy(&arena, vv_buf_str(&row));
}

static void partitions_and_their_ranges_are_carried(void **state) {
    (void)state;
    const vv_str rows[] = {partition_of(13, "é", 0.0), partition_of(-13, NULL, NAN),
                           partition_of(2, "", -0.0)};
    vv_file files[VV_COUNT(rows)];
    add_spec();
    for (size_t i = 0; i < VV_COUNT(rows); i++) {
        files[i] = file_named(VV_DATA, (int)i);
        files[i].spec_id = 1;
        files[i].partition = rows[i];
    }
    assert_ok(commit(files, VV_COUNT(files), NULL, 0));
    assert_ok(commit(NULL, 0, NULL, 0));
    for (size_t i = 0; i < VV_COUNT(rows); i++)
        assert_true(vv_str_equal(live_files().items[i].partition, rows[i]));
    const vv_partition_range expected[] = {
        {false, 0, {"\1\0\0\0", 4}, {"\2\0\0\0", 4}},
        {true, 0, {"", 0}, {"é", 2}},
        {false, 0, {"\xff\x7e", 2}, {"\x00\x82", 2}},
        {false, 1, {"\0\0\0\0\0\0\0\x80", 8}, {"\0\0\0\0\0\0\0\0", 8}},
        {false, 0, {"\xf3\xff\xff\xff", 4}, {"\x0d\0\0\0", 4}},
        {false, 0, {"\0", 1}, {"\1", 1}},
    };
    const vv_partition_range *ranges = current_manifests().items[0].ranges;
    for (size_t i = 0; i < VV_COUNT(expected); i++) {
        assert_int_equal(ranges[i].has_null, expected[i].has_null);
        assert_int_equal(ranges[i].has_nan, expected[i].has_nan);
        assert_true(ranges[i].lower.data && vv_str_equal(ranges[i].lower, expected[i].lower));
        assert_true(vv_str_equal(ranges[i].upper, expected[i].upper));
    }
    files[0].spec_id = 2;
    assert_fails(commit(files, 1, NULL, 0), VARVE_ECORRUPT, "no partition spec 2");
}

static void assert_matches(const vv_file *model, size_t count) {
    vv_files files = live_files();
    int64_t rows[2] = {0};
    assert_int_equal(files.count, count);
    for (size_t i = 0; i < count; i++) {
        const vv_file *file = &files.items[i];
        assert_string_equal(file->path, model[i].path);
        assert_true(file->sequence == model[i].sequence && file->content == model[i].content &&
                    file->rows == model[i].rows && file->spec_id == model[i].spec_id);
        assert_true(vv_str_equal(file->partition, model[i].partition));
        rows[file->content] += file->rows;
    }
    assert_int_equal(stated("total-records"), rows[VV_DATA]);
    assert_int_equal(stated("total-position-deletes"), rows[VV_POSITION_DELETES]);
    assert_int_equal(stated("total-data-files") + stated("total-delete-files"), count);
    assert_int_equal(stated("total-files-size"), 1000 * count);
}

static void random_commits_match_a_model(void **state) {
    (void)state;
    enum { COMMITS = 90, MOST_ADDED = 4, GROUPS = 4, MOST_IN_A_GROUP = 9 };
    vv_file *model = VV_NEW(&arena, vv_file, COMMITS * MOST_ADDED);
    size_t count = 0;
    uint64_t seed = 3;
    add_spec();
    for (int sequence = 1, number = 0; sequence <= COMMITS; sequence++) {
        const char *removed = NULL;
        if (count && next_random(&seed) % 3 == 0) {
            size_t victim = next_random(&seed) % count--;
            removed = model[victim].path;
            memmove(&model[victim], &model[victim + 1], (count - victim) * sizeof *model);
        }
        size_t added = next_random(&seed) % (MOST_ADDED + 1);
        for (vv_file *file = model + count; file < model + count + added; file++) {
            *file = file_named((vv_content)(next_random(&seed) % 2), number++);
            file->sequence = sequence;
            file->spec_id = (int32_t)(next_random(&seed) % 2);
            if (file->spec_id)
                file->partition = partition_of(number - 50, file->path, number);
        }
        assert_ok(commit(model + count, added, &removed, removed != NULL));
        count += added;
        assert_matches(model, count);
        assert_in_range(current_manifests().count, 0, GROUPS * MOST_IN_A_GROUP);
    }
}

static void a_manifest_ends_near_its_target_size(void **state) {
    (void)state;
    enum { ENTRIES = 20000 };
    vv_entry *entries = VV_NEW(&arena, vv_entry, ENTRIES);
    for (int i = 0; i < ENTRIES; i++)
        entries[i] = (vv_entry){VV_ADDED, 1, .file = file_named(VV_DATA, i)};
    vv_spec spec = {0};
    vv_manifest manifest = {0};
    vv_str body = {0};
    assert_ok(vv_spec_load(metadata, 0, &arena, &spec, &err));
    size_t taken =
        vv_manifest_encode(metadata, &spec, entries, ENTRIES, 20 * VV_KB, &arena, &manifest, &body);
    assert_in_range(taken, 1, ENTRIES - 1);
    assert_int_equal(manifest.files[VV_ADDED], taken);
    assert_in_range(body.len, 20 * VV_KB, 40 * VV_KB);
}

static void what_other_engines_say_of_a_file_is_kept(void **state) {
    const vv_entry_extras extras = {
        "ORC", {"key", 3}, {(int64_t[]){4, 900}, 2}, {(int64_t[]){2}, 1}, true, 0, "/data/target"};
    vv_entry entry = {VV_EXISTING, 77, -1, file_named(VV_EQUALITY_DELETES, 1), extras};
    vv_manifest manifest = {vv_arena_printf(&arena, "%s/m.avro", (char *)*state), .deletes = true,
                            .sequence = 9};
    vv_spec spec = {0};
    vv_str body = {0};
    VV_AUTO(vv_entries) read = {0};
    entry.file.sequence = 5;
    assert_ok(vv_spec_load(metadata, 0, &arena, &spec, &err));
    (void)vv_manifest_encode(metadata, &spec, &entry, 1, VV_MB, &arena, &manifest, &body);
    assert_int_equal(manifest.min_sequence, 5);
    assert_ok(store->ops->create(store, manifest.path, body, &err));
    assert_ok(vv_manifest_read(store, metadata, &manifest, true, &arena, &read, &err));
    entry = read.items[0];
    assert_true(entry.snapshot_id == 77 && entry.file.sequence == 5 && entry.file_sequence == -1);
    assert_string_equal(entry.extras.format, "ORC");
    assert_string_equal(entry.extras.referenced_data_file, "/data/target");
    assert_true(vv_str_is(entry.extras.key_metadata, "key") && entry.extras.sorted);
    assert_true(entry.extras.split_offsets.count == 2 &&
                entry.extras.split_offsets.items[1] == 900);
    assert_true(entry.extras.equality_ids.count == 1 && entry.extras.equality_ids.items[0] == 2);

    manifest.files[VV_ADDED]++;
    assert_fails(vv_manifest_read(store, metadata, &manifest, true, &arena, &read, &err),
                 VARVE_ECORRUPT, "should have 2");
    manifest.deletes = false;
    assert_fails(vv_manifest_read(store, metadata, &manifest, true, &arena, &read, &err),
                 VARVE_ECORRUPT, "content");
}

static void a_uuid_column_takes_no_data_files(void **state) {
    (void)state;
    json_t *schema = json_pack("{s:i,s:[{s:i,s:s,s:b,s:s}]}", "schema-id", 1, "fields", "id", 1,
                               "name", "token", "required", false, "type", "uuid");
    vv_doc_push(vv_doc_array(metadata->doc, "schemas"), schema);
    vv_doc_set(metadata->doc, "current-schema-id", json_integer(1));
    assert_ok(vv_metadata_learn_schema(metadata, schema, &err));
    assert_fails(commit((vv_file[]){file_named(VV_DATA, 1)}, 1, NULL, 0), VARVE_EUSAGE, "token");
    assert_null(vv_metadata_current(metadata));
}

static void a_cut_or_lost_file_is_damage(void **state) {
    (void)state;
    assert_ok(commit((vv_file[]){file_named(VV_DATA, 1)}, 1, NULL, 0));
    const char *paths[] = {current_manifests().items[0].path,
                           vv_metadata_current(metadata)->manifest_list};
    for (size_t i = 0; i < VV_COUNT(paths); i++) {
        VV_AUTO(vv_buf) whole = {0};
        vv_files files = {0};
        assert_ok(vv_store_read_all(store, paths[i], &whole, &err));
        for (size_t len = whole.len; len-- > whole.len - 400;) {
            assert_int_equal(truncate(paths[i], (off_t)len), 0);
            assert_fails(read_files(false, &files), VARVE_ECORRUPT, paths[i]);
        }
        assert_int_equal(unlink(paths[i]), 0);
        assert_fails(read_files(false, &files), VARVE_ECORRUPT, paths[i]);
    }
}

#define table_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        table_test(snapshots_need_no_files),
        table_test(only_manifests_that_lose_a_file_are_rewritten),
        table_test(statistics_survive_a_rewrite),
        table_test(partitions_and_their_ranges_are_carried),
        table_test(random_commits_match_a_model),
        table_test(a_manifest_ends_near_its_target_size),
        table_test(what_other_engines_say_of_a_file_is_kept),
        table_test(a_uuid_column_takes_no_data_files),
        table_test(a_cut_or_lost_file_is_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
