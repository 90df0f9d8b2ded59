#include "iceberg/metadata_private.h"
#include "util/system.h"

enum {
    NO_PARTITION_FIELD = 999, /* partition field ids start at 1000 */
    DEFAULT_LOGGED_VERSIONS = 100,
};

/* What we encode ourselves always decodes. */
static void must(varve_status status) {
    if (status)
        abort();
}

void vv_metadata_retire(vv_metadata *metadata, json_t *value) {
    if (value)
        vv_doc_push(metadata->retired, json_incref(value));
}

vv_metadata *vv_metadata_new(const char *location) {
    vv_metadata *metadata = vv_alloc(1, sizeof *metadata);
    json_t *schema = vv_doc_pack("{s:s,s:[],s:i}", "type", "struct", "fields", "schema-id", 0);
    json_t *doc = metadata->doc = vv_doc_pack("{s:i}", "format-version", 2);
    metadata->retired = vv_doc_pack("[]");
    vv_doc_set(doc, "table-uuid", vv_doc_string(vv_uuid_new().text));
    vv_doc_set(doc, "location", vv_doc_string(location));
    vv_doc_set(doc, "last-sequence-number", json_integer(0));
    vv_doc_set(doc, "last-updated-ms", json_integer(vv_now_ms()));
    vv_doc_set(doc, "last-column-id", json_integer(0));
    vv_doc_set(doc, "current-schema-id", json_integer(0));
    vv_doc_set(doc, "schemas", vv_doc_pack("[o]", schema));
    vv_doc_set(doc, "default-spec-id", json_integer(0));
    vv_doc_set(doc, "partition-specs", vv_doc_pack("[{s:i,s:[]}]", "spec-id", 0, "fields"));
    vv_doc_set(doc, "last-partition-id", json_integer(NO_PARTITION_FIELD));
    vv_doc_set(doc, "default-sort-order-id", json_integer(0));
    vv_doc_set(doc, "sort-orders", vv_doc_pack("[{s:i,s:[]}]", "order-id", 0, "fields"));
    vv_doc_set(doc, "properties", json_object());
    vv_doc_set(doc, "current-snapshot-id", json_integer(-1));
    vv_doc_set(doc, "refs", json_object());
    vv_doc_set(doc, "snapshots", json_array());
    vv_doc_set(doc, "snapshot-log", json_array());
    vv_doc_set(doc, "metadata-log", json_array());
    must(vv_metadata_learn_schema(metadata, schema, NULL));
    return metadata;
}

void vv_metadata_serialise(const vv_metadata *metadata, vv_buf *out) {
    vv_doc_write(metadata->doc, out);
}

void vv_metadata_close(vv_metadata *metadata) {
    if (!metadata)
        return;
    json_decref(metadata->doc);
    json_decref(metadata->retired);
    vv_arena_clear(&metadata->arena);
    free(metadata->schemas.items);
    free(metadata);
}

const char *vv_metadata_location(const vv_metadata *metadata) {
    return json_string_value(json_object_get(metadata->doc, "location"));
}

void vv_metadata_set_location(vv_metadata *metadata, const char *location) {
    vv_metadata_retire(metadata, json_object_get(metadata->doc, "location"));
    vv_doc_set(metadata->doc, "location", vv_doc_string(location));
}

const char *vv_metadata_property(const vv_metadata *metadata, const char *name) {
    return json_string_value(json_object_get(json_object_get(metadata->doc, "properties"), name));
}

void vv_metadata_set_property(vv_metadata *metadata, const char *name, const char *value) {
    json_t *properties = vv_doc_object(metadata->doc, "properties");
    json_auto_t *key = vv_doc_string(name);
    vv_metadata_retire(metadata, json_object_get(properties, json_string_value(key)));
    if (value)
        vv_doc_set(properties, json_string_value(key), vv_doc_string(value));
    else
        (void)json_object_del(properties, json_string_value(key));
}

const vv_stored_schema *vv_metadata_stored_schema(const vv_metadata *metadata, int32_t schema_id) {
    for (size_t i = metadata->schemas.count; i--;) {
        if (metadata->schemas.items[i]->id == schema_id)
            return metadata->schemas.items[i];
    }
    return NULL;
}

