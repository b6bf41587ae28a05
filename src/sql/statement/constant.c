#include "sql/statement/constant.h"

#include "column/format.h"
#include "column/utf8.h"
#include "sql/statement/convert.h"
#include "sql/statement/parameters.h"

/* Each is a column of one row, so that each keeps its own type. Planning gets slow beyond this many. */
enum { EXPRESSIONS_PER_QUERY = 256 };

static const ny_column time_column = {.type.kind = NY_UNIXTIME_MICROS};

static ny_code locate(ny_run *run, ny_constant constant, ny_code code) {
    if (code == NY_OK) return NY_OK;
    ny_engine_set_fault(run->engine, NY_FAULT_CONVERSION);
    if (constant.column == &time_column) ny_status_prefix(run->status, "FOR SYSTEM_TIME AS OF");
    else ny_status_prefix(run->status, "value for %s", ny_quote_text(constant.column->name).text);
    ny_status_locate(run->status, run->statement->start.source, constant.span.start);
    return code;
}

static ny_code read_string(ny_run *run, const ny_sql_cursor *at, ny_type type, ny_arena *arena, ny_value *out) {
    ny_buffer unquoted = {0};
    ny_sql_token_put_value(&unquoted, at->source.bytes, at->token);
    ny_value text = {
        .bytes = {(const uint8_t *)ny_arena_text(arena, ny_buffer_text(&unquoted), unquoted.size), unquoted.size}};
    ny_buffer_free(&unquoted);
    if (!ny_utf8_is_valid(text.bytes))
        return ny_fail(run->status, NY_INVALID_ARGUMENT, "%s is not UTF-8 text", ny_quote(text.bytes).text);
    return ny_convert_value((ny_type){.kind = NY_STRING}, text, type, arena, out, run->status);
}

static ny_code read_number(ny_run *run, const ny_sql_cursor *at, bool negative, ny_type type, ny_arena *arena,
                           ny_value *out) {
    char *text = ny_arena_alloc(arena, at->token.size + 2), *end = text;
    if (negative) *end++ = '-';
    for (size_t i = 0; i < at->token.size; i++) {
        char digit = (char)at->source.bytes.data[at->token.offset + i];
        if (digit != '_') *end++ = digit;
    }
    *end = '\0';
    return ny_convert_number(text, type, arena, out, run->status);
}

ny_code ny_literal_read(ny_run *run, ny_constant constant, bool no_names, ny_arena *arena, bool *is_literal) {
    uint32_t number = ny_statement_parameter_at(run->statement, constant.span);
    if (number) return locate(run, constant, ny_parameter_read(run, number, constant, arena, is_literal));
    ny_type type = constant.column->type;
    ny_sql_cursor at = ny_sql_cursor_within(&run->statement->start, constant.span);
    bool negative = ny_accept(&at, "-");
    /* The column's own type before a string adds nothing, unless only DuckDB can read the string. */
    bool typed = !negative && ((type.kind == NY_DATE && ny_accept(&at, "DATE")) ||
                               (type.kind == NY_UNIXTIME_MICROS && ny_accept(&at, "TIMESTAMP")));
    ny_sql_token_kind kind = at.token.kind;
    *is_literal = kind != NY_TOKEN_END && at.token.offset + at.token.size == constant.span.end;
    if (!*is_literal) return NY_OK;

    if (kind == NY_TOKEN_NUMBER && ny_type_is_number(type))
        return locate(run, constant, read_number(run, &at, negative, type, arena, constant.value));
    bool in_double_quotes = kind == NY_TOKEN_QUOTED_NAME && at.source.bytes.data[at.token.offset] == '"';
    if (!negative && (kind == NY_TOKEN_STRING || (no_names && in_double_quotes))) {
        ny_code code = read_string(run, &at, type, arena, constant.value);
        *is_literal = code == NY_OK;
        return typed ? NY_OK : locate(run, constant, code);
    }
    bool bare = !negative && !typed;
    if (bare && ny_at(&at, "NULL")) *constant.value = (ny_value){.is_null = true};
    else if (bare && ny_at(&at, "DEFAULT")) *constant.value = ny_column_write_default(constant.column);
    else if (bare && type.kind == NY_BOOL && ny_at_any(&at, "TRUE FALSE"))
        *constant.value = (ny_value){.integer = ny_at(&at, "TRUE")};
    else *is_literal = false;
    return NY_OK;
}

static ny_code read_results(ny_run *run, ny_result *result, const ny_constant *constants, uint32_t count,
                            ny_arena *arena) {
    ny_rows rows;
    ny_code code = ny_result_next(result, NY_FETCH_VALUES, &rows, run->status);
    if (code != NY_OK) return code;
    if (rows.count != 1 || ny_result_column_count(result) != count)
        return ny_fail(run->status, NY_INVALID_ARGUMENT, "each expression must give exactly one value here");
    for (uint32_t i = 0; code == NY_OK && i < count; i++) {
        ny_value value = ny_value_copy(rows.columns[i].physical, ny_vector_get(&rows.columns[i], 0), arena);
        code = ny_convert_value(ny_result_columns(result)[i].type, value, constants[i].column->type, arena,
                                constants[i].value, run->status);
        code = locate(run, constants[i], code);
    }
    return code;
}

static ny_code evaluate_together(ny_run *run, const ny_constant *constants, uint32_t count, ny_arena *arena) {
    ny_buffer sql = {0};
    /* The WITH clause may itself be waiting for this time. */
    if (constants[0].column != &time_column) ny_run_put_with(run, &sql);
    for (uint32_t i = 0; i < count; i++) {
        ny_put_text(&sql, i ? ",\n(" : "SELECT (");
        ny_run_put_span(run, &sql, constants[i].span);
        ny_put_text(&sql, ")");
    }
    ny_result *result = NULL;
    ny_code code = ny_run_start(run, &sql, &result);
    if (code == NY_OK && !run->only_describes) code = read_results(run, result, constants, count, arena);
    ny_result_close(result);
    return code;
}

ny_code ny_constants_evaluate(ny_run *run, const ny_constant *constants, uint32_t count, ny_arena *arena) {
    ny_code code = NY_OK;
    for (uint32_t first = 0; code == NY_OK && first < count; first += EXPRESSIONS_PER_QUERY)
        code = evaluate_together(run, constants + first, NY_MIN(count - first, EXPRESSIONS_PER_QUERY), arena);
    return code;
}

ny_code ny_constant_evaluate(ny_run *run, ny_sql_span span, const ny_column *column, ny_value *out) {
    ny_constant constant = {span, column, out};
    bool is_literal;
    ny_code code = ny_literal_read(run, constant, true, run->arena, &is_literal);
    return code != NY_OK || is_literal ? code : evaluate_together(run, &constant, 1, run->arena);
}

ny_code ny_time_evaluate(ny_run *run, ny_sql_span span, ny_value *out) {
    return ny_constant_evaluate(run, span, &time_column, out);
}
