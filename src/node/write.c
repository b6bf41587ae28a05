/* Admission: the one place where load is held back or refused, before the log. */
#include "node/internal.h"

typedef enum { GO, WAIT_FOR_APPLY, WAIT_FOR_FLUSH, REFUSE } verdict;

/* Memory that open scans pin cannot be waited for, as the writer itself may hold those scans. */
static verdict judge_full_memtables(const ny_node *node, ny_status *status) {
    size_t flushable_bytes = 0, stuck_bytes = 0;
    for (size_t i = 0; i < node->slots.count; i++) {
        const ny_slot *slot = node->slots.items[i];
        ny_status ignored;
        if (ny_replica_health(slot->replica, &ignored) != NY_OK) continue;
        ny_tablet_stats stats = ny_tablet_get_stats(ny_replica_tablet(slot->replica));
        if (stats.applied.index == stats.flushed.index) continue;
        if (ny_slot_cannot_flush_locked(slot)) {
            stuck_bytes += stats.memory_bytes;
            *status = *slot->failure;
        } else {
            flushable_bytes += stats.memory_bytes;
        }
    }
    if (flushable_bytes > node->plan.memtable_bytes / 4) return WAIT_FOR_FLUSH;
    if (stuck_bytes <= node->plan.memtable_bytes / 4) return GO;
    ny_status_prefix(status, "memory is full and cannot be flushed");
    return REFUSE;
}

/* A batch larger than a budget is admitted alone. */
static verdict judge(const ny_node *node, size_t bytes, ny_status *status) {
    size_t in_flight = node->in_flight_bytes;
    if (in_flight > 0 && in_flight + bytes > node->plan.in_flight_bytes) return WAIT_FOR_APPLY;
    if (atomic_load(&node->memtables.used_bytes) + in_flight + bytes <= node->plan.memtable_bytes) return GO;
    return in_flight > 0 ? WAIT_FOR_APPLY : judge_full_memtables(node, status);
}

static ny_code admit(ny_node *node, size_t bytes, ny_status *status) {
    ny_mutex_lock(&node->mutex);
    uint64_t ticket = node->next_ticket++;
    while (node->serving_ticket != ticket) ny_condition_wait(&node->changed, &node->mutex);
    node->does_upkeep = true;
    verdict outcome = GO;
    while ((outcome = judge(node, bytes, status)) != GO && outcome != REFUSE) {
        node->is_short_of_memory = outcome == WAIT_FOR_FLUSH;
        if (node->is_short_of_memory) ny_upkeep_plan_locked(node);
        ny_condition_wait(&node->changed, &node->mutex);
    }
    node->is_short_of_memory = false;
    if (outcome == GO) node->in_flight_bytes += bytes;
    if (++node->serving_ticket != node->next_ticket) ny_condition_wake_all(&node->changed);
    ny_mutex_unlock(&node->mutex);
    return outcome == GO ? NY_OK : status->code;
}

static void end_admission(ny_node *node, const ny_node_write *write) {
    ny_mutex_lock(&node->mutex);
    node->in_flight_bytes -= write->admitted_bytes;
    if (write->slot) ny_slot_release_locked(write->slot);
    node->bytes_until_plan -= NY_MIN(node->bytes_until_plan, write->admitted_bytes);
    if (node->bytes_until_plan == 0) ny_upkeep_plan_locked(node);
    if (node->serving_ticket != node->next_ticket) ny_condition_wake_all(&node->changed);
    ny_mutex_unlock(&node->mutex);
}

static void on_applied(ny_proposal *proposal) {
    ny_node_write *write = proposal->context;
    /* The failure is the replica's, which may be dropped before the writer looks. */
    if (proposal->failure) write->failure = ny_memdup(proposal->failure, sizeof(ny_status));
    end_admission(write->slot->node, write);
    atomic_store(&write->is_finished, true);
    ny_event_set(&write->finished);
}

ny_code ny_node_write_start(ny_node *node, const ny_table *table, uint32_t tablet, ny_node_write *write,
                            ny_status *status) {
    write->admitted_bytes = NY_MAX(write->proposal.body.size, write->applied_bytes) + sizeof *write;
    ny_code code = admit(node, write->admitted_bytes, status);
    if (code != NY_OK) return code;
    code = ny_slot_acquire(node, table->tablet_ids[tablet], &write->slot, status);
    if (code == NY_OK) code = ny_slot_catch_up(write->slot, table->schema, status);
    if (code == NY_OK) {
        write->proposal.kind = NY_ENTRY_WRITE;
        write->proposal.schema_version = table->schema->version;
        write->proposal.done = on_applied;
        write->proposal.context = write;
        ny_event_init(&write->finished, node->os);
        code = ny_replica_propose(write->slot->replica, &write->proposal, status);
        if (code == NY_OK) return NY_OK;
        ny_event_set(&write->finished);
        ny_event_wait(&write->finished);
    }
    end_admission(node, write);
    return code;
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
    free(proposal->errors.items);
    return code;
}
