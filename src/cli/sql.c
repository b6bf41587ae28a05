#include <errno.h>
#include <locale.h>
#include <unistd.h>

#include "cli/as_of.h"
#include "cli/interrupt.h"
#include "cli/shell.h"
#include "cli/target.h"

enum { READ_BYTES = 1 << 20 };

typedef struct {
    const char *target;
    ny_client_options client_options;
    ny_client *client; /* NULL until there is a database. */
    ny_console console;
} sql_command;

static ny_code create_client(void *context, ny_client **out, ny_status *status) {
    sql_command *command = context;
    command->client_options.create = true;
    ny_code code = ny_cli_open_client(command->target, &command->client_options, &command->client, status);
    *out = command->client;
    return code;
}

static void show_progress(void *context, double fraction) {
    ny_progress_show(&((sql_command *)context)->console.progress, "running", fraction);
}

static bool is_missing_or_empty(const char *directory) {
    ny_names names = {0};
    ny_status status;
    ny_code code = ny_dir_list(ny_os_real(), directory, &names, &status);
    bool is_vacant = code == NY_NOT_FOUND || (code == NY_OK && names.count == 0);
    ny_names_free(&names);
    return is_vacant;
}

static ny_code run_ready(ny_console *console, ny_script *script, bool at_end, ny_status *status) {
    ny_code code = NY_OK;
    ny_sql_text statement;
    while (code == NY_OK && ny_script_next(script, at_end, &statement))
        code = ny_console_run(console, statement, status);
    return code;
}

static ny_code run_text(ny_console *console, const char *text, ny_status *status) {
    console->names_lines = strchr(text, '\n') != NULL;
    ny_script script = NY_SCRIPT_EMPTY;
    ny_code code = ny_script_feed(&script, ny_slice_of(text), status);
    if (code == NY_OK) code = run_ready(console, &script, true, status);
    ny_script_free(&script);
    return code;
}

/* Each statement runs as soon as its line has come, so another program can hold a conversation through pipes. */
static ny_code run_standard_input(ny_console *console, ny_status *status) {
    console->names_lines = true;
    ny_script script = NY_SCRIPT_EMPTY;
    uint8_t *piece = ny_alloc(READ_BYTES);
    ny_code code = NY_OK;
    for (ssize_t size = 1; code == NY_OK && size != 0;) {
        size = atomic_load(ny_interrupt_flag()) ? 0 : read(STDIN_FILENO, piece, READ_BYTES);
        if (atomic_load(ny_interrupt_flag())) code = ny_fail(status, NY_ABORTED, "interrupted");
        else if (size >= 0) code = ny_script_feed(&script, (ny_slice){piece, (size_t)size}, status);
        else if (errno != EINTR) code = ny_fail(status, NY_IO_ERROR, "cannot read standard input: %s", strerror(errno));
        if (code == NY_OK) code = run_ready(console, &script, size == 0, status);
    }
    free(piece);
    ny_script_free(&script);
    return code;
}

static ny_code read_options(const ny_arguments *arguments, sql_command *command, ny_as_of *as_of, ny_status *status) {
    static const char *const formats[] = {
        [NY_FORMAT_TABLE] = "table", [NY_FORMAT_CSV] = "csv", [NY_FORMAT_JSON] = "json"};
    size_t format = NY_FORMAT_TABLE;
    const char *time = ny_arguments_get(arguments, "as-of");
    ny_code code = ny_cli_target_options(arguments, &command->client_options, status);
    if (code == NY_OK) code = ny_arguments_choose(arguments, "format", formats, NY_COUNT(formats), &format, status);
    command->console.format = (ny_format_kind)format;
    return code == NY_OK ? ny_cli_read_time("--as-of", time, as_of, status) : code;
}

static void note_missing_database(const sql_command *command) {
    char *note = ny_format("there is no database at %s yet; CREATE TABLE or nyala import makes one", command->target);
    ny_cli_print_message("note: ", note);
    free(note);
}

