/* A scan of a table is a scan of each tablet that can match, all opened at once so that they pin the snapshot. */
#include "client/scan_shortcuts.h"

#include "client/internal.h"
#include "tablet/scan_shortcuts.h"

struct ny_table_scan {
    char *table_name;
    ny_remote_scan *remote; /* Or else the rest. */
    NY_ARRAY(ny_scan *) tablets;
    NY_ARRAY(uint32_t) numbers; /* Theirs in the table. */
    atomic_size_t first_open;   /* The tablets before this have no work left to hand out. */
};

struct ny_table_reader {
    ny_table_scan *scan;
    ny_remote_reader *remote; /* Or else the next two. */
    size_t tablet;
    ny_scan_reader *reader;       /* Of that tablet, or NULL. */
    const ny_predicate *optional; /* Or NULL. */
};

static void close_tablets(ny_table_scan *scan) {
    for (size_t i = 0; i < scan->tablets.count; i++) ny_scan_close(scan->tablets.items[i]);
    scan->tablets.count = scan->numbers.count = 0;
}

typedef struct {
    ny_table_scan *scan;
    const ny_scan_spec *spec;
    uint32_t first_tablet, end_tablet;
    const ny_staged *staged; /* Or NULL. */
} scan_request;

static ny_code choose_tablets(const ny_table *table, const scan_request *request, bool *may_match, ny_status *status) {
    const ny_scan_spec *spec = request->spec;
    for (uint32_t i = 0; i < spec->column_count; i++)
        if (ny_schema_find_id(table->schema, spec->column_ids[i]) < 0)
            return ny_fail(status, NY_INVALID_ARGUMENT, "column id %u does not exist; it may have been dropped",
                           spec->column_ids[i]);
    ny_arena arena = {0};
    ny_conjunction conjunction;
    ny_code code =
        ny_predicates_normalize(table->schema, spec->predicates, spec->predicate_count, &arena, &conjunction, status);
    if (code == NY_OK) ny_partitioning_prune(&table->partitioning, table->schema, &conjunction, may_match);
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++)
        may_match[i] &= i >= request->first_tablet && i < request->end_tablet;
    ny_arena_free(&arena);
    return code;
}

static ny_code open_tablets(ny_node *node, const ny_table *table, void *context, ny_status *status) {
    const scan_request *request = context;
    close_tablets(request->scan);
    bool *may_match = NY_NEW_ARRAY(bool, table->partitioning.tablet_count);
    ny_code code = choose_tablets(table, request, may_match, status);
    if (code == NY_OK) code = ny_node_secure_snapshot(node, request->spec->snapshot, status);
    for (uint32_t i = 0; code == NY_OK && i < table->partitioning.tablet_count; i++) {
        if (!may_match[i]) continue;
        ny_scan *tablet = NULL;
        ny_scan_spec spec = *request->spec;
        if (ny_staged_latest(request->staged, &table->tablet_ids[i])) spec.transaction = request->staged->terms.id;
        code = ny_node_open_scan(node, table, i, &spec, &tablet, status);
        if (code != NY_OK) break;
        NY_PUSH(request->scan->tablets, tablet);
        NY_PUSH(request->scan->numbers, i);
    }
    free(may_match);
    return code;
}

static ny_code open_remote(ny_remote *remote, const ny_table *table, const scan_request *request, ny_status *status) {
    bool *may_match = NY_NEW_ARRAY(bool, table->partitioning.tablet_count);
    ny_scan_spec pruning = *request->spec;
    if (!ny_remote_can_prune(remote, table, &pruning)) pruning.predicate_count = 0;
    scan_request choice = *request;
    choice.spec = &pruning;
    ny_code code = choose_tablets(table, &choice, may_match, status);
    if (code == NY_OK)
        code = ny_remote_scan_open(remote, table, request->spec, may_match, request->staged, &request->scan->remote,
                                   status);
    free(may_match);
    return code;
}

ny_code ny_table_scan_open_tablets(ny_client *client, const ny_table *table, const ny_scan_spec *spec, uint32_t first,
                                   uint32_t end, ny_table_scan **out, ny_status *status) {
    ny_table_scan *scan = NY_NEW(ny_table_scan);
    scan->table_name = ny_strdup(table->name);
    ny_scan_spec own = *spec;
    own.schema = table->schema;
    if (spec->is_of_the_present && (client->node || client->staged)) {
        own.snapshot = ny_client_snapshot(client);
        own.is_of_the_present = false;
    }
    scan_request request = {scan, &own, first, end, own.snapshot == client->snapshot ? client->staged : NULL};
    if (own.snapshot == client->watched_snapshot && ny_id_equal(&table->id, &client->watched))
        atomic_store(&client->has_scanned_watched, true);
    ny_code code = NY_OK;
    if (client->remote) code = open_remote(client->remote, table, &request, status);
    else if (end == UINT32_MAX) code = ny_node_with_table(client->node, table, open_tablets, &request, status);
    else code = open_tablets(client->node, table, &request, status); /* A newer table may number them otherwise. */
    if (code != NY_OK) ny_table_scan_close(scan);
    *out = code == NY_OK ? scan : NULL;
    return code;
}

