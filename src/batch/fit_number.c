#include <math.h>

#include "batch/fitting.h"

static vv_fit put_exact(const vv_fitting *f, const vv_number *number) {
    const vv_field *field = f->field;
    unsigned scale = (unsigned)vv_number_scale(number);
    if (scale > field->scale)
        return vv_fit_outgrown(f, "it would be rounded");
    vv_int128 digits = 0;
    bool held =
        vv_number_to_exact(number, scale, &digits) &&
        (field->kind == VV_INT    ? digits == (int32_t)digits
         : field->kind == VV_LONG ? digits == (int64_t)digits
                                  : vv_number_whole(number) <= field->precision - field->scale);
    if (!held)
        return vv_fit_outgrown(f, "it is too large");
    vv_put_exact(f->out, digits, scale);
    return VV_FITS;
}

static vv_fit put_number(const vv_fitting *f, const vv_number *number) {
    if (!vv_kind_real(f->field->kind))
        return put_exact(f, number);
    double real = 0;
    if (vv_number_to_real(number, f->field->kind == VV_FLOAT, &real) > vv_real_tolerance(f->field))
        return vv_fit_outgrown(f, "it would be rounded");
    vv_put_double(f->out, real);
    return VV_FITS;
}

/* A float keeps its bits in a DOUBLE column, as it does when Iceberg promotes the column. */
static vv_fit fit_real(const vv_fitting *f) {
    double real = f->value->real;
    if (f->field->kind == VV_DOUBLE || (f->field->kind == VV_FLOAT && vv_real_is_float(real))) {
        vv_put_double(f->out, real);
        return VV_FITS;
    }
    if (!isfinite(real))
        return vv_fit_outgrown(f, NULL);
    if (f->field->kind == VV_FLOAT && !vv_fit_declared(f))
        return vv_fit_outgrown(f, "it would be rounded");
    vv_number number = vv_number_of_real(real, f->value->kind == VV_V_FLOAT);
    return put_number(f, &number);
}

static vv_fit refuse_text(const vv_fitting *f, vv_str text) {
    vv_number_readings any;
    if (f->value->kind == VV_V_CELL &&
        vv_read_number(text, VV_V_CELL, &(vv_spelling){.decimal_mark = VV_MARK_UNKNOWN}, &any))
        return vv_fit_refuse(f, "to read it as a number, give --decimal-mark point or comma");
    return vv_fit_refuse(f, NULL);
}

/* How a spreadsheet shows a number of twelve digits or more: six at most, as in 1.23457E+12. */
static bool is_abridged(vv_str text) {
    enum { SHORTEST = sizeof "1.2E+11" - 1, LONGEST = sizeof "1.23457E+11" - 1 };
    if (text.len < SHORTEST || text.len > LONGEST || (text.data[1] != '.' && text.data[1] != ','))
        return false;
    const char *exponent = text.data + text.len - strlen("E+11");
    return memcmp(exponent, "E+", 2) == 0 && memcmp(exponent, "E+11", 4) >= 0;
}

/* A key that was rounded on its way here would name another row. */
static bool is_rounded_key(const vv_fitting *f) {
    if (!f->field->required || vv_kind_real(f->field->kind))
        return false;
    if (f->value->kind == VV_V_DOUBLE)
        return isfinite(f->value->real) && fabs(f->value->real) >= 0x1p53;
    return f->value->kind == VV_V_CELL && is_abridged(f->value->text);
}

static vv_fit fit_text(const vv_fitting *f) {
    vv_str text = vv_fit_text(f);
    double special = 0;
    if (vv_real_parse_special(text, &special)) {
        if (!vv_kind_real(f->field->kind))
            return vv_fit_refuse(f, NULL);
        vv_put_double(f->out, special);
        return VV_FITS;
    }
    vv_number_readings read;
    if (!vv_read_number(text, f->value->kind, f->spelling, &read))
        return refuse_text(f, text);
    const vv_number *number = &read.number[!read.valid[0]];
    if (!vv_fit_declared(f)) {
        if (f->value->kind == VV_V_STRING)
            return vv_fit_refuse(
                f,
                "it is a string, which is read as a number only once --schema declares the column");
        if (number->looks & VV_LOOKS_PADDED)
            return vv_fit_refuse(f, "as a number it would lose a leading zero, sign or point");
        if (f->value->kind == VV_V_CELL && number->looks == (VV_LOOKS_CODE | VV_LOOKS_EXPONENT) &&
            vv_holds_integers(f->field))
            return vv_fit_refuse(f, "it could be a code");
    }
    if (read.valid[0] && read.valid[1])
        return vv_fit_unsettled(f, VV_DOUBT_MARK);
    return put_number(f, number);
}

vv_fit vv_fit_number(const vv_fitting *f) {
    if (is_rounded_key(f))
        return vv_fit_unusable(f, "may have lost its last digits to a spreadsheet or a "
                                  "floating-point type: export the key as text or an integer");
    switch (f->value->kind) {
    case VV_V_EXACT: {
        vv_number number = vv_number_of_exact(f->value->exact, f->value->scale);
        return put_number(f, &number);
    }
    case VV_V_FLOAT:
    case VV_V_DOUBLE:
        return fit_real(f);
    case VV_V_CELL:
    case VV_V_NUMBER:
    case VV_V_STRING:
        return fit_text(f);
    default:
        return vv_fit_refuse(f, NULL);
    }
}
