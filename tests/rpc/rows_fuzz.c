/* Whatever columnar block a server sends, it is refused or every cell can be read. */
#include "base/hash.h"
#include "rpc/convert/rows.h"

enum { COLUMNS_MAX = 3, SIDECARS_MAX = 8 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const ny_type_kind kinds[] = {NY_STRING, NY_BOOL, NY_INT32, NY_DECIMAL128};
    ny_reader input = {.rest = {data, size}};
    ny_arena arena = {0};
    Kudu__ColumnarRowBlockPB wire = KUDU__COLUMNAR_ROW_BLOCK_PB__INIT;
    wire.num_rows = (int64_t)ny_read_unsigned(&input, ny_read_u8(&input) % 9);
    wire.n_columns = ny_read_u8(&input) % (COLUMNS_MAX + 1);
    wire.columns = ny_message_new_list(&arena, &kudu__columnar_row_block_pb__column__descriptor, wire.n_columns);
    ny_reply_column columns[COLUMNS_MAX];
    ny_vector vectors[COLUMNS_MAX];
    for (size_t c = 0; c < wire.n_columns; c++) {
        uint8_t form = ny_read_u8(&input);
        columns[c] = (ny_reply_column){{.kind = kinds[form % NY_COUNT(kinds)]}, form & 4};
        vectors[c] = (ny_vector){.physical = ny_type_physical(columns[c].type)};
        NY_SET_FIELD(wire.columns[c], data_sidecar, ny_read_u8(&input) % 10 - 1);
        NY_SET_FIELD(wire.columns[c], varlen_data_sidecar, ny_read_u8(&input) % 10 - 1);
        NY_SET_FIELD(wire.columns[c], non_null_bitmap_sidecar, ny_read_u8(&input) % 10 - 1);
    }
    ny_slice sidecars[SIDECARS_MAX];
    size_t count = 0;
    while (count < SIDECARS_MAX && !input.failed) sidecars[count++] = ny_read_bytes(&input, ny_read_u8(&input));

    ny_status status;
    uint32_t row_count = 0;
    ny_buffer room = {0};
    ny_code code = ny_columns_from_wire(&wire, sidecars, count, columns, (uint32_t)wire.n_columns, &room, vectors,
                                        &row_count, &status);
    for (size_t c = 0; c < wire.n_columns; c++) {
        NY_ASSERT(code != NY_OK || vectors[c].count == row_count);
        for (uint32_t row = 0; row < row_count; row++) {
            ny_value value = ny_vector_get(&vectors[c], row);
            if (vectors[c].physical == NY_BYTES && !value.is_null) (void)ny_hash(value.bytes);
        }
    }
    ny_buffer_free(&room);
    ny_arena_free(&arena);
    return 0;
}
