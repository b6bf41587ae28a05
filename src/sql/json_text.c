#include "sql/json_text.h"

void ny_put_json_string(ny_buffer *out, ny_slice text) {
    ny_put_u8(out, '"');
    size_t copied = 0;
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        if (byte >= ' ' && byte != '"' && byte != '\\') continue;
        ny_put_bytes(out, text.data + copied, at - copied);
        copied = at + 1;
        if (byte == '\n') ny_put_text(out, "\\n");
        else if (byte < ' ') ny_put_format(out, "\\u%04x", byte);
        else ny_put_format(out, "\\%c", byte);
    }
    if (text.size) ny_put_bytes(out, text.data + copied, text.size - copied);
    ny_put_u8(out, '"');
}
