/* varve_mirror. Each sync takes the target from the snapshot that its position names to the current
 * one, by the difference between the two: so it needs none of the snapshots between, and follows a
 * rollback as it does a commit. Where that difference cannot be had, it sends every row. */
#include "varve/mirror.h"

#include <inttypes.h>

#include "db/address.h"
#include "job/mirror/container.h"
#include "job/mirror/net_rows.h"
#include "job/read/reading.h"
#include "outward/mirror/cosmos.h"
#include "table/holds.h"
#include "util/system.h"
#include "util/text.h"

enum {
    POLL_MS = 1000,
    NAP_MS = 100,
    LONGEST_WAIT_MS = 5000,
    RACE_MS = 60000,
    REPEAT_MS = 60000,
};

typedef struct {
    const char *location;
    const varve_options *options;
    vv_mirror_target *target;
    vv_report report;
    varve_mirrored done;
    bool resync; /* asked for, and not yet done */
    int64_t complained_ms;
} mirror;

static void mirror_clear(mirror *self) {
    vv_mirror_target_close(self->target);
    vv_report_clear(&self->report);
}

typedef struct {
    vv_arena arena;
    vv_sync sync;
    vv_table *before, *after;
    vv_rows_shape shape;
} attempt;

static void attempt_clear(attempt *self) {
    vv_table_close(self->before);
    vv_table_close(self->after);
    vv_arena_clear(&self->arena);
}

static varve_status open_table(const mirror *self, vv_table **out, varve_error *err) {
    const varve_options *options = self->options;
    VV_CHECK(vv_reading_open("mirror", self->location, &options, out, err));
    if (!(*out)->opened_id)
        return vv_fail(err, VARVE_ENOTFOUND, "%s has no snapshot yet", self->location);
    return VARVE_OK;
}

static varve_status check_ours(const attempt *own, varve_error *err) {
    const vv_sync *sync = &own->sync;
    const vv_mirror_position *from = &sync->from;
    if (!from->source && !sync->empty)
        return vv_fail(err, VARVE_EREFUSED,
                       "it has rows that no mirror put there: --resync replaces them with the "
                       "table's, or give --into another name");
    if (from->source && strcmp(from->source, sync->to.source) != 0 &&
        (strcmp(from->seed, sync->to.seed) != 0 || !own->after->settings.ours))
        return vv_fail(err, VARVE_EREFUSED,
                       "it is the mirror of %s: --resync makes it this table's, or give --into "
                       "another name",
                       vv_show_name(from->source).text);
    return VARVE_OK;
}

/* NULL if the changes since the position are enough. */
static const char *why_full(const attempt *own) {
    const vv_sync *sync = &own->sync;
    const vv_snapshot *start = vv_metadata_snapshot(own->after->metadata, sync->from.snapshot_id);
    if (!sync->from.snapshot_id)
        return "the last mirror did not finish";
    if (strcmp(sync->from.seed, sync->to.seed) != 0)
        return "the table has been made anew";
    if (!start)
        return "the snapshot that the target holds has gone, by expiry or an erase";
    /* A keyless row's name is a hash that depends on the columns. */
    if (!vv_mirror_position_carries_over(&sync->from, &sync->to) ||
        (!own->shape.key_count && sync->from.schema_id != sync->to.schema_id))
        return "the columns have changed";
    return sync->empty && vv_snapshot_count(start, "varve.rows", -1) != 0 ? "the target is empty"
                                                                          : NULL;
}

static varve_status plan(mirror *self, attempt *own, varve_error *err) {
    vv_sync *sync = &own->sync;
    VV_CHECK(self->resync ? VARVE_OK : check_ours(own, err));
    const char *why = sync->from.source && !self->resync ? why_full(own) : NULL;
    sync->distrust = self->resync;
    sync->full = why || self->resync || !sync->from.source;
    if (why)
        vv_notice(&self->report, "%s, so every row of snapshot %" PRId64 " is copied", why,
                  sync->to.snapshot_id);
    return self->target->ops->plan(self->target, sync, err);
}

static void hold(mirror *self, attempt *own, int64_t from) {
    const char *name =
        vv_arena_printf(&own->arena, "%s %s", self->target->shown, self->options->into);
    if (own->after->settings.ours &&
        vv_hold_snapshots(own->after, name, from, own->sync.to.snapshot_id, &(varve_error){0}))
        vv_notice(&self->report,
                  "%s cannot be written, so expiry will not wait for this mirror, which may then "
                  "have to copy every row",
                  own->after->state_folder);
}

static varve_status view_start(mirror *self, attempt *own, varve_error *err) {
    VV_CHECK(open_table(self, &own->before, err));
    const vv_snapshot *start =
        vv_metadata_snapshot(own->before->metadata, own->sync.from.snapshot_id);
    if (!start)
        return vv_fail(err, VARVE_ECONFLICT, "%s moved on while it was being read", self->location);
    return vv_table_view(own->before, start, err);
}

static varve_status send_rows(mirror *self, attempt *own, varve_error *err) {
    vv_sync *sync = &own->sync;
    hold(self, own, sync->full ? 0 : sync->from.snapshot_id);
    VV_CHECK(sync->full ? VARVE_OK : view_start(self, own, err));
    vv_net_rows rows = {self->options, own->before, own->after, &own->shape, self->target, sync};
    VV_CHECK(vv_net_rows_send(&rows, err));
    VV_CHECK(vv_report_stage(&self->report, "merging", 0, err));
    VV_CHECK(self->target->ops->finish(self->target, sync, err));
    if (!sync->full)
        hold(self, own, 0);
    self->done.upserted += rows.upserted;
    self->done.deleted += rows.deleted;
    self->done.syncs++;
    self->done.full_syncs += sync->full;
    self->resync = false;
    return VARVE_OK;
}

