/* Building and checking the JSON documents of Iceberg's metadata. Like vv_alloc, the builders abort
 * when the heap is gone, so a document is never written with a part missing. */
#pragma once

#include <jansson.h>

#include "util/buf.h"

/* As json_pack. Strings must be UTF-8. */
json_t *vv_doc_pack(const char *format, ...) __attribute__((returns_nonnull));
/* Bytes that are not UTF-8 become U+FFFD, since JSON cannot hold them. */
json_t *vv_doc_string(const char *text) __attribute__((returns_nonnull));
/* These take over the caller's reference to `value`. */
void vv_doc_set(json_t *object, const char *key, json_t *value);
void vv_doc_push(json_t *array, json_t *value);
/* Adds to an object that serves as a set of strings, which need not be UTF-8. */
void vv_doc_mark(json_t *set, const char *key);
/* The member `key`, which is added, empty, if it is absent or null. */
json_t *vv_doc_object(json_t *object, const char *key);
json_t *vv_doc_array(json_t *object, const char *key);
/* Appends the compact text. */
void vv_doc_write(const json_t *doc, vv_buf *out);
const char *vv_doc_text(const json_t *doc, vv_arena *arena);

/* As json_unpack; a mismatch is VARVE_ECORRUPT. */
VV_MUST_USE varve_status vv_doc_unpack(json_t *doc, varve_error *err, const char *format, ...);
/* The member `key`, or NULL if it is absent or null. Another type is VARVE_ECORRUPT. */
VV_MUST_USE varve_status vv_doc_optional(const json_t *object, const char *key, json_type type,
                                         json_t **out, varve_error *err);
/* A member that must be an integer from 0 to INT32_MAX. */
VV_MUST_USE varve_status vv_doc_id(const json_t *object, const char *key, int32_t *out,
                                   varve_error *err);

/* Without the check, for members that were checked when the document was parsed. */
static inline int64_t vv_doc_integer(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}
