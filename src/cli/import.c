#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/import_options.h"
#include "cli/import_report.h"
#include "cli/interrupt.h"
#include "cli/progress.h"
#include "cli/target.h"
#include "sql/export/output.h"
#include "sql/export/records.h"

enum { SHOWN_REJECTS_MAX = 10 };

typedef struct {
    ny_progress progress;
    ny_output *rejects; /* NULL without --rejects. */
    uint64_t reject_count;
} console;

static void show_progress(void *context, const char *activity, double fraction) {
    ny_progress_show(&((console *)context)->progress, activity, fraction);
}

static void show_warning(void *context, const char *message) {
    ny_progress_clear(&((console *)context)->progress);
    ny_cli_print_message("warning: ", message);
}

static ny_code save_reject(ny_output *file, const ny_import_reject *reject, ny_status *status) {
    ny_buffer line = {0};
    ny_records_put_csv_text(&line, ny_slice_of(reject->path));
    ny_put_format(&line, ",%" PRIu64 ",", reject->line);
    ny_records_put_csv_text(&line, ny_slice_of(reject->message));
    ny_put_u8(&line, ',');
    if (reject->record.size > 0) ny_records_put_csv_text(&line, reject->record);
    ny_put_u8(&line, '\n');
    ny_code code = ny_output_write(file, ny_buffer_slice(&line), status);
    ny_buffer_free(&line);
    return code;
}

static ny_code on_reject(void *context, const ny_import_reject *reject, ny_status *status) {
    console *self = context;
    if (++self->reject_count <= SHOWN_REJECTS_MAX) {
        char *message = ny_format("%s: %s", reject->path, reject->message);
        ny_progress_clear(&self->progress);
        ny_cli_print_message("rejected: ", message);
        free(message);
    }
    return self->rejects ? save_reject(self->rejects, reject, status) : NY_OK;
}

static void print_offer(const ny_key_offer *offer) {
    ny_buffer text = {0};
    ny_put_text(&text, "The new table needs a key. ");
    if (offer->count == 0) ny_put_text(&text, "No column or pair of columns is unique.");
    else if (offer->examined_all) ny_put_text(&text, "These are unique in the input:");
    else ny_put_format(&text, "These are unique in the first %" PRIu64 " rows:", offer->examined_rows);
    for (uint32_t i = 0; i < offer->count; i++) {
        ny_put_format(&text, "\n  %2u  ", i + 1);
        ny_key_candidate_put(&text, &offer->candidates[i]);
    }
    ny_put_format(&text, "\n  %2u  --auto-id (number the rows)", offer->count + 1);
    ny_cli_print_message("", ny_buffer_text(&text));
    ny_buffer_free(&text);
}

static ny_code ask_for_key(void *context, const ny_key_offer *offer, uint32_t *choice, ny_status *status) {
    ny_progress_clear(&((console *)context)->progress);
    print_offer(offer);
    for (;;) {
        char answer[64], *end;
        (void)fprintf(stderr, "Which one? [1-%u, Enter for 1, q to quit] ", offer->count + 1);
        if (!fgets(answer, sizeof answer, stdin) || answer[0] == 'q')
            return ny_fail(status, NY_ABORTED, "no key was chosen");
        unsigned long number = strtoul(answer, &end, 10);
        if (answer[0] == '\n') number = 1;
        if (*end != '\n' || number < 1 || number > offer->count + 1) continue;
        *choice = (uint32_t)number - 1;
        return NY_OK;
    }
}

/* Before the database is opened, so that a mistyped name does not leave an empty one behind. */
static ny_code check_paths(const ny_import_options *options, const char *rejects_path, ny_status *status) {
    struct stat input, rejects;
    bool rejects_exist = rejects_path && stat(rejects_path, &rejects) == 0 && S_ISREG(rejects.st_mode);
    for (size_t i = 0; i < options->paths.count; i++) {
        const char *path = options->paths.items[i];
        if ((strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(path, &input)) != 0)
            return ny_fail(status, NY_IO_ERROR, "cannot read %s: %s", path, strerror(errno));
        if (rejects_exist && input.st_dev == rejects.st_dev && input.st_ino == rejects.st_ino)
            return ny_fail(status, NY_INVALID_ARGUMENT, "--rejects would overwrite the input %s", path);
    }
    return NY_OK;
}

