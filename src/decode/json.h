/* JSON input: JSON Lines, an array of records, or values that follow one another in any layout. */
#pragma once

#include "decode/decode.h"

/* Opens the sink and reads the input into it. In a feed of changes, envelopes are unwrapped;
 * flattened rows are left to vv_unwrap. The `raw` of a record, good or bad, can be read again on
 * its own as a JSON input. */
VV_MUST_USE varve_status vv_decode_json(vv_decoding *decoding, varve_error *err);
