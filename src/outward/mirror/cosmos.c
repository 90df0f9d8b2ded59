#include "outward/mirror/cosmos.h"

#include "batch/cursor.h"
#include "batch/format.h"
#include "net/digest.h"
#include "net/url.h"
#include "util/system.h"
#include "util/text.h"

enum {
    THROTTLED = 429,
    RETRY_WITH = 449,
    GONE = 410,
    PATIENCE_MS = 60000,
    LONGEST_PAUSE_MS = 5000
};

bool vv_is_cosmos(const char *url) {
    vv_str rest = vv_str_of(url);
    return vv_eat_word(&rest, "cosmos://") || vv_eat_word(&rest, "cosmos+http://");
}

static varve_status find_credentials(vv_cosmos *self, const char *host, varve_error *err) {
    const char *key = vv_env("VARVE_COSMOS_KEY");
    if (key && !vv_base64_bytes(&self->arena, vv_str_of(key), &self->key))
        return vv_fail(err, VARVE_EUSAGE, "VARVE_COSMOS_KEY is not base64, as an account's key is");
    if (key)
        return VARVE_OK;
    const char *scope =
        vv_arena_printf(&self->arena, "https://%.*s/.default", (int)strcspn(host, ":"), host);
    VV_CHECK(vv_entra_open(scope, &self->entra, err));
    if (self->entra)
        return VARVE_OK;
    return vv_fail(err, VARVE_EUSAGE,
                   "Cosmos DB needs the account's key in VARVE_COSMOS_KEY, or an identity in "
                   "AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET");
}

varve_status vv_cosmos_open(const char *url, vv_cosmos *out, varve_error *err) {
    vv_arena *arena = &out->arena;
    vv_url parts = {0};
    if (!vv_url_split(url, &parts) || strpbrk(url, "@?#;= \\") || !parts.host.len ||
        parts.path.len < 2 || memchr(parts.path.data + 1, '/', parts.path.len - 1))
        return vv_fail(
            err, VARVE_EUSAGE,
            "the URL is not like cosmos://ACCOUNT/DATABASE or cosmos://HOST:PORT/DATABASE; "
            "the key belongs in VARVE_COSMOS_KEY");
    bool plain = parts.scheme.len > strlen("cosmos");
    if (plain && !vv_host_is_loopback(parts.host))
        return vv_fail(err, VARVE_EUSAGE, "cosmos+http:// is only for an emulator on this machine");
    const char *host = vv_str_copy(arena, parts.host).data;
    if (!strpbrk(host, ".:") && !vv_host_is_loopback(parts.host))
        host = vv_arena_printf(arena, "%s.documents.azure.com", host);
    out->endpoint = vv_arena_printf(arena, "%s://%s", plain ? "http" : "https", host);
    out->database = vv_url_decode(arena, (vv_str){parts.path.data + 1, parts.path.len - 1});
    out->shown = vv_arena_strdup(arena, url);
    return find_credentials(out, host, err);
}

void vv_cosmos_clear(vv_cosmos *cosmos) {
    vv_entra_close(cosmos->entra);
    vv_arena_clear(&cosmos->arena);
}

/* The resource that is signed for: the item, or else the parent of them all. */
static const char *link_of(const vv_cosmos *cosmos, const vv_cosmos_call *call, vv_arena *arena) {
    const char *link = "";
    if (strcmp(call->kind, "dbs") != 0)
        link = vv_arena_printf(arena, "dbs/%s", cosmos->database);
    if (call->container)
        link = vv_arena_printf(arena, "%s/colls/%s", link, call->container);
    if (call->id)
        link = vv_arena_printf(arena, "%s%s%s/%s", link, *link ? "/" : "", call->kind, call->id);
    return link;
}

static varve_status authorise(const vv_cosmos *cosmos, const vv_cosmos_call *call, const char *link,
                              vv_request *request, vv_arena *arena, varve_error *err) {
    const char *date = vv_http_date(arena, vv_now_ms());
    const char *proof = NULL;
    if (cosmos->entra) {
        VV_CHECK(vv_entra_token(cosmos->entra, arena, &proof, err));
    } else {
        const char *text =
            vv_arena_printf(arena, "%s\n%s\n%s\n%s\n\n", vv_ascii_lowered(arena, request->method),
                            call->kind, link, vv_ascii_lowered(arena, date));
        vv_digest digest = vv_hmac_sha256(cosmos->key, vv_str_of(text));
        proof = vv_base64_text(arena, vv_digest_str(&digest));
    }
    vv_request_header(request, "x-ms-date", date);
    vv_request_header(
        request, "Authorization",
        vv_url_encode(arena, vv_arena_printf(arena, "type=%s&ver=1.0&sig=%s",
                                             cosmos->entra ? "aad" : "master", proof)));
    return VARVE_OK;
}

