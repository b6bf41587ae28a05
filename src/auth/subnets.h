/* Sets of IPv4 and IPv6 networks. */
#pragma once

#include "base/memory.h"
#include "base/status.h"

typedef struct {
    uint8_t address[16]; /* IPv4 is mapped into IPv6. */
    unsigned prefix_bits;
} ny_subnet;
typedef NY_ARRAY(ny_subnet) ny_subnets;

/* Appends a list with commas, such as "10.0.0.0/8,fd00::/8". The word "private" stands for the loopback, private and
 * link-local ranges and the networks of this machine's interfaces. */
NY_MUST_USE ny_code ny_subnets_parse(const char *list, ny_subnets *out, ny_status *status);
bool ny_subnets_contain(const ny_subnets *subnets, const char *numeric_host);
bool ny_host_is_loopback(const char *numeric_host);
