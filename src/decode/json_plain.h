/* A short cut for the usual record: small, well formed and without escapes. There, setting simdjson
 * to work and building values from its tokens takes twice as long as one pass over the text. */
#pragma once

#include "batch/value.h"

/* Gives what vv_json_parse_any would, or else false, which says nothing about the text. That needs
 * the same padding. */
bool vv_json_parse_plain(vv_str text, vv_arena *arena, vv_value *out);

/* One of the names that occurs twice, or NULL. */
const vv_str *vv_json_repeat(vv_arena *arena, const vv_str *names, size_t count);
