#include "cli/fs.h"
#include "cli/printable.h"
#include "node/update_dirs.h"

typedef struct {
    bool force;
    size_t event_count, folder_count, log_count, lost_count;
} outcome;

static void put_replica(const ny_dirs_event *event, ny_buffer *line) {
    ny_put_format(line, "tablet %s", event->tablet_id->text);
    if (event->table) ny_put_format(line, " of table %s", event->table);
}

static void describe(const outcome *so_far, const ny_dirs_event *event, ny_buffer *line) {
    const char *path = event->root ? ny_root_path(event->root) : "";
    switch (event->kind) {
    case NY_DIRS_ADDED: ny_put_format(line, "added %s", path); break;
    case NY_DIRS_DRAINED:
        if (!ny_root_is_listed(event->root)) ny_put_format(line, "removed %s, which is now empty", path);
        else
            ny_put_format(line, "removed the %s from %s", ny_root_takes(event->root, NY_ROOT_WAL) ? "data" : "log",
                          path);
        break;
    case NY_DIRS_DEAD:
        ny_put_format(line, "%s %s: %s", so_far->force ? "giving up" : "would give up", path, event->reason->message);
        break;
    case NY_DIRS_MOVED_FOLDER:
    case NY_DIRS_MOVED_LOG:
        ny_put_format(line, "moved the %s of ", event->kind == NY_DIRS_MOVED_LOG ? "log" : "files");
        put_replica(event, line);
        ny_put_format(line, " to %s", path);
        break;
    case NY_DIRS_LOST:
        ny_put_text(line, so_far->force ? "lost: " : "would lose: ");
        put_replica(event, line);
        ny_put_format(line, "%s: %s", event->is_only_replica ? ", its ONLY replica" : "", event->reason->message);
        break;
    }
}

static void report(void *context, const ny_dirs_event *event) {
    outcome *so_far = context;
    so_far->event_count++;
    so_far->folder_count += event->kind == NY_DIRS_MOVED_FOLDER;
    so_far->log_count += event->kind == NY_DIRS_MOVED_LOG;
    so_far->lost_count += event->kind == NY_DIRS_LOST;
    ny_buffer line = {0}, printable = {0};
    describe(so_far, event, &line);
    ny_put_printable(&printable, ny_buffer_slice(&line));
    printf("%s\n", ny_buffer_text(&printable));
    (void)fflush(stdout);
    ny_buffer_free(&line);
    ny_buffer_free(&printable);
}

static ny_exit run(const ny_arguments *arguments) {
    ny_status status;
    ny_disk_layout layout = {.directory = arguments->operands.count ? arguments->operands.items[0] : NULL};
    if (ny_cli_read_layout(arguments, &layout, &status) != NY_OK)
        return ny_cli_usage_failure(arguments->command, &status);
    outcome done = {.force = ny_arguments_get(arguments, "force") != NULL};
    if (ny_node_update_dirs(ny_os_real(), &layout, done.force, report, &done, &status) != NY_OK)
        return ny_cli_failure(&status);
    if (done.event_count == 0) printf("ok: nothing to change\n");
    else
        printf("ok: folders moved: %zu, logs moved: %zu, replicas lost: %zu\n", done.folder_count, done.log_count,
               done.lost_count);
    return NY_EXIT_OK;
}

static const ny_option options[] = {
    NY_LAYOUT_OPTIONS, {.name = "force", .help = "Give up directories that have failed, and the replicas on them"}};

const ny_command ny_fs_update_dirs_command = {
    .name = "fs update_dirs",
    .operands = "[DIR]",
    .operands_max = 1,
    .summary = "Add directories to a server, or drain and remove some",
    .description =
        "Give the flags as they shall be from now on. New directories are formatted. From those that are no\n"
        "longer listed, every tablet's files, log entries and votes move to the others, so nothing is lost.\n"
        "If it is interrupted, run it again. DIR is for a server that is run as 'nyala serve DIR'.\n"
        "\n"
        "A directory that has failed is given up only with --force; without it, the replicas that would be\n"
        "lost are listed. If it is still listed, and missing or empty, it is then formatted anew.\n",
    .examples = "nyala fs update_dirs --fs_wal_dirs=/a/nyala,/c/nyala\n"
                "nyala fs update_dirs db --fs_data_dirs=/a/nyala,/b/nyala\n"
                "nyala fs update_dirs --fs_wal_dirs=/a/nyala --force\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .allows_one_dash = true,
    .run = run,
};
