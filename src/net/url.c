#include "net/url.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "batch/cursor.h"
#include "net/curl_calls.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define MAX_SMALL_FILE (16 * VV_MB)

static void add_encoded(vv_buf *out, const char *text, bool keep_slashes) {
    for (; *text; text++) {
        if (strchr(LETTERS_AND_DIGITS "-._~", *text) || (keep_slashes && *text == '/'))
            vv_buf_byte(out, *text);
        else
            vv_buf_printf(out, "%%%02X", (unsigned char)*text);
    }
}

static const char *encode(vv_arena *arena, const char *text, bool keep_slashes) {
    VV_AUTO(vv_buf) out = {0};
    add_encoded(&out, text, keep_slashes);
    return vv_arena_strdup(arena, vv_buf_cstr(&out));
}

const char *vv_url_encode(vv_arena *arena, const char *text) {
    return encode(arena, text, false);
}

const char *vv_url_encode_path(vv_arena *arena, const char *text) {
    return encode(arena, text, true);
}

char *vv_url_decode(vv_arena *arena, vv_str text) {
    char *decoded = VV_NEW(arena, char, text.len + 1);
    char *to = decoded;
    for (size_t at = 0; at < text.len;) {
        int high = text.data[at] == '%' && text.len - at > 2 ? vv_hex_digit(text.data[at + 1]) : -1;
        int low = high >= 0 ? vv_hex_digit(text.data[at + 2]) : -1;
        bool coded = low >= 0 && (high || low);
        *to++ = (char)(coded ? high * 16 + low : text.data[at]);
        at += coded ? 3 : 1;
    }
    return decoded;
}

void vv_query_add(vv_buf *query, const char *name, const char *value) {
    if (!value)
        return;
    if (query->len)
        vv_buf_byte(query, '&');
    add_encoded(query, name, false);
    vv_buf_byte(query, '=');
    add_encoded(query, value, false);
}

bool vv_url_split(const char *text, vv_url *out) {
    size_t len = strspn(text, LETTERS_AND_DIGITS "+-.");
    *out = (vv_url){{text, len}, {"", 0}, {"", 0}, {"", 0}, {"", 0}};
    if (!len || strncmp(text + len, "://", 3) != 0)
        return false;
    const char *start = text + len + 3;
    const char *end = start + strcspn(start, "/?");
    const char *at = memrchr(start, '@', (size_t)(end - start));
    if (at) {
        out->user = (vv_str){start, (size_t)(at - start)};
        start = at + 1;
    }
    out->host = (vv_str){start, (size_t)(end - start)};
    out->path = (vv_str){end, strcspn(end, "?")};
    if (end[out->path.len])
        out->query = vv_str_of(end + out->path.len + 1);
    return true;
}

bool vv_host_is_loopback(vv_str host) {
    char name[32];
    if (host.len >= sizeof name)
        return false;
    memcpy(name, host.data, host.len);
    name[host.len] = '\0';
    if (strcmp(name, "[::1]") == 0 || strncmp(name, "[::1]:", 6) == 0)
        return true;
    name[strcspn(name, ":")] = '\0';
    unsigned char address[4];
    return strcasecmp(name, "localhost") == 0 ||
           (inet_pton(AF_INET, name, address) == 1 && address[0] == 127);
}

static int compare_parameters(const void *left, const void *right) {
    const vv_parameter *a = left;
    const vv_parameter *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->value, b->value);
}

void vv_parameters_sort(vv_parameter *items, size_t count) {
    qsort(items, count, sizeof *items, compare_parameters);
}

vv_parameter *vv_query_split(vv_arena *arena, vv_str query, size_t *count) {
    vv_parameter *found = VV_NEW(arena, vv_parameter, query.len / 2 + 1);
    char *rest = vv_arena_copy(arena, query.data, query.len);
    *count = 0;
    for (const char *pair; (pair = strsep(&rest, "&"));) {
        size_t len = strcspn(pair, "=");
        if (*pair)
            found[(*count)++] =
                (vv_parameter){vv_url_decode(arena, (vv_str){pair, len}),
                               vv_url_decode(arena, vv_str_of(pair + len + (pair[len] == '=')))};
    }
    vv_parameters_sort(found, *count);
    return found;
}

