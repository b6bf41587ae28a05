/* SQL text: splitting it into tokens as DuckDB does, and quoting. Needs no engine. */
#pragma once

#include "column/type.h"

typedef enum {
    NY_TOKEN_END,
    NY_TOKEN_WORD,        /* A keyword or a bare name. */
    NY_TOKEN_QUOTED_NAME, /* "name" or `name`. */
    NY_TOKEN_STRING,      /* 'text', E'text' or $tag$text$tag$. */
    NY_TOKEN_NUMBER,      /* Without a sign. */
    NY_TOKEN_SYMBOL,      /* One character, or one of <= >= <> != == :: := => -> ->> || <=>. */
    NY_TOKEN_PARAMETER,   /* $1. A ? is a symbol. */
    NY_TOKEN_UNFINISHED,  /* A quote or comment that is still open at the end of the text. */
} ny_sql_token_kind;

typedef struct {
    ny_sql_token_kind kind;
    size_t offset, size; /* In bytes, quotes included. */
} ny_sql_token;

/* The first token at or after `offset`, past spaces and comments. Any bytes are accepted. */
ny_sql_token ny_sql_token_next(ny_slice sql, size_t offset);
/* Whether the token is this word, in any case, or this symbol. */
bool ny_sql_token_is(ny_slice sql, ny_sql_token token, const char *text);
/* Of $1 and the like; 0 for any other token, and UINT32_MAX if it is larger. */
uint32_t ny_sql_token_parameter_number(ny_slice sql, ny_sql_token token);
/* Appends what the token stands for: a name or string without its quotes and escapes, anything else as written. */
void ny_sql_token_put_value(ny_buffer *out, ny_slice sql, ny_sql_token token);

void ny_sql_put_name(ny_buffer *sql, const char *name); /* Always quoted. */
void ny_sql_put_string(ny_buffer *sql, ny_slice text);  /* A literal; `text` has no NUL. */
void ny_sql_put_type(ny_buffer *sql, ny_type type);     /* The type that queries see: BIGINT, VARCHAR, TIMESTAMP... */
