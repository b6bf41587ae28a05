/* One HTTP or HTTPS GET, through libcurl, which is loaded by the first call. */
#pragma once

#include "auth/kerberos.h"

typedef struct {
    const char *url;
    uint64_t timeout_ms; /* For the whole call. */
    size_t body_bytes_max;
    const char *ca_file; /* NULL or empty for the system's authorities. */
    bool trusts_any_certificate;
    const char *user, *password; /* For a basic login, or NULL. */
    ny_kerberos *kerberos;       /* For a Negotiate login, or NULL. */
    const atomic_bool *stop;     /* Or NULL. Once it is set, the call ends within a second with NY_ABORTED. */
} ny_http_get_request;

/* Blocks. NY_OK means that the server answered, with whatever *http_status: appends the body. Follows no redirect, so
 * that a login goes only where it was meant to. Else NY_TIMED_OUT, NY_NETWORK_ERROR, NY_NOT_AUTHORIZED (no ticket),
 * NY_INVALID_ARGUMENT (the URL) or NY_REMOTE_ERROR (too large). Messages name the URL as ny_url_shown does. */
NY_MUST_USE ny_code ny_http_get(const ny_http_get_request *request, long *http_status, ny_buffer *body,
                                ny_status *status);

/* The URL without its user, password and query, which may be secrets. Release with free(). */
NY_RETURNS_MEMORY char *ny_url_shown(const char *url);
