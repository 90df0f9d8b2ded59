/* Places in a source's log, as bytes that compare by vv_str_compare. */
#pragma once

#include "util/buf.h"

/* Appends the place that a dump's --position names, as the envelopes would give it. Fails with
 * VARVE_EUSAGE. */
VV_MUST_USE varve_status vv_position_parse(const char *text, vv_buf *out, varve_error *err);
