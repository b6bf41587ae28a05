/* A position in one statement's tokens, and the steps that the parsers are made of. A failure sticks and ends the
 * tokens, so that loops stop and a parser checks once, when it is done. */
#pragma once

#include "sql/duckdb/tokens.h"
#include "sql/script.h"
#include "sql/table_name.h"

/* Bytes of a statement, from the start of one token to the end of another. */
typedef struct {
    size_t start, end;
} ny_sql_span;

static inline bool ny_sql_span_is_empty(ny_sql_span span) {
    return span.start == span.end;
}

/* A copy looks ahead. */
typedef struct {
    ny_sql_text source;
    ny_sql_token token;   /* The next one. A semicolon is NY_TOKEN_END. */
    size_t taken_end;     /* Where the token before it ended. */
    const char *database; /* Of table names that give none. */
    ny_arena *arena;      /* For whatever is taken. */
    ny_status *status;
    bool failed;
} ny_sql_cursor;

/* An array that grows in an arena; all zeros is empty. NY_LIST_ADD yields a pointer to a new, zeroed item. */
#define NY_LIST(type)                                                                                                  \
    struct {                                                                                                           \
        __typeof__(type) *items;                                                                                       \
        uint32_t count;                                                                                                \
    }
NY_RETURNS_MEMORY void *ny_list_grow(ny_arena *arena, void *items, uint32_t count, size_t item_size);
#define NY_LIST_ADD(arena, list)                                                                                       \
    ((list).items = ny_list_grow(arena, (list).items, (list).count, sizeof(__typeof__(*(list).items))),                \
     &(list).items[(list).count++])
typedef NY_LIST(const char *) ny_name_list;

ny_sql_cursor ny_sql_cursor_start(ny_sql_text source, const char *database, ny_arena *arena, ny_status *status);
ny_sql_cursor ny_sql_cursor_within(const ny_sql_cursor *whole,
                                   ny_sql_span span); /* Its tokens end where the span does. */
void ny_sql_cursor_advance(ny_sql_cursor *cursor);
static inline bool ny_at_end(const ny_sql_cursor *cursor) {
    return cursor->token.kind == NY_TOKEN_END;
}
static inline bool ny_at_name(const ny_sql_cursor *cursor) {
    return cursor->token.kind == NY_TOKEN_WORD || cursor->token.kind == NY_TOKEN_QUOTED_NAME;
}
/* From `start` to the end of the last token taken. */
static inline ny_sql_span ny_sql_span_since(const ny_sql_cursor *cursor, size_t start) {
    return (ny_sql_span){start, NY_MAX(start, cursor->taken_end)};
}

/* `words` are keywords and symbols with a space between them: a sequence, or for the "any" forms a choice. */
bool ny_at(const ny_sql_cursor *cursor, const char *words);
bool ny_at_any(const ny_sql_cursor *cursor, const char *words);
bool ny_accept(ny_sql_cursor *cursor, const char *words);
bool ny_accept_any(ny_sql_cursor *cursor, const char *words);
void ny_expect(ny_sql_cursor *cursor, const char *words);
bool ny_at_query(const ny_sql_cursor *cursor); /* SELECT and the like, perhaps after opening parentheses. */

/* Both name the line and column of the next token. */
void ny_expected(ny_sql_cursor *cursor, const char *what);
void ny_refuse(ny_sql_cursor *cursor, ny_code code, const char *format, ...) NY_PRINTF(3, 4);
/* Puts the line and column of a byte of the statement before the status's message. */
void ny_status_locate(ny_status *status, ny_sql_text source, size_t offset);

/* `what` is for the error. After one, these give "", 0 or an empty span. */
const char *ny_take_name(ny_sql_cursor *cursor, const char *what);
const char *ny_take_string(ny_sql_cursor *cursor, const char *what); /* In single or, as in Impala, double quotes. */
uint32_t ny_take_count(ny_sql_cursor *cursor, const char *what);     /* At most INT32_MAX. */
ny_table_name ny_take_table_name(ny_sql_cursor *cursor);
ny_name_list ny_take_column_list(ny_sql_cursor *cursor); /* (a, b) */
void ny_skip_item(ny_sql_cursor *cursor);                /* One token, or a bracket and all up to its partner. */
/* One item or more, up to the end, a closing bracket, or any of `stops` outside brackets. */
ny_sql_span ny_take_until(ny_sql_cursor *cursor, const char *what, const char *stops);
const char *ny_take_alias(ny_sql_cursor *cursor); /* [AS] name after a table, or NULL. */
