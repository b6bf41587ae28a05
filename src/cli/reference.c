#include "cli/reference.h"

#include "runtime/flags.h"

const char *ny_action_word(const ny_command *action) {
    const char *space = strrchr(action->name, ' ');
    return space ? space + 1 : action->name;
}

const ny_command *ny_commands_find(ny_commands commands, const char *word) {
    for (size_t i = 0; i < commands.count; i++)
        if (strcmp(ny_action_word(commands.items[i]), word) == 0) return commands.items[i];
    return NULL;
}

static ny_commands actions_of(const ny_command *command) {
    return (ny_commands){command->actions, command->action_count};
}

static void for_each_flag(void (*visit)(const ny_flag_report *flag, const char *context), const char *context) {
    ny_flags *defaults = ny_flags_create();
    ny_arena arena = {0};
    ny_flag_reports all = {0};
    ny_flags_report(defaults, &arena, &all);
    for (size_t i = 0; i < all.count; i++)
        if (strcmp(all.items[i].name, "help") != 0 && strcmp(all.items[i].name, "version") != 0)
            visit(&all.items[i], context);
    free(all.items);
    ny_arena_free(&arena);
    ny_flags_free(defaults);
}

/* So that troff shows it as it is, and what is copied from the page can be run. */
static void print_roff(const char *before, const char *text, const char *after) {
    printf("%s", before);
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n')) printf("\\&");
        if (*at == '\\') printf("\\e");
        else if (*at == '-') printf("\\-");
        else if (*at == '\'') printf("\\(aq");
        else if (*at == '"') printf("\\(dq");
        else if (*at == '`') printf("\\(ga");
        else putchar(*at);
    }
    printf("%s", after);
}

static void print_option_entry(const ny_option *option) {
    print_roff(".TP\n\\fB\\-\\-", option->name, "\\fR");
    if (option->value) print_roff(" \\fI", option->value, "\\fR");
    print_roff("\n", option->help, "\n");
}

static void print_flag_entry(const ny_flag_report *flag, const char *context) {
    (void)context;
    print_roff(".TP\n\\fB\\-\\-", flag->name, "\\fR");
    print_roff("=", flag->value, flag->is_live ? " *\n" : "\n");
    print_roff("", flag->help, "\n");
}

static void print_command_entry(const ny_command *command) {
    print_roff(".SS \"nyala ", command->name, " ");
    print_roff("", command->operands, "\"\n");
    print_roff("", command->summary, ".\n.PP\n");
    print_roff("", command->description, "");
    for (size_t i = 0; i < command->option_count; i++) print_option_entry(&command->options[i]);
    if (!command->action_count) print_roff(".PP\n.RS 2\n.EX\n", command->examples, ".EE\n.RE\n");
    for (size_t i = 0; i < command->action_count; i++) print_command_entry(command->actions[i]);
}

void ny_reference_print_man_page(ny_commands commands) {
    printf(".TH NYALA 1 \"\" \"nyala %s\" \"User Commands\"\n.nh\n.ad l\n"
           ".SH NAME\nnyala \\- column store for tables that keep changing\n"
           ".SH SYNOPSIS\n\\fBnyala\\fR \\fICOMMAND\\fR [\\fIARGUMENTS\\fR] [\\fIOPTIONS\\fR]\n.br\n"
           "\\fBnyala help\\fR [\\fICOMMAND\\fR]\n.br\n\\fBnyala version\\fR\n",
           NY_VERSION);
    print_roff(".SH DESCRIPTION\n", NY_PROGRAM_SUMMARY, "\n.SH COMMANDS\n");
    for (size_t i = 0; i < commands.count; i++) print_command_entry(commands.items[i]);

    print_roff(".SH TARGETS\n", NY_TARGET_HELP, "Commands with a TARGET also take these options:\n");
    for (size_t i = ny_sql_command.option_count; ny_command_option(&ny_sql_command, i); i++)
        print_option_entry(ny_command_option(&ny_sql_command, i));

    printf(
        ".SH SERVER FLAGS\nThese are for \\fBnyala serve\\fR, and for the program under the names "
        "\\fBkudu\\-master\\fR\n"
        "and \\fBkudu\\-tserver\\fR. Each is shown with its default; * marks those that can change while it runs.\n");
    for_each_flag(print_flag_entry, NULL);

    printf(".SH EXIT STATUS\n.TP\n%d\nSuccess.\n.TP\n%d\nThe command failed.\n"
           ".TP\n%d\nThe command line is wrong, and nothing was done.\n.TP\n%d\nInterrupted.\n"
           ".TP\n%d\nWhoever read the output has gone.\n"
           ".SH SEE ALSO\nThe manual is in \\fIshare/doc/nyala\\fR, under the prefix that holds this page.\n",
           NY_EXIT_OK, NY_EXIT_FAILED, NY_EXIT_USAGE, NY_EXIT_INTERRUPTED, NY_EXIT_BROKEN_PIPE);
}

static void offer(const char *typed, const char *dashes, const char *name, const char *ending, const char *help) {
    char *word = ny_format("%s%s%s", dashes, name, ending);
    if (strncmp(word, typed, strlen(typed)) == 0) printf("%s\t%s\n", word, help);
    free(word);
}

static void offer_flag(const ny_flag_report *flag, const char *typed) {
    offer(typed, "--", flag->name, "=", flag->help);
}

static void offer_options(const ny_command *command, const char *typed) {
    for (size_t i = 0; ny_command_option(command, i); i++)
        offer(typed, "--", ny_command_option(command, i)->name, "", ny_command_option(command, i)->help);
    offer(typed, "--", "help", "", "Show this help");
    if (command->takes_flags) for_each_flag(offer_flag, typed);
}

void ny_reference_print_completions(ny_commands commands, int word_count, char *const *words) {
    const char *typed = word_count > 0 ? words[word_count - 1] : "";
    bool asks_for_help = word_count > 1 && strcmp(words[0], "help") == 0;
    for (int at = asks_for_help; at < word_count - 1; at++) {
        const ny_command *command = ny_commands_find(commands, words[at]);
        if (command && !command->actions && !asks_for_help && typed[0] == '-') offer_options(command, typed);
        if (!command || !command->actions) return;
        commands = actions_of(command);
    }
    for (size_t i = 0; i < commands.count; i++)
        offer(typed, "", ny_action_word(commands.items[i]), "", commands.items[i]->summary);
    if (word_count > 1) return;
    offer(typed, "", "help", "", "Show the commands, or a command's help");
    offer(typed, "", "version", "", "Show the version");
}
