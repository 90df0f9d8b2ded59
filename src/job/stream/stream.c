/* Runs a stream. The caller's thread commits. Meanwhile one thread goes on reading, another decodes
 * the next batch, and a third does the upkeep. */
#include "job/stream/stream.h"

#include <malloc.h>

#include "commit/follow.h"
#include "commit/retry.h"
#include "job/resources.h"
#include "job/stream/figures.h"
#include "job/stream/keeper.h"
#include "job/stream/listen.h"
#include "job/stream/source.h"
#include "job/stream/voice.h"
#include "store/network.h"
#include "util/system.h"
#include "varve/stream.h"

enum { INTERVAL_MS = 5000, SETTLE_MS = 3000, TICK_MS = 50, FOREVER_MS = 3600000 };
enum { MOST_LETTERS_OF_FILES = 1000000, COMMITS_IN_MEMORY = 6, MOST_MISHAPS = 8 };
#define COMMIT_BYTES (64 * VV_MB)
#define MEMORY (384 * VV_MB)

typedef struct {
    vv_streaming stream;
    vv_arena arena;
    vv_voice voice;
    vv_broker_config broker;
    vv_inbox_config inbox;
    vv_listener *listener;
    vv_framings framings[2]; /* batches take them in turn */
    unsigned turn;
    size_t most; /* parcels in a batch */
    unsigned failures;
    bool finished;
    vv_figures figures;
    vv_keeper keeper;
    int64_t busy_ms; /* when it last had work; 0 once it has given its memory back */

    /* The thread that reads ahead. */
    atomic_bool recalled;
    vv_batch *next;
} runner;

static void runner_clear(runner *self) {
    vv_listener_close(self->listener);
    vv_keeper_clear(&self->keeper);
    vv_batch_close(self->next);
    vv_queue_close(self->stream.queue);
    vv_broker_close(self->stream.source);
    for (size_t i = 0; i < VV_COUNT(self->framings); i++) {
        vv_avro_framing_close(self->framings[i].values);
        vv_avro_framing_close(self->framings[i].keys);
    }
    vv_work_clear(&self->stream.work);
    vv_voice_clear(&self->voice);
    vv_arena_clear(&self->arena);
}

/* Such a run is one batch, however large. */
static bool is_single(const varve_options *options) {
    return options->dry_run || options->expect_rows.given;
}

static bool is_stopping(runner *self) {
    bool stops = vv_voice_asks_to_stop(&self->voice);
    if (stops && self->stream.queue)
        vv_queue_stop(self->stream.queue);
    if (stops)
        vv_keeper_cancel(&self->keeper);
    return stops;
}

/* Waits a while for a fault to pass. False if the stream is to stop instead. */
static bool wait_out(runner *self, const char *what, const varve_error *why) {
    if (is_stopping(self))
        return false;
    self->stream.counts.troubled = true;
    vv_notice(&self->stream.work.report, "waiting%s: %s", what, why->message);
    vv_figures_tell(&self->figures, false);
    for (int64_t left = vv_patience_ms(self->failures++); left > 0 && !is_stopping(self);
         left -= TICK_MS)
        vv_sleep_ms(TICK_MS);
    return true;
}

static vv_batch *claim(runner *self, int wait_ms, const atomic_bool *unless) {
    vv_claim claimed = {0};
    if (!vv_queue_claim(self->stream.queue, self->most, wait_ms, unless, &claimed))
        return NULL;
    return vv_batch_new(&self->stream, &claimed, &self->framings[self->turn++ % 2],
                        self->stream.work.db);
}

static void *read_ahead(void *context) {
    runner *self = context;
    self->next = claim(self, FOREVER_MS, &self->recalled);
    if (self->next)
        vv_batch_read_ahead(self->next, NULL);
    return NULL;
}

/* Until there is a table, a folder's files stay in the queue: its offsets are not cumulative. */
static bool must_hold(const runner *self, const vv_batch *batch) {
    return self->stream.by_file && !batch->job.summary.snapshot_id && !batch->pinned;
}

