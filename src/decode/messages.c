/* Records go from a format's decoder, through vv_unwrap, to a sink here that adds what only the
 * message knows, and on to the caller's. */
#include "decode/messages.h"

#include "avro/blocks.h"
#include "avro/kpl.h"
#include "decode/avro_rows.h"
#include "decode/debezium.h"
#include "decode/json.h"
#include "decode/message_csv.h"
#include "decode/message_key.h"
#include "decode/unwrap.h"
#include "util/threads.h"

_Static_assert((int)VV_MAIL_PADDING >= (int)VV_SCAN_PADDING, "messages are parsed where they lie");

enum { CHUNK_BYTES = 1 << 19, CHUNK_MESSAGES = 1 << 13, GLANCED_AT = 32, FETCHED_AHEAD = 16 };

typedef enum { JSON, CSV, AVRO } format;

typedef struct {
    vv_key_reader *keys;
    vv_csv_messages csv;
    vv_avro_rows rows;
    vv_avro_cursor checker, cursor;

    /* Of the current message. */
    vv_posted *message;
    uint64_t line;
    size_t given; /* records, good or bad */
    bool needs_key, sink_failed;
    bool on_trial, failed_trial; /* a first fault is kept quiet, since the key may mend it */
    char apart[VV_CACHE_LINE];
} taker;

typedef struct {
    size_t first, end, bytes;
} chunk;

typedef struct {
    const vv_topic *topic;
    const vv_sink *inner;
    vv_decode_config config;
    vv_input input;
    vv_sink sink;
    vv_unwrap *unwrap;
    vv_decoding decoding;
    vv_avro_framing *own_framing;
    vv_table_filter filter, tombstones;
    vv_json_messages *json;
    taker *workers;
    format usual, current;
    VV_VEC(chunk) chunks; /* of the current run */
} reading;

static void reading_clear(reading *self) {
    for (taker *own = self->workers; own && own < self->workers + self->config.threads; own++) {
        vv_key_reader_close(own->keys);
        vv_csv_messages_clear(&own->csv);
        vv_avro_rows_clear(&own->rows);
        vv_avro_cursor_clear(&own->checker);
        vv_avro_cursor_clear(&own->cursor);
    }
    free(self->workers);
    free(self->chunks.items);
    vv_json_messages_close(self->json);
    vv_unwrap_close(self->unwrap);
    vv_avro_framing_close(self->own_framing);
}

void vv_post_add(vv_post *post, vv_posted message) {
    size_t before = post->count;
    vv_str list = {0};
    vv_posted part = message;
    varve_error ignored;
    bool sound = message.value.data && vv_kpl_begins(message.value) &&
                 !vv_kpl_open(message.value, &list, &ignored);
    while (sound && (sound = !vv_kpl_next(&list, &part.value, &ignored)) && part.value.data)
        VV_PUSH(*post, part);
    if (!sound) {
        post->count = before;
        VV_PUSH(*post, message);
    }
}

static varve_status on_bad(void *context, unsigned worker, uint64_t line, vv_str raw,
                           const char *cause, varve_error *err) {
    const reading *self = context;
    taker *own = &self->workers[worker];
    own->failed_trial |= own->on_trial && !own->given;
    if (own->failed_trial)
        return VARVE_OK;
    own->given++;
    varve_status status = self->inner->bad(self->inner->self, worker, line, raw, cause, err);
    own->sink_failed |= status != VARVE_OK;
    return status;
}

static varve_status on_record(void *context, unsigned worker, const vv_record *record,
                              varve_error *err) {
    const reading *self = context;
    taker *own = &self->workers[worker];
    if (own->failed_trial)
        return VARVE_OK;
    if (!record->envelope && self->topic->positions && vv_may_have_envelopes(&self->config))
        return on_bad(context, worker, record->line, record->raw,
                      "it has no envelope, as the table's other changes do (for plain rows, give "
                      "--envelope none)",
                      err);
    own->given++;
    vv_str key = own->message->key;
    bool joins = key.len && self->config.keyed && vv_key_is_wanted(own->keys, record);
    own->needs_key |= joins;
    varve_status status = joins ? vv_key_join(own->keys, key, record, err)
                                : self->inner->record(self->inner->self, worker, record, err);
    own->sink_failed |= status != VARVE_OK;
    return status;
}

static varve_status on_open(void *context, const vv_opened *opened, varve_error *err) {
    const vv_sink *inner = ((const reading *)context)->inner;
    return inner->open(inner->self, opened, err);
}

static void on_notice(void *context, const char *message) {
    const vv_sink *inner = ((const reading *)context)->inner;
    inner->notice(inner->self, message);
}

