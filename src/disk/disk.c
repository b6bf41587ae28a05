/* Opens the roots. All are looked at before anything is written, so that a wrong path harms nothing. */
#include <errno.h>

#include "disk/internal.h"
#include "runtime/log.h"

static ny_root *metadata_of(const ny_disk *disk) {
    return disk->roots.items[0];
}

static ny_code report_no_database(const ny_disk *disk, ny_status *status) {
    return ny_fail(status, NY_NOT_FOUND, "there is no database at %s", ny_disk_path(disk));
}

static ny_code format_metadata(ny_disk *disk, ny_status *status) {
    ny_root *root = metadata_of(disk);
    ny_code code = ny_root_check_is_unused(root, status);
    if (code != NY_OK) return code;
    if (disk->mode != NY_DISK_CREATE) return report_no_database(disk, status);
    disk->is_new = true;
    ny_os_random_bytes(disk->os, root->uuid.bytes, sizeof root->uuid);
    code = ny_root_make_folders(root, NY_ROOT_KINDS, status);
    return code == NY_OK ? ny_root_write_instance(root, NY_ROOT_KINDS, status) : code;
}

static ny_code load_metadata(ny_disk *disk, ny_status *status) {
    ny_root *root = metadata_of(disk);
    if (root->found.problem.code != NY_OK) {
        *status = root->found.problem;
        return status->code;
    }
    root->uuid = root->found.uuid;
    ny_code code = ny_root_check_folders(root, status);
    /* The temp directory is made after the instance is durable. Without it, the creator may have died just before. */
    if (code == NY_OK && !root->found.has_temp) code = ny_dir_sync(disk->os, root->path, status);
    return code == NY_OK ? ny_known_load(disk, status) : code;
}

static ny_code open_metadata(ny_disk *disk, ny_status *status) {
    ny_root *root = metadata_of(disk);
    bool had_instance = root->found.has_instance;
    root->holds = NY_ROOT_KINDS;
    if (!had_instance && !root->found.has_lock && disk->mode != NY_DISK_CREATE) return report_no_database(disk, status);
    ny_code code = !had_instance && disk->mode == NY_DISK_CREATE ? ny_root_make_directory(root, true, status) : NY_OK;
    if (code == NY_OK) code = ny_root_lock(root, status);
    if (code != NY_OK) return code;
    if (!had_instance) ny_root_survey(root); /* Another process may have finished a database before we had the lock. */
    bool is_blank = !root->found.has_instance && root->found.problem.code == NY_OK;
    return is_blank ? format_metadata(disk, status) : load_metadata(disk, status);
}

/* Its log counts only once ny_disk_record has seen it. */
static ny_code extend(ny_root *root, ny_status *status) {
    unsigned lacking = root->takes & ~root->holds;
    if (lacking == 0) return NY_OK;
    ny_code code = ny_root_make_folders(root, lacking, status);
    if (code == NY_OK) code = ny_root_write_instance(root, root->holds | (lacking & NY_ROOT_DATA), status);
    if (code == NY_OK) root->holds |= lacking;
    root->is_new = code == NY_OK;
    return code;
}

static ny_code format_root(ny_root *root, ny_status *status) {
    ny_code code = ny_root_make_directory(root, root->disk->is_new, status);
    if (code == NY_OK) code = ny_root_lock(root, status);
    if (code != NY_OK) return code;
    ny_root_survey(root);
    if (root->found.has_instance)
        return ny_fail(status, NY_ILLEGAL_STATE, "%s has just been formatted by another process", root->path);
    code = ny_root_check_is_unused(root, status);
    if (code == NY_OK) ny_os_random_bytes(root->disk->os, root->uuid.bytes, sizeof root->uuid);
    return code;
}

