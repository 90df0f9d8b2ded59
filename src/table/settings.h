/* What a table remembers of how it is written, kept in its Iceberg properties. */
#pragma once

#include "iceberg/metadata.h"

typedef struct {
    const char **items;
    size_t count;
} vv_names;

typedef struct {
    uint64_t seed; /* of key and row hashes */
    vv_names key;  /* column names; none in a keyless table */
} vv_settings;
