#include "rig.h"

#include "base/random.h"

#include <stdio.h>

#include "catalog/definition.h"
#include "node/check.h"

const ny_id cluster_id = {"c1c1c1c1c1c1c1c1c1c1c1c1c1c1c1c1"};

rig *rig_create_stopped(uint64_t seed) {
    rig *self = NY_NEW(rig);
    self->network = ny_sim_network_create(seed);
    for (int i = 0; i < SERVER_COUNT; i++) {
        server *it = &self->servers[i];
        it->options = (ny_member_options){.role = NY_ROLE_TABLET_SERVER,
                                          .memory_limit_bytes = 16 << 20,
                                          .address.port = 7050,
                                          .election_ms = ELECTION_MS};
        (void)snprintf(it->options.address.host, sizeof it->options.address.host, "host%d", i);
        it->os = ny_sim_add_machine(self->network, it->options.address.host);
        it->options.transport = ny_sim_transport(it->os);
    }
    return self;
}

rig *rig_create(uint64_t seed) {
    ny_status status;
    rig *self = rig_create_stopped(seed);
    for (int i = 0; i < SERVER_COUNT; i++) {
        rig_start(self, i);
        assert_ok(ny_node_enter_cluster(self->servers[i].node, &cluster_id, &status));
    }
    return self;
}

void rig_free(rig *self) {
    for (int i = 0; i < SERVER_COUNT; i++) rig_stop(self, i);
    ny_sim_network_free(self->network);
    free(self);
}

void rig_run(rig *self, uint64_t ms) {
    ny_sim_run(self->servers[0].os, ms);
}

static void introduce(const server *to, const server *other) {
    if (to != other && to->node && ny_id_is_set(&other->id))
        ny_peer_suggest_address(ny_peers_get(ny_node_peers(to->node), &other->id), &other->options.address);
}

ny_code rig_try_start(rig *self, int which, ny_status *status) {
    server *it = &self->servers[which];
    ny_code code = ny_node_open_member(it->os, DIRECTORY, &it->options, &it->node, status);
    if (code != NY_OK) return code;
    it->id = ny_node_server_id(it->node);
    ny_node_start(it->node, NULL, NULL);
    for (int i = 0; i < SERVER_COUNT; i++) {
        introduce(it, &self->servers[i]);
        introduce(&self->servers[i], it);
    }
    return NY_OK;
}

void rig_start(rig *self, int which) {
    ny_status status;
    assert_ok(rig_try_start(self, which, &status));
}

void rig_stop(rig *self, int which) {
    ny_node_close(self->servers[which].node);
    self->servers[which].node = NULL;
}

void rig_restart_with_memory(rig *self, int which, size_t limit_bytes) {
    rig_stop(self, which);
    self->servers[which].options.memory_limit_bytes = limit_bytes;
    rig_start(self, which);
}

void rig_crash(rig *self, int which, ny_sim_loss loss) {
    ny_sim_cut_power(self->servers[which].os, 0);
    rig_stop(self, which);
    ny_sim_restart(self->servers[which].os, loss);
}

void rig_isolate(rig *self, int which, bool is_isolated) {
    for (int i = 0; i < SERVER_COUNT; i++) {
        if (i == which) continue;
        ny_sim_block_link(self->servers[i].os, self->servers[which].os, is_isolated);
        ny_sim_block_link(self->servers[which].os, self->servers[i].os, is_isolated);
    }
}

static void ignore_file(void *context, const char *path, const char *table, uint64_t bytes, const ny_status *problem) {
    (void)context, (void)path, (void)table, (void)bytes, (void)problem;
}

uint64_t rig_count_problems(rig *self, int which) {
    ny_status status;
    ny_check_summary summary;
    assert_ok(ny_node_check(self->servers[which].os, DIRECTORY, ignore_file, NULL, &summary, &status));
    return summary.problem_count;
}

static void next_id(void *count, uint8_t bytes[NY_ID_BYTES]) {
    uint64_t words[] = {++*(uint64_t *)count * UINT64_C(0x9e3779b97f4a7c15), 1};
    memcpy(bytes, words, sizeof words);
}

