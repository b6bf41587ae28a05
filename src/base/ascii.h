/* Characters, spaces and prefixes of text, whatever the locale. */
#pragma once

#include "base/bytes.h"

static inline bool ny_text_is_digit(uint8_t byte) {
    return (uint8_t)(byte - '0') < 10;
}
static inline bool ny_text_is_letter(uint8_t byte) {
    return (uint8_t)((byte | 0x20) - 'a') < 26;
}
static inline bool ny_text_is_space(uint8_t byte) {
    return byte == ' ' || byte == '\t';
}
static inline bool ny_text_is_line_end(uint8_t byte) {
    return byte == '\n' || byte == '\r';
}
/* The value of a hexadecimal digit, or -1. */
static inline int ny_text_hex_digit(uint8_t byte) {
    if (ny_text_is_digit(byte)) return byte - '0';
    return (uint8_t)((byte | 0x20) - 'a') < 6 ? (byte | 0x20) - 'a' + 10 : -1;
}
static inline ny_slice ny_text_after(ny_slice text, size_t count) {
    return (ny_slice){text.data + count, text.size - count};
}
static inline ny_slice ny_text_trim(ny_slice text) {
    while (text.size && ny_text_is_space(text.data[0])) text = ny_text_after(text, 1);
    while (text.size && ny_text_is_space(text.data[text.size - 1])) text.size--;
    return text;
}
static inline bool ny_text_starts_with(ny_slice text, const char *prefix) {
    size_t size = strlen(prefix);
    return text.size >= size && memcmp(text.data, prefix, size) == 0;
}
/* Removes `prefix` if the text starts with it. */
static inline bool ny_text_take(ny_slice *text, const char *prefix) {
    if (!ny_text_starts_with(*text, prefix)) return false;
    *text = ny_text_after(*text, strlen(prefix));
    return true;
}
static inline bool ny_text_contains(ny_slice text, char byte) {
    return text.size && memchr(text.data, byte, text.size);
}