ny_code ny_table_scan_open(ny_client *client, const ny_table *table, const ny_scan_spec *spec, ny_table_scan **out,
                           ny_status *status) {
    return ny_table_scan_open_tablets(client, table, spec, 0, UINT32_MAX, out, status);
}

ny_code ny_table_count_rows(ny_client *client, const ny_table *table, ny_timestamp snapshot, bool *is_known,
                            uint64_t *count, ny_status *status) {
    *is_known = false;
    *count = 0;
    if (client->remote || table->is_changes) return NY_OK;
    ny_table_scan *scan = NULL;
    ny_code code = ny_table_scan_open(client, table, &(ny_scan_spec){.snapshot = snapshot}, &scan, status);
    *is_known = code == NY_OK;
    for (size_t i = 0; *is_known && i < scan->tablets.count; i++) {
        uint64_t rows;
        *is_known = ny_scan_knows_row_count(scan->tablets.items[i], &rows);
        *count += rows;
    }
    ny_table_scan_close(scan);
    return code;
}

/* Tablets of later ranges come first too. */
void ny_table_scan_turn_round(ny_table_scan *scan) {
    for (size_t first = 0, last = scan->tablets.count; first < last--; first++) {
        ny_scan *tablet = scan->tablets.items[first];
        uint32_t number = scan->numbers.items[first];
        scan->tablets.items[first] = scan->tablets.items[last];
        scan->numbers.items[first] = scan->numbers.items[last];
        scan->tablets.items[last] = tablet;
        scan->numbers.items[last] = number;
    }
    for (size_t i = 0; i < scan->tablets.count; i++) ny_scan_turn_round(scan->tablets.items[i]);
}

uint64_t ny_table_scan_row_bound(const ny_table_scan *scan) {
    if (scan->remote) return ny_remote_scan_row_bound(scan->remote);
    uint64_t rows = 0;
    for (size_t i = 0; i < scan->tablets.count; i++) rows += ny_scan_row_bound(scan->tablets.items[i]);
    return rows;
}

ny_scan_counts ny_table_scan_get_counts(const ny_table_scan *scan) {
    if (scan->remote) return ny_remote_scan_get_counts(scan->remote);
    ny_scan_counts sum = {0};
    for (size_t i = 0; i < scan->tablets.count; i++) {
        ny_scan_counts counts = ny_scan_get_counts(scan->tablets.items[i]);
        sum.blocks_read += counts.blocks_read;
        sum.blocks_pruned += counts.blocks_pruned;
        sum.rows_returned += counts.rows_returned;
    }
    return sum;
}

ny_scan_account ny_table_scan_account(const ny_table_scan *scan) {
    if (scan->remote) return ny_remote_scan_account(scan->remote);
    return (ny_scan_account){ny_table_scan_get_counts(scan), (uint32_t)scan->tablets.count, true};
}

void ny_table_scan_close(ny_table_scan *scan) {
    if (!scan) return;
    ny_remote_scan_close(scan->remote);
    close_tablets(scan);
    free(scan->tablets.items);
    free(scan->numbers.items);
    free(scan->table_name);
    free(scan);
}

ny_table_reader *ny_table_reader_open(ny_table_scan *scan) {
    ny_table_reader *reader = NY_NEW(ny_table_reader);
    reader->scan = scan;
    if (scan->remote) reader->remote = ny_remote_reader_open(scan->remote);
    return reader;
}

static ny_code read_local(ny_table_reader *reader, ny_rows *rows, ny_status *status) {
    ny_table_scan *scan = reader->scan;
    for (;;) {
        if (!reader->reader) {
            reader->tablet = atomic_load(&scan->first_open);
            *rows = (ny_rows){0};
            if (reader->tablet == scan->tablets.count) return NY_OK;
            reader->reader = ny_scan_reader_open(scan->tablets.items[reader->tablet]);
            if (reader->optional) ny_scan_reader_may_skip(reader->reader, reader->optional);
        }
        ny_code code = ny_scan_reader_next(reader->reader, rows, status);
        if (code != NY_OK || rows->count > 0) return code;
        ny_scan_reader_close(reader->reader);
        reader->reader = NULL;
        size_t finished = reader->tablet;
        atomic_compare_exchange_strong(&scan->first_open, &finished, finished + 1);
    }
}

ny_code ny_table_reader_next(ny_table_reader *reader, ny_rows *rows, ny_status *status) {
    ny_code code =
        reader->remote ? ny_remote_reader_next(reader->remote, rows, status) : read_local(reader, rows, status);
    if (code != NY_OK) ny_status_prefix(status, "table %s", reader->scan->table_name);
    return code;
}

void ny_table_reader_may_skip(ny_table_reader *reader, const ny_predicate *unless) {
    reader->optional = unless;
    if (reader->reader) ny_scan_reader_may_skip(reader->reader, unless);
}

uint32_t ny_table_reader_tablet(const ny_table_reader *reader) {
    return reader->remote ? ny_remote_reader_tablet(reader->remote) : reader->scan->numbers.items[reader->tablet];
}

void ny_table_reader_close(ny_table_reader *reader) {
    if (!reader) return;
    ny_remote_reader_close(reader->remote);
    ny_scan_reader_close(reader->reader);
    free(reader);
}
