/* Tells the statements apart, parses the short ones, and keeps from DuckDB what would only seem to work there. */
#include "column/utf8.h"
#include "sql/statement/grammar.h"
#include "sql/statement/parameters.h"

#define ONE_DIRECTORY "a session works on one directory; read files with read_csv, read_parquet or read_json"

/* DuckDB would take most of these, and apply them to its own tables in memory. */
static const struct {
    const char *words, *reason;
} refusals[] = {
    {"ATTACH", "ATTACH is not supported: " ONE_DIRECTORY},
    {"DETACH", "DETACH is not supported: " ONE_DIRECTORY},
    {"CONNECT", "CONNECT is not supported: " ONE_DIRECTORY},
    {"IMPORT", "IMPORT DATABASE is not supported; use nyala import"},
    {"EXPORT", "EXPORT DATABASE is not supported; use nyala export"},
    {"LOAD DATA", "LOAD DATA is not supported; use nyala import"},
    {"TRUNCATE", "TRUNCATE is not supported; use DELETE FROM, or drop the table and create it again"},
    {"MERGE", "MERGE is not supported; use UPSERT, and UPDATE or DELETE with a join"},
    {"REPLACE", "REPLACE is not supported; use UPSERT"},
    {"VACUUM", "VACUUM is not supported; use nyala compact"},
    {"CHECKPOINT", "CHECKPOINT is not needed: each statement is durable when it ends"},
    {"FORCE CHECKPOINT", "CHECKPOINT is not needed: each statement is durable when it ends"},
    {"ANALYZE", "ANALYZE is not needed: statistics are always current"},
    {"GRANT", "there are no privileges to grant in SQL: a server takes them from Ranger's policies"},
    {"REVOKE", "there are no privileges to revoke in SQL: a server takes them from Ranger's policies"},
    {"PRAGMA IMPORT_DATABASE", "IMPORT DATABASE is not supported; use nyala import"},
    {"PRAGMA COPY_DATABASE", "copying a database is not supported: " ONE_DIRECTORY},
    {"ALTER DATABASE", "ALTER DATABASE is not supported: only tables have owners"},
    {"SHOW FILES", "SHOW FILES is for tables kept as files; nyala check --verbose lists a database's files"},
    {"SHOW COLUMN STATS", "SHOW COLUMN STATS is not supported; use SUMMARIZE"},
};

/* The rest of the statement is DuckDB's to read. */
static void pass_on(ny_sql_cursor *cursor, ny_statement *statement, ny_statement_kind kind) {
    statement->kind = kind;
    while (!ny_at_end(cursor)) ny_sql_cursor_advance(cursor);
}

/* Moves past a WITH clause, to the verb that it belongs to. */
static ny_sql_span take_with(ny_sql_cursor *cursor) {
    size_t start = cursor->token.offset;
    if (!ny_at(cursor, "WITH")) return (ny_sql_span){0};
    bool after_parentheses;
    do {
        after_parentheses = ny_at(cursor, "(");
        ny_skip_item(cursor);
    } while (!ny_at_end(cursor) && (!after_parentheses || ny_at_any(cursor, ", AS USING")));
    return ny_sql_span_since(cursor, start);
}

/* EXPLAIN ANALYZE and EXECUTE run what they are given, so it must be no more than a query. */
static void pass_on_query(ny_sql_cursor *cursor, ny_statement *statement, ny_statement_kind kind) {
    take_with(cursor);
    if (!ny_at_query(cursor)) ny_expected(cursor, "a query");
    pass_on(cursor, statement, kind);
}

static void parse_create_database(ny_sql_cursor *cursor, ny_statement *statement) {
    statement->kind = NY_SQL_CREATE_DATABASE;
    statement->conditional = ny_accept(cursor, "IF NOT EXISTS");
    statement->name.database = ny_take_name(cursor, "a database name");
    if (ny_accept(cursor, "COMMENT")) statement->create.comment = ny_take_string(cursor, "a comment in quotes");
    if (ny_at_any(cursor, "LOCATION MANAGEDLOCATION"))
        ny_refuse(cursor, NY_NOT_SUPPORTED, "a location is for tables kept as files, and is not supported");
}

