/* A source of messages: a Kafka topic or a Kinesis stream.
 *
 * B1. Offsets are one JSON value of the back end's own making, which the table's commit stores. It
 *     holds all that is needed to go on, and to tell that the topic is still the same one. It holds
 *     no secret, and nothing that changes by itself: equal progress gives json_equal values.
 * B2. After a seek, polling gives every message beyond those offsets once, those of one key in
 *     order, and skips none.
 * B3. VARVE_ETRANSIENT is a fault to wait out, such as a broker that is down. The caller shows its
 *     message and calls again; nothing is lost, and what was added to the mail before it counts.
 *     Any other failure stops the stream. Where the offsets cannot be used, that is VARVE_EREFUSED
 *     and names --reset-offsets.
 * B4. One thread at a time makes the calls, and none should take more than a few seconds. */
#pragma once

#include <jansson.h>

#include "source/mail.h"
#include "util/report.h"

typedef enum { VV_FROM_EARLIEST, VV_FROM_LATEST, VV_FROM_TIME } vv_start;

/* All of it outlasts the broker. */
typedef struct {
    const char *url;
    const char *const *properties; /* NAME=VALUE each; later ones win. They may be secret. */
    size_t property_count;
    const char *table; /* its canonical location, from which to name a consumer group */
    /* Where to begin without offsets. A partition that is newer than them begins at its start. */
    vv_start start;
    int64_t start_ms;
    bool resets; /* offsets that cannot be used give way to `start`, with a notice; others stand */
    bool once;   /* `drained` is wanted */
    vv_report *report; /* for notices */
} vv_broker_config;

/* How far one partition is behind. */
typedef struct {
    const char *partition; /* as vv_mail_partition was told */
    const char *offset;    /* as people know it; NULL if nothing has been taken */
    int64_t messages, ms;  /* -1 where the source cannot tell */
} vv_lag;

typedef struct {
    vv_lag *items;
    size_t count;
} vv_lags;

typedef struct vv_broker vv_broker;

typedef struct {
    /* Begins at `offsets`, or by the configuration if they are NULL. It comes before the first
     * poll, and again to go back or forth after a lost race. */
    varve_status (*seek)(vv_broker *self, const json_t *offsets, varve_error *err);
    /* Adds what has arrived, stopping once mail->bytes reaches `max_bytes`. It waits up to
     * `wait_ms` only while it has nothing. With `once`, sets *drained when all has been given that
     * there was at the first seek; it need not hold later messages back. */
    varve_status (*poll)(vv_broker *self, vv_mail *mail, size_t max_bytes, int wait_ms,
                         bool *drained, varve_error *err);
    /* A new value, that shares nothing mutable: the offsets after all that has been polled. Right
     * after a seek, they pin what "latest" or a time came to. It never uses the network. */
    json_t *(*offsets)(vv_broker *self);
    /* Says that the table has committed these, for lag monitors. It neither waits nor fails, but
     * `close` sends what is pending. May be NULL. */
    void (*committed)(vv_broker *self, const json_t *offsets);
    /* Each partition of `offsets`, and how far it is behind. It needs no seek. Unless it `asks`, it
     * goes by what polling has shown, never uses the network, and cannot fail. */
    varve_status (*lag)(vv_broker *self, const json_t *offsets, bool asks, vv_arena *arena,
                        vv_lags *out, varve_error *err);
    void (*close)(vv_broker *self);
    /* Ends the wait of the current poll, or else of the next. Any thread may call it, despite B4.
     * It does not wait. May be NULL. */
    void (*wake)(vv_broker *self);
} vv_broker_ops;

/* A back end's own struct begins with this one. */
struct vv_broker {
    const vv_broker_ops *ops;
    const char *url;      /* without secrets: it is shown and stored, and `status` opens it */
    const char *identity; /* names the offsets, and outlives a change of hosts: "kafka:orders" */
    const char *topic;    /* stands in for the table that a tombstone does not name; or NULL */
    bool routing_keys;    /* keys only spread the load, as Kinesis's, and identify no row */
};

/* Whether a back end has that scheme. Any other source of a stream is a folder. */
bool vv_is_broker_url(const char *source);
/* Checks the URL and the properties, failing with VARVE_EUSAGE. It does not wait for a network. */
VV_MUST_USE varve_status vv_broker_open(const vv_broker_config *config, vv_broker **out,
                                        varve_error *err);
void vv_broker_close(vv_broker *broker);
VV_DEFINE_OWNED(vv_broker)
