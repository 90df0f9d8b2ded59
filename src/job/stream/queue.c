#include "job/stream/queue.h"

#include <time.h>

#include "util/system.h"

enum { POLL_MS = 100, GATHER_MS = 5, MEASURE_MS = 500, QUIET_MS = 600000, DOZE_MS = 5000 };
enum { SPARE_MS = 1000 };
/* Small enough that those of a backlog are all full, so that each fits the memory of another. */
#define PARCEL_BYTES (2 * VV_MB)

struct vv_queue {
    vv_queue_config config;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;

    VV_VEC(vv_parcel *) parcels;
    size_t claimed, held;   /* of the first parcels */
    VV_VEC(vv_mail) spares; /* the memory of full parcels, which costs more to get than to fill */
    size_t open_bytes;      /* in those that are not claimed */
    json_t *stored, *staged;
    size_t staged_count;
    uint64_t version, rewinds;
    bool drained, stopping, closing;
    bool tells; /* the broker has yet to hear of `stored` */
    varve_status failure;
    varve_error why;

    uint64_t messages;
    bool troubled, polled;
    vv_arena lag_arena;
    vv_lags lags;
};

static void wait_until(vv_queue *self, int64_t ms) {
    pthread_cond_timedwait(&self->changed, &self->lock,
                           &(struct timespec){ms / 1000, ms % 1000 * 1000000});
}

