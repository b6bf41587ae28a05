#include "client/transaction.h"

#include <errno.h>

#include "catalog/definition.h"
#include "client/internal.h"
#include "client/interrupt.h"
#include "client/retype.h"
#include "tablet/transactions.h"

/* What a failure's posix_code says of a transaction. */
enum { CONFLICT = NY_POSIX_RUN_AGAIN, IN_DOUBT = EINPROGRESS };

ny_client ny_client_outside_transaction(const ny_client *client) {
    return (ny_client){.node = client->node,
                       .remote = client->remote,
                       .interrupted = client->interrupted,
                       .hosting = client->hosting,
                       .is_borrowed = true};
}

ny_client *ny_client_share(ny_client *client) {
    ny_client shared = ny_client_outside_transaction(client);
    shared.interrupted = NULL;
    return ny_memdup(&shared, sizeof shared);
}

void ny_client_heed(ny_client *client, const atomic_bool *interrupted) {
    client->interrupted = interrupted;
}

ny_code ny_table_scan_open_committed(ny_client *client, const ny_table *table, const ny_scan_spec *spec,
                                     ny_table_scan **out, ny_status *status) {
    ny_client plain = ny_client_outside_transaction(client);
    return ny_table_scan_open(&plain, table, spec, out, status);
}

static ny_code ask(ny_client *client, ny_txn_call *call) {
    if (client->remote) return ny_remote_transact(client->remote, call);
    ny_code code = ny_txn_run(client->node, call);
    return code == NY_ILLEGAL_STATE && call->state != NY_TXN_UNKNOWN ? NY_OK : code;
}

ny_code ny_client_begin(ny_client *client, ny_transaction_options options, ny_status *status) {
    if (client->staged) return ny_fail(status, NY_ILLEGAL_STATE, "a transaction is already open");
    ny_txn_call call = {.verb = NY_TXN_BEGIN, .is_brief = options.is_brief, .is_held = !client->remote};
    if (ask(client, &call) != NY_OK) {
        *status = call.status;
        return status->code;
    }
    client->snapshot = options.snapshot ? options.snapshot : ny_client_snapshot(client);
    client->staged = NY_NEW(ny_staged);
    client->staged->terms = (ny_staging){call.id, options.is_blind ? NY_BLIND : client->snapshot};
    if (client->remote) client->kept = ny_remote_keep_alive(client->remote, call.id, call.keepalive_ms);
    return NY_OK;
}

void ny_client_look_into(ny_client *client, const ny_client *owner) {
    ny_client_roll_back(client, NULL);
    if (!owner->staged) return;
    client->staged = NY_NEW(ny_staged);
    client->staged->terms = owner->staged->terms;
    for (size_t i = 0; i < owner->staged->tablets.count; i++)
        NY_PUSH(client->staged->tablets, owner->staged->tablets.items[i]);
    client->snapshot = owner->snapshot;
    client->only_looks = true;
}

static ny_code ask_to_end(ny_client *client, ny_txn_verb verb, ny_txn_call *call) {
    /* A client of servers has no need to see an abort through, but a directory may be about to close. */
    *call = (ny_txn_call){
        .verb = verb, .id = client->staged->terms.id, .awaits_end = verb == NY_TXN_COMMIT || !client->remote};
    return ask(client, call);
}

static void forget(ny_client *client) {
    if (client->kept) ny_remote_let_lapse(client->remote, client->kept);
    free(client->staged->tablets.items);
    free(client->staged);
    client->staged = NULL;
    client->kept = NULL;
    client->only_looks = false;
}

static bool may_succeed_again(const ny_txn_call *call) {
    return ny_txn_has_aborted(call->state) && (call->cause == NY_TXN_CONFLICT || call->cause == NY_TXN_LOST);
}

static ny_code explain_abort(const ny_txn_call *call, ny_status *status) {
    ny_status_set(status, NY_ILLEGAL_STATE, "the transaction was rolled back%s: %s",
                  may_succeed_again(call) ? ", and can be run again" : "", call->reason);
    status->posix_code = may_succeed_again(call) ? CONFLICT : 0;
    return NY_ILLEGAL_STATE;
}

