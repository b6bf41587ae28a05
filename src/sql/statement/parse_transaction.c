/* BEGIN, COMMIT, ROLLBACK and savepoints, as PostgreSQL spells them; and the setting `atomic`. */
#include "sql/statement/grammar.h"

/* Every weaker level gets snapshot isolation, as the standard allows. */
static void take_modes(ny_sql_cursor *cursor, ny_transaction_clause *clause) {
    while (!ny_at_end(cursor)) {
        if (ny_accept(cursor, "ISOLATION LEVEL")) {
            if (ny_at(cursor, "SERIALIZABLE"))
                ny_refuse(cursor, NY_NOT_SUPPORTED,
                          "SERIALIZABLE is not supported: transactions have snapshot isolation (REPEATABLE READ)");
            if (!ny_accept(cursor, "REPEATABLE READ") && !ny_accept(cursor, "READ COMMITTED") &&
                !ny_accept(cursor, "READ UNCOMMITTED") && !ny_accept(cursor, "SNAPSHOT"))
                ny_expected(cursor, "REPEATABLE READ");
        } else if (ny_accept(cursor, "READ ONLY")) {
            clause->is_read_only = true;
        } else if (!ny_accept(cursor, "READ WRITE") && !ny_accept(cursor, "NOT DEFERRABLE") &&
                   !ny_accept(cursor, "DEFERRABLE")) {
            ny_expected(cursor, "ISOLATION LEVEL, READ ONLY or READ WRITE");
        }
        ny_accept(cursor, ",");
    }
}

static void take_savepoint(ny_sql_cursor *cursor, ny_transaction_clause *clause, ny_transaction_verb verb) {
    clause->verb = verb;
    if (verb != NY_VERB_SAVEPOINT) ny_accept(cursor, "SAVEPOINT");
    clause->savepoint = ny_take_name(cursor, "a savepoint's name");
}

bool ny_accept_transaction(ny_sql_cursor *cursor, ny_statement *statement) {
    ny_transaction_clause *clause = &statement->transaction;
    if (ny_accept(cursor, "BEGIN") || ny_accept(cursor, "START TRANSACTION")) {
        clause->verb = NY_VERB_BEGIN;
        ny_accept_any(cursor, "TRANSACTION WORK");
        take_modes(cursor, clause);
    } else if (ny_accept(cursor, "SET TRANSACTION")) {
        clause->verb = NY_VERB_SET_MODES;
        take_modes(cursor, clause);
    } else if (ny_accept(cursor, "SET ATOMIC")) {
        clause->verb = NY_VERB_SET_ATOMIC;
        ny_accept_any(cursor, "= TO");
        clause->is_atomic = ny_accept_any(cursor, "TRUE ON");
        if (!clause->is_atomic && !ny_accept_any(cursor, "FALSE OFF")) ny_expected(cursor, "true or false");
    } else if (ny_accept_any(cursor, "COMMIT END")) {
        clause->verb = NY_VERB_COMMIT;
        ny_accept_any(cursor, "TRANSACTION WORK");
    } else if (ny_accept_any(cursor, "ROLLBACK ABORT")) {
        clause->verb = NY_VERB_ROLLBACK;
        ny_accept_any(cursor, "TRANSACTION WORK");
        if (ny_accept(cursor, "TO")) take_savepoint(cursor, clause, NY_VERB_ROLLBACK_TO);
    } else if (ny_accept(cursor, "SAVEPOINT")) {
        take_savepoint(cursor, clause, NY_VERB_SAVEPOINT);
    } else if (ny_accept(cursor, "RELEASE")) {
        take_savepoint(cursor, clause, NY_VERB_RELEASE);
    } else {
        return false;
    }
    statement->kind = NY_SQL_TRANSACTION;
    return true;
}
