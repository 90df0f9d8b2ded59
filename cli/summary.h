/* The JSON object that a command prints when it has worked on a table. */
#pragma once

#include "out.h"

typedef struct {
    const char *name;
    uint64_t value;
} named_count;

void summary_open(cli_out *out, const named_count *counts, size_t count);
/* Leaves the object open for more. */
void summary_outcome(cli_out *out, int64_t snapshot_id, bool committed, bool dry_run,
                     double seconds);
