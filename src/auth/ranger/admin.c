#include "auth/ranger/admin.h"

#include <inttypes.h>

#include "auth/http_get.h"
#include "base/ascii.h"
#include "base/hash.h"
#include "os/file.h"

static const struct {
    const char *path, *secure_path, *version_key, *cache_suffix;
} kinds[NY_DOCUMENT_KINDS] = {
    [NY_POLICIES] = {"plugins/policies", "plugins/secure/policies", "lastKnownVersion", ""},
    [NY_ROLES] = {"roles", "roles/secure", "lastKnownRoleVersion", "_roles"},
    [NY_TAGS] = {"tags", "tags/secure", "lastKnownVersion", "_tag"},
};

static void put_escaped(ny_buffer *url, const char *text) {
    for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
        if (ny_text_is_letter(*at) || ny_text_is_digit(*at) || strchr("-._", *at)) ny_put_u8(url, *at);
        else ny_put_format(url, "%%%02X", *at);
    }
}

static void put_url(ny_buffer *url, const ny_ranger_admin *admin, const char *service, ny_document_kind kind,
                    int64_t known_version) {
    const ny_ranger_settings *settings = admin->settings;
    ny_put_text(url, settings->urls.items[admin->current_url]);
    while (url->data[url->size - 1] == '/') url->size--;
    ny_put_format(url, "/service/%s/download/", admin->kerberos ? kinds[kind].secure_path : kinds[kind].path);
    put_escaped(url, service);
    ny_put_format(url, "?%s=%" PRId64 "&lastActivationTime=%" PRId64 "&pluginId=kudu%%40", kinds[kind].version_key,
                  known_version, admin->activation_ms);
    put_escaped(url, settings->host_name);
    ny_put_u8(url, '-');
    put_escaped(url, service);
    ny_put_text(url, "&clusterName=");
    put_escaped(url, settings->cluster_name);
    if (kind == NY_POLICIES) ny_put_text(url, "&supportsPolicyDeltas=false");
    if (kind == NY_TAGS) ny_put_text(url, "&supportsTagDeltas=false");
}

static ny_admin_answer ask(const ny_ranger_admin *admin, const char *url, ny_buffer *body, ny_status *status) {
    const ny_ranger_settings *settings = admin->settings;
    bool has_password = !admin->kerberos && *settings->user && *settings->password;
    ny_http_get_request request = {.url = url,
                                   .timeout_ms = settings->timeout_ms,
                                   .body_bytes_max = NY_DOCUMENT_BYTES_MAX,
                                   .ca_file = admin->ca_file,
                                   .user = has_password ? settings->user : NULL,
                                   .password = has_password ? settings->password : NULL,
                                   .kerberos = admin->kerberos,
                                   .stop = admin->stop};
    long http_status = 0;
    body->size = 0;
    if (ny_http_get(&request, &http_status, body, status) != NY_OK) return NY_ADMIN_UNREACHABLE;
    if (http_status == 200) return NY_ADMIN_SENT;
    if (http_status == 304 || http_status == 204) return NY_ADMIN_UNCHANGED;
    bool has_no_service = http_status == 404 && strstr(ny_buffer_text(body), "RANGER_ERROR_SERVICE_NOT_FOUND");
    char *shown = ny_url_shown(url);
    ny_status_set(status, NY_REMOTE_ERROR, "%s answers %ld%s", shown, http_status,
                  has_no_service ? ": there is no such service" : "");
    free(shown);
    return has_no_service ? NY_ADMIN_NO_SERVICE : http_status == 404 ? NY_ADMIN_NO_PAGE : NY_ADMIN_REFUSED;
}

