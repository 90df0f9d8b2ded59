/* The commands of upkeep. */
#include "command.h"
#include "print_upkeep.h"
#include "watch.h"

typedef struct {
    const cli_call *call;
    cli_watch watch;
    cli_upkeep result;
} upkeep_run;

static varve_upkeep *start(upkeep_run *run, const cli_call *call) {
    *run = (upkeep_run){call, .result = {VARVE_UPKEEP_INIT, cli_switch(call, "dry-run")}};
    watch_start(&run->watch, call->options);
    return &run->result.done;
}

static varve_status finish(upkeep_run *run, upkeep_printer *print, varve_status status) {
    run->result.seconds = watch_stop(&run->watch);
    if (!status)
        (cli_switch(run->call, "json") ? print_upkeep_json : print)(run->call->out, &run->result);
    return status;
}

varve_status run_compact(const cli_call *call, varve_error *err) {
    upkeep_run run;
    varve_upkeep *done = start(&run, call);
    return finish(&run, print_compacted,
                  varve_compact(call->operands[0], call->options, done, err));
}

varve_status run_expire(const cli_call *call, varve_error *err) {
    upkeep_run run;
    varve_upkeep *done = start(&run, call);
    return finish(&run, print_expired, varve_expire(call->operands[0], call->options, done, err));
}

varve_status run_verify(const cli_call *call, varve_error *err) {
    upkeep_run run;
    varve_upkeep *done = start(&run, call);
    return finish(&run, print_verified, varve_verify(call->operands[0], call->options, done, err));
}

varve_status run_repair(const cli_call *call, varve_error *err) {
    upkeep_run run;
    varve_upkeep *done = start(&run, call);
    return finish(&run, print_repaired, varve_repair(call->operands[0], call->options, done, err));
}

varve_status run_rollback(const cli_call *call, varve_error *err) {
    upkeep_run run;
    varve_upkeep *done = start(&run, call);
    return finish(&run, print_rolled_back,
                  varve_rollback(call->operands[0], call->operands[1], call->options, done, err));
}

varve_status run_erase(const cli_call *call, varve_error *err) {
    upkeep_run run;
    varve_upkeep *done = start(&run, call);
    return finish(&run, print_erased,
                  varve_erase(call->operands[0], call->operands + 1, call->operand_count - 1,
                              call->options, done, err));
}
