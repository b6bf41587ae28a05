#include "wal/format.h"

#include "base/hash.h"

static const char magic[4] = {'N', 'Y', 'L', 'G'};

static uint64_t header_checksum(const ny_frame_header *header, uint64_t offset) {
    const uint8_t *bytes = (const uint8_t *)header;
    size_t rest = offsetof(ny_frame_header, uuid);
    uint64_t seed = ny_checksum((ny_slice){bytes, offsetof(ny_frame_header, checksum)}, offset);
    return ny_checksum((ny_slice){bytes + rest, sizeof *header - rest}, seed);
}

void ny_frame_header_sign(ny_frame_header *header, uint64_t offset) {
    memcpy(header->magic, magic, sizeof magic);
    header->checksum = header_checksum(header, offset);
}

bool ny_frame_header_is_signed(const ny_frame_header *header, uint64_t offset) {
    return memcmp(header->magic, magic, sizeof magic) == 0 && header->checksum == header_checksum(header, offset);
}

bool ny_frame_header_is_sane(const ny_frame_header *header) {
    bool is_mark = header->kind == NY_FRAME_START || header->kind == NY_FRAME_SEAL;
    if (header->version != NY_WAL_VERSION || (!is_mark && header->kind != NY_FRAME_RECORDS)) return false;
    if (header->record_count > (is_mark ? 0 : NY_WAL_RECORDS_MAX)) return false;
    if (header->first_segment == 0 || header->first_segment > header->segment) return false;
    return header->number < INT64_MAX && header->frame_bytes < INT64_MAX &&
           header->frame_bytes % NY_WAL_BLOCK_BYTES == 0 &&
           header->frame_bytes >= ny_frame_bytes(header->record_count * sizeof(ny_record));
}

static bool record_is_sane(const ny_record *record) {
    if (record->kind == NY_RECORD_HARD_STATE) return ny_record_payload_bytes(record) == 0;
    return record->kind == NY_RECORD_ENTRY && record->entry.index > 0 && record->entry.index < INT64_MAX &&
           record->head_bytes <= NY_WAL_HEAD_BYTES_MAX && record->body_bytes <= NY_WAL_BODY_BYTES_MAX;
}

bool ny_frame_records_are_sane(const ny_frame_header *header, const ny_record *records) {
    uint64_t records_bytes = 0;
    for (size_t i = 0; i < header->record_count; i++) {
        if (!record_is_sane(&records[i])) return false;
        records_bytes += ny_record_bytes(ny_record_payload_bytes(&records[i]));
    }
    return ny_frame_bytes(records_bytes) == header->frame_bytes;
}

uint64_t ny_wal_payload_checksum(ny_slice head, ny_slice body) {
    uint64_t checksum = ny_checksum(head, 0);
    for (size_t at = 0; at < body.size; at += NY_WAL_PIECE_BYTES)
        checksum = ny_checksum((ny_slice){body.data + at, NY_MIN(body.size - at, NY_WAL_PIECE_BYTES)}, checksum);
    return checksum;
}

static ny_slice zeros(uint64_t size_max) {
    static uint8_t blank[64 * NY_KIB]; /* Never written. As a constant it would take room in the binary. */
    return (ny_slice){blank, NY_MIN(size_max, sizeof blank)};
}

static void add_record(ny_frame *frame, ny_record record) {
    NY_ASSERT(record_is_sane(&record) && frame->records.count < NY_WAL_RECORDS_MAX);
    NY_PUSH(frame->records, record);
    frame->records_bytes += ny_record_bytes(ny_record_payload_bytes(&record));
}

void ny_frame_add_entry(ny_frame *frame, uint64_t group, const ny_wal_entry *entry) {
    NY_ASSERT(entry->head.size <= NY_WAL_HEAD_BYTES_MAX && entry->body.size <= NY_WAL_BODY_BYTES_MAX);
    uint64_t checksum = ny_wal_payload_checksum(entry->head, entry->body), size = entry->head.size + entry->body.size;
    add_record(frame, (ny_record){.kind = NY_RECORD_ENTRY,
                                  .head_bytes = (uint16_t)entry->head.size,
                                  .body_bytes = (uint32_t)entry->body.size,
                                  .group = group,
                                  .entry = {entry->index, entry->term, checksum}});
    ny_slice parts[] = {entry->head, entry->body, zeros(ny_wal_align(size, 8) - size)};
    for (size_t i = 0; i < NY_COUNT(parts); i++)
        if (parts[i].size) NY_PUSH(frame->payloads, parts[i]);
}

void ny_frame_add_hard_state(ny_frame *frame, uint64_t group, ny_hard_state hard_state) {
    add_record(frame, (ny_record){.kind = NY_RECORD_HARD_STATE, .group = group, .hard_state = hard_state});
}

void ny_frame_finish(ny_frame *frame, ny_frame_header *header, uint64_t offset, uint64_t zero_bytes) {
    ny_slice records = {(const uint8_t *)frame->records.items, frame->records.count * sizeof(ny_record)};
    header->version = NY_WAL_VERSION;
    header->frame_bytes = ny_frame_bytes(frame->records_bytes);
    header->record_count = frame->records.count;
    header->records_checksum = ny_checksum(records, header->generation);
    ny_frame_header_sign(header, offset);

    frame->parts.count = 0;
    NY_PUSH(frame->parts, (ny_slice){(const uint8_t *)header, sizeof *header});
    NY_PUSH(frame->parts, records);
    for (size_t i = 0; i < frame->payloads.count; i++) NY_PUSH(frame->parts, frame->payloads.items[i]);
    uint64_t left = header->frame_bytes - sizeof *header - frame->records_bytes + zero_bytes;
    for (; left > 0; left -= zeros(left).size) NY_PUSH(frame->parts, zeros(left));
}

void ny_frame_free(ny_frame *frame) {
    free(frame->records.items);
    free(frame->payloads.items);
    free(frame->parts.items);
    *frame = (ny_frame){0};
}
