#include "cli/changes_output.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/base64.h"
#include "column/format.h"
#include "sql/export/records.h"
#include "sql/json_text.h"

typedef void put_value_fn(ny_buffer *out, ny_type type, ny_value value, ny_buffer *scratch);

/* Its readers take binary as base 64, and may take any number as a double. */
static void put_debezium_value(ny_buffer *out, ny_type type, ny_value value, ny_buffer *scratch) {
    if (value.is_null || (type.kind != NY_BINARY && !ny_type_is_decimal(type))) {
        ny_records_put_json_value(out, type, value, scratch);
        return;
    }
    ny_put_u8(out, '"');
    if (type.kind == NY_BINARY) ny_put_base64(out, value.bytes);
    else ny_put_value(out, type, value);
    ny_put_u8(out, '"');
}

static void put_object(ny_changes_printer *printer, const ny_schema *columns, ny_feed_row row, put_value_fn *put) {
    ny_buffer *out = &printer->text;
    for (uint32_t i = 0; row.columns && i < columns->column_count; i++) {
        ny_put_u8(out, i == 0 ? '{' : ',');
        ny_put_json_string(out, ny_slice_of(columns->columns[i].name));
        ny_put_u8(out, ':');
        put(out, columns->columns[i].type, ny_vector_get(&row.columns[i], row.row), &printer->scratch);
    }
    ny_put_text(out, row.columns ? "}" : "null");
}

static void put_images(ny_changes_printer *printer, const ny_feed_event *event, put_value_fn *put) {
    ny_put_text(&printer->text, "\"before\":");
    put_object(printer, event->columns, event->before, put);
    ny_put_text(&printer->text, ",\"after\":");
    put_object(printer, event->columns, event->after, put);
}

/* No change fills a new column, so only `initial` tells a mirror what the older rows have in it. */
static void put_column_list(ny_changes_printer *printer, const ny_schema *columns) {
    ny_buffer *out = &printer->text;
    ny_put_text(out, ",\"columns\":");
    for (uint32_t i = 0; i < columns->column_count; i++) {
        const ny_column *column = &columns->columns[i];
        ny_put_format(out, "%c{\"id\":%" PRIu32 ",\"name\":", i == 0 ? '[' : ',', column->id);
        ny_put_json_string(out, ny_slice_of(column->name));
        ny_put_format(out, ",\"type\":\"%s\",\"nullable\":%s,\"key\":%s,\"initial\":", ny_type_name(column->type).text,
                      column->nullable ? "true" : "false", i < columns->key_count ? "true" : "false");
        ny_records_put_json_value(out, column->type, ny_column_read_default(column), &printer->scratch);
        ny_put_u8(out, '}');
    }
    ny_put_u8(out, ']');
}

static void end_object(ny_changes_printer *printer) {
    if (printer->has_cursors) ny_put_format(&printer->text, ",\"cursor\":\"%s\"", ny_buffer_text(&printer->cursor));
    ny_put_u8(&printer->text, '}');
}

static const char *const op_names[] = {[NY_FEED_ROW] = "insert",
                                       [NY_FEED_INSERT] = "insert",
                                       [NY_FEED_UPDATE] = "update",
                                       [NY_FEED_DELETE] = "delete",
                                       [NY_FEED_COLUMNS] = "schema"};

static void put_json(ny_changes_printer *printer, const ny_feed_event *event) {
    ny_put_format(&printer->text, "{\"op\":\"%s\",\"ts\":%" PRIu64 ",", op_names[event->kind], event->timestamp);
    put_images(printer, event, ny_records_put_json_value);
    if (event->kind == NY_FEED_COLUMNS) put_column_list(printer, event->columns);
    end_object(printer);
    ny_put_u8(&printer->text, '\n');
}

