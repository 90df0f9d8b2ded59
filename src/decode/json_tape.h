/* The shim over simdjson, and the only C++ in the library: one JSON object in, its tokens out.
 * C and C++ both include this header, so it uses nothing else of the project. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    VV_TOKEN_OBJECT,  /* followed by `len` members: a string, then a value */
    VV_TOKEN_ARRAY,   /* followed by `len` values */
    VV_TOKEN_STRING,  /* the bytes between its quotes, in the text */
    VV_TOKEN_ESCAPED, /* a string with its escapes resolved, in the tape's own memory */
    VV_TOKEN_WORD,    /* unchecked: a number, true, false or null, perhaps with blanks after it */
} vv_token_kind;

typedef struct {
    const char *data;
    uint32_t len;
    vv_token_kind kind;
} vv_token;

typedef enum {
    VV_TAPE_OK,
    VV_TAPE_SYNTAX,
    VV_TAPE_UTF8,
    VV_TAPE_CONTROL, /* a raw control character in a string */
    VV_TAPE_ESCAPE,
    VV_TAPE_TOO_DEEP,
    VV_TAPE_TOO_MANY,
    VV_TAPE_NO_MEMORY,
} vv_tape_fault;

/* A schema takes two levels of JSON to describe one level of a row. */
enum { VV_TAPE_MAX_DEPTH = 80, VV_TAPE_MAX_TOKENS = 2000000, VV_TAPE_PADDING = 64 };

typedef struct vv_tape vv_tape;

/* NULL without memory. */
vv_tape *vv_tape_new(void);
void vv_tape_close(vv_tape *tape);
/* VV_TAPE_PADDING readable bytes must follow the text. The tokens last until the next call. */
vv_tape_fault vv_tape_read(vv_tape *tape, const char *text, size_t len, const vv_token **tokens);
/* After a fault, a place in the text near it; or NULL. */
const char *vv_tape_place(const vv_tape *tape);

#ifdef __cplusplus
}
#endif
