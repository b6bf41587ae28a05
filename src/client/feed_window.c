#include "client/feed_window.h"

#include "column/changes.h"
#include "column/key.h"

struct ny_feed_window {
    ny_client *client;
    const ny_table *table;
    const ny_schema *columns;
    ny_feed_cursor *cursor;
    uint32_t *column_ids; /* The columns', and then those of the timestamp and the operation. */

    uint32_t next_tablet; /* The first that no scan has covered. */
    bool resumes;         /* That one has been read as far as the cursor's key. */
    bool may_repeat;      /* The next row may be the cursor's own. */
    ny_table_scan *scan;
    ny_table_reader *reader;

    ny_rows rows;
    uint32_t next_row;
    uint32_t unsettled_end; /* One past the last row of an event that the cursor does not reflect, or 0. */
    ny_vector *kept_before; /* One row, when its update goes on in the next batch. */
};

ny_feed_window *ny_feed_window_open(ny_client *client, const ny_table *table, const ny_schema *columns,
                                    ny_feed_cursor *cursor) {
    ny_feed_window *window = NY_NEW(ny_feed_window);
    *window = (ny_feed_window){.client = client, .table = table, .columns = columns, .cursor = cursor};
    uint32_t count = columns->column_count;
    window->column_ids = NY_NEW_ARRAY(uint32_t, count + 2);
    window->kept_before = NY_NEW_ARRAY(ny_vector, count);
    for (uint32_t i = 0; i < count; i++) {
        window->column_ids[i] = columns->columns[i].id;
        window->kept_before[i].physical = ny_type_physical(columns->columns[i].type);
    }
    window->column_ids[count] = NY_CHANGE_TS_ID;
    window->column_ids[count + 1] = NY_CHANGE_OP_ID;
    window->next_tablet = ny_feed_cursor_find_tablet(cursor, &table->partitioning, &window->resumes);
    return window;
}

static void encode_key(const ny_feed_window *window, uint32_t row, ny_buffer *key) {
    uint32_t own_count = window->columns->key_count, count = window->table->schema->key_count;
    key->size = 0;
    for (uint32_t i = 0; i < count; i++) {
        const ny_vector *cells =
            &window->rows.columns[i < own_count ? i : window->columns->column_count + i - own_count];
        ny_key_append_value(key, cells->physical, ny_vector_get(cells, row), i + 1 == count);
    }
}

void ny_feed_window_settle(ny_feed_window *window) {
    if (window->unsettled_end == 0) return;
    window->cursor->has_row = true;
    encode_key(window, window->unsettled_end - 1, &window->cursor->key);
    ny_feed_cursor_set_tablet(window->cursor, &window->table->partitioning, ny_table_reader_tablet(window->reader));
    window->unsettled_end = 0;
}

static void close_scan(ny_feed_window *window) {
    ny_table_reader_close(window->reader);
    ny_table_scan_close(window->scan);
    window->reader = NULL;
    window->scan = NULL;
}

/* A tablet that is partly read has a scan of its own, since the key is no bound for the others. */
static ny_code open_scan(ny_feed_window *window, ny_status *status) {
    const ny_feed_cursor *cursor = window->cursor;
    ny_predicate times = {.column_id = NY_CHANGE_TS_ID,
                          .kind = NY_IN_RANGE,
                          .lower = {NY_INCLUSIVE, {.integer = cursor->start}},
                          .upper = {NY_EXCLUSIVE, {.integer = cursor->end}}};
    ny_scan_spec spec = {.snapshot = cursor->in_snapshot ? cursor->start : cursor->end,
                         .column_ids = window->column_ids,
                         .column_count = window->columns->column_count + (cursor->in_snapshot ? 0 : 2),
                         .predicates = &times,
                         .predicate_count = cursor->in_snapshot ? 0 : 1,
                         .start_key = window->resumes ? ny_buffer_slice(&cursor->key) : (ny_slice){0},
                         .ordered = true};
    uint32_t first = window->next_tablet;
    window->next_tablet = window->resumes ? first + 1 : window->table->partitioning.tablet_count;
    window->may_repeat = window->resumes;
    window->resumes = false;
    ny_code code = ny_table_scan_open_tablets(window->client, window->table, &spec, first, window->next_tablet,
                                              &window->scan, status);
    if (code == NY_OK) window->reader = ny_table_reader_open(window->scan);
    return code;
}

