/* Finds the command, prints help and errors, and makes sure that the output arrived. */
#include "cli/command.h"

#include <errno.h>
#include <signal.h>

#include "cli/interrupt.h"
#include "cli/printable.h"
#include "cli/reference.h"
#include "encoding/simd.h"

static const ny_command *const commands[] = {
    &ny_sql_command,     &ny_import_command,      &ny_export_command,        &ny_changes_command, &ny_tag_command,
    &ny_diff_command,    &ny_revert_command,      &ny_backup_command,        &ny_restore_command, &ny_serve_command,
    &ny_cluster_command, &ny_credentials_command, &ny_doctor_command,        &ny_trace_command,   &ny_compact_command,
    &ny_check_command,   &ny_fs_command,          &ny_local_replica_command,
};
static const ny_commands all_commands = {commands, NY_COUNT(commands)};

enum { HELP_COLUMNS = 100, OPTION_COLUMNS = 26 };

static void print_wrapped(const char *text, int column, FILE *stream) {
    while (*text) {
        int size = (int)strcspn(text, " ");
        if (column > OPTION_COLUMNS && column + 1 + size > HELP_COLUMNS) column = fprintf(stream, "\n") - 1;
        column += fprintf(stream, "%*s%.*s", NY_MAX(OPTION_COLUMNS - column, 1), "", size, text);
        text += size;
        text += strspn(text, " ");
    }
    (void)fputc('\n', stream);
}

static void print_option(const ny_option *option, FILE *stream) {
    int column = fprintf(stream, "  --%s %s", option->name, option->value ? option->value : "");
    if (column + 2 > OPTION_COLUMNS) column = fprintf(stream, "\n") - 1;
    print_wrapped(option->help, column, stream);
}

static void print_actions(const ny_command *command, FILE *stream) {
    (void)fputs("Actions, each with its own --help:\n", stream);
    for (size_t i = 0; i < command->action_count; i++)
        print_wrapped(command->actions[i]->summary, fprintf(stream, "  %s", ny_action_word(command->actions[i])),
                      stream);
    (void)fputc('\n', stream);
}

void ny_command_print_help(const ny_command *command, FILE *stream) {
    (void)fprintf(stream, "Usage: nyala %s %s [OPTIONS]\n\n%s\n", command->name, command->operands,
                  command->description);
    if (strstr(command->operands, "TARGET")) (void)fputs(NY_TARGET_HELP "\n", stream);
    if (command->actions) print_actions(command, stream);
    (void)fputs("Options:\n", stream);
    for (size_t i = 0; ny_command_option(command, i); i++) print_option(ny_command_option(command, i), stream);
    print_option(&(ny_option){.name = "help", .help = "Show this help"}, stream);
    (void)fputs("\nExamples:\n", stream);
    for (const char *line = command->examples; *line; line += *line == '\n') {
        int size = (int)strcspn(line, "\n");
        (void)fprintf(stream, "  %.*s\n", size, line);
        line += size;
    }
}

static void print_overview(FILE *stream) {
    (void)fputs(NY_PROGRAM_SUMMARY "\n\n"
                                   "Usage: nyala COMMAND [ARGUMENTS]\n\nCommands:\n",
                stream);
    for (size_t i = 0; i < NY_COUNT(commands); i++)
        (void)fprintf(stream, "  %-15s%s\n", commands[i]->name, commands[i]->summary);
    (void)fputs("  help           Show this help, or a command's: nyala help import\n"
                "  version        Show the version and the SIMD path in use\n\n"
                "Examples:\n"
                "  nyala import db flights flights.csv --key id\n"
                "  nyala sql db \"select origin, count(*) from flights group by 1\"\n",
                stream);
}

static void print_version(void) {
    printf("nyala %s (SIMD path: %s)\n", NY_VERSION, ny_simd_name());
}

void ny_cli_print_message(const char *prefix, const char *message) {
    (void)fflush(stdout); /* Keeps the order when both streams go to one place. A failure sticks, and is seen later. */
    ny_buffer text = {0};
    ny_put_printable_lines(&text, ny_slice_of(message));
    (void)fprintf(stderr, "%s%s\n", prefix, ny_buffer_text(&text));
    ny_buffer_free(&text);
}

