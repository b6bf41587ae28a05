/* What the leading master measures of its tables, their tablets and their consumers. */
#include <strings.h>

#include "cluster/measure.h"
#include "service/metrics/state.h"
#include "service/tablet_condition.h"

static int without_case(const void *left, const void *right) {
    return strcasecmp(*(char *const *)left, *(char *const *)right);
}

/* SQL declares a database by a note, or implies it by storing a table as impala::DATABASE.TABLE. */
static int64_t count_databases(ny_master *master, const ny_tables *tables) {
    static const char note[] = "database/", qualified[] = "impala::";
    ny_status status;
    ny_names names = {0}, keys = {0}, values = {0};
    NY_PUSH(names, ny_strdup("default"));
    if (ny_master_list_notes(master, note, &keys, &values, &status) == NY_OK)
        for (size_t i = 0; i < keys.count; i++) NY_PUSH(names, ny_strdup(keys.items[i] + strlen(note)));
    for (size_t i = 0; i < tables->count; i++) {
        const ny_table *table = tables->items[i];
        if (table->purge_micros || strncmp(table->name, qualified, strlen(qualified)) != 0) continue;
        const char *database = table->name + strlen(qualified), *dot = strchr(database, '.');
        if (dot && dot > database && dot[1]) NY_PUSH(names, ny_format("%.*s", (int)(dot - database), database));
    }
    qsort((void *)names.items, names.count, sizeof *names.items, without_case);
    int64_t count = 1;
    for (size_t i = 1; i < names.count; i++) count += strcasecmp(names.items[i - 1], names.items[i]) != 0;
    ny_names_free(&names);
    ny_names_free(&keys);
    ny_names_free(&values);
    return count;
}

int64_t ny_consumer_lag_seconds(const ny_server *server, int64_t position_micros) {
    int64_t now = ny_os_wall_micros(server->os);
    return position_micros < now ? (now - position_micros) / 1000000 : 0;
}

static void add_table(ny_master *master, const ny_table *table, ny_snapshot *snapshot) {
    uint64_t rows = 0, bytes = 0;
    bool is_known = ny_master_table_size(master, table, &rows, &bytes);
    ny_table_metrics metrics = {.live_row_count = is_known ? (int64_t)rows : NY_METRIC_UNKNOWN,
                                .on_disk_size = is_known ? (int64_t)bytes : NY_METRIC_UNKNOWN,
                                .column_count = table->schema->column_count,
                                .schema_version = table->schema->version};
    ny_entity *entity = ny_snapshot_add(snapshot, NY_OF_TABLE, table->id.text, &metrics);
    entity->attributes[0] = (ny_attribute){"table_name", ny_snapshot_keep(snapshot, table->name)};
}

static void add_consumer(const ny_server *server, const ny_table *table, const ny_hold *hold, ny_snapshot *snapshot) {
    ny_consumer_metrics metrics = {ny_consumer_lag_seconds(server, ny_timestamp_micros(hold->position))};
    char *id = ny_format("%s/%s", table->id.text, hold->consumer);
    ny_entity *entity = ny_snapshot_add(snapshot, NY_OF_CONSUMER, id, &metrics);
    entity->attributes[0] = (ny_attribute){"table_name", ny_snapshot_keep(snapshot, table->name)};
    entity->attributes[1] = (ny_attribute){"table_id", ny_snapshot_keep(snapshot, table->id.text)};
    entity->attributes[2] = (ny_attribute){"consumer", ny_snapshot_keep(snapshot, hold->consumer)};
    free(id);
}

static void count_tablets(const ny_server *server, ny_master *master, const ny_tables *tables, ny_master_metrics *out) {
    ny_server_states servers = {0};
    ny_master_list_servers(master, &servers);
    uint32_t conditions[NY_TABLET_CONDITION_COUNT] = {0};
    out->num_tables = out->num_tablets = 0;
    for (size_t i = 0; i < tables->count; i++) {
        if (tables->items[i]->purge_micros) continue;
        out->num_tables++;
        out->num_tablets += tables->items[i]->partitioning.tablet_count;
        ny_table_count_conditions(master, server->node, &servers, tables->items[i], conditions);
    }
    out->tablets_under_replicated = conditions[NY_TABLET_UNDER_REPLICATED];
    out->tablets_unavailable = conditions[NY_TABLET_UNAVAILABLE];
    free(servers.items);
}

ny_catalog_survey ny_survey_catalog(const ny_server *server, ny_master_metrics *out, ny_snapshot *snapshot) {
    ny_catalog_survey survey = {INT64_MAX};
    ny_master *master = ny_cluster_master(server->cluster);
    if (!master) return survey;
    ny_status status;
    ny_tables tables = {0};
    bool leads = ny_master_get_tables(master, &tables, &status) == NY_OK;
    count_tablets(server, master, &tables, out);
    out->num_databases = leads ? count_databases(master, &tables) : 0;
    out->catalog_memory_bytes = (int64_t)ny_master_catalog_bytes(master);
    for (size_t i = 0; snapshot && i < tables.count; i++)
        if (!tables.items[i]->purge_micros) add_table(master, tables.items[i], snapshot);
    for (size_t i = 0; i < tables.count; i++) {
        const ny_table *table = tables.items[i];
        for (uint32_t j = 0; !table->purge_micros && j < table->hold_count; j++) {
            int64_t position = ny_timestamp_micros(table->holds[j].position);
            survey.slowest_consumer_micros = NY_MIN(survey.slowest_consumer_micros, position);
            if (snapshot) add_consumer(server, table, &table->holds[j], snapshot);
        }
    }
    out->consumer_lag_seconds = ny_consumer_lag_seconds(server, survey.slowest_consumer_micros);
    ny_tables_free(&tables);
    return survey;
}