static void unlock_changed(vv_queue *self) {
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

/* For a change that the reading thread must see, even if it is waiting in a poll. */
static void unlock_for_reader(vv_queue *self) {
    vv_broker *broker = self->config.broker;
    if (broker->ops->wake)
        broker->ops->wake(broker);
    unlock_changed(self);
}

static void replace(json_t **held, json_t *value) {
    json_incref(value);
    json_decref(*held);
    *held = value;
}

static void release(vv_parcel *parcel) {
    if (atomic_fetch_sub(&parcel->holders, 1) != 1)
        return;
    vv_mail_clear(&parcel->mail);
    json_decref(parcel->offsets);
    free(parcel);
}

void vv_claim_add(vv_claim *claim, vv_parcel *parcel) {
    atomic_fetch_add(&parcel->holders, 1);
    VV_PUSH(claim->parcels, parcel);
}

void vv_claim_clear(vv_claim *claim) {
    for (size_t i = 0; i < claim->parcels.count; i++)
        release(claim->parcels.items[i]);
    free(claim->parcels.items);
    json_decref(claim->offsets);
    *claim = (vv_claim){0};
}

/* What the reading thread has in hand while it does not hold the lock. */
typedef struct {
    json_t *stored;
    json_t *known; /* the offsets as of the latest seek or parcel */
    int64_t known_ms;
    uint64_t rewinds; /* that its latest seek has followed */
    bool sought, drained, polled;
    bool pins; /* where that seek came to has yet to be queued */
    unsigned failures;
    int64_t measured_ms, fed_ms;
    int64_t calm_ms; /* since when no parcel has been full; 0 if the latest was */
} reader;

/* A parcel gathers for a moment, or a trickle would make one of every message. */
static varve_status fill(vv_queue *self, reader *own, vv_parcel *parcel, varve_error *err) {
    vv_broker *broker = self->config.broker;
    vv_mail *mail = &parcel->mail;
    size_t most = VV_MIN(PARCEL_BYTES, self->config.commit_bytes);
    int idle_ms = broker->ops->wake ? DOZE_MS : VV_IDLE_TICK_MS;
    int wait_ms = vv_steady_ms() - own->fed_ms < VV_IDLE_AFTER_MS ? POLL_MS : idle_ms;
    VV_CHECK(broker->ops->poll(broker, mail, most, wait_ms, &own->drained, err));
    parcel->arrived_ms = vv_steady_ms();
    own->fed_ms = mail->bytes ? parcel->arrived_ms : own->fed_ms;
    while (!self->config.by_file && mail->bytes && mail->bytes < most && !own->drained) {
        int64_t left = parcel->arrived_ms + GATHER_MS - vv_steady_ms();
        if (left <= 0)
            break;
        VV_CHECK(broker->ops->poll(broker, mail, most, (int)left, &own->drained, err));
    }
    return VARVE_OK;
}

/* Offsets can move with no message, as past a transaction's marker or a quiet shard's past. Unless
 * that is committed now and then, retention overtakes the table's. NULL if it is not time. */
static json_t *moved_quietly(vv_broker *broker, reader *own) {
    if (!own->drained && vv_steady_ms() - own->known_ms < QUIET_MS)
        return NULL;
    own->known_ms = vv_steady_ms();
    json_t *offsets = broker->ops->offsets(broker);
    if (!json_equal(offsets, own->known))
        return offsets;
    json_decref(offsets);
    return NULL;
}

/* Leaves the parcel without offsets if there is nothing in it to commit. A folder's start is only
 * known after its first poll. */
static varve_status read_parcel(vv_queue *self, reader *own, vv_parcel *parcel, varve_error *err) {
    vv_broker *broker = self->config.broker;
    bool by_file = self->config.by_file;
    parcel->arrived_ms = vv_steady_ms();
    if (!own->sought) {
        VV_CHECK(broker->ops->seek(broker, own->stored, err));
        own->sought = true;
        json_t *start = broker->ops->offsets(broker);
        own->pins = self->config.pins && (by_file ? !own->stored : !json_equal(start, own->stored));
        replace(&own->known, start);
        own->known_ms = parcel->arrived_ms;
        json_decref(start);
    }
    varve_status status = own->pins && !by_file ? VARVE_OK : fill(self, own, parcel, err);
    if (parcel->mail.messages.count ? !status || status == VARVE_ETRANSIENT : own->pins && !status)
        parcel->offsets = broker->ops->offsets(broker);
    else if (!status && own->stored)
        parcel->offsets = moved_quietly(broker, own);
    parcel->alone = own->pins && self->config.pins_at_once;
    own->pins &= !parcel->offsets;
    if (parcel->offsets) {
        replace(&own->known, parcel->offsets);
        own->known_ms = parcel->arrived_ms;
    }
    return status;
}

static void push(vv_queue *self, vv_parcel *parcel) {
    size_t count = self->parcels.count;
    if (count > self->claimed && !self->config.by_file && !self->parcels.items[count - 1]->alone)
        replace(&self->parcels.items[count - 1]->offsets, NULL);
    atomic_fetch_add(&parcel->holders, 1);
    VV_PUSH(self->parcels, parcel);
    self->open_bytes += parcel->mail.bytes;
    self->messages += parcel->mail.messages.count;
    self->version++;
}

static bool reads(const vv_queue *self) {
    return !self->drained && !self->stopping && !self->failure;
}

static void free_spares(vv_queue *self) {
    while (self->spares.count)
        vv_mail_clear(&self->spares.items[--self->spares.count]);
}

static vv_parcel *new_parcel(vv_queue *self, bool behind) {
    vv_parcel *parcel = vv_alloc(1, sizeof *parcel);
    parcel->holders = 1;
    if (!behind)
        free_spares(self);
    if (self->spares.count)
        parcel->mail = self->spares.items[--self->spares.count];
    return parcel;
}

/* Called with the lock, which it lets go meanwhile. */
static void read_once(vv_queue *self, reader *own) {
    if (own->rewinds != self->rewinds)
        own->sought = false;
    own->rewinds = self->rewinds;
    own->drained = false;
    replace(&own->stored, self->stored);
    vv_parcel *parcel = new_parcel(self, !own->calm_ms || vv_steady_ms() - own->calm_ms < SPARE_MS);
    pthread_mutex_unlock(&self->lock);
    varve_error why;
    varve_status status = read_parcel(self, own, parcel, &why);
    if (parcel->mail.bytes >= PARCEL_BYTES / 2)
        own->calm_ms = 0;
    else if (!own->calm_ms)
        own->calm_ms = vv_steady_ms();
    if (status == VARVE_ETRANSIENT)
        vv_notice(self->config.report, "waiting for the source: %s", why.message);
    pthread_mutex_lock(&self->lock);
    if (own->rewinds == self->rewinds) {
        if (parcel->offsets && !self->stopping)
            push(self, parcel);
        self->drained = own->drained && !status;
        self->troubled = status == VARVE_ETRANSIENT;
        if (status && !self->troubled) {
            self->failure = status;
            self->why = why;
        }
        own->polled |= !status && !parcel->alone;
        if (parcel->offsets || !reads(self))
            pthread_cond_broadcast(&self->changed);
    }
    release(parcel);
    own->failures = status == VARVE_ETRANSIENT ? own->failures + 1 : 0;
    int64_t until = own->failures ? vv_steady_ms() + vv_patience_ms(own->failures - 1) : 0;
    while (until && !self->stopping && vv_steady_ms() < until)
        wait_until(self, until);
}

/* Neither call waits, so the lock is kept. */
static void keep_books(vv_queue *self, reader *own) {
    vv_broker *broker = self->config.broker;
    if (self->tells && self->stored && broker->ops->committed)
        broker->ops->committed(broker, self->stored);
    bool due = vv_steady_ms() - own->measured_ms >= MEASURE_MS || own->polled != self->polled;
    self->polled = own->polled;
    if (own->sought && (self->tells || due)) {
        varve_error ignored;
        vv_arena_reset(&self->lag_arena);
        self->lags = (vv_lags){0};
        if (self->stored || self->config.by_file)
            (void)broker->ops->lag(broker, self->stored, false, &self->lag_arena, &self->lags,
                                   &ignored);
        own->measured_ms = vv_steady_ms();
    }
    self->tells = false;
}

static void *read_on(void *context) {
    vv_queue *self = context;
    reader own = {.fed_ms = vv_steady_ms()};
    pthread_mutex_lock(&self->lock);
    for (keep_books(self, &own); !self->closing; keep_books(self, &own)) {
        if (reads(self) && self->open_bytes < self->config.commit_bytes)
            read_once(self, &own);
        else
            pthread_cond_wait(&self->changed, &self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    json_decref(own.stored);
    json_decref(own.known);
    return NULL;
}

static void drop(vv_queue *self, size_t count) {
    for (size_t i = 0; i < count; i++) {
        vv_parcel *parcel = self->parcels.items[i];
        if (parcel->holders == 1 && parcel->mail.messages.count > 1 &&
            parcel->mail.bytes >= PARCEL_BYTES / 2 && reads(self)) {
            vv_mail_reset(&parcel->mail);
            VV_PUSH(self->spares, parcel->mail);
            parcel->mail = (vv_mail){0};
        }
        release(parcel);
    }
    self->parcels.count -= count;
    for (size_t i = 0; i < self->parcels.count; i++)
        self->parcels.items[i] = self->parcels.items[count + i];
    replace(&self->staged, NULL);
    self->held = self->staged_count = 0;
    self->version++;
}

static void destroy(vv_queue *self) {
    drop(self, self->parcels.count);
    free(self->parcels.items);
    free_spares(self);
    free(self->spares.items);
    json_decref(self->stored);
    vv_arena_clear(&self->lag_arena);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

varve_status vv_queue_open(const vv_queue_config *config, json_t *stored, vv_queue **out,
                           varve_error *err) {
    vv_queue *self = vv_alloc(1, sizeof *self);
    *self = (vv_queue){*config, .lock = PTHREAD_MUTEX_INITIALIZER, .stored = json_incref(stored)};
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&self->changed, &steady);
    pthread_condattr_destroy(&steady);
    int code = pthread_create(&self->thread, NULL, read_on, self);
    if (code) {
        destroy(self);
        return vv_fail_errno(err, code, "starting a thread");
    }
    *out = self;
    return VARVE_OK;
}

void vv_queue_stop(vv_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->stopping = true;
    unlock_for_reader(queue);
}

void vv_queue_close(vv_queue *queue) {
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->stopping = queue->closing = true;
    unlock_for_reader(queue);
    pthread_join(queue->thread, NULL);
    destroy(queue);
}

/* What is held gets a last try when the source has no more. */
static int64_t due_ms(const vv_queue *self) {
    size_t first = VV_MAX(self->claimed, self->held);
    if (self->claimed == self->parcels.count)
        return INT64_MAX;
    if (!reads(self) || self->open_bytes >= self->config.commit_bytes ||
        (first < self->parcels.count && self->parcels.items[first]->alone))
        return 0;
    return first < self->parcels.count
               ? self->parcels.items[first]->arrived_ms + self->config.interval_ms
               : INT64_MAX;
}

static void take(vv_queue *self, size_t most, vv_claim *out) {
    size_t bytes = 0;
    vv_parcel *last = NULL;
    do {
        last = self->parcels.items[self->claimed++];
        vv_claim_add(out, last);
        bytes += last->mail.bytes;
    } while (self->claimed < self->parcels.count && !last->alone &&
             (!last->offsets || (bytes < self->config.commit_bytes && out->parcels.count < most)));
    out->offsets = json_incref(last->offsets);
    out->full = bytes >= self->config.commit_bytes;
    self->open_bytes -= bytes;
    pthread_cond_broadcast(&self->changed);
}

bool vv_queue_claim(vv_queue *queue, size_t most, int wait_ms, const atomic_bool *unless,
                    vv_claim *out) {
    int64_t until = vv_steady_ms() + wait_ms;
    pthread_mutex_lock(&queue->lock);
    while (!(unless && *unless)) {
        int64_t now = vv_steady_ms(), due = due_ms(queue);
        if (now >= due)
            take(queue, most, out);
        if (now >= VV_MIN(due, until) || (!unless && !reads(queue)))
            break;
        wait_until(queue, VV_MIN(due, until));
    }
    pthread_mutex_unlock(&queue->lock);
    return out->parcels.count;
}

void vv_queue_wake(vv_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    unlock_changed(queue);
}

bool vv_queue_unclaim(vv_queue *queue, bool holds) {
    pthread_mutex_lock(&queue->lock);
    queue->held = holds ? queue->claimed : 0;
    while (queue->claimed)
        queue->open_bytes += queue->parcels.items[--queue->claimed]->mail.bytes;
    bool may_grow = reads(queue) && queue->open_bytes < queue->config.commit_bytes;
    bool has_grown = queue->held < queue->parcels.count;
    bool goes_on = may_grow || (has_grown && queue->open_bytes < queue->config.commit_bytes);
    unlock_changed(queue);
    return goes_on;
}

void vv_queue_stage(vv_queue *queue, size_t count, json_t *offsets) {
    pthread_mutex_lock(&queue->lock);
    replace(&queue->staged, offsets);
    queue->staged_count = count;
    queue->version++;
    pthread_mutex_unlock(&queue->lock);
}

void vv_queue_pop(vv_queue *queue, size_t count, bool committed) {
    pthread_mutex_lock(&queue->lock);
    if (committed)
        replace(&queue->stored, queue->staged);
    queue->tells |= committed;
    queue->claimed -= count;
    drop(queue, count);
    unlock_for_reader(queue);
}

void vv_queue_rewind(vv_queue *queue, json_t *stored) {
    pthread_mutex_lock(&queue->lock);
    replace(&queue->stored, stored);
    drop(queue, queue->parcels.count);
    queue->claimed = queue->open_bytes = 0;
    queue->drained = false;
    queue->failure = VARVE_OK;
    queue->rewinds++;
    unlock_for_reader(queue);
}

bool vv_queue_ended(vv_queue *queue, varve_status *status, varve_error *err) {
    pthread_mutex_lock(&queue->lock);
    bool ended = !reads(queue) && !queue->parcels.count;
    *status = ended ? queue->failure : VARVE_OK;
    if (*status && err)
        *err = queue->why;
    pthread_mutex_unlock(&queue->lock);
    return ended;
}

vv_queue_view vv_queue_look(vv_queue *queue, bool parcels) {
    pthread_mutex_lock(&queue->lock);
    vv_queue_view view = {.stored = json_incref(queue->stored),
                          .staged = json_incref(queue->staged),
                          .staged_count = queue->staged_count,
                          .version = queue->version};
    for (size_t i = 0; parcels && i < queue->parcels.count; i++)
        vv_claim_add(&view.all, queue->parcels.items[i]);
    pthread_mutex_unlock(&queue->lock);
    return view;
}

void vv_queue_view_clear(vv_queue_view *view) {
    vv_claim_clear(&view->all);
    json_decref(view->stored);
    json_decref(view->staged);
    *view = (vv_queue_view){0};
}

vv_queue_figures vv_queue_measure(vv_queue *queue, vv_arena *arena) {
    pthread_mutex_lock(&queue->lock);
    vv_queue_figures figures = {queue->messages, .troubled = queue->troubled,
                                .polled = queue->polled};
    for (size_t i = 0; i < queue->parcels.count; i++) {
        figures.waiting_messages += queue->parcels.items[i]->mail.messages.count;
        figures.waiting_bytes += queue->parcels.items[i]->mail.bytes;
    }
    figures.lags = (vv_lags){VV_NEW(arena, vv_lag, queue->lags.count), queue->lags.count};
    for (size_t i = 0; i < queue->lags.count; i++) {
        const vv_lag *lag = &queue->lags.items[i];
        figures.lags.items[i] =
            (vv_lag){vv_arena_strdup(arena, lag->partition), NULL, lag->messages, lag->ms};
    }
    pthread_mutex_unlock(&queue->lock);
    return figures;
}
