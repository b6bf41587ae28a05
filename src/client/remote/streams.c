/* A few tablets are read at once, each a reply ahead of the consumer. Those after them are opened without reading, so
 * that they hold on to the snapshot however long the consumer takes. In an ordered scan the tablets deliver one after
 * another, and a lost scanner is replaced by one that starts after its last key. */
#include "client/remote/streams.h"

enum { READING_MAX = 4, ORDERED_READING_MAX = 16, OPEN_MAX = 32, BATCH_BYTES = 1 << 20 };
/* A scanner that has delivered rows cannot be replaced, so its server gets this long to come back. */
enum { PATIENCE_MS = 3000 };

typedef struct stream {
    TAILQ_ENTRY(stream) link;
    ny_route route;
    ny_scanner_lease lease;
    uint32_t call_number;
    bool is_reading;    /* Else it only opens. */
    bool is_calling;    /* `attempts` has begun. */
    bool has_delivered; /* Rows in no order, so it cannot start again. */
    bool has_last_key;
    ny_buffer last_key;
    ny_rpc_reply *rows; /* Yet to be drawn. */
    bool is_finished;
    ny_attempts attempts;
} stream;

struct ny_streams {
    ny_remote *remote;
    ny_bell *bell;
    const ny_table *table;
    Kudu__Tserver__NewScanRequestPB *request;
    bool is_ordered;
    atomic_uint_fast64_t blocks_read, blocks_pruned;
    atomic_bool lacks_blocks;
    atomic_bool is_driven; /* A thread is using the rest. */
    NY_ARRAY(uint32_t) tablets;
    ny_timestamp *staged_at; /* By tablet, or NULL outside a transaction. */
    size_t opened_count, finished_count;
    TAILQ_HEAD(, stream) open;
    ny_status failure;
};

ny_streams *ny_streams_open(ny_remote *remote, const ny_table *table, const bool *may_match, const ny_staged *staged,
                            Kudu__Tserver__NewScanRequestPB *request) {
    ny_streams *streams = NY_NEW(ny_streams);
    streams->remote = remote;
    streams->bell = ny_remote_lend_bell(remote);
    streams->table = table;
    streams->request = request;
    streams->is_ordered = request->order_mode == KUDU__ORDER_MODE__ORDERED;
    TAILQ_INIT(&streams->open);
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++)
        if (may_match[i]) NY_PUSH(streams->tablets, i);
    if (!staged) return streams;
    request->nyala_txn_id = staged->terms.id;
    streams->staged_at = NY_NEW_ARRAY(ny_timestamp, table->partitioning.tablet_count);
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++)
        streams->staged_at[i] = ny_staged_latest(staged, &table->tablet_ids[i]);
    return streams;
}

ny_scan_account ny_streams_account(const ny_streams *streams) {
    return (ny_scan_account){.counts = {.blocks_read = streams->blocks_read, .blocks_pruned = streams->blocks_pruned},
                             .tablets_read = (uint32_t)streams->tablets.count,
                             .has_blocks = !streams->lacks_blocks};
}

static void count_blocks(ny_streams *streams, const Kudu__Tserver__ResourceMetricsPB *metrics) {
    if (!metrics || !metrics->has_blocks_read) {
        streams->lacks_blocks = true;
        return;
    }
    streams->blocks_read += metrics->blocks_read;
    streams->blocks_pruned += metrics->blocks_pruned;
}

static ny_rpc_request scan_request(const Kudu__Tserver__ScanRequestPB *message) {
    return (ny_rpc_request){.service = NY_TABLET_SERVICE,
                            .method = "Scan",
                            .message = &message->base,
                            .reply_type = &kudu__tserver__scan_response_pb__descriptor,
                            .features = NY_RPC_FEATURE(KUDU__TSERVER__TABLET_SERVER_FEATURES__COLUMN_PREDICATES) |
                                        NY_RPC_FEATURE(KUDU__TSERVER__TABLET_SERVER_FEATURES__COLUMNAR_LAYOUT_FEATURE)};
}

static void close_scanner(ny_remote *remote, stream *one) {
    if (!one->lease.peer) return;
    Kudu__Tserver__ScanRequestPB message = KUDU__TSERVER__SCAN_REQUEST_PB__INIT;
    NY_SET_FIELD(&message, scanner_id, ny_field_bytes(ny_buffer_slice(&one->lease.id)));
    NY_SET_FIELD(&message, close_scanner, true);
    NY_SET_FIELD(&message, batch_size_bytes, 0);
    ny_remote_send_and_forget(remote, one->lease.peer, scan_request(&message));
    ny_lease_drop(remote, &one->lease);
}

