#include "sql/thrift.h"

enum { MAX_NESTING = 32 };

static void fail(vv_thrift *t) {
    t->broken = true;
    t->rest.len = 0;
}

static vv_str take(vv_thrift *t, uint64_t len) {
    if (len > t->rest.len) {
        fail(t);
        len = 0;
    }
    vv_str taken = {t->rest.data, len};
    t->rest = (vv_str){t->rest.data + len, t->rest.len - len};
    return taken;
}

static unsigned take_byte(vv_thrift *t) {
    vv_str byte = take(t, 1);
    return byte.len ? (unsigned char)byte.data[0] : 0;
}

static uint64_t take_varint(vv_thrift *t) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        unsigned byte = take_byte(t);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    fail(t);
    return 0;
}

static int64_t take_signed(vv_thrift *t) {
    uint64_t zigzag = take_varint(t);
    return (int64_t)((zigzag >> 1) ^ (0 - (zigzag & 1)));
}

static size_t take_list_header(vv_thrift *t, vv_thrift_type *element) {
    unsigned header = take_byte(t);
    uint64_t count = header >> 4 == 15 ? take_varint(t) : header >> 4;
    *element = (vv_thrift_type)(header & 15);
    if (count > t->rest.len)
        fail(t);
    return t->broken ? 0 : count;
}

bool vv_thrift_next(vv_thrift *t, vv_thrift_field *field) {
    unsigned header = take_byte(t);
    if (!(header & 15))
        return false;
    field->type = (vv_thrift_type)(header & 15);
    field->id = header >> 4 ? field->id + (header >> 4) : (int16_t)take_signed(t);
    return true;
}

int64_t vv_thrift_integer(vv_thrift *t, const vv_thrift_field *field) {
    if (field->type <= VV_THRIFT_FALSE)
        return field->type == VV_THRIFT_TRUE;
    if (field->type == VV_THRIFT_BYTE)
        return take_byte(t);
    if (field->type > VV_THRIFT_I64)
        fail(t);
    return take_signed(t);
}

vv_str vv_thrift_binary(vv_thrift *t, const vv_thrift_field *field) {
    if (field->type != VV_THRIFT_BINARY)
        fail(t);
    return take(t, take_varint(t));
}

size_t vv_thrift_structs(vv_thrift *t, const vv_thrift_field *field) {
    vv_thrift_type element = VV_THRIFT_STRUCT;
    size_t count = take_list_header(t, &element);
    if (field->type != VV_THRIFT_LIST || (count && element != VV_THRIFT_STRUCT))
        fail(t);
    return t->broken ? 0 : count;
}

static void skip(vv_thrift *t, vv_thrift_type type, unsigned depth);

/* In a container a boolean takes a byte; in a struct it is all in the field's header. */
static void skip_element(vv_thrift *t, vv_thrift_type type, unsigned depth) {
    skip(t, type <= VV_THRIFT_FALSE ? VV_THRIFT_BYTE : type, depth + 1);
}

static void skip(vv_thrift *t, vv_thrift_type type, unsigned depth) {
    if (depth > MAX_NESTING || type > VV_THRIFT_STRUCT) {
        fail(t);
    } else if (type <= VV_THRIFT_I64) {
        (void)vv_thrift_integer(t, &(vv_thrift_field){.type = type});
    } else if (type <= VV_THRIFT_BINARY) {
        (void)take(t, type == VV_THRIFT_DOUBLE ? 8 : take_varint(t));
    } else if (type <= VV_THRIFT_SET) {
        vv_thrift_type element = VV_THRIFT_BYTE;
        for (size_t left = take_list_header(t, &element); left && !t->broken; left--)
            skip_element(t, element, depth);
    } else if (type == VV_THRIFT_MAP) {
        uint64_t left = take_varint(t);
        for (unsigned types = left ? take_byte(t) : 0; left && !t->broken; left--) {
            skip_element(t, (vv_thrift_type)(types >> 4), depth);
            skip_element(t, (vv_thrift_type)(types & 15), depth);
        }
    } else {
        for (vv_thrift_field field = {0}; vv_thrift_next(t, &field);)
            skip(t, field.type, depth + 1);
    }
}

void vv_thrift_skip(vv_thrift *t, const vv_thrift_field *field) {
    skip(t, field->type, 0);
}
