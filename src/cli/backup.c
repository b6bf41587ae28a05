/* The commands backup and restore. */
#include "sql/backup/backup.h"

#include <inttypes.h>

#include "catalog/definition.h"
#include "cli/interrupt.h"
#include "cli/progress.h"
#include "cli/target.h"
#include "column/format.h"
#include "sql/as_of.h"

typedef struct {
    ny_backup_options options;
    NY_ARRAY(const char *) tables;
    ny_progress progress;
    const char *note_prefix;
} command;

static void show_progress(void *context, const char *activity, double fraction) {
    ny_progress_show(&((command *)context)->progress, activity, fraction);
}

static void show_note(void *context, const char *message) {
    command *self = context;
    ny_progress_clear(&self->progress);
    ny_cli_print_message(self->note_prefix, message);
}

static void start(command *self, const ny_arguments *arguments, const char *folder) {
    *self = (command){.progress = ny_progress_start(), .note_prefix = "note: "};
    for (size_t i = 0; i < arguments->options.count; i++)
        if (strcmp(arguments->options.items[i].name, "table") == 0)
            NY_PUSH(self->tables, arguments->options.items[i].value);
    self->options = (ny_backup_options){.folder = folder,
                                        .tables = self->tables.items,
                                        .table_count = self->tables.count,
                                        .interrupted = ny_interrupt_flag(),
                                        .context = self,
                                        .progress = show_progress,
                                        .note = show_note};
}

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static void print_backup(const ny_backup_summary *backup) {
    printf("Backup %" PRIu32 " of %s: %" PRIu32 " table%s, %" PRIu32 " of them whole; %" PRIu64 " row%s in %" PRIu64
           " bytes\n",
           backup->number, ny_instant_name(ny_timestamp_micros(backup->snapshot)).text, backup->table_count,
           plural(backup->table_count), backup->full_count, backup->rows, plural(backup->rows), backup->bytes);
}

static ny_exit run_backup(const ny_arguments *arguments) {
    ny_client *client = NULL;
    ny_exit opened = ny_cli_open_target(arguments, false, &client);
    if (opened != NY_EXIT_OK) return opened;
    command self;
    start(&self, arguments, arguments->operands.items[1]);
    self.options.is_full = ny_arguments_get(arguments, "full") != NULL;
    self.options.holds_nothing = ny_arguments_get(arguments, "no-hold") != NULL;
    ny_backup_summary summary;
    ny_status status;
    ny_code code = ny_backup_run(client, &self.options, &summary, &status);
    ny_progress_clear(&self.progress);
    ny_client_close(client);
    free((void *)self.tables.items);
    if (code == NY_OK) print_backup(&summary);
    else ny_status_prefix(&status, "no backup was made");
    return code == NY_OK ? NY_EXIT_OK : ny_cli_failure(&status);
}

static ny_code read_restore_options(const ny_arguments *arguments, ny_backup_options *options, ny_status *status) {
    bool only_looks = ny_arguments_get(arguments, "verify") || ny_arguments_get(arguments, "list");
    if (!only_looks && arguments->operands.count < 2)
        return ny_fail(status, NY_INVALID_ARGUMENT, "give a TARGET, or else --verify or --list");
    const char *time = ny_arguments_get(arguments, "as-of");
    if (time && ny_arguments_get(arguments, "backup"))
        return ny_fail(status, NY_INVALID_ARGUMENT, "give --backup or --as-of, not both");
    options->suffix = ny_arguments_get(arguments, "suffix");
    options->omits_expiry = ny_arguments_get(arguments, "no-expiry") != NULL;
    ny_code code = ny_arguments_number(arguments, "backup", 1, INT32_MAX, &options->number, status);
    if (code == NY_OK)
        code = ny_arguments_number(arguments, "replicas", 1, NY_TABLE_REPLICAS_MAX, &options->replica_count, status);
    if (code == NY_OK && time) code = ny_as_of_parse(time, &options->as_of, status);
    if (!only_looks && !options->number && !time) options->as_of = NY_TIMESTAMP_MAX;
    return code;
}