static ny_code open_root(ny_root *root, ny_status *status) {
    if (root->has_failed) return NY_OK;
    const ny_disk *disk = root->disk;
    ny_code code = root->found.has_instance ? ny_root_lock(root, status) : format_root(root, status);
    if (code == NY_OK) code = ny_root_check_folders(root, status);
    if (code == NY_OK && ny_disk_may_format(disk)) code = extend(root, status);
    if (code == NY_OK || code == NY_ILLEGAL_STATE || disk->is_new) return code;
    ny_root_fail(root, status);
    return NY_OK;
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

ny_code ny_disk_open_layout(ny_os *os, const ny_disk_layout *layout, ny_disk_mode mode, ny_disk **out,
                            ny_status *status) {
    *out = NULL;
    ny_disk *disk = NY_NEW(ny_disk);
    disk->os = os;
    disk->mode = mode;
    ny_mutex_init(&disk->mutex);
    ny_code code = ny_layout_find_metadata(disk, layout, status);
    if (code == NY_OK) code = open_metadata(disk, status);
    if (code == NY_OK) code = ny_layout_resolve(disk, layout, status);
    if (code == NY_OK) code = ny_generations_check(disk, status);
    for (size_t i = 1; code == NY_OK && i < disk->roots.count; i++) code = open_root(disk->roots.items[i], status);
    if (code != NY_OK) {
        ny_disk_close(disk);
        return code;
    }
    disk->temp_path = ny_format("%s/temp", ny_disk_path(disk));
    disk->owns_temp = mode != NY_DISK_INSPECT;
    if (disk->owns_temp) reset_temp(disk);
    *out = disk;
    return NY_OK;
}

ny_code ny_disk_open(ny_os *os, const char *directory, ny_disk_mode mode, ny_disk **out, ny_status *status) {
    return ny_disk_open_layout(os, &(ny_disk_layout){.directory = directory}, mode, out, status);
}

void ny_disk_close(ny_disk *disk) {
    if (!disk) return;
    if (disk->is_recorded) ny_generations_advance(disk); /* For copies that were taken while it was open. */
    if (disk->owns_temp) reset_temp(disk);
    for (size_t i = disk->roots.count; i-- > 0;) ny_root_free(disk->roots.items[i]);
    free((void *)disk->roots.items);
    ny_known_free(&disk->known);
    ny_mutex_destroy(&disk->mutex);
    free(disk->temp_path);
    free(disk);
}

bool ny_disk_log_may_be_new(const ny_root *root) {
    if (NY_PLANTED("empty_log_trusted")) return true;
    return root->number == 0 ? root->disk->known.count == 0 : !(root->found.holds & NY_ROOT_WAL);
}

static ny_code record_root(ny_root *root, ny_status *status) {
    ny_os *os = root->disk->os;
    bool has_new_log = ny_root_holds(root, NY_ROOT_WAL) && ny_disk_log_may_be_new(root);
    ny_code code = has_new_log ? ny_dir_sync(os, root->log_path, status) : NY_OK;
    if (code != NY_OK || root->number == 0) return code;
    /* A process that was killed may have left the instance file unsynced. */
    return has_new_log ? ny_root_write_instance(root, root->holds, status) : ny_dir_sync(os, root->path, status);
}

void ny_disk_record(ny_disk *disk) {
    if (!disk->is_spread || disk->mode == NY_DISK_INSPECT) return;
    ny_status status;
    for (size_t i = 0; i < disk->roots.count; i++) {
        ny_root *root = disk->roots.items[i];
        if (!root->has_failed && record_root(root, &status) != NY_OK) ny_root_fail(root, &status);
    }
    ny_generations_advance(disk);
    disk->is_recorded = true;
    if (!ny_disk_may_format(disk)) return;
    bool is_stored = ny_root_health(metadata_of(disk), &status) == NY_OK && ny_known_store(disk, &status) == NY_OK;
    if (!is_stored) ny_log(NY_LOG_WARNING, "the list of directories stays as it is: %s", status.message);
    for (size_t i = 1; i < disk->roots.count; i++) {
        ny_root *root = disk->roots.items[i];
        if (is_stored) root->is_known |= !root->has_failed;
        else if (!root->is_known) ny_root_fail(root, &status);
    }
}

ny_code ny_disk_retire(ny_disk *disk, ny_root *root, ny_status *status) {
    if (root->number == 0) return NY_OK;
    unsigned kept = root->has_failed ? 0 : root->takes;
    root->holds = kept;
    root->is_retired = kept == 0;
    ny_code code = ny_known_store(disk, status);
    return code == NY_OK && !root->has_failed ? ny_root_strip(root, kept, status) : code;
}

void ny_disk_watch(ny_disk *disk, void (*on_failure)(void *context), void *context) {
    ny_mutex_lock(&disk->mutex);
    disk->on_failure = on_failure;
    disk->failure_context = context;
    ny_mutex_unlock(&disk->mutex);
}

size_t ny_disk_root_count(const ny_disk *disk) {
    return disk->roots.count;
}

ny_root *ny_disk_root(const ny_disk *disk, size_t number) {
    return disk->roots.items[number];
}

ny_root *ny_disk_find_root(const ny_disk *disk, ny_uuid uuid) {
    for (size_t i = 0; i < disk->roots.count; i++)
        if (ny_uuid_equal(disk->roots.items[i]->uuid, uuid)) return disk->roots.items[i];
    return NULL;
}

bool ny_disk_is_spread(const ny_disk *disk) {
    return disk->is_spread;
}

ny_uuid ny_disk_uuid(const ny_disk *disk) {
    return metadata_of(disk)->uuid;
}

const char *ny_disk_path(const ny_disk *disk) {
    return metadata_of(disk)->path;
}

const char *ny_disk_log_path(const ny_disk *disk) {
    return metadata_of(disk)->log_path;
}

const char *ny_disk_tablets_path(const ny_disk *disk) {
    return metadata_of(disk)->tablets_path;
}

const char *ny_disk_temp_path(const ny_disk *disk) {
    return disk->temp_path;
}
