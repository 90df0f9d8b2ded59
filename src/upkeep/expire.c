/* E1. The metadata is committed first. A writer that began before that commit loses, and one that
 *     begins after it builds on kept snapshots, so neither can name a file that only expired ones
 * do. E2. Nothing is committed or removed unless all that the kept snapshots need is known. E3. A
 * file that no snapshot names may be a running writer's, until VV_ABANDONED_MS have passed. So the
 * files of an expiry that was killed after its commit go then. */
#include "upkeep/expire.h"

#include <inttypes.h>

#include "commit/follow.h"
#include "commit/retry.h"
#include "iceberg/history.h"
#include "upkeep/history.h"
#include "upkeep/retire.h"
#include "util/system.h"

/* Earlier versions of the metadata that stay whole, for readers that have just found one. */
enum { WHOLE_VERSIONS = 8 };

typedef struct {
    vv_work *work;
    const vv_expiry *how;
    vv_table *table;
    vv_reach reach;
    size_t expired;
    bool purges, sweeps, commits;
} expiring;

static void expiring_clear(expiring *self) {
    vv_reach_clear(&self->reach);
    vv_table_close(self->table);
    *self = (expiring){self->work, self->how};
}

varve_status vv_open_metadata(const vv_work *work, vv_table **out, varve_error *err) {
    VV_CHECK(vv_table_open(work->location, true, out, err));
    VV_CHECK(vv_table_check_ours(*out, err));
    return vv_check_not_moved(*out, err);
}

void vv_tell_current(const vv_metadata *metadata, varve_upkeep *done) {
    const vv_snapshot *current = vv_metadata_current(metadata);
    if (!current)
        return;
    done->snapshot_id = current->id;
    done->rows = (uint64_t)vv_snapshot_count(current, "varve.rows", (int64_t)done->rows);
}

static const bool *choose(expiring *self, int64_t now_ms) {
    vv_table *table = self->table;
    bool *goes =
        vv_expiry_choose(table->metadata, self->how, now_ms, &table->arena, &self->expired);
    /* An age of 0 is how users remove every trace, which matters more than a mirror's work. */
    bool spares = self->expired && (!self->how->has_age || self->how->age_seconds);
    size_t held = spares ? vv_expiry_spare_held(table, now_ms, goes) : 0;
    self->expired -= held;
    if (held && self->how->has_age)
        vv_notice(&self->work->report,
                  "keeping %zu snapshot%s for mirrors: run them first, or give --older-than 0s",
                  held, vv_plural(held));
    return goes;
}

static varve_status attempt(void *context, varve_error *err) {
    expiring *self = context;
    expiring_clear(self);
    VV_CHECK(vv_report_stage(&self->work->report, "expiring", 0, err));
    VV_CHECK(vv_open_metadata(self->work, &self->table, err));
    vv_table *table = self->table;
    vv_metadata *metadata = table->metadata;
    self->purges = vv_metadata_property(metadata, VV_PURGE_PROPERTY) != NULL;
    if (self->purges)
        return VARVE_OK;

    int64_t now_ms = vv_now_ms();
    const bool *goes = choose(self, now_ms);
    bool sweep_due = vv_sweep_due(metadata, now_ms);
    self->sweeps = sweep_due || self->how->everything;
    self->reach = vv_reach_of(table);
    if (self->expired || self->sweeps)
        VV_CHECK(vv_reach_snapshots(&self->reach, goes, err));
    if (self->sweeps) {
        VV_CHECK(vv_reach_list(&self->reach, now_ms - VV_ABANDONED_MS, err));
        VV_CHECK(vv_history_list(&self->reach, now_ms - VV_ABANDONED_MS, err));
    }

    self->commits = !self->work->dry_run &&
                    (self->expired || sweep_due || vv_history_versions(metadata) > WHOLE_VERSIONS);
    if (!self->commits)
        return VARVE_OK;
    if (self->sweeps)
        vv_metadata_set_property(metadata, VV_SWEPT_PROPERTY,
                                 vv_arena_printf(&table->arena, "%" PRId64, now_ms));
    vv_history_remove(metadata, goes);
    vv_history_trim_versions(metadata, WHOLE_VERSIONS - 1); /* the swap adds one */
    return table->catalog->ops->swap(table->catalog, metadata, err);
}

varve_status vv_expire(vv_work *work, const vv_expiry *how, varve_upkeep *done, varve_error *err) {
    VV_AUTO(expiring) self = {work, how};
    VV_CHECK(vv_patiently(work, attempt, &self, err));
    if (self.purges)
        return vv_purge(work, done, err);
    vv_tell_current(self.table->metadata, done);
    done->committed |= self.commits;
    done->snapshots_expired += self.expired;

    vv_catalog *catalog = self.table->catalog;
    vv_tidying tidying = {WHOLE_VERSIONS, self.sweeps, work->dry_run};
    if (!work->dry_run) /* readers must have moved on before their files go */
        VV_TRY(vv_follow(self.table, NULL, err), err,
               "the table is sound, but no file was removed");
    /* A history expires only while it is at the table's step, which the next commit would end. */
    if (how->committed && !vv_history_step(self.table->metadata))
        how->committed(how->context);
    if (self.expired || self.sweeps)
        VV_TRY(vv_retire(&self.reach, how->has_age ? how->age_seconds : UINT64_MAX, work->dry_run,
                         err),
               err, "the table is sound, but no file was removed");
    varve_status status = vv_reach_remove(&self.reach, work->dry_run, done, err);
    if (!status)
        status = vv_history_expire(work, &self.reach, how, done, err);
    varve_status tidied = catalog->ops->tidy(catalog, &tidying, done, status ? NULL : err);
    VV_TRY(status ? status : tidied, err, "the table is sound, but some old files are left");
    return VARVE_OK;
}
