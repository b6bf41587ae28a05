#include "sql/statement/cursor.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

enum { LIST_CAPACITY_MIN = 4, QUOTED_BYTES_MAX = 40 };

void *ny_list_grow(ny_arena *arena, void *items, uint32_t count, size_t item_size) {
    bool full = count == 0 || (count >= LIST_CAPACITY_MIN && (count & (count - 1)) == 0);
    uint8_t *grown = full ? ny_arena_alloc(arena, NY_MAX(2 * (size_t)count, LIST_CAPACITY_MIN) * item_size) : items;
    if (full && count) memcpy(grown, items, count * item_size);
    memset(grown + count * item_size, 0, item_size);
    return grown;
}

static void read_token(ny_sql_cursor *cursor, size_t offset) {
    cursor->token = ny_sql_token_next(cursor->source.bytes, offset);
    if (cursor->token.kind == NY_TOKEN_SYMBOL && cursor->source.bytes.data[cursor->token.offset] == ';')
        cursor->token.kind = NY_TOKEN_END;
    if (cursor->token.kind == NY_TOKEN_UNFINISHED)
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "syntax error: the %s that starts here is never closed",
                  cursor->source.bytes.data[cursor->token.offset] == '/' ? "comment" : "quote");
}

ny_sql_cursor ny_sql_cursor_start(ny_sql_text source, const char *database, ny_arena *arena, ny_status *status) {
    ny_sql_cursor cursor = {.source = source, .database = database, .arena = arena, .status = status};
    read_token(&cursor, 0);
    return cursor;
}

ny_sql_cursor ny_sql_cursor_within(const ny_sql_cursor *whole, ny_sql_span span) {
    ny_sql_cursor cursor = *whole;
    cursor.source.bytes.size = span.end;
    cursor.taken_end = span.start;
    if (!cursor.failed) read_token(&cursor, span.start);
    return cursor;
}

void ny_sql_cursor_advance(ny_sql_cursor *cursor) {
    if (ny_at_end(cursor)) return;
    cursor->taken_end = cursor->token.offset + cursor->token.size;
    read_token(cursor, cursor->taken_end);
}

/* Compares the next token with the first of `*words`, and moves `*words` on. */
static bool at_first_word(const ny_sql_cursor *cursor, const char **words) {
    const char *word = *words;
    size_t size = 0;
    while (word[size] && word[size] != ' ') size++;
    *words = word + size + (word[size] == ' ');
    ny_sql_token token = cursor->token;
    return token.size == size && (token.kind == NY_TOKEN_WORD || token.kind == NY_TOKEN_SYMBOL) &&
           strncasecmp((const char *)cursor->source.bytes.data + token.offset, word, size) == 0;
}

bool ny_at(const ny_sql_cursor *cursor, const char *words) {
    if (!at_first_word(cursor, &words)) return false;
    for (ny_sql_cursor ahead = *cursor; *words;) {
        ny_sql_cursor_advance(&ahead);
        if (!at_first_word(&ahead, &words)) return false;
    }
    return true;
}

bool ny_at_any(const ny_sql_cursor *cursor, const char *words) {
    if (cursor->token.kind != NY_TOKEN_WORD && cursor->token.kind != NY_TOKEN_SYMBOL) return false;
    while (*words)
        if (at_first_word(cursor, &words)) return true;
    return false;
}

bool ny_accept(ny_sql_cursor *cursor, const char *words) {
    if (!ny_at(cursor, words)) return false;
    ny_expect(cursor, words);
    return true;
}

bool ny_accept_any(ny_sql_cursor *cursor, const char *words) {
    if (!ny_at_any(cursor, words)) return false;
    ny_sql_cursor_advance(cursor);
    return true;
}

void ny_expect(ny_sql_cursor *cursor, const char *words) {
    while (*words && !cursor->failed) {
        const char *rest = words;
        if (at_first_word(cursor, &words)) ny_sql_cursor_advance(cursor);
        else ny_expected(cursor, rest[1] ? rest : (char[]){'\'', rest[0], '\'', '\0'});
    }
}

bool ny_at_query(const ny_sql_cursor *cursor) {
    ny_sql_cursor ahead = *cursor;
    while (ny_accept(&ahead, "(")) continue;
    return ny_at_any(&ahead, "SELECT WITH VALUES FROM TABLE PIVOT UNPIVOT SUMMARIZE");
}

void ny_status_locate(ny_status *status, ny_sql_text source, size_t offset) {
    ny_sql_place place = ny_sql_place_after(source.place, (ny_slice){source.bytes.data, offset});
    ny_status_prefix(status, "line %" PRIu64 ", column %" PRIu64, place.line, place.column);
}

void ny_refuse(ny_sql_cursor *cursor, ny_code code, const char *format, ...) {
    if (cursor->failed) return;
    va_list arguments;
    va_start(arguments, format);
    *cursor->status = (ny_status){.code = code};
    (void)vsnprintf(cursor->status->message, sizeof cursor->status->message, format, arguments);
    va_end(arguments);
    ny_status_locate(cursor->status, cursor->source, cursor->token.offset);
    cursor->failed = true;
    cursor->token.kind = NY_TOKEN_END;
}

