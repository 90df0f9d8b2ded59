/* Writers for a transcript of changes, with a line for each record:
 *
 *     LINE + ROW [was ROW] [ENVELOPE] [from TABLE] [at HEX] [time MS] [key a,b]
 *
 * "-" stands for a delete, "T" for a truncate and "!" for a bad record, which its bytes follow. */
#pragma once

#include <inttypes.h>

#include "batch/format.h"
#include "transcript.h"

static inline void write_row(vv_buf *out, const vv_layout *layout, const vv_value *values,
                             bool show_types) {
    VV_AUTO(vv_arena) arena = {0};
    for (size_t i = 0; i < layout->count; i++) {
        const vv_column *column = &layout->columns[i];
        vv_buf_printf(out, " %s", column->name);
        if (show_types && column->type)
            vv_buf_printf(out, ":%s", vv_type_name(&arena, column->type));
        vv_buf_text(out, column->has_default ? "(default)=" : "=");
        if (values[i].kind == VV_V_ABSENT)
            vv_buf_text(out, "absent");
        else if (values[i].kind == VV_V_INVALID)
            vv_buf_printf(out, "<%.*s>", (int)values[i].text.len, values[i].text.data);
        else if (values[i].kind == VV_V_STRING || values[i].kind == VV_V_NULL)
            vv_format_json(out, &values[i]);
        else
            vv_format_text(out, &values[i]);
    }
}

static inline void write_record(vv_buf *out, const vv_record *record, bool bad, bool show_types) {
    if (bad) {
        vv_buf_printf(out, "%" PRIu64 " ! %.*s\n", record->line, (int)record->raw.len,
                      record->raw.data);
        return;
    }
    vv_buf_printf(out, "%" PRIu64 " %c", record->line, "+-T"[record->op]);
    if (record->layout)
        write_row(out, record->layout, record->values, show_types);
    if (record->old_layout) {
        vv_buf_text(out, " was");
        write_row(out, record->old_layout, record->old_values, false);
    }
    if (record->envelope)
        vv_buf_printf(out, " %s", record->envelope);
    if (record->source_table)
        vv_buf_printf(out, " from %s", record->source_table);
    if (record->has_position)
        vv_buf_text(out, record->position.len ? " at " : " at start");
    for (size_t i = 0; i < record->position.len; i++)
        vv_buf_printf(out, "%02x", (unsigned char)record->position.data[i]);
    if (record->source_time_ms)
        vv_buf_printf(out, " time %" PRId64, record->source_time_ms);
    for (size_t i = 0; record->layout && i < record->layout->key_count; i++)
        vv_buf_printf(out, "%s%s", i ? "," : " key ", record->layout->key[i]);
    vv_buf_byte(out, '\n');
}

static inline void write_change(vv_buf *out, const vv_record *record, bool bad) {
    write_record(out, record, bad, false);
}

static inline void write_typed_change(vv_buf *out, const vv_record *record, bool bad) {
    write_record(out, record, bad, true);
}
