#include "client/revert.h"

#include <inttypes.h>

#include "catalog/rules.h"
#include "cli/as_of.h"
#include "cli/diff_output.h"
#include "cli/interrupt.h"
#include "cli/progress.h"
#include "client/transaction.h"
#include "node/node.h"

enum { SHOWN_ROWS_MAX = 10 };

typedef struct {
    ny_revert_options options;
    ny_diff_printer printer;
    uint32_t shown_count;
    ny_progress progress;
} command;

static uint64_t total_of(ny_net_counts counts) {
    return counts.inserted + counts.updated + counts.deleted;
}

static ny_code observe(void *context, const ny_net_rows *rows, ny_net_counts so_far, ny_status *status) {
    command *self = context;
    if (self->options.is_dry_run && self->shown_count < SHOWN_ROWS_MAX) {
        ny_net_rows shown = *rows;
        shown.count = NY_MIN(rows->count, SHOWN_ROWS_MAX - self->shown_count);
        self->shown_count += shown.count;
        ny_progress_clear(&self->progress);
        return ny_diff_print(&self->printer, &shown, status);
    }
    ny_label activity;
    (void)snprintf(activity.text, sizeof activity.text, "%" PRIu64 " rows", total_of(so_far));
    ny_progress_show(&self->progress, activity.text, -1);
    return NY_OK;
}

static void print_report(const command *self, const ny_revert_report *report) {
    ny_label time = ny_instant_name(ny_timestamp_micros(self->options.to)), counts = ny_net_counts_text(report->counts);
    uint64_t total = total_of(report->counts);
    if (total == 0) {
        printf("Nothing to revert: the rows are as they were at %s\n", time.text);
    } else if (self->options.is_dry_run) {
        if (total > self->shown_count)
            printf("... and %" PRIu64 " more, which nyala diff shows\n", total - self->shown_count);
        printf("Dry run: a revert to %s would leave %s\n", time.text, counts.text);
    } else {
        printf("Reverted to %s: %s\nTo undo this, revert --to %" PRIu64 "\n", time.text, counts.text, report->from);
    }
}

/* A mistyped year must not look like a table that needs no revert. */
static ny_code check_is_past(ny_client *client, ny_timestamp time, ny_status *status) {
    int64_t micros = ny_timestamp_micros(time);
    if (micros <= ny_os_wall_micros(ny_os_real()) + NY_FUTURE_MICROS_MAX || time <= ny_client_snapshot(client))
        return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "%s is in the future", ny_instant_name(micros).text);
}

static ny_exit revert(command *self, ny_client *client, const ny_table *table) {
    ny_status status;
    ny_revert_report report;
    self->printer.schema = table->schema;
    self->progress = ny_progress_start();
    ny_code code = check_is_past(client, self->options.to, &status);
    if (code == NY_OK) code = ny_revert_run(client, table, &self->options, &report, &status);
    ny_progress_clear(&self->progress);
    if (code == NY_OK) print_report(self, &report);
    else if (!self->options.is_dry_run && !ny_commit_is_in_doubt(&status))
        ny_status_prefix(&status, "nothing was reverted");
    if (code == NY_OK && total_of(report.counts) > 0 && ny_table_expires_rows(table))
        ny_cli_print_message("note: ", "rows that are too old expire again; to keep them, unset the table's expiry "
                                       "before the revert");
    return code == NY_OK ? NY_EXIT_OK : ny_cli_failure(&status);
}

static ny_exit run(const ny_arguments *arguments) {
    command self = {.options = {.is_dry_run = ny_arguments_get(arguments, "dry-run") != NULL,
                                .interrupted = ny_interrupt_flag(),
                                .observe = observe,
                                .context = &self}};
    ny_status status;
    ny_as_of to;
    const char *text = ny_arguments_get(arguments, "to");
    ny_code code = text ? ny_cli_read_time("--to", text, &to, &status)
                        : ny_fail(&status, NY_INVALID_ARGUMENT, "--to must say which time or tag to go back to");
    if (code != NY_OK) return ny_cli_usage_failure(arguments->command, &status);
    ny_client *client = NULL;
    const ny_table *table = NULL;
    ny_exit result = ny_cli_open_table(arguments, &client, &table);
    if (result == NY_EXIT_OK) result = ny_cli_resolve_time(arguments, client, table, "--to", to, &self.options.to);
    if (result == NY_EXIT_OK) result = revert(&self, client, table);
    ny_diff_printer_free(&self.printer);
    ny_table_release(table);
    ny_client_close(client);
    return result;
}

static const ny_option options[] = {
    {.name = "to", .value = "TIME", .help = "The time or tag to go back to. It is required"},
    {.name = "dry-run", .help = "Show the first changes and count all, but write nothing"},
    NY_MEMORY_LIMIT_OPTION,
};

const ny_command ny_revert_command = {
    .name = "revert",
    .operands = "TARGET TABLE",
    .operands_min = 2,
    .operands_max = 2,
    .summary = "Put a table's rows back as they were at an earlier time",
    .description =
        "Undoes all changes to the rows since a time, in one atomic commit. That commit is new history, so it\n"
        "can be reverted too. Columns and partitions stay as they are.\n" NY_TIME_HELP,
    .examples = "nyala revert db flights --to before_cleanup --dry-run\n"
                "nyala revert db flights --to 2026-01-31T12:30:00Z\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .run = run,
};
