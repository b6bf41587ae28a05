/* Writing the records to the catalog. All that have changed go in one entry. */
#include "node/coordinator/internal.h"
#include "runtime/log.h"

enum { IDS_PER_RESERVATION = 1 << 20, LEISURE_MS = 1000, REST_MS = 200, ENTRY_BYTES_MAX = 1 << 20, ROW_BYTES = 128 };

void ny_txn_write_some_time(ny_txn_ledger *ledger, int64_t id) {
    NY_PUSH(ledger->unwritten, id);
    ledger->write_micros = NY_MIN(ledger->write_micros, ledger->now_micros + NY_TXN_MS(LEISURE_MS));
}

static void become_sure(const ny_txn_ledger *ledger, ny_txn_record *record, ny_txn_state state, uint64_t change_count) {
    if (change_count <= record->written_count) return;
    record->written_count = change_count;
    if (record->sure_state == state) return;
    record->sure_state = state;
    record->sure_micros = ledger->now_micros;
    record->is_ordering = false;
}

static void list(ny_txn_ledger *ledger, ny_txn_record *record) {
    if (!record->is_listed) NY_PUSH(ledger->unwritten, record->id);
    record->is_listed = true;
    ledger->write_micros = 0;
}

void ny_txn_note_change(ny_txn_hub *hub, ny_txn_record *record) {
    record->change_count++;
    if (record->is_stored) list(hub->ledger, record);
    bool is_decision = record->state == NY_TXN_FINALIZE_IN_PROGRESS;
    bool is_rash = is_decision && NY_PLANTED("apply_before_decision_is_stored");
    is_rash |= !is_decision && NY_PLANTED("join_before_it_is_stored");
    if (!record->is_stored || is_rash) become_sure(hub->ledger, record, record->state, record->change_count);
}

/* Oldest change first, and each record as it is now. */
static void gather(ny_txn_ledger *ledger, ny_txn_write *write, ny_catalog_edit *edit) {
    size_t count = 0;
    write->records.count = 0;
    for (size_t bytes = 0; count < ledger->unwritten.count && bytes < ENTRY_BYTES_MAX; count++) {
        int64_t id = ledger->unwritten.items[count];
        ny_txn_record *record = ny_txn_find(ledger, id);
        ny_edit_transaction(edit, id, record);
        NY_PUSH(write->records, (ny_txn_written){id, record ? record->change_count : 0, record ? record->state : 0});
        if (record) record->is_listed = false;
        bytes += ROW_BYTES + (record ? record->parts.count * NY_ID_BYTES + strlen(record->user) : 0);
    }
    ledger->unwritten.count -= count;
    if (ledger->unwritten.count > 0)
        memmove(ledger->unwritten.items, ledger->unwritten.items + count, ledger->unwritten.count * sizeof(int64_t));
    ledger->write_micros = ledger->unwritten.count > 0 ? 0 : UINT64_MAX;
    write->ids = ledger->ids;
    if (ledger->wants_ids) write->ids.reserved_end += IDS_PER_RESERVATION;
    if (ledger->wants_ids || write->ids.forgotten_through != ledger->written_forgotten_through)
        ny_edit_transaction_ids(edit, write->ids);
}

/* Nothing was logged. If that will not pass by itself, as on a full disk, whatever has no row yet can still abort. */
static void take_refusal(ny_txn_hub *hub, const ny_status *why) {
    ny_txn_ledger *ledger = hub->ledger;
    bool will_pass = why->code == NY_ILLEGAL_STATE || why->code == NY_SERVICE_UNAVAILABLE || why->code == NY_ABORTED;
    for (size_t i = 0; i < hub->write.records.count; i++) {
        int64_t id = hub->write.records.items[i].id;
        ny_txn_record *record = ny_txn_find(ledger, id);
        if (!record) {
            ny_txn_write_some_time(ledger, id);
        } else if (will_pass || record->has_row) {
            list(ledger, record);
        } else {
            record->is_stored = false;
            record->timestamp = 0;
            ny_txn_start_abort(hub, record, NY_TXN_FAILED, "the catalog cannot be written: %s", why->message);
        }
    }
    ledger->rest_micros = ledger->now_micros + NY_TXN_MS(REST_MS);
    if (!will_pass && ledger->wants_ids) ny_txn_refuse_begins(hub, why);
}

