/* What every unit test needs: cmocka, status checks, a scratch folder and seeded randomness. */
#pragma once

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "util/buf.h"

/* These expect a varve_error named `err` in scope. */
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != VARVE_OK) {                                                                  \
            fail_msg("%s: %s", #call, err.message);                                                \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define assert_fails(call, status, fragment)                                                       \
    do {                                                                                           \
        assert_int_equal((call), (status));                                                        \
        if (!strstr(err.message, (fragment)))                                                      \
            fail_msg("\"%s\" is not in \"%s\"", (fragment), err.message);                          \
    } while (0)

/* A cmocka set-up: *state becomes the path of an empty folder. */
static inline int make_folder(void **state) {
    char path[] = "/tmp/varve-test-XXXXXX";
    if (!mkdtemp(path))
        return -1;
    *state = vv_strdup(path);
    return 0;
}

static inline int remove_entry(const char *path, const struct stat *info, int kind,
                               struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static inline int remove_folder(void **state) {
    int result = nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

#define folder_test(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

/* SplitMix64. */
static inline uint64_t next_random(uint64_t *seed) {
    uint64_t z = *seed += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}
