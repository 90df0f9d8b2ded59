#include "sql/column.h"

#include "batch/row.h"

enum { NO_ID = -1 };

static const struct {
    duckdb_type type;
    uint8_t width;
    vv_tag tag;
} kinds[] = {
    [VV_BOOLEAN] = {DUCKDB_TYPE_BOOLEAN, 1},
    [VV_INT] = {DUCKDB_TYPE_INTEGER, 4},
    [VV_LONG] = {DUCKDB_TYPE_BIGINT, 8},
    [VV_FLOAT] = {DUCKDB_TYPE_FLOAT, 4, VV_TAG_DOUBLE},
    [VV_DOUBLE] = {DUCKDB_TYPE_DOUBLE, 8, VV_TAG_DOUBLE},
    [VV_DATE] = {DUCKDB_TYPE_DATE, 4, VV_TAG_DATE},
    [VV_TIME] = {DUCKDB_TYPE_TIME, 8, VV_TAG_TIME},
    [VV_TIMESTAMP] = {DUCKDB_TYPE_TIMESTAMP, 8, VV_TAG_TIMESTAMP},
    [VV_TIMESTAMPTZ] = {DUCKDB_TYPE_TIMESTAMP_TZ, 8, VV_TAG_TIMESTAMPTZ},
    [VV_STRING] = {DUCKDB_TYPE_VARCHAR, 16, VV_TAG_STRING},
    [VV_BINARY] = {DUCKDB_TYPE_BLOB, 16, VV_TAG_BINARY},
    [VV_LIST] = {DUCKDB_TYPE_LIST, 16, VV_TAG_LIST},
    [VV_STRUCT] = {DUCKDB_TYPE_STRUCT, 0, VV_TAG_STRUCT},
    [VV_MAP] = {DUCKDB_TYPE_MAP, 16, VV_TAG_MAP},
};

duckdb_logical_type vv_column_type(const vv_field *field) {
    if (field->kind == VV_DECIMAL)
        return duckdb_create_decimal_type(field->precision, field->scale);
    if (!vv_kind_nested(field->kind))
        return duckdb_create_logical_type(kinds[field->kind].type);
    VV_AUTO(vv_arena) arena = {0};
    duckdb_logical_type *types = VV_NEW(&arena, duckdb_logical_type, field->count);
    const char **names = VV_NEW(&arena, const char *, field->count);
    for (size_t i = 0; i < field->count; i++) {
        types[i] = vv_column_type(&field->children[i]);
        names[i] = field->children[i].name;
    }
    duckdb_logical_type type = field->kind == VV_LIST ? duckdb_create_list_type(types[0])
                               : field->kind == VV_MAP
                                   ? duckdb_create_map_type(types[0], types[1])
                                   : duckdb_create_struct_type(types, names, field->count);
    for (size_t i = 0; i < field->count; i++)
        duckdb_destroy_logical_type(&types[i]);
    return type;
}

vv_column_writer vv_column_writer_new(vv_arena *arena, const vv_field *field) {
    vv_column_writer c = {.id = field->id, .kind = field->kind, .field = field};
    c.width = kinds[field->kind].width;
    c.limit = (vv_uint128)1 << (field->kind == VV_INT ? 31 : 63);
    if (field->kind == VV_DECIMAL) {
        c.width = (uint8_t)vv_duckdb_decimal_width(field->precision);
        c.scale = field->scale;
        c.limit = 1;
        for (unsigned i = 0; i < field->precision; i++)
            c.limit *= 10;
    }
    c.children = VV_NEW(arena, vv_column_writer, field->count);
    for (size_t i = 0; i < field->count; i++)
        c.children[i] = vv_column_writer_new(arena, &field->children[i]);
    return c;
}

static void attach(vv_column_writer *c, duckdb_vector vector, bool empty);

/* A vector's memory moves when the list that holds it grows. */
static void attach_children(vv_column_writer *c, bool empty) {
    duckdb_vector holder =
        c->kind == VV_STRUCT ? c->vector : duckdb_list_vector_get_child(c->vector);
    for (size_t i = 0; i < c->field->count; i++)
        attach(&c->children[i],
               c->kind == VV_LIST ? holder : duckdb_struct_vector_get_child(holder, i), empty);
}

static void attach(vv_column_writer *c, duckdb_vector vector, bool empty) {
    c->vector = vector;
    c->data = duckdb_vector_get_data(vector);
    c->validity = duckdb_vector_get_validity(vector);
    if (empty)
        c->used = c->capacity = 0;
    if (vv_kind_nested(c->kind))
        attach_children(c, empty);
}

void vv_columns_begin(vv_column_writer *root, duckdb_data_chunk chunk, size_t first) {
    for (size_t i = 0; i < root->field->count; i++)
        attach(&root->children[i], duckdb_data_chunk_get_vector(chunk, first + i), true);
}

static void put_null(vv_column_writer *c, size_t row) {
    if (!c->validity) {
        duckdb_vector_ensure_validity_writable(c->vector);
        c->validity = duckdb_vector_get_validity(c->vector);
    }
    c->validity[row / 64] &= ~((uint64_t)1 << (row % 64));
    if (c->kind != VV_STRUCT) {
        memset((char *)c->data + row * c->width, 0, c->width);
        return;
    }
    for (size_t i = 0; i < c->field->count; i++)
        put_null(&c->children[i], row);
}

