/* A tablet server's reports and its master's orders, to and from the wire. Messages live in the arena and borrow from
 * their source. The caller frees what is read, also after a failure. */
#pragma once

#include "node/heartbeat.h"
#include "proto/heartbeat.pb-c.h"
#include "rpc/message.h"

#define NY_MASTER_SERVICE "kudu.master.MasterService"
#define NY_HEARTBEAT_METHOD "NyalaHeartbeat"

Kudu__NodeInstancePB *ny_instance_to_wire(const ny_server_info *info, ny_arena *arena);
Kudu__HostPortPB **ny_addresses_of_server(const ny_server_info *info, ny_arena *arena); /* A list of one. */
Kudu__ServerRegistrationPB *ny_registration_to_wire(const ny_server_info *info, ny_arena *arena);

Nyala__HeartbeatRequestPB *ny_report_to_wire(const ny_report *report, ny_arena *arena);
NY_MUST_USE ny_code ny_report_from_wire(const Nyala__HeartbeatRequestPB *wire, ny_report *out, ny_status *status);
Nyala__HeartbeatResponsePB *ny_orders_to_wire(const ny_orders *orders, ny_arena *arena);
/* Fails with the master's error, if the reply holds one. */
NY_MUST_USE ny_code ny_orders_from_wire(const Nyala__HeartbeatResponsePB *wire, ny_orders *out, ny_status *status);
