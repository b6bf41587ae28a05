/* Decodes the input as a request. What passes must equal what protobuf-c alone makes of it, and be whole. */
#include "proto/master.pb-c.h"
#include "proto/tserver.pb-c.h"
#include "rpc/message.h"
#include "rpc/varint.h"

/* Adds a field that is large enough to be borrowed, perhaps inside another. */
static void put_large_field(ny_buffer *out, uint8_t outer, uint8_t inner) {
    static const uint8_t filler[5000];
    if (outer) {
        ny_put_varint(out, (unsigned)outer << 3 | 2);
        ny_put_varint(out, 3 + sizeof filler);
    }
    ny_put_varint(out, (unsigned)inner << 3 | 2);
    ny_put_varint(out, sizeof filler);
    ny_put_bytes(out, filler, sizeof filler);
}

static void compare(const ProtobufCMessage *decoded, ny_slice bytes) {
    ProtobufCMessage *plain = protobuf_c_message_unpack(decoded->descriptor, NULL, bytes.size, bytes.data);
    NY_ASSERT(plain && protobuf_c_message_check(decoded));
    ny_buffer got = {0}, wanted = {0};
    ny_message_encode(decoded, &got);
    ny_message_encode(plain, &wanted);
    NY_ASSERT(ny_slice_equal(ny_buffer_slice(&got), ny_buffer_slice(&wanted)));
    ny_buffer_free(&got);
    ny_buffer_free(&wanted);
    protobuf_c_message_free_unpacked(plain, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const ProtobufCMessageDescriptor *const types[] = {&kudu__tserver__write_request_pb__descriptor,
                                                              &kudu__tserver__scan_request_pb__descriptor,
                                                              &kudu__master__create_table_request_pb__descriptor,
                                                              &kudu__master__alter_table_request_pb__descriptor,
                                                              &kudu__column_predicate_pb__descriptor,
                                                              &kudu__partition_schema_pb__descriptor};
    ny_reader input = {.rest = {data, size}};
    const ProtobufCMessageDescriptor *type = types[ny_read_u8(&input) % NY_COUNT(types)];
    uint8_t large = ny_read_u8(&input);
    ny_slice front = ny_read_bytes(&input, ny_read_u8(&input) % 32);
    ny_buffer bytes = {0};
    ny_put_bytes(&bytes, front.data, front.size);
    if (large % 16) put_large_field(&bytes, large / 16, large % 16);
    ny_put_bytes(&bytes, input.rest.data, input.rest.size);

    ny_status status;
    ny_arena arena = {0};
    ProtobufCMessage *decoded = NULL;
    if (ny_message_decode(type, ny_buffer_slice(&bytes), &arena, &decoded, &status) == NY_OK)
        compare(decoded, ny_buffer_slice(&bytes));
    ny_arena_free(&arena);
    ny_buffer_free(&bytes);
    return 0;
}
