/* An Avro schema, compiled for decoding. Every type and field keeps its JSON, so logical types,
 * defaults and any other attribute stay within reach. */
#pragma once

#include <jansson.h>

#include "util/buf.h"

enum { VV_AVRO_MAX_DEPTH = 200, VV_AVRO_NO_ID = -1 };

typedef enum {
    VV_AVRO_NULL,
    VV_AVRO_BOOLEAN,
    VV_AVRO_INT,
    VV_AVRO_LONG,
    VV_AVRO_FLOAT,
    VV_AVRO_DOUBLE,
    VV_AVRO_BYTES,
    VV_AVRO_STRING,
    VV_AVRO_RECORD,
    VV_AVRO_ENUM,
    VV_AVRO_FIXED,
    VV_AVRO_ARRAY,
    VV_AVRO_MAP,
    VV_AVRO_UNION,
} vv_avro_kind;

typedef struct vv_avro_type vv_avro_type;

/* A record's field, a union's branch, an array's items or a map's values. */
typedef struct {
    vv_avro_type *type;
    const json_t *doc; /* this and the rest are for fields only */
    const char *name;
    int32_t id;   /* Iceberg's "field-id", or VV_AVRO_NO_ID */
    bool skipped; /* a reader may set this: the field is then checked, but decodes as null */
} vv_avro_member;

/* Named types are shared, and may contain themselves. */
struct vv_avro_type {
    vv_avro_kind kind;
    const json_t *doc;
    const char *name; /* the full name of a record, enum or fixed */
    size_t size;      /* the bytes of a fixed, or the symbols of an enum */
    bool hollow;      /* its values take no bytes */
    vv_avro_member *members;
    size_t count;
};

/* Zero is an empty one. */
typedef struct {
    vv_avro_type *root;
    json_t *doc;
    vv_arena arena;
} vv_avro_schema;

/* A malformed schema is VARVE_ECORRUPT. Clear `out` whatever the result. */
VV_MUST_USE varve_status vv_avro_schema_parse(vv_str json, vv_avro_schema *out, varve_error *err);
void vv_avro_schema_clear(vv_avro_schema *schema);

struct vv_avro_known {
    vv_str json;
    vv_avro_schema schema;
};

/* Compiled schemas, for reading many small files: compiling costs more than the rest. Zero is none.
 */
typedef VV_VEC(struct vv_avro_known) vv_avro_schemas;

/* The schema of that text, compiled only the first time. It is shared, with any `skipped` set. */
VV_MUST_USE varve_status vv_avro_schemas_get(vv_avro_schemas *known, vv_str json,
                                             vv_avro_type **root, varve_error *err);
void vv_avro_schemas_clear(vv_avro_schemas *known);

/* The field with that "field-id"; NULL if there is none, or if `type` is not a record. */
vv_avro_member *vv_avro_field_by_id(const vv_avro_type *type, int32_t id);
const char *vv_avro_kind_name(vv_avro_kind kind);
