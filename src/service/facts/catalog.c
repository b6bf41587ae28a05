/* The topics that the leading master knows: servers, tables, and where their tablets are. */
#include "column/format.h"
#include "service/facts/topics.h"
#include "service/tablet_condition.h"

static const struct {
    const char *name, *count_key;
} conditions[] = {
    [NY_TABLET_HEALTHY] = {"healthy", "healthy_tablets"},
    [NY_TABLET_STARTING] = {"starting", "starting_tablets"},
    [NY_TABLET_MOVING] = {"moving", "moving_tablets"},
    [NY_TABLET_UNDER_REPLICATED] = {"under-replicated", "under_replicated_tablets"},
    [NY_TABLET_UNAVAILABLE] = {"unavailable", "unavailable_tablets"},
};

/* The cluster at about one moment. */
typedef struct {
    ny_master *master;
    ny_node *node;
    ny_server_states servers;
} survey;

typedef struct {
    uint32_t tablets[NY_TABLET_CONDITION_COUNT];
    uint64_t rows, size_bytes; /* UINT64_MAX if some tablet's are unknown. */
} table_sums;

static survey begin_survey(const ny_server *server) {
    survey cluster = {.master = ny_cluster_master(server->cluster), .node = server->node};
    ny_master_list_servers(cluster.master, &cluster.servers);
    return cluster;
}

static const char *state_of(const ny_server_state *server) {
    static const char *const modes[] = {
        [NY_MODE_NORMAL] = "up", [NY_MODE_MAINTENANCE] = "maintenance", [NY_MODE_DECOMMISSIONING] = "decommissioning"};
    return server->is_up ? modes[server->mode] : "down";
}

static const char *name_of(const json_t *server) {
    return ny_json_get_text(server, "name");
}

static void insert_by_name(json_t *rows, json_t *row) {
    size_t at = json_array_size(rows);
    while (at > 0 && strverscmp(name_of(json_array_get(rows, at - 1)), name_of(row)) > 0) at--;
    json_array_insert_new(rows, at, row);
}

static void add_servers(const ny_server *self, const ny_server_states *servers, json_t *out) {
    ny_master_list masters;
    ny_cluster_list_masters(self->cluster, &masters);
    json_t *rows = ny_json_add_array(out, "servers");
    for (size_t i = 0; i < servers->count; i++) {
        const ny_server_state *server = &servers->items[i];
        const char *catalog_role = NULL;
        for (uint32_t at = 0; at < masters.count; at++)
            if (ny_id_equal(&masters.items[at].id, &server->info.id))
                catalog_role = ny_role_name(masters.items[at].role);
        json_t *row = json_object();
        ny_json_set_identity(row, &server->info);
        insert_by_name(rows, row);
        ny_json_set_text(row, "state", state_of(server));
        ny_json_set_flag(row, "is_up", server->is_up);
        ny_json_set_flag(row, "is_in_maintenance", server->mode == NY_MODE_MAINTENANCE);
        ny_json_set_text(row, "catalog_role", catalog_role);
        ny_json_set_text(row, "location", server->location.text);
        ny_json_set_count(row, "silent_ms", server->silent_micros / 1000);
        ny_json_set_count(row, "replicas", server->replica_count);
        ny_json_set_count(row, "leaders", server->leader_count);
    }
}

ny_code ny_describe_servers(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments, (void)status;
    survey cluster = begin_survey(server);
    add_servers(server, &cluster.servers, out);
    free(cluster.servers.items);
    return NY_OK;
}

static table_sums sum_table(const survey *cluster, const ny_table *table) {
    table_sums sums = {0};
    ny_table_count_conditions(cluster->master, cluster->node, &cluster->servers, table, sums.tablets);
    if (!ny_master_table_size(cluster->master, table, &sums.rows, &sums.size_bytes))
        sums.rows = sums.size_bytes = UINT64_MAX;
    return sums;
}

static void set_sums(json_t *row, const table_sums *sums) {
    uint64_t tablet_count = 0;
    ny_tablet_condition worst = NY_TABLET_HEALTHY;
    for (ny_tablet_condition condition = 0; condition < NY_TABLET_CONDITION_COUNT; condition++) {
        ny_json_set_count(row, conditions[condition].count_key, sums->tablets[condition]);
        tablet_count += sums->tablets[condition];
        if (sums->tablets[condition] > 0) worst = condition;
    }
    ny_json_set_count(row, "tablet_count", tablet_count);
    ny_json_set_text(row, "condition", conditions[worst].name);
    ny_json_set_count(row, "rows", sums->rows);
    ny_json_set_count(row, "size_bytes", sums->size_bytes);
}

static uint64_t add_if_known(uint64_t left, uint64_t right) {
    return left == UINT64_MAX || right == UINT64_MAX ? UINT64_MAX : left + right;
}

ny_code ny_describe_cluster(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments;
    survey cluster = begin_survey(server);
    ny_tables tables = {0};
    ny_code code = ny_master_get_tables(cluster.master, &tables, status);
    table_sums total = {0};
    for (size_t i = 0; i < tables.count; i++) {
        table_sums sums = sum_table(&cluster, tables.items[i]);
        for (size_t at = 0; at < NY_TABLET_CONDITION_COUNT; at++) total.tablets[at] += sums.tablets[at];
        total.rows = add_if_known(total.rows, sums.rows);
        total.size_bytes = add_if_known(total.size_bytes, sums.size_bytes);
    }
    ny_json_set_text(out, "cluster_id", ny_node_cluster_id(server->node).text);
    ny_json_set_count(out, "table_count", tables.count);
    set_sums(out, &total);
    add_servers(server, &cluster.servers, out);
    ny_tables_free(&tables);
    free(cluster.servers.items);
    return code;
}

