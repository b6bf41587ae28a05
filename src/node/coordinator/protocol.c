/* A transaction's way from its commit or abort to its end: the line, the fences, the decision and the last orders. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "node/coordinator/internal.h"
#include "runtime/log.h"

enum {
    BRIEF_MS = 1000,
    SILENCE_MS = 20000, /* A commit aborts, to lift its other fences, if a tablet cannot be fenced for this long. */
    STUCK_MS = 5000,    /* Callers are told the outcome if a tablet has not taken it in this time. */
    REASON_BYTES_MAX = 400,
};

static void leave_line(ny_txn_ledger *ledger, ny_txn_record *record) {
    if (!record->is_in_line) return;
    TAILQ_REMOVE(&ledger->line, record, line_link);
    record->is_in_line = false;
    ledger->has_line_moved = true;
}

static void set_state(ny_txn_hub *hub, ny_txn_record *record, ny_txn_state state) {
    hub->counts.open -= record->state == NY_TXN_OPEN;
    record->state = state;
    /* What its tablets have done so far was of another step, so it keeps its hold on all of them. */
    for (size_t i = 0; i < record->parts.count; i++) record->parts.items[i].is_done = false;
    record->is_ordering = false;
    ny_txn_note_change(hub, record);
}

void ny_txn_start_commit(ny_txn_hub *hub, ny_txn_record *record) {
    ny_txn_ledger *ledger = hub->ledger;
    record->ticket = ++ledger->last_ticket;
    record->commit_micros = ledger->now_micros;
    record->is_in_line = true;
    TAILQ_INSERT_TAIL(&ledger->line, record, line_link);
    set_state(hub, record, NY_TXN_COMMIT_IN_PROGRESS);
    ny_txn_advance(hub, record);
}

