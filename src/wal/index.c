#include "wal/index.h"

static size_t lower_bound(const ny_wal_index *index, uint64_t id) {
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->items[middle]->id < id) low = middle + 1;
        else high = middle;
    }
    return low;
}

ny_wal_group *ny_wal_index_find(const ny_wal_index *index, uint64_t id) {
    size_t at = lower_bound(index, id);
    return at < index->count && index->items[at]->id == id ? index->items[at] : NULL;
}

ny_wal_group *ny_wal_index_add(ny_wal_index *index, uint64_t id) {
    size_t at = lower_bound(index, id);
    if (at < index->count && index->items[at]->id == id) return index->items[at];
    NY_RESERVE(*index, index->count + 1);
    memmove((void *)&index->items[at + 1], (void *)&index->items[at], (index->count++ - at) * sizeof(ny_wal_group *));
    index->items[at] = NY_NEW(ny_wal_group);
    index->items[at]->id = id;
    return index->items[at];
}

static void free_group(ny_wal_group *group) {
    free(group->entries.items);
    free(group);
}

void ny_wal_index_remove(ny_wal_index *index, uint64_t id) {
    size_t at = lower_bound(index, id);
    if (at == index->count || index->items[at]->id != id) return;
    free_group(index->items[at]);
    memmove((void *)&index->items[at], (void *)&index->items[at + 1], (--index->count - at) * sizeof(ny_wal_group *));
}

void ny_wal_index_free(ny_wal_index *index) {
    for (size_t i = 0; i < index->count; i++) free_group(index->items[i]);
    free((void *)index->items);
}

const ny_wal_location *ny_wal_group_entry(const ny_wal_group *group, uint64_t index) {
    if (!group || group->entries.count == 0) return NULL;
    uint64_t first = group->entries.items[0].record.entry.index;
    return index >= first && index - first < group->entries.count ? &group->entries.items[index - first] : NULL;
}

void ny_wal_group_release(ny_wal_group *group, uint64_t index) {
    group->released_index = NY_MAX(group->released_index, index);
    ny_wal_location *entries = group->entries.items;
    size_t gone = 0;
    for (; gone < group->entries.count && entries[gone].record.entry.index <= index; gone++)
        group->payload_bytes -= ny_record_payload_bytes(&entries[gone].record);
    group->entries.count -= gone;
    if (gone) memmove(entries, entries + gone, group->entries.count * sizeof *entries);
}

/* An entry replaces all that it does not directly follow: later ones after a new term, or all of them after a gap. */
static void add_entry(ny_wal_group *group, ny_wal_location location) {
    uint64_t index = location.record.entry.index;
    while (group->entries.count > 0) {
        const ny_record *last = &group->entries.items[group->entries.count - 1].record;
        if (last->entry.index + 1 == index) break;
        group->payload_bytes -= ny_record_payload_bytes(last);
        group->entries.count--;
    }
    if (index <= group->released_index) return;
    NY_PUSH(group->entries, location);
    group->payload_bytes += ny_record_payload_bytes(&location.record);
}

void ny_wal_index_apply(ny_wal_index *index, const ny_record *records, size_t count, uint64_t segment, uint64_t offset,
                        bool adds_groups) {
    offset += sizeof(ny_frame_header) + count * sizeof(ny_record);
    for (size_t i = 0; i < count; i++) {
        const ny_record *record = &records[i];
        ny_wal_group *group =
            adds_groups ? ny_wal_index_add(index, record->group) : ny_wal_index_find(index, record->group);
        if (group && record->kind == NY_RECORD_ENTRY) {
            add_entry(group, (ny_wal_location){*record, segment, offset});
        } else if (group) {
            group->hard_state = record->hard_state;
            group->hard_state_segment = segment;
        }
        offset += ny_wal_align(ny_record_payload_bytes(record), 8);
    }
}
