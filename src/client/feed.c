/* Chooses the windows. The companion is opened anew after each end is chosen, so that its columns and ranges are at
 * least as new as every change in the window. */
#include "client/feed.h"

#include "base/hash.h"
#include "catalog/companion.h"
#include "client/feed_window.h"
#include "client/internal.h"
#include "column/format.h"

/* A window may cost each replicated tablet a log entry, so a busy table's are spaced out. */
enum { WINDOW_GAP_MICROS = 20 * 1000, RETRY_GAP_MICROS = 250 * 1000 };

struct ny_feed {
    ny_client *client;
    char *table_name, *companion_name;
    ny_feed_options options;
    ny_timestamp present;
    ny_feed_cursor cursor;

    const ny_table *companion;
    bool is_fresh; /* No window has used the companion since it was opened. */
    ny_schema columns;
    const ny_table *table; /* Only during the snapshot. */
    ny_feed_window *window;
    uint64_t paced_micros; /* Monotonic. */
};

static uint32_t hash_of(ny_slice bytes) {
    return (uint32_t)ny_hash(bytes) | 1;
}

static uint32_t hash_columns(const ny_schema *columns) {
    ny_buffer text = {0};
    for (uint32_t i = 0; i < columns->column_count; i++) {
        const ny_column *column = &columns->columns[i];
        ny_put_u32(&text, column->id);
        ny_put_sized(&text, ny_slice_of(column->name));
        ny_put_format(&text, "%s %d", ny_type_name(column->type).text, column->nullable);
    }
    uint32_t hash = hash_of(ny_buffer_slice(&text));
    ny_buffer_free(&text);
    return hash;
}

static void adopt(ny_feed *feed, const ny_table *companion) {
    const ny_schema *schema = companion->schema;
    uint32_t key_count = schema->key_count - 2, count = schema->column_count - 2;
    ny_column *columns = ny_realloc((void *)feed->columns.columns, count * sizeof *columns);
    for (uint32_t i = 0; i < count; i++) columns[i] = schema->columns[i < key_count ? i : i + 2];
    feed->columns = (ny_schema){schema->version, key_count, count, columns};
    ny_table_release(feed->companion);
    feed->companion = companion;
    feed->is_fresh = true;
}

static bool differ(const ny_table *left, const ny_table *right) {
    return left->schema->version != right->schema->version ||
           strcmp(ny_companion_ranges(left), ny_companion_ranges(right)) != 0;
}

/* No window is open. *has_changed says whether the columns or the ranges may have. */
static ny_code refresh(ny_feed *feed, bool *has_changed, ny_status *status) {
    const ny_table *companion = NULL;
    ny_code code = ny_client_open_table(feed->client, feed->companion_name, &companion, status);
    if (code != NY_OK && code != NY_NOT_FOUND) return code;
    bool is_ours = code == NY_OK && companion->is_changes;
    if (is_ours && (!feed->companion || ny_id_equal(&companion->id, &feed->companion->id))) {
        *has_changed = feed->companion && differ(feed->companion, companion);
        adopt(feed, companion);
        return NY_OK;
    }
    ny_table_release(companion);
    if (feed->companion)
        return ny_fail(status, NY_NOT_FOUND, "table %s has been dropped or renamed",
                       ny_quote_text(feed->table_name).text);
    return ny_fail(status, NY_NOT_FOUND, "table %s has no change feed; only Nyala's tables do",
                   ny_quote_text(feed->table_name).text);
}

static void pace(ny_feed *feed, uint64_t gap_micros) {
    if (feed->client->remote) ny_remote_pause(feed->client->remote, &feed->paced_micros, gap_micros);
}

/* The master's clock soon catches up with a tablet server's. On a full disk it stands still, after the last write. */
static ny_code open_at_present(ny_feed *feed, ny_status *status) {
    for (ny_timestamp before = 0;; pace(feed, WINDOW_GAP_MICROS)) {
        bool has_changed = false;
        ny_code code = refresh(feed, &has_changed, status);
        if (code != NY_OK) return code;
        ny_timestamp now = ny_companion_now(feed->companion);
        if (now == before) feed->present = now;
        if (now >= feed->present) return NY_OK;
        if (feed->client->remote && ny_remote_is_interrupted(feed->client->remote))
            return ny_fail(status, NY_ABORTED, "interrupted");
        before = now;
    }
}

