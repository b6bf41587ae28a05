/* The statements that concern the connection itself: settings, cursors and prepared statements. */
#pragma once

#include "pgwire/copy/clause.h"
#include "pgwire/error.h"
#include "sql/script.h"

typedef enum {
    NY_PG_PASS_ON, /* The session's. */
    NY_PG_NOTHING,
    NY_PG_END_TRANSACTION, /* Also the session's. */
    NY_PG_SET,
    NY_PG_SHOW,
    NY_PG_DECLARE,
    NY_PG_FETCH,
    NY_PG_MOVE,
    NY_PG_CLOSE_CURSOR,
    NY_PG_DEALLOCATE,
    NY_PG_DISCARD_ALL,
    NY_PG_UNLISTEN,
    NY_PG_COPY,
} ny_pg_command_kind;

/* What a statement means to a transaction that the client has not begun. */
typedef enum { NY_PG_READS, NY_PG_WRITES_ROWS, NY_PG_DEFINES, NY_PG_TAKES_TRANSACTION } ny_pg_effect;

typedef struct {
    ny_pg_command_kind kind;
    ny_pg_effect effect;
    const char *name;  /* Of the setting, the cursor or the statement; NULL for ALL. */
    const char *value; /* NULL for the default. The items of a list have ", " between them. */
    bool is_reset, is_local;
    bool is_binary, is_held; /* DECLARE */
    size_t query_offset;     /* DECLARE */
    uint64_t count;          /* FETCH, MOVE */
    ny_pg_copy_clause copy;
} ny_pg_command;

/* Takes one statement. *out lives in the arena. Names of settings that are not PostgreSQL's are passed on. */
NY_MUST_USE bool ny_pg_command_parse(ny_sql_text text, ny_arena *arena, ny_pg_command *out, ny_pg_error *error);
