/* Turns the steps of a transaction into log entries, and does what a fence that has fallen calls for. */
#include "node/participant.h"

#include <inttypes.h>

#include "node/internal.h"
#include "replica/fence.h"
#include "runtime/log.h"
#include "tablet/transactions.h"

static void finish(ny_participant_call *call) {
    ny_status ignored;
    if (call->verdict != NY_VERDICT_OK)
        call->status.code = ny_staging_explain(call->verdict, call->transaction, &call->status);
    else if (call->status.code == NY_ABORTED) call->status.code = NY_SERVICE_UNAVAILABLE; /* A drop is under way. */
    else if (call->status.code != NY_OK && call->slot && ny_replica_health(call->slot->replica, &ignored) != NY_OK)
        call->status.code = NY_ILLEGAL_STATE;
    if (call->slot) ny_slot_release(call->slot);
    call->slot = NULL;
    call->done(call);
}

static void on_applied(ny_proposal *proposal) {
    ny_participant_call *call = proposal->context;
    if (proposal->failure) call->status = *proposal->failure;
    else call->verdict = proposal->outcome.verdict;
    if (call->step == NY_PARTICIPANT_FENCE) call->timestamp = proposal->outcome.reply.timestamp;
    finish(call);
}

static ny_code catch_up(ny_slot *slot, ny_status *status) {
    ny_mutex_lock(&slot->node->mutex);
    const ny_table *table = slot->table ? ny_table_retain(slot->table) : NULL;
    ny_mutex_unlock(&slot->node->mutex);
    ny_code code = table ? ny_slot_catch_up(slot, table->schema, status) : NY_OK;
    ny_table_release(table);
    return code;
}

static ny_code propose(ny_participant_call *call, ny_status *status) {
    static const ny_entry_kind kinds[] = {[NY_PARTICIPANT_FENCE] = NY_ENTRY_FENCE,
                                          [NY_PARTICIPANT_COMMIT] = NY_ENTRY_COMMIT,
                                          [NY_PARTICIPANT_ABORT] = NY_ENTRY_ABORT};
    ny_slot *slot = call->slot;
    bool is_commit = call->step == NY_PARTICIPANT_COMMIT;
    if (call->transaction <= 0 || (is_commit && call->timestamp >= NY_TIMESTAMP_MAX))
        return ny_fail(status, NY_INVALID_ARGUMENT, "the transaction's id or timestamp is out of range");
    /* An alter that has been decided comes first, or one fence after another could keep it out for ever. */
    if (call->step == NY_PARTICIPANT_FENCE && catch_up(slot, status) != NY_OK && status->code != NY_SERVICE_UNAVAILABLE)
        return status->code;
    status->code = NY_OK;
    if (is_commit) ny_clock_observe(&slot->node->env.clock, call->timestamp);
    call->proposal = (ny_proposal){.kind = kinds[call->step],
                                   .essential = call->step != NY_PARTICIPANT_FENCE,
                                   .done = on_applied,
                                   .context = call};
    ny_put_u64(&call->proposal.body, (uint64_t)call->transaction);
    if (is_commit) ny_put_u64(&call->proposal.body, call->timestamp);
    ny_status refusal; /* Once it is proposed, the call may end at any moment. */
    if (ny_replica_propose(slot->replica, &call->proposal, &refusal) == NY_OK) return NY_OK;
    ny_buffer_free(&call->proposal.body);
    return (*status = refusal).code;
}

static bool is_of_dropped_table(ny_slot *slot) {
    ny_mutex_lock(&slot->node->mutex);
    bool is_dropped = slot->table && slot->table->dropped_micros;
    ny_mutex_unlock(&slot->node->mutex);
    return is_dropped;
}

/* A table that is kept for RECALL still has its tablets, which would take the rows where nobody can read them. */
static void refuse_fence(ny_participant_call *call) {
    ny_status_set(&call->status, NY_ABORTED, "transaction %" PRId64 " has written to a table that was then dropped",
                  call->transaction);
    ny_slot_release(call->slot);
    call->slot = NULL;
    call->done(call);
}

void ny_participant_submit(ny_node *node, ny_participant_call *call) {
    call->verdict = NY_VERDICT_OK;
    call->status = (ny_status){0};
    ny_code code = ny_slot_try_acquire(node, call->tablet_id, &call->slot, &call->status);
    if (code == NY_ABORTED) call->verdict = NY_VERDICT_DROPPED;
    if (code == NY_OK && call->step == NY_PARTICIPANT_FENCE && is_of_dropped_table(call->slot)) refuse_fence(call);
    else if (code != NY_OK || propose(call, &call->status) != NY_OK) finish(call);
}

void ny_participant_list(ny_node *node, ny_participations *out) {
    ny_open_transactions open = {0};
    ny_mutex_lock(&node->mutex);
    for (size_t i = 0; i < node->slots.count; i++) {
        const ny_slot *slot = node->slots.items[i];
        ny_status ignored;
        open.count = 0;
        if (ny_replica_health(slot->replica, &ignored) == NY_OK)
            ny_tablet_list_transactions(ny_replica_tablet(slot->replica), &open);
        for (size_t t = 0; t < open.count; t++) {
            const ny_open_transaction *one = &open.items[t];
            NY_PUSH(*out, (ny_participation){slot->id, one->id, one->last_heard, one->staged_bytes, one->fenced_at != 0,
                                             ny_slot_leads(slot)});
        }
    }
    ny_mutex_unlock(&node->mutex);
    free(open.items);
}

void ny_participant_follow_fence(void *context, ny_replica *replica) {
    ny_node *node = context;
    ny_id id = ny_replica_tablet_id(replica);
    ny_mutex_lock(&node->mutex);
    ny_slot *slot = node->server.peers && !node->server.is_open ? NULL : ny_slot_find_locked(node, id);
    bool is_working = slot && slot->replica == replica && !slot->is_fenced;
    if (is_working) {
        ny_admission_wake_locked(node);
        ny_upkeep_list_locked(slot);
        if (ny_tablet_get_stats(ny_replica_tablet(replica)).wants_flush) ny_upkeep_plan_locked(node);
    }
    bool is_behind = is_working && slot->table && slot->table->schema->version > ny_replica_schema_version(replica);
    if (is_behind) slot->user_count++;
    ny_mutex_unlock(&node->mutex);
    if (!is_behind) return;
    ny_status status;
    if (catch_up(slot, &status) != NY_OK)
        ny_log(NY_LOG_DEBUG, "tablet %s is altered when it is next used: %s", id.text, status.message);
    ny_slot_release(slot);
}
