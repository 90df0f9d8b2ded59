/* Column types: those of Iceberg v2, with UUIDs held as strings and fixed bytes as binary. */
#pragma once

#include "util/buf.h"

enum { VV_MAX_COLUMNS = 10000, VV_MAX_DEPTH = 32, VV_MAX_PRECISION = 38 };

typedef enum {
    VV_BOOLEAN = 1,
    VV_INT,
    VV_LONG,
    VV_FLOAT,
    VV_DOUBLE,
    VV_DECIMAL,
    VV_DATE,
    VV_TIME,
    VV_TIMESTAMP,
    VV_TIMESTAMPTZ,
    VV_STRING,
    VV_BINARY,
    VV_LIST,   /* one child, "element" */
    VV_STRUCT, /* a child for each field */
    VV_MAP,    /* two children, "key" and "value" */
} vv_kind;

/* Where a type came from, which says whether it may change by itself. */
typedef enum {
    VV_DECLARED, /* by the user: never changes, and takes any spelling of a value (0042 is 42) */
    VV_SOURCED,  /* from an input's own schema: a number widens */
    VV_INFERRED, /* from values: a number widens */
    VV_UNTYPED,  /* has only ever been NULL: a string until a value gives it a type */
} vv_origin;

/* A schema is a nameless VV_STRUCT field whose children are the columns. */
typedef struct vv_field {
    const char *name;
    int32_t id; /* Iceberg's field id; 0 until one is assigned */
    vv_kind kind;
    uint8_t precision, scale;
    bool required;
    vv_origin origin;
    size_t count;
    struct vv_field *children;
} vv_field;

static inline bool vv_kind_nested(vv_kind kind) {
    return kind >= VV_LIST;
}

static inline bool vv_kind_numeric(vv_kind kind) {
    return kind >= VV_INT && kind <= VV_DECIMAL;
}

static inline bool vv_kind_exact(vv_kind kind) {
    return kind == VV_INT || kind == VV_LONG || kind == VV_DECIMAL;
}

static inline bool vv_kind_real(vv_kind kind) {
    return kind == VV_FLOAT || kind == VV_DOUBLE;
}

static inline bool vv_kind_dated(vv_kind kind) {
    return kind == VV_DATE || kind == VV_TIMESTAMP || kind == VV_TIMESTAMPTZ;
}

/* A deep copy, names included. */
vv_field vv_field_copy(vv_arena *arena, const vv_field *field);
/* Whether kinds, precisions, scales and children's names agree at every depth. */
bool vv_field_same_type(const vv_field *a, const vv_field *b);
/* The child whose name matches by vv_name_equal, or NULL. */
vv_field *vv_field_find(const vv_field *parent, vv_str name);
/* The field with this id at any depth, or NULL. */
vv_field *vv_field_by_id(const vv_field *root, int32_t id);
/* Appends a child (moving the others), and returns it. */
vv_field *vv_field_append(vv_arena *arena, vv_field *parent, vv_field child);
/* Gives every field below `root` whose id is 0 the next one after *last_id. */
void vv_field_assign_ids(vv_field *root, int32_t *last_id);

/* As --schema spells it: BIGINT, DECIMAL(18,2), VARCHAR[], STRUCT(a INTEGER). */
const char *vv_type_name(vv_arena *arena, const vv_field *field);
/* Parses --schema's "a BIGINT, "b c" DECIMAL(15,6)". Fails with VARVE_EUSAGE. */
VV_MUST_USE varve_status vv_schema_parse(const char *text, vv_arena *arena, vv_field *schema,
                                         varve_error *err);
/* Parses one type, such as "DECIMAL(15,6)", as a declared field without name or ids. Fails with
 * VARVE_EUSAGE. */
VV_MUST_USE varve_status vv_type_parse(const char *text, vv_arena *arena, vv_field *type,
                                       varve_error *err);

/* The children of a list and of a map get the names that Iceberg gives them. */
vv_field vv_list_of(vv_arena *arena, vv_field element, vv_origin origin);
vv_field vv_map_of(vv_arena *arena, vv_field key, vv_field value, vv_origin origin);
