/* What the tests of the key index and the fingerprints share. */
#pragma once

#include "support.h"

#include <fcntl.h>
#include <unistd.h>

#include "store/local.h"
#include "util/system.h"

/* Doing it twice mends the file. */
static inline void flip_bit(const char *path, uint64_t offset) {
    int fd = open(path, O_RDWR | O_CLOEXEC);
    unsigned char byte = 0;
    assert_int_equal(vv_pread_all(fd, &byte, 1, offset), 0);
    byte ^= 1U << (offset % 8);
    assert_int_equal(vv_pwrite_all(fd, &byte, 1, offset), 0);
    assert_int_equal(close(fd), 0);
}

/* A local store that counts what it reads, can fail, and does not wait for the disk. */
typedef struct {
    vv_store base;
    vv_store_ops ops;
    const vv_store_ops *local;
    uint64_t bytes_read, bytes_published;
    int64_t calls_to_failure; /* of reading and publishing; at 0 none fails */
} watched_store;

static inline bool call_fails(watched_store *store) {
    return __atomic_sub_fetch(&store->calls_to_failure, 1, __ATOMIC_RELAXED) == 0;
}

static inline varve_status watched_read(vv_object *object, uint64_t offset, void *bytes, size_t len,
                                        varve_error *error) {
    watched_store *store = (watched_store *)object->store;
    if (call_fails(store))
        return vv_fail(error, VARVE_EIO, "injected failure");
    __atomic_fetch_add(&store->bytes_read, len, __ATOMIC_RELAXED);
    return store->local->read(object, offset, bytes, len, error);
}

static inline varve_status watched_publish(vv_store *self, const char *path, const char *local,
                                           varve_error *error) {
    watched_store *store = (watched_store *)self;
    struct stat info;
    if (call_fails(store) || stat(local, &info) != 0)
        return vv_fail(error, VARVE_EIO, "injected failure at %s", path);
    __atomic_fetch_add(&store->bytes_published, (uint64_t)info.st_size, __ATOMIC_RELAXED);
    return VARVE_OK;
}

static inline void watch_store(watched_store *store) {
    VV_OWNED(vv_store) local = vv_store_local();
    *store = (watched_store){.base = {&store->ops}, .ops = *local->ops, .local = local->ops};
    store->ops.read = watched_read;
    store->ops.publish = watched_publish;
}
