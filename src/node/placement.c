/* Chooses the roots of new replicas.
 *
 * The log goes where the fewest of the table's tablets log, since they are busy together, and among those where the
 * load is least. The folder goes where each of the table's tablets would have the most free space. Among roots that are
 * about alike in that, it joins its log, so that one disk's failure takes fewer replicas. */
#include "node/placement.h"

#include "node/internal.h"

#define BUSY_BYTES_PER_REPLICA (64 * NY_KIB) /* Logged in a tick, this weighs as much as one more replica. */

void ny_tallies_count(ny_tallies *tallies, const ny_placement *place, bool is_sibling) {
    ny_root_tally *log = place->log ? &tallies->roots[ny_root_number(place->log->root)] : NULL;
    ny_root_tally *data = place->data ? &tallies->roots[ny_root_number(place->data)] : NULL;
    if (log) log->log_load++;
    if (log) log->log_siblings += is_sibling;
    if (data) data->folders++;
    if (data) data->folder_siblings += is_sibling;
}

/* Definitions may arrive after their tablets, so a replica without one may be of any table. */
static void count_slots_locked(const ny_node *node, const ny_id *table_id, ny_tallies *tallies) {
    if (ny_disk_root_count(node->disk) == 1) return;
    for (size_t i = 0; i < node->slots.count; i++) {
        const ny_slot *slot = node->slots.items[i];
        if (!ny_id_equal(&slot->id, &ny_catalog_id))
            ny_tallies_count(tallies, &slot->place,
                             !ny_id_is_set(&slot->table_id) || ny_id_equal(&slot->table_id, table_id));
    }
    for (size_t i = 0; i < node->roots.promised.count; i++) {
        const ny_promised_place *each = &node->roots.promised.items[i];
        if (!ny_slot_find_locked(node, each->tablet_id)) ny_tallies_count(tallies, &each->place, true);
    }
    for (size_t i = 0; i < node->env.log_count; i++)
        tallies->roots[ny_root_number(node->env.logs[i].root)].log_load +=
            node->roots.busy_bytes[i] / BUSY_BYTES_PER_REPLICA;
}

static bool may_take(const ny_root *root, ny_root_kind kind) {
    return ny_root_takes(root, kind) && ny_root_get_state(root) != NY_ROOT_FAILED;
}

bool ny_node_can_take_replicas(const ny_node *node) {
    bool has_log = false, has_data = false;
    for (size_t i = 0; i < ny_disk_root_count(node->disk); i++) {
        has_log |= may_take(ny_disk_root(node->disk, i), NY_ROOT_WAL);
        has_data |= may_take(ny_disk_root(node->disk, i), NY_ROOT_DATA);
    }
    return has_log && has_data && ny_root_get_state(ny_node_metadata_root(node)) != NY_ROOT_FAILED;
}

/* Names a root that has failed, if there is one. */
static ny_code refuse(const ny_node *node, ny_root_kind kind, ny_status *status) {
    ny_status_set(status, NY_IO_ERROR, "none is listed");
    for (size_t i = 0; i < ny_disk_root_count(node->disk); i++) {
        const ny_root *root = ny_disk_root(node->disk, i);
        if (ny_root_takes(root, kind) && ny_root_health(root, status) != NY_OK) break;
    }
    ny_status_prefix(status, "no %s directory can take a replica", kind == NY_ROOT_WAL ? "WAL" : "data");
    return NY_IO_ERROR;
}

static bool is_better_log(const ny_tallies *tallies, const ny_root *root, const ny_root *other) {
    const ny_root_tally *a = &tallies->roots[ny_root_number(root)], *b = &tallies->roots[ny_root_number(other)];
    if (ny_root_get_state(root) != ny_root_get_state(other)) return ny_root_get_state(root) == NY_ROOT_HEALTHY;
    return a->log_siblings != b->log_siblings ? a->log_siblings < b->log_siblings : a->log_load < b->log_load;
}

ny_code ny_choose_log(const ny_node *node, const ny_tallies *tallies, ny_placement *place, ny_status *status) {
    place->log = NULL;
    for (size_t i = 0; i < node->env.log_count; i++) {
        ny_shared_log *log = &node->env.logs[i];
        if (may_take(log->root, NY_ROOT_WAL) && (!place->log || is_better_log(tallies, log->root, place->log->root)))
            place->log = log;
    }
    return place->log ? NY_OK : refuse(node, NY_ROOT_WAL, status);
}

static uint64_t share_of(const ny_tallies *tallies, const ny_root *root) {
    if (ny_root_get_state(root) == NY_ROOT_FULL) return 0;
    return ny_root_free_bytes(root) / (1 + tallies->roots[ny_root_number(root)].folder_siblings);
}

ny_code ny_choose_data_root(const ny_node *node, const ny_tallies *tallies, ny_placement *place, ny_status *status) {
    uint64_t best_share = 0;
    for (size_t i = 0; i < ny_disk_root_count(node->disk); i++)
        if (may_take(ny_disk_root(node->disk, i), NY_ROOT_DATA))
            best_share = NY_MAX(best_share, share_of(tallies, ny_disk_root(node->disk, i)));
    place->data = NULL;
    for (size_t i = 0; i < ny_disk_root_count(node->disk); i++) {
        ny_root *root = ny_disk_root(node->disk, i);
        if (!may_take(root, NY_ROOT_DATA) || share_of(tallies, root) < best_share - best_share / 8) continue;
        bool has_log = place->log && place->log->root == root;
        if (has_log || !place->data || tallies->roots[i].folders < tallies->roots[ny_root_number(place->data)].folders)
            place->data = root;
        if (has_log) break;
    }
    return place->data ? NY_OK : refuse(node, NY_ROOT_DATA, status);
}