/* A remote write that goes unanswered ends its attempt as VARVE_EIO, as lasting faults do too. So
 * that is tried a few times: during an outage, the next attempt is VARVE_ETRANSIENT. */
static bool may_pass(const runner *self, varve_status status, unsigned *mishaps) {
    if (status == VARVE_EIO)
        return vv_is_network_url(self->stream.work.location) && ++*mishaps <= MOST_MISHAPS;
    *mishaps = 0;
    return status == VARVE_ETRANSIENT || status == VARVE_EINDOUBT || status == VARVE_ECONFLICT;
}

static varve_status commit(runner *self, vv_batch *batch, varve_error *err) {
    varve_status status = vv_batch_commit(batch, err);
    for (unsigned mishaps = 0; may_pass(self, status, &mishaps);) {
        if (!wait_out(self, " to commit", err))
            return status;
        status = vv_batch_commit(batch, err);
    }
    VV_CHECK(status);
    self->failures = 0;
    self->stream.counts.troubled = false;
    size_t parcels = batch->claim.parcels.count;
    vv_keeper_note(&self->keeper, &batch->job, batch->claim.full);
    vv_claim_clear(&batch->claim);
    if (!must_hold(self, batch))
        vv_queue_pop(self->stream.queue, parcels, batch->job.summary.committed || batch->pinned);
    vv_figures_add(&self->figures, &batch->job.summary);
    (void)vv_keeper_tend(&self->keeper);
    return VARVE_OK;
}

static varve_status commit_and_read_ahead(runner *self, vv_batch *batch, varve_error *err) {
    pthread_t thread;
    self->recalled = false;
    bool started =
        self->figures.total.snapshot_id && !pthread_create(&thread, NULL, read_ahead, self);
    varve_status status = commit(self, batch, err);
    if (started) {
        self->recalled = true;
        vv_queue_wake(self->stream.queue);
        pthread_join(thread, NULL);
    }
    return status;
}

/* The files before one that is refused are committed, and those after it wait with it. */
static varve_status pass_unreadable(runner *self, const vv_batch *batch, varve_error *err) {
    const varve_options *given = self->stream.given;
    size_t files = batch->claim.parcels.count;
    if (files > 1 && !is_single(given)) {
        self->most = files / 2;
        (void)vv_queue_unclaim(self->stream.queue, false);
        return VARVE_OK;
    }
    if (given->once || is_single(given))
        return VARVE_EREFUSED;
    self->finished = !wait_out(self, " until this file is finished, mended or moved away", err);
    vv_queue_rewind(self->stream.queue, batch->found);
    return VARVE_OK;
}

static varve_status recover(runner *self, const vv_batch *batch, varve_status status,
                            varve_error *err) {
    vv_queue *queue = self->stream.queue;
    vv_batch_close(self->next);
    self->next = NULL;
    if (batch->setback == VV_OVERTAKEN) {
        vv_queue_rewind(queue, batch->found);
        return VARVE_OK;
    }
    if (status == VARVE_EREFUSED && batch->setback == VV_UNREADABLE)
        return pass_unreadable(self, batch, err);
    if (status && (status != VARVE_EREFUSED || batch->setback != VV_SHAPELESS))
        return status;
    self->most = SIZE_MAX;
    self->finished = !vv_queue_unclaim(queue, true);
    if (status && !self->finished)
        vv_notice(&self->stream.work.report, "waiting for a good record: %s", err->message);
    return self->finished && !is_stopping(self) ? status : VARVE_OK;
}

/* A process may have many streams, most of them idle. */
static void rest(runner *self) {
    vv_work *work = &self->stream.work;
    int64_t now = vv_now_ms();
    if (vv_keeper_tend(&self->keeper))
        self->busy_ms = now;
    if (!self->busy_ms || now - self->busy_ms < INTERVAL_MS + VV_IDLE_AFTER_MS)
        return;
    vv_db_close(work->db);
    work->db = vv_stream_engine(&self->stream);
    malloc_trim(0);
    self->busy_ms = 0;
}

