/* A row filter's SQL, as tests of single columns against literals. It knows no schema: the caller binds it. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

typedef enum {
    NY_LITERAL_NUMBER,  /* An optional minus, digits, and perhaps a point and an exponent, as written. */
    NY_LITERAL_STRING,  /* Without its quotes and escapes; also of DATE '...' and TIMESTAMP '...'. */
    NY_LITERAL_BOOLEAN, /* "true" or "false". */
} ny_literal_kind;
typedef struct {
    ny_literal_kind kind;
    const char *text;
} ny_literal;

/* As in SQL, a NULL cell passes only NY_FILTER_IS_NULL. */
typedef enum {
    NY_FILTER_EQUAL,
    NY_FILTER_NOT_EQUAL,
    NY_FILTER_LESS,
    NY_FILTER_LESS_EQUAL,
    NY_FILTER_GREATER,
    NY_FILTER_GREATER_EQUAL,
    NY_FILTER_IN,
    NY_FILTER_NOT_IN,
    NY_FILTER_IS_NULL,
    NY_FILTER_IS_NOT_NULL,
} ny_filter_test;
typedef struct {
    const char *column; /* As written, without back quotes. In Hive and Impala, its case does not matter. */
    ny_filter_test test;
    const ny_literal *values; /* One for a comparison, at least one for a list, else none. */
    uint32_t value_count;
} ny_filter_term;

/* A row must pass all terms. */
typedef struct {
    const ny_filter_term *terms;
    uint32_t count;
    bool matches_nothing; /* It has FALSE or the like of 1 = 0, whatever the terms say. */
} ny_filter;

enum { NY_FILTER_BYTES_MAX = 64 << 10 };

/* Takes comparisons, BETWEEN, [NOT] IN and IS [NOT] NULL, joined by AND, with any parentheses. current_user() is the
 * string `user`. All else is NY_NOT_SUPPORTED, with a message that quotes the text. *out is in the arena. */
NY_MUST_USE ny_code ny_filter_parse(const char *text, const char *user, ny_arena *arena, ny_filter *out,
                                    ny_status *status);
