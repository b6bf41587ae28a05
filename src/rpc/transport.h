/* The real ny_transport. It keeps a connection to each address that it sends to, and its event loop only opens and
 * mends those: a packet is written by the thread that sends it, and read by the RPC server that it reaches. */
#pragma once

#include "auth/security.h"
#include "os/os.h"
#include "rpc/packets.h"

/* `os` is the real one. Connects from `local_host`, a numeric address, unless that is empty. Has no thread until the
 * first packet. `security` outlives it; NULL stands for the default one. */
ny_transport *ny_rpc_transport_create(ny_os *os, const char *local_host, ny_security *security);
ny_packet_sink ny_rpc_transport_sink(ny_transport *transport); /* For the RPC server, which is freed first. */
void ny_rpc_transport_free(ny_transport *transport);           /* Not from a task. Accepts NULL. */
