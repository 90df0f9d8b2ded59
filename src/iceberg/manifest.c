#include "iceberg/manifest.h"

#include <inttypes.h>

#include "iceberg/metadata_private.h"
#include "iceberg/stats.h"

enum {
    STATUS = 0,
    SNAPSHOT_ID = 1,
    DATA_FILE = 2,
    SEQUENCE = 3,
    FILE_SEQUENCE = 4,
    PATH = 100,
    FORMAT = 101,
    PARTITION = 102,
    RECORD_COUNT = 103,
    FILE_SIZE = 104,
    KEY_METADATA = 131,
    SPLIT_OFFSETS = 132,
    SPLIT_OFFSET = 133,
    CONTENT = 134,
    EQUALITY_IDS = 135,
    EQUALITY_ID = 136,
    SORT_ORDER_ID = 140,
    REFERENCED_DATA_FILE = 143,
};

/* Far beyond any real file, and low enough that the sums over a table cannot overflow. */
#define MAX_PER_FILE ((int64_t)1 << 44)

static vv_longs get_longs(vv_getter *get, const vv_avro_datum *record, int32_t id) {
    const vv_avro_datum *list = vv_get(get, record, id, VV_AVRO_ARRAY);
    if (!list)
        return (vv_longs){0};
    int64_t *items = VV_NEW(get->arena, int64_t, list->count);
    for (size_t i = 0; i < list->count; i++) {
        vv_avro_kind kind = list->items[i].type->kind;
        if (kind != VV_AVRO_INT && kind != VV_AVRO_LONG)
            vv_get_fail(get, id, "is not a list of numbers");
        items[i] = list->items[i].integer;
    }
    return (vv_longs){items, list->count};
}

static void get_extras(vv_getter *get, const vv_avro_datum *record, vv_entry_extras *extras) {
    extras->format = vv_get_text(get, record, FORMAT, true);
    extras->key_metadata = vv_get_bytes(get, record, KEY_METADATA);
    extras->split_offsets = get_longs(get, record, SPLIT_OFFSETS);
    extras->equality_ids = get_longs(get, record, EQUALITY_IDS);
    extras->sorted = vv_get(get, record, SORT_ORDER_ID, VV_AVRO_LONG) != NULL;
    extras->sort_order_id = (int32_t)vv_get_long_or(get, record, SORT_ORDER_ID, 0);
    extras->referenced_data_file = vv_get_text(get, record, REFERENCED_DATA_FILE, false);
}

static void get_file(vv_getter *get, const vv_avro_datum *record, const vv_spec *spec,
                     vv_file *file) {
    if (vv_get(get, record, CONTENT, VV_AVRO_LONG))
        file->content = (vv_content)vv_get_count(get, record, CONTENT, VV_EQUALITY_DELETES);
    file->path = vv_get_text(get, record, PATH, true);
    file->rows = vv_get_count(get, record, RECORD_COUNT, MAX_PER_FILE);
    file->bytes = vv_get_count(get, record, FILE_SIZE, MAX_PER_FILE);
    file->spec_id = spec->id;
    file->partition = vv_partition_decode(spec, vv_avro_get(record, PARTITION), get);
    vv_stats_decode(get, record, file);
}

/* Only added files inherit sequence numbers, and those from before an upgrade to v2, which have 0.
 */
static vv_entry get_entry(vv_getter *get, const vv_avro_datum *record, const vv_manifest *manifest,
                          const vv_spec *spec) {
    vv_entry entry = {.status = (vv_entry_status)vv_get_count(get, record, STATUS, VV_DELETED)};
    if (entry.status == VV_DELETED)
        return entry;
    int64_t inherited = entry.status == VV_ADDED || !manifest->sequence ? manifest->sequence : -1;
    entry.snapshot_id = vv_get_long_or(get, record, SNAPSHOT_ID, manifest->snapshot_id);
    entry.file_sequence = vv_get_long_or(get, record, FILE_SEQUENCE, inherited);
    entry.file.sequence = vv_get_long_or(get, record, SEQUENCE, inherited);
    if (entry.file.sequence < 0)
        vv_get_fail(get, SEQUENCE, "is missing or out of range");
    const vv_avro_datum *file = vv_avro_get(record, DATA_FILE);
    get_file(get, file, spec, &entry.file);
    get_extras(get, file, &entry.extras);
    if ((entry.file.content != VV_DATA) != manifest->deletes)
        vv_get_fail(get, CONTENT, "is not the manifest's content");
    return entry;
}

