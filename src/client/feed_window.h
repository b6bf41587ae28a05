/* Reads the snapshot or the window that a cursor is in, from there to its end. */
#pragma once

#include "client/feed.h"

typedef struct ny_feed_window ny_feed_window;

/* `table` is the companion, or in a snapshot the table itself. `columns` are as in an event. Borrows all. */
ny_feed_window *ny_feed_window_open(ny_client *client, const ny_table *table, const ny_schema *columns,
                                    ny_feed_cursor *cursor);
/* Gives a change or a row, or else NY_FEED_END. */
NY_MUST_USE ny_code ny_feed_window_next(ny_feed_window *window, ny_feed_event *event, ny_status *status);
void ny_feed_window_settle(ny_feed_window *window); /* Moves the cursor to the last event. */
void ny_feed_window_close(ny_feed_window *window);  /* Does that too. Accepts NULL. */
