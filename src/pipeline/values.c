#include "pipeline/values.h"

#include "batch/cursor.h"
#include "db/address.h"
#include "net/url.h"
#include "store/local.h"
#include "util/text.h"

/* Shorter values are parts of too many innocent words. */
enum { SHORTEST_REDACTED = 4 };

#define REJECT(document, at, format, ...)                                                          \
    (vv_mistake(&(document)->mistakes, (at), "%s: " format, (document)->mistakes.setting,          \
                ##__VA_ARGS__),                                                                    \
     NULL)

#define FORBID(document, ...) ((document)->mistakes.forbidden = true, REJECT(document, __VA_ARGS__))

const char *vv_value_text(vv_document *document, const vv_node *node) {
    if (node->kind == VV_NODE_TEXT)
        return node->text;
    if (node->kind == VV_NODE_EMPTY)
        return REJECT(document, node, "the value is missing");
    return REJECT(document, node, "this takes one value; quote text that starts with [ or {");
}

const char *vv_value_choice(vv_document *document, const vv_node *node, const char *const *choices,
                            size_t *index) {
    if (!vv_value_text(document, node))
        return NULL;
    VV_AUTO(vv_buf) list = {0};
    size_t count = 0;
    for (; choices[count]; count++) {
        if (strcmp(node->text, choices[count]) == 0)
            return choices[*index = count];
        vv_buf_printf(&list, "%s%s",
                      !count               ? ""
                      : choices[count + 1] ? ", "
                                           : " or ",
                      choices[count]);
    }
    const char *nearest = vv_name_nearest(node->text, choices, count);
    if (nearest)
        vv_buf_printf(&list, "; did you mean %s?", nearest);
    return REJECT(document, node, "%s is not %s", vv_show_name(node->text).text,
                  vv_buf_cstr(&list));
}

static bool is_fenced(const vv_document *document) {
    return document->policy && document->by_console;
}

bool vv_policy_allows_variable(const vv_policy *policy, vv_str name) {
    for (size_t i = 0; i < policy->variable_count; i++) {
        if (vv_str_is(name, policy->variables[i]))
            return true;
    }
    return false;
}

static const char *look_up(vv_document *document, const vv_node *at, const char *name) {
    if (is_fenced(document) && !vv_policy_allows_variable(document->policy, vv_str_of(name)))
        return FORBID(document, at,
                      "a pipeline made in the console may not use ${%s}, unless the server is "
                      "started with --allow-env %s",
                      name, name);
    for (size_t i = 0; i < document->variables.count; i++) {
        if (strcmp(document->variables.items[i].name, name) == 0)
            return document->variables.items[i].value;
    }
    const char *value = getenv(name);
    if (!value || !*value) /* an empty ${LAKE} would put ${LAKE}/orders at the root */
        return REJECT(document, at, "the environment variable %s is %s", name,
                      value ? "empty" : "not set");
    value = vv_arena_strdup(&document->arena, value);
    VV_PUSH(document->variables, (vv_variable){name, value});
    return value;
}

static size_t name_length(const char *text) {
    size_t len = 0;
    while (vv_is_letter(text[len]) || text[len] == '_' || (len && vv_is_digit(text[len])))
        len++;
    return len;
}

const char *vv_value_expand(vv_document *document, const vv_node *node, bool stored) {
    const char *at = vv_value_text(document, node);
    if (!at)
        return NULL;
    if (!stored && is_fenced(document) && strcmp(vv_mask_secrets(at, &document->arena), at) != 0)
        return REJECT(document, node,
                      "a password is not saved: write ${NAME}, and keep it in that "
                      "environment variable");
    VV_AUTO(vv_buf) out = {0};
    bool whole = true;
    while (*at) {
        if (strncmp(at, "${", 2) != 0) {
            vv_buf_byte(&out, *at);
            at += strncmp(at, "$${", 3) == 0 ? 2 : 1;
            continue;
        }
        size_t len = name_length(at + 2);
        if (stored)
            return REJECT(document, node,
                          "the table stores this text, so it cannot use an "
                          "environment variable; write $${ for a plain ${");
        if (!len || at[2 + len] != '}')
            return REJECT(document, node, "a variable is written ${NAME}, and a plain ${ as $${");
        const char *value = look_up(document, node, vv_arena_copy(&document->arena, at + 2, len));
        whole &= value != NULL;
        vv_buf_text(&out, value ? value : "");
        at += len + 3;
    }
    return whole ? vv_arena_strdup(&document->arena, vv_buf_cstr(&out)) : NULL;
}

bool vv_policy_allows_path(const vv_policy *policy, const char *path) {
    VV_AUTO(vv_buf) real = {0};
    VV_AUTO(vv_buf) folder = {0};
    varve_error ignored;
    if (vv_local_canonical(path, &real, &ignored))
        return false;
    for (size_t i = 0; i < policy->folder_count; i++) {
        if (!vv_local_canonical(policy->folders[i], &folder, &ignored) &&
            (!folder.len || vv_path_within(vv_buf_cstr(&real), vv_buf_cstr(&folder))))
            return true;
    }
    return false;
}

static const char *local_path(vv_document *document, const vv_node *at, const char *path) {
    if (*path != '/')
        path = vv_arena_printf(&document->arena, "%s/%s", document->folder, path);
    if (document->policy && !vv_policy_allows_path(document->policy, path))
        return FORBID(document, at,
                      "this path is outside the served folder and every --allow-path");
    return path;
}

const char *vv_value_place(vv_document *document, const vv_node *at, const char *text) {
    if (!*text)
        return REJECT(document, at, "the value is empty");
    if (vv_is_address(text))
        return text;
    const char *plain = vv_path_plain(text);
    if (plain != text)
        return local_path(document, at, vv_url_decode(&document->arena, vv_str_of(plain)));
    size_t scheme = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+");
    return scheme && strncmp(text + scheme, "://", 3) == 0 ? text : local_path(document, at, text);
}

const char *vv_value_inspect(vv_document *document, const vv_node *at, const char *setting,
                             const char *value) {
    const vv_policy *policy = document->policy;
    varve_error why;
    if (!value || !policy || !policy->inspect ||
        !policy->inspect(policy, document->by_console, setting, value, &why))
        return value;
    vv_document_redact(document, &why);
    return FORBID(document, at, "%s", why.message);
}

/* How long the secret is that starts at `at`, which follows a : or an =. */
static size_t secret_length(const char *text, const char *at) {
    static const char *const names[] = {
        "password=", "pwd=", "secret=", "token=", "sig=", "key=", "user.info=", "key.pem="};
    size_t before = (size_t)(at - text);
    const char *scheme = strstr(text, "://");
    if (scheme && at > scheme + 3 && at[-1] == ':' &&
        strcspn(scheme + 3, ":/?") == (size_t)(at - scheme) - 4) {
        const char *end = memrchr(at, '@', strcspn(at, "?"));
        return end ? (size_t)(end - at) : 0;
    }
    for (size_t i = 0; i < VV_COUNT(names); i++) {
        size_t len = strlen(names[i]);
        if (before < len || strncasecmp(at - len, names[i], len) != 0 ||
            (before >= strlen("sslkey=") && !strncmp(at - strlen("sslkey="), "sslkey=", 7)))
            continue;
        if (*at == '{')
            return strcspn(at, "}") + (strchr(at, '}') != NULL);
        return strcspn(at, vv_is_address(text) || scheme ? scheme ? "&" : ";" : "");
    }
    return 0;
}

const char *vv_mask_secrets(const char *text, vv_arena *arena) {
    VV_AUTO(vv_buf) out = {0};
    for (const char *at = text; *at;) {
        size_t len = at > text && strchr(":=", at[-1]) ? secret_length(text, at) : 0;
        if (len && !memmem(at, len, "${", 2)) {
            vv_buf_text(&out, "***");
            at += len;
        } else {
            vv_buf_byte(&out, *at++);
        }
    }
    return vv_arena_strdup(arena, vv_buf_cstr(&out));
}

/* How much of the value the text starts with: all, or what is left where a message cut it short. */
static size_t shown_length(const char *text, const char *value) {
    size_t len = 0;
    while (value[len] && text[len] == value[len])
        len++;
    bool cut = !text[len] || !strncmp(text + len, "...", 3) || !strncmp(text + len, "\"...", 4);
    return (!value[len] && len >= SHORTEST_REDACTED) ||
                   (cut && len >= 2 * (size_t)SHORTEST_REDACTED)
               ? len
               : 0;
}

void vv_document_redact(const vv_document *document, varve_error *message) {
    VV_AUTO(vv_buf) out = {0};
    for (const char *at = message->message; *at;) {
        const char *name = NULL;
        size_t longest = 0;
        for (size_t i = 0; i < document->variables.count; i++) {
            size_t len = shown_length(at, document->variables.items[i].value);
            name = len > longest ? document->variables.items[i].name : name;
            longest = VV_MAX(longest, len);
        }
        if (name)
            vv_buf_printf(&out, "${%s}", name);
        else
            vv_buf_byte(&out, *at);
        at += VV_MAX(longest, (size_t)1);
    }
    vv_error_set(message, "%s", vv_buf_cstr(&out));
}

void vv_pipeline_redact(const vv_pipeline *pipeline, varve_error *message) {
    vv_document_redact(pipeline->document, message);
}
