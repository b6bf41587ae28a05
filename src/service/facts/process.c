/* The topics about this server's process and its directories. */
#include <malloc.h>
#include <unistd.h>

#include "disk/room.h"
#include "node/inspect.h"
#include "node/measure.h"
#include "runtime/log.h"
#include "service/exposure.h"
#include "service/facts/topics.h"

static void add_disks(ny_node *node, json_t *out) {
    static const char *const uses[] = {"nothing new", "log", "data", "log and data"};
    ny_root_details details[NY_ROOTS_MAX] = {0};
    ny_node_inspect_roots(node, details);
    const ny_disk *disk = ny_node_disk(node);
    json_t *rows = ny_json_add_array(out, "disks");
    for (size_t i = 0; i < ny_disk_root_count(disk); i++) {
        const ny_root *root = ny_disk_root(disk, i);
        ny_directory_metrics metrics;
        ny_node_measure_root(node, root, &metrics);
        ny_status failure;
        bool works = ny_root_health(root, &failure) == NY_OK;
        json_t *row = ny_json_add_row(rows);
        ny_json_set_text(row, "path", ny_root_path(root));
        ny_json_set_text(row, "state", metrics.is_failed ? "failed" : metrics.is_full ? "full" : "healthy");
        ny_json_set_text(row, "error", works ? NULL : failure.message);
        ny_json_set_text(row, "takes", uses[ny_root_takes(root, NY_ROOT_WAL) + 2 * ny_root_takes(root, NY_ROOT_DATA)]);
        ny_json_set_flag(row, "has_metadata", i == 0);
        ny_json_set_count(row, "free_bytes", works ? ny_root_free_bytes(root) : UINT64_MAX);
        ny_json_set_count(row, "reserved_bytes", ny_root_reserved_bytes(root));
        ny_json_set_count(row, "tablets", details[i].tablet_count);
        ny_json_set_count(row, "logged_tablets", details[i].log_count);
        ny_json_set_count(row, "log_bytes", details[i].log_bytes);
        ny_json_set_count(row, "log_backlog_ms", details[i].log_backlog_micros / 1000);
    }
}

ny_code ny_describe_disks(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments, (void)status;
    add_disks(server->node, out);
    return NY_OK;
}

ny_code ny_describe_server(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments;
    ny_server_info info = ny_server_own_info(server);
    ny_json_set_identity(out, &info);
    ny_json_set_text(out, "cluster_id", ny_node_cluster_id(server->node).text);
    ny_json_set_count(out, "now_ms", (uint64_t)ny_os_wall_micros(server->os) / 1000);
    ny_json_set_flag(out, "is_quiescing", server->is_quiescing);
    ny_json_set_text(out, "join_error", ny_cluster_check_joined(server->cluster, status) ? status->message : NULL);
    json_object_set_new(out, "exposures", ny_server_exposures(server));
    add_disks(server->node, out);
    json_object_set_new(out, "slowness", ny_facts_find_slowness(server, ny_json_get_text(out, "name")));
    return NY_OK;
}

/* A scanner's id is left out, since whoever has it and the user's name can read on. */
static void describe_scanner(ny_node *node, const ny_scanner_details *scanner, json_t *row) {
    ny_status ignored;
    const ny_table *table = NULL;
    uint32_t number = 0;
    if (ny_node_find_tablet(node, ny_slice_of(scanner->tablet_id.text), &table, &number, &ignored) == NY_OK) {
        ny_json_set_text(row, "table", table->name);
        ny_json_set_text(row, "table_id", table->id.text);
        ny_table_release(table);
    }
    ny_json_set_text(row, "tablet_id", scanner->tablet_id.text);
    ny_json_set_text(row, "user", scanner->user);
    ny_json_set_text(row, "state", scanner->is_idle ? "idle" : "reading");
    ny_json_set_count(row, "columns", scanner->column_count);
    ny_json_set_count(row, "calls", scanner->call_count);
    ny_json_set_count(row, "memory_bytes", scanner->memory_bytes);
    ny_json_set_count(row, "idle_ms", scanner->is_idle ? scanner->idle_micros / 1000 : UINT64_MAX);
    ny_json_set_count(row, "expires_in_ms", scanner->is_idle ? scanner->left_micros / 1000 : UINT64_MAX);
}

ny_code ny_describe_scans(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments, (void)status;
    ny_arena arena = {0};
    ny_scanner_list scanners = {0};
    ny_node_inspect_scanners(server->node, &arena, &scanners);
    json_t *rows = ny_json_add_array(out, "scans");
    for (size_t i = 0; i < scanners.count; i++)
        describe_scanner(server->node, &scanners.items[i], ny_json_add_row(rows));
    free(scanners.items);
    ny_arena_free(&arena);
    return NY_OK;
}

/* What Linux says of a process or a thread, in the fields of its `stat` file. */
typedef struct {
    char name[64];
    char state;
    uint64_t user_ms, system_ms, resident_bytes;
} task_stat;

