/* INSERT, UPSERT, UPDATE and DELETE. */
#include <strings.h>

#include "column/format.h"
#include "sql/statement/grammar.h"

uint32_t ny_take_row(ny_sql_cursor *cursor, ny_sql_span *values, uint32_t capacity) {
    uint32_t count = 0;
    ny_expect(cursor, "(");
    do {
        ny_sql_span value = ny_take_until(cursor, "a value", ",");
        if (count < capacity) values[count] = value;
        count++;
    } while (ny_accept(cursor, ","));
    if (!ny_accept(cursor, ")")) ny_expected(cursor, "',' or ')'");
    return count;
}

static void refuse_trailing_clauses(ny_sql_cursor *cursor) {
    if (ny_at(cursor, "RETURNING")) ny_refuse(cursor, NY_NOT_SUPPORTED, "RETURNING is not supported");
    if (ny_at(cursor, "ON CONFLICT") || ny_at(cursor, "ON DUPLICATE KEY"))
        ny_refuse(cursor, NY_NOT_SUPPORTED,
                  "ON CONFLICT is not supported: INSERT skips rows whose key exists, and UPSERT updates them");
}

/* Impala also takes VALUES ((1, 2), (3, 4)). No column holds a tuple, so that cannot be one row. */
static bool at_wrapped_rows(const ny_sql_cursor *cursor) {
    ny_sql_cursor ahead = *cursor;
    if (!ny_at(&ahead, "( (") || ny_at_query(&ahead)) return false;
    ny_sql_cursor_advance(&ahead);
    return ny_take_row(&ahead, NULL, 0) > 1 && ny_at_any(&ahead, ", )");
}

/* A plain list of rows is kept apart from queries, since DuckDB would give each column one type, and so could round. */
static bool accept_rows(ny_sql_cursor *cursor, ny_write_clause *write) {
    ny_sql_cursor ahead = *cursor;
    if (!ny_accept(&ahead, "VALUES")) return false;
    bool wrapped = at_wrapped_rows(&ahead) && ny_accept(&ahead, "(");
    size_t start = ahead.token.offset;
    do ny_take_row(&ahead, NULL, 0);
    while (ny_accept(&ahead, ","));
    if (ny_at_any(&ahead, "UNION INTERSECT EXCEPT ORDER LIMIT OFFSET")) return false;
    write->rows = ny_sql_span_since(&ahead, start);
    if (wrapped) ny_expect(&ahead, ")");
    refuse_trailing_clauses(&ahead);
    if (!ny_at_end(&ahead)) ny_expected(&ahead, "',' or the end of the statement");
    *cursor = ahead;
    return true;
}

/* Impala's older form of hints. The newer ones are comments. */
static void skip_hints(ny_sql_cursor *cursor) {
    if (!ny_accept(cursor, "[")) return;
    do {
        if (!ny_accept_any(cursor, "SHUFFLE NOSHUFFLE CLUSTERED NOCLUSTERED"))
            ny_expected(cursor, "SHUFFLE, NOSHUFFLE, CLUSTERED or NOCLUSTERED");
    } while (ny_accept(cursor, ","));
    ny_expect(cursor, "]");
}

/* t [(columns)] followed by VALUES or a query. */
static void take_table_and_rows(ny_sql_cursor *cursor, ny_statement *statement) {
    ny_write_clause *write = &statement->write;
    statement->name = ny_take_table_name(cursor);
    if (ny_at(cursor, "(") && !ny_at_query(cursor)) write->columns = ny_take_column_list(cursor);
    skip_hints(cursor);
    if (accept_rows(cursor, write)) return;

    if (!ny_at_query(cursor)) ny_expected(cursor, "VALUES or a query");
    size_t start = cursor->token.offset;
    do {
        ny_take_until(cursor, "a query", "ON RETURNING");
        refuse_trailing_clauses(cursor);
    } while (ny_accept(cursor, "ON"));
    write->query = ny_sql_span_since(cursor, start);
}

