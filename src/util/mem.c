#include "util/mem.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

struct vv_arena_block {
    struct vv_arena_block *next;
    size_t used, size;
    alignas(16) char bytes[];
};

static void *or_abort(void *memory) {
    if (!memory)
        abort();
    return memory;
}

void *vv_alloc(size_t count, size_t size) {
    return or_abort(calloc(count ? count : 1, size ? size : 1));
}

void *vv_realloc(void *memory, size_t size) {
    return or_abort(realloc(memory, size ? size : 1));
}

char *vv_strdup(const char *text) {
    return or_abort(strdup(text));
}

static void *arena_take(vv_arena *arena, size_t len) {
    if (len > SIZE_MAX / 2)
        abort();
    len = (len + 15) & ~(size_t)15;
    struct vv_arena_block *block = arena->head;
    if (!block || block->size - block->used < len) {
        size_t size = block ? VV_MIN(block->size * 2, VV_MB) : 4 * VV_KB;
        size = VV_MAX(size, len);
        block = vv_realloc(NULL, sizeof *block + size);
        block->next = arena->head;
        block->used = 0;
        block->size = size;
        arena->head = block;
    }
    block->used += len;
    return block->bytes + block->used - len;
}

void *vv_arena_alloc(vv_arena *arena, size_t count, size_t size) {
    size_t len = 0;
    if (__builtin_mul_overflow(count, size, &len))
        abort();
    return memset(arena_take(arena, len), 0, len);
}

void *vv_arena_copy(vv_arena *arena, const void *bytes, size_t len) {
    char *copy = arena_take(arena, len + 1);
    if (len)
        memcpy(copy, bytes, len);
    copy[len] = '\0';
    return copy;
}

char *vv_arena_strdup(vv_arena *arena, const char *text) {
    return vv_arena_copy(arena, text, strlen(text));
}

char *vv_arena_printf(vv_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    size_t size = (size_t)VV_MAX(len, 0) + 1;
    char *text = vv_arena_alloc(arena, size, 1);
    va_start(args, format);
    (void)vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

static void free_blocks(struct vv_arena_block *block) {
    while (block) {
        struct vv_arena_block *next = block->next;
        free(block);
        block = next;
    }
}

void vv_arena_reset(vv_arena *arena) {
    if (!arena->head)
        return;
    free_blocks(arena->head->next);
    arena->head->next = NULL;
    arena->head->used = 0;
}

void vv_arena_clear(vv_arena *arena) {
    free_blocks(arena->head);
    arena->head = NULL;
}

void *vv_vec_grow(void *items, size_t *capacity, size_t item_size) {
    *capacity = *capacity ? *capacity * 2 : 8;
    return vv_realloc(items, *capacity * item_size);
}

varve_status vv_pages_alloc(vv_pages *pages, size_t size, varve_error *err) {
    vv_pages_clear(pages);
    size = VV_MAX(size, 1);
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return vv_fail(err, VARVE_ENOMEM, "out of memory for %zu MB; lower --memory-limit",
                       size / VV_MB + 1);
#ifdef MADV_HUGEPAGE
    if (size >= 4 * VV_MB)
        (void)madvise(data, size, MADV_HUGEPAGE); /* only a hint */
#endif
    *pages = (vv_pages){data, size};
    return VARVE_OK;
}

varve_status vv_pages_ensure(vv_pages *pages, size_t size, varve_error *err) {
    if (pages->data && pages->size >= size)
        return VARVE_OK;
    return vv_pages_alloc(pages, size + size / 8, err);
}

void vv_pages_clear(vv_pages *pages) {
    if (pages->data)
        (void)munmap(pages->data, pages->size);
    *pages = (vv_pages){0};
}
