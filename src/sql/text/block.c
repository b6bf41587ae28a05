#include "sql/text/block.h"

#include <stdarg.h>
#include <stdio.h>

/* No powers of two, or a row's cells would all fall into one set of the processor's cache. */
enum { ROWS_MAX = 2000, ROWS_MIN = 50, CELLS_WANTED = 60000, ROWS_WHILE_WIDENING = 250 };

void ny_text_block_start(ny_text_block *block, uint32_t field_count, bool may_widen) {
    ny_text_block_release(block);
    uint32_t rows = NY_MAX(ROWS_MIN, NY_MIN(ROWS_MAX, CELLS_WANTED / NY_MAX(field_count, 1)));
    if (may_widen) rows = ROWS_WHILE_WIDENING;
    *block = (ny_text_block){.row_capacity = rows,
                             .field_count = field_count,
                             .cells = ny_alloc(sizeof(ny_text_cell) * rows * field_count),
                             .origins = ny_alloc(sizeof(ny_text_origin) * rows)};
}

void ny_text_block_clear(ny_text_block *block) {
    block->row_count = 0;
    block->rejects.count = 0;
    ny_arena_free(&block->arena);
}

void ny_text_block_release(ny_text_block *block) {
    ny_text_block_clear(block);
    free(block->cells);
    free(block->origins);
    free(block->rejects.items);
    block->cells = NULL;
    block->origins = NULL;
    memset(&block->rejects, 0, sizeof block->rejects);
}

void ny_text_block_add_field(ny_text_block *block) {
    block->field_count++;
    block->cells = ny_realloc(block->cells, sizeof *block->cells * block->row_capacity * block->field_count);
    ny_text_cell *cells = ny_text_block_column(block, block->field_count - 1);
    for (uint32_t row = 0; row < block->row_count; row++) cells[row] = (ny_text_cell){.kind = NY_CELL_ABSENT};
}

void ny_text_block_skip(ny_text_block *block, ny_text_skip_reason reason, ny_text_origin origin) {
    if (origin.line_count == 0) return;
    ny_text_skips *skips = &block->skips[reason];
    ny_text_sight(&skips->first, origin.line, origin.text);
    skips->first.count += origin.line_count - 1;
    skips->last_line = origin.line + origin.line_count - 1;
    block->lines.skipped += origin.line_count;
}

void ny_text_block_reject(ny_text_block *block, ny_text_origin origin, const char *column, const char *format, ...) {
    char message[768];
    size_t used = (size_t)snprintf(message, sizeof message, "line %" PRIu64 "%s%s: ", origin.line,
                                   column ? ", column " : "", column ? ny_quote_text(column).text : "");
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message + used, sizeof message - used, format, arguments);
    va_end(arguments);
    NY_PUSH(block->rejects,
            (ny_text_reject){origin.line, ny_arena_text(&block->arena, message, strlen(message)), origin.text});
    block->lines.rejected += origin.line_count;
}

static int compare_rejects(const void *left, const void *right) {
    const uint8_t *a = ((const ny_text_reject *)left)->text.data, *b = ((const ny_text_reject *)right)->text.data;
    return (a > b) - (a < b); /* Both lie in the window; lines alone could tie. */
}

void ny_text_block_remove_rows(ny_text_block *block, const uint64_t *rejected) {
    for (uint32_t field = 0; field < block->field_count; field++) {
        ny_text_cell *cells = ny_text_block_column(block, field);
        for (uint32_t row = 0, kept = 0; row < block->row_count; row++)
            if (!ny_bit(rejected, row)) cells[kept++] = cells[row];
    }
    uint32_t kept = 0;
    for (uint32_t row = 0; row < block->row_count; row++) {
        if (ny_bit(rejected, row)) block->lines.data -= block->origins[row].line_count;
        else block->origins[kept++] = block->origins[row];
    }
    block->row_count = kept;
    qsort(block->rejects.items, block->rejects.count, sizeof(ny_text_reject), compare_rejects);
}

void ny_text_block_note_skips(const ny_text_block *block, ny_text_notes *notes) {
    static const struct {
        const char *what, *advice;
        bool shows_text;
    } reasons[NY_SKIP_REASONS] = {
        [NY_SKIP_BLANK] = {"blank", "", false},
        [NY_SKIP_SEPARATORS] = {"only separators", "", false},
        [NY_SKIP_COMMENT] = {"comment", "", true},
        [NY_SKIP_TITLE] = {"above the table", "; --header-line moves its start", true},
        [NY_SKIP_REPEATED_HEADER] = {"the header again", "", false},
        [NY_SKIP_FOOTER] = {"footer", "; --keep-footer reads a footer as data", true},
        [NY_SKIP_PUNCTUATION] = {"only brackets or commas", "", false},
    };
    for (int reason = 0; reason < NY_SKIP_REASONS; reason++) {
        const ny_text_sighting *first = &block->skips[reason].first;
        if (first->count == 0) continue;
        char lines[96];
        if (first->count == 1) (void)snprintf(lines, sizeof lines, "line %" PRIu64, first->line);
        else
            (void)snprintf(lines, sizeof lines, "%" PRIu64 " lines from %" PRIu64 " to %" PRIu64, first->count,
                           first->line, block->skips[reason].last_line);
        bool shows_text = reasons[reason].shows_text;
        ny_text_notes_add(notes, "skipped %s (%s)%s%s%s", lines, reasons[reason].what, shows_text ? ": " : "",
                          shows_text ? first->value.text : "", reasons[reason].advice);
    }
}
