/* A librdkafka handle for the topic of a kafka:// URL. Its messages never hold a secret. */
#pragma once

#include "source/kafka_calls.h"
#include "source/offsets.h"

enum { VV_KAFKA_TIMEOUT_MS = 4000 };

typedef struct {
    const char *url, *brokers, *topic;
} vv_kafka_address;

VV_MUST_USE varve_status vv_kafka_address_parse(const char *url, vv_arena *arena,
                                                vv_kafka_address *out, varve_error *err);

/* A list of these ends with one that has no name. */
typedef struct {
    const char *name, *value;
} vv_kafka_setting;

/* Later members win, except that a user who contradicts `fixed` gets VARVE_EUSAGE. */
typedef struct {
    rd_kafka_type_t type;
    const vv_kafka_setting *usual;
    const char *variables; /* the prefix of those in the environment that are properties */
    const char *const *properties;
    size_t property_count;
    const vv_kafka_setting *fixed;
    const vv_kafka_setting *tuned; /* over the user's, in silence; may be NULL */
    void (*delivered)(rd_kafka_t *handle, const rd_kafka_message_t *message, void *client);
    bool lasting; /* it may be idle for long, and no timer of its own needs to be punctual */
} vv_kafka_role;

/* Zero is closed. It must not move once open. */
typedef struct {
    rd_kafka_t *handle;
    rd_kafka_topic_t *topic;
    vv_kafka_address address;
    bool answered; /* some broker has, so the login was once good */
    rd_kafka_resp_err_t trouble;
    char reason[512]; /* of the last trouble with a connection */
} vv_kafka_client;

/* Borrows the address's strings. It does not wait for a network. */
VV_MUST_USE varve_status vv_kafka_client_open(vv_kafka_client *client, vv_kafka_address address,
                                              const vv_kafka_role *role, varve_error *err);
void vv_kafka_client_clear(vv_kafka_client *client);

/* Explains `code`: VARVE_ETRANSIENT, or VARVE_EIO where waiting would not help. */
VV_MUST_USE varve_status vv_kafka_fail(vv_kafka_client *client, rd_kafka_resp_err_t code,
                                       varve_error *err);
/* Asks for the number of partitions. VARVE_ENOTFOUND if there is no such topic. `leaderless`, which
 * may be NULL, becomes a partition that no broker serves now, or -1. */
VV_MUST_USE varve_status vv_kafka_count(vv_kafka_client *client, size_t *count, int *leaderless,
                                        varve_error *err);

typedef rd_kafka_topic_partition_list_t *vv_kafka_list;
static inline void vv_kafka_list_clear(vv_kafka_list *list) {
    if (*list)
        vv_rdkafka.topic_partition_list_destroy(*list);
}

static inline void vv_kafka_list_add(vv_kafka_list list, const vv_kafka_client *client,
                                     size_t partition, int64_t offset) {
    vv_rdkafka.topic_partition_list_add(list, client->address.topic, (int32_t)partition)->offset =
        offset;
}
