/* A write's way from admission to its outcome, and the calls that wait for one. */
#include "node/write.h"

#include <inttypes.h>

#include "node/internal.h"
#include "tablet/transactions.h"

void ny_write_refuse(ny_node_write *write, const ny_status *why) {
    ny_event *started = write->started;
    ny_write_count_wait(write, true);
    write->failure = ny_memdup(why, sizeof *why);
    write->is_refused = true;
    write->done(write);
    if (started) ny_event_set(started);
}

/* To writers, NY_ABORTED would mean that the same batch may succeed under the table's new definition. */
static void explain_verdict(ny_node_write *write) {
    write->failure = NY_NEW(ny_status);
    if (ny_staging_explain(write->proposal.outcome.verdict, write->transaction.id, write->failure) == NY_ABORTED)
        write->failure->code = NY_INVALID_ARGUMENT;
}

static void on_applied(ny_proposal *proposal) {
    ny_node_write *write = proposal->context;
    /* The failure is the replica's, which may be dropped before the writer looks. */
    if (proposal->failure) write->failure = ny_memdup(proposal->failure, sizeof(ny_status));
    else if (proposal->outcome.verdict != NY_VERDICT_OK) explain_verdict(write);
    ny_status ignored;
    write->tablet_has_failed = proposal->failure && ny_replica_health(write->slot->replica, &ignored) != NY_OK;
    ny_admission_leave(write);
    write->done(write);
}

/* How long it takes until the timestamp is past even on a clock that is as slow as this one may be fast. */
static uint64_t micros_until_past(const ny_node_write *write, ny_timestamp timestamp) {
    int64_t past_micros = ny_timestamp_micros(timestamp) + 1 + 2 * (int64_t)write->clock_error_micros;
    int64_t wall_micros = ny_os_wall_micros(write->node->os);
    return past_micros > wall_micros ? (uint64_t)(past_micros - wall_micros) : 0;
}

/* The cap keeps a wall clock that has just gone back from stopping the tablet. */
static bool hold_for_clocks(ny_proposal *proposal) {
    ny_node_write *write = proposal->context;
    uint64_t wait_micros = micros_until_past(write, proposal->timestamp);
    if (wait_micros == 0) return false;
    write->resume_micros = ny_os_monotonic_micros(write->node->os) +
                           NY_MIN(wait_micros, NY_FUTURE_MICROS_MAX + 2 * write->clock_error_micros);
    ny_admission_hold(write);
    return true;
}

static ny_code check_slot(const ny_node_write *write, ny_status *status) {
    if (!write->slot)
        return ny_fail(status, NY_ABORTED, "tablet %s was dropped", write->table->tablet_ids[write->tablet].text);
    ny_code code = ny_replica_health(write->slot->replica, status);
    /* To callers, "not found" means that there is no such table. */
    return code == NY_NOT_FOUND ? status->code = NY_CORRUPTION : code;
}

