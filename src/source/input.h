/* The files of one run. Each can be read any number of times, since an attempt may restart. */
#pragma once

#include "util/buf.h"

typedef struct {
    const char *name; /* for messages: as the user gave it, or "standard input" */
    const char *path; /* a local path that opens the same bytes */
    uint64_t size;    /* as stored, before decompression */
    struct vv_input_state *state;
} vv_input;

typedef struct {
    vv_input *items;
    size_t count;
    vv_arena arena;
} vv_inputs;

/* Files keep the order given. A folder gives the files below it in name order, DMS's LOAD* files
 * first, without hidden names and those that start with "_". Where a folder's names differ only in
 * their numbers, 2 comes before 10. Standard input ("-") and pipes are copied to scratch files in
 * `temp_dir`. A folder with no file, or one that source/folder.h objects to, is VARVE_EREFUSED. A
 * failure leaves `out` empty. */
VV_MUST_USE varve_status vv_inputs_open(const char *const *arguments, size_t count,
                                        const char *temp_dir, vv_inputs *out, varve_error *err);
/* Adds an input that holds a copy of `bytes`. */
VV_MUST_USE varve_status vv_inputs_add_bytes(vv_inputs *inputs, const char *name, vv_str bytes,
                                             const char *temp_dir, varve_error *err);
/* Adds an input that holds the decompressed bytes of `packed`, under the same name. */
VV_MUST_USE varve_status vv_inputs_add_unpacked(vv_inputs *inputs, const vv_input *packed,
                                                const char *temp_dir, varve_error *err);
/* Refuses a dump whose numbered parts have a gap, naming what is missing. */
VV_MUST_USE varve_status vv_inputs_check_parts(const vv_inputs *inputs, varve_error *err);
/* Refuses a dump that Spark or Hadoop has not finished writing. */
VV_MUST_USE varve_status vv_inputs_check_written(const vv_inputs *inputs, varve_error *err);
/* An input whose folder differs from the first's in the value of a `column=value`; else NULL. */
const vv_input *vv_inputs_find_partitioned(const vv_inputs *inputs);
/* Refuses an input that has changed since it was first opened, as one still being written does. */
VV_MUST_USE varve_status vv_inputs_check_unchanged(const vv_inputs *inputs, varve_error *err);
void vv_inputs_clear(vv_inputs *inputs);

/* The input's name without its folders. */
const char *vv_input_base_name(const vv_input *input);
/* Whether it is named as DMS names the files of a full load. */
bool vv_input_is_load(const vv_input *input);

/* An input's bytes from the start, decompressed by what they begin with. One thread at a time. */
typedef struct vv_stream vv_stream;
VV_MUST_USE varve_status vv_stream_open(const vv_input *input, vv_stream **out, varve_error *err);
/* Fills `bytes` unless the input ends first. A cut or damaged container is VARVE_EREFUSED. */
VV_MUST_USE varve_status vv_stream_read(vv_stream *stream, void *bytes, size_t capacity,
                                        size_t *len, varve_error *err);
/* How much of the input's `size` has been used. */
uint64_t vv_stream_offset(const vv_stream *stream);
bool vv_stream_compressed(const vv_stream *stream);
/* Reads exactly `len` bytes of an input that is not compressed. Any number of threads at once. */
VV_MUST_USE varve_status vv_stream_read_at(const vv_stream *stream, void *bytes, size_t len,
                                           uint64_t offset, varve_error *err);
void vv_stream_close(vv_stream *stream);
VV_DEFINE_OWNED(vv_stream)
