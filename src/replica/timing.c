/* Times entries on their way to being applied, for slow calls and for traces. */
#include "replica/timing.h"

#include "base/hash.h"
#include "replica/internal.h"

static uint64_t now_micros(const ny_replica *replica) {
    return ny_os_monotonic_micros(replica->env->tablet.os);
}

/* The same on every server. A member has one flow for an entry's arrival, and one from there to its apply. */
static uint64_t flow_of(const ny_replica *replica, uint64_t raft_id, uint64_t index, bool is_arrival) {
    const uint64_t parts[] = {ny_hash(ny_slice_of(replica->tablet_id.text)), raft_id, index, is_arrival};
    return ny_hash((ny_slice){(const uint8_t *)parts, sizeof parts}) | 1;
}

static ny_trace_event event_of(const ny_replica *replica, ny_trace_category category, const char *name,
                               uint64_t index) {
    return (ny_trace_event){.name = name, .category = category, .tablet_id = replica->tablet_id, .index = index};
}

void ny_replica_time_append_locked(ny_replica *replica, uint64_t index) {
    ny_tail_entry *entry = ny_tail_at(&replica->tail, index);
    ny_span span = ny_span_begin(NY_TRACE_CONSENSUS);
    bool may_have_call = !entry->is_foreign && (ny_metrics_are_on() || ny_is_traced(NY_TRACE_RPC_CALL));
    if (may_have_call || ny_span_is_traced(span)) entry->times.appended_micros = now_micros(replica);
    if (!ny_span_is_traced(span)) return;
    ny_trace_event event = event_of(replica, NY_TRACE_CONSENSUS, entry->is_foreign ? "accept" : "propose", index);
    event.number_name = "bytes";
    event.number = entry->body->buffer.size;
    if (entry->is_foreign) event.flow_in = flow_of(replica, replica->self.raft_id, index, true);
    event.flow_out = flow_of(replica, replica->self.raft_id, index, false);
    ny_span_end(span, event);
}

void ny_replica_trace_sends(const ny_replica *replica, uint64_t raft_id, uint64_t first_index, size_t count) {
    for (uint64_t index = first_index; index < first_index + count; index++) {
        ny_trace_event event = event_of(replica, NY_TRACE_CONSENSUS, "send", index);
        event.flow_out = flow_of(replica, raft_id, index, true);
        ny_span_end(ny_span_now(), event);
    }
}

void ny_replica_time_entries_locked(ny_replica *replica, ny_stage stage, uint64_t first_index, uint64_t end_index) {
    uint64_t now = 0;
    for (uint64_t index = first_index; index < end_index; index++) {
        ny_tail_entry *entry = ny_tail_at(&replica->tail, index);
        if (!entry || entry->times.appended_micros == 0) continue;
        if (now == 0) now = now_micros(replica);
        *(stage == NY_STAGE_LOG ? &entry->times.synced_micros : &entry->times.settled_micros) = now;
    }
}

static void end_stages(const ny_entry_times *times, const ny_replica *replica, ny_stage_clock *clock) {
    ny_stage_clock_end(clock, NY_STAGE_LOG, times->synced_micros);
    ny_stage_clock_end(clock, NY_STAGE_REPLICATION, times->settled_micros);
    ny_stage_clock_end(clock, NY_STAGE_APPLY_QUEUE, replica->apply_started_micros);
    ny_stage_clock_end(clock, NY_STAGE_APPLY, now_micros(replica));
}

ny_span ny_replica_time_apply_start(ny_replica *replica, const ny_tail_entry *entry) {
    replica->applying_times = entry->times;
    if (entry->times.appended_micros) replica->apply_started_micros = now_micros(replica);
    return ny_span_begin(NY_TRACE_TABLET);
}

/* A leader's stages are shown within its call. */
static void trace_foreign_stages(const ny_replica *replica, const ny_tail_entry *entry, uint64_t index) {
    ny_stage_clock clock = {.last_micros = entry->times.appended_micros};
    end_stages(&entry->times, replica, &clock);
    ny_trace_event event = event_of(replica, NY_TRACE_CONSENSUS, "follow", index);
    event.start_micros = entry->times.appended_micros;
    event.stages = ny_stage_clock_read(&clock);
    ny_trace_add(event);
}

void ny_replica_time_apply_end(ny_replica *replica, const ny_tail_entry *entry, uint64_t index, ny_span span) {
    if (entry->is_foreign && entry->times.appended_micros) trace_foreign_stages(replica, entry, index);
    if (!ny_span_is_traced(span)) return;
    ny_trace_event event = event_of(replica, NY_TRACE_TABLET, "apply", index);
    event.flow_in = flow_of(replica, replica->self.raft_id, index, false);
    ny_span_end(span, event);
}

void ny_proposal_end_stages(const ny_proposal *proposal, ny_stage_clock *clock) {
    if (proposal->index == 0) return;
    const ny_entry_times *times = &proposal->replica->applying_times;
    if (times->appended_micros == 0) return;
    ny_stage_clock_end(clock, NY_STAGE_ADMISSION, times->appended_micros);
    end_stages(times, proposal->replica, clock);
}
