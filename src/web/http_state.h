/* What the files of the HTTP server share. All of it belongs to the sockets' thread, except a request while its handler
 * runs. */
#pragma once

#include <microhttpd.h>

#include "os/socket.h"
#include "os/wait.h"
#include "web/http.h"

typedef enum {
    NY_HTTP_RECEIVING, /* Or idle. */
    NY_HTTP_QUEUED,
    NY_HTTP_HANDLING,
    NY_HTTP_HANDLED,
    NY_HTTP_SENDING,
    NY_HTTP_CUT_OFF,
} ny_http_stage;

typedef struct {
    const char *name, *value;
} ny_http_field;

/* One for each connection, which its requests use in turn. */
struct ny_http_request {
    ny_http_server *server;
    struct MHD_Connection *connection;
    ny_http_stage stage;
    uint64_t since_ms; /* When the stage began. */

    ny_arena arena;
    const char *path, *query;
    bool is_post;
    ny_buffer body;
    const ny_http_route *route;
    void *context;

    ny_http_reply reply;
    NY_ARRAY(ny_http_field) fields;
    size_t held_bytes;
};

typedef struct {
    const ny_http_route *routes;
    void *context;
} ny_http_table;

struct ny_http_server {
    ny_os *os;
    ny_http_limits limits;
    ny_http_protection protection;
    ny_address address;
    ny_queue *loop;
    ny_pool *handlers;
    ny_timer *timer;
    struct MHD_Daemon *daemon;
    ny_socket *events;
    NY_ARRAY(ny_http_request *) requests;
    unsigned handling_count;
    size_t held_bytes;

    ny_mutex mutex; /* Guards the rest. */
    ny_condition changed;
    NY_ARRAY(ny_http_table) tables;
    bool is_stopping, has_stopped;
};

void ny_http_refuse(ny_http_request *request, unsigned code, const char *reason); /* Replaces the reply. */
bool ny_http_is_guarded(const ny_http_request *request);
void ny_http_run_handler(ny_http_request *request);
void ny_http_clear(ny_http_request *request); /* For the connection's next request. */
/* Hands the reply to the library. */
enum MHD_Result ny_http_send(ny_http_request *request);
