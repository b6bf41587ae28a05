/* Whatever parses as a codebook and blocks, in any encoding, must be safe to read, filter and search. */
#include "encoded.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_reader input = {.rest = {data, size}};
    ny_random random = ny_random_seeded(ny_read_u32(&input));
    uint8_t mode = ny_read_u8(&input);
    encoded_stream *stream;
    if (mode % 4 == 0) {
        uint32_t count = 1 + ny_read_u16(&input) % NY_BLOCK_ROWS;
        stream = encoded_parse(input.rest, NY_I8 + mode / 4 % NY_BYTES, count);
    } else {
        ny_vector values = sample_any_vector(&random, 1100), sorted = sample_sorted(&values);
        const ny_vector *chosen = mode % 4 == 1 && sorted.count ? &sorted : &values;
        ny_buffer bytes = encode_to_bytes(chosen, sample_hints(&random));
        apply_damage(&random, &input, bytes.data, bytes.size);
        stream = encoded_parse(ny_buffer_slice(&bytes), chosen->physical, chosen->count);
        ny_buffer_free(&bytes);
        ny_vector_free(&values);
        ny_vector_free(&sorted);
    }
    if (stream) use_and_free(&random, stream);
    return 0;
}
