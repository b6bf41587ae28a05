#include "pgwire/command.h"

#include <ctype.h>

#include "pgwire/settings.h"
#include "sql/duckdb/names.h"
#include "sql/statement/cursor.h"

#define FORWARD_ONLY "cursors only move forward, by a count of rows"

/* In lower case, unless it is quoted. */
static const char *take_folded_name(ny_sql_cursor *cursor, const char *what) {
    bool is_bare = cursor->token.kind == NY_TOKEN_WORD;
    const char *taken = ny_take_name(cursor, what);
    char *name = ny_arena_text(cursor->arena, taken, strlen(taken));
    for (char *at = name; is_bare && *at; at++) *at = (char)tolower((unsigned char)*at);
    return name;
}

/* False if it is none of PostgreSQL's. */
static bool accept_setting(ny_sql_cursor *cursor, ny_pg_command *command) {
    static const struct {
        const char *words, *name;
    } phrases[] = {{"TIME ZONE", "TimeZone"},
                   {"TRANSACTION ISOLATION LEVEL", "transaction_isolation"},
                   {"SESSION AUTHORIZATION", "session_authorization"},
                   {"NAMES", "client_encoding"},
                   {"SCHEMA", "search_path"}};
    for (size_t i = 0; i < NY_COUNT(phrases); i++) {
        command->name = phrases[i].name;
        if (ny_accept(cursor, phrases[i].words)) return true;
    }
    if (!ny_at_name(cursor)) return false;
    command->name = take_folded_name(cursor, "a setting");
    return ny_pg_setting_find(command->name) != NY_PG_SETTING_COUNT;
}

static const char *take_value(ny_sql_cursor *cursor) {
    if (ny_accept_any(cursor, "DEFAULT LOCAL")) return NULL;
    ny_buffer value = {0};
    do {
        if (value.size) ny_put_text(&value, ", ");
        if (ny_accept(cursor, "-")) ny_put_text(&value, "-");
        ny_sql_token token = cursor->token;
        if (!ny_at_name(cursor) && token.kind != NY_TOKEN_STRING && token.kind != NY_TOKEN_NUMBER)
            ny_expected(cursor, "a value");
        else ny_sql_token_put_value(&value, cursor->source.bytes, token);
        ny_sql_cursor_advance(cursor);
    } while (ny_accept(cursor, ","));
    const char *kept = ny_arena_text(cursor->arena, ny_buffer_text(&value), value.size);
    ny_buffer_free(&value);
    return kept;
}

static void parse_characteristics(ny_sql_cursor *cursor, ny_pg_command *command) {
    static const char *const levels[] = {"serializable", "repeatable read", "read committed", "read uncommitted"};
    command->kind = NY_PG_SET;
    if (!ny_accept(cursor, "ISOLATION LEVEL")) {
        command->name = "default_transaction_read_only";
        command->value = ny_at(cursor, "READ ONLY") ? "on" : "off";
        if (!ny_accept(cursor, "READ ONLY")) ny_expect(cursor, "READ WRITE");
        return;
    }
    command->name = "default_transaction_isolation";
    for (size_t i = 0; i < NY_COUNT(levels) && !command->value; i++)
        if (ny_accept(cursor, levels[i])) command->value = levels[i];
    if (!command->value) ny_expected(cursor, "REPEATABLE READ");
}

static void parse_set(ny_sql_cursor *cursor, ny_pg_command *command) {
    command->is_local = ny_accept(cursor, "LOCAL");
    if (!ny_at(cursor, "SESSION AUTHORIZATION")) ny_accept(cursor, "SESSION");
    if (ny_at(cursor, "TRANSACTION") || !accept_setting(cursor, command)) return;
    ny_accept_any(cursor, "TO =");
    command->kind = NY_PG_SET;
    command->value = take_value(cursor);
}

static void parse_reset_or_show(ny_sql_cursor *cursor, ny_pg_command *command) {
    command->is_reset = ny_at(cursor, "RESET");
    ny_sql_cursor_advance(cursor);
    if (!ny_at(cursor, "ALL TABLES") && (ny_accept(cursor, "ALL") || accept_setting(cursor, command)))
        command->kind = command->is_reset ? NY_PG_SET : NY_PG_SHOW;
}

static void parse_declare(ny_sql_cursor *cursor, ny_pg_command *command) {
    command->kind = NY_PG_DECLARE;
    command->name = take_folded_name(cursor, "a cursor's name");
    do command->is_binary |= ny_at(cursor, "BINARY");
    while (ny_accept(cursor, "NO SCROLL") || ny_accept_any(cursor, "BINARY INSENSITIVE ASENSITIVE"));
    if (ny_at(cursor, "SCROLL")) ny_refuse(cursor, NY_NOT_SUPPORTED, FORWARD_ONLY);
    ny_expect(cursor, "CURSOR");
    command->is_held = !ny_accept(cursor, "WITHOUT HOLD") && ny_accept(cursor, "WITH HOLD");
    ny_expect(cursor, "FOR");
    command->query_offset = cursor->token.offset;
    if (!ny_at_query(cursor)) ny_expected(cursor, "a query");
}

