#include "avro/datum.h"

#include <inttypes.h>

#include "util/text.h"

static const vv_avro_type null_type = {.kind = VV_AVRO_NULL, .hollow = true};
static const vv_avro_type string_type = {.kind = VV_AVRO_STRING};
static const vv_avro_datum null_datum = {.type = &null_type};

typedef struct {
    vv_str *input;
    vv_arena *arena;
    uint64_t values_left;
    varve_error *err;
} decoder;

varve_status vv_avro_take_long(vv_str *input, int64_t *out, varve_error *err) {
    uint64_t bits = 0;
    for (size_t i = 0; i < input->len; i++) {
        unsigned char byte = (unsigned char)input->data[i];
        if (i == 9 && byte > 1)
            return vv_fail(err, VARVE_ECORRUPT, "a number has more than 64 bits");
        bits |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            *input = (vv_str){input->data + i + 1, input->len - i - 1};
            *out = (int64_t)((bits >> 1) ^ (0 - (bits & 1)));
            return VARVE_OK;
        }
    }
    return vv_fail(err, VARVE_ECORRUPT, "cut off where a number should be");
}

varve_status vv_avro_take_fixed(vv_str *input, size_t len, vv_str *out, varve_error *err) {
    if (len > input->len)
        return vv_fail(err, VARVE_ECORRUPT, "cut off: %zu bytes are needed, and %zu are left", len,
                       input->len);
    *out = (vv_str){input->data, len};
    *input = (vv_str){input->data + len, input->len - len};
    return VARVE_OK;
}

varve_status vv_avro_take_bytes(vv_str *input, vv_str *out, varve_error *err) {
    int64_t len = 0;
    VV_CHECK(vv_avro_take_long(input, &len, err));
    if (len < 0)
        return vv_fail(err, VARVE_ECORRUPT, "a length is negative");
    return vv_avro_take_fixed(input, (size_t)len, out, err);
}

static varve_status take_within(decoder *d, int64_t low, int64_t high, const vv_avro_type *type,
                                int64_t *out) {
    VV_CHECK(vv_avro_take_long(d->input, out, d->err));
    if (*out < low || *out > high)
        return vv_fail(d->err, VARVE_ECORRUPT, "%" PRId64 " is out of range for its %s", *out,
                       vv_avro_kind_name(type->kind));
    return VARVE_OK;
}

static varve_status take_scalar(decoder *d, const vv_avro_type *type, vv_avro_datum *out) {
    vv_str raw = {0};
    float narrow = 0;
    switch (type->kind) {
    case VV_AVRO_BOOLEAN:
        VV_CHECK(vv_avro_take_fixed(d->input, 1, &raw, d->err));
        out->integer = (unsigned char)raw.data[0];
        return out->integer <= 1 ? VARVE_OK
                                 : vv_fail(d->err, VARVE_ECORRUPT, "a boolean is neither 0 nor 1");
    case VV_AVRO_INT:
        return take_within(d, INT32_MIN, INT32_MAX, type, &out->integer);
    case VV_AVRO_LONG:
        return vv_avro_take_long(d->input, &out->integer, d->err);
    case VV_AVRO_ENUM:
        return take_within(d, 0, (int64_t)type->size - 1, type, &out->integer);
    case VV_AVRO_FLOAT:
        VV_CHECK(vv_avro_take_fixed(d->input, sizeof narrow, &raw, d->err));
        memcpy(&narrow, raw.data, sizeof narrow);
        out->real = narrow;
        return VARVE_OK;
    case VV_AVRO_DOUBLE:
        VV_CHECK(vv_avro_take_fixed(d->input, sizeof out->real, &raw, d->err));
        memcpy(&out->real, raw.data, sizeof out->real);
        return VARVE_OK;
    case VV_AVRO_FIXED:
        return vv_avro_take_fixed(d->input, type->size, &out->bytes, d->err);
    case VV_AVRO_BYTES:
        return vv_avro_take_bytes(d->input, &out->bytes, d->err);
    case VV_AVRO_STRING:
        VV_CHECK(vv_avro_take_bytes(d->input, &out->bytes, d->err));
        return vv_utf8_valid(out->bytes) ? VARVE_OK
                                         : vv_fail(d->err, VARVE_ECORRUPT, "a string is not UTF-8");
    default:
        return VARVE_OK;
    }
}

static varve_status spend(decoder *d, uint64_t count, size_t values_each) {
    if (count > d->values_left / values_each)
        return vv_fail(d->err, VARVE_ECORRUPT, "a record has more than %d values",
                       VV_AVRO_MAX_VALUES);
    d->values_left -= count * values_each;
    return VARVE_OK;
}

