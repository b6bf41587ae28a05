/* A place in a table's feed. It names no file, replica or tablet, so it outlives them all. */
#pragma once

#include "catalog/table.h"

/* All zeros but `start` is a plain position. */
typedef struct {
    uint32_t table_hash, columns_hash; /* Of the table's id, and of the columns that its reader knows. 0 if unknown. */
    ny_timestamp start;                /* All earlier changes have been read... */
    bool in_snapshot;                  /* ...or are being read as the rows that the table had then. */
    ny_timestamp end;                  /* Of the window that is being read, or 0. */
    bool has_row;                      /* Then that window or snapshot has been read as far as the last three say. */
    ny_buffer range_start;
    uint32_t bucket; /* The tablet's number within that range. */
    ny_buffer key;
} ny_feed_cursor;
void ny_feed_cursor_free(ny_feed_cursor *cursor);

#define NY_FEED_CURSOR_PREFIX "c1-"
void ny_feed_cursor_put(ny_buffer *text, const ny_feed_cursor *cursor);
/* The caller frees *out, also after a failure. */
NY_MUST_USE ny_code ny_feed_cursor_parse(ny_slice text, ny_feed_cursor *out, ny_status *status);

void ny_feed_cursor_set_tablet(ny_feed_cursor *cursor, const ny_partitioning *partitioning, uint32_t tablet);
/* The tablet to go on with, or the count if there is none. *is_same says that `key` lies in it. A range that has been
 * added since holds nothing of this window, so it may be passed over. */
uint32_t ny_feed_cursor_find_tablet(const ny_feed_cursor *cursor, const ny_partitioning *partitioning, bool *is_same);
