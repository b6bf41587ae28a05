/* Where each group's durable entries and hard state lie. The caller locks. */
#pragma once

#include "wal/format.h"

typedef struct {
    ny_record record;
    uint64_t segment, offset; /* Of the payload. */
} ny_wal_location;

typedef struct {
    uint64_t id;
    ny_hard_state hard_state;
    uint64_t hard_state_segment;       /* 0 if it has none. */
    NY_ARRAY(ny_wal_location) entries; /* Consecutive indexes, in segments that never fall. */
    uint64_t payload_bytes;
    uint64_t released_index;
} ny_wal_group;

typedef NY_ARRAY(ny_wal_group *) ny_wal_index; /* By id. */
ny_wal_group *ny_wal_index_find(const ny_wal_index *index, uint64_t id);
ny_wal_group *ny_wal_index_add(ny_wal_index *index, uint64_t id); /* Or finds it. */
void ny_wal_index_remove(ny_wal_index *index, uint64_t id);
/* Takes in the records of the frame at `offset`. Unless `adds_groups`, those of unknown groups are passed over. */
void ny_wal_index_apply(ny_wal_index *index, const ny_record *records, size_t count, uint64_t segment, uint64_t offset,
                        bool adds_groups);
void ny_wal_index_free(ny_wal_index *index);

const ny_wal_location *ny_wal_group_entry(const ny_wal_group *group, uint64_t index); /* NULL if either is unknown. */
void ny_wal_group_release(ny_wal_group *group, uint64_t index);
static inline bool ny_wal_group_has_entries_before(const ny_wal_group *group, uint64_t segment) {
    return group->entries.count > 0 && group->entries.items[0].segment < segment;
}
static inline uint64_t ny_wal_group_tail_bytes(const ny_wal_group *group) {
    return group->payload_bytes + group->entries.count * sizeof(ny_record);
}
