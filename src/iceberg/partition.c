#include "iceberg/partition.h"

#include "batch/row.h"
#include "iceberg/metadata_private.h"
#include "iceberg/spec.h"
#include "util/text.h"

static bool copy_source_type(const vv_stored_schema *schema, int32_t source_id,
                             vv_partition_field *field) {
    const vv_field *source = vv_field_by_id(&schema->root, source_id);
    if (!source || vv_kind_nested(source->kind))
        return false;
    field->result.kind = source->kind;
    field->result.precision = source->precision;
    field->result.scale = source->scale;
    for (size_t i = 0; i < schema->fixed_count; i++) {
        if (schema->fixed[i].field_id == source_id) {
            field->fixed = schema->fixed[i];
            field->result.kind = VV_BINARY;
        }
    }
    return true;
}

/* An old spec may name a column that has since been dropped. */
static bool find_source_type(const vv_metadata *metadata, int32_t source_id,
                             vv_partition_field *field) {
    bool found = copy_source_type(vv_metadata_current_schema(metadata), source_id, field);
    for (size_t i = metadata->schemas.count; !found && i--;)
        found = copy_source_type(metadata->schemas.items[i], source_id, field);
    return found;
}

varve_status vv_spec_load(const vv_metadata *metadata, int32_t id, vv_arena *arena, vv_spec *out,
                          varve_error *err) {
    vv_terms terms = {0};
    VV_CHECK(vv_spec_terms(metadata, id, arena, &terms, err));
    *out = (vv_spec){id, vv_spec_fields(metadata, id),
                     VV_NEW(arena, vv_partition_field, terms.count), terms.count};
    for (size_t i = 0; i < terms.count; i++) {
        const vv_term *term = &terms.items[i];
        vv_partition_field *field = &out->fields[i];
        field->result =
            (vv_field){term->name, term->field_id, vv_transform_result(term->transform.kind)};
        if (!field->result.kind && !find_source_type(metadata, term->source_id, field))
            return vv_fail(err, VARVE_ECORRUPT,
                           "field %zu of partition spec %d: no schema has its source, field %d",
                           i + 1, id, term->source_id);
    }
    return VARVE_OK;
}

static size_t decimal_bytes(const vv_field *field) {
    vv_int128 limit = 1;
    for (int i = 0; i < field->precision; i++)
        limit *= 10;
    return vv_signed_bytes(limit - 1);
}

static vv_int128 from_big_endian(vv_str bytes) {
    vv_uint128 bits = bytes.data[0] & 0x80 ? ~(vv_uint128)0 : 0;
    for (size_t i = 0; i < bytes.len; i++)
        bits = bits << 8 | (unsigned char)bytes.data[i];
    return (vv_int128)bits;
}

/* Avro's names are ASCII identifiers. Readers go by id, so any valid spelling will do. */
static const char *avro_name(vv_arena *arena, const char *name) {
    VV_AUTO(vv_buf) safe = {0};
    if (!*name || (*name >= '0' && *name <= '9'))
        vv_buf_byte(&safe, '_');
    for (vv_str rest = vv_str_of(name); rest.len;) {
        int32_t code = vv_utf8_next(&rest);
        bool letter = (code >= 'a' && code <= 'z') || (code >= 'A' && code <= 'Z');
        if (letter || code == '_' || (code >= '0' && code <= '9'))
            vv_buf_byte(&safe, code);
        else
            vv_buf_printf(&safe, "_x%X", (unsigned)code);
    }
    return vv_arena_copy(arena, safe.data, safe.len);
}

