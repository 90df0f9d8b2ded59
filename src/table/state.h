/* What a commit keeps beside the table: one small, immutable, checksummed file. */
#pragma once

#include <jansson.h>

#include "store/store.h"

typedef struct {
    int64_t snapshot_id;
    uint64_t rows;
    uint64_t dead_letters;
} vv_state;
