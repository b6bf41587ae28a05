#include "rig.h"

#include <stdio.h>

#define MUST(call) NY_ASSERT((call) == NY_OK)

static const ny_schema *make_schema(void) {
    static const ny_column columns[] = {{.id = 0, .name = "id", .type = {.kind = NY_INT64}},
                                        {.id = 1, .name = "text", .type = {.kind = NY_STRING}}};
    ny_status status;
    const ny_schema *schema = NULL;
    MUST(ny_schema_create(&(ny_schema){0, 1, NY_COUNT(columns), columns}, &schema, &status));
    return schema;
}

static bool may_apply(void *server, ny_replica *replica, size_t bytes) {
    (void)replica, (void)bytes;
    return !((rig_server *)server)->blocks_apply;
}

static void fail_copy(void *server, ny_replica *replica, const ny_member *to) {
    ((rig_server *)server)->copies_asked++;
    ny_replica_end_copy(replica, to->raft_id, 0);
}

static void start(rig *group, rig_server *server) {
    ny_status status;
    ny_os *os = server->os;
    ny_replica_env *env = &server->env;
    server->budget = (ny_budget){.name = "rows", .limit_bytes = 64 * NY_MIB};
    *env = (ny_replica_env){.server_id = group->server_ids[server - group->servers],
                            .hooks = {.may_apply = may_apply, .send_copy = fail_copy, .context = server},
                            .tablet = {os, ny_cache_create(NY_MIB), &server->budget, NY_MIB, false},
                            .workers = ny_pool_create(os, "apply", 2),
                            .job_threads = ny_pool_create(os, "job", 1),
                            .logs = &server->log,
                            .log_count = 1,
                            .flush_bytes = RIG_FLUSH_BYTES,
                            .clock.os = os};
    MUST(ny_dir_create(os, "/log", &status));
    MUST(ny_dir_sync(os, "/", &status));
    MUST(ny_wal_open(&(ny_wal_options){.os = os, .path = "/log", .may_be_new = true}, &server->log.wal, &status));
    server->loop = ny_queue_create_loop(os, "timers");
    ny_peers_options options = {.os = os,
                                .transport = ny_sim_transport(os),
                                .directory = "/",
                                .server_id = env->server_id,
                                .cluster_id = group->server_ids[0],
                                .address = server->address,
                                .clock = &env->clock,
                                .timer_loop = server->loop,
                                .file_threads = env->job_threads,
                                .silence_ms = RIG_ELECTION_MS};
    MUST(ny_peers_create(&options, &server->peers, &status));
    (void)ny_groups_create(env, &(ny_groups_options){server->peers, server->loop, RIG_ELECTION_MS});
    for (size_t i = 0; i < RIG_SERVERS; i++)
        ny_peer_suggest_address(ny_peers_get(server->peers, &group->server_ids[i]), &group->servers[i].address);
}

static void serve(const rig_server *server) {
    ny_groups_start(server->env.groups);
    ny_peers_start(server->peers);
}

static void stop(rig_server *server) {
    if (!server->peers) return;
    ny_peers_stop(server->peers);
    ny_replica_close(server->replica);
    ny_wal_close(server->log.wal);
    ny_queue_free(server->loop);
    ny_pool_free(server->env.job_threads);
    ny_pool_free(server->env.workers);
    ny_groups_free(server->env.groups);
    ny_peers_free(server->peers);
    ny_cache_free(server->env.tablet.cache);
    ny_replica_times_free(&server->env.times);
    server->replica = NULL;
    server->peers = NULL;
}

rig *rig_create(uint64_t seed, uint32_t founder_count) {
    rig *group = NY_NEW(rig);
    group->network = ny_sim_network_create(seed);
    group->tablet_id = ny_id_from_bytes((uint8_t[NY_ID_BYTES]){(uint8_t)seed, 1});
    for (size_t i = 0; i < RIG_SERVERS; i++) {
        rig_server *server = &group->servers[i];
        group->server_ids[i] = ny_id_from_bytes((uint8_t[NY_ID_BYTES]){(uint8_t)(i + 1)});
        (void)snprintf(server->address.host, sizeof server->address.host, "server%zu", i);
        server->address.port = 1;
        server->os = ny_sim_add_machine(group->network, server->address.host);
    }
    ny_status status;
    const ny_schema *schema = make_schema();
    ny_membership founders = ny_membership_of_founders(&group->tablet_id, group->server_ids, founder_count);
    for (size_t i = 0; i < RIG_SERVERS; i++) {
        rig_server *server = &group->servers[i];
        start(group, server);
        serve(server);
        if (i < founder_count)
            MUST(ny_replica_create(&server->env, &server->log, "", group->tablet_id.text, schema, &founders,
                                   &server->replica, &status));
    }
    ny_schema_release(schema);
    rig_run(group, 500);
    return group;
}

