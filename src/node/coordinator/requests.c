/* How the coordinator answers. A request takes effect at once, and its answer waits until that is sure. */
#include <inttypes.h>

#include "disk/room.h"
#include "node/coordinator/internal.h"

enum { WAITERS_MAX = 1 << 14, WAITER_LIFE_MS = 8 * NY_TXN_RESEND_MS };

static void refuse(ny_txn_hub *hub, const ny_txn_letter *request, const ny_status *why) {
    ny_txn_message answer = {.kind = NY_TXN_ANSWER, .number = request->message.number, .code = why->code};
    ny_txn_message_set_text(&answer, why->message);
    ny_txn_send(hub, &request->from, &answer);
}

static void answer(ny_txn_hub *hub, const ny_txn_letter *request, const ny_txn_record *record, bool is_refused) {
    ny_txn_state state = record->sure_state;
    ny_txn_verb verb = request->message.verb;
    ny_txn_message message = {.kind = NY_TXN_ANSWER,
                              .number = request->message.number,
                              .id = record->id,
                              .state = state,
                              .is_held = verb == NY_TXN_BEGIN && record->is_held,
                              .tuning.keepalive_ms = record->keepalive_ms};
    if (ny_txn_has_committed(state)) message.timestamp = record->timestamp;
    if (ny_txn_has_aborted(state)) {
        message.cause = record->cause;
        ny_txn_message_set_text(&message, record->reason);
        is_refused = verb != NY_TXN_ABORT && verb != NY_TXN_GET_STATE;
    }
    if (is_refused) message.code = NY_ILLEGAL_STATE;
    else if (verb == NY_TXN_BEGIN)
        message.timestamp = ny_node_is_alone(hub->node) ? ny_node_snapshot(hub->node) : ny_node_now(hub->node);
    ny_txn_send(hub, &request->from, &message);
}

/* Begins would otherwise use up the reserve that outcomes need. */
static ny_code check_room(ny_node *node, ny_status *status) {
    ny_slot *slot = NULL;
    ny_code code = ny_slot_try_acquire(node, ny_catalog_id, &slot, status);
    if (code != NY_OK) return status->code = NY_SERVICE_UNAVAILABLE;
    code = ny_root_check_reserve(slot->place.log->root, status);
    ny_slot_release(slot);
    return code;
}

/* False if it has been refused. Otherwise it has its record, or is to ask again. */
static bool try_to_begin(ny_txn_hub *hub, ny_txn_waiter *waiter) {
    ny_txn_ledger *ledger = hub->ledger;
    const ny_txn_message *request = &waiter->letter.message;
    ny_status why;
    ny_code code = ny_node_is_alone(hub->node) ? NY_OK : hub->master.check_level(hub->master.context, &why);
    if (code != NY_OK && code != NY_NOT_SUPPORTED) return true;
    bool is_stored = !request->is_brief && !ny_txn_is_embedded(hub);
    if (code == NY_OK && ledger->active_count >= NY_TXN_OPEN_MAX)
        code = ny_fail(&why, NY_SERVICE_UNAVAILABLE, "%d transactions are under way, which is the most; try again",
                       NY_TXN_OPEN_MAX);
    if (code == NY_OK && is_stored) code = check_room(hub->node, &why);
    if (code != NY_OK) {
        refuse(hub, &waiter->letter, &why);
        return false;
    }
    ledger->wants_ids = ledger->next_id == ledger->ids.reserved_end;
    if (ledger->wants_ids) return true;
    ny_txn_record *record = waiter->record = NY_NEW(ny_txn_record);
    record->id = ledger->next_id++;
    record->state = NY_TXN_OPEN;
    record->user = ny_strdup(request->text);
    record->keepalive_ms = ny_txn_tuning_in_force(hub).keepalive_ms;
    record->is_held =
        ny_txn_is_embedded(hub) || (request->is_held && ny_id_equal(&waiter->letter.from, &hub->node->server_id));
    record->is_stored = is_stored;
    ny_txn_add(hub, record);
    ny_txn_note_change(hub, record);
    waiter->change_count = record->change_count;
    return true;
}

static bool is_ready(const ny_txn_waiter *waiter) {
    const ny_txn_record *record = waiter->record;
    if (!record || record->written_count < waiter->change_count) return false;
    if (waiter->is_refused || !waiter->letter.message.awaits_end || waiter->letter.message.verb < NY_TXN_COMMIT)
        return true;
    return ny_txn_has_ended(record->sure_state) || record->is_stuck;
}

void ny_txn_answer_waiters(ny_txn_hub *hub) {
    ny_txn_ledger *ledger = hub->ledger;
    size_t kept = 0;
    for (size_t i = 0; i < ledger->waiters.count; i++) {
        ny_txn_waiter *waiter = ledger->waiters.items[i];
        bool stays = ledger->now_micros < waiter->heard_micros + NY_TXN_MS(WAITER_LIFE_MS);
        if (stays && !waiter->record) stays = try_to_begin(hub, waiter);
        if (stays && is_ready(waiter)) {
            /* Its client's time begins with the answer. */
            if (waiter->letter.message.verb == NY_TXN_BEGIN) waiter->record->alive_micros = ledger->now_micros;
            answer(hub, &waiter->letter, waiter->record, waiter->is_refused);
            stays = false;
        }
        if (stays) ledger->waiters.items[kept++] = waiter;
        else free(waiter);
    }
    ledger->waiters.count = kept;
}

void ny_txn_refuse_begins(ny_txn_hub *hub, const ny_status *why) {
    ny_txn_ledger *ledger = hub->ledger;
    size_t kept = 0;
    for (size_t i = 0; i < ledger->waiters.count; i++) {
        ny_txn_waiter *waiter = ledger->waiters.items[i];
        if (waiter->record) {
            ledger->waiters.items[kept++] = waiter;
            continue;
        }
        refuse(hub, &waiter->letter, why);
        free(waiter);
    }
    ledger->waiters.count = kept;
    ledger->wants_ids = false;
}

