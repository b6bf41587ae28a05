#include "node/copy/message.h"

#include "base/hash.h"

enum { FORMAT_VERSION = 1, REASON_BYTES_MAX = 1024 };

/* Ties a chunk's bytes to their place. */
static uint64_t chunk_checksum(const ny_copy_message *chunk) {
    uint64_t place[] = {chunk->session, chunk->range.number, chunk->range.offset};
    return ny_checksum(chunk->bytes, ny_hash((ny_slice){(const uint8_t *)place, sizeof place}));
}

void ny_copy_message_encode(const ny_copy_message *message, ny_buffer *out) {
    ny_put_u8(out, FORMAT_VERSION);
    ny_put_u8(out, (uint8_t)message->kind);
    ny_put_u64(out, message->session);
    switch (message->kind) {
    case NY_COPY_OFFER:
        ny_put_id(out, &message->offer.tablet_id);
        ny_put_u64(out, message->offer.raft_id);
        ny_membership_encode(&message->offer.membership, out);
        ny_put_u64(out, message->offer.index);
        ny_put_u32(out, message->offer.manifest_bytes);
        ny_put_u32(out, message->offer.chunk_bytes);
        ny_put_sized(out, message->bytes);
        break;
    case NY_COPY_FETCH:
    case NY_COPY_CHUNK:
        ny_put_u64(out, message->range.number);
        ny_put_u64(out, message->range.offset);
        ny_put_u32(out, (uint32_t)message->range.size_bytes);
        if (message->kind == NY_COPY_FETCH) break;
        ny_put_u64(out, chunk_checksum(message));
        ny_put_bytes(out, message->bytes.data, message->bytes.size);
        break;
    case NY_COPY_FAILED:
        ny_put_u64(out, message->range.number);
        ny_put_sized(out, message->bytes);
        break;
    case NY_COPY_GONE:
    case NY_COPY_WAIT:
    case NY_COPY_DONE: break;
    }
}

static void read_offer(ny_reader *reader, ny_copy_message *out) {
    out->offer.tablet_id = ny_read_id(reader);
    out->offer.raft_id = ny_read_u64(reader);
    ny_membership_decode(reader, &out->offer.membership);
    out->offer.index = ny_read_u64(reader);
    out->offer.manifest_bytes = ny_read_u32(reader);
    out->offer.chunk_bytes = ny_read_u32(reader);
    out->bytes = ny_read_sized(reader);
    reader->failed |= !ny_membership_find_raft_id(&out->offer.membership, out->offer.raft_id) ||
                      out->offer.manifest_bytes > NY_COPY_MANIFEST_BYTES_MAX ||
                      out->offer.chunk_bytes < NY_COPY_CHUNK_BYTES_MIN ||
                      out->offer.chunk_bytes > NY_COPY_CHUNK_BYTES_MAX ||
                      out->bytes.size > NY_MIN(out->offer.manifest_bytes, out->offer.chunk_bytes);
}

static void read_range(ny_reader *reader, ny_file_range *out) {
    out->number = ny_read_u64(reader);
    out->offset = ny_read_u64(reader);
    out->size_bytes = ny_read_u32(reader);
    reader->failed |= out->size_bytes == 0 || out->size_bytes > NY_COPY_CHUNK_BYTES_MAX;
}

ny_code ny_copy_message_decode(ny_slice bytes, ny_copy_message *out, ny_status *status) {
    ny_reader reader = {.rest = bytes};
    uint8_t version = ny_read_u8(&reader), kind = ny_read_u8(&reader);
    *out = (ny_copy_message){.kind = kind, .session = ny_read_u64(&reader)};
    if (!reader.failed && version != FORMAT_VERSION)
        return ny_fail(status, NY_NOT_SUPPORTED, "a tablet copy's message has format %u; this build reads %d", version,
                       FORMAT_VERSION);
    uint64_t checksum = 0;
    switch (kind) {
    case NY_COPY_OFFER: read_offer(&reader, out); break;
    case NY_COPY_FETCH: read_range(&reader, &out->range); break;
    case NY_COPY_CHUNK:
        read_range(&reader, &out->range);
        checksum = ny_read_u64(&reader);
        out->bytes = ny_read_bytes(&reader, out->range.size_bytes);
        break;
    case NY_COPY_FAILED:
        out->range.number = ny_read_u64(&reader);
        out->bytes = ny_read_sized(&reader);
        reader.failed |= out->bytes.size == 0 || out->bytes.size > REASON_BYTES_MAX;
        break;
    case NY_COPY_GONE:
    case NY_COPY_WAIT:
    case NY_COPY_DONE: break;
    default: reader.failed = true;
    }
    if (reader.failed || reader.rest.size > 0)
        return ny_fail(status, NY_CORRUPTION, "a tablet copy's message of kind %u is malformed", kind);
    if (kind == NY_COPY_CHUNK && checksum != chunk_checksum(out))
        return ny_fail(status, NY_CORRUPTION, "a chunk of a tablet copy has a bad checksum");
    return NY_OK;
}