void rig_free(rig *group) {
    for (size_t i = 0; i < RIG_SERVERS; i++) stop(&group->servers[i]);
    ny_sim_network_free(group->network);
    free(group);
}

void rig_run(rig *group, uint64_t duration_ms) {
    ny_sim_run(group->servers[0].os, duration_ms);
}

void rig_crash(rig_server *server) {
    ny_sim_kill(server->os);
    stop(server);
}

void rig_restart(rig *group, rig_server *server) {
    ny_sim_restart(server->os, NY_SIM_LOSE_ALL);
    start(group, server);
    server->replica = ny_replica_open(&server->env, "", group->tablet_id.text);
    serve(server);
}

void rig_isolate(rig *group, const rig_server *server, bool is_isolated) {
    for (size_t i = 0; i < RIG_SERVERS; i++) {
        if (&group->servers[i] == server) continue;
        ny_sim_block_link(server->os, group->servers[i].os, is_isolated);
        ny_sim_block_link(group->servers[i].os, server->os, is_isolated);
    }
}

rig_server *rig_leader(rig *group) {
    rig_server *leader = NULL;
    uint64_t highest = 0;
    for (size_t i = 0; i < RIG_SERVERS; i++) {
        uint64_t term = group->servers[i].replica ? ny_replica_leading_term(group->servers[i].replica) : 0;
        if (term > highest) leader = &group->servers[i];
        highest = NY_MAX(highest, term);
    }
    return leader;
}

ny_replica_state rig_state(const rig_server *server) {
    ny_replica_state state;
    ny_replica_get_state(server->replica, &state);
    return state;
}

uint64_t rig_rows(const rig_server *server) {
    return ny_tablet_get_stats(ny_replica_tablet(server->replica)).live_rows;
}

void rig_put_row(int64_t key, size_t text_bytes, ny_buffer *body) {
    static const uint8_t insert = NY_OP_INSERT;
    ny_batch_column columns[] = {{0, NULL, {.physical = NY_I64}}, {1, NULL, {.physical = NY_BYTES}}};
    uint8_t *text = ny_alloc_zeroed(text_bytes);
    ny_vector_append_value(&columns[0].values, (ny_value){.integer = key});
    ny_vector_append_value(&columns[1].values, (ny_value){.bytes = {text, text_bytes}});
    ny_batch_encode(&(ny_batch){0, 1, &insert, NY_COUNT(columns), columns, {0}}, NULL, 1, body);
    for (size_t i = 0; i < NY_COUNT(columns); i++) ny_vector_free(&columns[i].values);
    free(text);
}

static void on_written(ny_proposal *proposal) {
    rig_write *write = proposal->context;
    write->code = proposal->failure ? proposal->failure->code : NY_OK;
    write->is_done = true;
    free(proposal->outcome.reply.errors.items);
}

void rig_start_write(const rig_server *server, int64_t key, size_t text_bytes, rig_write *write) {
    ny_status status;
    *write = (rig_write){.proposal = {.kind = NY_ENTRY_WRITE, .done = on_written, .context = write}};
    rig_put_row(key, text_bytes, &write->proposal.body);
    ny_code code = ny_replica_propose(server->replica, &write->proposal, &status);
    if (code == NY_OK) return;
    ny_buffer_free(&write->proposal.body);
    write->code = code;
    write->is_done = true;
}

ny_code rig_write_row(rig *group, const rig_server *server, int64_t key) {
    rig_write write;
    rig_start_write(server, key, 10, &write);
    for (unsigned ms = 0; !write.is_done; ms++) {
        NY_ASSERT(ms < 10 * RIG_ELECTION_MS);
        rig_run(group, 1);
    }
    return write.code;
}

static void on_flushed(void *is_done, bool worked, const ny_status *failure) {
    NY_ASSERT(worked && !failure);
    *(bool *)is_done = true;
}

void rig_flush(rig *group, const rig_server *server) {
    bool is_done = false;
    ny_replica_start_job(server->replica, NY_JOB_FLUSH, on_flushed, &is_done);
    while (!is_done) rig_run(group, 1);
}
