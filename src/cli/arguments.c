#include <ctype.h>
#include <strings.h>

#include "base/bytes.h"
#include "base/size.h"
#include "cli/command.h"

static const ny_option login_options[] = {
    {.name = "credentials", .value = "FILE", .help = "Log in to the server with this file of 'nyala credentials'"},
    {.name = "jwt-file", .value = "FILE", .help = "Log in with the JSON Web Token in this file; needs --ca-file"},
    {.name = "ca-file", .value = "FILE", .help = "The authorities that sign the servers' certificates"},
    {.name = "kerberos-service", .value = "NAME", .help = "The first part of the servers' principals (default kudu)"},
    {.name = "require-security", .help = "Refuse a server that does not prove itself and encrypt"},
};

const ny_option *ny_command_option(const ny_command *command, size_t index) {
    if (index < command->option_count) return &command->options[index];
    index -= command->option_count;
    return strstr(command->operands, "TARGET") && index < NY_COUNT(login_options) ? &login_options[index] : NULL;
}

static const ny_option *find_option(const ny_command *command, const char *name, size_t size) {
    const ny_option *option;
    for (size_t i = 0; (option = ny_command_option(command, i)); i++)
        if (strlen(option->name) == size && memcmp(option->name, name, size) == 0) return option;
    return NULL;
}

/* "-" is standard input, and SQL that starts with a comment has a space or a newline before any "=". */
static bool is_option(const char *word) {
    if (word[0] != '-' || word[1] == '\0') return false;
    return !isspace((unsigned char)word[strcspn(word, "= \t\r\n")]);
}

/* Reads the option at words[*at], and moves past its value if that is a word of its own. */
static ny_code parse_option(int word_count, char *const *words, int *at, ny_arguments *out, ny_status *status) {
    const char *word = words[*at];
    size_t size = strcspn(word, "=");
    size_t dashes = word[1] == '-' ? 2 : 1;
    const ny_option *option =
        dashes == 2 || out->command->allows_one_dash ? find_option(out->command, word + dashes, size - dashes) : NULL;
    if (!option && out->command->takes_flags) {
        NY_PUSH(out->flags, word);
        return NY_OK;
    }
    if (!option) return ny_fail(status, NY_INVALID_ARGUMENT, "unknown option %.*s", (int)size, word);
    if (!option->repeats && ny_arguments_get(out, option->name))
        return ny_fail(status, NY_INVALID_ARGUMENT, "--%s is given twice", option->name);

    const char *value = word[size] ? word + size + 1 : NULL;
    if (value && !option->value) return ny_fail(status, NY_INVALID_ARGUMENT, "--%s takes no value", option->name);
    if (!value && option->value) {
        if (*at + 1 == word_count)
            return ny_fail(status, NY_INVALID_ARGUMENT, "--%s needs a value: %s", option->name, option->value);
        value = words[++*at];
    }
    NY_PUSH(out->options, (ny_given_option){option->name, value ? value : ""});
    return NY_OK;
}

ny_code ny_arguments_parse(const ny_command *command, int word_count, char *const *words, ny_arguments *out,
                           ny_status *status) {
    *out = (ny_arguments){.command = command};
    bool options_ended = false;
    for (int at = 0; at < word_count; at++) {
        const char *word = words[at];
        if (options_ended || !is_option(word)) {
            NY_PUSH(out->operands, word);
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            out->wants_help = true;
            return NY_OK;
        } else {
            ny_code code = parse_option(word_count, words, &at, out, status);
            if (code != NY_OK) return code;
        }
    }
    if (out->operands.count < command->operands_min)
        return ny_fail(status, NY_INVALID_ARGUMENT, "too few arguments; expected %s", command->operands);
    if (out->operands.count > command->operands_max)
        return ny_fail(status, NY_INVALID_ARGUMENT, "unexpected argument '%s'; expected %s",
                       out->operands.items[command->operands_max], command->operands);
    return NY_OK;
}

void ny_arguments_free(ny_arguments *arguments) {
    free(arguments->operands.items);
    free(arguments->options.items);
    free(arguments->flags.items);
}

const char *ny_arguments_get(const ny_arguments *arguments, const char *option) {
    for (size_t i = 0; i < arguments->options.count; i++)
        if (strcmp(arguments->options.items[i].name, option) == 0) return arguments->options.items[i].value;
    return NULL;
}

ny_code ny_arguments_choose(const ny_arguments *arguments, const char *option, const char *const *choices,
                            size_t choice_count, size_t *index, ny_status *status) {
    const char *value = ny_arguments_get(arguments, option);
    if (!value) return NY_OK;
    for (size_t i = 0; i < choice_count; i++) {
        if (strcasecmp(value, choices[i]) != 0) continue;
        *index = i;
        return NY_OK;
    }
    ny_buffer list = {0};
    for (size_t i = 0; i < choice_count; i++)
        ny_put_format(&list, "%s%s", i == 0 ? "" : i + 1 == choice_count ? " or " : ", ", choices[i]);
    ny_status_set(status, NY_INVALID_ARGUMENT, "--%s must be %s, not '%s'", option, ny_buffer_text(&list), value);
    ny_buffer_free(&list);
    return NY_INVALID_ARGUMENT;
}

ny_code ny_arguments_size(const ny_arguments *arguments, const char *option, size_t *bytes, ny_status *status) {
    const char *value = ny_arguments_get(arguments, option);
    if (!value || ny_size_parse(value, bytes)) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "--%s must be a size such as 512MiB or 4GiB, not '%s'", option, value);
}

ny_code ny_arguments_number(const ny_arguments *arguments, const char *option, unsigned least, unsigned most,
                            unsigned *out, ny_status *status) {
    const char *text = ny_arguments_get(arguments, option);
    if (!text) return NY_OK;
    unsigned long number = strtoul(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || number < least || number > most)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--%s must be from %u to %u, not '%s'", option, least, most, text);
    *out = (unsigned)number;
    return NY_OK;
}
