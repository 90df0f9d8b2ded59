/* Finds which rows a table has, whoever wrote them. */
#include <inttypes.h>

#include "change/stored.h"
#include "iceberg/snapshot.h"
#include "table/rows.h"
#include "upkeep/reconcile.h"
#include "util/bits.h"

static varve_status check_table(const vv_table *table, varve_error *err) {
    vv_names key = table->settings.key;
    for (size_t i = 0; i < key.count; i++)
        if (!vv_field_find(&table->schema, vv_str_of(key.items[i])))
            return vv_fail(err, VARVE_ECORRUPT,
                           "another engine has dropped the key column %s of %s: use varve rollback "
                           "to go to a snapshot that has it",
                           vv_show_name(key.items[i]).text, table->location);
    for (const vv_data_file *file = table->data; file < table->data + table->data_count; file++)
        if (file->file.rows < 0 || file->file.rows > UINT32_MAX)
            return vv_fail(err, VARVE_ECORRUPT,
                           "%s is listed with %" PRId64 " rows, which Varve cannot index: have the "
                           "engine that wrote it split it",
                           file->file.path, file->file.rows);
    return VARVE_OK;
}

/* Files from two lines of snapshots can have one number, and then neither keeps it. */
static bool needs_number(const vv_table *table, size_t at) {
    uint32_t number = table->data[at].number;
    return !number || (at && table->data[at - 1].number == number) ||
           (at + 1 < table->data_count && table->data[at + 1].number == number);
}

/* Returns how many files it has adopted. They come last, in the view and in the state. */
static size_t adopt_files(vv_table *table) {
    vv_state *state = &table->state;
    vv_adopted *adopted =
        VV_NEW(&table->arena, vv_adopted, state->adopted_count + table->data_count);
    for (size_t i = 0; i < state->adopted_count; i++)
        adopted[i] = state->adopted[i];
    state->adopted = adopted;
    if (table->data_count)
        state->last_file = VV_MAX(state->last_file, table->data[table->data_count - 1].number);

    VV_AUTO(vv_arena) arena = {0};
    vv_data_file **files = VV_NEW(&arena, vv_data_file *, table->data_count);
    size_t count = 0;
    for (size_t i = 0; i < table->data_count; i++)
        if (needs_number(table, i))
            files[count++] = &table->data[i];
    for (size_t i = 0; i < count; i++) {
        files[i]->number = ++state->last_file;
        adopted[state->adopted_count++] = (vv_adopted){files[i]->file.path, files[i]->number};
    }
    vv_table_sort_data(table);
    return count;
}

static bool has_untyped(const vv_field *field) {
    for (size_t i = 0; i < field->count; i++)
        if (field->children[i].origin == VV_UNTYPED || has_untyped(&field->children[i]))
            return true;
    return false;
}

static bool holds_only_nulls(const vv_file *file, int32_t field_id) {
    for (const vv_column_stats *at = file->stats; at < file->stats + file->stats_count; at++)
        if (at->field_id == field_id)
            return at->nulls >= 0 && at->nulls == at->values;
    return !file->rows;
}

static void type_fields(vv_field *parent, const vv_file *file) {
    for (vv_field *field = parent->children; field < parent->children + parent->count; field++) {
        if (field->origin == VV_UNTYPED && !holds_only_nulls(file, field->id))
            field->origin = VV_INFERRED;
        type_fields(field, file);
    }
}

/* A column that has only been NULL takes any type without a rewrite. To other engines it is text,
 * so it must stay text once one of their files may have a value in it. */
static varve_status type_untyped(vv_table *table, size_t adopted, varve_error *err) {
    if (!adopted || !has_untyped(&table->schema))
        return VARVE_OK;
    VV_AUTO(vv_arena) arena = {0};
    vv_files files = {0};
    VV_CHECK(vv_snapshot_files(table->store, table->metadata, table->snapshot, true, &arena, &files,
                               err));
    json_t *paths = json_object();
    for (size_t i = table->data_count - adopted; i < table->data_count; i++)
        json_object_set_new_nocheck(paths, table->data[i].file.path, json_null());
    for (size_t i = 0; i < files.count; i++)
        if (json_object_get(paths, files.items[i].path))
            type_fields(&table->schema, &files.items[i]);
    json_decref(paths);
    return VARVE_OK;
}

