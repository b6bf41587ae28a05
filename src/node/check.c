#include "node/check.h"

#include "base/envelope.h"
#include "catalog/dropped.h"
#include "node/internal.h"
#include "node/member_file.h"

#define MEMORY_LIMIT_BYTES (256 * NY_MIB) /* Only sizes the page cache: tablets are checked one at a time. */

typedef struct {
    ny_id tablet_id;
    const ny_table *table;
} owner;

typedef struct {
    NY_ARRAY(owner) owners; /* By tablet id. */
    ny_node *node;
    ny_check_report *report;
    void *context;
    ny_check_summary *summary;
    const char *table; /* The one being checked, or NULL. */
    ny_arena labels;
} checker;

static void report_file(void *context, const char *path, uint64_t size_bytes, const ny_status *problem) {
    checker *check = context;
    check->summary->file_count++;
    check->summary->size_bytes += size_bytes;
    check->summary->problem_count += problem != NULL;
    check->report(check->context, path, check->table, size_bytes, problem);
}

static void report_disagreement(checker *check, const char *path, const ny_status *problem) {
    check->summary->problem_count++;
    check->report(check->context, path, check->table, 0, problem);
}

/* Returns whether all its files are sound. */
static bool verify_files(checker *check, const char *path) {
    uint64_t problems_before = check->summary->problem_count;
    ny_tablet_verify(&check->node->env.tablet, path, report_file, check);
    return check->summary->problem_count == problems_before;
}

/* A tablet may be behind its table, since an alter reaches the catalog first. In a member it may also be ahead. */
static ny_code compare_schemas(const checker *check, ny_replica *replica, const ny_schema *wanted, const char *path,
                               ny_status *status) {
    const ny_schema *found = ny_tablet_schema(ny_replica_tablet(replica));
    ny_buffer a = {0}, b = {0};
    ny_schema_encode(found, &a);
    ny_schema_encode(wanted, &b);
    ny_code code = NY_OK;
    bool must_match = check->node->is_member ? found->version == wanted->version : found->version >= wanted->version;
    if (must_match && !ny_slice_equal(ny_buffer_slice(&a), ny_buffer_slice(&b)))
        code = ny_fail(status, NY_CORRUPTION, "tablet %s: its schema (version %u) is not the catalog's (version %u)",
                       path, found->version, wanted->version);
    ny_buffer_free(&a);
    ny_buffer_free(&b);
    ny_schema_release(found);
    return code;
}

static const ny_table *table_of(const checker *check, const ny_id *id) {
    const owner *found =
        check->owners.count ? bsearch(id, check->owners.items, check->owners.count, sizeof(owner), ny_id_order) : NULL;
    return found ? found->table : NULL;
}

/* Its files, and then that its log entries follow from them. */
static void check_tablet(checker *check, const ny_seat *seat) {
    const ny_table *table = table_of(check, &seat->tablet_id);
    const ny_root *data = ny_node_find_data_root(check->node, seat->raft_id);
    bool is_reachable = data && ny_root_get_state(data) != NY_ROOT_FAILED;
    char *path = data ? ny_node_folder_path(data, &seat->tablet_id, "") : ny_strdup(seat->tablet_id.text);
    check->table = table ? ny_table_label(table, &check->labels) : NULL;
    check->summary->tablet_count += !ny_id_equal(&seat->tablet_id, &ny_catalog_id);
    if (!is_reachable || verify_files(check, path)) {
        ny_status status;
        ny_replica *replica = ny_node_open_replica(check->node, &seat->tablet_id, data);
        ny_code code = ny_replica_health(replica, &status);
        if (data && !is_reachable) ny_status_prefix(&status, "tablet %s", seat->tablet_id.text);
        if (code == NY_OK && ny_replica_raft_id(replica) != seat->raft_id)
            code =
                ny_fail(&status, NY_CORRUPTION, "tablet %s: the folder is not of the replica that the log names", path);
        if (code == NY_OK && table) code = compare_schemas(check, replica, table->schema, path, &status);
        if (code != NY_OK) report_disagreement(check, path, &status);
        ny_replica_close(replica);
    }
    check->table = NULL;
    free(path);
}