ny_admin_answer ny_admin_download(ny_ranger_admin *admin, const char *service, ny_document_kind kind,
                                  int64_t known_version, ny_buffer *body, ny_status *status) {
    ny_admin_answer best = NY_ADMIN_UNREACHABLE;
    for (size_t i = 0; i < admin->settings->urls.count; i++) {
        ny_buffer url = {0};
        put_url(&url, admin, service, kind, known_version);
        ny_status cause = {0};
        ny_admin_answer answer = ask(admin, ny_buffer_text(&url), body, &cause);
        ny_buffer_free(&url);
        if (answer <= best) {
            best = answer;
            *status = cause;
        }
        if (answer <= NY_ADMIN_NO_SERVICE) break;
        admin->current_url = (admin->current_url + 1) % admin->settings->urls.count;
    }
    return best;
}

#define STAMP_START "{\"nyalaChecksum\":\""
#define STAMP_FORMAT STAMP_START "1:%016" PRIx64 "\","
enum { STAMP_BYTES = sizeof STAMP_START - 1 + 2 + 16 + 2 };

static char *cache_name(const char *service, ny_document_kind kind) {
    char *name = ny_format("kudu_%s%s.json", service, kinds[kind].cache_suffix);
    for (char *at = name; *at; at++)
        if (*at == '/' || *at == ':') *at = '_';
    return name;
}

static char *cache_path(const char *directory, const char *service, ny_document_kind kind) {
    char *name = cache_name(service, kind), *path = ny_format("%s/%s", directory, name);
    free(name);
    return path;
}

/* `json` has been parsed, so it is an object with a member. */
ny_code ny_admin_cache_write(const char *directory, const char *service, ny_document_kind kind, ny_slice json,
                             ny_status *status) {
    const uint8_t *brace = memchr(json.data, '{', json.size);
    NY_ASSERT(brace);
    ny_slice members = ny_text_after(json, (size_t)(brace + 1 - json.data));
    ny_buffer file = {0};
    ny_put_format(&file, STAMP_FORMAT, ny_hash(members));
    ny_put_bytes(&file, members.data, members.size);
    char *name = cache_name(service, kind);
    bool in_doubt;
    ny_code code = ny_dir_create(ny_os_real(), directory, status);
    if (code == NY_OK)
        code = ny_dir_replace_file(ny_os_real(), directory, name, ny_buffer_slice(&file), &in_doubt, status);
    free(name);
    ny_buffer_free(&file);
    return code;
}

static ny_code check_stamp(ny_slice file, ny_status *status) {
    if (!ny_text_starts_with(file, STAMP_START)) return NY_OK;
    if (file.size < STAMP_BYTES) return ny_fail(status, NY_CORRUPTION, "it is cut short");
    if (!ny_text_starts_with(file, STAMP_START "1:")) return ny_fail(status, NY_NOT_SUPPORTED, "its format is unknown");
    char *stamp = ny_format(STAMP_FORMAT, ny_hash(ny_text_after(file, STAMP_BYTES)));
    bool is_whole = ny_text_starts_with(file, stamp);
    free(stamp);
    return is_whole ? NY_OK : ny_fail(status, NY_CORRUPTION, "bad checksum");
}

ny_code ny_admin_cache_read(const char *directory, const char *service, ny_document_kind kind, ny_service_type type,
                            ny_document **out, ny_status *status) {
    *out = NULL;
    char *path = cache_path(directory, service, kind);
    ny_buffer file = {0};
    ny_code code = ny_path_read_all(ny_os_real(), path, NY_DOCUMENT_BYTES_MAX + STAMP_BYTES, &file, status);
    if (code == NY_OK) {
        code = check_stamp(ny_buffer_slice(&file), status);
        if (code == NY_OK) code = ny_document_parse(ny_buffer_slice(&file), kind, type, out, status);
        if (code != NY_OK) ny_status_prefix(status, "%s", path);
    }
    ny_buffer_free(&file);
    free(path);
    return code;
}

ny_code ny_admin_cache_remove(const char *directory, const char *service, ny_document_kind kind, ny_status *status) {
    char *path = cache_path(directory, service, kind);
    ny_code code = ny_path_remove(ny_os_real(), path, status);
    free(path);
    if (code == NY_OK) code = ny_dir_sync(ny_os_real(), directory, status);
    return code == NY_NOT_FOUND ? NY_OK : code;
}
