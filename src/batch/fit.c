#include <stdio.h>

#include "batch/cursor.h"
#include "batch/fitting.h"
#include "batch/format.h"
#include "util/text.h"

static vv_shown show_value(const vv_value *value) {
    VV_AUTO(vv_buf) text = {0};
    vv_format_text(&text, value);
    return vv_show(vv_buf_str(&text));
}

vv_fit vv_fit_refuse(const vv_fitting *f, const char *cause) {
    enum { LONGEST_TYPE = 100 };
    VV_AUTO(vv_arena) arena = {0};
    const char *type = vv_type_name(&arena, f->field);
    if (strlen(type) > LONGEST_TYPE)
        type = f->field->kind == VV_LIST  ? "the list"
               : f->field->kind == VV_MAP ? "the map"
                                          : "the struct";
    vv_shown value = show_value(f->value);
    /* --null never touches a key. */
    const char *as_null =
        f->field->required
            ? ""
            : vv_arena_printf(&arena, "if it means NULL, pass --null %s; otherwise ", value.text);
    (void)snprintf(f->why->text, sizeof f->why->text,
                   "%s does not fit %s%s%s; %schange the type with varve alter, or with --schema "
                   "for a new table",
                   value.text, type, cause ? ": " : "", cause ? cause : "", as_null);
    return VV_MISFIT;
}

vv_fit vv_fit_outgrown(const vv_fitting *f, const char *cause) {
    vv_fit_refuse(f, cause);
    return vv_fit_declared(f) ? VV_MISFIT : VV_FITS_LATER;
}

vv_fit vv_fit_unsettled(const vv_fitting *f, const char *doubt) {
    (void)snprintf(f->why->text, sizeof f->why->text, "%s %s", show_value(f->value).text, doubt);
    return VV_FITS_LATER;
}

vv_fit vv_fit_unusable(const vv_fitting *f, const char *fault) {
    vv_fit_unsettled(f, fault);
    return VV_MISFIT;
}

vv_str vv_fit_text(const vv_fitting *f) {
    return vv_fit_declared(f) ? vv_name_trim(f->value->text) : f->value->text;
}

static vv_fit fit_boolean(const vv_fitting *f) {
    const vv_value *value = f->value;
    bool loosely = f->field->origin != VV_INFERRED;
    bool truth = false;
    if (value->kind == VV_V_BOOLEAN) {
        truth = value->boolean;
    } else if (value->kind == VV_V_EXACT) {
        truth = value->exact;
        if (!loosely || value->scale || value->exact != truth)
            return vv_fit_refuse(f, NULL);
    } else {
        bool readable = value->kind == VV_V_CELL || value->kind == VV_V_NUMBER ||
                        (value->kind == VV_V_STRING && vv_fit_declared(f));
        if (!readable || !vv_read_boolean(vv_fit_text(f), loosely, &truth))
            return vv_fit_refuse(f, NULL);
    }
    vv_buf_byte(f->out, truth ? VV_TAG_TRUE : VV_TAG_FALSE);
    return VV_FITS;
}

static bool holds_invalid(const vv_value *value) {
    bool nested = value->kind >= VV_V_LIST && value->kind <= VV_V_MAP;
    for (size_t i = 0; nested && i < value->count; i++) {
        if (holds_invalid(&value->items[i]))
            return true;
    }
    return value->kind == VV_V_INVALID;
}

static vv_fit fit_string(const vv_fitting *f) {
    const vv_value *value = f->value;
    if (value->kind == VV_V_BINARY && !vv_utf8_valid(value->text))
        return vv_fit_refuse(f, "its bytes are not UTF-8");
    if (value->kind >= VV_V_STRING && value->kind <= VV_V_NUMBER) {
        vv_put_bytes(f->out, VV_TAG_STRING, value->text);
        return VV_FITS;
    }
    if (holds_invalid(value))
        return vv_fit_refuse(f, "no type holds one of its parts");
    VV_AUTO(vv_buf) text = {0};
    vv_format_text(&text, value);
    vv_put_bytes(f->out, VV_TAG_STRING, vv_buf_str(&text));
    return VV_FITS;
}

static vv_fit fit_binary(const vv_fitting *f) {
    static const char cause[] = "bytes are written as \\x and pairs of hex digits";
    if (f->value->kind == VV_V_BINARY) {
        vv_put_bytes(f->out, VV_TAG_BINARY, f->value->text);
        return VV_FITS;
    }
    if (f->value->kind != VV_V_CELL && f->value->kind != VV_V_STRING)
        return vv_fit_refuse(f, NULL);
    vv_str hex = f->value->text;
    if (!vv_eat_word(&hex, "\\x") || hex.len % 2)
        return vv_fit_refuse(f, cause);
    vv_buf_byte(f->out, VV_TAG_BINARY);
    vv_buf_varint(f->out, hex.len / 2);
    for (size_t i = 0; i < hex.len; i += 2) {
        int high = vv_hex_digit(hex.data[i]);
        int low = vv_hex_digit(hex.data[i + 1]);
        if (high < 0 || low < 0)
            return vv_fit_refuse(f, cause);
        vv_buf_byte(f->out, high * 16 + low);
    }
    return VV_FITS;
}

