#include "sql/transaction.h"

#include <strings.h>
#include <unistd.h>

#include "column/format.h"
#include "sql/statement/run.h"

enum { SAVEPOINTS_MAX = 1000 };
enum { TRIES_MIN = 3, TRY_MICROS_MAX = 10 * 1000 * 1000, PAUSE_DOUBLINGS_MAX = 6 };

static ny_code refuse_failed(ny_status *status) {
    return ny_fail(status, NY_ILLEGAL_STATE, "an earlier statement of this transaction failed; end it with ROLLBACK");
}

ny_code ny_sql_transaction_admit(const ny_sql_transaction *transaction, bool writes, ny_status *status) {
    if (transaction->state == NY_SQL_TRANSACTION_FAILED) return refuse_failed(status);
    if (writes && transaction->is_read_only) return ny_fail(status, NY_ILLEGAL_STATE, "the transaction is READ ONLY");
    return NY_OK;
}

ny_code ny_sql_transaction_refuse_change(const char *table_name, ny_status *status) {
    return ny_fail(status, NY_NOT_SUPPORTED,
                   "this would change table %s at once, and the rows that this transaction has written to it could "
                   "then not be committed; run it before those writes, or after COMMIT",
                   table_name);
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
    if (transaction->client) ny_client_roll_back(transaction->client, NULL);
    ny_names_free(&transaction->savepoints);
    *transaction = (ny_sql_transaction){.is_atomic_off = transaction->is_atomic_off};
}

/* The client's transaction begins with the first write, so one that only reads costs the servers nothing. */
ny_code ny_sql_transaction_begin_writes(ny_sql_transaction *transaction, ny_client *client,
                                        const ny_transaction_options *alone, ny_status *status) {
    status->code = NY_OK;
    if (transaction->state == NY_SQL_IDLE) {
        ny_code code = alone && !transaction->is_atomic_off ? ny_client_begin(client, *alone, status) : NY_OK;
        return code == NY_NOT_SUPPORTED ? NY_OK : code;
    }
    if (!transaction->client) {
        ny_transaction_options options = {.snapshot = ny_sql_transaction_snapshot(transaction, client)};
        ny_code code = ny_client_begin(client, options, status);
        if (code == NY_NOT_SUPPORTED) ny_status_prefix(status, "write outside a transaction, or with autocommit");
        if (code != NY_OK) return code;
        transaction->client = client;
    }
    transaction->spent_savepoints = transaction->savepoints.count;
    return NY_OK;
}

ny_code ny_sql_transaction_end_writes(ny_sql_transaction *transaction, ny_client *client, ny_code code,
                                      ny_status *status) {
    if (transaction->state != NY_SQL_IDLE || !ny_client_in_transaction(client)) return code;
    ny_timestamp timestamp;
    if (code == NY_OK) return ny_client_commit(client, &timestamp, status);
    ny_client_roll_back(client, status);
    return status->code;
}

bool ny_statement_should_retry(ny_statement_tries *tries, ny_status *failure) {
    if (!ny_commit_has_conflict(failure)) return false;
    ny_os *os = ny_os_real();
    uint64_t now = ny_os_monotonic_micros(os);
    if (tries->count++ == 0) tries->first_micros = now;
    if (tries->count >= TRIES_MIN && now - tries->first_micros > TRY_MICROS_MAX) {
        ny_status_prefix(failure,
                         "the statement lost to other writers %u times, and changed nothing (after SET atomic = false "
                         "it would overwrite their changes)",
                         tries->count);
        return false;
    }
    uint32_t random;
    ny_os_random_bytes(os, &random, sizeof random);
    (void)usleep(random % (1000U << NY_MIN(tries->count - 1, (unsigned)PAUSE_DOUBLINGS_MAX)));
    return true;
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
    bool has_writes = transaction->state == NY_SQL_IN_TRANSACTION && transaction->client;
    ny_timestamp timestamp;
    ny_code code = commits && has_writes ? ny_client_commit(transaction->client, &timestamp, run->status) : NY_OK;
    ny_sql_transaction_end(transaction);
    return code;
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
    else if (end <= transaction->spent_savepoints)
        return ny_fail(run->status, NY_NOT_SUPPORTED,
                       "rows have been written since savepoint %s, and only a whole transaction can be rolled back",
                       ny_quote_text(clause->savepoint).text);
    transaction->spent_savepoints = NY_MIN(transaction->spent_savepoints, end);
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
    if (clause->verb == NY_VERB_SET_ATOMIC) {
        run->transaction->is_atomic_off = !clause->is_atomic;
        return NY_OK;
    }
    return clause->savepoint ? use_savepoint(run, clause) : begin(run, clause);
}
