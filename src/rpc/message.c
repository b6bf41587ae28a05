#include "rpc/message.h"

#include "rpc/varint.h"

enum {
    BORROW_BYTES_MIN = 4096, /* Smaller fields are cheaper to copy than to find. */
    BORROWED_MAX = 8,
    /* A decoded message may take this much. The densest real one, a list of one-byte values, grows 30 times. */
    GROWTH_MAX = 40,
    SPARE_BYTES_MIN = 64 << 10,
    SPARE_BYTES_MAX = 64 << 20,
};

typedef struct {
    ny_arena *arena;
    size_t left_bytes;
    bool exhausted;
} decoder;

static void *allocate(void *context, size_t size) {
    decoder *self = context;
    size_t taken = (size + 7) & ~(size_t)7;
    if (size > self->left_bytes || taken > self->left_bytes) self->exhausted = true;
    if (self->exhausted) return NULL;
    self->left_bytes -= taken;
    return ny_arena_alloc(self->arena, size);
}

static void leave_to_arena(void *context, void *memory) {
    (void)context, (void)memory;
}

static ProtobufCMessage *unpack(decoder *self, const ProtobufCMessageDescriptor *type, ny_slice bytes) {
    ProtobufCAllocator allocator = {allocate, leave_to_arena, self};
    return protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.data);
}

typedef struct {
    uint64_t number;
    ny_slice whole, value; /* The value is empty unless the field has a length. */
} wire_field;

static wire_field read_field(ny_reader *reader) {
    ny_slice start = reader->rest;
    uint64_t tag = ny_read_varint(reader);
    wire_field field = {.number = tag >> 3};
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT: (void)ny_read_varint(reader); break;
    case PROTOBUF_C_WIRE_TYPE_64BIT: (void)ny_read_u64(reader); break;
    case PROTOBUF_C_WIRE_TYPE_32BIT: (void)ny_read_u32(reader); break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED: field.value = ny_read_bytes(reader, ny_read_varint(reader)); break;
    default: reader->failed = true;
    }
    field.whole = (ny_slice){start.data, start.size - reader->rest.size};
    return field;
}

static bool can_borrow(const ProtobufCMessageDescriptor *type, uint64_t number) {
    if (number > INT32_MAX) return false;
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(type, (unsigned)number);
    return field && field->label == PROTOBUF_C_LABEL_OPTIONAL && !(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) &&
           (field->type == PROTOBUF_C_TYPE_BYTES || field->type == PROTOBUF_C_TYPE_MESSAGE);
}

/* Finds none in a message that is not in field order, as encoders write them: there a field may come twice, and
 * protobuf-c knows how to merge the two. */
static size_t find_large_fields(const ProtobufCMessageDescriptor *type, ny_slice bytes, wire_field *found) {
    size_t count = 0;
    uint64_t lowest = 0, last = 0;
    for (ny_reader reader = {.rest = bytes}; reader.rest.size > 0;) {
        wire_field field = read_field(&reader);
        bool large = field.value.size >= BORROW_BYTES_MIN && count < BORROWED_MAX && can_borrow(type, field.number);
        if (reader.failed || field.number < lowest || (large && field.number == last)) return 0;
        if (large) found[count++] = field;
        last = field.number;
        lowest = large ? last + 1 : last;
    }
    return count;
}

static ProtobufCMessage *unpack_without(decoder *self, const ProtobufCMessageDescriptor *type, ny_slice bytes,
                                        const wire_field *left_out, size_t count) {
    ny_buffer rest = {0};
    const uint8_t *next = bytes.data;
    for (size_t i = 0; i < count; i++) {
        ny_put_bytes(&rest, next, (size_t)(left_out[i].whole.data - next));
        next = left_out[i].whole.data + left_out[i].whole.size;
    }
    ny_put_bytes(&rest, next, (size_t)(bytes.data + bytes.size - next));
    ProtobufCMessage *message = unpack(self, type, ny_buffer_slice(&rest));
    ny_buffer_free(&rest);
    return message;
}

/* protobuf-c copies every field, so the large ones are kept from it. No message type contains itself, which bounds the
 * recursion, here and in protobuf-c. */
static ProtobufCMessage *unpack_borrowing(decoder *self, const ProtobufCMessageDescriptor *type, ny_slice bytes) {
    wire_field large[BORROWED_MAX];
    size_t count = bytes.size > BORROW_BYTES_MIN ? find_large_fields(type, bytes, large) : 0;
    if (count == 0) return unpack(self, type, bytes);
    ProtobufCMessage *message = unpack_without(self, type, bytes, large, count);
    for (size_t i = 0; message && i < count; i++) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)large[i].number);
        void *member = (char *)message + field->offset;
        if (field->type == PROTOBUF_C_TYPE_BYTES) {
            *(ProtobufCBinaryData *)member = ny_field_bytes(large[i].value);
            *(protobuf_c_boolean *)((char *)message + field->quantifier_offset) = true;
        } else {
            ProtobufCMessage *inner = unpack_borrowing(self, field->descriptor, large[i].value);
            if (!inner) return NULL;
            *(ProtobufCMessage **)member = inner;
        }
    }
    return message;
}

ny_code ny_message_decode(const ProtobufCMessageDescriptor *type, ny_slice bytes, ny_arena *arena,
                          ProtobufCMessage **out, ny_status *status) {
    size_t limit_bytes = bytes.size + NY_MIN(SPARE_BYTES_MIN + GROWTH_MAX * bytes.size, (size_t)SPARE_BYTES_MAX);
    decoder self = {.arena = arena, .left_bytes = limit_bytes};
    *out = unpack_borrowing(&self, type, bytes);
    if (*out) return NY_OK;
    if (self.exhausted)
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s has too many fields to decode in %zu bytes", type->name,
                       limit_bytes);
    return ny_fail(status, NY_INVALID_ARGUMENT, "%s is malformed or lacks a required field", type->name);
}

void ny_message_encode(const ProtobufCMessage *message, ny_buffer *out) {
    (void)protobuf_c_message_pack(message, ny_buffer_extend(out, protobuf_c_message_get_packed_size(message)));
}

void *ny_message_new(ny_arena *arena, const ProtobufCMessageDescriptor *type) {
    void *message = ny_arena_alloc(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

void *ny_message_new_list(ny_arena *arena, const ProtobufCMessageDescriptor *type, size_t count) {
    void **list = ny_arena_alloc(arena, count * sizeof(void *));
    for (size_t i = 0; i < count; i++) list[i] = ny_message_new(arena, type);
    return list;
}

Kudu__AppStatusPB *ny_status_to_wire(const ny_status *status, ny_arena *arena) {
    Kudu__AppStatusPB *wire = ny_message_new(arena, &kudu__app_status_pb__descriptor);
    wire->code = (Kudu__AppStatusPB__ErrorCode)status->code;
    if (status->code == NY_OK) return wire;
    wire->message = ny_arena_text(arena, status->message, strlen(status->message));
    if (status->posix_code != 0) NY_SET_FIELD(wire, posix_code, status->posix_code);
    return wire;
}

ny_code ny_status_from_wire(const Kudu__AppStatusPB *wire, ny_status *status) {
    int number = (int)wire->code;
    bool known = (number > NY_OK && number <= NY_TIMED_OUT) || number == NY_IMMUTABLE;
    ny_status_set(status, known ? (ny_code)number : NY_RUNTIME_ERROR, "%s",
                  wire->message ? wire->message : "the server gave no reason");
    status->posix_code = NY_MAX(wire->posix_code, 0);
    return status->code;
}
