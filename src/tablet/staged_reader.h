/* Reads staged rows back as write batches, in no order. No key comes twice, except within a batch as a replacement. */
#pragma once

#include "tablet/scan.h"
#include "tablet/staged.h"

typedef struct {
    /* Of the last read. */
    uint32_t count;
    const int8_t *effects; /* By row: its NY_STAGED_OP cell. */

    const ny_schema *table;
    const ny_staged_facts *facts;
    ny_scan *scan;
    ny_scan_reader *reader;
    NY_ARRAY(const ny_column *) columns; /* Some of the table's, in order; the operation; the words in use. */
    uint32_t table_column_count;
    ny_vector *cells;
    const ny_part *next_part, *end_part;
    bool is_aimed;
    ny_arena arena; /* Of the last batch. */
} ny_staged_reader;

/* Borrows all. Without `all_cells` it reads only the key and the sequence column. */
void ny_staged_reader_open(ny_staged_reader *reader, const ny_schema *table, const ny_staged *staged, bool all_cells);
void ny_staged_reader_close(ny_staged_reader *reader);
void ny_staged_reader_aim(ny_staged_reader *reader, const ny_part *first, size_t count); /* Of the staged rows' view. */
/* Reads until it has about `bytes` of cells. At the end, `count` is 0. */
NY_MUST_USE ny_code ny_staged_reader_next(ny_staged_reader *reader, size_t bytes, ny_status *status);
/* These are about the last read. The batch, which does what the rows stand for, lasts until the next. */
bool ny_staged_reader_sets_all(const ny_staged_reader *reader, uint32_t row);
bool ny_staged_reader_sets(const ny_staged_reader *reader, uint32_t row, uint32_t column_index);
ny_batch ny_staged_reader_batch(ny_staged_reader *reader);
