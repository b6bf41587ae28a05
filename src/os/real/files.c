#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "os/real/real.h"

enum { BLOCK_BYTES = 4096, PIECE_BYTES = 1 << 20 }; /* For direct reads and writes. */

static int error_of(long result) {
    return result < 0 ? errno : 0;
}

static int open_file(ny_os *os, const char *path, ny_file_mode mode, ny_file *file) {
    (void)os;
    int flags = mode == NY_FILE_READ ? O_RDONLY : mode == NY_FILE_UPDATE ? O_RDWR : O_RDWR | O_CREAT | O_TRUNC;
    /* O_NONBLOCK does nothing to a file, but keeps a stray pipe from hanging us. */
    file->descriptor = (int)TEMP_FAILURE_RETRY(open(path, flags | O_CLOEXEC | O_NONBLOCK, 0666));
    return error_of(file->descriptor);
}

static void close_file(ny_file *file) {
    (void)close(file->descriptor); /* Whatever matters was synced, and any error reported then. */
}

static int measure_file(ny_file *file, uint64_t *size_bytes) {
    /* Not fstat: once a file's times are looked at, the next write must change them, which slows its sync. */
    off_t end = lseek(file->descriptor, 0, SEEK_END);
    if (end < 0) return errno;
    *size_bytes = (uint64_t)end;
    return 0;
}

static void set_direct(ny_file *file, bool is_direct) {
    file->is_direct = fcntl(file->descriptor, F_SETFL, is_direct ? O_DIRECT : 0) == 0 && is_direct;
}

static void bypass_cache(ny_file *file) {
    set_direct(file, true);
}

static void evict(ny_file *file, uint64_t offset, uint64_t size) {
    (void)posix_fadvise(file->descriptor, (off_t)offset, (off_t)size, POSIX_FADV_DONTNEED);
}

/* The disk is read in whole blocks, into aligned memory. */
static int read_direct(ny_file *file, uint64_t offset, uint8_t *bytes, size_t size, size_t *found) {
    size_t room = NY_MIN(size / BLOCK_BYTES * BLOCK_BYTES + (size_t)2 * BLOCK_BYTES, (size_t)PIECE_BYTES);
    uint8_t *memory = ny_alloc(room + BLOCK_BYTES), *blocks = memory + -(uintptr_t)memory % BLOCK_BYTES;
    int error = 0;
    while (*found < size) {
        size_t skipped = (offset + *found) % BLOCK_BYTES;
        long count = TEMP_FAILURE_RETRY(pread(file->descriptor, blocks, room, (off_t)(offset + *found - skipped)));
        error = error_of(count);
        if (count <= (long)skipped) break;
        size_t taken = NY_MIN((size_t)count - skipped, size - *found);
        memcpy(bytes + *found, blocks + skipped, taken);
        *found += taken;
    }
    free(memory);
    return error;
}

static int read_file(ny_file *file, uint64_t offset, uint8_t *bytes, size_t size, size_t *found) {
    if (file->is_direct) {
        int error = read_direct(file, offset, bytes, size, found);
        if (error != EINVAL) return error;
        set_direct(file, false); /* This file system wants another alignment. */
    }
    while (*found < size) {
        long count =
            TEMP_FAILURE_RETRY(pread(file->descriptor, bytes + *found, size - *found, (off_t)(offset + *found)));
        if (count <= 0) return error_of(count);
        *found += (size_t)count;
    }
    return 0;
}

static int write_parts(ny_file *file, uint64_t offset, const ny_slice *parts, size_t part_count) {
    size_t done = 0; /* Bytes written, counted from the start of parts[0]. */
    for (;;) {
        for (; part_count > 0 && done >= parts->size; part_count--) done -= parts++->size;
        if (part_count == 0) return 0;
        struct iovec vectors[256];
        size_t count = NY_MIN(part_count, NY_COUNT(vectors));
        vectors[0] = (struct iovec){(void *)(parts->data + done), parts->size - done};
        for (size_t i = 1; i < count; i++) vectors[i] = (struct iovec){(void *)parts[i].data, parts[i].size};
        long written = TEMP_FAILURE_RETRY(pwritev(file->descriptor, vectors, (int)count, (off_t)offset));
        if (written <= 0) return written < 0 ? errno : EIO;
        offset += (uint64_t)written;
        done += (size_t)written;
    }
}