static json_t *avro_type(const vv_partition_field *field, vv_arena *arena) {
    static const struct {
        const char *base, *logical;
    } plain[VV_LIST] = {
        [VV_BOOLEAN] = {"boolean"},
        [VV_INT] = {"int"},
        [VV_LONG] = {"long"},
        [VV_FLOAT] = {"float"},
        [VV_DOUBLE] = {"double"},
        [VV_DATE] = {"int", "date"},
        [VV_TIME] = {"long", "time-micros"},
        [VV_TIMESTAMP] = {"long", "timestamp-micros"},
        [VV_TIMESTAMPTZ] = {"long", "timestamp-micros"},
        [VV_STRING] = {"string"},
        [VV_BINARY] = {"bytes"},
    };
    const vv_field *type = &field->result;
    const char *name = vv_arena_printf(arena, "fixed_%d", type->id);
    if (type->kind == VV_DECIMAL)
        return vv_doc_pack("{s:s,s:s,s:i,s:s,s:i,s:i}", "type", "fixed", "name", name, "size",
                           (int)decimal_bytes(type), "logicalType", "decimal", "precision",
                           type->precision, "scale", type->scale);
    if (field->fixed.size)
        return vv_doc_pack("{s:s,s:s,s:i,s:s*}", "type", "fixed", "name", name, "size",
                           (int)field->fixed.size, "logicalType",
                           field->fixed.uuid ? "uuid" : NULL);
    if (!plain[type->kind].logical)
        return json_string(plain[type->kind].base);
    json_t *doc = vv_doc_pack("{s:s,s:s}", "type", plain[type->kind].base, "logicalType",
                              plain[type->kind].logical);
    if (type->kind == VV_TIMESTAMP || type->kind == VV_TIMESTAMPTZ)
        vv_doc_set(doc, "adjust-to-utc", json_boolean(type->kind == VV_TIMESTAMPTZ));
    return doc;
}

json_t *vv_partition_layout(const vv_spec *spec) {
    VV_AUTO(vv_arena) arena = {0};
    json_t *record = vv_layout_record("r102");
    for (size_t i = 0; i < spec->count; i++) {
        const vv_partition_field *field = &spec->fields[i];
        vv_layout_optional(record, field->result.id, avro_name(&arena, field->result.name),
                           avro_type(field, &arena));
    }
    return record;
}

static vv_value value_of(const vv_field *field, vv_str row, vv_arena *arena) {
    return vv_unpack(vv_row_find(row, field->id), field, arena);
}

/* For the kinds that are held as whole numbers. */
static vv_int128 number_of(const vv_value *value) {
    if (value->kind == VV_V_BOOLEAN)
        return value->boolean;
    return value->kind == VV_V_EXACT ? value->exact : value->integer;
}

/* Iceberg's single-value form. */
static void add_single_value(vv_buf *out, const vv_field *field, const vv_value *value) {
    switch (field->kind) {
    case VV_BOOLEAN:
        vv_buf_byte(out, value->boolean);
        break;
    case VV_FLOAT:
        vv_buf_add(out, &(float){(float)value->real}, sizeof(float));
        break;
    case VV_DOUBLE:
        vv_buf_add(out, &value->real, sizeof(double));
        break;
    case VV_DECIMAL:
        vv_add_big_endian(out, value->exact, vv_signed_bytes(value->exact));
        break;
    case VV_STRING:
    case VV_BINARY:
        vv_buf_add(out, value->text.data, value->text.len);
        break;
    default:
        vv_buf_add(out, &(int64_t){(int64_t)number_of(value)},
                   field->kind == VV_INT || field->kind == VV_DATE ? 4 : 8);
    }
}

void vv_partition_encode(const vv_spec *spec, vv_str row, vv_buf *out) {
    VV_AUTO(vv_arena) arena = {0};
    for (size_t i = 0; i < spec->count; i++) {
        const vv_field *field = &spec->fields[i].result;
        vv_value value = value_of(field, row, &arena);
        if (!vv_avro_put_present(out, value.kind != VV_V_NULL))
            continue;
        if (field->kind == VV_BOOLEAN || vv_kind_real(field->kind) || spec->fields[i].fixed.size)
            add_single_value(out, field, &value);
        else if (field->kind == VV_DECIMAL)
            vv_add_big_endian(out, value.exact, decimal_bytes(field));
        else if (field->kind == VV_STRING || field->kind == VV_BINARY)
            vv_avro_put_bytes(out, value.text);
        else
            vv_avro_put_long(out, (int64_t)number_of(&value));
    }
}

/* A value written before its column was promoted has the narrower type. */
static bool fits(const vv_partition_field *field, const vv_avro_datum *datum) {
    vv_avro_kind found = datum->type->kind;
    bool binary = found == VV_AVRO_BYTES || found == VV_AVRO_FIXED;
    switch (field->result.kind) {
    case VV_BOOLEAN:
        return found == VV_AVRO_BOOLEAN;
    case VV_INT:
    case VV_DATE:
        return found == VV_AVRO_INT;
    case VV_FLOAT:
        return found == VV_AVRO_FLOAT;
    case VV_DOUBLE:
        return found == VV_AVRO_FLOAT || found == VV_AVRO_DOUBLE;
    case VV_DECIMAL:
        return binary && datum->bytes.len && datum->bytes.len <= sizeof(vv_int128);
    case VV_STRING:
        return found == VV_AVRO_STRING;
    case VV_BINARY:
        return binary && (!field->fixed.size || field->fixed.size == datum->bytes.len);
    default:
        return found == VV_AVRO_INT || found == VV_AVRO_LONG;
    }
}

