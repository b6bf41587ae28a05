#include "client/consumers.h"

#include "catalog/companion.h"
#include "client/internal.h"
#include "column/changes.h"

/* The caller frees it. */
static char *feed_name(const char *table_name) {
    return ny_name_is_reserved(table_name) ? ny_strdup(table_name) : ny_companion_name(table_name);
}

static ny_code open_feed(ny_client *client, const char *table_name, const ny_table **out, ny_status *status) {
    char *name = feed_name(table_name);
    ny_code code = ny_client_open_table(client, name, out, status);
    free(name);
    return code;
}

/* Reads the least window that starts at the position, since only the tablets know how far back they reach. */
static ny_code probe(ny_client *client, const ny_table *feed, ny_consumer *consumer, ny_status *status) {
    ny_bound at = {NY_INCLUSIVE, {.integer = consumer->position}};
    ny_predicate window = {.column_id = NY_CHANGE_TS_ID, .kind = NY_IN_RANGE, .lower = at, .upper = at};
    ny_scan_spec spec = {.snapshot = ny_companion_now(feed), .predicates = &window, .predicate_count = 1};
    ny_table_scan *scan = NULL;
    ny_code code = ny_table_scan_open(client, feed, &spec, &scan, status);
    ny_table_reader *reader = code == NY_OK ? ny_table_reader_open(scan) : NULL;
    for (ny_rows rows = {.count = 1}; code == NY_OK && rows.count > 0;)
        code = ny_table_reader_next(reader, &rows, status);
    ny_table_reader_close(reader);
    ny_table_scan_close(scan);
    consumer->has_expired = code == NY_INVALID_ARGUMENT && strstr(status->message, "history has expired");
    return consumer->has_expired ? NY_OK : code;
}

static ny_code list_of_table(ny_client *client, const char *table_name, ny_consumers *out, ny_status *status) {
    const ny_table *feed = NULL;
    ny_code code = open_feed(client, table_name, &feed, status);
    for (uint32_t i = 0; code == NY_OK && i < feed->hold_count; i++) {
        const ny_hold *hold = &feed->holds[i];
        int64_t lag_micros = ny_timestamp_micros(ny_companion_now(feed)) - ny_timestamp_micros(hold->position);
        NY_PUSH(*out, (ny_consumer){ny_companion_base_name(feed->name), ny_strdup(hold->consumer), hold->position,
                                    NY_MAX(lag_micros, 0), false});
        code = probe(client, feed, &out->items[out->count - 1], status);
    }
    ny_table_release(feed);
    return code;
}

ny_code ny_client_list_consumers(ny_client *client, const char *table_name, ny_consumers *out, ny_status *status) {
    if (table_name) return list_of_table(client, table_name, out, status);
    ny_names tables = {0};
    ny_code code = ny_client_list_tables(client, &tables, status);
    for (size_t i = 0; code == NY_OK && i < tables.count; i++) {
        code = list_of_table(client, tables.items[i], out, status);
        if (code == NY_NOT_FOUND) code = NY_OK; /* It has been dropped meanwhile. */
    }
    ny_names_free(&tables);
    return code;
}

void ny_consumers_free(ny_consumers *consumers) {
    for (size_t i = 0; i < consumers->count; i++) {
        free(consumers->items[i].table_name);
        free(consumers->items[i].name);
    }
    free(consumers->items);
    *consumers = (ny_consumers){0};
}

/* Only a server's tables can be renamed behind the caller's back. */
static ny_code alter_hold(ny_client *client, const ny_table *companion, const ny_alter_step *step, ny_status *status) {
    if (client->remote) return ny_remote_alter_holds(client->remote, companion->name, &companion->id, step, 1, status);
    return ny_client_alter_table(client, companion->name, step, 1, status);
}

ny_code ny_client_set_hold(ny_client *client, const ny_table *companion, const char *consumer, ny_timestamp position,
                           const char *cursor, ny_status *status) {
    ny_arena arena = {0};
    ny_alter_step step = ny_hold_step(consumer, position, cursor, &arena);
    ny_code code = alter_hold(client, companion, &step, status);
    ny_arena_free(&arena);
    return code;
}

ny_code ny_client_drop_consumer(ny_client *client, const char *table_name, const char *consumer, bool *existed,
                                ny_status *status) {
    const ny_table *feed = NULL;
    ny_code code = open_feed(client, table_name, &feed, status);
    *existed = code == NY_OK && ny_table_find_hold(feed, consumer);
    if (*existed) {
        ny_arena arena = {0};
        ny_alter_step step = ny_hold_drop_step(consumer, &arena);
        code = alter_hold(client, feed, &step, status);
        ny_arena_free(&arena);
    }
    ny_table_release(feed);
    return code;
}
