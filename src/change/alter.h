/* Changes to the columns that a user asks for. They fail with VARVE_EUSAGE. */
#pragma once

#include "change/columns.h"

/* Both names then stand for the column, which need not exist yet if the table does not. */
VV_MUST_USE varve_status vv_alter_rename(vv_columns *columns, const char *old_name,
                                         const char *new_name, varve_error *err);
VV_MUST_USE varve_status vv_alter_add(vv_columns *columns, const vv_field *field, varve_error *err);
VV_MUST_USE varve_status vv_alter_drop(vv_columns *columns, const char *name, varve_error *err);
/* Gives the column with the name of `field` its type, as a declared one. */
VV_MUST_USE varve_status vv_alter_retype(vv_columns *columns, const vv_field *field,
                                         varve_error *err);
/* Makes the slots agree with the settings' excluded columns, order and delete rule. */
VV_MUST_USE varve_status vv_alter_exclusions(vv_columns *columns, varve_error *err);
