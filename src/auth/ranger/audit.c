#include "auth/ranger/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/id.h"
#include "column/utf8.h"
#include "os/lock.h"
#include "os/task.h"
#include "runtime/log.h"

enum { BACKLOG_BYTES_MAX = 16 << 20 };

struct ny_audit {
    const ny_ranger_settings *settings;
    ny_pool *pool;
    ny_id run;
    atomic_llong next_number;
    bool is_failing; /* The pool's. */

    ny_mutex mutex;
    ny_buffer backlog; /* A task is posted whenever it ceases to be empty. */
    uint64_t dropped;
};

/* Opened for each batch, so that the file may be rotated at any time. Returns an errno. */
static int append(const char *path, ny_slice lines) {
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (file < 0) return errno;
    int error = 0;
    while (lines.size && !error) {
        ssize_t written = TEMP_FAILURE_RETRY(write(file, lines.data, lines.size));
        if (written < 0) error = errno;
        else lines = ny_text_after(lines, (size_t)written);
    }
    (void)close(file);
    return error;
}

static void log_lines(ny_buffer *lines) {
    for (const char *line = ny_buffer_text(lines); *line;) {
        int size = (int)strcspn(line, "\n");
        ny_log(NY_LOG_INFO, "%.*s", size, line);
        line += size + 1;
    }
}

static void write_backlog(void *context) {
    ny_audit *audit = context;
    ny_mutex_lock(&audit->mutex);
    ny_buffer lines = audit->backlog;
    uint64_t dropped = audit->dropped;
    audit->backlog = (ny_buffer){0};
    audit->dropped = 0;
    ny_mutex_unlock(&audit->mutex);

    const char *path = audit->settings->audit_file;
    int error = *path ? append(path, ny_buffer_slice(&lines)) : 0;
    if (error && !audit->is_failing)
        ny_log(NY_LOG_ERROR, "Ranger: %s: %s; meanwhile, audit records go to this log", path, strerror(error));
    audit->is_failing = error != 0;
    if (audit->settings->audits_to_log || error) log_lines(&lines);
    if (dropped) ny_log(NY_LOG_ERROR, "Ranger: dropped %" PRIu64 " audit records, as writing fell behind", dropped);
    ny_buffer_free(&lines);
}

ny_code ny_audit_open(const ny_ranger_settings *settings, ny_audit **out, ny_status *status) {
    *out = NULL;
    if (!*settings->audit_file && !settings->audits_to_log) return NY_OK;
    int error = *settings->audit_file ? append(settings->audit_file, (ny_slice){0}) : 0;
    if (error) return ny_fail(status, NY_IO_ERROR, "the audit log %s: %s", settings->audit_file, strerror(error));
    ny_audit *audit = NY_NEW(ny_audit);
    audit->settings = settings;
    audit->pool = ny_pool_create(ny_os_real(), "audit", 1);
    uint8_t bytes[NY_ID_BYTES];
    ny_os_random_bytes(ny_os_real(), bytes, sizeof bytes);
    audit->run = ny_id_from_bytes(bytes);
    ny_mutex_init(&audit->mutex);
    *out = audit;
    return NY_OK;
}

void ny_audit_close(ny_audit *audit) {
    if (!audit) return;
    ny_pool_free(audit->pool);
    ny_mutex_destroy(&audit->mutex);
    free(audit);
}

/* A name that is not UTF-8 must not cost the record. NULL and empty texts are left out, as Ranger leaves them. */
static void set_text(json_t *record, const char *key, const char *text) {
    if (!text || !*text) return;
    ny_buffer valid = {0};
    for (ny_slice rest = ny_slice_of(text); rest.size;) {
        size_t size = ny_utf8_char_bytes(rest);
        if (size) ny_put_bytes(&valid, rest.data, size);
        else ny_put_text(&valid, "\uFFFD");
        rest = ny_text_after(rest, NY_MAX(size, 1));
    }
    json_object_set_new(record, key, json_string(ny_buffer_text(&valid)));
    ny_buffer_free(&valid);
}

static void set_number(json_t *record, const char *key, int64_t number) {
    json_object_set_new(record, key, json_integer(number));
}

static void set_time(json_t *record, int64_t now_ms) {
    time_t seconds = now_ms / 1000;
    struct tm parts = {0};
    char text[64] = "";
    if (localtime_r(&seconds, &parts)) (void)strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", &parts);
    json_object_set_new(record, "evtTime", json_sprintf("%s.%03d", text, (int)(now_ms % 1000)));
}

static void set_resource(json_t *record, const ny_audit_event *event) {
    ny_buffer path = {0};
    for (unsigned i = 0; i < event->depth; i++) ny_put_format(&path, "%s%s", i ? "/" : "", event->names[i]);
    set_text(record, "resource", ny_buffer_text(&path));
    set_text(record, "resType", ny_level_names[event->depth - 1]);
    ny_buffer_free(&path);
}

static json_t *describe(ny_audit *audit, const ny_audit_event *event) {
    const ny_policy_set *set = event->asker->set;
    const ny_decision *decision = event->decision;
    int64_t number = atomic_fetch_add(&audit->next_number, 1);
    json_t *record = json_object();
    set_number(record, "repoType", set ? set->service_type_id : NY_KUDU_TYPE_ID);
    set_text(record, "repo", set ? set->service_name : event->service_name);
    set_text(record, "reqUser", event->asker->user);
    set_time(record, event->asker->now_ms);
    set_text(record, "access", event->access);
    set_resource(record, event);
    set_text(record, "action", event->access);
    set_number(record, "result", decision->outcome == NY_ALLOWED);
    set_text(record, "agent", "kudu");
    set_number(record, "policy", decision->policy ? decision->policy->id : -1);
    set_text(record, "reason", decision->reason);
    set_text(record, "enforcer", "ranger-acl");
    set_text(record, "cliIP", event->client_host);
    set_text(record, "agentHost", audit->settings->host_name);
    set_text(record, "logType", "RangerAudit");
    json_object_set_new(record, "id", json_sprintf("%s-%" PRId64, audit->run.text, number));
    set_number(record, "seq_num", number);
    set_number(record, "event_count", 1);
    set_number(record, "event_dur_ms", 0);
    json_object_set_new(record, "tags", json_array());
    set_text(record, "cluster_name", audit->settings->cluster_name);
    set_text(record, "zone_name", decision->zone);
    if (decision->policy) set_number(record, "policy_version", decision->policy->version);
    return record;
}

void ny_audit_record(ny_audit *audit, const ny_audit_event *event) {
    json_t *record = describe(audit, event);
    char *line = json_dumps(record, JSON_COMPACT);
    json_decref(record);
    ny_mutex_lock(&audit->mutex);
    bool was_empty = audit->backlog.size == 0;
    if (line && audit->backlog.size < BACKLOG_BYTES_MAX) ny_put_format(&audit->backlog, "%s\n", line);
    else audit->dropped++;
    ny_mutex_unlock(&audit->mutex);
    free(line);
    if (was_empty) ny_pool_post(audit->pool, write_backlog, audit);
}
