/* From a row to its partition. */
#include "batch/format.h"
#include "batch/row.h"
#include "iceberg/spec.h"
#include "util/text.h"

typedef struct vv_partition_source {
    vv_transform transform;
    const vv_field *field;
    /* Ids from a column down to the field: another engine may partition by a struct's field. */
    int32_t path[VV_MAX_DEPTH];
    size_t depth;
} source;

static bool find(const vv_field *parent, int32_t id, size_t depth, source *out) {
    for (size_t i = 0; parent->kind == VV_STRUCT && depth < VV_MAX_DEPTH && i < parent->count;
         i++) {
        out->field = &parent->children[i];
        out->path[depth] = out->field->id;
        out->depth = depth + 1;
        if (out->field->id == id || find(out->field, id, depth + 1, out))
            return true;
    }
    return false;
}

varve_status vv_partitioner_load(const vv_metadata *metadata, const vv_field *schema,
                                 vv_arena *arena, vv_partitioner *out, varve_error *err) {
    vv_terms terms = {0};
    out->spec_id = vv_metadata_spec_id(metadata);
    VV_CHECK(vv_spec_terms(metadata, out->spec_id, arena, &terms, err));
    out->results = (vv_field){.kind = VV_STRUCT, .children = VV_NEW(arena, vv_field, terms.count)};
    out->sources = VV_NEW(arena, source, terms.count);
    for (const vv_term *term = terms.items; term < terms.items + terms.count; term++) {
        vv_transform_kind how = term->transform.kind;
        source *own = &out->sources[out->results.count];
        if (how == VV_BY_VOID)
            continue;
        if (!find(schema, term->source_id, 0, own) || !vv_transform_suits(how, own->field->kind))
            return vv_fail(err, VARVE_ECORRUPT,
                           "the partition field %s has no column that suits it: varve alter "
                           "--partition-by sets new partitions",
                           vv_show_name(term->name).text);
        own->transform = term->transform;
        vv_kind kind = vv_transform_result(how);
        vv_field *result = &out->results.children[out->results.count++];
        *result = kind ? (vv_field){.kind = kind} : *own->field;
        result->id = term->field_id;
    }
    return VARVE_OK;
}

static vv_str value_in(vv_str row, const source *own) {
    vv_str packed = vv_row_find(row, own->path[0]);
    for (size_t i = 1; i < own->depth && packed.len; i++) {
        vv_take(&packed.data, &row);
        packed = vv_row_find(row, own->path[i]);
    }
    return packed;
}

static varve_status refuse(const source *own, vv_str packed, varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    VV_AUTO(vv_buf) text = {0};
    vv_value value = vv_unpack(packed, own->field, &arena);
    vv_format_text(&text, &value);
    return vv_fail(err, VARVE_EREFUSED,
                   "the partition %s of the value %s is beyond what its type holds: choose another "
                   "--partition-by%s",
                   vv_term_text(own->transform, own->field->name, &arena), vv_buf_cstr(&text),
                   own->transform.kind == VV_BY_TRUNCATE ? ", or a wider type with --schema" : "");
}

varve_status vv_partition_of(const vv_partitioner *partitioner, vv_str row, vv_buf *out,
                             varve_error *err) {
    out->len = 0;
    for (size_t i = 0; i < partitioner->results.count; i++) {
        const source *own = &partitioner->sources[i];
        vv_str packed = value_in(row, own);
        if (!packed.len)
            continue;
        vv_buf_varint(out, (uint64_t)partitioner->results.children[i].id);
        if (!vv_transform_apply(own->transform, own->field, packed, out))
            return refuse(own, packed, err);
    }
    return VARVE_OK;
}

bool vv_partition_has_nan(vv_str partition) {
    static const vv_field any_scalar = {0};
    for (const char *at = partition.data; (size_t)(at - partition.data) < partition.len;) {
        vv_take_varint(&at);
        vv_value value = vv_unpack(vv_take_packed(&at), &any_scalar, NULL);
        if (value.kind == VV_V_DOUBLE && isnan(value.real))
            return true;
    }
    return false;
}
