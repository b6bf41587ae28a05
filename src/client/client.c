/* Each call goes either straight to the node in this process, or to a server. */
#include "client/internal.h"
#include "client/retype.h"
#include "client/transaction.h"
#include "disk/served.h"

bool ny_target_is_server(const char *target) {
    return strncmp(target, NY_SERVER_SCHEME, strlen(NY_SERVER_SCHEME)) == 0;
}

ny_code ny_target_check(const char *target, ny_status *status) {
    if (!target[0])
        return ny_fail(status, NY_INVALID_ARGUMENT, "the target is empty; give a directory or kudu://host:port");
    if (strstr(target, "://") && !ny_target_is_server(target))
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s: unknown kind of target; give a directory or kudu://host:port",
                       target);
    return NY_OK;
}

static ny_code open_directory(const char *path, const ny_client_options *options, ny_client *client,
                              ny_status *status) {
    ny_os *os = options->os ? options->os : ny_os_real();
    ny_code code = ny_node_open(os, path, options->create, options->memory_limit_bytes, &client->node, status);
    ny_address master;
    if (code != NY_ILLEGAL_STATE || os != ny_os_real() || !ny_served_find_master(os, path, &master)) return code;
    code = ny_remote_open(ny_address_format(&master).text, options, &client->remote, status);
    if (code != NY_OK) ny_status_prefix(status, "a server holds %s", path);
    return code;
}

ny_code ny_client_open(const char *target, const ny_client_options *options, ny_client **out, ny_status *status) {
    ny_client client = {.interrupted = options->interrupted};
    ny_code code = ny_target_is_server(target)
                       ? ny_remote_open(target + strlen(NY_SERVER_SCHEME), options, &client.remote, status)
                       : open_directory(target, options, &client, status);
    *out = code == NY_OK ? ny_memdup(&client, sizeof client) : NULL;
    return code;
}

ny_code ny_client_open_hosted(const char *masters, const ny_hosting *hosting, ny_client **out, ny_status *status) {
    ny_client client = {.hosting = hosting, .interrupted = hosting->interrupted};
    ny_code code = ny_remote_open_hosted(masters, hosting, &client.remote, status);
    *out = code == NY_OK ? ny_memdup(&client, sizeof client) : NULL;
    return code;
}

ny_client *ny_client_borrow_node(ny_node *node, const ny_hosting *hosting) {
    return ny_memdup(&(ny_client){.node = node, .hosting = hosting, .interrupted = hosting->interrupted},
                     sizeof(ny_client));
}

void ny_client_close(ny_client *client) {
    if (!client) return;
    ny_client_roll_back(client, NULL);
    if (!client->is_borrowed) ny_remote_close(client->remote);
    if (!client->is_borrowed && !client->hosting) ny_node_close(client->node);
    free(client);
}

bool ny_client_is_shared(const ny_client *client) {
    return client->remote || client->hosting;
}

size_t ny_client_query_memory_bytes(const ny_client *client) {
    if (client->hosting) return client->hosting->query_memory_bytes;
    if (client->remote) return ny_remote_query_memory_bytes(client->remote);
    return ny_node_claim_query_memory(client->node);
}

const char *ny_client_temp_directory(const ny_client *client) {
    if (client->hosting) return client->hosting->temp_directory;
    if (client->remote) return ny_remote_temp_directory(client->remote);
    return ny_node_temp_directory(client->node);
}

uint64_t ny_client_catalog_version(ny_client *client) {
    if (client->remote) return ny_remote_catalog_version(client->remote);
    return ny_node_catalog_version(client->node);
}

ny_code ny_client_list_tables(ny_client *client, ny_names *sorted, ny_status *status) {
    if (client->remote) return ny_remote_list_tables(client->remote, sorted, status);
    ny_node_list_tables(client->node, sorted);
    return NY_OK;
}

ny_code ny_client_open_table(ny_client *client, const char *name, const ny_table **out, ny_status *status) {
    if (client->remote) return ny_remote_open_table(client->remote, name, out, status);
    return ny_node_find_table(client->node, name, out, status);
}

ny_code ny_client_create_table(ny_client *client, const ny_table_spec *spec, ny_status *status) {
    if (client->remote) return ny_remote_create_table(client->remote, spec, status);
    return ny_node_create_table(client->node, spec, status);
}

ny_code ny_client_alter_table(ny_client *client, const char *name, const ny_alter_step *steps, uint32_t step_count,
                              ny_status *status) {
    if (ny_steps_change_types(steps, step_count)) return ny_client_retype(client, name, steps, step_count, status);
    return ny_client_send_alter(client, name, steps, step_count, status);
}

ny_code ny_client_send_alter(ny_client *client, const char *name, const ny_alter_step *steps, uint32_t step_count,
                             ny_status *status) {
    if (client->remote) return ny_remote_alter_table(client->remote, name, steps, step_count, status);
    return ny_node_alter_table(client->node, name, steps, step_count, status);
}

ny_code ny_client_drop_table(ny_client *client, const char *name, ny_status *status) {
    if (client->remote) return ny_remote_drop_table(client->remote, name, status);
    return ny_node_drop_table(client->node, name, status);
}

ny_code ny_client_locate(ny_client *client, const ny_table *table, ny_tablet_location *out, ny_status *status) {
    if (client->remote) return ny_remote_locate(client->remote, table, out, status);
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) out[i] = (ny_tablet_location){.replica_count = 1};
    return NY_OK;
}

ny_code ny_client_put_note(ny_client *client, const char *key, const char *value, ny_status *status) {
    if (client->remote) return ny_remote_put_note(client->remote, key, value, status);
    return ny_node_put_note(client->node, key, value, status);
}

ny_code ny_client_list_notes(ny_client *client, const char *prefix, ny_names *keys, ny_names *values,
                             ny_status *status) {
    if (client->remote) return ny_remote_list_notes(client->remote, prefix, keys, values, status);
    ny_node_list_notes(client->node, prefix, keys, values);
    return NY_OK;
}

ny_timestamp ny_client_snapshot(ny_client *client) {
    if (client->staged) return client->snapshot;
    if (client->remote) return ny_remote_snapshot(client->remote);
    return ny_node_snapshot(client->node);
}

ny_code ny_client_table_stats(ny_client *client, const ny_table *table, ny_table_stats *out, ny_status *status) {
    if (client->remote) return ny_remote_table_stats(client->remote, table, out, status);
    return ny_node_table_stats(client->node, table, out, status);
}

ny_code ny_client_column_stats(ny_client *client, const ny_table *table, uint32_t column_id, ny_column_stats *out,
                               ny_status *status) {
    *out = (ny_column_stats){0};
    if (ny_staged_touches(client->staged, table)) return NY_OK; /* The bounds leave out what is staged. */
    if (client->remote) return ny_remote_column_stats(client->remote, table, column_id, out, status);
    return ny_node_table_column_stats(client->node, table, column_id, out, status);
}

ny_code ny_client_flush(ny_client *client, const ny_table *table, ny_status *status) {
    if (client->remote) return ny_remote_maintain(client->remote, table, false, status);
    return ny_node_maintain_table(client->node, table, false, status);
}

ny_code ny_client_compact(ny_client *client, const ny_table *table, ny_status *status) {
    if (client->remote) return ny_remote_maintain(client->remote, table, true, status);
    return ny_node_maintain_table(client->node, table, true, status);
}
