/* A server's web port. It opens before the server starts, so that a long recovery is not taken for a dead process. */
#pragma once

#include "service/server.h"
#include "web/http.h"
#include "web/protection/guard.h"
#include "web/protection/https.h"

/* The context of every handler that runs once the server is attached. */
typedef struct {
    ny_http_server *http;
    ny_web_addresses addresses;
    ny_server *server;
    ny_https https;
    ny_guard guard;
} ny_web;

/* As the webserver_ flags say, and otherwise on the host where the roles listen. *out is NULL if it is switched off. */
NY_MUST_USE ny_code ny_web_open(ny_flags *flags, const ny_role_addresses roles[NY_SERVER_ROLE_COUNT], ny_web **out,
                                ny_status *status);
void ny_web_attach(ny_web *web, ny_server *server); /* Accepts NULL. */
void ny_web_close(ny_web *web);                     /* Before the server stops. Accepts NULL. */