/* The disk is written from aligned memory. */
static int write_direct(ny_file *file, uint64_t offset, const ny_slice *parts, size_t part_count) {
    size_t size = 0;
    for (size_t i = 0; i < part_count; i++) size += parts[i].size;
    uint8_t *memory = ny_alloc(size + BLOCK_BYTES), *blocks = memory + -(uintptr_t)memory % BLOCK_BYTES;
    for (size_t i = 0, at = 0; i < part_count; at += parts[i++].size)
        if (parts[i].size) memcpy(blocks + at, parts[i].data, parts[i].size);
    int error = write_parts(file, offset, &(ny_slice){blocks, size}, 1);
    free(memory);
    return error;
}

static int write_file(ny_file *file, uint64_t offset, const ny_slice *parts, size_t part_count) {
    if (file->is_direct) {
        int error = write_direct(file, offset, parts, part_count);
        if (error != EINVAL) return error;
        set_direct(file, false); /* This file system wants another alignment. */
    }
    return write_parts(file, offset, parts, part_count);
}

static int resize_file(ny_file *file, uint64_t size_bytes) {
    uint64_t before = 0;
    int error = measure_file(file, &before);
    if (error) return error;
    if (size_bytes <= before) return error_of(TEMP_FAILURE_RETRY(ftruncate(file->descriptor, (off_t)size_bytes)));
    do error = posix_fallocate(file->descriptor, (off_t)before, (off_t)(size_bytes - before));
    while (error == EINTR);
    /* A failed allocation keeps what it got, which is all the space there was. */
    if (error && ftruncate(file->descriptor, (off_t)before) != 0) return errno;
    return error;
}

static int sync_file(ny_file *file) {
    return error_of(TEMP_FAILURE_RETRY(fdatasync(file->descriptor)));
}

/* The length of the locked range is the holder's process id, so it needs no disk space and cannot go stale. */
static int lock_file(ny_file *file, long *holder) {
    for (;;) {
        struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = getpid()};
        if (fcntl(file->descriptor, F_OFD_SETLK, &lock) == 0) return 0;
        if ((errno != EAGAIN && errno != EACCES) || fcntl(file->descriptor, F_OFD_GETLK, &lock) != 0) return errno;
        if (lock.l_type == F_UNLCK) continue; /* It let go just now. */
        *holder = lock.l_len;
        return EAGAIN;
    }
}

static int rename_path(ny_os *os, const char *from, const char *to) {
    (void)os;
    return error_of(rename(from, to));
}

static int remove_path(ny_os *os, const char *path) {
    (void)os;
    return error_of(remove(path));
}

static int create_directory(ny_os *os, const char *path) {
    (void)os;
    int error = error_of(mkdir(path, 0777));
    struct stat found;
    return error && stat(path, &found) == 0 && S_ISDIR(found.st_mode) ? 0 : error;
}

static int list_directory(ny_os *os, const char *path, ny_names *names) {
    (void)os;
    DIR *directory = opendir(path);
    if (!directory) return errno;
    struct dirent *entry = NULL;
    for (errno = 0; (entry = readdir(directory)) != NULL; errno = 0)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            NY_PUSH(*names, ny_strdup(entry->d_name));
    int error = errno;
    (void)closedir(directory);
    return error;
}

static int sync_directory(ny_os *os, const char *path) {
    (void)os;
    int descriptor = (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (descriptor < 0) return errno;
    int error = error_of(TEMP_FAILURE_RETRY(fsync(descriptor)));
    (void)close(descriptor);
    return error;
}

static int measure_free_space(ny_os *os, const char *path, uint64_t *free_bytes) {
    (void)os;
    struct statvfs volume;
    if (statvfs(path, &volume) != 0) return errno;
    *free_bytes = (uint64_t)volume.f_bavail * volume.f_frsize;
    return 0;
}

static int measure_volume(ny_os *os, const char *path, uint64_t *size_bytes) {
    (void)os;
    struct statvfs volume;
    if (statvfs(path, &volume) != 0) return errno;
    *size_bytes = (uint64_t)volume.f_blocks * volume.f_frsize;
    return 0;
}

const ny_file_methods ny_real_files = {
    .open = open_file,
    .close = close_file,
    .size = measure_file,
    .read = read_file,
    .write = write_file,
    .resize = resize_file,
    .sync = sync_file,
    .lock = lock_file,
    .rename = rename_path,
    .remove = remove_path,
    .create_directory = create_directory,
    .list_directory = list_directory,
    .sync_directory = sync_directory,
    .free_bytes = measure_free_space,
    .volume_bytes = measure_volume,
    .bypass_cache = bypass_cache,
    .evict = evict,
};
