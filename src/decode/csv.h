/* Delimited text as an input. */
#pragma once

#include "decode/decode.h"

/* Detects the dialect, opens the sink and reads the input into it. */
VV_MUST_USE varve_status vv_decode_csv(vv_decoding *decoding, varve_error *err);
