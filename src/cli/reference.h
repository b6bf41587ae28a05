/* What the commands' own tables say, for man and for a shell's completion. */
#pragma once

#include "cli/command.h"

#define NY_PROGRAM_SUMMARY "Nyala stores tables that keep changing, and answers analytic queries on them."
#define NY_TARGET_HELP                                                                                                 \
    "TARGET is a directory, or the masters of Nyala or Kudu: kudu://HOST[:PORT][,HOST[:PORT]...]. A\n"                 \
    "directory that a server holds stands for that server.\n"

typedef struct {
    const ny_command *const *items;
    size_t count;
} ny_commands;

void ny_reference_print_man_page(ny_commands commands);
/* `words` follow the program's name, and the last is being typed. Prints a line for each word that it could become,
 * with a tab and a description. Prints nothing where a path would do. */
void ny_reference_print_completions(ny_commands commands, int word_count, char *const *words);

const char *ny_action_word(const ny_command *action);                       /* The last of its name. */
const ny_command *ny_commands_find(ny_commands commands, const char *word); /* By that word. NULL if there is none. */
