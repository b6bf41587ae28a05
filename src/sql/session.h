/* Runs SQL for one user: Impala's statements for Kudu tables here, and queries in the engine. It prints nothing. One
 * thread uses a session, except where a function says otherwise. */
#pragma once

#include "sql/duckdb/engine.h"
#include "sql/script.h"
#include "sql/transaction.h"

typedef struct ny_session ny_session;

typedef struct ny_session_host ny_session_host;

typedef struct {
    ny_client *client;  /* Borrowed. NULL when there is no database yet: queries then see no tables. */
    ny_timestamp as_of; /* Unless 0, every statement reads at this snapshot, and none may write. */
    /* Needed if `client` is NULL, and called for the first statement that creates something. */
    ny_code (*create_client)(void *context, ny_client **out, ny_status *status);
    ny_progress_handler *on_progress; /* May be NULL. */
    void *context;
    ny_session_host *host; /* NULL outside a server (service.h). With one, the rest is zero. */
} ny_session_options;

/* What a statement did. All of it is borrowed until the session's next statement. */
typedef struct {
    ny_result *rows;     /* NULL if the statement has none. The caller fetches them, which can still fail. */
    bool rows_are_text;  /* The last column holds lines meant to be read as they are: a plan, or DDL. */
    const char *summary; /* "Inserted 3 rows", or NULL. */
    const char *const *warnings;
    uint32_t warning_count;
    const char *command;   /* "SELECT", "INSERT", "UPSERT", "CREATE TABLE", "SET" and so on; "" for an empty one. */
    bool counts_rows;      /* It writes rows: INSERT, UPSERT, UPDATE, DELETE or CREATE TABLE AS. */
    uint64_t changed_rows; /* Those that took effect. */
} ny_sql_outcome;

/* A statement with what goes with it. It has `$1`, `$2`... or `?`, but not both, wherever a value may stand. */
typedef struct {
    ny_sql_text text;
    ny_parameters parameters; /* As many as it has. */
    bool as_arrow;            /* Its rows will be fetched with ny_result_next_arrow. */
} ny_sql_request;

/* What a statement would take and give. Borrowed until the session's next statement. */
typedef struct {
    const char *command; /* As in ny_sql_outcome. */
    bool has_rows;
    const ny_result_column *columns;
    uint32_t column_count;
    /* The type that each one's place needs, without a name; VARCHAR where that says nothing. */
    const ny_result_column *parameters;
    uint32_t parameter_count;
} ny_description;

ny_session *ny_session_open(const ny_session_options *options);
void ny_session_close(ny_session *session); /* Accepts NULL. */

/* Runs one statement, and ends the previous one. Outside a transaction a write is durable when this returns, and one
 * that fails has changed nothing unless the message says so. */
NY_MUST_USE ny_code ny_session_run(ny_session *session, ny_sql_text text, ny_sql_outcome *out, ny_status *status);
NY_MUST_USE ny_code ny_session_execute(ny_session *session, const ny_sql_request *request, ny_sql_outcome *out,
                                       ny_status *status); /* The same, for any request. */
/* Ends the previous statement, and checks this one without running it. The request may have fewer parameters than the
 * statement, and only their types count: give NULLs. The types of those that are untyped or missing are worked out. A
 * run has the same columns if its parameters have the types described, which `cast_to` = `type_name` ensures. */
NY_MUST_USE ny_code ny_session_describe(ny_session *session, const ny_sql_request *request, ny_description *out,
                                        ny_status *status);
/* Counts a statement's parameters from its text alone. */
NY_MUST_USE ny_code ny_sql_count_parameters(ny_sql_text text, uint32_t *count, ny_status *status);
/* Of the failure that the session or its rows last reported. */
ny_sql_fault ny_session_fault(const ny_session *session);
void ny_session_end_statement(ny_session *session); /* Frees its rows, and the snapshot they hold, without waiting. */
ny_client *ny_session_client(const ny_session *session); /* Good until the next statement. May be NULL. */
/* Chooses that client as a query would, even before the first statement. No result is open. */
NY_MUST_USE ny_code ny_session_ready_client(ny_session *session, ny_client **out, ny_status *status);
/* Likewise for its names, which are borrowed until the next statement. There is a client. */
NY_MUST_USE ny_code ny_session_ready_names(ny_session *session, const ny_namespace **out, ny_status *status);
const char *ny_session_database(const ny_session *session);
ny_sql_transaction *ny_session_transaction(ny_session *session); /* For work on tables beside its statements. */
ny_sql_transaction_state ny_session_transaction_state(const ny_session *session);

/* From any thread. The running statement, and every later one until the second call, fails with NY_ABORTED.
 * Without `create_client`, the first is safe in a signal handler too. */
void ny_session_interrupt(ny_session *session);
void ny_session_clear_interrupt(ny_session *session);
