/* What the handlers of ConsensusService share. Their context is the ny_server_identity of the port. */
#pragma once

#include "node/member.h"
#include "proto/consensus.pb-c.h"
#include "service/server.h"

#define NY_MEMBER_TYPE(name) KUDU__CONSENSUS__RAFT_PEER_PB__MEMBER_TYPE__##name

typedef Kudu__Tserver__TabletServerErrorPB ny_consensus_error; /* In the call's arena. */

/* service.c */
/* Without an error, the caller releases *out. */
ny_consensus_error *ny_consensus_use_replica(const ny_server_identity *identity, ny_call *call,
                                             ProtobufCBinaryData destination, ProtobufCBinaryData tablet,
                                             ny_slot **out);
ny_consensus_error *ny_consensus_refusal(ny_call *call, const ny_status *status); /* Of an order, by a replica. */

/* members.c */
ny_rpc_handler ny_handle_change_config, ny_handle_bulk_change_config, ny_handle_unsafe_change_config;
