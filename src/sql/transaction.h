/* A session's transaction, from BEGIN to COMMIT or ROLLBACK. As in PostgreSQL, a statement that fails ends its work. */
#pragma once

#include "client/client.h"

typedef enum { NY_SQL_IDLE, NY_SQL_IN_TRANSACTION, NY_SQL_TRANSACTION_FAILED } ny_sql_transaction_state;

typedef enum {
    NY_VERB_BEGIN,
    NY_VERB_SET_MODES,
    NY_VERB_COMMIT,
    NY_VERB_ROLLBACK,
    NY_VERB_SAVEPOINT,
    NY_VERB_RELEASE,
    NY_VERB_ROLLBACK_TO,
} ny_transaction_verb;

typedef struct {
    ny_transaction_verb verb;
    bool is_read_only;
    const char *savepoint;
} ny_transaction_clause;

/* All zeros is idle. */
typedef struct {
    ny_sql_transaction_state state;
    bool is_read_only;
    ny_timestamp snapshot; /* Taken by the first statement after BEGIN. */
    ny_names savepoints;
} ny_sql_transaction;

/* Whether a statement other than those of ny_transaction_verb may run now. */
NY_MUST_USE ny_code ny_sql_transaction_admit(const ny_sql_transaction *transaction, bool writes, ny_status *status);
/* For the next statement: the transaction's, or a new one if none is open. */
ny_timestamp ny_sql_transaction_snapshot(ny_sql_transaction *transaction, ny_client *client);
void ny_sql_transaction_fail(ny_sql_transaction *transaction); /* Does nothing unless one is open. */
void ny_sql_transaction_end(ny_sql_transaction *transaction);  /* Rolls back whatever is open. */
