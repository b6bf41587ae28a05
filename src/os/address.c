#include "os/address.h"

#include <stdio.h>
#include <stdlib.h>

static bool parse_port(const char *text, uint16_t *port) {
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 5 || text[digits] != '\0') return false;
    unsigned long number = strtoul(text, NULL, 10);
    *port = (uint16_t)number;
    return number <= UINT16_MAX;
}

ny_code ny_address_parse(const char *text, uint16_t default_port, ny_address *out, ny_status *status) {
    *out = (ny_address){.port = default_port};
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    size_t size = strcspn(host, bracketed ? "]" : ":");
    bool valid = size > 0 && size < sizeof out->host && (!bracketed || host[size] == ']');
    if (valid) {
        const char *rest = host + size + bracketed;
        valid = rest[0] == '\0' || (rest[0] == ':' && parse_port(rest + 1, &out->port));
    }
    if (!valid)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "'%.300s' is not an address: write HOST, HOST:PORT or [IPV6]:PORT, with a port up to 65535",
                       text);
    memcpy(out->host, host, size);
    return NY_OK;
}

ny_address_text ny_address_format(const ny_address *address) {
    ny_address_text out;
    (void)snprintf(out.text, sizeof out.text, strchr(address->host, ':') ? "[%s]:%u" : "%s:%u", address->host,
                   (unsigned)address->port);
    return out;
}