static ny_exit run_session(sql_command *command, const char *text) {
    ny_console *console = &command->console;
    if (!text && isatty(STDIN_FILENO)) {
        if (!command->client) note_missing_database(command);
        console->times = true;
        return ny_shell_run(console);
    }
    ny_status status;
    bool from_input = !text || strcmp(text, "-") == 0;
    ny_code code = from_input ? run_standard_input(console, &status) : run_text(console, text, &status);
    ny_exit result = code == NY_OK ? NY_EXIT_OK : ny_cli_failure(&status);
    if (!command->client && !command->client_options.create) note_missing_database(command);
    return result;
}

static ny_exit run(const ny_arguments *arguments) {
    (void)setlocale(LC_CTYPE, "C.UTF-8"); /* For the widths of characters; SQL and its results are always UTF-8. */
    ny_status status;
    sql_command command = {.target = arguments->operands.items[0]};
    ny_session_options options = {.create_client = create_client, .on_progress = show_progress, .context = &command};
    ny_as_of as_of = {0};
    if (read_options(arguments, &command, &as_of, &status) != NY_OK)
        return ny_cli_usage_failure(arguments->command, &status);
    if ((ny_target_is_server(command.target) || !is_missing_or_empty(command.target)) &&
        ny_cli_open_client(command.target, &command.client_options, &command.client, &status) != NY_OK)
        return ny_cli_failure(&status);
    ny_exit resolved = ny_arguments_get(arguments, "as-of")
                           ? ny_cli_resolve_time(arguments, command.client, NULL, "--as-of", as_of, &options.as_of)
                           : NY_EXIT_OK;
    if (resolved != NY_EXIT_OK) {
        ny_client_close(command.client);
        return resolved;
    }

    options.client = command.client;
    command.console.session = ny_session_open(&options);
    ny_console_watch_interrupts(&command.console);
    ny_exit result = run_session(&command, arguments->operands.count > 1 ? arguments->operands.items[1] : NULL);
    ny_interrupt_notify(NULL, NULL);
    if (ny_session_transaction_state(command.console.session) != NY_SQL_IDLE)
        ny_cli_print_message("warning: ", "the transaction had no COMMIT, and was rolled back");
    ny_session_close(command.console.session);
    ny_client_close(command.client);
    return result;
}

static const ny_option options[] = {
    {.name = "format", .value = "FORMAT", .help = "table (the default), csv, or json for an array of objects"},
    {.name = "as-of",
     .value = "TIME",
     .help =
         "Read the tables as they were at this tag, or a time such as 2026-01-31T12:30:00Z (UTC without an offset)"},
    NY_MEMORY_LIMIT_OPTION,
};

const ny_command ny_sql_command = {
    .name = "sql",
    .operands = "TARGET [SQL]",
    .operands_min = 1,
    .operands_max = 2,
    .summary = "Run SQL: an argument, a script on standard input, or a shell",
    .description = "Runs SQL on TARGET: a directory, which the first CREATE TABLE makes, or a server. Queries are\n"
                   "DuckDB's; statements that define and change tables are Impala's. Without SQL, it runs the script\n"
                   "on standard input up to its first error or, on a terminal, starts a shell. Rows go to standard\n"
                   "output; counts, warnings and errors go to standard error.\n",
    .examples = "nyala sql db \"create table users (id bigint primary key, name string)\"\n"
                "nyala sql db \"upsert into users values (1, 'Ada'), (2, 'Grace')\"\n"
                "nyala sql db \"select * from users order by id\" --format json\n"
                "nyala sql db \"select count(*) from users\" --as-of 2026-01-31T12:30:00Z\n"
                "nyala sql kudu://localhost:7051 \"show tables\"\n"
                "nyala sql db < script.sql\n"
                "nyala sql db\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .run = run,
};