static bool read_stat(const char *path, task_stat *out) {
    enum { STATE_FIELD = 3, USER_FIELD = 14, SYSTEM_FIELD = 15, RESIDENT_FIELD = 24 };
    char line[1024];
    FILE *file = fopen(path, "re");
    if (!file) return false;
    line[fread(line, 1, sizeof line - 1, file)] = 0;
    (void)fclose(file);
    char *name = strchr(line, '('), *at = strrchr(line, ')');
    if (!name || !at || strlen(at) < strlen(") R")) return false;
    (void)snprintf(out->name, sizeof out->name, "%.*s", (int)(at - name - 1), name + 1);
    out->state = at[2];
    at += strlen(") R");
    uint64_t fields[RESIDENT_FIELD + 1], ticks_per_sec = (uint64_t)sysconf(_SC_CLK_TCK);
    for (size_t i = STATE_FIELD + 1; i < NY_COUNT(fields); i++) fields[i] = strtoull(at, &at, 10);
    out->user_ms = fields[USER_FIELD] * 1000 / ticks_per_sec;
    out->system_ms = fields[SYSTEM_FIELD] * 1000 / ticks_per_sec;
    out->resident_bytes = fields[RESIDENT_FIELD] * (uint64_t)sysconf(_SC_PAGESIZE);
    return true;
}

ny_code ny_describe_memory(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments, (void)status;
    ny_node_details node = ny_node_inspect(server->node);
    task_stat process;
    ny_json_set_count(out, "resident_bytes",
                      read_stat("/proc/self/stat", &process) ? process.resident_bytes : UINT64_MAX);
    ny_json_set_count(out, "limit_bytes", node.memory_limit_bytes + server->sql_bytes);
    ny_json_set_count(out, "machine_bytes", ny_os_memory_bytes(server->os));
#ifdef __GLIBC__
    struct mallinfo2 heap = mallinfo2();
    ny_json_set_count(out, "heap_used_bytes", heap.uordblks + heap.hblkhd);
    ny_json_set_count(out, "heap_free_bytes", heap.fordblks);
#endif
    json_t *rows = ny_json_add_array(out, "budgets");
    for (size_t i = 0; i < NY_COUNT(node.memory); i++) {
        json_t *row = ny_json_add_row(rows);
        ny_json_set_text(row, "name", node.memory[i].name);
        ny_json_set_count(row, "used_bytes", node.memory[i].used_bytes);
        ny_json_set_count(row, "limit_bytes", node.memory[i].limit_bytes);
    }
    return NY_OK;
}

ny_code ny_describe_threads(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments;
    ny_names ids = {0};
    ny_code code = ny_dir_list(server->os, "/proc/self/task", &ids, status);
    json_t *rows = ny_json_add_array(out, "threads");
    for (size_t i = 0; i < ids.count; i++) {
        char *path = ny_format("/proc/self/task/%s/stat", ids.items[i]);
        task_stat thread;
        if (read_stat(path, &thread)) {
            json_t *row = ny_json_add_row(rows);
            ny_json_set_text(row, "id", ids.items[i]);
            ny_json_set_text(row, "name", thread.name);
            ny_json_set_text(row, "state", thread.state == 'R' ? "running" : thread.state == 'D' ? "on disk" : "idle");
            ny_json_set_count(row, "user_ms", thread.user_ms);
            ny_json_set_count(row, "system_ms", thread.system_ms);
        }
        free(path);
    }
    ny_names_free(&ids);
    return code;
}

ny_code ny_describe_flags(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments, (void)status;
    ny_arena arena = {0};
    ny_flag_reports flags = {0};
    ny_flags_report(server->flags, &arena, &flags);
    json_t *rows = ny_json_add_array(out, "flags");
    for (const ny_flag_report *flag = flags.items; flag < flags.items + flags.count; flag++) {
        json_t *row = ny_json_add_row(rows);
        ny_json_set_text(row, "name", flag->name);
        ny_json_set_text(row, "value", flag->value);
        ny_json_set_text(row, "state", !flag->help ? "ignored" : flag->is_default ? "default" : "set");
        ny_json_set_flag(row, "is_live", flag->is_live);
        ny_json_set_text(row, "help", flag->help);
    }
    free(flags.items);
    ny_arena_free(&arena);
    return NY_OK;
}

/* Takes the text up to a character, and passes over that, and the space after a colon. */
static json_t *take_until(ny_slice *text, char end) {
    const uint8_t *found = memchr(text->data, end, text->size);
    size_t size = found ? (size_t)(found - text->data) : text->size, used = NY_MIN(size + 1, text->size);
    json_t *taken = ny_json_text((ny_slice){text->data, size});
    if (end == ':' && used < text->size) used++;
    *text = (ny_slice){text->data + used, text->size - used};
    return taken;
}

ny_code ny_describe_logs(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)server, (void)arguments, (void)status;
    ny_buffer recent = {0};
    ny_log_copy_recent(&recent);
    json_t *rows = ny_json_add_array(out, "lines");
    for (ny_slice rest = ny_buffer_slice(&recent); rest.size > 0;) {
        json_t *row = ny_json_add_row(rows);
        json_object_set_new(row, "time", take_until(&rest, ' '));
        json_object_set_new(row, "level", take_until(&rest, ':'));
        json_object_set_new(row, "message", take_until(&rest, '\n'));
    }
    ny_buffer_free(&recent);
    return NY_OK;
}
