/* Saved replies are refused, or load into a state that goes on working. The manifest holds their checksum. */
#include "replica/replies.h"

static void add(ny_replies *replies, uint64_t client, int64_t sequence) {
    const ny_reply *found = NULL;
    ny_request_id id = {{{client, 0}}, sequence, 1};
    ny_reply reply = {.timestamp = 1, .errors = {&(ny_row_error){3, NY_ROW_NOT_FOUND, -1}, 1, 1}};
    if (ny_replies_find(replies, &id, &found) == NY_REQUEST_NEW) ny_replies_add(replies, &id, &reply);
}

static void try_bytes(ny_slice bytes) {
    ny_replies *replies = ny_replies_create();
    ny_reader reader = {.rest = bytes};
    ny_replies_decode(&reader, replies);
    if (!reader.failed) {
        add(replies, 0, 9);
        ny_replies_expire(replies, NY_TIMESTAMP_MAX);
    }
    ny_replies_free(replies);
}

/* The input is tried as it is, and as (offset, byte) edits of a sound state. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_bytes((ny_slice){data, size});
    ny_replies *sound = ny_replies_create();
    for (int64_t sequence = 1; sequence <= 3; sequence++) add(sound, (uint64_t)sequence % 2, sequence);
    ny_buffer edited = {0};
    ny_replies_encode(sound, &edited);
    for (size_t i = 0; i + 1 < size; i += 2) edited.data[data[i] % edited.size] = data[i + 1];
    try_bytes(ny_buffer_slice(&edited));
    ny_buffer_free(&edited);
    ny_replies_free(sound);
    return 0;
}
