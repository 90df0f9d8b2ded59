#include "batch/fitting.h"

static const char finer[] = "Iceberg holds no digits past the microsecond";

static vv_fit fit_time_of_day(const vv_fitting *f) {
    vv_moment moment = {0};
    if (f->value->kind == VV_V_TIME)
        moment.micros = f->value->integer;
    else if ((f->value->kind != VV_V_CELL && f->value->kind != VV_V_STRING) ||
             !vv_read_time(vv_fit_text(f), &moment))
        return vv_fit_refuse(f, NULL);
    if (moment.finer)
        return vv_fit_refuse(f, finer);
    if (moment.micros < 0 || moment.micros >= VV_DAY_MICROS)
        return vv_fit_refuse(f, "it is not within a day");
    vv_put_micros(f->out, VV_TAG_TIME, moment.micros);
    return VV_FITS;
}

/* Only a declared column may take UTC and no zone for each other. */
static vv_fit put_moment(const vv_fitting *f, const vv_moment *moment) {
    bool zoned = f->field->kind == VV_TIMESTAMPTZ;
    if (moment->finer)
        return vv_fit_refuse(f, finer);
    if (moment->zoned != zoned && (moment->offset || !vv_fit_declared(f)))
        return vv_fit_refuse(f, zoned ? "it has no time zone" : "it has a time zone");
    if (f->field->kind == VV_DATE) {
        if (moment->micros)
            return vv_fit_refuse(f, "it has a time of day");
        vv_put_date(f->out, moment->days);
        return VV_FITS;
    }
    int64_t micros = 0;
    if (!vv_moment_to_micros(moment, &micros))
        return vv_fit_refuse(f, "it is too far from 1970");
    vv_put_micros(f->out, zoned ? VV_TAG_TIMESTAMPTZ : VV_TAG_TIMESTAMP, micros);
    return VV_FITS;
}

static vv_fit fit_text(const vv_fitting *f, vv_str text) {
    vv_date_readings read;
    if (!vv_read_date(text, f->spelling, &read))
        return vv_fit_refuse(f, "it is no date, or needs another --date-format");
    if (read.short_year) {
        vv_fit_unsettled(f, VV_DOUBT_YEAR);
        return VV_MISFIT;
    }
    if (read.valid[0] && read.valid[1] && read.days[0] != read.days[1])
        return vv_fit_unsettled(f, VV_DOUBT_ORDER);
    read.moment.days = read.days[!read.valid[0]];
    return put_moment(f, &read.moment);
}

/* Such as 20250403, under a --date-format that says so. */
static vv_fit fit_digits(const vv_fitting *f) {
    VV_AUTO(vv_buf) digits = {0};
    vv_exact_add(&digits, f->value->exact, f->value->scale);
    return fit_text(f, vv_buf_str(&digits));
}

vv_fit vv_fit_time(const vv_fitting *f) {
    if (f->field->kind == VV_TIME)
        return fit_time_of_day(f);
    switch (f->value->kind) {
    case VV_V_DATE:
        return put_moment(f, &(vv_moment){.days = (int32_t)f->value->integer});
    case VV_V_TIMESTAMP:
    case VV_V_TIMESTAMPTZ: {
        vv_moment moment = vv_moment_of_micros(f->value->integer);
        moment.zoned = f->value->kind == VV_V_TIMESTAMPTZ;
        return put_moment(f, &moment);
    }
    case VV_V_EXACT:
        return fit_digits(f);
    case VV_V_CELL:
    case VV_V_STRING:
    case VV_V_NUMBER:
        return fit_text(f, vv_fit_text(f));
    default:
        return vv_fit_refuse(f, NULL);
    }
}
