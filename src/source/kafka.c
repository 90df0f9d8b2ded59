/* Reads every partition of a topic from the offsets that it is given. It joins no group.
 *
 * Any doubt, be it a fetch error, a new partition or a witness that has gone, has one cure: settle
 * the places against the topic again, and fetch anew from them. */
#include "source/kafka.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "source/kafka_halves.h"
#include "source/kafka_place.h"
#include "util/hash.h"
#include "util/system.h"

enum {
    RECOUNT_MS = 3000,
    /* A topic cannot be deleted, made and filled again without a longer pause in its messages. */
    SILENCE_MS = 300,
    FAREWELL_MS = 2000,
    STARVED_MS = 50,
    HOLDING_MS = 100,
};
/* So much without a pause may have been a full queue. */
#define BACKLOG_BYTES (16 * VV_MB)

typedef struct {
    const char *name;
    int64_t goal;             /* its end at the first seek */
    int64_t end;              /* at the last settling */
    bool at_end;              /* the last fetch found nothing more */
    int64_t passed;           /* where the latest such fetch stood */
    uint32_t number;          /* in this poll's mail, if there is a `last` */
    rd_kafka_message_t *last; /* of this poll: the next witness */
} partition;

typedef struct {
    vv_broker base;
    vv_broker_config config;
    vv_kafka_client reader, scout;
    vv_kafka_places places;
    vv_halves halves;
    VV_VEC(partition) partitions; /* at least as many as the places, while `settled` */
    bool settled, has_goals;
    size_t streak; /* bytes since the queue was last empty */
    bool fed;      /* since the fetchers were last woken */
    int64_t heard_ms, recount_ms;
    rd_kafka_queue_t *arrivals, *receipts;
    atomic_bool woken;
    size_t unanswered; /* commits of the group's offsets */
    vv_arena arena;
} kafka;

static const char *partition_name(const kafka *k, size_t number, vv_arena *arena) {
    return vv_arena_printf(arena, "%s[%zu]", k->base.topic, number);
}

/* Without --once, a topic that is not there may be yet to come. */
static varve_status awaiting_topic(const kafka *k, varve_status status) {
    return status == VARVE_ENOTFOUND && !k->config.once ? VARVE_ETRANSIENT : status;
}

/* The streams of a process all ask at the same moments, since one wake-up then serves many. */
static int64_t next_recount_ms(void) {
    return (vv_steady_ms() / RECOUNT_MS + 1) * RECOUNT_MS;
}

static varve_status settle(kafka *k, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    int64_t *ends = NULL;
    VV_CHECK(
        awaiting_topic(k, vv_kafka_settle(&k->scout, &k->config, &k->places, &arena, &ends, err)));
    vv_halves_reset(&k->halves, k->places.count);
    VV_AUTO(vv_kafka_list) list = vv_rdkafka.topic_partition_list_new((int)k->places.count);
    for (size_t i = 0; i < k->places.count; i++) {
        if (i == k->partitions.count)
            VV_PUSH(k->partitions, (partition){partition_name(k, i, &k->arena)});
        partition *p = &k->partitions.items[i];
        p->goal = k->has_goals ? VV_MIN(p->goal, ends[i]) : ends[i];
        p->end = ends[i];
        p->at_end = false;
        p->passed = 0;
        vv_kafka_list_add(list, &k->reader, i, k->places.items[i].next);
    }
    rd_kafka_resp_err_t code = vv_rdkafka.assign(k->reader.handle, list);
    if (code)
        return vv_kafka_fail(&k->scout, code, err);
    k->settled = k->has_goals = true;
    k->heard_ms = vv_now_ms();
    k->recount_ms = next_recount_ms();
    return VARVE_OK;
}

static varve_status seek(vv_broker *self, const json_t *offsets, varve_error *err) {
    kafka *k = (kafka *)self;
    k->settled = false;
    VV_CHECK(vv_kafka_places_read(offsets, &k->places, err));
    return settle(k, err);
}

