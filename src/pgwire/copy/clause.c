#include "pgwire/copy/clause.h"

#include <strings.h>

static bool concerns_client(ny_sql_cursor cursor) {
    while (!ny_at_end(&cursor) && !ny_at_any(&cursor, "FROM TO")) ny_skip_item(&cursor);
    return ny_at(&cursor, "FROM STDIN") || ny_at(&cursor, "TO STDOUT");
}

static const char *keep(ny_sql_cursor *cursor, ny_buffer *text) {
    const char *kept = ny_arena_text(cursor->arena, ny_buffer_text(text), text->size);
    ny_buffer_free(text);
    return kept;
}

static void take_query(ny_sql_cursor *cursor, ny_pg_copy_clause *out) {
    if (!ny_at_query(cursor)) ny_expected(cursor, "a query");
    ny_expect(cursor, "(");
    ny_sql_span query = ny_take_until(cursor, "a query", "");
    ny_expect(cursor, ")");
    out->query =
        ny_arena_text(cursor->arena, (const char *)cursor->source.bytes.data + query.start, query.end - query.start);
}

static void take_table(ny_sql_cursor *cursor, ny_pg_copy_clause *out) {
    ny_buffer table = {0}, columns = {0}, query = {0};
    do {
        if (table.size) ny_put_text(&table, ".");
        ny_sql_put_name(&table, ny_take_name(cursor, "a table name"));
    } while (ny_accept(cursor, "."));
    ny_name_list names = ny_at(cursor, "(") ? ny_take_column_list(cursor) : (ny_name_list){0};
    for (uint32_t i = 0; i < names.count; i++) {
        if (i) ny_put_text(&columns, ", ");
        ny_sql_put_name(&columns, names.items[i]);
    }
    ny_put_format(&query, "SELECT %s FROM %s", names.count ? ny_buffer_text(&columns) : "*", ny_buffer_text(&table));
    if (names.count) ny_put_format(&table, " (%s)", ny_buffer_text(&columns));
    out->query = keep(cursor, &query);
    out->target = keep(cursor, &table);
    ny_buffer_free(&columns);
}

static const char *take_word(ny_sql_cursor *cursor, const char *what) {
    return cursor->token.kind == NY_TOKEN_STRING ? ny_take_string(cursor, what) : ny_take_name(cursor, what);
}

static ny_pg_copy_kind take_kind(ny_sql_cursor *cursor) {
    ny_sql_cursor start = *cursor;
    const char *name = take_word(cursor, "text, csv or binary");
    if (strcasecmp(name, "csv") == 0) return NY_PG_COPY_CSV;
    if (strcasecmp(name, "binary") == 0) return NY_PG_COPY_BINARY;
    if (strcasecmp(name, "text") != 0 && !cursor->failed) {
        *cursor = start;
        ny_expected(cursor, "text, csv or binary");
    }
    return NY_PG_COPY_TEXT;
}

static uint8_t take_character(ny_sql_cursor *cursor) {
    ny_accept(cursor, "AS");
    const char *text = ny_take_string(cursor, "a character in quotes");
    if (strlen(text) != 1 || *text == '\n' || *text == '\r')
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "a delimiter, quote or escape is one byte, and no line break");
    return (uint8_t)*text;
}

static void take_encoding(ny_sql_cursor *cursor) {
    const char *name = take_word(cursor, "an encoding");
    if (strcasecmp(name, "UTF8") != 0 && strcasecmp(name, "UTF-8") != 0)
        ny_refuse(cursor, NY_NOT_SUPPORTED, "COPY takes only UTF-8; nyala import reads other encodings");
}

static void take_option(ny_sql_cursor *cursor, ny_pg_copy_format *format) {
    if (ny_accept(cursor, "FORMAT") || ny_at_any(cursor, "CSV BINARY")) {
        format->kind = take_kind(cursor);
    } else if (ny_accept(cursor, "HEADER")) {
        format->has_header = !ny_accept_any(cursor, "FALSE OFF");
        ny_accept_any(cursor, "TRUE ON");
    } else if (ny_accept(cursor, "NULL")) {
        ny_accept(cursor, "AS");
        format->null = ny_take_string(cursor, "text in quotes");
    } else if (ny_accept(cursor, "DELIMITER")) {
        format->delimiter = take_character(cursor);
    } else if (ny_accept(cursor, "QUOTE")) {
        format->quote = take_character(cursor);
    } else if (ny_accept(cursor, "ESCAPE")) {
        format->escape = take_character(cursor);
    } else if (ny_accept(cursor, "ENCODING")) {
        take_encoding(cursor);
    } else {
        ny_expected(cursor, "FORMAT, HEADER, DELIMITER, NULL, QUOTE, ESCAPE or ENCODING");
    }
}

/* Refuses the choices under which what is written would not read back. */
static void complete(ny_sql_cursor *cursor, ny_pg_copy_format *format) {
    bool is_csv = format->kind == NY_PG_COPY_CSV;
    if ((!is_csv && (format->quote || format->escape)) ||
        (format->kind == NY_PG_COPY_BINARY && (format->has_header || format->delimiter || format->null)))
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "an option does not go with that format");
    if (!format->delimiter) format->delimiter = is_csv ? ',' : '\t';
    if (!format->null) format->null = is_csv ? "" : "\\N";
    if (!format->quote) format->quote = '"';
    if (!format->escape) format->escape = format->quote;
    bool is_taken = is_csv ? format->delimiter == format->quote
                           : strchr("\\.abcdefghijklmnopqrstuvwxyz0123456789", format->delimiter) != NULL;
    if (is_taken || strchr(format->null, format->delimiter) || strpbrk(format->null, "\r\n") ||
        (is_csv && strchr(format->null, format->quote)))
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "that delimiter or NULL would be ambiguous in this format");
}

bool ny_pg_copy_accept(ny_sql_cursor *cursor, ny_pg_copy_clause *out) {
    if (!concerns_client(*cursor)) return false;
    if (ny_at(cursor, "(")) take_query(cursor, out);
    else take_table(cursor, out);
    out->is_inward = out->target && ny_accept(cursor, "FROM STDIN");
    if (!out->is_inward) ny_expect(cursor, "TO STDOUT");
    ny_accept(cursor, "WITH");
    if (ny_accept(cursor, "(")) {
        do take_option(cursor, &out->format);
        while (ny_accept(cursor, ","));
        ny_expect(cursor, ")");
    } else {
        while (!ny_at_end(cursor)) take_option(cursor, &out->format);
    }
    complete(cursor, &out->format);
    return true;
}
