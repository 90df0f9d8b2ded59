/* Partition specs, and partition values between packed rows and manifests. */
#pragma once

#include "iceberg/fields.h"
#include "iceberg/metadata.h"
#include "iceberg/schema.h"

typedef struct {
    /* The partition field's own id and name, and the type of its transform's result. `day` gives a
     * date, and a uuid is its 16 bytes, as binary. */
    vv_field result;
    vv_fixed_field fixed; /* `size` is 0 unless the result is a uuid or a fixed */
} vv_partition_field;

typedef struct {
    int32_t id;
    const json_t *doc; /* the list of fields, borrowed from the metadata */
    vv_partition_field *fields;
    size_t count;
} vv_spec;

/* NULL if there is no such spec. */
const json_t *vv_spec_fields(const vv_metadata *metadata, int32_t spec_id);
/* A spec that is absent, malformed, or uses an unknown transform is VARVE_ECORRUPT. */
VV_MUST_USE varve_status vv_spec_load(const vv_metadata *metadata, int32_t id, vv_arena *arena,
                                      vv_spec *out, varve_error *err);

/* The Avro record that holds a partition. */
json_t *vv_partition_layout(const vv_spec *spec);
void vv_partition_encode(const vv_spec *spec, vv_str row, vv_buf *out);
/* The packed row of such a record, whichever engine wrote it. */
vv_str vv_partition_decode(const vv_spec *spec, const vv_avro_datum *record, vv_getter *get);

/* What a manifest list says of one partition field across a manifest. */
typedef struct {
    bool has_null;
    int has_nan;         /* -1: unknown */
    vv_str lower, upper; /* in single-value form; `data` is NULL if there is no other value */
} vv_partition_range;

/* One range for each field, over the partitions `rows`. */
vv_partition_range *vv_partition_ranges(const vv_spec *spec, const vv_str *rows, size_t count,
                                        vv_arena *arena);
