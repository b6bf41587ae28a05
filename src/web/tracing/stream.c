/* A trace as text is many times its size in memory, so it is written as the client takes it. */
#include <zlib.h>

#include "service/facts.h"
#include "service/trace_json.h"
#include "web/tracing/tracing.h"

enum { EVENTS_PER_PIECE = 32, GZIP_WINDOW = MAX_WBITS + 16, GZIP_MEMORY_LEVEL = 8, GZIP_STEP_BYTES = 16 << 10 };

typedef struct {
    ny_trace_excerpt excerpt;
    json_t *pending; /* Events that are yet to be written. */
    size_t next;
    bool has_begun, compresses;
    z_stream gzip;
} trace_stream;

static bool put_piece(trace_stream *self, ny_buffer *out) {
    size_t end = NY_MIN(self->next + EVENTS_PER_PIECE, self->excerpt.events.count);
    ny_trace_add_events(self->pending, &self->excerpt, self->next, end);
    self->next = end;
    for (size_t i = 0; i < json_array_size(self->pending); i++) {
        ny_put_text(out, self->has_begun ? ",\n" : "{\"traceEvents\":[\n");
        ny_json_put(out, json_array_get(self->pending, i));
        self->has_begun = true;
    }
    json_array_clear(self->pending);
    bool has_more = end < self->excerpt.events.count;
    if (!has_more) ny_put_text(out, "\n]}\n");
    return has_more;
}

static bool produce(void *state, ny_buffer *out) {
    trace_stream *self = state;
    if (!self->compresses) return put_piece(self, out);
    ny_buffer text = {0};
    bool has_more = put_piece(self, &text);
    self->gzip.next_in = text.data;
    self->gzip.avail_in = (uInt)text.size;
    do {
        self->gzip.next_out = ny_buffer_extend(out, GZIP_STEP_BYTES);
        self->gzip.avail_out = GZIP_STEP_BYTES;
        (void)deflate(&self->gzip, has_more ? Z_SYNC_FLUSH : Z_FINISH);
        out->size -= self->gzip.avail_out;
    } while (self->gzip.avail_out == 0);
    ny_buffer_free(&text);
    return has_more;
}

static void free_stream(void *state) {
    trace_stream *self = state;
    if (self->compresses) (void)deflateEnd(&self->gzip);
    ny_trace_excerpt_free(&self->excerpt);
    json_decref(self->pending);
    free(self);
}

ny_code ny_reply_with_trace(const ny_server *server, uint64_t number, bool compresses, ny_http_reply *reply,
                            ny_status *status) {
    ny_trace_excerpt excerpt;
    if (!ny_trace_copy(number, 0, NY_TRACE_EVENTS_MAX, &excerpt))
        return ny_fail(status, NY_ILLEGAL_STATE, "there is no recording");
    trace_stream *self = NY_NEW(trace_stream);
    *self = (trace_stream){.excerpt = excerpt, .pending = json_array(), .compresses = compresses};
    if (compresses && deflateInit2(&self->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY_LEVEL,
                                   Z_DEFAULT_STRATEGY) != Z_OK) {
        free_stream(self);
        return ny_fail(status, NY_RUNTIME_ERROR, "there is no memory for compressing");
    }
    ny_trace_add_labels(self->pending, server, &excerpt);
    reply->content_type = compresses ? "application/gzip" : NY_HTTP_JSON;
    reply->stream = (ny_http_stream){produce, free_stream, self, excerpt.events.count * sizeof(ny_trace_event)};
    return NY_OK;
}
