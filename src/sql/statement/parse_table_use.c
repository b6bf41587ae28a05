/* Tables in FROM clauses, and FOR SYSTEM_TIME AS OF. */
#include "sql/statement/grammar.h"

enum { PAST_USES_MAX = 1000 };

static bool accept_kind(ny_sql_cursor *cursor, ny_sql_token_kind kind) {
    if (cursor->token.kind != kind) return false;
    ny_sql_cursor_advance(cursor);
    return true;
}

static void skip_time_type(ny_sql_cursor *cursor) {
    if (!ny_accept_any(cursor, "TIMESTAMP TIMESTAMPTZ DATETIME DATE INTERVAL")) ny_expected(cursor, "a type of time");
    if (!ny_accept(cursor, "WITH TIME ZONE")) ny_accept(cursor, "WITHOUT TIME ZONE");
}

static void skip_time_term(ny_sql_cursor *cursor) {
    static const char units[] = "MICROSECOND MICROSECONDS MILLISECOND MILLISECONDS SECOND SECONDS MINUTE MINUTES HOUR "
                                "HOURS DAY DAYS WEEK WEEKS MONTH MONTHS YEAR YEARS";
    if (ny_accept(cursor, "INTERVAL")) {
        ny_skip_item(cursor);
        ny_accept_any(cursor, units);
    } else if (ny_at_any(cursor, "TIMESTAMP TIMESTAMPTZ DATETIME DATE")) {
        skip_time_type(cursor);
        if (!accept_kind(cursor, NY_TOKEN_STRING)) ny_expected(cursor, "a time in quotes");
    } else if (!accept_kind(cursor, NY_TOKEN_STRING) && !accept_kind(cursor, NY_TOKEN_PARAMETER) &&
               !ny_accept_any(cursor, "? CURRENT_TIMESTAMP CURRENT_DATE LOCALTIMESTAMP")) {
        ny_sql_cursor ahead = *cursor;
        accept_kind(&ahead, NY_TOKEN_WORD);
        if (ny_at(&ahead, "(")) *cursor = ahead;
        else ny_expected(cursor, "a time, such as '2026-01-31T12:30:00Z', now() - INTERVAL 5 MINUTES or TAG name");
        ny_skip_item(cursor);
    } else if (ny_at(cursor, "( )")) {
        ny_skip_item(cursor);
    }
    while (ny_accept(cursor, "::")) skip_time_type(cursor);
}

/* An alias may follow without AS, so the expression's end has to be found here. Anything else goes in parentheses. */
ny_sql_span ny_take_time(ny_sql_cursor *cursor) {
    size_t start = cursor->token.offset;
    if (ny_accept(cursor, "TAG")) {
        ny_take_tag_name(cursor);
        return ny_sql_span_since(cursor, start);
    }
    do skip_time_term(cursor);
    while (ny_accept_any(cursor, "+ -"));
    return ny_sql_span_since(cursor, start);
}

ny_table_use ny_take_table_use(ny_sql_cursor *cursor) {
    size_t start = cursor->token.offset;
    ny_table_use use = {.name = ny_take_table_name(cursor)};
    use.alias = ny_take_alias(cursor);
    if (ny_accept(cursor, "FOR SYSTEM_TIME")) {
        ny_expect(cursor, "AS OF");
        use.time = ny_take_time(cursor);
        if (!use.alias) use.alias = ny_take_alias(cursor);
    }
    use.span = ny_sql_span_since(cursor, start);
    return use;
}

/* Whether `name [[AS] alias] FOR SYSTEM_TIME` is next. */
static bool at_past_use(const ny_sql_cursor *cursor) {
    ny_sql_cursor ahead = *cursor;
    if (!ny_at_name(&ahead) || ny_at_query(&ahead)) return false;
    ny_sql_cursor_advance(&ahead);
    if (ny_accept(&ahead, ".")) ny_sql_cursor_advance(&ahead);
    ny_accept(&ahead, "AS");
    if (ny_at_name(&ahead) && !ny_at_any(&ahead, "FOR FROM JOIN USING")) ny_sql_cursor_advance(&ahead);
    return ny_at(&ahead, "FOR SYSTEM_TIME");
}

void ny_find_past_uses(ny_sql_cursor *cursor, ny_statement *statement) {
    while (!ny_at_end(cursor)) {
        if (ny_at(cursor, "FOR SYSTEM_TIME"))
            ny_refuse(cursor, NY_INVALID_ARGUMENT, "syntax error: FOR SYSTEM_TIME must follow a table's name");
        if (!ny_accept_any(cursor, "FROM JOIN USING TABLE , (")) {
            ny_sql_cursor_advance(cursor);
        } else if (at_past_use(cursor)) {
            if (statement->uses.count == PAST_USES_MAX)
                ny_refuse(cursor, NY_INVALID_ARGUMENT, "too many FOR SYSTEM_TIME clauses");
            ny_table_use use = ny_take_table_use(cursor);
            *NY_LIST_ADD(cursor->arena, statement->uses) = use;
        }
    }
}
