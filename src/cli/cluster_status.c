/* `nyala cluster status`. */
#include <inttypes.h>
#include <jansson.h>

#include "cli/cluster.h"
#include "cli/printable.h"
#include "os/file.h"

enum { COLUMNS_MAX = 8, SHORT_ID_CHARS = 8 };

static const char *const catalog_parts[] = {"", "learner", "follower", "leader"};
static const char *const service_states[] = {"in service", "in maintenance", "decommissioning"};

/* The cells go row by row, and are freed. */
static void print_columns(ny_names *cells, size_t column_count) {
    size_t widths[COLUMNS_MAX] = {0};
    ny_buffer line = {0};
    for (size_t i = 0; i < cells->count; i++, line.size = 0) {
        size_t width = ny_put_printable(&line, ny_slice_of(cells->items[i]));
        widths[i % column_count] = NY_MAX(widths[i % column_count], width);
    }
    for (size_t i = 0; i < cells->count; i++) {
        size_t width = ny_put_printable(&line, ny_slice_of(cells->items[i]));
        ny_put_format(&line, "%*s", (int)(widths[i % column_count] - width + 2), "");
        if ((i + 1) % column_count != 0) continue;
        while (line.size > 0 && line.data[line.size - 1] == ' ') line.size--;
        printf("%s\n", ny_buffer_text(&line));
        line.size = 0;
    }
    printf("\n");
    ny_buffer_free(&line);
    ny_names_free(cells);
}

static void add_headings(ny_names *cells, const char *const *headings, size_t count) {
    for (size_t i = 0; i < count; i++) NY_PUSH(*cells, ny_strdup(headings[i]));
}

static char *describe_state(const ny_server_summary *server) {
    const char *comma = server->state == NY_IN_SERVICE ? "" : ", ",
               *state = *comma ? service_states[server->state] : "";
    if (server->is_live) return ny_format("up%s%s", comma, state);
    return ny_format("DOWN for %" PRIu64 " s%s%s", server->silent_ms / 1000, comma, state);
}

static void print_servers(const ny_cluster_summary *summary) {
    static const char *const headings[] = {"SERVER", "ADDRESS", "STATE", "CATALOG", "REPLICAS", "LEADERS", "LOCATION"};
    ny_names cells = {0};
    add_headings(&cells, headings, NY_COUNT(headings));
    for (size_t i = 0; i < summary->servers.count; i++) {
        const ny_server_summary *server = &summary->servers.items[i];
        NY_PUSH(cells, ny_format("%.*s", SHORT_ID_CHARS, server->id.text));
        NY_PUSH(cells, ny_strdup(ny_cli_server_address(server).text));
        NY_PUSH(cells, describe_state(server));
        NY_PUSH(cells, ny_strdup(catalog_parts[server->catalog]));
        NY_PUSH(cells, ny_format("%" PRIu64, server->replica_count));
        NY_PUSH(cells, ny_format("%" PRIu64, server->leader_count));
        NY_PUSH(cells, ny_strdup(server->location));
    }
    print_columns(&cells, NY_COUNT(headings));
}

static void print_tables(const ny_cluster_summary *summary) {
    static const char *const headings[] = {"TABLE", "FACTOR", "TABLETS", "UNAVAILABLE", "UNDER-REPLICATED", "MOVING"};
    ny_names cells = {0};
    add_headings(&cells, headings, NY_COUNT(headings));
    for (size_t i = 0; i < summary->tables.count; i++) {
        const ny_table_summary *table = &summary->tables.items[i];
        const uint32_t counts[] = {table->replication_factor, table->tablet_count, table->unavailable_count,
                                   table->under_replicated_count, table->moving_count};
        NY_PUSH(cells, ny_format("%.*s", (int)table->name.size, (const char *)table->name.data));
        for (size_t j = 0; j < NY_COUNT(counts); j++) NY_PUSH(cells, ny_format("%" PRIu32, counts[j]));
    }
    print_columns(&cells, NY_COUNT(headings));
}

typedef struct {
    size_t down, unavailable, under_replicated;
} troubles;

static troubles count_troubles(const ny_cluster_summary *summary) {
    troubles found = {0};
    for (size_t i = 0; i < summary->servers.count; i++)
        found.down += !summary->servers.items[i].is_live && summary->servers.items[i].state == NY_IN_SERVICE;
    for (size_t i = 0; i < summary->tables.count; i++) {
        found.unavailable += summary->tables.items[i].unavailable_count;
        found.under_replicated += summary->tables.items[i].under_replicated_count;
    }
    return found;
}

