/* A replayed letter arrives late. Where only arrival orders changes, it would undo those that came
 * after it, so a letter is marked as soon as one of those comes, and replay then passes over it. */
#pragma once

#include "change/changes.h"
#include "change/rejects.h"

/* Marks the letters from earlier runs that these changes supersede, and says whether any was. */
VV_MUST_USE varve_status vv_supersede_old(const vv_changes *changes, bool dump, vv_letter *letters,
                                          size_t count, bool *marked, varve_error *err);
/* The same for this run's bad records, and the changes that follow them in the input. */
VV_MUST_USE varve_status vv_supersede_new(const vv_changes *changes, vv_rejects *rejects,
                                          varve_error *err);
