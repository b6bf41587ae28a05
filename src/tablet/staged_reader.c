#include "tablet/staged_reader.h"

#include "tablet/scan_append.h"
#include "tablet/state.h"

enum { ROW_WORK_BYTES = 64 }; /* What applying a row takes besides its cells. */

void ny_staged_reader_open(ny_staged_reader *reader, const ny_schema *table, const ny_staged *staged, bool all_cells) {
    ny_view *view = staged->rows->view;
    const ny_column *columns = view->schema->columns, *own = columns + table->column_count;
    *reader = (ny_staged_reader){.table = table, .facts = &staged->facts};
    for (uint32_t c = 0; c < table->column_count; c++)
        if (c < table->key_count || table->columns[c].is_sequence ||
            (all_cells && ny_bit(staged->facts.used_columns, c)))
            NY_PUSH(reader->columns, &columns[c]);
    reader->table_column_count = (uint32_t)reader->columns.count;
    NY_PUSH(reader->columns, &own[NY_STAGED_OP]);
    for (size_t w = 0; w < ny_staged_mask_words(table); w++)
        if (ny_staged_word_is_used(reader->facts, w)) NY_PUSH(reader->columns, &own[NY_STAGED_MASKS + w]);
    reader->cells = NY_NEW_ARRAY(ny_vector, reader->columns.count);
    for (size_t i = 0; i < reader->columns.count; i++)
        reader->cells[i].physical = ny_type_physical(reader->columns.items[i]->type);
    reader->scan = ny_scan_create(staged->rows->home, ny_view_retain(view), NY_TIMESTAMP_MAX);
    reader->scan->projection = reader->columns.items;
    reader->scan->projection_count = (uint32_t)reader->columns.count;
    reader->reader = ny_scan_reader_open(reader->scan);
}

void ny_staged_reader_close(ny_staged_reader *reader) {
    ny_scan_reader_close(reader->reader);
    ny_scan_close(reader->scan);
    for (size_t i = 0; i < reader->columns.count; i++) ny_vector_free(&reader->cells[i]);
    free(reader->cells);
    free((void *)reader->columns.items);
    ny_arena_free(&reader->arena);
}

void ny_staged_reader_aim(ny_staged_reader *reader, const ny_part *first, size_t count) {
    if (reader->is_aimed) { /* It may hold rows of the part that was left. */
        ny_scan_reader_close(reader->reader);
        reader->reader = ny_scan_reader_open(reader->scan);
    }
    reader->next_part = first;
    reader->end_part = first + count;
    reader->is_aimed = false;
}

static size_t read_bytes(const ny_staged_reader *reader) {
    size_t bytes = (size_t)reader->count * ROW_WORK_BYTES;
    for (size_t i = 0; i < reader->columns.count; i++) bytes += ny_vector_size_bytes(&reader->cells[i]);
    return bytes;
}

ny_code ny_staged_reader_next(ny_staged_reader *reader, size_t bytes, ny_status *status) {
    for (size_t i = 0; i < reader->columns.count; i++) ny_vector_clear(&reader->cells[i]);
    for (reader->count = 0; reader->count == 0 || read_bytes(reader) < bytes;) {
        if (!reader->is_aimed && reader->next_part == reader->end_part) break;
        if (!reader->is_aimed)
            ny_scan_reader_aim(reader->reader, ny_scan_rows_of(reader->scan, reader->next_part++), NULL);
        ny_rows rows;
        ny_code code = ny_scan_reader_append(reader->reader, reader->cells, &rows, status);
        if (code != NY_OK) return code;
        reader->is_aimed = rows.count > 0;
        reader->count += rows.count;
    }
    reader->effects = reader->cells[reader->table_column_count].values;
    return NY_OK;
}

static const uint64_t *masks_of(const ny_staged_reader *reader, uint32_t column_index) {
    size_t at = reader->table_column_count + 1;
    for (size_t w = 0; w < column_index / 64; w++) at += ny_staged_word_is_used(reader->facts, w);
    return reader->cells[at].values;
}

bool ny_staged_reader_sets(const ny_staged_reader *reader, uint32_t row, uint32_t column_index) {
    return masks_of(reader, column_index)[row] >> (column_index % 64) & 1;
}

