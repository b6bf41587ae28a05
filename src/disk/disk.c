#include "disk/disk.h"

#include <errno.h>

#include "base/envelope.h"
#include "runtime/log.h"

#define IDENTITY_NAME "identity"
#define IDENTITY_MAGIC "NYID"
#define LOCK_NAME "nyala.lock"
enum { IDENTITY_VERSION = 1, IDENTITY_BYTES_MAX = 4096 };

struct ny_disk {
    ny_os *os;
    char *path, *log_path, *tablets_path, *temp_path;
    ny_file *lock;
    ny_uuid uuid;
    bool owns_temp;
};

typedef struct {
    bool identity, lock, log, tablets, temp, strangers;
} inventory;

static ny_code take_inventory(const ny_disk *disk, inventory *found, ny_status *status) {
    *found = (inventory){0};
    ny_names names = {0};
    ny_code code = ny_dir_list(disk->os, disk->path, &names, status);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (strcmp(name, IDENTITY_NAME) == 0) found->identity = true;
        else if (strcmp(name, LOCK_NAME) == 0) found->lock = true;
        else if (strcmp(name, "log") == 0) found->log = true;
        else if (strcmp(name, "tablets") == 0) found->tablets = true;
        else if (strcmp(name, "temp") == 0) found->temp = true;
        else if (strcmp(name, IDENTITY_NAME ".tmp") != 0 && strcmp(name, "lost+found") != 0) found->strangers = true;
    }
    ny_names_free(&names);
    if (code != NY_OK && status->posix_code == ENOTDIR)
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s is not a directory, so it cannot be a database", disk->path);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

/* Looks before anything is written, so that a wrong path harms nothing. The lock file is made first and the identity
 * last, so a directory with the one but not the other is a creation that was cut short. */
static ny_code check_is_ours(const ny_disk *disk, const inventory *found, ny_disk_mode mode, ny_status *status) {
    if (found->identity && (found->lock || (found->log && found->tablets))) return NY_OK;
    bool has_contents = found->identity || found->log || found->tablets || found->temp;
    if (!found->lock && (has_contents || found->strangers))
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "%s is not a Nyala database, and it holds other files; name a new or empty directory",
                       disk->path);
    if (found->lock || mode == NY_DISK_CREATE) return NY_OK;
    return ny_fail(status, NY_NOT_FOUND, "there is no database at %s", disk->path);
}

static ny_code create_directories(ny_os *os, const char *path, ny_status *status) {
    ny_code code = ny_dir_create(os, path, status);
    const char *slash = strrchr(path, '/');
    if (code == NY_NOT_FOUND && slash && slash != path) {
        char *parent = ny_format("%.*s", (int)(slash - path), path);
        code = create_directories(os, parent, status);
        free(parent);
        if (code == NY_OK) code = ny_dir_create(os, path, status);
    }
    if (code != NY_OK) return code;
    char *above = ny_format("%s/..", path);
    code = ny_dir_sync(os, above, status);
    free(above);
    /* A directory that was made for us may lie in one that we cannot read. */
    return code != NY_OK && status->posix_code == EACCES ? NY_OK : code;
}

static ny_code take_lock(ny_disk *disk, bool exists, ny_status *status) {
    char *path = ny_format("%s/" LOCK_NAME, disk->path);
    ny_code code = ny_file_open(disk->os, path, exists ? NY_FILE_UPDATE : NY_FILE_CREATE, &disk->lock, status);
    free(path);
    long holder = 0;
    if (code == NY_OK) code = ny_file_lock(disk->lock, &holder, status);
    if (code != NY_ILLEGAL_STATE) return code;
    return ny_fail(status, NY_ILLEGAL_STATE,
                   "%s is in use by another process (pid %ld); only one can open it at a time", disk->path, holder);
}

