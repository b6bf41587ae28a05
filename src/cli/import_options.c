#include "cli/import_options.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#include "sql/statement/type_name.h"

const char *const ny_import_mode_names[5] = {"upsert", "insert", "ignore", "sync", "delete"};

typedef NY_ARRAY(const char *) name_list;

static ny_import_names keep_list(name_list *list, ny_arena *arena) {
    ny_import_names names = {ny_arena_copy(arena, (void *)list->items, list->count * sizeof(const char *)),
                             list->count};
    free((void *)list->items);
    return names;
}

/* Splits at commas outside double quotes, in which "" is a quote. Spaces around a name are dropped. */
static void split_names(const char *text, ny_arena *arena, name_list *list) {
    for (bool more = true; more; more = *text++ == ',') {
        char *name = ny_arena_alloc(arena, strlen(text) + 1), *end = name;
        text += strspn(text, " ");
        for (bool quoted = false; *text && (quoted || *text != ','); text++) {
            if (*text != '"') *end++ = *text;
            else if (quoted && text[1] == '"') *end++ = *text++;
            else quoted = !quoted;
        }
        while (end > name && end[-1] == ' ') end--;
        *end = '\0';
        NY_PUSH(*list, name);
    }
}

static ny_import_names gather(const ny_arguments *arguments, const char *option, bool split, ny_arena *arena) {
    name_list list = {0};
    for (size_t i = 0; i < arguments->options.count; i++) {
        const ny_given_option *given = &arguments->options.items[i];
        if (strcmp(given->name, option) != 0) continue;
        if (split) split_names(given->value, arena, &list);
        else NY_PUSH(list, given->value);
    }
    return keep_list(&list, arena);
}

static ny_code read_types(const ny_arguments *arguments, ny_arena *arena, ny_import_options *options,
                          ny_status *status) {
    ny_import_names given = gather(arguments, "type", false, arena);
    ny_import_type *types = ny_arena_alloc(arena, given.count * sizeof *types);
    options->types = types;
    options->type_count = given.count;
    for (size_t i = 0; i < given.count; i++) {
        const char *equals = strrchr(given.items[i], '=');
        if (!equals)
            return ny_fail(status, NY_INVALID_ARGUMENT, "--type must be COLUMN=TYPE, not '%s'", given.items[i]);
        types[i].column = ny_arena_text(arena, given.items[i], (size_t)(equals - given.items[i]));
        ny_code code = ny_type_name_parse(equals + 1, &types[i].type, status);
        if (code == NY_OK) code = ny_type_check(types[i].type, status);
        if (code == NY_OK) continue;
        ny_status_prefix(status, "--type %s", given.items[i]);
        return code;
    }
    return NY_OK;
}

static ny_code read_count(const ny_arguments *arguments, const char *option, unsigned minimum, uint64_t *count,
                          ny_status *status) {
    const char *text = ny_arguments_get(arguments, option);
    if (!text) return NY_OK;
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    if (isdigit((unsigned char)text[0]) && !*end && errno == 0 && *count >= minimum) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "--%s must be a whole number from %u up, not '%s'", option, minimum,
                   text);
}

static ny_code read_delimiter(const ny_arguments *arguments, char *delimiter, ny_status *status) {
    const char *text = ny_arguments_get(arguments, "delimiter");
    if (!text) return NY_OK;
    if (strcasecmp(text, "tab") == 0 || strcmp(text, "\\t") == 0) text = "\t";
    if (strlen(text) != 1 || !isascii(text[0]) || strchr("\"\r\n", text[0]))
        return ny_fail(status, NY_INVALID_ARGUMENT, "--delimiter must be one ASCII character or 'tab', not '%s'", text);
    *delimiter = text[0];
    return NY_OK;
}

static bool is_given(const ny_arguments *arguments, const char *option) {
    return ny_arguments_get(arguments, option) != NULL;
}

