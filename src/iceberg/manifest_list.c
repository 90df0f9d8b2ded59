#include "iceberg/manifest_list.h"

#include <inttypes.h>

enum {
    PATH = 500,
    LENGTH = 501,
    SPEC_ID = 502,
    SNAPSHOT_ID = 503,
    PARTITIONS = 507,
    PARTITION_ITEM = 508,
    CONTAINS_NULL = 509,
    LOWER_BOUND = 510,
    UPPER_BOUND = 511,
    SEQUENCE = 515,
    MIN_SEQUENCE = 516,
    CONTENT = 517,
    CONTAINS_NAN = 518,
    KEY_METADATA = 519,
};

/* In the order of the record's fields. */
static const struct {
    vv_entry_status status;
    int32_t files_id, rows_id;
    const char *files_name, *rows_name;
} tallies[] = {
    {VV_ADDED, 504, 512, "added_files_count", "added_rows_count"},
    {VV_EXISTING, 505, 513, "existing_files_count", "existing_rows_count"},
    {VV_DELETED, 506, 514, "deleted_files_count", "deleted_rows_count"},
};

varve_status vv_read_named_file(vv_store *store, const char *path, vv_buf *out, varve_error *err) {
    varve_status status = vv_store_read_all(store, path, out, err);
    if (status == VARVE_ENOTFOUND)
        return vv_wrap(err, VARVE_ECORRUPT, "the table has lost a file");
    return status;
}

static void get_ranges(vv_getter *get, const vv_avro_datum *record, vv_manifest *manifest) {
    const vv_avro_datum *list = vv_get(get, record, PARTITIONS, VV_AVRO_ARRAY);
    if (!list)
        return;
    vv_partition_range *ranges = VV_NEW(get->arena, vv_partition_range, list->count);
    for (size_t i = 0; i < list->count; i++) {
        const vv_avro_datum *item = &list->items[i];
        const vv_avro_datum *has_null = vv_get(get, item, CONTAINS_NULL, VV_AVRO_BOOLEAN);
        const vv_avro_datum *has_nan = vv_get(get, item, CONTAINS_NAN, VV_AVRO_BOOLEAN);
        if (!has_null)
            vv_get_fail(get, CONTAINS_NULL, "is missing");
        ranges[i].has_null = has_null && has_null->integer;
        ranges[i].has_nan = has_nan ? (int)has_nan->integer : -1;
        ranges[i].lower = vv_get_bytes(get, item, LOWER_BOUND);
        ranges[i].upper = vv_get_bytes(get, item, UPPER_BOUND);
    }
    manifest->ranges = ranges;
    manifest->range_count = list->count;
}

static vv_manifest get_manifest(vv_getter *get, const vv_avro_datum *record) {
    vv_manifest manifest = {.counted = true};
    manifest.path = vv_get_text(get, record, PATH, true);
    manifest.bytes = vv_get_count(get, record, LENGTH, INT64_MAX);
    manifest.spec_id = (int32_t)vv_get_count(get, record, SPEC_ID, INT32_MAX);
    manifest.deletes =
        vv_get(get, record, CONTENT, VV_AVRO_LONG) && vv_get_count(get, record, CONTENT, 1);
    manifest.snapshot_id = vv_get_long_or(get, record, SNAPSHOT_ID, 0);
    manifest.sequence = vv_get_long_or(get, record, SEQUENCE, 0);
    manifest.min_sequence = vv_get_long_or(get, record, MIN_SEQUENCE, 0);
    manifest.key_metadata = vv_get_bytes(get, record, KEY_METADATA);
    for (size_t i = 0; i < VV_COUNT(tallies); i++) {
        int64_t files = vv_get_long_or(get, record, tallies[i].files_id, -1);
        int64_t rows = vv_get_long_or(get, record, tallies[i].rows_id, -1);
        manifest.counted = manifest.counted && files >= 0 && files <= INT32_MAX && rows >= 0;
        manifest.files[tallies[i].status] = manifest.counted ? files : 0;
        manifest.rows[tallies[i].status] = manifest.counted ? rows : 0;
    }
    get_ranges(get, record, &manifest);
    return manifest;
}

/* No one records the length of a list, and Avro cannot tell one that was cut between blocks from a
 * whole one. Ours state their count; without that, a list cut after its header would be a table
 * that had silently lost every row. */
#define COUNT_KEY "varve.manifest-count"

static varve_status check_whole(const vv_avro_reader *reader, const vv_snapshot *snapshot,
                                size_t count, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    vv_str stated = vv_avro_reader_header(reader, COUNT_KEY);
    const char *files = vv_snapshot_summary(snapshot, "total-data-files");
    if (stated.data ? vv_str_is(stated, vv_arena_printf(&arena, "%zu", count))
                    : count || !files || strcmp(files, "0") == 0)
        return VARVE_OK;
    return vv_fail(err, VARVE_ECORRUPT, "it is cut off after %zu manifests", count);
}

static varve_status decode(vv_str file, const vv_snapshot *snapshot, vv_avro_schemas *known,
                           vv_arena *arena, vv_manifests *out, varve_error *err) {
    VV_AUTO(vv_avro_reader) reader = {0};
    vv_getter get = {arena, err, VARVE_OK};
    VV_CHECK(vv_avro_reader_open_with(&reader, file, known, err));
    for (size_t count = 0;; count++) {
        const vv_avro_datum *record = NULL;
        VV_CHECK(vv_avro_reader_next(&reader, &record, err));
        if (!record)
            return check_whole(&reader, snapshot, count, err);
        VV_PUSH(*out, get_manifest(&get, record));
        VV_TRY(get.status, err, "entry %zu", count + 1);
    }
}

