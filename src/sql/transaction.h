/* A session's transactions: one from BEGIN to COMMIT or ROLLBACK, and otherwise one for each statement that writes. As
 * in PostgreSQL, after a statement has failed the transaction can only be rolled back. */
#pragma once

#include "client/transaction.h"

typedef enum { NY_SQL_IDLE, NY_SQL_IN_TRANSACTION, NY_SQL_TRANSACTION_FAILED } ny_sql_transaction_state;

typedef enum {
    NY_VERB_BEGIN,
    NY_VERB_SET_MODES,
    NY_VERB_COMMIT,
    NY_VERB_ROLLBACK,
    NY_VERB_SAVEPOINT,
    NY_VERB_RELEASE,
    NY_VERB_ROLLBACK_TO,
    NY_VERB_SET_ATOMIC,
} ny_transaction_verb;

typedef struct {
    ny_transaction_verb verb;
    bool is_read_only, is_atomic;
    const char *savepoint;
} ny_transaction_clause;

/* All zeros is idle. A client that these calls take is the session's own handle. */
typedef struct {
    ny_sql_transaction_state state;
    bool is_read_only;
    ny_timestamp snapshot; /* Taken by the first statement after BEGIN. */
    ny_client *client;     /* Where it has written, or NULL. */
    ny_names savepoints;
    size_t spent_savepoints; /* The first so many were made before the latest write. */
    bool is_atomic_off;      /* SET atomic = false, which lasts for the session. */
} ny_sql_transaction;

/* Whether a statement other than those of ny_transaction_verb may run now. */
NY_MUST_USE ny_code ny_sql_transaction_admit(const ny_sql_transaction *transaction, bool writes, ny_status *status);
/* For an ALTER or a DROP that would make its own transaction's commit fail, when the change could not be undone. */
NY_MUST_USE ny_code ny_sql_transaction_refuse_change(const char *table_name, ny_status *status);
/* For the next statement: the transaction's, or a new one if none is open. */
ny_timestamp ny_sql_transaction_snapshot(ny_sql_transaction *transaction, ny_client *client);
void ny_sql_transaction_fail(ny_sql_transaction *transaction); /* Does nothing unless one is open. */
void ny_sql_transaction_end(ny_sql_transaction *transaction);  /* Rolls back whatever is open. */

/* These two enclose a statement's writes. Outside BEGIN, `alone` is the transaction that they get, or NULL if they need
 * none; and if the servers have no transactions, the first succeeds and leaves NY_NOT_SUPPORTED in the status. */
NY_MUST_USE ny_code ny_sql_transaction_begin_writes(ny_sql_transaction *transaction, ny_client *client,
                                                    const ny_transaction_options *alone, ny_status *status);
/* Returns `code`, the outcome of the writes, unless that is NY_OK and their commit fails. */
NY_MUST_USE ny_code ny_sql_transaction_end_writes(ny_sql_transaction *transaction, ny_client *client, ny_code code,
                                                  ny_status *status);

/* A statement that stands alone is run again when it loses a conflict. Start with zeros. */
typedef struct {
    unsigned count;
    uint64_t first_micros;
} ny_statement_tries;
/* After a failure: pauses and returns true if the statement should run again. */
bool ny_statement_should_retry(ny_statement_tries *tries, ny_status *failure);