static vv_fit fit_any(const vv_fitting *f) {
    if (f->value->kind == VV_V_INVALID) {
        (void)snprintf(f->why->text, sizeof f->why->text, "%.*s", (int)f->value->text.len,
                       f->value->text.data);
        return VV_MISFIT;
    }
    if (f->field->origin == VV_UNTYPED)
        return vv_fit_outgrown(f, "the column has had no type so far");
    switch (f->field->kind) {
    case VV_BOOLEAN:
        return fit_boolean(f);
    case VV_INT:
    case VV_LONG:
    case VV_FLOAT:
    case VV_DOUBLE:
    case VV_DECIMAL:
        return vv_fit_number(f);
    case VV_DATE:
    case VV_TIME:
    case VV_TIMESTAMP:
    case VV_TIMESTAMPTZ:
        return vv_fit_time(f);
    case VV_STRING:
        return fit_string(f);
    case VV_BINARY:
        return fit_binary(f);
    default:
        return vv_fit_nested(f);
    }
}

__attribute__((noinline)) static vv_fit pack_any(vv_buf *out, const vv_field *field,
                                                 const vv_value *value, const vv_spelling *spelling,
                                                 vv_misfit *why) {
    size_t start = out->len;
    vv_fit fit = fit_any(&(vv_fitting){out, field, value, spelling, why});
    if (fit != VV_FITS)
        out->len = start;
    return fit;
}

/* The quick paths. Each packs the common spelling just as pack_any would, and declines the rest. */

static bool quick_exact(vv_buf *out, const vv_field *field, const vv_value *value,
                        const vv_spelling *spelling) {
    vv_plain plain;
    if (value->kind == VV_V_EXACT && value->exact == (int64_t)value->exact) {
        uint64_t bits = (uint64_t)value->exact;
        plain = (vv_plain){value->exact < 0 ? -bits : bits, value->scale, value->exact < 0};
    } else if ((value->kind != VV_V_CELL && value->kind != VV_V_NUMBER) ||
               !vv_read_plain(value, spelling, &plain)) {
        return false;
    }
    if (plain.scale > field->scale ||
        plain.digits > (field->kind == VV_INT ? INT32_MAX : INT64_MAX))
        return false;
    if (field->kind == VV_DECIMAL &&
        plain.digits >= vv_power_of_ten(field->precision - field->scale + plain.scale))
        return false;
    vv_put_exact64(out, (int64_t)(plain.negative ? -plain.digits : plain.digits), plain.scale);
    return true;
}

/* Fifteen digits always survive, and the quotient of two exact doubles is rounded correctly. */
static bool quick_double(vv_buf *out, const vv_value *value, const vv_spelling *spelling) {
    vv_plain plain;
    if (value->kind == VV_V_DOUBLE) {
        vv_put_double(out, value->real);
        return true;
    }
    if ((value->kind != VV_V_CELL && value->kind != VV_V_NUMBER) ||
        !vv_read_plain(value, spelling, &plain) || plain.digits >= 1000000000000000)
        return false;
    double real = (double)(int64_t)plain.digits / (double)(int64_t)vv_power_of_ten(plain.scale);
    vv_put_double(out, plain.negative ? -real : real);
    return true;
}

static bool is_unformatted_text(const vv_value *value, const vv_spelling *spelling) {
    return (value->kind == VV_V_CELL || value->kind == VV_V_STRING) && !spelling->date_format;
}

static bool quick_date(vv_buf *out, const vv_value *value, const vv_spelling *spelling) {
    int32_t days = 0;
    if (value->kind == VV_V_DATE)
        days = (int32_t)value->integer;
    else if (!is_unformatted_text(value, spelling) || !vv_date_parse(value->text, &days))
        return false;
    vv_put_date(out, days);
    return true;
}

static bool quick_timestamp(vv_buf *out, bool zoned, const vv_value *value,
                            const vv_spelling *spelling) {
    int64_t micros = 0;
    bool has_zone = false;
    if (value->kind == (zoned ? VV_V_TIMESTAMPTZ : VV_V_TIMESTAMP))
        micros = value->integer;
    else if (!is_unformatted_text(value, spelling) ||
             !vv_timestamp_parse(value->text, &micros, &has_zone) || has_zone != zoned)
        return false;
    vv_put_micros(out, zoned ? VV_TAG_TIMESTAMPTZ : VV_TAG_TIMESTAMP, micros);
    return true;
}

static bool quick_string(vv_buf *out, const vv_field *field, const vv_value *value) {
    if ((value->kind != VV_V_CELL && value->kind != VV_V_STRING) || field->origin == VV_UNTYPED ||
        value->text.len - 1 >= 0x7f)
        return false;
    char *at = vv_buf_reserve(out, 2 + value->text.len);
    at[0] = VV_TAG_STRING;
    at[1] = (char)value->text.len;
    out->len += 2 + value->text.len;
    memcpy(at + 2, value->text.data, value->text.len);
    return true;
}

static bool quick(vv_buf *out, const vv_field *field, const vv_value *value,
                  const vv_spelling *spelling) {
    switch (field->kind) {
    case VV_INT:
    case VV_LONG:
    case VV_DECIMAL:
        return quick_exact(out, field, value, spelling);
    case VV_DOUBLE:
        return quick_double(out, value, spelling);
    case VV_DATE:
        return quick_date(out, value, spelling);
    case VV_TIMESTAMP:
    case VV_TIMESTAMPTZ:
        return quick_timestamp(out, field->kind == VV_TIMESTAMPTZ, value, spelling);
    case VV_STRING:
        return quick_string(out, field, value);
    default:
        return false;
    }
}

vv_fit vv_pack(vv_buf *out, const vv_field *field, const vv_value *value,
               const vv_spelling *spelling, vv_misfit *why) {
    return quick(out, field, value, spelling) ? VV_FITS
                                              : pack_any(out, field, value, spelling, why);
}
