/* A server's node: opening it, entering a cluster, and stopping. */
#include <errno.h>

#include "node/coordinator/host.h"
#include "node/internal.h"
#include "node/member_file.h"

enum {
    HAND_OVER_POLL_MS = 10,
    HAND_OVER_STALL_MS = 200, /* A stop waits this long for one more replica to hand over... */
    HAND_OVER_MS_MAX = 3000,  /* ...and this long in all. */
};

static void add_if_unlisted(ny_seats *extra, const ny_seats *held, ny_seat seat) {
    seat.state = NY_SEAT_DROPPED;
    if (!ny_seats_find(held, &seat.tablet_id)) NY_PUSH(*extra, seat);
}

/* Seats the tablets of the loaded catalog, and marks as dropped all else that a crash or an earlier attempt left. */
static ny_code store_first_roster(ny_node *node, ny_status *status) {
    ny_seats held = {0}, earlier = {0}, dropped = {0};
    ny_ids folders = {0};
    ny_code code = ny_node_list_own_tablets(node, &held, status);
    /* A tablet server's catalog was its own, and held only definitions. */
    if (node->role != NY_ROLE_TABLET_SERVER) NY_PUSH(held, ny_seat_of_founder(&ny_catalog_id, NY_SEAT_HELD));
    ny_seats_sort(&held);
    if (code == NY_OK) code = ny_node_list_folders(node, ny_node_metadata_root(node), "", &folders, status);
    if (code == NY_OK) code = ny_dir_sync(node->os, ny_disk_tablets_path(node->disk), status);
    for (size_t i = 0; i < folders.count; i++)
        add_if_unlisted(&dropped, &held, ny_seat_of_founder(&folders.items[i], NY_SEAT_DROPPED));
    ny_roster_load(node->roster_log, &earlier);
    for (size_t i = 0; i < earlier.count; i++) add_if_unlisted(&dropped, &held, earlier.items[i]);
    if (code == NY_OK) code = ny_roster_store(node->os, node->roster_log, dropped.items, dropped.count, status);
    if (code == NY_OK) code = ny_roster_store(node->os, node->roster_log, held.items, held.count, status);
    free(held.items);
    free(earlier.items);
    free(dropped.items);
    free(folders.items);
    return code;
}

/* Copies out of the loaded catalog all that a member needs. None of it counts until the member's file is there. */
static ny_code leave_catalog(ny_node *node, ny_status *status) {
    const ny_tables *tables = node->role == NY_ROLE_MASTER ? &(ny_tables){0} : &node->catalog.tables;
    ny_code code = ny_replica_health(node->catalog_slot->replica, status);
    if (code == NY_OK) code = ny_definitions_store_all(node, tables, status);
    if (code == NY_OK) code = ny_safe_time_cover(node, status);
    return code == NY_OK ? store_first_roster(node, status) : code;
}

static ny_code write_file(ny_node *node, const ny_id *cluster_id, bool *in_doubt, ny_status *status) {
    return ny_member_file_write(node->os, ny_disk_path(node->disk), &(ny_member_file){node->role, *cluster_id},
                                in_doubt, status);
}

/* A master's or tablet server's directory from before there were members has its role in its catalog. */
static ny_code migrate(ny_node *node, const ny_ids *folders, ny_member_file *file, ny_status *status) {
    bool is_new = false, in_doubt = false;
    ny_code code = ny_node_load_catalog(node, folders, &is_new, status);
    if (code != NY_OK) return code;
    if (node->catalog.role != node->role) return ny_node_refuse_role(node, node->catalog.role, status);
    if (node->role == NY_ROLE_BOTH)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "%s holds a database of its own, so it cannot join another: name a new or empty directory",
                       ny_disk_path(node->disk));
    *file = (ny_member_file){node->role, node->role == NY_ROLE_MASTER ? node->server_id : node->catalog.cluster_id};
    code = leave_catalog(node, status);
    if (code == NY_OK) code = write_file(node, &file->cluster_id, &in_doubt, status);
    ny_replica_close(ny_slot_remove(node->catalog_slot));
    node->catalog_slot = NULL;
    ny_catalog_free(&node->catalog);
    return code;
}

static ny_code become_member(ny_node *node, const ny_ids *folders, ny_member_file *file, ny_status *status) {
    if (folders->count > 0 || !ny_node_is_unused(node, folders)) return migrate(node, folders, file, status);
    bool in_doubt = false;
    *file = (ny_member_file){.role = node->role};
    /* From now on a missing log is damage. */
    ny_code code = ny_dir_sync(node->os, ny_disk_log_path(node->disk), status);
    return code == NY_OK ? write_file(node, &file->cluster_id, &in_doubt, status) : code;
}