void ny_expected(ny_sql_cursor *cursor, const char *what) {
    if (ny_at_end(cursor)) {
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "syntax error: expected %s, found the end of the statement", what);
        return;
    }
    const char *text = (const char *)cursor->source.bytes.data + cursor->token.offset;
    const char *quote = cursor->token.kind == NY_TOKEN_STRING || cursor->token.kind == NY_TOKEN_QUOTED_NAME ? "" : "'";
    size_t size = NY_MIN(cursor->token.size, QUOTED_BYTES_MAX);
    ny_refuse(cursor, NY_INVALID_ARGUMENT, "syntax error: expected %s, found %s%.*s%s%s", what, quote, (int)size, text,
              size < cursor->token.size ? "..." : "", quote);
}

static const char *take_text(ny_sql_cursor *cursor, bool fits, const char *what) {
    if (!fits) {
        ny_expected(cursor, what);
        return "";
    }
    ny_buffer value = {0};
    ny_sql_token_put_value(&value, cursor->source.bytes, cursor->token);
    const char *text = ny_arena_text(cursor->arena, ny_buffer_text(&value), value.size);
    if (strlen(text) != value.size) ny_refuse(cursor, NY_INVALID_ARGUMENT, "%s cannot hold a zero byte", what);
    ny_buffer_free(&value);
    ny_sql_cursor_advance(cursor);
    return text;
}

const char *ny_take_name(ny_sql_cursor *cursor, const char *what) {
    bool empty = cursor->token.kind == NY_TOKEN_QUOTED_NAME && cursor->token.size == 2;
    return take_text(cursor, ny_at_name(cursor) && !empty, what);
}

const char *ny_take_string(ny_sql_cursor *cursor, const char *what) {
    return take_text(cursor, cursor->token.kind == NY_TOKEN_STRING || cursor->token.kind == NY_TOKEN_QUOTED_NAME, what);
}

uint32_t ny_take_count(ny_sql_cursor *cursor, const char *what) {
    uint64_t count = 0;
    bool fits = cursor->token.kind == NY_TOKEN_NUMBER;
    for (size_t i = 0; fits && i < cursor->token.size; i++) {
        unsigned digit = cursor->source.bytes.data[cursor->token.offset + i] - (unsigned)'0';
        count = count * 10 + digit;
        fits = digit < 10 && count <= INT32_MAX;
    }
    if (fits) ny_sql_cursor_advance(cursor);
    else ny_expected(cursor, what);
    return fits ? (uint32_t)count : 0;
}

ny_table_name ny_take_table_name(ny_sql_cursor *cursor) {
    const char *first = ny_take_name(cursor, "a table name");
    if (!ny_accept(cursor, ".")) return (ny_table_name){cursor->database, first};
    return (ny_table_name){first, ny_take_name(cursor, "a table name")};
}

ny_name_list ny_take_column_list(ny_sql_cursor *cursor) {
    ny_name_list names = {0};
    ny_expect(cursor, "(");
    do {
        if (names.count == NY_COLUMNS_MAX)
            ny_refuse(cursor, NY_INVALID_ARGUMENT, "a table has at most %d columns", NY_COLUMNS_MAX);
        const char *name = ny_take_name(cursor, "a column name");
        *NY_LIST_ADD(cursor->arena, names) = name;
    } while (ny_accept(cursor, ","));
    if (!ny_accept(cursor, ")")) ny_expected(cursor, "',' or ')'");
    return names;
}

/* 1 for an opening bracket, -1 for a closing one. */
static int nesting(const ny_sql_cursor *cursor) {
    if (cursor->token.kind != NY_TOKEN_SYMBOL) return 0;
    uint8_t symbol = cursor->source.bytes.data[cursor->token.offset];
    return (symbol == '(' || symbol == '[' || symbol == '{') - (symbol == ')' || symbol == ']' || symbol == '}');
}

void ny_skip_item(ny_sql_cursor *cursor) {
    int64_t depth = 0;
    do {
        depth += nesting(cursor);
        ny_sql_cursor_advance(cursor);
    } while (depth > 0 && !ny_at_end(cursor));
    if (depth > 0) ny_expected(cursor, "a closing bracket");
}

ny_sql_span ny_take_until(ny_sql_cursor *cursor, const char *what, const char *stops) {
    size_t start = cursor->token.offset;
    ny_sql_cursor last = *cursor;
    while (!ny_at_end(cursor) && nesting(cursor) >= 0 && !ny_at_any(cursor, stops)) {
        last.token = cursor->token;
        /* The word after these belongs to them, whatever it is. */
        if (ny_accept(cursor, "IS DISTINCT FROM") || ny_accept(cursor, "IS NOT DISTINCT FROM")) continue;
        if (ny_accept(cursor, ".") && !ny_at_name(cursor)) continue;
        ny_skip_item(cursor);
    }
    ny_sql_span span = ny_sql_span_since(cursor, start);
    if (ny_sql_span_is_empty(span)) ny_expected(cursor, what);
    else if (ny_at_any(&last, "+ - / % = <> != < <= > >= || :: AND OR")) ny_expected(cursor, "an operand");
    return span;
}

const char *ny_take_alias(ny_sql_cursor *cursor) {
    static const char follow_a_table[] =
        "ANTI ASOF AT CROSS EXCEPT FETCH FOR FROM FULL GROUP HAVING INNER INTERSECT JOIN LEFT LIMIT NATURAL OFFSET ON "
        "ORDER PIVOT POSITIONAL QUALIFY RETURNING RIGHT SELECT SEMI SET TABLESAMPLE UNION UNPIVOT USING WHERE WINDOW";
    if (!ny_accept(cursor, "AS") && (!ny_at_name(cursor) || ny_at_any(cursor, follow_a_table))) return NULL;
    return ny_take_name(cursor, "an alias");
}
