#include "node/update_dirs.h"

#include "node/internal.h"
#include "node/member_file.h"
#include "node/placement.h"
#include "replica/relocate.h"

#define MEMORY_LIMIT_BYTES (512 * NY_MIB) /* Sizes the logs' files. Only the catalog's rows are loaded. */

typedef struct {
    ny_seat seat; /* First, so that they sort by tablet. */
    const ny_table *table;
    ny_placement place;
    ny_status *damage; /* Why its manifest cannot be read, or NULL. */
    bool is_only_replica;
} resident;

typedef struct {
    ny_node *node;
    bool force;
    ny_dirs_report *report;
    void *context;
    NY_ARRAY(resident) residents;
} update;

static void tell(const update *self, ny_dirs_event_kind kind, const resident *who, const ny_root *root,
                 const ny_status *reason) {
    self->report(self->context, &(ny_dirs_event){.kind = kind,
                                                 .root = root,
                                                 .tablet_id = who ? &who->seat.tablet_id : NULL,
                                                 .table = who && who->table ? who->table->name : NULL,
                                                 .reason = reason,
                                                 .is_only_replica = who && who->is_only_replica});
}

static bool is_dead(const ny_root *root) {
    return root && ny_root_get_state(root) == NY_ROOT_FAILED;
}

static bool is_leaving(const ny_root *root, ny_root_kind kind) {
    return ny_root_holds(root, kind) && !ny_root_takes(root, kind);
}

static ny_code list_seats_of_member(ny_node *node, ny_seats *seats, ny_status *status) {
    ny_code code = ny_definitions_load(node, NULL, NULL, status);
    for (size_t i = 0; code == NY_OK && i < ny_disk_root_count(node->disk); i++) {
        const ny_root *root = ny_disk_root(node->disk, i);
        ny_ids folders = {0};
        if (ny_root_holds(root, NY_ROOT_DATA) && !is_dead(root))
            code = ny_node_settle_folders(node, root, &folders, status);
        free(folders.items);
    }
    if (code == NY_OK) ny_roster_load(node->roster_log, seats);
    return code;
}

static ny_code list_seats(ny_node *node, ny_seats *seats, ny_status *status) {
    ny_ids folders = {0};
    ny_member_file file;
    ny_code code = ny_member_file_read(node->os, ny_disk_path(node->disk), &file, status);
    node->is_member = code == NY_OK;
    if (code == NY_NOT_FOUND) code = ny_node_list_folders(node, ny_node_metadata_root(node), "", &folders, status);
    if (code == NY_OK) code = ny_node_open_logs(node, !node->is_member && folders.count == 0, status);
    if (code == NY_OK && node->is_member) {
        code = list_seats_of_member(node, seats, status);
    } else if (code == NY_OK && (folders.count > 0 || !ny_node_is_unused(node, &folders))) {
        bool is_new = false;
        code = ny_node_load_catalog(node, &folders, &is_new, status);
        if (node->catalog_slot) ny_replica_close(ny_slot_remove(node->catalog_slot));
        if (code == NY_OK) code = ny_node_list_own_tablets(node, seats, status);
    }
    free(folders.items);
    return code;
}

static void locate(ny_node *node, resident *who) {
    ny_root *data = who->place.data = ny_node_find_data_root(node, who->seat.raft_id);
    who->is_only_replica = !node->is_member || (who->table && who->table->replica_count == 1);
    if (!data || is_dead(data)) return;
    ny_status status;
    ny_replica_traces found;
    if (ny_replica_locate(&node->env, ny_root_tablets_path(data), &who->seat.tablet_id, &found, &status) != NY_OK)
        who->damage = ny_memdup(&status, sizeof status);
    who->place.log = found.log;
    ny_clock_observe(&node->env.clock, ny_timestamp_from_micros(ny_timestamp_micros(found.last_timestamp) + 1));
}

