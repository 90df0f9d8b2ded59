#include "decode/json_feed.h"

#include "decode/debezium.h"
#include "decode/unwrap.h"

/* A key or a message without Kafka Connect's wrapping. `body` is NULL for null. */
typedef struct {
    const vv_value *body;
    const vv_json_schema *schema;
} opened;

/* The bytes of {"schema":...,"payload": if `object` was parsed from `text` and has that order. */
static vv_str prefix_of(const vv_value *object, vv_str text) {
    uintptr_t offset = (uintptr_t)object->names[1].data - (uintptr_t)text.data;
    if (offset >= text.len || !vv_str_is(object->names[1], "payload"))
        return vv_str_of("");
    const char *colon = memchr(text.data + offset, ':', text.len - offset);
    return (vv_str){text.data, colon ? (size_t)(colon + 1 - text.data) : 0};
}

static opened open_value(vv_json_feed *feed, const vv_value *value, vv_str text) {
    const vv_value *payload = vv_json_get(value, "payload"), *schema = vv_json_get(value, "schema");
    if (!payload || value->count != (schema ? 2 : 1))
        return (opened){vv_json_missing(value) ? NULL : value};
    bool null = payload->kind == VV_V_NULL, object = payload->kind == VV_V_STRUCT;
    if (vv_json_is(vv_json_get(schema, "fields"), VV_V_LIST) && (null || object))
        return (opened){null ? NULL : payload,
                        vv_json_schema_get(&feed->schemas, schema, vv_shape_of_connect,
                                           prefix_of(value, text))};
    if (null && vv_json_is(schema, VV_V_NULL))
        return (opened){0};
    return (opened){object && vv_envelope_detect(payload, feed->config->envelope) ? payload
                                                                                  : value};
}

/* A schema is often five times the size of its payload, and the same in every message: one that
 * has been seen is not parsed again. */
static varve_status open_text(vv_json_feed *feed, vv_str text, opened *out, varve_error *err) {
    *out = (opened){0};
    if (vv_str_is(text, "null"))
        return VARVE_OK;
    vv_value *value = VV_NEW(&feed->arena, vv_value, 1);
    const vv_json_schema *schema = vv_json_schema_recall(&feed->schemas, text);
    if (schema) {
        vv_str rest = {text.data + schema->prefix.len, text.len - schema->prefix.len};
        if (vv_str_take_suffix(&rest, "}") &&
            !vv_json_parse(feed->tape, vv_json_trim(rest), &feed->arena, value, err)) {
            *out = (opened){value, schema};
            return VARVE_OK;
        }
    }
    VV_CHECK(vv_json_parse(feed->tape, text, &feed->arena, value, err));
    *out = open_value(feed, value, text);
    return VARVE_OK;
}

/* An object, or one inside a string. Anything else gives no body. */
static opened open_member(vv_json_feed *feed, const vv_value *member) {
    if (vv_json_is(member, VV_V_STRING)) {
        vv_value *parsed = VV_NEW(&feed->arena, vv_value, 1);
        varve_error ignored;
        if (!vv_json_parse_copy(feed->tape, member->text, &feed->arena, parsed, &ignored))
            member = parsed;
    }
    return vv_json_is(member, VV_V_STRUCT) ? open_value(feed, member, vv_str_of("")) : (opened){0};
}

/* The topic, if the schema is named as Kafka Connect names that of a key; else NULL. */
static const char *key_topic(vv_json_feed *feed, opened key) {
    vv_str name = key.schema ? key.schema->name : vv_str_of("");
    return vv_str_take_suffix(&name, ".Key") ? vv_str_copy(&feed->arena, name).data : NULL;
}

static bool is_change(const vv_json_feed *feed, const vv_value *body) {
    return vv_envelope_detect(body, feed->config->envelope) || vv_json_get(body, "__op") ||
           vv_json_get(body, "__deleted");
}

static void use_schema(vv_feed_item *item, const vv_json_schema *schema, const vv_shape *shape) {
    item->context.shape = shape;
    item->context.schema_id = schema->id;
}

/* A topic is named prefix.schema.table, where the prefix need not be the database's name. */
static const char *without_prefix(const char *topic) {
    const char *last = strrchr(topic, '.');
    const char *before = last ? memrchr(topic, '.', (size_t)(last - topic)) : NULL;
    return before ? before + 1 : topic;
}

static varve_status read_tombstone(vv_json_feed *feed, opened key, const char *topic,
                                   vv_feed_item *item, varve_error *err) {
    const vv_value *row = key.body;
    if (!row)
        return VARVE_OK;
    item->envelope = vv_debezium.name;
    item->topic = topic ? without_prefix(topic) : "";
    /* MongoDB's connector calls the key "id" where the document says "_id". */
    if (vv_is_known_column(feed->config, "_id") && !vv_is_known_column(feed->config, "id"))
        VV_CHECK(vv_mongo_key(&item->message, &row, err));
    if (key.schema)
        use_schema(item, key.schema, &key.schema->shape);
    item->context.key = row->names;
    item->context.key_count = row->count;
    return vv_message_set(&item->message, VV_DELETE, row, NULL, "key", err);
}

