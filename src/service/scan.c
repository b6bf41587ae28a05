/* A read of one key is tried on the event loop, and ends there if its pages are cached. All else runs on a worker. */
#include "service/scan.h"

#include "rpc/convert/checksum.h"
#include "rpc/convert/rows.h"
#include "service/scan_call.h"

enum {
    /* Kudu fills a batch a hundred rows at a time, so clients that ask for a byte do not expect a call for each row. */
    BATCH_ROWS_MIN = 100,
    BATCH_ROWS_MIN_BYTES_MAX = 128 << 10,
    BATCH_BYTES_DEFAULT = 1 << 20,
    BATCH_BYTES_MAX = 8 << 20,
    SPARE_BYTES_MAX = 3 << 20,
    BATCH_ROWS_MAX = 1 << 30, /* Rows without columns take no bytes. */
    BATCH_MICROS_MAX = 500 * 1000,
    /* A scan waits for other servers a third of the time it has left, and at most this long. */
    PATIENCE_MICROS_MAX = 5 * 1000 * 1000,
    PATIENCE_SHARE = 3,
    LIGHT_ITEMS_MAX = 300, /* Columns or predicates that the loop can afford to look at. */
};

ny_tablet_error ny_tablet_error_of(ny_status *status, ny_tablet_error otherwise) {
    if (status->code == NY_ILLEGAL_STATE) return NY_TABLET_ERROR(TABLET_FAILED);
    if (status->code != NY_ABORTED) return otherwise;
    status->code = NY_NOT_FOUND;
    return NY_TABLET_ERROR(TABLET_NOT_FOUND);
}

void ny_scan_refuse(ny_call *call, ProtobufCMessage *reply, Kudu__Tserver__TabletServerErrorPB **field,
                    ny_tablet_error error, const ny_status *status) {
    if (status->code == NY_SERVICE_UNAVAILABLE && error != NY_TABLET_ERROR(TABLET_NOT_RUNNING)) {
        ny_call_fail(call, NY_RPC_TOO_BUSY, "%s", status->message);
    } else if (status->code == NY_NOT_AUTHORIZED) {
        ny_call_fail(call, NY_RPC_FATAL_UNAUTHORIZED, "%s", status->message);
    } else {
        *field = ny_message_new(ny_call_arena(call), &kudu__tserver__tablet_server_error_pb__descriptor);
        (*field)->code = error;
        (*field)->status = ny_status_to_wire(status, ny_call_arena(call));
        ny_call_reply(call, reply);
    }
}

static void refuse(const ny_scan_call *scan, ny_tablet_error error, const ny_status *status) {
    Kudu__Tserver__ScanResponsePB rows = KUDU__TSERVER__SCAN_RESPONSE_PB__INIT;
    Kudu__Tserver__ChecksumResponsePB sum = KUDU__TSERVER__CHECKSUM_RESPONSE_PB__INIT;
    if (scan->is_denied) ny_permit_refuse(scan->call, "Scan", status);
    else if (scan->is_checksum) ny_scan_refuse(scan->call, &sum.base, &sum.error, error, status);
    else ny_scan_refuse(scan->call, &rows.base, &rows.error, error, status);
}

/* What one call took from its scanner. */
typedef struct {
    ny_row_block *block;  /* NULL for a checksum, and for a call that only closes. */
    ny_whole_block whole; /* If it is made, the block stays empty. */
    int64_t row_count;
    bool has_last_key, has_more;
    ny_buffer last_key;
    ny_id scanner_id;
    bool shows_blocks;
    uint64_t blocks_read, blocks_pruned;
} batch;

/* To allocate a large reply's columns anew costs a tenth of filling them, so the next call of a scan takes the last's.
 */
static ny_row_block *take_block(const ny_scan_call *scan, const ny_scanner_facts *facts) {
    ny_block_layout layout = (ny_block_layout)facts->format;
    ny_row_block *spare =
        scan->opening || scan->batch_rows_min ? NULL : atomic_exchange(&scan->server->spare_block, NULL);
    if (spare && ny_row_block_reuse(spare, layout, facts->columns, facts->column_count)) return spare;
    ny_row_block_free(spare);
    return ny_row_block_create(layout, facts->columns, facts->column_count);
}

/* The call has ended, so this has only the server to go by. */
static void batch_free(ny_server *server, batch *taken) {
    size_t spare_bytes_max = server->rpc_bytes ? NY_MIN(server->rpc_bytes / 4, SPARE_BYTES_MAX) : SPARE_BYTES_MAX;
    if (taken->has_more && taken->block && ny_row_block_memory_bytes(taken->block) <= spare_bytes_max)
        taken->block = atomic_exchange(&server->spare_block, taken->block);
    ny_row_block_free(taken->block);
    ny_buffer_free(&taken->last_key);
}

