/* A command of the nyala program: what it accepts, what its help says, and the function that runs it. */
#pragma once

#include <stdio.h>

#include "base/memory.h"
#include "base/status.h"

typedef enum {
    NY_EXIT_OK = 0,
    NY_EXIT_FAILED = 1,
    NY_EXIT_USAGE = 2, /* The command line is wrong, and nothing was done. */
    NY_EXIT_INTERRUPTED = 130,
    NY_EXIT_BROKEN_PIPE = 141, /* Whoever read the output has gone, as `head` does. It gets no message. */
} ny_exit;

typedef struct {
    const char *name;  /* Without the dashes. */
    const char *value; /* What help calls the value, such as "TIME". NULL for a switch. */
    const char *help;  /* Help wraps it. */
    bool repeats;      /* Otherwise giving it twice is an error. */
} ny_option;

#define NY_MEMORY_LIMIT_OPTION                                                                                         \
    { .name = "memory-limit", .value = "SIZE", .help = "Memory for the whole process, such as 512MiB or 4GiB" }

typedef struct {
    const char *name, *value; /* A switch has the value "". */
} ny_given_option;

typedef struct ny_command ny_command;

/* Options may come before, between or after the operands, as `--name value` or `--name=value`; `--` ends them. */
typedef struct {
    const ny_command *command;
    NY_ARRAY(const char *) operands;
    NY_ARRAY(ny_given_option) options; /* In the order given. */
    NY_ARRAY(const char *) flags;      /* The words that look like options, and are none of the command's. */
    bool wants_help;
} ny_arguments;

struct ny_command {
    const char *name;
    const char *operands; /* For the usage line: "TARGET TABLE FILE...". */
    size_t operands_min, operands_max;
    const char *summary;                /* One line. */
    const char *description, *examples; /* Lines that each end in a newline. Help indents the examples. */
    const ny_option *options;
    size_t option_count;
    bool takes_flags;     /* Otherwise an unknown option is an error. */
    bool allows_one_dash; /* Before an option, as Kudu's tool does. */
    ny_exit (*run)(const ny_arguments *arguments);
    const ny_command *const *actions; /* In place of `run`: commands whose names are this one's and one more word. */
    size_t action_count;
};

/* A command's own options and then, if it has a TARGET, those for logging in. NULL past the last. */
const ny_option *ny_command_option(const ny_command *command, size_t index);

extern const ny_command ny_sql_command, ny_import_command, ny_export_command, ny_changes_command, ny_tag_command,
    ny_diff_command, ny_revert_command, ny_backup_command, ny_restore_command, ny_compact_command, ny_check_command,
    ny_serve_command, ny_cluster_command, ny_credentials_command, ny_fs_command, ny_local_replica_command,
    ny_doctor_command, ny_trace_command;

/* The program under the name kudu-master or kudu-tserver, whose words are all flags. */
ny_exit ny_cli_run_kudu_master(int word_count, char *const *words);
ny_exit ny_cli_run_kudu_tserver(int word_count, char *const *words);

/* Borrows the words. The caller frees *out, also after a failure. */
NY_MUST_USE ny_code ny_arguments_parse(const ny_command *command, int word_count, char *const *words, ny_arguments *out,
                                       ny_status *status);
void ny_arguments_free(ny_arguments *arguments);
const char *ny_arguments_get(const ny_arguments *arguments, const char *option); /* NULL if it was not given. */
/* Sets *index to the position of the option's value in `choices`, and leaves it alone if the option was not given. */
NY_MUST_USE ny_code ny_arguments_choose(const ny_arguments *arguments, const char *option, const char *const *choices,
                                        size_t choice_count, size_t *index, ny_status *status);
/* Reads a size such as 512MiB, 1.5GB or 2G, likewise. */
NY_MUST_USE ny_code ny_arguments_size(const ny_arguments *arguments, const char *option, size_t *bytes,
                                      ny_status *status);
NY_MUST_USE ny_code ny_arguments_number(const ny_arguments *arguments, const char *option, unsigned least,
                                        unsigned most, unsigned *out, ny_status *status); /* A whole one, likewise. */

void ny_command_print_help(const ny_command *command, FILE *stream);

/* These print the error to stderr and give the exit code. The second adds where to find help. */
ny_exit ny_cli_failure(const ny_status *status);
ny_exit ny_cli_usage_failure(const ny_command *command, const ny_status *status);
/* Prints text that may hold users' bytes to stderr, with control characters other than newlines and tabs escaped. */
void ny_cli_print_message(const char *prefix, const char *message);

ny_exit ny_cli_main(const char *program_path, int word_count, char *const *words);