/* In a topic that mixes tables, it may be another table's. Its own delete came just before. */
static bool is_others_tombstone(reading *self) {
    const char *topic = self->topic->topic;
    if (!topic || !self->tombstones.wanted)
        return false;
    const char *rest = strchr(topic, '.'); /* a topic's prefix need not be the database's name */
    return !vv_table_filter_pass(&self->tombstones, topic) &&
           !(rest && vv_table_filter_pass(&self->tombstones, rest + 1));
}

static varve_status take_tombstone(reading *self, taker *own, varve_error *err) {
    if (!own->message->key.len || is_others_tombstone(self))
        return VARVE_OK;
    if (!self->config.keyed)
        return vv_fail(err, VARVE_ECORRUPT,
                       "it is a tombstone, and this table counts events, which only add: make one "
                       "with --key");
    vv_record record = {VV_DELETE, .envelope = vv_debezium.name, .line = own->line,
                        .raw = own->message->key};
    own->needs_key = true;
    varve_status status = vv_key_join(own->keys, own->message->key, &record, err);
    own->sink_failed = status != VARVE_OK;
    return status;
}

/* Nearly every change has its key's columns too, so the key is read only for one that fails. */
static varve_status take_json(reading *self, taker *own, unsigned worker, varve_error *err) {
    vv_str key = vv_json_trim(own->message->key), value = vv_json_trim(own->message->value);
    bool null = false;
    own->on_trial = key.len && key.data[0] == '{';
    VV_CHECK(vv_json_message_take(self->json, worker, own->line, value, &null, err));
    own->on_trial = false;
    if (!own->failed_trial)
        return null ? take_tombstone(self, own, err) : VARVE_OK;
    own->failed_trial = false;
    varve_status status = vv_json_pair_take(self->json, worker, own->line, key, value, err);
    if (status != VARVE_ENOTFOUND || own->sink_failed)
        return status;
    return vv_json_message_take(self->json, worker, own->line, value, &null, err);
}

/* A fault may come after some records, so none is given until all have been passed over. */
static varve_status take_avro(taker *own, varve_error *err) {
    bool list = false;
    VV_CHECK(vv_avro_message_read(&own->checker, NULL, own->message->value, NULL, err));
    own->rows.line = own->line;
    own->rows.keyed = own->message->key.len > 0;
    varve_status status = vv_avro_message_read(&own->cursor, NULL, own->message->value, &list, err);
    if (list)
        vv_avro_rows_clear(&own->rows); /* a container's plan does not last */
    return status;
}

static varve_status take_value(reading *self, taker *own, unsigned worker, varve_error *err) {
    vv_str value = own->message->value;
    if (!value.data)
        return take_tombstone(self, own, err);
    if (self->current == AVRO)
        return take_avro(own, err);
    if (!vv_json_trim(value).len)
        return vv_fail(err, VARVE_ECORRUPT, "it is empty, and only a null message deletes");
    if ((unsigned char)value.data[0] < '\t')
        return vv_fail(err, VARVE_ECORRUPT,
                       "it is not text; if it is Avro, give --registry or --avro-schema");
    return self->current == CSV ? vv_csv_message_take(&own->csv, own->line, value, err)
                                : take_json(self, own, worker, err);
}

static varve_status take_message(reading *self, unsigned worker, size_t place, varve_error *err) {
    taker *own = &self->workers[worker];
    vv_posted *message = own->message = &self->topic->messages[place];
    own->line = place + 1;
    own->given = 0;
    own->needs_key = false;
    varve_status status = take_value(self, own, worker, err);
    own->on_trial = own->failed_trial = false;
    bool poison = !own->sink_failed &&
                  (status == VARVE_ECORRUPT || (status == VARVE_EREFUSED && self->current == JSON));
    if (poison) {
        varve_error cause = *err;
        vv_str raw = message->value.data ? message->value : message->key;
        status = on_bad(self, worker, own->line, raw, cause.message, err);
    }
    message->whole = own->given <= 1 && (self->current != AVRO || own->needs_key || poison);
    return status;
}

static varve_status take_chunk(void *context, size_t task, unsigned worker, varve_error *err) {
    reading *self = context;
    const vv_sink *inner = self->inner;
    chunk part = self->chunks.items[task];
    VV_CHECK(inner->begin(inner->self, worker, self->decoding.next_chunk + (uint32_t)task, err));
    for (size_t i = part.first; i < part.end; i++)
        VV_CHECK(take_message(self, worker, i, err));
    return inner->end(inner->self, worker, part.bytes, err);
}

static format format_of(const reading *self, const vv_posted *message) {
    if (!message->value.data)
        return self->current;
    return vv_avro_is_container(message->value) ? AVRO : self->usual;
}

