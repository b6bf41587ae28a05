/* The ids, addresses and roles of servers, to and from the wire. What is built lives in the arena. */
#pragma once

#include "cluster/cluster.h"
#include "rpc/message.h"

NY_RETURNS_MEMORY char *ny_id_to_wire(const ny_id *id, ny_arena *arena);
NY_MUST_USE ny_code ny_server_id_from_wire(ProtobufCBinaryData wire, ny_id *out, ny_status *status);

NY_RETURNS_MEMORY Kudu__HostPortPB *ny_address_to_wire(const ny_address *address, ny_arena *arena);
NY_RETURNS_MEMORY Kudu__HostPortPB **ny_address_to_wire_list(const ny_address *address, ny_arena *arena); /* Of one. */
/* Refuses NULL. */
NY_MUST_USE ny_code ny_address_from_wire(const Kudu__HostPortPB *wire, ny_address *out, ny_status *status);

NY_RETURNS_MEMORY Kudu__NodeInstancePB *ny_instance_to_wire(const ny_server_info *info, ny_arena *arena);
/* `address` is that of the role which is meant. Borrows the version. */
NY_RETURNS_MEMORY Kudu__ServerRegistrationPB *
ny_registration_to_wire(const ny_server_info *info, const ny_address *address, bool is_https, ny_arena *arena);

static inline Kudu__Consensus__RaftPeerPB__Role ny_role_to_wire(ny_replica_role role) {
    return (Kudu__Consensus__RaftPeerPB__Role)role; /* The numbers are Kudu's. */
}
