/* The commands that write, and their summary. */
#include <inttypes.h>
#include <varve/process.h>
#include <varve/stream.h>

#include "command.h"
#include "print_series.h"
#include "summary.h"
#include "watch.h"

typedef struct {
    const cli_call *call;
    cli_watch watch;
    varve_summary summary;
    cli_memory sample; /* held back until the run is known to succeed */
} write_run;

static void on_sample(void *context, varve_rows *sample) {
    write_run *run = context;
    cli_printer *print = cli_switch(run->call, "json") ? print_json_list : print_table;
    varve_error err;
    memory_clear(&run->sample);
    memory_open(&run->sample);
    varve_status status = print(&run->sample.out, sample, &err);
    out_flush(&run->sample.out);
    if (status || run->sample.out.error)
        memory_clear(&run->sample);
}

static void print_json_summary(cli_out *out, const write_run *run, double seconds) {
    const varve_summary *summary = &run->summary;
    const named_count counts[] = {
        {"inserted", summary->inserted}, {"updated", summary->updated},
        {"deleted", summary->deleted},   {"unchanged", summary->unchanged},
        {"stale", summary->stale},       {"rejected", summary->rejected},
        {"records", summary->records},   {"parsed", summary->parsed},
        {"rows", summary->rows},         {"bytes_written", summary->bytes_written},
    };
    summary_open(out, counts, sizeof counts / sizeof *counts);
    summary_outcome(out, summary->snapshot_id, summary->committed, cli_switch(run->call, "dry-run"),
                    seconds);
    print_series_json(out, summary);
    if (run->sample.len)
        out_printf(out, ",\"sample\":%s", run->sample.text);
    out_text(out, "}\n");
}

static void print_counts(cli_out *out, const varve_summary *summary) {
    enum { ALWAYS_SHOWN = 4 };
    const named_count counts[] = {
        {"inserted", summary->inserted}, {"updated", summary->updated},
        {"deleted", summary->deleted},   {"unchanged", summary->unchanged},
        {"stale", summary->stale},       {"rejected", summary->rejected},
    };
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        if (i >= ALWAYS_SHOWN && !counts[i].value)
            continue;
        out_text(out, i ? ", " : "");
        out_count(out, counts[i].value);
        out_printf(out, " %s", counts[i].name);
    }
    out_text(out, ".\n");
}

static void print_summary(cli_out *out, const write_run *run, double seconds) {
    const varve_summary *summary = &run->summary;
    bool dry_run = cli_switch(run->call, "dry-run");
    if (run->sample.len && (summary->inserted || summary->updated || summary->deleted))
        out_printf(out, "A sample of the changes:\n%s\n", run->sample.text);
    if (run->call->command->run != run_alter)
        print_counts(out, summary);
    print_series(out, summary, dry_run);
    out_text(out, dry_run ? "The table would have " : "The table has ");
    out_counted(out, summary->rows, "row");
    out_text(out, ". ");
    if (summary->committed) {
        out_printf(out, "Committed snapshot %" PRId64 " (", summary->snapshot_id);
        out_size(out, summary->bytes_written);
        out_printf(out, ", %.2f s).\n", seconds);
    } else {
        out_text(out, dry_run ? "This was a dry run: nothing was committed.\n"
                              : "There was nothing to commit.\n");
    }
}

static void start(write_run *run, const cli_call *call) {
    *run = (write_run){.call = call, .summary = VARVE_SUMMARY_INIT};
    if (call->command->run != run_stream)
        varve_will_exit();
    varve_options_on_sample(call->options, on_sample, run);
    watch_start(&run->watch, call->options);
}

static varve_status finish(write_run *run, varve_status status) {
    double seconds = watch_stop(&run->watch);
    if (!status && cli_switch(run->call, "json"))
        print_json_summary(run->call->out, run, seconds);
    else if (!status)
        print_summary(run->call->out, run, seconds);
    memory_clear(&run->sample);
    return status;
}

varve_status run_snapshot(const cli_call *call, varve_error *err) {
    write_run run;
    start(&run, call);
    return finish(&run, varve_snapshot(call->operands[0], call->operands + 1,
                                       call->operand_count - 1, call->options, &run.summary, err));
}

varve_status run_window(const cli_call *call, varve_error *err) {
    write_run run;
    start(&run, call);
    return finish(&run, varve_window(call->operands[0], call->operands + 1, call->operand_count - 1,
                                     call->options, &run.summary, err));
}

varve_status run_upsert(const cli_call *call, varve_error *err) {
    write_run run;
    start(&run, call);
    return finish(&run, varve_upsert(call->operands[0], call->operands + 1, call->operand_count - 1,
                                     call->options, &run.summary, err));
}

varve_status run_stream(const cli_call *call, varve_error *err) {
    write_run run;
    start(&run, call);
    watch_wait_for_end();
    return finish(
        &run, varve_stream(call->operands[0], call->operands[1], call->options, &run.summary, err));
}

varve_status run_alter(const cli_call *call, varve_error *err) {
    write_run run;
    start(&run, call);
    return finish(&run, varve_alter(call->operands[0], call->options, &run.summary, err));
}

varve_status run_replay(const cli_call *call, varve_error *err) {
    write_run run;
    start(&run, call);
    return finish(&run, varve_replay(call->operands[0], call->options, &run.summary, err));
}
