/* The coordinator's records: loading them when the catalog begins to lead here, finding them, and forgetting them. */
#include "node/coordinator/internal.h"
#include "runtime/log.h"

enum {
    REMEMBERED_MS = 15 * 60 * 1000, /* For callers that have missed an outcome. */
    REMEMBERED_MAX = 32768,
    REMEMBERED_EMBEDDED_MAX = 64,
    RELOAD_MS = 1000,
};

static int order_by_id(const void *left, const void *right) {
    int64_t a = (*(ny_txn_record *const *)left)->id, b = (*(ny_txn_record *const *)right)->id;
    return (a > b) - (a < b);
}

static int order_by_ticket(const void *left, const void *right) {
    uint64_t a = (*(ny_txn_record *const *)left)->ticket, b = (*(ny_txn_record *const *)right)->ticket;
    return a != b ? (a > b) - (a < b) : order_by_id(left, right);
}

ny_txn_record *ny_txn_find(const ny_txn_ledger *ledger, int64_t id) {
    size_t low = 0, high = ledger->records.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ledger->records.items[middle]->id < id) low = middle + 1;
        else high = middle;
    }
    return low < ledger->records.count && ledger->records.items[low]->id == id ? ledger->records.items[low] : NULL;
}

static void enlist(ny_txn_hub *hub, ny_txn_record *record) {
    ny_txn_ledger *ledger = hub->ledger;
    record->sure_state = record->state;
    record->begun_micros = record->alive_micros = record->commit_micros = record->sure_micros = ledger->now_micros;
    TAILQ_INSERT_TAIL(&ledger->active, record, link);
    hub->counts.active = ++ledger->active_count;
    hub->counts.open += record->state == NY_TXN_OPEN;
}

void ny_txn_add(ny_txn_hub *hub, ny_txn_record *record) {
    NY_PUSH(hub->ledger->records, record);
    enlist(hub, record);
}

void ny_txn_retire(ny_txn_hub *hub, ny_txn_record *record) {
    ny_txn_ledger *ledger = hub->ledger;
    TAILQ_REMOVE(&ledger->active, record, link);
    TAILQ_INSERT_TAIL(&ledger->ended, record, link);
    hub->counts.active = --ledger->active_count;
    ledger->ended_count++;
    record->sure_micros = ledger->now_micros;
    free(record->parts.items);
    record->parts.items = NULL;
    record->parts.count = record->parts.capacity = 0;
}

static bool is_awaited(const ny_txn_ledger *ledger, const ny_txn_record *record) {
    for (size_t i = 0; i < ledger->waiters.count; i++)
        if (ledger->waiters.items[i]->record == record) return true;
    return false;
}

/* The row that says what has been forgotten goes with the deletions, so that no commit is ever taken for an abort. */
void ny_txn_forget_old(ny_txn_hub *hub, bool forgets_all) {
    ny_txn_ledger *ledger = hub->ledger;
    size_t most = forgets_all ? 0 : ny_txn_is_embedded(hub) ? REMEMBERED_EMBEDDED_MAX : REMEMBERED_MAX;
    size_t count_before = ledger->ended_count;
    for (ny_txn_record *oldest; (oldest = TAILQ_FIRST(&ledger->ended)) && !is_awaited(ledger, oldest);) {
        if (ledger->ended_count <= most && ledger->now_micros < oldest->sure_micros + NY_TXN_MS(REMEMBERED_MS)) break;
        TAILQ_REMOVE(&ledger->ended, oldest, link);
        ledger->ended_count--;
        oldest->is_forgotten = true;
        ledger->ids.forgotten_through = NY_MAX(ledger->ids.forgotten_through, oldest->id);
        if (oldest->has_row && !oldest->is_listed) ny_txn_write_some_time(ledger, oldest->id);
    }
    if (ledger->ended_count == count_before) return;
    size_t kept = 0;
    for (size_t i = 0; i < ledger->records.count; i++) {
        if (ledger->records.items[i]->is_forgotten) ny_txn_record_free(ledger->records.items[i]);
        else ledger->records.items[kept++] = ledger->records.items[i];
    }
    ledger->records.count = kept;
}

void ny_txn_ledger_unload(ny_txn_hub *hub) {
    ny_txn_ledger *ledger = hub->ledger;
    if (!ledger) return;
    for (size_t i = 0; i < ledger->records.count; i++) ny_txn_record_free(ledger->records.items[i]);
    for (size_t i = 0; i < ledger->waiters.count; i++) free(ledger->waiters.items[i]);
    free(ledger->records.items);
    free(ledger->waiters.items);
    free(ledger->unwritten.items);
    free(ledger);
    hub->ledger = NULL;
    hub->counts.open = hub->counts.active = 0;
}

