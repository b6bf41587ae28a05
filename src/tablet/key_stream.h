/* The rows of one part that a derived scan matches, in key order, a chunk at a time. */
#pragma once

#include "tablet/scan.h"
#include "tablet/window.h"

typedef enum { NY_ALL_ROWS, NY_WRITTEN_ROWS, NY_ENDED_ROWS, NY_WRITTEN_OR_ENDED_ROWS } ny_row_choice;

/* Rows with their keys. The first columns are the key's. */
typedef struct {
    uint32_t column_count;
    ny_vector *columns;
    ny_vector keys;
    NY_ARRAY(uint32_t) order; /* Of the rows, by key. */
    size_t next;              /* In the order. */
} ny_keyed_rows;
void ny_keyed_rows_init(ny_keyed_rows *rows, const ny_scan *scan); /* With the scan's projection. */
void ny_keyed_rows_clear(ny_keyed_rows *rows);
void ny_keyed_rows_sort(ny_keyed_rows *rows);
size_t ny_keyed_rows_memory_bytes(const ny_keyed_rows *rows);
void ny_keyed_rows_free(ny_keyed_rows *rows);

/* Set the first six fields, and leave the rest zero. */
typedef struct {
    ny_scan *scan;
    ny_morsel rest;
    ny_row_choice choice;
    ny_window window;
    uint32_t part_rows;  /* All that `rest` had. */
    uint32_t short_rows; /* 0, or the size of the next chunk. It doubles until chunks have their usual size. */

    bool has_started;
    ny_scan_reader *reader;
    uint64_t *chosen;            /* NULL for all rows. */
    NY_ARRAY(uint32_t) shuffled; /* Of a memtable: the rows that are left, from the last key to the first. */
    ny_buffer unsorted_from;     /* Unless it is empty, `shuffled` lacks the rows from this key on. */
    ny_keyed_rows chunk;
    uint32_t taken_count; /* For the stream's owner. */
} ny_key_stream;

/* Replaces the chunk, which is then empty only at the end. A `frugal` stream reads few rows and keeps no page pinned.
 */
NY_MUST_USE ny_code ny_key_stream_fill(ny_key_stream *stream, bool frugal, ny_status *status);
size_t ny_key_stream_memory_bytes(const ny_key_stream *stream);
void ny_key_stream_free(ny_key_stream *stream); /* May be called twice. */
