#include "tablet/window.h"

#include "tablet/patches.h"

typedef struct {
    ny_window window;
    ny_tablet_home *home;
    const ny_part *part;
    uint32_t row_end;
    uint64_t *rows;
} marker;

static void mark(const marker *m, uint32_t row, ny_timestamp timestamp) {
    if (row < m->row_end && ny_window_holds(m->window, timestamp)) ny_bit_set(m->rows, row);
}

static void mark_deltas(const marker *m, const ny_deltas *deltas, uint32_t column_id) {
    ny_rwlock_read(&m->home->rows_lock);
    const ny_delta_column *column = ny_deltas_column(deltas, column_id);
    for (uint32_t b = 0; column && b < column->blocks.count; b++) {
        ny_delta_block block = column->blocks.items[b];
        for (uint32_t i = 0; i < block.count; i++)
            mark(m, b * NY_BLOCK_ROWS + ny_delta_offsets(block)[i], ny_delta_timestamp(&block.items[i]));
    }
    ny_rwlock_unlock(&m->home->rows_lock);
}

static ny_code mark_patches(const marker *m, const ny_column *column, ny_status *status) {
    mark_deltas(m, m->part->active, column->id);
    mark_deltas(m, m->part->frozen, column->id);
    const ny_rowset *rowset = m->part->rowset;
    ny_attachments files = rowset ? ny_rowset_attachments(rowset, column->id) : (ny_attachments){0};
    ny_patch_list patches = ny_patch_list_empty(column);
    ny_code code = NY_OK;
    for (size_t f = 0; f < files.count && code == NY_OK; f++) {
        const ny_file_facts *facts = &files.items[f].file->facts;
        if (facts->kind == NY_FILE_FOLDED || facts->newest < m->window.start || facts->oldest >= m->window.end)
            continue;
        ny_patch_list_clear(&patches);
        code = ny_patch_list_add_file(&patches, files.items[f].file, ny_position(rowset->facts.id, 0),
                                      ny_position(rowset->facts.id, rowset->facts.row_count), status);
        const uint64_t *positions = patches.positions.values, *timestamps = patches.timestamps.values;
        for (uint32_t i = 0; code == NY_OK && i < patches.positions.count; i++)
            mark(m, (uint32_t)positions[i], timestamps[i]);
    }
    ny_patch_list_free(&patches);
    return code;
}

static ny_code mark_stored(const marker *m, const ny_column *column, ny_status *status) {
    ny_cursor *cursor;
    ny_vector timestamps = {.physical = NY_I64};
    ny_code code = ny_rowset_open_column(m->part->rowset, column, &cursor, status);
    for (uint32_t first = 0; first < m->row_end && code == NY_OK; first += NY_BLOCK_ROWS) {
        if (ny_cursor_zone(cursor, first / NY_BLOCK_ROWS).max.integer < m->window.start) continue;
        ny_vector_clear(&timestamps);
        code = ny_cursor_read_range(cursor, first, NY_MIN(first + NY_BLOCK_ROWS, m->row_end), &timestamps, status);
        for (uint32_t i = 0; code == NY_OK && i < timestamps.count; i++)
            mark(m, first + i, ((const ny_timestamp *)timestamps.values)[i]);
    }
    ny_cursor_close(cursor);
    ny_vector_free(&timestamps);
    return code;
}

ny_code ny_window_mark_written(ny_window window, ny_tablet_home *home, const ny_schema *schema, const ny_part *part,
                               uint32_t row_end, uint64_t *rows, ny_status *status) {
    marker m = {window, home, part, row_end, rows};
    ny_code code = NY_OK;
    if (part->memtable) {
        ny_rwlock_read(&home->rows_lock);
        const ny_timestamp *born = part->memtable->born.values;
        for (uint32_t row = row_end; row-- > 0 && born[row] >= window.start;) mark(&m, row, born[row]);
        ny_rwlock_unlock(&home->rows_lock);
    } else if (ny_rowset_was_born_at_once(part->rowset)) {
        if (ny_window_holds(window, part->rowset->facts.first_born)) ny_bitmap_fill(rows, 0, row_end, true);
    } else if (part->rowset->facts.last_born >= window.start) {
        code = mark_stored(&m, &ny_born_column, status);
    }
    for (uint32_t c = schema->key_count; c < schema->column_count && code == NY_OK; c++)
        code = mark_patches(&m, &schema->columns[c], status);
    return code;
}

ny_code ny_window_mark_ended(ny_window window, ny_tablet_home *home, const ny_part *part, uint32_t row_end,
                             uint64_t *rows, ny_status *status) {
    marker m = {window, home, part, row_end, rows};
    return part->rowset && part->rowset->facts.is_history ? mark_stored(&m, &ny_died_column, status)
                                                          : mark_patches(&m, &ny_died_column, status);
}
