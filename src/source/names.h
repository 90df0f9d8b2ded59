/* What the numbers in file names say: the order of the files, and whether one is missing. */
#pragma once

#include "util/buf.h"

/* By bytes; by the values of their numbers where that is all in which the names differ. */
void vv_names_sort(const char **names, size_t count);

static inline bool vv_name_is_load(const char *base_name) {
    return strncmp(base_name, "LOAD", 4) == 0;
}