static ny_code open_rejects(console *self, const char *path, ny_status *status) {
    ny_code code = ny_output_open(path, false, &self->rejects, status);
    return code == NY_OK ? ny_output_write(self->rejects, ny_slice_of("file,line,error,record\n"), status) : code;
}

static ny_exit import_and_report(const ny_arguments *arguments, const ny_import_options *options, console *self) {
    /* A dry run does not even make the directory. */
    ny_client *client = NULL;
    const char *target = arguments->operands.items[0];
    if (!options->dry_run || ny_target_is_server(target) || access(target, F_OK) == 0) {
        ny_exit opened = ny_cli_open_target(arguments, true, &client);
        if (opened != NY_EXIT_OK) return opened;
    }
    ny_import_report report;
    ny_status status, saving;
    ny_code code = ny_import_run(client, options, &report, &status);
    ny_code saved =
        self->rejects && (code == NY_OK || self->reject_count > 0) ? ny_output_commit(self->rejects, &saving) : NY_OK;
    ny_client_close(client);
    ny_progress_clear(&self->progress);

    if (self->reject_count > SHOWN_REJECTS_MAX)
        (void)fprintf(stderr, "rejected: %" PRIu64 " more%s\n", self->reject_count - SHOWN_REJECTS_MAX,
                      self->rejects ? "" : "; --rejects FILE lists them all");
    for (size_t i = 0; i < report.notes.count; i++) ny_cli_print_message("note: ", report.notes.items[i]);
    if (code == NY_OK && ny_arguments_get(arguments, "json")) ny_import_print_json(options, &report);
    else if (code == NY_OK) ny_import_print_summary(options, &report);
    ny_import_report_free(&report);
    ny_exit result = saved == NY_OK ? NY_EXIT_OK : ny_cli_failure(&saving);
    return code == NY_OK ? result : ny_cli_failure(&status);
}

static ny_exit run(const ny_arguments *arguments) {
    ny_arena arena = {0};
    ny_import_options options;
    ny_client_options target;
    ny_status status;
    console self = {.progress = ny_progress_start()};
    const char *rejects_path = ny_arguments_get(arguments, "rejects");
    ny_exit result;
    if (ny_import_read_options(arguments, &arena, &options, &status) != NY_OK ||
        ny_cli_target_options(arguments, &target, &status) != NY_OK) {
        result = ny_cli_usage_failure(arguments->command, &status);
    } else if (check_paths(&options, rejects_path, &status) != NY_OK ||
               (rejects_path && open_rejects(&self, rejects_path, &status) != NY_OK)) {
        result = ny_cli_failure(&status);
    } else {
        options.interrupted = ny_interrupt_flag();
        options.context = &self;
        options.progress = show_progress;
        options.warn = show_warning;
        options.reject = on_reject;
        if (isatty(STDIN_FILENO) && isatty(STDERR_FILENO)) options.choose_key = ask_for_key;
        result = import_and_report(arguments, &options, &self);
    }
    ny_output_close(self.rejects);
    ny_arena_free(&arena);
    return result;
}

#define OPTION(flag, value_name, text)                                                                                 \
    { .name = (flag), .value = (value_name), .help = (text) }
#define REPEATED(flag, value_name, text)                                                                               \
    { .name = (flag), .value = (value_name), .help = (text), .repeats = true }

