#include "library/arrow/builder.h"

#include "column/format.h"
#include "library/arrow/text.h"
#include "os/prefault.h"

enum { ARRAY_ROWS_MAX = 128 << 10, ARRAY_BYTES = 16 << 20 };

void ny_arrow_builder_init(ny_arrow_builder *builder, const ny_column *columns, uint32_t column_count) {
    *builder = (ny_arrow_builder){columns, column_count, .vectors = NY_NEW_ARRAY(ny_vector, column_count),
                                  .row_bytes = NY_NEW_ARRAY(size_t, column_count)};
    size_t row_bytes = 1;
    for (uint32_t i = 0; i < column_count; i++) {
        builder->vectors[i].physical = ny_type_physical(columns[i].type);
        row_bytes += NY_MAX(ny_physical_width(builder->vectors[i].physical), sizeof(uint32_t));
    }
    builder->rows_max = (uint32_t)NY_MIN(ARRAY_BYTES / row_bytes, ARRAY_ROWS_MAX);
}

void ny_arrow_builder_free(ny_arrow_builder *builder) {
    for (uint32_t i = 0; i < builder->column_count; i++) ny_vector_free(&builder->vectors[i]);
    free(builder->vectors);
    free(builder->row_bytes);
    *builder = (ny_arrow_builder){0};
}

void ny_arrow_builder_expect(ny_arrow_builder *builder, uint64_t row_count) {
    size_t row_bytes = 1;
    for (uint32_t i = 0; i < builder->column_count; i++) row_bytes += builder->row_bytes[i];
    size_t rows = NY_MIN(NY_MIN(row_count, builder->rows_max), ARRAY_BYTES / row_bytes);
    size_t room = rows < row_count && rows >= NY_SCAN_ROWS_MAX ? rows + NY_SCAN_ROWS_MAX : rows;
    for (uint32_t i = 0; i < builder->column_count; i++) {
        ny_vector *vector = &builder->vectors[i];
        size_t width = vector->physical == NY_BYTES ? sizeof(uint32_t) : ny_physical_width(vector->physical);
        ny_vector_reserve(vector, (uint32_t)room, room * builder->row_bytes[i]);
        ny_prefault(vector->values, rows * width);
        if (builder->row_bytes[i]) ny_prefault(vector->bytes, rows * (builder->row_bytes[i] - 1));
    }
}

void ny_arrow_builder_add(ny_arrow_builder *builder, ny_rows rows) {
    for (uint32_t i = 0; i < builder->column_count && rows.count; i++)
        ny_vector_append_range(&builder->vectors[i], &rows.columns[i], 0, rows.count);
    builder->row_count += rows.count;
}

bool ny_arrow_builder_is_full(const ny_arrow_builder *builder) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < builder->column_count; i++)
        if (builder->vectors[i].physical == NY_BYTES) bytes += ny_vector_bytes_end(&builder->vectors[i]);
    return builder->row_count >= builder->rows_max || bytes >= ARRAY_BYTES;
}

static void *pack_booleans(const ny_vector *vector) {
    const uint8_t *cells = vector->values;
    uint8_t *bits = ny_alloc(vector->count / 8 + 1);
    for (size_t at = 0; at < vector->count; at += 8) {
        uint64_t eight = 0;
        memcpy(&eight, cells + at, NY_MIN(vector->count - at, sizeof eight));
        bits[at / 8] = (uint8_t)((eight & 0x0101010101010101U) * 0x0102040810204080U >> 56);
    }
    return bits;
}

static void *widen_decimals(const ny_vector *vector) {
    size_t count = vector->count;
    ny_int128 *wide = ny_alloc((count + 1) * sizeof *wide);
    ny_prefault(wide, count * sizeof *wide);
    if (vector->physical == NY_I32)
        for (size_t i = 0; i < count; i++) wide[i] = ((const int32_t *)vector->values)[i];
    else
        for (size_t i = 0; i < count; i++) wide[i] = ((const int64_t *)vector->values)[i];
    return wide;
}

static void release_column(struct ArrowArray *array) {
    for (int64_t i = 0; i < array->n_buffers; i++) free((void *)array->buffers[i]);
    free(array->buffers);
    array->release = NULL;
}

/* Leaves the vector empty. */
static void give_column(ny_vector *vector, ny_type type, struct ArrowArray *out) {
    ny_vector_reserve(vector, 0, 0);
    size_t null_count = vector->has_nulls ? vector->count - ny_bitmap_count(vector->validity, vector->count) : 0;
    void *rewritten = type.kind == NY_BOOL                                      ? pack_booleans(vector)
                      : ny_type_is_decimal(type) && vector->physical != NY_I128 ? widen_decimals(vector)
                                                                                : NULL;
    const void *buffers[] = {null_count ? vector->validity : NULL, rewritten ? rewritten : vector->values,
                             vector->bytes};
    *out = (struct ArrowArray){.length = vector->count,
                               .null_count = (int64_t)null_count,
                               .n_buffers = vector->physical == NY_BYTES ? 3 : 2,
                               .buffers = ny_memdup(buffers, sizeof buffers),
                               .release = release_column};
    if (!null_count) free(vector->validity);
    if (rewritten) free(vector->values);
    *vector = (ny_vector){.physical = vector->physical};
}

/* A consumer may have moved a child out, which marks it as released. */
static void release_rows(struct ArrowArray *array) {
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->release) array->children[i]->release(array->children[i]);
    free(array->private_data);
    free(array->children);
    array->release = NULL;
}

static ny_code check_strings(const ny_column *column, const ny_vector *strings, ny_status *status) {
    if (ny_vector_bytes_end(strings) > INT32_MAX)
        return ny_fail(status, NY_NOT_SUPPORTED, "column %s has cells too large for an Arrow array",
                       ny_quote_text(column->name).text);
    uint32_t row = column->type.kind == NY_BINARY ? strings->count : ny_strings_find_broken(strings);
    if (row == strings->count) return NY_OK;
    return ny_fail(
        status, NY_BAD_VALUE,
        "column %s holds the string %s, which is not UTF-8; read it in SQL after SET strings_as_blobs = true",
        ny_quote_text(column->name).text, ny_quote(ny_vector_bytes(strings, row)).text);
}

ny_code ny_arrow_builder_finish(ny_arrow_builder *builder, struct ArrowArray *out, ny_status *status) {
    static const void *no_validity[1];
    for (uint32_t i = 0; i < builder->column_count; i++) {
        const ny_vector *vector = &builder->vectors[i];
        if (vector->physical != NY_BYTES || vector->count == 0) continue;
        if (check_strings(&builder->columns[i], vector, status) != NY_OK) return status->code;
        builder->row_bytes[i] = ny_vector_bytes_end(vector) / vector->count + 1;
    }
    struct ArrowArray *children = NY_NEW_ARRAY(struct ArrowArray, builder->column_count);
    *out = (struct ArrowArray){.length = builder->row_count,
                               .n_buffers = 1,
                               .n_children = builder->column_count,
                               .buffers = no_validity,
                               .children = NY_NEW_ARRAY(struct ArrowArray *, builder->column_count),
                               .release = release_rows,
                               .private_data = children};
    for (uint32_t i = 0; i < builder->column_count; i++) {
        out->children[i] = &children[i];
        give_column(&builder->vectors[i], builder->columns[i].type, &children[i]);
    }
    builder->row_count = 0;
    return NY_OK;
}