static void verify_folder(checker *check, const ny_root *root, const ny_id *id, const char *suffix) {
    char *path = ny_node_folder_path(root, id, suffix);
    verify_files(check, path);
    free(path);
}

static void index_tables(checker *check) {
    const ny_tables *tables = &check->node->catalog.tables;
    check->summary->table_count = tables->count;
    for (size_t i = 0; i < tables->count; i++)
        for (uint32_t j = 0; j < tables->items[i]->partitioning.tablet_count; j++)
            NY_PUSH(check->owners, (owner){tables->items[i]->tablet_ids[j], tables->items[i]});
    if (check->owners.count > 1) qsort(check->owners.items, check->owners.count, sizeof(owner), ny_id_order);
}

/* Folders that the catalog does not name are what a crash left of a create or a drop, and hold nothing of value. */
static ny_code check_alone(checker *check, const ny_ids *folders, ny_status *status) {
    bool is_new = false;
    ny_code code = ny_node_load_catalog(check->node, folders, &is_new, status);
    if (code != NY_OK || is_new) return code;
    ny_seats seats = {0};
    code = ny_node_list_own_tablets(check->node, &seats, status);
    if (code == NY_OK) verify_folder(check, ny_node_metadata_root(check->node), &ny_catalog_id, "");
    index_tables(check);
    for (size_t i = 0; code == NY_OK && i < seats.count; i++) check_tablet(check, &seats.items[i]);
    free(seats.items);
    return code;
}

static bool has_folder(const checker *check, const ny_root *root, const ny_id *id, const char *suffix) {
    ny_status ignored;
    ny_names names = {0};
    char *path = ny_node_folder_path(root, id, suffix);
    bool has_it =
        ny_root_get_state(root) != NY_ROOT_FAILED && ny_dir_list(check->node->os, path, &names, &ignored) == NY_OK;
    ny_names_free(&names);
    free(path);
    return has_it;
}

/* Likewise for folders that the roster does not name. */
static ny_code check_member(checker *check, ny_status *status) {
    ny_seats seats = {0};
    ny_code code = ny_definitions_load(check->node, report_file, check, status);
    index_tables(check);
    ny_roster_load(check->node->roster_log, &seats);
    for (size_t i = 0; code == NY_OK && i < seats.count; i++) {
        const ny_id *id = &seats.items[i].tablet_id;
        if (seats.items[i].state != NY_SEAT_HELD) continue;
        const ny_root *data = ny_node_find_data_root(check->node, seats.items[i].raft_id);
        /* The next start puts back what a copy was about to replace. */
        if (data && !has_folder(check, data, id, "") && has_folder(check, data, id, NY_REPLACED))
            verify_folder(check, data, id, NY_REPLACED);
        else check_tablet(check, &seats.items[i]);
    }
    free(seats.items);
    return code;
}

static void verify_logs(checker *check, bool may_be_new) {
    const ny_disk *disk = check->node->disk;
    check->summary->root_count = ny_disk_root_count(disk);
    for (size_t i = 0; i < ny_disk_root_count(disk); i++) {
        ny_status status;
        ny_root *root = ny_disk_root(disk, i);
        ny_wal_options options = ny_node_log_options(check->node, root, may_be_new);
        if (ny_root_health(root, &status) != NY_OK) report_disagreement(check, ny_root_path(root), &status);
        else if (ny_root_holds(root, NY_ROOT_WAL)) ny_wal_verify(&options, report_file, check);
        else if (ny_root_takes(root, NY_ROOT_WAL)) {
            ny_status_set(&status, NY_NOT_FOUND, "%s is missing: a start, or 'nyala fs update_dirs', makes it",
                          options.path);
            report_disagreement(check, options.path, &status);
        }
    }
}

