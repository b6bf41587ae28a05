/* Builds result blocks a column at a time. NULL cells and padding are zero, so that nothing else reaches a client. */
#include "rpc/convert/rows.h"

enum {
    STRING_CELL_BYTES = 16, /* In a row: a u64 offset and a u64 size. */
    PADDING_BYTES = 8,
    SIDECARS_PER_COLUMN = 3,
    MANY_ROWS = 256, /* A block that starts with this many is likely to fill up. */
    TILE_ROWS = 128, /* Rows that stay in the nearest cache while each column passes over them. */
};

struct ny_row_block {
    ny_block_layout layout;
    uint32_t column_count, row_count;
    size_t row_bytes;  /* Without the contents of strings. */
    size_t null_bytes; /* Of the bitmap that ends each row. */
    size_t size_bytes;
    bool is_reused; /* So it has its room, and is likely to fill up again. */
    ny_buffer rows, strings;
    ny_vector *vectors; /* NY_LAYOUT_COLUMNS. */
    ny_reply_column columns[];
};

static size_t cell_bytes(ny_block_layout layout, ny_type type) {
    size_t width = ny_physical_width(ny_type_physical(type));
    if (width == 0) return layout == NY_LAYOUT_COLUMNS ? sizeof(uint32_t) : STRING_CELL_BYTES;
    return layout == NY_LAYOUT_PADDED_ROWS && type.kind == NY_UNIXTIME_MICROS ? width + PADDING_BYTES : width;
}

ny_row_block *ny_row_block_create(ny_block_layout layout, const ny_reply_column *columns, uint32_t column_count) {
    ny_row_block *block = ny_alloc(sizeof *block + column_count * sizeof *columns);
    *block = (ny_row_block){.layout = layout, .column_count = column_count};
    if (layout == NY_LAYOUT_COLUMNS) block->vectors = ny_alloc(column_count * sizeof(ny_vector));
    for (uint32_t c = 0; c < column_count; c++) {
        block->columns[c] = columns[c];
        block->row_bytes += cell_bytes(layout, columns[c].type);
        if (columns[c].nullable) block->null_bytes = (column_count + 7) / 8;
        if (block->vectors) block->vectors[c] = (ny_vector){.physical = ny_type_physical(columns[c].type)};
    }
    block->row_bytes += block->null_bytes;
    return block;
}

void ny_row_block_free(ny_row_block *block) {
    if (!block) return;
    for (uint32_t c = 0; block->vectors && c < block->column_count; c++) ny_vector_free(&block->vectors[c]);
    ny_buffer_free(&block->rows);
    ny_buffer_free(&block->strings);
    free(block->vectors);
    free(block);
}

bool ny_row_block_reuse(ny_row_block *block, ny_block_layout layout, const ny_reply_column *columns,
                        uint32_t column_count) {
    bool fits = block->layout == layout && block->column_count == column_count;
    for (uint32_t c = 0; fits && c < column_count; c++)
        fits = block->columns[c].type.kind == columns[c].type.kind && block->columns[c].nullable == columns[c].nullable;
    if (!fits) return false;
    for (uint32_t c = 0; block->vectors && c < column_count; c++) ny_vector_clear(&block->vectors[c]);
    block->rows.size = block->strings.size = block->size_bytes = block->row_count = 0;
    block->is_reused = true;
    return true;
}

size_t ny_row_block_memory_bytes(const ny_row_block *block) {
    size_t bytes = block->rows.capacity + block->strings.capacity;
    for (uint32_t c = 0; block->vectors && c < block->column_count; c++)
        bytes += ny_vector_memory_bytes(&block->vectors[c]);
    return bytes;
}

size_t ny_row_block_bytes(const ny_row_block *block) {
    return block->size_bytes;
}

static size_t string_bytes(const ny_vector *vector, uint32_t first, uint32_t count) {
    const uint32_t *offsets = vector->values;
    return vector->physical == NY_BYTES ? offsets[first + count] - offsets[first] : 0;
}

static size_t bytes_of_rows(const ny_row_block *block, const ny_vector *vectors, uint32_t first, uint32_t count) {
    size_t bytes = count * block->row_bytes;
    for (uint32_t c = 0; c < block->column_count; c++) bytes += string_bytes(&vectors[c], first, count);
    return bytes;
}

static uint32_t rows_that_fill(const ny_row_block *block, const ny_vector *vectors, uint32_t first, uint32_t count,
                               size_t bytes_max) {
    if (block->size_bytes + bytes_of_rows(block, vectors, first, count) <= bytes_max) return count;
    uint32_t low = 1;
    while (low < count) {
        uint32_t middle = (low + count) / 2;
        if (block->size_bytes + bytes_of_rows(block, vectors, first, middle) < bytes_max) low = middle + 1;
        else count = middle;
    }
    return count;
}