static void set_table_summary(json_t *row, const survey *cluster, const ny_table *table) {
    ny_json_set_text(row, "id", table->id.text);
    ny_json_set_text(row, "name", table->name);
    ny_json_set_text(row, "owner", table->owner);
    ny_json_set_count(row, "created_ms",
                      table->created_micros > 0 ? (uint64_t)table->created_micros / 1000 : UINT64_MAX);
    ny_json_set_count(row, "purge_ms", table->purge_micros > 0 ? (uint64_t)table->purge_micros / 1000 : UINT64_MAX);
    ny_json_set_count(row, "replication_factor", table->replica_count);
    table_sums sums = sum_table(cluster, table);
    set_sums(row, &sums);
}

ny_code ny_describe_tables(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments;
    survey cluster = begin_survey(server);
    ny_tables tables = {0};
    ny_code code = ny_master_get_tables(cluster.master, &tables, status);
    json_t *rows = ny_json_add_array(out, "tables");
    for (size_t i = 0; i < tables.count; i++) set_table_summary(ny_json_add_row(rows), &cluster, tables.items[i]);
    ny_tables_free(&tables);
    free(cluster.servers.items);
    return code;
}

static void add_columns(const ny_schema *schema, json_t *out) {
    json_t *rows = ny_json_add_array(out, "columns");
    ny_buffer value = {0};
    for (uint32_t i = 0; i < schema->column_count; i++) {
        const ny_column *column = &schema->columns[i];
        json_t *row = ny_json_add_row(rows);
        ny_json_set_text(row, "name", column->name);
        ny_json_set_text(row, "type", ny_type_name(column->type).text);
        ny_json_set_flag(row, "is_key", i < schema->key_count);
        ny_json_set_flag(row, "is_nullable", column->nullable);
        ny_json_set_flag(row, "is_immutable", column->immutable);
        value.size = 0;
        if (column->has_write_default) ny_put_value(&value, column->type, column->write_default);
        ny_json_set_text(row, "default", column->has_write_default ? ny_buffer_text(&value) : NULL);
        ny_json_set_text(row, "encoding", ny_encoding_name(column->encoding));
        ny_json_set_text(row, "comment", column->comment);
    }
    ny_buffer_free(&value);
}

static void put_dimension(ny_buffer *text, const char *kind, const ny_schema *schema, const uint32_t *column_ids,
                          uint32_t count) {
    ny_put_format(text, "%s%s (", text->size ? ", " : "", kind);
    for (uint32_t i = 0; i < count; i++)
        ny_put_format(text, "%s%s", i ? ", " : "", schema->columns[ny_schema_find_id(schema, column_ids[i])].name);
    ny_put_text(text, ")");
}

static void add_layout(const ny_table *table, json_t *out) {
    const ny_partitioning *partitioning = &table->partitioning;
    ny_buffer text = {0};
    for (uint32_t i = 0; i < partitioning->hash.dimension_count; i++) {
        const ny_hash_dimension *hash = &partitioning->hash.dimensions[i];
        put_dimension(&text, "HASH", table->schema, hash->column_ids, hash->column_count);
        ny_put_format(&text, " PARTITIONS %u", hash->bucket_count);
    }
    if (partitioning->range_column_count > 0)
        put_dimension(&text, "RANGE", table->schema, partitioning->range_column_ids, partitioning->range_column_count);
    ny_json_set_text(out, "partitioning", ny_buffer_text(&text));
    ny_buffer_free(&text);

    json_t *rows = ny_json_add_array(out, "properties");
    for (uint32_t i = 0; i < table->property_count; i++) {
        json_t *row = ny_json_add_row(rows);
        ny_json_set_text(row, "name", table->properties[i].key);
        ny_json_set_text(row, "value", table->properties[i].value);
    }
}

static void add_tablets(const survey *cluster, const ny_table *table, json_t *out) {
    json_t *rows = ny_json_add_array(out, "tablets");
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        ny_replica_locations location;
        ny_tablet_condition condition =
            ny_tablet_find_condition(cluster->master, cluster->node, &cluster->servers, table, i, &location);
        json_t *row = ny_json_add_row(rows), *roles = json_object();
        ny_json_set_text(row, "id", table->tablet_ids[i].text);
        ny_json_set_partition(row, table, i);
        ny_json_set_text(row, "condition", conditions[condition].name);
        for (const ny_replica_location *at = location.replicas; at < location.replicas + location.count; at++)
            ny_json_set_text(roles, at->server_id.text, at->has_failed ? "failed" : ny_role_name(at->role));
        json_object_set_new(row, "replicas", roles);
    }
}

ny_code ny_describe_table(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    /* As in Kudu, the id may be a name. */
    const char *name = ny_json_get_text(arguments, "id");
    ny_master *master = ny_cluster_master(server->cluster);
    const ny_table *table = NULL;
    ny_id id;
    ny_code code =
        ny_id_parse(ny_slice_of(name), &id) ? ny_master_find_table(master, &id, NULL, &table, status) : NY_NOT_FOUND;
    if (code == NY_NOT_FOUND) code = ny_master_find_table(master, NULL, name, &table, status);
    if (code != NY_OK) return code;
    survey cluster = begin_survey(server);
    set_table_summary(out, &cluster, table);
    ny_json_set_text(out, "comment", table->comment);
    ny_json_set_count(out, "schema_version", table->schema->version);
    add_columns(table->schema, out);
    add_layout(table, out);
    add_tablets(&cluster, table, out);
    ny_table_release(table);
    free(cluster.servers.items);
    return NY_OK;
}