static size_t room_bytes(const ny_scan_call *scan, const batch *taken) {
    return taken->row_count < scan->batch_rows_min ? BATCH_ROWS_MIN_BYTES_MAX : scan->batch_bytes;
}

static bool take_as_whole(ny_scan_call *scan, ny_scanner *scanner, ny_scanner_rows rows, batch *taken) {
    const ny_scanner_facts *facts = ny_scanner_get_facts(scanner);
    return facts->format == NY_LAYOUT_COLUMNS && taken->row_count == 0 && ny_scanner_ends_after(scanner, rows.count) &&
           ny_whole_block_make(facts->columns, facts->column_count, rows.columns, rows.first, rows.count,
                               room_bytes(scan, taken), ny_call_arena(scan->call), &taken->whole);
}

static void take_rows(ny_scan_call *scan, ny_scanner *scanner, ny_scanner_rows rows, batch *taken) {
    const ny_scanner_facts *facts = ny_scanner_get_facts(scanner);
    uint32_t count = rows.count;
    if (taken->row_count < scan->batch_rows_min)
        count = NY_MIN(count, scan->batch_rows_min - (uint32_t)taken->row_count);
    if (!taken->block)
        scan->checksum += ny_rows_checksum(facts->columns, rows.columns, facts->column_count, rows.first, count);
    else if (count < rows.count || !take_as_whole(scan, scanner, rows, taken))
        count = ny_row_block_append(taken->block, rows.columns, rows.first, count, room_bytes(scan, taken));
    taken->row_count += count;
    taken->has_last_key = rows.keys != NULL;
    if (rows.keys) {
        ny_slice key = ny_vector_bytes(rows.keys, rows.first + count - 1);
        taken->last_key.size = 0;
        ny_put_bytes(&taken->last_key, key.data, key.size);
    }
    ny_scanner_advance(scanner, count);
}

/* Decodes into the reply itself. */
static ny_code append_rows(const ny_scan_call *scan, ny_scanner *scanner, ny_vector *columns, batch *taken,
                           ny_status *status) {
    uint32_t count = 0;
    ny_code code = ny_scanner_append(scanner, columns, &count, status);
    if (count == 0) return code;
    uint32_t kept = ny_row_block_keep(taken->block, count, room_bytes(scan, taken));
    if (kept < count) ny_scanner_take_back(scanner, columns, count - kept);
    taken->row_count += kept;
    return NY_OK;
}

/* The last peek lets a reply say that it is the last, which saves its client a call. Where rows are hidden, it would
 * also tell whether any follow. */
static ny_code fill_batch(ny_scan_call *scan, ny_scanner *scanner, batch *taken, ny_status *status) {
    const ny_scanner_facts *facts = ny_scanner_get_facts(scanner);
    if (!scan->is_checksum && facts->format == NY_FORMAT_CHECKSUM)
        return ny_fail(status, NY_NOT_AUTHORIZED, "the scanner was opened for a checksum");
    if (!scan->is_checksum) taken->block = take_block(scan, facts);
    for (bool is_full = false; scan->batch_bytes > 0 && !ny_scanner_has_ended(scanner);) {
        ny_scanner_rows rows = {0};
        ny_vector *columns = taken->block && !is_full ? ny_row_block_open_columns(taken->block) : NULL;
        ny_code code = columns && ny_scanner_can_append(scanner) ? append_rows(scan, scanner, columns, taken, status)
                                                                 : ny_scanner_peek(scanner, &rows, status);
        if (code != NY_OK || is_full) return code;
        if (rows.count > 0) take_rows(scan, scanner, rows, taken);
        is_full = (taken->block && ny_row_block_bytes(taken->block) >= room_bytes(scan, taken)) ||
                  taken->row_count >= BATCH_ROWS_MAX ||
                  ny_os_monotonic_micros(scan->server->os) - scan->started_micros >= BATCH_MICROS_MAX;
        if (is_full && facts->hides_rows) break;
    }
    return NY_OK;
}

static Kudu__Tserver__ResourceMetricsPB measure(const ny_scan_call *scan) {
    Kudu__Tserver__ResourceMetricsPB metrics = KUDU__TSERVER__RESOURCE_METRICS_PB__INIT;
    uint64_t now = ny_os_monotonic_micros(scan->server->os);
    NY_SET_FIELD(&metrics, queue_duration_nanos, (int64_t)(scan->started_micros - scan->arrived_micros) * 1000);
    NY_SET_FIELD(&metrics, total_duration_nanos, (int64_t)(now - scan->arrived_micros) * 1000);
    return metrics;
}