static inline bool put_exact(vv_column_writer *c, size_t row, vv_tag tag, const char *payload) {
    vv_int128 digits = 0;
    if (tag == VV_TAG_EXACT32) {
        int32_t narrow = 0;
        memcpy(&narrow, payload + 1, 4);
        digits = narrow;
    } else if (tag == VV_TAG_EXACT64) {
        int64_t wide = 0;
        memcpy(&wide, payload + 1, 8);
        digits = wide;
    } else if (tag == VV_TAG_EXACT128) {
        memcpy(&digits, payload + 1, 16);
    } else {
        return false;
    }
    for (unsigned scale = (unsigned char)payload[0]; scale != c->scale; scale++) {
        if (scale > c->scale || __builtin_mul_overflow(digits, 10, &digits))
            return false;
    }
    /* An integer reaches one further below zero than above; a decimal does not. */
    vv_uint128 size =
        digits < 0 ? ~(vv_uint128)digits + (c->kind == VV_DECIMAL) : (vv_uint128)digits;
    if (c->width == 8)
        ((int64_t *)c->data)[row] = (int64_t)digits;
    else if (c->width == 4)
        ((int32_t *)c->data)[row] = (int32_t)digits;
    else if (c->width == 2)
        ((int16_t *)c->data)[row] = (int16_t)digits;
    else
        memcpy((char *)c->data + row * 16, &digits, 16);
    return size < c->limit;
}

static const vv_field *put_fields(vv_column_writer *c, size_t row, vv_str packed);
static const vv_field *put_elements(vv_column_writer *c, size_t row, vv_str packed);

/* Takes the packed value at *at. */
static inline __attribute__((always_inline)) const vv_field *put(vv_column_writer *c, size_t row,
                                                                 const char **at) {
    vv_str payload;
    vv_tag tag = vv_take(at, &payload);
    if (tag <= VV_TAG_ABSENT) {
        put_null(c, row);
        return c->field->required ? c->field : NULL;
    }
    if (vv_kind_exact(c->kind))
        return put_exact(c, row, tag, payload.data) ? NULL : c->field;
    if (c->kind == VV_BOOLEAN) {
        ((bool *)c->data)[row] = tag == VV_TAG_TRUE;
        return tag <= VV_TAG_TRUE ? NULL : c->field;
    }
    if (tag != kinds[c->kind].tag)
        return c->field;
    double real = 0;
    switch (c->kind) {
    case VV_STRING:
    case VV_BINARY:
        vv_duckdb_point((duckdb_string_t *)c->data + row, payload);
        return NULL;
    case VV_STRUCT:
        return put_fields(c, row, payload);
    case VV_LIST:
    case VV_MAP:
        return put_elements(c, row, payload);
    case VV_FLOAT:
        memcpy(&real, payload.data, 8);
        ((float *)c->data)[row] = (float)real;
        return NULL;
    case VV_DATE:
        memcpy((int32_t *)c->data + row, payload.data, 4);
        return NULL;
    default:
        memcpy((int64_t *)c->data + row, payload.data, 8);
        return NULL;
    }
}

static const vv_field *put_fields(vv_column_writer *c, size_t row, vv_str packed) {
    const char *at = packed.data;
    const char *end = packed.len ? at + packed.len : at;
    int64_t id = at != end ? (int64_t)vv_take_varint(&at) : NO_ID;
    vv_column_writer *last = c->children + c->field->count;
    for (vv_column_writer *child = c->children; child < last; child++) {
        if (child->id != id) {
            if (child->field->required)
                return child->field;
            put_null(child, row);
            continue;
        }
        const vv_field *misfit = put(child, row, &at);
        if (misfit)
            return misfit;
        id = at != end ? (int64_t)vv_take_varint(&at) : NO_ID;
    }
    return id == NO_ID ? NULL : c->field;
}

static const vv_field *put_elements(vv_column_writer *c, size_t row, vv_str packed) {
    size_t first = c->used;
    for (const char *at = packed.data; at < packed.data + packed.len; c->used++) {
        if (c->used == c->capacity) {
            c->capacity = VV_MAX(2 * c->capacity, VV_VECTOR_ROWS);
            if (duckdb_list_vector_set_size(c->vector, c->used) ||
                duckdb_list_vector_reserve(c->vector, c->capacity))
                return c->field;
            attach_children(c, false);
        }
        for (size_t i = 0; i < c->field->count; i++) {
            const vv_field *misfit = put(&c->children[i], c->used, &at);
            if (misfit)
                return misfit;
        }
    }
    ((duckdb_list_entry *)c->data)[row] = (duckdb_list_entry){first, c->used - first};
    return duckdb_list_vector_set_size(c->vector, c->used) ? c->field : NULL;
}

const vv_field *vv_columns_fill(vv_column_writer *root, const vv_str *rows, size_t count) {
    enum { AHEAD = 8 }; /* rows that were sorted or picked lie scattered in memory */
    for (size_t row = 0; row < count; row++) {
        if (row + AHEAD < count && rows[row + AHEAD].len) {
            __builtin_prefetch(rows[row + AHEAD].data);
            __builtin_prefetch(rows[row + AHEAD].data + rows[row + AHEAD].len - 1);
        }
        const vv_field *misfit = put_fields(root, row, rows[row]);
        if (misfit)
            return misfit;
    }
    return NULL;
}