static void parse_create(ny_sql_cursor *cursor, ny_statement *statement) {
    bool replaces = ny_accept(cursor, "OR REPLACE");
    bool temporary = ny_accept_any(cursor, "TEMP TEMPORARY");
    if (ny_at_any(cursor, "VIEW MACRO FUNCTION")) {
        if (!temporary)
            ny_refuse(cursor, NY_NOT_SUPPORTED,
                      "views and macros are not stored; CREATE TEMP VIEW and CREATE TEMP MACRO last for the session");
        if (ny_accept(cursor, "VIEW")) {
            ny_accept(cursor, "IF NOT EXISTS");
            statement->name = ny_take_table_name(cursor);
        }
        pass_on(cursor, statement, NY_SQL_SETTING);
    } else if (temporary) {
        ny_refuse(cursor, NY_NOT_SUPPORTED, "only views and macros can be temporary; use CREATE TEMP VIEW or WITH");
    } else if (replaces) {
        ny_refuse(cursor, NY_NOT_SUPPORTED, "OR REPLACE is not supported here; use DROP TABLE IF EXISTS first");
    } else if (ny_accept_any(cursor, "DATABASE SCHEMA")) {
        parse_create_database(cursor, statement);
    } else if (ny_at_any(cursor, "INDEX UNIQUE")) {
        ny_refuse(cursor, NY_NOT_SUPPORTED, "indexes are not supported; a table is indexed by its primary key");
    } else {
        statement->create.external = ny_accept(cursor, "EXTERNAL");
        if (!ny_accept(cursor, "TABLE")) ny_expected(cursor, "TABLE, DATABASE, TAG, TEMP VIEW or TEMP MACRO");
        ny_parse_create_table(cursor, statement);
    }
}

static void parse_drop(ny_sql_cursor *cursor, ny_statement *statement) {
    if (ny_accept(cursor, "TABLE")) {
        statement->kind = NY_SQL_DROP_TABLE;
        statement->conditional = ny_accept(cursor, "IF EXISTS");
        statement->name = ny_take_table_name(cursor);
        statement->purges = ny_accept(cursor, "PURGE");
        if (!statement->purges) ny_accept_any(cursor, "CASCADE RESTRICT");
    } else if (ny_accept_any(cursor, "DATABASE SCHEMA")) {
        statement->kind = NY_SQL_DROP_DATABASE;
        statement->conditional = ny_accept(cursor, "IF EXISTS");
        statement->name.database = ny_take_name(cursor, "a database name");
        statement->cascade = !ny_accept(cursor, "RESTRICT") && ny_accept(cursor, "CASCADE");
        statement->purges = ny_accept(cursor, "PURGE");
    } else if (ny_accept(cursor, "CONSUMER")) {
        statement->kind = NY_SQL_DROP_CONSUMER;
        statement->conditional = ny_accept(cursor, "IF EXISTS");
        statement->consumer = cursor->token.kind == NY_TOKEN_STRING ? ny_take_string(cursor, "a consumer's name")
                                                                    : ny_take_name(cursor, "a consumer's name");
        ny_expect(cursor, "ON");
        statement->name = ny_take_table_name(cursor);
    } else if (ny_accept(cursor, "VIEW")) {
        ny_accept(cursor, "IF EXISTS");
        statement->name = ny_take_table_name(cursor);
        statement->kind = NY_SQL_SETTING;
    } else if (ny_accept_any(cursor, "MACRO FUNCTION")) {
        pass_on(cursor, statement, NY_SQL_SETTING);
    } else if (ny_accept(cursor, "STATS") || ny_accept(cursor, "INCREMENTAL STATS")) {
        statement->name = ny_take_table_name(cursor);
    } else {
        ny_expected(cursor, "TABLE, DATABASE, CONSUMER, TAG, VIEW or MACRO");
    }
}

