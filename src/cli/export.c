#include "sql/export/export.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/interrupt.h"
#include "cli/progress.h"
#include "cli/target.h"
#include "sql/as_of.h"

static ny_code read_options(const ny_arguments *arguments, ny_export_options *options, ny_status *status) {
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
    const char *as_of = ny_arguments_get(arguments, "as-of");
    return as_of ? ny_as_of_parse(as_of, &options->snapshot, status) : NY_OK;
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
    if (read_options(arguments, &options, &status) != NY_OK) return ny_cli_usage_failure(arguments->command, &status);
    ny_client *client;
    ny_exit opened = ny_cli_open_target(arguments, false, &client);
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
    {.name = "as-of", .value = "TIME", .help = "The table as it was at this ISO 8601 time (UTC without an offset)"},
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
