#include "service/facts/topics.h"

#include <stdio.h>

#include "column/format.h"

static const ny_topic topics[] = {
    {"server", ny_describe_server, NY_TOPIC_OF_SERVER},
    {"tablets", ny_describe_tablets, NY_TOPIC_OF_SERVER},
    {"tablet", ny_describe_tablet, NY_TOPIC_OF_SERVER},
    {"disks", ny_describe_disks, NY_TOPIC_OF_SERVER},
    {"scans", ny_describe_scans, NY_TOPIC_OF_SERVER},
    {"maintenance", ny_describe_maintenance, NY_TOPIC_OF_SERVER},
    {"memory", ny_describe_memory, NY_TOPIC_OF_SERVER},
    {"threads", ny_describe_threads, NY_TOPIC_OF_SERVER},
    {"flags", ny_describe_flags, NY_TOPIC_OF_SERVER},
    {"logs", ny_describe_logs, NY_TOPIC_OF_SERVER},
    {"own-history", ny_describe_own_history, NY_TOPIC_OF_SERVER},
    {"metric-definitions", ny_describe_metric_definitions, NY_TOPIC_OF_SERVER},
    {"history", ny_describe_history, NY_TOPIC_GATHERED},
    {"servers", ny_describe_servers, NY_TOPIC_OF_CLUSTER},
    {"cluster", ny_describe_cluster, NY_TOPIC_OF_CLUSTER},
    {"tables", ny_describe_tables, NY_TOPIC_OF_CLUSTER},
    {"table", ny_describe_table, NY_TOPIC_OF_CLUSTER},
    {"dashboards", ny_describe_dashboards, NY_TOPIC_OF_CLUSTER},
    {"save-dashboard", ny_save_dashboard, NY_TOPIC_CHANGE},
    {"contact", ny_describe_contact, NY_TOPIC_OF_SERVER},
    {"vitals", ny_describe_vitals, NY_TOPIC_OF_SERVER},
    {"holds", ny_describe_holds, NY_TOPIC_OF_CLUSTER},
    {"start-trace", ny_start_trace, NY_TOPIC_ORDER},
    {"take-trace", ny_take_trace, NY_TOPIC_ORDER},
    {"health", ny_describe_health, NY_TOPIC_GATHERED},
};

const ny_topic *ny_topic_find(const char *name) {
    for (size_t i = 0; i < NY_COUNT(topics); i++)
        if (strcmp(topics[i].name, name) == 0) return &topics[i];
    return NULL;
}

ny_code ny_topic_read_id(const json_t *arguments, ny_id *out, ny_status *status) {
    const char *text = ny_json_get_text(arguments, "id");
    if (ny_id_parse(ny_slice_of(text), out)) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "id must be %d hexadecimal digits, not %s", NY_ID_CHARS,
                   ny_quote_text(text).text);
}

const char *ny_role_name(ny_replica_role role) {
    static const char *const names[] = {
        [NY_FOLLOWER] = "follower", [NY_LEADER] = "leader", [NY_LEARNER] = "learner", [NY_OUTSIDER] = "outsider"};
    return names[role];
}

static void set_address(json_t *row, const char *key, const ny_address *address) {
    ny_json_set_text(row, key, *address->host && address->port ? ny_address_format(address).text : NULL);
}

void ny_json_set_identity(json_t *row, const ny_server_info *info) {
    ny_json_set_text(row, "id", info->id.text);
    set_address(row, "name", *info->master_address.host ? &info->master_address : &info->address);
    set_address(row, "master_address", &info->master_address);
    set_address(row, "tablet_server_address", &info->address);
    set_address(row, "web_address", &info->web_address);
    ny_json_set_text(row, "version", info->version);
    ny_json_set_count(row, "started_ms", (uint64_t)info->start_time_sec * 1000);
}

ny_server_info ny_server_own_info(const ny_server *server) {
    const ny_server_identity *master = &server->roles[NY_MASTER_ROLE], *other = &server->roles[NY_TABLET_SERVER_ROLE];
    ny_server_info info = {.id = master->uuid, .start_time_sec = server->started_micros / 1000000};
    info.web_address = server->web.advertised;
    if (master->is_played) info.master_address = master->advertised.items[0];
    if (other->is_played) info.address = other->advertised.items[0];
    (void)snprintf(info.version, sizeof info.version, "%s", server->version);
    return info;
}

void ny_json_set_partition(json_t *row, const ny_table *table, uint32_t tablet) {
    ny_buffer text = {0};
    ny_table_put_partition(&text, table, tablet);
    ny_json_set_text(row, "partition", ny_buffer_text(&text));
    ny_buffer_free(&text);
}
