/* Where a server listens. */
#pragma once

#include "base/status.h"

typedef struct {
    char host[256]; /* A name, or an IPv4 or IPv6 address without brackets. */
    uint16_t port;
} ny_address;

static inline bool ny_address_equal(const ny_address *left, const ny_address *right) {
    return left->port == right->port && strcmp(left->host, right->host) == 0;
}

/* Reads "host", "host:port" or "[IPv6]:port". */
NY_MUST_USE ny_code ny_address_parse(const char *text, uint16_t default_port, ny_address *out, ny_status *status);

typedef struct {
    char text[272];
} ny_address_text;
ny_address_text ny_address_format(const ny_address *address); /* As ny_address_parse reads it. */
