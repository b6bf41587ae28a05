/* Preloaded into a server, it makes directories behave like bad or slow disks:
 *
 *     NYALA_FAULTS=rules LD_PRELOAD=libnyala_faults.so kudu-tserver ...
 *
 * Every call reads the file of rules anew, so they can be changed at any time, by renaming. A line is one of:
 *
 *     fail ERRNO CALLS PATH        The calls fail with this number.
 *     hang 0 CALLS PATH            The calls wait until the line is gone.
 *     throttle BYTES write PATH    So many bytes a second, one write at a time. Nothing is saved up while idle.
 *
 * CALLS has commas between `open` (also listing), `read`, `write` (all that changes a file or a directory) and `sync`.
 * PATH is absolute, without links, and stands for all below it too. Of reads and writes only the positioned ones are
 * caught, which are all that Nyala and Kudu make to their files. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { DISKS_MAX = 64, RULES_BYTES_MAX = 8192, NANOS = 1000000000, HANG_POLL_MICROS = 20000 };

typedef struct {
    char *path;
    uint64_t busy_until_nanos;
} slow_disk;

typedef struct {
    int error;
    bool hangs;
    slow_disk *disk;
    uint64_t bytes_per_second;
} verdict;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static slow_disk disks[DISKS_MAX];

static _Noreturn void refuse_rules(const char *why) {
    (void)fprintf(stderr, "NYALA_FAULTS: %s\n", why);
    _exit(2);
}

static slow_disk *find_disk(const char *path) {
    pthread_mutex_lock(&mutex);
    size_t i = 0;
    while (i < DISKS_MAX && disks[i].path && strcmp(disks[i].path, path) != 0) i++;
    if (i == DISKS_MAX) refuse_rules("too many directories are throttled");
    if (!disks[i].path) disks[i].path = strdup(path);
    pthread_mutex_unlock(&mutex);
    return &disks[i];
}

static void apply_rule(char *line, const char *call, const char *path, verdict *result) {
    const char *action = strsep(&line, " "), *digits = strsep(&line, " "), *calls = strsep(&line, " ");
    if (!line || *line != '/') refuse_rules("a rule is not ACTION NUMBER CALLS PATH");
    size_t length = strlen(line);
    if (!strstr(calls, call) || strncmp(path, line, length) != 0 || (path[length] && path[length] != '/')) return;
    uint64_t number = strtoull(digits, NULL, 10);
    if (strcmp(action, "fail") == 0 && number > 0) {
        result->error = (int)number;
    } else if (strcmp(action, "hang") == 0) {
        result->hangs = true;
    } else if (strcmp(action, "throttle") == 0 && number > 0) {
        result->disk = find_disk(line);
        result->bytes_per_second = number;
    } else {
        refuse_rules("a rule has an unknown action, or lacks its number");
    }
}

static verdict read_rules(const char *call, const char *path) {
    verdict result = {0};
    const char *name = getenv("NYALA_FAULTS");
    if (!name) return result;
    char text[RULES_BYTES_MAX], *rest = text;
    int descriptor = (int)syscall(SYS_openat, AT_FDCWD, name, O_RDONLY | O_CLOEXEC);
    ssize_t size = descriptor < 0 ? -1 : read(descriptor, text, sizeof text);
    if (size < 0 || size == sizeof text) refuse_rules("the rules cannot be read, or are too long");
    (void)close(descriptor);
    text[size] = 0;
    for (char *line = NULL; (line = strsep(&rest, "\n"));)
        if (*line) apply_rule(line, call, path, &result);
    return result;
}

/* Sets errno if the call must fail. */
static verdict judge_path(const char *call, const char *path) {
    verdict result = read_rules(call, path);
    for (; result.hangs; result = read_rules(call, path)) (void)usleep(HANG_POLL_MICROS);
    if (result.error) errno = result.error;
    return result;
}

static verdict judge_file(const char *call, int descriptor) {
    char link[32], path[PATH_MAX];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t size = readlink(link, path, sizeof path - 1);
    path[size < 0 ? 0 : size] = 0;
    return judge_path(call, path);
}

