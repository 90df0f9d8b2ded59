#include "net/aws_keys.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net/url.h"

enum { MAX_ROLE_CHAIN = 16 };
#define MAX_PROCESS_OUTPUT VV_MB

static const char *member(const json_t *doc, const char *key, vv_arena *arena) {
    const char *value = json_string_value(json_object_get(doc, key));
    return value && *value ? vv_arena_strdup(arena, value) : NULL;
}

/* The parser's own complaint would quote the text. */
varve_status vv_aws_keys_parse(const vv_key_search *search, vv_str text, vv_aws_keys *out) {
    json_auto_t *doc = json_loadb(text.data, text.len, 0, NULL);
    const char *token = member(doc, "SessionToken", search->arena);
    const char *expiry = member(doc, "Expiration", search->arena);
    *out = (vv_aws_keys){.id = member(doc, "AccessKeyId", search->arena),
                         .secret = member(doc, "SecretAccessKey", search->arena),
                         .token = token ? token : member(doc, "Token", search->arena)};
    if (!out->id || !out->secret)
        return vv_fail(search->err, VARVE_EIO,
                       "the answer is not JSON with an AccessKeyId and a SecretAccessKey");
    if (expiry && !vv_http_time_parse(expiry, &out->expires_ms))
        return vv_fail(search->err, VARVE_EIO, "the answer's Expiration is not a timestamp");
    return VARVE_OK;
}

/* Returns 0 or an errno value. */
static int start(const char *command, pid_t *child, int *output) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    char *arguments[] = {"sh", "-c", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    (void)posix_spawn_file_actions_init(&actions);
    /* Our own standard input may be the user's data. */
    (void)posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    (void)posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    int code = posix_spawn(child, "/bin/sh", &actions, NULL, arguments, environ);
    (void)posix_spawn_file_actions_destroy(&actions);
    (void)close(ends[1]);
    if (code)
        (void)close(ends[0]);
    *output = ends[0];
    return code;
}

static varve_status keys_of_process(const vv_key_search *search, const char *command,
                                    vv_aws_keys *out) {
    pid_t child = 0;
    int output = -1;
    int code = start(command, &child, &output);
    if (code)
        return vv_fail_errno(search->err, code, "starting it");
    VV_AUTO(vv_buf) text = {0};
    for (ssize_t got = 1;
         (got > 0 || (got < 0 && errno == EINTR)) && text.len < MAX_PROCESS_OUTPUT;)
        if ((got = read(output, vv_buf_reserve(&text, 4096), 4096)) > 0)
            text.len += (size_t)got;
    (void)close(output);
    int ending = 0;
    while (waitpid(child, &ending, 0) < 0 && errno == EINTR) {
    }
    if (ending)
        return vv_fail(search->err, VARVE_EIO, "it failed with status %d",
                       WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending));
    return vv_aws_keys_parse(search, vv_buf_str(&text), out);
}

static varve_status both_or_neither(const vv_key_search *search, const vv_aws_keys *keys) {
    if (!keys->id == !keys->secret)
        return VARVE_OK;
    return vv_fail(search->err, VARVE_EUSAGE,
                   "the AWS credentials in %s are incomplete: the %s is missing", keys->origin,
                   keys->id ? "secret access key" : "access key id");
}

static const char *copy_env(const vv_key_search *search, const char *name) {
    return vv_env(name) ? vv_arena_strdup(search->arena, vv_env(name)) : NULL;
}

static varve_status of_environment(const vv_key_search *search, vv_aws_keys *out) {
    *out = (vv_aws_keys){.id = copy_env(search, "AWS_ACCESS_KEY_ID"),
                         .secret = copy_env(search, "AWS_SECRET_ACCESS_KEY"),
                         .token = copy_env(search, "AWS_SESSION_TOKEN"),
                         .origin = "the environment (AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY)"};
    return both_or_neither(search, out);
}

/* What a profile holds or runs itself, leaving aside any role. */
static varve_status of_profile_alone(const vv_key_search *search, const char *name,
                                     vv_aws_keys *out) {
    const vv_aws_config *config = search->config;
    const char *origin = vv_arena_printf(search->arena, "the profile %s", name);
    *out = (vv_aws_keys){.id = vv_aws_config_get(config, name, "aws_access_key_id"),
                         .secret = vv_aws_config_get(config, name, "aws_secret_access_key"),
                         .token = vv_aws_config_get(config, name, "aws_session_token"),
                         .origin = origin};
    VV_CHECK(both_or_neither(search, out));
    const char *command = vv_aws_config_get(config, name, "credential_process");
    if (out->id)
        return VARVE_OK;
    if (command) {
        origin = vv_arena_printf(search->arena, "the credential_process of %s", origin);
        VV_TRY(keys_of_process(search, command, out), search->err, "%s", origin);
        out->origin = origin;
    } else if (vv_aws_config_get(config, name, "sso_session") ||
               vv_aws_config_get(config, name, "sso_start_url") ||
               vv_aws_config_get(config, name, "login_session")) {
        return vv_fail(search->err, VARVE_EUSAGE,
                       "%s signs in through a browser, which Varve cannot do: use another profile "
                       "with credential_process = aws configure export-credentials --profile %s",
                       origin, name);
    }
    return VARVE_OK;
}