static ny_code check_has_no_data(const ny_disk *disk, const char *path, ny_status *status) {
    ny_names names = {0};
    ny_code code = ny_dir_list(disk->os, path, &names, status);
    if (names.count > 0)
        code =
            ny_fail(status, NY_CORRUPTION, "%s/" IDENTITY_NAME " is missing, though %s holds data", disk->path, path);
    ny_names_free(&names);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

static ny_code create_database(ny_disk *disk, ny_disk_mode mode, ny_status *status) {
    ny_os *os = disk->os;
    ny_code code = check_has_no_data(disk, disk->log_path, status);
    if (code == NY_OK) code = check_has_no_data(disk, disk->tablets_path, status);
    if (code != NY_OK) return code;
    if (mode != NY_DISK_CREATE) return ny_fail(status, NY_NOT_FOUND, "there is no database at %s", disk->path);

    ny_os_random_bytes(os, disk->uuid.bytes, sizeof disk->uuid.bytes);
    ny_buffer identity = {0};
    ny_envelope_begin(&identity, IDENTITY_MAGIC, IDENTITY_VERSION);
    ny_put_bytes(&identity, disk->uuid.bytes, sizeof disk->uuid.bytes);
    ny_envelope_end(&identity);
    bool in_doubt = false;
    code = ny_dir_sync(os, disk->path, status);
    if (code == NY_OK) code = ny_dir_create(os, disk->log_path, status);
    if (code == NY_OK) code = ny_dir_create(os, disk->tablets_path, status);
    if (code == NY_OK) code = ny_dir_sync(os, disk->path, status);
    if (code == NY_OK)
        code = ny_dir_replace_file(os, disk->path, IDENTITY_NAME, ny_buffer_slice(&identity), &in_doubt, status);
    ny_buffer_free(&identity);
    return code;
}

static ny_code read_identity(ny_disk *disk, ny_status *status) {
    char *path = ny_format("%s/" IDENTITY_NAME, disk->path);
    ny_buffer contents = {0};
    ny_code code = ny_path_read_all(disk->os, path, IDENTITY_BYTES_MAX, &contents, status);
    if (code == NY_OK) {
        uint32_t version = 0;
        ny_slice body = {0};
        code = ny_envelope_open(ny_buffer_slice(&contents), IDENTITY_MAGIC, IDENTITY_VERSION, &version, &body, status);
        if (code == NY_OK && body.size != sizeof disk->uuid) code = ny_fail(status, NY_CORRUPTION, "damaged: no UUID");
        if (code == NY_OK) memcpy(disk->uuid.bytes, body.data, sizeof disk->uuid);
        else ny_status_prefix(status, "%s", path);
    }
    ny_buffer_free(&contents);
    free(path);
    return code;
}

static ny_code load_database(ny_disk *disk, const inventory *found, ny_status *status) {
    ny_code code = read_identity(disk, status);
    if (code != NY_OK) return code;
    if (!found->log || !found->tablets)
        return ny_fail(status, NY_CORRUPTION, "%s is missing", found->log ? disk->tablets_path : disk->log_path);
    /* The temp directory is made after the identity is durable. Without it, the creator may have died just before. */
    return found->temp ? NY_OK : ny_dir_sync(disk->os, disk->path, status);
}

static ny_code empty_temp(const ny_disk *disk, ny_status *status) {
    ny_names names = {0};
    ny_code code = ny_dir_list(disk->os, disk->temp_path, &names, status);
    bool is_empty = names.count == 0;
    ny_names_free(&names);
    if (code == NY_OK && is_empty) return NY_OK;
    /* Removing works only on a symbolic link here. Its target may hold someone else's files, so only the link goes. */
    if (code == NY_OK && ny_path_remove(disk->os, disk->temp_path, status) != NY_OK)
        return status->posix_code == ENOTEMPTY ? ny_dir_clear(disk->os, disk->temp_path, status) : status->code;
    return ny_dir_create(disk->os, disk->temp_path, status);
}

/* Queries can do without it, so a failure is not the caller's concern. */
static void reset_temp(const ny_disk *disk) {
    ny_status status;
    if (empty_temp(disk, &status) != NY_OK) ny_log(NY_LOG_WARNING, "%s", status.message);
}

static ny_code open_directory(ny_disk *disk, ny_disk_mode mode, ny_status *status) {
    inventory found;
    ny_code code = take_inventory(disk, &found, status);
    if (code == NY_OK) code = check_is_ours(disk, &found, mode, status);
    if (code == NY_OK && !found.identity && mode == NY_DISK_CREATE)
        code = create_directories(disk->os, disk->path, status);
    if (code == NY_OK) code = take_lock(disk, found.lock, status);
    /* Another process may have finished a database before we had the lock. */
    if (code == NY_OK && !found.identity) code = take_inventory(disk, &found, status);
    if (code != NY_OK) return code;
    return found.identity ? load_database(disk, &found, status) : create_database(disk, mode, status);
}

ny_code ny_disk_open(ny_os *os, const char *path, ny_disk_mode mode, ny_disk **out, ny_status *status) {
    *out = NULL;
    size_t length = strlen(path);
    if (length == 0) return ny_fail(status, NY_INVALID_ARGUMENT, "the name of the database directory is empty");
    while (length > 1 && path[length - 1] == '/') length--;
    ny_disk *disk = NY_NEW(ny_disk);
    disk->os = os;
    disk->path = ny_format("%.*s", (int)length, path);
    disk->log_path = ny_format("%s/log", disk->path);
    disk->tablets_path = ny_format("%s/tablets", disk->path);
    disk->temp_path = ny_format("%s/temp", disk->path);
    ny_code code = open_directory(disk, mode, status);
    if (code != NY_OK) {
        ny_disk_close(disk);
        return code;
    }
    disk->owns_temp = mode != NY_DISK_INSPECT;
    if (disk->owns_temp) reset_temp(disk);
    *out = disk;
    return NY_OK;
}

void ny_disk_close(ny_disk *disk) {
    if (!disk) return;
    if (disk->owns_temp) reset_temp(disk);
    ny_file_close(disk->lock);
    free(disk->path);
    free(disk->log_path);
    free(disk->tablets_path);
    free(disk->temp_path);
    free(disk);
}

ny_uuid ny_disk_uuid(const ny_disk *disk) {
    return disk->uuid;
}

const char *ny_disk_path(const ny_disk *disk) {
    return disk->path;
}

const char *ny_disk_log_path(const ny_disk *disk) {
    return disk->log_path;
}

const char *ny_disk_tablets_path(const ny_disk *disk) {
    return disk->tablets_path;
}

const char *ny_disk_temp_path(const ny_disk *disk) {
    return disk->temp_path;
}
