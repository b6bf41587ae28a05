#include "column/changes.h"

#include <inttypes.h>

/* Puts underscores before `stem` until the table has no column of that name. */
static const char *free_name(const ny_schema *table, const char *stem, ny_buffer *name) {
    for (size_t underscores = 1;; underscores++) {
        name->size = 0;
        memset(ny_buffer_extend(name, underscores), '_', underscores);
        ny_put_text(name, stem);
        if (ny_schema_find_name(table, ny_buffer_text(name)) < 0) return ny_buffer_text(name);
    }
}

ny_code ny_changes_schema(const ny_schema *table, const ny_schema **out, ny_status *status) {
    ny_buffer ts_name = {0}, op_name = {0}, row_id_name = {0};
    ny_column *columns = NY_NEW_ARRAY(ny_column, table->column_count + 2);
    for (uint32_t i = 0; i < table->column_count; i++) {
        ny_column *column = &columns[i < table->key_count ? i : i + 2];
        *column = table->columns[i];
        if (column->auto_incrementing) column->name = free_name(table, "row_id", &row_id_name);
        column->auto_incrementing = column->immutable = column->is_sequence = column->has_write_default = false;
    }
    columns[table->key_count] =
        (ny_column){.id = NY_CHANGE_TS_ID, .name = free_name(table, "ts", &ts_name), .type = {.kind = NY_INT64}};
    columns[table->key_count + 1] =
        (ny_column){.id = NY_CHANGE_OP_ID, .name = free_name(table, "op", &op_name), .type = {.kind = NY_INT8}};
    ny_schema draft = {table->version, table->key_count + 2, table->column_count + 2, columns};
    ny_code code = ny_schema_create(&draft, out, status);
    ny_buffer_free(&ts_name);
    ny_buffer_free(&op_name);
    ny_buffer_free(&row_id_name);
    free(columns);
    return code;
}

/* `value + step`, cut to what a timestamp can be. */
static ny_timestamp timestamp_near(ny_int128 value, bool step) {
    if (value >= (ny_int128)NY_TIMESTAMP_MAX) return NY_TIMESTAMP_MAX;
    return value < 0 ? 0 : (ny_timestamp)value + step;
}

static void raise_start(ny_change_window *window, ny_timestamp start) {
    window->has_start = true;
    window->start = NY_MAX(window->start, start);
}

static void lower_end(ny_change_window *window, ny_timestamp end) {
    window->has_end = true;
    window->end = NY_MIN(window->end, end);
}

static void narrow_to_list(ny_change_window *window, const ny_predicate *list) {
    ny_timestamp start = NY_TIMESTAMP_MAX, end = 0;
    for (uint32_t i = 0; i < list->value_count; i++) {
        start = NY_MIN(start, timestamp_near(list->values[i].integer, false));
        end = NY_MAX(end, timestamp_near(list->values[i].integer, true));
    }
    raise_start(window, start);
    lower_end(window, end);
}

ny_change_window ny_changes_window(const ny_predicate *predicates, uint32_t count) {
    ny_change_window window = {.end = NY_TIMESTAMP_MAX};
    for (uint32_t i = 0; i < count; i++) {
        const ny_predicate *test = &predicates[i];
        if (test->column_id != NY_CHANGE_TS_ID) continue;
        if (test->kind == NY_IN_LIST) narrow_to_list(&window, test);
        if (test->kind != NY_IN_RANGE) continue;
        if (test->lower.kind != NY_UNBOUNDED)
            raise_start(&window, timestamp_near(test->lower.value.integer, test->lower.kind == NY_EXCLUSIVE));
        if (test->upper.kind != NY_UNBOUNDED)
            lower_end(&window, timestamp_near(test->upper.value.integer, test->upper.kind == NY_INCLUSIVE));
    }
    return window;
}

ny_code ny_changes_fail_expired(ny_timestamp start, ny_timestamp horizon, ny_status *status) {
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "history has expired: changes were asked for from position %" PRIu64
                   ", but the oldest position is %" PRIu64
                   "; start again from a snapshot of the table (nyala changes --from earliest), and name a consumer "
                   "to hold history back",
                   start, horizon);
}
