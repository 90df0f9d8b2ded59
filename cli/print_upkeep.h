/* What the commands of upkeep print. */
#pragma once

#include <varve/varve.h>

#include "out.h"

typedef struct {
    varve_upkeep done;
    bool dry_run;
    double seconds;
} cli_upkeep;

typedef void upkeep_printer(cli_out *out, const cli_upkeep *run);

upkeep_printer print_upkeep_json;
upkeep_printer print_compacted, print_expired, print_verified, print_repaired, print_rolled_back,
    print_erased;
