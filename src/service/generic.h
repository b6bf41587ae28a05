/* What operators' tools ask of a server, apart from tables and rows. */
#pragma once

#include "proto/server_base.pb-c.h"
#include "service/server.h"

extern const ny_service ny_generic_service;     /* Status, flags and the clock. */
extern const ny_service ny_ping_service;        /* Part of the role's main service. */
extern const ny_service ny_consensus_service;   /* Who holds and leads each tablet, and changes to that. */
extern const ny_service ny_tablet_list_service; /* ListTablets. */
extern const ny_service ny_admin_service;       /* Quiesce. */

Kudu__Server__ServerStatusPB *ny_server_status(const ny_server *server, ny_server_role role, ny_arena *arena);
