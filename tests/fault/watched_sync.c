/* Part of varve_faulty. These take the place of the C library's functions, for DuckDB too, and
 * leave the disk alone. If SYNC_SOCKET is the number of a socket, each sends the path of what it
 * would sync, and waits for a byte: tests/test_power_cut.py looks at the files meanwhile. */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void tell(int socket, int fd) {
    char link[64];
    char path[PATH_MAX];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t len = readlink(link, path, sizeof path);
    if (len <= 0 || write(socket, path, (size_t)len) != len || read(socket, path, 1) != 1)
        abort();
}

__attribute__((visibility("default"))) int fsync(int fd) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    const char *socket = getenv("SYNC_SOCKET");
    if (socket) {
        pthread_mutex_lock(&turn);
        tell((int)strtol(socket, NULL, 10), fd);
        pthread_mutex_unlock(&turn);
    }
    return 0;
}

__attribute__((visibility("default"))) int fdatasync(int fildes) {
    return fsync(fildes);
}
