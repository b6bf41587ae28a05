#include "node/whole_table.h"

#include "column/retype.h"

ny_code ny_node_with_table(ny_node *node, const ny_table *table, ny_table_action *action, void *context,
                           ny_status *status) {
    const ny_table *tried = NULL;
    ny_code code = NY_ABORTED;
    while (code == NY_ABORTED) {
        const ny_table *current = NULL;
        code = ny_node_refresh_table(node, table, &current, status);
        bool is_unchanged = current && current == tried;
        ny_table_release(tried);
        tried = current;
        if (is_unchanged) code = status->code = NY_ILLEGAL_STATE; /* So the refusal that `status` holds is final. */
        else if (code == NY_OK) code = action(node, current, context, status);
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

ny_code ny_node_table_stats(ny_node *node, const ny_table *table, ny_table_stats *out, ny_status *status) {
    return ny_node_with_table(node, table, sum_stats, out, status);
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
    const ny_schema *assumed;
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
    /* Bounds in another type than the caller's would mislead it. */
    const ny_table *now = NULL;
    ny_status ignored;
    if (ny_node_refresh_table(node, table, &now, &ignored) == NY_OK &&
        ny_schema_check_assumed(now->schema, request->assumed, request->column_id, &ignored) != NY_OK)
        *all = (ny_column_stats){0};
    ny_table_release(now);
    return NY_OK;
}

ny_code ny_node_table_column_stats(ny_node *node, const ny_table *table, uint32_t column_id, ny_column_stats *out,
                                   ny_status *status) {
    return ny_node_with_table(node, table, merge_column_stats, &(column_request){column_id, out, table->schema},
                              status);
}

static ny_code maintain(ny_node *node, const ny_table *table, void *compact, ny_status *status) {
    return ny_node_maintain(node, table, *(const bool *)compact, status);
}

ny_code ny_node_maintain_table(ny_node *node, const ny_table *table, bool compact, ny_status *status) {
    return ny_node_with_table(node, table, maintain, &compact, status);
}