/* These words are not reserved, so each is a keyword only before a name. */
static bool accept_before_name(ny_sql_cursor *cursor, const char *words) {
    ny_sql_cursor ahead = *cursor;
    if (!ny_accept_any(&ahead, words) || !ny_at_name(&ahead)) return false;
    *cursor = ahead;
    return true;
}

static void parse_describe(ny_sql_cursor *cursor, ny_statement *statement) {
    if (accept_before_name(cursor, "DATABASE SCHEMA")) {
        accept_before_name(cursor, "FORMATTED EXTENDED");
        statement->kind = NY_SQL_DESCRIBE_DATABASE;
        statement->name.database = ny_take_name(cursor, "a database name");
        return;
    }
    if (!ny_accept(cursor, "TABLE") && (ny_at_query(cursor) || cursor->token.kind == NY_TOKEN_STRING)) {
        pass_on(cursor, statement, NY_SQL_QUERY);
        return;
    }
    accept_before_name(cursor, "FORMATTED EXTENDED");
    statement->kind = NY_SQL_DESCRIBE;
    statement->name = ny_take_table_name(cursor);
}

static void parse_show(ny_sql_cursor *cursor, ny_statement *statement) {
    static const struct {
        const char *words;
        ny_statement_kind kind;
    } of_a_table[] = {
        {"CREATE TABLE", NY_SQL_SHOW_CREATE_TABLE},
        {"PARTITIONS", NY_SQL_SHOW_PARTITIONS},
        {"RANGE PARTITIONS", NY_SQL_SHOW_RANGE_PARTITIONS},
        {"HASH SCHEMA", NY_SQL_SHOW_HASH_SCHEMA},
        {"TABLE STATS", NY_SQL_SHOW_TABLE_STATS},
        {"COLUMNS FROM", NY_SQL_DESCRIBE},
        {"COLUMNS IN", NY_SQL_DESCRIBE},
    };
    for (size_t i = 0; i < NY_COUNT(of_a_table); i++) {
        if (!ny_accept(cursor, of_a_table[i].words)) continue;
        statement->kind = of_a_table[i].kind;
        statement->name = ny_take_table_name(cursor);
        return;
    }
    if (ny_accept(cursor, "CONSUMERS")) {
        statement->kind = NY_SQL_SHOW_CONSUMERS;
        if (ny_accept(cursor, "ON")) statement->name = ny_take_table_name(cursor);
        return;
    }
    if (ny_at(cursor, "ALL TABLES")) {
        pass_on(cursor, statement, NY_SQL_QUERY);
    } else if (ny_accept(cursor, "TABLES")) {
        statement->kind = NY_SQL_SHOW_TABLES;
        statement->name.database =
            ny_accept_any(cursor, "IN FROM") ? ny_take_name(cursor, "a database name") : cursor->database;
    } else if (ny_accept_any(cursor, "DATABASES SCHEMAS")) {
        statement->kind = NY_SQL_SHOW_DATABASES;
    } else {
        ny_expected(cursor,
                    "TABLES, DATABASES, CONSUMERS, TAGS, DROPPED TABLES, CREATE TABLE, PARTITIONS, RANGE PARTITIONS, "
                    "HASH SCHEMA or TABLE STATS");
    }
    if (ny_accept(cursor, "LIKE") || !ny_at_end(cursor))
        statement->pattern = ny_take_string(cursor, "a pattern in quotes");
}

static void parse_copy(ny_sql_cursor *cursor, ny_statement *statement) {
    if (!ny_at(cursor, "FROM")) ny_take_until(cursor, "a table or a query in parentheses", "FROM TO");
    if (ny_at(cursor, "FROM"))
        ny_refuse(cursor, NY_NOT_SUPPORTED,
                  "COPY FROM is not supported; use nyala import, or INSERT INTO t SELECT * FROM 'file'");
    pass_on(cursor, statement, NY_SQL_QUERY);
}