/* It finds new partitions, and is how an idle stream learns that its broker has gone. */
static varve_status recount(kafka *k, varve_error *err) {
    size_t count = 0;
    int leaderless = -1;
    varve_status status = vv_kafka_count(&k->scout, &count, &leaderless, err);
    k->recount_ms = next_recount_ms();
    k->settled = !status && count == k->places.count;
    if (!status && leaderless >= 0)
        return vv_fail(err, VARVE_ETRANSIENT, "%s: no broker serves partition %d", k->base.url,
                       leaderless);
    return awaiting_topic(k, status);
}

/* Asked after a message has come, so that the answer covers that message. */
static bool witness_stands(kafka *k, size_t preferred) {
    for (size_t i = 0; i < k->places.count; i++) {
        size_t number = (preferred + i) % k->places.count;
        if (k->places.items[number].witness >= 0)
            return vv_kafka_witness_stands(&k->scout, number, &k->places.items[number]);
    }
    return true;
}

/* The slower test, for when compaction or retention has removed the witness. */
static bool places_stand(kafka *k) {
    VV_AUTO(vv_arena) arena = {0};
    vv_broker_config strict = k->config;
    strict.resets = false;
    int64_t *ends = NULL;
    size_t count = k->places.count;
    varve_error ignored;
    bool stand = !vv_kafka_settle(&k->scout, &strict, &k->places, &arena, &ends, &ignored);
    k->places.count = count;
    return stand;
}

static void name_witnesses(kafka *k) {
    for (size_t i = 0; i < k->places.count; i++) {
        partition *p = &k->partitions.items[i];
        if (!p->last)
            continue;
        k->places.items[i].witness = p->last->offset;
        k->places.items[i].hash = vv_kafka_hash(p->last);
        vv_rdkafka.message_destroy(p->last);
        p->last = NULL;
    }
}

/* Keeps the message, and puts the one that it replaces in *message. */
static varve_status take(kafka *k, rd_kafka_message_t **message, vv_mail *mail, varve_error *err) {
    rd_kafka_message_t *m = *message;
    partition *p = &k->partitions.items[m->partition];
    vv_kafka_place *place = &k->places.items[m->partition];
    if (!p->last)
        p->number = vv_mail_partition(mail, p->name);
    vv_polled polled = {.partition = p->number,
                        .offset = (uint64_t)m->offset,
                        .time_ms = VV_MAX(vv_rdkafka.message_timestamp(m, NULL), 0),
                        .key = {m->key, m->key_len},
                        .value = {m->payload, m->len}};
    VV_CHECK(vv_mail_add(mail, &polled, err));
    place->next = m->offset + 1;
    place->time_ms = VV_MAX(place->time_ms, polled.time_ms);
    *message = p->last;
    p->last = m;
    return VARVE_OK;
}