static void on_written(ny_proposal *proposal) {
    ny_txn_hub *hub = proposal->context;
    if (proposal->failure) hub->write.failure = *proposal->failure;
    ny_txn_report(hub, &hub->write.has_finished);
}

/* It may use the log's reserve: fences and staged rows stay until their outcome is written. */
static ny_code propose(ny_txn_hub *hub, ny_catalog_edit *edit, ny_status *status) {
    ny_txn_write *write = &hub->write;
    write->proposal = (ny_proposal){.kind = NY_ENTRY_WRITE,
                                    .essential = true,
                                    .required_term = hub->ledger->term,
                                    .done = on_written,
                                    .context = hub};
    write->failure.code = NY_OK;
    ny_code code = ny_edit_finish(edit, &write->proposal.body, status);
    if (code == NY_OK) code = ny_slot_try_acquire(hub->node, ny_catalog_id, &write->slot, status);
    if (code == NY_OK && (code = ny_replica_propose(write->slot->replica, &write->proposal, status)) != NY_OK)
        ny_slot_release(write->slot);
    if (code != NY_OK) ny_buffer_free(&write->proposal.body);
    return code;
}

void ny_txn_store_begin(ny_txn_hub *hub) {
    ny_txn_ledger *ledger = hub->ledger;
    ny_txn_write *write = &hub->write;
    if (!ledger || write->is_running || ledger->now_micros < ledger->rest_micros) return;
    if (!ledger->wants_ids && (ledger->now_micros < ledger->write_micros || ledger->unwritten.count == 0)) return;
    ny_catalog_edit edit = {0};
    ny_status status;
    gather(ledger, write, &edit);
    if (propose(hub, &edit, &status) != NY_OK) {
        ny_log(NY_LOG_DEBUG, "transactions wait for the catalog: %s", status.message);
        take_refusal(hub, &status);
        return;
    }
    write->is_running = true;
    for (size_t i = 0; i < write->records.count; i++) {
        ny_txn_record *record = ny_txn_find(ledger, write->records.items[i].id);
        if (record) record->has_row = true;
    }
}

/* After a failure the entry may take effect or not, so only what the catalog then says can be trusted. A ledger is
 * never loaded while a write runs, so one that is there made this write. */
void ny_txn_store_finish(ny_txn_hub *hub) {
    ny_txn_write *write = &hub->write;
    if (!atomic_exchange(&write->has_finished, false)) return;
    write->is_running = false;
    ny_buffer_free(&write->proposal.body);
    free(write->proposal.outcome.reply.errors.items);
    ny_mutex_lock(&hub->node->mutex);
    hub->node->does_upkeep = true;
    ny_slot_release_locked(write->slot);
    ny_mutex_unlock(&hub->node->mutex);
    if (write->failure.code != NY_OK) ny_txn_ledger_unload(hub);
    ny_txn_ledger *ledger = hub->ledger;
    if (!ledger) return;
    if (write->ids.reserved_end > ledger->ids.reserved_end) ledger->wants_ids = false;
    ledger->ids.reserved_end = write->ids.reserved_end;
    ledger->written_forgotten_through = write->ids.forgotten_through;
    for (size_t i = 0; i < write->records.count; i++) {
        ny_txn_written written = write->records.items[i];
        ny_txn_record *record = ny_txn_find(ledger, written.id);
        if (!record) continue;
        become_sure(ledger, record, written.state, written.change_count);
        ny_txn_advance(hub, record);
    }
}