static ny_code read_text_choices(const ny_arguments *arguments, ny_text_options *text, ny_status *status) {
    static const char *const format_names[] = {"auto", "csv", "tsv", "json", "jsonl", "parquet"};
    static const ny_text_format formats[] = {NY_TEXT_GUESS, NY_TEXT_CSV,  NY_TEXT_CSV,
                                             NY_TEXT_JSON,  NY_TEXT_JSON, NY_TEXT_PARQUET};
    static const char *const orders[] = {"auto", "dmy", "mdy", "ymd"};
    static const char *const marks[] = {".", ","};
    size_t format = 0, order = 0, mark = NY_COUNT(marks);
    ny_code code = ny_arguments_choose(arguments, "format", format_names, NY_COUNT(format_names), &format, status);
    if (code == NY_OK) code = ny_arguments_choose(arguments, "date-order", orders, NY_COUNT(orders), &order, status);
    if (code == NY_OK) code = ny_arguments_choose(arguments, "decimal", marks, NY_COUNT(marks), &mark, status);
    text->format = formats[format];
    if (strcmp(format_names[format], "tsv") == 0) text->delimiter = '\t';
    text->date_order = (ny_date_order)order;
    if (mark < NY_COUNT(marks)) text->decimal = marks[mark][0];
    return code;
}

static ny_code read_text_options(const ny_arguments *arguments, ny_arena *arena, ny_text_options *text,
                                 ny_status *status) {
    ny_import_names nulls = gather(arguments, "null", false, arena);
    *text = (ny_text_options){
        .no_quotes = is_given(arguments, "no-quotes"),
        .encoding = ny_arguments_get(arguments, "encoding"),
        .no_header = is_given(arguments, "no-header"),
        .keep_footer = is_given(arguments, "keep-footer"),
        .fill_short_rows = is_given(arguments, "fill-short-rows"),
        .keep_spaces = is_given(arguments, "keep-spaces"),
        .timezone = ny_arguments_get(arguments, "timezone"),
        .nulls = nulls.count ? nulls.items : NULL,
        .null_count = (uint32_t)nulls.count,
        .round = is_given(arguments, "round"),
        .all_text = is_given(arguments, "all-text"),
    };
    ny_code code = read_text_choices(arguments, text, status);
    if (code == NY_OK) code = read_delimiter(arguments, &text->delimiter, status);
    if (code == NY_OK) code = read_count(arguments, "header-line", 1, &text->header_line, status);
    if (code == NY_OK) code = read_count(arguments, "skip-footer", 0, &text->skip_footer, status);
    if (code == NY_OK && text->header_line && (text->no_header || is_given(arguments, "columns")))
        return ny_fail(status, NY_INVALID_ARGUMENT, "--header-line cannot go with --no-header or --columns");
    return code;
}

ny_code ny_import_read_options(const ny_arguments *arguments, ny_arena *arena, ny_import_options *options,
                               ny_status *status) {
    *options = (ny_import_options){
        .table = arguments->operands.items[1],
        .paths = {arguments->operands.items + 2, arguments->operands.count - 2},
        .key = gather(arguments, "key", true, arena),
        .auto_id = is_given(arguments, "auto-id"),
        .columns = gather(arguments, "columns", true, arena),
        .skip_columns = gather(arguments, "skip-column", true, arena),
        .add_columns = is_given(arguments, "add-columns"),
        .alter_columns = is_given(arguments, "alter-columns"),
        .allow_empty = is_given(arguments, "allow-empty"),
        .delete_sequence = ny_arguments_get(arguments, "delete-sequence"),
        .no_atomic = is_given(arguments, "no-atomic"),
        .dry_run = is_given(arguments, "dry-run"),
        .max_rejects = is_given(arguments, "rejects") ? UINT64_MAX : 0,
    };
    size_t mode = NY_IMPORT_UPSERT, stdin_count = 0;
    for (size_t i = 0; i < options->paths.count; i++) stdin_count += strcmp(options->paths.items[i], "-") == 0;
    if (stdin_count > 1) return ny_fail(status, NY_INVALID_ARGUMENT, "standard input (-) can be read only once");
    ny_code code =
        ny_arguments_choose(arguments, "mode", ny_import_mode_names, NY_COUNT(ny_import_mode_names), &mode, status);
    options->mode = (ny_import_mode)mode;
    if (code == NY_OK && mode == NY_IMPORT_DELETE && (options->add_columns || options->alter_columns))
        return ny_fail(status, NY_INVALID_ARGUMENT, "--%s-columns cannot go with --mode delete",
                       options->add_columns ? "add" : "alter");
    if (code == NY_OK) code = read_count(arguments, "max-rejects", 0, &options->max_rejects, status);
    if (code == NY_OK) code = read_types(arguments, arena, options, status);
    return code == NY_OK ? read_text_options(arguments, arena, &options->text, status) : code;
}
