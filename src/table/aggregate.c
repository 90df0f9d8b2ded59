#include "table/aggregate.h"

#include "iceberg/history.h"

vv_aggregate vv_aggregate_from(json_t *member) {
    return (vv_aggregate){.input = json_incref(json_object_get(member, "input")),
                          .runs = json_copy(json_object_get(member, "runs")),
                          .names = json_incref(json_object_get(member, "names")),
                          .families = json_incref(json_object_get(member, "families")),
                          .events = json_is_true(json_object_get(member, "events")),
                          .recount = json_is_true(json_object_get(member, "recount")),
                          .reindex = json_is_true(json_object_get(member, "reindex")),
                          .lost = json_is_true(json_object_get(member, "lost"))};
}

json_t *vv_aggregate_json(const vv_aggregate *aggregate) {
    return json_pack("{sO* sO* sO* sO* sb sb sb sb}", "input", aggregate->input, "runs",
                     aggregate->runs, "names", aggregate->names, "families", aggregate->families,
                     "events", aggregate->events, "recount", aggregate->recount, "reindex",
                     aggregate->reindex, "lost", aggregate->lost);
}

void vv_aggregate_clear(vv_aggregate *aggregate) {
    json_decref(aggregate->input);
    json_decref(aggregate->runs);
    json_decref(aggregate->names);
    json_decref(aggregate->families);
    *aggregate = (vv_aggregate){0};
}

static varve_status stage(vv_catalog *self, vv_metadata *next, varve_error *err) {
    (void)self, (void)next, (void)err;
    return VARVE_OK;
}

static varve_status settle(vv_catalog *self, varve_error *err) {
    (void)self, (void)err;
    return VARVE_OK;
}

static void close_catalog(vv_catalog *self) {
    free(self);
}

/* By A1, a commit needs no more of a catalog than this. */
static const vv_catalog_ops staging = {.swap = stage, .settle = settle, .close = close_catalog};

varve_status vv_input_table_open(const vv_table *table, const vv_aggregate *aggregate,
                                 vv_table **out, varve_error *err) {
    VV_OWNED(vv_table) input = vv_alloc(1, sizeof *input);
    input->location = vv_table_state_path(table, &input->arena, VV_INPUT_FOLDER);
    input->state_folder = table->state_folder;
    input->index_folder = table->index_folder;
    input->schema.kind = VV_STRUCT;
    input->catalog = vv_alloc(1, sizeof *input->catalog);
    input->catalog->ops = &staging;
    input->exists = json_is_string(aggregate->input);
    if (input->exists) {
        VV_CHECK(vv_metadata_parse(vv_str_of(json_string_value(aggregate->input)), &input->metadata,
                                   err));
        VV_CHECK(vv_settings_load(input->metadata, &input->arena, &input->settings, err));
    } else {
        input->metadata = vv_metadata_new(input->location);
    }
    const char *written = vv_arena_strdup(&input->arena, vv_metadata_location(input->metadata));
    if (table->moved_from && strcmp(written, input->location) != 0)
        input->moved_from = written;
    input->store = vv_store_moved(table->store, written, input->location);
    *out = input;
    input = NULL;
    return VARVE_OK;
}

varve_status vv_input_table_load(vv_table *input, const vv_aggregate *aggregate, varve_error *err) {
    VV_CHECK(vv_table_view(input, NULL, err));
    if (!aggregate->reindex || !input->snapshot) {
        VV_CHECK(vv_table_load_state(input, err));
        return vv_index_check(input->index, err);
    }
    /* Enough for every row to be written again. */
    vv_state state = {.rows = (uint64_t)vv_snapshot_count(input->snapshot, "varve.rows", 0),
                      .last_file =
                          input->data_count ? input->data[input->data_count - 1].number : 0};
    return vv_table_use_state(input, &state, err);
}

void vv_aggregate_keep_input(vv_aggregate *aggregate, vv_table *input) {
    size_t count = 0;
    const vv_snapshot *snapshots = vv_metadata_snapshots(input->metadata, &count);
    bool *goes = VV_NEW(&input->arena, bool, count);
    for (size_t i = 0; i < count; i++)
        goes[i] = &snapshots[i] != vv_metadata_current(input->metadata);
    vv_history_remove(input->metadata, goes);
    VV_AUTO(vv_buf) text = {0};
    vv_metadata_serialise(input->metadata, &text);
    json_decref(aggregate->input);
    aggregate->input = json_stringn(text.data, text.len);
}
