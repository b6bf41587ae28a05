/* `nyala tag`. */
#include <inttypes.h>

#include "cli/as_of.h"
#include "cli/printable.h"
#include "cli/target.h"
#include "client/tags.h"
#include "column/format.h"
#include "sql/table_name.h"

typedef struct {
    const ny_arguments *arguments;
    ny_client *client;
    NY_ARRAY(const ny_table *) tables;
    NY_ARRAY(const char *) table_names;
    ny_tag_request request;
    ny_arena arena;
    ny_status status;
} command;

static ny_exit open_tables(command *self, size_t first_operand) {
    ny_exit result = ny_cli_open_target(self->arguments, false, &self->client);
    for (size_t i = first_operand; result == NY_EXIT_OK && i < self->arguments->operands.count; i++) {
        const ny_table *table = NULL;
        if (ny_table_name_open_text(self->client, self->arguments->operands.items[i], &table, &self->status) != NY_OK)
            return ny_cli_failure(&self->status);
        NY_PUSH(self->tables, table);
        NY_PUSH(self->table_names, table->name);
    }
    self->request.table_names = self->table_names.items;
    self->request.table_count = self->table_names.count;
    return result;
}

static ny_exit run_action(const ny_arguments *arguments, ny_exit (*action)(command *self)) {
    command self = {.arguments = arguments};
    ny_exit result = action(&self);
    for (size_t i = 0; i < self.tables.count; i++) ny_table_release(self.tables.items[i]);
    free((void *)self.tables.items);
    free((void *)self.table_names.items);
    ny_arena_free(&self.arena);
    ny_client_close(self.client);
    return result;
}

static ny_exit create(command *self) {
    const ny_arguments *arguments = self->arguments;
    const char *time = ny_arguments_get(arguments, "as-of");
    ny_as_of as_of = {0};
    self->request.name = arguments->operands.items[1];
    self->request.clash = ny_arguments_get(arguments, "replace") ? NY_TAG_REPLACES_OLD : NY_TAG_MUST_BE_NEW;
    if (ny_tag_check_name(self->request.name, &self->status) != NY_OK ||
        ny_cli_read_time("--as-of", time, &as_of, &self->status) != NY_OK)
        return ny_cli_usage_failure(arguments->command, &self->status);
    ny_exit result = open_tables(self, 2);
    if (result == NY_EXIT_OK && time)
        result = ny_cli_resolve_time(arguments, self->client, self->tables.count == 1 ? self->tables.items[0] : NULL,
                                     "--as-of", as_of, &self->request.position);
    if (result != NY_EXIT_OK) return result;
    if (ny_client_create_tag(self->client, &self->request, &self->status) != NY_OK)
        return ny_cli_failure(&self->status);
    ny_cli_print_message("", ny_tag_summarize_creation(&self->request, &self->arena));
    return NY_EXIT_OK;
}

static ny_exit drop(command *self) {
    self->request.name = self->arguments->operands.items[1];
    ny_exit result = open_tables(self, 2);
    if (result != NY_EXIT_OK) return result;
    ny_code code = ny_client_drop_tag(self->client, &self->request, &self->status);
    if (code == NY_OK && self->request.changed_count == 0)
        code = ny_fail(&self->status, NY_NOT_FOUND, "there is no tag %s; see nyala tag list",
                       ny_quote_text(self->request.name).text);
    if (code != NY_OK) return ny_cli_failure(&self->status);
    ny_cli_print_message("", ny_tag_summarize_drop(&self->request, &self->arena));
    return NY_EXIT_OK;
}

static void print_tag(command *self, const ny_listed_tag *tag) {
    ny_table_name name;
    ny_stored_name_split(tag->table_name, &self->arena, &name.database, &name.table);
    ny_buffer text = {0}, shown = {0};
    ny_table_name_put(&text, name);
    ny_put_printable(&shown, ny_buffer_slice(&text));
    printf("%s\t%s\t%s\t%" PRIu64 "\n", ny_buffer_text(&shown), tag->name,
           ny_instant_name(ny_timestamp_micros(tag->position)).text, tag->position);
    ny_buffer_free(&shown);
    ny_buffer_free(&text);
}

static ny_exit list(command *self) {
    ny_exit result = open_tables(self, 1);
    if (result != NY_EXIT_OK) return result;
    ny_listed_tags tags = {0};
    const char *table_name = self->table_names.count ? self->table_names.items[0] : NULL;
    ny_code code = ny_client_list_tags(self->client, table_name, &tags, &self->status);
    for (size_t i = 0; code == NY_OK && i < tags.count; i++) print_tag(self, &tags.items[i]);
    ny_listed_tags_free(&tags);
    return code == NY_OK ? NY_EXIT_OK : ny_cli_failure(&self->status);
}

static ny_exit run_create(const ny_arguments *arguments) {
    return run_action(arguments, create);
}

static ny_exit run_drop(const ny_arguments *arguments) {
    return run_action(arguments, drop);
}

static ny_exit run_list(const ny_arguments *arguments) {
    return run_action(arguments, list);
}

static const ny_option create_options[] = {
    {.name = "as-of", .value = "TIME", .help = "Tag this time instead of the present"},
    {.name = "replace", .help = "Move the tag if it exists"},
};

static const ny_command create_command = {
    .name = "tag create",
    .operands = "TARGET NAME [TABLE...]",
    .operands_min = 2,
    .operands_max = SIZE_MAX,
    .summary = "Give a point in history a name, and keep the history from there on",
    .description = "Tags the tables, or else all tables, at one snapshot. Their history from there on is kept,\n"
                   "whatever its age and size, until the tag is dropped.\n" NY_TIME_HELP,
    .examples = "nyala tag create db before_cleanup\n"
                "nyala tag create db month_end flights airports --as-of 2026-02-01T00:00:00Z\n",
    .options = create_options,
    .option_count = NY_COUNT(create_options),
    .run = run_create,
};

static const ny_command list_command = {
    .name = "tag list",
    .operands = "TARGET [TABLE]",
    .operands_min = 1,
    .operands_max = 2,
    .summary = "List the tags of one table or of all",
    .description =
        "Prints a line for each tag of each table: the table, the tag, its time and its position, with tabs\n"
        "between them.\n",
    .examples = "nyala tag list db\n",
    .run = run_list,
};

static const ny_command drop_command = {
    .name = "tag drop",
    .operands = "TARGET NAME [TABLE...]",
    .operands_min = 2,
    .operands_max = SIZE_MAX,
    .summary = "Drop a tag, so that its history can expire",
    .description = "Drops the tag from the tables, or else from all that have it.\n",
    .examples = "nyala tag drop db before_cleanup\n",
    .run = run_drop,
};

static const ny_command *const actions[] = {&create_command, &list_command, &drop_command};

const ny_command ny_tag_command = {
    .name = "tag",
    .operands = "ACTION",
    .summary = "Name points in history, to read, compare or go back to later",
    .description = "A tag stands for a time in every command and in SQL, and keeps that history from expiring.\n",
    .examples = "nyala tag create db before_cleanup\n"
                "nyala diff db flights before_cleanup\n"
                "nyala tag drop db before_cleanup\n",
    .actions = actions,
    .action_count = NY_COUNT(actions),
};
