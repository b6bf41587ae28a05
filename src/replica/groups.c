/* A node's replicas as its peers and its clock see them. A pin keeps a replica from being closed. */
#include "replica/internal.h"

enum {
    ELECTION_TICKS_MIN = 6,
    SWEEP_MS = 1000,
    SWEEPS_PER_ROUND = 120, /* Every quiet group is roused this often, in case its leader's resignation was lost. */
    REPLICAS_PER_FLUSH = 256,
};

typedef NY_ARRAY(ny_replica *) replica_list;

static size_t lower_bound(const ny_groups *groups, const ny_id *tablet_id) {
    size_t low = 0, high = groups->replicas.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ny_id_order(&groups->replicas.items[middle]->tablet_id, tablet_id) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

ny_replica *ny_groups_pin(ny_groups *groups, const ny_id *tablet_id) {
    ny_mutex_lock(&groups->mutex);
    size_t at = lower_bound(groups, tablet_id);
    ny_replica *replica = at < groups->replicas.count ? groups->replicas.items[at] : NULL;
    if (replica && ny_id_equal(&replica->tablet_id, tablet_id)) replica->pin_count++;
    else replica = NULL;
    ny_mutex_unlock(&groups->mutex);
    return replica;
}

void ny_groups_unpin(ny_groups *groups, ny_replica *replica) {
    ny_mutex_lock(&groups->mutex);
    if (--replica->pin_count == 0) ny_condition_wake_all(&groups->unpinned);
    ny_mutex_unlock(&groups->mutex);
}

static replica_list pin_locked(ny_replica *const *replicas, size_t count) {
    for (size_t i = 0; i < count; i++) replicas[i]->pin_count++;
    return (replica_list){ny_memdup((const void *)replicas, count * sizeof(ny_replica *)), count, count};
}

static replica_list pin_all(ny_groups *groups) {
    ny_mutex_lock(&groups->mutex);
    replica_list all = pin_locked(groups->replicas.items, groups->replicas.count);
    ny_mutex_unlock(&groups->mutex);
    return all;
}

static void unpin_all(ny_groups *groups, replica_list *pinned) {
    ny_mutex_lock(&groups->mutex);
    for (size_t i = 0; i < pinned->count; i++) pinned->items[i]->pin_count--;
    ny_condition_wake_all(&groups->unpinned);
    ny_mutex_unlock(&groups->mutex);
    free((void *)pinned->items);
}

void ny_groups_list_awake(ny_groups *groups, ny_replica *replica) {
    ny_mutex_lock(&groups->mutex);
    NY_PUSH(groups->awake, replica);
    if (!groups->is_ticking) ny_timer_start(groups->tick_timer, NY_TICK_MS);
    groups->is_ticking = true;
    if (!groups->is_sweeping) ny_timer_start(groups->sweep_timer, SWEEP_MS);
    groups->is_sweeping = true;
    ny_mutex_unlock(&groups->mutex);
}

/* Time is counted in ticks that have happened, so a process that was stopped or starved blames nobody else. */
static void on_tick(void *context) {
    ny_groups *groups = context;
    ny_mutex_lock(&groups->mutex);
    replica_list awake = pin_locked(groups->awake.items, groups->awake.count);
    groups->awake.count = 0;
    groups->is_ticking = false;
    ny_mutex_unlock(&groups->mutex);
    for (size_t i = 0; i < awake.count; i++) {
        ny_replica_tick(awake.items[i]);
        if ((i + 1) % REPLICAS_PER_FLUSH == 0) ny_peers_flush(groups->peers);
    }
    unpin_all(groups, &awake);
    ny_peers_flush(groups->peers);
}

static void on_sweep(void *context) {
    ny_groups *groups = context;
    ny_mutex_lock(&groups->mutex);
    size_t count = groups->replicas.count, turn = groups->sweep_at++ % SWEEPS_PER_ROUND;
    size_t first = count * turn / SWEEPS_PER_ROUND, end = count * (turn + 1) / SWEEPS_PER_ROUND;
    replica_list due = first < end ? pin_locked(groups->replicas.items + first, end - first) : (replica_list){0};
    ny_timer_start(groups->sweep_timer, SWEEP_MS);
    ny_mutex_unlock(&groups->mutex);
    for (size_t i = 0; i < due.count; i++)
        if (ny_replica_leading_term(due.items[i]) == 0) ny_replica_wake(due.items[i]);
    unpin_all(groups, &due);
}

/* Raft finds out by itself what was lost, with its next heartbeat. */
static void on_peer_event(void *context, ny_peer *peer, ny_peer_event event) {
    if (event == NY_PEER_LOSS) return;
    replica_list all = pin_all(context);
    for (size_t i = 0; i < all.count; i++) ny_replica_note_peer(all.items[i], peer, event);
    unpin_all(context, &all);
}

ny_groups *ny_groups_create(ny_replica_env *env, const ny_groups_options *options) {
    ny_groups *groups = env->groups = NY_NEW(ny_groups);
    groups->env = env;
    groups->peers = options->peers;
    groups->election_ticks =
        (uint32_t)NY_MAX(NY_MIN(options->election_ms / NY_TICK_MS, UINT16_MAX), ELECTION_TICKS_MIN);
    groups->tick_timer = ny_timer_create(options->timer_loop, on_tick, groups);
    groups->sweep_timer = ny_timer_create(options->timer_loop, on_sweep, groups);
    ny_mutex_init(&groups->mutex);
    ny_condition_init(&groups->unpinned, env->tablet.os);
    ny_peers_listen(options->peers, NY_CHANNEL_RAFT,
                    &(ny_peer_listener){.receive = ny_groups_receive, .on_event = on_peer_event, .context = groups});
    return groups;
}

void ny_groups_start(ny_groups *groups) {
    groups->is_started = true;
}

void ny_groups_free(ny_groups *groups) {
    if (!groups) return;
    NY_ASSERT(groups->replicas.count == 0);
    free((void *)groups->replicas.items);
    free((void *)groups->awake.items);
    ny_condition_destroy(&groups->unpinned);
    ny_mutex_destroy(&groups->mutex);
    free(groups);
}

void ny_groups_add(ny_groups *groups, ny_replica *replica) {
    ny_mutex_lock(&groups->mutex);
    size_t at = lower_bound(groups, &replica->tablet_id);
    NY_PUSH(groups->replicas, replica);
    ny_replica **items = groups->replicas.items;
    memmove((void *)(items + at + 1), (void *)(items + at), (groups->replicas.count - 1 - at) * sizeof(ny_replica *));
    items[at] = replica;
    ny_mutex_unlock(&groups->mutex);
}

/* The replica has stopped, so it does not list itself again. */
void ny_groups_remove(ny_groups *groups, ny_replica *replica) {
    ny_mutex_lock(&groups->mutex);
    ny_replica **items = groups->replicas.items;
    size_t at = lower_bound(groups, &replica->tablet_id);
    while (at < groups->replicas.count && items[at] != replica) at++;
    if (at < groups->replicas.count)
        memmove((void *)(items + at), (void *)(items + at + 1), (--groups->replicas.count - at) * sizeof(ny_replica *));
    for (size_t i = 0; i < groups->awake.count; i++)
        if (groups->awake.items[i] == replica) groups->awake.items[i] = groups->awake.items[--groups->awake.count];
    while (replica->pin_count > 0) ny_condition_wait(&groups->unpinned, &groups->mutex);
    ny_mutex_unlock(&groups->mutex);
}

void ny_groups_quiesce(ny_groups *groups, bool is_on) {
    groups->is_quiescing = is_on;
    /* Followers too, since their leaders choose successors by what they last heard. */
    replica_list all = pin_all(groups);
    for (size_t i = 0; i < all.count; i++) ny_replica_wake(all.items[i]);
    unpin_all(groups, &all);
}

size_t ny_groups_leader_count(ny_groups *groups) {
    size_t count = 0;
    replica_list all = pin_all(groups);
    for (size_t i = 0; i < all.count; i++) {
        ny_replica *replica = all.items[i];
        ny_mutex_lock(&replica->mutex);
        count += ny_replica_is_active_locked(replica) && (ny_replica_leads_locked(replica) || replica->is_sole_voter);
        ny_mutex_unlock(&replica->mutex);
    }
    unpin_all(groups, &all);
    return count;
}
