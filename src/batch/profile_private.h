/* The inside of a profile. Every member merges by a sum, a union, a least or a greatest, which is
 * why order does not matter. */
#pragma once

#include "batch/profile.h"
#include "batch/spelling.h"

/* Numbers that some type holds. */
typedef struct {
    uint64_t count;
    uint64_t shown;       /* a bit for each count of digits written after a mark */
    int32_t whole, scale; /* the most digits needed before the point, and after it */
    bool beyond_int, beyond_long;
    bool exponent; /* one was written with an exponent */
    bool real;     /* one came as a float or a double */
    bool special;  /* NaN or an infinity */
    vv_real_fit as_float, as_double;
} vv_number_tally;

/* The least of some texts, for a message; empty if there were none. */
typedef struct {
    char text[48];
} vv_example;

/* The place of settled numbers, after those of the two marks. */
enum { VV_ANY_MARK = VV_MARK_UNKNOWN };

typedef struct {
    vv_number_tally sure[3], codes[3]; /* by the mark that they need; an ambiguous one is in two */
    uint64_t count;
    bool proves[2]; /* by mark */
    vv_example ambiguous;
    bool ambiguous_comma; /* one like 1,500 rather than 1.500 */
} vv_numbers;

typedef struct {
    uint64_t count;
    uint64_t only[2]; /* those that are dates in one order alone, by vv_date_place */
    bool timed, zoned, unzoned;
    vv_example ambiguous, short_year;
} vv_dates;

/* What inputs' own schemas say. */
typedef struct {
    uint32_t kinds;       /* a bit for each vv_kind */
    int32_t whole, scale; /* of the exact kinds */
} vv_sourced;

typedef struct {
    vv_str name; /* owned, and followed by a NUL; as it was spelled where it first stood */
    uint64_t hash;
    uint64_t arrival, place; /* where it first stood: the value, and how far into it */
    uint64_t object;         /* the last of the profile's `structs` that had it */
    vv_profile *profile;
} vv_member;

enum { VV_MAP_KEYS, VV_MAP_VALUES, VV_LIST_ELEMENTS };

struct vv_profile {
    uint64_t values; /* other than NULL. The rest count those that could be of each kind. */
    uint64_t booleans, times, binaries, lists, structs, maps;
    uint64_t hollow; /* objects and maps with nothing in them; not among `structs` and `maps` */
    vv_numbers numbers;
    vv_dates dates;
    vv_sourced sourced;
    vv_profile *parts[3]; /* each may be NULL */
    VV_VEC(vv_member) members;
    bool shapeless; /* its objects' names cannot be those of a struct */
};

/* The numbers as a settled spelling reads them. Those that could be codes count only beside a
 * fraction, or if `with_codes`. */
vv_number_tally vv_profile_numbers(const vv_profile *profile, vv_decimal_mark mark,
                                   bool with_codes);
void vv_number_tally_merge(vv_number_tally *into, const vv_number_tally *from);
/* The profile of the member whose name matches, or NULL. `profile` may be NULL. */
const vv_profile *vv_profile_member(const vv_profile *profile, const char *name);
/* The members in their order of arrival. */
const vv_member *vv_profile_members(const vv_profile *profile, vv_arena *arena);

/* Makes `field` a decimal with room for these digits, of 18 where that is enough. */
static inline bool vv_make_decimal(vv_field *field, int32_t whole, int32_t scale) {
    if (whole + scale > VV_MAX_PRECISION)
        return false;
    field->kind = VV_DECIMAL;
    field->precision = whole + scale <= 18 ? 18 : VV_MAX_PRECISION;
    field->scale = (uint8_t)scale;
    return true;
}

/* The scale that keeps every digit that was written, zeros too. */
static inline int32_t vv_number_tally_shown(const vv_number_tally *tally) {
    int32_t shown = tally->shown ? 63 - __builtin_clzll(tally->shown) : 0;
    return VV_MAX(shown, tally->scale);
}

/* The most digits that a value of an exact type has before the point; 0 for other types. */
static inline int32_t vv_whole_digits(const vv_field *type) {
    return type->kind == VV_INT ? 10 : type->kind == VV_LONG ? 19 : type->precision - type->scale;
}
