/* Any text, as a statement: the port reads it as a command of its own, or rewrites its uses of the catalog. */
#include "column/utf8.h"
#include "os/simulated.h"
#include "pgwire/catalog/catalog.h"
#include "pgwire/command.h"
#include "pgwire/literal.h"
#include "pgwire/qualifier.h"
#include "pgwire/zone.h"

/* The catalog's facts come from an empty database in memory, which lasts as long as the process. */
static ny_session *session;

static void open_session(void) {
    static ny_client *client;
    ny_status status;
    ny_client_options options = {.os = ny_sim_create(1), .create = true, .memory_limit_bytes = 256 * NY_MIB};
    NY_ASSERT(ny_client_open("/db", &options, &client, &status) == NY_OK);
    session = ny_session_open(&(ny_session_options){.client = client});
}

/* Bytes from 0x80 up stand for phrases, so that mutations reach deep into the grammar. */
static void expand(ny_slice input, ny_buffer *sql) {
    /* clang-format off */
    static const char *const phrases[] = {
        "select", "from", "with", "explain", "as", "like", "cast(", "::", "$1", "'{a,1}'", "regclass", "regtype", "text",
        "pg_catalog.", "information_schema.", "pg_class", "tables", "version()", "current_user", "format_type(",
        "pg_get_indexdef(", "has_column_privilege(", "json_build_object(", "operator(pg_catalog.", "~~", "collate",
        "set", "local", "reset", "show", "all", "time zone", "statement_timeout", "search_path", "declare c", "binary",
        "cursor", "with hold", "for", "fetch", "move", "close", "deallocate", "discard", "copy", "stdin", "commit",
        "session characteristics as transaction", "isolation level", "read only", "'::bytea", "'::numeric",
        "nyala.", "public.", "at time zone", "unlisten", "to stdout", "csv", "delimiter", "null", "set_config("};
    /* clang-format on */
    for (size_t i = 0; i < input.size; i++) {
        if (input.data[i] >= 0x80) ny_put_format(sql, " %s ", phrases[input.data[i] % NY_COUNT(phrases)]);
        else if (input.data[i]) ny_put_u8(sql, input.data[i]);
    }
}

static void obey(ny_slice sql, const ny_pg_command *command) {
    ny_pg_settings settings = {0};
    ny_pg_error error;
    ny_buffer rewritten = {0};
    NY_ASSERT(command->query_offset <= sql.size);
    if ((command->kind == NY_PG_SET || command->kind == NY_PG_SHOW) && command->name) {
        ny_pg_setting setting = ny_pg_setting_find(command->name);
        NY_ASSERT(setting < NY_PG_SETTING_COUNT);
        if (ny_pg_settings_change(&settings, setting, command->value, NY_PG_FOR_SESSION, &error))
            (void)ny_pg_statement_timeout_ms(&settings);
    }
    (void)ny_pg_respell_literals(sql, &rewritten, &error);
    ny_buffer_free(&rewritten);
    NY_ASSERT(ny_pg_respell_qualifiers(session, sql, &rewritten, &error));
    ny_buffer_free(&rewritten);
    ny_pg_respell_zones(sql, &rewritten);
    ny_buffer_free(&rewritten);
    if (ny_pg_translate(&(ny_pg_scene){session, &settings, 1}, sql, &rewritten, &error))
        NY_ASSERT(ny_utf8_is_valid(ny_buffer_slice(&rewritten)));
    else NY_ASSERT(strcmp(error.state, NY_PG_OVER_LIMIT) == 0);
    ny_buffer_free(&rewritten);
    ny_pg_settings_free(&settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!session) open_session();
    ny_buffer text = {0};
    expand((ny_slice){data, size}, &text);
    ny_slice sql = ny_slice_of(ny_buffer_text(&text));
    ny_arena arena = {0};
    ny_pg_command command;
    ny_pg_error error;
    if (ny_pg_command_parse((ny_sql_text){sql, {1, 1}}, &arena, &command, &error)) obey(sql, &command);
    else NY_ASSERT(strncmp(error.status.message, "line ", 5) == 0);
    ny_arena_free(&arena);
    ny_buffer_free(&text);
    return 0;
}
