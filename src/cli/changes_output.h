/* Events of a feed as lines of text. */
#pragma once

#include "client/feed.h"

typedef enum { NY_CHANGES_JSON, NY_CHANGES_CSV, NY_CHANGES_DEBEZIUM } ny_changes_format;

/* Start with the first three fields. */
typedef struct {
    ny_changes_format format;
    bool has_cursors; /* Each event says where to go on after it. */
    const char *table_name;
    ny_buffer text;
    ny_buffer cursor, scratch;
} ny_changes_printer;

void ny_changes_printer_begin(ny_changes_printer *printer, const ny_feed *feed);
void ny_changes_printer_put(ny_changes_printer *printer, ny_feed *feed, const ny_feed_event *last_event);
void ny_changes_printer_free(ny_changes_printer *printer);

/* Appends a CSV header's name for a column that is not the table's, such as _op, and a comma. */
void ny_changes_put_own_name(ny_buffer *out, const ny_schema *columns, const char *stem, ny_buffer *scratch);
/* Writes the text to standard output and empties it. A failure has its posix_code. */
NY_MUST_USE ny_code ny_changes_write_out(ny_buffer *text, ny_status *status);
