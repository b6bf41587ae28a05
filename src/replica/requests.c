/* Exactly-once writes. Apply decides whether a request is a repeat, alike on every replica; the leader also asks before
 * it proposes, which keeps retries out of the log. */
#include "replica/internal.h"
#include "tablet/transactions.h"

/* Gives the outcome what is remembered of the request. False if the request is new. */
static bool recall(const ny_replica *replica, const ny_request_id *id, ny_outcome *outcome) {
    const ny_reply *reply = NULL;
    ny_request_state state = ny_replies_find(replica->replies, id, &reply);
    if (state == NY_REQUEST_ANSWERED) outcome->reply = ny_reply_copy(reply);
    outcome->is_stale = state == NY_REQUEST_STALE;
    return state != NY_REQUEST_NEW;
}

ny_repeat ny_replica_find_repeat_locked(ny_replica *replica, ny_proposal *proposal) {
    if (!proposal->request) return NY_REPEAT_NONE;
    if (recall(replica, proposal->request, &proposal->outcome)) return NY_REPEAT_ANSWERED;
    for (ny_proposal *first = replica->oldest; first; first = first->next) {
        if (!first->request || !ny_request_id_same(first->request, proposal->request)) continue;
        ny_buffer_free(&proposal->body);
        proposal->next = first->retries;
        first->retries = proposal;
        return NY_REPEAT_PARKED;
    }
    return NY_REPEAT_NONE;
}

bool ny_replica_join(ny_replica *replica, ny_proposal *proposal) {
    if (ny_replica_leading_term(replica) == 0) return false;
    ny_mutex_lock(&replica->mutex);
    ny_repeat repeat = ny_replica_find_repeat_locked(replica, proposal);
    ny_mutex_unlock(&replica->mutex);
    if (repeat == NY_REPEAT_ANSWERED) proposal->done(proposal);
    return repeat != NY_REPEAT_NONE;
}

void ny_replica_answer_retries(const ny_proposal *first) {
    for (ny_proposal *retry = first->retries, *next = NULL; retry; retry = next) {
        next = retry->next;
        retry->failure = first->failure;
        retry->outcome = first->outcome;
        retry->outcome.reply = ny_reply_copy(&first->outcome.reply);
        retry->done(retry);
    }
}

void ny_replica_charge_replies(ny_replica *replica) {
    size_t bytes = ny_replies_memory_bytes(replica->replies);
    ny_budget_charge(replica->env->tablet.budget, bytes);
    ny_budget_release(replica->env->tablet.budget, replica->reply_bytes);
    replica->reply_bytes = bytes;
}

/* Both ascend, and no row is in both. */
static void merge_errors(ny_row_errors *errors, const ny_row_errors *more) {
    size_t left = errors->count, right = more->count;
    if (right == 0) return;
    NY_RESERVE(*errors, left + right);
    errors->count += right;
    for (size_t at = errors->count; right > 0;) {
        bool takes_own = left > 0 && errors->items[left - 1].row > more->items[right - 1].row;
        errors->items[--at] = takes_own ? errors->items[--left] : more->items[--right];
    }
}

/* Only the tablet's writer changes the replies, so it reads them without the mutex. */
ny_code ny_replica_apply_write(ny_replica *replica, ny_log_position position, const ny_entry *entry,
                               ny_outcome *outcome, ny_status *status) {
    bool has_request = entry->flags & NY_ENTRY_HAS_REQUEST;
    if (has_request && recall(replica, &entry->request, outcome)) {
        ny_tablet_apply_noop(replica->tablet, position);
        return NY_OK;
    }
    ny_reply *reply = &outcome->reply;
    ny_tablet *tablet = replica->tablet;
    ny_code code = entry->kind == NY_ENTRY_STAGE
                       ? ny_tablet_apply_staged(tablet, position, entry->staging, &entry->batch, &reply->errors,
                                                &reply->counts, &outcome->verdict, status)
                       : ny_tablet_apply_batch(tablet, position, &entry->batch, &reply->errors, &reply->counts, status);
    if (code != NY_OK || outcome->verdict != NY_VERDICT_OK) return code;
    ny_replica_count_write(replica, reply);
    merge_errors(&reply->errors, &entry->refusals);
    if (!has_request) return NY_OK;
    ny_mutex_lock(&replica->mutex);
    ny_replies_add(replica->replies, &entry->request, reply);
    ny_mutex_unlock(&replica->mutex);
    return NY_OK;
}

void ny_replica_expire_replies(ny_replica *replica, ny_timestamp now) {
    if (ny_replies_is_empty(replica->replies)) return;
    ny_mutex_lock(&replica->mutex);
    ny_replies_expire(replica->replies, now);
    ny_mutex_unlock(&replica->mutex);
    ny_replica_charge_replies(replica);
}