static bool starts_at_cursor(const ny_feed_window *window) {
    ny_buffer key = {0};
    encode_key(window, 0, &key);
    bool is_same = ny_slice_equal(ny_buffer_slice(&key), ny_buffer_slice(&window->cursor->key));
    ny_buffer_free(&key);
    return is_same;
}

/* Makes `next_row` a row, unless there are none left. */
static ny_code fill(ny_feed_window *window, ny_status *status) {
    while (window->next_row == window->rows.count) {
        ny_feed_window_settle(window);
        window->next_row = window->rows.count = 0;
        if (!window->scan && window->next_tablet == window->table->partitioning.tablet_count) return NY_OK;
        ny_rows rows = {0};
        ny_code code = window->scan ? NY_OK : open_scan(window, status);
        if (code == NY_OK) code = ny_table_reader_next(window->reader, &rows, status);
        if (code != NY_OK) return code;
        window->rows = rows;
        if (rows.count == 0) close_scan(window);
        else if (window->may_repeat) window->next_row = starts_at_cursor(window);
        window->may_repeat = false;
    }
    return NY_OK;
}

static ny_feed_row take_row(ny_feed_window *window, ny_timestamp *timestamp, ny_change_op *op) {
    const ny_vector *ours = &window->rows.columns[window->columns->column_count];
    uint32_t row = window->next_row++;
    *timestamp = (ny_timestamp)((const int64_t *)ours[0].values)[row];
    *op = (ny_change_op)((const uint8_t *)ours[1].values)[row];
    return (ny_feed_row){window->rows.columns, row};
}

static ny_code take_after(ny_feed_window *window, ny_feed_event *event, ny_status *status) {
    if (window->next_row == window->rows.count) {
        for (uint32_t i = 0; i < window->columns->column_count; i++) {
            ny_vector_clear(&window->kept_before[i]);
            ny_vector_append_range(&window->kept_before[i], &event->before.columns[i], event->before.row, 1);
        }
        event->before = (ny_feed_row){window->kept_before, 0};
    }
    ny_code code = fill(window, status);
    if (code != NY_OK) return code;
    ny_timestamp timestamp = 0;
    ny_change_op op = NY_CHANGE_BEFORE;
    if (window->rows.count > 0) event->after = take_row(window, &timestamp, &op);
    if (op == NY_CHANGE_AFTER && timestamp == event->timestamp) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "%s gave only the first half of an update", window->table->name);
}

static ny_code take_change(ny_feed_window *window, ny_feed_event *event, ny_status *status) {
    ny_change_op op;
    ny_feed_row row = take_row(window, &event->timestamp, &op);
    *(op == NY_CHANGE_INSERT ? &event->after : &event->before) = row;
    switch (op) {
    case NY_CHANGE_INSERT: event->kind = NY_FEED_INSERT; return NY_OK;
    case NY_CHANGE_DELETE: event->kind = NY_FEED_DELETE; return NY_OK;
    case NY_CHANGE_BEFORE: event->kind = NY_FEED_UPDATE; return take_after(window, event, status);
    default: return ny_fail(status, NY_CORRUPTION, "%s gave operation %d out of turn", window->table->name, (int)op);
    }
}

ny_code ny_feed_window_next(ny_feed_window *window, ny_feed_event *event, ny_status *status) {
    *event = (ny_feed_event){.kind = NY_FEED_END, .columns = window->columns};
    ny_code code = fill(window, status);
    if (code != NY_OK || window->rows.count == 0) return code;
    if (window->cursor->in_snapshot) {
        event->kind = NY_FEED_ROW;
        event->timestamp = window->cursor->start - 1;
        event->after = (ny_feed_row){window->rows.columns, window->next_row++};
    } else {
        code = take_change(window, event, status);
    }
    if (code == NY_OK) window->unsettled_end = window->next_row;
    return code;
}

void ny_feed_window_close(ny_feed_window *window) {
    if (!window) return;
    ny_feed_window_settle(window);
    close_scan(window);
    for (uint32_t i = 0; i < window->columns->column_count; i++) ny_vector_free(&window->kept_before[i]);
    free(window->kept_before);
    free(window->column_ids);
    free(window);
}