static void reply_with_checksum(const ny_scan_call *scan, const batch *taken) {
    Kudu__Tserver__ResourceMetricsPB metrics = measure(scan);
    Kudu__Tserver__ChecksumResponsePB reply = KUDU__TSERVER__CHECKSUM_RESPONSE_PB__INIT;
    reply.resource_metrics = &metrics;
    NY_SET_FIELD(&reply, checksum, scan->checksum);
    NY_SET_FIELD(&reply, rows_checksummed, taken->row_count);
    NY_SET_FIELD(&reply, has_more_results, taken->has_more);
    if (taken->has_more) NY_SET_FIELD(&reply, scanner_id, ny_field_text(taken->scanner_id.text));
    if (scan->has_snapshot) NY_SET_FIELD(&reply, snap_timestamp, scan->snapshot);
    ny_call_reply(scan->call, &reply.base);
}

static void reply_with_rows(const ny_scan_call *scan, const batch *taken) {
    Kudu__Tserver__ResourceMetricsPB metrics = measure(scan);
    if (taken->shows_blocks) {
        NY_SET_FIELD(&metrics, blocks_read, taken->blocks_read);
        NY_SET_FIELD(&metrics, blocks_pruned, taken->blocks_pruned);
    }
    Kudu__Tserver__ScanResponsePB reply = KUDU__TSERVER__SCAN_RESPONSE_PB__INIT;
    reply.resource_metrics = &metrics;
    NY_SET_FIELD(&reply, has_more_results, taken->has_more);
    NY_SET_FIELD(&reply, propagated_timestamp, ny_node_now(scan->server->node));
    if (taken->has_more) NY_SET_FIELD(&reply, scanner_id, ny_field_text(taken->scanner_id.text));
    if (taken->has_last_key) NY_SET_FIELD(&reply, last_primary_key, ny_field_bytes(ny_buffer_slice(&taken->last_key)));
    if (scan->has_snapshot) NY_SET_FIELD(&reply, snap_timestamp, scan->snapshot);
    reply.columnar_data = taken->whole.wire;
    const ny_slice *sidecars = taken->whole.sidecars;
    size_t count = taken->whole.sidecar_count;
    if (taken->block && !taken->whole.wire)
        count = ny_row_block_to_wire(taken->block, ny_call_arena(scan->call), &reply, &sidecars);
    ny_call_reply_with_sidecars(scan->call, &reply.base, sidecars, count);
}

static void reply(const ny_scan_call *scan, const batch *taken) {
    if (scan->is_checksum) reply_with_checksum(scan, taken);
    else reply_with_rows(scan, taken);
}

static uint64_t scanner_lifetime_ms(const ny_server *server) {
    return (uint64_t)server->flags->scanner_ttl_ms;
}

/* Ends the call, and parks or closes the scanner. After a failure the call is still the caller's. */
static ny_code serve_batch(ny_scan_call *scan, ny_scanner *scanner, ny_status *status) {
    ny_server *server = scan->server;
    batch taken = {.shows_blocks = !ny_scanner_get_facts(scanner)->hides_rows};
    ny_scan_counts before = ny_scanner_get_counts(scanner);
    ny_code code = fill_batch(scan, scanner, &taken, status);
    ny_scan_counts after = ny_scanner_get_counts(scanner);
    taken.blocks_read = after.blocks_read - before.blocks_read;
    taken.blocks_pruned = after.blocks_pruned - before.blocks_pruned;
    if (code == NY_OK) ny_scanner_note_served(scanner);
    taken.has_more = code == NY_OK && !scan->closes && !ny_scanner_has_ended(scanner);
    if (taken.has_more)
        taken.scanner_id = ny_scanner_park(scanner, ny_call_user(scan->call), scanner_lifetime_ms(scan->server));
    else ny_scanner_close(scanner);
    if (code == NY_OK) reply(scan, &taken);
    batch_free(server, &taken);
    return code;
}

static void close_scanner(const ny_scan_call *scan) {
    ny_status status;
    ny_code code = ny_scanner_dismiss(scan->server->node, scan->scanner_id, ny_call_user(scan->call), &status);
    if (code == NY_OK || code == NY_NOT_FOUND) reply(scan, &(batch){0});
    else refuse(scan, NY_TABLET_ERROR(UNKNOWN_ERROR), &status);
}

