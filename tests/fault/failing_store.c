/* Part of varve_faulty, the command as tests/test_faults.py runs it: the linker sends the calls of
 * vv_store_open here. The operations of all stores are numbered together, from 1.
 *
 * FAULT_LOG names a file that gets a line for each operation. FAULT_AT is the number of the one
 * that goes wrong, and FAULT says how:
 *   error        it fails, and has no effect
 *   late-error   it takes effect, and then fails
 *   unanswered   it has no effect, and the caller cannot know that
 *   outage       as late-error, and every later operation fails too
 *   blackout     as late-error, and nothing can be opened from then on
 *   kill         the process ends before it
 *   late-kill    the process ends after it */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "store/store.h"

enum { EXIT_KILLED = 99 };

typedef struct {
    vv_store base;
    vv_store *inner;
} failing_store;

typedef struct {
    vv_object base;
    vv_object *inner;
    char *path;
} failing_object;

typedef struct {
    const char *name, *path;
    bool chosen;
} operation;

static const char *fault = "";
static long fault_at;
static int log_fd = -1;
static atomic_long operations;

__attribute__((constructor)) static void read_environment(void) {
    const char *kind = getenv("FAULT");
    const char *at = getenv("FAULT_AT");
    const char *log = getenv("FAULT_LOG");
    if (kind && at) {
        fault = kind;
        fault_at = strtol(at, NULL, 10);
    }
    if (log)
        log_fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
}

static bool fault_is(const char *kind) {
    return strcmp(fault, kind) == 0;
}

static varve_status fail(const operation *op, varve_status status, varve_error *err) {
    return vv_fail(err, status, "injected fault: %s %s", op->name, op->path);
}

static varve_status before(operation *op, varve_error *err) {
    long number = atomic_fetch_add(&operations, 1) + 1;
    if (log_fd >= 0)
        (void)dprintf(log_fd, "%s %s\n", op->name, op->path);
    op->chosen = number == fault_at;
    if (op->chosen && fault_is("kill"))
        _exit(EXIT_KILLED);
    if (op->chosen && fault_is("unanswered"))
        return fail(op, VARVE_EINDOUBT, err);
    bool cut_off = fault_is("outage") || (fault_is("blackout") && strcmp(op->name, "open") == 0);
    if ((op->chosen && fault_is("error")) || (number > fault_at && cut_off))
        return fail(op, VARVE_EIO, err);
    return VARVE_OK;
}

/* A store that says anything but VARVE_EINDOUBT of a failed `create` promises that it did not land.
 */
static varve_status after(const operation *op, varve_status status, varve_error *err) {
    if (!op->chosen)
        return status;
    if (fault_is("late-kill"))
        _exit(EXIT_KILLED);
    return fail(op, strcmp(op->name, "create") == 0 ? VARVE_EINDOUBT : VARVE_EIO, err);
}

/* The body of an operation that is the inner store's own, with the fault around it. */
#define PASS_ON(member, ...)                                                                       \
    vv_store *inner = ((failing_store *)self)->inner;                                              \
    operation op = {#member, path};                                                                \
    VV_CHECK(before(&op, err));                                                                    \
    return after(&op, inner->ops->member(inner, path, ##__VA_ARGS__, err), err)

static varve_status failing_open(vv_store *self, const char *path, vv_object **out,
                                 varve_error *err) {
    vv_store *inner = ((failing_store *)self)->inner;
    operation op = {"open", path};
    VV_OWNED(vv_object) opened = NULL;
    VV_CHECK(before(&op, err));
    VV_CHECK(after(&op, inner->ops->open(inner, path, &opened, err), err));
    failing_object *object = vv_alloc(1, sizeof *object);
    *object = (failing_object){{self, opened->size}, opened, vv_strdup(path)};
    opened = NULL;
    *out = &object->base;
    return VARVE_OK;
}

static varve_status failing_read(vv_object *base, uint64_t offset, void *bytes, size_t len,
                                 varve_error *err) {
    const failing_object *object = (const failing_object *)base;
    vv_object *inner = object->inner;
    operation op = {"read", object->path};
    VV_CHECK(before(&op, err));
    return after(&op, inner->store->ops->read(inner, offset, bytes, len, err), err);
}

static void failing_release(vv_object *base) {
    failing_object *object = (failing_object *)base;
    vv_object_close(object->inner);
    free(object->path);
    free(object);
}

static varve_status failing_create(vv_store *self, const char *path, vv_str body,
                                   varve_error *err) {
    PASS_ON(create, body);
}

static varve_status failing_replace(vv_store *self, const char *path, vv_str body,
                                    varve_error *err) {
    PASS_ON(replace, body);
}

static varve_status failing_cache(vv_store *self, const char *path, vv_str body, varve_error *err) {
    PASS_ON(cache, body);
}

static varve_status failing_stage(vv_store *self, const char *path, vv_arena *arena,
                                  const char **local, varve_error *err) {
    PASS_ON(stage, arena, local);
}

static varve_status failing_publish(vv_store *self, const char *path, const char *local,
                                    varve_error *err) {
    PASS_ON(publish, local);
}

static varve_status failing_fetch(vv_store *self, const char *path, vv_arena *arena,
                                  const char **local, varve_error *err) {
    PASS_ON(fetch, arena, local);
}

static varve_status failing_list(vv_store *self, const char *path, vv_arena *arena, vv_listed **out,
                                 size_t *count, varve_error *err) {
    PASS_ON(list, arena, out, count);
}

static varve_status failing_remove(vv_store *self, const char *path, varve_error *err) {
    PASS_ON(remove);
}

static varve_status failing_flush(vv_store *self, const char *path, varve_error *err) {
    PASS_ON(flush);
}

static void failing_close(vv_store *self) {
    vv_store_close(((failing_store *)self)->inner);
    free(self);
}

__typeof__(vv_store_open) real_store_open __asm__("__real_vv_store_open");
__typeof__(vv_store_open) failing_store_open __asm__("__wrap_vv_store_open");

varve_status failing_store_open(const char *location, vv_arena *arena, vv_store **out,
                                const char **canonical, varve_error *err) {
    static const vv_store_ops ops = {
        .open = failing_open,
        .read = failing_read,
        .release = failing_release,
        .create = failing_create,
        .replace = failing_replace,
        .cache = failing_cache,
        .stage = failing_stage,
        .publish = failing_publish,
        .fetch = failing_fetch,
        .list = failing_list,
        .remove = failing_remove,
        .flush = failing_flush,
        .close = failing_close,
    };
    VV_CHECK(real_store_open(location, arena, out, canonical, err));
    failing_store *store = vv_alloc(1, sizeof *store);
    *store = (failing_store){{&ops}, *out};
    *out = &store->base;
    return VARVE_OK;
}
