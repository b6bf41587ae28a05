/* The bytes of a packet. See docs/formats/packets.md. */
#pragma once

#include "base/id.h"
#include "os/address.h"
#include "runtime/timestamp.h"

enum {
    NY_PACKET_VERSION_MIN = 1,
    NY_PACKET_VERSION = 4,
    NY_PACKET_OVERHEAD_BYTES_MAX = 1024, /* The header and the checksum. */
    NY_MESSAGE_PREFIX_BYTES = 5,
};
enum { NY_PACKET_ASKS = 1, NY_PACKET_REFUSES = 2 };

/* The same in every version, so that any two servers can tell each other what they cannot read. */
typedef struct {
    uint16_t version; /* Of the body. */
    uint8_t flags;
    uint64_t start; /* Rises with each start of the sender. */
    ny_timestamp clock;
    ny_id cluster;
    ny_id sender;
    ny_id recipient; /* Not set if it is for whoever listens there. */
    ny_address from, to;
    uint16_t newest_version; /* That the sender reads. Only ny_packet_open sets it. */
} ny_packet_header;

void ny_packet_put_header(ny_buffer *buffer, const ny_packet_header *header);
uint64_t ny_packet_checksum(const ny_slice *parts, size_t part_count); /* It follows the body. */
NY_MUST_USE ny_code ny_packet_open(ny_slice packet, ny_packet_header *header, ny_slice *body, ny_status *status);

void ny_packet_put_message_prefix(ny_buffer *buffer, uint8_t channel, size_t size);
ny_slice ny_packet_read_message(ny_reader *body, uint8_t *channel);

/* The body of a packet that has NY_PACKET_REFUSES. */
typedef struct {
    bool is_stranger; /* It is not the server that was meant, or is of another cluster. */
    ny_id meant;      /* These two are from the header that was refused. */
    ny_address dialed;
    ny_status why;
} ny_refusal;
void ny_packet_put_refusal(ny_buffer *buffer, const ny_refusal *refusal);
NY_MUST_USE bool ny_packet_read_refusal(ny_slice body, ny_refusal *out);

void ny_put_address(ny_buffer *buffer, const ny_address *address);
void ny_read_address(ny_reader *reader, ny_address *out);
uint8_t ny_read_at_most(ny_reader *reader, uint8_t most); /* One byte. */
