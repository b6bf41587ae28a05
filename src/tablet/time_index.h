/* Finds the entries of a stream of timestamps (births, deaths or patches) that lie in a window. Such a stream is in key
 * order, which scatters the recent ones, so the newest of a long one are listed by time as well. */
#pragma once

#include "tablet/sort.h"
#include "tablet/window.h"

/* Writes the index of a file's timestamps for `column_id`, unless their zones are as good. */
NY_MUST_USE ny_code ny_time_index_write(ny_segment_writer *writer, uint32_t column_id, const ny_vector *timestamps,
                                        ny_status *status);

/* Set the first four fields, and leave the rest zero. It must not move, and the cursor must not outlive it. */
typedef struct {
    ny_cursor *cursor;
    ny_window window;          /* Not empty. */
    uint32_t block, end_block; /* What is left to search. */

    ny_predicate in_window;
    bool is_listed; /* The index gave the entries, which are these. */
    NY_ARRAY(ny_sort_entry) listed;
    size_t next_listed;
} ny_time_search;

/* Takes the entries from the index, if the file has one that covers the window and is the faster way. */
NY_MUST_USE ny_code ny_time_search_begin(ny_time_search *search, const ny_tablet_file *file, uint32_t column_id,
                                         ny_status *status);
/* Gives the next block that may have entries in the window. False if none is left. */
bool ny_time_search_next(ny_time_search *search, uint32_t *block);
/* Gives their offsets in that block, and replaces `timestamps` by theirs. */
NY_MUST_USE ny_code ny_time_search_read(ny_time_search *search, uint32_t block, uint16_t offsets[NY_BLOCK_ROWS],
                                        ny_vector *timestamps, ny_status *status);
void ny_time_search_end(ny_time_search *search);
