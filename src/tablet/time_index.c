#include "tablet/time_index.h"

enum {
    SAMPLES = 256,
    INDEXED_ONE_IN = 16,
    LISTED_BLOCKS_MAX = 8, /* A window with more entries than these hold is dense enough to test every block. */
};

/* A timestamp that about one entry in INDEXED_ONE_IN lies above. */
static ny_sort_entry choose_floor(const ny_timestamp *timestamps, uint32_t count) {
    ny_sort_entry samples[SAMPLES], scratch[SAMPLES];
    for (uint64_t i = 0; i < SAMPLES; i++) {
        uint32_t entry = (uint32_t)(i * count / SAMPLES);
        samples[i] = (ny_sort_entry){timestamps[entry], entry};
    }
    ny_sort_entries(samples, scratch, SAMPLES);
    return samples[SAMPLES - SAMPLES / INDEXED_ONE_IN - 1];
}

static ny_code write_streams(ny_segment_writer *writer, uint32_t column_id, const ny_sort_entry *recent, uint32_t count,
                             ny_status *status) {
    ny_vector times = {.physical = NY_I64}, entries = {.physical = NY_I32};
    ny_vector_reserve(&times, count, 0);
    ny_vector_reserve(&entries, count, 0);
    for (uint32_t i = 0; i < count; i++) {
        ((uint64_t *)times.values)[i] = recent[i].key;
        ((uint32_t *)entries.values)[i] = recent[i].index;
    }
    times.count = entries.count = count;
    ny_code code = ny_segment_writer_add_stream(writer, ny_stream_id(NY_RECENT_TIMES, column_id), &times,
                                                (ny_stream_hints){0}, status);
    if (code == NY_OK)
        code = ny_segment_writer_add_stream(writer, ny_stream_id(NY_RECENT_ENTRIES, column_id), &entries,
                                            (ny_stream_hints){0}, status);
    ny_vector_free(&times);
    ny_vector_free(&entries);
    return code;
}

ny_code ny_time_index_write(ny_segment_writer *writer, uint32_t column_id, const ny_vector *timestamps,
                            ny_status *status) {
    if (timestamps->count <= NY_BLOCK_ROWS) return NY_OK;
    const ny_timestamp *cells = timestamps->values;
    ny_sort_entry floor = choose_floor(cells, timestamps->count);
    NY_ARRAY(ny_sort_entry) recent = {0};
    NY_PUSH(recent, floor);
    for (uint32_t entry = 0; entry < timestamps->count; entry++)
        if (cells[entry] > floor.key) NY_PUSH(recent, (ny_sort_entry){cells[entry], entry});
    uint32_t count = (uint32_t)recent.count;
    ny_code code = NY_OK;
    if (count > 1 && recent.items[count - 1].index - recent.items[1].index > 2 * (uint64_t)count) {
        NY_RESERVE(recent, 2 * (size_t)count);
        ny_sort_entries(recent.items, recent.items + count, count);
        code = write_streams(writer, column_id, recent.items, count, status);
    }
    free(recent.items);
    return code;
}

static uint32_t rows_in_block(const ny_cursor *cursor, uint32_t block) {
    return NY_MIN(ny_cursor_info(cursor)->row_count - block * NY_BLOCK_ROWS, NY_BLOCK_ROWS);
}

