#include "tablet/places.h"

#include "tablet/column_reader.h"

typedef struct {
    ny_scan_scratch scratch;
    ny_column_reader column;
    ny_selection rows;
} row_reader;

/* Selects the rows of the entries that lie in the first one's block. */
static void select_block(const ny_sort_entry *entries, size_t count, ny_selection *rows) {
    rows->block = (uint32_t)entries[0].key / NY_BLOCK_ROWS;
    rows->has_ranks = false;
    memset(rows->mask, 0, sizeof rows->mask);
    for (rows->count = 0; rows->count < count; rows->count++) {
        uint64_t position = entries[rows->count].key;
        if (position / NY_BLOCK_ROWS != entries[0].key / NY_BLOCK_ROWS) break;
        rows->offsets[rows->count] = (uint16_t)(position % NY_BLOCK_ROWS);
        ny_bit_set(rows->mask, position % NY_BLOCK_ROWS);
    }
}

ny_code ny_places_read(const ny_sorted_places *places, const ny_column *column, ny_vector *cells, ny_status *status) {
    const ny_sort_entry *entries = places->entries;
    size_t count = places->count;
    row_reader *reader = ny_alloc(sizeof *reader);
    ny_scan_scratch_init(&reader->scratch, places->home, NY_TIMESTAMP_MAX);
    reader->column = ny_column_reader_of(&reader->scratch, column);
    ny_code code = NY_OK;
    for (size_t at = 0; at < count && code == NY_OK; at += reader->rows.count) {
        const ny_part *part = &places->view->parts.items[entries[at].key >> 32];
        select_block(entries + at, count - at, &reader->rows);
        if (reader->column.part != part) code = ny_column_reader_enter(&reader->column, part, status);
        if (code == NY_OK) code = ny_column_reader_read(&reader->column, &reader->rows, false, cells, status);
    }
    ny_column_reader_leave(&reader->column);
    ny_scan_scratch_free(&reader->scratch);
    free(reader);
    return code;
}

ny_sorted_places ny_places_sort(ny_tablet_home *home, const ny_view *view, const ny_place *places, uint32_t count) {
    ny_sorted_places sorted = {.home = home, .view = view};
    for (uint32_t i = 0; i < count; i++) sorted.count += places[i].part != NULL;
    if (sorted.count == 0) return sorted;
    ny_sort_entry *next = sorted.entries = ny_alloc(2 * (size_t)sorted.count * sizeof *next);
    for (uint32_t i = 0; i < count; i++)
        if (places[i].part)
            *next++ = (ny_sort_entry){(uint64_t)(places[i].part - view->parts.items) << 32 | places[i].row, i};
    ny_sort_entries(sorted.entries, next, sorted.count);
    return sorted;
}