void ny_parse_insert(ny_sql_cursor *cursor, ny_statement *statement) {
    if (ny_at(cursor, "OVERWRITE"))
        ny_refuse(cursor, NY_NOT_SUPPORTED, "INSERT OVERWRITE is not supported; use UPSERT, or DELETE and then INSERT");
    if (ny_at_any(cursor, "OR IGNORE"))
        ny_expected(cursor, "INTO (INSERT skips rows whose key exists, and UPSERT updates them)");
    skip_hints(cursor);
    ny_expect(cursor, "INTO");
    ny_accept(cursor, "TABLE");
    take_table_and_rows(cursor, statement);
}

static bool same_table(ny_table_name a, ny_table_name b) {
    return strcasecmp(a.database, b.database) == 0 && strcasecmp(a.table, b.table) == 0;
}

/* Moves to the next table that a FROM clause itself joins, past conditions, subqueries and table functions. */
static bool next_joined_table(ny_sql_cursor *from, bool *at_item, ny_table_use *use) {
    while (!ny_at_end(from)) {
        if (*at_item && !ny_at_query(from))
            while (ny_accept(from, "(")) continue;
        if (*at_item && ny_at_name(from)) {
            *use = ny_take_table_use(from);
            *at_item = false;
            if (!ny_at(from, "(")) return !from->failed;
        }
        *at_item = ny_at_any(from, ", JOIN");
        ny_skip_item(from);
    }
    return false;
}

static bool qualifies_a_column(const ny_statement *statement, const char *name) {
    ny_arena scratch = {0};
    ny_sql_cursor cursor = statement->start;
    cursor.arena = &scratch;
    bool found = false;
    while (!found && !ny_at_end(&cursor)) {
        ny_sql_cursor at_word = cursor;
        ny_sql_cursor_advance(&cursor);
        found = ny_at_name(&at_word) && ny_at(&cursor, ".") && strcasecmp(ny_take_name(&at_word, "a name"), name) == 0;
    }
    ny_arena_free(&scratch);
    return found;
}

static void add_use_in_order(ny_arena *arena, ny_statement *statement, ny_table_use use) {
    ny_table_use *place = NY_LIST_ADD(arena, statement->uses);
    for (; place > statement->uses.items && place[-1].span.start > use.span.start; place--) place[0] = place[-1];
    *place = use;
}

/* In Impala's forms the table to change is one of those in FROM; in PostgreSQL's it is joined to them. A table that
 * FROM has only under another name is a self-join if the statement uses both names, and otherwise the target. */
static void find_target(ny_sql_cursor *cursor, ny_statement *statement, ny_table_use target) {
    ny_write_clause *write = &statement->write;
    const char *called = target.alias ? target.alias : target.name.table;
    write->alias = target.alias;
    statement->name = target.name;
    bool may_be_alias = !target.alias && target.name.database == cursor->database; /* Not written `db.t`. */
    ny_table_use use, found = {0};
    unsigned renamed_count = 0;
    ny_sql_cursor from = ny_sql_cursor_within(cursor, write->from);
    for (bool at_item = true; !write->target_in_from && next_joined_table(&from, &at_item, &use);) {
        bool same = same_table(use.name, target.name);
        write->target_in_from = (same || may_be_alias) && !strcasecmp(use.alias ? use.alias : use.name.table, called);
        renamed_count += same && !target.alias;
        if (write->target_in_from || same) found = use;
    }
    if (from.failed) *cursor = from;
    if (!write->target_in_from && renamed_count > 0 && !qualifies_a_column(statement, called)) {
        write->target_in_from = true;
        if (renamed_count > 1)
            ny_refuse(cursor, NY_INVALID_ARGUMENT, "FROM has %s several times; name the alias to change", called);
    }
    if (!ny_sql_span_is_empty(target.time) || (write->target_in_from && !ny_sql_span_is_empty(found.time)))
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "the table to change cannot be read FOR SYSTEM_TIME AS OF");
    if (!write->target_in_from || cursor->failed) return;
    statement->name = found.name;
    write->alias = found.alias;
    add_use_in_order(cursor->arena, statement, found);
}

