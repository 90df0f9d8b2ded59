/* Finding AWS credentials, in the order of AWS's own tools. Results live in `arena`. */
#pragma once

#include "net/aws_config.h"
#include "net/sigv4.h"

typedef struct {
    const vv_aws_config *config;
    vv_arena *arena;
    varve_error *err;
} vv_key_search;

VV_MUST_USE varve_status vv_aws_keys_find(const vv_key_search *search, vv_aws_keys *out);

/* The sources that are asked for temporary keys. */

typedef struct {
    const char *arn, *session_name, *external_id, *duration;
    const char *token_file;    /* of a web identity; or else */
    const vv_aws_keys *caller; /* who assumes the role */
} vv_aws_role;
VV_MUST_USE varve_status vv_aws_keys_of_role(const vv_key_search *search, const vv_aws_role *role,
                                             vv_aws_keys *out);
/* These two leave `out->id` NULL where there is no such source. */
VV_MUST_USE varve_status vv_aws_keys_of_container(const vv_key_search *search, vv_aws_keys *out);
VV_MUST_USE varve_status vv_aws_keys_of_instance(const vv_key_search *search, vv_aws_keys *out);

/* Whether a container's token may go to `url`: over TLS, or to this machine or its agent. */
bool vv_aws_container_url_is_safe(const char *url);
/* The JSON that a container, an instance and a process all answer with. */
VV_MUST_USE varve_status vv_aws_keys_parse(const vv_key_search *search, vv_str text,
                                           vv_aws_keys *out);
