/* The commands that print rows. */
#include <string.h>

#include "command.h"

static varve_status print_json_line(cli_out *out, varve_rows *rows, varve_error *err) {
    varve_status status = print_json_list(out, rows, err);
    out_text(out, "\n");
    return status;
}

static cli_printer *chosen_printer(const cli_call *call) {
    const char *output = varve_options_get(call->options, "output");
    if (cli_switch(call, "json"))
        return print_json_line;
    if (!output || strcmp(output, "table") == 0)
        return print_table;
    return strcmp(output, "csv") == 0 ? print_csv : print_json_lines;
}

static varve_status show(const cli_call *call, cli_printer *print, varve_rows *rows,
                         varve_error *err) {
    varve_status status = print(call->out, rows, err);
    varve_rows_close(rows);
    return status;
}

typedef varve_status table_reader(const char *table, const varve_options *options, varve_rows **out,
                                  varve_error *err);

static varve_status show_table(const cli_call *call, table_reader *read, cli_printer *print,
                               varve_error *err) {
    varve_rows *rows = NULL;
    varve_status status = read(call->operands[0], call->options, &rows, err);
    return status ? status : show(call, print, rows, err);
}

varve_status run_query(const cli_call *call, varve_error *err) {
    varve_rows *rows = NULL;
    varve_status status =
        varve_query(call->operands[0], call->operands[1], call->options, &rows, err);
    return status ? status : show(call, chosen_printer(call), rows, err);
}

varve_status run_get(const cli_call *call, varve_error *err) {
    varve_rows *rows = NULL;
    varve_status status = varve_get(call->operands[0], call->operands + 1, call->operand_count - 1,
                                    call->options, &rows, err);
    return status ? status : show(call, chosen_printer(call), rows, err);
}

varve_status run_changes(const cli_call *call, varve_error *err) {
    return show_table(call, varve_changes, chosen_printer(call), err);
}

varve_status run_log(const cli_call *call, varve_error *err) {
    return show_table(call, varve_log, chosen_printer(call), err);
}

varve_status run_dead_letters(const cli_call *call, varve_error *err) {
    return show_table(call, varve_dead_letters, chosen_printer(call), err);
}

varve_status run_status(const cli_call *call, varve_error *err) {
    cli_printer *print = cli_switch(call, "json") ? print_json_lines : print_status;
    return show_table(call, varve_table_status, print, err);
}