static varve_status read_bare(vv_json_feed *feed, opened key, opened value, vv_feed_item *item,
                              varve_error *err) {
    const char *declared = feed->config->envelope;
    /* A flattened Debezium row may have nothing to show for it. */
    const char *expected =
        declared && strcmp(declared, vv_debezium.name) != 0 ? declared : feed->seen;
    if (key_topic(feed, value))
        return vv_fail(err, VARVE_ECORRUPT, "it is a Kafka key, and no message follows it");
    if (expected)
        return vv_fail(err, VARVE_ECORRUPT,
                       "it is not a message of the envelope %s (for plain rows, give --envelope "
                       "none)",
                       expected);
    if (value.schema)
        use_schema(item, value.schema, &value.schema->shape);
    if (key.body) {
        item->context.key = key.body->names;
        item->context.key_count = key.body->count;
    }
    return vv_message_set(&item->message, VV_UPSERT, value.body, NULL, "payload", err);
}

static void type_rows(vv_json_feed *feed, opened key, opened value, vv_feed_item *item) {
    const vv_message *message = &item->message;
    if (message->mysql_types) {
        const vv_json_schema *schema = vv_json_schema_get(&feed->schemas, message->mysql_types,
                                                          vv_shape_of_mysql, vv_str_of(""));
        use_schema(item, schema, &schema->shape);
    } else if (key.schema && message->events->row == key.body) {
        use_schema(item, key.schema, &key.schema->shape);
    } else if (value.schema) {
        const vv_shape *all = &value.schema->shape;
        const vv_shape *after = vv_shape_child(all, vv_str_of("after"), 1);
        use_schema(item, value.schema, after ? after : vv_shape_child(all, vv_str_of("before"), 0));
    }
}

static varve_status read_item(vv_json_feed *feed, opened key, opened value, const char *topic,
                              vv_feed_item *item, varve_error *err) {
    vv_message *message = &item->message;
    feed->position.len = 0;
    *message = (vv_message){.body = value.body,
                            .key = key.body,
                            .arena = &feed->arena,
                            .tape = feed->tape,
                            .from.position = &feed->position};
    if (!value.body)
        return read_tombstone(feed, key, topic ? topic : key_topic(feed, key), item, err);
    const char *declared = feed->config->envelope;
    const vv_envelope *envelope = vv_envelope_detect(value.body, declared);
    if (!envelope)
        return read_bare(feed, key, value, item, err);
    if (declared && strcmp(declared, envelope->name) != 0)
        return vv_fail(err, VARVE_ECORRUPT, "its envelope is %s, but --envelope says %s",
                       envelope->name, declared);
    item->envelope = envelope->name;
    VV_CHECK(envelope->read(message, err));
    item->context.key = message->key_names;
    item->context.key_count = message->key_count;
    if (message->count)
        type_rows(feed, key, value, item);
    return VARVE_OK;
}

/* Opens {"key": ..., "value": ...}, as tools that dump a topic write it, unless it may be a row of
 * a table with such columns. */
static bool open_wrapper(vv_json_feed *feed, const vv_value *wrapper, opened *key, opened *value) {
    const vv_value *key_member = vv_json_get(wrapper, "key");
    bool from_topic = vv_json_get(wrapper, "offset") && vv_json_get(wrapper, "topic");
    if (!key_member && !from_topic)
        return false;
    const vv_value *member = vv_json_get(wrapper, "value");
    member = member ? member : vv_json_get(wrapper, "payload");
    if (!member || (!from_topic && wrapper->count != 2))
        return false;
    opened inner = open_member(feed, member), inner_key = open_member(feed, key_member);
    bool null = member->kind == VV_V_NULL;
    if (null ? !from_topic && key_member->kind != VV_V_STRUCT
             : !inner.body || !is_change(feed, inner.body))
        return false;
    *key = inner_key;
    *value = inner;
    return true;
}

varve_status vv_json_feed_read(vv_json_feed *feed, vv_str text, vv_feed_item *item,
                               varve_error *err) {
    opened key = {0}, value = {0};
    VV_CHECK(open_text(feed, text, &value, err));
    const vv_value *outer = value.body;
    const char *topic = NULL;
    if (!value.schema && open_wrapper(feed, outer, &key, &value) && vv_json_get(outer, "topic"))
        topic = vv_str_copy(&feed->arena, vv_json_get_text(outer, "topic")).data;
    return read_item(feed, key, value, topic, item, err);
}

varve_status vv_json_feed_read_pair(vv_json_feed *feed, vv_str key_text, vv_str value_text,
                                    vv_feed_item *item, varve_error *err) {
    opened key = {0}, value = {0};
    if (open_text(feed, key_text, &key, err) || !key.body || is_change(feed, key.body))
        return VARVE_ENOTFOUND;
    bool surely_key = key_topic(feed, key);
    VV_CHECK(open_text(feed, value_text, &value, err));
    if (!surely_key && value.body && !is_change(feed, value.body))
        return VARVE_ENOTFOUND;
    return read_item(feed, key, value, NULL, item, err);
}