static void run_on_worker(void *context, ny_call *call) {
    ny_scan_call *scan = context;
    scan->started_micros = ny_os_monotonic_micros(scan->server->os);
    if (!scan->opening && scan->closes && scan->batch_bytes == 0) {
        close_scanner(scan);
        return;
    }
    ny_status status;
    ny_scanner *scanner = NULL;
    ny_tablet_error error = NY_TABLET_ERROR(UNKNOWN_ERROR);
    ny_code code = NY_OK;
    if (scan->opening) {
        code = ny_scan_call_open(scan, &scanner, &error, &status);
    } else {
        code = ny_scanner_resume(scan->server->node, scan->scanner_id, ny_call_user(call), scan->call_number, &scanner,
                                 &status);
        error = code == NY_NOT_FOUND ? NY_TABLET_ERROR(SCANNER_EXPIRED) : NY_TABLET_ERROR(INVALID_SCAN_CALL_SEQ_ID);
    }
    if (code != NY_OK) refuse(scan, error, &status);
    else if (scanner && serve_batch(scan, scanner, &status) != NY_OK)
        refuse(scan,
               status.code == NY_ILLEGAL_STATE ? NY_TABLET_ERROR(TABLET_NOT_RUNNING) : NY_TABLET_ERROR(UNKNOWN_ERROR),
               &status);
}

static void move_to_worker(void *context) {
    ny_scan_call *scan = context;
    ny_call_continue_on(scan->call, scan->server->workers, run_on_worker, scan);
}

static bool may_read_one_key(const ny_scan_call *scan) {
    const Kudu__Tserver__NewScanRequestPB *wire = scan->opening;
    if (!wire || scan->is_checksum || scan->batch_bytes == 0 || wire->order_mode == KUDU__ORDER_MODE__ORDERED ||
        wire->has_nyala_txn_id || wire->n_projected_columns > LIGHT_ITEMS_MAX ||
        wire->n_column_predicates > LIGHT_ITEMS_MAX || wire->n_deprecated_range_predicates > 0 ||
        wire->start_primary_key.len > NY_KEY_BYTES_MAX || wire->stop_primary_key.len > NY_KEY_BYTES_MAX)
        return false;
    for (size_t i = 0; i < wire->n_column_predicates; i++) {
        const Kudu__ColumnPredicatePB *predicate = wire->column_predicates[i];
        if (predicate->predicate_case != KUDU__COLUMN_PREDICATE_PB__PREDICATE_EQUALITY ||
            predicate->equality->value.len > NY_KEY_BYTES_MAX)
            return false;
    }
    return wire->n_column_predicates > 0 || (wire->has_start_primary_key && wire->has_stop_primary_key);
}

/* False if a worker must start over, which is also how every failure gets reported. */
static bool try_on_loop(ny_scan_call *scan) {
    ny_status status;
    ny_scanner *scanner = NULL;
    ny_tablet_error error;
    if (ny_scan_call_open(scan, &scanner, &error, &status) != NY_OK) return false;
    if (!scanner) return true;
    if (!ny_scanner_get_facts(scanner)->is_point) {
        ny_scanner_close(scanner);
        return false;
    }
    ny_cache_forbid_misses(true);
    ny_code code = serve_batch(scan, scanner, &status);
    ny_cache_forbid_misses(false);
    return code == NY_OK;
}

/* Several replies must fit in the memory for those that wait to be sent. */
static size_t batch_bytes_max(const ny_server *server) {
    return server->rpc_bytes ? NY_MIN(server->rpc_bytes / 8, BATCH_BYTES_MAX) : BATCH_BYTES_MAX;
}

static ny_scan_call *scan_call_new(ny_server *server, ny_call *call, bool has_batch_bytes, size_t batch_bytes) {
    ny_scan_call *scan = ny_arena_alloc(ny_call_arena(call), sizeof *scan);
    uint64_t now = ny_os_monotonic_micros(server->os);
    uint64_t left_micros = NY_MAX(ny_call_deadline_micros(call), now) - now;
    *scan = (ny_scan_call){
        .server = server,
        .call = call,
        .arrived_micros = now,
        .started_micros = now,
        .batch_rows_min = batch_bytes > 0 && batch_bytes < BATCH_ROWS_MIN_BYTES_MAX ? BATCH_ROWS_MIN : 0,
        .batch_bytes = NY_MIN(has_batch_bytes ? batch_bytes : BATCH_BYTES_DEFAULT, batch_bytes_max(server)),
        .wait.waiter = {.wake = move_to_worker, .context = scan},
        .wait.give_up_micros = now + 1 + NY_MIN(left_micros / PATIENCE_SHARE, PATIENCE_MICROS_MAX),
    };
    return scan;
}