static ny_code find_residents(update *self, ny_status *status) {
    ny_node *node = self->node;
    ny_seats seats = {0};
    ny_code code = list_seats(node, &seats, status);
    for (size_t i = 0; code == NY_OK && i < seats.count; i++)
        if (seats.items[i].state == NY_SEAT_HELD && !ny_id_equal(&seats.items[i].tablet_id, &ny_catalog_id))
            NY_PUSH(self->residents, (resident){.seat = seats.items[i]});
    free(seats.items);
    for (size_t i = 0; self->residents.count > 0 && i < node->catalog.tables.count; i++) {
        const ny_table *table = node->catalog.tables.items[i];
        for (uint32_t j = 0; j < table->partitioning.tablet_count; j++) {
            resident *who =
                bsearch(&table->tablet_ids[j], self->residents.items, self->residents.count, sizeof *who, ny_id_order);
            if (who) who->table = table;
        }
    }
    for (size_t i = 0; i < self->residents.count; i++) locate(node, &self->residents.items[i]);
    return code;
}

static ny_code count_dead_roots(const update *self, size_t *count, ny_status *status) {
    const ny_disk *disk = self->node->disk;
    for (size_t i = 0; i < ny_disk_root_count(disk); i++) {
        const ny_root *root = ny_disk_root(disk, i);
        if (ny_root_health(root, status) == NY_OK) continue;
        if (ny_root_is_listed(root) && !ny_root_is_vacant(root)) {
            ny_status_prefix(status, "mend it, empty it, or leave it out of the flags");
            return status->code;
        }
        tell(self, NY_DIRS_DEAD, NULL, root, status);
        ++*count;
    }
    return NY_OK;
}

/* Without its manifest, it cannot be told whether a replica's log is among those that go. */
static size_t count_losses(const update *self) {
    bool some_log_goes = false;
    for (size_t i = 1; i < self->node->env.log_count; i++)
        some_log_goes |= is_leaving(self->node->env.logs[i].root, NY_ROOT_WAL);
    size_t count = 0;
    for (size_t i = 0; i < self->residents.count; i++) {
        const resident *who = &self->residents.items[i];
        ny_status why;
        if (who->damage && some_log_goes) why = *who->damage;
        else if (ny_placement_health(&who->place, &why) == NY_OK) continue;
        tell(self, NY_DIRS_LOST, who, NULL, &why);
        count++;
    }
    return count;
}

static void count_residents(const update *self, const resident *moving, ny_tallies *tallies) {
    *tallies = (ny_tallies){0};
    for (size_t i = 0; i < self->residents.count; i++)
        ny_tallies_count(tallies, &self->residents.items[i].place, self->residents.items[i].table == moving->table);
}

static ny_code move_log(update *self, resident *who, ny_status *status) {
    ny_tallies tallies;
    count_residents(self, who, &tallies);
    ny_placement next = who->place;
    ny_code code = ny_choose_log(self->node, &tallies, &next, status);
    if (code == NY_OK)
        code = ny_replica_move_log(&self->node->env, ny_root_tablets_path(next.data), &who->seat.tablet_id, next.log,
                                   status);
    if (code != NY_OK) return code;
    who->place = next;
    tell(self, NY_DIRS_MOVED_LOG, who, next.log->root, NULL);
    return NY_OK;
}

/* A folder that is lost already has nothing to copy, and stays lost. */
static ny_code move_folder(update *self, resident *who, ny_status *status) {
    ny_node *node = self->node;
    const ny_id *id = &who->seat.tablet_id;
    ny_tallies tallies;
    count_residents(self, who, &tallies);
    ny_placement next = who->place;
    ny_code code = ny_choose_data_root(node, &tallies, &next, status);
    if (code != NY_OK) return code;
    code = ny_node_copy_folder(node, who->place.data, next.data, id, status);
    ny_seat record = ny_seat_of_place(who->seat.raft_id, ny_root_uuid(next.data));
    if (code == NY_OK) code = ny_roster_store(node->os, node->roster_log, &record, 1, status);
    if (code != NY_OK) return code;
    ny_node_remove_folder(node, who->place.data, id, "");
    who->place = next;
    tell(self, NY_DIRS_MOVED_FOLDER, who, next.data, NULL);
    return NY_OK;
}