static void parse_setting(ny_sql_cursor *cursor, ny_statement *statement) {
    /* They steer how Impala runs a statement. Those that change a result, such as DECIMAL_V2, stay errors. */
    static const char impala_options[] = "ENABLE_KUDU_TRANSACTION EXPLAIN_LEVEL KUDU_READ_MODE KUDU_REPLICA_SELECTION "
                                         "MEM_LIMIT MT_DOP NUM_NODES NUM_SCANNER_THREADS REQUEST_POOL SYNC_DDL";
    if (ny_at_any(cursor, impala_options)) {
        statement->ignored_option = ny_take_name(cursor, "an option");
        ny_expect(cursor, "=");
        ny_take_until(cursor, "a value", "");
        return;
    }
    ny_accept_any(cursor, "GLOBAL SESSION LOCAL");
    if (ny_at_any(cursor, "SCHEMA SEARCH_PATH")) ny_refuse(cursor, NY_NOT_SUPPORTED, "choose the database with USE");
    if (ny_at(cursor, "AUTOCOMMIT")) ny_refuse(cursor, NY_NOT_SUPPORTED, "start a transaction with BEGIN");
    if (ny_at_any(cursor, "MEMORY_LIMIT MAX_MEMORY"))
        ny_refuse(cursor, NY_NOT_SUPPORTED, "the memory limit is set at the start, by --memory-limit");
    pass_on(cursor, statement, NY_SQL_SETTING);
}

static bool accept_write(ny_sql_cursor *cursor, ny_statement *statement) {
    static const struct {
        const char *verb;
        ny_statement_kind kind;
        void (*parse)(ny_sql_cursor *cursor, ny_statement *statement);
    } writes[] = {
        {"INSERT", NY_SQL_INSERT, ny_parse_insert},
        {"UPSERT", NY_SQL_UPSERT, ny_parse_insert},
        {"UPDATE", NY_SQL_UPDATE, ny_parse_update},
        {"DELETE", NY_SQL_DELETE, ny_parse_delete},
    };
    for (size_t i = 0; i < NY_COUNT(writes); i++) {
        if (!ny_accept(cursor, writes[i].verb)) continue;
        statement->kind = writes[i].kind;
        writes[i].parse(cursor, statement);
        return true;
    }
    return false;
}

/* Impala needs these after changes; here they only check that the table exists. */
static bool accept_no_op(ny_sql_cursor *cursor, ny_statement *statement) {
    bool needs_table = ny_accept(cursor, "COMPUTE STATS") || ny_accept(cursor, "COMPUTE INCREMENTAL STATS") ||
                       ny_accept(cursor, "REFRESH");
    if (!needs_table && !ny_accept(cursor, "INVALIDATE METADATA")) return false;
    if (needs_table || !ny_at_end(cursor)) statement->name = ny_take_table_name(cursor);
    if (ny_at(cursor, "(")) ny_take_column_list(cursor);
    while (ny_accept(cursor, "TABLESAMPLE SYSTEM") || ny_accept(cursor, "REPEATABLE")) {
        ny_expect(cursor, "(");
        ny_take_count(cursor, "a whole number");
        ny_expect(cursor, ")");
    }
    return true;
}

static void parse_for_engine(ny_sql_cursor *cursor, ny_statement *statement) {
    if (ny_accept(cursor, "COPY")) {
        parse_copy(cursor, statement);
    } else if (ny_accept_any(cursor, "SET RESET")) {
        parse_setting(cursor, statement);
    } else if (ny_accept(cursor, "EXPLAIN")) {
        ny_accept_any(cursor, "ANALYZE ANALYSE");
        if (ny_at(cursor, "(") && !ny_at_query(cursor)) ny_skip_item(cursor);
        pass_on_query(cursor, statement, NY_SQL_EXPLAIN);
    } else if (ny_accept(cursor, "PREPARE")) {
        ny_take_until(cursor, "a name", "AS");
        ny_expect(cursor, "AS");
        pass_on_query(cursor, statement, NY_SQL_SETTING);
    } else if (ny_at_query(cursor) || ny_at_any(cursor, "( CALL PRAGMA EXECUTE")) {
        pass_on(cursor, statement, NY_SQL_QUERY);
    } else if (ny_at_any(cursor, "DEALLOCATE LOAD INSTALL")) {
        pass_on(cursor, statement, NY_SQL_SETTING);
    } else {
        ny_expected(cursor, "a statement, such as SELECT, INSERT, UPSERT, UPDATE, DELETE, CREATE, ALTER, DROP or SHOW");
    }
}

