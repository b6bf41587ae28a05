/* A wait looks at its replicas and joins the list under one lock, after raising the count; a replica notes its write
 * before it reads the count. So one of the two always sees the other. */
#include "node/internal.h"

static void finish_all(ny_change_wait_list *ended) {
    for (ny_change_wait *wait = TAILQ_FIRST(ended), *next; wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        wait->done(wait);
    }
}

static void end_locked(ny_change_waits *waits, ny_change_wait *wait, ny_change_wait_list *ended) {
    TAILQ_REMOVE(&waits->list, wait, link);
    TAILQ_INSERT_TAIL(ended, wait, link);
    waits->count--;
}

static void give_up(void *context) {
    ny_node *node = context;
    ny_change_waits *waits = &node->change_waits;
    ny_change_wait_list ended = TAILQ_HEAD_INITIALIZER(ended);
    uint64_t now = ny_os_monotonic_micros(node->os);
    ny_mutex_lock(&node->mutex);
    ny_change_wait *oldest = NULL;
    while ((oldest = TAILQ_FIRST(&waits->list)) && oldest->give_up_micros <= now) end_locked(waits, oldest, &ended);
    waits->is_ticking = oldest != NULL;
    if (oldest) ny_timer_start(waits->timer, (oldest->give_up_micros - now) / 1000 + 1);
    ny_mutex_unlock(&node->mutex);
    finish_all(&ended);
}

void ny_change_waits_start(ny_node *node) {
    TAILQ_INIT(&node->change_waits.list);
    node->change_waits.timer = ny_timer_create(node->timer_loop, give_up, node);
}

void ny_change_waits_wake(void *context, ny_replica *replica) {
    ny_node *node = context;
    ny_change_waits *waits = &node->change_waits;
    if (waits->count == 0) return;
    ny_id id = ny_replica_tablet_id(replica);
    ny_timestamp written = ny_replica_last_change(replica);
    ny_change_wait_list ended = TAILQ_HEAD_INITIALIZER(ended);
    ny_mutex_lock(&node->mutex);
    for (ny_change_wait *wait = TAILQ_FIRST(&waits->list), *next; wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        if (written < wait->since || !bsearch(&id, wait->tablet_ids, wait->tablet_count, sizeof id, ny_id_order))
            continue;
        wait->end = written + 1;
        end_locked(waits, wait, &ended);
    }
    ny_mutex_unlock(&node->mutex);
    finish_all(&ended);
}

/* An idle follower must move on now and then: history expires by age even where nothing is written, its lag is watched,
 * and this replica may be cut off from the writes. Others' holds do not count, since they can go at any time. */
static bool has_idled_enough_locked(const ny_slot *slot, ny_timestamp since, ny_timestamp now) {
    int64_t idle_micros = ny_timestamp_micros(now) - ny_timestamp_micros(since);
    return idle_micros > NY_MIN(ny_history_age_micros_locked(slot) / 2, (int64_t)NY_CHANGE_IDLE_MS_MAX * 1000);
}

static ny_code look_locked(ny_node *node, ny_change_wait *wait, ny_status *status) {
    ny_timestamp now = ny_node_now(node);
    for (size_t i = 0; i < wait->tablet_count; i++) {
        const ny_slot *slot = ny_slot_find_locked(node, wait->tablet_ids[i]);
        if (!slot || slot->is_fenced || ny_replica_health(slot->replica, status) != NY_OK)
            return ny_fail(status, NY_NOT_FOUND, "tablet %s is not running here", wait->tablet_ids[i].text);
        ny_timestamp written = ny_replica_last_change(slot->replica);
        if (written >= wait->since) wait->end = NY_MAX(wait->end, written + 1);
        if (i == 0 && has_idled_enough_locked(slot, wait->since, now)) wait->end = NY_MAX(wait->end, now);
    }
    return NY_OK;
}

ny_code ny_node_await_change(ny_node *node, ny_change_wait *wait, ny_status *status) {
    ny_change_waits *waits = &node->change_waits;
    wait->end = 0;
    ny_mutex_lock(&node->mutex);
    ny_code code = ++waits->count <= NY_CHANGE_WAITS_MAX
                       ? look_locked(node, wait, status)
                       : ny_fail(status, NY_SERVICE_UNAVAILABLE, "%d followers of feeds are waiting here already",
                                 NY_CHANGE_WAITS_MAX);
    bool must_wait = code == NY_OK && wait->end == 0;
    if (must_wait) {
        wait->give_up_micros = ny_os_monotonic_micros(node->os) + (uint64_t)NY_CHANGE_WAIT_MS * 1000;
        TAILQ_INSERT_TAIL(&waits->list, wait, link);
        if (!waits->is_ticking) ny_timer_start(waits->timer, NY_CHANGE_WAIT_MS);
        waits->is_ticking = true;
    } else {
        waits->count--;
    }
    ny_mutex_unlock(&node->mutex);
    if (code == NY_OK && !must_wait) wait->done(wait);
    return code;
}
