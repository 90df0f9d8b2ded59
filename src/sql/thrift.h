/* Reads Thrift's compact protocol, in which Parquet footers are written. The bytes are not
 * trusted: after any fault `broken` is set, and all that follows reads as empty. */
#pragma once

#include "util/buf.h"

typedef enum {
    VV_THRIFT_TRUE = 1,
    VV_THRIFT_FALSE,
    VV_THRIFT_BYTE,
    VV_THRIFT_I16,
    VV_THRIFT_I32,
    VV_THRIFT_I64,
    VV_THRIFT_DOUBLE,
    VV_THRIFT_BINARY,
    VV_THRIFT_LIST,
    VV_THRIFT_SET,
    VV_THRIFT_MAP,
    VV_THRIFT_STRUCT,
} vv_thrift_type;

typedef struct {
    vv_str rest;
    bool broken;
} vv_thrift;

typedef struct {
    int64_t id;
    vv_thrift_type type;
} vv_thrift_field;

/* Moves to a struct's next field, whose value must then be read or skipped. `field` starts as zero.
 * Returns false at the struct's end. */
bool vv_thrift_next(vv_thrift *t, vv_thrift_field *field);
/* A boolean or an integer of any width. */
int64_t vv_thrift_integer(vv_thrift *t, const vv_thrift_field *field);
vv_str vv_thrift_binary(vv_thrift *t, const vv_thrift_field *field);
/* The length of a list of structs, which follow. */
size_t vv_thrift_structs(vv_thrift *t, const vv_thrift_field *field);
void vv_thrift_skip(vv_thrift *t, const vv_thrift_field *field);