ny_code ny_feed_open(ny_client *client, const char *table_name, ny_feed_options options, ny_feed **out,
                     ny_status *status) {
    *out = NULL;
    if (options.follows && !client->remote)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "following needs a server, since nothing else can write to a directory that this process holds; "
                       "start one with 'nyala serve'");
    ny_feed *feed = NY_NEW(ny_feed);
    *feed = (ny_feed){client, ny_strdup(table_name), ny_companion_name(table_name), options,
                      .present = ny_client_snapshot(client)};
    if (open_at_present(feed, status) != NY_OK) {
        ny_feed_close(feed);
        return status->code;
    }
    feed->cursor = (ny_feed_cursor){.table_hash = hash_of(ny_slice_of(feed->companion->id.text)),
                                    .columns_hash = hash_columns(&feed->columns),
                                    .start = NY_MAX(NY_MIN(feed->present, options.stop), 1),
                                    .in_snapshot = true};
    *out = feed;
    return NY_OK;
}

static void close_window(ny_feed *feed) {
    ny_feed_window_close(feed->window);
    ny_table_release(feed->table);
    feed->window = NULL;
    feed->table = NULL;
}

void ny_feed_close(ny_feed *feed) {
    if (!feed) return;
    close_window(feed);
    ny_table_release(feed->companion);
    ny_feed_cursor_free(&feed->cursor);
    free((void *)feed->columns.columns);
    free(feed->companion_name);
    free(feed->table_name);
    free(feed);
}

const ny_table *ny_feed_companion(const ny_feed *feed) {
    return feed->companion;
}

const ny_schema *ny_feed_columns(const ny_feed *feed) {
    return &feed->columns;
}

ny_timestamp ny_feed_present(const ny_feed *feed) {
    return feed->present;
}

const ny_feed_cursor *ny_feed_get_cursor(ny_feed *feed) {
    if (feed->window) ny_feed_window_settle(feed->window);
    return &feed->cursor;
}

ny_code ny_feed_seek(ny_feed *feed, ny_feed_cursor *cursor, ny_status *status) {
    if (cursor->table_hash == 0) cursor->table_hash = feed->cursor.table_hash;
    if (cursor->columns_hash == 0) cursor->columns_hash = feed->cursor.columns_hash;
    ny_code code = NY_OK;
    if (cursor->table_hash != feed->cursor.table_hash)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "the cursor is of another table than %s, or of an earlier one",
                       ny_quote_text(feed->table_name).text);
    else if ((cursor->in_snapshot ? cursor->start : cursor->end) > feed->options.stop)
        code = ny_fail(status, NY_INVALID_ARGUMENT,
                       "the cursor is part of the way through the changes up to %s, and cannot stop before that",
                       ny_instant_name(ny_timestamp_micros(NY_MAX(cursor->start, cursor->end)) + 1).text);
    ny_feed_cursor_free(code == NY_OK ? &feed->cursor : cursor);
    if (code == NY_OK) feed->cursor = *cursor;
    return code;
}

/* It asks for the table, since a cluster's master logs an entry whenever it vouches for a companion. */
static bool has_same_tablets(const ny_feed *feed) {
    const ny_table *table = NULL, *companion = feed->companion;
    ny_status ignored;
    bool is_same = ny_client_open_table(feed->client, feed->table_name, &table, &ignored) == NY_OK &&
                   table->partitioning.tablet_count == companion->partitioning.tablet_count;
    for (uint32_t i = 0; is_same && i < table->partitioning.tablet_count; i++) {
        ny_id id = ny_companion_id(&table->tablet_ids[i]);
        is_same = ny_id_equal(&id, &companion->tablet_ids[i]);
    }
    ny_table_release(table);
    return is_same;
}

/* Where the next window should end, or 0 after a second with nothing to read. */
static ny_timestamp await_change(ny_feed *feed) {
    ny_timestamp end = ny_remote_await_change(feed->client->remote, feed->companion, feed->cursor.start);
    if (end == NY_TIMESTAMP_MAX) pace(feed, RETRY_GAP_MICROS);
    if (end != 0) return end;
    bool is_time_to_stop = ny_timestamp_from_micros(ny_os_wall_micros(ny_os_real())) >= feed->options.stop;
    return is_time_to_stop || !has_same_tablets(feed) ? NY_TIMESTAMP_MAX : 0;
}

/* Leaves the cursor without an end if there is nothing to read yet. No window may end after the master's present: a
 * range that is added later could have changes before that. */
static ny_code choose_end(ny_feed *feed, ny_status *status) {
    ny_timestamp end = feed->present;
    if (feed->cursor.start >= feed->present) {
        pace(feed, WINDOW_GAP_MICROS);
        end = await_change(feed);
        bool has_changed = false;
        if (end == 0) return NY_OK;
        if (refresh(feed, &has_changed, status) != NY_OK) return status->code;
        end = NY_MIN(end, ny_companion_now(feed->companion));
    }
    end = NY_MIN(end, feed->options.stop);
    if (end > feed->cursor.start) feed->cursor.end = end;
    return NY_OK;
}