varve_status vv_manifest_list_read(vv_store *store, const vv_snapshot *snapshot, vv_arena *arena,
                                   vv_manifests *out, varve_error *err) {
    return vv_manifest_list_read_with(store, snapshot, NULL, arena, out, err);
}

varve_status vv_manifest_list_read_with(vv_store *store, const vv_snapshot *snapshot,
                                        vv_avro_schemas *known, vv_arena *arena, vv_manifests *out,
                                        varve_error *err) {
    VV_AUTO(vv_buf) file = {0};
    VV_CHECK(vv_read_named_file(store, snapshot->manifest_list, &file, err));
    VV_TRY(decode(vv_buf_str(&file), snapshot, known, arena, out, err), err, "manifest list %s",
           snapshot->manifest_list);
    return VARVE_OK;
}

static json_t *layout(void) {
    json_t *range = vv_layout_record("r508");
    vv_layout_required(range, CONTAINS_NULL, "contains_null", json_string("boolean"));
    vv_layout_optional(range, CONTAINS_NAN, "contains_nan", json_string("boolean"));
    vv_layout_optional(range, LOWER_BOUND, "lower_bound", json_string("bytes"));
    vv_layout_optional(range, UPPER_BOUND, "upper_bound", json_string("bytes"));

    json_t *record = vv_layout_record("manifest_file");
    vv_layout_required(record, PATH, "manifest_path", json_string("string"));
    vv_layout_required(record, LENGTH, "manifest_length", json_string("long"));
    vv_layout_required(record, SPEC_ID, "partition_spec_id", json_string("int"));
    vv_layout_required(record, CONTENT, "content", json_string("int"));
    vv_layout_required(record, SEQUENCE, "sequence_number", json_string("long"));
    vv_layout_required(record, MIN_SEQUENCE, "min_sequence_number", json_string("long"));
    vv_layout_required(record, SNAPSHOT_ID, "added_snapshot_id", json_string("long"));
    for (size_t i = 0; i < VV_COUNT(tallies); i++)
        vv_layout_required(record, tallies[i].files_id, tallies[i].files_name, json_string("int"));
    for (size_t i = 0; i < VV_COUNT(tallies); i++)
        vv_layout_required(record, tallies[i].rows_id, tallies[i].rows_name, json_string("long"));
    vv_layout_optional(record, PARTITIONS, "partitions", vv_layout_list(PARTITION_ITEM, range));
    vv_layout_optional(record, KEY_METADATA, "key_metadata", json_string("bytes"));
    return record;
}

static void put_ranges(vv_buf *out, const vv_manifest *manifest) {
    if (!vv_avro_put_present(out, manifest->ranges != NULL))
        return;
    vv_avro_put_long(out, (int64_t)manifest->range_count);
    for (size_t i = 0; i < manifest->range_count; i++) {
        const vv_partition_range *range = &manifest->ranges[i];
        vv_buf_byte(out, range->has_null);
        if (vv_avro_put_present(out, range->has_nan >= 0))
            vv_buf_byte(out, range->has_nan);
        vv_put_optional_bytes(out, range->lower);
        vv_put_optional_bytes(out, range->upper);
    }
    vv_avro_put_end(out, manifest->range_count);
}

static void put_manifest(vv_buf *out, const vv_manifest *manifest) {
    vv_avro_put_bytes(out, vv_str_of(manifest->path));
    vv_avro_put_long(out, manifest->bytes);
    vv_avro_put_long(out, manifest->spec_id);
    vv_avro_put_long(out, manifest->deletes);
    vv_avro_put_long(out, manifest->sequence);
    vv_avro_put_long(out, manifest->min_sequence);
    vv_avro_put_long(out, manifest->snapshot_id);
    for (size_t i = 0; i < VV_COUNT(tallies); i++)
        vv_avro_put_long(out, manifest->files[tallies[i].status]);
    for (size_t i = 0; i < VV_COUNT(tallies); i++)
        vv_avro_put_long(out, manifest->rows[tallies[i].status]);
    put_ranges(out, manifest);
    vv_put_optional_bytes(out, manifest->key_metadata);
}

vv_str vv_manifest_list_encode(const vv_snapshot *snapshot, const vv_manifests *manifests,
                               vv_arena *arena) {
    const vv_avro_header_entry header[] = {
        {"snapshot-id", vv_arena_printf(arena, "%" PRId64, snapshot->id)},
        {"parent-snapshot-id",
         snapshot->parent_id ? vv_arena_printf(arena, "%" PRId64, snapshot->parent_id) : "null"},
        {"sequence-number", vv_arena_printf(arena, "%" PRId64, snapshot->sequence)},
        {"format-version", "2"},
        {COUNT_KEY, vv_arena_printf(arena, "%zu", manifests->count)},
    };
    VV_AUTO(vv_avro_writer) writer = {0};
    vv_layout_start(&writer, layout(), header, VV_COUNT(header));
    for (size_t i = 0; i < manifests->count; i++) {
        put_manifest(&writer.block, &manifests->items[i]);
        vv_avro_writer_added(&writer);
    }
    return vv_str_copy(arena, vv_avro_writer_flush(&writer));
}
