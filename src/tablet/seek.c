#include "tablet/seek.h"

#include "column/key.h"
#include "segment/row.h"
#include "tablet/key_index.h"

/* Returns how many cells the key has for the next few of its columns. */
static size_t read_cells(ny_reader *key, const ny_schema *schema, uint32_t first_column, ny_arena *arena,
                         ny_sought_cell *cells) {
    size_t count = 0;
    for (uint32_t c = first_column; c < schema->key_count && count < NY_STREAMS_AT_ONCE; c++) {
        ny_physical physical = ny_type_physical(schema->columns[c].type);
        ny_value value = ny_key_read_value(key, physical, c + 1 == schema->key_count, arena);
        if (key->failed) break;
        cells[count++] = (ny_sought_cell){ny_cells_stream(&schema->columns[c]), physical, value};
    }
    return count;
}

static ny_code narrow(const ny_rowset *rowset, const ny_column *columns, const ny_row_search *search, uint32_t *first,
                      uint32_t *end, ny_status *status) {
    if (ny_segment_narrow_cached(rowset->file->segment, search, first, end)) return NY_OK;
    ny_code code = NY_OK;
    for (size_t i = 0; i < search->cell_count && *first < *end && code == NY_OK; i++) {
        ny_cursor *cursor = NULL;
        code = ny_rowset_open_column(rowset, &columns[i], &cursor, status);
        if (code == NY_OK) code = ny_cursor_narrow(cursor, search->block, search->cells[i].value, first, end, status);
        ny_cursor_close(cursor);
    }
    return code;
}

ny_code ny_rowset_seek(const ny_rowset *rowset, const ny_schema *schema, ny_slice key, ny_stream_ids next,
                       uint32_t *row, bool *is_found, ny_status *status) {
    ny_key_index index;
    ny_code code = ny_key_index_pin(rowset->file, rowset->facts.row_count, &index, status);
    if (code != NY_OK) return code;
    uint32_t block = ny_key_index_block(&index, key, 0);
    uint32_t first = 0, end = NY_MIN(rowset->facts.row_count - block * NY_BLOCK_ROWS, NY_BLOCK_ROWS);
    ny_slice high = block + 1 < index.block_count ? ny_key_index_first_key(&index, block + 1) : rowset->facts.last_key;
    uint32_t likely = ny_key_interpolate(ny_key_index_first_key(&index, block), key, high, end);
    ny_cache_unpin(index.pin);
    ny_reader rest = {.rest = key};
    ny_arena arena = {0};
    ny_sought_cell cells[NY_STREAMS_AT_ONCE];
    ny_row_search search = {rowset->facts.row_count, block, likely, cells, 0, next.ids, next.count};
    for (uint32_t c = 0; c < schema->key_count && !rest.failed && code == NY_OK; c += NY_STREAMS_AT_ONCE) {
        search.cell_count = read_cells(&rest, schema, c, &arena, cells);
        code = narrow(rowset, schema->columns + c, &search, &first, &end, status);
    }
    ny_arena_free(&arena);
    *row = block * NY_BLOCK_ROWS + first;
    *is_found = first < end;
    return code;
}
