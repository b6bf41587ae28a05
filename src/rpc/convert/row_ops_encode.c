/* Writing rows. */
#include "rpc/convert/row_ops.h"
#include "rpc/message.h"

Kudu__RowOperationsPB *ny_row_ops_message(const ny_row_ops *ops, ny_arena *arena) {
    Kudu__RowOperationsPB *message = ny_message_new(arena, &kudu__row_operations_pb__descriptor);
    NY_SET_FIELD(message, rows, ny_field_bytes(ny_buffer_slice(&ops->rows)));
    NY_SET_FIELD(message, indirect_data, ny_field_bytes(ny_buffer_slice(&ops->indirect)));
    return message;
}

void ny_row_ops_free(ny_row_ops *ops) {
    ny_buffer_free(&ops->rows);
    ny_buffer_free(&ops->indirect);
}

/* Where a row's bitmaps lie in the buffer. */
typedef struct {
    size_t set, nulls;
} row_start;

static row_start begin_row(ny_row_ops *ops, const ny_row_layout *layout, uint8_t type) {
    ny_put_u8(&ops->rows, type);
    size_t bitmap_bytes = (layout->column_count + 7) / 8, size = bitmap_bytes * (layout->has_null_bitmap ? 2 : 1);
    row_start start = {ops->rows.size, ops->rows.size + bitmap_bytes};
    memset(ny_buffer_extend(&ops->rows, size), 0, size);
    return start;
}

static void mark(ny_row_ops *ops, size_t bitmap, uint32_t column) {
    ops->rows.data[bitmap + column / 8] |= (uint8_t)(1U << column % 8);
}

static void put_string(ny_row_ops *ops, ny_slice string) {
    ny_put_u64(&ops->rows, ops->indirect.size);
    ny_put_u64(&ops->rows, string.size);
    ny_put_bytes(&ops->indirect, string.data, string.size);
}

static void put_cell(ny_row_ops *ops, const ny_vector *values, size_t row) {
    const uint8_t *cells = values->values;
    switch (ny_physical_width(values->physical)) {
    case 0: put_string(ops, ny_vector_bytes(values, (uint32_t)row)); break;
    case 1: ny_put_u8(&ops->rows, cells[row]); break;
    case 2: ny_put_bytes(&ops->rows, cells + row * 2, 2); break;
    case 4: ny_put_bytes(&ops->rows, cells + row * 4, 4); break;
    case 8: ny_put_bytes(&ops->rows, cells + row * 8, 8); break;
    default: ny_put_bytes(&ops->rows, cells + row * 16, 16); break;
    }
}

void ny_row_ops_put_batch(ny_row_ops *ops, const ny_row_layout *layout, const ny_batch *batch, const uint32_t *rows,
                          uint32_t count) {
    typedef struct {
        uint32_t index; /* In the layout. */
        const ny_batch_column *column;
    } given_column;
    NY_ARRAY(given_column) given = {0};
    for (uint32_t i = 0; i < layout->column_count; i++) {
        const ny_batch_column *column = ny_batch_find(batch, layout->columns[i].id);
        if (column) NY_PUSH(given, (given_column){i, column});
    }
    for (uint32_t at = 0; at < count; at++) {
        uint32_t row = rows ? rows[at] : at;
        row_start start = begin_row(ops, layout, batch->ops[row]);
        for (size_t i = 0; i < given.count; i++) {
            const ny_batch_column *column = given.items[i].column;
            if (!ny_batch_sets(column, row)) continue;
            mark(ops, start.set, given.items[i].index);
            if (!ny_vector_is_null(&column->values, row)) {
                put_cell(ops, &column->values, row);
            } else {
                NY_ASSERT(layout->columns[given.items[i].index].nullable);
                mark(ops, start.nulls, given.items[i].index);
            }
        }
    }
    free(given.items);
}

void ny_row_ops_put_bound(ny_row_ops *ops, const ny_row_layout *layout, ny_bound_row row) {
    row_start start = begin_row(ops, layout, (uint8_t)row.type);
    for (uint32_t i = 0; i < layout->column_count; i++) {
        if (row.values[i].is_null) continue;
        ny_physical physical = layout->columns[i].physical;
        mark(ops, start.set, i);
        if (physical == NY_BYTES) put_string(ops, row.values[i].bytes);
        else ny_value_store(physical, row.values[i], ny_buffer_extend(&ops->rows, ny_physical_width(physical)));
    }
}
