/* Whatever the getters read without a check is checked here. */
#include <inttypes.h>

#include "iceberg/metadata_private.h"
#include "util/text.h"

static varve_status check_strings(json_t *object, varve_error *err) {
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach(object, name, value) {
        if (!json_is_string(value))
            return vv_fail(err, VARVE_ECORRUPT, "%s is not a string", vv_show_name(name).text);
    }
    return VARVE_OK;
}

varve_status vv_metadata_learn_schema(vv_metadata *metadata, json_t *doc, varve_error *err) {
    vv_stored_schema *schema = VV_NEW(&metadata->arena, vv_stored_schema, 1);
    VV_CHECK(vv_schema_decode(doc, &metadata->arena, schema, err));
    if (vv_metadata_stored_schema(metadata, schema->id))
        return vv_fail(err, VARVE_ECORRUPT, "two have the id %d", schema->id);
    if (schema->last_field_id > vv_metadata_last_column_id(metadata))
        return vv_fail(err, VARVE_ECORRUPT, "field %d is past \"last-column-id\"",
                       schema->last_field_id);
    VV_PUSH(metadata->schemas, schema);
    return VARVE_OK;
}

/* A snapshot from before an upgrade to v2 may have no summary, and may then have done anything. */
static varve_status decode_summary(vv_arena *arena, const json_t *doc, vv_snapshot *snapshot,
                                   varve_error *err) {
    json_t *summary = NULL;
    VV_CHECK(vv_doc_optional(doc, "summary", JSON_OBJECT, &summary, err));
    VV_CHECK(check_strings(summary, err));
    vv_property *items = VV_NEW(arena, vv_property, json_object_size(summary) + 1);
    snapshot->summary = items;
    if (!json_object_get(summary, "operation"))
        items[snapshot->summary_count++] = (vv_property){"operation", "overwrite"};
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach(summary, name, value) {
        items[snapshot->summary_count++] = (vv_property){name, json_string_value(value)};
    }
    return VARVE_OK;
}

static varve_status decode_snapshot(vv_metadata *metadata, json_t *doc, vv_snapshot *out,
                                    varve_error *err) {
    json_int_t id = 0;
    json_int_t timestamp = 0;
    json_t *parent = NULL;
    json_t *sequence = NULL;
    json_t *schema_id = NULL;
    VV_CHECK(vv_doc_unpack(doc, err, "{s:I,s:I,s:s}", "snapshot-id", &id, "timestamp-ms",
                           &timestamp, "manifest-list", &out->manifest_list));
    VV_CHECK(vv_doc_optional(doc, "parent-snapshot-id", JSON_INTEGER, &parent, err));
    VV_CHECK(vv_doc_optional(doc, "sequence-number", JSON_INTEGER, &sequence, err));
    VV_CHECK(vv_doc_optional(doc, "schema-id", JSON_INTEGER, &schema_id, err));
    out->id = id;
    out->timestamp_ms = timestamp;
    out->parent_id = json_integer_value(parent) == -1 ? 0 : json_integer_value(parent);
    out->sequence = json_integer_value(sequence);
    out->schema_id = vv_metadata_schema_id(metadata);
    if (schema_id)
        VV_CHECK(vv_doc_id(doc, "schema-id", &out->schema_id, err));
    if (!vv_metadata_stored_schema(metadata, out->schema_id))
        return vv_fail(err, VARVE_ECORRUPT, "there is no schema %d", out->schema_id);
    if (out->sequence < 0 || out->sequence >= vv_metadata_next_sequence(metadata))
        return vv_fail(err, VARVE_ECORRUPT, "%" PRId64 " is not within \"last-sequence-number\"",
                       out->sequence);
    return decode_summary(&metadata->arena, doc, out, err);
}

varve_status vv_metadata_learn_snapshot(vv_metadata *metadata, json_t *doc, varve_error *err) {
    vv_snapshot snapshot = {0};
    VV_CHECK(decode_snapshot(metadata, doc, &snapshot, err));
    if (metadata->snapshot_count == metadata->snapshot_capacity) {
        metadata->snapshot_capacity = metadata->snapshot_count * 2 + 8;
        vv_snapshot *grown = VV_NEW(&metadata->arena, vv_snapshot, metadata->snapshot_capacity);
        for (size_t i = 0; i < metadata->snapshot_count; i++)
            grown[i] = metadata->snapshots[i];
        metadata->snapshots = grown;
    }
    metadata->snapshots[metadata->snapshot_count++] = snapshot;
    return VARVE_OK;
}

static varve_status check_spec(vv_metadata *metadata, json_t *doc, varve_error *err) {
    (void)metadata;
    int32_t id = 0;
    const json_t *fields = json_object_get(doc, "fields");
    VV_CHECK(vv_doc_id(doc, "spec-id", &id, err));
    if (!json_is_array(fields))
        return vv_fail(err, VARVE_ECORRUPT, "spec %d has no list of fields", id);
    return VARVE_OK;
}

static varve_status check_log_entry(vv_metadata *metadata, json_t *doc, varve_error *err) {
    (void)metadata;
    json_int_t number = 0;
    return vv_doc_unpack(doc, err, "{s:I,s:I}", "timestamp-ms", &number, "snapshot-id", &number);
}