static void wait_for_disk(slow_disk *disk, uint64_t nanos) {
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    uint64_t now = (uint64_t)time.tv_sec * NANOS + (uint64_t)time.tv_nsec;
    pthread_mutex_lock(&mutex);
    if (disk->busy_until_nanos < now) disk->busy_until_nanos = now;
    uint64_t end = disk->busy_until_nanos += nanos;
    pthread_mutex_unlock(&mutex);
    time = (struct timespec){(time_t)(end / NANOS), (long)(end % NANOS)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) continue;
}

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static int faulty_open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (judge_path("open", path).error) return -1;
    if ((flags & (O_CREAT | O_TRUNC)) && judge_path("write", path).error) return -1;
    return REAL(open)(path, flags, mode);
}

static DIR *faulty_opendir(const char *path) {
    return judge_path("open", path).error ? NULL : REAL(opendir)(path);
}

static ssize_t faulty_pread(int descriptor, void *data, size_t size, off_t offset) {
    return judge_file("read", descriptor).error ? -1 : REAL(pread)(descriptor, data, size, offset);
}

static ssize_t faulty_pwritev(int descriptor, const struct iovec *parts, int count, off_t offset) {
    verdict result = judge_file("write", descriptor);
    ssize_t written = result.error ? -1 : REAL(pwritev)(descriptor, parts, count, offset);
    if (result.disk && written > 0) wait_for_disk(result.disk, (uint64_t)written * NANOS / result.bytes_per_second);
    return written;
}

static ssize_t faulty_pwrite(int descriptor, const void *data, size_t size, off_t offset) {
    return faulty_pwritev(descriptor, &(struct iovec){(void *)data, size}, 1, offset);
}

static int faulty_ftruncate(int descriptor, off_t size) {
    return judge_file("write", descriptor).error ? -1 : REAL(ftruncate)(descriptor, size);
}

static int faulty_posix_fallocate(int descriptor, off_t offset, off_t size) {
    int error = judge_file("write", descriptor).error;
    return error ? error : REAL(posix_fallocate)(descriptor, offset, size);
}

static int faulty_rename(const char *from, const char *to) {
    return judge_path("write", to).error ? -1 : REAL(rename)(from, to);
}

static int faulty_remove(const char *path) {
    return judge_path("write", path).error ? -1 : REAL(remove)(path);
}

static int faulty_mkdir(const char *path, mode_t mode) {
    return judge_path("write", path).error ? -1 : REAL(mkdir)(path, mode);
}

static int faulty_fsync(int descriptor) {
    return judge_file("sync", descriptor).error ? -1 : REAL(fsync)(descriptor);
}

static int faulty_fdatasync(int descriptor) {
    return judge_file("sync", descriptor).error ? -1 : REAL(fdatasync)(descriptor);
}

/* By labels, since the C library's headers define some of these names themselves. */
#define REPLACE(name, by)                                                                                              \
    extern __typeof__(by) replaced_##name __asm__(#name) __attribute__((alias(#by), visibility("default")))

REPLACE(open, faulty_open);
REPLACE(open64, faulty_open);
REPLACE(opendir, faulty_opendir);
REPLACE(pread, faulty_pread);
REPLACE(pread64, faulty_pread);
REPLACE(pwritev, faulty_pwritev);
REPLACE(pwritev64, faulty_pwritev);
REPLACE(pwrite, faulty_pwrite);
REPLACE(pwrite64, faulty_pwrite);
REPLACE(ftruncate, faulty_ftruncate);
REPLACE(ftruncate64, faulty_ftruncate);
REPLACE(posix_fallocate, faulty_posix_fallocate);
REPLACE(posix_fallocate64, faulty_posix_fallocate);
REPLACE(rename, faulty_rename);
REPLACE(remove, faulty_remove);
REPLACE(mkdir, faulty_mkdir);
REPLACE(fsync, faulty_fsync);
REPLACE(fdatasync, faulty_fdatasync);
