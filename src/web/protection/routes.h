#pragma once

#include "web/http.h"

/* The cluster's authority, and /api/access, which says who may use every route and RPC. Their context is a ny_web. */
extern const ny_http_route ny_protection_routes[];
