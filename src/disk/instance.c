/* What makes a directory a root: its lock, its instance file and its folders. See docs/formats/roots.md. */
#include <errno.h>

#include "base/envelope.h"
#include "disk/internal.h"

#define INSTANCE_NAME "instance"
#define INSTANCE_MAGIC "NYIN"
#define LEGACY_NAME "identity"
#define LEGACY_MAGIC "NYID"
#define KUDU_MAGIC "kuducntr"
#define LOCK_NAME "nyala.lock"
enum { INSTANCE_VERSION = 1, INSTANCE_BYTES_MAX = 4096 };

static void take_name(ny_survey *found, const char *name) {
    bool is_legacy_log = strcmp(name, "log") == 0 && (found->is_legacy || !found->has_instance); /* Names are sorted. */
    if (strcmp(name, INSTANCE_NAME) == 0) found->has_instance = true;
    else if (strcmp(name, LEGACY_NAME) == 0) found->has_instance = found->is_legacy = true;
    else if (strcmp(name, LOCK_NAME) == 0) found->has_lock = true;
    else if (strcmp(name, "wals") == 0 || is_legacy_log) found->has_log = true;
    else if (strcmp(name, "tablets") == 0) found->has_tablets = true;
    else if (strcmp(name, "temp") == 0) found->has_temp = true;
    else if (strcmp(name, INSTANCE_NAME ".tmp") != 0 && strcmp(name, "lost+found") != 0) found->has_strangers = true;
}

static ny_uuid read_uuid(ny_reader *reader) {
    ny_uuid uuid = {0};
    ny_slice bytes = ny_read_bytes(reader, sizeof uuid);
    if (bytes.size > 0) memcpy(uuid.bytes, bytes.data, sizeof uuid);
    return uuid;
}

static ny_code decode_instance(ny_slice file, ny_survey *found, ny_status *status) {
    uint32_t version = 0;
    ny_reader reader = {0};
    const char *magic = found->is_legacy ? LEGACY_MAGIC : INSTANCE_MAGIC;
    ny_code code = ny_envelope_open(file, magic, INSTANCE_VERSION, &version, &reader.rest, status);
    if (code != NY_OK) return code;
    found->uuid = read_uuid(&reader);
    found->server = found->is_legacy ? found->uuid : read_uuid(&reader);
    found->holds = found->is_legacy ? NY_ROOT_KINDS : ny_read_u8(&reader);
    if (reader.failed || reader.rest.size != 0 || found->holds > NY_ROOT_KINDS ||
        ny_uuid_equal(found->uuid, (ny_uuid){0}))
        return ny_fail(status, NY_CORRUPTION, "damaged: a field is out of range");
    return NY_OK;
}

static void read_instance(const ny_root *root, ny_survey *found) {
    char *path = ny_format("%s/%s", root->path, found->is_legacy ? LEGACY_NAME : INSTANCE_NAME);
    ny_buffer file = {0};
    ny_status status;
    ny_code code = ny_path_read_all(root->disk->os, path, INSTANCE_BYTES_MAX, &file, &status);
    if (code == NY_OK && file.size >= strlen(KUDU_MAGIC) && memcmp(file.data, KUDU_MAGIC, strlen(KUDU_MAGIC)) == 0)
        code = ny_fail(&status, NY_INVALID_ARGUMENT,
                       "%s holds Kudu's files, which Nyala does not read; name a new directory, and bring the tables "
                       "over with 'kudu table copy'",
                       root->path);
    if (code == NY_OK && (code = decode_instance(ny_buffer_slice(&file), found, &status)) != NY_OK) {
        ny_status_prefix(&status, "%s", path);
        /* Somebody else's file of that name. */
        if (!found->has_lock && !(found->has_log && found->has_tablets)) {
            *found = (ny_survey){.has_strangers = true};
            code = NY_OK;
        }
    }
    if (code != NY_OK) found->problem = status;
    ny_buffer_free(&file);
    free(path);
}

