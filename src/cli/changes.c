/* A consumer's place is saved only after the lines before it have been written, so a crash repeats and never skips. */
#include <errno.h>
#include <unistd.h>

#include "catalog/companion.h"
#include "cli/changes_output.h"
#include "cli/interrupt.h"
#include "cli/target.h"
#include "client/consumers.h"
#include "column/format.h"
#include "sql/as_of.h"
#include "sql/table_name.h"

enum { WRITE_BYTES = 64 << 10, SAVE_GAP_MICROS = 1000 * 1000 };

typedef enum { FROM_EARLIEST, FROM_NOW, FROM_CURSOR } origin;

typedef struct {
    const char *from, *consumer; /* Each may be NULL. */
    origin origin;
    ny_feed_cursor start;
    ny_feed_options options;
    ny_changes_printer printer;

    ny_client *client;
    const ny_table *table;
    ny_feed *feed;
    bool is_new_consumer, has_read;
    ny_buffer saved; /* The consumer's cursor, as the table has it. */
    uint64_t saved_micros;
} command;

static ny_code parse_time(const char *option, const char *text, ny_timestamp *out, ny_status *status) {
    if (ny_position_parse(text, out, status) == NY_OK) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "--%s %s is neither a time such as 2026-01-31T12:30:00Z nor the ts of a change", option,
                   ny_quote_text(text).text);
}

static ny_code parse_origin(command *self, ny_status *status) {
    if (!self->from || strcmp(self->from, "earliest") == 0) return NY_OK;
    self->origin = strcmp(self->from, "now") == 0 ? FROM_NOW : FROM_CURSOR;
    if (self->origin == FROM_NOW) return NY_OK;
    if (strncmp(self->from, NY_FEED_CURSOR_PREFIX, strlen(NY_FEED_CURSOR_PREFIX)) == 0)
        return ny_feed_cursor_parse(ny_slice_of(self->from), &self->start, status);
    return parse_time("from", self->from, &self->start.start, status);
}

static ny_code read_options(const ny_arguments *arguments, command *self, ny_status *status) {
    static const char *const formats[] = {
        [NY_CHANGES_JSON] = "json", [NY_CHANGES_CSV] = "csv", [NY_CHANGES_DEBEZIUM] = "debezium"};
    size_t format = NY_CHANGES_JSON;
    const char *to = ny_arguments_get(arguments, "to");
    self->from = ny_arguments_get(arguments, "from");
    self->consumer = ny_arguments_get(arguments, "consumer");
    self->options = (ny_feed_options){NY_TIMESTAMP_MAX, ny_arguments_get(arguments, "follow") != NULL};
    ny_code code = ny_arguments_choose(arguments, "format", formats, NY_COUNT(formats), &format, status);
    self->printer = (ny_changes_printer){(ny_changes_format)format, ny_arguments_get(arguments, "cursors") != NULL,
                                         .table_name = arguments->operands.items[1]};
    if (code == NY_OK && self->consumer) code = ny_consumer_check_name(self->consumer, status);
    if (code == NY_OK && to) code = parse_time("to", to, &self->options.stop, status);
    if (code == NY_OK) code = parse_origin(self, status);
    if (code == NY_OK && self->start.start > self->options.stop)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--to is earlier than --from");
    return code;
}

static ny_code open_table(command *self, const char *text, ny_status *status) {
    ny_arena arena = {0};
    ny_table_name name;
    ny_code code = ny_table_name_parse(text, &arena, &name, status);
    if (code == NY_OK) code = ny_table_name_open(self->client, name, &self->table, status);
    ny_arena_free(&arena);
    if (code != NY_OK || !self->table->is_changes) return code;
    return ny_fail(status, NY_INVALID_ARGUMENT, "name the table itself, without " NY_CHANGES_SUFFIX);
}

