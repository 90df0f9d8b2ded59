/* Records that are valid, but most likely do not mean what they would be taken to mean. */
#pragma once

#include "change/binding.h"

/* Refuses a header line in a file that should have none: a table of text would take it as a row. */
VV_MUST_USE varve_status vv_suspect_header(const vv_columns *columns, const vv_record *record,
                                           varve_error *err);

/* Says so if a plain row looks like a delete, and returns whether it did. */
bool vv_suspect_delete(const vv_binding *binding, const vv_record *record, vv_report *report);

/* Numbers and timestamps rank rightly as text only while they have one length. Unless the user
 * declared the column as text, another length is refused. Threads share `widths`. */
VV_MUST_USE varve_status vv_suspect_text_order(const vv_binding *binding, const vv_value *values,
                                               uint32_t *widths, varve_error *err);
/* Between the settings and `widths`, which has one for each order column. */
uint32_t *vv_order_widths_load(vv_columns *columns);
void vv_order_widths_save(vv_columns *columns, const uint32_t *widths);
