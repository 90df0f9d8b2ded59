#include "job/reading.h"
#include "table/rows.h"
#include "util/bits.h"

enum {
    LOCATION,
    SNAPSHOT_ID,
    COMMITTED_AT,
    SNAPSHOTS,
    ROWS,
    KEY,
    TABLE_COLUMNS,
    DATA_FILES,
    DATA_BYTES,
    DELETE_FILES,
    DELETE_BYTES,
    DELETED_SHARE,
    INDEX_BYTES,
    DEAD_LETTERS,
    COLUMNS,
};

static vv_field key_item = {"element", .kind = VV_STRING};
static vv_field column_parts[] = {{"name", .kind = VV_STRING}, {"type", .kind = VV_STRING}};
static vv_field column_item = {"element", .kind = VV_STRUCT, .count = 2, .children = column_parts};

static vv_field columns[COLUMNS] = {
    [LOCATION] = {"location", .kind = VV_STRING},
    [SNAPSHOT_ID] = {"snapshot_id", .kind = VV_LONG},
    [COMMITTED_AT] = {"committed_at", .kind = VV_TIMESTAMPTZ},
    [SNAPSHOTS] = {"snapshots", .kind = VV_LONG},
    [ROWS] = {"rows", .kind = VV_LONG},
    [KEY] = {"key", .kind = VV_LIST, .count = 1, .children = &key_item},
    [TABLE_COLUMNS] = {"columns", .kind = VV_LIST, .count = 1, .children = &column_item},
    [DATA_FILES] = {"data_files", .kind = VV_LONG},
    [DATA_BYTES] = {"data_bytes", .kind = VV_LONG},
    [DELETE_FILES] = {"delete_files", .kind = VV_LONG},
    [DELETE_BYTES] = {"delete_bytes", .kind = VV_LONG},
    [DELETED_SHARE] = {"deleted_share", .kind = VV_DOUBLE},
    [INDEX_BYTES] = {"index_bytes", .kind = VV_LONG},
    [DEAD_LETTERS] = {"dead_letters", .kind = VV_LONG},
};

static vv_value list_key(vv_names key, vv_arena *arena) {
    vv_value *items = VV_NEW(arena, vv_value, key.count);
    for (size_t i = 0; i < key.count; i++)
        items[i] = vv_text_value(arena, key.items[i]);
    return (vv_value){VV_V_LIST, .count = (uint32_t)key.count, .items = items};
}

static vv_value list_columns(const vv_field *schema, vv_arena *arena) {
    static const vv_str names[] = {{"name", 4}, {"type", 4}};
    vv_value *items = VV_NEW(arena, vv_value, schema->count);
    for (size_t i = 0; i < schema->count; i++) {
        vv_value *parts = VV_NEW(arena, vv_value, 2);
        parts[0] = vv_text_value(arena, schema->children[i].name);
        parts[1] = vv_text_value(arena, vv_type_name(arena, &schema->children[i]));
        items[i] = (vv_value){VV_V_STRUCT, .count = 2, .items = parts, .names = names};
    }
    return (vv_value){VV_V_LIST, .count = (uint32_t)schema->count, .items = items};
}

static void describe_metadata(const vv_table *table, vv_arena *arena, vv_value *row) {
    const vv_metadata *metadata = table->metadata;
    const vv_snapshot *current = vv_metadata_current(metadata);
    size_t snapshots = 0;
    vv_metadata_snapshots(metadata, &snapshots);
    row[LOCATION] = vv_text_value(arena, table->location);
    if (current) {
        row[SNAPSHOT_ID] = vv_count_value(current->id);
        row[COMMITTED_AT] = vv_time_value(current->timestamp_ms);
    }
    row[SNAPSHOTS] = vv_count_value(snapshots);
    row[KEY] = list_key(table->settings.key, arena);
    const vv_field *schema = vv_metadata_schema(metadata, vv_metadata_schema_id(metadata));
    if (schema)
        row[TABLE_COLUMNS] = list_columns(schema, arena);
}