static varve_status of_named_source(const vv_key_search *search, const char *source,
                                    vv_aws_keys *out) {
    if (strcasecmp(source, "Environment") == 0)
        return of_environment(search, out);
    if (strcasecmp(source, "EcsContainer") == 0)
        return vv_aws_keys_of_container(search, out);
    if (strcasecmp(source, "Ec2InstanceMetadata") == 0)
        return vv_aws_keys_of_instance(search, out);
    return vv_fail(search->err, VARVE_EUSAGE,
                   "credential_source must be Environment, EcsContainer or Ec2InstanceMetadata");
}

static varve_status of_profile(const vv_key_search *search, const char *name, int depth,
                               vv_aws_keys *out);

static varve_status find_caller(const vv_key_search *search, const char *name, int depth,
                                vv_aws_keys *out) {
    const vv_aws_config *config = search->config;
    const char *profile = vv_aws_config_get(config, name, "source_profile");
    const char *source = vv_aws_config_get(config, name, "credential_source");
    if (!profile == !source)
        return vv_fail(search->err, VARVE_EUSAGE,
                       "the profile %s has a role_arn, so it needs one of source_profile, "
                       "credential_source and web_identity_token_file",
                       name);
    if (vv_aws_config_get(config, name, "mfa_serial"))
        return vv_fail(search->err, VARVE_EUSAGE,
                       "the profile %s needs an MFA code, which Varve cannot ask for", name);
    if (depth == MAX_ROLE_CHAIN)
        return vv_fail(search->err, VARVE_EUSAGE, "the source_profile of %s leads back to it",
                       name);
    if (source)
        VV_CHECK(of_named_source(search, source, out));
    else if (strcmp(profile, name) == 0 || vv_aws_config_get(config, profile, "aws_access_key_id"))
        VV_CHECK(of_profile_alone(search, profile, out));
    else
        VV_CHECK(of_profile(search, profile, depth + 1, out));
    if (!out->id)
        return vv_fail(search->err, VARVE_EUSAGE,
                       "the profile %s takes its credentials from %s, which has none", name,
                       source ? source : profile);
    return VARVE_OK;
}

static varve_status of_profile(const vv_key_search *search, const char *name, int depth,
                               vv_aws_keys *out) {
    const vv_aws_config *config = search->config;
    vv_aws_keys caller = {0};
    vv_aws_role role = {.arn = vv_aws_config_get(config, name, "role_arn"),
                        .session_name = vv_aws_config_get(config, name, "role_session_name"),
                        .external_id = vv_aws_config_get(config, name, "external_id"),
                        .duration = vv_aws_config_get(config, name, "duration_seconds"),
                        .token_file = vv_aws_config_get(config, name, "web_identity_token_file")};
    if (!role.arn)
        return of_profile_alone(search, name, out);
    if (!role.token_file) {
        VV_CHECK(find_caller(search, name, depth, &caller));
        role.caller = &caller;
    }
    return vv_aws_keys_of_role(search, &role, out);
}

/* A web identity in the environment yields to a profile's role, but not to a profile's keys. */
static varve_status of_identity_or_profile(const vv_key_search *search, vv_aws_keys *out) {
    const vv_aws_config *config = search->config;
    vv_aws_role role = {.arn = vv_env("AWS_ROLE_ARN"),
                        .session_name = vv_env("AWS_ROLE_SESSION_NAME"),
                        .token_file = vv_env("AWS_WEB_IDENTITY_TOKEN_FILE")};
    if (!role.token_file || vv_aws_config_get(config, config->profile, "role_arn"))
        return of_profile(search, config->profile, 0, out);
    if (!role.arn)
        return vv_fail(search->err, VARVE_EUSAGE,
                       "AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not");
    return vv_aws_keys_of_role(search, &role, out);
}

varve_status vv_aws_keys_find(const vv_key_search *search, vv_aws_keys *out) {
    static varve_status (*const sources[])(const vv_key_search *, vv_aws_keys *) = {
        of_environment, of_identity_or_profile, vv_aws_keys_of_container, vv_aws_keys_of_instance};
    for (size_t i = 0; i < VV_COUNT(sources); i++) {
        *out = (vv_aws_keys){0};
        varve_status status = sources[i](search, out);
        /* A missing token file must not read as a missing object. */
        if (status || out->id)
            return status == VARVE_ENOTFOUND || status == VARVE_ECONFLICT ? VARVE_EIO : status;
    }
    return vv_fail(
        search->err, VARVE_EIO,
        "no AWS credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
        "or AWS_PROFILE, or give this container or instance a role");
}
