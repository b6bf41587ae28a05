#include "auth/ranger/settings.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

#include "base/ascii.h"
#include "os/file.h"
#include "runtime/log.h"

#define PLUGIN "ranger.plugin.kudu."
#define DESTINATION "xasecure.audit.destination."
#define SECURITY_FILE "ranger-kudu-security.xml"

enum { XML_BYTES_MAX = 1 << 20, DEFAULT_POLL_MS = 30000, DEFAULT_TIMEOUT_MS = 30000 };

static const char *get(ny_ranger_settings *settings, const char *name) {
    return ny_hadoop_config_get(&settings->config, name);
}

static bool is(ny_ranger_settings *settings, const char *name, const char *value) {
    return strcasecmp(get(settings, name), value) == 0;
}

static ny_name_set get_names(ny_ranger_settings *settings, const char *name) {
    return ny_name_set_split(get(settings, name), &settings->config.arena);
}

static ny_code get_ms(ny_ranger_settings *settings, const char *name, uint64_t *ms, ny_status *status) {
    const char *text = get(settings, name);
    if (!*text) return NY_OK;
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno || *end || value < 1 || value > INT32_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s must be a number from 1 to %d", name, INT32_MAX);
    *ms = (uint64_t)value;
    return NY_OK;
}

static ny_code read_file(ny_ranger_settings *settings, const char *directory, const char *name, bool is_needed,
                         ny_status *status) {
    char *path = ny_format("%s/%s", directory, name);
    ny_buffer xml = {0};
    ny_code code = ny_path_read_all(ny_os_real(), path, XML_BYTES_MAX, &xml, status);
    if (code == NY_OK) {
        code = ny_hadoop_config_parse(&settings->config, ny_buffer_slice(&xml), status);
        if (code != NY_OK) ny_status_prefix(status, "%s", path);
    }
    ny_buffer_free(&xml);
    free(path);
    return code == NY_NOT_FOUND && !is_needed ? NY_OK : code;
}

static ny_code read_files(const ny_flags *flags, ny_ranger_settings *settings, ny_status *status) {
    const char *directory = flags->ranger_config_path;
    if (!*directory) return NY_OK;
    ny_code code = read_file(settings, directory, "core-site.xml", false, status);
    if (code == NY_OK) code = read_file(settings, directory, "ranger-kudu-audit.xml", false, status);
    if (code == NY_OK) code = read_file(settings, directory, SECURITY_FILE, !*flags->ranger_policy_file, status);
    /* Each would give users names or groups that Nyala does not see, and so a deny could be missed. */
    static const char *const unsupported[] = {PLUGIN "use.rangerGroups", PLUGIN "use.only.rangerGroups",
                                              PLUGIN "convert.emailToUser"};
    for (size_t i = 0; i < NY_COUNT(unsupported) && code == NY_OK; i++)
        if (is(settings, unsupported[i], "true"))
            code = ny_fail(status, NY_NOT_SUPPORTED, "%s is not supported: groups come from the operating system",
                           unsupported[i]);
    return code;
}

static ny_code choose_services(const ny_flags *flags, ny_ranger_settings *settings, ny_status *status) {
    if (*flags->ranger_hive_service && *flags->ranger_hive_policy_file)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "give --ranger_hive_service or --ranger_hive_policy_file, not both");
    if (*flags->ranger_roles_file && !*flags->ranger_policy_file && !*flags->ranger_hive_policy_file)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--ranger_roles_file needs --ranger_policy_file");
    if (!*flags->ranger_config_path && !*flags->ranger_policy_file)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "masks and row filters need --ranger_config_path or --ranger_policy_file as well");
    settings->services[NY_KUDU_SERVICE].file = flags->ranger_policy_file;
    settings->services[NY_KUDU_SERVICE].name = *flags->ranger_policy_file ? "" : get(settings, PLUGIN "service.name");
    settings->services[NY_HIVE_SERVICE].file = flags->ranger_hive_policy_file;
    settings->services[NY_HIVE_SERVICE].name = flags->ranger_hive_service;
    if (!*flags->ranger_policy_file && !*settings->services[NY_KUDU_SERVICE].name)
        return ny_fail(status, NY_INVALID_ARGUMENT, SECURITY_FILE " must set " PLUGIN "service.name");
    return NY_OK;
}

