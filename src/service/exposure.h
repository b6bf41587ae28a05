/* Which of a server's ports anyone on the network can use without a login. */
#pragma once

#include <jansson.h>

#include "service/server.h"

bool ny_server_needs_login(const ny_server *server); /* For RPCs. A name that is only claimed is no login. */
bool ny_web_needs_login(const ny_server *server);

/* Once the ports are bound. The caller releases the array, whose rows have "kind" (rpc or web), "address" and "text".
 */
json_t *ny_server_exposures(const ny_server *server);
void ny_server_log_exposures(const ny_server *server);
