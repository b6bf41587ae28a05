#include "client/consumers.h"

#include "catalog/companion.h"
#include "client/companion.h"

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

static ny_code list_of_table(ny_client *client, const char *table_name, ny_consumers *out, ny_status *status) {
    const ny_table *feed = NULL;
    ny_code code = open_feed(client, table_name, &feed, status);
    for (uint32_t i = 0; code == NY_OK && i < feed->hold_count; i++) {
        const ny_hold *hold = &feed->holds[i];
        int64_t lag_micros = ny_timestamp_micros(ny_companion_now(feed)) - ny_timestamp_micros(hold->position);
        NY_PUSH(*out, (ny_consumer){ny_companion_base_name(feed->name), ny_strdup(hold->consumer), hold->position,
                                    NY_MAX(lag_micros, 0), false});
        code = ny_client_probe_history(client, feed, hold->position, ny_companion_now(feed),
                                       &out->items[out->count - 1].has_expired, status);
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

ny_code ny_client_set_hold(ny_client *client, const ny_table *companion, const char *consumer, ny_timestamp position,
                           const char *cursor, ny_status *status) {
    ny_arena arena = {0};
    ny_alter_step step = ny_hold_step(consumer, position, cursor, &arena);
    ny_code code = ny_client_alter_companion(client, companion, &step, 1, status);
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
        code = ny_client_alter_companion(client, feed, &step, 1, status);
        ny_arena_free(&arena);
    }
    ny_table_release(feed);
    return code;
}