/* Opens the log, and settles whether the node is a member. Lists the folders of one that is not. */
static ny_code find_standing(ny_node *node, bool joins, ny_ids *folders, ny_status *status) {
    ny_member_file file = {0};
    ny_code code = ny_member_file_read(node->os, ny_disk_path(node->disk), &file, status);
    bool has_file = code == NY_OK, is_member = has_file || joins || node->role != NY_ROLE_BOTH;
    if (has_file && file.role != node->role) return ny_node_refuse_role(node, file.role, status);
    if (code == NY_NOT_FOUND) code = ny_node_list_folders(node, ny_node_metadata_root(node), "", folders, status);
    if (code == NY_OK) code = ny_node_open_logs(node, !has_file && folders->count == 0, status);
    if (code == NY_OK && is_member && !has_file) code = become_member(node, folders, &file, status);
    node->is_member = is_member;
    node->cluster_id = file.cluster_id;
    return code;
}

/* This also settles a member's file that a process which was killed has left unsynced. */
static ny_code prepare_for_copies(const ny_node *node, const ny_root *root, ny_status *status) {
    if (!ny_root_holds(root, NY_ROOT_DATA) || ny_root_get_state(root) == NY_ROOT_FAILED) return NY_OK;
    ny_code code = ny_dir_create(node->os, ny_root_incoming_path(root), status);
    return code == NY_OK || status->posix_code == ENOSPC ? ny_dir_sync(node->os, ny_root_path(root), status) : code;
}

static ny_code join_network(ny_node *node, const ny_member_options *options, ny_status *status) {
    ny_server_side *server = &node->server;
    for (size_t i = 1; i < ny_disk_root_count(node->disk); i++) {
        ny_root *root = ny_disk_root(node->disk, i);
        if (prepare_for_copies(node, root, status) != NY_OK) ny_root_fail(root, status);
    }
    ny_code code = prepare_for_copies(node, ny_node_metadata_root(node), status);
    if (code == NY_OK) code = ny_clock_file_open(node, status);
    if (code != NY_OK) return code;
    server->file_threads = ny_pool_create(node->os, "peers", 1);
    ny_peers_options peers = {
        .os = node->os,
        .transport = options->transport,
        .directory = ny_disk_path(node->disk),
        .server_id = node->server_id,
        .cluster_id = ny_node_cluster_id(node),
        .address = options->address,
        .clock = &node->env.clock,
        .timer_loop = node->timer_loop,
        .file_threads = server->file_threads,
        .silence_ms = options->election_ms,
    };
    code = ny_peers_create(&peers, &server->peers, status);
    if (code != NY_OK) return code;
    ny_txn_listen(node);
    node->env.hooks = ny_node_hooks(node);
    ny_groups_create(&node->env, &(ny_groups_options){server->peers, node->timer_loop, options->election_ms});
    return NY_OK;
}

static ny_code recover(ny_node *node, const ny_member_options *options, ny_status *status) {
    ny_ids folders = {0};
    node->role = options->role;
    ny_code code = find_standing(node, options->joins, &folders, status);
    if (code == NY_OK) code = join_network(node, options, status);
    if (code == NY_OK)
        code = node->is_member ? ny_node_recover_member(node, status) : ny_node_recover_alone(node, &folders, status);
    free(folders.items);
    return code;
}

ny_code ny_node_open_member(ny_os *os, const char *path, const ny_member_options *options, ny_node **out,
                            ny_status *status) {
    ny_node *node = *out = NULL;
    ny_disk_layout layout = options->layout;
    layout.directory = path;
    ny_code code = ny_node_begin(os, &layout, NY_DISK_CREATE, options->memory_limit_bytes, &node, status);
    if (code == NY_OK) code = recover(node, options, status);
    if (code != NY_OK) {
        ny_node_free(node);
        return code;
    }
    ny_server_side *server = &node->server;
    server->copier = ny_copier_create(&(ny_copier_options){node, &node->env, node->disk, options->copy_bytes_per_sec});
    ny_roots_start(node);
    ny_upkeep_start(node);
    ny_mutex_lock(&node->mutex);
    node->does_upkeep |= node->is_member;
    server->is_open = true;
    ny_mutex_unlock(&node->mutex);
    ny_node_catch_up_all(node);
    *out = node;
    return NY_OK;
}

ny_peers *ny_node_peers(ny_node *node) {
    return node->server.peers;
}

ny_groups *ny_node_groups(ny_node *node) {
    return node->env.groups;
}

ny_queue *ny_node_timer_loop(ny_node *node) {
    return node->timer_loop;
}