bool ny_staged_reader_sets_all(const ny_staged_reader *reader, uint32_t row) {
    uint32_t count = 0;
    for (size_t at = reader->table_column_count + 1; at < reader->columns.count; at++)
        count += (uint32_t)__builtin_popcountll(((const uint64_t *)reader->cells[at].values)[row]);
    return count == reader->table->column_count - reader->table->key_count;
}

/* Puts a copy of each replacement before it, to be its delete. */
static void repeat_replacements(ny_staged_reader *reader) {
    if (!memchr(reader->effects, NY_STAGED_REPLACE | NY_STAGED_LACKS_DEFAULTS, reader->count)) return;
    uint32_t *rows = ny_arena_alloc(&reader->arena, 2 * (size_t)reader->count * sizeof *rows), count = 0;
    for (uint32_t row = 0; row < reader->count; row++) {
        if (ny_staged_op_of(reader->effects[row]) == NY_STAGED_REPLACE) rows[count++] = row;
        rows[count++] = row;
    }
    for (size_t i = 0; i < reader->columns.count; i++) {
        ny_vector repeated = {.physical = reader->cells[i].physical};
        ny_vector_append_rows(&repeated, &reader->cells[i], rows, count);
        ny_vector_free(&reader->cells[i]);
        reader->cells[i] = repeated;
    }
    int8_t *effects = reader->cells[reader->table_column_count].values;
    for (uint32_t i = 0; i + 1 < count; i++)
        if (rows[i] == rows[i + 1]) effects[i] = NY_STAGED_DELETE;
    reader->effects = effects;
    reader->count = count;
}

/* NULL if every row sets it. */
static const uint64_t *rows_that_set(ny_staged_reader *reader, uint32_t column_index, uint64_t common) {
    if (common >> (column_index % 64) & 1) return NULL;
    const uint64_t *masks = masks_of(reader, column_index);
    size_t size = ny_bitmap_words(reader->count) * sizeof(uint64_t);
    uint64_t *set = memset(ny_arena_alloc(&reader->arena, size), 0, size);
    for (uint32_t row = 0; row < reader->count; row++)
        set[row / 64] |= (masks[row] >> (column_index % 64) & 1) << (row % 64);
    return set;
}

static uint64_t common_bits(const uint64_t *masks, uint32_t count) {
    uint64_t common = UINT64_MAX;
    for (uint32_t row = 0; row < count; row++) common &= masks[row];
    return common;
}

ny_batch ny_staged_reader_batch(ny_staged_reader *reader) {
    static const uint8_t ops[NY_STAGED_LACKS_DEFAULTS] = {[NY_STAGED_INSERT] = NY_OP_INSERT_IGNORE,
                                                          [NY_STAGED_UPSERT] = NY_OP_UPSERT_IGNORE,
                                                          [NY_STAGED_UPDATE] = NY_OP_UPDATE_IGNORE,
                                                          [NY_STAGED_DELETE] = NY_OP_DELETE_IGNORE,
                                                          [NY_STAGED_REPLACE] = NY_OP_INSERT_IGNORE};
    ny_arena_free(&reader->arena);
    repeat_replacements(reader);
    uint8_t *batch_ops = ny_arena_alloc(&reader->arena, reader->count);
    for (uint32_t row = 0; row < reader->count; row++) batch_ops[row] = ops[ny_staged_op_of(reader->effects[row])];
    ny_batch_column *columns = ny_arena_alloc(&reader->arena, reader->table_column_count * sizeof *columns);
    const uint64_t *masks = NULL;
    uint64_t common = 0;
    for (uint32_t i = 0; i < reader->table_column_count; i++) {
        uint32_t index = (uint32_t)(reader->columns.items[i] - reader->scan->view->schema->columns);
        columns[i] = (ny_batch_column){.id = reader->columns.items[i]->id, .values = reader->cells[i]};
        if (index < reader->table->key_count) continue;
        if (masks != masks_of(reader, index)) common = common_bits(masks = masks_of(reader, index), reader->count);
        columns[i].set = rows_that_set(reader, index, common);
    }
    return (ny_batch){.schema_version = reader->table->version,
                      .row_count = reader->count,
                      .ops = batch_ops,
                      .column_count = reader->table_column_count,
                      .columns = columns};
}
