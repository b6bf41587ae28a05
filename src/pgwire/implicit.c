/* As in PostgreSQL, the statements of one query string, or up to a pipeline's Sync, are one transaction. It begins only
 * at a write that more may follow, so a lone statement keeps its own, which is cheaper and is run again after a
 * conflict. A change of definitions cannot be undone, so what precedes one is committed first. */
#include "pgwire/state.h"

static bool run(ny_pg_conversation *self, const char *sql, ny_pg_error *error) {
    ny_pg_set_live_portal_aside(self);
    ny_outcome outcome;
    bool is_sound =
        ny_session_run(self->session, (ny_sql_text){ny_slice_of(sql), {1, 1}}, &outcome, &error->status) == NY_OK ||
        ny_pg_session_failed(self, error);
    ny_session_end_statement(self->session);
    return is_sound;
}

static bool commit(ny_pg_conversation *self, ny_pg_error *error) {
    self->is_in_implicit = false;
    return run(self, "COMMIT", error);
}

bool ny_pg_implicit_begin(ny_pg_conversation *self, ny_pg_error *error) {
    const ny_sql_transaction *transaction = ny_session_transaction(self->session);
    if (transaction->state != NY_SQL_IDLE || transaction->is_atomic_off) return true;
    self->is_in_implicit = run(self, "BEGIN", error);
    return self->is_in_implicit;
}

bool ny_pg_implicit_admit(ny_pg_conversation *self, ny_pg_effect effect, ny_pg_error *error) {
    if (effect == NY_PG_DEFINES && self->is_in_implicit) return commit(self, error);
    if (effect == NY_PG_TAKES_TRANSACTION) self->is_in_implicit = false;
    return effect != NY_PG_WRITES_ROWS || self->is_last || ny_pg_implicit_begin(self, error);
}

bool ny_pg_implicit_end(ny_pg_conversation *self, ny_pg_error *error) {
    if (!self->is_in_implicit) return true;
    ny_pg_close_portals(self, NULL, false);
    if (ny_session_transaction_state(self->session) == NY_SQL_IN_TRANSACTION) return commit(self, error);
    self->is_in_implicit = false;
    return run(self, "ROLLBACK", error);
}
