#include "host.h"

#include "base/random.h"
#include "testing.h"

#define ADOPTED "adopted"

ny_peers *ny_node_peers(ny_node *node) {
    return node->peers;
}

ny_queue *ny_node_timer_loop(ny_node *node) {
    return node->timer_loop;
}

ny_code ny_node_may_receive(ny_node *node, const ny_copy_offer *offer, ny_status *status) {
    assert_true(ny_id_equal(&offer->member.server_id, &node->env.server_id));
    return node->refuses ? ny_fail(status, NY_ILLEGAL_STATE, "refused") : NY_OK;
}

bool ny_node_describe_replica(ny_node *node, const ny_id *tablet_id, ny_replica_report *out) {
    (void)node, (void)tablet_id, (void)out;
    return false;
}

ny_code ny_node_place_copy(ny_node *node, const ny_copy_offer *offer, ny_placement *out, ny_status *status) {
    (void)offer, (void)status;
    *out = (ny_placement){.data = ny_disk_root(node->disk, 0)};
    return NY_OK;
}

void ny_node_unplace(ny_node *node, const ny_id *tablet_id) {
    (void)node, (void)tablet_id;
}

ny_code ny_node_install_copy(ny_node *node, const ny_copy_offer *offer, const ny_placement *place, const char *folder,
                             uint64_t copied_index, ny_status *status) {
    assert_ptr_equal(place->data, ny_disk_root(node->disk, 0));
    assert_true(copied_index > 0);
    char *path = ny_format("/tablets/%s", offer->tablet_id.text);
    ny_names names = {0};
    bool has_it = ny_dir_list(node->os, path, &names, status) == NY_OK;
    ny_code code =
        has_it ? ny_tablet_remove_files(node->os, folder, status) : ny_path_rename(node->os, folder, path, status);
    if (code == NY_OK) code = ny_dir_sync(node->os, "/tablets", status);
    node->install_count += code == NY_OK;
    ny_names_free(&names);
    free(path);
    return code;
}

ny_replica *ny_slot_replica(const ny_slot *slot) {
    return (ny_replica *)slot;
}

void ny_slot_release(ny_slot *slot) {
    ny_replica *replica = ny_slot_replica(slot);
    assert_int_equal(replica->send_count - replica->end_count, --replica->use_count);
}

ny_id ny_replica_tablet_id(const ny_replica *replica) {
    return replica->id;
}

ny_tablet *ny_replica_tablet(const ny_replica *replica) {
    return replica->tablet;
}

void ny_replica_get_state(ny_replica *replica, ny_replica_state *out) {
    *out = replica->state;
}

bool ny_slot_note_read_error(ny_slot *slot, ny_status *error) {
    (void)error;
    ny_slot_replica(slot)->damage_count++;
    return true;
}

void ny_replica_end_copy(ny_replica *replica, uint64_t raft_id, uint64_t copied_index) {
    assert_int_equal(raft_id, replica->state.membership.members[1].raft_id);
    assert_in_range(++replica->end_count, 1, replica->send_count);
    replica->copied_index = copied_index;
}

ny_code ny_replica_adopt_state(const ny_replica_env *env, const ny_shared_log *log, const ny_id *tablet_id,
                               ny_slice source_state, const ny_member *member, const ny_membership *membership,
                               ny_buffer *out, ny_status *status) {
    (void)env, (void)log, (void)tablet_id, (void)member, (void)membership, (void)status;
    for (size_t i = 0; i < source_state.size; i++) assert_int_equal(source_state.data[i], i % 251);
    ny_put_text(out, ADOPTED);
    return NY_OK;
}

void host_create(ny_node *node, ny_sim_network *network, const char *host, uint64_t bytes_per_sec) {
    ny_status status;
    *node = (ny_node){.os = ny_sim_add_machine(network, host), .bytes_per_sec = bytes_per_sec};
    assert_ok(ny_address_parse(host, 7050, &node->address, &status));
    memset(node->env.server_id.text, host[0], NY_ID_CHARS);
    node->env.tablet = (ny_tablet_env){node->os, ny_cache_create(NY_MIB), &node->budget, 16 * NY_MIB, false};
    node->env.clock.os = node->os;
    assert_ok(ny_disk_open(node->os, "/", NY_DISK_CREATE, &node->disk, &status));
    ny_disk_close(node->disk);
    assert_ok(ny_dir_create(node->os, "/incoming", &status));
    assert_ok(ny_dir_sync(node->os, "/", &status));
    host_start(node);
}

void host_start(ny_node *node) {
    ny_status status;
    assert_ok(ny_disk_open(node->os, "/", NY_DISK_OPEN, &node->disk, &status));
    node->timer_loop = ny_queue_create_loop(node->os, "timers");
    node->file_threads = ny_pool_create(node->os, "files", 1);
    ny_peers_options options = {.os = node->os,
                                .transport = ny_sim_transport(node->os),
                                .directory = "/",
                                .server_id = node->env.server_id,
                                .cluster_id = {"cccccccccccccccccccccccccccccccc"},
                                .address = node->address,
                                .clock = &node->env.clock,
                                .timer_loop = node->timer_loop,
                                .file_threads = node->file_threads,
                                .silence_ms = 1000};
    assert_ok(ny_peers_create(&options, &node->peers, &status));
    node->copier = ny_copier_create(&(ny_copier_options){node, &node->env, node->disk, node->bytes_per_sec});
    ny_peers_start(node->peers);
}

