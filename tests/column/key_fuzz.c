/* The first bytes choose the key's columns. What decodes must encode to the same bytes. */
#include "column/key.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_reader reader = {.rest = {data, size}};
    ny_slice forms = ny_read_bytes(&reader, 1U + ny_read_u8(&reader) % 4U);
    ny_slice key = reader.rest;
    ny_arena arena = {0};
    ny_buffer again = {0};
    for (size_t i = 0; i < forms.size; i++) {
        ny_physical physical = forms.data[i] % 8 < NY_I128 ? (ny_physical)(NY_I8 + forms.data[i] % 8) : NY_BYTES;
        bool last = i + 1 == forms.size;
        ny_key_append_value(&again, physical, ny_key_read_value(&reader, physical, last, &arena), last);
    }
    NY_ASSERT(reader.failed ||
              ny_slice_equal(ny_buffer_slice(&again), (ny_slice){key.data, key.size - reader.rest.size}));
    ny_buffer_free(&again);
    ny_arena_free(&arena);
    return 0;
}