const ny_table *rig_define(rig *self, const char *name) {
    static const ny_column columns[] = {{.name = "id", .type = {.kind = NY_INT64}},
                                        {.name = "payload", .type = {.kind = NY_STRING}}};
    ny_status status;
    const ny_table *table = NULL;
    ny_table_spec spec = {.name = name, .columns = columns, .column_count = NY_COUNT(columns), .key_count = 1};
    assert_ok(ny_table_create(&spec, (ny_id_source){next_id, &self->id_count}, 1, &table, &status));
    return table;
}

const ny_table *rig_alter(const ny_table *table, ny_alter_step step) {
    ny_status status;
    const ny_table *altered = NULL, *revised = NULL;
    assert_ok(ny_table_alter(table, &step, 1, (ny_id_source){0}, &altered, &status));
    ny_table parts = *altered;
    parts.revision = table->revision + 1;
    assert_ok(ny_table_assemble(&parts, &revised, &status));
    ny_table_release(altered);
    return revised;
}

ny_membership rig_founders(const rig *self, const ny_table *table, uint32_t count) {
    ny_id ids[SERVER_COUNT];
    for (int i = 0; i < SERVER_COUNT; i++) ids[i] = self->servers[i].id;
    return ny_membership_of_founders(table->tablet_ids, ids, count);
}

const ny_table *rig_found(rig *self, const char *name, uint32_t count) {
    ny_status status;
    const ny_table *table = rig_define(self, name);
    ny_membership founders = rig_founders(self, table, count);
    for (uint32_t i = count; i-- > 0;) {
        assert_ok(ny_node_put_definition(self->servers[i].node, table, &status));
        assert_ok(ny_node_create_replica(self->servers[i].node, table->tablet_ids, table->schema, &founders, &status));
    }
    rig_hand_over(self, table, 0);
    return table;
}

void rig_put_everywhere(rig *self, const ny_table *table) {
    ny_status status;
    for (int i = 0; i < SERVER_COUNT; i++) assert_ok(ny_node_put_definition(self->servers[i].node, table, &status));
}

ny_replica_report rig_describe(rig *self, int which, const ny_table *table) {
    ny_replica_report report;
    assert_true(ny_node_describe_replica(self->servers[which].node, table->tablet_ids, &report));
    return report;
}

ny_tablet_stats rig_stats(rig *self, int which, const ny_table *table) {
    ny_status status;
    ny_tablet_stats stats;
    assert_ok(ny_node_tablet_stats(self->servers[which].node, table, 0, &stats, &status));
    return stats;
}

static int find_leader(rig *self, const ny_table *table) {
    int leader = -1;
    uint64_t term = 0;
    for (int i = 0; i < SERVER_COUNT; i++) {
        ny_replica_report report;
        if (!self->servers[i].node || !ny_node_describe_replica(self->servers[i].node, table->tablet_ids, &report))
            continue;
        if (report.state.role != NY_LEADER || !report.state.has_caught_up || report.state.term < term) continue;
        leader = i;
        term = report.state.term;
    }
    return leader;
}

int rig_leader(rig *self, const ny_table *table) {
    for (int i = 0; i < 2000 && find_leader(self, table) < 0; i++) rig_run(self, 10);
    int leader = find_leader(self, table);
    assert_in_range(leader, 0, SERVER_COUNT - 1);
    return NY_MAX(leader, 0);
}

static ny_slot *use_leader(rig *self, const ny_table *table) {
    ny_status status;
    ny_slot *slot = NULL;
    assert_ok(ny_node_use_replica(self->servers[rig_leader(self, table)].node, table->tablet_ids, &slot, &status));
    return slot;
}

void rig_hand_over(rig *self, const ny_table *table, int to) {
    for (int i = 0; i < 100 && rig_leader(self, table) != to; i++) {
        ny_status status;
        ny_slot *slot = use_leader(self, table);
        bool is_asked = ny_replica_hand_over(ny_slot_replica(slot), &self->servers[to].id, &status) == NY_OK;
        ny_slot_release(slot);
        rig_run(self, is_asked ? 20 : 100);
    }
    assert_int_equal(rig_leader(self, table), to);
}

ny_membership rig_change(rig *self, const ny_table *table, ny_member_step_kind kind, int which) {
    ny_status status;
    ny_slot *slot = use_leader(self, table);
    ny_member_step step = {.kind = kind, .server_id = self->servers[which].id, .will_vote = true};
    assert_ok(ny_replica_change_members(ny_slot_replica(slot), 0, &step, 1, NULL, &status));
    ny_slot_release(slot);
    rig_run(self, 3000);
    return rig_describe(self, rig_leader(self, table), table).state.membership;
}