void host_stop(ny_node *node) {
    ny_peers_stop(node->peers);
    ny_copier_stop(node->copier);
    for (size_t i = 0; i < node->replicas.count; i++) assert_int_equal(node->replicas.items[i]->use_count, 0);
    ny_queue_free(node->timer_loop);
    ny_pool_free(node->file_threads);
    ny_copier_free(node->copier);
    ny_peers_free(node->peers);
    ny_disk_close(node->disk);
}

void host_free(ny_node *node) {
    host_stop(node);
    for (size_t i = 0; i < node->replicas.count; i++) {
        ny_tablet_close(node->replicas.items[i]->tablet);
        free(node->replicas.items[i]);
    }
    free((void *)node->replicas.items);
    ny_cache_free(node->env.tablet.cache);
}

char *host_folder(const char *parent, const ny_replica *replica) {
    return ny_format("%s/%s", parent, replica->id.text);
}

ny_replica *host_add_replica(ny_node *node, const ny_node *to, size_t state_bytes) {
    ny_status status;
    ny_replica *replica = NY_NEW(ny_replica);
    NY_PUSH(node->replicas, replica);
    replica->id = ny_id_from_bytes((const uint8_t *)(uint64_t[]){node->replicas.count, 0});
    replica->position.index = 1;
    replica->state.role = NY_LEADER;
    replica->state.membership = ny_membership_of_founders(&replica->id, &node->env.server_id, 1);
    assert_ok(ny_membership_change(&replica->state.membership, &replica->id, 2,
                                   &(ny_member_step){.kind = NY_MEMBER_ADD, .server_id = to->env.server_id}, 1,
                                   &status));

    const ny_column columns[] = {{.id = 0, .name = "k", .type.kind = NY_INT64},
                                 {.id = 1, .name = "v", .type.kind = NY_INT64}};
    const ny_schema *schema;
    assert_ok(ny_schema_create(&(ny_schema){0, 1, 2, columns}, &schema, &status));
    ny_buffer state = {0};
    for (size_t i = 0; i < state_bytes; i++) ny_put_u8(&state, (uint8_t)(i % 251));
    char *path = host_folder("/tablets", replica);
    assert_ok(ny_tablet_create(&node->env.tablet, path, schema, replica->position, ny_buffer_slice(&state),
                               &replica->tablet, &status));
    free(path);
    ny_buffer_free(&state);
    ny_schema_release(schema);
    return replica;
}

static void do_job(ny_tablet_job *job) {
    ny_status status;
    assert_ok(ny_tablet_job_run(job, &status));
    assert_true(ny_tablet_job_finish(job));
}

void host_flush_rows(ny_replica *replica, uint32_t row_count) {
    ny_status status;
    replica->position.timestamp = ++replica->position.index;
    ny_random random = ny_random_seeded(replica->position.index);
    ny_batch_column columns[] = {{.id = 0, .values.physical = NY_I64}, {.id = 1, .values.physical = NY_I64}};
    for (uint32_t i = 0; i < 2 * row_count; i++)
        ny_vector_append_value(&columns[i % 2].values, (ny_value){.integer = (int64_t)ny_random_next(&random)});
    uint8_t *ops = memset(ny_alloc(row_count), NY_OP_INSERT, row_count);
    ny_row_errors errors = {0};
    assert_ok(ny_tablet_apply_batch(replica->tablet, replica->position, &(ny_batch){0, row_count, ops, 2, columns, {0}},
                                    &errors, &(ny_write_counts){0}, &status));
    assert_int_equal(errors.count, 0);
    do_job(ny_tablet_begin_flush(replica->tablet, ny_tablet_owner_state(replica->tablet)));
    for (size_t c = 0; c < NY_COUNT(columns); c++) ny_vector_free(&columns[c].values);
    free(ops);
}

void host_compact(ny_replica *replica) {
    for (ny_tablet_job *job; (job = ny_tablet_begin_upkeep(replica->tablet, true));) do_job(job);
}

void host_send(ny_node *node, ny_replica *replica, const ny_node *to) {
    ny_peer_suggest_address(ny_peers_get(node->peers, &to->env.server_id), &to->address);
    replica->send_count++;
    replica->use_count++;
    ny_copier_send(node->copier, (ny_slot *)replica, &replica->state.membership.members[1]);
}

static void expect_sound(void *context, const char *path, uint64_t size_bytes, const ny_status *problem) {
    (void)size_bytes;
    ++*(size_t *)context;
    if (problem) fail_msg("%s: %s", path, problem->message);
}

bool host_has_copy(ny_node *node, const ny_replica *of, uint64_t row_count, uint64_t index) {
    ny_status status;
    ny_names names = {0};
    char *path = host_folder("/tablets", of);
    bool has_folder = ny_dir_list(node->os, path, &names, &status) == NY_OK;
    if (has_folder) {
        size_t file_count = 0;
        ny_tablet_verify(&node->env.tablet, path, expect_sound, &file_count);
        assert_int_equal(file_count, names.count);
        ny_tablet *tablet;
        assert_ok(ny_tablet_open(&node->env.tablet, path, &tablet, &status));
        assert_true(ny_slice_equal(ny_tablet_owner_state(tablet), ny_slice_of(ADOPTED)));
        assert_int_equal(ny_tablet_get_stats(tablet).live_rows, row_count);
        assert_int_equal(ny_tablet_get_stats(tablet).flushed.index, index);
        ny_tablet_close(tablet);
    }
    ny_names_free(&names);
    free(path);
    return has_folder;
}
