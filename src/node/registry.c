/* The replicas that the node holds, and how they are kept from being dropped while in use. */
#include "node/internal.h"
#include "replica/damage.h"
#include "replica/fence.h"

static size_t lower_bound(const ny_node *node, ny_id id) {
    size_t low = 0, high = node->slots.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(node->slots.items[middle]->id.text, id.text) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

ny_slot *ny_slot_find_locked(const ny_node *node, ny_id id) {
    size_t at = lower_bound(node, id);
    if (at == node->slots.count || strcmp(node->slots.items[at]->id.text, id.text) != 0) return NULL;
    return node->slots.items[at];
}

ny_slot *ny_slot_after_locked(const ny_node *node, ny_id id) {
    size_t at = lower_bound(node, id) + (ny_slot_find_locked(node, id) != NULL);
    return at < node->slots.count ? node->slots.items[at] : NULL;
}

ny_slot *ny_slot_add_locked(ny_node *node, ny_id id, ny_replica *replica, ny_root *data) {
    ny_status ignored;
    ny_slot *slot = NY_NEW(ny_slot);
    *slot = (ny_slot){.id = id, .node = node, .replica = replica, .self = ny_replica_self(replica)};
    slot->place = (ny_placement){ny_replica_shared_log(replica), data};
    ny_replica_set_data_root(replica, data);
    ny_slot_check_roots_locked(slot);
    if (ny_id_equal(&id, &ny_catalog_id)) slot->retention = ny_retention_of_catalog();
    if (ny_replica_health(replica, &ignored) == NY_OK) {
        ny_tablet_stats stats = ny_tablet_get_stats(ny_replica_tablet(replica));
        slot->seen_horizon = stats.horizon;
        slot->seen_forgotten_below = stats.forgotten_below;
    }
    ny_upkeep_list_locked(slot);
    size_t at = lower_bound(node, id);
    NY_PUSH(node->slots, slot);
    for (size_t i = node->slots.count - 1; i > at; i--) node->slots.items[i] = node->slots.items[i - 1];
    node->slots.items[at] = slot;
    return slot;
}

static void take_out(ny_slots *slots, size_t at) {
    slots->count--;
    for (size_t i = at; i < slots->count; i++) slots->items[i] = slots->items[i + 1];
}

ny_replica *ny_slot_remove(ny_slot *slot) {
    ny_node *node = slot->node;
    ny_replica *replica = slot->replica;
    ny_mutex_lock(&node->mutex);
    take_out(&node->slots, lower_bound(node, slot->id));
    for (size_t i = node->listed.count; slot->is_listed && i-- > 0;) {
        if (node->listed.items[i] != slot) continue;
        take_out(&node->listed, i);
        break;
    }
    ny_admission_wake_locked(node);
    ny_condition_wake_all(&node->changed);
    ny_mutex_unlock(&node->mutex);
    ny_slot_free(slot);
    return replica;
}

void ny_slot_free(ny_slot *slot) {
    ny_scan_tally_release(slot->scans);
    free(slot->failure);
    free(slot);
}

ny_code ny_slot_acquire(ny_node *node, ny_id id, ny_slot **out, ny_status *status) {
    ny_mutex_lock(&node->mutex);
    ny_slot *slot = NULL;
    while ((slot = ny_slot_find_locked(node, id)) && slot->is_fenced) ny_condition_wait(&node->changed, &node->mutex);
    ny_code code =
        slot ? ny_replica_health(slot->replica, status) : ny_fail(status, NY_ABORTED, "tablet %s was dropped", id.text);
    if (code == NY_OK) slot->user_count++;
    ny_mutex_unlock(&node->mutex);
    *out = code == NY_OK ? slot : NULL;
    /* To callers, "not found" means that there is no such table. */
    if (code == NY_NOT_FOUND) code = status->code = NY_CORRUPTION;
    return code;
}

ny_code ny_slot_try_acquire(ny_node *node, ny_id id, ny_slot **out, ny_status *status) {
    ny_mutex_lock(&node->mutex);
    ny_slot *slot = ny_slot_find_locked(node, id);
    ny_code code = NY_OK;
    if (!slot) code = ny_fail(status, NY_ABORTED, "tablet %s was dropped", id.text);
    else if (slot->is_fenced) code = ny_fail(status, NY_SERVICE_UNAVAILABLE, "tablet %s is being dropped", id.text);
    else if (ny_replica_health(slot->replica, status) != NY_OK) code = status->code = NY_ILLEGAL_STATE;
    else slot->user_count++;
    ny_mutex_unlock(&node->mutex);
    *out = code == NY_OK ? slot : NULL;
    return code;
}

void ny_slot_release_locked(ny_slot *slot) {
    if (--slot->user_count == 0 && slot->is_fenced) ny_condition_wake_all(&slot->node->changed);
}

void ny_slot_release(ny_slot *slot) {
    ny_node *node = slot->node;
    ny_mutex_lock(&node->mutex);
    ny_slot_release_locked(slot);
    ny_mutex_unlock(&node->mutex);
}

void ny_slots_fence(ny_node *node, const ny_ids *ids) {
    static const ny_status dropping = {.code = NY_ABORTED, .message = "the tablet is being dropped"};
    ny_mutex_lock(&node->mutex);
    for (size_t i = 0; i < ids->count; i++) {
        ny_slot *slot = ny_slot_find_locked(node, ids->items[i]);
        slot->is_fenced = true;
        ny_replica_cancel_job(slot->replica);
        ny_replica_end_waits(slot->replica, &dropping); /* No commit could lift a transaction's fence now. */
    }
    ny_condition_wake_all(&node->changed);
    for (size_t i = 0; i < ids->count; i++) {
        const ny_slot *slot = ny_slot_find_locked(node, ids->items[i]);
        while (slot->user_count > 0 || slot->running != NY_STEP_NONE) ny_condition_wait(&node->changed, &node->mutex);
    }
    ny_mutex_unlock(&node->mutex);
}

void ny_slots_unfence(ny_node *node, const ny_ids *ids) {
    ny_mutex_lock(&node->mutex);
    for (size_t i = 0; i < ids->count; i++) {
        ny_slot *slot = ny_slot_find_locked(node, ids->items[i]);
        slot->is_fenced = false;
        ny_replica_end_waits(slot->replica, NULL);
        ny_upkeep_list_locked(slot);
    }
    ny_upkeep_plan_locked(node);
    ny_admission_wake_locked(node);
    ny_condition_wake_all(&node->changed);
    ny_mutex_unlock(&node->mutex);
}

void ny_slots_drop(ny_node *node, const ny_ids *ids) {
    for (size_t i = 0; i < ids->count; i++) {
        ny_mutex_lock(&node->mutex);
        ny_slot *slot = ny_slot_find_locked(node, ids->items[i]);
        ny_mutex_unlock(&node->mutex);
        ny_slot_destroy(slot);
    }
    ny_mutex_lock(&node->mutex);
    if (ids->count > 0) ny_upkeep_retry_locked(node);
    ny_mutex_unlock(&node->mutex);
}

ny_code ny_node_use_replica(ny_node *node, const ny_id *tablet_id, ny_slot **out, ny_status *status) {
    return ny_slot_try_acquire(node, *tablet_id, out, status);
}

ny_replica *ny_slot_replica(const ny_slot *slot) {
    return slot->replica;
}

bool ny_slot_leads(const ny_slot *slot) {
    return ny_replica_leading_term(slot->replica) != 0;
}

ny_code ny_slot_check_definition(const ny_slot *slot, const ny_table *table, ny_status *status) {
    if (!slot->node->is_member || ny_replica_schema_version(slot->replica) <= table->schema->version) return NY_OK;
    return ny_fail(status, NY_SERVICE_UNAVAILABLE,
                   "tablet %s is ahead of this server's definition of its table; try again", slot->id.text);
}

static void free_proposal(ny_proposal *proposal) {
    free(proposal);
}

ny_code ny_slot_catch_up(ny_slot *slot, const ny_schema *schema, ny_status *status) {
    if (!ny_slot_leads(slot) || NY_PLANTED("tablets_miss_alters")) return NY_OK;
    if (ny_replica_schema_version(slot->replica) >= schema->version) return NY_OK;
    ny_proposal *proposal = NY_NEW(ny_proposal);
    *proposal = (ny_proposal){
        .kind = NY_ENTRY_SCHEMA, .schema_version = schema->version, .essential = true, .done = free_proposal};
    ny_schema_encode(schema, &proposal->body);
    ny_code code = ny_replica_propose(slot->replica, proposal, status);
    if (code == NY_OK) return NY_OK;
    ny_buffer_free(&proposal->body);
    free(proposal);
    /* Another thread was quicker, or another replica leads now. */
    return code == NY_ABORTED || (code == NY_ILLEGAL_STATE && !ny_slot_leads(slot)) ? NY_OK : code;
}