static const char *partition_header(const char *id, vv_arena *arena) {
    json_auto_t *list = id ? json_pack("[s]", id) : NULL;
    char *text = list ? json_dumps(list, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;
    const char *header = text ? vv_arena_strdup(arena, text) : NULL;
    free(text);
    return header;
}

static bool asks_again(void *context, const vv_reply *reply) {
    (void)context;
    return reply->status == RETRY_WITH || reply->status == GONE;
}

varve_status vv_cosmos_try(const vv_cosmos *cosmos, const vv_cosmos_call *call, vv_reply *reply,
                           varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    const char *link = link_of(cosmos, call, &arena);
    const char *path =
        call->id ? link : vv_arena_printf(&arena, "%s%s%s", link, *link ? "/" : "", call->kind);
    vv_request request = {
        .method = call->method ? call->method : "GET",
        .url = vv_arena_printf(&arena, "%s/%s", cosmos->endpoint, vv_url_encode_path(&arena, path)),
        .headers = {{"x-ms-version", "2018-12-31"}, {"Accept", "application/json"}},
        .body = call->body,
        .attempts = 1,
        .throttled = asks_again,
    };
    bool typed = !call->body.len;
    for (size_t i = 0; i < VV_COUNT(call->headers) && call->headers[i].name; i++) {
        vv_request_header(&request, call->headers[i].name, call->headers[i].value);
        typed |= strcmp(call->headers[i].name, "Content-Type") == 0;
    }
    vv_request_header(&request, "Content-Type", typed ? NULL : "application/json");
    vv_request_header(&request, "x-ms-documentdb-partitionkey",
                      partition_header(call->partition, &arena));
    reply->status = 0;
    VV_CHECK(authorise(cosmos, call, link, &request, &arena, err));
    return vv_http_send(&request, reply, err);
}

int64_t vv_cosmos_pause_ms(const vv_reply *reply) {
    if (reply->status != THROTTLED)
        return 0;
    const char *asked = vv_reply_header(reply, "x-ms-retry-after-ms");
    int64_t ms = asked ? strtoll(asked, NULL, 10) : 100;
    return VV_MIN(VV_MAX(ms, 1), LONGEST_PAUSE_MS);
}

varve_status vv_cosmos_send(const vv_cosmos *cosmos, const vv_cosmos_call *call, vv_reply *reply,
                            varve_error *err) {
    int64_t until = vv_now_ms() + PATIENCE_MS;
    for (int failed = 0;;) {
        varve_status status = vv_cosmos_try(cosmos, call, reply, err);
        int64_t pause_ms = vv_cosmos_pause_ms(reply);
        if (status != VARVE_ETRANSIENT ||
            (pause_ms ? vv_now_ms() >= until : ++failed >= vv_http_attempts()))
            return status;
        if (pause_ms)
            vv_sleep_ms(pause_ms);
        else
            vv_back_off(failed);
    }
}

json_t *vv_cosmos_body(const vv_reply *reply) {
    return json_loadb(vv_buf_str(&reply->body).data, reply->body.len, JSON_ALLOW_NUL, NULL);
}

varve_status vv_cosmos_expect(const vv_reply *reply, int also, varve_error *err) {
    if (vv_reply_ok(reply) || reply->status == also)
        return VARVE_OK;
    if (reply->status == 401)
        return vv_fail(err, VARVE_EIO,
                       "HTTP 401: check VARVE_COSMOS_KEY, and this machine's clock");
    json_auto_t *body = vv_cosmos_body(reply);
    const char *said = json_string_value(json_object_get(body, "message"));
    return vv_fail(err, VARVE_EIO, "HTTP %d: %.*s", reply->status,
                   said ? (int)VV_MIN(strcspn(said, "\r\n"), 600U) : 0, said ? said : "");
}

varve_status vv_cosmos_query_next(const vv_cosmos *cosmos, vv_cosmos_query *query,
                                  varve_error *err) {
    VV_AUTO(vv_buf) text = {0};
    vv_buf_printf(&text, "{\"query\":\"%s%s\",\"parameters\":[", query->select,
                  query->id ? " WHERE c.id = @id" : "");
    if (query->id) {
        vv_buf_text(&text, "{\"name\":\"@id\",\"value\":");
        vv_format_json_string(&text, vv_str_of(query->id));
        vv_buf_byte(&text, '}');
    }
    vv_buf_text(&text, "]}");
    const char *next = query->next.len ? vv_buf_cstr(&query->next) : NULL;
    vv_cosmos_call call = {"POST",
                           "docs",
                           query->container,
                           NULL,
                           query->id,
                           vv_buf_str(&text),
                           {{"Content-Type", "application/query+json"},
                            {"x-ms-documentdb-isquery", "True"},
                            {"x-ms-documentdb-query-enablecrosspartition", "True"},
                            {"x-ms-max-item-count", query->page_size},
                            {"x-ms-continuation", next}}};
    VV_AUTO(vv_reply) reply = {0};
    VV_CHECK(vv_cosmos_send(cosmos, &call, &reply, err));
    VV_CHECK(vv_cosmos_expect(&reply, 0, err));
    next = vv_reply_header(&reply, "x-ms-continuation");
    query->next.len = 0;
    vv_buf_text(&query->next, next ? next : "");
    json_auto_t *body = vv_cosmos_body(&reply);
    json_decref(query->page);
    query->page = json_incref(json_object_get(body, "Documents"));
    if (!json_is_array(query->page))
        return vv_fail(err, VARVE_EIO, "the answer to a query has no list of documents");
    return VARVE_OK;
}

varve_status vv_cosmos_query_first(const vv_cosmos *cosmos, vv_cosmos_query *query,
                                   varve_error *err) {
    do
        VV_CHECK(vv_cosmos_query_next(cosmos, query, err));
    while (!json_array_size(query->page) && query->next.len);
    return VARVE_OK;
}

void vv_cosmos_query_clear(vv_cosmos_query *query) {
    json_decref(query->page);
    vv_buf_clear(&query->next);
}
