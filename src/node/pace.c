/* How fast a tablet may be written, short of the hard limits on memory. Those would stop every writer at once, and let
 * so much into a slow log that deadlines pass there, where nothing can be refused any more.
 *
 * What is running out is spread over time: the rate is the room that is left, divided by the time that it has to last.
 * So writers slow down as the room shrinks, and settle at the speed of whatever makes room. */
#include "node/internal.h"

enum {
    RECENT_MICROS = 250 * 1000, /* A tablet may have in flight as much as it has finished in this time... */
    FLOOR_BYTES = 256 << 10,    /* ...or this much, or two writes. */
    LIGHT_BYTES = 128 << 10,    /* One with less, recent and in flight together, is not what causes a shortage. */
    BACKLOG_MICROS_MAX = 500 * 1000,
    BURST_MICROS = 20 * 1000, /* Waiting writes are looked at only so often. */
    CYCLE_MICROS_MIN = 50 * 1000,
    LAG_MICROS = 2 * 1000 * 1000,
    LEAST_ROOM_SHARE = 32,
};

/* Decays, so that a steady rate gives about the bytes of RECENT_MICROS. */
static uint64_t recent_bytes(const ny_tablet_pace *pace, uint64_t now) {
    uint64_t age = now - NY_MIN(now, pace->recent_micros);
    return pace->recent_bytes * RECENT_MICROS / (RECENT_MICROS + age);
}

void ny_pace_note_finished_locked(ny_slot *slot, size_t bytes, uint64_t now) {
    ny_tablet_pace *pace = &slot->pace;
    pace->recent_bytes = recent_bytes(pace, now) + bytes;
    pace->recent_micros = now;
    pace->usual_bytes = pace->usual_bytes ? (7 * pace->usual_bytes + bytes) / 8 : bytes;
}

uint64_t ny_pace_flight_micros_locked(const ny_slot *slot, uint64_t now) {
    uint64_t micros = slot->in_flight_bytes * RECENT_MICROS / (recent_bytes(&slot->pace, now) + 1);
    return NY_MIN(micros, BACKLOG_MICROS_MAX);
}

bool ny_pace_allows_locked(const ny_slot *slot, size_t bytes, uint64_t now) {
    uint64_t recent = recent_bytes(&slot->pace, now), own = slot->in_flight_bytes;
    if (own + recent + bytes <= LIGHT_BYTES || NY_PLANTED("no_pace")) return true;
    if (own > bytes && own + bytes > NY_MAX(recent, FLOOR_BYTES)) return false;
    if (now < slot->pace.next_micros || now < slot->node->admission.pace.next_micros) return false;
    return ny_replica_log_backlog_micros(slot->replica) < BACKLOG_MICROS_MAX;
}

static void spend(uint64_t *next_micros, uint64_t now, size_t bytes, uint64_t room_bytes, uint64_t span_micros) {
    uint64_t cost_micros = NY_MIN(bytes, room_bytes) * span_micros / room_bytes;
    *next_micros = NY_MAX(*next_micros, now - NY_MIN(now, BURST_MICROS)) + cost_micros;
}

/* The room for unflushed rows has to last until a flush ends: as long as the last one took, or this one has taken.
 * If a merge is in its way, that may be several times longer. */
static void spend_memory(const ny_slot *slot, size_t bytes, uint64_t now) {
    ny_node *node = slot->node;
    ny_memory_pace *pace = &node->admission.pace;
    size_t limit = node->plan.memtable_bytes;
    size_t used = atomic_load(&node->memtables.used_bytes) + node->admission.in_flight_bytes;
    bool has_jobs = node->running_count > node->expiring_count;
    bool is_held_up = node->flushing_count > 0 || slot->running != NY_STEP_NONE;
    if (!has_jobs || used <= limit / 3) pace->is_pressed = false;
    if (!has_jobs || used <= (is_held_up ? limit / 3 : limit / 2)) return;
    if (!pace->is_pressed) pace->pressed_micros = now;
    pace->is_pressed = true;
    uint64_t cycle_micros = NY_MAX(NY_MAX(pace->cycle_micros, now - pace->pressed_micros), CYCLE_MICROS_MIN);
    spend(&pace->next_micros, now, bytes, NY_MAX(limit - NY_MIN(limit, used), limit / LEAST_ROOM_SHARE),
          node->flushing_count > 0 ? cycle_micros / 3 * 2 : cycle_micros * 3);
}

void ny_pace_note_job_locked(const ny_slot *slot) {
    ny_node *node = slot->node;
    ny_memory_pace *pace = &node->admission.pace;
    bool is_flush = slot->running == NY_STEP_FLUSH;
    if (!is_flush && node->flushing_count > 0) return;
    if (is_flush && pace->is_pressed) pace->cycle_micros = ny_os_monotonic_micros(node->os) - pace->pressed_micros;
    pace->is_pressed = false;
    pace->next_micros = 0;
}

/* A follower that goes on falling behind would need a copy, and could not stand in for another meanwhile. */
static void spend_lag(ny_slot *slot, size_t bytes, uint64_t now) {
    uint64_t lag_bytes = ny_replica_lag_entries(slot->replica) * slot->pace.usual_bytes;
    uint64_t kept_bytes = ny_memory_kept_log_bytes(&slot->node->plan, slot->pace.usual_bytes);
    if (lag_bytes < kept_bytes / 8) return;
    uint64_t room_bytes = kept_bytes / 2 - NY_MIN(kept_bytes / 2, lag_bytes);
    spend(&slot->pace.next_micros, now, bytes, NY_MAX(room_bytes, kept_bytes / LEAST_ROOM_SHARE), LAG_MICROS);
}

void ny_pace_spend_locked(ny_slot *slot, size_t bytes, uint64_t now) {
    spend_memory(slot, bytes, now);
    spend_lag(slot, bytes, now);
}
