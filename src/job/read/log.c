#include "job/read/reading.h"

enum {
    SNAPSHOT_ID,
    COMMITTED_AT,
    COMMAND,
    INPUTS = 10,
    OPERATION,
    PARENT_ID,
    FILES_ADDED,
    FILES_REMOVED,
    COLUMNS
};

/* From COMMAND to INPUTS, each shows the snapshot's summary property "varve." and its name. */
static vv_field columns[COLUMNS] = {
    {"snapshot_id", .kind = VV_LONG},   {"committed_at", .kind = VV_TIMESTAMPTZ},
    {"command", .kind = VV_STRING},     {"inserted", .kind = VV_LONG},
    {"updated", .kind = VV_LONG},       {"deleted", .kind = VV_LONG},
    {"unchanged", .kind = VV_LONG},     {"stale", .kind = VV_LONG},
    {"rejected", .kind = VV_LONG},      {"rows", .kind = VV_LONG},
    {"inputs", .kind = VV_STRING},      {"operation", .kind = VV_STRING},
    {"parent_id", .kind = VV_LONG},     {"files_added", .kind = VV_LONG},
    {"files_removed", .kind = VV_LONG},
};

static vv_value property(const vv_snapshot *snapshot, const vv_field *column, vv_arena *arena) {
    const char *name = vv_arena_printf(arena, "varve.%s", column->name);
    if (column->kind == VV_STRING) {
        const char *text = vv_snapshot_summary(snapshot, name);
        return vv_text_value(arena, text && *text ? text : NULL);
    }
    int64_t count = vv_snapshot_count(snapshot, name, -1);
    return count < 0 ? (vv_value){VV_V_NULL} : vv_count_value(count);
}

/* Iceberg's summaries leave out the counts that are zero. */
static vv_value files(const vv_snapshot *snapshot, const char *data, const char *deletes) {
    return vv_count_value(vv_snapshot_count(snapshot, data, 0) +
                          vv_snapshot_count(snapshot, deletes, 0));
}

static void describe(const vv_snapshot *snapshot, vv_arena *arena, vv_value *row) {
    row[SNAPSHOT_ID] = vv_count_value(snapshot->id);
    row[COMMITTED_AT] = vv_time_value(snapshot->timestamp_ms);
    for (size_t i = COMMAND; i <= INPUTS; i++)
        row[i] = property(snapshot, &columns[i], arena);
    row[OPERATION] = vv_text_value(arena, vv_snapshot_summary(snapshot, "operation"));
    if (snapshot->parent_id)
        row[PARENT_ID] = vv_count_value(snapshot->parent_id);
    row[FILES_ADDED] = files(snapshot, "added-data-files", "added-delete-files");
    row[FILES_REMOVED] = files(snapshot, "deleted-data-files", "removed-delete-files");
}

varve_status varve_log(const char *table, const varve_options *options, varve_rows **out,
                       varve_error *err) {
    VV_OWNED(vv_table) view = NULL;
    VV_AUTO(vv_held_rows) held = {0};
    *out = NULL;
    VV_CHECK(vv_reading_open("log", table, &options, &view, err));
    const vv_snapshot *snapshots = vv_metadata_snapshots(view->metadata, &held.count);
    vv_value *values = VV_NEW(&held.arena, vv_value, held.count * COLUMNS);
    for (size_t i = 0; i < held.count; i++)
        describe(&snapshots[held.count - 1 - i], &held.arena, values + i * COLUMNS);
    held.values = values;
    vv_field schema = {.kind = VV_STRUCT, .count = COLUMNS, .children = columns};
    *out = vv_rows_held(&(vv_rows_shape){&schema}, &held);
    return VARVE_OK;
}
