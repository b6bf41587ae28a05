/* The pages of what the leading master knows. Every server has them. */
#include "web/pages/page.h"

static json_t *servers_with(const json_t *facts, const char *key) {
    const json_t *servers = json_object_get(facts, "servers");
    json_t *chosen = json_array();
    for (size_t i = 0; i < json_array_size(servers); i++)
        if (*ny_json_get_text(json_array_get(servers, i), key)) json_array_append(chosen, json_array_get(servers, i));
    return chosen;
}

static void put_tablet_server(ny_html *html, const json_t *server) {
    ny_html_server(html, ny_json_get_text(server, "id"), "/tablets", NULL, NULL);
}

static void put_load(ny_html *html, const json_t *server) {
    uint64_t most = 0;
    for (size_t i = 0; i < json_array_size(html->servers); i++)
        most = NY_MAX(most, ny_json_get_count(json_array_get(html->servers, i), "replicas"));
    ny_html_meter(html, ny_json_get_count(server, "replicas"), most);
}

static void put_servers(ny_html *html, const json_t *facts) {
    static const ny_html_field columns[] = {
        {"Server", "name", .put = put_tablet_server},
        {"State", "state", .kind = NY_CELL_BADGE},
        {"Replicas", "replicas", .kind = NY_CELL_COUNT},
        {"", .put = put_load},
        {"Leaders", "leaders", .kind = NY_CELL_COUNT},
        {"Last heard", "silent_ms", .kind = NY_CELL_MS},
        {"RPC address", "tablet_server_address", .kind = NY_CELL_TEXT},
        {"Location", "location", .kind = NY_CELL_TEXT},
        {"Started", "started_ms", .kind = NY_CELL_TIME},
        {"Version", "version", .kind = NY_CELL_TEXT},
        {"UUID", "id", .kind = NY_CELL_ID},
        {0},
    };
    json_t *rows = servers_with(facts, "tablet_server_address");
    ny_html_list(html, rows, columns, "-state,name", "No tablet server has joined yet.");
    json_decref(rows);
}

const ny_page ny_servers_page = {
    .path = "/tablet-servers",
    .title = "Tablet servers",
    .menu = NY_MENU_CLUSTER,
    .icon = "M4 4h16v6H4zM4 14h16v6H4zM8 7h.1M8 17h.1",
    .topic = "servers",
    .put_live = put_servers,
    .traits = NY_PAGE_LIST,
};

static void put_master(ny_html *html, const json_t *server) {
    ny_html_server(html, ny_json_get_text(server, "id"), "/tablet", NY_CATALOG_TABLET_ID, NULL);
}

static void put_masters(ny_html *html, const json_t *facts) {
    static const ny_html_field about[] = {
        {"Cluster", "cluster_id", .kind = NY_CELL_CODE},
        {"Tables", "table_count", .kind = NY_CELL_COUNT},
        {"Tablets", "tablet_count", .kind = NY_CELL_COUNT},
        {0},
    };
    static const ny_html_field columns[] = {
        {"Master", "name", .put = put_master},
        {"State", "state", .kind = NY_CELL_BADGE},
        {"Role", "catalog_role", .kind = NY_CELL_BADGE},
        {"Last heard", "silent_ms", .kind = NY_CELL_MS},
        {"Started", "started_ms", .kind = NY_CELL_TIME},
        {"Version", "version", .kind = NY_CELL_TEXT},
        {"UUID", "id", .kind = NY_CELL_ID},
        {0},
    };
    json_t *rows = servers_with(facts, "catalog_role");
    ny_html_table(html, rows, columns, "No server holds the catalog yet.");
    json_decref(rows);
    ny_html_put(html, "<h2>Catalog</h2>");
    ny_html_details(html, facts, about);
}

const ny_page ny_masters_page = {
    .path = "/masters",
    .title = "Masters",
    .menu = NY_MENU_CLUSTER,
    .icon = "M4 18L3 7l5 4 4-7 4 7 5-4-1 11zM5 21h14",
    .topic = "cluster",
    .put_live = put_masters,
};

/* How many tablets are in the table's worst condition, and whether it has been dropped. */
static void put_condition(ny_html *html, const json_t *table) {
    static const char *const keys[] = {"unavailable_tablets", "under_replicated_tablets", "moving_tablets",
                                       "starting_tablets"};
    ny_html_badge(html, ny_json_get_text(table, "condition"));
    size_t worst = 0;
    while (worst < NY_COUNT(keys) && ny_json_get_count(table, keys[worst]) == 0) worst++;
    if (worst < NY_COUNT(keys)) {
        ny_html_put(html, " <small>");
        ny_html_cell(html, table, &(ny_html_field){.key = keys[worst], .kind = NY_CELL_COUNT});
        ny_html_put(html, "</small>");
    }
    if (ny_json_get_count(table, "purge_ms") == 0) return;
    ny_html_put(html, " ");
    ny_html_badge(html, "soft-deleted");
}