/* Leaves it unopened if an alter calls for another try. */
static ny_code open_window(ny_feed *feed, ny_status *status) {
    const ny_table *table = feed->companion;
    feed->is_fresh = false;
    if (feed->cursor.in_snapshot) {
        ny_code code = ny_client_open_table(feed->client, feed->table_name, &feed->table, status);
        if (code != NY_OK) return code;
        ny_id id = ny_companion_id(&feed->table->id);
        if (!ny_id_equal(&id, &table->id) || feed->table->schema->version != table->schema->version) {
            close_window(feed);
            return NY_OK;
        }
        table = feed->table;
    }
    feed->window = ny_feed_window_open(feed->client, table, &feed->columns, &feed->cursor);
    return NY_OK;
}

/* These two set *has_event unless they have only made way for one. */
static ny_code step_between_windows(ny_feed *feed, ny_feed_event *event, bool *has_event, ny_status *status) {
    ny_feed_cursor *cursor = &feed->cursor;
    *event = (ny_feed_event){.kind = NY_FEED_END, .timestamp = cursor->start, .columns = &feed->columns};
    *has_event = true;
    ny_code code = NY_OK;
    if (!cursor->in_snapshot && !cursor->end) {
        if (cursor->start >= feed->options.stop || (cursor->start >= feed->present && !feed->options.follows))
            return NY_OK;
        code = choose_end(feed, status);
        event->kind = NY_FEED_CAUGHT_UP;
        if (code != NY_OK || !cursor->end) return code;
    }
    bool has_changed = false;
    if (!feed->is_fresh && refresh(feed, &has_changed, status) != NY_OK) return status->code;
    uint32_t known_hash = cursor->columns_hash;
    cursor->columns_hash = hash_columns(&feed->columns);
    event->kind = NY_FEED_COLUMNS;
    *has_event = cursor->columns_hash != known_hash;
    return *has_event ? NY_OK : open_window(feed, status);
}

/* A table refuses an old snapshot in its own words. The companion's also say what is left, and how to start again. */
static void explain_refused_snapshot(ny_feed *feed, ny_status *status) {
    ny_feed_cursor cursor = {.start = feed->cursor.start, .end = feed->cursor.start + 1};
    ny_feed_window *trial = ny_feed_window_open(feed->client, feed->companion, &feed->columns, &cursor);
    ny_feed_event event;
    ny_status refusal;
    if (ny_feed_window_next(trial, &event, &refusal) == NY_INVALID_ARGUMENT) *status = refusal;
    ny_feed_window_close(trial);
    ny_feed_cursor_free(&cursor);
}

/* If a window has failed because an alter overtook it, it goes on from the cursor with the table as it is now. A tablet
 * refuses the old columns before the master gives out the new ones, so a refusal stands only once alters are done. */
static ny_code forgive_alter(ny_feed *feed, ny_status *status) {
    bool is_refusal = status->code == NY_INVALID_ARGUMENT, has_changed = false;
    ny_status cause;
    ny_code code = NY_OK;
    if (is_refusal && feed->client->remote)
        code = ny_remote_await_alters(feed->client->remote, feed->companion, &cause);
    if (code == NY_OK || code == NY_NOT_FOUND) code = refresh(feed, &has_changed, &cause);
    if (has_changed) return NY_OK;
    if (code == NY_NOT_FOUND || (code != NY_OK && is_refusal)) *status = cause;
    else if (is_refusal && feed->cursor.in_snapshot) explain_refused_snapshot(feed, status);
    return status->code;
}

static ny_code step_in_window(ny_feed *feed, ny_feed_event *event, bool *has_event, ny_status *status) {
    ny_code code = ny_feed_window_next(feed->window, event, status);
    *has_event = code == NY_OK;
    if (code == NY_OK && event->kind != NY_FEED_END) return NY_OK;
    close_window(feed);
    if (code != NY_OK) return code == NY_ABORTED ? code : forgive_alter(feed, status);
    ny_feed_cursor *cursor = &feed->cursor;
    cursor->start = NY_MAX(cursor->start, cursor->end);
    cursor->end = 0;
    cursor->in_snapshot = cursor->has_row = false;
    event->kind = NY_FEED_CAUGHT_UP;
    return NY_OK;
}

ny_code ny_feed_next(ny_feed *feed, ny_feed_event *event, ny_status *status) {
    for (;;) {
        bool has_event = false;
        ny_code code = feed->window ? step_in_window(feed, event, &has_event, status)
                                    : step_between_windows(feed, event, &has_event, status);
        if (code == NY_OK && has_event) return NY_OK;
        if (code != NY_OK && !(feed->options.follows && ny_code_is_passing(code))) return code;
        if (feed->client->remote && ny_remote_is_interrupted(feed->client->remote))
            return ny_fail(status, NY_ABORTED, "interrupted");
        if (code != NY_OK) pace(feed, RETRY_GAP_MICROS);
    }
}
