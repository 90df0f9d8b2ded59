/* The loser of a race reloads and plans again. */
#pragma once

#include "commit/work.h"

/* Opens the table afresh, and fails with VARVE_ECONFLICT if another writer commits first. */
typedef varve_status (*vv_attempt_fn)(void *context, varve_error *err);

/* Repeats the attempt while it loses, for up to a minute. Expiry may remove a file under an attempt
 * that is losing, so VARVE_ENOTFOUND, VARVE_ECORRUPT and VARVE_EIO count as losses too if the table
 * has moved on. An attempt must therefore not fail so after a commit that it would harm to repeat.
 * An attempt may itself call this, with the same `work`. */
VV_MUST_USE varve_status vv_patiently(vv_work *work, vv_attempt_fn attempt, void *context,
                                      varve_error *err);
