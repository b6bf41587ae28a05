/* A follower takes whatever it is sent, and holds it in memory until its log has synced it. So the leader bounds what
 * each server has yet to acknowledge, over all the groups that they share. It also notes who falls behind. */
#include "replica/internal.h"

enum { WINDOW_BYTES_MIN = 256 << 10, PROBE_TICKS = 4, STUCK_TICKS = 20 };

static void set_unanswered(ny_link *link, uint64_t bytes) {
    /* A member that says it is full, and does not move, may be on a disk that hangs. The server's other members on that
     * disk say so too, and those on other disks need the room. */
    uint64_t shared_bytes = link->is_full && link->window.still_ticks >= PROBE_TICKS ? 0 : bytes;
    if (shared_bytes != link->window.shared_bytes)
        *ny_peer_unanswered_bytes(link->peer) += shared_bytes - link->window.shared_bytes;
    link->window.shared_bytes = shared_bytes;
    link->window.bytes = bytes;
}

void ny_link_clear_window(ny_link *link) {
    set_unanswered(link, 0);
}

void ny_link_note_sent(ny_link *link, uint64_t first_index, size_t count, size_t bytes) {
    if (link->window.bytes == 0) link->window.first_index = first_index;
    link->window.end_index = first_index + count;
    set_unanswered(link, link->window.bytes + bytes);
}

static bool takes_entries(const ny_link *link) {
    return link->peer && ny_peer_is_up(link->peer) && !link->wants_copy && !link->is_copying &&
           link->health != NY_MEMBER_ABSENT && link->health != NY_MEMBER_FAILED;
}

static uint64_t matched_index_locked(const ny_replica *replica, const ny_link *link) {
    ny_raft_progress progress;
    ny_raft_get_progress(replica->raft, link->raft_id, &progress);
    return progress.matched_index;
}

/* Takes the entries to be of one size. The error is gone whenever all are answered. */
void ny_link_slide_window_locked(const ny_replica *replica, ny_link *link) {
    ny_window *window = &link->window;
    if (window->bytes == 0) return;
    uint64_t first_index = NY_MAX(matched_index_locked(replica, link) + 1, window->first_index);
    if (!takes_entries(link) || first_index >= window->end_index) {
        ny_link_clear_window(link);
        return;
    }
    set_unanswered(link, window->bytes * (window->end_index - first_index) / (window->end_index - window->first_index));
    window->first_index = first_index;
}

/* A group may fill half of what the others leave. One that has nothing under way may go a little further. */
bool ny_link_has_window_locked(const ny_replica *replica, const ny_link *link) {
    uint64_t bytes_max = NY_MAX(replica->env->flush_bytes / 2, WINDOW_BYTES_MIN);
    uint64_t own = link->window.bytes, all = *ny_peer_unanswered_bytes(link->peer);
    return (own > 0 ? own + all < bytes_max : all < bytes_max / 2 * 3) || NY_PLANTED("leader_floods_follower");
}

void ny_replica_tick_windows_locked(ny_replica *replica) {
    uint64_t lag_entries = 0;
    for (uint32_t i = 0; i < replica->membership.count; i++) {
        ny_link *link = &replica->links[i];
        ny_window *window = &link->window;
        if (!takes_entries(link)) continue;
        uint64_t matched_index = matched_index_locked(replica, link);
        window->still_ticks = matched_index == window->ticked_index ? window->still_ticks + 1 : 0;
        window->ticked_index = matched_index;
        set_unanswered(link, window->bytes);
        /* Else a lost message, or answer, would keep the window shut. */
        if (window->bytes > 0 && window->still_ticks % PROBE_TICKS == PROBE_TICKS - 1)
            ny_link_probe_locked(replica, link);
        /* Slowing down is of no help to one that does not move. */
        if (replica->membership.members[i].is_voter && matched_index > 0 && window->still_ticks < STUCK_TICKS)
            lag_entries = NY_MAX(lag_entries, replica->settled_index - NY_MIN(replica->settled_index, matched_index));
    }
    atomic_store(&replica->lag_entries, lag_entries);
}

uint64_t ny_replica_lag_entries(const ny_replica *replica) {
    return atomic_load(&replica->lag_entries);
}
