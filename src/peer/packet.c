#include "peer/packet.h"

#include "base/hash_parts.h"

static const char packet_magic[4] = {'N', 'Y', 'P', 'K'};

void ny_put_address(ny_buffer *buffer, const ny_address *address) {
    size_t size = strlen(address->host);
    ny_put_u16(buffer, address->port);
    ny_put_u8(buffer, (uint8_t)size);
    ny_put_bytes(buffer, address->host, size);
}

void ny_read_address(ny_reader *reader, ny_address *out) {
    *out = (ny_address){.port = ny_read_u16(reader)};
    ny_slice host = ny_read_bytes(reader, ny_read_u8(reader));
    if (host.size == 0 || memchr(host.data, 0, host.size)) reader->failed = true;
    else memcpy(out->host, host.data, host.size);
}

void ny_packet_put_header(ny_buffer *buffer, const ny_packet_header *header) {
    ny_put_bytes(buffer, packet_magic, sizeof packet_magic);
    ny_put_u16(buffer, header->version);
    ny_put_u16(buffer, NY_PACKET_VERSION);
    ny_put_u8(buffer, header->flags);
    ny_put_u64(buffer, header->start);
    ny_put_u64(buffer, header->clock);
    ny_put_optional_id(buffer, &header->cluster);
    ny_put_id(buffer, &header->sender);
    ny_put_optional_id(buffer, &header->recipient);
    ny_put_address(buffer, &header->from);
    ny_put_address(buffer, &header->to);
}

uint64_t ny_packet_checksum(const ny_slice *parts, size_t part_count) {
    return ny_hash_parts(parts, part_count);
}

ny_code ny_packet_open(ny_slice packet, ny_packet_header *header, ny_slice *body, ny_status *status) {
    uint64_t checksum = 0;
    if (packet.size < sizeof packet_magic + sizeof checksum ||
        memcmp(packet.data, packet_magic, sizeof packet_magic) != 0)
        return ny_fail(status, NY_CORRUPTION, "malformed packet: it is not from a Nyala server");
    packet.size -= sizeof checksum;
    memcpy(&checksum, packet.data + packet.size, sizeof checksum);
    if (checksum != ny_hash(packet)) return ny_fail(status, NY_CORRUPTION, "malformed packet: bad checksum");

    ny_reader reader = {.rest = packet};
    ny_read_bytes(&reader, sizeof packet_magic);
    header->version = ny_read_u16(&reader);
    header->newest_version = ny_read_u16(&reader);
    header->flags = ny_read_u8(&reader);
    header->start = ny_read_u64(&reader);
    header->clock = ny_read_u64(&reader);
    header->cluster = ny_read_optional_id(&reader);
    header->sender = ny_read_id(&reader);
    header->recipient = ny_read_optional_id(&reader);
    ny_read_address(&reader, &header->from);
    ny_read_address(&reader, &header->to);
    if (reader.failed || header->version == 0 || header->start == 0 || header->clock >= NY_TIMESTAMP_MAX)
        return ny_fail(status, NY_CORRUPTION, "malformed packet: bad header");
    *body = reader.rest;
    return NY_OK;
}

void ny_packet_put_message_prefix(ny_buffer *buffer, uint8_t channel, size_t size) {
    ny_put_u8(buffer, channel);
    ny_put_u32(buffer, (uint32_t)size);
}

ny_slice ny_packet_read_message(ny_reader *body, uint8_t *channel) {
    *channel = ny_read_u8(body);
    return ny_read_sized(body);
}

void ny_packet_put_refusal(ny_buffer *buffer, const ny_refusal *refusal) {
    ny_put_u8(buffer, refusal->is_stranger);
    ny_put_optional_id(buffer, &refusal->meant);
    ny_put_address(buffer, &refusal->dialed);
    ny_put_u8(buffer, (uint8_t)refusal->why.code);
    ny_put_sized(buffer, ny_slice_of(refusal->why.message));
}

bool ny_packet_read_refusal(ny_slice body, ny_refusal *out) {
    ny_reader reader = {.rest = body};
    out->is_stranger = ny_read_u8(&reader) != 0;
    out->meant = ny_read_optional_id(&reader);
    ny_read_address(&reader, &out->dialed);
    uint8_t code = ny_read_u8(&reader);
    ny_slice text = ny_read_sized(&reader);
    if (reader.failed) return false;
    ny_status_set(&out->why, code > NY_OK && code <= NY_TIMED_OUT ? (ny_code)code : NY_REMOTE_ERROR, "%.*s",
                  (int)NY_MIN(text.size, sizeof out->why.message), text.size ? (const char *)text.data : "");
    return true;
}

uint8_t ny_read_at_most(ny_reader *reader, uint8_t most) {
    uint8_t value = ny_read_u8(reader);
    if (value > most) reader->failed = true;
    return reader->failed ? 0 : value;
}
