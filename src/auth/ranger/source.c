#include "auth/ranger/source.h"

#include <inttypes.h>

#include "base/hash.h"
#include "os/file.h"
#include "runtime/log.h"

static const char *const kind_names[NY_DOCUMENT_KINDS] = {"policies", "roles", "tags"};

static const char *origin(const ny_ranger_source *source) {
    return *source->file ? source->file : source->service;
}

static void replace(ny_ranger_source *source, ny_document *document, uint64_t hash) {
    ny_document_release(source->document);
    source->document = document;
    source->hash = hash;
    if (!document) return;
    ny_log(NY_LOG_INFO, "Ranger: loaded version %" PRId64 " of the %s of %s%s", document->version,
           kind_names[source->kind], origin(source), hash ? "" : " from the cache");
    for (const char *line = document->notes; *line;) {
        int size = (int)strcspn(line, "\n");
        ny_log(NY_LOG_WARNING, "Ranger: %s: %.*s", origin(source), size, line);
        line += size + 1;
    }
}

static ny_code adopt(ny_ranger_source *source, ny_slice json, bool *is_new, ny_status *status) {
    uint64_t hash = ny_hash(json) | 1;
    *is_new = hash != source->hash;
    if (!*is_new) return NY_OK;
    ny_document *document;
    ny_code code = ny_document_parse(json, source->kind, source->type, &document, status);
    if (code == NY_OK) replace(source, document, hash);
    else ny_status_prefix(status, "the %s of %s", kind_names[source->kind], origin(source));
    return code;
}

static ny_code report(ny_ranger_source *source, ny_code code, const ny_status *status) {
    uint64_t hash = code == NY_OK ? 0 : ny_hash(ny_slice_of(status->message)) | 1;
    if (code == NY_NETWORK_ERROR || code == NY_TIMED_OUT) hash = 1; /* Their messages say how long they took. */
    if (hash && hash != source->complaint_hash && code != NY_ABORTED)
        ny_log(NY_LOG_WARNING, "Ranger: %s; %s", status->message,
               source->document ? "the last good ones stay" : "what depends on them is refused");
    source->complaint_hash = hash;
    return code;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
           a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

ny_code ny_ranger_source_read_file(ny_ranger_source *source, bool is_forced, ny_status *status) {
    enum { SETTLING_SECONDS = 2 }; /* A second change within one tick of the file system's clock would go unseen. */
    struct stat found = {0};
    bool exists = stat(source->file, &found) == 0;
    if (exists && !is_forced && is_same_file(&found, &source->settled)) return NY_OK;
    bool is_settled = ny_os_wall_micros(ny_os_real()) / 1000000 > found.st_ctim.tv_sec + SETTLING_SECONDS;
    ny_buffer json = {0};
    ny_code code = ny_path_read_all(ny_os_real(), source->file, NY_DOCUMENT_BYTES_MAX, &json, status);
    source->settled = code == NY_OK && is_settled ? found : (struct stat){0};
    bool is_new;
    if (code == NY_OK) code = adopt(source, ny_buffer_slice(&json), &is_new, status);
    ny_buffer_free(&json);
    return source->document ? report(source, code, status) : code; /* The first failure stops the server. */
}

static void load_cache(ny_ranger_source *source, const char *directory) {
    ny_status status;
    ny_document *document;
    ny_code code = ny_admin_cache_read(directory, source->service, source->kind, source->type, &document, &status);
    if (code == NY_OK) replace(source, document, 0);
    else if (code != NY_NOT_FOUND) ny_log(NY_LOG_WARNING, "Ranger: the cache is of no use: %s", status.message);
}

/* `json` is NULL to remove it. */
static void update_cache(const ny_ranger_source *source, const char *directory, const ny_buffer *json) {
    if (!*directory) return;
    ny_status status;
    ny_code code = json ? ny_admin_cache_write(directory, source->service, source->kind, ny_buffer_slice(json), &status)
                        : ny_admin_cache_remove(directory, source->service, source->kind, &status);
    if (code != NY_OK) ny_log(NY_LOG_WARNING, "Ranger: the cache is out of date: %s", status.message);
}

ny_code ny_ranger_source_download(ny_ranger_source *source, ny_ranger_admin *admin, bool is_forced, bool *is_admin_down,
                                  ny_status *status) {
    const char *cache_dir = admin->settings->cache_dir;
    int64_t known_version = source->hash && !is_forced ? source->document->version : -1;
    ny_buffer json = {0};
    ny_admin_answer answer = NY_ADMIN_UNREACHABLE;
    if (*is_admin_down) ny_status_set(status, NY_NETWORK_ERROR, "Ranger Admin does not answer");
    else answer = ny_admin_download(admin, source->service, source->kind, known_version, &json, status);
    *is_admin_down = answer == NY_ADMIN_UNREACHABLE;

    ny_code code = NY_OK;
    bool is_new = false;
    if (answer == NY_ADMIN_SENT) {
        code = adopt(source, ny_buffer_slice(&json), &is_new, status);
    } else if (answer != NY_ADMIN_UNCHANGED) {
        code = status->code;
        ny_status_prefix(status, "the %s of %s", kind_names[source->kind], source->service);
    }
    if (code == NY_OK && is_new) {
        admin->activation_ms = ny_os_wall_micros(ny_os_real()) / 1000;
        update_cache(source, cache_dir, &json);
    }
    ny_buffer_free(&json);

    if (answer == NY_ADMIN_NO_SERVICE) {
        replace(source, NULL, 0);
        update_cache(source, cache_dir, NULL);
    } else if (!source->document && *cache_dir && (is_forced || !source->complaint_hash)) {
        load_cache(source, cache_dir);
    }
    code = report(source, code, status);
    return answer == NY_ADMIN_NO_PAGE && source->kind == NY_ROLES ? NY_OK : code; /* Ranger 1 has no roles. */
}
