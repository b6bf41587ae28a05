#include "rpc/message.h"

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
