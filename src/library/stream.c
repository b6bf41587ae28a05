#include "library/stream.h"

#include "library/arrow/schema.h"

typedef struct ny_open_stream {
    struct ny_open_stream *next, **link; /* Under the connection's streams_mutex. */
    nyala_connection *connection;
    struct ArrowSchema schema;
    ny_buffer *cursor;

    ny_mutex mutex;    /* Guards the rest. */
    ny_source *source; /* NULL once it has ended or failed, so that what it pins is let go at once. */
    nyala_error failure;
} stream;

static void close_source(stream *self) {
    if (self->source) self->source->close(self->source);
    self->source = NULL;
}

static int get_schema(struct ArrowArrayStream *face, struct ArrowSchema *out) {
    ny_arrow_schema_copy(&((stream *)face->private_data)->schema, out);
    return 0;
}

static void advance(stream *self, struct ArrowArray *out) {
    ny_status status;
    locale_t callers_locale = ny_locale_use_c();
    ny_code code = ny_handle_check_interrupt(self->connection, &status);
    if (code == NY_OK) code = self->source->next(self->source, out, &status);
    if (code != NY_OK) ny_error_report(code, &status, &self->failure);
    if (code != NY_OK || !out->release) close_source(self);
    uselocale(callers_locale);
}

static int get_next(struct ArrowArrayStream *face, struct ArrowArray *out) {
    stream *self = face->private_data;
    *out = (struct ArrowArray){0};
    if (ny_handle_is_inherited(self->connection)) {
        ny_status status;
        return ny_error_number(ny_error_report(ny_handle_refuse_inherited(&status), &status, &self->failure));
    }
    ny_mutex_lock(&self->mutex);
    if (self->source) advance(self, out);
    int number = ny_error_number(self->failure.code);
    ny_mutex_unlock(&self->mutex);
    return number;
}

static nyala_code read_failure(stream *self, nyala_error *error) {
    bool locks = !ny_handle_is_inherited(self->connection);
    if (locks) ny_mutex_lock(&self->mutex);
    nyala_code code = self->failure.code;
    if (error) *error = self->failure;
    if (locks) ny_mutex_unlock(&self->mutex);
    return code;
}

static const char *get_last_error(struct ArrowArrayStream *face) {
    stream *self = face->private_data;
    return read_failure(self, NULL) == NYALA_OK ? NULL : self->failure.message;
}

static void free_description(struct ArrowSchema *schema, ny_buffer *cursor) {
    if (schema->release) schema->release(schema);
    if (cursor) ny_buffer_free(cursor);
    free(cursor);
}

static void release(struct ArrowArrayStream *face) {
    stream *self = face->private_data;
    nyala_connection *connection = self->connection;
    face->release = NULL;
    if (ny_handle_is_inherited(connection)) return;
    ny_mutex_lock(&self->mutex);
    close_source(self);
    ny_mutex_unlock(&self->mutex);

    ny_mutex_lock(&connection->streams_mutex);
    *self->link = self->next;
    if (self->next) self->next->link = self->link;
    ny_mutex_unlock(&connection->streams_mutex);
    ny_handle_release(connection);
    free_description(&self->schema, self->cursor);
    ny_mutex_destroy(&self->mutex);
    free(self);
}

static void open_stream(nyala_connection *connection, ny_source *source, struct ArrowArrayStream *out) {
    stream *self = NY_NEW(stream);
    *self = (stream){.connection = connection, .schema = source->schema, .cursor = source->cursor, .source = source};
    ny_mutex_init(&self->mutex);
    ny_refs_take(&connection->refs);
    ny_mutex_lock(&connection->streams_mutex);
    self->link = &connection->streams;
    self->next = connection->streams;
    if (self->next) self->next->link = &self->next;
    connection->streams = self;
    ny_mutex_unlock(&connection->streams_mutex);
    *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, self};
}

ny_code ny_call_begin_with_stream(ny_call *call, nyala_connection *connection, struct ArrowArrayStream *out) {
    if (out) *out = (struct ArrowArrayStream){0};
    ny_code code = ny_call_begin(call, connection);
    return code == NY_OK && !out ? ny_fail(&call->status, NY_INVALID_ARGUMENT, "the place for the stream is NULL")
                                 : code;
}

nyala_code ny_call_end_with_stream(ny_call *call, ny_code code, ny_source *source, struct ArrowArrayStream *out,
                                   nyala_error *error) {
    ny_call_leave_turn(call);
    if (source && code == NY_OK) {
        open_stream(call->connection, source, out);
    } else if (source) {
        ny_source description = *source;
        source->close(source);
        free_description(&description.schema, description.cursor);
    }
    return ny_call_end(call, code, error);
}

/* It interrupts only if a stream is being read, since that could keep a consumer's place from being saved. */
void ny_handle_close_streams(nyala_connection *connection) {
    ny_status closed;
    ny_status_set(&closed, NY_ILLEGAL_STATE, "the stream's connection has been closed");
    ny_mutex_lock(&connection->streams_mutex);
    if (pthread_mutex_trylock(&connection->turn) == 0) ny_mutex_unlock(&connection->turn);
    else nyala_interrupt(connection);
    for (stream *each = connection->streams; each; each = each->next) {
        if (pthread_mutex_trylock(&each->mutex) != 0) {
            nyala_interrupt(connection);
            ny_mutex_lock(&each->mutex);
        }
        if (each->source) ny_error_report(closed.code, &closed, &each->failure);
        close_source(each);
        ny_mutex_unlock(&each->mutex);
    }
    ny_mutex_unlock(&connection->streams_mutex);
}

static stream *stream_of(const struct ArrowArrayStream *face) {
    return face && face->release && face->get_next == get_next ? face->private_data : NULL;
}

nyala_code nyala_stream_error(struct ArrowArrayStream *face, nyala_error *error) {
    stream *self = stream_of(face);
    if (self) return read_failure(self, error);
    ny_status status;
    return ny_error_report(ny_fail(&status, NY_INVALID_ARGUMENT, "the stream is released, or is not Nyala's"), &status,
                           error);
}

const char *nyala_changes_cursor(struct ArrowArrayStream *face) {
    stream *self = stream_of(face);
    return self && self->cursor ? (const char *)self->cursor->data : NULL;
}