static const ny_option options[] = {
    REPEATED("key", "A,B",
             "A new table's key columns, by name or position. Without it, the unique columns are offered"),
    OPTION("auto-id", NULL, "Number a new table's rows, for data with no unique columns"),
    OPTION("mode", "MODE",
           "upsert (the default) adds new keys and updates changed rows; insert takes a key that exists for a bad row; "
           "ignore leaves stored rows alone; sync is upsert that also deletes the rows that the input lacks; "
           "delete removes the input's keys"),
    OPTION("delete-sequence", "VALUE", "The sequence of sync's deletes: stored rows above it are kept"),
    OPTION("dry-run", NULL, "Give the counts and change nothing"),
    OPTION("no-atomic", NULL, "Write batch by batch, with no limit on size: a crash can leave part of it done"),
    OPTION("json", NULL, "Print the result as a JSON object"),
    REPEATED("type", "COLUMN=TYPE", "The type of a new column, such as zip=string or 'price=decimal(10,2)'"),
    OPTION("add-columns", NULL, "Add the columns that an existing table lacks"),
    OPTION("alter-columns", NULL,
           "Change an existing table's columns to the types that the input needs, or that --type gives"),
    REPEATED("skip-column", "NAME", "Leave a column of the input out"),
    OPTION("max-rejects", "N", "Import the good rows if at most N are bad"),
    OPTION("rejects", "FILE", "Import the good rows, and list the bad ones in this CSV file"),
    OPTION("allow-empty", NULL, "Let sync delete every row when the input has none"),
    OPTION("round", NULL, "Round numbers and times that are too precise for their column"),
    OPTION("format", "FORMAT", "csv, tsv, jsonl or parquet, if the content is not recognised"),
    OPTION("encoding", "NAME", "Such as utf-8, windows-1252 or shift_jis"),
    OPTION("delimiter", "CHAR", "The character between fields, or tab"),
    OPTION("no-quotes", NULL, "A quotation mark is a character like any other"),
    OPTION("header-line", "N", "The column names are on this line; earlier lines are skipped"),
    OPTION("no-header", NULL, "No line has names: columns are the table's in order, or column1, column2..."),
    OPTION("columns", "A,B", "No line has names, and these are the columns"),
    OPTION("skip-footer", "N", "Skip the last N lines"),
    OPTION("keep-footer", NULL, "Never take the last lines for notes or totals"),
    OPTION("fill-short-rows", NULL, "Fields missing at the end of a row are NULL"),
    OPTION("keep-spaces", NULL, "Do not trim text that is not in quotes"),
    REPEATED("null", "TEXT", "Exactly these texts mean NULL, in place of NA and the like; '' for none"),
    OPTION("decimal", "MARK", "The decimal mark: . or ,"),
    OPTION("date-order", "ORDER", "dmy, mdy or ymd, for dates such as 01/02/2026"),
    OPTION("timezone", "ZONE", "For times without an offset, such as Europe/Berlin or +01:00; the default is UTC"),
    OPTION("all-text", NULL, "Make every new column a STRING, and keep each field as written"),
    NY_MEMORY_LIMIT_OPTION,
};

const ny_command ny_import_command = {
    .name = "import",
    .operands = "TARGET TABLE FILE...",
    .operands_min = 3,
    .operands_max = SIZE_MAX,
    .summary = "Load CSV, TSV, JSON Lines or Parquet files into a table",
    .description =
        "Loads CSV, TSV, JSON Lines and Parquet files, gzipped or not; a FILE of - is standard input. Creates\n"
        "the database and the table if they are missing, and writes only the rows that are new or differ.\n"
        "It says what it guessed, and never alters a value silently. A bad row stops it with nothing\n"
        "changed, unless rejects are allowed. Readers see all of it at once, or none of it. Give the\n"
        "timestamp that it prints to --as-of to see the table as this import left it.\n",
    .examples = "nyala import db flights january.csv --key id\n"
                "nyala import db flights february.csv.gz march.parquet\n"
                "nyala import db customers today.csv --mode sync --dry-run\n"
                "nyala import db orders orders.csv --key shop,number --type zip=string --rejects bad.csv\n"
                "zstdcat events.jsonl.zst | nyala import db events - --auto-id\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .run = run,
};
