#include "web/json.h"

#include "column/utf8.h"

void ny_json_put_text(ny_buffer *out, const char *text) {
    ny_put_u8(out, '"');
    for (ny_slice rest = ny_slice_of(text); rest.size > 0;) {
        uint8_t first = rest.data[0];
        size_t size = first < 0x80 ? 1 : ny_utf8_char_bytes(rest);
        if (size == 0) ny_put_text(out, "\\ufffd");
        else if (first == '"' || first == '\\') ny_put_format(out, "\\%c", first);
        else if (first < ' ' || first == '<') ny_put_format(out, "\\u%04x", first);
        else ny_put_bytes(out, rest.data, size);
        size = NY_MAX(size, 1);
        rest = (ny_slice){rest.data + size, rest.size - size};
    }
    ny_put_u8(out, '"');
}