/* Other programs may have set the hold, with a finer cursor of their own or with none. */
static ny_code resume(command *self, const ny_hold *hold, ny_status *status) {
    if (self->from) ny_cli_print_message("note: ", "the consumer exists, so it goes on where it stopped");
    ny_feed_cursor cursor = {.start = hold->position};
    ny_put_text(&self->saved, hold->cursor);
    if (strncmp(hold->cursor, NY_FEED_CURSOR_PREFIX, strlen(NY_FEED_CURSOR_PREFIX)) != 0 ||
        ny_feed_cursor_parse(ny_slice_of(hold->cursor), &cursor, status) == NY_OK)
        return ny_feed_seek(self->feed, &cursor, status);
    ny_feed_cursor_free(&cursor);
    return status->code;
}

/* A cursor that is too long to store is passed over: a later one will do. */
static ny_code save(command *self, ny_status *status) {
    const ny_feed_cursor *cursor = ny_feed_get_cursor(self->feed);
    ny_buffer text = {0};
    ny_feed_cursor_put(&text, cursor);
    self->saved_micros = ny_os_monotonic_micros(ny_os_real());
    bool is_due =
        text.size <= NY_CURSOR_BYTES_MAX && !ny_slice_equal(ny_buffer_slice(&text), ny_buffer_slice(&self->saved));
    ny_code code = is_due ? ny_client_set_hold(self->client, ny_feed_companion(self->feed), self->consumer,
                                               cursor->start, ny_buffer_text(&text), status)
                          : NY_OK;
    if (code != NY_OK) ny_status_prefix(status, "cannot save the place of consumer %s", self->consumer);
    if (code == NY_OK && is_due) {
        self->saved.size = 0;
        ny_put_bytes(&self->saved, text.data, text.size);
    }
    ny_buffer_free(&text);
    return code;
}

static ny_code find_start(command *self, ny_status *status) {
    const ny_hold *hold = self->consumer ? ny_table_find_hold(ny_feed_companion(self->feed), self->consumer) : NULL;
    if (hold) return resume(self, hold, status);
    ny_code code = NY_OK;
    if (self->origin == FROM_NOW) self->start.start = ny_feed_present(self->feed);
    if (self->origin != FROM_EARLIEST) {
        code = ny_feed_seek(self->feed, &self->start, status);
        self->start = (ny_feed_cursor){0};
    }
    if (code != NY_OK || !self->consumer) return code;
    code = save(self, status);
    self->is_new_consumer = code == NY_OK;
    return code;
}

/* Even after an interrupt, so that the output ends with a whole line, and where the cursor is. */
static ny_code write_out(ny_buffer *text, ny_status *status) {
    for (size_t done = 0; done < text->size;) {
        ssize_t count = write(STDOUT_FILENO, text->data + done, text->size - done);
        if (count < 0 && errno != EINTR) {
            int cause = errno;
            ny_status_set(status, NY_IO_ERROR, "cannot write to standard output: %s", strerror(cause));
            status->posix_code = cause;
            return NY_IO_ERROR;
        }
        done += (size_t)NY_MAX(count, 0);
    }
    text->size = 0;
    return NY_OK;
}

/* A place that cannot be saved for now, on a full disk say, is no reason to stop reading. */
static ny_code publish(command *self, ny_status *status) {
    ny_code code = write_out(&self->printer.text, status);
    bool is_due = self->consumer && ny_os_monotonic_micros(ny_os_real()) - self->saved_micros >= SAVE_GAP_MICROS;
    ny_status failure;
    if (code == NY_OK && is_due && save(self, &failure) != NY_OK) ny_cli_print_message("warning: ", failure.message);
    return code;
}

/* *can_write is cleared when the output fails, which may leave it short of the cursor. */
static ny_code print_events(command *self, bool *can_write, ny_status *status) {
    while (!atomic_load(ny_interrupt_flag())) {
        ny_feed_event event;
        ny_code code = ny_feed_next(self->feed, &event, status);
        if (code != NY_OK) return code;
        if (!self->has_read && event.kind != NY_FEED_COLUMNS) ny_changes_printer_begin(&self->printer, self->feed);
        self->has_read = true;
        if (event.kind == NY_FEED_END) return NY_OK;
        if (event.kind != NY_FEED_CAUGHT_UP) ny_changes_printer_put(&self->printer, self->feed, &event);
        if (event.kind != NY_FEED_CAUGHT_UP && self->printer.text.size < WRITE_BYTES) continue;
        *can_write = publish(self, status) == NY_OK;
        if (!*can_write) return status->code;
    }
    return ny_fail(status, NY_ABORTED, "interrupted");
}