/* Makes room for `times` as much as the given rows, so that a full block is not copied as it grows. */
static void reserve(ny_row_block *block, const ny_vector *vectors, uint32_t first, uint32_t count, size_t times) {
    size_t all_strings = 0;
    for (uint32_t c = 0; c < block->column_count; c++) {
        size_t bytes = string_bytes(&vectors[c], first, count) * times;
        if (block->vectors) ny_vector_reserve(&block->vectors[c], (uint32_t)(count * times), bytes);
        all_strings += bytes;
    }
    if (block->vectors) return;
    ny_buffer_reserve(&block->rows, count * times * block->row_bytes);
    ny_buffer_reserve(&block->strings, all_strings);
}

static inline __attribute__((always_inline)) void
scatter_width(uint8_t *restrict out, size_t stride, const uint8_t *restrict cells, size_t width, uint32_t count) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) memcpy(out + i * stride, cells + i * width, width);
}

static void scatter_cells(uint8_t *out, size_t stride, const ny_vector *vector, uint32_t first, uint32_t count) {
    size_t width = ny_physical_width(vector->physical);
    const uint8_t *cells = (const uint8_t *)vector->values + first * width;
    switch (width) {
    case 1: scatter_width(out, stride, cells, 1, count); break;
    case 2: scatter_width(out, stride, cells, 2, count); break;
    case 4: scatter_width(out, stride, cells, 4, count); break;
    case 8: scatter_width(out, stride, cells, 8, count); break;
    default: scatter_width(out, stride, cells, 16, count); break;
    }
}

static void scatter_strings(ny_row_block *block, uint8_t *out, const ny_vector *vector, uint32_t first,
                            uint32_t count) {
    const uint32_t *offsets = (const uint32_t *)vector->values + first;
    size_t stride = block->row_bytes;
    if (vector->has_nulls) {
        for (uint32_t i = 0; i < count; i++) {
            if (!ny_bit(vector->validity, first + i)) continue;
            ny_slice text = ny_vector_bytes(vector, first + i);
            memcpy(out + i * stride, (uint64_t[]){block->strings.size, text.size}, STRING_CELL_BYTES);
            ny_put_bytes(&block->strings, text.data, text.size);
        }
        return;
    }
    uint64_t shift = block->strings.size - offsets[0];
    for (uint32_t i = 0; i < count; i++)
        memcpy(out + i * stride, (uint64_t[]){offsets[i] + shift, offsets[i + 1] - offsets[i]}, STRING_CELL_BYTES);
    if (offsets[count] > offsets[0])
        ny_put_bytes(&block->strings, vector->bytes + offsets[0], offsets[count] - offsets[0]);
}

static void append_tile(ny_row_block *block, const ny_vector *vectors, uint32_t first, uint32_t count) {
    size_t stride = block->row_bytes;
    uint8_t *cell = memset(ny_buffer_extend(&block->rows, count * stride), 0, count * stride);
    uint8_t *nulls = cell + stride - block->null_bytes;
    for (uint32_t c = 0; c < block->column_count; c++) {
        const ny_vector *vector = &vectors[c];
        size_t width = cell_bytes(block->layout, block->columns[c].type);
        if (vector->physical == NY_BYTES) scatter_strings(block, cell, vector, first, count);
        else scatter_cells(cell, stride, vector, first, count);
        for (uint32_t i = 0; vector->has_nulls && block->columns[c].nullable && i < count; i++) {
            if (ny_bit(vector->validity, first + i)) continue;
            memset(cell + i * stride, 0, width);
            nulls[i * stride + c / 8] |= (uint8_t)(1U << c % 8);
        }
        cell += width;
    }
}

uint32_t ny_row_block_append(ny_row_block *block, const ny_vector *vectors, uint32_t first, uint32_t count,
                             size_t bytes_max) {
    count = rows_that_fill(block, vectors, first, count, bytes_max);
    size_t bytes = bytes_of_rows(block, vectors, first, count);
    if (bytes > 0 && !block->is_reused && block->row_count < MANY_ROWS && count >= MANY_ROWS)
        reserve(block, vectors, first, count, bytes_max / bytes + 1 + (block->vectors ? NY_BLOCK_ROWS / count + 1 : 0));
    if (block->vectors) {
        for (uint32_t c = 0; c < block->column_count; c++)
            ny_vector_append_range(&block->vectors[c], &vectors[c], first, count);
    } else if (bytes > 0) {
        for (uint32_t done = 0; done < count; done += TILE_ROWS)
            append_tile(block, vectors, first + done, NY_MIN(count - done, TILE_ROWS));
    }
    block->row_count += count;
    block->size_bytes += bytes;
    return count;
}

