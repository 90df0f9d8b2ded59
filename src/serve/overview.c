/* The figures of every table. A page asks for them every few seconds, so a local table is opened
 * only after a commit, and one on a store only now and then. */
#include <inttypes.h>
#include <pthread.h>

#include "serve/json.h"
#include "serve/routes.h"
#include "serve/tables.h"
#include "table/table.h"
#include "util/system.h"
#include "util/threads.h"

enum { RECENT_COMMITS = 30, RATE_MS = 5 * 60 * 1000, TRUSTED_MS = 5000, PATIENCE_MS = 5000 };
enum { READING_THREADS = 8 };

struct vv_digests {
    pthread_mutex_t lock; /* held for a whole listing, so that no table is read twice at once */
    json_t *known;        /* by location: {mark, read_ms, figures, commits: [[ms, changes]...]} */
};

vv_digests *vv_digests_new(void) {
    vv_digests *self = vv_alloc(1, sizeof *self);
    *self = (vv_digests){PTHREAD_MUTEX_INITIALIZER, json_object()};
    return self;
}

void vv_digests_close(vv_digests *digests) {
    if (digests)
        json_decref(digests->known);
    free(digests);
}

static json_t *count_or_null(const vv_snapshot *snapshot, const char *name) {
    int64_t count = vv_snapshot_count(snapshot, name, -1);
    return count < 0 ? json_null() : json_integer(count);
}

static json_t *list_commits(const vv_metadata *metadata) {
    static const char *const counts[] = {"varve.inserted", "varve.updated", "varve.deleted"};
    size_t count = 0;
    const vv_snapshot *snapshots = vv_metadata_snapshots(metadata, &count);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        json_int_t changes = 0;
        for (size_t n = 0; n < VV_COUNT(counts); n++) {
            json_auto_t *number = count_or_null(&snapshots[i], counts[n]);
            changes += json_integer_value(number);
        }
        if (changes)
            json_array_append_new(
                list, json_pack("[II]", (json_int_t)snapshots[i].timestamp_ms, changes));
    }
    return list;
}

static varve_status read_digest(const vv_errand *errand, varve_error *err) {
    VV_OWNED(vv_table) table = NULL;
    VV_CHECK(vv_table_open(vv_json_member(errand->order, "table"), false, &table, err));
    const vv_snapshot *current = vv_metadata_current(table->metadata);
    json_auto_t *figures = json_pack("{sb}", "exists", table->exists);
    if (current) {
        json_object_update_new(figures,
                               json_pack("{so ss so so}", "rows",
                                         count_or_null(current, "varve.rows"), "snapshot_id",
                                         vv_arena_printf(&table->arena, "%" PRId64, current->id),
                                         "committed_at", vv_json_moment(current->timestamp_ms),
                                         "bytes", count_or_null(current, "total-files-size")));
    }
    VV_AUTO(vv_state) state = {0};
    if (table->opened_state_id) {
        if (vv_table_read_state(table, table->opened_state_id, &table->arena, &state, err))
            json_object_set_new(figures, "error", vv_json_text(err->message));
        else
            json_object_set_new(figures, "dead_letters",
                                json_integer((json_int_t)state.dead_letters));
    }
    vv_errand_send_json(
        errand, json_pack("{sO so}", "figures", figures, "commits", list_commits(table->metadata)));
    return VARVE_OK;
}

/* False where there is no cheap way to know. */
static bool find_mark(const char *location, int64_t *mark) {
    VV_AUTO(vv_arena) arena = {0};
    VV_OWNED(vv_store) store = NULL;
    varve_error ignored;
    if (vv_store_open(location, &arena, &store, &location, &ignored) || store->remote)
        return false;
    VV_OWNED(vv_catalog) folder = vv_catalog_folder(store, location);
    return !folder->ops->peek(folder, mark, &ignored);
}

typedef struct {
    const vv_site *site;
    const vv_served_table *tables;
    json_t **digests; /* for each, what was known; and then what is */
} refreshing;

