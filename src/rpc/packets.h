/* How packets between servers lie in Kudu's frames. After the login the sender makes one call, with the id 0. Once that
 * is answered, every frame has that id for its header and a packet for its body, and gets no answer. No I/O. */
#pragma once

#include "os/transport.h"
#include "rpc/frame.h"

enum { NY_PACKET_FRAMING_BYTES_MAX = 12 };

void ny_packets_put_opening(ny_buffer *out);
bool ny_packets_is_opening(const Kudu__Rpc__RequestHeader *header);
void ny_packets_put_acceptance(ny_buffer *out);

/* Writes all of a frame that comes before its packet. */
ny_slice ny_packets_frame(uint8_t framing[NY_PACKET_FRAMING_BYTES_MAX], size_t packet_bytes);
/* The frame has lost its leading size. */
NY_MUST_USE ny_code ny_packets_unframe(ny_slice frame, ny_slice *packet, ny_status *status);

/* Takes a packet, which is borrowed. A failure ends the connection, with that message. */
typedef struct {
    ny_code (*receive)(void *context, ny_slice packet, ny_status *status);
    void *context;
} ny_packet_sink;