void ny_node_start(ny_node *node, ny_replica_watcher *watcher, void *context) {
    ny_mutex_lock(&node->mutex);
    node->server.watcher = watcher;
    node->server.watcher_context = context;
    node->server.is_started = true;
    ny_mutex_unlock(&node->mutex);
    ny_groups_start(node->env.groups);
    ny_peers_start(node->server.peers);
}

static size_t count_shared_leaderships(ny_node *node) {
    size_t count = 0;
    ny_mutex_lock(&node->mutex);
    for (size_t i = 0; i < node->slots.count; i++) {
        const ny_replica *replica = node->slots.items[i]->replica;
        count += ny_replica_leading_term(replica) != 0 && !ny_replica_is_sole_voter(replica);
    }
    ny_mutex_unlock(&node->mutex);
    return count;
}

static void set_event(void *event) {
    ny_event_set(event);
}

static void hand_over(ny_node *node) {
    ny_groups_quiesce(node->env.groups, true);
    ny_event rested;
    ny_timer *timer = ny_timer_create(node->timer_loop, set_event, &rested);
    size_t least = SIZE_MAX;
    for (unsigned waited_ms = 0, progress_ms = 0;
         waited_ms < NY_MIN(progress_ms + HAND_OVER_STALL_MS, HAND_OVER_MS_MAX); waited_ms += HAND_OVER_POLL_MS) {
        size_t count = count_shared_leaderships(node);
        if (count < least) progress_ms = waited_ms;
        if (count == 0 && waited_ms == 0) return;
        /* One more rest after the last, in which its order to stand leaves. */
        ny_event_init(&rested, node->os);
        ny_timer_start(timer, HAND_OVER_POLL_MS);
        ny_event_wait(&rested);
        if (count == 0) return;
        least = NY_MIN(least, count);
    }
}

static void stop_replicas(ny_node *node) {
    ny_slots slots = {0};
    ny_mutex_lock(&node->mutex);
    for (size_t i = 0; i < node->slots.count; i++) {
        if (node->slots.items[i]->is_fenced) continue;
        node->slots.items[i]->user_count++;
        NY_PUSH(slots, node->slots.items[i]);
    }
    ny_mutex_unlock(&node->mutex);
    for (size_t i = 0; i < slots.count; i++) {
        ny_replica_stop(slots.items[i]->replica);
        ny_slot_release(slots.items[i]);
    }
    free(slots.items);
}

void ny_node_stop(ny_node *node) {
    ny_server_side *server = &node->server;
    if (server->is_stopped) return;
    if (server->is_started && node->is_member) hand_over(node);
    ny_mutex_lock(&node->mutex);
    server->is_stopped = true;
    server->watcher = NULL;
    ny_mutex_unlock(&node->mutex);
    stop_replicas(node);
    ny_peers_stop(server->peers);
    ny_copier_stop(server->copier);
    ny_mutex_lock(&node->mutex);
    while (server->watcher_call_count > 0 || server->claimed.count > 0) ny_condition_wait(&node->changed, &node->mutex);
    ny_mutex_unlock(&node->mutex);
    stop_replicas(node); /* Those that were being made. */
    ny_txn_stop(node);
}

bool ny_node_is_alone(ny_node *node) {
    return !node->is_member;
}

/* With the gate. If the member's file is in doubt, the catalog must not change until a start has settled which holds.
 */
static ny_code enter(ny_node *node, const ny_id *cluster_id, ny_status *status) {
    ny_id own = ny_node_cluster_id(node);
    if (ny_id_is_set(&own) && !ny_id_equal(&own, cluster_id))
        return ny_fail(status, NY_INVALID_ARGUMENT, "this server belongs to cluster %s, not to %s", own.text,
                       cluster_id->text);
    if (node->is_member && ny_id_is_set(&own)) return NY_OK;
    bool in_doubt = false;
    ny_code code = node->catalog_slot ? leave_catalog(node, status) : NY_OK;
    if (code == NY_OK) code = write_file(node, cluster_id, &in_doubt, status);
    if (code == NY_OK || in_doubt) node->catalog_slot = NULL;
    if (code != NY_OK) return code;
    ny_mutex_lock(&node->mutex);
    node->cluster_id = *cluster_id;
    node->is_member = node->does_upkeep = true;
    ny_mutex_unlock(&node->mutex);
    ny_peers_set_cluster(node->server.peers, cluster_id);
    return NY_OK;
}

ny_code ny_node_enter_cluster(ny_node *node, const ny_id *cluster_id, ny_status *status) {
    ny_gate_enter(&node->ddl_gate);
    ny_code code = enter(node, cluster_id, status);
    ny_gate_leave(&node->ddl_gate);
    return code;
}