static void pack(vv_buf *row, const vv_field *field, const vv_avro_datum *datum) {
    switch (field->kind) {
    case VV_BOOLEAN:
        vv_buf_byte(row, datum->integer ? VV_TAG_TRUE : VV_TAG_FALSE);
        break;
    case VV_INT:
    case VV_LONG:
        vv_put_exact64(row, datum->integer, 0);
        break;
    case VV_FLOAT:
    case VV_DOUBLE:
        vv_put_double(row, datum->real);
        break;
    case VV_DECIMAL:
        vv_put_exact(row, from_big_endian(datum->bytes), field->scale);
        break;
    case VV_DATE:
        vv_put_date(row, (int32_t)datum->integer);
        break;
    case VV_TIME:
        vv_put_micros(row, VV_TAG_TIME, datum->integer);
        break;
    case VV_TIMESTAMP:
        vv_put_micros(row, VV_TAG_TIMESTAMP, datum->integer);
        break;
    case VV_TIMESTAMPTZ:
        vv_put_micros(row, VV_TAG_TIMESTAMPTZ, datum->integer);
        break;
    default:
        vv_put_bytes(row, field->kind == VV_STRING ? VV_TAG_STRING : VV_TAG_BINARY, datum->bytes);
    }
}

vv_str vv_partition_decode(const vv_spec *spec, const vv_avro_datum *record, vv_getter *get) {
    VV_AUTO(vv_buf) row = {0};
    for (size_t i = 0; i < spec->count; i++) {
        const vv_partition_field *field = &spec->fields[i];
        const vv_avro_datum *datum = vv_avro_get(record, field->result.id);
        if (!vv_avro_field_by_id(record->type, field->result.id))
            vv_get_fail(get, field->result.id, "is missing from the partition");
        if (datum->type->kind == VV_AVRO_NULL)
            continue;
        if (!fits(field, datum)) {
            vv_get_fail(get, field->result.id, "does not have the type of its partition field");
            continue;
        }
        vv_buf_varint(&row, (uint64_t)field->result.id);
        pack(&row, &field->result, datum);
    }
    return vv_str_copy(get->arena, vv_buf_str(&row));
}

/* In Iceberg's order, -0.0 comes before 0.0. */
static bool is_less(const vv_field *field, const vv_value *a, const vv_value *b) {
    if (field->kind == VV_STRING || field->kind == VV_BINARY)
        return vv_str_compare(a->text, b->text) < 0;
    if (vv_kind_real(field->kind))
        return a->real < b->real || (signbit(a->real) && !signbit(b->real));
    return number_of(a) < number_of(b);
}

static vv_str bound_of(const vv_field *field, const vv_value *value, vv_arena *arena) {
    VV_AUTO(vv_buf) bytes = {0};
    if (value->kind == VV_V_NULL)
        return (vv_str){0};
    add_single_value(&bytes, field, value);
    return vv_str_copy(arena, vv_buf_str(&bytes));
}

vv_partition_range *vv_partition_ranges(const vv_spec *spec, const vv_str *rows, size_t count,
                                        vv_arena *arena) {
    vv_partition_range *ranges = VV_NEW(arena, vv_partition_range, spec->count);
    for (size_t i = 0; i < spec->count; i++) {
        const vv_field *field = &spec->fields[i].result;
        vv_value lower = {.kind = VV_V_NULL};
        vv_value upper = lower;
        for (size_t row = 0; row < count; row++) {
            vv_value value = value_of(field, rows[row], arena);
            if (value.kind == VV_V_NULL)
                ranges[i].has_null = true;
            else if (vv_kind_real(field->kind) && isnan(value.real))
                ranges[i].has_nan = true;
            else if (lower.kind == VV_V_NULL)
                lower = upper = value;
            else if (is_less(field, &value, &lower))
                lower = value;
            else if (is_less(field, &upper, &value))
                upper = value;
        }
        ranges[i].lower = bound_of(field, &lower, arena);
        ranges[i].upper = bound_of(field, &upper, arena);
    }
    return ranges;
}
