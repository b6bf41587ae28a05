#include "column/utf8.h"

#include "column/format.h"

static bool is_continuation(uint8_t byte) {
    return (byte & 0xc0) == 0x80;
}

size_t ny_utf8_char_bytes(ny_slice text) {
    if (text.size == 0) return 0;
    uint8_t lead = text.data[0];
    if (lead < 0x80) return 1;
    size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || size > text.size) return 0;
    uint32_t point = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if (!is_continuation(text.data[i])) return 0;
        point = point << 6 | (text.data[i] & 0x3fU);
    }
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < lowest[size] || point > 0x10ffff || is_surrogate ? 0 : size;
}

static bool starts_with_ascii_word(ny_slice text) {
    uint64_t word = 0;
    if (text.size < sizeof word) return false;
    memcpy(&word, text.data, sizeof word);
    return (word & 0x8080808080808080U) == 0;
}

bool ny_utf8_is_valid(ny_slice text) {
    while (text.size) {
        size_t size = starts_with_ascii_word(text) ? sizeof(uint64_t) : ny_utf8_char_bytes(text);
        if (size == 0) return false;
        text = (ny_slice){text.data + size, text.size - size};
    }
    return true;
}

size_t ny_utf8_count(ny_slice text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += !is_continuation(text.data[i]);
    return count;
}

ny_code ny_utf8_check(const char *what, const char *text, size_t bytes_max, ny_status *status) {
    ny_slice bytes = ny_slice_of(text);
    if (bytes.size > bytes_max)
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s may have at most %zu bytes, but %s has %zu", what, bytes_max,
                       ny_quote(bytes).text, bytes.size);
    if (!ny_utf8_is_valid(bytes))
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s must be UTF-8, but %s is not", what, ny_quote(bytes).text);
    return NY_OK;
}

const char *ny_read_text(ny_reader *reader, ny_arena *arena) {
    ny_slice bytes = ny_read_sized(reader);
    if (bytes.size && memchr(bytes.data, 0, bytes.size)) reader->failed = true;
    return ny_arena_text(arena, bytes.data, bytes.size);
}
