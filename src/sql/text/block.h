/* A run of rows as text, a column at a time, and the account of the lines that are not among them. */
#pragma once

#include "sql/text/cell.h"
#include "sql/text/notes.h"
#include "sql/text/text.h"

typedef enum {
    NY_SKIP_BLANK,
    NY_SKIP_SEPARATORS,
    NY_SKIP_COMMENT,
    NY_SKIP_TITLE,
    NY_SKIP_REPEATED_HEADER,
    NY_SKIP_FOOTER,
    NY_SKIP_PUNCTUATION,
    NY_SKIP_REASONS,
} ny_text_skip_reason;

typedef struct {
    ny_text_sighting first;
    uint64_t last_line;
} ny_text_skips;

typedef struct {
    uint64_t line;
    uint32_t line_count; /* Not counting a line that an earlier record began. */
    ny_slice text;
} ny_text_origin;

/* Cells and texts point into the stream's window or into `arena`. */
typedef struct {
    uint32_t row_count, row_capacity, field_count;
    ny_text_cell *cells;
    ny_text_origin *origins;
    NY_ARRAY(ny_text_reject) rejects;
    ny_arena arena;
    ny_text_lines lines; /* This and the skips cover the pass so far. */
    ny_text_skips skips[NY_SKIP_REASONS];
} ny_text_block;

/* Starts a pass. `may_widen` leaves room for ny_text_block_add_field. */
void ny_text_block_start(ny_text_block *block, uint32_t field_count, bool may_widen);
void ny_text_block_clear(ny_text_block *block);   /* Of rows and rejects. */
void ny_text_block_release(ny_text_block *block); /* Frees the memory and keeps the account. */

static inline ny_text_cell *ny_text_block_column(const ny_text_block *block, uint32_t field) {
    return block->cells + (size_t)field * block->row_capacity;
}
static inline bool ny_text_block_is_empty(const ny_text_block *block) {
    return block->row_count == 0 && block->rejects.count == 0;
}
static inline bool ny_text_block_is_full(const ny_text_block *block) {
    return block->row_count + block->rejects.count >= block->row_capacity;
}
/* Returns the row, whose cells the caller writes. */
static inline uint32_t ny_text_block_add_row(ny_text_block *block, ny_text_origin origin) {
    block->origins[block->row_count] = origin;
    block->lines.data += origin.line_count;
    return block->row_count++;
}
void ny_text_block_add_field(ny_text_block *block); /* Absent from the rows so far. */
void ny_text_block_skip(ny_text_block *block, ny_text_skip_reason reason, ny_text_origin origin);
/* `column` names the column at fault, or is NULL. */
void ny_text_block_reject(ny_text_block *block, ny_text_origin origin, const char *column, const char *format, ...)
    NY_PRINTF(4, 5);
/* Takes out rows that were added and have since been rejected, and puts the rejects in order. */
void ny_text_block_remove_rows(ny_text_block *block, const uint64_t *rejected);
void ny_text_block_note_skips(const ny_text_block *block, ny_text_notes *notes);