static ny_code move_resident(update *self, resident *who, ny_status *status) {
    const ny_disk *disk = self->node->disk;
    bool moves_log = who->place.log && is_leaving(who->place.log->root, NY_ROOT_WAL);
    bool moves_folder = who->place.data && is_leaving(who->place.data, NY_ROOT_DATA);
    for (size_t i = 0; (moves_log || moves_folder) && i < ny_disk_root_count(disk); i++)
        (void)ny_root_measure(ny_disk_root(disk, i));
    ny_code code = moves_log ? move_log(self, who, status) : NY_OK;
    if (code == NY_OK && moves_folder) code = move_folder(self, who, status);
    if (code != NY_OK) ny_status_prefix(status, "cannot move tablet %s", who->seat.tablet_id.text);
    return code;
}

static ny_code drain(update *self, ny_status *status) {
    /* Snapshots that were served may rest on entries that now leave the metadata root. */
    ny_code code = self->residents.count > 0 ? ny_safe_time_cover(self->node, status) : NY_OK;
    for (size_t i = 0; code == NY_OK && i < self->residents.count; i++)
        code = move_resident(self, &self->residents.items[i], status);
    return code;
}

static ny_code retire(const update *self, bool just_dead, ny_status *status) {
    ny_disk *disk = self->node->disk;
    ny_code code = NY_OK;
    bool goes[NY_ROOTS_MAX] = {0};
    for (size_t i = 1; i < ny_disk_root_count(disk); i++) {
        const ny_root *root = ny_disk_root(disk, i);
        goes[i] = just_dead ? is_dead(root) : is_leaving(root, NY_ROOT_WAL) || is_leaving(root, NY_ROOT_DATA);
    }
    ny_node_close_logs(self->node);
    for (size_t i = 1; code == NY_OK && i < ny_disk_root_count(disk); i++) {
        ny_root *root = ny_disk_root(disk, i);
        /* One that has only just failed may hold what it is still listed for. */
        if (goes[i] && !just_dead) code = ny_root_health(root, status);
        if (goes[i] && code == NY_OK) code = ny_disk_retire(disk, root, status);
        if (goes[i] && code == NY_OK && !just_dead) tell(self, NY_DIRS_DRAINED, NULL, root, NULL);
    }
    return code;
}

/* Dead roots go first and alone, since their successors may be needed to drain others. */
static ny_code take_step(update *self, bool is_first, bool *is_done, ny_status *status) {
    const ny_disk *disk = self->node->disk;
    size_t dead_count = 0;
    ny_code code = find_residents(self, status);
    for (size_t i = 1; code == NY_OK && i < ny_disk_root_count(disk); i++)
        if (ny_root_is_new(ny_disk_root(disk, i))) tell(self, NY_DIRS_ADDED, NULL, ny_disk_root(disk, i), NULL);
    if (code == NY_OK) code = count_dead_roots(self, &dead_count, status);
    if (code != NY_OK) return code;
    size_t lost_count = is_first ? count_losses(self) : 0;
    if (dead_count + lost_count > 0 && (!self->force || !is_first))
        return ny_fail(status, NY_ILLEGAL_STATE,
                       "this would give up %zu failed director%s and lose %zu replica%s, so nothing was moved or "
                       "removed; if that is what you want, add --force",
                       dead_count, dead_count == 1 ? "y" : "ies", lost_count, lost_count == 1 ? "" : "s");
    *is_done = dead_count == 0;
    if (*is_done) code = drain(self, status);
    return code == NY_OK ? retire(self, !*is_done, status) : code;
}

ny_code ny_node_update_dirs(ny_os *os, const ny_disk_layout *layout, bool force, ny_dirs_report *report, void *context,
                            ny_status *status) {
    ny_code code = NY_OK;
    for (bool is_first = true, is_done = false; code == NY_OK && !is_done; is_first = false) {
        update self = {.force = force, .report = report, .context = context};
        code = ny_node_begin(os, layout, NY_DISK_UPDATE, MEMORY_LIMIT_BYTES, &self.node, status);
        if (code == NY_OK) code = take_step(&self, is_first, &is_done, status);
        for (size_t i = 0; i < self.residents.count; i++) free(self.residents.items[i].damage);
        free(self.residents.items);
        ny_node_free(self.node);
    }
    return code;
}
