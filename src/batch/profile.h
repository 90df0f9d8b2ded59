/* What all the values of one column have in common: the basis of inference and widening. The
 * outcome does not depend on the order of the values, or on how threads shared them. */
#pragma once

#include "batch/fit.h"

typedef struct vv_profile vv_profile;

vv_profile *vv_profile_new(void);
void vv_profile_close(vv_profile *profile);
VV_DEFINE_OWNED(vv_profile)

/* Takes any value, nested ones too. Struct fields keep the order of their lowest `arrival`. */
void vv_profile_add(vv_profile *profile, const vv_value *value, const vv_spelling *spelling,
                    uint64_t arrival);
/* Notes the type that an input's own schema gives the column. */
void vv_profile_add_type(vv_profile *profile, const vv_field *type);
void vv_profile_merge(vv_profile *into, const vv_profile *from);

/* Settles what is unknown in `spelling` where the values prove it. `column` is the stored or
 * declared column, or NULL for a new one. `file_mark` is what vv_profile_mark found in the input's
 * other columns, or VV_MARK_UNKNOWN. Values that could be read two ways are VARVE_EREFUSED, with
 * an example and the flag that settles them; the caller names the column. */
VV_MUST_USE varve_status vv_profile_spelling(const vv_profile *profile, const vv_field *column,
                                             vv_decimal_mark file_mark, vv_spelling *spelling,
                                             varve_error *err);
/* The decimal mark that the column's values prove, or VV_MARK_UNKNOWN. */
vv_decimal_mark vv_profile_mark(const vv_profile *profile);

/* The type of a new column, without name or ids; `spelling` has been settled. */
vv_field vv_profile_type(const vv_profile *profile, const vv_spelling *spelling, vv_arena *arena);

/* In rising order of cost. */
typedef enum {
    VV_WIDEN_NONE,
    VV_WIDEN_SCHEMA, /* a promotion, a new struct field, or a first type: stored files still hold */
    VV_WIDEN_REWRITE, /* Iceberg has no such promotion: every stored row is written again */
} vv_widening;

/* Widens `column` in place so that it holds the profiled values that it may widen for; the others
 * stay misfits. A field that needs a new id gets id 0. After VV_WIDEN_REWRITE, start again from the
 * old column with `stored`, the profile of the values in the table, so that those fit too; until
 * then `stored` is NULL. If no type holds both, the column stays as it is. */
vv_widening vv_profile_widen(const vv_profile *profile, const vv_profile *stored,
                             const vv_spelling *spelling, vv_arena *arena, vv_field *column);
