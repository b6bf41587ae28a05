/* Births, deaths and each column's patches, in each file and in memory, offer their touches in turn. The finder keeps
 * the least, and once it has enough the last of those cuts the later sources short. */
#include "tablet/touches.h"

#include "tablet/patches.h"
#include "tablet/time_index.h"

static bool overlaps(ny_window window, ny_timestamp oldest, ny_timestamp newest) {
    return newest >= window.start && oldest < window.end;
}

static bool counts(const ny_touch_finder *finder, uint32_t column_id) {
    return column_id == NY_DIED_ID || ny_schema_find_id(finder->schema, column_id) >= 0;
}

static bool attachment_counts(const ny_touch_finder *finder, const ny_attachment *attachment) {
    const ny_file_facts *facts = &attachment->file->facts;
    if (facts->kind == NY_FILE_UNDO && NY_PLANTED("changes_ignore_undo")) return false;
    return facts->kind != NY_FILE_FOLDED && overlaps(finder->window, facts->oldest, facts->newest) &&
           counts(finder, attachment->column_id);
}

static bool deltas_count(const ny_touch_finder *finder, const ny_delta_column *column) {
    return column->newest >= finder->window.start && counts(finder, column->id);
}

static bool has_births(const ny_touch_finder *finder, const ny_rowset_facts *facts) {
    return overlaps(finder->window, facts->first_born, facts->last_born);
}

static bool has_stored_deaths(const ny_touch_finder *finder, const ny_rowset_facts *facts) {
    return facts->is_history && overlaps(finder->window, facts->first_born, facts->last_died);
}

/* The rows [*first, *end) of a memtable were born in the window. */
static void rows_born(const ny_touch_finder *finder, const ny_memtable *memtable, uint32_t *first, uint32_t *end) {
    *first = ny_memtable_rows_born_before(memtable, finder->window.start);
    *end = ny_memtable_rows_born_before(memtable, finder->window.end);
}

static uint64_t deltas_bound(const ny_touch_finder *finder, const ny_deltas *deltas) {
    uint64_t bound = 0;
    for (size_t c = 0; deltas && c < deltas->columns.count; c++)
        if (deltas_count(finder, &deltas->columns.items[c])) bound += deltas->columns.items[c].count;
    return bound;
}

uint64_t ny_touches_bound(const ny_touch_finder *finder, const ny_part *part) {
    uint32_t first = 0, end = 0;
    ny_rwlock_read(&finder->home->rows_lock);
    if (part->memtable) rows_born(finder, part->memtable, &first, &end);
    uint64_t bound = end - first + deltas_bound(finder, part->active) + deltas_bound(finder, part->frozen);
    ny_rwlock_unlock(&finder->home->rows_lock);
    const ny_rowset *rowset = part->rowset;
    if (!rowset) return bound;
    if (has_births(finder, &rowset->facts)) bound += rowset->facts.row_count;
    if (has_stored_deaths(finder, &rowset->facts)) bound += rowset->facts.row_count;
    for (size_t i = 0; i < rowset->attachments.count; i++)
        if (attachment_counts(finder, &rowset->attachments.items[i])) bound += rowset->attachments.items[i].count;
    return bound;
}

/* Merges the fresh touches, in which each row's are in time order, into those found. */
static void absorb(ny_touch_finder *finder) {
    size_t fresh_count = finder->fresh.count, found_count = finder->found.count, count = 0;
    if (fresh_count == 0) return;
    NY_RESERVE(finder->order, 2 * fresh_count);
    NY_RESERVE(finder->merged, found_count + fresh_count);
    const ny_touch *fresh = finder->fresh.items, *found = finder->found.items;
    ny_sort_entry *order = finder->order.items;
    for (uint32_t i = 0; i < fresh_count; i++) order[i] = (ny_sort_entry){fresh[i].row, i};
    ny_sort_entries(order, order + fresh_count, fresh_count);
    ny_touch *merged = finder->merged.items;
    for (size_t a = 0, b = 0; a < found_count || b < fresh_count;) {
        bool is_old = b == fresh_count || (a < found_count && ny_touch_precedes(found[a], fresh[order[b].index]));
        ny_touch touch = is_old ? found[a++] : fresh[order[b++].index];
        if (count && !ny_touch_precedes(merged[count - 1], touch)) merged[count - 1].kinds |= touch.kinds;
        else if (count == finder->limit) break;
        else merged[count++] = touch;
    }
    if (count == finder->limit) finder->cutoff = merged[count - 1];
    ny_touch_list spare = finder->found;
    finder->found = finder->merged;
    finder->found.count = count;
    finder->merged = spare;
    finder->fresh.count = 0;
}

