/* Protobuf's integers: seven bits to a byte, the lowest first. */
#pragma once

#include "base/bytes.h"

static inline uint64_t ny_read_varint(ny_reader *reader) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = ny_read_u8(reader);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return reader->failed ? 0 : value;
    }
    reader->failed = true;
    return 0;
}

static inline void ny_put_varint(ny_buffer *buffer, uint64_t value) {
    for (; value >= 0x80; value >>= 7) ny_put_u8(buffer, (uint8_t)(value | 0x80));
    ny_put_u8(buffer, (uint8_t)value);
}
