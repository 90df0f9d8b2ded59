#include "summary.h"

#include <inttypes.h>

void summary_open(cli_out *out, const named_count *counts, size_t count) {
    out_text(out, "{");
    for (size_t i = 0; i < count; i++)
        out_printf(out, "\"%s\":%" PRIu64 ",", counts[i].name, counts[i].value);
}

void summary_outcome(cli_out *out, int64_t snapshot_id, bool committed, bool dry_run,
                     double seconds) {
    if (snapshot_id)
        out_printf(out, "\"snapshot_id\":%" PRId64, snapshot_id);
    else
        out_text(out, "\"snapshot_id\":null");
    out_printf(out, ",\"committed\":%s,\"dry_run\":%s,\"seconds\":%.3f",
               committed ? "true" : "false", dry_run ? "true" : "false", seconds);
}