static void describe_files(const vv_table *table, vv_value *row) {
    row[DATA_FILES] = vv_count_value(table->data_count);
    row[DELETE_FILES] = vv_count_value(table->deletes.count);
    row[DATA_BYTES] = row[DELETE_BYTES] = vv_count_value(0);
    for (size_t i = 0; i < table->data_count; i++)
        row[DATA_BYTES].exact += table->data[i].file.bytes;
    for (size_t i = 0; i < table->deletes.count; i++)
        row[DELETE_BYTES].exact += table->deletes.items[i].bytes;
}

static uint64_t stored_rows(const vv_table *table) {
    uint64_t stored = 0;
    for (size_t i = 0; i < table->data_count; i++)
        stored += (uint64_t)table->data[i].file.rows;
    return stored;
}

static void describe_rows(const vv_table *table, uint64_t live, vv_value *row) {
    uint64_t stored = stored_rows(table);
    row[ROWS] = vv_count_value(live);
    row[DELETED_SHARE] = (vv_value){
        VV_V_DOUBLE, .real = stored > live ? (double)(stored - live) / (double)stored : 0};
}

/* For a table without its state. The failure that led here is the one to report. */
static void count_rows(const vv_table *table, const varve_options *options, vv_value *row) {
    vv_db_config engine = vv_reading_engine(options);
    VV_OWNED(vv_db) db = vv_db_new(&engine);
    VV_AUTO(vv_pages) dead = {0};
    varve_error ignored;
    if (vv_table_dead_rows(table, db, &dead, &ignored))
        return;
    uint64_t live = stored_rows(table);
    for (size_t i = 0; i < vv_bits_words(table->row_numbers); i++)
        live -= (uint64_t)__builtin_popcountll(((const uint64_t *)dead.data)[i]);
    describe_rows(table, live, row);
}

static varve_status check_file(vv_store *store, const vv_file *file, varve_error *err) {
    VV_OWNED(vv_object) object = NULL;
    VV_CHECK(store->ops->open(store, file->path, &object, err));
    if (object->size != (uint64_t)file->bytes)
        return vv_fail(err, VARVE_ECORRUPT, "%s is not the size that it was written with",
                       file->path);
    return VARVE_OK;
}

static varve_status describe_contents(vv_table *table, const varve_options *options, vv_value *row,
                                      varve_error *err) {
    VV_CHECK(vv_table_view(table, NULL, err));
    describe_files(table, row);
    varve_status status = vv_table_load_state(table, err);
    if (status) {
        count_rows(table, options, row);
        return status;
    }
    describe_rows(table, table->state.rows, row);
    row[INDEX_BYTES] = vv_count_value(vv_index_bytes(table->index));
    row[DEAD_LETTERS] = vv_count_value(table->state.dead_letters);
    for (size_t i = 0; i < table->data_count; i++)
        VV_CHECK(check_file(table->store, &table->data[i].file, err));
    for (size_t i = 0; i < table->deletes.count; i++)
        VV_CHECK(check_file(table->store, &table->deletes.items[i], err));
    return vv_index_check(table->index, err);
}

varve_status varve_table_status(const char *table, const varve_options *options, varve_rows **out,
                                varve_error *err) {
    VV_OWNED(vv_table) view = NULL;
    VV_AUTO(vv_held_rows) held = {.count = 1};
    *out = NULL;
    VV_CHECK(vv_reading_open("status", table, &options, &view, err));
    vv_value *row = VV_NEW(&held.arena, vv_value, COLUMNS);
    describe_metadata(view, &held.arena, row);
    held.failure = describe_contents(view, options, row, &held.why);
    held.values = row;
    vv_field schema = {.kind = VV_STRUCT, .count = COLUMNS, .children = columns};
    *out = vv_rows_held(&(vv_rows_shape){&schema}, &held);
    return VARVE_OK;
}