typedef varve_status (*item_fn)(vv_metadata *metadata, json_t *doc, varve_error *err);

static varve_status each_item(vv_metadata *metadata, const char *key, item_fn visit,
                              varve_error *err) {
    json_t *items = NULL;
    VV_CHECK(vv_doc_optional(metadata->doc, key, JSON_ARRAY, &items, err));
    for (size_t i = 0; i < json_array_size(items); i++)
        VV_TRY(visit(metadata, json_array_get(items, i), err), err, "item %zu of \"%s\"", i + 1,
               key);
    return VARVE_OK;
}

static varve_status check_head(json_t *doc, varve_error *err) {
    json_int_t version = 0;
    json_int_t sequence = 0;
    json_int_t updated = 0;
    const char *text = NULL;
    int32_t id = 0;
    json_t *member = NULL;
    VV_CHECK(vv_doc_unpack(doc, err, "{s:I}", "format-version", &version));
    if (version != 2)
        return vv_fail(err, VARVE_ECORRUPT,
                       "the table has Iceberg format version %lld, and Varve knows only version 2",
                       version);
    VV_CHECK(vv_doc_unpack(doc, err, "{s:s,s:s,s:I,s:I,s:[]}", "table-uuid", &text, "location",
                           &text, "last-sequence-number", &sequence, "last-updated-ms", &updated,
                           "partition-specs"));
    if (sequence < 0 || sequence > INT64_MAX / 2 || updated < 0 || updated > INT64_MAX / 2)
        return vv_fail(err, VARVE_ECORRUPT,
                       "\"last-sequence-number\" or \"last-updated-ms\" is out of range");
    VV_CHECK(vv_doc_id(doc, "last-column-id", &id, err));
    VV_CHECK(vv_doc_id(doc, "current-schema-id", &id, err));
    VV_CHECK(vv_doc_optional(doc, "metadata-log", JSON_ARRAY, &member, err));
    VV_CHECK(vv_doc_optional(doc, "properties", JSON_OBJECT, &member, err));
    VV_TRY(check_strings(member, err), err, "properties");
    return VARVE_OK;
}

/* A current snapshot that cannot be found must not read as an empty table. */
static varve_status check_current(const vv_metadata *metadata, varve_error *err) {
    json_t *named = NULL;
    json_t *refs = NULL;
    json_t *branch = NULL;
    VV_CHECK(vv_doc_optional(metadata->doc, "current-snapshot-id", JSON_INTEGER, &named, err));
    VV_CHECK(vv_doc_optional(metadata->doc, "refs", JSON_OBJECT, &refs, err));
    VV_CHECK(vv_doc_optional(refs, "main", JSON_OBJECT, &branch, err));
    int64_t id = named ? json_integer_value(named) : -1;
    if (id != -1 && !vv_metadata_current(metadata))
        return vv_fail(err, VARVE_ECORRUPT, "the current snapshot, %" PRId64 ", is missing", id);
    if (branch && vv_doc_integer(branch, "snapshot-id") != id)
        return vv_fail(err, VARVE_ECORRUPT, "the main branch is not at the current snapshot");
    return VARVE_OK;
}

static int compare_age(const void *left, const void *right) {
    const vv_snapshot *a = left;
    const vv_snapshot *b = right;
    if (a->sequence != b->sequence)
        return a->sequence < b->sequence ? -1 : 1;
    return (a->timestamp_ms > b->timestamp_ms) - (a->timestamp_ms < b->timestamp_ms);
}

static varve_status decode(vv_metadata *metadata, varve_error *err) {
    VV_CHECK(check_head(metadata->doc, err));
    VV_CHECK(each_item(metadata, "schemas", vv_metadata_learn_schema, err));
    if (!vv_metadata_current_schema(metadata))
        return vv_fail(err, VARVE_ECORRUPT, "the current schema is missing");
    VV_CHECK(each_item(metadata, "partition-specs", check_spec, err));
    VV_CHECK(each_item(metadata, "snapshots", vv_metadata_learn_snapshot, err));
    VV_CHECK(each_item(metadata, "snapshot-log", check_log_entry, err));
    if (metadata->snapshots)
        qsort(metadata->snapshots, metadata->snapshot_count, sizeof(vv_snapshot), compare_age);
    return check_current(metadata, err);
}

varve_status vv_metadata_parse(vv_str json, vv_metadata **out, varve_error *err) {
    *out = NULL;
    json_error_t problem;
    json_t *doc =
        json_loadb(json.data, json.len, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
    if (!doc)
        return vv_fail(err, VARVE_ECORRUPT, "broken JSON at line %d, column %d: %s", problem.line,
                       problem.column, problem.text);
    VV_OWNED(vv_metadata) metadata = vv_alloc(1, sizeof *metadata);
    metadata->doc = doc;
    metadata->retired = vv_doc_pack("[]");
    VV_CHECK(decode(metadata, err));
    *out = metadata;
    metadata = NULL;
    return VARVE_OK;
}
