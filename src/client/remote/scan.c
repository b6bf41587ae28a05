/* What a scan asks of the tablets, and turning their replies into rows. A predicate that the wire cannot carry exactly
 * goes out in a looser form, with its column added to the projection, and is tested again here. One on a
 * masked key, which servers refuse, is tested only here. */
#include "client/remote/streams.h"
#include "rpc/convert/predicate.h"
#include "rpc/convert/rows.h"
#include "rpc/convert/schema.h"

typedef struct {
    ny_predicate predicate;
    uint32_t slot;
} recheck;

struct ny_remote_scan {
    const ny_table *table;
    ny_arena arena;
    ny_table_view view;
    Kudu__Tserver__NewScanRequestPB request;
    NY_ARRAY(ny_reply_column) slots; /* The columns that come back, each once. */
    uint32_t *slot_ids;
    NY_ARRAY(uint32_t) projection; /* The caller's, as slots. */
    NY_ARRAY(recheck) rechecks;
    ny_streams *streams;
    uint64_t row_bound;
    atomic_uint_fast64_t received_rows, returned_rows;
};

struct ny_remote_reader {
    ny_remote_scan *scan;
    ny_rpc_reply *reply; /* Or NULL. It and the room hold what was received. */
    ny_buffer room;
    ny_vector *received; /* By slot. */
    uint32_t tablet, received_count, next_row;
    ny_vector *selected, *views; /* By projected column. */
    uint16_t *selection;         /* This and `selected` only if there are rechecks. */
};

static const ny_column *column_of(const ny_remote_scan *scan, uint32_t id) {
    return &scan->table->schema->columns[ny_schema_find_id(scan->table->schema, id)];
}

static uint32_t slot_for(ny_remote_scan *scan, uint32_t id) {
    uint32_t slot = 0;
    while (slot < scan->slots.count && scan->slot_ids[slot] != id) slot++;
    if (slot < scan->slots.count) return slot;
    ny_column column = *column_of(scan, id);
    column.auto_incrementing = false; /* Only a key column may say so, and a projection has none. */
    scan->slot_ids[slot] = id;
    NY_PUSH(scan->slots, (ny_reply_column){column.type, column.nullable});
    scan->request.projected_columns[scan->request.n_projected_columns++] =
        ny_column_to_wire(&column, false, NY_COLUMN_BARE, &scan->arena);
    return slot;
}

static ny_code add_predicates(ny_remote_scan *scan, const ny_scan_spec *spec, ny_status *status) {
    ny_conjunction all;
    ny_code code = ny_predicates_normalize(scan->table->schema, spec->predicates, spec->predicate_count, &scan->arena,
                                           &all, status);
    if (code != NY_OK) return code;
    if (all.matches_nothing) {
        NY_SET_FIELD(&scan->request, limit, 0); /* For tablets that could not be pruned. */
        return NY_OK;
    }
    scan->request.column_predicates =
        (Kudu__ColumnPredicatePB **)ny_arena_alloc(&scan->arena, all.count * sizeof(void *));
    for (uint32_t i = 0; i < all.count; i++) {
        const ny_predicate *predicate = &all.items[i];
        bool is_exact = false;
        if (!ny_authz_masks_key(&scan->view, scan->table->schema, predicate->column_id))
            scan->request.column_predicates[scan->request.n_column_predicates++] =
                ny_predicate_to_wire(predicate, column_of(scan, predicate->column_id), &scan->arena, &is_exact);
        if (!is_exact) NY_PUSH(scan->rechecks, (recheck){*predicate, slot_for(scan, predicate->column_id)});
    }
    return NY_OK;
}

static ProtobufCBinaryData keep_key(ny_remote_scan *scan, ny_slice key) {
    return (ProtobufCBinaryData){key.size, ny_arena_copy(&scan->arena, key.data, key.size)};
}

/* A user with rights to columns alone may count rows only by reading one of those. */
static void project_any_column(ny_remote_scan *scan) {
    const ny_schema *schema = scan->table->schema;
    for (uint32_t c = 0; scan->slots.count == 0 && c < schema->column_count; c++)
        if (ny_table_view_find(&scan->view, schema->columns[c].id)) (void)slot_for(scan, schema->columns[c].id);
}