static void put_tables(ny_html *html, const json_t *facts) {
    static const ny_html_field columns[] = {
        {"Table", "name", .kind = NY_CELL_TEXT, .link = "/table", .link_key = "id"},
        {"Condition", "condition", .kind = NY_CELL_BADGE, .put = put_condition},
        {"Tablets", "tablet_count", .kind = NY_CELL_COUNT},
        {"Replication", "replication_factor", .kind = NY_CELL_COUNT},
        {"Rows", "rows", .kind = NY_CELL_COUNT},
        {"Size", "size_bytes", .kind = NY_CELL_BYTES},
        {"Created", "created_ms", .kind = NY_CELL_TIME},
        {"Id", "id", .kind = NY_CELL_ID},
        {0},
    };
    ny_html_list(html, json_object_get(facts, "tables"), columns, "-condition,name",
                 "There are no tables yet. nyala import makes one from a file.");
}

const ny_page ny_tables_page = {
    .path = "/tables",
    .title = "Tables",
    .menu = NY_MENU_CLUSTER,
    .icon = "M4 5h16v14H4zM4 10h16M10 10v9",
    .topic = "tables",
    .put_live = put_tables,
    .traits = NY_PAGE_LIST,
};

static void put_replicas(ny_html *html, const json_t *tablet) {
    json_t *roles = json_object_get(tablet, "replicas");
    for (size_t i = 0; i < json_array_size(html->servers); i++) {
        const char *id = ny_json_get_text(json_array_get(html->servers, i), "id"), *role = ny_json_get_text(roles, id);
        if (!*role) continue;
        char *class_name = ny_format("chip %s", role);
        ny_html_server(html, id, "/tablet", ny_json_get_text(tablet, "id"), class_name);
        free(class_name);
    }
}

static void put_definition(ny_html *html, const json_t *table) {
    static const ny_html_field about[] = {
        {"Id", "id", .kind = NY_CELL_CODE},
        {"Partitioning", "partitioning", .kind = NY_CELL_CODE},
        {"Owner", "owner", .kind = NY_CELL_TEXT},
        {"Comment", "comment", .kind = NY_CELL_TEXT},
        {"Created", "created_ms", .kind = NY_CELL_TIME},
        {"Schema version", "schema_version", .kind = NY_CELL_COUNT},
        {0},
    };
    static const ny_html_field columns[] = {
        {"Name", "name", .kind = NY_CELL_TEXT},
        {"Type", "type", .kind = NY_CELL_CODE},
        {"Key", "is_key", .kind = NY_CELL_FLAG},
        {"Nullable", "is_nullable", .kind = NY_CELL_FLAG},
        {"Immutable", "is_immutable", .kind = NY_CELL_FLAG},
        {"Default", "default", .kind = NY_CELL_CODE},
        {"Encoding", "encoding", .kind = NY_CELL_CODE},
        {"Comment", "comment", .kind = NY_CELL_TEXT},
        {0},
    };
    static const ny_html_field properties[] = {
        {"Name", "name", .kind = NY_CELL_CODE},
        {"Value", "value", .kind = NY_CELL_TEXT},
        {0},
    };
    ny_html_details(html, table, about);
    ny_html_put(html, "<h2>Columns</h2>");
    ny_html_table(html, json_object_get(table, "columns"), columns, "");
    if (json_array_size(json_object_get(table, "properties")) == 0) return;
    ny_html_put(html, "<h2>Properties</h2>");
    ny_html_table(html, json_object_get(table, "properties"), properties, "");
}

static void put_table(ny_html *html, const json_t *table) {
    static const ny_html_field figures[] = {
        {"Condition", .put = put_condition},
        {"Rows", "rows", .kind = NY_CELL_COUNT},
        {"Size", "size_bytes", .kind = NY_CELL_BYTES},
        {"Tablets", "tablet_count", .kind = NY_CELL_COUNT},
        {"Replication", "replication_factor", .kind = NY_CELL_COUNT},
        {0},
    };
    static const ny_html_field columns[] = {
        {"Tablet", "id", .kind = NY_CELL_ID},
        {"Partition", "partition", .kind = NY_CELL_TEXT},
        {"Condition", "condition", .kind = NY_CELL_BADGE},
        {"Replicas (the leader is marked)", .put = put_replicas},
        {0},
    };
    ny_html_tiles(html, table, figures);
    /* Whoever filters or pages through the tablets wants to see them without scrolling. */
    bool is_browsing = ny_http_parameter(html->request, "q") || ny_http_parameter(html->request, "sort") ||
                       ny_http_parameter(html->request, "page");
    if (!is_browsing) put_definition(html, table);
    ny_html_put(html, "<h2>Tablets</h2>");
    ny_html_list(html, json_object_get(table, "tablets"), columns, "-condition", "The table has no ranges.");
    if (!is_browsing) return;
    ny_html_put(html, "<h2>Definition</h2>");
    put_definition(html, table);
}

const ny_page ny_table_page = {
    .path = "/table",
    .title = "Table",
    .topic = "table",
    .put_live = put_table,
    .traits = NY_PAGE_LIST | NY_PAGE_SUBJECT,
    .title_key = "name",
};
