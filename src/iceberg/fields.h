/* Avro records as Iceberg lays them out: every field has an id, and is found by it. */
#pragma once

#include "avro/container.h"
#include "iceberg/doc.h"

/* Builders of Avro schemas. They take over the caller's reference to each JSON argument. */
json_t *vv_layout_record(const char *name);
void vv_layout_required(json_t *record, int32_t id, const char *name, json_t *type);
/* A union of null and `type`, in that order. */
void vv_layout_optional(json_t *record, int32_t id, const char *name, json_t *type);
json_t *vv_layout_list(int32_t element_id, json_t *type);
/* An array of records with an int key, and a value whose id is the next. */
json_t *vv_layout_map(int32_t key_id, json_t *value_type);
/* Starts a container with the codec that every engine reads. */
void vv_layout_start(vv_avro_writer *writer, json_t *record, const vv_avro_header_entry *header,
                     size_t header_count);

/* Reads the fields of records. The first failure is kept, and the calls after it give harmless
 * values, so check `status` once. Absent and null are the same. */
typedef struct {
    vv_arena *arena; /* gets copies of text and bytes */
    varve_error *err;
    varve_status status;
} vv_getter;

void vv_get_fail(vv_getter *get, int32_t id, const char *problem);
/* The field if it is of that kind, where an int counts as a long; NULL if it is absent. */
const vv_avro_datum *vv_get(vv_getter *get, const vv_avro_datum *record, int32_t id,
                            vv_avro_kind kind);
int64_t vv_get_long_or(vv_getter *get, const vv_avro_datum *record, int32_t id, int64_t absent);
/* A required number from 0 to `max`. */
int64_t vv_get_count(vv_getter *get, const vv_avro_datum *record, int32_t id, int64_t max);
/* `data` is NULL if the field is absent. */
vv_str vv_get_bytes(vv_getter *get, const vv_avro_datum *record, int32_t id);
/* NULL if the field is absent and not `required`. */
const char *vv_get_text(vv_getter *get, const vv_avro_datum *record, int32_t id, bool required);

/* Null if `bytes.data` is NULL. */
static inline void vv_put_optional_bytes(vv_buf *out, vv_str bytes) {
    if (vv_avro_put_present(out, bytes.data != NULL))
        vv_avro_put_bytes(out, bytes);
}