static void take_joins(ny_sql_cursor *cursor, ny_write_clause *write) {
    write->from = ny_take_until(cursor, "a table", "WHERE RETURNING ORDER LIMIT GROUP UNION INTERSECT EXCEPT");
}

static void take_condition(ny_sql_cursor *cursor, ny_write_clause *write) {
    bool has_where = ny_accept(cursor, "WHERE");
    if (has_where) write->where = ny_take_until(cursor, "a condition", "RETURNING ORDER LIMIT GROUP ,");
    refuse_trailing_clauses(cursor);
    if (!has_where && !ny_at_end(cursor)) ny_expected(cursor, "WHERE or the end of the statement");
}

void ny_parse_update(ny_sql_cursor *cursor, ny_statement *statement) {
    ny_write_clause *write = &statement->write;
    ny_table_use target = ny_take_table_use(cursor);
    ny_expect(cursor, "SET");
    do {
        if (write->assignments.count == NY_COLUMNS_MAX) ny_refuse(cursor, NY_INVALID_ARGUMENT, "too many assignments");
        ny_assignment *assignment = NY_LIST_ADD(cursor->arena, write->assignments);
        assignment->column = ny_take_name(cursor, "a column name");
        while (ny_accept(cursor, ".")) {
            assignment->qualifier = assignment->column;
            assignment->column = ny_take_name(cursor, "a column name");
        }
        ny_expect(cursor, "=");
        assignment->value = ny_take_until(cursor, "an expression", ", FROM WHERE RETURNING ORDER LIMIT");
    } while (ny_accept(cursor, ","));
    if (ny_accept(cursor, "FROM")) take_joins(cursor, write);
    take_condition(cursor, write);
    find_target(cursor, statement, target);
}

static bool at_table_and_rows(const ny_sql_cursor *cursor) {
    ny_sql_cursor ahead = *cursor;
    do ny_sql_cursor_advance(&ahead);
    while (ny_accept(&ahead, "."));
    return ny_at_any(&ahead, "( SELECT WITH") || ny_at(&ahead, "VALUES (");
}

void ny_parse_delete(ny_sql_cursor *cursor, ny_statement *statement) {
    bool starts_with_from = ny_accept(cursor, "FROM");
    if (ny_at(cursor, "WHERE")) ny_expected(cursor, "a table name");
    statement->write.lists_keys = starts_with_from && at_table_and_rows(cursor);
    if (statement->write.lists_keys) {
        take_table_and_rows(cursor, statement);
        return;
    }
    size_t start = cursor->token.offset;
    ny_table_use target = ny_take_table_use(cursor);
    /* Without FROM, `DELETE FORM t` would otherwise be table FORM under the alias t. */
    if (!starts_with_from && target.alias) {
        *cursor = ny_sql_cursor_within(cursor, (ny_sql_span){start, cursor->source.bytes.size});
        ny_expected(cursor, "FROM");
    }
    if (target.alias && ny_at_end(cursor)) /* An alias that nothing uses is a WHERE gone wrong. */
        ny_refuse(cursor, NY_INVALID_ARGUMENT,
                  "expected WHERE after the alias %s; to delete every row, leave the alias out",
                  ny_quote_text(target.alias).text);
    if (ny_accept(cursor, starts_with_from ? "USING" : "FROM")) take_joins(cursor, &statement->write);
    take_condition(cursor, &statement->write);
    find_target(cursor, statement, target);
    if (!starts_with_from && !ny_sql_span_is_empty(statement->write.from) && !statement->write.target_in_from)
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "%s is neither a table nor a table's alias in FROM", target.name.table);
}
