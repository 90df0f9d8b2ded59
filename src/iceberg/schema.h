/* Schemas in Iceberg's JSON form. */
#pragma once

#include "batch/type.h"
#include "iceberg/doc.h"

/* A field of type uuid or fixed[size], which vv_field shows as a string or as binary. */
typedef struct {
    int32_t field_id;
    uint32_t size;
    bool uuid;
} vv_fixed_field;

typedef struct {
    int32_t id;
    json_t *doc; /* borrowed */
    vv_field root;
    int32_t last_field_id;
    const vv_fixed_field *fixed;
    size_t fixed_count;
} vv_stored_schema;

/* All but `doc` is copied into `arena`. */
VV_MUST_USE varve_status vv_schema_decode(json_t *doc, vv_arena *arena, vv_stored_schema *out,
                                          varve_error *err);
/* A new document, without a schema id. A field that is also in the document `previous` (which may
 * be NULL) keeps what vv_field cannot say, such as its comment. Iceberg allows only required
 * columns as identifiers, so a key with any other is left out. */
json_t *vv_schema_encode(const vv_field *root, const int32_t *key_ids, size_t key_count,
                         const json_t *previous);
/* Whether two documents have the same fields and identifiers. */
bool vv_schema_docs_equal(const json_t *a, const json_t *b);
