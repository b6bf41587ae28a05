/* A node's calls to the coordinator, and its memory of the tablets that have joined. */
#include <inttypes.h>
#include <stdio.h>

#include "node/coordinator/internal.h"

enum { JOINED_MAX = 1 << 14, JOINED_LIFE_MS = 30000 };

static const char *user_of(const ny_txn_call *call) {
    return call->user ? call->user : "";
}

/* Where the membership is, or belongs. */
static bool find_joined_locked(const ny_txn_hub *hub, int64_t id, const ny_id *tablet_id, size_t *at) {
    size_t low = 0, high = hub->joined.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const ny_txn_membership *each = &hub->joined.items[middle];
        if (each->id < id || (each->id == id && ny_id_order(&each->tablet_id, tablet_id) < 0)) low = middle + 1;
        else high = middle;
    }
    *at = low;
    return low < hub->joined.count && hub->joined.items[low].id == id &&
           ny_id_equal(&hub->joined.items[low].tablet_id, tablet_id);
}

static void remove_joined_locked(ny_txn_hub *hub, size_t at) {
    ny_txn_membership *gone = &hub->joined.items[at];
    free(gone->user);
    memmove(gone, gone + 1, (--hub->joined.count - at) * sizeof *gone);
}

static void remember_join(ny_txn_hub *hub, const ny_txn_call *call) {
    size_t at = 0;
    ny_mutex_lock(&hub->mutex);
    if (find_joined_locked(hub, call->id, &call->tablet_id, &at)) remove_joined_locked(hub, at);
    if (hub->joined.count < JOINED_MAX) {
        NY_RESERVE(hub->joined, hub->joined.count + 1);
        ny_txn_membership *place = &hub->joined.items[at];
        memmove(place + 1, place, (hub->joined.count++ - at) * sizeof *place);
        *place = (ny_txn_membership){call->id, call->tablet_id, call->term, hub->now_micros + NY_TXN_MS(JOINED_LIFE_MS),
                                     ny_strdup(user_of(call))};
    }
    ny_mutex_unlock(&hub->mutex);
}

void ny_txn_joins_expire(ny_txn_hub *hub) {
    size_t kept = 0;
    ny_mutex_lock(&hub->mutex);
    for (size_t i = 0; i < hub->joined.count; i++) {
        if (hub->now_micros < hub->joined.items[i].until_micros) hub->joined.items[kept++] = hub->joined.items[i];
        else free(hub->joined.items[i].user);
    }
    hub->joined.count = kept;
    ny_mutex_unlock(&hub->mutex);
}

static void finish(ny_txn_hub *hub, ny_txn_call *call) {
    TAILQ_REMOVE(&hub->calls, call, link);
    call->done(call);
}

static void send_request(ny_txn_hub *hub, ny_txn_call *call) {
    const ny_id *coordinator = ny_txn_coordinator(hub);
    call->resend_micros = hub->now_micros + NY_TXN_MS(NY_TXN_RESEND_MS);
    if (!coordinator) return;
    if (call->verb == NY_TXN_BEGIN && !ny_txn_can_hear(hub, coordinator)) {
        ny_status_set(&call->status, NY_NOT_SUPPORTED,
                      "transactions need every server to be upgraded, and master %s is not", coordinator->text);
        finish(hub, call);
        return;
    }
    ny_txn_message request = {.kind = NY_TXN_REQUEST,
                              .verb = call->verb,
                              .id = call->id,
                              .number = call->number,
                              .tablet_id = call->tablet_id,
                              .awaits_end = call->awaits_end,
                              .is_brief = call->is_brief,
                              .is_held = call->is_held};
    ny_txn_message_set_text(&request, call->user);
    ny_txn_send(hub, coordinator, &request);
}

/* A join under way gets a new number, since an answer that is on its way is out of date. */
void ny_txn_joins_forget(ny_txn_hub *hub, int64_t id, const ny_id *tablet_id) {
    size_t at = 0;
    ny_mutex_lock(&hub->mutex);
    if (find_joined_locked(hub, id, tablet_id, &at)) remove_joined_locked(hub, at);
    ny_mutex_unlock(&hub->mutex);
    for (ny_txn_call *call = TAILQ_FIRST(&hub->calls); call; call = TAILQ_NEXT(call, link)) {
        if (call->verb != NY_TXN_JOIN || call->id != id || !ny_id_equal(&call->tablet_id, tablet_id)) continue;
        call->number = ++hub->last_number;
        call->resend_micros = 0;
    }
}

void ny_txn_calls_take(ny_txn_hub *hub, ny_txn_calls *submitted) {
    for (ny_txn_call *call; (call = TAILQ_FIRST(submitted));) {
        TAILQ_REMOVE(submitted, call, link);
        TAILQ_INSERT_TAIL(&hub->calls, call, link);
        call->number = ++hub->last_number;
        send_request(hub, call);
    }
}

static void give_up(ny_txn_hub *hub, ny_txn_call *call) {
    const char *why = hub->ledger_failure.code != NY_OK ? hub->ledger_failure.message
                      : ny_txn_coordinator(hub)         ? "its answer has not come in time"
                                                        : "no master leads";
    ny_status_set(&call->status, NY_SERVICE_UNAVAILABLE, "waiting for the coordinator of transactions: %s; try again",
                  why);
    finish(hub, call);
}