/* Debezium announces new columns on another topic, and the readers of this one refuse anything but changes. */
static void put_debezium(ny_changes_printer *printer, const ny_feed_event *event) {
    static const char letters[] = {
        [NY_FEED_ROW] = 'r', [NY_FEED_INSERT] = 'c', [NY_FEED_UPDATE] = 'u', [NY_FEED_DELETE] = 'd'};
    if (event->kind == NY_FEED_COLUMNS) return;
    ny_buffer *out = &printer->text;
    int64_t ms = ny_timestamp_micros(event->timestamp) / 1000;
    ny_put_u8(out, '{');
    put_images(printer, event, put_debezium_value);
    ny_put_text(out, ",\"source\":{\"connector\":\"nyala\",\"table\":");
    ny_put_json_string(out, ny_slice_of(printer->table_name));
    ny_put_format(out, ",\"ts_ms\":%" PRId64 ",\"snapshot\":\"%s\",\"position\":\"%" PRIu64 "\"", ms,
                  event->kind == NY_FEED_ROW ? "true" : "false", event->timestamp);
    end_object(printer);
    ny_put_format(out, ",\"op\":\"%c\",\"ts_ms\":%" PRId64 "}\n", letters[event->kind], ms);
}

static bool has_column(const ny_schema *columns, const char *name) {
    for (uint32_t i = 0; i < columns->column_count; i++)
        if (strcmp(columns->columns[i].name, name) == 0) return true;
    return false;
}

/* As in the companion, a name that the table uses takes more underscores. */
void ny_changes_put_own_name(ny_buffer *out, const ny_schema *columns, const char *stem, ny_buffer *scratch) {
    ny_buffer *name = scratch;
    for (int underscores = 1; underscores == 1 || has_column(columns, ny_buffer_text(name)); underscores++) {
        name->size = 0;
        memset(ny_buffer_extend(name, (size_t)underscores), '_', (size_t)underscores);
        ny_put_text(name, stem);
    }
    ny_put_format(out, "%s,", ny_buffer_text(name));
}

static void put_csv_header(ny_changes_printer *printer, const ny_schema *columns) {
    ny_changes_put_own_name(&printer->text, columns, "op", &printer->scratch);
    ny_changes_put_own_name(&printer->text, columns, "ts", &printer->scratch);
    if (printer->has_cursors) ny_changes_put_own_name(&printer->text, columns, "cursor", &printer->scratch);
    ny_records_put_header(&printer->text, NY_EXPORT_CSV, columns);
}

static void put_csv_row(ny_changes_printer *printer, const ny_feed_event *event, const char *op, ny_feed_row row,
                        bool is_last) {
    ny_put_format(&printer->text, "%s,%" PRIu64 ",", op, event->timestamp);
    if (printer->has_cursors) ny_put_format(&printer->text, "%s,", is_last ? ny_buffer_text(&printer->cursor) : "");
    ny_records_put_row(&printer->text, NY_EXPORT_CSV, event->columns, row.columns, row.row, &printer->scratch);
}

static void put_csv(ny_changes_printer *printer, const ny_feed_event *event) {
    if (event->kind == NY_FEED_COLUMNS) {
        put_csv_header(printer, event->columns);
    } else if (event->kind == NY_FEED_UPDATE) {
        put_csv_row(printer, event, "before-update", event->before, false);
        put_csv_row(printer, event, "after-update", event->after, true);
    } else {
        put_csv_row(printer, event, op_names[event->kind], event->after.columns ? event->after : event->before, true);
    }
}

void ny_changes_printer_begin(ny_changes_printer *printer, const ny_feed *feed) {
    if (printer->format == NY_CHANGES_CSV) put_csv_header(printer, ny_feed_columns(feed));
}

void ny_changes_printer_put(ny_changes_printer *printer, ny_feed *feed, const ny_feed_event *last_event) {
    printer->cursor.size = 0;
    if (printer->has_cursors) ny_feed_cursor_put(&printer->cursor, ny_feed_get_cursor(feed));
    switch (printer->format) {
    case NY_CHANGES_JSON: put_json(printer, last_event); break;
    case NY_CHANGES_CSV: put_csv(printer, last_event); break;
    case NY_CHANGES_DEBEZIUM: put_debezium(printer, last_event); break;
    }
}

void ny_changes_printer_free(ny_changes_printer *printer) {
    ny_buffer_free(&printer->text);
    ny_buffer_free(&printer->cursor);
    ny_buffer_free(&printer->scratch);
}

/* Even after an interrupt, so that the output ends with a whole line, and where the cursor is. */
ny_code ny_changes_write_out(ny_buffer *text, ny_status *status) {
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