/* Reads the messages from `*at` on that have one format. */
static varve_status take_run(reading *self, size_t *at, varve_error *err) {
    static const char *const names[] = {[JSON] = "json", [CSV] = "csv", [AVRO] = "avro"};
    const vv_topic *topic = self->topic;
    self->current = format_of(self, &topic->messages[*at]);
    self->chunks.count = 0;
    chunk part = {*at, *at};
    for (; *at < topic->count && format_of(self, &topic->messages[*at]) == self->current; ++*at) {
        if (part.bytes >= CHUNK_BYTES || part.end - part.first >= CHUNK_MESSAGES) {
            VV_PUSH(self->chunks, part);
            part = (chunk){*at, *at};
        }
        if (*at + FETCHED_AHEAD < topic->count)
            __builtin_prefetch(topic->messages[*at + FETCHED_AHEAD].value.data);
        part.end++;
        part.bytes += topic->messages[*at].value.len;
    }
    VV_PUSH(self->chunks, part);
    const vv_sink *sink = self->decoding.sink;
    vv_opened opened = {.format = names[self->current]};
    if (self->current == CSV)
        opened.delimiter = vv_message_delimiter(&self->config);
    VV_CHECK(sink->open(sink->self, &opened, err));
    VV_CHECK(vv_parallel(self->chunks.count, self->config.threads, take_chunk, self, err));
    self->decoding.next_chunk += (uint32_t)self->chunks.count;
    return VARVE_OK;
}

static varve_status choose_format(const vv_decode_config *config, format *out, varve_error *err) {
    const char *name = config->format ? config->format : config->usual_format;
    if (name ? strcmp(name, "avro") == 0 : config->usually_avro)
        *out = AVRO;
    else if (name ? strcmp(name, "csv") == 0 : config->name_count > 0)
        *out = CSV;
    else
        *out = !config->format && config->usually_avro ? AVRO : JSON;
    if (config->format && strcmp(config->format, "parquet") == 0)
        return vv_fail(err, VARVE_EUSAGE, "messages are JSON, CSV or Avro, not Parquet");
    if (*out == CSV && !config->name_count)
        return vv_fail(err, VARVE_EUSAGE,
                       "CSV messages have no header: give --no-header, and all the columns in "
                       "--schema");
    return VARVE_OK;
}

static varve_status start(reading *self, varve_error *err) {
    const vv_topic *topic = self->topic;
    vv_decode_config *config = &self->config;
    VV_CHECK(choose_format(config, &self->usual, err));
    self->current = self->usual;
    if (!config->avro)
        VV_CHECK(vv_avro_framing_open(&(vv_avro_framing_options){0}, &self->own_framing, err));
    config->avro = config->avro ? config->avro : self->own_framing;
    config->threads = VV_MAX(config->threads, 1U);
    self->filter.wanted = self->tombstones.wanted = config->source_table;
    self->filter.config = config;
    self->sink = (vv_sink){self, on_open, .record = on_record, .bad = on_bad, .notice = on_notice};
    self->unwrap = vv_unwrap_new(config, &self->sink);
    self->decoding = (vv_decoding){config, &self->input, .sink = vv_unwrap_sink(self->unwrap)};
    self->json = vv_json_messages_new(&self->decoding);
    self->workers = vv_alloc(config->threads, sizeof *self->workers);
    for (unsigned i = 0; i < config->threads; i++) {
        taker *own = &self->workers[i];
        own->keys = vv_key_reader_new(topic, config, self->inner, i);
        own->csv = (vv_csv_messages){&self->decoding, i};
        own->rows = (vv_avro_rows){&self->decoding, &self->filter, i};
        own->checker = (vv_avro_cursor){config->avro, vv_avro_pass_over};
        own->cursor = (vv_avro_cursor){config->avro, vv_avro_rows_take, &own->rows};
    }
    for (size_t i = 0; self->usual == JSON && i < VV_MIN(topic->count, GLANCED_AT); i++) {
        if (topic->messages[i].value.len)
            VV_CHECK(vv_json_messages_glance(self->json, topic->messages[i].value, err));
    }
    return VARVE_OK;
}

varve_status vv_decode_messages(const vv_topic *topic, const vv_decode_config *config,
                                const vv_sink *sink, varve_error *err) {
    VV_AUTO(reading) self = {topic, sink, *config, .input.name = topic->name};
    VV_CHECK(start(&self, err));
    for (size_t at = 0; at < topic->count;)
        VV_CHECK(take_run(&self, &at, err));
    vv_table_filter_report(&self.filter, sink, topic->name);
    vv_json_messages_report(self.json);
    return VARVE_OK;
}