static void parse_any(ny_sql_cursor *cursor, ny_statement *statement) {
    statement->write.with = take_with(cursor);
    for (size_t i = 0; i < NY_COUNT(refusals); i++)
        if (ny_at(cursor, refusals[i].words)) ny_refuse(cursor, NY_NOT_SUPPORTED, "%s", refusals[i].reason);
    if (accept_write(cursor, statement)) return;
    if (ny_sql_span_is_empty(statement->write.with) && ny_accept_undo(cursor, statement)) return;

    if (!ny_sql_span_is_empty(statement->write.with)) {
        pass_on_query(cursor, statement, NY_SQL_QUERY);
    } else if (ny_accept_transaction(cursor, statement)) {
        return;
    } else if (ny_accept(cursor, "CREATE")) {
        parse_create(cursor, statement);
    } else if (ny_accept(cursor, "ALTER")) {
        ny_expect(cursor, "TABLE");
        ny_parse_alter_table(cursor, statement);
    } else if (ny_accept(cursor, "COMMENT ON")) {
        ny_parse_comment_on(cursor, statement);
    } else if (ny_accept(cursor, "DROP")) {
        parse_drop(cursor, statement);
    } else if (ny_accept(cursor, "USE")) {
        statement->kind = NY_SQL_USE;
        statement->name.database = ny_take_name(cursor, "a database name");
    } else if (ny_accept_any(cursor, "DESCRIBE DESC")) {
        parse_describe(cursor, statement);
    } else if (ny_accept(cursor, "SHOW")) {
        parse_show(cursor, statement);
    } else if (!ny_at_end(cursor) && !accept_no_op(cursor, statement)) {
        parse_for_engine(cursor, statement);
    }
}

static void check_text(ny_sql_cursor *cursor) {
    ny_slice text = cursor->source.bytes;
    if (text.size > NY_STATEMENT_BYTES_MAX)
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "the statement is longer than %d MiB", NY_STATEMENT_BYTES_MAX >> 20);
    for (size_t at = 0; at < text.size && !cursor->failed;) {
        uint8_t byte = text.data[at];
        size_t size = byte < 0x80 ? byte != 0 : ny_utf8_char_bytes((ny_slice){text.data + at, text.size - at});
        at += size;
        if (size) continue;
        cursor->token.offset = at;
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "SQL must be UTF-8 text, but this is the byte 0x%02x", byte);
    }
}

static void expect_last(ny_sql_cursor *cursor) {
    if (!ny_at_end(cursor)) ny_expected(cursor, "the end of the statement");
    while (!cursor->failed && cursor->token.kind == NY_TOKEN_END && cursor->token.size)
        *cursor = ny_sql_cursor_within(cursor, (ny_sql_span){cursor->token.offset + 1, cursor->source.bytes.size});
    if (!ny_at_end(cursor)) ny_refuse(cursor, NY_INVALID_ARGUMENT, "only one statement can be run at a time");
}

ny_code ny_statement_parse(ny_sql_text source, const char *database, ny_arena *arena, ny_statement *out,
                           ny_status *status) {
    ny_sql_cursor cursor = ny_sql_cursor_start(source, database, arena, status);
    check_text(&cursor);
    *out = (ny_statement){.start = cursor};
    ny_find_past_uses(&cursor, out);
    if (cursor.failed) return status->code;
    out->text = ny_sql_span_since(&cursor, out->start.token.offset);

    cursor = out->start;
    ny_find_parameters(&cursor, out);
    if (!cursor.failed) cursor = out->start;
    parse_any(&cursor, out);
    expect_last(&cursor);
    return cursor.failed ? status->code : NY_OK;
}
