#include "source/kafka_client.h"

#include <stdio.h>
#include <strings.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "net/url.h"
#include "util/text.h"

#define EVENT_HUBS ".servicebus.windows.net"

enum { MAX_TOPIC_BYTES = 249, GLANCE_MS = 1000, SLACK_NS = 20000000 };

varve_status vv_kafka_address_parse(const char *url, vv_arena *arena, vv_kafka_address *out,
                                    varve_error *err) {
    if (strpbrk(url, "@?"))
        return vv_fail(err, VARVE_EUSAGE,
                       "a kafka:// URL takes no login and no settings: give them in a file with "
                       "--properties, or as variables such as VARVE_KAFKA_SASL_PASSWORD");
    const char *brokers = url + strlen("kafka://");
    size_t len = strspn(brokers, VV_TOPIC_BYTES ":,[]");
    const char *topic = brokers + len + (brokers[len] == '/');
    size_t topic_len = strspn(topic, VV_TOPIC_BYTES);
    if (!len || brokers[len] != '/' || !topic_len || topic_len > MAX_TOPIC_BYTES ||
        (topic[topic_len] && strcmp(topic + topic_len, "/") != 0))
        return vv_fail(err, VARVE_EUSAGE, "%s is not kafka://HOST:PORT[,HOST:PORT...]/TOPIC",
                       vv_show_name(url).text);
    out->brokers = vv_arena_copy(arena, brokers, len);
    out->topic = vv_arena_copy(arena, topic, topic_len);
    if (strcasestr(out->brokers, EVENT_HUBS) && !strpbrk(out->brokers, ":,"))
        out->brokers = vv_arena_printf(arena, "%s:9093", out->brokers);
    out->url = vv_arena_printf(arena, "kafka://%s/%s", out->brokers, out->topic);
    return VARVE_OK;
}

/* What this librdkafka is too old to know is left out. */
static void set_all(rd_kafka_conf_t *conf, const vv_kafka_setting *settings) {
    for (; settings && settings->name; settings++)
        (void)vv_rdkafka.conf_set(conf, settings->name, settings->value, NULL, 0);
}

static varve_status set_given(rd_kafka_conf_t *conf, const vv_kafka_role *role, const char *name,
                              const char *value, varve_error *err) {
    for (const vv_kafka_setting *fixed = role->fixed; fixed->name; fixed++) {
        if (strcmp(fixed->name, name) == 0 && strcasecmp(fixed->value, value) != 0)
            return vv_fail(err, VARVE_EUSAGE,
                           "the Kafka property %s must stay %s, so that every message counts once",
                           name, fixed->value);
    }
    char reason[512];
    rd_kafka_conf_res_t result = vv_rdkafka.conf_set(conf, name, value, reason, sizeof reason);
    if (result == RD_KAFKA_CONF_OK)
        return VARVE_OK;
    bool quotes_value = result == RD_KAFKA_CONF_INVALID && *value && strstr(reason, value);
    return vv_fail(err, VARVE_EUSAGE, "the Kafka property %s: %s", vv_show_name(name).text,
                   quotes_value ? "librdkafka does not take that value" : reason);
}

/* SASL_PASSWORD is sasl.password; two underscores stand for one. */
static const char *property_of(vv_arena *arena, vv_str variable) {
    char *name = VV_NEW(arena, char, variable.len + 1), *at = name;
    for (size_t i = 0; i < variable.len; i++) {
        char byte = variable.data[i];
        if (byte == '_' && variable.data[i + 1] == '_')
            *at++ = variable.data[i++];
        else
            *at++ = (char)(byte == '_' ? '.' : byte >= 'A' && byte <= 'Z' ? byte | ' ' : byte);
    }
    return name;
}