static void remove_stream(ny_streams *streams, stream *one) {
    ny_attempts_abandon(&one->attempts);
    close_scanner(streams->remote, one);
    TAILQ_REMOVE(&streams->open, one, link);
    streams->finished_count++;
    ny_rpc_reply_free(one->rows);
    ny_buffer_free(&one->last_key);
    free(one);
}

void ny_streams_close(ny_streams *streams) {
    if (!streams) return;
    for (stream *one = TAILQ_FIRST(&streams->open), *next; one; one = next) {
        next = TAILQ_NEXT(one, link);
        remove_stream(streams, one);
    }
    free(streams->tablets.items);
    free(streams->staged_at);
    free(streams);
}

static ny_code send_call(ny_streams *streams, stream *one, ny_status *status) {
    Kudu__Tserver__ScanRequestPB message = KUDU__TSERVER__SCAN_REQUEST_PB__INIT;
    NY_SET_FIELD(&message, batch_size_bytes, one->is_reading ? BATCH_BYTES : 0);
    NY_SET_FIELD(&message, call_seq_id, one->call_number);
    ny_rpc_peer *peer = one->lease.peer;
    ny_arena arena = {0};
    if (peer) {
        NY_SET_FIELD(&message, scanner_id, ny_field_bytes(ny_buffer_slice(&one->lease.id)));
    } else {
        ny_code code = ny_route_choose(&one->route, &one->attempts, &peer, status);
        if (code != NY_OK) return ny_code_is_passing(code) ? ny_attempts_back_off(&one->attempts, status) : code;
        streams->request->tablet_id = ny_field_text(streams->table->tablet_ids[one->route.tablet].text);
        streams->request->has_last_primary_key = one->has_last_key;
        streams->request->last_primary_key = ny_field_bytes(ny_buffer_slice(&one->last_key));
        streams->request->authz_token = ny_authz_token(streams->remote, &streams->table->id, &arena);
        streams->request->nyala_staged_at = streams->staged_at ? streams->staged_at[one->route.tablet] : 0;
        streams->request->has_nyala_txn_id = streams->request->nyala_staged_at != 0;
        streams->request->has_nyala_staged_at = streams->request->has_nyala_txn_id;
        message.new_scan_request = streams->request;
    }
    ny_attempts_send(&one->attempts, peer, scan_request(&message));
    streams->request->authz_token = NULL;
    ny_arena_free(&arena);
    return NY_OK;
}

static ny_code send_if_due(ny_streams *streams, stream *one, ny_status *status) {
    if (one->is_finished || one->rows) return NY_OK;
    if (!one->is_calling) {
        if (one->lease.peer && !one->is_reading) return NY_OK;
        one->attempts = ny_attempts_begin(streams->remote, NY_TABLET_TIMEOUT_MS);
        one->attempts.bell = streams->bell;
        one->is_calling = true;
    }
    return ny_attempts_is_due(&one->attempts) ? send_call(streams, one, status) : NY_OK;
}

static bool lost_its_scanner(const Kudu__Tserver__ScanResponsePB *wire) {
    return wire && wire->error &&
           (wire->error->code == KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__SCANNER_EXPIRED ||
            wire->error->code == KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__INVALID_SCAN_CALL_SEQ_ID);
}

/* A call that is repeated keeps its number, so a server that has moved on refuses it: rows are never skipped. */
static ny_code recover(ny_streams *streams, stream *one, ny_tablet_verdict verdict, bool is_lost, ny_status *status) {
    bool is_overdue = NY_TABLET_TIMEOUT_MS >= ny_attempts_left_ms(&one->attempts) + PATIENCE_MS;
    if (one->has_delivered && (is_lost || (verdict == NY_TABLET_ELSEWHERE && is_overdue))) {
        ny_status_prefix(status, "the server lost the scan part of the way through; run it again");
        return status->code = NY_NETWORK_ERROR;
    }
    /* A follower may refuse only because it has yet to hear of a new column. */
    bool is_final = !one->route.is_guess || one->has_delivered || status->code == NY_ABORTED ||
                    status->code == NY_NOT_AUTHORIZED || is_overdue;
    if (verdict == NY_TABLET_REFUSED && !is_lost && is_final) return status->code;
    one->route.is_doubted = verdict != NY_TABLET_BUSY || one->attempts.count > 0;
    if (!one->has_delivered && verdict != NY_TABLET_BUSY) {
        close_scanner(streams->remote, one);
        one->call_number = 0;
    }
    return ny_attempts_back_off(&one->attempts, status);
}

