/* A small HTTP server. One thread owns the sockets, and handlers run on a few others, which start when first needed.
 * A request that is too slow or too large never reaches a handler. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"
#include "os/address.h"
#include "os/os.h"

#define NY_HTTP_TEXT "text/plain; charset=utf-8"
#define NY_HTTP_HTML "text/html; charset=utf-8"
#define NY_HTTP_JSON "application/json"

typedef struct ny_http_server ny_http_server;
typedef struct ny_http_request ny_http_request;

/* All that these return lives as long as the handler runs. It is the client's text, and need not be UTF-8. */
const char *ny_http_path(const ny_http_request *request);  /* Decoded. */
const char *ny_http_query(const ny_http_request *request); /* As it was sent, without the '?'. Never NULL. */
/* Decoded. NULL if it is absent, and empty if it has no value. */
const char *ny_http_parameter(const ny_http_request *request, const char *name);
const char *ny_http_header(const ny_http_request *request, const char *name); /* NULL if it is absent. */
bool ny_http_is_post(const ny_http_request *request);
/* Whether nobody else can have read the request: it came under TLS, or from a loopback address. */
bool ny_http_is_private(const ny_http_request *request);
ny_slice ny_http_body(const ny_http_request *request);
ny_arena *ny_http_arena(ny_http_request *request);

/* The rest of a long body, made a piece at a time as the client takes it. */
typedef struct {
    /* Appends some tens of KiB, and returns whether more will follow. On the sockets' thread: it waits for nothing. */
    bool (*produce)(void *state, ny_buffer *out);
    void (*free)(void *state);
    void *state;
    size_t held_bytes; /* By the state. */
} ny_http_stream;

/* Arrives as an empty 200 of NY_HTTP_TEXT. */
typedef struct {
    unsigned code;
    const char *content_type; /* Static. */
    ny_buffer body;
    ny_http_stream stream; /* Optional. */
} ny_http_reply;

/* Copies both. Replaces the header that every reply has otherwise: Cache-Control, Content-Security-Policy (this server
 * only, and nothing inline), X-Content-Type-Options and X-Frame-Options. */
void ny_http_set_header(ny_http_request *request, const char *name, const char *value);

/* A failure is sent as plain text instead of the reply: NY_INVALID_ARGUMENT is 400, NY_NOT_FOUND 404,
 * NY_SERVICE_UNAVAILABLE and NY_TIMED_OUT 503, and the rest 500. */
typedef ny_code ny_http_handler(void *context, ny_http_request *request, ny_http_reply *reply, ny_status *status);

enum {
    NY_HTTP_QUICK = 1, /* Runs on the sockets' thread, so it is answered however busy the others are. It never waits. */
    NY_HTTP_POST = 2,  /* Takes POST as well as GET and HEAD. */
    /* For the guard. A route that has neither of the next two is for administrators. */
    NY_HTTP_PUBLIC = 4,  /* Shows nothing of the cluster, so it is not guarded. */
    NY_HTTP_METRICS = 8, /* Shows only metrics. One thread beyond threads_max is kept for these. */
    NY_HTTP_ACTS = 16,   /* Even a GET changes something, so no other site may make a browser ask for it. */
};

typedef struct {
    const char *path; /* One that ends in '*' matches whatever begins with the rest. */
    ny_http_handler *handle;
    unsigned traits;
} ny_http_route;

typedef struct {
    uint64_t request_ms;    /* From connecting, or from the last reply, until a request has arrived whole. */
    uint64_t reply_ms;      /* For the client to take a reply. */
    size_t body_bytes_max;  /* Of a request. */
    size_t reply_bytes_max; /* Handlers wait while replies that have not been taken hold more than this. */
    unsigned connections_max, threads_max;
} ny_http_limits;
ny_http_limits ny_http_default_limits(void);

/* Returns whether the request may go on to a route with those traits. If not, it has written the reply. It may wait. */
typedef bool ny_http_guard(void *context, ny_http_request *request, unsigned traits, ny_http_reply *reply);

/* All zero for plain HTTP that is open to anyone. What it points to is borrowed until the stop. */
typedef struct {
    const char *certificate_pem, *key_pem, *priorities; /* For HTTPS. The last is a priority string of GnuTLS. */
    ny_http_guard *admit;
    void (*add_headers)(void *context, ny_http_request *request); /* To every reply, on the sockets' thread. */
    void *context;
} ny_http_protection;

/* `address` is numeric. Until a route matches, a request gets 404. A port that is taken gives EADDRINUSE. */
NY_MUST_USE ny_code ny_http_start(ny_os *os, const ny_address *address, const ny_http_limits *limits,
                                  const ny_http_protection *protection, ny_http_server **out, ny_status *status);
ny_address ny_http_address(const ny_http_server *server); /* With the real port. */
/* From any thread. Borrows the routes, whose last has no path. Those added later are tried first. */
void ny_http_add_routes(ny_http_server *server, const ny_http_route *routes, void *context);
typedef NY_ARRAY(ny_http_route) ny_http_routes;
void ny_http_list_routes(ny_http_server *server, ny_http_routes *out); /* Appends them, in the order of trying. */
void ny_http_stop(ny_http_server *server); /* Waits for the handlers that run, and frees. Accepts NULL. */

/* For a handler that takes its time on purpose. False if it ends early, because the server stops. */
bool ny_http_pause(ny_http_request *request, uint64_t duration_ms);
