/* /healthz says that the process runs, and /readyz that it is fit to be sent work. */
#pragma once

#include "web/http.h"

extern const ny_http_route ny_starting_routes[]; /* For every path, until the server has started. */
extern const ny_http_route ny_health_routes[];   /* From then on, for every path that no later table has. */
