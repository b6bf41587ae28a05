#include "node/check.h"

#include "node/internal.h"

#define MEMORY_LIMIT_BYTES (256 * NY_MIB) /* Only sizes the page cache: tablets are checked one at a time. */

typedef struct {
    ny_node *node;
    ny_check_report *report;
    void *context;
    ny_check_summary *summary;
    const char *table; /* The one being checked, or NULL. */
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

static char *tablet_path(const checker *check, const char *id) {
    return ny_format("%s/%s", ny_disk_tablets_path(check->node->disk), id);
}

/* Returns whether all its files are sound. */
static bool verify_files(checker *check, const char *path) {
    uint64_t problems_before = check->summary->problem_count;
    ny_tablet_verify(&check->node->env.tablet, path, report_file, check);
    return check->summary->problem_count == problems_before;
}

/* A tablet may be behind its table, since an alter reaches the catalog first. */
static ny_code compare_schemas(ny_replica *replica, const ny_schema *wanted, const char *path, ny_status *status) {
    const ny_schema *found = ny_tablet_schema(ny_replica_tablet(replica));
    ny_buffer a = {0}, b = {0};
    ny_schema_encode(found, &a);
    ny_schema_encode(wanted, &b);
    ny_code code = NY_OK;
    if (found->version >= wanted->version && !ny_slice_equal(ny_buffer_slice(&a), ny_buffer_slice(&b)))
        code = ny_fail(status, NY_CORRUPTION, "tablet %s: its schema (version %u) is not the catalog's (version %u)",
                       path, found->version, wanted->version);
    ny_buffer_free(&a);
    ny_buffer_free(&b);
    ny_schema_release(found);
    return code;
}

/* Its files, and then that its log entries follow from them. */
static void check_tablet(checker *check, const ny_table *table, ny_id id) {
    char *path = tablet_path(check, id.text);
    if (verify_files(check, path)) {
        ny_status status;
        ny_replica *replica = ny_replica_open(&check->node->env, ny_disk_tablets_path(check->node->disk), id.text);
        ny_code code = ny_replica_health(replica, &status);
        if (code == NY_OK) code = compare_schemas(replica, table->schema, path, &status);
        if (code != NY_OK) report_disagreement(check, path, &status);
        ny_replica_close(replica);
    }
    free(path);
}

/* Folders that the catalog does not name are what a crash left of a create or a drop, and hold nothing of value. */
static void check_tables(checker *check) {
    char *path = tablet_path(check, NY_CATALOG_TABLET_ID);
    verify_files(check, path);
    free(path);
    const ny_catalog *catalog = &check->node->catalog;
    for (size_t i = 0; i < catalog->tables.count; i++) {
        const ny_table *table = catalog->tables.items[i];
        check->table = table->name;
        check->summary->table_count++;
        for (uint32_t j = 0; j < table->partitioning.tablet_count; j++) {
            if (!ny_node_holds_tablet(check->node, table, j)) continue;
            check->summary->tablet_count++;
            check_tablet(check, table, table->tablet_ids[j]);
        }
    }
}

/* Without a catalog, the files of every folder can still be verified. */
static void check_folders(checker *check, const ny_ids *folders) {
    for (size_t i = 0; i < folders->count; i++) {
        char *path = tablet_path(check, folders->items[i].text);
        verify_files(check, path);
        free(path);
    }
}

static void check_directory(checker *check, const char *path) {
    ny_status status;
    ny_ids folders = {0};
    bool is_new = false;
    ny_code code = ny_node_list_folders(check->node, &folders, &status);
    ny_wal_options options = ny_node_log_options(check->node, folders.count == 0);
    ny_wal_verify(&options, report_file, check);
    if (code == NY_OK) code = ny_node_load_catalog(check->node, &folders, &is_new, &status);
    if (code == NY_OK && !is_new) check_tables(check);
    if (code != NY_OK) {
        check_folders(check, &folders);
        ny_status_prefix(&status, "the database cannot be opened");
        report_disagreement(check, path, &status);
    }
    free(folders.items);
}

ny_code ny_node_check(ny_os *os, const char *path, ny_check_report *report, void *context, ny_check_summary *summary,
                      ny_status *status) {
    *summary = (ny_check_summary){0};
    checker check = {.report = report, .context = context, .summary = summary};
    ny_code code = ny_node_begin(os, path, NY_DISK_INSPECT, MEMORY_LIMIT_BYTES, &check.node, status);
    if (code == NY_OK) {
        check_directory(&check, path);
    } else if (code == NY_CORRUPTION) {
        report_disagreement(&check, path, status);
        code = NY_OK;
    }
    ny_node_free(check.node);
    return code;
}
