/* The entries that are not applied yet. */
#include "replica/internal.h"

enum { ENTRY_WEIGHT_BYTES = 256 }; /* So that many empty entries are a backlog too. */

static size_t count_of(const ny_tail *tail) {
    return tail->entries.count - tail->first;
}

ny_tail_entry *ny_tail_at(const ny_tail *tail, uint64_t index) {
    if (index <= tail->applied_index || index > ny_tail_last_index(tail)) return NULL;
    return &tail->entries.items[tail->first + (index - tail->applied_index - 1)];
}

uint64_t ny_tail_last_index(const ny_tail *tail) {
    return tail->applied_index + count_of(tail);
}

ny_timestamp ny_tail_last_timestamp(const ny_tail *tail) {
    const ny_tail_entry *last = ny_tail_at(tail, ny_tail_last_index(tail));
    return last ? last->timestamp : tail->applied_timestamp;
}

uint64_t ny_tail_bytes_through(const ny_tail *tail, uint64_t index) {
    const ny_tail_entry *entry = ny_tail_at(tail, index);
    return entry ? entry->end_bytes - tail->applied_bytes : 0;
}

static size_t cached_bytes(const ny_tail_entry *entry) {
    return entry->is_foreign && entry->body ? entry->body->buffer.size : 0;
}

void ny_tail_count(ny_tail *tail, ny_entry_kind kind, int change) {
    if (ny_entry_has_batch(kind)) tail->write_count += (size_t)change;
    if (ny_entry_is_step(kind)) tail->step_count += (size_t)change;
    if (kind == NY_ENTRY_FENCE) tail->fence_count += (size_t)change;
}

void ny_tail_push(ny_tail *tail, ny_groups *groups, ny_tail_entry entry, size_t body_bytes) {
    entry.end_bytes =
        tail->applied_bytes + ny_tail_bytes_through(tail, ny_tail_last_index(tail)) + body_bytes + ENTRY_WEIGHT_BYTES;
    if (groups) groups->cached_bytes += cached_bytes(&entry);
    ny_tail_count(tail, entry.kind, 1);
    NY_PUSH(tail->entries, entry);
}

void ny_tail_evict(ny_tail_entry *entry, ny_groups *groups) {
    if (groups) groups->cached_bytes -= cached_bytes(entry);
    ny_shared_bytes_release(entry->body);
    entry->body = NULL;
}

void ny_tail_pop_applied(ny_tail *tail, ny_groups *groups) {
    ny_tail_entry *entry = &tail->entries.items[tail->first++];
    ny_tail_evict(entry, groups);
    ny_tail_count(tail, entry->kind, -1);
    tail->applied_index++;
    tail->applied_bytes = entry->end_bytes;
    tail->applied_timestamp = entry->timestamp;
    if (tail->first < count_of(tail)) return;
    tail->entries.count = count_of(tail);
    memmove(tail->entries.items, tail->entries.items + tail->first, tail->entries.count * sizeof *entry);
    tail->first = 0;
}

void ny_tail_cut(ny_tail *tail, ny_groups *groups, uint64_t first_gone) {
    NY_ASSERT(first_gone > tail->applied_index);
    while (ny_tail_last_index(tail) >= first_gone) {
        ny_tail_entry *entry = &tail->entries.items[--tail->entries.count];
        ny_tail_count(tail, entry->kind, -1);
        ny_tail_evict(entry, groups);
    }
}