const vv_field *vv_metadata_schema(const vv_metadata *metadata, int32_t schema_id) {
    const vv_stored_schema *schema = vv_metadata_stored_schema(metadata, schema_id);
    return schema ? &schema->root : NULL;
}

int32_t vv_metadata_schema_id(const vv_metadata *metadata) {
    return (int32_t)vv_doc_integer(metadata->doc, "current-schema-id");
}

int32_t vv_metadata_spec_id(const vv_metadata *metadata) {
    return (int32_t)vv_doc_integer(metadata->doc, "default-spec-id");
}

int32_t vv_metadata_last_column_id(const vv_metadata *metadata) {
    return (int32_t)vv_doc_integer(metadata->doc, "last-column-id");
}

static int32_t greatest_id(const vv_field *parent, int32_t so_far) {
    for (size_t i = 0; i < parent->count; i++)
        so_far = greatest_id(&parent->children[i], VV_MAX(so_far, parent->children[i].id));
    return so_far;
}

/* The empty schema of a new table gives way to the first real one. */
static void drop_placeholder_schema(vv_metadata *metadata) {
    if (metadata->snapshot_count || metadata->schemas.count != 1 ||
        metadata->schemas.items[0]->root.count)
        return;
    (void)json_array_clear(vv_doc_array(metadata->doc, "schemas"));
    metadata->schemas.count = 0;
}

static int32_t next_schema_id(const vv_metadata *metadata) {
    int32_t id = 0;
    for (size_t i = 0; i < metadata->schemas.count; i++)
        id = VV_MAX(id, metadata->schemas.items[i]->id);
    while (vv_metadata_stored_schema(metadata, id))
        id = id == INT32_MAX ? 0 : id + 1;
    return id;
}

void vv_metadata_set_schema(vv_metadata *metadata, const vv_field *schema, const int32_t *key_ids,
                            size_t key_count) {
    const vv_stored_schema *current = vv_metadata_current_schema(metadata);
    json_auto_t *doc = vv_schema_encode(schema, key_ids, key_count, current->doc);
    if (vv_schema_docs_equal(doc, current->doc))
        return;
    drop_placeholder_schema(metadata);
    int32_t id = next_schema_id(metadata);
    vv_doc_set(doc, "schema-id", json_integer(id));
    vv_doc_push(vv_doc_array(metadata->doc, "schemas"), json_incref(doc));
    vv_doc_set(metadata->doc, "current-schema-id", json_integer(id));
    vv_doc_set(metadata->doc, "last-column-id",
               json_integer(greatest_id(schema, vv_metadata_last_column_id(metadata))));
    must(vv_metadata_learn_schema(metadata, doc, NULL));
}

const vv_snapshot *vv_metadata_snapshots(const vv_metadata *metadata, size_t *count) {
    *count = metadata->snapshot_count;
    return metadata->snapshots;
}

const vv_snapshot *vv_metadata_current(const vv_metadata *metadata) {
    const json_t *id = json_object_get(metadata->doc, "current-snapshot-id");
    return json_is_integer(id) ? vv_metadata_snapshot(metadata, json_integer_value(id)) : NULL;
}

const vv_snapshot *vv_metadata_snapshot(const vv_metadata *metadata, int64_t id) {
    for (size_t i = metadata->snapshot_count; i--;) {
        if (metadata->snapshots[i].id == id)
            return &metadata->snapshots[i];
    }
    return NULL;
}

const char *vv_snapshot_summary(const vv_snapshot *snapshot, const char *name) {
    for (size_t i = 0; i < snapshot->summary_count; i++) {
        if (strcmp(snapshot->summary[i].name, name) == 0)
            return snapshot->summary[i].value;
    }
    return NULL;
}

int64_t vv_snapshot_count(const vv_snapshot *snapshot, const char *name, int64_t absent) {
    enum { MAX_DIGITS = 18 };
    const char *text = vv_snapshot_summary(snapshot, name);
    size_t digits = text ? strspn(text, "0123456789") : 0;
    return digits && digits <= MAX_DIGITS && !text[digits] ? strtoll(text, NULL, 10) : absent;
}

