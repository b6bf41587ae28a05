/* Obeys the masters. Each chore is harmless when it is late or repeated, and the leader learns how it went from the
 * replica's next report, so one that fails or is dropped is simply ordered again. */
#include "base/hash.h"
#include "cluster/internal.h"
#include "runtime/log.h"

enum { BACKLOG_MAX = 4 * NY_ORDER_CHORES_MAX, COMPLAINT_SECONDS = 5 };

static ny_code steer(ny_replica *replica, const ny_chore *chore, ny_status *status) {
    if (chore->kind == NY_CHORE_WAKE) {
        ny_replica_wake(replica);
        return NY_OK;
    }
    if (chore->kind == NY_CHORE_HAND_OVER) return ny_replica_hand_over(replica, &chore->new_leader, status);
    ny_replica_state state;
    ny_replica_get_state(replica, &state);
    if (state.membership.epoch != chore->membership.epoch)
        return ny_fail(status, NY_ABORTED, "an operator has forced another membership");
    return ny_replica_change_members(replica, chore->membership.index, chore->steps, chore->step_count, NULL, status);
}

static ny_code obey(ny_cluster *cluster, const ny_chore *chore, ny_status *status) {
    ny_node *node = cluster->node;
    switch (chore->kind) {
    case NY_CHORE_DEFINE: return ny_node_put_definition(node, chore->table, status);
    case NY_CHORE_CREATE:
        if (!ny_membership_find_server(&chore->membership, &cluster->self.id))
            return ny_fail(status, NY_INVALID_ARGUMENT, "this server is not among the founders");
        return ny_node_create_replica(node, &chore->id, chore->schema, &chore->membership, status);
    case NY_CHORE_DELETE: return ny_node_delete_replica(node, &chore->id, &chore->membership, status);
    case NY_CHORE_DROP: return ny_node_delete_replica(node, &chore->id, NULL, status);
    default: break;
    }
    /* These are refused whenever the group has moved on, which is no news. */
    ny_slot *slot = NULL;
    if (ny_node_use_replica(node, &chore->id, &slot, status) != NY_OK) return NY_OK;
    if (steer(ny_slot_replica(slot), chore, status) != NY_OK)
        ny_log(NY_LOG_DEBUG, "tablet %s does not follow an order: %s", chore->id.text, status->message);
    ny_slot_release(slot);
    return NY_OK;
}

/* False once the server is stopping. */
static bool finish(ny_cluster *cluster, const ny_chore *chore, const ny_status *failure) {
    uint64_t now = ny_os_monotonic_micros(cluster->os);
    ny_mutex_lock(&cluster->mutex);
    bool goes_on = !cluster->is_stopped, complains = goes_on && failure && now >= cluster->next_complaint_micros;
    if (complains) cluster->next_complaint_micros = now + NY_SECONDS(COMPLAINT_SECONDS);
    cluster->backlog--;
    ny_mutex_unlock(&cluster->mutex);
    if (!complains) return goes_on;
    const char *what = chore->kind == NY_CHORE_DEFINE   ? "store the definition of table"
                       : chore->kind == NY_CHORE_CREATE ? "create tablet"
                                                        : "delete tablet";
    ny_log(NY_LOG_WARNING, "cannot %s %s yet: %s", what, chore->id.text, failure->message);
    return true;
}

static void run_lane(void *context) {
    ny_chore_lane *lane = context;
    ny_cluster *cluster = lane->cluster;
    for (bool goes_on = true; goes_on;) {
        ny_mutex_lock(&cluster->mutex);
        ny_chores chores = lane->waiting;
        lane->waiting = (ny_chores){0};
        goes_on = lane->is_running = chores.count > 0 && !cluster->is_stopped;
        ny_mutex_unlock(&cluster->mutex);
        for (size_t i = 0; goes_on && i < chores.count; i++) {
            ny_status status;
            ny_code code = obey(cluster, &chores.items[i], &status);
            goes_on = finish(cluster, &chores.items[i], code == NY_OK ? NULL : &status);
        }
        ny_chores_free(&chores);
    }
    ny_cluster_kick(cluster);
}

/* Definitions and steering are quick and awaited, so they have a lane in which no creation or deletion is ahead. */
static size_t lane_of(const ny_chore *chore) {
    if (chore->kind != NY_CHORE_CREATE && chore->kind != NY_CHORE_DELETE && chore->kind != NY_CHORE_DROP) return 0;
    return 1 + ny_hash(ny_slice_of(chore->id.text)) % (NY_CHORE_LANES - 1);
}

void ny_chores_take(ny_cluster *cluster, ny_chores *chores) {
    ny_mutex_lock(&cluster->mutex);
    if (!cluster->is_stopped && cluster->backlog < BACKLOG_MAX) {
        for (size_t i = 0; i < chores->count; i++) {
            ny_chore_lane *lane = &cluster->lanes[lane_of(&chores->items[i])];
            NY_PUSH(lane->waiting, chores->items[i]);
            if (!lane->is_running) ny_pool_post(cluster->waiters, run_lane, lane);
            lane->is_running = true;
        }
        cluster->backlog += (uint32_t)chores->count;
        chores->count = 0;
    }
    ny_mutex_unlock(&cluster->mutex);
    ny_chores_free(chores);
}
