/* Small files that are read whole. Their first line is "varve KIND VERSION CHECKSUM". */
#pragma once

#include "store/store.h"

/* Creates the file durably. */
VV_MUST_USE varve_status vv_sealed_write(vv_store *store, const char *path, const char *kind,
                                         vv_str body, varve_error *err);
/* `body` points into `file`. A file that is missing, damaged or of a newer version is
 * VARVE_ECORRUPT, and the message says the way out. */
VV_MUST_USE varve_status vv_sealed_read(vv_store *store, const char *path, const char *kind,
                                        vv_buf *file, vv_str *body, varve_error *err);
/* Whether a VARVE_ECORRUPT is about a newer format, which no repair may set aside. */
bool vv_asks_for_upgrade(const varve_error *err);
/* For a reader that finds a sound checksum on contents that make no sense. */
VV_MUST_USE varve_status vv_sealed_damaged(const char *path, varve_error *err);
