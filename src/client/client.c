/* The client of a directory: each call goes straight to the node in this process. */
#include "client/internal.h"

ny_code ny_client_open(const char *target, const ny_client_options *options, ny_client **out, ny_status *status) {
    *out = NULL;
    if (strncmp(target, "kudu://", strlen("kudu://")) == 0)
        return ny_fail(status, NY_NOT_SUPPORTED, "%s: this build opens only directories, not servers", target);
    ny_node *node = NULL;
    ny_os *os = options->os ? options->os : ny_os_real();
    ny_code code = ny_node_open(os, target, options->create, options->memory_limit_bytes, &node, status);
    if (code != NY_OK) return code;
    *out = NY_NEW(ny_client);
    (*out)->node = node;
    return NY_OK;
}

void ny_client_close(ny_client *client) {
    if (!client) return;
    ny_node_close(client->node);
    free(client);
}

size_t ny_client_query_memory_bytes(const ny_client *client) {
    return ny_node_query_memory_bytes(client->node);
}

const char *ny_client_temp_directory(const ny_client *client) {
    return ny_node_temp_directory(client->node);
}

uint64_t ny_client_catalog_version(ny_client *client) {
    return ny_node_catalog_version(client->node);
}

ny_code ny_client_list_tables(ny_client *client, ny_names *sorted, ny_status *status) {
    (void)status;
    ny_node_list_tables(client->node, sorted);
    return NY_OK;
}

ny_code ny_client_open_table(ny_client *client, const char *name, const ny_table **out, ny_status *status) {
    return ny_node_find_table(client->node, name, out, status);
}

ny_code ny_client_create_table(ny_client *client, const ny_table_spec *spec, ny_status *status) {
    return ny_node_create_table(client->node, spec, status);
}

ny_code ny_client_alter_table(ny_client *client, const char *name, const ny_alter_step *steps, uint32_t step_count,
                              ny_status *status) {
    return ny_node_alter_table(client->node, name, steps, step_count, status);
}

ny_code ny_client_drop_table(ny_client *client, const char *name, ny_status *status) {
    return ny_node_drop_table(client->node, name, status);
}

ny_code ny_client_put_note(ny_client *client, const char *key, const char *value, ny_status *status) {
    return ny_node_put_note(client->node, key, value, status);
}

ny_code ny_client_list_notes(ny_client *client, const char *prefix, ny_names *keys, ny_names *values,
                             ny_status *status) {
    (void)status;
    ny_node_list_notes(client->node, prefix, keys, values);
    return NY_OK;
}

ny_timestamp ny_client_snapshot(ny_client *client) {
    return ny_node_snapshot(client->node);
}

ny_code ny_client_with_table(ny_client *client, const ny_table *table, ny_table_action *action, void *context,
                             ny_status *status) {
    const ny_table *tried = NULL;
    ny_code code = NY_ABORTED;
    while (code == NY_ABORTED) {
        const ny_table *current = NULL;
        code = ny_node_refresh_table(client->node, table, &current, status);
        bool is_unchanged = current && current == tried;
        ny_table_release(tried);
        tried = current;
        if (is_unchanged) code = status->code = NY_ILLEGAL_STATE; /* So the refusal that `status` holds is final. */
        else if (code == NY_OK) code = action(client->node, current, context, status);
    }
    if (code != NY_OK) ny_status_prefix(status, "table %s", (tried ? tried : table)->name);
    ny_table_release(tried);
    return code;
}

static ny_code sum_stats(ny_node *node, const ny_table *table, void *context, ny_status *status) {
    ny_table_stats *sum = context;
    *sum = (ny_table_stats){0};
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        ny_tablet_stats stats;
        ny_code code = ny_node_tablet_stats(node, table, i, &stats, status);
        if (code != NY_OK) return code;
        sum->live_rows += stats.live_rows;
        sum->disk_bytes += stats.disk_bytes;
        sum->history_bytes += stats.history_bytes;
        sum->horizon = NY_MAX(sum->horizon, stats.horizon);
    }
    return NY_OK;
}

ny_code ny_client_table_stats(ny_client *client, const ny_table *table, ny_table_stats *out, ny_status *status) {
    return ny_client_with_table(client, table, sum_stats, out, status);
}

/* Whether the column alone decides a row's tablet in some dimension, so that tablets share few of its values. */
static bool splits_tablets(const ny_partitioning *partitioning, uint32_t column_id) {
    if (partitioning->range_count > 1 && partitioning->range_column_ids[0] == column_id) return true;
    for (uint32_t i = 0; i < partitioning->hash.dimension_count; i++) {
        const ny_hash_dimension *dimension = &partitioning->hash.dimensions[i];
        if (dimension->column_count == 1 && dimension->column_ids[0] == column_id) return true;
    }
    return false;
}

typedef struct {
    uint32_t column_id;
    ny_column_stats *out;
} column_request;

static ny_code merge_column_stats(ny_node *node, const ny_table *table, void *context, ny_status *status) {
    const column_request *request = context;
    ny_column_stats *all = request->out;
    *all = (ny_column_stats){0};
    bool adds_up = splits_tablets(&table->partitioning, request->column_id), is_first = true;
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        ny_column_stats one;
        ny_tablet_stats tablet;
        ny_code code = ny_node_column_stats(node, table, i, request->column_id, &one, status);
        if (code == NY_OK) code = ny_node_tablet_stats(node, table, i, &tablet, status);
        if (code != NY_OK) return code;
        if (tablet.live_rows == 0 && tablet.disk_bytes == 0 && tablet.memory_bytes == 0) continue;
        all->never_null = one.never_null && (is_first || all->never_null);
        all->has_range = one.has_range && (is_first || all->has_range);
        all->min = is_first ? one.min : NY_MIN(all->min, one.min);
        all->max = is_first ? one.max : NY_MAX(all->max, one.max);
        all->longest_cell = NY_MAX(all->longest_cell, one.longest_cell);
        all->distinct_estimate = adds_up ? all->distinct_estimate + one.distinct_estimate
                                         : NY_MAX(all->distinct_estimate, one.distinct_estimate);
        is_first = false;
    }
    return NY_OK;
}

ny_code ny_client_column_stats(ny_client *client, const ny_table *table, uint32_t column_id, ny_column_stats *out,
                               ny_status *status) {
    return ny_client_with_table(client, table, merge_column_stats, &(column_request){column_id, out}, status);
}

static ny_code maintain(ny_node *node, const ny_table *table, void *compact, ny_status *status) {
    return ny_node_maintain(node, table, *(const bool *)compact, status);
}

ny_code ny_client_flush(ny_client *client, const ny_table *table, ny_status *status) {
    return ny_client_with_table(client, table, maintain, &(bool){false}, status);
}

ny_code ny_client_compact(ny_client *client, const ny_table *table, ny_status *status) {
    return ny_client_with_table(client, table, maintain, &(bool){true}, status);
}