void ny_txn_calls_resend(ny_txn_hub *hub, bool are_all_due) {
    for (ny_txn_call *call = TAILQ_FIRST(&hub->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (call->give_up_micros && hub->now_micros >= call->give_up_micros) give_up(hub, call);
        else if (hub->now_micros >= call->resend_micros || are_all_due) send_request(hub, call);
    }
}

static void refuse_for_stop(ny_txn_call *call) {
    ny_status_set(&call->status, NY_SERVICE_UNAVAILABLE, "this server is stopping");
}

void ny_txn_calls_fail(ny_txn_hub *hub) {
    for (ny_txn_call *call; (call = TAILQ_FIRST(&hub->calls));) {
        refuse_for_stop(call);
        finish(hub, call);
    }
}

static void describe_refusal(ny_txn_call *call) {
    const char *state = ny_txn_state_name(call->state), *reason = call->reason;
    const char *form = call->verb == NY_TXN_JOIN ? "not open:" : "is not open: state:";
    if (!*reason) reason = call->verb == NY_TXN_ABORT ? "it has committed" : "it takes no more writes";
    ny_status_set(&call->status, NY_ILLEGAL_STATE, "transaction ID %" PRId64 " %s %s (%s)", call->id, form, state,
                  reason);
}

/* Its caller has given up on the begin, so nobody holds it after all. */
static void let_go(ny_txn_hub *hub, int64_t id) {
    ny_txn_record *record = hub->ledger ? ny_txn_find(hub->ledger, id) : NULL;
    if (record) record->is_held = false;
}

void ny_txn_hear_answer(ny_txn_hub *hub, const ny_txn_message *answer) {
    ny_txn_call *call = TAILQ_FIRST(&hub->calls);
    while (call && call->number != answer->number) call = TAILQ_NEXT(call, link);
    if (!call) {
        if (answer->is_held) let_go(hub, answer->id);
        return;
    }
    if (call->verb == NY_TXN_BEGIN) call->id = answer->id;
    call->state = answer->state;
    call->timestamp = answer->timestamp;
    call->keepalive_ms = answer->tuning.keepalive_ms;
    call->cause = answer->cause;
    bool has_state = answer->state != NY_TXN_UNKNOWN;
    (void)snprintf(call->reason, sizeof call->reason, "%.*s", (int)sizeof call->reason - 1,
                   has_state ? answer->text : "");
    if (answer->code == NY_OK) call->status.code = NY_OK;
    else if (has_state) describe_refusal(call);
    else ny_status_set(&call->status, answer->code, "%s", answer->text);
    if (answer->code == NY_OK && call->verb == NY_TXN_JOIN) remember_join(hub, call);
    finish(hub, call);
}

void ny_txn_submit(ny_node *node, ny_txn_call *call) {
    ny_txn_hub *hub = node->transactions;
    if (strlen(user_of(call)) > NY_TXN_USER_BYTES_MAX) {
        ny_status_set(&call->status, NY_INVALID_ARGUMENT, "the name of a transaction's user may have at most %d bytes",
                      NY_TXN_USER_BYTES_MAX);
        call->done(call);
        return;
    }
    ny_mutex_lock(&hub->mutex);
    bool is_taken = !hub->is_closing;
    if (is_taken) {
        TAILQ_INSERT_TAIL(&hub->submitted, call, link);
        ny_txn_kick_locked(hub);
    }
    ny_mutex_unlock(&hub->mutex);
    if (is_taken) return;
    refuse_for_stop(call);
    call->done(call);
}

static void set_event(ny_txn_call *call) {
    ny_event_set(call->context);
}

static ny_code wait_for(ny_node *node, ny_txn_call *call, bool is_join) {
    ny_event finished;
    ny_event_init(&finished, node->os);
    call->done = set_event;
    call->context = &finished;
    if (!is_join) ny_txn_submit(node, call);
    else if (ny_txn_join(node, call)) ny_event_set(&finished);
    ny_event_wait(&finished);
    call->context = NULL;
    return call->status.code;
}

ny_code ny_txn_run(ny_node *node, ny_txn_call *call) {
    return wait_for(node, call, false);
}

ny_code ny_txn_join_and_wait(ny_node *node, ny_txn_call *call) {
    return wait_for(node, call, true);
}

static uint64_t leading_term(ny_node *node, const ny_id *tablet_id) {
    ny_mutex_lock(&node->mutex);
    const ny_slot *slot = ny_slot_find_locked(node, *tablet_id);
    uint64_t term = slot ? ny_replica_leading_term(slot->replica) : 0;
    ny_mutex_unlock(&node->mutex);
    return term;
}

/* A membership counts only in the term in which it was asked for, since another leader may have been told of the end. A
 * node that is alone has no other, and its write will say what is wrong with the tablet. */
bool ny_txn_join(ny_node *node, ny_txn_call *call) {
    ny_txn_hub *hub = node->transactions;
    call->verb = NY_TXN_JOIN;
    call->term = leading_term(node, &call->tablet_id);
    if (call->term == 0 && !ny_node_is_alone(node)) {
        ny_status_set(&call->status, NY_ILLEGAL_STATE, "replica %s is not leader of this config: tablet %s",
                      node->server_id.text, call->tablet_id.text);
        call->done(call);
        return false;
    }
    size_t at = 0;
    ny_mutex_lock(&hub->mutex);
    bool has_joined = find_joined_locked(hub, call->id, &call->tablet_id, &at) &&
                      hub->joined.items[at].term == call->term &&
                      strcmp(hub->joined.items[at].user, user_of(call)) == 0;
    ny_mutex_unlock(&hub->mutex);
    if (!has_joined && !NY_PLANTED("tablets_do_not_join")) {
        ny_txn_submit(node, call);
        return false;
    }
    call->status.code = NY_OK;
    call->state = NY_TXN_OPEN;
    return true;
}
