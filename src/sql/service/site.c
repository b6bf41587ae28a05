#include "sql/service/site.h"

#include "service/startup.h"

static bool is_whole_and_open(const ny_server *server) {
    return ny_node_is_alone(server->node) && server->roles[NY_TABLET_SERVER_ROLE].is_played && !server->ranger &&
           !server->flags->tserver_enforce_access_control;
}

static void put_address(ny_buffer *list, ny_address address) {
    if (address.host[0]) ny_put_format(list, "%s%s", list->size ? "," : "", ny_address_format(&address).text);
}


static void put_masters(const ny_server *server, ny_buffer *list) {
    const ny_server_identity *own = &server->roles[NY_MASTER_ROLE];
    if (own->is_played) put_address(list, ny_startup_local_address(own));
    ny_master_list masters = {0};
    if (!ny_node_is_alone(server->node)) ny_cluster_list_masters(server->cluster, &masters);
    for (uint32_t i = 0; i < masters.count; i++)
        if (!own->is_played || !ny_id_equal(&masters.items[i].id, &own->uuid))
            put_address(list, masters.items[i].address);
}

ny_code ny_sql_service_open(ny_server *server, ny_sql_service **out, ny_status *status) {
    ny_sql_site site = {.server = server,
                        .flags = server->flags,
                        .counts = &server->sql_counts,
                        .security = server->security,
                        .node = server->node,
                        .temp_directory = ny_node_temp_directory(server->node),
                        .memory_bytes = server->sql_bytes,
                        .is_whole_and_open = is_whole_and_open,
                        .put_masters = put_masters};
    return ny_sql_service_open_at(&site, out, status);
}
