/* A sink in front of a sink: turns the CSV and Parquet rows of DMS, and Debezium's flattened rows,
 * into changes. All else passes through, as does everything when config->envelope is "none". */
#pragma once

#include "decode/decode.h"

typedef struct vv_unwrap vv_unwrap;

/* `config` and `inner` must outlast the result. A column that config->known names is the user's:
 * it is never taken for DMS's Op unless that envelope is declared, and never dropped. */
vv_unwrap *vv_unwrap_new(const vv_decode_config *config, const vv_sink *inner);
/* Lasts as long as `unwrap`. */
const vv_sink *vv_unwrap_sink(const vv_unwrap *unwrap);
void vv_unwrap_close(vv_unwrap *unwrap);
VV_DEFINE_OWNED(vv_unwrap)

/* Whether the input is a feed of changes for which --envelope is not "none". */
bool vv_may_have_envelopes(const vv_decode_config *config);
bool vv_is_known_column(const vv_decode_config *config, const char *name);
