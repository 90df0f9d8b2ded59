/* Reading a file fences the paths and the ${VARIABLES} that its own settings name. This is about
 * what a pipeline could reach through the clients of databases and brokers. */
#include <unistd.h>

#include "batch/cursor.h"
#include "net/url.h"
#include "serve/proposal.h"
#include "source/kafka.h"
#include "util/text.h"

/* A client sends these to whatever server the address names. */
static const struct {
    const char *starts[3]; /* of the address, after "registry " or "catalog " for those */
    const char *variable;  /* or how its name starts */
} sent_along[] = {
    {{"postgres"}, "PGPASSWORD"},
    {{"odbc:"}, "VARVE_ODBC_PASSWORD"},
    {{"kafka:"}, VV_KAFKA_VARIABLES},
    {{"cosmos"}, "VARVE_COSMOS_KEY"},
    {{"abfs", "wasb", "az:"}, "AZURE_STORAGE_SAS_TOKEN"},
    {{"abfs", "wasb", "az:"}, "AZURE_STORAGE_CONNECTION_STRING"},
    {{"hdfs:", "webhdfs:", "swebhdfs:"}, "WEBHDFS_DELEGATION_TOKEN"},
    {{"registry http"}, "VARVE_REGISTRY_PASSWORD"},
    {{"catalog http"}, "VARVE_REST_TOKEN"},
    {{"catalog http"}, "VARVE_REST_CREDENTIAL"},
};

static bool is_sent_to(size_t kind, vv_str address) {
    const char *const *starts = sent_along[kind].starts;
    for (size_t i = 0; i < VV_COUNT(sent_along->starts) && starts[i]; i++) {
        if (vv_eat_word(&address, starts[i]))
            return true;
    }
    return false;
}

static varve_status check_variables(const vv_policy *policy, const char *address,
                                    varve_error *err) {
    for (size_t i = 0; i < VV_COUNT(sent_along); i++) {
        if (!is_sent_to(i, vv_str_of(address)))
            continue;
        for (char **entry = environ; *entry; entry++) {
            vv_str name = {*entry, strcspn(*entry, "=")};
            if (strncmp(*entry, sent_along[i].variable, strlen(sent_along[i].variable)) == 0 &&
                strlen(*entry) > name.len + 1 && !vv_policy_allows_variable(policy, name))
                return vv_fail(err, VARVE_EUSAGE,
                               "the variable %.*s would be sent to that address, which needs "
                               "--allow-env %.*s",
                               (int)name.len, name.data, (int)name.len, name.data);
        }
    }
    return VARVE_OK;
}

/* Any other setting may make the driver load a library, or open or write a file. */
static varve_status check_odbc(vv_str rest, varve_error *err) {
    bool bare = !memchr(rest.data, '=', rest.len), named = bare && !strchr(rest.data, ';');
    while (rest.len && !bare) {
        vv_str key = {rest.data, strcspn(rest.data, "=;")};
        bool source = vv_is_word(key, "dsn");
        if (!source && !vv_is_word(key, "uid") && !vv_is_word(key, "pwd"))
            break;
        named |= source;
        vv_skip(&rest, strcspn(rest.data, ";"));
        (void)vv_eat(&rest, ';');
    }
    if (named && (bare || !rest.len))
        return VARVE_OK;
    return vv_fail(err, VARVE_EUSAGE,
                   "the console can use only a data source that the operator has set up: "
                   "odbc:NAME, or odbc:DSN=NAME;UID=USER;PWD=${VARIABLE}");
}

/* A client would not start a relative path from the pipeline's folder. */
static varve_status check_file(const vv_policy *policy, const char *name, const char *path,
                               varve_error *err) {
    if (*path == '/' && vv_policy_allows_path(policy, path))
        return VARVE_OK;
    return vv_fail(err, VARVE_EUSAGE,
                   "%s must be an absolute path, inside the served folder or an --allow-path",
                   name);
}

typedef struct {
    const char *name, *value;
} pair;

static pair split_pair(vv_str text, vv_arena *arena) {
    const char *sign = memchr(text.data, '=', text.len);
    size_t len = sign ? (size_t)(sign - text.data) : text.len, used = len + (sign != NULL);
    return (pair){
        vv_str_copy(arena, vv_name_trim((vv_str){text.data, len})).data,
        vv_str_copy(arena, vv_name_trim((vv_str){text.data + used, text.len - used})).data};
}

static bool has_any(const char *name, const char *const *parts) {
    while (*parts && !strcasestr(name, *parts))
        parts++;
    return *parts != NULL;
}

static varve_status refuse_in_console(const char *name, varve_error *err) {
    return vv_fail(err, VARVE_EUSAGE, "%s can be set only in a file that is kept by hand",
                   vv_show_name(name).text);
}

