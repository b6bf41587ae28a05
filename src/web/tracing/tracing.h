/* Kudu's routes for traces and calls. Their context is the ny_web. docs/diagnosis.md describes them. */
#pragma once

#include "web/http.h"

extern const ny_http_route ny_tracing_routes[], ny_rpcz_routes[];

/* stream.c. Makes the reply a trace of the recording so far. Fails if it is no longer the one with that number. */
struct ny_server;
NY_MUST_USE ny_code ny_reply_with_trace(const struct ny_server *server, uint64_t number, bool compresses,
                                        ny_http_reply *reply, ny_status *status);
