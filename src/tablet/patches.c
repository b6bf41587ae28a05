#include "tablet/patches.h"

#include "tablet/retyped.h"

#define NO_BLOCK UINT32_MAX
enum { SOME_DELTAS = 64 };

ny_patch_list ny_patch_list_empty(const ny_column *column) {
    return (ny_patch_list){
        column, {.physical = NY_I64}, {.physical = NY_I64}, {.physical = ny_type_physical(column->type)}};
}

void ny_patch_list_clear(ny_patch_list *list) {
    ny_vector_clear(&list->positions);
    ny_vector_clear(&list->timestamps);
    ny_vector_clear(&list->values);
}

void ny_patch_list_free(ny_patch_list *list) {
    ny_vector_free(&list->positions);
    ny_vector_free(&list->timestamps);
    ny_vector_free(&list->values);
}

size_t ny_patch_list_bytes(const ny_patch_list *list) {
    return 2 * sizeof(uint64_t) * list->positions.count + ny_vector_size_bytes(&list->values);
}

bool ny_patch_list_add_some_deltas(ny_patch_list *list, const ny_deltas *deltas, uint32_t rowset_id,
                                   ny_delta_place *at) {
    const ny_delta_column *column = ny_deltas_column(deltas, list->column->id);
    while (column && at->block < column->blocks.count && at->item == column->blocks.items[at->block].count)
        *at = (ny_delta_place){at->block + 1, 0};
    if (!column || at->block == column->blocks.count) return false;
    ny_delta_block block = column->blocks.items[at->block];
    uint32_t picks[SOME_DELTAS], count = NY_MIN(block.count - at->item, SOME_DELTAS);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t item = picks[i] = at->item++;
        ny_patch_list_push(list, ny_position(rowset_id, at->block * NY_BLOCK_ROWS + ny_delta_offsets(block)[item]),
                           ny_delta_timestamp(&block.items[item]));
    }
    if (list->column->id != NY_DIED_ID)
        ny_deltas_append_as(column, list->column, block.items, picks, count, &list->values);
    return true;
}

void ny_patch_list_add_deltas(ny_patch_list *list, const ny_deltas *deltas, uint32_t rowset_id) {
    for (ny_delta_place at = {0}; ny_patch_list_add_some_deltas(list, deltas, rowset_id, &at);) continue;
}

/* Callers index arrays by these positions, so a file that is not sorted must not get past here. */
static bool lies_between(const ny_vector *positions, uint32_t from, uint64_t first, uint64_t end) {
    const uint64_t *cells = positions->values;
    bool inside = true;
    for (uint32_t i = from; i < positions->count; i++) inside &= cells[i] - first < end - first;
    return inside;
}

ny_code ny_patch_list_add_file(ny_patch_list *list, const ny_tablet_file *file, uint64_t first_position,
                               uint64_t end_position, ny_status *status) {
    ny_patch_reader reader;
    uint32_t first = 0, end = 0, before = list->positions.count;
    ny_code code = ny_patch_reader_open(&reader, file, list->column, status);
    if (code == NY_OK) code = ny_patch_reader_seek(&reader, first_position, &first, status);
    if (code == NY_OK) code = ny_patch_reader_seek(&reader, end_position, &end, status);
    if (code == NY_OK) code = ny_cursor_read_range(reader.position_cursor, first, end, &list->positions, status);
    if (code == NY_OK) code = ny_cursor_read_range(reader.timestamp_cursor, first, end, &list->timestamps, status);
    if (code == NY_OK && reader.value_cursor)
        code = ny_cursor_read_range(reader.value_cursor, first, end, &list->values, status);
    if (code == NY_OK && !lies_between(&list->positions, before, first_position, end_position))
        code = ny_fail(status, NY_CORRUPTION, "%s: patches are out of order", file->path);
    ny_patch_reader_close(&reader);
    return code;
}