/* False if the touch lies past all that is wanted. */
static inline bool offer(ny_touch_finder *finder, ny_touch touch) {
    if (ny_touch_precedes(finder->cutoff, touch)) return false;
    if (ny_touch_precedes(touch, finder->from)) return true;
    NY_PUSH(finder->fresh, touch);
    if (finder->fresh.count >= finder->limit) absorb(finder);
    return true;
}

static uint32_t kinds_of(uint32_t column_id) {
    return column_id == NY_BORN_ID ? NY_TOUCH_BIRTH : column_id == NY_DIED_ID ? NY_TOUCH_DEATH : NY_TOUCH_PATCH;
}

static void offer_delta_block(ny_touch_finder *finder, ny_delta_block block, uint32_t first_row, uint32_t kinds) {
    const uint16_t *offsets = ny_delta_offsets(block);
    for (uint32_t i = 0; i < block.shuffled_count; i++) {
        ny_timestamp timestamp = ny_delta_timestamp(&block.items[i]);
        if (ny_window_holds(finder->window, timestamp))
            offer(finder, (ny_touch){timestamp, first_row + offsets[i], kinds});
    }
    uint32_t end = ny_delta_block_first_since(block, finder->window.end);
    for (uint32_t i = ny_delta_block_first_since(block, finder->window.start); i < end; i++) {
        uint32_t row = first_row + offsets[i];
        if (row >= finder->from.row && row <= finder->cutoff.row)
            offer(finder, (ny_touch){ny_delta_timestamp(&block.items[i]), row, kinds});
    }
}

/* The lock is let go between columns, when one may be added: so they are taken by id. */
static void offer_deltas(ny_touch_finder *finder, const ny_deltas *deltas, uint32_t column_id) {
    if (!deltas) return;
    ny_rwlock_read(&finder->home->rows_lock);
    const ny_delta_column *column = ny_deltas_column(deltas, column_id);
    size_t block_count = column && column->newest >= finder->window.start ? column->blocks.count : 0;
    for (uint32_t b = finder->from.row / NY_BLOCK_ROWS; b < block_count && b <= finder->cutoff.row / NY_BLOCK_ROWS; b++)
        if (column->blocks.items[b].count && column->blocks.items[b].newest >= finder->window.start)
            offer_delta_block(finder, column->blocks.items[b], b * NY_BLOCK_ROWS, kinds_of(column_id));
    ny_rwlock_unlock(&finder->home->rows_lock);
    absorb(finder);
}

static void offer_memtable_births(ny_touch_finder *finder, const ny_memtable *memtable) {
    uint32_t row, end;
    ny_rwlock_read(&finder->home->rows_lock);
    rows_born(finder, memtable, &row, &end);
    const ny_timestamp *born = memtable->born.values;
    for (row = NY_MAX(row, finder->from.row); row < end; row++)
        if (!offer(finder, (ny_touch){born[row], row, NY_TOUCH_BIRTH})) break;
    ny_rwlock_unlock(&finder->home->rows_lock);
    absorb(finder);
}

/* A rowset's `born` or `died`. */
static ny_code offer_stored(ny_touch_finder *finder, const ny_rowset *rowset, uint32_t column_id, ny_status *status) {
    ny_time_search search = {.window = finder->window,
                             .block = finder->from.row / NY_BLOCK_ROWS,
                             .end_block = finder->cutoff.row / NY_BLOCK_ROWS + 1};
    const ny_column *column = column_id == NY_BORN_ID ? &ny_born_column : &ny_died_column;
    ny_code code = ny_rowset_open_column(rowset, column, &search.cursor, status);
    if (code == NY_OK) code = ny_time_search_begin(&search, rowset->file, column_id, status);
    uint16_t offsets[NY_BLOCK_ROWS];
    bool goes_on = true;
    for (uint32_t block; code == NY_OK && goes_on && ny_time_search_next(&search, &block);) {
        code = ny_time_search_read(&search, block, offsets, &finder->timestamps, status);
        const ny_timestamp *timestamps = finder->timestamps.values;
        for (uint32_t i = 0; code == NY_OK && goes_on && i < finder->timestamps.count; i++)
            goes_on = offer(finder, (ny_touch){timestamps[i], block * NY_BLOCK_ROWS + offsets[i], kinds_of(column_id)});
    }
    ny_cursor_close(search.cursor);
    ny_time_search_end(&search);
    absorb(finder);
    return code;
}

/* One hot row may fill many blocks of a patch file. */
static bool lies_before_from(const ny_touch_finder *finder, const ny_patch_reader *file, uint32_t block,
                             uint64_t first_position) {
    return finder->from.timestamp && ny_cursor_zone(file->position_cursor, block).max.integer <= first_position &&
           ny_cursor_zone(file->timestamp_cursor, block).max.integer < finder->from.timestamp;
}