static void prepare(ny_node_write *write, const ny_table *table, int64_t first, uint32_t count, size_t bytes,
                    bool is_noise) {
    ny_random random = ny_random_seeded((uint64_t)first);
    ny_status status;
    ny_batch_column columns[] = {{.values.physical = NY_I64}, {.id = PAYLOAD_ID, .values.physical = NY_BYTES}};
    uint8_t *ops = memset(ny_alloc(count), NY_OP_UPSERT, count), *payload = memset(ny_alloc(bytes + 1), 'x', bytes);
    for (uint32_t row = 0; row < count; row++) {
        for (size_t at = 0; is_noise && at + sizeof(uint64_t) <= bytes; at += sizeof(uint64_t))
            memcpy(payload + at, &(uint64_t){ny_random_next(&random)}, sizeof(uint64_t));
        ny_vector_append_value(&columns[0].values, (ny_value){.integer = first + row});
        ny_vector_append_value(&columns[1].values, (ny_value){.bytes = {payload, bytes}});
    }
    ny_batch batch = {.row_count = count, .ops = ops, .column_count = NY_COUNT(columns), .columns = columns};
    assert_ok(ny_node_write_prepare(table, 0, batch, write, &status));
    for (size_t i = 0; i < NY_COUNT(columns); i++) ny_vector_free(&columns[i].values);
    free(ops);
    free(payload);
}

void rig_prepare(ny_node_write *write, const ny_table *table, int64_t first, uint32_t count, size_t bytes) {
    prepare(write, table, first, count, bytes, false);
}

void rig_prepare_noise(ny_node_write *write, const ny_table *table, int64_t first, uint32_t count, size_t bytes) {
    prepare(write, table, first, count, bytes, true);
}

ny_code rig_try_write(rig *self, int which, const ny_table *table, int64_t first, uint32_t count, size_t bytes,
                      ny_status *status) {
    ny_node_write write = {0};
    rig_prepare(&write, table, first, count, bytes);
    ny_code code = ny_node_write_start(self->servers[which].node, table, 0, &write, status);
    if (code == NY_OK) code = ny_node_write_wait(&write, status);
    ny_buffer_free(&write.proposal.body);
    return code;
}

void rig_write(rig *self, const ny_table *table, int64_t first, uint32_t count, size_t bytes) {
    ny_status status;
    assert_ok(rig_try_write(self, rig_leader(self, table), table, first, count, bytes, &status));
}

static void set_event(void *event) {
    ny_event_set(event);
}

ny_code rig_open_scanner(rig *self, int which, const ny_table *table, ny_timestamp snapshot, uint32_t column_id,
                         ny_scanner **out, ny_status *status) {
    const server *it = &self->servers[which];
    const ny_column *column = &table->schema->columns[ny_schema_find_id(table->schema, column_id)];
    ny_scanner_request request = {
        .spec = {.snapshot = snapshot, .column_ids = &column_id, .column_count = 1},
        .reads_latest = snapshot == 0,
        .oldest_asked = NY_TIMESTAMP_MAX,
        .limit = UINT64_MAX,
        .results = &(ny_reply_column){column->type, column->nullable},
        .is_deleted_at = -1,
    };
    ny_event woken;
    ny_read_wait wait = {.waiter = {.wake = set_event, .context = &woken},
                         .give_up_micros = ny_os_monotonic_micros(it->os) + 2000000};
    ny_code code = NY_OK;
    for (*out = NULL; code == NY_OK && !*out;) {
        ny_event_init(&woken, it->os);
        code = ny_scanner_open(it->node, table, 0, &request, &wait, out, status);
        if (code != NY_OK || *out) ny_event_set(&woken);
        ny_event_wait(&woken);
    }
    return code;
}

uint64_t rig_count(rig *self, int which, const ny_table *table, ny_timestamp snapshot) {
    ny_status status;
    ny_scanner *scanner = NULL;
    assert_ok(rig_open_scanner(self, which, table, snapshot, 0, &scanner, &status));
    uint64_t count = 0;
    while (!ny_scanner_has_ended(scanner)) {
        ny_scanner_rows rows;
        assert_ok(ny_scanner_peek(scanner, &rows, &status));
        ny_scanner_advance(scanner, rows.count);
        count += rows.count;
    }
    ny_scanner_close(scanner);
    return count;
}
