/* The statements about tags and dropped tables. */
#include "sql/statement/grammar.h"

const char *ny_take_tag_name(ny_sql_cursor *cursor) {
    return cursor->token.kind == NY_TOKEN_STRING ? ny_take_string(cursor, "a tag's name")
                                                 : ny_take_name(cursor, "a tag's name");
}

static void parse_tag_and_tables(ny_sql_cursor *cursor, ny_tag_clause *tag) {
    tag->name = ny_take_tag_name(cursor);
    if (!ny_accept(cursor, "ON")) return;
    do {
        ny_table_name name = ny_take_table_name(cursor);
        *NY_LIST_ADD(cursor->arena, tag->tables) = name;
    } while (ny_accept(cursor, ","));
}

static void parse_create_tag(ny_sql_cursor *cursor, ny_statement *statement) {
    statement->conditional = !statement->tag.replaces && ny_accept(cursor, "IF NOT EXISTS");
    parse_tag_and_tables(cursor, &statement->tag);
    if (ny_accept(cursor, "AS OF")) statement->tag.time = ny_take_time(cursor);
}

static void parse_replace_tag(ny_sql_cursor *cursor, ny_statement *statement) {
    statement->tag.replaces = true;
    parse_create_tag(cursor, statement);
}

static void parse_drop_tag(ny_sql_cursor *cursor, ny_statement *statement) {
    statement->conditional = ny_accept(cursor, "IF EXISTS");
    parse_tag_and_tables(cursor, &statement->tag);
}

static void parse_show_tags(ny_sql_cursor *cursor, ny_statement *statement) {
    if (ny_accept(cursor, "ON")) statement->name = ny_take_table_name(cursor);
}

static void parse_dropped_table(ny_sql_cursor *cursor, ny_statement *statement) {
    statement->name = ny_take_table_name(cursor);
    if (ny_accept(cursor, "ID")) statement->dropped.id = ny_take_string(cursor, "a table's id in quotes");
}

static void parse_recall(ny_sql_cursor *cursor, ny_statement *statement) {
    parse_dropped_table(cursor, statement);
    if (ny_accept(cursor, "AS")) statement->dropped.new_name = ny_take_table_name(cursor);
}

static void parse_purge(ny_sql_cursor *cursor, ny_statement *statement) {
    statement->conditional = ny_accept(cursor, "IF EXISTS");
    parse_dropped_table(cursor, statement);
}

bool ny_accept_undo(ny_sql_cursor *cursor, ny_statement *statement) {
    static const struct {
        const char *words;
        ny_statement_kind kind;
        void (*parse)(ny_sql_cursor *cursor, ny_statement *statement);
    } forms[] = {
        {"CREATE TAG", NY_SQL_CREATE_TAG, parse_create_tag},
        {"CREATE OR REPLACE TAG", NY_SQL_CREATE_TAG, parse_replace_tag},
        {"DROP TAG", NY_SQL_DROP_TAG, parse_drop_tag},
        {"SHOW TAGS", NY_SQL_SHOW_TAGS, parse_show_tags},
        {"SHOW DROPPED TABLES", NY_SQL_SHOW_DROPPED_TABLES, NULL},
        {"RECALL TABLE", NY_SQL_RECALL_TABLE, parse_recall},
        {"UNDROP TABLE", NY_SQL_RECALL_TABLE, parse_recall},
        {"PURGE TABLE", NY_SQL_PURGE_TABLES, parse_purge},
        {"PURGE DROPPED TABLES", NY_SQL_PURGE_TABLES, NULL},
    };
    for (size_t i = 0; i < NY_COUNT(forms); i++) {
        if (!ny_accept(cursor, forms[i].words)) continue;
        statement->kind = forms[i].kind;
        if (forms[i].parse) forms[i].parse(cursor, statement);
        return true;
    }
    if (ny_accept_any(cursor, "RECALL UNDROP")) ny_expected(cursor, "TABLE");
    else if (ny_accept(cursor, "PURGE")) ny_expected(cursor, "TABLE or DROPPED TABLES");
    return cursor->failed;
}
