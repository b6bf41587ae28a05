/* The pages, their assets, and their facts as JSON. See docs/web.md. */
#pragma once

#include "web/http.h"

extern const ny_http_route ny_page_routes[]; /* For a ny_web. They take all paths, so they are added first. */