static bool is_healthy(troubles found) {
    return found.down + found.unavailable + found.under_replicated == 0;
}

static void print_text(const ny_cluster_summary *summary, troubles found) {
    print_servers(summary);
    if (summary->tables.count > 0) print_tables(summary);
    if (is_healthy(found)) printf("Cluster %s is healthy\n", summary->cluster_id.text);
    else
        printf("Cluster %s needs attention. Servers down: %zu. Tablets unavailable: %zu, under-replicated: %zu\n",
               summary->cluster_id.text, found.down, found.unavailable, found.under_replicated);
}

/* Null if it is empty, or not UTF-8. */
static json_t *text_to_json(ny_slice text) {
    json_t *json = text.size > 0 ? json_stringn((const char *)text.data, text.size) : NULL;
    return json ? json : json_null();
}

static json_t *address_to_json(const ny_address *address) {
    return text_to_json(ny_slice_of(address->host[0] ? ny_address_format(address).text : ""));
}

static json_t *server_to_json(const ny_server_summary *server) {
    return json_pack(
        "{s:s,s:o,s:o,s:b,s:I,s:s,s:o,s:I,s:I,s:o,s:o}", "id", server->id.text, "master",
        address_to_json(&server->master), "tablet_server", address_to_json(&server->tablet_server), "live",
        server->is_live, "silent_ms", (json_int_t)server->silent_ms, "state", service_states[server->state], "catalog",
        text_to_json(ny_slice_of(catalog_parts[server->catalog])), "replicas", (json_int_t)server->replica_count,
        "leaders", (json_int_t)server->leader_count, "location", text_to_json(ny_slice_of(server->location)), "version",
        text_to_json(ny_slice_of(server->version)));
}

static json_t *table_to_json(const ny_table_summary *table) {
    return json_pack("{s:o,s:I,s:I,s:I,s:I,s:I}", "name", text_to_json(table->name), "replication_factor",
                     (json_int_t)table->replication_factor, "tablets", (json_int_t)table->tablet_count, "unavailable",
                     (json_int_t)table->unavailable_count, "under_replicated",
                     (json_int_t)table->under_replicated_count, "moving", (json_int_t)table->moving_count);
}

static void print_json(const ny_cluster_summary *summary, troubles found) {
    json_t *servers = json_array(), *tables = json_array();
    for (size_t i = 0; i < summary->servers.count; i++)
        json_array_append_new(servers, server_to_json(&summary->servers.items[i]));
    for (size_t i = 0; i < summary->tables.count; i++)
        json_array_append_new(tables, table_to_json(&summary->tables.items[i]));
    json_t *all = json_pack("{s:s,s:b,s:o,s:o}", "cluster_id", summary->cluster_id.text, "healthy", is_healthy(found),
                            "servers", servers, "tables", tables);
    (void)json_dumpf(all, stdout, JSON_INDENT(2));
    printf("\n");
    json_decref(all);
}

static int order_by_address(const void *left, const void *right) {
    int order = strverscmp(ny_cli_server_address(left).text, ny_cli_server_address(right).text);
    return order ? order : ny_id_order(left, right);
}

static ny_exit run(const ny_arguments *arguments) {
    static const char *const formats[] = {"table", "json"};
    size_t format = 0;
    ny_status status;
    if (ny_arguments_choose(arguments, "format", formats, NY_COUNT(formats), &format, &status) != NY_OK)
        return ny_cli_usage_failure(arguments->command, &status);
    ny_client *client = NULL;
    ny_cluster_summary summary;
    ny_exit result = ny_cli_open_cluster(arguments, &client, &summary);
    if (result != NY_EXIT_OK) return result;
    if (summary.servers.count > 0)
        qsort(summary.servers.items, summary.servers.count, sizeof *summary.servers.items, order_by_address);
    troubles found = count_troubles(&summary);
    (format == 0 ? print_text : print_json)(&summary, found);
    ny_cluster_summary_free(&summary);
    ny_client_close(client);
    return is_healthy(found) ? NY_EXIT_OK : NY_EXIT_FAILED;
}

static const ny_option options[] = {{.name = "format", .value = "FORMAT", .help = "table (the default) or json"}};

const ny_command ny_cluster_status_command = {
    .name = "cluster status",
    .operands = "TARGET",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Show the servers, and the health of each table",
    .description =
        "Shows the servers and the health of each table, as the leading master sees them. Exits with 1 if a\n"
        "server in service is down, or a tablet is unavailable or has too few replicas.\n",
    .examples = "nyala cluster status kudu://127.0.0.1:7051\n"
                "nyala cluster status demo/node1 --format json\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .run = run,
};
