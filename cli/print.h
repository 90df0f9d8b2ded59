/* Results as text. Each printer reads its cursor to the end, or until the output fails. */
#pragma once

#include <varve/varve.h>

#include "out.h"

typedef varve_status cli_printer(cli_out *out, varve_rows *rows, varve_error *err);

cli_printer print_table;
cli_printer print_csv;
cli_printer print_json_lines;
/* On one line, without a line end. A failure leaves it open, so that no parser takes it as whole.
 */
cli_printer print_json_list;
/* The result of varve_table_status, a line for each fact. */
cli_printer print_status;
