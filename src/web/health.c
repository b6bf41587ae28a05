#include "web/health.h"

#include "web/web.h"

static ny_code say_ok(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    (void)context, (void)request, (void)status;
    ny_put_text(&reply->body, "OK");
    return NY_OK;
}

static ny_code say_starting(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    (void)context, (void)request, (void)reply;
    return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the server is starting");
}

static ny_code check_ready(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    const ny_server *server = ((const ny_web *)context)->server;
    if (ny_cluster_check_joined(server->cluster, status) != NY_OK) {
        ny_status_prefix(status, "the server has not joined its cluster");
        return status->code = NY_SERVICE_UNAVAILABLE;
    }
    if (server->is_quiescing) return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the server is quiescing");
    return say_ok(context, request, reply, status);
}

const ny_http_route ny_starting_routes[] = {
    {"/healthz", say_ok, NY_HTTP_QUICK | NY_HTTP_PUBLIC},
    {"*", say_starting, NY_HTTP_QUICK | NY_HTTP_PUBLIC | NY_HTTP_POST},
    {0},
};

const ny_http_route ny_health_routes[] = {
    {"/healthz", say_ok, NY_HTTP_QUICK | NY_HTTP_PUBLIC},
    {"/readyz", check_ready, NY_HTTP_QUICK | NY_HTTP_PUBLIC},
    {0},
};
