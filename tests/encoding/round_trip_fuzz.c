/* Any cells must read, filter and search the same once encoded. */
#include "encoded.h"

/* A control byte makes a NULL, repeats earlier cells, or gives the size of a new one. */
static ny_vector cells_from(ny_reader *input, ny_physical physical) {
    ny_vector cells = {.physical = physical};
    while (input->rest.size && cells.count < 2 * NY_BLOCK_ROWS) {
        uint8_t control = ny_read_u8(input);
        if (control >= 128 && cells.count) {
            ny_vector earlier = {.physical = physical};
            uint32_t count = NY_MIN(cells.count, 1U << control % 8);
            ny_vector_append_range(&earlier, &cells, cells.count - count, count);
            for (unsigned i = 0; i <= control / 8U % 16; i++) ny_vector_append_range(&cells, &earlier, 0, count);
            ny_vector_free(&earlier);
            continue;
        }
        uint8_t cell[64] = {0};
        ny_slice bytes = ny_read_bytes(input, NY_MIN(control % (physical == NY_BYTES ? 64U : 17U), input->rest.size));
        if (bytes.size) memcpy(cell, bytes.data, bytes.size);
        ny_value value = physical == NY_BYTES ? (ny_value){.bytes = bytes} : ny_value_load(physical, cell);
        value.is_null = control == 127;
        ny_vector_append_value(&cells, value);
    }
    return cells;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_reader input = {.rest = {data, size}};
    ny_random random = ny_random_seeded(ny_read_u16(&input));
    ny_vector values = cells_from(&input, NY_I8 + ny_read_u8(&input) % NY_BYTES), sorted = sample_sorted(&values);
    if (values.count) {
        encoded_stream *stream = encoded_create(&values, sample_hints(&random));
        expect_reads_agree(&random, stream, &values);
        expect_filters_agree(&random, stream, &values);
        encoded_free(stream);
    }
    if (sorted.count) {
        encoded_stream *stream = encoded_create(&sorted, sample_hints(&random));
        expect_searches_agree(&random, stream, &sorted);
        encoded_free(stream);
    }
    ny_vector_free(&values);
    ny_vector_free(&sorted);
    return 0;
}