static ny_code offer_patches(ny_touch_finder *finder, ny_patch_reader *file, ny_time_search *search, uint32_t rowset_id,
                             uint32_t kinds, ny_status *status) {
    uint64_t first_position = ny_position(rowset_id, finder->from.row);
    uint16_t offsets[NY_BLOCK_ROWS];
    for (uint32_t block; ny_time_search_next(search, &block);) {
        if (lies_before_from(finder, file, block, first_position)) continue;
        ny_vector_clear(&finder->positions);
        ny_code code = ny_time_search_read(search, block, offsets, &finder->timestamps, status);
        if (code == NY_OK)
            code = ny_cursor_read(file->position_cursor, block, offsets, finder->timestamps.count, false,
                                  &finder->positions, status);
        if (code != NY_OK) return code;
        const uint64_t *positions = finder->positions.values, *timestamps = finder->timestamps.values;
        for (uint32_t i = 0; i < finder->positions.count; i++) {
            if (positions[i] < first_position) continue;
            if (positions[i] >> 32 != rowset_id ||
                !offer(finder, (ny_touch){timestamps[i], (uint32_t)positions[i], kinds}))
                return NY_OK;
        }
    }
    return NY_OK;
}

static ny_code offer_file(ny_touch_finder *finder, uint32_t rowset_id, const ny_attachment *attachment,
                          ny_status *status) {
    uint32_t column_id = attachment->column_id;
    ny_patch_reader file;
    ny_time_search search = {.window = finder->window};
    ny_code code = ny_patch_reader_open(&file, attachment->file, ny_patched_column(finder->schema, column_id), status);
    if (code == NY_OK) {
        search.cursor = file.timestamp_cursor;
        ny_patch_reader_blocks(&file, ny_position(rowset_id, finder->from.row),
                               ny_position(rowset_id, finder->cutoff.row), &search.block, &search.end_block);
        code = ny_time_search_begin(&search, attachment->file, column_id, status);
    }
    if (code == NY_OK) code = offer_patches(finder, &file, &search, rowset_id, kinds_of(column_id), status);
    ny_patch_reader_close(&file);
    ny_time_search_end(&search);
    absorb(finder);
    return code;
}

static ny_code offer_births(ny_touch_finder *finder, const ny_rowset *rowset, ny_status *status) {
    if (!ny_rowset_was_born_at_once(rowset)) return offer_stored(finder, rowset, NY_BORN_ID, status);
    for (uint32_t row = finder->from.row; row < rowset->facts.row_count; row++)
        if (!offer(finder, (ny_touch){rowset->facts.first_born, row, NY_TOUCH_BIRTH})) break;
    absorb(finder);
    return NY_OK;
}

static ny_code offer_rowset(ny_touch_finder *finder, const ny_rowset *rowset, ny_status *status) {
    ny_code code = has_births(finder, &rowset->facts) ? offer_births(finder, rowset, status) : NY_OK;
    if (code == NY_OK && has_stored_deaths(finder, &rowset->facts))
        code = offer_stored(finder, rowset, NY_DIED_ID, status);
    for (size_t i = 0; i < rowset->attachments.count && code == NY_OK; i++)
        if (attachment_counts(finder, &rowset->attachments.items[i]))
            code = offer_file(finder, rowset->facts.id, &rowset->attachments.items[i], status);
    return code;
}

ny_code ny_touches_find(ny_touch_finder *finder, const ny_part *part, ny_touch from, uint32_t limit,
                        ny_status *status) {
    finder->timestamps.physical = finder->positions.physical = NY_I64;
    finder->found.count = 0;
    finder->limit = limit;
    finder->from = from;
    finder->cutoff = (ny_touch){NY_TIMESTAMP_MAX, part->rowset ? part->rowset->facts.row_count - 1 : UINT32_MAX, 0};
    if (from.row > finder->cutoff.row) return NY_OK;
    const ny_schema *schema = finder->schema;
    if (part->memtable) offer_memtable_births(finder, part->memtable);
    for (uint32_t c = schema->key_count; c <= schema->column_count; c++) {
        uint32_t column_id = c < schema->column_count ? schema->columns[c].id : NY_DIED_ID;
        offer_deltas(finder, part->frozen, column_id);
        offer_deltas(finder, part->active, column_id);
    }
    return part->rowset ? offer_rowset(finder, part->rowset, status) : NY_OK;
}

size_t ny_touch_finder_memory_bytes(const ny_touch_finder *finder) {
    return (finder->found.capacity + finder->fresh.capacity + finder->merged.capacity) * sizeof(ny_touch) +
           finder->order.capacity * sizeof(ny_sort_entry);
}

void ny_touch_finder_free(ny_touch_finder *finder) {
    free(finder->found.items);
    free(finder->fresh.items);
    free(finder->merged.items);
    free(finder->order.items);
    ny_vector_free(&finder->timestamps);
    ny_vector_free(&finder->positions);
}
