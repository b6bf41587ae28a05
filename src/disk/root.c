#include <errno.h>

#include "disk/internal.h"
#include "runtime/log.h"

#define FULL_BELOW_BYTES (1 * NY_MIB)

/* The part of a path that does not exist stays as it is. */
char *ny_canonical_path(ny_os *os, const char *path) {
    if (os != ny_os_real()) return ny_strdup(path);
    char *whole = realpath(path, NULL);
    if (whole || strcmp(path, ".") == 0 || strcmp(path, "/") == 0) return whole ? whole : ny_strdup(path);
    const char *slash = strrchr(path, '/');
    char *parent = slash ? ny_format("%.*s", (int)NY_MAX(slash - path, 1), path) : ny_strdup(".");
    char *above = ny_canonical_path(os, parent);
    whole = ny_format("%s/%s", strcmp(above, "/") == 0 ? "" : above, slash ? slash + 1 : path);
    free(above);
    free(parent);
    return whole;
}

ny_root *ny_root_create(ny_disk *disk, const char *path) {
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/') length--;
    ny_root *root = NY_NEW(ny_root);
    root->disk = disk;
    root->path = ny_format("%.*s", (int)length, path);
    root->key = ny_canonical_path(disk->os, root->path);
    root->log_path = ny_format("%s/wals", root->path);
    root->tablets_path = ny_format("%s/tablets", root->path);
    root->incoming_path = ny_format("%s/incoming", root->path);
    root->free_bytes = UINT64_MAX;
    return root;
}

void ny_root_free(ny_root *root) {
    ny_file_close(root->generation.file);
    free(root->generation.ranges.items);
    ny_file_close(root->lock);
    free(root->path);
    free(root->key);
    free(root->log_path);
    free(root->tablets_path);
    free(root->incoming_path);
    free(root);
}

size_t ny_root_number(const ny_root *root) {
    return root->number;
}

ny_uuid ny_root_uuid(const ny_root *root) {
    return root->uuid;
}

bool ny_root_takes(const ny_root *root, ny_root_kind kind) {
    return root->takes & kind;
}

bool ny_root_holds(const ny_root *root, ny_root_kind kind) {
    return root->holds & kind;
}

bool ny_root_is_listed(const ny_root *root) {
    return root->is_listed;
}

bool ny_root_is_new(const ny_root *root) {
    return root->is_new;
}

bool ny_root_is_vacant(const ny_root *root) {
    return root->is_vacant;
}

const char *ny_root_path(const ny_root *root) {
    return root->path;
}

const char *ny_root_log_path(const ny_root *root) {
    return root->log_path;
}

const char *ny_root_tablets_path(const ny_root *root) {
    return root->tablets_path;
}

const char *ny_root_incoming_path(const ny_root *root) {
    return root->incoming_path;
}

ny_root_state ny_root_get_state(const ny_root *root) {
    if (root->has_failed) return NY_ROOT_FAILED;
    return root->free_bytes < FULL_BELOW_BYTES ? NY_ROOT_FULL : NY_ROOT_HEALTHY;
}

uint64_t ny_root_free_bytes(const ny_root *root) {
    return root->free_bytes;
}

uint64_t ny_root_measure(ny_root *root) {
    if (root->has_failed) return root->free_bytes;
    ny_status status;
    uint64_t bytes = 0;
    bool is_known = ny_dir_free_bytes(root->disk->os, root->path, &bytes, &status) == NY_OK;
    bytes = is_known ? ny_root_judge_room(root, bytes) : UINT64_MAX;
    root->free_bytes = bytes;
    return bytes;
}

ny_code ny_root_health(const ny_root *root, ny_status *status) {
    if (!root->has_failed) return NY_OK;
    *status = root->failure;
    return NY_IO_ERROR;
}

void ny_root_fail(ny_root *root, const ny_status *cause) {
    ny_disk *disk = root->disk;
    ny_mutex_lock(&disk->mutex);
    if (!root->has_failed) {
        root->failure = *cause;
        root->failure.code = NY_IO_ERROR;
        ny_status_prefix(&root->failure, "the directory %s has failed", root->path);
        root->has_failed = true;
        if (disk->mode == NY_DISK_OPEN || disk->mode == NY_DISK_CREATE)
            ny_log(NY_LOG_ERROR, "%s", root->failure.message);
        if (disk->on_failure) disk->on_failure(disk->failure_context);
    }
    ny_mutex_unlock(&disk->mutex);
}

bool ny_status_blames_disk(const ny_status *error) {
    int number = error->code == NY_IO_ERROR ? error->posix_code : 0;
    return number == EIO || number == ENODEV || number == ENXIO || number == EROFS;
}

bool ny_root_note_error(ny_root *root, const ny_status *error) {
    bool is_fatal = ny_status_blames_disk(error);
    if (is_fatal) ny_root_fail(root, error);
    return is_fatal;
}