static varve_status with_way_out(const vv_table *table, varve_status status, varve_error *err) {
    if (status != VARVE_ECORRUPT && status != VARVE_EREFUSED && status != VARVE_ENOTFOUND)
        return status;
    varve_error why = *err;
    return vv_fail(err, VARVE_ECORRUPT, "%s: " VV_RESTORE "%s", why.message,
                   table->state.adopted_count ? "; or have the engine that wrote it rewrite it"
                                              : "");
}

static varve_status count_rows(vv_census *census, varve_error *err) {
    const vv_table *table = census->table;
    VV_CHECK(vv_stored_live(table, census->work->db, NULL, &census->live_rows, err));
    census->dead_in = VV_NEW(&census->arena, uint64_t, table->data_count);
    for (size_t i = 0; i < table->data_count; i++) {
        const vv_data_file *file = &table->data[i];
        if (!census->known[i])
            VV_CHECK(vv_table_check_rows(table, &file->file, err));
        const uint64_t *words = (const uint64_t *)census->live_rows.data + file->first_row / 64;
        uint64_t live = vv_bits_count(words, (uint64_t)file->file.rows);
        census->dead_in[i] = (uint64_t)file->file.rows - live;
        census->live += live;
    }
    return VARVE_OK;
}

varve_status vv_census_begin(vv_census *census, vv_standing base, varve_error *err) {
    vv_table *table = census->table;
    VV_CHECK(check_table(table, err));
    uint32_t last_known = base.state_id ? table->state.last_file : 0;
    VV_CHECK(type_untyped(table, adopt_files(table), err));
    census->hashes_hold = vv_hashes_hold(table->metadata, base.snapshot);
    census->known = VV_NEW(&census->arena, bool, table->data_count);
    for (size_t i = 0; i < table->data_count; i++) {
        const vv_data_file *file = &table->data[i];
        census->known[i] = file->number <= last_known && base.snapshot &&
                           file->file.sequence <= base.snapshot->sequence;
    }
    return with_way_out(table, count_rows(census, err), err);
}

varve_status vv_census_read(vv_census *census, bool everything, varve_error *err) {
    const vv_table *table = census->table;
    vv_work *work = census->work;
    census->everything = everything || !census->hashes_hold;
    VV_AUTO(vv_pages) wanted = {0};
    VV_CHECK(vv_pages_alloc(&wanted, (vv_bits_words(table->row_numbers) + 1) * 8, err));
    for (size_t i = 0; i < table->data_count; i++) {
        size_t first = table->data[i].first_row / 8;
        if (census->everything || !census->known[i])
            memcpy((char *)wanted.data + first, (const char *)census->live_rows.data + first,
                   vv_bits_words((uint64_t)table->data[i].file.rows) * 8);
    }

    VV_AUTO(vv_columns) columns = {0};
    VV_CHECK(vv_columns_load(&columns, table, err));
    VV_CHECK(vv_columns_freeze(&columns, err));
    columns.reorders = true;
    vv_changes_close(census->tickets);
    census->tickets = vv_changes_new(&(vv_changes_config){.seed = table->settings.seed,
                                                          .keyless = columns.keyless,
                                                          .tickets_only = true,
                                                          .threads = work->threads,
                                                          .memory = work->memory,
                                                          .temp_dir = work->temp_dir});
    varve_status status = vv_stored_changes(&columns, work->db, wanted.data, census->tickets, NULL,
                                            &work->report, err);
    VV_CHECK(with_way_out(table, status, err));
    return vv_changes_seal(census->tickets, err);
}

bool vv_census_matches_state(const vv_census *census) {
    const vv_table *table = census->table;
    size_t with_garbage = 0;
    for (size_t i = 0; i < table->data_count; i++) {
        if (census->dead_in[i] != vv_state_dead_rows(&table->state, table->data[i].number))
            return false;
        with_garbage += census->dead_in[i] != 0;
    }
    return with_garbage == table->state.garbage_count && census->live == table->state.rows;
}

void vv_census_update_state(const vv_census *census) {
    vv_table *table = census->table;
    vv_state *state = &table->state;
    state->rows = census->live;
    state->garbage = VV_NEW(&table->arena, vv_garbage, table->data_count);
    state->garbage_count = 0;
    for (size_t i = 0; i < table->data_count; i++)
        if (census->dead_in[i])
            state->garbage[state->garbage_count++] =
                (vv_garbage){table->data[i].number, census->dead_in[i]};
}

void vv_census_clear(vv_census *census) {
    vv_changes_close(census->tickets);
    vv_pages_clear(&census->live_rows);
    vv_arena_clear(&census->arena);
}
