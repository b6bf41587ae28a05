#include "cluster/rig.h"

#include <stdio.h>

enum { MEMORY_BYTES = 64 << 20, ELECTION_MS = 600 };

rig *rig_create(uint64_t seed) {
    rig *self = NY_NEW(rig);
    self->network = ny_sim_network_create(seed);
    self->tuning = ny_cluster_default_tuning();
    self->tuning.failed_ms = 10000;
    self->tuning.creation_ms = 5000;
    return self;
}

void rig_free(rig *self) {
    for (int i = 0; i < self->count; i++) rig_stop(self, i);
    ny_sim_network_free(self->network);
    free(self);
}

int rig_add(rig *self, ny_role role, const char *seeds) {
    assert_true(self->count < RIG_SERVERS_MAX);
    rig_server *server = &self->servers[self->count];
    *server = (rig_server){.role = role, .path = "/first", .seeds = seeds, .auto_joins = true};
    (void)snprintf(server->host, sizeof server->host, "h%d", self->count);
    server->os = ny_sim_add_machine(self->network, server->host);
    return self->count++;
}

static ny_address address_of(const rig_server *server, uint16_t port) {
    ny_address address = {.port = port};
    memcpy(address.host, server->host, sizeof server->host);
    return address;
}

ny_address rig_master_address(const rig *self, int which) {
    return address_of(&self->servers[which], RIG_MASTER_PORT);
}

ny_code rig_try_start(rig *self, int which, ny_status *status) {
    rig_server *server = &self->servers[which];
    rig_stop(self, which);
    ny_sim_set_host(server->os, server->host);
    ny_member_options member = {
        .role = server->role,
        .joins = server->seeds && server->role == NY_ROLE_BOTH,
        .memory_limit_bytes = MEMORY_BYTES,
        .transport = ny_sim_transport(server->os),
        .address = address_of(server, server->role == NY_ROLE_MASTER ? RIG_MASTER_PORT : RIG_PORT),
        .election_ms = ELECTION_MS,
    };
    ny_code code = ny_node_open_member(server->os, server->path, &member, &server->node, status);
    if (code != NY_OK) return code;
    server->id = ny_node_server_id(server->node);
    ny_address seeds[RIG_SERVERS_MAX];
    ny_cluster_options options = {
        .os = server->os,
        .node = server->node,
        .directory = server->path,
        .self = {.instance_seqno = ++self->start_count,
                 .address = address_of(server, RIG_PORT),
                 .master_address = address_of(server, RIG_MASTER_PORT)},
        .seeds = seeds,
        .seed_count = server->seeds ? strlen(server->seeds) : 0,
        .auto_joins = server->auto_joins,
        .tuning = self->tuning,
        .locate = self->locate,
    };
    for (size_t i = 0; i < options.seed_count; i++) seeds[i] = (ny_address){{'h', server->seeds[i]}, RIG_MASTER_PORT};
    code = ny_cluster_start(&options, &server->cluster, status);
    if (code != NY_OK) rig_stop(self, which);
    return code;
}

void rig_start(rig *self, int which) {
    ny_status status;
    assert_ok(rig_try_start(self, which, &status));
}

void rig_stop(rig *self, int which) {
    rig_server *server = &self->servers[which];
    if (server->cluster) ny_cluster_stop(server->cluster);
    ny_cluster_free(server->cluster);
    ny_node_close(server->node);
    server->cluster = NULL;
    server->node = NULL;
}

void rig_crash(rig *self, int which, ny_sim_loss loss) {
    ny_sim_kill(self->servers[which].os);
    rig_stop(self, which);
    ny_sim_restart(self->servers[which].os, loss);
}

void rig_run(rig *self, uint64_t duration_ms) {
    ny_sim_run(self->servers[0].os, duration_ms);
}

void rig_join(rig *self, ny_role role, const char *seeds) {
    ny_status status;
    int which = rig_add(self, role, seeds);
    rig_start(self, which);
    assert_ok(ny_cluster_await_joined(self->servers[which].cluster, 20000, &status));
}

static const char *const firsts[] = {"", "0", "01", "012"};