static void parse_fetch(ny_sql_cursor *cursor, ny_pg_command *command) {
    command->kind = ny_at(cursor, "FETCH") ? NY_PG_FETCH : NY_PG_MOVE;
    ny_sql_cursor_advance(cursor);
    ny_accept_any(cursor, "NEXT FORWARD");
    if (ny_at_any(cursor, "PRIOR FIRST LAST ABSOLUTE RELATIVE BACKWARD -"))
        ny_refuse(cursor, NY_NOT_SUPPORTED, FORWARD_ONLY);
    if (cursor->token.kind == NY_TOKEN_NUMBER) command->count = ny_take_count(cursor, "a count of rows");
    else command->count = ny_accept(cursor, "ALL") ? UINT64_MAX : 1;
    ny_accept_any(cursor, "FROM IN");
    command->name = take_folded_name(cursor, "a cursor's name");
}

static void parse_removal(ny_sql_cursor *cursor, ny_pg_command *command, ny_pg_command_kind kind) {
    command->kind = kind;
    if (!ny_accept(cursor, "ALL")) command->name = take_folded_name(cursor, "a name or ALL");
}

static void parse_copy(ny_sql_cursor *cursor, ny_pg_command *command) {
    if (ny_pg_copy_accept(cursor, &command->copy)) command->kind = NY_PG_COPY;
}

static ny_pg_effect effect_of(ny_sql_cursor cursor) {
    static const char writes[] = "INSERT UPSERT UPDATE DELETE";
    if (ny_at_any(&cursor, "BEGIN START COMMIT END ABORT ROLLBACK")) return NY_PG_TAKES_TRANSACTION;
    if (ny_at(&cursor, "CREATE TEMP") || ny_at(&cursor, "CREATE TEMPORARY")) return NY_PG_READS;
    if (ny_at_any(&cursor, "CREATE ALTER DROP COMMENT RECALL PURGE DISCARD")) return NY_PG_DEFINES;
    bool has_with = ny_at(&cursor, "WITH");
    while (has_with && !ny_at_end(&cursor) && !ny_at_any(&cursor, writes)) ny_skip_item(&cursor);
    return ny_at_any(&cursor, writes) ? NY_PG_WRITES_ROWS : NY_PG_READS;
}

/* Pools send it, whether or not anything has listened. */
static void parse_unlisten(ny_sql_cursor *cursor, ny_pg_command *command) {
    command->kind = NY_PG_UNLISTEN;
    if (!ny_accept(cursor, "*")) command->name = take_folded_name(cursor, "a channel or *");
}

static void parse_any(ny_sql_cursor *cursor, ny_pg_command *command) {
    if (ny_at_end(cursor)) command->kind = NY_PG_NOTHING;
    else if (ny_accept(cursor, "SET SESSION CHARACTERISTICS AS TRANSACTION")) parse_characteristics(cursor, command);
    else if (ny_accept(cursor, "SET")) parse_set(cursor, command);
    else if (ny_at_any(cursor, "RESET SHOW")) parse_reset_or_show(cursor, command);
    else if (ny_accept(cursor, "DECLARE")) parse_declare(cursor, command);
    else if (ny_at_any(cursor, "FETCH MOVE")) parse_fetch(cursor, command);
    else if (ny_accept(cursor, "CLOSE")) parse_removal(cursor, command, NY_PG_CLOSE_CURSOR);
    else if (ny_accept(cursor, "DEALLOCATE PREPARE") || ny_accept(cursor, "DEALLOCATE"))
        parse_removal(cursor, command, NY_PG_DEALLOCATE);
    else if (ny_accept(cursor, "DISCARD ALL")) command->kind = NY_PG_DISCARD_ALL;
    else if (ny_accept(cursor, "UNLISTEN")) parse_unlisten(cursor, command);
    else if (ny_accept(cursor, "COPY")) parse_copy(cursor, command);
    else if (ny_accept_any(cursor, "COMMIT END ROLLBACK ABORT")) {
        ny_accept_any(cursor, "WORK TRANSACTION");
        if (ny_at_end(cursor)) command->kind = NY_PG_END_TRANSACTION;
    }
}

bool ny_pg_command_parse(ny_sql_text text, ny_arena *arena, ny_pg_command *out, ny_pg_error *error) {
    *out = (ny_pg_command){.kind = NY_PG_PASS_ON};
    ny_sql_cursor cursor = ny_sql_cursor_start(text, NY_DEFAULT_DATABASE, arena, &error->status);
    out->effect = effect_of(cursor);
    parse_any(&cursor, out);
    if (out->kind != NY_PG_PASS_ON && out->kind != NY_PG_DECLARE && !ny_at_end(&cursor))
        ny_expected(&cursor, "the end of the statement");
    if (!cursor.failed) return true;
    ny_pg_classify(error, error->status.code == NY_NOT_SUPPORTED ? NULL : NY_PG_SYNTAX_ERROR);
    return false;
}
