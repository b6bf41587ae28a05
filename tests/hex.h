/* Bytes written in hex, as the protocol's examples are. */
#pragma once

#include "base/bytes.h"

/* Ignores spaces. */
static inline ny_slice from_hex(const char *hex, ny_arena *arena) {
    uint8_t *bytes = ny_arena_alloc(arena, strlen(hex) / 2);
    size_t size = 0;
    for (hex += strspn(hex, " "); *hex; hex += 2 + strspn(hex + 2, " "))
        bytes[size++] = (uint8_t)strtoul((const char[]){hex[0], hex[1], 0}, NULL, 16);
    return (ny_slice){bytes, size};
}
