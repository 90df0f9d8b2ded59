/* The back end for local folders. */
#pragma once

#include "store/store.h"

vv_store *vv_store_local(void);
/* The absolute form of `path`, with symbolic links resolved as far as it exists. */
VV_MUST_USE varve_status vv_local_canonical(const char *path, vv_buf *out, varve_error *err);
