#include "sql/import/rows.h"

#include "column/key.h"

ny_import_rows ny_rows_create(const ny_column *columns, uint32_t width) {
    ny_import_rows rows = {width, NY_NEW_ARRAY(ny_vector, width + NY_ROWS_EXTRA)};
    for (uint32_t i = 0; i < width; i++) rows.vectors[i].physical = ny_type_physical(columns[i].type);
    ny_rows_extra(&rows, NY_ROWS_ORIGIN)->physical = NY_I64;
    ny_rows_extra(&rows, NY_ROWS_OMITTED)->physical = NY_BYTES;
    return rows;
}

void ny_rows_free(ny_import_rows *rows) {
    for (uint32_t i = 0; rows->vectors && i < rows->width + NY_ROWS_EXTRA; i++) ny_vector_free(&rows->vectors[i]);
    free(rows->vectors);
    *rows = (ny_import_rows){0};
}

void ny_rows_clear(ny_import_rows *rows) {
    for (uint32_t i = 0; i < rows->width + NY_ROWS_EXTRA; i++) ny_vector_clear(&rows->vectors[i]);
}

size_t ny_rows_size_bytes(const ny_import_rows *rows) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < rows->width + NY_ROWS_EXTRA; i++) bytes += ny_vector_size_bytes(&rows->vectors[i]);
    return bytes;
}

void ny_rows_append(ny_import_rows *rows, const ny_import_rows *source, const uint32_t *selection, uint32_t count) {
    for (uint32_t i = 0; count && i < rows->width + NY_ROWS_EXTRA; i++) {
        if (selection) ny_vector_append_rows(&rows->vectors[i], &source->vectors[i], selection, count);
        else ny_vector_append_range(&rows->vectors[i], &source->vectors[i], 0, count);
    }
}

void ny_rows_complete(ny_import_rows *rows, uint32_t given, uint32_t count) {
    for (uint32_t i = given; i < rows->width; i++)
        ny_vector_append_repeated(&rows->vectors[i], (ny_value){.is_null = true}, count);
    ny_vector_append_repeated(ny_rows_extra(rows, NY_ROWS_ORIGIN), (ny_value){.integer = NY_ORIGIN_KEY_ONLY}, count);
    ny_vector_append_repeated(ny_rows_extra(rows, NY_ROWS_OMITTED), (ny_value){.bytes = {0}}, count);
}

void ny_rows_encode_keys(const ny_import_rows *rows, uint32_t key_count, ny_vector *keys) {
    const ny_vector **columns = NY_NEW_ARRAY(const ny_vector *, key_count);
    for (uint32_t i = 0; i < key_count; i++) columns[i] = &rows->vectors[i];
    ny_keys_encode(columns, key_count, keys);
    free((void *)columns);
}

static void start_batch(ny_rows_batch *view, uint32_t row_count, uint32_t columns_max, ny_op op) {
    view->ops.size = 0;
    memset(ny_buffer_extend(&view->ops, row_count), (int)op, row_count);
    NY_RESERVE(view->columns, columns_max);
    view->batch = (ny_batch){.row_count = row_count, .ops = view->ops.data, .columns = view->columns.items};
}

/* Turns the rows' masks into a bitmap for each column. */
static void transpose_masks(const ny_import_rows *rows, size_t words, ny_rows_batch *view) {
    NY_RESERVE(view->set_words, words * rows->width);
    memset(view->set_words.items, 0, words * rows->width * sizeof(uint64_t));
    for (uint32_t row = 0; row < ny_rows_count(rows); row++) {
        ny_slice omitted = ny_rows_omitted(rows, row);
        for (uint32_t cell = 0; cell < rows->width; cell++)
            if (!ny_mask_has(omitted, cell)) ny_bit_set(view->set_words.items + cell * words, row);
    }
}

const ny_batch *ny_rows_as_batch(const ny_import_rows *rows, const ny_column *columns, uint32_t schema_version,
                                 ny_op op, ny_rows_batch *view) {
    uint32_t count = ny_rows_count(rows);
    start_batch(view, count, rows->width, op);
    view->batch.schema_version = schema_version;
    size_t words = ny_bitmap_words(count);
    bool some_omitted = ny_vector_bytes_end(ny_rows_extra(rows, NY_ROWS_OMITTED)) != 0;
    if (some_omitted) transpose_masks(rows, words, view);
    for (uint32_t cell = 0; cell < rows->width; cell++) {
        const uint64_t *set = some_omitted ? view->set_words.items + cell * words : NULL;
        size_t set_count = set ? ny_bitmap_count(set, count) : count;
        if (set_count == 0) continue;
        view->batch.columns[view->batch.column_count++] =
            (ny_batch_column){columns[cell].id, set_count == count ? NULL : set, rows->vectors[cell]};
    }
    return &view->batch;
}

const ny_batch *ny_rows_pack(const ny_import_rows *rows, ny_rows_batch *view) {
    start_batch(view, ny_rows_count(rows), rows->width + NY_ROWS_EXTRA, NY_OP_INSERT);
    view->batch.column_count = rows->width + NY_ROWS_EXTRA;
    for (uint32_t i = 0; i < view->batch.column_count; i++)
        view->batch.columns[i] = (ny_batch_column){.id = i, .values = rows->vectors[i]};
    return &view->batch;
}

void ny_rows_unpack(const ny_batch *batch, ny_import_rows *rows) {
    NY_ASSERT(batch->column_count == rows->width + NY_ROWS_EXTRA);
    for (uint32_t i = 0; i < batch->column_count; i++) rows->vectors[batch->columns[i].id] = batch->columns[i].values;
}

void ny_rows_batch_free(ny_rows_batch *view) {
    free(view->columns.items);
    free(view->set_words.items);
    ny_buffer_free(&view->ops);
}
