#include "tablet/seek.h"

#include "column/key.h"
#include "tablet/key_index.h"

ny_code ny_rowset_seek(const ny_rowset *rowset, const ny_schema *schema, ny_slice key, uint32_t *row, bool *is_found,
                       ny_status *status) {
    ny_key_index index;
    ny_code code = ny_key_index_pin(rowset->file, rowset->facts.row_count, &index, status);
    if (code != NY_OK) return code;
    uint32_t block = ny_key_index_block(&index, key, 0);
    ny_cache_unpin(index.pin);
    uint32_t first = 0, end = NY_MIN(rowset->facts.row_count - block * NY_BLOCK_ROWS, NY_BLOCK_ROWS);
    ny_reader cells = {.rest = key};
    ny_arena arena = {0};
    for (uint32_t c = 0; c < schema->key_count && first < end && code == NY_OK; c++) {
        const ny_column *column = &schema->columns[c];
        ny_value cell = ny_key_read_value(&cells, ny_type_physical(column->type), c + 1 == schema->key_count, &arena);
        if (cells.failed) break;
        ny_cursor *cursor = NULL;
        code = ny_rowset_open_column(rowset, column, &cursor, status);
        if (code == NY_OK) code = ny_cursor_narrow(cursor, block, cell, &first, &end, status);
        ny_cursor_close(cursor);
    }
    ny_arena_free(&arena);
    *row = block * NY_BLOCK_ROWS + first;
    *is_found = first < end;
    return code;
}
