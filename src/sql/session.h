/* Runs SQL for one user: Impala's statements for Kudu tables here, and queries in the engine. It prints nothing. One
 * thread uses a session, except where a function says otherwise. */
#pragma once

#include "sql/duckdb/engine.h"
#include "sql/script.h"
#include "sql/transaction.h"

typedef struct ny_session ny_session;

typedef struct {
    ny_client *client;  /* Borrowed. NULL when there is no database yet: queries then see no tables. */
    ny_timestamp as_of; /* Unless 0, every statement reads at this snapshot, and none may write. */
    /* Needed if `client` is NULL, and called for the first statement that creates something. */
    ny_code (*create_client)(void *context, ny_client **out, ny_status *status);
    ny_progress_handler *on_progress; /* May be NULL. */
    void *context;
} ny_session_options;

/* What a statement did. All of it is borrowed until the session's next statement. */
typedef struct {
    ny_result *rows;     /* NULL if the statement has none. The caller fetches them, which can still fail. */
    bool rows_are_text;  /* The last column holds lines meant to be read as they are: a plan, or DDL. */
    const char *summary; /* "Inserted 3 rows", or NULL. */
    const char *const *warnings;
    uint32_t warning_count;
} ny_outcome;

ny_session *ny_session_open(const ny_session_options *options);
void ny_session_close(ny_session *session); /* Accepts NULL. */

/* Runs one statement, and ends the previous one. A write is durable when this returns; if one fails after rows were
 * written, the message says how many. */
NY_MUST_USE ny_code ny_session_run(ny_session *session, ny_sql_text text, ny_outcome *out, ny_status *status);
void ny_session_end_statement(ny_session *session); /* Frees its rows, and the snapshot they hold, without waiting. */
const char *ny_session_database(const ny_session *session);
ny_sql_transaction_state ny_session_transaction_state(const ny_session *session);

/* From any thread. The running statement, and every later one until the second call, fails with NY_ABORTED. */
void ny_session_interrupt(ny_session *session);
void ny_session_clear_interrupt(ny_session *session);
