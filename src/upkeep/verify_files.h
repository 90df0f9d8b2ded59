/* Checks of single files, for verifying and for repairing. Each adds a line to `faults` for each
 * damaged file. They fail only where they cannot tell, or a file has a newer format than ours. */
#pragma once

#include "table/table.h"
#include "util/report.h"

/* The sequence number of the latest repair. It has accepted the loss of any earlier state. */
#define VV_REPAIRED_PROPERTY "varve.repaired-at"

/* Zero, with the table set, is ready. */
typedef struct {
    vv_table *table;
    json_t *seen; /* the paths that have been looked at */
} vv_checker;

void vv_checker_clear(vv_checker *checker);

/* Makes a line of `status` and its message if it means damage, and gives back any other. `way_out`
 * is for a message that has none, and else NULL. */
VV_MUST_USE varve_status vv_note_damage(varve_status status, const char *way_out,
                                        vv_problems *faults, varve_error *err);

/* Views the current snapshot, and checks the sizes and row counts of its Iceberg files. */
VV_MUST_USE varve_status vv_check_current_files(vv_checker *checker, vv_problems *faults,
                                                varve_error *err);
/* These read every byte. */
VV_MUST_USE varve_status vv_check_run(vv_checker *checker, const json_t *run, vv_problems *faults,
                                      varve_error *err);
VV_MUST_USE varve_status vv_check_letters(vv_checker *checker, vv_letters_file file,
                                          vv_problems *faults, varve_error *err);
/* That the other snapshots have their Iceberg files, and their state. */
VV_MUST_USE varve_status vv_check_other_files(vv_checker *checker, vv_problems *faults,
                                              varve_error *err);
VV_MUST_USE varve_status vv_check_other_states(vv_checker *checker, vv_problems *faults,
                                               varve_error *err);
