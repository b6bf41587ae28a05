/* What DuckDB runs: the user's text, with a scan in place of each table that is read at a time of its own. */
#include "sql/as_of.h"
#include "sql/statement/constant.h"
#include "sql/statement/grammar.h"
#include "sql/statement/parameters.h"
#include "sql/statement/undo.h"

/* Whether the time is TAG and a name, or just a string that holds a tag's name or a position. */
static bool is_named_point(ny_run *run, ny_sql_span time, ny_as_of *out) {
    ny_sql_cursor cursor = ny_sql_cursor_within(&run->statement->start, time);
    if (ny_accept(&cursor, "TAG")) {
        *out = (ny_as_of){.tag = ny_take_tag_name(&cursor)};
        return true;
    }
    if (cursor.token.kind != NY_TOKEN_STRING) return false;
    const char *text = ny_take_string(&cursor, "a time");
    ny_status ignored;
    return ny_at_end(&cursor) && ny_as_of_read(text, out, &ignored) == NY_OK &&
           (out->tag || !text[strspn(text, "0123456789")]);
}

ny_code ny_run_evaluate_snapshot(ny_run *run, ny_sql_span time, const char *table_name, ny_timestamp *snapshot) {
    ny_as_of point;
    if (is_named_point(run, time, &point))
        return ny_as_of_resolve(run->client, table_name, point, snapshot, run->status);
    ny_value value;
    ny_code code = ny_time_evaluate(run, time, &value);
    if (code != NY_OK || run->only_describes) return code;
    if (value.is_null) return ny_fail(run->status, NY_INVALID_ARGUMENT, "the time of FOR SYSTEM_TIME AS OF is NULL");
    *snapshot = ny_as_of_micros((int64_t)value.integer);
    return NY_OK;
}

static ny_code put_past_use(ny_run *run, ny_buffer *sql, const ny_table_use *use) {
    const ny_named_table *table;
    ny_timestamp snapshot = run->snapshot;
    ny_code code = ny_run_find_table(run, use->name, &table);
    if (code == NY_OK) code = ny_run_evaluate_snapshot(run, use->time, table->stored_name, &snapshot);
    if (code != NY_OK) return code;
    ny_sql_put_table_at(sql, table->stored_name, snapshot);
    ny_put_text(sql, " AS ");
    ny_sql_put_name(sql, use->alias ? use->alias : use->name.table);
    return NY_OK;
}

void ny_sql_put_qualified(ny_buffer *sql, ny_table_name name, const char *alias) {
    ny_sql_put_name(sql, name.database);
    ny_put_text(sql, ".");
    ny_sql_put_name(sql, name.table);
    if (!alias) return;
    ny_put_text(sql, " AS ");
    ny_sql_put_name(sql, alias);
}

ny_code ny_run_resolve_uses(ny_run *run) {
    const ny_statement *statement = run->statement;
    run->use_sql = NY_RUN_ARRAY(run, const char *, statement->uses.count);
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < statement->uses.count; i++) {
        const ny_table_use *use = &statement->uses.items[i];
        ny_buffer sql = {0};
        ny_put_text(&sql, " ");
        if (ny_sql_span_is_empty(use->time)) ny_sql_put_qualified(&sql, use->name, use->alias);
        else code = put_past_use(run, &sql, use);
        ny_put_text(&sql, " ");
        run->use_sql[i] = ny_run_keep(run, &sql);
    }
    return code;
}

/* DEFAULT is a reserved word in DuckDB, so `default.t` needs quotes there. And a `?` needs its number, since the
 * engine may get only part of the statement. */
static void put_respelled(const ny_run *run, ny_buffer *sql, ny_sql_span span) {
    const uint8_t *text = run->statement->start.source.bytes.data;
    for (ny_sql_cursor at = ny_sql_cursor_within(&run->statement->start, span); !ny_at_end(&at);
         ny_sql_cursor_advance(&at)) {
        bool is_place = run->statement->places.count && ny_at(&at, "?");
        if (!is_place && !ny_at(&at, NY_DEFAULT_DATABASE " .")) continue;
        ny_put_bytes(sql, text + span.start, at.token.offset - span.start);
        if (is_place) ny_put_format(sql, " $%u ", ny_statement_place_from(run->statement, at.token.offset)->number);
        else ny_sql_put_name(sql, NY_DEFAULT_DATABASE);
        span.start = at.token.offset + at.token.size;
    }
    ny_put_bytes(sql, text + span.start, span.end - span.start);
}

void ny_run_put_span(const ny_run *run, ny_buffer *sql, ny_sql_span span) {
    for (uint32_t i = 0; i < run->statement->uses.count; i++) {
        ny_sql_span use = run->statement->uses.items[i].span;
        if (use.start < span.start || use.end > span.end) continue;
        put_respelled(run, sql, (ny_sql_span){span.start, use.start});
        ny_put_text(sql, run->use_sql[i]);
        span.start = use.end;
    }
    put_respelled(run, sql, span);
}

void ny_run_put_with(const ny_run *run, ny_buffer *sql) {
    if (ny_sql_span_is_empty(run->statement->write.with)) return;
    ny_run_put_span(run, sql, run->statement->write.with);
    ny_put_text(sql, " ");
}

static ny_code start(ny_run *run, ny_buffer *sql, bool as_arrow, ny_result **out) {
    ny_engine_request request = {ny_buffer_text(sql), run->snapshot, run->parameters, as_arrow};
    ny_code code =
        (run->only_describes ? ny_engine_describe : ny_engine_start)(run->engine, &request, out, run->status);
    ny_buffer_free(sql);
    if (code == NY_OK && run->only_describes) ny_run_expect_types_of(run, *out);
    return code;
}

ny_code ny_run_start(ny_run *run, ny_buffer *sql, ny_result **out) {
    return start(run, sql, false, out);
}

ny_code ny_run_start_outcome(ny_run *run, ny_buffer *sql) {
    return start(run, sql, run->as_arrow, &run->outcome.rows);
}

ny_code ny_run_query(ny_run *run) {
    ny_buffer sql = {0};
    ny_run_put_span(run, &sql, run->statement->text);
    ny_code code = ny_run_start_outcome(run, &sql);
    if (code != NY_OK) return code;
    if (ny_result_has_rows(run->outcome.rows)) {
        run->outcome.rows_are_text = run->statement->kind == NY_SQL_EXPLAIN;
    } else { /* It has run to its end. */
        ny_result_close(run->outcome.rows);
        run->outcome.rows = NULL;
    }
    return NY_OK;
}

ny_code ny_run_setting(ny_run *run) {
    ny_table_name view = run->statement->name;
    if (view.table && ny_namespace_find_table(run->names, view.database, view.table))
        return ny_fail(run->status, NY_INVALID_ARGUMENT, "%s is a table, so it cannot be the name of a view",
                       ny_run_name(run, view));
    return ny_run_query(run);
}

ny_code ny_run_nothing(ny_run *run) {
    if (run->statement->ignored_option)
        ny_run_warn(run, ny_run_format(run, "Impala's option %s is ignored", run->statement->ignored_option));
    return run->statement->name.table ? ny_run_open_table(run, run->statement->name) : NY_OK;
}
