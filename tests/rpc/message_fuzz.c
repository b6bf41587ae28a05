/* Builds a request from the input, with fields that are missing, repeated, out of order, large or plain noise. What
 * decodes must be whole, and equal to what protobuf-c alone makes of it. */
#include "proto/master.pb-c.h"
#include "proto/tserver.pb-c.h"
#include "rpc/message.h"
#include "rpc/varint.h"

static void put_message(ny_buffer *out, const ProtobufCMessageDescriptor *type, ny_reader *input);

static void put_with_length(ny_buffer *out, const ProtobufCFieldDescriptor *field, ny_reader *input) {
    static const uint8_t filler[4200];
    ny_buffer value = {0};
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        put_message(&value, field->descriptor, input);
    } else {
        uint8_t choice = ny_read_u8(input);
        ny_put_u8(&value, choice);
        if (choice > 200) ny_put_bytes(&value, filler, sizeof filler);
    }
    ny_put_varint(out, field->id << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    ny_put_varint(out, value.size);
    ny_put_bytes(out, value.data, value.size);
    ny_buffer_free(&value);
}

static void put_field(ny_buffer *out, const ProtobufCFieldDescriptor *field, ny_reader *input) {
    if (field->type >= PROTOBUF_C_TYPE_STRING) {
        put_with_length(out, field, input);
    } else if (field->type == PROTOBUF_C_TYPE_FIXED64) {
        ny_put_varint(out, field->id << 3 | PROTOBUF_C_WIRE_TYPE_64BIT);
        ny_put_u64(out, ny_read_u8(input));
    } else {
        ny_put_varint(out, field->id << 3 | PROTOBUF_C_WIRE_TYPE_VARINT);
        ny_put_varint(out, ny_read_u8(input));
    }
}

static void put_message(ny_buffer *out, const ProtobufCMessageDescriptor *type, ny_reader *input) {
    uint8_t shape = ny_read_u8(input);
    for (unsigned i = 0; i < type->n_fields && shape < 250; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        unsigned count = field->label == PROTOBUF_C_LABEL_REQUIRED;
        if (!count && shape >= 128) count = ny_read_u8(input) % (field->label == PROTOBUF_C_LABEL_REPEATED ? 4 : 2);
        while (count-- > 0) put_field(out, field, input);
    }
    for (unsigned left = shape >= 128 && shape < 224 ? 0 : shape % 8; left > 0 && !input->failed; left--) {
        uint8_t choice = ny_read_u8(input);
        if (choice < 240 && type->n_fields > 0) {
            put_field(out, &type->fields[choice % type->n_fields], input);
        } else {
            ny_slice noise = ny_read_bytes(input, choice % 16);
            ny_put_bytes(out, noise.data, noise.size);
        }
    }
}

static void drop_unknown_fields(ProtobufCMessage *message) {
    message->n_unknown_fields = 0;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const char *quantifier = (const char *)message + field->quantifier_offset;
        ProtobufCMessage **inner = (ProtobufCMessage **)((char *)message + field->offset);
        if (field->type != PROTOBUF_C_TYPE_MESSAGE) continue;
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && *(const uint32_t *)quantifier != field->id) continue;
        size_t count = *inner != NULL;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(const size_t *)quantifier;
            inner = (ProtobufCMessage **)*inner;
        }
        for (size_t at = 0; inner && at < count; at++) drop_unknown_fields(inner[at]);
    }
}

typedef struct {
    ny_arena *arena;
    unsigned left;
} ration;

static void *allocate_rationed(void *context, size_t size) {
    ration *self = context;
    if (self->left == 0) return NULL;
    self->left--;
    return ny_arena_alloc(self->arena, size);
}

static void free_nothing(void *context, void *memory) {
    (void)context, (void)memory;
}

static void compare(ProtobufCMessage *decoded, ny_slice bytes, ny_arena *arena) {
    ProtobufCAllocator allocator = {allocate_rationed, free_nothing, &(ration){arena, UINT32_MAX}};
    ProtobufCMessage *plain = protobuf_c_message_unpack(decoded->descriptor, &allocator, bytes.size, bytes.data);
    NY_ASSERT(plain && protobuf_c_message_check(decoded));
    drop_unknown_fields(decoded);
    drop_unknown_fields(plain);
    ny_buffer got = {0}, wanted = {0};
    ny_message_encode(decoded, &got);
    ny_message_encode(plain, &wanted);
    NY_ASSERT(ny_slice_equal(ny_buffer_slice(&got), ny_buffer_slice(&wanted)));
    ny_buffer_free(&got);
    ny_buffer_free(&wanted);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const ProtobufCMessageDescriptor *const types[] = {&kudu__tserver__write_request_pb__descriptor,
                                                              &kudu__tserver__scan_request_pb__descriptor,
                                                              &kudu__master__create_table_request_pb__descriptor,
                                                              &kudu__master__alter_table_request_pb__descriptor,
                                                              &kudu__master__get_table_locations_request_pb__descriptor,
                                                              &kudu__column_predicate_pb__descriptor};
    ny_reader input = {.rest = {data, size}};
    const ProtobufCMessageDescriptor *type = types[ny_read_u8(&input) % NY_COUNT(types)];
    ny_arena arena = {0};
    ration allocations = {&arena, ny_read_u8(&input) % 64};
    ny_buffer bytes = {0};
    put_message(&bytes, type, &input);

    ny_status status;
    ProtobufCMessage *decoded = NULL;
    if (ny_message_decode(type, ny_buffer_slice(&bytes), &arena, &decoded, &status) == NY_OK)
        compare(decoded, ny_buffer_slice(&bytes), &arena);
    /* The limit on memory relies on protobuf-c giving up cleanly at any allocation. */
    ProtobufCAllocator allocator = {allocate_rationed, free_nothing, &allocations};
    (void)protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.data);
    ny_arena_free(&arena);
    ny_buffer_free(&bytes);
    return 0;
}
