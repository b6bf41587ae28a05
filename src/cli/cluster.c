/* `nyala cluster`, and its actions that take a server out. */
#include "cli/cluster.h"

#include <inttypes.h>
#include <time.h>

#include "cli/interrupt.h"
#include "cli/target.h"

enum { ID_PREFIX_CHARS_MIN = 4, POLL_MS = 250 };

ny_exit ny_cli_open_cluster(const ny_arguments *arguments, ny_client **client, ny_cluster_summary *summary) {
    ny_exit result = ny_cli_open_target(arguments, false, client);
    ny_status status;
    if (result != NY_EXIT_OK || ny_client_describe_cluster(*client, summary, &status) == NY_OK) return result;
    ny_cluster_summary_free(summary);
    ny_client_close(*client);
    return ny_cli_failure(&status);
}

ny_address_text ny_cli_server_address(const ny_server_summary *server) {
    return ny_address_format(server->master.host[0] ? &server->master : &server->tablet_server);
}

void ny_cli_pause(unsigned duration_ms) {
    (void)nanosleep(&(struct timespec){.tv_sec = duration_ms / 1000, .tv_nsec = duration_ms % 1000 * 1000000L}, NULL);
}

static bool is_named(const ny_server_summary *server, const char *name) {
    return (strlen(name) >= ID_PREFIX_CHARS_MIN && strncmp(server->id.text, name, strlen(name)) == 0) ||
           (server->master.host[0] && strcmp(ny_address_format(&server->master).text, name) == 0) ||
           (server->tablet_server.host[0] && strcmp(ny_address_format(&server->tablet_server).text, name) == 0);
}

/* A server that is gone and its successor may share an address. */
static ny_code find_server(const ny_cluster_summary *summary, const char *name, bool prefers_live,
                           const ny_server_summary **out, ny_status *status) {
    size_t counts[2] = {0};
    const ny_server_summary *found[2] = {0};
    for (size_t i = 0; i < summary->servers.count; i++) {
        const ny_server_summary *server = &summary->servers.items[i];
        if (!is_named(server, name)) continue;
        size_t rank = server->is_live != prefers_live && strchr(name, ':');
        counts[rank]++;
        found[rank] = server;
    }
    size_t rank = counts[0] == 0;
    *out = found[rank];
    if (!*out)
        return ny_fail(status, NY_NOT_FOUND, "the cluster has no server '%s'; 'nyala cluster status' lists them", name);
    if (counts[rank] == 1) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "'%s' names %zu servers; give the whole id", name, counts[rank]);
}

typedef ny_code server_action(const ny_arguments *arguments, ny_client *client, const ny_cluster_summary *summary,
                              const ny_server_summary *server, ny_status *status);

static ny_exit act_on_server(const ny_arguments *arguments, bool prefers_live, server_action *act) {
    ny_client *client = NULL;
    ny_cluster_summary summary;
    ny_exit result = ny_cli_open_cluster(arguments, &client, &summary);
    if (result != NY_EXIT_OK) return result;
    ny_status status;
    const ny_server_summary *server = NULL;
    ny_code code = find_server(&summary, arguments->operands.items[1], prefers_live, &server, &status);
    if (code == NY_OK) code = act(arguments, client, &summary, server, &status);
    ny_cluster_summary_free(&summary);
    ny_client_close(client);
    return code == NY_OK ? NY_EXIT_OK : ny_cli_failure(&status);
}

static ny_code check_room_elsewhere(const ny_cluster_summary *summary, const ny_server_summary *leaving,
                                    ny_status *status) {
    uint32_t tablet_servers = 0, masters = 0;
    for (size_t i = 0; i < summary->servers.count; i++) {
        const ny_server_summary *server = &summary->servers.items[i];
        if (server == leaving || server->state == NY_DECOMMISSIONING) continue;
        tablet_servers += server->tablet_server.host[0] != 0;
        masters += server->master.host[0] != 0;
    }
    if (masters == 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "no other server could hold the catalog; add one first");
    for (size_t i = 0; leaving->replica_count > 0 && i < summary->tables.count; i++) {
        const ny_table_summary *table = &summary->tables.items[i];
        if (table->replication_factor > tablet_servers)
            return ny_fail(
                status, NY_INVALID_ARGUMENT,
                "table %.*s has a replication factor of %" PRIu32 ", and the servers that would be left are %" PRIu32
                "; add a server or lower the factor first",
                (int)table->name.size, (const char *)table->name.data, table->replication_factor, tablet_servers);
    }
    return NY_OK;
}