/* After a refusal the body is as it was. */
static ny_code propose(ny_node_write *write, ny_status *status) {
    bool is_staged = write->proposal.kind == NY_ENTRY_STAGE;
    if (is_staged && write->transaction.id < 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a transaction's id is positive");
    if (is_staged) ny_entry_encode_staging(write->transaction, &write->proposal.body);
    ny_code code = ny_replica_propose(write->slot->replica, &write->proposal, status);
    if (code != NY_OK && is_staged) write->proposal.body.size -= NY_ENTRY_STAGING_BYTES;
    return code;
}

void ny_write_propose(ny_node_write *write) {
    ny_status status, ignored;
    ny_event *started = write->started; /* Once it is proposed, the write may end at any moment. */
    ny_write_count_wait(write, false);
    ny_code code = check_slot(write, &status);
    if (code == NY_OK) code = ny_slot_catch_up(write->slot, write->table->schema, &status);
    bool has_met_fence = code == NY_SERVICE_UNAVAILABLE;
    if (code == NY_OK) code = propose(write, &status);
    if (code == NY_OK) {
        if (started) ny_event_set(started);
        return;
    }
    write->tablet_has_failed = write->slot && ny_replica_health(write->slot->replica, &ignored) != NY_OK;
    has_met_fence |= write->proposal.outcome.verdict == NY_VERDICT_BUSY;
    write->proposal.outcome.verdict = NY_VERDICT_OK;
    ny_admission_leave(write);
    if (has_met_fence) ny_admission_enter(write); /* It rose after admission had looked. */
    else ny_write_refuse(write, &status);
}

static void address(ny_node_write *write, ny_node *node, const ny_table *table, uint32_t tablet) {
    write->node = node;
    write->table = table;
    write->tablet = tablet;
    write->proposal.kind = write->transaction.id ? NY_ENTRY_STAGE : NY_ENTRY_WRITE;
    write->proposal.schema_version = table->schema->version;
    write->proposal.hold = write->waits_for_clocks ? hold_for_clocks : NULL;
    write->proposal.done = on_applied;
    write->proposal.context = write;
}

static ny_code check_leads(const ny_slot *slot, ny_status *status) {
    if (ny_slot_leads(slot)) return NY_OK;
    ny_replica_wake(slot->replica); /* The client may have found the leader gone. */
    return ny_fail(status, NY_ILLEGAL_STATE, "replica %s is not leader of this config: tablet %s%s",
                   slot->node->server_id.text, slot->id.text,
                   ny_wal_lacks_room(slot->place.log->wal) ? ", and the disk is full there" : "");
}

bool ny_node_write_has_room(ny_node *node, ny_slice tablet_id, size_t body_bytes) {
    ny_id id;
    if (!ny_id_parse(tablet_id, &id)) return true;
    ny_mutex_lock(&node->mutex);
    const ny_slot *slot = ny_slot_find_locked(node, id);
    bool has_room = !slot || ny_replica_has_room(slot->replica, body_bytes);
    ny_mutex_unlock(&node->mutex);
    return has_room;
}

bool ny_node_write_join(ny_node *node, const ny_table *table, uint32_t tablet, ny_node_write *write) {
    if (!write->proposal.request && !node->is_member) return false;
    address(write, node, table, tablet);
    ny_status status;
    ny_slot *slot = NULL;
    if (ny_slot_try_acquire(node, table->tablet_ids[tablet], &slot, &status) != NY_OK) return false;
    ny_code code = check_leads(slot, &status);
    write->slot = slot;
    if (code == NY_OK && write->proposal.request && ny_replica_join(slot->replica, &write->proposal)) return true;
    write->slot = NULL;
    if (code == NY_OK) code = ny_slot_check_definition(slot, table, &status);
    ny_slot_release(slot);
    if (code != NY_OK) ny_write_refuse(write, &status);
    return code != NY_OK;
}

void ny_node_write_submit(ny_node *node, const ny_table *table, uint32_t tablet, ny_node_write *write) {
    address(write, node, table, tablet);
    /* Later writes to the tablet wait behind one that is held, so a long wait is better spent by the client. */
    uint64_t wait_micros = write->waits_for_clocks ? micros_until_past(write, atomic_load(&node->env.clock.latest)) : 0;
    if (wait_micros > 0 && ny_os_monotonic_micros(node->os) + wait_micros > write->give_up_micros) {
        ny_status status;
        ny_status_set(&status, NY_SERVICE_UNAVAILABLE, "COMMIT_WAIT would wait %" PRIu64 " ms for the clock; try again",
                      wait_micros / 1000);
        ny_write_refuse(write, &status);
        return;
    }
    ny_admission_enter(write);
}

void ny_node_write_clear(ny_node_write *write) {
    ny_buffer_free(&write->proposal.body);
    free(write->proposal.outcome.reply.errors.items);
    free(write->failure);
}

static void wake_waiter(ny_node_write *write) {
    atomic_store(&write->is_finished, true);
    ny_event_set(&write->finished);
}

ny_code ny_node_write_start(ny_node *node, const ny_table *table, uint32_t tablet, ny_node_write *write,
                            ny_status *status) {
    ny_event started;
    ny_event_init(&started, node->os);
    ny_event_init(&write->finished, node->os);
    write->started = &started;
    write->done = wake_waiter;
    ny_node_write_submit(node, table, tablet, write);
    ny_event_wait(&started);
    write->started = NULL;
    return write->is_refused ? ny_node_write_wait(write, status) : NY_OK;
}

bool ny_node_write_is_finished(ny_node_write *write) {
    return atomic_load(&write->is_finished);
}

ny_code ny_node_write_wait(ny_node_write *write, ny_status *status) {
    ny_event_wait(&write->finished);
    if (!write->failure) return NY_OK;
    *status = *write->failure;
    free(write->failure);
    return status->code;
}

static void set_event(ny_proposal *proposal) {
    ny_event_set(proposal->context);
}

ny_code ny_node_log_in_catalog(ny_node *node, ny_proposal *proposal, bool *in_doubt, ny_status *status) {
    ny_event finished;
    ny_event_init(&finished, node->os);
    proposal->done = set_event;
    proposal->context = &finished;
    ny_code code = ny_replica_propose(node->catalog_slot->replica, proposal, status);
    if (code != NY_OK) ny_event_set(&finished);
    ny_event_wait(&finished);
    proposal->context = NULL;
    *in_doubt = proposal->failure != NULL;
    if (proposal->failure) {
        *status = *proposal->failure;
        code = status->code;
    }
    ny_buffer_free(&proposal->body);
    free(proposal->outcome.reply.errors.items);
    return code;
}
