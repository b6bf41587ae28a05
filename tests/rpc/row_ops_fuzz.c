/* Rows of any layout are refused, or decode to a batch that the log's own decoder accepts. */
#include "rpc/convert/row_ops.h"
#include "rpc/message.h"

static void log_and_read_back(const ny_batch *batch) {
    ny_status status;
    ny_buffer logged = {0};
    ny_batch again;
    ny_batch_encode(batch, NULL, batch->row_count, &logged);
    NY_ASSERT(ny_batch_decode(ny_buffer_slice(&logged), &again, &status) == NY_OK);
    free(again.columns);
    ny_buffer_free(&logged);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_reader input = {.rest = {data, size}};
    ny_row_column columns[20];
    ny_row_layout layout = {columns, ny_read_u8(&input) % NY_COUNT(columns), false};
    for (uint32_t i = 0; i < layout.column_count; i++) {
        uint8_t choice = ny_read_u8(&input);
        columns[i] = (ny_row_column){i, (ny_physical)(NY_I8 + choice % NY_BYTES), choice >= 128, 0};
        layout.has_null_bitmap |= columns[i].nullable;
    }
    /* Each field has an allocation of its own, so that reading past either is seen. */
    ny_slice indirect = ny_read_bytes(&input, ny_read_u8(&input));
    Kudu__RowOperationsPB message = {.rows = {input.rest.size, ny_memdup(input.rest.data, input.rest.size)},
                                     .indirect_data = {indirect.size, ny_memdup(indirect.data, indirect.size)}};
    ny_status status;
    ny_arena arena = {0};
    ny_batch batch;
    if (ny_row_ops_decode(&message, &layout, NY_BATCH_BYTES_MAX, &arena, &batch, &status) == NY_OK)
        log_and_read_back(&batch);
    ny_bound_row *bounds = NULL;
    uint32_t count = 0;
    if (ny_row_ops_decode_bounds(&message, &layout, 100, &arena, &bounds, &count, &status) == NY_OK) {
        ny_row_ops again = {0};
        for (uint32_t i = 0; i < count; i++) ny_row_ops_put_bound(&again, &layout, bounds[i]);
        NY_ASSERT(again.rows.size == message.rows.len);
        ny_row_ops_free(&again);
    }
    ny_arena_free(&arena);
    free(message.rows.data);
    free(message.indirect_data.data);
    return 0;
}
