#include "cli/printable.h"

#include <wchar.h>

#include "column/utf8.h"

static uint32_t code_point(const uint8_t *bytes, size_t size) {
    uint32_t point = size == 1 ? bytes[0] : bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) point = point << 6 | (bytes[i] & 0x3fU);
    return point;
}

/* The controls, the line and paragraph separators, and the overrides of writing direction. */
static bool disturbs(uint32_t point) {
    return point < ' ' || (point >= 0x7f && point < 0xa0) || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

static size_t put_escape(ny_buffer *out, uint32_t point, size_t size) {
    size_t start = out->size;
    if (point == '\n' || point == '\r' || point == '\t')
        ny_put_format(out, "\\%c", point == '\n' ? 'n' : point == '\r' ? 'r' : 't');
    else ny_put_format(out, size > 1 ? "\\u%04X" : "\\x%02X", point);
    return out->size - start;
}

size_t ny_put_printable(ny_buffer *out, ny_slice text) {
    size_t width = 0;
    for (size_t at = 0; at < text.size;) {
        const uint8_t *next = text.data + at;
        size_t size = *next < 0x80 ? 1 : ny_utf8_char_bytes((ny_slice){next, text.size - at});
        uint32_t point = size ? code_point(next, size) : *next;
        at += NY_MAX(size, 1);
        if (size == 0 || disturbs(point)) {
            width += put_escape(out, point, size);
            continue;
        }
        int columns = size == 1 ? 1 : wcwidth((wchar_t)point);
        width += columns < 0 ? 1 : (size_t)columns;
        ny_put_bytes(out, next, size);
    }
    return width;
}

void ny_put_printable_lines(ny_buffer *out, ny_slice text) {
    for (size_t at = 0; at < text.size;) {
        size_t end = at;
        while (end < text.size && text.data[end] != '\n' && text.data[end] != '\t') end++;
        ny_put_printable(out, (ny_slice){text.data + at, end - at});
        if (end < text.size) ny_put_u8(out, text.data[end]);
        at = end + 1;
    }
}
