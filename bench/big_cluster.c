/* One real master, on a simulated machine, among many puppets. Prints a line of JSON for each thing that it goes
 * through. Simulated time shows how long its rules make it wait; CPU time shows what the work costs. */
#include <stdio.h>

#include "cluster/measure.h"
#include "puppets.h"
#include "serve.h"

enum { REPLICA_COUNT = 3, ELECTION_MS = 1500, POLL_MS = 250, PATIENCE_MS = 4 * 3600 * 1000, STEADY_MS = 60000 };
enum { WRITING_MS = 5000, BALANCING_MS = 120000, SERVERS_MAX = 999 };

typedef struct {
    ny_sim_network *network;
    ny_os *os;
    ny_node *node;
    ny_cluster *cluster;
    puppets *servers;
    uint32_t server_count, table_count, tablets_per_table;
    int64_t start_count;
    /* Since the last line of output. */
    ny_sim_totals totals;
    double cpu_seconds;
} world;

static ny_status status;
static double longest_step_seconds;

/* The linker puts this in the way of the master's step, during which it answers no client. */
void __real_ny_master_step(ny_master *master);  // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __wrap_ny_master_step(ny_master *master);  // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __wrap_ny_master_step(ny_master *master) { // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
    double start = bench_cpu_seconds();
    __real_ny_master_step(master);
    double seconds = bench_cpu_seconds() - start;
    longest_step_seconds = NY_MAX(longest_step_seconds, seconds);
}

static ny_master *master_of(const world *w) {
    return ny_cluster_master(w->cluster);
}

static double master_cpu_seconds(const world *w) {
    return bench_cpu_seconds() - puppets_cpu_seconds(w->servers);
}

static uint32_t fewest_replicas(const world *w) {
    ny_server_states servers = {0};
    ny_master_list_servers(master_of(w), &servers);
    uint32_t fewest = UINT32_MAX;
    for (size_t i = 0; i < servers.count; i++)
        if (servers.items[i].is_up && servers.items[i].info.role != NY_ROLE_MASTER)
            fewest = NY_MIN(fewest, servers.items[i].replica_count);
    free(servers.items);
    return fewest;
}

static void begin(world *w) {
    w->totals = ny_sim_network_totals(w->network);
    w->cpu_seconds = master_cpu_seconds(w);
    longest_step_seconds = 0;
}

static void end(world *w, const char *name) {
    ny_sim_totals now = ny_sim_network_totals(w->network);
    double cpu_seconds = master_cpu_seconds(w) - w->cpu_seconds;
    bench_reply(json_pack("{s:s, s:I, s:f, s:f, s:f, s:I, s:I}", "name", name, "fewest_replicas",
                          (json_int_t)fewest_replicas(w), "seconds",
                          (double)(now.now_micros - w->totals.now_micros) / 1e6, "cpu_seconds", cpu_seconds,
                          "longest_step_seconds", longest_step_seconds, "network_bytes",
                          (json_int_t)(now.packet_bytes - w->totals.packet_bytes), "catalog_bytes",
                          (json_int_t)ny_master_catalog_bytes(master_of(w))));
    begin(w);
}

/* The looking is not charged to the master. */
static void await(world *w, bool (*is_so)(world *), const char *what) {
    for (uint64_t waited_ms = 0;; waited_ms += POLL_MS) {
        double start = bench_cpu_seconds();
        bool is_done = is_so(w);
        w->cpu_seconds += bench_cpu_seconds() - start;
        if (is_done) return;
        if (waited_ms > PATIENCE_MS) bench_require(ny_fail(&status, NY_RUNTIME_ERROR, "never: %s", what), &status);
        ny_sim_run(w->os, POLL_MS);
    }
}

static void start_master(world *w) {
    ny_address address = {"master", 7051};
    ny_member_options member = {.role = NY_ROLE_MASTER,
                                .memory_limit_bytes = 4096 * NY_MIB,
                                .transport = ny_sim_transport(w->os),
                                .address = address,
                                .election_ms = ELECTION_MS};
    bench_require(ny_node_open_member(w->os, "/master", &member, &w->node, &status), &status);
    ny_cluster_options options = {.os = w->os,
                                  .node = w->node,
                                  .directory = "/master",
                                  .self = {.instance_seqno = ++w->start_count, .master_address = address},
                                  .tuning = ny_cluster_default_tuning()};
    bench_require(ny_cluster_start(&options, &w->cluster, &status), &status);
    while (ny_master_check_leader(master_of(w), &status) != NY_OK) ny_sim_run(w->os, 10);
    if (!w->servers)
        w->servers = puppets_create(w->network,
                                    &(puppet_master){ny_node_server_id(w->node), ny_node_cluster_id(w->node), address});
}

