#include "sql/text/stream.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "sql/text/encoding.h"
#include "sql/text/words.h"

enum { FIRST_CHUNK_BYTES = 16 << 10, CHUNK_BYTES = 512 << 10, SLACK_BYTES = 8 };

static bool open_converter(ny_text_stream *stream, const char *encoding) {
    if (!*encoding || strchr(encoding, '/')) return false; /* The locale's encoding, and //IGNORE. */
    stream->converter = iconv_open(NY_TEXT_UTF8, encoding);
    stream->converts = (intptr_t)stream->converter != -1;
    return stream->converts;
}

ny_code ny_text_stream_set_encoding(ny_text_stream *stream, const char *encoding, ny_status *status) {
    ny_text_stream_free(stream);
    char bare[32] = {0}; /* iconv knows latin1 but not latin-1. */
    for (size_t from = 0, to = 0; encoding[from] && to < sizeof bare - 1; from++)
        if (encoding[from] != '-' && encoding[from] != '_') bare[to++] = encoding[from];
    stream->unit_bytes = strncasecmp(bare, "utf16", 5) == 0 ? 2 : strncasecmp(bare, "utf32", 5) == 0 ? 4 : 1;
    if (strcasecmp(bare, "utf8") == 0 || strcasecmp(bare, "utf8sig") == 0 || open_converter(stream, encoding) ||
        open_converter(stream, bare))
        return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "--encoding %s is unknown; `iconv --list` shows the names",
                   ny_quote_text(encoding).text);
}

void ny_text_stream_rewind(ny_text_stream *stream) {
    if (stream->input) ny_text_input_rewind(stream->input);
    if (stream->converts) iconv(stream->converter, NULL, NULL, NULL, NULL);
    ny_buffer_free(&stream->raw);
    ny_buffer_free(&stream->window);
    stream->at = stream->checked = 0;
    stream->line = 1;
    stream->ended = stream->saw_invalid = false;
}

void ny_text_stream_free(ny_text_stream *stream) {
    ny_text_stream_rewind(stream);
    if (stream->converts) iconv_close(stream->converter);
    stream->converts = false;
}

/* Moves `raw` to the window, but for a character that the next read will complete. */
static void convert_raw(ny_text_stream *stream) {
    char *from = (char *)stream->raw.data;
    size_t left = stream->raw.size;
    for (bool is_flushed = !stream->ended; left || !is_flushed;) {
        size_t room = left + 64, room_left = room;
        char *to = (char *)ny_buffer_reserve(&stream->window, room);
        is_flushed |= left == 0; /* Some converters hold a letter back in case an accent follows. */
        size_t result = iconv(stream->converter, left ? &from : NULL, &left, &to, &room_left);
        stream->window.size += room - room_left;
        if (result != (size_t)-1 || errno == E2BIG) continue;
        if (errno == EINVAL && !stream->ended) break;
        size_t skipped = NY_MIN(left, stream->unit_bytes);
        ny_put_u8(&stream->window, 0xFF);
        from += skipped;
        left -= skipped;
    }
    memmove(stream->raw.data, from, left);
    stream->raw.size = left;
}

static void check_utf8(ny_text_stream *stream) {
    if (stream->saw_invalid) return;
    ny_slice fresh = ny_text_after(ny_buffer_slice(&stream->window), stream->checked);
    /* The last character may be cut. No record is complete before an ASCII byte follows it. */
    while (!stream->ended && fresh.size && fresh.data[fresh.size - 1] >= 0x80) fresh.size--;
    stream->saw_invalid = !ny_utf8_is_valid(fresh);
    stream->checked += fresh.size;
}

ny_code ny_text_stream_fill(ny_text_stream *stream, ny_status *status) {
    if (ny_text_stream_is_full(stream))
        return ny_fail(status, NY_INVALID_ARGUMENT, "line %" PRIu64 ": the row is longer than the limit of %d MiB",
                       stream->line, NY_ROW_BYTES_MAX >> 20);
    ny_buffer *window = &stream->window, *target = stream->converts ? &stream->raw : window;
    bool is_start = !window->data;
    if (!is_start) memmove(window->data, window->data + stream->at, window->size - stream->at);
    window->size -= stream->at;
    stream->checked -= NY_MIN(stream->checked, stream->at);
    stream->at = 0;

    /* Doubling keeps the work linear, though a parser starts a long record again after each fill. */
    size_t wanted = NY_MAX(CHUNK_BYTES, NY_MIN(window->size, NY_TEXT_RECORD_BYTES_MAX - window->size)), got;
    if (is_start) wanted = FIRST_CHUNK_BYTES; /* All that a small file needs. */
    ny_code code =
        ny_text_input_read(stream->input, ny_buffer_reserve(target, wanted + SLACK_BYTES), wanted, &got, status);
    if (code != NY_OK) return code;
    target->size += got;
    stream->ended = got < wanted;
    if (stream->converts) convert_raw(stream);
    memset(ny_buffer_reserve(window, SLACK_BYTES), '\n', SLACK_BYTES);
    check_utf8(stream);
    while (is_start && ny_text_starts_with(ny_text_stream_rest(stream), NY_TEXT_BOM)) stream->at += strlen(NY_TEXT_BOM);
    return NY_OK;
}

ny_code ny_text_stream_peek_line(ny_text_stream *stream, ny_slice *line, ny_status *status) {
    for (;;) {
        ny_slice rest = ny_text_stream_rest(stream);
        *line = (ny_slice){rest.data, 0};
        while (line->size < rest.size && !ny_text_is_line_end(rest.data[line->size])) line->size++;
        if (stream->ended || line->size + 2 < rest.size) return NY_OK; /* So a skip never hides the end. */
        ny_code code = ny_text_stream_fill(stream, status);
        if (code != NY_OK) return code;
    }
}

void ny_text_stream_skip_line(ny_text_stream *stream, ny_slice peeked) {
    stream->at += peeked.size;
    ny_slice rest = ny_text_stream_rest(stream);
    stream->at += ny_text_starts_with(rest, "\r\n") ? 2 : rest.size > 0;
    stream->line++;
}
