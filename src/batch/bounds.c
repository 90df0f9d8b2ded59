#include "batch/bounds.h"

#include "batch/format.h"
#include "batch/row.h"
#include "batch/time.h"
#include "util/text.h"

static bool parse_relative(vv_str text, int64_t as_of_ms, vv_edge *edge) {
    enum { MOST_DIGITS = 6 };
    static const char units[] = "smhdw";
    static const int64_t seconds[] = {1, 60, 3600, 86400, 604800};
    const char *digits = text.data + (*text.data == '-' || *text.data == '+');
    size_t len = strspn(digits, "0123456789");
    const char *unit = digits[len] ? strchr(units, digits[len]) : NULL;
    if (!len || len > MOST_DIGITS || !unit || digits[len + 1])
        return false;
    int64_t step = seconds[unit - units] * VV_SECOND_MICROS;
    edge->micros = as_of_ms * 1000 + strtoll(text.data, NULL, 10) * step;
    edge->relative = true;
    edge->by_days = step >= VV_DAY_MICROS;
    return true;
}

static bool parse_moment(vv_str text, vv_edge *edge) {
    vv_moment moment = {0};
    if (!vv_moment_parse(text, &moment))
        return false;
    /* No value lies between two microseconds, so a finer bound is the next of those. */
    bool finer = moment.finer;
    moment.finer = false;
    if (!vv_moment_to_micros(&moment, &edge->micros) || edge->micros == INT64_MAX)
        return false;
    edge->micros += finer;
    edge->has_offset = moment.offset != 0;
    return true;
}

static varve_status parse_edge(const char *flag, const char *given, int64_t as_of_ms, vv_edge *edge,
                               varve_error *err) {
    *edge = (vv_edge){.text = given};
    if (!given)
        return VARVE_OK;
    vv_str text = vv_str_of(given);
    edge->kind = VV_EDGE_TIME;
    if (parse_relative(text, as_of_ms, edge) || parse_moment(text, edge))
        return VARVE_OK;
    edge->kind = VV_EDGE_NUMBER;
    if (vv_number_parse(text, '.', false, &edge->number) && edge->number.length <= VV_MAX_PRECISION)
        return VARVE_OK;
    return vv_fail(err, VARVE_EUSAGE,
                   "%s: %s is not a date such as 2025-03-04, a time such as 2025-03-04T12:00:00Z, "
                   "a distance from --as-of such as -30d, or a number",
                   flag, vv_show(text).text);
}

static int sign_of(const vv_number *number) {
    return !number->length ? 0 : number->negative ? -1 : 1;
}

static int compare_numbers(const vv_number *a, const vv_number *b) {
    int sign = sign_of(a);
    if (!sign || sign != sign_of(b))
        return sign - sign_of(b);
    int32_t places = (a->length + a->exponent) - (b->length + b->exponent);
    if (places)
        return places > 0 ? sign : -sign;
    vv_uint128 left = a->digits * vv_power_of_ten((unsigned)(VV_MAX_PRECISION - a->length));
    vv_uint128 right = b->digits * vv_power_of_ten((unsigned)(VV_MAX_PRECISION - b->length));
    return sign * ((left > right) - (left < right));
}

varve_status vv_edges_parse(const char *from, const char *to, int64_t as_of_ms, vv_edges *out,
                            varve_error *err) {
    if (!from && !to)
        return vv_fail(err, VARVE_EUSAGE,
                       "a window needs --from, --to or both: the bounds that the extract was taken "
                       "with. They are never taken from its rows, which may be missing");
    VV_CHECK(parse_edge("--from", from, as_of_ms, &out->from, err));
    VV_CHECK(parse_edge("--to", to, as_of_ms, &out->to, err));
    if (!from || !to)
        return VARVE_OK;
    if (out->from.kind != out->to.kind)
        return vv_fail(err, VARVE_EUSAGE,
                       "of --from %s and --to %s, one is a number and the other a time", from, to);
    if (out->from.kind == VV_EDGE_TIME ? out->from.micros >= out->to.micros
                                       : compare_numbers(&out->from.number, &out->to.number) >= 0)
        return vv_fail(err, VARVE_EUSAGE,
                       "--from %s is not before --to %s, so the window is empty; it includes "
                       "--from and leaves out --to",
                       from, to);
    return VARVE_OK;
}

static void settle_edge(vv_edge *edge, vv_kind kind) {
    if (edge->by_days && kind == VV_DATE)
        edge->micros = vv_moment_of_micros(edge->micros).days * VV_DAY_MICROS;
    edge->by_days = false;
}

void vv_edges_settle(vv_edges *bounds, vv_kind kind) {
    settle_edge(&bounds->from, kind);
    settle_edge(&bounds->to, kind);
}

/* Both zeros give 0. */
static vv_int128 real_ordinal(double real) {
    int64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    return bits < 0 ? -(bits & INT64_MAX) : bits;
}

static vv_int128 least_real(const vv_number *bound, bool single) {
    double real = 0;
    (void)vv_number_to_real(bound, single, &real);
    vv_number read = isfinite(real) ? vv_number_of_real(real, single) : *bound;
    if (real == -INFINITY || compare_numbers(&read, bound) < 0)
        real = single ? nextafterf((float)real, INFINITY) : nextafter(real, INFINITY);
    return real_ordinal(real);
}

