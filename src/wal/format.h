/* The bytes of the log, as docs/formats/log.md describes them. No I/O. */
#pragma once

#include "wal/wal.h"

enum {
    NY_WAL_VERSION = 1,
    NY_WAL_BLOCK_BYTES = 4096,
    NY_WAL_PIECE_BYTES = 1 << 20, /* A body is checksummed in pieces, so that it can be verified in little memory. */
    NY_WAL_RECORDS_MAX = 1 << 20,
};

typedef enum { NY_FRAME_START = 1, NY_FRAME_RECORDS, NY_FRAME_SEAL } ny_frame_kind;
typedef struct {
    char magic[4];
    uint16_t version, kind;
    uint64_t checksum; /* Of the rest of the header, tied to the fields above and to the frame's offset. */
    ny_uuid uuid;
    uint64_t segment;
    uint64_t generation; /* Random for each use of a file, so that frames of an earlier use never pass. */
    uint64_t number;
    uint64_t first_segment; /* The oldest that is needed, even if this frame should tear. */
    uint64_t frame_bytes, record_count, records_checksum;
} ny_frame_header;

typedef enum { NY_RECORD_ENTRY = 1, NY_RECORD_HARD_STATE } ny_record_kind;
typedef struct {
    uint16_t kind, head_bytes;
    uint32_t body_bytes;
    uint64_t group;
    union {
        struct {
            uint64_t index, term, checksum;
        } entry;
        ny_hard_state hard_state;
    };
} ny_record;
_Static_assert(sizeof(ny_frame_header) == 88 && sizeof(ny_record) == 40, "these are written as they lie in memory");

static inline uint64_t ny_wal_align(uint64_t bytes, uint64_t alignment) {
    return (bytes + alignment - 1) / alignment * alignment;
}
static inline uint64_t ny_record_payload_bytes(const ny_record *record) {
    return (uint64_t)record->head_bytes + record->body_bytes;
}
/* What a record adds to a frame. */
static inline uint64_t ny_record_bytes(uint64_t payload_bytes) {
    return sizeof(ny_record) + ny_wal_align(payload_bytes, 8);
}
static inline uint64_t ny_frame_bytes(uint64_t records_bytes) {
    return ny_wal_align(sizeof(ny_frame_header) + records_bytes, NY_WAL_BLOCK_BYTES);
}

void ny_frame_header_sign(ny_frame_header *header, uint64_t offset); /* Sets the magic and the checksum. */
bool ny_frame_header_is_signed(const ny_frame_header *header, uint64_t offset);
/* Whether the header could have been written by this version, and the records by it with that header. */
bool ny_frame_header_is_sane(const ny_frame_header *header);
bool ny_frame_records_are_sane(const ny_frame_header *header, const ny_record *records);
uint64_t ny_wal_payload_checksum(ny_slice head, ny_slice body);

/* A frame being put together. It borrows the payloads. All zeros is empty. */
typedef struct {
    NY_ARRAY(ny_record) records;
    NY_ARRAY(ny_slice) payloads;
    uint64_t records_bytes;
    NY_ARRAY(ny_slice) parts;
} ny_frame;
void ny_frame_add_entry(ny_frame *frame, uint64_t group, const ny_wal_entry *entry);
void ny_frame_add_hard_state(ny_frame *frame, uint64_t group, ny_hard_state hard_state);
/* Completes the header and sets `parts` to the bytes of the frame, followed by `zero_bytes` zeros. */
void ny_frame_finish(ny_frame *frame, ny_frame_header *header, uint64_t offset, uint64_t zero_bytes);
void ny_frame_free(ny_frame *frame);
