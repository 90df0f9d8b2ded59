/* Blocks of bytes for later: in memory while a budget lasts, and in scratch files after that. */
#pragma once

#include "util/buf.h"

typedef struct vv_spill vv_spill;

typedef struct {
    const char *data; /* NULL if it is in a file */
    int fd;
    uint64_t offset;
    size_t len;
} vv_blob;

/* Borrows `folder`. */
vv_spill *vv_spill_new(const char *folder, size_t budget, unsigned workers);
/* Workers may call it at once, each with its own number. The blob lasts as long as `spill`. */
VV_MUST_USE varve_status vv_spill_put(vv_spill *spill, unsigned worker, vv_str bytes, vv_blob *out,
                                      varve_error *err);
void vv_spill_close(vv_spill *spill);
VV_DEFINE_OWNED(vv_spill)

/* Any threads at once. */
VV_MUST_USE varve_status vv_blob_copy(const vv_blob *blob, size_t offset, size_t len, void *out,
                                      varve_error *err);
/* All its bytes, aligned to 8: where they are, or else read into `scratch`. */
VV_MUST_USE varve_status vv_blob_view(const vv_blob *blob, vv_buf *scratch, const char **out,
                                      varve_error *err);
