#include "sql/transaction.h"

#include <strings.h>

#include "column/format.h"
#include "sql/statement/run.h"

enum { SAVEPOINTS_MAX = 1000 };

static ny_code refuse_failed(ny_status *status) {
    return ny_fail(status, NY_ILLEGAL_STATE, "an earlier statement of this transaction failed; end it with ROLLBACK");
}

ny_code ny_sql_transaction_admit(const ny_sql_transaction *transaction, bool writes, ny_status *status) {
    if (transaction->state == NY_SQL_TRANSACTION_FAILED) return refuse_failed(status);
    if (writes && transaction->state == NY_SQL_IN_TRANSACTION)
        return ny_fail(status, NY_NOT_SUPPORTED, "a transaction can only read; write outside one, or with autocommit");
    return NY_OK;
}

ny_timestamp ny_sql_transaction_snapshot(ny_sql_transaction *transaction, ny_client *client) {
    if (transaction->state == NY_SQL_IDLE) return ny_client_snapshot(client);
    if (!transaction->snapshot) transaction->snapshot = ny_client_snapshot(client);
    return transaction->snapshot;
}

void ny_sql_transaction_fail(ny_sql_transaction *transaction) {
    if (transaction->state == NY_SQL_IN_TRANSACTION) transaction->state = NY_SQL_TRANSACTION_FAILED;
}

void ny_sql_transaction_end(ny_sql_transaction *transaction) {
    ny_names_free(&transaction->savepoints);
    *transaction = (ny_sql_transaction){0};
}

static ny_code begin(ny_run *run, const ny_transaction_clause *clause) {
    ny_sql_transaction *transaction = run->transaction;
    bool is_open = transaction->state != NY_SQL_IDLE;
    if (clause->verb == NY_VERB_SET_MODES && !is_open) {
        ny_run_warn(run, "SET TRANSACTION has no effect outside a transaction");
        return NY_OK;
    }
    if (clause->verb == NY_VERB_BEGIN && is_open) ny_run_warn(run, "a transaction is already open");
    transaction->state = NY_SQL_IN_TRANSACTION;
    transaction->is_read_only |= clause->is_read_only;
    return NY_OK;
}

static ny_code finish(ny_run *run, bool commits) {
    ny_sql_transaction *transaction = run->transaction;
    if (transaction->state == NY_SQL_IDLE) ny_run_warn(run, "no transaction is open");
    if (commits && transaction->state == NY_SQL_TRANSACTION_FAILED)
        ny_run_warn(run, "the transaction was rolled back, because one of its statements failed");
    ny_sql_transaction_end(transaction);
    return NY_OK;
}

static ny_code use_savepoint(ny_run *run, const ny_transaction_clause *clause) {
    ny_sql_transaction *transaction = run->transaction;
    ny_names *names = &transaction->savepoints;
    if (transaction->state == NY_SQL_IDLE)
        return ny_fail(run->status, NY_ILLEGAL_STATE, "savepoints exist only in a transaction");
    if (clause->verb == NY_VERB_SAVEPOINT) {
        if (names->count == SAVEPOINTS_MAX)
            return ny_fail(run->status, NY_INVALID_ARGUMENT, "a transaction has at most %d savepoints", SAVEPOINTS_MAX);
        NY_PUSH(*names, ny_strdup(clause->savepoint));
        return NY_OK;
    }
    size_t end = names->count;
    while (end > 0 && strcasecmp(names->items[end - 1], clause->savepoint) != 0) end--;
    if (end == 0)
        return ny_fail(run->status, NY_NOT_FOUND, "there is no savepoint %s", ny_quote_text(clause->savepoint).text);
    if (clause->verb == NY_VERB_RELEASE) end--;
    while (names->count > end) free(names->items[--names->count]);
    transaction->state = NY_SQL_IN_TRANSACTION;
    return NY_OK;
}

ny_code ny_run_transaction(ny_run *run) {
    const ny_transaction_clause *clause = &run->statement->transaction;
    if (clause->verb == NY_VERB_COMMIT || clause->verb == NY_VERB_ROLLBACK)
        return finish(run, clause->verb == NY_VERB_COMMIT);
    if (run->transaction->state == NY_SQL_TRANSACTION_FAILED && clause->verb != NY_VERB_ROLLBACK_TO)
        return refuse_failed(run->status);
    return clause->savepoint ? use_savepoint(run, clause) : begin(run, clause);
}
