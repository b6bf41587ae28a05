/* Preloaded into a server, it gives directories the bandwidth of slow disks:
 *
 *     NYALA_THROTTLE=/a/wals=1048576:/b/wals=1048576 LD_PRELOAD=libnyala_throttle.so kudu-tserver ...
 *
 * Each directory writes so many bytes a second, one write at a time, and saves nothing up while it is idle. Only
 * positioned writes are slowed, which are all that Nyala and Kudu make to their files. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

enum { DISKS_MAX = 16, PATH_BYTES = 4096, NANOS = 1000000000 };

typedef struct {
    const char *path;
    uint64_t bytes_per_second, busy_until_nanos;
} slow_disk;

static slow_disk disks[DISKS_MAX];
static size_t disk_count;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static ssize_t (*real_pwritev)(int, const struct iovec *, int, off_t);

__attribute__((constructor)) static void read_settings(void) {
    real_pwritev = (ssize_t(*)(int, const struct iovec *, int, off_t))dlsym(RTLD_NEXT, "pwritev");
    const char *settings = getenv("NYALA_THROTTLE");
    static char *copy;
    char *rest = copy = settings ? strdup(settings) : NULL;
    for (char *item = NULL; (item = strsep(&rest, ":"));) {
        char *equals = strrchr(item, '=');
        uint64_t bytes_per_second = equals ? strtoull(equals + 1, NULL, 10) : 0;
        if (bytes_per_second == 0 || disk_count == DISKS_MAX) {
            (void)fprintf(stderr, "NYALA_THROTTLE: '%s' is not one of %d DIRECTORY=BYTES_PER_SECOND\n", item, DISKS_MAX);
            _exit(2);
        }
        *equals = 0;
        disks[disk_count++] = (slow_disk){item, bytes_per_second, 0};
    }
}

static slow_disk *disk_of(int descriptor) {
    char link[32], path[PATH_BYTES];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t size = disk_count ? readlink(link, path, sizeof path) : 0;
    for (size_t i = 0; i < disk_count; i++) {
        size_t length = strlen(disks[i].path);
        if (size > (ssize_t)length && path[length] == '/' && memcmp(path, disks[i].path, length) == 0) return &disks[i];
    }
    return NULL;
}

static void wait_for_disk(slow_disk *disk, uint64_t bytes) {
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    uint64_t now = (uint64_t)time.tv_sec * NANOS + (uint64_t)time.tv_nsec;
    pthread_mutex_lock(&mutex);
    if (disk->busy_until_nanos < now) disk->busy_until_nanos = now;
    uint64_t end = disk->busy_until_nanos += bytes * NANOS / disk->bytes_per_second;
    pthread_mutex_unlock(&mutex);
    time = (struct timespec){(time_t)(end / NANOS), (long)(end % NANOS)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) continue;
}

static ssize_t write_slowly(int descriptor, const struct iovec *parts, int count, off_t offset) {
    slow_disk *disk = disk_of(descriptor);
    ssize_t written = real_pwritev(descriptor, parts, count, offset);
    if (disk && written > 0) wait_for_disk(disk, (uint64_t)written);
    return written;
}

EXPORT ssize_t pwritev(int descriptor, const struct iovec *parts, int count, off_t offset) {
    return write_slowly(descriptor, parts, count, offset);
}

EXPORT ssize_t pwritev64(int descriptor, const struct iovec *parts, int count, off64_t offset) {
    return write_slowly(descriptor, parts, count, offset);
}

EXPORT ssize_t pwrite(int descriptor, const void *data, size_t size, off_t offset) {
    return write_slowly(descriptor, &(struct iovec){(void *)data, size}, 1, offset);
}

EXPORT ssize_t pwrite64(int descriptor, const void *data, size_t size, off64_t offset) {
    return write_slowly(descriptor, &(struct iovec){(void *)data, size}, 1, offset);
}
