#include "cli/as_of.h"
#include "cli/diff_output.h"
#include "cli/interrupt.h"

typedef struct {
    ny_as_of from, to;
    bool only_counts;
    ny_diff_printer printer;
} command;

static ny_code read_options(const ny_arguments *arguments, command *self, ny_status *status) {
    static const char *const formats[] = {[NY_DIFF_TEXT] = "text", [NY_DIFF_JSON] = "json", [NY_DIFF_CSV] = "csv"};
    size_t format = NY_DIFF_TEXT;
    const char *to = arguments->operands.count > 3 ? arguments->operands.items[3] : NULL;
    self->only_counts = ny_arguments_get(arguments, "count") != NULL;
    ny_code code = ny_arguments_choose(arguments, "format", formats, NY_COUNT(formats), &format, status);
    self->printer.format = (ny_diff_format)format;
    if (code == NY_OK) code = ny_cli_read_time("FROM", arguments->operands.items[2], &self->from, status);
    return code == NY_OK ? ny_cli_read_time("TO", to, &self->to, status) : code;
}

static ny_code print_changes(command *self, ny_net_changes *changes, ny_status *status) {
    ny_code code = NY_OK;
    for (ny_net_rows rows = {.count = 1}; code == NY_OK && rows.count > 0;) {
        if (atomic_load(ny_interrupt_flag())) return ny_fail(status, NY_ABORTED, "interrupted");
        code = ny_net_changes_next(changes, &rows, status);
        if (code == NY_OK && !self->only_counts) code = ny_diff_print(&self->printer, &rows, status);
    }
    if (code == NY_OK)
        (void)fprintf(self->only_counts ? stdout : stderr, "%s\n",
                      ny_net_counts_text(ny_net_changes_get_counts(changes)).text);
    return code;
}

static ny_exit compare(const ny_arguments *arguments, command *self, ny_client *client, const ny_table *table) {
    ny_timestamp from = 0, to = 0;
    ny_exit result = ny_cli_resolve_time(arguments, client, table, "FROM", self->from, &from);
    if (result == NY_EXIT_OK) result = ny_cli_resolve_time(arguments, client, table, "TO", self->to, &to);
    if (result != NY_EXIT_OK) return result;
    ny_status status;
    ny_net_changes *changes = NULL;
    self->printer.schema = table->schema;
    ny_code code = ny_net_changes_open(client, table, from, to, &changes, &status);
    if (code == NY_OK) code = print_changes(self, changes, &status);
    ny_net_changes_close(changes);
    return code == NY_OK ? NY_EXIT_OK : ny_cli_failure(&status);
}

static ny_exit run(const ny_arguments *arguments) {
    command self = {0};
    ny_status status;
    if (read_options(arguments, &self, &status) != NY_OK) return ny_cli_usage_failure(arguments->command, &status);
    ny_client *client = NULL;
    const ny_table *table = NULL;
    ny_exit result = ny_cli_open_table(arguments, &client, &table);
    if (result == NY_EXIT_OK) result = compare(arguments, &self, client, table);
    ny_diff_printer_free(&self.printer);
    ny_table_release(table);
    ny_client_close(client);
    return result;
}

static const ny_option options[] = {
    {.name = "format", .value = "FORMAT", .help = "text (the default), json (an object a line) or csv"},
    {.name = "count", .help = "Print only the counts"},
    NY_MEMORY_LIMIT_OPTION,
};

const ny_command ny_diff_command = {
    .name = "diff",
    .operands = "TARGET TABLE FROM [TO]",
    .operands_min = 3,
    .operands_max = 4,
    .summary = "Show how a table's rows differ between two times",
    .description =
        "Prints each key whose row at TO, by default now, is not what it was at FROM: + for a new row, - for\n"
        "one that is gone, and ~ with the cells that differ. What happened in between does not count. The\n"
        "counts go to standard error.\n" NY_TIME_HELP,
    .examples = "nyala diff db flights before_cleanup\n"
                "nyala diff db flights 2026-01-30 2026-01-31 --format json\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .run = run,
};
