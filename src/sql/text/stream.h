/* A window of UTF-8 that slides over an input. Parsers work on it in place. */
#pragma once

#include <iconv.h>

#include "column/schema.h"
#include "sql/text/input.h"

/* The longest record: a row of the largest size, with room for its quotes. */
enum { NY_TEXT_RECORD_BYTES_MAX = 2 * NY_ROW_BYTES_MAX };

typedef struct {
    ny_text_input *input; /* Borrowed. */
    iconv_t converter;
    bool converts;
    size_t unit_bytes; /* Of the encoding: what to skip after an error. */
    ny_buffer raw;     /* Read, but not yet converted. */

    ny_buffer window; /* A line feed and 7 more readable bytes follow its end. */
    size_t at;        /* What lies before is consumed. */
    size_t checked;   /* What lies before is known to be UTF-8, unless `saw_invalid`. */
    uint64_t line;    /* Of `at`; whoever consumes keeps it. */
    bool ended;       /* The window reaches the end of the input. */
    bool saw_invalid; /* From now on records need checking. Bytes that could not be converted have become 0xFF. */
} ny_text_stream;

/* Also rewinds. */
NY_MUST_USE ny_code ny_text_stream_set_encoding(ny_text_stream *stream, const char *encoding, ny_status *status);
void ny_text_stream_rewind(ny_text_stream *stream); /* Frees the buffers. */
void ny_text_stream_free(ny_text_stream *stream);

static inline ny_slice ny_text_stream_rest(const ny_text_stream *stream) {
    if (!stream->window.data) return ny_slice_of("");
    return (ny_slice){stream->window.data + stream->at, stream->window.size - stream->at};
}
static inline bool ny_text_stream_is_done(const ny_text_stream *stream) {
    return stream->ended && stream->at == stream->window.size;
}
static inline bool ny_text_stream_is_full(const ny_text_stream *stream) {
    return stream->window.size - stream->at >= NY_TEXT_RECORD_BYTES_MAX;
}
/* Drops what is consumed and reads more, which moves the window. Fails when it is full. */
NY_MUST_USE ny_code ny_text_stream_fill(ny_text_stream *stream, ny_status *status);

/* The next physical line, without its end (LF, CRLF or CR), until the next call. The stream must not be done. */
NY_MUST_USE ny_code ny_text_stream_peek_line(ny_text_stream *stream, ny_slice *line, ny_status *status);
void ny_text_stream_skip_line(ny_text_stream *stream, ny_slice peeked);
