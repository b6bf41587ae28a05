#include "base/base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void ny_put_base64(ny_buffer *out, ny_slice bytes) {
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t count = NY_MIN(bytes.size - at, (size_t)3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++) group |= (uint32_t)bytes.data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++) ny_put_u8(out, i <= count ? (uint8_t)digits[group >> (18 - 6 * i) & 63] : '=');
    }
}

static int value_of(uint8_t digit) {
    if (digit == '-') return 62;
    if (digit == '_') return 63;
    const char *found = digit ? strchr(digits, digit) : NULL;
    return found ? (int)(found - digits) : -1;
}

bool ny_read_base64(ny_slice text, ny_buffer *out) {
    size_t size = text.size;
    while (text.size % 4 == 0 && size > 0 && text.size - size < 2 && text.data[size - 1] == '=') size--;
    uint32_t bits = 0;
    unsigned bit_count = 0;
    for (size_t i = 0; i < size; i++) {
        int value = value_of(text.data[i]);
        if (value < 0) return false;
        bits = bits << 6 | (uint32_t)value;
        bit_count += 6;
        if (bit_count < 8) continue;
        bit_count -= 8;
        ny_put_u8(out, (uint8_t)(bits >> bit_count));
        bits &= (1U << bit_count) - 1;
    }
    return bit_count < 6 && bits == 0;
}