static varve_status run(runner *self, varve_error *err) {
    self->busy_ms = vv_now_ms();
    while (!self->finished) {
        (void)is_stopping(self);
        vv_figures_tell(&self->figures, false);
        /* Idle streams all wake at the same moments, which costs less. */
        int tick_ms =
            self->busy_ms ? TICK_MS : VV_IDLE_TICK_MS - (int)(vv_steady_ms() % VV_IDLE_TICK_MS);
        VV_OWNED(vv_batch) batch = self->next ? self->next : claim(self, tick_ms, NULL);
        self->next = NULL;
        varve_status status = VARVE_OK;
        if (!batch) {
            self->finished = vv_queue_ended(self->stream.queue, &status, err);
            VV_CHECK(status);
            rest(self);
            continue;
        }
        status = commit_and_read_ahead(self, batch, err);
        if (status || must_hold(self, batch))
            VV_CHECK(recover(self, batch, status, err));
        else
            self->most = VV_MIN(self->most, SIZE_MAX / 2) * 2;
        self->finished |= !status && is_single(self->stream.given);
        self->busy_ms = vv_now_ms();
    }
    while (!is_stopping(self) && !vv_keeper_finish(&self->keeper))
        vv_sleep_ms(TICK_MS / 10);
    return VARVE_OK;
}

static varve_status open_source(runner *self, const vv_table *table, varve_error *err) {
    vv_streaming *stream = &self->stream;
    const varve_options *given = stream->given;
    self->broker.table = vv_arena_strdup(&self->arena, table->location);
    self->broker.report = &stream->work.report;
    self->broker.once |= is_single(given);
    if (!stream->by_file)
        return vv_broker_open(&self->broker, &stream->source, err);
    self->inbox = (vv_inbox_config){
        vv_arena_strdup(&self->arena, table->state_folder), stream->work.temp_dir,
        given->settle.given ? (int64_t)given->settle.value : SETTLE_MS, given->match};
    if (given->moved_from)
        VV_CHECK(vv_inbox_identity(given->moved_from, &self->arena, &stream->former, err));
    return vv_inbox_open(&self->broker, &self->inbox, &stream->source, err);
}

static vv_queue_config queue_config(runner *self) {
    vv_streaming *stream = &self->stream;
    const varve_options *given = stream->given;
    size_t affordable = given->memory_limit ? given->memory_limit / COMMITS_IN_MEMORY : SIZE_MAX;
    vv_queue_config config = {
        .broker = stream->source,
        .report = &stream->work.report,
        .by_file = stream->by_file,
        .pins = stream->pins || given->reset_offsets,
        .pins_at_once = stream->pins && !is_single(given),
        .commit_bytes = given->commit_size ? given->commit_size : VV_MIN(affordable, COMMIT_BYTES),
        .interval_ms = given->interval.given ? (int64_t)given->interval.value : INTERVAL_MS};
    if (is_single(given))
        config.interval_ms = FOREVER_MS;
    if (is_single(given) && stream->by_file)
        config.commit_bytes = SIZE_MAX;
    return config;
}

/* Wrong flags and a damaged table show now, rather than with the first message. */
static varve_status check_table(void *context, varve_error *err) {
    runner *self = context;
    vv_streaming *stream = &self->stream;
    VV_OWNED(vv_batch) empty = vv_batch_new(stream, &(vv_claim){0}, NULL, stream->work.db);
    VV_AUTO(vv_attempt) attempt = vv_attempt_of(&empty->job);
    VV_CHECK(vv_attempt_open(&attempt, err));
    if (!attempt.sql.select || !attempt.sql.select->aggregates)
        VV_CHECK(vv_configure(&attempt, err));
    stream->counts.rows = self->figures.total.rows = attempt.table->state.rows;
    self->figures.total.snapshot_id = attempt.table->state.snapshot_id;
    /* A crash may have left the followers behind, and an idle stream has no commit to move them. */
    return stream->work.dry_run ? VARVE_OK : vv_follow(attempt.table, NULL, err);
}