static varve_status decode(vv_str file, const vv_metadata *metadata, const vv_manifest *manifest,
                           bool with_stats, vv_avro_schemas *known, vv_getter *get,
                           vv_entries *out) {
    varve_error *err = get->err;
    VV_AUTO(vv_avro_reader) reader = {0};
    vv_spec spec = {0};
    if (file.len != (uint64_t)manifest->bytes)
        return vv_fail(err, VARVE_ECORRUPT, "it has %zu bytes, and should have %" PRId64, file.len,
                       manifest->bytes);
    VV_CHECK(vv_spec_load(metadata, manifest->spec_id, get->arena, &spec, err));
    VV_CHECK(vv_avro_reader_open_with(&reader, file, known, err));
    const vv_avro_member *data_file = vv_avro_field_by_id(reader.schema.root, DATA_FILE);
    if (data_file && !with_stats)
        vv_stats_skip(data_file->type);
    int64_t live = 0;
    for (size_t number = 1;; number++) {
        const vv_avro_datum *record = NULL;
        VV_CHECK(vv_avro_reader_next(&reader, &record, err));
        if (!record)
            break;
        vv_entry entry = get_entry(get, record, manifest, &spec);
        VV_TRY(get->status, err, "entry %zu", number);
        if (entry.status == VV_DELETED)
            continue;
        VV_PUSH(*out, entry);
        live++;
    }
    if (manifest->counted && live != vv_manifest_live_files(manifest))
        return vv_fail(err, VARVE_ECORRUPT,
                       "it has %" PRId64 " live files, and should have %" PRId64, live,
                       vv_manifest_live_files(manifest));
    return VARVE_OK;
}

varve_status vv_manifest_read(vv_store *store, const vv_metadata *metadata,
                              const vv_manifest *manifest, bool with_stats, vv_arena *arena,
                              vv_entries *out, varve_error *err) {
    return vv_manifest_read_with(store, metadata, manifest, with_stats, NULL, arena, out, err);
}

varve_status vv_manifest_read_with(vv_store *store, const vv_metadata *metadata,
                                   const vv_manifest *manifest, bool with_stats,
                                   vv_avro_schemas *known, vv_arena *arena, vv_entries *out,
                                   varve_error *err) {
    VV_AUTO(vv_buf) file = {0};
    vv_getter get = {arena, err, VARVE_OK};
    VV_CHECK(vv_read_named_file(store, manifest->path, &file, err));
    VV_TRY(decode(vv_buf_str(&file), metadata, manifest, with_stats, known, &get, out), err,
           "manifest %s", manifest->path);
    return VARVE_OK;
}

static json_t *layout(const vv_spec *spec) {
    json_t *file = vv_layout_record("r2");
    vv_layout_required(file, CONTENT, "content", json_string("int"));
    vv_layout_required(file, PATH, "file_path", json_string("string"));
    vv_layout_required(file, FORMAT, "file_format", json_string("string"));
    vv_layout_required(file, PARTITION, "partition", vv_partition_layout(spec));
    vv_layout_required(file, RECORD_COUNT, "record_count", json_string("long"));
    vv_layout_required(file, FILE_SIZE, "file_size_in_bytes", json_string("long"));
    vv_stats_layout(file);
    vv_layout_optional(file, KEY_METADATA, "key_metadata", json_string("bytes"));
    vv_layout_optional(file, SPLIT_OFFSETS, "split_offsets",
                       vv_layout_list(SPLIT_OFFSET, json_string("long")));
    vv_layout_optional(file, EQUALITY_IDS, "equality_ids",
                       vv_layout_list(EQUALITY_ID, json_string("int")));
    vv_layout_optional(file, SORT_ORDER_ID, "sort_order_id", json_string("int"));
    vv_layout_optional(file, REFERENCED_DATA_FILE, "referenced_data_file", json_string("string"));

    json_t *entry = vv_layout_record("manifest_entry");
    vv_layout_required(entry, STATUS, "status", json_string("int"));
    vv_layout_optional(entry, SNAPSHOT_ID, "snapshot_id", json_string("long"));
    vv_layout_optional(entry, SEQUENCE, "sequence_number", json_string("long"));
    vv_layout_optional(entry, FILE_SEQUENCE, "file_sequence_number", json_string("long"));
    vv_layout_required(entry, DATA_FILE, "data_file", file);
    return entry;
}