rig *rig_of_nodes(uint64_t seed, int count) {
    rig *self = rig_create(seed);
    for (int i = 0; i < count; i++) {
        rig_join(self, NY_ROLE_BOTH, i ? "0" : NULL);
        RIG_AWAIT(self, strcmp(rig_masters(self), firsts[NY_MIN(i + 1, 3)]) == 0);
    }
    return self;
}

rig *rig_of_roles(uint64_t seed, int master_count, int tablet_server_count) {
    rig *self = rig_create(seed);
    for (int i = 0; i < master_count; i++) rig_start(self, rig_add(self, NY_ROLE_MASTER, firsts[master_count]));
    for (int i = 0; i < tablet_server_count; i++) rig_join(self, NY_ROLE_TABLET_SERVER, firsts[master_count]);
    RIG_AWAIT(self, strcmp(rig_masters(self), firsts[master_count]) == 0);
    return self;
}

int rig_find_leader(rig *self) {
    ny_status status;
    for (int i = 0; i < self->count; i++) {
        const rig_server *server = &self->servers[i];
        ny_master *master = server->cluster ? ny_cluster_master(server->cluster) : NULL;
        if (master && ny_master_check_leader(master, &status) == NY_OK) return i;
    }
    return -1;
}

ny_master *rig_master(rig *self) {
    RIG_AWAIT(self, rig_find_leader(self) >= 0);
    return ny_cluster_master(self->servers[rig_find_leader(self)].cluster);
}

const char *rig_masters(rig *self) {
    static char text[NY_MEMBERS_MAX + 1];
    ny_master_list list = {0};
    int leader = rig_find_leader(self);
    if (leader >= 0) ny_cluster_list_masters(self->servers[leader].cluster, &list);
    memset(text, '?', list.count);
    text[list.count] = 0;
    char *next = text;
    for (int i = 0; i < self->count; i++)
        for (uint32_t j = 0; j < list.count; j++)
            if (ny_id_equal(&list.items[j].id, &self->servers[i].id))
                *next++ = (char)(list.items[j].role == NY_LEARNER ? '+' : '0' + i);
    return text;
}

bool rig_find_server(rig *self, const ny_id *id, ny_server_state *out) {
    ny_server_states servers = {0};
    ny_master_list_servers(rig_master(self), &servers);
    const ny_server_state *found = bsearch(id, servers.items, servers.count, sizeof *found, ny_id_order);
    *out = found ? *found : (ny_server_state){0};
    free(servers.items);
    return found != NULL;
}

ny_range_spec rig_range(int tens) {
    static const ny_value bounds[] = {{.integer = 0}, {.integer = 10}, {.integer = 20}};
    return (ny_range_spec){.lower = {NY_INCLUSIVE, &bounds[tens]}, .upper = {NY_EXCLUSIVE, &bounds[tens + 1]}};
}

const ny_alter_step rig_add_column = {.kind = NY_ADD_COLUMN,
                                      .column = {.name = "n", .type = {.kind = NY_INT8}, .nullable = true}};

static bool is_worth_retrying(rig *self, ny_code code, int *tries) {
    if (code != NY_SERVICE_UNAVAILABLE || ++*tries > 100) return false;
    rig_run(self, 50);
    return rig_find_leader(self) >= 0;
}

ny_code rig_try_create(rig *self, const char *name, uint32_t bucket_count, uint32_t replica_count, ny_status *status) {
    static const char *const key[] = {"id"};
    ny_range_spec range = rig_range(0);
    ny_table_spec spec = {.name = name,
                          .columns = &(ny_column){.name = "id", .type = {.kind = NY_INT64}},
                          .column_count = 1,
                          .key_count = 1,
                          .hashes = &(ny_hash_spec){key, 1, bucket_count, 0},
                          .hash_count = bucket_count > 1,
                          .range_columns = key,
                          .range_column_count = 1,
                          .ranges = &range,
                          .range_count = 1,
                          .replica_count = replica_count};
    const ny_table *table = NULL;
    ny_code code = NY_OK;
    int tries = 0;
    do code = ny_master_create_table(rig_master(self), &spec, &table, status);
    while (is_worth_retrying(self, code, &tries));
    ny_table_release(table);
    return code;
}

const ny_table *rig_table(rig *self, const char *name) {
    ny_status status;
    const ny_table *table = NULL;
    if (ny_master_find_table(rig_master(self), NULL, name, &table, &status) == NY_OK) ny_table_release(table);
    return table;
}

