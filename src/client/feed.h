/* A table's changes as a stream of events, read from its companion a window at a time. The end of each window is a
 * snapshot of the whole table. Within one, tablets follow each other, each in key order, and each key in time order. */
#pragma once

#include "client/client.h"
#include "client/feed_cursor.h"

typedef enum {
    NY_FEED_ROW, /* Of the snapshot that the feed starts with. */
    NY_FEED_INSERT,
    NY_FEED_UPDATE,
    NY_FEED_DELETE,
    NY_FEED_COLUMNS,   /* The events after this one have other columns than those before the cursor had. */
    NY_FEED_CAUGHT_UP, /* The next event may be long in coming. While nothing changes, there is one each second. */
    NY_FEED_END,
} ny_feed_event_kind;

typedef struct {
    const ny_vector *columns; /* NULL if there is no such row. */
    uint32_t row;
} ny_feed_row;

/* Borrowed until the next one. */
typedef struct {
    ny_feed_event_kind kind;
    ny_timestamp timestamp;
    const ny_schema *columns; /* The companion's, without its timestamp and operation. Only to be read. */
    ny_feed_row before, after;
} ny_feed_event;

typedef struct {
    ny_timestamp stop; /* No later change is read, nor one at it. NY_TIMESTAMP_MAX for none. */
    bool follows;      /* Goes on past the present, and outlasts any outage. It needs a server. */
} ny_feed_options;

typedef struct ny_feed ny_feed;

/* `table_name` is the stored one. The feed starts with a snapshot of the present, or of `stop` if that is earlier. */
NY_MUST_USE ny_code ny_feed_open(ny_client *client, const char *table_name, ny_feed_options options, ny_feed **out,
                                 ny_status *status);
void ny_feed_close(ny_feed *feed); /* Accepts NULL. */

const ny_table *ny_feed_companion(const ny_feed *feed); /* As last seen. Borrowed until the next event. */
const ny_schema *ny_feed_columns(const ny_feed *feed);  /* Likewise. */
ny_timestamp ny_feed_present(const ny_feed *feed);      /* Above every write that was acknowledged before it opened. */

/* Before the first event: start there instead. It takes the cursor's memory, also when it refuses another table's. */
NY_MUST_USE ny_code ny_feed_seek(ny_feed *feed, ny_feed_cursor *cursor, ny_status *status);
NY_MUST_USE ny_code ny_feed_next(ny_feed *feed, ny_feed_event *event, ny_status *status);
/* Just after the last event, also once a call has failed. Borrowed until the next event. */
const ny_feed_cursor *ny_feed_get_cursor(ny_feed *feed);