/* A consumer whose first position turns out to be of no use is not left behind. */
static ny_code finish(command *self, ny_code outcome, ny_status *status) {
    ny_code code = write_out(&self->printer.text, status);
    if (code != NY_OK || !self->consumer) return code;
    if (outcome != NY_INVALID_ARGUMENT || !self->is_new_consumer || self->has_read) return save(self, status);
    bool existed = false;
    return ny_client_drop_consumer(self->client, self->table->name, self->consumer, &existed, status);
}

static ny_code stream(command *self, ny_status *status) {
    bool can_write = true;
    ny_code code = print_events(self, &can_write, status);
    if (code == NY_INVALID_ARGUMENT && self->consumer) ny_status_prefix(status, "consumer %s", self->consumer);
    ny_status failure;
    if (!can_write || finish(self, code, &failure) == NY_OK) return code;
    if (code != NY_OK && code != NY_ABORTED) return code;
    *status = failure;
    return status->code;
}

static ny_exit run_on_target(const ny_arguments *arguments, command *self) {
    ny_exit result = ny_cli_open_target(arguments, false, &self->client);
    if (result != NY_EXIT_OK) return result;
    ny_status status;
    ny_code code = open_table(self, arguments->operands.items[1], &status);
    if (code == NY_OK) code = ny_feed_open(self->client, self->table->name, self->options, &self->feed, &status);
    if (code == NY_OK) code = find_start(self, &status);
    if (code == NY_OK) code = stream(self, &status);
    ny_feed_close(self->feed);
    ny_table_release(self->table);
    ny_client_close(self->client);
    if (code == NY_ABORTED && atomic_load(ny_interrupt_flag()) && self->options.follows &&
        strcmp(status.message, "interrupted") == 0)
        return NY_EXIT_INTERRUPTED; /* The usual way to end. */
    return code == NY_OK ? NY_EXIT_OK : ny_cli_failure(&status);
}

static ny_exit run(const ny_arguments *arguments) {
    command self = {0};
    ny_status status;
    ny_exit result = read_options(arguments, &self, &status) == NY_OK
                         ? run_on_target(arguments, &self)
                         : ny_cli_usage_failure(arguments->command, &status);
    ny_feed_cursor_free(&self.start);
    ny_changes_printer_free(&self.printer);
    ny_buffer_free(&self.saved);
    return result;
}

static const ny_option options[] = {
    {.name = "from",
     .value = "START",
     .help = "earliest (the default): all rows as inserts, and then what changes; now; a time such as "
             "2026-01-31T12:30:00Z; the ts of a change; or a cursor"},
    {.name = "to", .value = "TIME", .help = "Stop before this time or ts"},
    {.name = "follow", .help = "Wait for more changes. It needs a server"},
    {.name = "consumer",
     .value = "NAME",
     .help = "Go on where this consumer stopped, and have the table keep its changes until it has read them. --from "
             "counts only for a new one"},
    {.name = "format", .value = "FORMAT", .help = "json (the default; an object a line), csv or debezium"},
    {.name = "cursors", .help = "Give each change a cursor, from which --from goes on"},
    NY_MEMORY_LIMIT_OPTION,
};

const ny_command ny_changes_command = {
    .name = "changes",
    .operands = "TARGET TABLE",
    .operands_min = 2,
    .operands_max = 2,
    .summary = "Print a table's inserts, updates and deletes, with the rows before and after",
    .description =
        "Prints a table's changes up to the present. Those of any one key come in order.\n"
        "In SQL, SHOW CONSUMERS lists consumers with their lag, and DROP CONSUMER name ON table drops one.\n",
    .examples = "nyala changes db flights --from 2026-01-31T12:00:00Z\n"
                "nyala changes kudu://localhost flights --consumer mirror --follow --format debezium\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .run = run,
};