ny_code rig_try_alter(rig *self, const char *name, ny_alter_step step, ny_status *status) {
    const ny_table *before = ny_table_retain(rig_table(self, name)), *after = NULL;
    ny_code code = NY_OK;
    int tries = 0;
    do code = ny_master_alter_table(rig_master(self), before, &step, 1, &after, status);
    while (is_worth_retrying(self, code, &tries));
    ny_table_release(before);
    ny_table_release(after);
    return code;
}

ny_code rig_try_drop(rig *self, const char *name, uint32_t reserve_sec, ny_status *status) {
    const ny_table *table = ny_table_retain(rig_table(self, name));
    ny_code code = ny_master_drop_table(rig_master(self), table, reserve_sec, status);
    ny_table_release(table);
    return code;
}

bool rig_is_settled(rig *self, const char *name) {
    const ny_table *table = rig_table(self, name);
    return table && ny_master_is_settled(rig_master(self), table);
}

static bool try_insert(ny_node *node, const ny_id *tablet_id, int64_t key) {
    ny_status status;
    const ny_table *table = NULL;
    uint32_t tablet = 0;
    if (!node || ny_node_find_tablet(node, ny_slice_of(tablet_id->text), &table, &tablet, &status) != NY_OK)
        return false;
    uint8_t op = NY_OP_UPSERT;
    ny_batch_column column = {.values = {.physical = NY_I64}};
    ny_vector_append_value(&column.values, (ny_value){.integer = key});
    ny_batch batch = {
        .schema_version = table->schema->version, .row_count = 1, .ops = &op, .column_count = 1, .columns = &column};
    ny_node_write write = {0};
    ny_batch_encode(&batch, NULL, 1, &write.proposal.body);
    ny_code code = ny_node_write_start(node, table, tablet, &write, &status);
    if (code == NY_OK) code = ny_node_write_wait(&write, &status);
    else ny_buffer_free(&write.proposal.body);
    ny_vector_free(&column.values);
    ny_table_release(table);
    return code == NY_OK;
}

void rig_insert(rig *self, ny_id tablet_id, int64_t key) {
    int tries = 0;
    RIG_AWAIT(self, try_insert(self->servers[tries++ % self->count].node, &tablet_id, key));
}

void rig_create_filled(rig *self, const char *name, uint32_t bucket_count, uint32_t replica_count) {
    ny_status status;
    assert_ok(rig_try_create(self, name, bucket_count, replica_count, &status));
    RIG_AWAIT(self, rig_is_settled(self, name));
    for (uint32_t i = 0; i < bucket_count; i++) rig_insert(self, rig_table(self, name)->tablet_ids[i], 1);
    RIG_AWAIT(self, rig_row_count(self, name) == bucket_count);
}

int64_t rig_row_count(rig *self, const char *name) {
    uint64_t rows = 0, bytes = 0;
    const ny_table *table = rig_table(self, name);
    return table && ny_master_table_size(rig_master(self), table, &rows, &bytes) ? (int64_t)rows : -1;
}

size_t rig_held_by(rig *self, int which) {
    ny_ids ids = {0};
    if (self->servers[which].node) ny_node_list_replicas(self->servers[which].node, &ids);
    size_t count = ids.count - (ids.count > 0 && strcmp(ids.items[0].text, NY_CATALOG_TABLET_ID) == 0);
    free(ids.items);
    return count;
}

size_t rig_held(rig *self) {
    size_t count = 0;
    for (int i = 0; i < self->count; i++) count += rig_held_by(self, i);
    return count;
}

bool rig_has_voters(rig *self, const char *name, uint32_t count) {
    const ny_table *table = rig_table(self, name);
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        ny_status status;
        ny_replica_locations location;
        if (ny_master_locate(rig_master(self), table, i, &location, &status) != NY_OK) return false;
        uint32_t by_role[NY_OUTSIDER + 1] = {0};
        for (uint32_t j = 0; j < location.count; j++) by_role[location.replicas[j].role]++;
        if (location.count != count || by_role[NY_LEADER] != 1 || by_role[NY_FOLLOWER] != count - 1) return false;
    }
    return true;
}