static ny_code choose(const ny_node *node, const ny_tallies *tallies, ny_placement *out, ny_status *status) {
    ny_code code = ny_choose_log(node, tallies, out, status);
    return code == NY_OK ? ny_choose_data_root(node, tallies, out, status) : code;
}

static void measure_roots(const ny_node *node) {
    for (size_t i = 0; ny_disk_is_spread(node->disk) && i < ny_disk_root_count(node->disk); i++)
        (void)ny_root_measure(ny_disk_root(node->disk, i));
}

ny_code ny_node_place_tablets(ny_node *node, const ny_id *table_id, ny_placement *places, size_t count,
                              ny_status *status) {
    ny_tallies tallies = {0};
    ny_code code = NY_OK;
    measure_roots(node);
    ny_mutex_lock(&node->mutex);
    count_slots_locked(node, table_id, &tallies);
    for (size_t i = 0; code == NY_OK && i < count; i++) {
        code = choose(node, &tallies, &places[i], status);
        ny_tallies_count(&tallies, &places[i], true);
    }
    ny_mutex_unlock(&node->mutex);
    return code;
}

static ny_id table_of_locked(const ny_node *node, const ny_id *tablet_id) {
    const ny_tables *tables = &node->catalog.tables;
    for (size_t i = 0; ny_disk_is_spread(node->disk) && i < tables->count; i++)
        for (uint32_t j = 0; j < tables->items[i]->partitioning.tablet_count; j++)
            if (ny_id_equal(&tables->items[i]->tablet_ids[j], tablet_id)) return tables->items[i]->id;
    return (ny_id){0};
}

static ny_code place_locked(ny_node *node, const ny_id *tablet_id, ny_placement *out, ny_status *status) {
    if (ny_id_equal(tablet_id, &ny_catalog_id)) {
        *out = (ny_placement){&node->env.logs[0], ny_node_metadata_root(node)};
        return ny_placement_health(out, status);
    }
    ny_tallies tallies = {0};
    ny_id table_id = table_of_locked(node, tablet_id);
    count_slots_locked(node, &table_id, &tallies);
    return choose(node, &tallies, out, status);
}

ny_code ny_node_place(ny_node *node, const ny_id *tablet_id, ny_placement *out, ny_status *status) {
    measure_roots(node);
    ny_mutex_lock(&node->mutex);
    ny_code code = place_locked(node, tablet_id, out, status);
    if (code == NY_OK) NY_PUSH(node->roots.promised, (ny_promised_place){*tablet_id, *out});
    ny_mutex_unlock(&node->mutex);
    return code;
}

static ny_root *find_unfinished_copy(const ny_node *node, const ny_id *tablet_id) {
    ny_root *found = NULL;
    for (size_t i = 0; !found && ny_disk_is_spread(node->disk) && i < ny_disk_root_count(node->disk); i++) {
        ny_root *root = ny_disk_root(node->disk, i);
        if (!ny_root_takes(root, NY_ROOT_DATA) || ny_root_get_state(root) != NY_ROOT_HEALTHY) continue;
        ny_status ignored;
        ny_names names = {0};
        char *path = ny_format("%s/%s", ny_root_incoming_path(root), tablet_id->text);
        if (ny_dir_list(node->os, path, &names, &ignored) == NY_OK) found = root;
        ny_names_free(&names);
        free(path);
    }
    return found;
}

ny_code ny_node_place_copy(ny_node *node, const ny_copy_offer *offer, ny_placement *out, ny_status *status) {
    measure_roots(node);
    ny_root *begun = find_unfinished_copy(node, &offer->tablet_id);
    ny_mutex_lock(&node->mutex);
    const ny_slot *slot = ny_slot_find_locked(node, offer->tablet_id);
    bool is_held = slot && slot->self.raft_id == offer->member.raft_id;
    ny_code code =
        is_held ? ny_replica_health(slot->replica, status) : place_locked(node, &offer->tablet_id, out, status);
    if (is_held) *out = slot->place;
    else if (begun && !ny_id_equal(&offer->tablet_id, &ny_catalog_id)) out->data = begun;
    if (code == NY_OK) NY_PUSH(node->roots.promised, (ny_promised_place){offer->tablet_id, *out});
    ny_mutex_unlock(&node->mutex);
    return code;
}

void ny_node_unplace(ny_node *node, const ny_id *tablet_id) {
    ny_mutex_lock(&node->mutex);
    ny_promised_place *all = node->roots.promised.items;
    size_t at = 0;
    while (!ny_id_equal(&all[at].tablet_id, tablet_id)) at++;
    all[at] = all[--node->roots.promised.count];
    ny_mutex_unlock(&node->mutex);
}

void ny_placement_tick_locked(ny_node *node) {
    ny_roots_state *state = &node->roots;
    for (size_t i = 0; i < node->env.log_count; i++) {
        if (!node->env.logs[i].wal) continue;
        uint64_t bytes = ny_wal_appended_bytes(node->env.logs[i].wal);
        state->busy_bytes[i] = (state->busy_bytes[i] * 31 + bytes - state->logged_bytes[i]) / 32;
        state->logged_bytes[i] = bytes;
    }
}
