/* What packets between servers travel on: real connections, or the simulator's network. A packet may be lost, and in
 * the simulator also late or repeated; over one real connection packets keep their order. Any thread may call. */
#pragma once

#include "base/bytes.h"
#include "os/address.h"

#define NY_PACKET_BYTES_MAX (272 * NY_MIB) /* The largest log entry, and room to spare. */

/* These run on an event loop, so they are brief and touch no disk. They may send. */
typedef struct {
    /* The packet is borrowed for the call. One that is refused ends its connection, with that message. */
    ny_code (*receive)(void *context, ny_slice packet, ny_status *status);
    /* Packets to the address may have been lost. With `is_refused`, nobody listens there: the process is gone. */
    void (*lose)(void *context, const ny_address *address, bool is_refused, const ny_status *why);
    void *context;
} ny_transport_listener;

typedef struct ny_transport ny_transport;
struct ny_transport {
    /* Never waits, never calls the listener from within, and borrows the parts only until it returns. */
    void (*send)(ny_transport *transport, const ny_address *to, const ny_slice *parts, size_t part_count);
    /* What has been sent to the address and is still in this process's memory. */
    size_t (*backlog_bytes)(ny_transport *transport, const ny_address *to);
    /* Copies the listener. NULL stops listening and returns once no call to it is running, so not from a task. */
    void (*listen)(ny_transport *transport, const ny_transport_listener *listener);
};
