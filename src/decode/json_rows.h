/* JSON objects as rows. Consecutive records mostly share their schema and their columns, so one
 * worker remembers the last few of each. Zero is empty. */
#pragma once

#include "decode/record.h"
#include "decode/shape.h"

typedef struct {
    vv_hash id;
    vv_shape shape;
    vv_str name;
    vv_str prefix; /* the bytes of a message with this schema, up to its payload; or empty */
    vv_arena arena;
} vv_json_schema;

typedef struct {
    vv_json_schema slots[16];
    size_t latest, next;
    vv_buf text;
} vv_json_schemas;

/* A result of these two outlasts the next call, so a key's schema and its message's can be held
 * together. `compile` is a vv_shape_of_ function. */
const vv_json_schema *vv_json_schema_get(vv_json_schemas *schemas, const vv_value *schema,
                                         vv_shape (*compile)(const vv_value *, vv_arena *),
                                         vv_str prefix);
/* The schema whose prefix the message starts with, or NULL. */
const vv_json_schema *vv_json_schema_recall(vv_json_schemas *schemas, vv_str message);
void vv_json_schemas_clear(vv_json_schemas *schemas);

/* What a message says of its rows, besides their values. */
typedef struct {
    const vv_shape *shape; /* or NULL */
    vv_hash schema_id;     /* of the schema that holds `shape` */
    const vv_str *key;     /* left out of the layout unless the row has all these columns */
    size_t key_count;
} vv_row_context;

typedef struct {
    struct vv_json_layout {
        vv_hash id;
        vv_layout layout;
        size_t *shapes;     /* for each column, its shape's place among the row's; or SIZE_MAX */
        const vv_str *bare; /* its names, if it has no key or schema; else NULL */
        vv_arena arena;
    } slots[64], *latest;
    vv_buf text;
} vv_json_layouts;

/* The layout lasts until the next call; the values as long as `object` and `arena`. A bad row is
 * VARVE_ECORRUPT, and one past a limit VARVE_EREFUSED. */
VV_MUST_USE varve_status vv_json_row(vv_json_layouts *layouts, const vv_value *object,
                                     const vv_row_context *context, vv_arena *arena,
                                     const vv_layout **layout, vv_value **values, varve_error *err);
void vv_json_layouts_clear(vv_json_layouts *layouts);