static ny_code take_reply(ny_streams *streams, stream *one, const ny_rpc_reply *reply, bool *has_rows,
                          ny_status *status) {
    const Kudu__Tserver__ScanResponsePB *wire = reply->message;
    ny_tablet_verdict verdict =
        ny_tablet_judge(&one->attempts, streams->table, reply, wire ? wire->error : NULL, status);
    if (verdict != NY_TABLET_ANSWERED || !wire) return recover(streams, one, verdict, lost_its_scanner(wire), status);
    if (wire->data && wire->data->num_rows != 0)
        return ny_fail(status, NY_CORRUPTION, "the server sent rows where columns were asked for");
    count_blocks(streams, wire->resource_metrics);
    one->is_calling = false;
    one->call_number++;
    one->is_finished = !wire->has_more_results;
    if (one->is_finished) {
        ny_lease_drop(streams->remote, &one->lease);
    } else if (!one->lease.peer) {
        if (wire->scanner_id.len == 0) return ny_fail(status, NY_CORRUPTION, "the server did not name its scanner");
        ny_lease_hold(streams->remote, &one->lease, one->attempts.peer, ny_field_slice(wire->scanner_id));
    }
    *has_rows = wire->columnar_data && wire->columnar_data->num_rows != 0;
    one->has_delivered |= *has_rows && !streams->is_ordered;
    if (!*has_rows || !streams->is_ordered || one->is_finished) return NY_OK;
    if (!wire->has_last_primary_key) return ny_fail(status, NY_CORRUPTION, "the server did not give its last key");
    one->has_last_key = true;
    one->last_key.size = 0;
    ny_put_bytes(&one->last_key, wire->last_primary_key.data, wire->last_primary_key.len);
    return NY_OK;
}

typedef struct {
    ny_rpc_reply *reply;
    uint32_t tablet;
} draw;

static ny_code tend(ny_streams *streams, stream *one, draw *out, ny_status *status) {
    ny_rpc_reply *reply = ny_attempts_take(&one->attempts);
    bool has_rows = false;
    ny_code code = reply ? take_reply(streams, one, reply, &has_rows, status) : NY_OK;
    if (has_rows) one->rows = reply;
    else ny_rpc_reply_free(reply);
    if (one->rows && !out->reply && (!streams->is_ordered || one == TAILQ_FIRST(&streams->open))) {
        *out = (draw){one->rows, one->route.tablet};
        one->rows = NULL;
    }
    uint64_t patience_ms = one->has_delivered ? PATIENCE_MS : 0;
    if (code == NY_OK && !out->reply && ny_route_has_moved(&one->route, &one->attempts, patience_ms, status)) {
        ny_attempts_abandon(&one->attempts);
        code = recover(streams, one, NY_TABLET_ELSEWHERE, true, status);
    }
    return code == NY_OK ? send_if_due(streams, one, status) : code;
}

/* Takes at most one reply with rows. */
static ny_code tend_all(ny_streams *streams, draw *out, ny_status *status) {
    /* With no snapshot to hold on to, a consumer that wants few rows is likely to find them in the first tablet. */
    size_t open_max = streams->request->has_limit && !streams->request->has_snap_timestamp ? 1 : OPEN_MAX;
    while (streams->opened_count < NY_MIN(streams->tablets.count, streams->finished_count + open_max)) {
        stream *one = NY_NEW(stream);
        uint32_t tablet = streams->tablets.items[streams->opened_count++];
        one->route = (ny_route){.remote = streams->remote, .table = streams->table, .tablet = tablet};
        TAILQ_INSERT_TAIL(&streams->open, one, link);
    }
    unsigned position = 0;
    for (stream *one = TAILQ_FIRST(&streams->open), *next; one; one = next) {
        next = TAILQ_NEXT(one, link);
        one->is_reading = position < (streams->is_ordered ? ORDERED_READING_MAX : READING_MAX);
        ny_code code = tend(streams, one, out, status);
        if (code != NY_OK) return code;
        if (one->is_finished && !one->rows) remove_stream(streams, one);
        else position++;
    }
    return NY_OK;
}

ny_code ny_streams_next(ny_streams *streams, ny_rpc_reply **out, uint32_t *tablet, ny_status *status) {
    draw drawn = {0};
    uint64_t seen = ny_bell_rings(streams->bell);
    while (atomic_exchange(&streams->is_driven, true)) ny_remote_wait_on(streams->bell, &seen);
    while (streams->failure.code == NY_OK) {
        if (tend_all(streams, &drawn, status) != NY_OK) streams->failure = *status;
        else if (drawn.reply || streams->finished_count == streams->tablets.count) break;
        else if (!TAILQ_EMPTY(&streams->open)) ny_remote_wait_on(streams->bell, &seen);
    }
    ny_code code = streams->failure.code;
    if (code != NY_OK) {
        *status = streams->failure;
        ny_rpc_reply_free(drawn.reply);
    }
    *out = code == NY_OK ? drawn.reply : NULL;
    *tablet = drawn.tablet;
    atomic_store(&streams->is_driven, false);
    ny_bell_ring(streams->bell);
    return code;
}
