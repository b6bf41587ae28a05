/* A node with one table, and on the real machine also the scan service on a loopback port. The table "t" has one
 * tablet: k INT32 key, s STRING NULL, ts TIMESTAMP NULL. Row k has s = "s<k>" and ts = k + version, except that s is
 * NULL when 3 divides k and ts when 5 does. */
#pragma once

#include "os/simulated.h"
#include "proto/tserver.pb-c.h"
#include "service/scan.h"
#include "testing.h"

typedef struct {
    ny_server server;
    ny_flags flags;
    char *path;
    const ny_table *table; /* As created. */
    ny_rpc_server *rpc;
    ny_rpc_client *client;
    ny_rpc_peer *peer;
    ny_arena arena; /* For requests. */
    NY_ARRAY(ny_rpc_reply *) replies;
} scan_rig;

scan_rig *scan_rig_create(ny_os *os, size_t memory_limit_bytes); /* Takes a simulated `os`. */
void scan_rig_free(scan_rig *rig);
void scan_rig_start_write(scan_rig *rig, ny_op op, int32_t first, uint32_t count, int version, ny_node_write *write);
ny_timestamp scan_rig_write(scan_rig *rig, ny_op op, int32_t first, uint32_t count, int version);
void scan_rig_flush(scan_rig *rig);

/* Of all three columns. */
Kudu__Tserver__ScanRequestPB *scan_rig_request(scan_rig *rig);
/* The rig keeps the reply until scan_rig_forget. */
ny_rpc_reply *scan_rig_call(scan_rig *rig, const char *method, const ProtobufCMessage *request,
                            const ProtobufCMessageDescriptor *reply_type);
void scan_rig_forget(scan_rig *rig); /* Frees all requests and replies. */
