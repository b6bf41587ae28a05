#include <errno.h>
#include <inttypes.h>

#include "os/backend.h"
#include "os/device.h"
#include "os/eviction.h"

static void describe(int error, const char *verb, const char *path, ny_status *status) {
    char text[128];
    const char *reason = strerror_r(error, text, sizeof text);
    ny_code code = error == ENOENT ? NY_NOT_FOUND : NY_IO_ERROR;
    bool full = error == ENOSPC || error == EDQUOT || error == EFBIG; /* A limit is as harmless as a full disk. */
    if (full) ny_status_set(status, code, "cannot %s %s: the disk is full (%s)", verb, path, reason);
    else ny_status_set(status, code, "cannot %s %s: %s", verb, path, reason);
    status->posix_code = full ? ENOSPC : error;
}

static ny_code outcome(int error, const char *verb, const char *path, ny_status *status) {
    if (error == 0) return NY_OK;
    describe(error, verb, path, status);
    return error == ENOENT ? NY_NOT_FOUND : NY_IO_ERROR;
}

ny_code ny_file_open(ny_os *os, const char *path, ny_file_mode mode, ny_file **out, ny_status *status) {
    *out = NULL;
    ny_file file = {.os = os};
    int error = os->files->open(os, path, mode, &file);
    if (error) return outcome(error, mode == NY_FILE_CREATE ? "create" : "open", path, status);
    file.path = ny_strdup(path);
    *out = ny_memdup(&file, sizeof file);
    return NY_OK;
}

ny_code ny_file_open_uncached(ny_os *os, const char *path, ny_file **out, ny_status *status) {
    ny_code code = ny_file_open(os, path, NY_FILE_READ, out, status);
    if (*out && os->files->bypass_cache) os->files->bypass_cache(*out);
    return code;
}

ny_file *ny_file_open_direct(ny_os *os, const char *path) {
    ny_file *file = NULL;
    ny_status ignored;
    if (!os->files->bypass_cache || ny_file_open(os, path, NY_FILE_UPDATE, &file, &ignored) != NY_OK) return NULL;
    os->files->bypass_cache(file);
    if (file->is_direct) return file;
    ny_file_close(file);
    return NULL;
}

void ny_file_evict(ny_file *file, uint64_t offset, uint64_t size) {
    if (file->os->files->evict) file->os->files->evict(file, offset, size);
}

void ny_file_close(ny_file *file) {
    if (!file) return;
    file->os->files->close(file);
    free(file->path);
    free(file);
}

ny_code ny_file_size(ny_file *file, uint64_t *size_bytes, ny_status *status) {
    *size_bytes = 0;
    return outcome(file->os->files->size(file, size_bytes), "measure", file->path, status);
}

ny_code ny_file_read(ny_file *file, uint64_t offset, void *bytes, size_t size, ny_status *status) {
    size_t found = 0;
    bool reachable = size <= INT64_MAX && offset <= INT64_MAX - size;
    int error = reachable ? file->os->files->read(file, offset, bytes, size, &found) : 0;
    if (error || found == size) return outcome(error, "read", file->path, status);
    return ny_fail(status, NY_CORRUPTION, "%s is damaged: it is cut short before the %zu bytes at offset %" PRIu64,
                   file->path, size, offset);
}

ny_code ny_file_write(ny_file *file, uint64_t offset, ny_slice bytes, ny_status *status) {
    return ny_file_write_parts(file, offset, &bytes, 1, status);
}

ny_code ny_file_write_parts(ny_file *file, uint64_t offset, const ny_slice *parts, size_t part_count,
                            ny_status *status) {
    return outcome(file->os->files->write(file, offset, parts, part_count), "write", file->path, status);
}

ny_code ny_file_resize(ny_file *file, uint64_t size_bytes, ny_status *status) {
    return outcome(file->os->files->resize(file, size_bytes), "resize", file->path, status);
}

ny_code ny_file_sync(ny_file *file, ny_status *status) {
    return outcome(file->os->files->sync(file), "sync", file->path, status);
}

ny_code ny_file_lock(ny_file *file, long *holder, ny_status *status) {
    *holder = 0;
    int error = file->os->files->lock(file, holder);
    if (error == EAGAIN) return ny_fail(status, NY_ILLEGAL_STATE, "%s is held by process %ld", file->path, *holder);
    return outcome(error, "lock", file->path, status);
}

