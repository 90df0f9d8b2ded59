#include "batch/format.h"

#include <math.h>

#include "batch/number.h"
#include "batch/time.h"
#include "util/text.h"

static void add_hex(vv_buf *out, vv_str bytes) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.len; i++) {
        vv_buf_byte(out, digits[(unsigned char)bytes.data[i] >> 4]);
        vv_buf_byte(out, digits[bytes.data[i] & 15]);
    }
}

void vv_format_text(vv_buf *out, const vv_value *value) {
    switch (value->kind) {
    case VV_V_NULL:
    case VV_V_ABSENT:
        break;
    case VV_V_BOOLEAN:
        vv_buf_text(out, value->boolean ? "true" : "false");
        break;
    case VV_V_EXACT:
        vv_exact_add(out, value->exact, value->scale);
        break;
    case VV_V_FLOAT:
    case VV_V_DOUBLE:
        vv_real_add(out, value->real, value->kind == VV_V_FLOAT);
        break;
    case VV_V_DATE:
        vv_date_add(out, (int32_t)value->integer);
        break;
    case VV_V_TIME:
        vv_time_add(out, value->integer);
        break;
    case VV_V_TIMESTAMP:
    case VV_V_TIMESTAMPTZ:
        vv_timestamp_add(out, value->integer, value->kind == VV_V_TIMESTAMPTZ);
        break;
    case VV_V_BINARY:
        vv_buf_text(out, "\\x");
        add_hex(out, value->text);
        break;
    case VV_V_STRING:
    case VV_V_CELL:
    case VV_V_NUMBER:
    case VV_V_INVALID:
        vv_buf_add(out, value->text.data, value->text.len);
        break;
    case VV_V_LIST:
    case VV_V_STRUCT:
    case VV_V_MAP:
        vv_format_json(out, value);
        break;
    }
}

static void add_escaped(vv_buf *out, int32_t code) {
    static const char plain[] = "\"\\\n\r\t";
    const char *found = code > 0 ? strchr(plain, code) : NULL;
    if (found) {
        vv_buf_byte(out, '\\');
        vv_buf_byte(out, "\"\\nrt"[found - plain]);
    } else {
        vv_buf_printf(out, "\\u%04x", code < 0 ? 0xfffd : (unsigned)code);
    }
}

void vv_format_json_string(vv_buf *out, vv_str text) {
    vv_buf_byte(out, '"');
    const char *pending = text.data;
    while (text.len) {
        const char *at = text.data;
        int32_t code = vv_utf8_next(&text);
        if (code >= ' ' && code != '"' && code != '\\')
            continue;
        vv_buf_add(out, pending, (size_t)(at - pending));
        add_escaped(out, code);
        pending = text.data;
    }
    vv_buf_add(out, pending, (size_t)(text.data - pending));
    vv_buf_byte(out, '"');
}

static void add_list(vv_buf *out, const vv_value *items, size_t count) {
    vv_buf_byte(out, '[');
    for (size_t i = 0; i < count; i++) {
        if (i)
            vv_buf_byte(out, ',');
        vv_format_json(out, &items[i]);
    }
    vv_buf_byte(out, ']');
}

static void add_member(vv_buf *out, bool first, vv_str name, const vv_value *value) {
    if (!first)
        vv_buf_byte(out, ',');
    vv_format_json_string(out, name);
    vv_buf_byte(out, ':');
    vv_format_json(out, value);
}

static void add_struct(vv_buf *out, const vv_value *value) {
    vv_buf_byte(out, '{');
    for (size_t i = 0; i < value->count; i++)
        add_member(out, !i, value->names[i], &value->items[i]);
    vv_buf_byte(out, '}');
}

static void add_map(vv_buf *out, const vv_value *value) {
    bool named = true;
    for (size_t i = 0; i < value->count; i += 2)
        named &= value->items[i].kind == VV_V_STRING;
    vv_buf_byte(out, named ? '{' : '[');
    for (size_t i = 0; i < value->count; i += 2) {
        if (named) {
            add_member(out, !i, value->items[i].text, &value->items[i + 1]);
            continue;
        }
        if (i)
            vv_buf_byte(out, ',');
        add_list(out, &value->items[i], 2);
    }
    vv_buf_byte(out, named ? '}' : ']');
}

/* For spellings that need no escapes. */
static void add_bare(vv_buf *out, const vv_value *value, bool quoted) {
    vv_buf_add(out, "\"", quoted);
    vv_format_text(out, value);
    vv_buf_add(out, "\"", quoted);
}

void vv_format_json(vv_buf *out, const vv_value *value) {
    switch (value->kind) {
    case VV_V_NULL:
    case VV_V_ABSENT:
        vv_buf_text(out, "null");
        break;
    case VV_V_BOOLEAN:
    case VV_V_EXACT:
        add_bare(out, value, false);
        break;
    case VV_V_NUMBER:
        add_bare(out, value, vv_real_parse_special(value->text, &(double){0}));
        break;
    case VV_V_FLOAT:
    case VV_V_DOUBLE:
        add_bare(out, value, !isfinite(value->real));
        break;
    case VV_V_DATE:
    case VV_V_TIME:
    case VV_V_TIMESTAMP:
    case VV_V_TIMESTAMPTZ:
        add_bare(out, value, true);
        break;
    case VV_V_BINARY:
        vv_buf_text(out, "\"\\\\x");
        add_hex(out, value->text);
        vv_buf_byte(out, '"');
        break;
    case VV_V_STRING:
    case VV_V_CELL:
    case VV_V_INVALID:
        vv_format_json_string(out, value->text);
        break;
    case VV_V_LIST:
        add_list(out, value->items, value->count);
        break;
    case VV_V_STRUCT:
        add_struct(out, value);
        break;
    case VV_V_MAP:
        add_map(out, value);
        break;
    }
}
