/* A recording (runtime/trace.h) in Chromium's trace-event format. These append objects to a JSON array. */
#pragma once

#include <jansson.h>

#include "runtime/trace.h"
#include "service/server.h"

void ny_trace_add_labels(json_t *events, const ny_server *server, const ny_trace_excerpt *excerpt);
void ny_trace_add_events(json_t *events, const ny_trace_excerpt *excerpt, size_t first, size_t end);
/* Fails if the filter is too long. Sets nothing else. */
NY_MUST_USE ny_code ny_trace_set_filter(ny_trace_options *options, const char *filter, ny_status *status);