static bool join(ny_txn_hub *hub, ny_txn_record *record, const ny_id *tablet_id) {
    if (record->state != NY_TXN_OPEN) return false;
    record->alive_micros = hub->ledger->now_micros;
    if (ny_txn_find_part(record, tablet_id)) return true;
    if (record->parts.count == NY_TXN_TABLETS_MAX) {
        ny_txn_start_abort(hub, record, NY_TXN_FAILED, "a transaction may write to at most %d tablets",
                           NY_TXN_TABLETS_MAX);
        return false;
    }
    ny_txn_add_part(record, tablet_id);
    ny_txn_note_change(hub, record);
    return true;
}

/* False if its state forbids that. */
static bool carry_out(ny_txn_hub *hub, ny_txn_record *record, const ny_txn_message *request) {
    ny_txn_state state = record->state;
    switch (request->verb) {
    case NY_TXN_JOIN: return join(hub, record, &request->tablet_id);
    case NY_TXN_KEEP_ALIVE:
        record->alive_micros = hub->ledger->now_micros;
        return state != NY_TXN_COMMITTED && !ny_txn_has_aborted(state);
    case NY_TXN_COMMIT:
        if (state == NY_TXN_OPEN) ny_txn_start_commit(hub, record);
        return true; /* One that aborts is refused once it has. */
    case NY_TXN_ABORT:
        if (state == NY_TXN_OPEN || state == NY_TXN_COMMIT_IN_PROGRESS)
            ny_txn_start_abort(hub, record, NY_TXN_ROLLED_BACK, "it was rolled back");
        return !ny_txn_has_committed(state);
    default: return true;
    }
}

/* An id that has been given out, and has no record, was never stored; so no coordinator can have committed it. */
static void answer_for_stranger(ny_txn_hub *hub, const ny_txn_letter *letter) {
    int64_t id = letter->message.id;
    if (id > hub->ledger->ids.forgotten_through && id < hub->ledger->next_id) {
        char reason[] = "the master restarted or changed while it was open";
        answer(hub, letter,
               &(ny_txn_record){.id = id, .sure_state = NY_TXN_ABORTED, .cause = NY_TXN_LOST, .reason = reason}, false);
        return;
    }
    ny_status why;
    ny_status_set(&why, NY_INVALID_ARGUMENT, "transaction ID %" PRId64 " not found", id);
    refuse(hub, letter, &why);
}

static bool is_repeated(ny_txn_ledger *ledger, const ny_txn_letter *letter) {
    for (size_t i = 0; i < ledger->waiters.count; i++) {
        ny_txn_waiter *waiter = ledger->waiters.items[i];
        if (waiter->letter.message.number != letter->message.number ||
            !ny_id_equal(&waiter->letter.from, &letter->from))
            continue;
        waiter->heard_micros = ledger->now_micros;
        return true;
    }
    return false;
}

void ny_txn_hear_request(ny_txn_hub *hub, const ny_txn_letter *letter) {
    ny_txn_ledger *ledger = hub->ledger;
    const ny_txn_message *request = &letter->message;
    if (!ledger && hub->ledger_failure.code != NY_OK && ny_node_is_alone(hub->node))
        refuse(hub, letter, &hub->ledger_failure);
    if (!ledger || is_repeated(ledger, letter) || ledger->waiters.count == WAITERS_MAX) return;
    ny_txn_waiter waiter = {*letter, .heard_micros = ledger->now_micros};
    if (request->verb != NY_TXN_BEGIN) {
        ny_txn_record *record = waiter.record = ny_txn_find(ledger, request->id);
        if (!record) {
            answer_for_stranger(hub, letter);
            return;
        }
        if (strcmp(record->user, request->text) != 0) {
            ny_status why;
            ny_status_set(&why, NY_NOT_AUTHORIZED, "transaction ID %" PRId64 " not owned by %.200s", record->id,
                          request->text);
            refuse(hub, letter, &why);
            return;
        }
        waiter.is_refused = !carry_out(hub, record, request);
        waiter.change_count = record->change_count;
    }
    if (is_ready(&waiter)) answer(hub, letter, waiter.record, waiter.is_refused);
    else NY_PUSH(ledger->waiters, ny_memdup(&waiter, sizeof waiter));
}

/* What a tablet has after it has taken the outcome came too late: a batch, or a fence that was delayed. */
static bool is_over_for(const ny_txn_record *record, const ny_id *tablet_id) {
    if (!record || ny_txn_has_ended(record->sure_state)) return true;
    if (!record->is_ordering || record->state == NY_TXN_COMMIT_IN_PROGRESS) return false;
    const ny_txn_part *part = ny_txn_find_part(record, tablet_id);
    return !part || part->is_done;
}

/* Ids beyond this coordinator's are a successor's. */
void ny_txn_hear_inquiry(ny_txn_hub *hub, const ny_txn_letter *letter) {
    const ny_txn_message *inquiry = &letter->message;
    if (!hub->ledger || NY_PLANTED("inquiries_are_ignored")) return;
    if (inquiry->id >= hub->ledger->ids.reserved_end && !NY_PLANTED("deposed_coordinator_aborts")) return;
    if (!is_over_for(ny_txn_find(hub->ledger, inquiry->id), &inquiry->tablet_id)) return;
    ny_txn_message order = {
        .kind = NY_TXN_ORDER, .step = NY_TXN_DISCARD, .id = inquiry->id, .tablet_id = inquiry->tablet_id};
    ny_txn_send(hub, &letter->from, &order);
}