void ny_txn_start_abort(ny_txn_hub *hub, ny_txn_record *record, ny_txn_cause cause, const char *format, ...) {
    char reason[REASON_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    bool is_routine = cause == NY_TXN_ROLLED_BACK || cause == NY_TXN_CONFLICT;
    ny_log(is_routine ? NY_LOG_DEBUG : NY_LOG_INFO, "transaction %" PRId64 " aborts: %s", record->id, reason);
    if (!ny_txn_has_aborted(record->state)) {
        free(record->reason);
        record->reason = ny_strdup(reason);
        record->cause = cause;
    }
    set_state(hub, record, NY_TXN_ABORT_IN_PROGRESS);
    hub->ledger->has_line_moved = true;
    if (!record->is_in_line) ny_txn_advance(hub, record);
}

/* Every fence is in place, and the clock has seen their timestamps. */
static void decide(ny_txn_hub *hub, ny_txn_record *record) {
    if (record->parts.count > 0) {
        record->timestamp = ny_node_now(hub->node);
        record->is_stored = true;
    }
    set_state(hub, record, NY_TXN_FINALIZE_IN_PROGRESS);
    hub->ledger->has_line_moved = true;
}

/* A successor that finds it unfinished only repeats the orders, so this needs no write of its own. */
static void end(ny_txn_hub *hub, ny_txn_record *record) {
    ny_txn_ledger *ledger = hub->ledger;
    ny_txn_counts *counts = &hub->counts;
    bool has_committed = ny_txn_has_committed(record->state);
    record->state = record->sure_state = has_committed ? NY_TXN_COMMITTED : NY_TXN_ABORTED;
    record->is_ordering = false;
    leave_line(ledger, record);
    ny_txn_retire(hub, record);
    if (record->is_stored && !record->is_listed) ny_txn_write_some_time(ledger, record->id);
    record->is_listed = record->is_stored;
    ny_count(has_committed ? &counts->committed : &counts->aborted, 1);
    ny_count(&counts->conflicted, record->cause == NY_TXN_CONFLICT);
    ny_count(&counts->abandoned, record->cause == NY_TXN_ABANDONED);
    if (has_committed) ny_histogram_add(&counts->commit_times, ledger->now_micros - record->commit_micros);
}

static ny_txn_step step_of(const ny_txn_record *record) {
    return record->state == NY_TXN_COMMIT_IN_PROGRESS ? NY_TXN_FENCE
           : ny_txn_has_committed(record->state)      ? NY_TXN_APPLY
                                                      : NY_TXN_DISCARD;
}

static void finish_part(ny_txn_hub *hub, ny_txn_record *record, ny_txn_part *part) {
    part->is_done = true;
    record->left_count--;
    hub->ledger->has_line_moved |= record->is_in_line && step_of(record) != NY_TXN_FENCE;
}

static void take_drop(ny_txn_hub *hub, ny_txn_record *record, ny_txn_part *part) {
    if (step_of(record) != NY_TXN_FENCE) finish_part(hub, record, part);
    else
        ny_txn_start_abort(hub, record, NY_TXN_CONFLICT, "tablet %s, which it wrote to, has been dropped",
                           part->id.text);
}

static void give_order(ny_txn_hub *hub, ny_txn_record *record, ny_txn_part *part) {
    ny_txn_ledger *ledger = hub->ledger;
    ny_id server_id = hub->node->server_id;
    ny_code code = ny_node_is_alone(hub->node) ? NY_OK
                                               : hub->master.locate(hub->master.context, ledger->term, &part->id,
                                                                    step_of(record) == NY_TXN_FENCE, &server_id);
    part->due_micros = ledger->now_micros + (code == NY_OK ? NY_TXN_MS(NY_TXN_RESEND_MS) : 1);
    ny_txn_message order = {.kind = NY_TXN_ORDER,
                            .step = step_of(record),
                            .id = record->id,
                            .tablet_id = part->id,
                            .timestamp = record->timestamp};
    if (code == NY_OK) ny_txn_send(hub, &server_id, &order);
    else if (code == NY_NOT_FOUND) take_drop(hub, record, part);
    else if (code == NY_ABORTED)
        ny_txn_start_abort(hub, record, NY_TXN_CONFLICT, "it has written to a table that was then dropped");
}

static bool is_silent(const ny_txn_ledger *ledger, const ny_txn_part *part, uint64_t ms) {
    return !part->is_done && ledger->now_micros > part->heard_micros + NY_TXN_MS(ms);
}

static void give_up_on(ny_txn_hub *hub, ny_txn_record *record, const ny_txn_part *part) {
    ny_txn_start_abort(hub, record, NY_TXN_FAILED, "tablet %s has not been available for %d s", part->id.text,
                       SILENCE_MS / 1000);
}

/* A tablet that misses an abort will ask. One that misses a commit is ordered until it has it. */
static void press(ny_txn_hub *hub, ny_txn_record *record) {
    const ny_txn_ledger *ledger = hub->ledger;
    ny_txn_step step = step_of(record);
    for (size_t i = 0; record->is_ordering && i < record->parts.count; i++) {
        ny_txn_part *part = &record->parts.items[i];
        record->is_stuck |= step != NY_TXN_FENCE && is_silent(ledger, part, STUCK_MS);
        bool is_lost = is_silent(ledger, part, SILENCE_MS);
        if (is_lost && step == NY_TXN_FENCE) give_up_on(hub, record, part);
        else if (is_lost && step == NY_TXN_DISCARD) finish_part(hub, record, part);
        else if (!part->is_done && ledger->now_micros >= part->due_micros) give_order(hub, record, part);
    }
}

static void conclude_step(ny_txn_hub *hub, ny_txn_record *record) {
    if (!record->is_ordering || record->left_count > 0) return;
    if (step_of(record) == NY_TXN_FENCE) decide(hub, record);
    else end(hub, record);
}

/* A tablet of `record` that an earlier commit has fenced or will fence, or NULL. */
static const ny_txn_part *find_obstacle(const ny_txn_record *record, const ny_txn_record *earlier) {
    bool holds_all = !earlier->is_ordering || step_of(earlier) == NY_TXN_FENCE;
    for (size_t i = 0; i < record->parts.count; i++) {
        const ny_txn_part *part = ny_txn_find_part(earlier, &record->parts.items[i].id);
        if (part && (holds_all || !part->is_done)) return part;
    }
    return NULL;
}

static bool has_its_turn(ny_txn_hub *hub, ny_txn_record *record) {
    if (NY_PLANTED("commits_jump_the_line")) return true;
    for (const ny_txn_record *earlier = TAILQ_FIRST(&hub->ledger->line); earlier != record;
         earlier = TAILQ_NEXT(earlier, line_link)) {
        const ny_txn_part *obstacle = find_obstacle(record, earlier);
        if (!obstacle) continue;
        if (earlier->is_ordering && is_silent(hub->ledger, obstacle, SILENCE_MS)) give_up_on(hub, record, obstacle);
        return false;
    }
    return true;
}

static bool may_order(ny_txn_hub *hub, ny_txn_record *record) {
    ny_txn_tuning tuning = ny_txn_tuning_in_force(hub);
    if (tuning.is_frozen) return false;
    if (record->state == NY_TXN_COMMIT_IN_PROGRESS) return has_its_turn(hub, record);
    return record->state != NY_TXN_FINALIZE_IN_PROGRESS ||
           hub->ledger->now_micros >= record->sure_micros + NY_TXN_MS(tuning.finalize_delay_ms);
}

static void watch_open(ny_txn_hub *hub, ny_txn_record *record) {
    uint64_t now = hub->ledger->now_micros;
    if (!record->is_held && now > record->alive_micros + NY_TXN_MS(record->keepalive_ms)) {
        ny_txn_start_abort(hub, record, NY_TXN_ABANDONED, "its client has been silent for %" PRIu32 " ms",
                           record->keepalive_ms);
    } else if (!record->is_stored && !ny_txn_is_embedded(hub) && now > record->begun_micros + NY_TXN_MS(BRIEF_MS)) {
        record->is_stored = true;
        ny_txn_note_change(hub, record);
    }
}

void ny_txn_advance(ny_txn_hub *hub, ny_txn_record *record) {
    if (record->written_count < record->change_count || ny_txn_has_ended(record->state)) return;
    if (record->state == NY_TXN_OPEN) {
        watch_open(hub, record);
        return;
    }
    if (!record->is_ordering) {
        if (!may_order(hub, record)) return;
        record->is_ordering = true;
        record->left_count = record->parts.count;
        for (size_t i = 0; i < record->parts.count; i++)
            record->parts.items[i] = (ny_txn_part){record->parts.items[i].id, .heard_micros = hub->ledger->now_micros};
    }
    press(hub, record);
    conclude_step(hub, record);
}

void ny_txn_move_line(ny_txn_hub *hub) {
    ny_txn_ledger *ledger = hub->ledger;
    while (ledger->has_line_moved) {
        ledger->has_line_moved = false;
        for (ny_txn_record *record = TAILQ_FIRST(&ledger->line), *next; record; record = next) {
            next = TAILQ_NEXT(record, line_link);
            if (!record->is_ordering) ny_txn_advance(hub, record);
        }
    }
}

static void take_failure(ny_txn_hub *hub, ny_txn_record *record, ny_txn_part *part, const ny_txn_message *receipt) {
    ny_code code = receipt->code;
    if (code == NY_NOT_FOUND && ny_node_is_alone(hub->node)) {
        take_drop(hub, record, part);
    } else if (code == NY_NOT_FOUND || code == NY_ILLEGAL_STATE || code == NY_SERVICE_UNAVAILABLE) {
        part->due_micros = 0; /* At the next tick, and to whoever leads by then. */
    } else if (receipt->step == NY_TXN_FENCE) {
        ny_txn_start_abort(hub, record, code == NY_ABORTED ? NY_TXN_CONFLICT : NY_TXN_FAILED, "%s", receipt->text);
    } else {
        if (!record->is_stuck)
            ny_log(NY_LOG_WARNING, "transaction %" PRId64 " cannot end yet: %s", record->id, receipt->text);
        record->is_stuck = true;
    }
}

void ny_txn_hear_receipt(ny_txn_hub *hub, const ny_txn_message *receipt) {
    ny_txn_record *record = hub->ledger ? ny_txn_find(hub->ledger, receipt->id) : NULL;
    if (!record || !record->is_ordering || receipt->step != step_of(record)) return;
    ny_txn_part *part = ny_txn_find_part(record, &receipt->tablet_id);
    if (!part || part->is_done) return;
    if (receipt->is_working) {
        part->heard_micros = hub->ledger->now_micros;
    } else if (receipt->code == NY_OK || (receipt->code == NY_ABORTED && NY_PLANTED("conflicts_commit"))) {
        ny_clock_observe(&hub->node->env.clock, receipt->timestamp);
        finish_part(hub, record, part);
    } else {
        take_failure(hub, record, part, receipt);
    }
    conclude_step(hub, record);
}