ny_code ny_path_rename(ny_os *os, const char *from, const char *to, ny_status *status) {
    return outcome(os->files->rename(os, from, to), "rename", from, status);
}

ny_code ny_path_remove(ny_os *os, const char *path, ny_status *status) {
    return outcome(os->files->remove(os, path), "remove", path, status);
}

ny_code ny_path_read_all(ny_os *os, const char *path, size_t size_max, ny_buffer *contents, ny_status *status) {
    ny_file *file = NULL;
    uint64_t size = 0;
    ny_code code = ny_file_open(os, path, NY_FILE_READ, &file, status);
    if (!file) return code;
    code = ny_file_size(file, &size, status);
    if (code == NY_OK && size > size_max)
        code = ny_fail(status, NY_CORRUPTION, "%s is damaged: %" PRIu64 " bytes, where at most %zu belong", path, size,
                       size_max);
    if (code == NY_OK) code = ny_file_read(file, 0, ny_buffer_reserve(contents, size), size, status);
    if (code == NY_OK) contents->size += size;
    ny_file_close(file);
    return code;
}

void ny_names_free(ny_names *names) {
    for (size_t i = 0; i < names->count; i++) free(names->items[i]);
    free(names->items);
    *names = (ny_names){0};
}

ny_code ny_dir_create(ny_os *os, const char *path, ny_status *status) {
    return outcome(os->files->create_directory(os, path), "create the directory", path, status);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

ny_code ny_dir_list(ny_os *os, const char *path, ny_names *sorted, ny_status *status) {
    int error = os->files->list_directory(os, path, sorted);
    if (sorted->count > 1) qsort(sorted->items, sorted->count, sizeof(char *), compare_names);
    return outcome(error, "list", path, status);
}

ny_code ny_dir_clear(ny_os *os, const char *path, ny_status *status) {
    ny_names names = {0};
    ny_code code = ny_dir_list(os, path, &names, status);
    for (size_t i = 0; code == NY_OK && i < names.count; i++) {
        char *child = ny_format("%s/%s", path, names.items[i]);
        code = ny_path_remove(os, child, status);
        if (code != NY_OK && status->posix_code == ENOTEMPTY) {
            code = ny_dir_clear(os, child, status);
            if (code == NY_OK) code = ny_path_remove(os, child, status);
        }
        free(child);
    }
    ny_names_free(&names);
    return code;
}

ny_code ny_dir_sync(ny_os *os, const char *path, ny_status *status) {
    return outcome(os->files->sync_directory(os, path), "sync the directory", path, status);
}

ny_code ny_dir_volume_bytes(ny_os *os, const char *path, uint64_t *size_bytes, ny_status *status) {
    *size_bytes = 0;
    return outcome(os->files->volume_bytes(os, path, size_bytes), "measure the volume of", path, status);
}

ny_code ny_dir_free_bytes(ny_os *os, const char *path, uint64_t *free_bytes, ny_status *status) {
    *free_bytes = 0;
    return outcome(os->files->free_bytes(os, path, free_bytes), "measure the free space of", path, status);
}

ny_code ny_dir_replace_file(ny_os *os, const char *directory, const char *name, ny_slice contents, bool *in_doubt,
                            ny_status *status) {
    *in_doubt = false;
    char *path = ny_format("%s/%s", directory, name), *draft = ny_format("%s.tmp", path);
    ny_file *file = NULL;
    ny_code code = ny_file_open(os, draft, NY_FILE_CREATE, &file, status);
    if (code == NY_OK) code = ny_file_write(file, 0, contents, status);
    if (code == NY_OK && !NY_PLANTED("replace_file_skips_sync")) code = ny_file_sync(file, status);
    ny_file_close(file);
    if (code == NY_OK) {
        code = ny_path_rename(os, draft, path, status);
        *in_doubt = code == NY_OK || status->posix_code != ENOSPC;
    }
    if (code == NY_OK) code = ny_dir_sync(os, directory, status);
    if (code == NY_OK) *in_doubt = false;
    else if (!*in_doubt) (void)os->files->remove(os, draft);
    free(draft);
    free(path);
    return code;
}
