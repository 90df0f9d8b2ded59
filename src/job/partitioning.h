/* What an attempt makes of --partition-by, and of changes to the columns that partition a table.
 * The metadata's default spec is the one record of how a table is partitioned. The settings keep
 * only what cannot be in it yet. */
#pragma once

#include "iceberg/spec.h"
#include "job/job.h"

/* Finds the mistakes that need no input to be read. */
VV_MUST_USE varve_status vv_partitioning_check(vv_attempt *attempt, varve_error *err);
/* Once the columns are final and the changes decided, sets the default spec in the metadata. */
VV_MUST_USE varve_status vv_partitioning_settle(vv_attempt *attempt, varve_error *err);

/* What `auto` means for the table as the attempt leaves it, with `rows` rows: no term, or one.
 * Tells of the choice. */
VV_MUST_USE varve_status vv_partitioning_choose(vv_attempt *attempt, uint64_t rows, vv_terms *out,
                                                varve_error *err);