static vv_int128 least_exact(const vv_number *bound, unsigned scale) {
    int32_t shift = bound->exponent + (int32_t)scale;
    vv_uint128 digits = 0;
    if (!bound->length)
        return 0;
    if (bound->length + shift > VV_MAX_PRECISION)
        digits = vv_power_of_ten(VV_MAX_PRECISION);
    else if (shift >= 0)
        digits = bound->digits * vv_power_of_ten((unsigned)shift);
    else if (-shift < bound->length)
        digits = bound->digits / vv_power_of_ten((unsigned)-shift);
    return bound->negative ? -(vv_int128)digits : (vv_int128)digits + (shift < 0);
}

/* The ordinal of the column's least value that is not below the bound. */
static vv_int128 least_ordinal(const vv_edge *edge, const vv_field *field) {
    if (field->kind == VV_DATE) {
        vv_moment moment = vv_moment_of_micros(edge->micros);
        return (vv_int128)moment.days + (moment.micros != 0);
    }
    if (vv_kind_dated(field->kind))
        return edge->micros;
    if (vv_kind_real(field->kind))
        return least_real(&edge->number, field->kind == VV_FLOAT);
    return least_exact(&edge->number, field->kind == VV_DECIMAL ? field->scale : 0);
}

static varve_status check_edge(const char *flag, const vv_edge *edge, const vv_field *field,
                               varve_error *err) {
    const char *problem = NULL;
    if (edge->kind == VV_EDGE_NUMBER && vv_kind_dated(field->kind))
        problem = "is a number: give a date such as 2025-03-04, or a distance such as -30d";
    else if (edge->kind == VV_EDGE_TIME && !vv_kind_dated(field->kind))
        problem = "is a time: give a number";
    else if (edge->has_offset && field->kind != VV_TIMESTAMPTZ)
        problem = "has a time zone, which the column lacks: leave the offset out";
    if (!problem)
        return VARVE_OK;
    VV_AUTO(vv_arena) arena = {0};
    return vv_fail(err, VARVE_EUSAGE, "the window's column %s is of type %s, and %s %s %s",
                   vv_show_name(field->name).text, vv_type_name(&arena, field), flag, edge->text,
                   problem);
}

varve_status vv_span_fit(const vv_edges *given, const vv_field *field, vv_span *out,
                         varve_error *err) {
    VV_AUTO(vv_arena) arena = {0};
    if (!vv_kind_dated(field->kind) && (field->kind < VV_INT || field->kind > VV_DECIMAL))
        return vv_fail(err, VARVE_EUSAGE,
                       "--on: column %s is of type %s, and a window needs dates, timestamps or "
                       "numbers; if it holds those, give its type with --schema",
                       vv_show_name(field->name).text, vv_type_name(&arena, field));
    VV_CHECK(check_edge("--from", &given->from, field, err));
    VV_CHECK(check_edge("--to", &given->to, field, err));
    vv_edges bounds = *given;
    vv_edges_settle(&bounds, field->kind);
    *out =
        (vv_span){*field, bounds.from.kind ? least_ordinal(&bounds.from, field) : -VV_ORDINAL_MAX,
                  bounds.to.kind ? least_ordinal(&bounds.to, field) : VV_ORDINAL_MAX};
    return VARVE_OK;
}

bool vv_span_ordinal(const vv_span *span, const vv_value *value, vv_int128 *out) {
    switch (value->kind) {
    case VV_V_EXACT:
        *out = value->exact;
        if (value->scale < span->field.scale)
            *out *= (vv_int128)vv_power_of_ten(span->field.scale - value->scale);
        return true;
    case VV_V_FLOAT:
    case VV_V_DOUBLE:
        *out = real_ordinal(value->real);
        return !isnan(value->real);
    case VV_V_DATE:
    case VV_V_TIMESTAMP:
    case VV_V_TIMESTAMPTZ:
        *out = value->integer;
        return true;
    default:
        return false;
    }
}

bool vv_span_row_ordinal(const vv_span *span, vv_str row, vv_int128 *out) {
    if (!span->field.kind)
        return false;
    vv_value value = vv_unpack(vv_row_find(row, span->field.id), &span->field, NULL);
    return vv_span_ordinal(span, &value, out);
}

vv_value vv_span_value(const vv_span *span, vv_int128 ordinal) {
    vv_kind kind = span->field.kind;
    if (ordinal == VV_ORDINAL_MAX || ordinal == -VV_ORDINAL_MAX)
        return (vv_value){VV_V_NULL};
    if (vv_kind_dated(kind))
        return (vv_value){kind == VV_DATE        ? VV_V_DATE
                          : kind == VV_TIMESTAMP ? VV_V_TIMESTAMP
                                                 : VV_V_TIMESTAMPTZ,
                          .integer = (int64_t)ordinal};
    if (!vv_kind_real(kind))
        return (vv_value){VV_V_EXACT, span->field.scale, .exact = ordinal};
    int64_t bits = (int64_t)(ordinal < 0 ? -ordinal : ordinal);
    double real = 0;
    memcpy(&real, &bits, sizeof real);
    return (vv_value){kind == VV_FLOAT ? VV_V_FLOAT : VV_V_DOUBLE,
                      .real = ordinal < 0 ? -real : real};
}

void vv_span_add_value(vv_buf *out, const vv_span *span, vv_int128 ordinal) {
    vv_value value = vv_span_value(span, ordinal);
    vv_format_text(out, &value);
}

void vv_span_add_text(vv_buf *out, const vv_span *span) {
    if (span->low != -VV_ORDINAL_MAX) {
        vv_span_add_value(out, span, span->low);
        vv_buf_text(out, " <= ");
    }
    vv_buf_text(out, span->field.name);
    if (span->high != VV_ORDINAL_MAX) {
        vv_buf_text(out, " < ");
        vv_span_add_value(out, span, span->high);
    }
}