static ny_code take_row(void *context, int kind, ny_slice key, ny_slice value, ny_status *status) {
    ny_txn_ledger *ledger = context;
    if (kind == NY_ROW_TRANSACTION_IDS && ny_txn_ids_row_decode(value, &ledger->ids)) return NY_OK;
    ny_txn_record *record = kind == NY_ROW_TRANSACTION ? ny_txn_row_decode(key, value) : NULL;
    if (record) NY_PUSH(ledger->records, record);
    if (record && record->id < ledger->ids.reserved_end) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "a row of kind %d is malformed, or of a later format", kind);
}

static ny_code read_rows(ny_txn_hub *hub, ny_slot *slot, ny_status *status) {
    ny_code code = ny_replica_can_read(slot->replica, status);
    if (code != NY_OK) return code;
    ny_tablet *tablet = ny_replica_tablet(slot->replica);
    ny_timestamp snapshot = ny_node_snapshot(hub->node);
    code = ny_catalog_scan_kind(tablet, snapshot, NY_ROW_TRANSACTION_IDS, take_row, hub->ledger, status);
    if (code != NY_OK || hub->ledger->ids.reserved_end == 1) return code;
    return ny_catalog_scan_kind(tablet, snapshot, NY_ROW_TRANSACTION, take_row, hub->ledger, status);
}

/* The line is put back in the order in which the last coordinator had it, since those at its head may hold fences. */
static void resume(ny_txn_hub *hub) {
    ny_txn_ledger *ledger = hub->ledger;
    ny_txn_record **records = ledger->records.items;
    size_t count = ledger->records.count;
    ledger->next_id = ledger->ids.reserved_end;
    if (count == 0) return;
    qsort((void *)records, count, sizeof(ny_txn_record *), order_by_ticket);
    for (size_t i = 0; i < count; i++) {
        ny_txn_record *record = records[i];
        record->is_stored = record->has_row = true;
        enlist(hub, record);
        ledger->last_ticket = record->ticket;
        ny_clock_observe(&hub->node->env.clock, record->timestamp);
        record->is_in_line = record->ticket != 0 && !ny_txn_has_ended(record->state);
        if (record->is_in_line) TAILQ_INSERT_TAIL(&ledger->line, record, line_link);
        if (record->state == NY_TXN_FINALIZE_IN_PROGRESS && NY_PLANTED("successor_forgets_decisions"))
            record->state = record->sure_state = NY_TXN_ABORT_IN_PROGRESS;
        if (ny_txn_has_ended(record->state)) ny_txn_retire(hub, record);
    }
    qsort((void *)records, count, sizeof(ny_txn_record *), order_by_id);
    for (size_t i = 0; ny_txn_is_embedded(hub) && i < count; i++)
        if (records[i]->state == NY_TXN_OPEN)
            ny_txn_start_abort(hub, records[i], NY_TXN_ABANDONED, "its server has stopped");
}

static ny_code load(ny_txn_hub *hub, ny_slot *slot, uint64_t term, ny_status *status) {
    ny_txn_ledger *ledger = hub->ledger = NY_NEW(ny_txn_ledger);
    *ledger = (ny_txn_ledger){.term = term, .now_micros = 1, .ids.reserved_end = 1, .write_micros = UINT64_MAX};
    TAILQ_INIT(&ledger->active);
    TAILQ_INIT(&ledger->ended);
    TAILQ_INIT(&ledger->line);
    ny_code code = read_rows(hub, slot, status);
    if (code == NY_OK && ny_replica_leading_term(slot->replica) == term) resume(hub);
    else ny_txn_ledger_unload(hub);
    hub->tick_micros = 0;
    if (code == NY_OK) return NY_OK;
    ny_status_prefix(status, "cannot load the catalog's transactions");
    ny_log(code == NY_SERVICE_UNAVAILABLE ? NY_LOG_DEBUG : NY_LOG_WARNING, "%s", status->message);
    hub->load_micros = hub->now_micros + NY_TXN_MS(RELOAD_MS);
    return code;
}

static bool has_caught_up(const ny_slot *slot, uint64_t term) {
    ny_replica_state state;
    ny_replica_get_state(slot->replica, &state);
    return state.term == term && (state.has_caught_up || ny_node_is_alone(slot->node));
}

void ny_txn_ledger_follow_term(ny_txn_hub *hub) {
    ny_slot *slot = NULL;
    ny_status why;
    bool has_catalog = ny_slot_try_acquire(hub->node, ny_catalog_id, &slot, &why) == NY_OK;
    uint64_t term = has_catalog ? ny_replica_leading_term(slot->replica) : 0;
    if (hub->ledger && hub->ledger->term != term) ny_txn_ledger_unload(hub);
    if (!has_catalog && ny_node_is_alone(hub->node)) {
        ny_status_set(&hub->ledger_failure, NY_IO_ERROR, "the catalog has failed: %.900s", why.message);
    } else if (!term || hub->now_micros >= hub->load_micros) {
        bool loads = term && !hub->ledger && !hub->write.is_running && has_caught_up(slot, term);
        if (!loads || load(hub, slot, term, &hub->ledger_failure) == NY_OK) hub->ledger_failure.code = NY_OK;
    }
    if (slot) ny_slot_release(slot);
}
