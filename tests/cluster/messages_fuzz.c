/* Any bytes either fail to decode, or give a message that encodes to those bytes again. */
#include "cluster/samples.h"

static void check(ny_slice bytes) {
    ny_status status;
    ny_cluster_message message;
    ny_buffer again = {0};
    if (ny_cluster_message_decode(bytes, &message, &status) == NY_OK) {
        ny_cluster_message_encode(&message, &again);
        NY_ASSERT(ny_slice_equal(ny_buffer_slice(&again), bytes));
    }
    ny_buffer_free(&again);
    ny_cluster_message_free(&message);
}

/* Mutation alone finds no membership, so the input also goes over each sound message, from a place that it names. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check((ny_slice){data, size});
    ny_reader input = {.rest = {data, size}};
    uint16_t offset = ny_read_u16(&input);
    for (size_t which = 0; which < SAMPLE_COUNT; which++) {
        ny_buffer bytes = {0};
        sample_encode(which, &bytes);
        for (size_t i = 0; i < input.rest.size; i++) bytes.data[(offset + i) % bytes.size] ^= input.rest.data[i];
        check(ny_buffer_slice(&bytes));
        ny_buffer_free(&bytes);
    }
    return 0;
}