/* Of the index's blocks, the first that holds `timestamp` or a later one. */
static uint32_t first_block_reaching(const ny_cursor *times, ny_timestamp timestamp) {
    uint32_t low = 0, high = (ny_cursor_info(times)->row_count - 1) / NY_BLOCK_ROWS + 1;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (ny_cursor_zone(times, middle).max.integer < timestamp) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Lists the entries of the index's rows [first, end) by their place in the stream. */
static ny_code list_entries(ny_time_search *search, ny_cursor *times, ny_cursor *entries, uint32_t first, uint32_t end,
                            ny_status *status) {
    ny_vector when = {.physical = NY_I64}, where = {.physical = NY_I32};
    ny_code code = ny_cursor_read_range(times, first, end, &when, status);
    if (code == NY_OK) code = ny_cursor_read_range(entries, first, end, &where, status);
    uint32_t entry_end = NY_MIN(search->end_block * NY_BLOCK_ROWS, ny_cursor_info(search->cursor)->row_count);
    for (uint32_t i = 0; code == NY_OK && i < when.count; i++) {
        ny_timestamp timestamp = ((const ny_timestamp *)when.values)[i];
        uint32_t entry = ((const uint32_t *)where.values)[i];
        if (ny_window_holds(search->window, timestamp) && entry / NY_BLOCK_ROWS >= search->block && entry < entry_end)
            NY_PUSH(search->listed, (ny_sort_entry){entry, i});
    }
    size_t count = search->listed.count;
    NY_RESERVE(search->listed, 2 * count);
    ny_sort_entries(search->listed.items, search->listed.items + count, count);
    search->is_listed = true;
    ny_vector_free(&when);
    ny_vector_free(&where);
    return code;
}

static ny_code consult(ny_time_search *search, const ny_tablet_file *file, uint32_t column_id, ny_cursor *times,
                       ny_status *status) {
    const ny_stream_info *info = ny_cursor_info(times);
    if (info->physical != NY_I64) return ny_fail(status, NY_CORRUPTION, "%s: a time index is malformed", file->path);
    if (search->window.start <= info->zone.min.integer && !NY_PLANTED("time_index_covers_all")) return NY_OK;
    uint32_t first = first_block_reaching(times, search->window.start);
    uint32_t end = first_block_reaching(times, search->window.end) + 1;
    if (end - first > NY_MIN(LISTED_BLOCKS_MAX, search->end_block - search->block)) return NY_OK;
    ny_cursor *entries;
    ny_code code = ny_tablet_file_cursor(file, ny_stream_id(NY_RECENT_ENTRIES, column_id), NY_I32, &entries, status);
    if (code == NY_OK && ny_cursor_info(entries)->row_count != info->row_count)
        code = ny_fail(status, NY_CORRUPTION, "%s: the streams of a time index differ in length", file->path);
    if (code == NY_OK)
        code = list_entries(search, times, entries, first * NY_BLOCK_ROWS, NY_MIN(end * NY_BLOCK_ROWS, info->row_count),
                            status);
    ny_cursor_close(entries);
    return code;
}

ny_code ny_time_search_begin(ny_time_search *search, const ny_tablet_file *file, uint32_t column_id,
                             ny_status *status) {
    search->in_window = (ny_predicate){.lower = {NY_INCLUSIVE, {.integer = search->window.start}},
                                       .upper = {NY_INCLUSIVE, {.integer = search->window.end - 1}}};
    if (search->block + 1 >= search->end_block) return NY_OK;
    ny_cursor *times;
    ny_code code = ny_cursor_open(file->segment, ny_stream_id(NY_RECENT_TIMES, column_id), &times, status);
    if (times) code = consult(search, file, column_id, times, status);
    ny_cursor_close(times);
    return code;
}

bool ny_time_search_next(ny_time_search *search, uint32_t *block) {
    if (search->is_listed) {
        const ny_sort_entry *listed = search->listed.items;
        size_t *at = &search->next_listed;
        while (*at < search->listed.count && listed[*at].key / NY_BLOCK_ROWS < search->block) ++*at;
        search->block = *at < search->listed.count ? (uint32_t)(listed[*at].key / NY_BLOCK_ROWS) : search->end_block;
    }
    for (; !search->is_listed && search->block < search->end_block; search->block++) {
        ny_zone zone = ny_cursor_zone(search->cursor, search->block);
        if (zone.max.integer >= search->window.start && zone.min.integer < search->window.end) break;
    }
    if (search->block >= search->end_block) return false;
    *block = search->block++;
    return true;
}

/* A damaged index may list an entry twice. */
static uint32_t listed_offsets(const ny_time_search *search, uint32_t block, uint16_t *offsets) {
    uint32_t count = 0;
    for (size_t at = search->next_listed;
         at < search->listed.count && search->listed.items[at].key / NY_BLOCK_ROWS == block; at++) {
        uint16_t offset = search->listed.items[at].key % NY_BLOCK_ROWS;
        if (count == 0 || offsets[count - 1] != offset) offsets[count++] = offset;
    }
    return count;
}

ny_code ny_time_search_read(ny_time_search *search, uint32_t block, uint16_t offsets[NY_BLOCK_ROWS],
                            ny_vector *timestamps, ny_status *status) {
    uint32_t count;
    ny_vector_clear(timestamps);
    if (search->is_listed) {
        count = listed_offsets(search, block, offsets);
    } else {
        uint64_t mask[NY_BLOCK_WORDS] = {0};
        uint32_t rows = rows_in_block(search->cursor, block);
        ny_bitmap_fill(mask, 0, rows, true);
        ny_code code = ny_cursor_filter(search->cursor, block, &search->in_window, mask, status);
        if (code != NY_OK) return code;
        count = ny_bitmap_positions(mask, rows, offsets);
    }
    return ny_cursor_read(search->cursor, block, offsets, count, false, timestamps, status);
}

void ny_time_search_end(ny_time_search *search) {
    free(search->listed.items);
}
