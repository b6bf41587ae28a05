/* A table's feed as arrays. A consumer's place moves past an array only when the next one is asked for. */
#include "column/changes.h"
#include "catalog/companion.h"
#include "client/consumers.h"
#include "client/feed.h"
#include "library/arrow/schema.h"
#include "library/read.h"
#include "sql/as_of.h"

enum { SAVE_GAP_MICROS = 1000 * 1000 };

typedef struct {
    ny_source source;
    nyala_connection *connection;
    ny_feed *feed;
    const ny_table *companion; /* As the stream began, so it has the stream's columns. */
    uint32_t matched_version;  /* Of the feed's columns, when they were last compared with those. */
    bool follows, is_at_end, has_other_columns;
    ny_arrow_builder builder;
    ny_timestamp position; /* Of source.cursor. */

    char *consumer;   /* Or NULL. */
    bool is_on_trial; /* The consumer is new, and its first place has not been read from yet. */
    ny_buffer passed; /* The last cursor that the caller is past. */
    bool is_unsaved;
    ny_timestamp passed_position;
    uint64_t saved_micros;
} changes;

static void note_cursor(changes *self) {
    const ny_feed_cursor *cursor = ny_feed_get_cursor(self->feed);
    self->source.cursor->size = 0;
    ny_feed_cursor_put(self->source.cursor, cursor);
    (void)ny_buffer_text(self->source.cursor);
    self->position = cursor->start;
}

/* A cursor that is too long to store is passed over: a later one will do. */
static void pass_cursor(changes *self) {
    const ny_buffer *cursor = self->source.cursor;
    if (!self->consumer || cursor->size > NY_CURSOR_BYTES_MAX ||
        ny_slice_equal(ny_buffer_slice(cursor), ny_buffer_slice(&self->passed)))
        return;
    self->is_unsaved = true;
    self->passed.size = 0;
    ny_put_bytes(&self->passed, cursor->data, cursor->size);
    self->passed_position = self->position;
}

static ny_code save(changes *self, ny_status *status) {
    self->saved_micros = ny_os_monotonic_micros(ny_os_real());
    if (!self->is_unsaved) return NY_OK;
    ny_code code = ny_client_set_hold(self->connection->client, ny_feed_companion(self->feed), self->consumer,
                                      self->passed_position, ny_buffer_text(&self->passed), status);
    if (code == NY_OK) self->is_unsaved = false;
    else ny_status_prefix(status, "cannot save the place of consumer %s", self->consumer);
    return code;
}

/* The feed's columns lack the timestamp and the operation, which follow the key. */
static uint32_t place_of(const ny_schema *feed_columns, uint32_t index) {
    return index < feed_columns->key_count ? index : index + 2;
}

static bool has_same_columns(changes *self, const ny_schema *columns) {
    if (columns->version == self->matched_version) return true;
    const ny_schema *ours = self->companion->schema;
    if (columns->column_count + 2 != ours->column_count) return false;
    for (uint32_t i = 0; i < columns->column_count; i++) {
        const ny_column *now = &columns->columns[i], *was = &ours->columns[place_of(columns, i)];
        if (now->id != was->id || strcmp(now->name, was->name) != 0 || !ny_type_equal(now->type, was->type) ||
            now->nullable != was->nullable)
            return false;
    }
    self->matched_version = columns->version;
    return true;
}

static void add_row(changes *self, const ny_feed_event *event, ny_feed_row row, ny_change_op op) {
    const ny_schema *columns = event->columns;
    ny_vector *vectors = self->builder.vectors;
    for (uint32_t i = 0; i < columns->column_count; i++)
        ny_vector_append_value(&vectors[place_of(columns, i)], ny_vector_get(&row.columns[i], row.row));
    ny_vector_append_value(&vectors[columns->key_count], (ny_value){.integer = event->timestamp});
    ny_vector_append_value(&vectors[columns->key_count + 1], (ny_value){.integer = op});
    self->builder.row_count++;
}