static varve_status set_users(rd_kafka_conf_t *conf, const vv_kafka_role *role, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    size_t prefix = strlen(role->variables);
    for (char **entry = environ; *entry; entry++) {
        const char *sign = strchr(*entry, '=');
        if (strncmp(*entry, role->variables, prefix) != 0 || !sign || !sign[1])
            continue;
        vv_str name = {*entry + prefix, (size_t)(sign - *entry) - prefix};
        VV_TRY(set_given(conf, role, property_of(&arena, name), sign + 1, err), err, "%.*s",
               (int)(sign - *entry), *entry);
    }
    for (size_t i = 0; i < role->property_count; i++) {
        const char *text = role->properties[i];
        size_t len = strcspn(text, "=");
        VV_CHECK(set_given(conf, role, vv_arena_copy(&arena, text, len), text + len + 1, err));
    }
    return VARVE_OK;
}

/* Runs on the thread that polls. That all are down says less than why the last one went. */
static void on_error(rd_kafka_t *handle, int code, const char *reason, void *context) {
    (void)handle;
    vv_kafka_client *client = context;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        return;
    /* The end only says how long it took, and would make each message a new one. */
    const char *timing = strstr(reason, " (after ");
    client->trouble = code;
    (void)snprintf(client->reason, sizeof client->reason, "%.*s",
                   (int)(timing ? (size_t)(timing - reason) : strlen(reason)), reason);
}

static varve_status configure(rd_kafka_conf_t *conf, vv_kafka_client *client,
                              const vv_kafka_role *role, varve_error *err) {
    static const vv_kafka_setting usual[] = {{"client.id", "varve"},
                                             {"socket.keepalive.enable", "true"},
                                             {"socket.nagle.disable", "true"},
                                             {"reconnect.backoff.max.ms", "2000"},
                                             {"ssl.endpoint.identification.algorithm", "https"},
                                             {0}};
    /* Azure closes a connection that has been idle for four minutes. */
    static const vv_kafka_setting event_hubs[] = {
        {"security.protocol", "SASL_SSL"},      {"sasl.mechanism", "PLAIN"},
        {"sasl.username", "$ConnectionString"}, {"metadata.max.age.ms", "180000"},
        {"connections.max.idle.ms", "180000"},  {0}};
    set_all(conf, usual);
    /* A bundled OpenSSL knows only where the system that built it keeps its certificates. */
    if (!vv_env("SSL_CERT_FILE") && !vv_env("SSL_CERT_DIR"))
        set_all(conf, (vv_kafka_setting[]){{"ssl.ca.location", "probe"}, {0}});
    set_all(conf, role->usual);
    if (strcasestr(client->address.brokers, EVENT_HUBS))
        set_all(conf, event_hubs);
    VV_CHECK(set_users(conf, role, err));
    set_all(conf, role->fixed);
    set_all(conf, role->tuned);
    set_all(conf, (vv_kafka_setting[]){{"bootstrap.servers", client->address.brokers}, {0}});
    vv_rdkafka.conf_set_opaque(conf, client);
    vv_rdkafka.conf_set_error_cb(conf, on_error);
    vv_rdkafka.conf_set_log_cb(conf, NULL);
    if (role->delivered)
        vv_rdkafka.conf_set_dr_msg_cb(conf, role->delivered);
    return VARVE_OK;
}

/* librdkafka's main thread rounds its sleeps down to milliseconds, and spins through the rest. A
 * thread whose timers may run late oversleeps instead, and shares its wake-ups with others. Threads
 * inherit that slack. What comes from a socket or a queue still wakes them at once. */
static rd_kafka_t *start(const vv_kafka_role *role, rd_kafka_conf_t *conf, char *reason,
                         size_t size) {
    int own = role->lasting ? prctl(PR_GET_TIMERSLACK) : 0;
    if (own > 0)
        (void)prctl(PR_SET_TIMERSLACK, (unsigned long)SLACK_NS);
    rd_kafka_t *handle = vv_rdkafka.new(role->type, conf, reason, size);
    if (own > 0)
        (void)prctl(PR_SET_TIMERSLACK, (unsigned long)own);
    return handle;
}