static varve_status start(runner *self, varve_error *err) {
    vv_streaming *stream = &self->stream;
    VV_OWNED(vv_table) table = NULL;
    VV_CHECK(vv_table_open(stream->work.location, false, &table, err));
    if (!stream->source)
        VV_CHECK(open_source(self, table, err));
    VV_CHECK(vv_patiently(&stream->work, check_table, self, err));
    json_t *stored = NULL;
    VV_CHECK(vv_stream_offsets(stream, table, &stored, err));
    vv_queue_config config = queue_config(self);
    varve_status status = vv_queue_open(&config, stored, &stream->queue, err);
    json_decref(stored);
    return status;
}

static varve_status check_flags(const varve_options *options, bool by_file, varve_error *err) {
    if (!by_file && (options->settle.given || options->moved_from || options->expect_rows.given))
        return vv_fail(err, VARVE_EUSAGE,
                       "--settle, --moved-from and --expect-rows are only for a folder");
    if (!by_file && options->match)
        return vv_fail(err, VARVE_EUSAGE, "--match is only for a folder");
    if (options->expect_rows.given && !options->once)
        return vv_fail(err, VARVE_EUSAGE, "--expect-rows needs --once");
    if (options->moved_from && options->new_source)
        return vv_fail(err, VARVE_EUSAGE, "--moved-from and --new-source contradict each other");
    return VARVE_OK;
}

/* The batches' own guard counts bad messages, since it can say where they are. */
static void set_options(runner *self) {
    varve_options *options = &self->stream.options;
    *options = *self->stream.given;
    vv_voice_start(&self->voice, options);
    if (!self->stream.by_file)
        options->max_errors = (vv_count){true, UINT64_MAX};
    else if (!options->max_errors.given)
        options->max_errors = (vv_count){true, MOST_LETTERS_OF_FILES};
    options->memory_limit = options->memory_limit ? options->memory_limit / 2 : MEMORY;
}

varve_status varve_stream(const char *table, const char *source, const varve_options *options,
                          varve_summary *summary, varve_error *err) {
    VV_CHECK(vv_options_for("stream", &options, err));
    if (!table || !*table || !source || !*source)
        return vv_fail(err, VARVE_EUSAGE, "stream needs a table and a source");
    if (summary && summary->size < sizeof summary->size)
        return vv_fail(err, VARVE_EUSAGE, "the summary's size is not set");
    bool by_file = !vv_is_broker_url(source);
    VV_CHECK(check_flags(options, by_file, err));
    VV_AUTO(runner)
    self = {{options, .work.location = table, .by_file = by_file, .gate = {VV_GATE_INIT}},
            .most = SIZE_MAX,
            .figures.stream = &self.stream,
            .keeper.stream = &self.stream};
    set_options(&self);
    vv_work_start(&self.stream.work, &self.stream.options);
    VV_CHECK(vv_broker_config_of(source, options, &self.arena, &self.broker, err));
    self.stream.pins = self.broker.start != VV_FROM_EARLIEST;
    if (options->listen)
        VV_CHECK(vv_listener_open(&self.stream, options->listen, &self.listener, err));

    varve_error why;
    varve_status status = start(&self, &why);
    while (status == VARVE_ETRANSIENT && wait_out(&self, " for the table", &why))
        status = start(&self, &why);
    self.stream.counts.troubled = false;
    if (!status && self.listener)
        status = vv_listener_begin(self.listener, &why);
    if (!status)
        status = run(&self, &why);
    if (status)
        return vv_fail(err, status, "%s", why.message);
    if (summary) {
        self.figures.total.size = summary->size;
        memcpy(summary, &self.figures.total, VV_MIN(summary->size, sizeof self.figures.total));
    }
    return VARVE_OK;
}
