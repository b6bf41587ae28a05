/* A root that fails takes all its replicas with it, the idle ones too, so that they are replaced at once. */
#include "node/internal.h"

ny_code ny_placement_health(const ny_placement *place, ny_status *status) {
    ny_code code = place->log ? ny_root_health(place->log->root, status) : NY_OK;
    return code == NY_OK && place->data ? ny_root_health(place->data, status) : code;
}

static bool is_doomed(const ny_slot *slot) {
    ny_status status;
    return ny_placement_health(&slot->place, &status) != NY_OK && ny_replica_health(slot->replica, &status) == NY_OK;
}

static void fail_doomed(void *context) {
    ny_node *node = context;
    ny_slots doomed = {0};
    ny_mutex_lock(&node->mutex);
    node->roots.has_stragglers = false;
    for (size_t i = 0; i < node->slots.count; i++) {
        ny_slot *slot = node->slots.items[i];
        if (!is_doomed(slot) || NY_PLANTED("idle_replicas_outlive_their_root")) continue;
        node->roots.has_stragglers |= slot->is_fenced;
        if (slot->is_fenced) continue;
        slot->user_count++;
        NY_PUSH(doomed, slot);
    }
    ny_mutex_unlock(&node->mutex);
    for (size_t i = 0; i < doomed.count; i++) {
        ny_slot *slot = doomed.items[i];
        ny_status why;
        if (ny_placement_health(&slot->place, &why) != NY_OK) (void)ny_replica_fail(slot->replica, &why);
        ny_replica_cancel_job(slot->replica);
        ny_slot_release(slot);
    }
    free(doomed.items);
    ny_mutex_lock(&node->mutex);
    ny_admission_wake_locked(node);
    ny_condition_wake_all(&node->changed);
    ny_mutex_unlock(&node->mutex);
}

static void on_failure(void *context) {
    ny_node *node = context;
    ny_pool_post(node->roots.failer, fail_doomed, node);
}

void ny_roots_start(ny_node *node) {
    ny_roots_state *state = &node->roots;
    state->logged_bytes = NY_NEW_ARRAY(uint64_t, node->env.log_count);
    state->busy_bytes = NY_NEW_ARRAY(uint64_t, node->env.log_count);
    state->failer = ny_pool_create(node->os, "failer", 1);
    state->stall_ms = NY_STALL_MS_DEFAULT;
    ny_root_watch_start(node);
    ny_disk_watch(node->disk, on_failure, node);
    for (size_t i = 0; i < ny_disk_root_count(node->disk); i++)
        if (ny_root_get_state(ny_disk_root(node->disk, i)) == NY_ROOT_FAILED) on_failure(node);
}

void ny_roots_finish(ny_node *node) {
    ny_roots_state *state = &node->roots;
    if (!state->failer) return;
    ny_disk_watch(node->disk, NULL, NULL);
    ny_mutex_lock(&node->mutex);
    ny_pool *failer = state->failer;
    state->failer = NULL;
    ny_mutex_unlock(&node->mutex);
    ny_pool_free(state->probers);
    ny_pool_free(failer);
    free(state->watches);
    free(state->promised.items);
    free(state->logged_bytes);
    free(state->busy_bytes);
}

void ny_slot_check_roots_locked(ny_slot *slot) {
    if (slot->node->roots.failer && is_doomed(slot)) on_failure(slot->node);
}

void ny_roots_tick_locked(ny_node *node, uint64_t tick_ms) {
    if (!node->roots.failer) return;
    if (node->roots.has_stragglers) on_failure(node);
    ny_placement_tick_locked(node);
    ny_root_watch_tick_locked(node, tick_ms);
}