static void add_event(changes *self, const ny_feed_event *event) {
    bool is_update = event->kind == NY_FEED_UPDATE;
    if (is_update || event->kind == NY_FEED_DELETE)
        add_row(self, event, event->before, is_update ? NY_CHANGE_BEFORE : NY_CHANGE_DELETE);
    if (event->kind != NY_FEED_DELETE)
        add_row(self, event, event->after, is_update ? NY_CHANGE_AFTER : NY_CHANGE_INSERT);
}

/* Stops when the builder is full, or at a pause in the feed. The cursor then lies just after the builder's rows. */
static ny_code gather(changes *self, ny_status *status) {
    while (!ny_arrow_builder_is_full(&self->builder)) {
        ny_feed_event event;
        ny_code code = ny_handle_check_interrupt(self->connection, status);
        if (code == NY_OK) code = ny_feed_next(self->feed, &event, status);
        if (code != NY_OK) return code;
        self->is_on_trial = self->is_on_trial && event.kind == NY_FEED_COLUMNS;
        self->is_at_end = event.kind == NY_FEED_END;
        if (self->is_at_end || (event.kind == NY_FEED_CAUGHT_UP && (self->follows || self->builder.row_count))) break;
        if (event.kind == NY_FEED_CAUGHT_UP) continue;
        self->has_other_columns = !has_same_columns(self, event.columns);
        if (self->has_other_columns) break;
        if (event.kind != NY_FEED_COLUMNS) add_event(self, &event);
    }
    return NY_OK;
}

static ny_code refuse_other_columns(const changes *self, ny_status *status) {
    return ny_fail(status, NY_PUBLIC_CODE(NYALA_COLUMNS_CHANGED),
                   "the columns of %s have changed; go on from the cursor with a new stream", self->companion->name);
}

/* A consumer whose first place turns out to be of no use is not left behind. */
static void drop_unproven_consumer(changes *self) {
    ny_status ignored;
    bool existed = false;
    self->is_unsaved = false;
    ny_code code =
        ny_client_drop_consumer(self->connection->client, self->companion->name, self->consumer, &existed, &ignored);
    (void)code;
}

/* A place that cannot be saved for now, on a full disk say, is no reason to stop reading. */
static void save_if_due(changes *self, bool is_due) {
    ny_status ignored;
    if (is_due || ny_os_monotonic_micros(ny_os_real()) - self->saved_micros >= SAVE_GAP_MICROS)
        (void)save(self, &ignored);
}

static ny_code next_array(ny_source *source, struct ArrowArray *out, ny_status *status) {
    changes *self = (changes *)source;
    pass_cursor(self);
    save_if_due(self, false);
    ny_code code = self->is_at_end || self->has_other_columns ? NY_OK : gather(self, status);
    if (code == NY_INVALID_ARGUMENT && self->is_on_trial) drop_unproven_consumer(self);
    if (code != NY_OK) return code;
    bool is_empty = self->builder.row_count == 0;
    if (is_empty && self->has_other_columns) return refuse_other_columns(self, status);
    if (is_empty && self->is_at_end) {
        note_cursor(self);
        pass_cursor(self);
        return save(self, status);
    }
    code = ny_arrow_builder_finish(&self->builder, out, status);
    if (code == NY_OK) note_cursor(self);
    return code;
}

static void close_changes(ny_source *source) {
    changes *self = (changes *)source;
    save_if_due(self, true);
    ny_feed_close(self->feed);
    ny_arrow_builder_free(&self->builder);
    ny_table_release(self->companion);
    ny_buffer_free(&self->passed);
    free(self->consumer);
    free(self);
}

static bool is_cursor(const char *text) {
    return strncmp(text, NY_FEED_CURSOR_PREFIX, strlen(NY_FEED_CURSOR_PREFIX)) == 0;
}

/* `text` is a cursor, or NULL for the plain position. */
static ny_code seek(changes *self, const char *text, ny_timestamp position, ny_status *status) {
    ny_feed_cursor cursor = {.start = position};
    if (!text || ny_feed_cursor_parse(ny_slice_of(text), &cursor, status) == NY_OK)
        return ny_feed_seek(self->feed, &cursor, status);
    ny_feed_cursor_free(&cursor);
    return status->code;
}

