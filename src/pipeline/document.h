/* A pipelines file, read and checked (docs/pipelines.md).
 *
 * A pipeline's JSON is its mapping in the file, member for member, with "name" added in front. In
 * what comes out, every scalar is a string as written, and ${NAME} stays as it is. What goes in may
 * also have integers and booleans; null and empty lists are left out. */
#pragma once

#include <jansson.h>

#include "util/buf.h"

/* What `serve` allows. It outlasts whatever it is given to. */
typedef struct vv_policy {
    const char *const *folders; /* every local path of every file stays inside one of these */
    size_t folder_count;
    const char *const *variables; /* all that a file with "made-in: console" may refer to */
    size_t variable_count;
    /* Unless NULL, it may object to any value, with variables and paths resolved: "source" (for a
     * pattern, its folder), "table", "catalog", "target", or an option's. */
    varve_status (*inspect)(const struct vv_policy *self, bool console, const char *setting,
                            const char *value, varve_error *err);
} vv_policy;

/* Whether a local path, which need not exist, is inside a folder once links are followed. */
bool vv_policy_allows_path(const vv_policy *policy, const char *path);
bool vv_policy_allows_variable(const vv_policy *policy, vv_str name);

/* Immutable, and so good on any thread. */
typedef struct vv_document vv_document;
typedef struct vv_pipeline vv_pipeline;

/* Never fails: look at the mistakes. `path` need not exist; relative paths start from its folder.
 * `policy` may be NULL. */
vv_document *vv_document_parse(vv_str text, const char *path, const vv_policy *policy);
void vv_document_close(vv_document *document);
VV_DEFINE_OWNED(vv_document)

/* A new list, in order of lines, and empty if all is well: {"file", "line", "column", "message",
 * "pipeline", "setting", "forbidden"}. The last is true where the policy objects, and the two
 * before it may be null. */
json_t *vv_document_mistakes(const vv_document *document);
/* VARVE_EUSAGE with a line for each, as FILE:LINE:COLUMN: MESSAGE; or VARVE_OK. */
VV_MUST_USE varve_status vv_document_status(const vv_document *document, varve_error *err);
/* NULL past the last, and for all if there is a mistake. It lives as long as the document. */
const vv_pipeline *vv_document_pipeline(const vv_document *document, size_t index);

/* A new value. The file's defaults are not in it. */
json_t *vv_pipeline_json(const vv_pipeline *pipeline);
/* Appends the whole file that the console saves for one pipeline, with "made-in: console". It
 * checks only the shape: parse the text for the rest. */
VV_MUST_USE varve_status vv_pipeline_yaml(const json_t *pipeline, vv_buf *out, varve_error *err);
/* Puts ${NAME} back wherever the message has the value of a variable that the pipeline uses. */
void vv_pipeline_redact(const vv_pipeline *pipeline, varve_error *message);

/* The arguments of one public call, with variables and paths resolved. They hold secrets. */
typedef struct {
    const char *command; /* "snapshot", "window", "upsert" or "stream" */
    const char *table;
    const char **inputs; /* a stream has one */
    size_t input_count;
    varve_options *options; /* set more, such as "dry-run", at will */
    vv_arena arena;
} vv_call;

VV_MUST_USE varve_status vv_call_run(const vv_call *call, varve_summary *summary, varve_error *err);
void vv_call_clear(vv_call *call);