ny_vector *ny_row_block_open_columns(ny_row_block *block) {
    return (block->is_reused || block->row_count >= MANY_ROWS) && block->column_count > 0 ? block->vectors : NULL;
}

uint32_t ny_row_block_keep(ny_row_block *block, uint32_t count, size_t bytes_max) {
    count = rows_that_fill(block, block->vectors, block->row_count, count, bytes_max);
    block->size_bytes += bytes_of_rows(block, block->vectors, block->row_count, count);
    block->row_count += count;
    return count;
}

static void empty_null_strings(ny_vector *vector) {
    uint32_t *offsets = vector->values, end = 0;
    for (uint32_t row = 0, start = 0; row < vector->count; row++) {
        uint32_t size = ny_bit(vector->validity, row) ? offsets[row + 1] - start : 0;
        if (size && end != start) memmove(vector->bytes + end, vector->bytes + start, size);
        start = offsets[row + 1];
        offsets[row + 1] = end += size;
    }
}

static void clear_null_cells(ny_vector *vector) {
    size_t width = ny_physical_width(vector->physical);
    if (width == 0) empty_null_strings(vector);
    for (size_t w = 0; width && w < ny_bitmap_words(vector->count); w++)
        for (uint64_t nulls = ~vector->validity[w]; nulls; nulls &= nulls - 1) {
            size_t row = w * 64 + (size_t)__builtin_ctzll(nulls);
            if (row < vector->count) memset((uint8_t *)vector->values + row * width, 0, width);
        }
}

static ny_slice validity_of(ny_vector *vector) {
    if (vector->count == 0) return (ny_slice){0};
    uint64_t *validity = ny_vector_track_nulls(vector);
    ny_bitmap_fill(validity, vector->count, -vector->count % 8, false);
    return (ny_slice){(const uint8_t *)validity, (vector->count + 7) / 8};
}

static size_t columns_to_wire(ny_row_block *block, ny_arena *arena, Kudu__ColumnarRowBlockPB *wire,
                              ny_slice *sidecars) {
    int32_t count = 0;
    NY_SET_FIELD(wire, num_rows, block->row_count);
    wire->n_columns = block->column_count;
    wire->columns = ny_message_new_list(arena, &kudu__columnar_row_block_pb__column__descriptor, wire->n_columns);
    for (uint32_t c = 0; c < block->column_count; c++) {
        ny_vector *vector = &block->vectors[c];
        bool is_string = vector->physical == NY_BYTES;
        if (vector->has_nulls) clear_null_cells(vector);
        size_t cell_count = vector->count + (is_string && vector->count > 0);
        NY_SET_FIELD(wire->columns[c], data_sidecar, count);
        sidecars[count++] = (ny_slice){vector->values, cell_count * cell_bytes(block->layout, block->columns[c].type)};
        if (is_string) {
            NY_SET_FIELD(wire->columns[c], varlen_data_sidecar, count);
            sidecars[count++] = (ny_slice){vector->bytes, ny_vector_bytes_end(vector)};
        }
        if (block->columns[c].nullable) {
            NY_SET_FIELD(wire->columns[c], non_null_bitmap_sidecar, count);
            sidecars[count++] = validity_of(vector);
        }
    }
    if (count == 0) sidecars[count++] = (ny_slice){0}; /* Clients may fetch the first without looking. */
    return (size_t)count;
}

static size_t rows_to_wire(const ny_row_block *block, Kudu__RowwiseRowBlockPB *wire, ny_slice *sidecars) {
    NY_SET_FIELD(wire, num_rows, (int32_t)block->row_count);
    NY_SET_FIELD(wire, rows_sidecar, 0);
    sidecars[0] = ny_buffer_slice(&block->rows);
    if (block->strings.size == 0) return 1;
    NY_SET_FIELD(wire, indirect_data_sidecar, 1);
    sidecars[1] = ny_buffer_slice(&block->strings);
    return 2;
}

size_t ny_row_block_to_wire(ny_row_block *block, ny_arena *arena, Kudu__Tserver__ScanResponsePB *reply,
                            const ny_slice **sidecars) {
    size_t count_max = 2 + (block->vectors ? SIDECARS_PER_COLUMN * (size_t)block->column_count : 0);
    ny_slice *list = ny_arena_alloc(arena, count_max * sizeof *list);
    *sidecars = list;
    if (block->vectors) {
        reply->columnar_data = ny_message_new(arena, &kudu__columnar_row_block_pb__descriptor);
        return columns_to_wire(block, arena, reply->columnar_data, list);
    }
    reply->data = ny_message_new(arena, &kudu__rowwise_row_block_pb__descriptor);
    return rows_to_wire(block, reply->data, list);
}
