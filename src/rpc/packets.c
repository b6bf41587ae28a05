#include "rpc/packets.h"

#include "rpc/varint.h"

#define SERVICE "nyala.PeerService"
#define METHOD "Packets"

/* The size of a RequestHeader, and the header: call_id = 0. */
static const uint8_t packet_header[] = {2, 0x18, 0};
/* A message with no field set, of whatever type, takes no bytes. */
static const Kudu__Rpc__ConnectionContextPB empty = KUDU__RPC__CONNECTION_CONTEXT_PB__INIT;

void ny_packets_put_opening(ny_buffer *out) {
    Kudu__Rpc__RemoteMethodPB method = KUDU__RPC__REMOTE_METHOD_PB__INIT;
    method.service_name = SERVICE;
    method.method_name = METHOD;
    Kudu__Rpc__RequestHeader header = KUDU__RPC__REQUEST_HEADER__INIT;
    header.remote_method = &method;
    ny_put_frame(out, &header.base, &empty.base, 0);
}

bool ny_packets_is_opening(const Kudu__Rpc__RequestHeader *header) {
    return header->call_id == 0 && strcmp(header->remote_method->service_name, SERVICE) == 0 &&
           strcmp(header->remote_method->method_name, METHOD) == 0;
}

void ny_packets_put_acceptance(ny_buffer *out) {
    ny_put_reply_frame(out, 0, &empty.base);
}

ny_slice ny_packets_frame(uint8_t framing[NY_PACKET_FRAMING_BYTES_MAX], size_t packet_bytes) {
    NY_ASSERT(packet_bytes <= NY_PACKET_BYTES_MAX);
    ny_buffer fixed = {.data = framing, .size = sizeof(uint32_t), .capacity = NY_PACKET_FRAMING_BYTES_MAX};
    ny_put_bytes(&fixed, packet_header, sizeof packet_header);
    ny_put_varint(&fixed, packet_bytes);
    uint32_t size = __builtin_bswap32((uint32_t)(fixed.size - sizeof size + packet_bytes));
    memcpy(framing, &size, sizeof size);
    return ny_buffer_slice(&fixed);
}

ny_code ny_packets_unframe(ny_slice frame, ny_slice *packet, ny_status *status) {
    ny_reader reader = {.rest = frame};
    ny_slice header = ny_read_bytes(&reader, sizeof packet_header);
    *packet = ny_read_bytes(&reader, ny_read_varint(&reader));
    if (reader.failed || reader.rest.size > 0 ||
        !ny_slice_equal(header, (ny_slice){packet_header, sizeof packet_header}))
        return ny_fail(status, NY_INVALID_ARGUMENT, "malformed packet: its frame is not a packet's");
    return NY_OK;
}