static ny_code build_request(ny_remote_scan *scan, const ny_scan_spec *spec, ny_status *status) {
    if (spec->is_diff) return ny_fail(status, NY_NOT_SUPPORTED, "this client makes no diff scans of a server");
    Kudu__Tserver__NewScanRequestPB *request = &scan->request;
    *request = (Kudu__Tserver__NewScanRequestPB)KUDU__TSERVER__NEW_SCAN_REQUEST_PB__INIT;
    bool reads_latest = spec->is_of_the_present && !spec->ordered; /* Servers order only the rows of a snapshot. */
    NY_SET_FIELD(request, read_mode, reads_latest ? KUDU__READ_MODE__READ_LATEST : KUDU__READ_MODE__READ_AT_SNAPSHOT);
    if (!spec->is_of_the_present) NY_SET_FIELD(request, snap_timestamp, spec->snapshot);
    NY_SET_FIELD(request, row_format_flags, KUDU__TSERVER__ROW_FORMAT_FLAGS__COLUMNAR_LAYOUT);
    NY_SET_FIELD(request, nyala_types_version, scan->table->schema->version);
    if (spec->ordered) {
        NY_SET_FIELD(request, order_mode, KUDU__ORDER_MODE__ORDERED);
        NY_SET_FIELD(request, nyala_schema_version, scan->table->schema->version);
    }
    if (spec->start_key.size) NY_SET_FIELD(request, start_primary_key, keep_key(scan, spec->start_key));
    if (spec->stop_key.size) NY_SET_FIELD(request, stop_primary_key, keep_key(scan, spec->stop_key));
    size_t slots_max = scan->table->schema->column_count;
    NY_RESERVE(scan->slots, NY_MIN(slots_max, spec->column_count));
    NY_RESERVE(scan->projection, spec->column_count);
    scan->slot_ids = ny_arena_alloc(&scan->arena, slots_max * sizeof *scan->slot_ids);
    request->projected_columns = (Kudu__ColumnSchemaPB **)ny_arena_alloc(&scan->arena, slots_max * sizeof(void *));
    for (uint32_t i = 0; i < spec->column_count; i++) NY_PUSH(scan->projection, slot_for(scan, spec->column_ids[i]));
    if (!scan->view.selects_table) project_any_column(scan);
    ny_code code = add_predicates(scan, spec, status);
    if (spec->rows_wanted && !request->has_limit && scan->rechecks.count == 0)
        NY_SET_FIELD(request, limit, NY_MIN(spec->rows_wanted, (uint64_t)INT64_MAX));
    return code;
}

ny_code ny_remote_scan_open(ny_remote *remote, const ny_table *table, const ny_scan_spec *spec, const bool *may_match,
                            const ny_staged *staged, ny_remote_scan **out, ny_status *status) {
    *out = NULL;
    ny_remote_scan *scan = NY_NEW(ny_remote_scan);
    scan->table = ny_table_retain(table);
    scan->view = ny_authz_view(remote, table, &scan->arena);
    ny_code code = build_request(scan, spec, status);
    scan->row_bound = NY_ROW_BOUND_UNKNOWN;
    if (code == NY_OK && !spec->ordered && !spec->is_of_the_present && !ny_staged_touches(staged, table))
        code = ny_remote_row_bound(remote, table, spec->snapshot, &scan->row_bound, status);
    if (code != NY_OK) {
        ny_remote_scan_close(scan);
        return code;
    }
    scan->request.propagated_timestamp = atomic_load(&remote->latest);
    scan->request.has_propagated_timestamp = scan->request.propagated_timestamp != 0;
    scan->streams = ny_streams_open(remote, table, may_match, staged, &scan->request);
    *out = scan;
    return NY_OK;
}

uint64_t ny_remote_scan_row_bound(const ny_remote_scan *scan) {
    return scan->row_bound;
}

ny_scan_counts ny_remote_scan_get_counts(const ny_remote_scan *scan) {
    return (ny_scan_counts){.blocks_read = (atomic_load(&scan->received_rows) + NY_BLOCK_ROWS - 1) / NY_BLOCK_ROWS,
                            .rows_returned = atomic_load(&scan->returned_rows)};
}

ny_scan_account ny_remote_scan_account(const ny_remote_scan *scan) {
    ny_scan_account account = ny_streams_account(scan->streams);
    account.counts.rows_returned = atomic_load(&scan->returned_rows);
    return account;
}

void ny_remote_scan_close(ny_remote_scan *scan) {
    if (!scan) return;
    ny_streams_close(scan->streams);
    ny_table_release(scan->table);
    free(scan->slots.items);
    free(scan->projection.items);
    free(scan->rechecks.items);
    ny_arena_free(&scan->arena);
    free(scan);
}

ny_remote_reader *ny_remote_reader_open(ny_remote_scan *scan) {
    ny_remote_reader *reader = NY_NEW(ny_remote_reader);
    reader->scan = scan;
    reader->received = NY_NEW_ARRAY(ny_vector, scan->slots.count);
    reader->views = NY_NEW_ARRAY(ny_vector, scan->projection.count);
    if (scan->rechecks.count == 0) return reader;
    reader->selection = NY_NEW_ARRAY(uint16_t, NY_SCAN_ROWS_MAX);
    reader->selected = NY_NEW_ARRAY(ny_vector, scan->projection.count);
    for (size_t i = 0; i < scan->projection.count; i++)
        reader->selected[i].physical = ny_type_physical(scan->slots.items[scan->projection.items[i]].type);
    return reader;
}

