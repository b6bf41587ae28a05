#include "auth/subnets.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdio.h>

#include "base/list.h"

#define PRIVATE_RANGES "127.0.0.0/8,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,169.254.0.0/16,::1/128,fc00::/7,fe80::/10"
enum { ADDRESS_BITS = 128, IPV4_AT = 12, IPV4_BITS = 32 };

static ny_subnet mapped(const void *ipv4) {
    ny_subnet subnet = {.address = {[IPV4_AT - 2] = 0xff, 0xff}, .prefix_bits = ADDRESS_BITS};
    memcpy(subnet.address + IPV4_AT, ipv4, IPV4_BITS / 8);
    return subnet;
}

/* Returns the bits of the address as it was written, or 0. */
static unsigned read_address(const char *text, size_t size, ny_subnet *out) {
    char host[INET6_ADDRSTRLEN];
    uint8_t ipv4[IPV4_BITS / 8];
    if (size >= sizeof host) return 0;
    (void)snprintf(host, sizeof host, "%.*s", (int)size, text);
    *out = (ny_subnet){.prefix_bits = ADDRESS_BITS};
    if (inet_pton(AF_INET6, host, out->address) == 1) return ADDRESS_BITS;
    if (inet_pton(AF_INET, host, ipv4) != 1) return 0;
    *out = mapped(ipv4);
    return IPV4_BITS;
}

static bool read_subnet(const char *text, size_t size, ny_subnet *out) {
    const char *slash = memchr(text, '/', size);
    if (!slash) return false;
    size_t address_size = (size_t)(slash - text), digit_count = size - address_size - 1;
    unsigned bits = read_address(text, address_size, out);
    if (bits == 0 || digit_count == 0 || digit_count > 3 || strspn(slash + 1, "0123456789") != digit_count)
        return false;
    unsigned prefix_bits = (unsigned)strtoul(slash + 1, NULL, 10);
    out->prefix_bits = ADDRESS_BITS - bits + prefix_bits;
    /* Kudu's way to say "everyone". */
    if (bits == IPV4_BITS && prefix_bits == 0) out->prefix_bits = 0;
    return prefix_bits <= bits;
}

static unsigned count_bits(const void *bytes, size_t size) {
    unsigned count = 0;
    for (size_t i = 0; i < size; i++) count += (unsigned)__builtin_popcount(((const uint8_t *)bytes)[i]);
    return count;
}

static void add_interfaces(ny_subnets *out) {
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) != 0) return;
    for (const struct ifaddrs *next = interfaces; next; next = next->ifa_next) {
        if (!next->ifa_addr || !next->ifa_netmask || next->ifa_addr->sa_family != AF_INET) continue;
        ny_subnet subnet = mapped(&((const struct sockaddr_in *)next->ifa_addr)->sin_addr);
        subnet.prefix_bits -= IPV4_BITS - count_bits(&((const struct sockaddr_in *)next->ifa_netmask)->sin_addr, 4);
        NY_PUSH(*out, subnet);
    }
    freeifaddrs(interfaces);
}

ny_code ny_subnets_parse(const char *list, ny_subnets *out, ny_status *status) {
    for (ny_slice item; ny_list_next(&list, ", ", &item);) {
        ny_subnet subnet;
        if (ny_slice_equal(item, ny_slice_of("private"))) {
            if (ny_subnets_parse(PRIVATE_RANGES, out, status) != NY_OK) return status->code;
            add_interfaces(out);
        } else if (read_subnet((const char *)item.data, item.size, &subnet)) {
            NY_PUSH(*out, subnet);
        } else {
            return ny_fail(status, NY_INVALID_ARGUMENT, "'%.*s' is not a network such as 10.0.0.0/8",
                           (int)NY_MIN(item.size, 100), item.data);
        }
    }
    return NY_OK;
}

static bool covers(const ny_subnet *subnet, const ny_subnet *host) {
    unsigned whole = subnet->prefix_bits / 8, rest = subnet->prefix_bits % 8;
    if (memcmp(subnet->address, host->address, whole) != 0) return false;
    return rest == 0 || (subnet->address[whole] ^ host->address[whole]) >> (8 - rest) == 0;
}

bool ny_subnets_contain(const ny_subnets *subnets, const char *numeric_host) {
    ny_subnet host;
    if (read_address(numeric_host, strcspn(numeric_host, "%"), &host) == 0) return false;
    for (size_t i = 0; i < subnets->count; i++)
        if (covers(&subnets->items[i], &host)) return true;
    return false;
}

bool ny_host_is_loopback(const char *numeric_host) {
    ny_subnet ranges[] = {{{[IPV4_AT - 2] = 0xff, 0xff, 127}, ADDRESS_BITS - IPV4_BITS + 8},
                          {{[15] = 1}, ADDRESS_BITS}};
    return ny_subnets_contain(&(ny_subnets){ranges, NY_COUNT(ranges), 0}, numeric_host);
}