/* Returns whether its log has the name that earlier versions gave it. */
static bool survey(const ny_root *root, ny_survey *found) {
    *found = (ny_survey){0};
    ny_names names = {0};
    ny_status status;
    ny_code code = ny_dir_list(root->disk->os, root->path, &names, &status);
    bool has_legacy_log = false;
    for (size_t i = 0; i < names.count; i++) {
        take_name(found, names.items[i]);
        has_legacy_log |= strcmp(names.items[i], "log") == 0;
    }
    ny_names_free(&names);
    if (code != NY_OK && status.posix_code == ENOTDIR)
        ny_status_set(&found->problem, NY_INVALID_ARGUMENT, "%s is not a directory, so it cannot be a database",
                      root->path);
    else if (code != NY_OK && code != NY_NOT_FOUND) found->problem = status;
    else if (found->has_instance) read_instance(root, found);
    return found->is_legacy || (has_legacy_log && !found->has_instance);
}

void ny_root_survey(ny_root *root) {
    free(root->log_path);
    root->log_path = ny_format("%s/%s", root->path, survey(root, &root->found) ? "log" : "wals");
}

/* The lock file is made first and the instance file last, so a directory with the one but not the other is a creation
 * that was cut short. */
bool ny_survey_is_foreign(const ny_survey *found) {
    return !found->has_instance && !found->has_lock &&
           (found->has_log || found->has_tablets || found->has_temp || found->has_strangers);
}