static ny_exit restore_verified(command *self, const ny_arguments *arguments, uint32_t number) {
    ny_arguments target_first = *arguments;
    target_first.operands.items++;
    target_first.operands.count--;
    ny_client *client = NULL;
    ny_exit opened = ny_cli_open_target(&target_first, true, &client);
    if (opened != NY_EXIT_OK) return opened;
    self->options.number = number;
    self->note_prefix = "note: ";
    ny_backup_summary done;
    ny_status status;
    ny_code code = ny_backup_restore(client, &self->options, &done, &status);
    ny_progress_clear(&self->progress);
    ny_client_close(client);
    if (code != NY_OK) {
        ny_status_prefix(&status, "stopped with %" PRIu32 " table%s restored", done.table_count,
                         plural(done.table_count));
        return ny_cli_failure(&status);
    }
    printf("Restored %" PRIu32 " table%s from backup %" PRIu32 " of %s\n", done.table_count, plural(done.table_count),
           done.number, ny_instant_name(ny_timestamp_micros(done.snapshot)).text);
    return NY_EXIT_OK;
}

static ny_exit check_and_restore(command *self, const ny_arguments *arguments) {
    bool verifies = ny_arguments_get(arguments, "verify"), lists = ny_arguments_get(arguments, "list");
    ny_backup_summaries backups = {0};
    ny_status status;
    self->note_prefix = "error: ";
    ny_code code = (lists && !verifies ? ny_backup_list : ny_backup_verify)(&self->options, &backups, &status);
    ny_progress_clear(&self->progress);
    for (size_t i = 0; (lists || verifies) && i < backups.count; i++) print_backup(&backups.items[i]);
    if (code == NY_OK && verifies) printf("Every piece is whole.\n");
    if (code != NY_OK && !lists && !verifies) ny_status_prefix(&status, "nothing was restored");
    ny_exit result = code != NY_OK       ? ny_cli_failure(&status)
                     : lists || verifies ? NY_EXIT_OK
                                         : restore_verified(self, arguments, backups.items[0].number);
    free(backups.items);
    return result;
}

static ny_exit run_restore(const ny_arguments *arguments) {
    command self;
    start(&self, arguments, arguments->operands.items[0]);
    ny_status status;
    ny_exit result = read_restore_options(arguments, &self.options, &status) == NY_OK
                         ? check_and_restore(&self, arguments)
                         : ny_cli_usage_failure(arguments->command, &status);
    free((void *)self.tables.items);
    return result;
}

static const ny_option backup_options[] = {
    {.name = "table", .value = "TABLE", .help = "Only this table", .repeats = true},
    {.name = "full", .help = "Copy all rows again, so that this backup needs no earlier one"},
    {.name = "no-hold", .help = "Keep no history for the next backup beyond what the tables keep anyway"},
    NY_MEMORY_LIMIT_OPTION,
};

const ny_command ny_backup_command = {
    .name = "backup",
    .operands = "TARGET FOLDER",
    .operands_min = 2,
    .operands_max = 2,
    .summary = "Back up tables to a folder of Parquet files, in full or their changes",
    .description =
        "Adds a backup to FOLDER: all tables as of one moment, while they are in use. The first copies their\n"
        "rows, and each later one only what has changed. A backup appears when it is complete, and never\n"
        "touches an earlier one.\n",
    .examples = "nyala backup db backups\n"
                "nyala backup kudu://localhost:7051 backups --table orders --full\n",
    .options = backup_options,
    .option_count = NY_COUNT(backup_options),
    .run = run_backup,
};

static const ny_option restore_options[] = {
    {.name = "backup", .value = "N", .help = "That backup, and not the latest"},
    {.name = "as-of", .value = "TIME", .help = "The latest backup that is no later than this ISO 8601 time"},
    {.name = "table", .value = "TABLE", .help = "Only this table", .repeats = true},
    {.name = "suffix", .value = "TEXT", .help = "Add this to the tables' names, to restore beside the originals"},
    {.name = "replicas", .value = "N", .help = "Of each table; by default as many as it had, if the cluster allows"},
    {.name = "no-expiry", .help = "Leave out the properties by which old rows and ranges would go at once"},
    {.name = "verify", .help = "Check every file of all backups, or of the chosen one, and restore nothing"},
    {.name = "list", .help = "List the backups, and restore nothing"},
    NY_MEMORY_LIMIT_OPTION,
};

const ny_command ny_restore_command = {
    .name = "restore",
    .operands = "FOLDER [TARGET]",
    .operands_min = 1,
    .operands_max = 2,
    .summary = "Restore tables from a backup, or check one",
    .description = "Creates the tables of a backup in TARGET, with their columns, partitions, properties and rows. It\n"
                   "first checks every file that it will need, and overwrites no table.\n",
    .examples = "nyala restore backups new-db\n"
                "nyala restore backups db --backup 3 --table orders --suffix _monday\n"
                "nyala restore backups --verify\n",
    .options = restore_options,
    .option_count = NY_COUNT(restore_options),
    .run = run_restore,
};
