/* The list of runs, and its form in a table's state. */
#include "index/run.h"

vv_range vv_run_stretch(const vv_run *run, unsigned shard) {
    while (shard < VV_SHARDS && !vv_bits_get(run->live, shard))
        shard++;
    vv_range stretch = {shard, shard};
    while (stretch.end < VV_SHARDS && vv_bits_get(run->live, stretch.end))
        stretch.end++;
    return stretch;
}

bool vv_run_is_whole(const vv_run *run) {
    vv_range stretch = vv_run_stretch(run, run->range.first);
    return stretch.first == run->range.first && stretch.end == run->range.end;
}

void vv_run_set_live(vv_run *run, vv_range range, bool live) {
    for (unsigned shard = range.first; shard < range.end; shard++) {
        uint64_t bit = (uint64_t)1 << (shard % 64);
        run->live[shard / 64] = (run->live[shard / 64] & ~bit) | (live ? bit : 0);
    }
}

void vv_run_discard(vv_store *store, const vv_run *run) {
    varve_error ignored;
    (void)store->ops->remove(store, run->path, &ignored);
}

static json_t *range_to_json(vv_range range) {
    return json_pack("[ii]", (int)range.first, (int)range.end);
}

json_t *vv_run_to_json(const vv_run *run) {
    json_t *json = json_pack("{ss sI so}", "name", run->name, "bytes", (json_int_t)run->bytes,
                             "shards", range_to_json(run->range));
    if (!vv_run_is_whole(run)) {
        json_t *live = json_array();
        for (vv_range r = vv_run_stretch(run, 0); r.first < r.end; r = vv_run_stretch(run, r.end))
            json_array_append_new(live, range_to_json(r));
        json_object_set_new(json, "live", live);
    }
    if (run->forgettable != INT64_MAX)
        json_object_set_new(json, "forgettable", json_integer(run->forgettable));
    return json;
}

static bool parse_range(const json_t *json, vv_range within, vv_range *out) {
    json_int_t first = 0;
    json_int_t end = 0;
    if (json_unpack((json_t *)json, "[II!]", &first, &end) != 0 || first < within.first ||
        first >= end || end > within.end)
        return false;
    *out = (vv_range){(unsigned)first, (unsigned)end};
    return true;
}

static bool parse_live(const json_t *live, vv_run *run) {
    if (!live) {
        vv_run_set_live(run, run->range, true);
        return true;
    }
    for (size_t i = 0; i < json_array_size(live); i++) {
        vv_range stretch;
        if (!parse_range(json_array_get(live, i), run->range, &stretch))
            return false;
        vv_run_set_live(run, stretch, true);
    }
    return json_array_size(live) > 0;
}

varve_status vv_run_from_json(const json_t *json, const char *folder, vv_arena *arena, vv_run *out,
                              varve_error *err) {
    const char *name = NULL;
    json_int_t bytes = 0;
    json_int_t forgettable = INT64_MAX;
    json_t *shards = NULL;
    json_t *live = NULL;
    *out = (vv_run){0};
    if (json_unpack((json_t *)json, "{ss sI so s?o s?I}", "name", &name, "bytes", &bytes, "shards",
                    &shards, "live", &live, "forgettable", &forgettable) != 0 ||
        !*name || strchr(name, '/') || bytes < (json_int_t)sizeof(vv_run_footer) ||
        !parse_range(shards, (vv_range){0, VV_SHARDS}, &out->range) || !parse_live(live, out))
        return vv_fail(err, VARVE_ECORRUPT, "the list of the index files in %s is damaged", folder);
    out->name = vv_arena_strdup(arena, name);
    out->path = vv_arena_printf(arena, "%s/%s", folder, name);
    out->bytes = (uint64_t)bytes;
    out->forgettable = forgettable;
    return VARVE_OK;
}

varve_status vv_index_open(vv_store *store, const char *folder, const json_t *runs, vv_index **out,
                           varve_error *err) {
    *out = NULL;
    if (runs && !json_is_array(runs))
        return vv_fail(err, VARVE_ECORRUPT, "the index files in %s are not given as a list",
                       folder);
    VV_OWNED(vv_index) index = vv_alloc(1, sizeof *index);
    index->store = store;
    index->folder = vv_arena_strdup(&index->arena, folder);
    index->count = json_array_size(runs);
    index->runs = VV_NEW(&index->arena, vv_run, index->count);
    for (size_t i = 0; i < index->count; i++)
        VV_CHECK(
            vv_run_from_json(json_array_get(runs, i), folder, &index->arena, &index->runs[i], err));
    *out = index;
    index = NULL;
    return VARVE_OK;
}

void vv_index_close(vv_index *index) {
    if (!index)
        return;
    vv_arena_clear(&index->arena);
    free(index);
}

json_t *vv_index_runs(const vv_index *index) {
    json_t *runs = json_array();
    for (size_t i = 0; i < index->count; i++)
        json_array_append_new(runs, vv_run_to_json(&index->runs[i]));
    return runs;
}

uint64_t vv_index_bytes(const vv_index *index) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < index->count; i++)
        bytes += index->runs[i].bytes;
    return bytes;
}

varve_status vv_index_check(vv_index *index, varve_error *err) {
    for (size_t i = 0; i < index->count; i++) {
        VV_AUTO(vv_run_file) file = {0};
        VV_CHECK(vv_run_file_open(&file, index->store, &index->runs[i], err));
    }
    return VARVE_OK;
}