/* With a NULL `out`, only checks and passes over the value. */
static varve_status take(decoder *d, const vv_avro_type *type, unsigned depth, vv_avro_datum *out);

static varve_status take_record(decoder *d, const vv_avro_type *type, unsigned depth,
                                vv_avro_datum *out) {
    VV_CHECK(spend(d, type->count, 1));
    vv_avro_datum *items = out ? VV_NEW(d->arena, vv_avro_datum, type->count) : NULL;
    for (size_t i = 0; i < type->count; i++) {
        const vv_avro_member *field = &type->members[i];
        if (items)
            items[i] = null_datum;
        VV_CHECK(take(d, field->type, depth + 1, items && !field->skipped ? &items[i] : NULL));
    }
    if (out) {
        out->items = items;
        out->count = type->count;
    }
    return VARVE_OK;
}

/* The items of an array or a map so far. */
typedef struct {
    vv_avro_datum *items;
    size_t count, capacity;
} gathered;

static void make_room(vv_arena *arena, gathered *all, size_t more) {
    if (all->capacity - all->count >= more)
        return;
    all->capacity = VV_MAX(all->count * 2, all->count + more);
    vv_avro_datum *grown = VV_NEW(arena, vv_avro_datum, all->capacity);
    if (all->items)
        memcpy(grown, all->items, all->count * sizeof *grown);
    all->items = grown;
}

/* A negative count says that the block's size in bytes comes next. `all` may be NULL. */
static varve_status take_block(decoder *d, const vv_avro_type *type, unsigned depth,
                               int64_t signed_count, gathered *all) {
    const vv_avro_type *item = type->members[0].type;
    bool keyed = type->kind == VV_AVRO_MAP;
    size_t width = keyed ? 2 : 1;
    uint64_t count = signed_count < 0 ? 0 - (uint64_t)signed_count : (uint64_t)signed_count;
    int64_t size = 0;
    if (signed_count < 0)
        VV_CHECK(vv_avro_take_long(d->input, &size, d->err));
    size_t before = d->input->len;
    if (count > before && (keyed || !item->hollow))
        return vv_fail(d->err, VARVE_ECORRUPT, "cut off: %" PRIu64 " items in %zu bytes", count,
                       before);
    VV_CHECK(spend(d, count, width));
    if (all)
        make_room(d->arena, all, count * width);
    for (size_t i = 0; i < count * width; i++)
        VV_CHECK(take(d, keyed && i % 2 == 0 ? &string_type : item, depth + 1,
                      all ? &all->items[all->count++] : NULL));
    if (signed_count < 0 && (uint64_t)size != before - d->input->len)
        return vv_fail(d->err, VARVE_ECORRUPT, "a run of items does not have its stated size");
    return VARVE_OK;
}

static varve_status take_items(decoder *d, const vv_avro_type *type, unsigned depth,
                               vv_avro_datum *out) {
    gathered all = {0};
    for (;;) {
        int64_t count = 0;
        VV_CHECK(vv_avro_take_long(d->input, &count, d->err));
        if (!count)
            break;
        VV_CHECK(take_block(d, type, depth, count, out ? &all : NULL));
    }
    if (out) {
        out->items = all.items;
        out->count = all.count;
    }
    return VARVE_OK;
}

static varve_status take(decoder *d, const vv_avro_type *type, unsigned depth, vv_avro_datum *out) {
    if (depth > VV_AVRO_MAX_DEPTH)
        return vv_fail(d->err, VARVE_ECORRUPT, "values nest past the limit of %d",
                       VV_AVRO_MAX_DEPTH);
    if (type->kind == VV_AVRO_UNION) {
        int64_t branch = 0;
        VV_CHECK(take_within(d, 0, (int64_t)type->count - 1, type, &branch));
        type = type->members[branch].type;
    }
    if (out)
        *out = (vv_avro_datum){.type = type, .bytes = {0}};
    if (type->kind == VV_AVRO_RECORD)
        return take_record(d, type, depth, out);
    if (type->kind == VV_AVRO_ARRAY || type->kind == VV_AVRO_MAP)
        return take_items(d, type, depth, out);
    vv_avro_datum unwanted;
    return take_scalar(d, type, out ? out : &unwanted);
}

varve_status vv_avro_take(vv_str *input, const vv_avro_type *type, vv_arena *arena,
                          vv_avro_datum *out, varve_error *err) {
    decoder d = {input, arena, VV_AVRO_MAX_VALUES, err};
    return take(&d, type, 0, out);
}

const vv_avro_datum *vv_avro_get(const vv_avro_datum *record, int32_t field_id) {
    const vv_avro_member *field = vv_avro_field_by_id(record->type, field_id);
    return field ? &record->items[field - record->type->members] : &null_datum;
}
