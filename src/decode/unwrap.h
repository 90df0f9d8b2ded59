/* A sink in front of a sink: turns the CSV and Parquet rows of DMS, and Debezium's flattened rows,
 * into changes. All else passes through, as does everything when config->envelope is "none". */
#pragma once

#include "decode/decode.h"

typedef struct vv_unwrap vv_unwrap;

/* `config` and `inner` must outlast the result. */
vv_unwrap *vv_unwrap_new(const vv_decode_config *config, const vv_sink *inner);
/* Lasts as long as `unwrap`. */
const vv_sink *vv_unwrap_sink(const vv_unwrap *unwrap);
void vv_unwrap_close(vv_unwrap *unwrap);
VV_DEFINE_OWNED(vv_unwrap)
