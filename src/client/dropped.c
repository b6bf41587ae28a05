#include "client/dropped.h"

#include "client/internal.h"
#include "client/remote/dropped.h"
#include "node/dropped.h"
#include "runtime/log.h"

ny_code ny_client_drop_and_keep(ny_client *client, const char *name, ny_drop_outcome *out, ny_status *status) {
    *out = (ny_drop_outcome){0};
    if (client->remote) return ny_remote_drop_and_keep(client->remote, name, out, status);
    ny_code code = ny_node_drop_and_keep(client->node, name, &out->purge_micros, status);
    /* A process that stays open and keeps replacing tables must not wait for its end to free them. */
    ny_status failure;
    if (code == NY_OK && ny_node_purge_overdue(client->node, false, &failure) != NY_OK)
        ny_log(NY_LOG_WARNING, "%s", failure.message);
    return code;
}

static void list_local(ny_node *node, ny_dropped_tables *out) {
    ny_tables tables = {0};
    ny_node_get_tables(node, &tables);
    for (size_t i = 0; i < tables.count; i++) {
        const ny_table *table = tables.items[i];
        if (table->purge_micros)
            NY_PUSH(*out,
                    (ny_dropped_table){table->id, ny_strdup(table->name), table->dropped_micros, table->purge_micros});
    }
    ny_tables_free(&tables);
}

/* One that still has its name was the last to have it. */
static int64_t recency(const ny_dropped_table *table) {
    return table->dropped_micros ? table->dropped_micros : INT64_MAX;
}

bool ny_dropped_table_is_later(const ny_dropped_table *a, const ny_dropped_table *b) {
    return recency(a) > recency(b);
}

static int order_dropped(const void *left, const void *right) {
    const ny_dropped_table *a = left, *b = right;
    int by_name = strcmp(a->name, b->name);
    return by_name ? by_name : ny_dropped_table_is_later(b, a) - ny_dropped_table_is_later(a, b);
}

ny_code ny_client_list_dropped(ny_client *client, ny_dropped_tables *out, ny_status *status) {
    ny_code code = client->remote ? ny_remote_list_dropped(client->remote, out, status) : NY_OK;
    if (!client->remote) list_local(client->node, out);
    if (out->count > 1) qsort(out->items, out->count, sizeof *out->items, order_dropped);
    return code;
}

void ny_dropped_tables_free(ny_dropped_tables *tables) {
    for (size_t i = 0; i < tables->count; i++) free(tables->items[i].name);
    free(tables->items);
    *tables = (ny_dropped_tables){0};
}

ny_code ny_client_recall_table(ny_client *client, const ny_id *id, const char *name, ny_status *status) {
    if (client->remote) return ny_remote_recall_table(client->remote, id, name, status);
    return ny_node_recall_table(client->node, id, name, status);
}

ny_code ny_client_purge_table(ny_client *client, const ny_id *id, ny_status *status) {
    if (client->remote) return ny_remote_purge_table(client->remote, id, status);
    return ny_node_purge_table(client->node, id, status);
}

ny_code ny_client_purge_overdue(ny_client *client, ny_status *status) {
    return client->remote ? NY_OK : ny_node_purge_overdue(client->node, true, status);
}
