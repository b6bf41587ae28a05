/* A tablet server's reports to a master in another process. */
#pragma once

#include "node/heartbeat.h"
#include "service/server.h"

extern const ny_service ny_heartbeater_service; /* Takes no calls. */

ny_server_info ny_tablet_server_info(const ny_server *server);
