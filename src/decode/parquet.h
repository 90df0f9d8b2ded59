/* Parquet files as inputs. */
#pragma once

#include "decode/decode.h"

/* Reads one uncompressed input into the sink, on up to config->threads workers. A record's `line`
 * is its row, from 1. A file with no rows is still opened in the sink, for its columns. */
VV_MUST_USE varve_status vv_decode_parquet(vv_decoding *decoding, varve_error *err);
