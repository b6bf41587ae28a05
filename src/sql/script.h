/* Splits SQL that arrives in pieces into statements, at the semicolons outside quotes and comments. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

enum { NY_STATEMENT_BYTES_MAX = 64 << 20 };

typedef struct {
    uint64_t line, column; /* From 1. Columns count characters. */
} ny_sql_place;
ny_sql_place ny_sql_place_after(ny_sql_place start, ny_slice text);

/* One statement, and where it starts in its script. */
typedef struct {
    ny_slice bytes;
    ny_sql_place place;
} ny_sql_text;

typedef struct {
    ny_buffer text;
    size_t start;       /* What lies before has been given out, or is blank. */
    size_t scanned;     /* No statement ends before this. */
    size_t lines_end;   /* Only whole lines are scanned, since no token but a quote or comment spans two. */
    bool in_statement;  /* A statement has begun at `start`. */
    ny_sql_place place; /* Of `start`. */
} ny_script;
#define NY_SCRIPT_EMPTY ((ny_script){.place = {1, 1}})

/* Fails if the pending statement is over NY_STATEMENT_BYTES_MAX already. */
NY_MUST_USE ny_code ny_script_feed(ny_script *script, ny_slice piece, ny_status *status);
/* Borrows the next whole statement, without its semicolon, until the next feed. `at_end` says that no more text will
 * come, so that the last statement needs no semicolon. */
bool ny_script_next(ny_script *script, bool at_end, ny_sql_text *statement);
void ny_script_free(ny_script *script); /* Leaves it empty. */