static void kill_master(world *w) {
    ny_sim_kill(w->os);
    ny_cluster_stop(w->cluster);
    ny_cluster_free(w->cluster);
    ny_node_close(w->node);
    ny_sim_restart(w->os, NY_SIM_LOSE_ALL);
}

static void create_tables(world *w, uint32_t first, uint32_t stop) {
    for (uint32_t i = first; i < stop; i++) {
        static const char *const key[] = {"id"};
        char name[32];
        (void)snprintf(name, sizeof name, "table%u", i);
        ny_table_spec spec = {.name = name,
                              .columns = &(ny_column){.name = "id", .type.kind = NY_INT64},
                              .column_count = 1,
                              .key_count = 1,
                              .hashes = &(ny_hash_spec){key, 1, w->tablets_per_table, 0},
                              .hash_count = w->tablets_per_table > 1,
                              .replica_count = REPLICA_COUNT};
        const ny_table *table = NULL;
        bench_require(ny_master_create_table(master_of(w), &spec, &table, &status), &status);
        ny_table_release(table);
    }
}

static bool are_heard(world *w) {
    return puppets_are_heard(w->servers);
}

static bool knows_every_tablet(world *w) {
    ny_tables tables = {0};
    bool is_so =
        are_heard(w) && ny_master_get_tables(master_of(w), &tables, &status) == NY_OK && tables.count == w->table_count;
    for (size_t i = 0; is_so && i < tables.count; i++) {
        uint64_t rows, bytes;
        is_so = ny_master_is_settled(master_of(w), tables.items[i]) &&
                ny_master_table_size(master_of(w), tables.items[i], &rows, &bytes);
    }
    ny_tables_free(&tables);
    return is_so;
}

static bool is_repaired(world *w) {
    return are_heard(w) && puppets_are_whole(w->servers, REPLICA_COUNT);
}

static void build_up(world *w) {
    start_master(w);
    for (uint32_t i = 0; i < w->server_count; i++) puppets_add(w->servers);
    await(w, are_heard, "the servers join");
    uint32_t tenth = w->table_count / 10;
    begin(w);
    create_tables(w, 0, tenth);
    end(w, "create_first");
    create_tables(w, tenth, w->table_count - tenth);
    end(w, "create_middle");
    create_tables(w, w->table_count - tenth, w->table_count);
    end(w, "create_last");
    await(w, knows_every_tablet, "all tablets run");
    end(w, "settle");
}

static void go_through_life(world *w) {
    ny_cluster_tuning tuning = ny_cluster_default_tuning();
    ny_sim_run(w->os, 3 * tuning.calm_ms);
    end(w, "calm");
    ny_sim_run(w->os, STEADY_MS);
    end(w, "idle");
    puppets_set_writing(w->servers, true);
    ny_sim_run(w->os, WRITING_MS);
    puppets_set_writing(w->servers, false);
    end(w, "writing");

    kill_master(w);
    begin(w);
    start_master(w);
    end(w, "restart");
    await(w, knows_every_tablet, "the servers report again");
    end(w, "reports");

    puppets_kill(w->servers, 0);
    ny_sim_run(w->os, tuning.failed_ms - tuning.report_ms); /* The master counts from its last report. */
    end(w, "down");
    await(w, is_repaired, "the lost replicas are replaced");
    end(w, "repair");
    puppets_add(w->servers);
    ny_sim_run(w->os, BALANCING_MS);
    end(w, "balance");
}

int main(int argc, char **argv) {
    world w = {0};
    if (argc == 4) {
        w.server_count = (uint32_t)strtoul(argv[1], NULL, 10);
        w.table_count = (uint32_t)strtoul(argv[2], NULL, 10);
        w.tablets_per_table = (uint32_t)strtoul(argv[3], NULL, 10);
    }
    if (w.server_count <= REPLICA_COUNT || w.server_count >= SERVERS_MAX || w.table_count < 10 ||
        !w.tablets_per_table) {
        (void)fputs("usage: bench_big_cluster SERVERS TABLES TABLETS_PER_TABLE (4 to 998, 10 or more, 1 or more)\n",
                    stderr);
        return EXIT_FAILURE;
    }
    w.network = ny_sim_network_create(1);
    w.os = ny_sim_add_machine(w.network, "master");
    build_up(&w);
    go_through_life(&w);
    return EXIT_SUCCESS;
}
