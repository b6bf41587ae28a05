/* /rpcz, in Kudu's shape. */
#include "rpc/inspect.h"
#include "service/facts.h"
#include "web/tracing/tracing.h"
#include "web/web.h"

enum { CALLS_MAX = 10000 }; /* Of those in flight, in one reply. */

static json_t *header_of(const ny_call_summary *call) {
    json_t *header = json_pack("{s:i,s:{s:s,s:s}}", "call_id", call->id, "remote_method", "service_name", call->service,
                               "method_name", call->method);
    if (call->timeout_ms) ny_json_set_count(header, "timeout_millis", call->timeout_ms);
    return header;
}

static void set_trace(json_t *row, const char *key, const ny_call_summary *call) {
    ny_buffer lines = {0};
    ny_stage_times_put_lines(&lines, &call->stages, call->start_wall_micros);
    ny_json_set_text(row, key, ny_buffer_text(&lines));
    ny_buffer_free(&lines);
}

typedef struct {
    json_t *rows;
    bool includes_traces;
    size_t call_count;
} listing;

static void add_connection(void *context, const ny_connection_summary *connection) {
    listing *self = context;
    json_t *row = ny_json_add_row(self->rows);
    ny_json_set_text(row, "remote_ip", ny_address_format(connection->remote).text);
    ny_json_set_text(row, "state", connection->user ? "OPEN" : "NEGOTIATING");
    char *credentials = connection->user ? ny_format("{username='%s'}", connection->user) : NULL;
    if (credentials) ny_json_set_text(row, "remote_user_credentials", credentials);
    free(credentials);
    json_object_set_new(row, "socket_stats",
                        json_pack("{s:I}", "send_queue_bytes", (json_int_t)connection->unsent_bytes));
    json_t *calls = connection->call_count ? ny_json_add_array(row, "calls_in_flight") : NULL;
    for (size_t i = 0; i < connection->call_count && self->call_count < CALLS_MAX; i++, self->call_count++) {
        json_t *call = ny_json_add_row(calls);
        json_object_set_new(call, "header", header_of(&connection->calls[i]));
        ny_json_set_count(call, "micros_elapsed", connection->calls[i].elapsed_micros);
        if (self->includes_traces) set_trace(call, "trace_buffer", &connection->calls[i]);
    }
}

static void add_sample(json_t *samples, const ny_call_summary *call) {
    json_t *row = ny_json_add_row(samples);
    json_object_set_new(row, "header", header_of(call));
    set_trace(row, "trace", call);
    ny_json_set_count(row, "duration_ms", call->elapsed_micros / 1000);
    json_t *metrics = ny_json_add_array(row, "metrics");
    for (ny_stage stage = 0; stage < NY_STAGE_COUNT; stage++) {
        if (!(call->stages.passed >> stage & 1)) continue;
        char *key = ny_format("%s_us", ny_stage_name(stage));
        for (char *space = strchr(key, ' '); space; space = strchr(space, ' ')) *space = '_';
        json_array_append_new(metrics,
                              json_pack("{s:s,s:I}", "key", key, "value", (json_int_t)call->stages.micros[stage]));
        free(key);
    }
}

static int by_type_and_time(const void *left_call, const void *right_call) {
    const ny_call_summary *left = left_call, *right = right_call;
    int order = strcmp(left->request_type, right->request_type);
    return order ? order
                 : (left->elapsed_micros > right->elapsed_micros) - (left->elapsed_micros < right->elapsed_micros);
}

static json_t *list_methods(ny_rpc_server *server) {
    ny_call_summaries calls = {0};
    ny_rpc_server_copy_samples(server, &calls);
    if (calls.count > 0) qsort(calls.items, calls.count, sizeof *calls.items, by_type_and_time);
    json_t *methods = json_array(), *samples = NULL;
    for (size_t i = 0; i < calls.count; i++) {
        if (i == 0 || strcmp(calls.items[i - 1].request_type, calls.items[i].request_type) != 0) {
            json_t *method = ny_json_add_row(methods);
            ny_json_set_text(method, "method_name", calls.items[i].request_type);
            samples = ny_json_add_array(method, "samples");
        }
        add_sample(samples, &calls.items[i]);
    }
    free(calls.items);
    return methods;
}

static ny_code serve(void *web, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    (void)status;
    ny_rpc_server *server = ((const ny_web *)web)->server->rpc;
    const char *traces = ny_http_parameter(request, "include_traces");
    listing inbound = {json_array(), traces && strcmp(traces, "0") != 0 && strcmp(traces, "false") != 0, 0};
    ny_rpc_server_visit_connections(server, add_connection, &inbound);
    json_t *all = json_pack("{s:{s:o,s:[]},s:{s:o}}", "running", "inbound_connections", inbound.rows,
                            "outbound_connections", "sampled", "methods", list_methods(server));
    reply->content_type = NY_HTTP_JSON;
    ny_json_put(&reply->body, all);
    json_decref(all);
    return NY_OK;
}

const ny_http_route ny_rpcz_routes[] = {{"/rpcz", serve, 0}, {0}};