ny_code ny_patch_reader_open(ny_patch_reader *reader, const ny_tablet_file *file, const ny_column *column,
                             ny_status *status) {
    uint32_t column_id = column->id;
    *reader = (ny_patch_reader){
        .file = file, .loaded_block = NO_BLOCK, .positions.physical = NY_I64, .timestamps.physical = NY_I64};
    ny_code code = ny_tablet_file_cursor(file, ny_stream_id(NY_PATCH_POSITIONS, column_id), NY_I64,
                                         &reader->position_cursor, status);
    if (code == NY_OK)
        code = ny_tablet_file_cursor(file, ny_stream_id(NY_PATCH_TIMESTAMPS, column_id), NY_I64,
                                     &reader->timestamp_cursor, status);
    if (code == NY_OK && column_id != NY_DIED_ID)
        code = ny_tablet_file_column(file, NY_PATCH_VALUES, column, &reader->value_cursor, status);
    if (code != NY_OK) return code;
    reader->entry_count = ny_cursor_info(reader->position_cursor)->row_count;
    if (ny_cursor_info(reader->timestamp_cursor)->row_count != reader->entry_count ||
        (reader->value_cursor && ny_cursor_info(reader->value_cursor)->row_count != reader->entry_count))
        return ny_fail(status, NY_CORRUPTION, "%s: the patch streams of column %u differ in length", file->path,
                       column_id);
    return NY_OK;
}

void ny_patch_reader_close(ny_patch_reader *reader) {
    ny_cursor_close(reader->position_cursor);
    ny_cursor_close(reader->timestamp_cursor);
    ny_cursor_close(reader->value_cursor);
    ny_vector_free(&reader->positions);
    ny_vector_free(&reader->timestamps);
}

ny_code ny_patch_reader_load(ny_patch_reader *reader, uint32_t block, bool with_timestamps, ny_status *status) {
    uint32_t count = NY_MIN(reader->entry_count - block * NY_BLOCK_ROWS, NY_BLOCK_ROWS);
    if (block != reader->loaded_block) {
        reader->loaded_block = NO_BLOCK;
        ny_vector_clear(&reader->positions);
        ny_vector_clear(&reader->timestamps);
        ny_code code = ny_cursor_read(reader->position_cursor, block, NULL, count, false, &reader->positions, status);
        if (code != NY_OK) return code;
        reader->loaded_block = block;
    }
    if (!with_timestamps || reader->timestamps.count) return NY_OK;
    return ny_cursor_read(reader->timestamp_cursor, block, NULL, count, false, &reader->timestamps, status);
}

static uint32_t first_block_reaching(const ny_patch_reader *reader, uint64_t position) {
    if (reader->loaded_block != NO_BLOCK) {
        const uint64_t *loaded = reader->positions.values;
        if (loaded[0] < position && position <= loaded[reader->positions.count - 1]) return reader->loaded_block;
    }
    uint32_t low = 0, high = (reader->entry_count + NY_BLOCK_ROWS - 1) / NY_BLOCK_ROWS;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (ny_cursor_zone(reader->position_cursor, middle).max.integer < position) low = middle + 1;
        else high = middle;
    }
    return low;
}

void ny_patch_reader_blocks(const ny_patch_reader *reader, uint64_t first_position, uint64_t last_position,
                            uint32_t *first, uint32_t *end) {
    uint32_t block_count = (reader->entry_count + NY_BLOCK_ROWS - 1) / NY_BLOCK_ROWS;
    uint32_t last = first_block_reaching(reader, last_position + 1);
    *first = first_block_reaching(reader, first_position);
    *end = NY_MIN(last + 1, block_count);
}

ny_code ny_patch_reader_seek(ny_patch_reader *reader, uint64_t position, uint32_t *entry, ny_status *status) {
    uint32_t block = first_block_reaching(reader, position);
    *entry = NY_MIN(block * NY_BLOCK_ROWS, reader->entry_count);
    if (*entry == reader->entry_count) return NY_OK;
    if (block != reader->loaded_block && ny_cursor_zone(reader->position_cursor, block).min.integer >= position)
        return NY_OK;
    ny_code code = ny_patch_reader_load(reader, block, false, status);
    if (code != NY_OK) return code;
    const uint64_t *positions = reader->positions.values;
    uint32_t below = 0;
    for (uint32_t step = NY_BLOCK_ROWS; step; step /= 2)
        below += below + step <= reader->positions.count && positions[below + step - 1] < position ? step : 0;
    *entry += below;
    return NY_OK;
}