/* Leaves no rows at the end of the scan. */
static ny_code receive(ny_remote_reader *reader, ny_status *status) {
    ny_remote_scan *scan = reader->scan;
    reader->received_count = reader->next_row = 0;
    ny_rpc_reply_free(reader->reply);
    ny_code code = ny_streams_next(scan->streams, &reader->reply, &reader->tablet, status);
    const ny_rpc_reply *reply = reader->reply;
    if (!reply) return code;
    uint32_t count = 0;
    code = ny_columns_from_wire(((const Kudu__Tserver__ScanResponsePB *)reply->message)->columnar_data, reply->sidecars,
                                reply->sidecar_count, scan->slots.items, (uint32_t)scan->slots.count, &reader->room,
                                reader->received, &count, status);
    if (code == NY_OK) reader->received_count = count;
    atomic_fetch_add(&scan->received_rows, reader->received_count);
    return code;
}

static uint32_t select_rows(ny_remote_reader *reader, uint32_t first, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) reader->selection[i] = (uint16_t)i;
    for (size_t at = 0; at < reader->scan->rechecks.count; at++) {
        const recheck *test = &reader->scan->rechecks.items[at];
        const ny_vector *cells = &reader->received[test->slot];
        uint32_t kept = 0;
        for (uint32_t i = 0; i < count; i++)
            if (ny_predicate_matches(&test->predicate, cells->physical,
                                     ny_vector_get(cells, first + reader->selection[i])))
                reader->selection[kept++] = reader->selection[i];
        count = kept;
    }
    return count;
}

static uint32_t cut_rows(ny_remote_reader *reader) {
    const ny_remote_scan *scan = reader->scan;
    uint32_t first = reader->next_row, count = NY_MIN(reader->received_count - first, (uint32_t)NY_SCAN_ROWS_MAX);
    reader->next_row += count;
    uint32_t kept = scan->rechecks.count ? select_rows(reader, first, count) : count;
    for (size_t i = 0; kept > 0 && i < scan->projection.count; i++) {
        const ny_vector *cells = &reader->received[scan->projection.items[i]];
        if (kept == count) {
            reader->views[i] = ny_vector_view(cells, first, count);
            continue;
        }
        ny_vector_clear(&reader->selected[i]);
        ny_vector_append_selected(&reader->selected[i], cells, first, reader->selection, kept);
        reader->views[i] = ny_vector_view(&reader->selected[i], 0, kept);
    }
    return kept;
}

ny_code ny_remote_reader_next(ny_remote_reader *reader, ny_rows *rows, ny_status *status) {
    *rows = (ny_rows){.columns = reader->views};
    while (rows->count == 0) {
        if (reader->next_row == reader->received_count) {
            ny_code code = receive(reader, status);
            if (code != NY_OK || reader->received_count == 0) return code;
        }
        rows->count = cut_rows(reader);
    }
    atomic_fetch_add(&reader->scan->returned_rows, rows->count);
    return NY_OK;
}

uint32_t ny_remote_reader_tablet(const ny_remote_reader *reader) {
    return reader->tablet;
}

void ny_remote_reader_close(ny_remote_reader *reader) {
    if (!reader) return;
    for (size_t i = 0; reader->selected && i < reader->scan->projection.count; i++)
        ny_vector_free(&reader->selected[i]);
    ny_rpc_reply_free(reader->reply);
    ny_buffer_free(&reader->room);
    free(reader->selection);
    free(reader->received);
    free(reader->selected);
    free(reader->views);
    free(reader);
}

ny_code ny_remote_count_rows(ny_remote *remote, const ny_table *table, uint64_t *count, ny_status *status) {
    *count = 0;
    bool *all = NY_NEW_ARRAY(bool, table->partitioning.tablet_count);
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) all[i] = true;
    ny_remote_scan *scan = NULL;
    ny_code code = ny_remote_scan_open(remote, table, &(ny_scan_spec){.snapshot = ny_remote_snapshot(remote)}, all,
                                       NULL, &scan, status);
    free(all);
    if (code != NY_OK) return code;
    ny_remote_reader *reader = ny_remote_reader_open(scan);
    while ((code = receive(reader, status)) == NY_OK && reader->received_count > 0) *count += reader->received_count;
    ny_remote_reader_close(reader);
    ny_remote_scan_close(scan);
    return code;
}