/* The catalog counts as one. */
static ny_code count_replicas(ny_client *client, const ny_id *server_id, uint64_t *count, ny_status *status) {
    ny_cluster_summary summary;
    ny_code code = ny_client_describe_cluster(client, &summary, status);
    *count = 0;
    for (size_t i = 0; code == NY_OK && i < summary.servers.count; i++) {
        const ny_server_summary *server = &summary.servers.items[i];
        if (!ny_id_equal(&server->id, server_id)) continue;
        *count = server->replica_count + (server->catalog != NY_HOLDS_NO_CATALOG);
        if (server->state != NY_DECOMMISSIONING)
            code = ny_fail(status, NY_ABORTED, "the server has been put back in service");
    }
    ny_cluster_summary_free(&summary);
    return code;
}

static ny_code await_empty(ny_client *client, const ny_id *server_id, ny_status *status) {
    for (uint64_t count = 0, shown = 0; !atomic_load(ny_interrupt_flag()); ny_cli_pause(POLL_MS)) {
        ny_code code = count_replicas(client, server_id, &count, status);
        if (code != NY_OK || count == 0) return code;
        if (count != shown) (void)fprintf(stderr, "Replicas left to move: %" PRIu64 "\n", shown = count);
    }
    return ny_fail(status, NY_ABORTED, "no longer waiting; the replicas go on moving, unless you add --cancel");
}

static ny_code decommission(const ny_arguments *arguments, ny_client *client, const ny_cluster_summary *summary,
                            const ny_server_summary *server, ny_status *status) {
    bool cancels = ny_arguments_get(arguments, "cancel"), waits = !cancels && !ny_arguments_get(arguments, "no-wait");
    ny_code code = cancels ? NY_OK : check_room_elsewhere(summary, server, status);
    if (code == NY_OK) code = ny_client_decommission(client, &server->id, cancels, status);
    if (code == NY_OK && waits) code = await_empty(client, &server->id, status);
    if (code != NY_OK) return code;
    printf("Server %s %s\n", server->id.text,
           cancels ? "is back in service"
           : waits ? "is empty. Stop it, then run 'nyala cluster forget'"
                   : "is being emptied");
    return NY_OK;
}

static ny_code forget(const ny_arguments *arguments, ny_client *client, const ny_cluster_summary *summary,
                      const ny_server_summary *server, ny_status *status) {
    (void)summary;
    bool is_forced = ny_arguments_get(arguments, "force");
    if (server->is_live && !is_forced)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "server %s is running; decommission and stop it first, or add --force", server->id.text);
    ny_code code = ny_client_forget_server(client, &server->id, is_forced, status);
    if (code == NY_OK) printf("Forgot server %s\n", server->id.text);
    return code;
}

static ny_exit run_decommission(const ny_arguments *arguments) {
    return act_on_server(arguments, true, decommission);
}

static ny_exit run_forget(const ny_arguments *arguments) {
    return act_on_server(arguments, false, forget);
}

#define SERVER_HELP "SERVER is its id, the start of that, or HOST:PORT, as 'nyala cluster status' shows them.\n"

static const ny_option decommission_options[] = {
    {.name = "no-wait", .help = "Only start the moves"},
    {.name = "cancel", .help = "Put the server back in service"},
};

static const ny_command decommission_command = {
    .name = "cluster decommission",
    .operands = "TARGET SERVER",
    .operands_min = 2,
    .operands_max = 2,
    .summary = "Move every replica off a server",
    .description = "Moves every replica off a server, the catalog's too, and waits until it is empty. Each is copied\n"
                   "before it is removed, so tables stay as safe as they are.\n" SERVER_HELP,
    .examples = "nyala cluster decommission kudu://127.0.0.1:7051 127.0.0.1:7055\n",
    .options = decommission_options,
    .option_count = NY_COUNT(decommission_options),
    .run = run_decommission,
};

static const ny_option forget_options[] = {{.name = "force", .help = "Even if the server seems to be running"}};

static const ny_command forget_command = {
    .name = "cluster forget",
    .operands = "TARGET SERVER",
    .operands_min = 2,
    .operands_max = 2,
    .summary = "Give up a server that is gone for good",
    .description = "Gives up a server that is gone for good: its replicas are replaced now, and a new server may take\n"
                   "its address.\n" SERVER_HELP,
    .examples = "nyala cluster forget kudu://127.0.0.1:7051 3f9a\n",
    .options = forget_options,
    .option_count = NY_COUNT(forget_options),
    .run = run_forget,
};

static const ny_command *const actions[] = {&ny_cluster_up_command, &ny_cluster_status_command, &decommission_command,
                                            &forget_command};

const ny_command ny_cluster_command = {
    .name = "cluster",
    .operands = "ACTION",
    .summary = "Try a cluster on this machine, or look after one",
    .description = "A cluster is servers that have been joined with 'nyala serve DIR --join HOST:PORT'.\n",
    .examples = "nyala cluster up demo\n"
                "nyala cluster status kudu://127.0.0.1:7051\n",
    .actions = actions,
    .action_count = NY_COUNT(actions),
};
