#include <inttypes.h>

#include "rpc/server_state.h"
#include "runtime/log.h"
#include "runtime/trace.h"

enum { MICROS_PER_SEC = 1000000 };

ny_call_timing *ny_call_get_timing(ny_call *call) {
    return call->is_timed ? &call->timing : NULL;
}

void ny_rpc_server_set_slow_ms(ny_rpc_server *server, uint64_t limit_ms) {
    server->slow_micros = limit_ms * 1000;
}

static ny_call_summary summarize(const ny_call *call, ny_os *os, uint64_t now_micros) {
    uint64_t elapsed_micros = now_micros - NY_MIN(now_micros, call->started_micros);
    return (ny_call_summary){.service = call->service->name,
                             .method = call->method->name,
                             .request_type = call->method->request_type->name,
                             .id = call->id,
                             .timeout_ms = call->inbound.header->timeout_millis,
                             .start_wall_micros = ny_os_wall_micros(os) - (int64_t)elapsed_micros,
                             .elapsed_micros = elapsed_micros,
                             .stages = ny_stage_clock_read(&call->timing.clock)};
}

/* True for one caller a second. */
static bool takes_turn(_Atomic uint64_t *next_micros, uint64_t now_micros) {
    uint64_t next = atomic_load_explicit(next_micros, memory_order_relaxed);
    return now_micros >= next && atomic_compare_exchange_strong(next_micros, &next, now_micros + MICROS_PER_SEC);
}

static void sample(const ny_call *call, ny_rpc_server *server, uint64_t now_micros) {
    ny_rpc_port *port = call->connection->port;
    size_t speed = 0;
    for (uint64_t limit = 10000; speed + 1 < NY_CALL_SPEEDS && now_micros - call->started_micros >= limit; limit *= 10)
        speed++;
    size_t method = (size_t)(call->method - call->service->methods);
    ny_call_sample *slot = &port->samples[call->service - port->services][method * NY_CALL_SPEEDS + speed];
    if (!takes_turn(&slot->next_micros, now_micros)) return;
    ny_call_summary summary = summarize(call, server->os, now_micros);
    ny_mutex_lock(&server->mutex);
    if (!slot->summary) slot->summary = NY_NEW(ny_call_summary);
    *slot->summary = summary;
    ny_mutex_unlock(&server->mutex);
}

static void log_as_slow(const ny_call *call, ny_rpc_server *server, const char *outcome, uint64_t now_micros) {
    if (!takes_turn(&server->next_slow_log_micros, now_micros)) {
        server->unlogged_slow_count++;
        return;
    }
    ny_buffer line = {0};
    ny_put_format(&line, "slow call: %s from %s", call->method->name,
                  ny_address_format(&call->connection->remote).text);
    if (ny_id_is_set(&call->timing.tablet_id)) ny_put_format(&line, " to tablet %s", call->timing.tablet_id.text);
    ny_put_format(&line, " took %" PRIu64 " ms and was %s: ", (now_micros - call->started_micros) / 1000, outcome);
    ny_stage_times stages = ny_stage_clock_read(&call->timing.clock);
    ny_stage_times_put_list(&line, &stages);
    uint64_t unlogged = atomic_exchange(&server->unlogged_slow_count, 0);
    if (unlogged > 0) ny_put_format(&line, " (%" PRIu64 " more since the last such line)", unlogged);
    ny_log(NY_LOG_INFO, "%s", ny_buffer_text(&line));
    ny_buffer_free(&line);
}

void ny_call_note_end(ny_call *call, const char *outcome, uint64_t now_micros) {
    ny_rpc_server *server = call->connection->port->server;
    ny_stage_clock_end(&call->timing.clock, NY_STAGE_HANDLE, now_micros);
    sample(call, server, now_micros);
    if (now_micros - call->started_micros > server->slow_micros) log_as_slow(call, server, outcome, now_micros);
    if (!ny_is_traced(NY_TRACE_RPC_CALL)) return;
    ny_trace_add((ny_trace_event){.name = "RPC",
                                  .category = NY_TRACE_RPC_CALL,
                                  .method = call->method->name,
                                  .outcome = outcome,
                                  .number_name = "call_id",
                                  .number = (uint64_t)call->id,
                                  .tablet_id = call->timing.tablet_id,
                                  .index = call->timing.index,
                                  .start_micros = call->started_micros,
                                  .stages = ny_stage_clock_read(&call->timing.clock)});
}

typedef struct {
    ny_rpc_loop *loop;
    ny_connection_visitor *visit;
    void *context;
} tour;

static void visit_loop(void *context) {
    const tour *self = context;
    ny_os *os = self->loop->server->os;
    ny_call_summaries calls = {0};
    for (ny_connection *each = LIST_FIRST(&self->loop->connections); each; each = LIST_NEXT(each, link)) {
        const ny_login *login = &each->intake.login;
        ny_connection_summary summary = {&each->remote, .user = login->step == NY_LOGIN_DONE ? login->user : NULL};
        calls.count = 0;
        ny_mutex_lock(&each->mutex);
        summary.unsent_bytes = each->outbox.held_bytes;
        for (const ny_call *call = LIST_FIRST(&each->calls); call; call = LIST_NEXT(call, link))
            if (call->method) NY_PUSH(calls, summarize(call, os, ny_os_monotonic_micros(os)));
        ny_mutex_unlock(&each->mutex);
        summary.calls = calls.items;
        summary.call_count = calls.count;
        self->visit(self->context, &summary);
    }
    free(calls.items);
}

void ny_rpc_server_visit_connections(ny_rpc_server *server, ny_connection_visitor *visit, void *context) {
    for (unsigned i = 0; i < server->options.loop_count; i++)
        ny_queue_call(server->loops[i].queue, visit_loop, &(tour){&server->loops[i], visit, context});
}

void ny_rpc_port_make_samples(ny_rpc_port *port) {
    port->samples = NY_NEW_ARRAY(ny_call_sample *, port->service_count);
    for (size_t i = 0; i < port->service_count; i++)
        port->samples[i] = NY_NEW_ARRAY(ny_call_sample, port->services[i].method_count * NY_CALL_SPEEDS);
}

void ny_rpc_port_free_samples(ny_rpc_port *port) {
    for (size_t i = 0; i < port->service_count; i++) {
        for (size_t at = 0; at < port->services[i].method_count * NY_CALL_SPEEDS; at++)
            free(port->samples[i][at].summary);
        free(port->samples[i]);
    }
    free((void *)port->samples);
}

static void copy_samples_locked(const ny_rpc_port *port, ny_call_summaries *out) {
    for (size_t i = 0; i < port->service_count; i++)
        for (size_t at = 0; at < port->services[i].method_count * NY_CALL_SPEEDS; at++)
            if (port->samples[i][at].summary) NY_PUSH(*out, *port->samples[i][at].summary);
}

void ny_rpc_server_copy_samples(ny_rpc_server *server, ny_call_summaries *out) {
    ny_mutex_lock(&server->mutex);
    for (size_t i = 0; i < server->ports.count; i++) copy_samples_locked(server->ports.items[i], out);
    ny_mutex_unlock(&server->mutex);
}
