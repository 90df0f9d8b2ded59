/* Varve keeps an Apache Iceberg table equal to a source that keeps changing.
 *
 * Functions that can fail return a status and describe the failure in the caller's varve_error.
 * The library never prints. Calls on different handles may run on different threads at once.
 * Structs that begin with `size` only ever grow at the end: set it to sizeof the struct. */
#ifndef VARVE_VARVE_H
#define VARVE_VARVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define VARVE_API __attribute__((visibility("default")))
#define VARVE_MUST_USE __attribute__((warn_unused_result))
#else
#define VARVE_API
#define VARVE_MUST_USE
#endif

typedef enum {
    VARVE_OK = 0,
    VARVE_EIO,        /* a file, disk or engine failed */
    VARVE_EUSAGE,     /* the call or its options are wrong */
    VARVE_EREFUSED,   /* the input was refused, and the table is unchanged */
    VARVE_ECONFLICT,  /* another writer won */
    VARVE_ENOMEM,     /* out of memory */
    VARVE_ENOTFOUND,  /* no such table, file or snapshot */
    VARVE_ECORRUPT,   /* stored data is damaged, or newer than this version */
    VARVE_ETRANSIENT, /* nothing changed: try again */
    VARVE_EINDOUBT,   /* the write may have landed: look before doing anything else */
    VARVE_ECANCELLED, /* the progress callback asked to stop, and the table is unchanged */
} varve_status;

/* A refusal has one line for each problem found. */
typedef struct {
    char message[4096];
} varve_error;

VARVE_API const char *varve_version(void);

/* Options carry the names of the command's flags, without the dashes, and text values. */
typedef struct varve_options varve_options;

VARVE_API varve_options *varve_options_new(void);
VARVE_API void varve_options_free(varve_options *options);
/* Copies `value`. A switch takes NULL, "true" or "false". An option that repeats gains a value;
 * any other loses its earlier one. An unknown name or a malformed value is VARVE_EUSAGE. */
VARVE_API VARVE_MUST_USE varve_status varve_options_set(varve_options *options, const char *name,
                                                        const char *value, varve_error *err);

typedef struct {
    const char *stage; /* such as "reading" or "writing" */
    uint64_t done;
    uint64_t total; /* in the same unit as `done`; 0 when unknown */
} varve_progress;

/* Callbacks may come from any thread, one at a time. Return false to cancel the call. */
typedef bool (*varve_progress_fn)(void *context, const varve_progress *progress);
/* Something that a person should know, such as a column that was widened. */
typedef void (*varve_notice_fn)(void *context, const char *message);
VARVE_API void varve_options_on_progress(varve_options *options, varve_progress_fn callback,
                                         void *context);
VARVE_API void varve_options_on_notice(varve_options *options, varve_notice_fn callback,
                                       void *context);

/* What a write did. The first four counts are its net effect, in keys. */
typedef struct {
    size_t size;
    uint64_t inserted;
    uint64_t updated;
    uint64_t deleted;
    uint64_t unchanged;
    uint64_t stale;         /* changes ignored because the table held a newer one */
    uint64_t rejected;      /* bad records, kept as dead letters */
    uint64_t records;       /* records in the input */
    uint64_t parsed;        /* those of them that were not recognised by fingerprint */
    uint64_t rows;          /* rows in the table afterwards */
    uint64_t bytes_written; /* data, delete and index files */
    int64_t snapshot_id;    /* the table's snapshot afterwards; 0 when it has none */
    uint64_t committed;     /* 1 when this call made that snapshot, else 0 */
} varve_summary;
#define VARVE_SUMMARY_INIT                                                                         \
    { .size = sizeof(varve_summary) }

/* Makes the table in the folder `table` equal to the dump whose parts are `inputs`: files,
 * folders, or "-" for standard input. `options` and `summary` may be NULL. */
VARVE_API VARVE_MUST_USE varve_status varve_snapshot(const char *table, const char *const *inputs,
                                                     size_t input_count,
                                                     const varve_options *options,
                                                     varve_summary *summary, varve_error *err);

#ifdef __cplusplus
}
#endif
#endif
