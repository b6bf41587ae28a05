/* Patches of one column outside the deltas: as a list that a job works on, and as three streams of a patch file,
 * sorted by position and then by time. Deaths have no values. */
#pragma once

#include "tablet/deltas.h"
#include "tablet/rowset.h"

typedef struct {
    const ny_column *column;
    ny_vector positions, timestamps, values;
} ny_patch_list;

ny_patch_list ny_patch_list_empty(const ny_column *column);
void ny_patch_list_clear(ny_patch_list *list);
void ny_patch_list_free(ny_patch_list *list);
size_t ny_patch_list_bytes(const ny_patch_list *list);
/* Adds a position and a time. The caller adds the value. */
static inline void ny_patch_list_push(ny_patch_list *list, uint64_t position, ny_timestamp timestamp) {
    if (list->positions.count == list->positions.capacity) ny_vector_reserve(&list->positions, 1, 0);
    if (list->timestamps.count == list->timestamps.capacity) ny_vector_reserve(&list->timestamps, 1, 0);
    ((uint64_t *)list->positions.values)[list->positions.count++] = position;
    ((uint64_t *)list->timestamps.values)[list->timestamps.count++] = timestamp;
}
/* Each of these appends the column's patches, those of any one row in time order. */
void ny_patch_list_add_deltas(ny_patch_list *list, const ny_deltas *deltas, uint32_t rowset_id);
typedef struct {
    uint32_t block, item;
} ny_delta_place;
/* A few at a time, from a place that starts as zeros. False when none are left. */
bool ny_patch_list_add_some_deltas(ny_patch_list *list, const ny_deltas *deltas, uint32_t rowset_id,
                                   ny_delta_place *at);
NY_MUST_USE ny_code ny_patch_list_add_file(ny_patch_list *list, const ny_tablet_file *file, uint64_t first_position,
                                           uint64_t end_position, ny_status *status);

typedef struct {
    const ny_tablet_file *file;
    ny_cursor *position_cursor, *timestamp_cursor, *value_cursor;
    uint32_t entry_count;
    uint32_t loaded_block;
    ny_vector positions, timestamps; /* Of the loaded block. */
} ny_patch_reader;

/* Close it even after a failure. */
NY_MUST_USE ny_code ny_patch_reader_open(ny_patch_reader *reader, const ny_tablet_file *file, const ny_column *column,
                                         ny_status *status);
void ny_patch_reader_close(ny_patch_reader *reader);
/* The first entry at or after `position`. */
NY_MUST_USE ny_code ny_patch_reader_seek(ny_patch_reader *reader, uint64_t position, uint32_t *entry,
                                         ny_status *status);
/* The blocks of entries [*first, *end) hold all from one position up to and including another. */
void ny_patch_reader_blocks(const ny_patch_reader *reader, uint64_t first_position, uint64_t last_position,
                            uint32_t *first, uint32_t *end);
/* Makes `positions`, and `timestamps` if asked, hold a block of entries. */
NY_MUST_USE ny_code ny_patch_reader_load(ny_patch_reader *reader, uint32_t block, bool with_timestamps,
                                         ny_status *status);