static varve_status on_event(kafka *k, const rd_kafka_message_t *event, varve_error *err) {
    if (event->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        partition *p = &k->partitions.items[event->partition];
        p->at_end = true;
        p->passed = event->offset;
        vv_halves_note_end(&k->halves, (size_t)event->partition);
        return VARVE_OK;
    }
    k->settled = false;
    if (event->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
        return VARVE_OK;
    VV_TRY(vv_kafka_fail(&k->scout, event->err, err), err, "partition %d at offset %" PRId64,
           event->partition, k->places.items[event->partition].next);
    return VARVE_OK;
}

static varve_status on_message(kafka *k, rd_kafka_message_t **message, vv_mail *mail,
                               varve_error *err) {
    const rd_kafka_message_t *m = *message;
    /* Trouble with the group costs only the lag monitors. */
    if (!m->rkt || (size_t)m->partition >= k->places.count)
        return m->err == RD_KAFKA_RESP_ERR__FATAL ? vv_kafka_fail(&k->scout, m->err, err)
                                                  : VARVE_OK;
    if (m->err)
        return on_event(k, m, err);
    int64_t now = vv_now_ms();
    if (now - k->heard_ms > SILENCE_MS) {
        name_witnesses(k);
        k->settled = witness_stands(k, (size_t)m->partition) || places_stand(k);
        if (!k->settled)
            return VARVE_OK;
        now = vv_now_ms();
    }
    k->heard_ms = now;
    if (m->offset < k->places.items[m->partition].next)
        return VARVE_OK;
    k->partitions.items[m->partition].at_end = false;
    k->fed = true;
    k->streak += m->len;
    return vv_halves_hold(&k->halves, message) ? VARVE_OK : take(k, message, mail, err);
}

static varve_status take_released(kafka *k, vv_mail *mail, varve_error *err) {
    vv_halves_choose(&k->halves);
    for (size_t i = 0; i < k->places.count; i++) {
        for (rd_kafka_message_t *message; (message = vv_halves_release(&k->halves, i));) {
            varve_status status = take(k, &message, mail, err);
            if (message)
                vv_rdkafka.message_destroy(message);
            VV_CHECK(status);
        }
        /* This is how the place passes transactions' markers and aborted messages. */
        vv_kafka_place *place = &k->places.items[i];
        if (!vv_halves_holds(&k->halves, i))
            place->next = VV_MAX(place->next, k->partitions.items[i].passed);
    }
    return VARVE_OK;
}

static int64_t known_end(kafka *k, size_t number) {
    int64_t low = 0, high = -1;
    if (number >= k->partitions.count)
        return -1;
    (void)vv_rdkafka.get_watermark_offsets(k->reader.handle, k->base.topic, (int32_t)number, &low,
                                           &high);
    return VV_MAX(high, k->partitions.items[number].end);
}

/* Before version 2.2, librdkafka rests for a second once its queue has been full. Any request to
 * a partition's leader ends the rest, but also delays a fetch that was on its way. */
static void wake_fetchers(kafka *k) {
    bool rests = k->streak >= BACKLOG_BYTES || vv_now_ms() - k->heard_ms >= STARVED_MS;
    k->streak = 0;
    if (!k->fed || !rests || vv_rdkafka.version() >= 0x02020000)
        return;
    k->fed = false;
    VV_AUTO(vv_kafka_list) list = vv_rdkafka.topic_partition_list_new(0);
    for (size_t i = 0; i < k->places.count; i++) {
        if (!k->partitions.items[i].at_end && k->places.items[i].next < known_end(k, i))
            vv_kafka_list_add(list, &k->reader, i, RD_KAFKA_OFFSET_END);
    }
    if (list->cnt)
        (void)vv_rdkafka.offsets_for_times(k->reader.handle, list, VV_KAFKA_TIMEOUT_MS);
}

static bool is_drained(const kafka *k) {
    for (size_t i = 0; k->settled && i < k->places.count; i++) {
        if (k->places.items[i].next < k->partitions.items[i].goal)
            return false;
    }
    return k->settled && k->config.once;
}

/* It ends in time for the recount, and to look again at halves whose patience may have run out. */
static rd_kafka_message_t *await_message(kafka *k, int64_t deadline) {
    if (atomic_exchange(&k->woken, false))
        return NULL;
    wake_fetchers(k);
    int64_t left = VV_MIN(deadline, k->recount_ms) - vv_steady_ms();
    if (k->halves.bytes)
        left = VV_MIN(left, HOLDING_MS);
    return vv_rdkafka.consumer_poll(k->reader.handle, (int)VV_MAX(left, 0));
}

static void wake(vv_broker *self) {
    kafka *k = (kafka *)self;
    k->woken = true;
    vv_rdkafka.queue_yield(k->arrivals);
}

static varve_status gather(kafka *k, vv_mail *mail, size_t max_bytes, int wait_ms,
                           varve_error *err) {
    size_t had = mail->messages.count;
    int64_t deadline = vv_steady_ms() + wait_ms;
    size_t held = k->halves.bytes;
    while (k->settled && mail->bytes < max_bytes && k->halves.bytes < held + max_bytes) {
        rd_kafka_message_t *message = vv_rdkafka.consumer_poll(k->reader.handle, 0);
        if (!message)
            VV_CHECK(take_released(k, mail, err));
        if (!message && mail->messages.count == had && !is_drained(k))
            message = await_message(k, deadline);
        if (!message)
            break;
        varve_status status = on_message(k, &message, mail, err);
        if (message)
            vv_rdkafka.message_destroy(message);
        VV_CHECK(status);
    }
    return k->settled ? take_released(k, mail, err) : VARVE_OK;
}

static void on_receipt(rd_kafka_t *handle, rd_kafka_resp_err_t code,
                       rd_kafka_topic_partition_list_t *offsets, void *context) {
    (void)handle, (void)offsets;
    kafka *k = context;
    k->unanswered--;
    if (code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
        code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID)
        vv_notice(k->config.report,
                  "the consumer group takes no offsets, so lag monitors will not see this stream "
                  "(%s); --property group.id=NAME names another",
                  vv_rdkafka.err2str(code));
}

static varve_status poll_topic(vv_broker *self, vv_mail *mail, size_t max_bytes, int wait_ms,
                               bool *drained, varve_error *err) {
    kafka *k = (kafka *)self;
    *drained = false;
    vv_rdkafka.queue_poll_callback(k->receipts, 0);
    if (k->settled && vv_steady_ms() >= k->recount_ms)
        VV_CHECK(recount(k, err));
    if (!k->settled)
        VV_CHECK(settle(k, err));
    varve_status status = gather(k, mail, max_bytes, wait_ms, err);
    name_witnesses(k);
    *drained = !status && is_drained(k);
    return status;
}

static json_t *current_offsets(vv_broker *self) {
    return vv_kafka_places_json(&((kafka *)self)->places);
}

static void committed(vv_broker *self, const json_t *offsets) {
    kafka *k = (kafka *)self;
    VV_AUTO(vv_kafka_places) places = {0};
    varve_error ignored;
    if (!k->config.table || vv_kafka_places_read(offsets, &places, &ignored) || !places.count)
        return;
    VV_AUTO(vv_kafka_list) list = vv_rdkafka.topic_partition_list_new((int)places.count);
    for (size_t i = 0; i < places.count; i++)
        vv_kafka_list_add(list, &k->reader, i, places.items[i].next);
    k->unanswered += !vv_rdkafka.commit_queue(k->reader.handle, list, k->receipts, on_receipt, k);
}

static varve_status lag(vv_broker *self, const json_t *offsets, bool asks, vv_arena *arena,
                        vv_lags *out, varve_error *err) {
    kafka *k = (kafka *)self;
    VV_AUTO(vv_kafka_places) places = {0};
    VV_CHECK(vv_kafka_places_read(offsets, &places, err));
    size_t count = 0;
    if (asks)
        VV_CHECK(vv_kafka_count(&k->scout, &count, NULL, err));
    int64_t *ends = VV_NEW(arena, int64_t, count);
    if (asks)
        VV_CHECK(vv_kafka_offsets_at(&k->scout, RD_KAFKA_OFFSET_END, count, ends, err));
    *out = (vv_lags){.count = VV_MAX(places.count, count)};
    out->items = VV_NEW(arena, vv_lag, out->count);
    for (size_t i = 0; i < out->count; i++) {
        int64_t next = i < places.count ? places.items[i].next : 0;
        int64_t end = i < count ? ends[i] : asks ? -1 : known_end(k, i);
        out->items[i] =
            (vv_lag){partition_name(k, i, arena), vv_arena_printf(arena, "%" PRId64, next),
                     end < next ? -1 : end - next, -1};
    }
    return VARVE_OK;
}

static void close_topic(vv_broker *self) {
    kafka *k = (kafka *)self;
    for (int64_t end = vv_now_ms() + FAREWELL_MS; k->unanswered && vv_now_ms() < end;)
        vv_rdkafka.queue_poll_callback(k->receipts, 20);
    if (k->receipts)
        vv_rdkafka.queue_destroy(k->receipts);
    if (k->arrivals)
        vv_rdkafka.queue_destroy(k->arrivals);
    vv_halves_clear(&k->halves);
    vv_kafka_client_clear(&k->reader);
    vv_kafka_client_clear(&k->scout);
    vv_kafka_places_clear(&k->places);
    free(k->partitions.items);
    vv_arena_clear(&k->arena);
    free(k);
}

/* After the table's folder, and unlike that of any other table. */
static const char *group_name(const char *table, vv_arena *arena) {
    if (!table)
        return "varve";
    const char *slash = strrchr(table, '/');
    return vv_arena_printf(arena, "varve-%s-%08" PRIx32, slash ? slash + 1 : table,
                           (uint32_t)vv_hash64(table, strlen(table), 0));
}

static varve_status open_clients(kafka *k, const char *variables, varve_error *err) {
    static const vv_kafka_setting fixed[] = {{"isolation.level", "read_committed"},
                                             {"enable.auto.commit", "false"},
                                             {"enable.auto.offset.store", "false"},
                                             {"auto.offset.reset", "error"},
                                             {"enable.partition.eof", "true"},
                                             {"allow.auto.create.topics", "false"},
                                             {0}};
    /* It wants one message of a partition. */
    static const vv_kafka_setting scouting[] = {{"max.partition.fetch.bytes", "16384"},
                                                {"queued.min.messages", "1"},
                                                {"fetch.min.bytes", "1"},
                                                {"fetch.wait.max.ms", "10"},
                                                {0}};
    const vv_kafka_setting usual[] = {{"group.id", group_name(k->config.table, &k->arena)},
                                      {"check.crcs", "true"},
                                      {"fetch.wait.max.ms", k->config.once ? "100" : "500"},
                                      {"fetch.queue.backoff.ms", "10"},
                                      {"queued.max.messages.kbytes", "32768"},
                                      {0}};
    vv_kafka_address address;
    VV_CHECK(vv_kafka_address_parse(k->config.url, &k->arena, &address, err));
    k->base.url = address.url;
    k->base.topic = address.topic;
    k->base.identity = vv_arena_printf(&k->arena, "kafka:%s", address.topic);
    vv_kafka_role role = {RD_KAFKA_CONSUMER,        usual, variables, k->config.properties,
                          k->config.property_count, fixed};
    role.lasting = !k->config.once && k->config.table;
    VV_CHECK(vv_kafka_client_open(&k->reader, address, &role, err));
    vv_rdkafka.poll_set_consumer(k->reader.handle);
    k->arrivals = vv_rdkafka.queue_get_consumer(k->reader.handle);
    k->receipts = vv_rdkafka.queue_new(k->reader.handle);
    role.usual = NULL;
    role.tuned = scouting;
    return vv_kafka_client_open(&k->scout, address, &role, err);
}

varve_status vv_kafka_open_with(const vv_broker_config *config, const char *variables,
                                vv_broker **out, varve_error *err) {
    static const vv_broker_ops ops = {seek,        poll_topic, current_offsets, committed, lag,
                                      close_topic, wake};
    kafka *k = vv_alloc(1, sizeof *k);
    *k = (kafka){.base = {&ops}, .config = *config, .halves.reader = &k->reader};
    varve_status status = open_clients(k, variables, err);
    if (status)
        close_topic(&k->base);
    *out = status ? NULL : &k->base;
    return status;
}

varve_status vv_kafka_open(const vv_broker_config *config, vv_broker **out, varve_error *err) {
    return vv_kafka_open_with(config, VV_KAFKA_VARIABLES, out, err);
}