varve_status vv_kafka_client_open(vv_kafka_client *client, vv_kafka_address address,
                                  const vv_kafka_role *role, varve_error *err) {
    char reason[512];
    *client = (vv_kafka_client){.address = address};
    VV_CHECK(vv_rdkafka_load(err));
    rd_kafka_conf_t *conf = vv_rdkafka.conf_new();
    varve_status status = configure(conf, client, role, err);
    if (!status && !(client->handle = start(role, conf, reason, sizeof reason)))
        status = vv_fail(err, VARVE_EUSAGE, "the Kafka properties: %s", reason);
    if (status) {
        vv_rdkafka.conf_destroy(conf);
        return status;
    }
    client->topic = vv_rdkafka.topic_new(client->handle, address.topic, NULL);
    return client->topic ? VARVE_OK
                         : vv_fail(err, VARVE_EUSAGE, "the Kafka properties: %s",
                                   vv_rdkafka.err2str(vv_rdkafka.last_error()));
}

void vv_kafka_client_clear(vv_kafka_client *client) {
    if (client->topic)
        vv_rdkafka.topic_destroy(client->topic);
    /* No group was joined, and leaving one would wait for a broker that may be down. */
    if (client->handle)
        vv_rdkafka.destroy_flags(client->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    *client = (vv_kafka_client){0};
}

/* Later on, a refusal may be a broker that is still starting, or a password being rotated. */
static bool login_fails(vv_kafka_client *client) {
    vv_rdkafka.poll(client->handle, 0);
    return !client->answered && ((client->trouble == RD_KAFKA_RESP_ERR__AUTHENTICATION &&
                                  !strstr(client->reason, "Broker transport failure")) ||
                                 (client->trouble == RD_KAFKA_RESP_ERR__SSL &&
                                  strstr(client->reason, "certificate verify failed")));
}

varve_status vv_kafka_fail(vv_kafka_client *client, rd_kafka_resp_err_t code, varve_error *err) {
    const char *url = client->address.url;
    if (login_fails(client))
        return vv_fail(err, VARVE_EIO, "%s: %s; check the security settings in --properties", url,
                       client->reason);
    switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR__FATAL:
        return vv_fail(err, VARVE_EIO, "%s: %s", url, vv_rdkafka.err2str(code));
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
        return vv_fail(err, VARVE_ETRANSIENT, "%s: the broker cannot be reached: %s", url,
                       client->trouble ? client->reason : "it does not answer");
    default:
        return vv_fail(err, VARVE_ETRANSIENT, "%s: %s", url, vv_rdkafka.err2str(code));
    }
}

varve_status vv_kafka_count(vv_kafka_client *client, size_t *count, int *leaderless,
                            varve_error *err) {
    const struct rd_kafka_metadata *metadata = NULL;
    rd_kafka_resp_err_t code =
        vv_rdkafka.metadata(client->handle, 0, client->topic, &metadata, GLANCE_MS);
    if (code && !login_fails(client))
        code = vv_rdkafka.metadata(client->handle, 0, client->topic, &metadata,
                                   VV_KAFKA_TIMEOUT_MS - GLANCE_MS);
    if (code)
        return vv_kafka_fail(client, code, err);
    vv_rdkafka.poll(client->handle, 0);
    client->answered = true;
    client->trouble = RD_KAFKA_RESP_ERR_NO_ERROR;
    const rd_kafka_metadata_topic_t *topic = metadata->topics;
    code = metadata->topic_cnt ? topic->err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    *count = code ? 0 : (size_t)topic->partition_cnt;
    int lacking = -1;
    for (size_t i = 0; i < *count; i++)
        lacking = topic->partitions[i].leader < 0 ? topic->partitions[i].id : lacking;
    if (leaderless)
        *leaderless = lacking;
    vv_rdkafka.metadata_destroy(metadata);
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || (!code && !*count))
        return vv_fail(err, VARVE_ENOTFOUND, "%s: there is no such topic", client->address.url);
    return code ? vv_kafka_fail(client, code, err) : VARVE_OK;
}