static void verify_all_folders(checker *check) {
    for (size_t i = 0; i < ny_disk_root_count(check->node->disk); i++) {
        const ny_root *root = ny_disk_root(check->node->disk, i);
        ny_status ignored;
        ny_ids folders = {0};
        if (ny_root_health(root, &ignored) != NY_OK ||
            ny_node_list_folders(check->node, root, "", &folders, &ignored) != NY_OK)
            continue;
        for (size_t j = 0; j < folders.count; j++) verify_folder(check, root, &folders.items[j], "");
        free(folders.items);
    }
}

/* A file that another layer reads, and that may be missing. Its checksum covers its magic too. */
static void verify_envelope(checker *check, const char *directory, const char *name) {
    ny_status status;
    ny_buffer bytes = {0};
    char *path = ny_format("%s/%s", directory, name), magic[4] = {0};
    ny_code code = ny_path_read_all(check->node->os, path, MEMORY_LIMIT_BYTES, &bytes, &status);
    if (code == NY_OK) {
        if (bytes.size >= sizeof magic) memcpy(magic, bytes.data, sizeof magic);
        code = ny_envelope_open(ny_buffer_slice(&bytes), magic, UINT32_MAX, &(uint32_t){0}, &(ny_slice){0}, &status);
        if (code != NY_OK) ny_status_prefix(&status, "%s", path);
    }
    if (code != NY_NOT_FOUND) report_file(check, path, bytes.size, code == NY_OK ? NULL : &status);
    ny_buffer_free(&bytes);
    free(path);
}

static void check_directory(checker *check) {
    ny_node *node = check->node;
    const char *path = ny_disk_path(node->disk);
    ny_status status;
    ny_ids folders = {0};
    ny_code code = ny_node_list_folders(node, ny_node_metadata_root(node), "", &folders, &status);
    ny_member_file file;
    if (code == NY_OK) {
        code = ny_member_file_read(node->os, path, &file, &status);
        node->is_member = code == NY_OK;
        if (code == NY_NOT_FOUND) code = NY_OK;
    }
    bool may_be_new = folders.count == 0 && !node->is_member;
    verify_logs(check, may_be_new);
    verify_envelope(check, path, NY_PEERS_FILE);
    verify_envelope(check, path, NY_MASTERS_FILE);
    verify_envelope(check, path, NY_SCRUB_FILE);
    if (code == NY_OK) code = ny_node_open_logs(node, may_be_new, &status);
    if (code == NY_OK) code = node->is_member ? check_member(check, &status) : check_alone(check, &folders, &status);
    if (code != NY_OK) {
        verify_all_folders(check);
        ny_status_prefix(&status, "the database cannot be opened");
        report_disagreement(check, path, &status);
    }
    free(check->owners.items);
    free(folders.items);
}

ny_code ny_node_check_layout(ny_os *os, const ny_disk_layout *layout, ny_check_report *report, void *context,
                             ny_check_summary *summary, ny_status *status) {
    *summary = (ny_check_summary){0};
    checker check = {.report = report, .context = context, .summary = summary};
    ny_code code = ny_node_begin(os, layout, NY_DISK_INSPECT, MEMORY_LIMIT_BYTES, &check.node, status);
    if (code == NY_OK) {
        check_directory(&check);
    } else if (code == NY_CORRUPTION) {
        report_disagreement(&check, layout->directory ? layout->directory : "", status);
        code = NY_OK;
    }
    ny_node_free(check.node);
    ny_arena_free(&check.labels);
    return code;
}

ny_code ny_node_check(ny_os *os, const char *path, ny_check_report *report, void *context, ny_check_summary *summary,
                      ny_status *status) {
    return ny_node_check_layout(os, &(ny_disk_layout){.directory = path}, report, context, summary, status);
}