static void begin(ny_scan_call *scan, bool names_scanner) {
    if (names_scanner == (scan->opening != NULL)) {
        ny_call_fail(scan->call, NY_RPC_APPLICATION, "a request must either name a scanner or ask for a new one");
        return;
    }
    /* Only the call that opens may ask for nothing: the others must make progress. */
    if (!scan->opening && !scan->closes) scan->batch_bytes = NY_MAX(scan->batch_bytes, 1);
    if (!may_read_one_key(scan) || !try_on_loop(scan)) move_to_worker(scan);
}

static void handle_scan(void *server, ny_call *call) {
    const Kudu__Tserver__ScanRequestPB *request = ny_call_request(call);
    ny_scan_call *scan = scan_call_new(server, call, request->has_batch_size_bytes, request->batch_size_bytes);
    scan->opening = request->new_scan_request;
    scan->scanner_id = ny_field_slice(request->scanner_id);
    scan->call_number = request->call_seq_id;
    scan->closes = request->close_scanner;
    if (scan->opening && !ny_permit_obtain(server, call, scan->opening->authz_token, &scan->permit)) return;
    begin(scan, request->has_scanner_id);
}

static void handle_checksum(void *server, ny_call *call) {
    if (!ny_permit_demand_admin(server, call)) return;
    const Kudu__Tserver__ChecksumRequestPB *request = ny_call_request(call);
    ny_scan_call *scan = scan_call_new(server, call, request->has_batch_size_bytes, request->batch_size_bytes);
    scan->is_checksum = true;
    scan->opening = request->new_request;
    scan->call_number = request->call_seq_id;
    scan->closes = request->close_scanner;
    if (request->continue_request) {
        scan->scanner_id = ny_field_slice(request->continue_request->scanner_id);
        scan->checksum = request->continue_request->previous_checksum;
    }
    begin(scan, request->continue_request != NULL);
}

static void handle_keep_alive(void *context, ny_call *call) {
    const ny_server *server = context;
    const Kudu__Tserver__ScannerKeepAliveRequestPB *request = ny_call_request(call);
    Kudu__Tserver__ScannerKeepAliveResponsePB response = KUDU__TSERVER__SCANNER_KEEP_ALIVE_RESPONSE_PB__INIT;
    ny_status status;
    if (ny_scanner_keep_alive(server->node, ny_field_slice(request->scanner_id), ny_call_user(call),
                              scanner_lifetime_ms(server), &status) == NY_OK)
        ny_call_reply(call, &response.base);
    else ny_scan_refuse(call, &response.base, &response.error, NY_TABLET_ERROR(SCANNER_EXPIRED), &status);
}

static ny_code start(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    static const ny_rpc_method methods[] = {
        {"Scan", &kudu__tserver__scan_request_pb__descriptor, handle_scan, false, NY_FOR_USERS},
        {"ScannerKeepAlive", &kudu__tserver__scanner_keep_alive_request_pb__descriptor, handle_keep_alive, false,
         NY_FOR_USERS},
        {"Checksum", &kudu__tserver__checksum_request_pb__descriptor, handle_checksum, false, NY_FOR_USERS},
        {"SplitKeyRange", &kudu__tserver__split_key_range_request_pb__descriptor, ny_split_key_range, true,
         NY_FOR_USERS},
    };
    *out = (ny_rpc_service){
        .name = "kudu.tserver.TabletServerService",
        .methods = methods,
        .method_count = NY_COUNT(methods),
        .features = NY_RPC_FEATURE(KUDU__TSERVER__TABLET_SERVER_FEATURES__COLUMN_PREDICATES) |
                    NY_RPC_FEATURE(KUDU__TSERVER__TABLET_SERVER_FEATURES__PAD_UNIXTIME_MICROS_TO_16_BYTES) |
                    NY_RPC_FEATURE(KUDU__TSERVER__TABLET_SERVER_FEATURES__COLUMNAR_LAYOUT_FEATURE) |
                    NY_RPC_FEATURE(KUDU__TSERVER__TABLET_SERVER_FEATURES__BLOOM_FILTER_PREDICATE_V2),
        .context = server,
        .pool = server->workers,
    };
    return NY_OK;
}

static void free_service(void *context) {
    ny_server *server = context;
    ny_row_block_free(atomic_exchange(&server->spare_block, NULL));
}

const ny_service ny_scan_service = {.start = start, .free = free_service};