/* A password with a raw slash or question mark ends the host early, leaving a "port" that is not a
 * number, or an at sign further on. */
static bool may_hide_password(const vv_url *parts) {
    const char *end = parts->host.data + parts->host.len;
    return memchr(parts->host.data, ':', parts->host.len) && strchr(end, '@');
}

vv_shown_url vv_url_show(const char *url) {
    vv_shown_url shown = {"an address that is not a URL"};
    vv_url parts;
    if (!vv_url_split(url, &parts))
        return shown;
    if (may_hide_password(&parts))
        (void)snprintf(shown.text, sizeof shown.text, "%.*s://...", (int)parts.scheme.len, url);
    else
        (void)snprintf(shown.text, sizeof shown.text, "%.*s://%.*s%.*s", (int)parts.scheme.len, url,
                       (int)parts.host.len, parts.host.data, (int)parts.path.len, parts.path.data);
    return shown;
}

varve_status vv_endpoint_parse(const char *text, const char *origin, vv_arena *arena,
                               const char **out, varve_error *err) {
    vv_url parts;
    if (!vv_url_split(text, &parts) || !parts.host.len || strpbrk(text, "?# \t\r\n") ||
        !(vv_str_is(parts.scheme, "http") || vv_str_is(parts.scheme, "https")))
        return vv_fail(err, VARVE_EUSAGE, "%s must be a URL such as https://host:port", origin);
    size_t len = strlen(text);
    while (text[len - 1] == '/')
        len--;
    *out = vv_arena_copy(arena, text, len);
    return VARVE_OK;
}

const char *vv_http_date(vv_arena *arena, int64_t ms) {
    static const char days[] = "SunMonTueWedThuFriSat";
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    time_t seconds = ms / 1000;
    struct tm utc = {0};
    (void)gmtime_r(&seconds, &utc);
    return vv_arena_printf(
        arena, "%.3s, %02d %.3s %d %02d:%02d:%02d GMT", days + (size_t)utc.tm_wday * 3, utc.tm_mday,
        months + (size_t)utc.tm_mon * 3, utc.tm_year + 1900, utc.tm_hour, utc.tm_min, utc.tm_sec);
}

bool vv_http_time_parse(const char *text, int64_t *ms) {
    struct tm utc = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &utc);
    if (!rest) {
        varve_error ignored;
        *ms = vv_curl_load(&ignored) ? -1 : (int64_t)vv_curl.getdate(text, NULL) * 1000;
        return *ms >= 0;
    }
    if (!*rest || !(rest = strptime(rest + 1, "%H:%M:%S", &utc)))
        return false;
    *ms = (int64_t)timegm(&utc) * 1000;
    if (*rest == '.')
        for (int unit = 100; *++rest >= '0' && *rest <= '9'; unit /= 10)
            *ms += (int64_t)(*rest - '0') * unit;
    if (!*rest || strcmp(rest, "UTC") == 0)
        return true;
    struct tm zone = {0};
    rest = strptime(rest, "%z", &zone);
    *ms -= (int64_t)zone.tm_gmtoff * 1000;
    return rest && !*rest;
}

const char *vv_env(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

varve_status vv_small_file(const char *path, vv_arena *arena, char **out, varve_error *err) {
    FILE *file = fopen(path, "re");
    if (!file && (errno == ENOENT || errno == ENOTDIR))
        return vv_fail(err, VARVE_ENOTFOUND, "%s does not exist", path);
    if (!file)
        return vv_fail_errno(err, errno, "opening %s", path);
    VV_AUTO(vv_buf) text = {0};
    while (!feof(file) && !ferror(file) && text.len <= MAX_SMALL_FILE)
        text.len += fread(vv_buf_reserve(&text, 4096), 1, 4096, file);
    int code = ferror(file) ? errno : 0;
    (void)fclose(file);
    if (code || text.len > MAX_SMALL_FILE)
        return vv_fail_errno(err, code ? code : EFBIG, "reading %s", path);
    while (text.len && strchr(" \t\r\n", text.data[text.len - 1]))
        text.len--;
    *out = vv_arena_strdup(arena, vv_buf_cstr(&text));
    return VARVE_OK;
}
