/* Any bytes either fail to decode, or give a message within the limits that encodes to those bytes again. */
#include "node/copy/message.h"

static void check(ny_slice bytes) {
    ny_status status;
    ny_copy_message message;
    if (ny_copy_message_decode(bytes, &message, &status) != NY_OK) return;
    NY_ASSERT(message.bytes.size <= NY_COPY_CHUNK_BYTES_MAX && message.range.size_bytes <= NY_COPY_CHUNK_BYTES_MAX);
    if (message.kind == NY_COPY_OFFER)
        NY_ASSERT(ny_membership_find_raft_id(&message.offer.membership, message.offer.raft_id) &&
                  message.bytes.size <= message.offer.manifest_bytes && message.offer.chunk_bytes > 0);
    ny_buffer again = {0};
    ny_copy_message_encode(&message, &again);
    NY_ASSERT(ny_slice_equal(ny_buffer_slice(&again), bytes));
    ny_buffer_free(&again);
}

/* Mutation alone finds neither a checksum nor a membership, so the input also goes over a sound message. */
static void check_overlay(const ny_copy_message *sound, ny_slice input) {
    ny_buffer bytes = {0};
    ny_copy_message_encode(sound, &bytes);
    for (size_t i = 0; i < NY_MIN(input.size, bytes.size); i++) bytes.data[i] ^= input.data[i];
    check(ny_buffer_slice(&bytes));
    ny_buffer_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const ny_id id = {"0123456789abcdef0123456789abcdef"};
    ny_slice input = {data, size};
    check(input);
    ny_copy_message chunk = {.kind = NY_COPY_CHUNK, .range.size_bytes = size, .bytes = input};
    check_overlay(&chunk, (ny_slice){0});
    check_overlay(&chunk, input);
    ny_membership members = ny_membership_of_founders(&id, &id, 1);
    check_overlay(&(ny_copy_message){.kind = NY_COPY_OFFER,
                                     .bytes = ny_slice_of("manifest"),
                                     .offer = {id, members.members[0].raft_id, members, 1, 8, NY_COPY_CHUNK_BYTES_MIN}},
                  input);
    return 0;
}