static void put_optional_long(vv_buf *out, bool present, int64_t value) {
    if (vv_avro_put_present(out, present))
        vv_avro_put_long(out, value);
}

static void put_longs(vv_buf *out, vv_longs list) {
    if (!vv_avro_put_present(out, list.items != NULL))
        return;
    vv_avro_put_long(out, (int64_t)list.count);
    for (size_t i = 0; i < list.count; i++)
        vv_avro_put_long(out, list.items[i]);
    vv_avro_put_end(out, list.count);
}

static void put_entry(vv_buf *out, const vv_spec *spec, const vv_entry *entry) {
    const vv_file *file = &entry->file;
    const vv_entry_extras *extras = &entry->extras;
    bool inherits = entry->status == VV_ADDED;
    vv_avro_put_long(out, entry->status);
    put_optional_long(out, true, entry->snapshot_id);
    put_optional_long(out, !inherits, file->sequence);
    put_optional_long(out, !inherits && entry->file_sequence >= 0, entry->file_sequence);
    vv_avro_put_long(out, file->content);
    vv_avro_put_bytes(out, vv_str_of(file->path));
    vv_avro_put_bytes(out, vv_str_of(extras->format ? extras->format : "PARQUET"));
    vv_partition_encode(spec, file->partition, out);
    vv_avro_put_long(out, file->rows);
    vv_avro_put_long(out, file->bytes);
    vv_stats_encode(file, out);
    vv_put_optional_bytes(out, extras->key_metadata);
    put_longs(out, extras->split_offsets);
    put_longs(out, extras->equality_ids);
    put_optional_long(out, extras->sorted, extras->sort_order_id);
    if (vv_avro_put_present(out, extras->referenced_data_file != NULL))
        vv_avro_put_bytes(out, vv_str_of(extras->referenced_data_file));
}

static void start(vv_avro_writer *writer, const vv_metadata *metadata, const vv_spec *spec,
                  bool deletes) {
    VV_AUTO(vv_arena) arena = {0};
    const vv_stored_schema *schema = vv_metadata_current_schema(metadata);
    const vv_avro_header_entry header[] = {
        {"schema", vv_doc_text(schema->doc, &arena)},
        {"schema-id", vv_arena_printf(&arena, "%d", schema->id)},
        {"partition-spec", vv_doc_text(spec->doc, &arena)},
        {"partition-spec-id", vv_arena_printf(&arena, "%d", spec->id)},
        {"format-version", "2"},
        {"content", deletes ? "deletes" : "data"},
    };
    vv_layout_start(writer, layout(spec), header, VV_COUNT(header));
}

static void describe(vv_manifest *manifest, const vv_spec *spec, const vv_entry *entries,
                     size_t count, vv_arena *arena) {
    vv_str *partitions = VV_NEW(arena, vv_str, count);
    manifest->spec_id = spec->id;
    manifest->counted = true;
    manifest->min_sequence = manifest->sequence;
    for (size_t i = 0; i < count; i++) {
        const vv_entry *entry = &entries[i];
        manifest->files[entry->status]++;
        manifest->rows[entry->status] += entry->file.rows;
        if (entry->status == VV_EXISTING)
            manifest->min_sequence = VV_MIN(manifest->min_sequence, entry->file.sequence);
        partitions[i] = entry->file.partition;
    }
    manifest->ranges = vv_partition_ranges(spec, partitions, count, arena);
    manifest->range_count = spec->count;
}

size_t vv_manifest_encode(const vv_metadata *metadata, const vv_spec *spec, const vv_entry *entries,
                          size_t count, size_t target_bytes, vv_arena *arena, vv_manifest *manifest,
                          vv_str *body) {
    VV_AUTO(vv_avro_writer) writer = {0};
    size_t taken = 0;
    start(&writer, metadata, spec, manifest->deletes);
    do {
        put_entry(&writer.block, spec, &entries[taken++]);
        vv_avro_writer_added(&writer);
    } while (taken < count && writer.file.len < target_bytes);
    *body = vv_str_copy(arena, vv_avro_writer_flush(&writer));
    manifest->bytes = (int64_t)body->len;
    describe(manifest, spec, entries, taken, arena);
    return taken;
}