ny_exit ny_cli_failure(const ny_status *status) {
    if (status->posix_code == EPIPE) return NY_EXIT_BROKEN_PIPE;
    ny_cli_print_message("error: ", status->message);
    return atomic_load(ny_interrupt_flag()) ? NY_EXIT_INTERRUPTED : NY_EXIT_FAILED;
}

ny_exit ny_cli_usage_failure(const ny_command *command, const ny_status *status) {
    ny_cli_print_message("error: ", status->message);
    (void)fprintf(stderr, "Run 'nyala %s%s--help' for usage.\n", command ? command->name : "", command ? " " : "");
    return NY_EXIT_USAGE;
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static ny_exit explain_actions(const ny_command *command, const char *word) {
    ny_status status;
    if (word && !asks_for_help(word)) {
        ny_status_set(&status, NY_INVALID_ARGUMENT, "unknown action '%s'", word);
        return ny_cli_usage_failure(command, &status);
    }
    ny_command_print_help(command, word ? stdout : stderr);
    return word ? NY_EXIT_OK : NY_EXIT_USAGE;
}

static ny_exit run_command(const char *name, int word_count, char *const *words) {
    ny_status status;
    const ny_command *command = ny_commands_find(all_commands, name);
    if (!command) {
        ny_status_set(&status, NY_INVALID_ARGUMENT, "unknown command '%s'", name);
        return ny_cli_usage_failure(NULL, &status);
    }
    if (command->actions) {
        ny_commands actions = {command->actions, command->action_count};
        const ny_command *action = word_count > 0 ? ny_commands_find(actions, words[0]) : NULL;
        if (!action) return explain_actions(command, word_count > 0 ? words[0] : NULL);
        command = action;
        word_count--;
        words++;
    }
    ny_arguments arguments;
    ny_exit result = NY_EXIT_OK;
    if (ny_arguments_parse(command, word_count, words, &arguments, &status) != NY_OK)
        result = ny_cli_usage_failure(command, &status);
    else if (arguments.wants_help) ny_command_print_help(command, stdout);
    else result = command->run(&arguments);
    ny_arguments_free(&arguments);
    return result;
}

static ny_exit dispatch(const char *program_path, int word_count, char *const *words) {
    const char *slash = strrchr(program_path, '/'), *program = slash ? slash + 1 : program_path;
    if (strcmp(program, "kudu-master") == 0) {
        /* `kudu master add` starts the program in its --kudu_abs_path with these two words first. */
        int skipped = word_count >= 2 && strcmp(words[0], "master") == 0 && strcmp(words[1], "run") == 0 ? 2 : 0;
        return ny_cli_run_kudu_master(word_count - skipped, words + skipped);
    }
    if (strcmp(program, "kudu-tserver") == 0) return ny_cli_run_kudu_tserver(word_count, words);
    if (word_count == 0) {
        print_overview(stderr);
        return NY_EXIT_USAGE;
    }
    if (strcmp(words[0], "version") == 0 || strcmp(words[0], "--version") == 0) print_version();
    else if (!asks_for_help(words[0])) return run_command(words[0], word_count - 1, words + 1);
    else if (word_count == 1 || asks_for_help(words[1]) || strcmp(words[1], "version") == 0) print_overview(stdout);
    else if (strcmp(words[1], "--man") == 0) ny_reference_print_man_page(all_commands);
    else if (strcmp(words[1], "--complete") == 0)
        ny_reference_print_completions(all_commands, word_count - 2, words + 2);
    else if (word_count > 2) return run_command(words[1], 2, (char *[]){words[2], "--help"});
    else return run_command(words[1], 1, (char *[]){"--help"});
    return NY_EXIT_OK;
}

ny_exit ny_cli_main(const char *program_path, int word_count, char *const *words) {
    /* As errors, a closed pipe and a file size limit let the command close its database. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    ny_interrupt_start();
    ny_exit result = dispatch(program_path, word_count, words);
    ny_interrupt_stop();

    int cause = fflush(stdout) == 0 ? EIO : errno;
    if (!ferror(stdout) || result != NY_EXIT_OK) return result;
    (void)fprintf(stderr, "error: cannot write to standard output: %s\n", strerror(cause));
    return NY_EXIT_FAILED;
}
