#include "rpc/frame.h"

#include "rpc/varint.h"

enum { HEADER_BYTES_MAX = 128 << 10, FRAMING_BYTES_MAX = 4 + 5 + 5 };

void ny_put_frame_head(ny_buffer *out, const ProtobufCMessage *header, const ProtobufCMessage *message,
                       size_t message_bytes, size_t sidecar_bytes) {
    size_t header_bytes = protobuf_c_message_get_packed_size(header);
    size_t start = out->size;
    (void)ny_buffer_reserve(out, FRAMING_BYTES_MAX + header_bytes + message_bytes);
    ny_put_u32(out, 0);
    ny_put_varint(out, header_bytes);
    (void)protobuf_c_message_pack(header, ny_buffer_extend(out, header_bytes));
    ny_put_varint(out, message_bytes + sidecar_bytes);
    (void)protobuf_c_message_pack(message, ny_buffer_extend(out, message_bytes));
    uint32_t size = __builtin_bswap32((uint32_t)(out->size - start - sizeof size + sidecar_bytes));
    memcpy(out->data + start, &size, sizeof size);
}

void ny_put_frame(ny_buffer *out, const ProtobufCMessage *header, const ProtobufCMessage *message,
                  size_t sidecar_bytes) {
    ny_put_frame_head(out, header, message, protobuf_c_message_get_packed_size(message), sidecar_bytes);
}

void ny_put_reply_frame(ny_buffer *out, int32_t call_id, const ProtobufCMessage *message) {
    Kudu__Rpc__ResponseHeader header = KUDU__RPC__RESPONSE_HEADER__INIT;
    header.call_id = call_id;
    ny_put_frame(out, &header.base, message, 0);
}

void ny_put_error_frame(ny_buffer *out, int32_t call_id, const Kudu__Rpc__ErrorStatusPB *error) {
    Kudu__Rpc__ResponseHeader header = KUDU__RPC__RESPONSE_HEADER__INIT;
    header.call_id = call_id;
    NY_SET_FIELD(&header, is_error, true);
    ny_put_frame(out, &header.base, &error->base, 0);
}

Kudu__Rpc__ErrorStatusPB ny_error_message(ny_rpc_error error, const char *text) {
    Kudu__Rpc__ErrorStatusPB message = KUDU__RPC__ERROR_STATUS_PB__INIT;
    message.message = (char *)text;
    NY_SET_FIELD(&message, code, (Kudu__Rpc__ErrorStatusPB__RpcErrorCodePB)error);
    return message;
}

ny_code ny_read_frame_header(ny_reader *frame, const ProtobufCMessageDescriptor *type, ny_arena *arena,
                             ProtobufCMessage **header, ny_status *status) {
    ny_slice bytes = ny_read_bytes(frame, ny_read_varint(frame));
    if (frame->failed) return ny_fail(status, NY_INVALID_ARGUMENT, "a header runs past the end of its frame");
    if (bytes.size > HEADER_BYTES_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a header has %zu bytes; the limit is %d", bytes.size,
                       HEADER_BYTES_MAX);
    return ny_message_decode(type, bytes, arena, header, status);
}

ny_code ny_read_frame_body(ny_reader *frame, const uint32_t *sidecar_offsets, size_t sidecar_count, ny_arena *arena,
                           ny_frame_body *body, ny_status *status) {
    *body = (ny_frame_body){.message = ny_read_bytes(frame, ny_read_varint(frame))};
    if (frame->failed || frame->rest.size > 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a body does not end where its frame does");
    if (sidecar_count > NY_SIDECARS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a frame has %zu sidecars; the limit is %d", sidecar_count,
                       NY_SIDECARS_MAX);
    if (sidecar_count > 0) body->sidecars = ny_arena_alloc(arena, sidecar_count * sizeof(ny_slice));
    for (size_t i = sidecar_count; i-- > 0;) {
        ny_reader rest = {.rest = body->message};
        body->message = ny_read_bytes(&rest, sidecar_offsets[i]);
        if (rest.failed)
            return ny_fail(status, NY_INVALID_ARGUMENT, "sidecar %zu starts at byte %u, past its end", i,
                           sidecar_offsets[i]);
        body->sidecars[i] = rest.rest;
    }
    return NY_OK;
}
