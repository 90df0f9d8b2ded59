#include "print_upkeep.h"

#include <inttypes.h>

#include "summary.h"

void print_upkeep_json(cli_out *out, const cli_upkeep *run) {
    const varve_upkeep *done = &run->done;
    const named_count counts[] = {
        {"rows", done->rows},
        {"files_replaced", done->files_replaced},
        {"files_written", done->files_written},
        {"bytes_written", done->bytes_written},
        {"snapshots_expired", done->snapshots_expired},
        {"files_removed", done->files_removed},
        {"bytes_removed", done->bytes_removed},
        {"files_checked", done->files_checked},
        {"rows_erased", done->rows_erased},
        {"versions_erased", done->versions_erased},
        {"letters_erased", done->letters_erased},
    };
    summary_open(out, counts, sizeof counts / sizeof *counts);
    summary_outcome(out, done->snapshot_id, done->committed, run->dry_run, run->seconds);
    out_text(out, "}\n");
}

static void print_size(cli_out *out, uint64_t bytes) {
    if (!bytes)
        return;
    out_text(out, " (");
    out_size(out, bytes);
    out_text(out, ")");
}

static void print_rewrite(cli_out *out, const cli_upkeep *run) {
    const varve_upkeep *done = &run->done;
    if (!done->files_replaced && !done->files_written)
        return;
    out_text(out, run->dry_run ? "Would replace " : "Replaced ");
    out_counted(out, done->files_replaced, "file");
    if (done->files_written) {
        out_text(out, " with ");
        out_count(out, done->files_written);
        print_size(out, done->bytes_written);
    }
    out_text(out, ".\n");
}

static void print_removal(cli_out *out, const cli_upkeep *run) {
    const varve_upkeep *done = &run->done;
    if (!done->snapshots_expired && !done->files_removed)
        return;
    out_text(out, run->dry_run ? "Would remove " : "Removed ");
    out_counted(out, done->snapshots_expired, "snapshot");
    out_text(out, " and ");
    out_counted(out, done->files_removed, "file");
    print_size(out, done->bytes_removed);
    out_text(out, ".\n");
}

static void print_ending(cli_out *out, const cli_upkeep *run) {
    if (run->dry_run) {
        out_text(out, "This was a dry run: nothing was changed.\n");
    } else if (run->done.committed) {
        out_text(out, "The table has ");
        out_counted(out, run->done.rows, "row");
        out_printf(out, ", at snapshot %" PRId64 " (%.2f s).\n", run->done.snapshot_id,
                   run->seconds);
    }
}

void print_compacted(cli_out *out, const cli_upkeep *run) {
    if (!run->done.committed && !run->done.files_replaced)
        out_text(out, "There is nothing to compact.\n");
    print_rewrite(out, run);
    print_removal(out, run);
    print_ending(out, run);
}

void print_expired(cli_out *out, const cli_upkeep *run) {
    if (!run->done.snapshots_expired && !run->done.files_removed)
        out_text(out, "There is nothing to remove.\n");
    print_removal(out, run);
    if (run->dry_run)
        print_ending(out, run);
}

void print_verified(cli_out *out, const cli_upkeep *run) {
    out_text(out, "The table is sound: checked ");
    out_counted(out, run->done.rows, "row");
    out_text(out, " and ");
    out_counted(out, run->done.files_checked, "file");
    out_printf(out, " (%.2f s).\n", run->seconds);
}

void print_repaired(cli_out *out, const cli_upkeep *run) {
    if (!run->dry_run)
        out_text(out, run->done.committed ? "Repaired.\n" : "There is nothing to repair.\n");
    print_ending(out, run);
}

void print_rolled_back(cli_out *out, const cli_upkeep *run) {
    if (run->dry_run) {
        out_text(out, "The table would have ");
        out_counted(out, run->done.rows, "row");
        out_text(out, ".\n");
    } else {
        out_text(out, run->done.committed ? "Rolled back.\n" : "The table is there already.\n");
    }
    print_ending(out, run);
}

void print_erased(cli_out *out, const cli_upkeep *run) {
    out_text(out, run->dry_run ? "Would erase " : "Erased ");
    out_counted(out, run->done.rows_erased, "row");
    out_text(out, ", ");
    out_counted(out, run->done.versions_erased, "earlier version");
    out_text(out, " and ");
    out_counted(out, run->done.letters_erased, "dead letter");
    out_text(out, ".\n");
    print_rewrite(out, run);
    print_removal(out, run);
    print_ending(out, run);
}
