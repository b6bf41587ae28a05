#include "tablet/sequences.h"

#include "tablet/column_reader.h"
#include "tablet/sort.h"
#include "tablet/state.h"

#define WIDEN(type)                                                                                                    \
    for (uint32_t row = 0; row < cells->count; row++) out[row] = ((const type *)cells->values)[row]

void ny_sequences_widen(const ny_vector *cells, ny_sequence *out) {
    switch (cells->physical) {
    case NY_I8: WIDEN(int8_t); break; // NOLINT(bugprone-signed-char-misuse,cert-str34-c): they are numbers.
    case NY_I16: WIDEN(int16_t); break;
    case NY_I32: WIDEN(int32_t); break;
    case NY_I64: WIDEN(int64_t); break;
    default: memcpy(out, cells->values, cells->count * sizeof *out);
    }
    for (uint32_t row = 0; cells->has_nulls && row < cells->count; row++)
        if (!ny_bit(cells->validity, row)) out[row] = NY_SEQUENCE_NULL;
}

/* Reads the column as a scan of the present would, a block at a time. */
typedef struct {
    ny_scan_scratch scratch;
    ny_column_reader column;
    ny_selection rows;
} row_reader;

/* Selects the rows of the entries that lie in the first one's block. An entry's key is its part and its row. */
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

static ny_code read_cells(const ny_tablet *tablet, const ny_column *column, const ny_sort_entry *entries, size_t count,
                          ny_vector *cells, ny_status *status) {
    row_reader *reader = ny_alloc(sizeof *reader);
    ny_scan_scratch_init(&reader->scratch, tablet->home, NY_TIMESTAMP_MAX);
    reader->column = ny_column_reader_of(&reader->scratch, column);
    ny_code code = NY_OK;
    for (size_t at = 0; at < count && code == NY_OK; at += reader->rows.count) {
        const ny_part *part = &tablet->view->parts.items[entries[at].key >> 32];
        select_block(entries + at, count - at, &reader->rows);
        if (reader->column.part != part) code = ny_column_reader_enter(&reader->column, part, status);
        if (code == NY_OK) code = ny_column_reader_read(&reader->column, &reader->rows, false, cells, status);
    }
    ny_column_reader_leave(&reader->column);
    ny_scan_scratch_free(&reader->scratch);
    free(reader);
    return code;
}

static ny_code read_rows(const ny_tablet *tablet, const ny_column *column, const ny_place *places, uint32_t key_count,
                         uint32_t live_count, ny_sequence *out, ny_status *status) {
    ny_sort_entry *entries = ny_alloc(2 * (size_t)live_count * sizeof *entries), *next = entries;
    for (uint32_t k = 0; k < key_count; k++)
        if (places[k].part)
            *next++ = (ny_sort_entry){(uint64_t)(places[k].part - tablet->view->parts.items) << 32 | places[k].row, k};
    ny_sort_entries(entries, entries + live_count, live_count);
    ny_vector cells = {.physical = ny_type_physical(column->type)};
    ny_code code = read_cells(tablet, column, entries, live_count, &cells, status);
    ny_sequence *widened = ny_alloc(live_count * sizeof *widened);
    if (code == NY_OK) ny_sequences_widen(&cells, widened);
    for (uint32_t i = 0; i < live_count && code == NY_OK; i++) out[entries[i].index] = widened[i];
    ny_vector_free(&cells);
    free(widened);
    free(entries);
    return code;
}

/* A key without a row gets NY_SEQUENCE_NULL. */
static ny_code read_places(const ny_tablet *tablet, const ny_column *column, const ny_place *places, uint32_t key_count,
                           uint32_t *live_count, ny_sequence *out, ny_status *status) {
    *live_count = 0;
    for (uint32_t k = 0; k < key_count; k++) {
        out[k] = NY_SEQUENCE_NULL;
        *live_count += places[k].part != NULL;
    }
    return *live_count ? read_rows(tablet, column, places, key_count, *live_count, out, status) : NY_OK;
}

ny_code ny_sequences_read(const ny_tablet *tablet, const ny_probe_keys *keys, const ny_place *places, ny_sequence *out,
                          ny_status *status) {
    uint32_t live_count;
    ny_code code =
        read_places(tablet, ny_schema_sequence(tablet->view->schema), places, keys->count, &live_count, out, status);
    return code == NY_OK && live_count < keys->count ? ny_probe_markers(tablet, keys, places, out, status) : code;
}

ny_code ny_places_keep_expired(const ny_tablet *tablet, ny_batch_expiry expiry, ny_place *places, uint32_t key_count,
                               ny_status *status) {
    if (NY_PLANTED("renewed_rows_expire")) return NY_OK;
    const ny_schema *schema = tablet->view->schema;
    ny_sequence *times = ny_alloc(key_count * sizeof *times);
    ny_code code = read_places(tablet, &schema->columns[ny_schema_find_id(schema, expiry.column_id)], places, key_count,
                               &(uint32_t){0}, times, status);
    for (uint32_t k = 0; k < key_count; k++)
        if (times[k] == NY_SEQUENCE_NULL || times[k] >= expiry.below) places[k] = (ny_place){0};
    free(times);
    return code;
}