static ny_code seek_from(changes *self, const char *from, ny_timestamp stop, ny_status *status) {
    if (!from || strcmp(from, "earliest") == 0) return NY_OK;
    if (is_cursor(from)) return seek(self, from, 0, status);
    ny_timestamp position = ny_feed_present(self->feed);
    if (strcmp(from, "now") != 0 && ny_position_parse(from, &position, status) != NY_OK) return status->code;
    if (position > stop) return ny_fail(status, NY_INVALID_ARGUMENT, "`to` is earlier than `from`");
    return seek(self, NULL, position, status);
}

/* Other programs may have set the hold, with a finer cursor of their own or with none. */
static ny_code find_start(changes *self, const char *from, ny_timestamp stop, ny_status *status) {
    const ny_hold *hold = self->consumer ? ny_table_find_hold(self->companion, self->consumer) : NULL;
    ny_code code = hold ? seek(self, is_cursor(hold->cursor) ? hold->cursor : NULL, hold->position, status)
                        : seek_from(self, from, stop, status);
    if (code != NY_OK) return code;
    note_cursor(self);
    pass_cursor(self);
    if (hold) self->is_unsaved = false;
    self->is_on_trial = self->consumer && !hold;
    return save(self, status);
}

static ny_code open_feed(ny_call *call, const char *table, ny_feed_options options, changes *self) {
    const ny_table *found = NULL;
    ny_code code = ny_call_open_table(call, table, &found, NULL);
    if (code == NY_OK && found->is_changes)
        code = ny_fail(&call->status, NY_INVALID_ARGUMENT, "name the table itself, without " NY_CHANGES_SUFFIX);
    if (code == NY_OK) code = ny_feed_open(call->connection->client, found->name, options, &self->feed, &call->status);
    ny_table_release(found);
    if (code != NY_OK) return code;
    self->companion = ny_table_retain(ny_feed_companion(self->feed));
    const ny_schema *schema = self->companion->schema;
    self->matched_version = schema->version;
    ny_arrow_builder_init(&self->builder, schema->columns, schema->column_count);
    ny_arrow_schema_of(schema->columns, schema->column_count, &self->source.schema);
    return NY_OK;
}

static ny_code open_changes(ny_call *call, const char *table, const nyala_changes_options *options, ny_source **out) {
    ny_status *status = &call->status;
    ny_timestamp as_of = call->connection->options.as_of;
    ny_feed_options feed = {NY_TIMESTAMP_MAX, options->follow != 0};
    ny_code code = ny_reserved_check(options->reserved, status);
    if (code == NY_OK && options->consumer && as_of)
        code = ny_fail(status, NY_ILLEGAL_STATE, "a connection with the option as_of cannot move a consumer");
    if (code == NY_OK && options->consumer) code = ny_consumer_check_name(options->consumer, status);
    if (code == NY_OK && options->to) code = ny_position_parse(options->to, &feed.stop, status);
    if (code != NY_OK) return code;
    if (as_of) feed.stop = NY_MIN(feed.stop, as_of);

    changes *self = NY_NEW(changes);
    *self = (changes){.source = {next_array, close_changes, .cursor = NY_NEW(ny_buffer)},
                      .connection = call->connection,
                      .follows = feed.follows,
                      .consumer = options->consumer ? ny_strdup(options->consumer) : NULL};
    *out = &self->source;
    code = open_feed(call, table, feed, self);
    return code == NY_OK ? find_start(self, options->from, feed.stop, status) : code;
}

nyala_code nyala_changes(nyala_connection *connection, const char *table, const nyala_changes_options *options,
                         struct ArrowArrayStream *rows, nyala_error *error) {
    ny_call call;
    ny_source *source = NULL;
    ny_code code = ny_call_begin_with_stream(&call, connection, rows);
    if (code == NY_OK) code = open_changes(&call, table, options ? options : &(nyala_changes_options){0}, &source);
    return ny_call_end_with_stream(&call, code, source, rows, error);
}
