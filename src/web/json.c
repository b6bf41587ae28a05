#include "web/json.h"

#include "column/utf8.h"

enum { INDENT = 4 };

static size_t count_plain(ny_slice text) {
    size_t size = 0;
    for (; size < text.size; size++) {
        uint8_t byte = text.data[size];
        if (byte < ' ' || byte >= 0x80 || byte == '"' || byte == '\\') break;
    }
    return size;
}

void ny_json_put_text(ny_buffer *out, const char *text) {
    ny_put_u8(out, '"');
    for (ny_slice rest = ny_slice_of(text); rest.size > 0;) {
        uint8_t first = rest.data[0];
        size_t size = first < 0x80 ? count_plain(rest) : ny_utf8_char_bytes(rest);
        if (size > 0) ny_put_bytes(out, rest.data, size);
        else if (first == '"' || first == '\\') ny_put_format(out, "\\%c", first);
        else ny_put_format(out, "\\u%04x", first < ' ' ? first : 0xfffd);
        size = NY_MAX(size, 1);
        rest = (ny_slice){rest.data + size, rest.size - size};
    }
    ny_put_u8(out, '"');
}

void ny_put_integer(ny_buffer *out, int64_t value) {
    char digits[20], *first = digits + sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0) ny_put_u8(out, '-');
    ny_put_bytes(out, first, (size_t)(digits + sizeof digits - first));
}

static void break_line(const ny_json_writer *writer) {
    if (writer->is_compact) return;
    size_t size = 1 + (size_t)writer->depth * INDENT;
    uint8_t *line = ny_buffer_extend(writer->out, size);
    memset(line, ' ', size);
    line[0] = '\n';
}

static void begin_value(ny_json_writer *writer, const char *key) {
    if (writer->needs_comma) ny_put_u8(writer->out, ',');
    writer->needs_comma = true;
    if (writer->depth > 0) break_line(writer);
    if (!key) return;
    ny_put_u8(writer->out, '"');
    ny_put_text(writer->out, key);
    ny_put_bytes(writer->out, "\": ", writer->is_compact ? 2 : 3);
}

void ny_json_open(ny_json_writer *writer, const char *key, char bracket) {
    begin_value(writer, key);
    ny_put_u8(writer->out, (uint8_t)bracket);
    writer->needs_comma = false;
    writer->depth++;
}

void ny_json_close(ny_json_writer *writer, char bracket) {
    writer->depth--;
    if (writer->needs_comma) break_line(writer);
    ny_put_u8(writer->out, (uint8_t)bracket);
    writer->needs_comma = true;
}

void ny_json_write_text(ny_json_writer *writer, const char *key, const char *text) {
    begin_value(writer, key);
    ny_json_put_text(writer->out, text);
}

void ny_json_write_integer(ny_json_writer *writer, const char *key, int64_t value) {
    begin_value(writer, key);
    ny_put_integer(writer->out, value);
}

void ny_json_write_real(ny_json_writer *writer, const char *key, double value) {
    begin_value(writer, key);
    ny_put_format(writer->out, "%.3f", value);
}
