#include "sql/export/export.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/as_of.h"
#include "cli/interrupt.h"
#include "cli/progress.h"

static ny_code read_options(const ny_arguments *arguments, ny_export_options *options, ny_as_of *as_of,
                            ny_status *status) {
    static const char *const names[] = {"csv", "tsv", "jsonl", "json", "parquet"};
    static const ny_export_format formats[] = {NY_EXPORT_CSV, NY_EXPORT_TSV, NY_EXPORT_JSONL, NY_EXPORT_JSONL,
                                               NY_EXPORT_PARQUET};
    bool has_known_extension = ny_export_read_extension(options);
    options->gzip |= ny_arguments_get(arguments, "gzip") != NULL;
    size_t chosen = NY_COUNT(names);
    ny_code code = ny_arguments_choose(arguments, "format", names, NY_COUNT(names), &chosen, status);
    if (code != NY_OK) return code;
    if (chosen < NY_COUNT(names)) options->format = formats[chosen];
    else if (!has_known_extension)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "the extension of %s names no format; use .csv, .tsv, .jsonl or .parquet, or pass --format",
                       options->path);
    bool is_binary = options->gzip || options->format == NY_EXPORT_PARQUET;
    if (is_binary && strcmp(options->path, "-") == 0 && isatty(STDOUT_FILENO))
        return ny_fail(status, NY_INVALID_ARGUMENT, "this format is binary; redirect it, or give a file name");
    return ny_cli_read_time("--as-of", ny_arguments_get(arguments, "as-of"), as_of, status);
}

/* *client is NULL after a failure. */
static ny_exit open_at(const ny_arguments *arguments, ny_as_of as_of, ny_client **client, ny_timestamp *snapshot) {
    const ny_table *table = NULL;
    ny_exit result = ny_cli_open_table(arguments, client, &table);
    if (result == NY_EXIT_OK) result = ny_cli_resolve_time(arguments, *client, table, "--as-of", as_of, snapshot);
    ny_table_release(table);
    if (result == NY_EXIT_OK) return result;
    ny_client_close(*client);
    *client = NULL;
    return result;
}

static void show_progress(void *context, const char *activity, double fraction) {
    ny_progress_show(context, activity, fraction);
}

static ny_exit run(const ny_arguments *arguments) {
    ny_progress progress = ny_progress_start();
    ny_export_options options = {.table = arguments->operands.items[1],
                                 .path = arguments->operands.items[2],
                                 .interrupted = ny_interrupt_flag(),
                                 .context = &progress};
    bool to_stdout = strcmp(options.path, "-") == 0;
    if (!to_stdout || !isatty(STDOUT_FILENO)) options.progress = show_progress;
    ny_status status;
    ny_as_of as_of = {0};
    if (read_options(arguments, &options, &as_of, &status) != NY_OK)
        return ny_cli_usage_failure(arguments->command, &status);
    ny_client *client;
    ny_exit opened = open_at(arguments, as_of, &client, &options.snapshot);
    if (opened != NY_EXIT_OK) return opened;
    ny_export_report report;
    ny_code code = ny_export_run(client, &options, &report, &status);
    ny_progress_clear(&progress);
    ny_client_close(client);
    if (code != NY_OK && status.posix_code == EPIPE) return NY_EXIT_FAILED; /* The reader, such as head, had enough. */
    if (code != NY_OK) return ny_cli_failure(&status);
    uint64_t rows = report.row_count;
    if (report.is_unsorted)
        (void)fputs("note: the rows are not in key order, as sorting them needs a higher --memory-limit\n", stderr);
    if (!to_stdout)
        (void)fprintf(stderr, "Exported %" PRIu64 " row%s to %s\n", rows, rows == 1 ? "" : "s", options.path);
    return NY_EXIT_OK;
}

static const ny_option options[] = {
    {.name = "format", .value = "FORMAT", .help = "csv, tsv, jsonl or parquet, whatever the extension"},
    {.name = "gzip", .help = "Compress, as a name that ends in .gz does"},
    {.name = "as-of",
     .value = "TIME",
     .help = "The table as it was at this tag or ISO 8601 time (UTC without an offset)"},
    NY_MEMORY_LIMIT_OPTION,
};

const ny_command ny_export_command = {
    .name = "export",
    .operands = "TARGET TABLE FILE",
    .operands_min = 3,
    .operands_max = 3,
    .summary = "Write a table to a CSV, TSV, JSON Lines or Parquet file",
    .description = "Writes a table in key order, in the format that FILE's extension names: .csv, .tsv, .jsonl or\n"
                   ".parquet, with .gz to compress. A FILE of - is standard output. The file appears only when it is\n"
                   "complete, and importing it again changes nothing.\n",
    .examples = "nyala export db flights flights.parquet\n"
                "nyala export db flights monday.csv.gz --as-of 2026-03-02T09:00:00Z\n"
                "nyala export db flights - --format jsonl | head\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .run = run,
};
