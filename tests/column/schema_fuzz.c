/* What decodes must encode to the same bytes. */
#include "column/samples.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const ny_schema *schema = make_schema_of_every_type();
    ny_buffer input = {0}, again = {0};
    ny_schema_encode(schema, &input);
    ny_schema_release(schema);
    fuzz_input(data, size, &input);
    ny_reader reader = {.rest = ny_buffer_slice(&input)};
    ny_status status;
    if (ny_schema_decode(&reader, &schema, &status) == NY_OK) {
        ny_schema_encode(schema, &again);
        NY_ASSERT(ny_slice_equal(ny_buffer_slice(&again), (ny_slice){input.data, input.size - reader.rest.size}));
    }
    ny_schema_release(schema);
    ny_buffer_free(&input);
    ny_buffer_free(&again);
    return 0;
}
