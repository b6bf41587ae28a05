/* Cuts one CSV record into cells. */
#pragma once

#include "sql/text/cell.h"

/* Spreadsheets may pad a row with empty cells up to their own width. */
enum { NY_TEXT_FIELDS_MAX = 16384 };

typedef enum { NY_QUOTES_DOUBLED, NY_QUOTES_BACKSLASHED, NY_QUOTES_NONE } ny_text_quoting;
typedef struct {
    uint8_t delimiter; /* A line feed where there is only one column. */
    ny_text_quoting quoting;
} ny_text_dialect;

typedef struct {
    ny_text_cell *cells; /* The caller's room for NY_TEXT_FIELDS_MAX, or for one more than the text has bytes. */
    uint32_t count;      /* May be more than were stored. */
    ny_slice text;       /* Without the line end. */
    size_t size_bytes;   /* With it. */
    uint32_t line_count;
    bool has_stray_quote; /* A cell began with a quote but did not end with it, and was taken as written. */
    bool is_unclosed;     /* The last cell opens a quote that nothing closes; the record ends with that line. */
} ny_text_record;

typedef enum {
    NY_SPLIT_MORE_FOLLOWS,
    NY_SPLIT_WINDOW_FULL, /* More follows, but no quote is worth waiting for. */
    NY_SPLIT_AT_END,
} ny_text_horizon;

/* Reads the record at the start of `text`, which is followed by a line feed and 7 more bytes, as a stream's window
 * is. False when the text ends before the record does. Cells lie in the text or, if they had escapes, in `arena`. */
bool ny_text_split(ny_slice text, ny_text_horizon horizon, ny_text_dialect dialect, ny_arena *arena,
                   ny_text_record *record);

uint32_t ny_text_record_filled(const ny_text_record *record); /* Cells with more than spaces in them. */