static ny_code make_directory(ny_os *os, const char *path, bool with_parents, ny_status *status) {
    ny_code code = ny_dir_create(os, path, status);
    const char *slash = strrchr(path, '/');
    if (code == NY_NOT_FOUND && with_parents && slash && slash != path) {
        char *parent = ny_format("%.*s", (int)(slash - path), path);
        code = make_directory(os, parent, true, status);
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

ny_code ny_root_make_directory(const ny_root *root, bool with_parents, ny_status *status) {
    return make_directory(root->disk->os, root->path, with_parents, status);
}

ny_code ny_root_lock(ny_root *root, ny_status *status) {
    char *path = ny_format("%s/" LOCK_NAME, root->path);
    ny_file_mode mode = root->found.has_lock ? NY_FILE_UPDATE : NY_FILE_CREATE;
    ny_code code = ny_file_open(root->disk->os, path, mode, &root->lock, status);
    free(path);
    long holder = 0;
    if (code == NY_OK) code = ny_file_lock(root->lock, &holder, status);
    if (code != NY_ILLEGAL_STATE) return code;
    return ny_fail(status, NY_ILLEGAL_STATE,
                   "%s is in use by another process (pid %ld); only one can open it at a time", root->path, holder);
}

static ny_code check_has_no_data(const ny_root *root, const char *path, ny_status *status) {
    ny_names names = {0};
    ny_code code = ny_dir_list(root->disk->os, path, &names, status);
    if (names.count > 0)
        code =
            ny_fail(status, NY_CORRUPTION, "%s/" INSTANCE_NAME " is missing, though %s holds data", root->path, path);
    ny_names_free(&names);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

ny_code ny_root_check_is_unused(const ny_root *root, ny_status *status) {
    ny_code code = check_has_no_data(root, root->log_path, status);
    return code == NY_OK ? check_has_no_data(root, root->tablets_path, status) : code;
}

static ny_code check_folders(const ny_root *root, const ny_survey *found, ny_status *status) {
    if ((found->holds & NY_ROOT_WAL) && !found->has_log)
        return ny_fail(status, NY_CORRUPTION, "%s is missing", root->log_path);
    if ((found->holds & NY_ROOT_DATA) && !found->has_tablets)
        return ny_fail(status, NY_CORRUPTION, "%s is missing", root->tablets_path);
    return NY_OK;
}

ny_code ny_root_check_folders(const ny_root *root, ny_status *status) {
    return check_folders(root, &root->found, status);
}

/* A lack of descriptors or memory says nothing about the disk. */
void ny_root_probe(ny_root *root) {
    ny_survey found;
    ny_status status;
    (void)survey(root, &found);
    if (found.problem.code == NY_IO_ERROR) {
        (void)ny_root_note_error(root, &found.problem);
        return;
    }
    if (found.problem.code != NY_OK) status = found.problem;
    else if (!found.has_instance || !ny_uuid_equal(found.uuid, root->uuid))
        ny_status_set(&status, NY_IO_ERROR, "it has vanished, or another directory has taken its place");
    else if (check_folders(root, &found, &status) == NY_OK) return;
    ny_root_fail(root, &status);
}

static ny_code remove_folder(ny_os *os, const char *path, ny_status *status) {
    ny_code code = ny_dir_clear(os, path, status);
    if (code == NY_OK) code = ny_path_remove(os, path, status);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

/* No replica logs to a log that is not recorded, so what a crash has left of one goes. */
ny_code ny_root_make_folders(const ny_root *root, unsigned kinds, ny_status *status) {
    ny_os *os = root->disk->os;
    ny_code code = ny_dir_sync(os, root->path, status);
    if (code == NY_OK && (kinds & NY_ROOT_WAL)) {
        if (root->found.has_log) code = remove_folder(os, root->log_path, status);
        if (code == NY_OK) code = ny_dir_create(os, root->log_path, status);
    }
    if (code == NY_OK && (kinds & NY_ROOT_DATA)) code = ny_dir_create(os, root->tablets_path, status);
    return code == NY_OK ? ny_dir_sync(os, root->path, status) : code;
}

ny_code ny_root_write_instance(ny_root *root, unsigned holds, ny_status *status) {
    ny_buffer file = {0};
    ny_envelope_begin(&file, INSTANCE_MAGIC, INSTANCE_VERSION);
    ny_put_bytes(&file, root->uuid.bytes, sizeof root->uuid);
    ny_put_bytes(&file, ny_disk_uuid(root->disk).bytes, sizeof(ny_uuid));
    ny_put_u8(&file, (uint8_t)holds);
    ny_envelope_end(&file);
    bool in_doubt = false;
    ny_code code =
        ny_dir_replace_file(root->disk->os, root->path, INSTANCE_NAME, ny_buffer_slice(&file), &in_doubt, status);
    if (code == NY_OK) root->found.holds = holds;
    ny_buffer_free(&file);
    return code;
}

static ny_code remove_file(const ny_root *root, const char *name, ny_status *status) {
    char *path = ny_format("%s/%s", root->path, name);
    ny_code code = ny_path_remove(root->disk->os, path, status);
    free(path);
    return code == NY_OK || code == NY_NOT_FOUND ? ny_dir_sync(root->disk->os, root->path, status) : code;
}

ny_code ny_root_strip(ny_root *root, unsigned kept, ny_status *status) {
    ny_os *os = root->disk->os;
    ny_code code = ny_root_write_instance(root, kept, status);
    if (code == NY_OK && !(kept & NY_ROOT_WAL)) code = remove_folder(os, root->log_path, status);
    if (code == NY_OK && !(kept & NY_ROOT_DATA)) code = remove_folder(os, root->tablets_path, status);
    if (code == NY_OK && !(kept & NY_ROOT_DATA)) code = remove_folder(os, root->incoming_path, status);
    if (code == NY_OK) code = ny_dir_sync(os, root->path, status);
    if (code == NY_OK && kept == 0) code = remove_file(root, NY_GENERATION_NAME, status);
    if (code == NY_OK && kept == 0) code = remove_file(root, INSTANCE_NAME, status);
    if (code == NY_OK && kept == 0) code = remove_file(root, LOCK_NAME, status);
    return code;
}
