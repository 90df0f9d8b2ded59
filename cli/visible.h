/* Text as a terminal shows it. */
#pragma once

#include "out.h"

/* Writes `text` with whatever could move the cursor, reorder the line or hide itself as an escape,
 * such as \n or \u202e. Returns how many columns of the screen that takes. */
size_t out_visible(cli_out *out, const char *text, size_t len);
