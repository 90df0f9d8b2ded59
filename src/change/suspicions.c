#include "change/suspicions.h"

#include <inttypes.h>

#include "batch/cursor.h"
#include "batch/number.h"
#include "batch/time.h"

static bool is_text(const vv_value *value) {
    return value->kind == VV_V_CELL || value->kind == VV_V_STRING;
}

varve_status vv_suspect_header(const vv_columns *columns, const vv_record *record,
                               varve_error *err) {
    vv_names header = columns->settings.header;
    if (record->line != 1 || !header.count)
        return VARVE_OK;
    VV_AUTO(vv_arena) arena = {0};
    for (size_t i = 0; i < record->layout->count; i++) {
        const vv_value *value = &record->values[i];
        if (value->kind != VV_V_CELL ||
            !vv_columns_among(columns, header, vv_str_copy(&arena, value->text).data))
            return VARVE_OK;
    }
    return vv_fail(err, VARVE_EREFUSED,
                   "line 1 is a header, and the table takes files without one: give "
                   "--no-header=false");
}

bool vv_suspect_delete(const vv_binding *binding, const vv_record *record, vv_report *report) {
    if (binding->operation < 0 || record->envelope)
        return false;
    const vv_value *value = &record->values[binding->operation];
    if (!is_text(value) || !(vv_is_word(value->text, "d") || vv_is_word(value->text, "delete")))
        return false;
    const char *name = record->layout->columns[binding->operation].name;
    vv_notice(report,
              "rows whose %s is %s are stored like any others; if they are deletes, give "
              "--delete-when \"%s = '%.*s'\"",
              vv_show_name(name).text, vv_show(value->text).text, name, (int)value->text.len,
              value->text.data);
    return true;
}

static bool has_magnitude(vv_str text) {
    vv_number number;
    vv_moment moment;
    return vv_number_parse(text, '.', false, &number) ||
           (vv_moment_parse(text, &moment) && moment.timed);
}

varve_status vv_suspect_text_order(const vv_binding *binding, const vv_value *values,
                                   uint32_t *widths, varve_error *err) {
    for (size_t i = 0; i < binding->order.count; i++) {
        const vv_bound *bound = &binding->order.items[i];
        if (bound->field->kind != VV_STRING || bound->field->origin == VV_DECLARED ||
            bound->input < 0)
            continue;
        const vv_value *value = &values[bound->input];
        uint32_t width = __atomic_load_n(&widths[i], __ATOMIC_RELAXED);
        if (!(is_text(value) || value->kind == VV_V_NUMBER) || value->text.len == width ||
            !has_magnitude(value->text))
            continue;
        if (!width && (__atomic_compare_exchange_n(&widths[i], &width, (uint32_t)value->text.len,
                                                   false, __ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
                       width == value->text.len))
            continue;
        const char *name = bound->field->name;
        return vv_fail(
            err, VARVE_EREFUSED,
            "the order column %s is text, and %s has another length than earlier values, "
            "so it would rank wrongly: give the column a number or time type with "
            "--schema, such as '%s BIGINT', or '%s VARCHAR' to rank it byte by byte",
            vv_show_name(name).text, vv_show(value->text).text, name, name);
    }
    return VARVE_OK;
}

uint32_t *vv_order_widths_load(vv_columns *columns) {
    const vv_settings *settings = &columns->settings;
    uint32_t *widths = VV_NEW(&columns->arena, uint32_t, settings->order_by.count);
    for (size_t i = 0; i < settings->order_by.count && i < settings->order_widths.count; i++)
        widths[i] = (uint32_t)strtoul(settings->order_widths.items[i], NULL, 10);
    return widths;
}

void vv_order_widths_save(vv_columns *columns, const uint32_t *widths) {
    vv_settings *settings = &columns->settings;
    vv_names texts = {0};
    bool any = false;
    for (size_t i = 0; i < settings->order_by.count; i++) {
        vv_names_add(&columns->arena, &texts,
                     vv_arena_printf(&columns->arena, "%" PRIu32, widths[i]));
        any |= widths[i] != 0;
    }
    settings->order_widths = any ? texts : (vv_names){0};
}