static varve_status ask_worker(const vv_site *site, const char *location, json_t **out,
                               varve_error *err) {
    json_auto_t *order = json_pack("{so}", "table", vv_json_text(location));
    VV_OWNED(vv_worker) worker = NULL;
    VV_AUTO(vv_buf) text = {0};
    VV_CHECK(vv_worker_start(site->workers,
                             &(vv_worker_task){read_digest, order, PATIENCE_MS, .client = -1},
                             &worker, err));
    varve_status status = vv_worker_read_all(worker, &text, err);
    if (status == VARVE_ECANCELLED)
        return vv_fail(err, status, "its store or its catalog does not answer");
    *out = status ? NULL : json_loadb(text.data, text.len, 0, NULL);
    return status;
}

static json_int_t number_in(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

static varve_status refresh(void *context, size_t task, unsigned thread, varve_error *err) {
    (void)thread, (void)err;
    const refreshing *self = context;
    const char *location = self->tables[task].location;
    json_t **digest = &self->digests[task];
    int64_t mark = 0;
    if (self->tables[task].is_history)
        return VARVE_OK;
    bool marked = find_mark(location, &mark);
    bool sound = !json_object_get(json_object_get(*digest, "figures"), "error");
    bool young = vv_now_ms() - number_in(*digest, "read_ms") < TRUSTED_MS;
    if (*digest && number_in(*digest, "mark") == mark && (young || (marked && sound)))
        return VARVE_OK;
    json_decref(*digest);
    varve_error why;
    if (ask_worker(self->site, location, digest, &why))
        *digest = json_pack("{s{sb so}}", "figures", "exists", !marked || mark, "error",
                            vv_json_text(why.message));
    json_object_set_new(*digest, "mark", json_integer(mark));
    json_object_set_new(*digest, "read_ms", json_integer(vv_now_ms()));
    return VARVE_OK;
}

static json_t *entry_of(const vv_served_table *table, const json_t *digest) {
    const json_t *commits = json_object_get(digest, "commits");
    size_t count = json_array_size(commits);
    json_t *recent = json_array();
    json_int_t lately = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *commit = json_array_get(commits, i);
        json_int_t changes = json_integer_value(json_array_get(commit, 1));
        if (json_integer_value(json_array_get(commit, 0)) > vv_now_ms() - RATE_MS)
            lately += changes;
        if (i + RECENT_COMMITS >= count)
            json_array_append_new(recent, json_integer(changes));
    }
    json_t *entry =
        json_pack("{ss sn sn sn sn sn sn sf so sO?}", "name", table->name, "rows", "bytes",
                  "snapshot_id", "committed_at", "dead_letters", "error", "changes_per_second",
                  (double)lately * 1000 / RATE_MS, "recent", recent, "pipeline", table->pipeline);
    json_object_update_new(entry, json_deep_copy(json_object_get(digest, "figures")));
    return entry;
}

json_t *vv_digests_list(const vv_site *site) {
    vv_digests *self = site->digests;
    VV_AUTO(vv_served_tables) tables = {0};
    vv_served_tables_list(site, &tables);
    size_t count = tables.all.count;
    refreshing work = {site, tables.all.items, VV_NEW(&tables.arena, json_t *, count)};
    json_t *list = json_array();
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < count; i++)
        work.digests[i] = json_incref(json_object_get(self->known, work.tables[i].location));
    if (vv_parallel(count, READING_THREADS, refresh, &work, &(varve_error){0}))
        count = 0;
    json_object_clear(self->known);
    for (size_t i = 0; i < count; i++) {
        if (!work.tables[i].is_history)
            json_array_append_new(list, entry_of(&work.tables[i], work.digests[i]));
        json_object_set_new_nocheck(self->known, work.tables[i].location, work.digests[i]);
    }
    pthread_mutex_unlock(&self->lock);
    return list;
}

varve_status vv_route_overview(vv_request *request, varve_error *err) {
    (void)err;
    return vv_answer(request,
                     json_pack("{so so}", "tables", vv_digests_list(request->site), "problems",
                               vv_pipelines_mistakes(request->site->pipelines)));
}
