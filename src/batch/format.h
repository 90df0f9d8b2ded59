/* Values as text, whatever the locale. vv_pack reads the spelling of a scalar back exactly. */
#pragma once

#include "batch/value.h"

/* Bare text: ISO dates, every digit of a number, binary as \x and hex, nested values as JSON.
 * NULL appends nothing. */
void vv_format_text(vv_buf *out, const vv_value *value);
/* Always valid JSON. NaN and the infinities are strings; a map is an object if its keys are
 * strings, else a list of pairs. */
void vv_format_json(vv_buf *out, const vv_value *value);
/* Quoted and escaped. A byte that is not UTF-8 becomes U+FFFD. */
void vv_format_json_string(vv_buf *out, vv_str text);