int64_t vv_metadata_updated_ms(const vv_metadata *metadata) {
    return vv_doc_integer(metadata->doc, "last-updated-ms");
}

/* Other engines refuse logs that run backwards, so time here never does, whatever the clock says.
 */
static int64_t stamp(vv_metadata *metadata, int64_t step_ms) {
    int64_t earliest = vv_metadata_updated_ms(metadata) + step_ms;
    int64_t now = vv_now_ms();
    vv_doc_set(metadata->doc, "last-updated-ms", json_integer(VV_MAX(now, earliest)));
    return vv_metadata_updated_ms(metadata);
}

int64_t vv_metadata_next_sequence(const vv_metadata *metadata) {
    return vv_doc_integer(metadata->doc, "last-sequence-number") + 1;
}

int64_t vv_metadata_move_to(vv_metadata *metadata, int64_t id) {
    /* No two entries of the log share a time, so that each can be found by it. */
    json_int_t time_ms = stamp(metadata, vv_metadata_current(metadata) ? 1 : 0);
    vv_doc_push(vv_doc_array(metadata->doc, "snapshot-log"),
                vv_doc_pack("{s:I,s:I}", "timestamp-ms", time_ms, "snapshot-id", (json_int_t)id));
    vv_doc_set(metadata->doc, "current-snapshot-id", json_integer(id));
    json_t *branch = vv_doc_object(vv_doc_object(metadata->doc, "refs"), "main");
    vv_doc_set(branch, "snapshot-id", json_integer(id));
    vv_doc_set(branch, "type", json_string("branch"));
    return time_ms;
}

void vv_metadata_add_snapshot(vv_metadata *metadata, int64_t id, const char *manifest_list,
                              json_t *summary) {
    const vv_snapshot *parent = vv_metadata_current(metadata);
    json_int_t sequence = vv_metadata_next_sequence(metadata);
    json_int_t time_ms = vv_metadata_move_to(metadata, id);
    json_int_t spec_id = vv_metadata_spec_id(metadata);
    if (spec_id)
        vv_doc_set(summary, VV_SPEC_SUMMARY, json_sprintf("%lld", spec_id));
    json_t *doc =
        vv_doc_pack("{s:I,s:I,s:I,s:O,s:o,s:i}", "sequence-number", sequence, "snapshot-id",
                    (json_int_t)id, "timestamp-ms", time_ms, "summary", summary, "manifest-list",
                    vv_doc_string(manifest_list), "schema-id", vv_metadata_schema_id(metadata));
    if (parent)
        vv_doc_set(doc, "parent-snapshot-id", json_integer(parent->id));
    vv_doc_push(vv_doc_array(metadata->doc, "snapshots"), doc);
    vv_doc_set(metadata->doc, "last-sequence-number", json_integer(sequence));
    must(vv_metadata_learn_snapshot(metadata, doc, NULL));
}

static size_t logged_versions(const vv_metadata *metadata) {
    const char *text = vv_metadata_property(metadata, "write.metadata.previous-versions-max");
    long long limit = text ? strtoll(text, NULL, 10) : DEFAULT_LOGGED_VERSIONS;
    return (size_t)VV_MAX(limit, 1);
}

void vv_metadata_follow(vv_metadata *metadata, const char *previous_path, int64_t previous_ms) {
    (void)stamp(metadata, 0);
    if (!previous_path)
        return;
    json_t *log = vv_doc_array(metadata->doc, "metadata-log");
    json_auto_t *entry = vv_doc_pack("{s:I,s:o}", "timestamp-ms", (json_int_t)previous_ms,
                                     "metadata-file", vv_doc_string(previous_path));
    /* A swap that is tried again has logged it already. */
    if (!json_equal(entry, json_array_get(log, json_array_size(log) - 1)))
        vv_doc_push(log, json_incref(entry));
    while (json_array_size(log) > logged_versions(metadata))
        (void)json_array_remove(log, 0);
}
