/* Where calls spend their time: those in flight, samples of those that have ended, and a log of the slow ones. Nothing
 * of a request's or a reply's contents is kept. */
#pragma once

#include "base/id.h"
#include "rpc/server.h"
#include "runtime/stages.h"

/* For handlers. */
typedef struct {
    ny_stage_clock clock;
    ny_id tablet_id; /* If the call is about one. */
    uint64_t index;  /* Of the entry that it made in that tablet's log, or 0. */
} ny_call_timing;
ny_call_timing *ny_call_get_timing(ny_call *call); /* NULL if the call is not timed. */

/* From any thread. Calls that take longer are logged, one a second at most. */
void ny_rpc_server_set_slow_ms(ny_rpc_server *server, uint64_t limit_ms);

typedef struct {
    const char *service, *method, *request_type; /* Static. */
    int32_t id;
    uint32_t timeout_ms;
    int64_t start_wall_micros;
    uint64_t elapsed_micros;
    ny_stage_times stages;
} ny_call_summary;
typedef NY_ARRAY(ny_call_summary) ny_call_summaries;

/* All is borrowed for the call, which is made on an event loop. */
typedef struct {
    const ny_address *remote;
    const char *user; /* NULL until it has logged in. */
    size_t unsent_bytes;
    const ny_call_summary *calls;
    size_t call_count;
} ny_connection_summary;
typedef void ny_connection_visitor(void *context, const ny_connection_summary *connection);
/* Visits one at a time. Waits for the loops, so not from a task, nor once the server is being freed. */
void ny_rpc_server_visit_connections(ny_rpc_server *server, ny_connection_visitor *visit, void *context);

/* Appends, for each port and method, a recent call of each speed: under 10 ms, 100 ms, a second, and slower. */
void ny_rpc_server_copy_samples(ny_rpc_server *server, ny_call_summaries *out);