/* An abort settles a commit that was not answered, one way or the other, if it is answered itself. */
static ny_code settle(ny_client *client, ny_txn_call *call, ny_status *status) {
    *status = call->status;
    if (ask_to_end(client, NY_TXN_ABORT, call) == NY_OK && ny_txn_has_committed(call->state)) return NY_OK;
    if (ny_txn_has_aborted(call->state)) {
        ny_status_prefix(status, "the transaction was rolled back");
        return status->code;
    }
    ny_status_prefix(status, "it is not known whether the transaction committed");
    status->posix_code = IN_DOUBT;
    return status->code;
}

ny_code ny_client_commit(ny_client *client, ny_timestamp *timestamp, ny_status *status) {
    *timestamp = 0;
    if (!client->staged) return ny_fail(status, NY_ILLEGAL_STATE, "no transaction is open");
    ny_txn_call call;
    ny_code code = ask_to_end(client, NY_TXN_COMMIT, &call);
    if (code == NY_OK && ny_txn_has_aborted(call.state)) {
        code = explain_abort(&call, status);
    } else if (code != NY_OK || !ny_txn_has_committed(call.state)) {
        if (code == NY_OK) ny_status_set(&call.status, NY_TIMED_OUT, "some of its tablets do not answer");
        code = settle(client, &call, status);
    }
    if (code == NY_OK) *timestamp = call.timestamp;
    forget(client);
    return code;
}

void ny_client_roll_back(ny_client *client, ny_status *cause) {
    if (!client->staged) return;
    ny_txn_call call; /* One that cannot be aborted now is, once nobody keeps it alive. */
    if (!client->only_looks && ask_to_end(client, NY_TXN_ABORT, &call) == NY_OK && cause && may_succeed_again(&call))
        (void)explain_abort(&call, cause);
    forget(client);
}

bool ny_client_in_transaction(const ny_client *client) {
    return client->staged != NULL;
}

ny_timestamp ny_client_latest_staged(const ny_client *client, const ny_table *table) {
    ny_timestamp latest = 0;
    for (uint32_t i = 0; client->staged && i < table->partitioning.tablet_count; i++)
        latest = NY_MAX(latest, ny_staged_latest(client->staged, &table->tablet_ids[i]));
    return latest;
}

static bool keeps_tablet(const ny_table *table, const ny_id *tablet_id) {
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++)
        if (ny_id_equal(&table->tablet_ids[i], tablet_id)) return true;
    return false;
}

bool ny_client_alter_would_abort(const ny_client *client, const ny_table *table, const ny_alter_step *steps,
                                 uint32_t step_count) {
    if (!ny_staged_touches(client->staged, table)) return false;
    if (ny_steps_change_types(steps, step_count)) return true;
    const ny_table *trial = NULL;
    ny_status refusal;
    ny_id_source ids = {ny_next_trial_id, &(uint64_t){0}};
    if (ny_table_alter(table, steps, step_count, ids, &trial, &refusal) != NY_OK) return false;
    bool aborts = !ny_staged_rows_survive(table->schema, trial->schema);
    for (uint32_t i = 0; !aborts && i < table->partitioning.tablet_count; i++)
        aborts = ny_staged_latest(client->staged, &table->tablet_ids[i]) && !keeps_tablet(trial, &table->tablet_ids[i]);
    ny_table_release(trial);
    return aborts;
}

void ny_client_watch(ny_client *client, const ny_table *table, ny_timestamp snapshot) {
    client->watched = table ? table->id : (ny_id){0};
    client->watched_snapshot = snapshot;
    atomic_store(&client->has_scanned_watched, false);
}

bool ny_client_has_scanned_watched(const ny_client *client) {
    return atomic_load(&client->has_scanned_watched);
}

bool ny_commit_has_conflict(const ny_status *failure) {
    return failure->code != NY_OK && failure->posix_code == CONFLICT;
}

bool ny_commit_is_in_doubt(const ny_status *failure) {
    return failure->code != NY_OK && failure->posix_code == IN_DOUBT;
}