static varve_status check_postgres(const vv_policy *policy, bool console, const char *address,
                                   varve_error *err) {
    static const char *const files[] = {"file", "sslcert", "sslkey", "sslrootcert", "sslcrl", NULL};
    VV_AUTO(vv_arena) arena = {0};
    for (const char *at = address; (at = strpbrk(at, "?&"));) {
        vv_str part = {++at, 0};
        part.len = strcspn(at, "&");
        size_t len = VV_MIN(strcspn(at, "="), part.len);
        const char *name = vv_url_decode(&arena, (vv_str){at, len});
        vv_skip(&part, VV_MIN(len + 1, part.len));
        const char *value = vv_url_decode(&arena, part);
        if (console && strcmp(name, "service") == 0) /* its password would go to any host */
            return refuse_in_console(name, err);
        bool keyword = strcmp(name, "sslcertmode") == 0 ||
                       (strcmp(name, "sslrootcert") == 0 && strcmp(value, "system") == 0);
        if (has_any(name, files) && !keyword)
            VV_CHECK(check_file(policy, name, value, err));
    }
    return VARVE_OK;
}

/* The driver is a program of the operator's choice, and no file of the pipeline's. */
static varve_status check_odbc_files(const vv_policy *policy, const char *rest, varve_error *err) {
    static const char *const others[] = {"driver", "pwd", "pass", "secret", "token", NULL};
    VV_AUTO(vv_arena) arena = {0};
    for (const char *at = rest; *at; at += *at == ';') {
        size_t len = strcspn(at, ";");
        pair one = split_pair((vv_str){at, len}, &arena);
        const char *value = one.value + (*one.value == '{');
        if (!has_any(one.name, others) && (*value == '/' || strstr(value, "../")))
            VV_CHECK(check_file(policy, one.name, vv_arena_copy(&arena, value, strcspn(value, "}")),
                                err));
        at += len;
    }
    return VARVE_OK;
}

static varve_status check_property(const vv_policy *policy, bool console, const char *text,
                                   varve_error *err) {
    static const char *const programs[] = {"plugin",   "kerberos", "engine",
                                           "provider", ".cmd",     NULL};
    static const char *const files[] = {".location", "keytab", ".path", ".file", NULL};
    VV_AUTO(vv_arena) arena = {0};
    pair one = split_pair(vv_str_of(text), &arena);
    if (console && (has_any(one.name, programs) || strncasecmp(one.value, "file:", 5) == 0))
        return refuse_in_console(one.name, err);
    bool probes = strcmp(one.name, "ssl.ca.location") == 0 && strcmp(one.value, "probe") == 0;
    return has_any(one.name, files) && !probes ? check_file(policy, one.name, one.value, err)
                                               : VARVE_OK;
}

static varve_status check_address(const vv_policy *policy, bool console, const char *address,
                                  varve_error *err) {
    vv_str rest = vv_str_of(address);
    if (vv_eat_word(&rest, "odbc:"))
        VV_CHECK(console ? check_odbc(rest, err) : check_odbc_files(policy, rest.data, err));
    else if (vv_eat_word(&rest, "postgres"))
        VV_CHECK(check_postgres(policy, console, address, err));
    return console ? check_variables(policy, address, err) : VARVE_OK;
}

/* An upload could replace a table's own files, and so lead its readers anywhere. */
static varve_status check_table(const vv_policy *policy, const char *table, varve_error *err) {
    static const char *const reserved[] = {VV_UPLOADS, ".varve"};
    VV_AUTO(vv_arena) arena = {0};
    for (size_t i = 0; i < VV_COUNT(reserved); i++) {
        if (vv_path_within(table, vv_arena_printf(&arena, "%s/%s", *policy->folders, reserved[i])))
            return vv_fail(err, VARVE_EUSAGE, "a table cannot be in %s", reserved[i]);
    }
    if (*table == '/' &&
        !vv_policy_allows_path(policy, vv_arena_printf(&arena, "%s_history", table)))
        return vv_fail(err, VARVE_EUSAGE,
                       "its history would be outside the served folder and every --allow-path");
    return VARVE_OK;
}

varve_status vv_check_reach(const vv_policy *policy, bool console, const char *setting,
                            const char *value, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    const char *sign = strchr(value, '=');
    if (strcmp(setting, "table") == 0)
        VV_CHECK(check_table(policy, value, err));
    if (!strcmp(setting, "table") || !strcmp(setting, "source") || !strcmp(setting, "target"))
        return check_address(policy, console, value, err);
    if (!strcmp(setting, "registry") || !strcmp(setting, "catalog"))
        return check_address(policy, console, vv_arena_printf(&arena, "%s %s", setting, value),
                             err);
    if (strcmp(setting, "lookup") == 0 && sign)
        return check_address(policy, console, sign + 1, err);
    if (strstr(setting, "property"))
        return check_property(policy, console, value, err);
    /* An upload could change a file of properties once it has been checked. */
    if (console && (strstr(setting, "properties") || strcmp(setting, "listen") == 0))
        return refuse_in_console(setting, err);
    return VARVE_OK;
}
