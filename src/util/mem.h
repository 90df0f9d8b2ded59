/* Allocation. Bookkeeping that is small, or bounded by a stated limit, uses vv_alloc, arenas and
 * vectors, which abort when the heap is gone; a commit is atomic, so the table is safe. Anything
 * whose size follows the input or the table uses vv_pages, and fails with VARVE_ENOMEM. */
#pragma once

#include <stdlib.h>

#include "util/error.h"

/* A local that `type_clear(&local)` releases at the end of its scope. It is marked unused because
 * clang does not count that call as a use. */
#define VV_AUTO(type) __attribute__((cleanup(type##_clear), unused)) type
/* A local handle that `type_close(handle)` releases. Its header says VV_DEFINE_OWNED(type). */
#define VV_OWNED(type) __attribute__((cleanup(type##_release), unused)) type *
#define VV_DEFINE_OWNED(type)                                                                      \
    static inline void type##_release(type **handle) {                                             \
        type##_close(*handle);                                                                     \
    }

#define VV_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define VV_MIN(a, b) ((a) < (b) ? (a) : (b))
#define VV_MAX(a, b) ((a) > (b) ? (a) : (b))
#define VV_KB ((size_t)1 << 10)
#define VV_MB ((size_t)1 << 20)

/* Zeroed, and never NULL. Release with free. */
void *vv_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *vv_realloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *vv_strdup(const char *text) __attribute__((returns_nonnull));

/* Memory that dies together. Zero is an empty arena. One thread at a time. */
typedef struct {
    struct vv_arena_block *head;
} vv_arena;

/* Zeroed, aligned to 16 bytes, and never NULL. */
void *vv_arena_alloc(vv_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
#define VV_NEW(arena, type, count) ((type *)vv_arena_alloc((arena), (count), sizeof(type)))
/* The copy is followed by a NUL byte. */
void *vv_arena_copy(vv_arena *arena, const void *bytes, size_t len)
    __attribute__((returns_nonnull));
char *vv_arena_strdup(vv_arena *arena, const char *text) __attribute__((returns_nonnull));
char *vv_arena_printf(vv_arena *arena, const char *format, ...) VV_PRINTF(2)
    __attribute__((returns_nonnull));
/* Forgets every allocation, and keeps the newest block for the next ones. */
void vv_arena_reset(vv_arena *arena);
void vv_arena_clear(vv_arena *arena);

/* A growing array. Zero is empty; release with free(vec.items). */
#define VV_VEC(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }
void *vv_vec_grow(void *items, size_t *capacity, size_t item_size) __attribute__((returns_nonnull));
#define VV_PUSH(vec, ...)                                                                          \
    do {                                                                                           \
        __typeof__((vec).items[0]) pushed_ = __VA_ARGS__;                                          \
        if (!(vec).items || (vec).count == (vec).capacity)                                         \
            (vec).items = vv_vec_grow((vec).items, &(vec).capacity, sizeof(__typeof__(pushed_)));  \
        (vec).items[(vec).count++] = pushed_;                                                      \
    } while (0)

/* A large zeroed block straight from the kernel, which gets it back at once on release. */
typedef struct {
    void *data;
    size_t size;
} vv_pages;

/* Releases what `pages` held before. */
VV_MUST_USE varve_status vv_pages_alloc(vv_pages *pages, size_t size, varve_error *err);
/* Keeps the block and its contents if it is large enough; otherwise as vv_pages_alloc. */
VV_MUST_USE varve_status vv_pages_ensure(vv_pages *pages, size_t size, varve_error *err);
void vv_pages_clear(vv_pages *pages);
