/* Who may use which route: logins by SPNEGO and by bearer token. docs/security.md has the rules. */
#pragma once

#include "service/server.h"
#include "web/http.h"

typedef struct {
    const ny_flags *flags;
    const ny_server *server; /* Set before any route is added that is not public. */
    bool is_https;
    ny_buffer metrics_token; /* Empty if there is none. */
} ny_guard;

const char *ny_guard_keytab(const ny_flags *flags); /* For SPNEGO. Empty if there is none. */
/* Borrows the flags. Free *out even after a failure. */
NY_MUST_USE ny_code ny_guard_init(const ny_flags *flags, ny_guard *out, ny_status *status);
void ny_guard_free(ny_guard *guard);

/* For ny_http_protection, with the guard as the context. */
ny_http_guard ny_guard_admit;
void ny_guard_add_headers(void *context, ny_http_request *request);