/* The table is opened after the position is read, and so is never the older of the two. */
static varve_status catch_up(mirror *self, attempt *own, varve_error *err) {
    vv_sync *sync = &own->sync;
    VV_CHECK(self->target->ops->look(self->target, sync, err));
    VV_CHECK(open_table(self, &own->after, err));
    VV_CHECK(vv_table_view(own->after, vv_metadata_current(own->after->metadata), err));
    VV_CHECK(vv_mirror_describe(own->after, &own->shape, sync, err));
    VV_CHECK(plan(self, own, err));
    if (sync->full || sync->from.snapshot_id != sync->to.snapshot_id)
        VV_CHECK(send_rows(self, own, err));
    self->done.snapshot_id = sync->to.snapshot_id;
    return VARVE_OK;
}

static varve_status sync_once(mirror *self, varve_error *err) {
    VV_AUTO(attempt) own = {0};
    own.sync = (vv_sync){&own.arena, &self->report};
    varve_status status = self->target->ops->rest(self->target, catch_up(self, &own, err), err);
    if (status && own.after)
        status = vv_table_unless_expired(own.after, status, err);
    if ((status == VARVE_ECORRUPT || status == VARVE_ENOTFOUND || status == VARVE_EIO) &&
        own.before && vv_table_has_expired(own.before, own.sync.from.snapshot_id))
        status = VARVE_ECONFLICT;
    VV_TRY(status, err, "%s in %s", self->options->into, self->target->shown);
    return VARVE_OK;
}

/* While the table stands still, the target is left alone. */
static varve_status sync_if_due(mirror *self, varve_error *err) {
    vv_table *table = NULL;
    varve_status status = open_table(self, &table, err);
    bool due = !status && table->opened_id != self->done.snapshot_id;
    vv_table_close(table);
    return due ? sync_once(self, err) : status;
}

static varve_status wait_ms(mirror *self, int64_t ms, varve_error *err) {
    for (int64_t left = ms;; left -= NAP_MS) {
        VV_CHECK(vv_report_stage(&self->report, "following", 0, err));
        if (left <= 0)
            return VARVE_OK;
        vv_sleep_ms(VV_MIN(left, NAP_MS));
    }
}

static void complain(mirror *self, const varve_error *why) {
    const varve_options *options = self->options;
    if (!options->on_notice || vv_now_ms() - self->complained_ms < REPEAT_MS)
        return;
    VV_AUTO(vv_buf) message = {0};
    vv_buf_printf(&message, "waiting to try again: %s", why->message);
    options->on_notice(options->notice_context, vv_buf_cstr(&message));
    self->complained_ms = vv_now_ms();
}

static varve_status run(mirror *self, varve_error *err) {
    const varve_options *options = self->options;
    int64_t poll_ms = options->poll.given ? (int64_t)options->poll.value : POLL_MS;
    int64_t race_ends_ms = 0;
    for (int64_t pause_ms = NAP_MS;; pause_ms = VV_MIN(2 * pause_ms, LONGEST_WAIT_MS)) {
        varve_status status = sync_if_due(self, err);
        race_ends_ms = race_ends_ms ? race_ends_ms : vv_now_ms() + RACE_MS;
        bool outage = status == VARVE_ETRANSIENT || status == VARVE_ENOTFOUND;
        if (options->follow ? status && status != VARVE_ECONFLICT && !outage
                            : status != VARVE_ECONFLICT || vv_now_ms() >= race_ends_ms)
            return status;
        if (status) {
            complain(self, err);
        } else {
            self->complained_ms = 0;
            pause_ms = NAP_MS;
        }
        VV_CHECK(wait_ms(self, status ? pause_ms : VV_MAX(poll_ms, 1), err));
    }
}

static varve_status start(mirror *self, const char *target, varve_error *err) {
    const varve_options *options = self->options;
    if (!options->into || !*options->into)
        return vv_fail(err, VARVE_EUSAGE,
                       "mirror needs --into NAME: the table or container to fill");
    if (options->poll.given && !options->follow)
        return vv_fail(err, VARVE_EUSAGE, "--poll goes with --follow");
    if (vv_is_cosmos(target))
        return vv_container_open(target, options, &self->target, err);
    if (vv_is_address(target))
        return vv_sql_target_open(target, options->into, &self->target, err);
    return vv_fail(
        err, VARVE_EUSAGE,
        "TARGET is postgresql://USER@HOST/DATABASE, odbc:NAME or cosmos://ACCOUNT/DATABASE");
}

varve_status varve_mirror(const char *table, const char *target, const varve_options *options,
                          varve_mirrored *done, varve_error *err) {
    varve_error unseen;
    err = err ? err : &unseen;
    if (done && done->size < sizeof done->size)
        return vv_fail(err, VARVE_EUSAGE, "the result's size is not set");
    VV_CHECK(vv_options_for("mirror", &options, err));
    VV_AUTO(mirror) self = {table, options,
                            .report = {options->on_progress, options->progress_context,
                                       options->on_notice, options->notice_context, VV_REPORT_INIT},
                            .resync = options->resync};
    varve_status status = start(&self, target, err);
    if (!status)
        status = run(&self, err);
    if (done) {
        self.done.size = done->size;
        memcpy(done, &self.done, VV_MIN(done->size, sizeof self.done));
    }
    return status == VARVE_ECANCELLED && options->follow ? VARVE_OK : status;
}