static ny_code read_admin(const ny_flags *flags, ny_ranger_settings *settings, ny_status *status) {
    settings->user = get(settings, PLUGIN "policy.rest.client.username");
    settings->password = get(settings, PLUGIN "policy.rest.client.password");
    settings->cache_dir = get(settings, PLUGIN "policy.cache.dir");
    if (!*settings->services[NY_KUDU_SERVICE].name && !*settings->services[NY_HIVE_SERVICE].name) return NY_OK;
    settings->urls = get_names(settings, PLUGIN "policy.rest.url");
    bool are_good = settings->urls.count > 0;
    for (size_t i = 0; i < settings->urls.count; i++)
        are_good &= strncasecmp(settings->urls.items[i], "http://", 7) == 0 ||
                    strncasecmp(settings->urls.items[i], "https://", 8) == 0;
    if (!are_good)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       SECURITY_FILE " in --ranger_config_path must set " PLUGIN
                                     "policy.rest.url to URLs that begin with http:// or https://");
    settings->uses_kerberos =
        is(settings, "hadoop.security.authentication", "kerberos") && !is(settings, PLUGIN "forceNonKerberos", "true");
    if (settings->uses_kerberos && !*flags->keytab_file)
        return ny_fail(status, NY_INVALID_ARGUMENT, "core-site.xml asks for Kerberos, which needs --keytab_file");
    if (!*settings->cache_dir)
        ny_log(NY_LOG_WARNING, "Ranger: without " PLUGIN "policy.cache.dir, a restart while Ranger Admin is down "
                               "refuses everyone");
    ny_code code = get_ms(settings, PLUGIN "policy.pollIntervalMs", &settings->poll_ms, status);
    if (code == NY_OK)
        code = get_ms(settings, PLUGIN "policy.rest.client.read.timeoutMs", &settings->timeout_ms, status);
    return code;
}

static const char *audit_file_in(ny_ranger_settings *settings, const char *directory) {
    const char *format = get(settings, DESTINATION "file.filename.format");
    ny_slice rest = ny_slice_of(*format ? format : "%app-type%_ranger_audit.log");
    ny_buffer path = {0};
    ny_put_format(&path, "%s/", directory);
    while (rest.size) {
        if (ny_text_take(&rest, "%app-type%")) {
            ny_put_text(&path, "kudu");
        } else if (ny_text_take(&rest, "%hostname%")) {
            ny_put_text(&path, settings->host_name);
        } else {
            ny_put_u8(&path, rest.data[0]);
            rest = ny_text_after(rest, 1);
        }
    }
    const char *kept = ny_arena_text(&settings->config.arena, path.data, path.size);
    ny_buffer_free(&path);
    return kept;
}

static ny_code choose_audit(const ny_flags *flags, ny_ranger_settings *settings, ny_status *status) {
    settings->audit_file = flags->ranger_audit_file;
    if (*settings->audit_file || is(settings, "xasecure.audit.is.enabled", "false")) return NY_OK;
    if (is(settings, DESTINATION "file", "true")) {
        const char *directory = get(settings, DESTINATION "file.dir");
        if (!*directory) return ny_fail(status, NY_INVALID_ARGUMENT, DESTINATION "file needs " DESTINATION "file.dir");
        ny_code code = ny_dir_create(ny_os_real(), directory, status);
        if (code != NY_OK) return code;
        settings->audit_file = audit_file_in(settings, directory);
    }
    for (size_t i = 0; i < settings->config.properties.count; i++) {
        const char *name = settings->config.properties.items[i].name;
        ny_slice rest = ny_slice_of(name);
        if (!ny_text_take(&rest, DESTINATION) || ny_text_contains(rest, '.') || !is(settings, name, "true")) continue;
        if (strcmp(name, DESTINATION "file") == 0) continue;
        bool is_log = strcmp(name, DESTINATION "log4j") == 0;
        settings->audits_to_log |= is_log || !*settings->audit_file;
        if (!is_log)
            ny_log(NY_LOG_WARNING, "Ranger: %s is not supported; audit records go to %s", name,
                   *settings->audit_file ? settings->audit_file : "this log");
    }
    return NY_OK;
}

static void read_names(const ny_flags *flags, ny_ranger_settings *settings) {
    char host[256] = "";
    (void)gethostname(host, sizeof host - 1);
    settings->host_name = ny_arena_text(&settings->config.arena, host, strlen(host));
    settings->cluster_name = get(settings, PLUGIN "access.cluster.name");
    if (!*settings->cluster_name) settings->cluster_name = get(settings, PLUGIN "ambari.cluster.name");
    settings->trusted_users = ny_name_set_split(flags->trusted_user_acl, &settings->config.arena);
    settings->superusers.users = get_names(settings, PLUGIN "super.users");
    settings->superusers.groups = get_names(settings, PLUGIN "super.groups");
    settings->unaudited.users = get_names(settings, PLUGIN "audit.exclude.users");
    settings->unaudited.groups = get_names(settings, PLUGIN "audit.exclude.groups");
    settings->unaudited.roles = get_names(settings, PLUGIN "audit.exclude.roles");
}

ny_code ny_ranger_settings_load(const ny_flags *flags, ny_ranger_settings *out, ny_status *status) {
    *out = (ny_ranger_settings){.poll_ms = DEFAULT_POLL_MS, .timeout_ms = DEFAULT_TIMEOUT_MS};
    ny_code code = read_files(flags, out, status);
    if (code == NY_OK) code = choose_services(flags, out, status);
    if (code == NY_OK) code = read_admin(flags, out, status);
    if (code != NY_OK) return code;
    read_names(flags, out);
    return choose_audit(flags, out, status);
}

void ny_ranger_settings_free(ny_ranger_settings *settings) {
    ny_hadoop_config_free(&settings->config);
}
