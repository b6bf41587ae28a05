/* A tablet has one write in flight, so its rows take effect in order however often one is retried. Rows that come
 * meanwhile gather into the next. A retry keeps its request id, so the server applies it once. */
#include <inttypes.h>

#include "client/remote/state.h"
#include "rpc/convert/row_ops.h"
#include "rpc/convert/schema.h"

enum { IN_FLIGHT_MAX = 16 }; /* Kudu's queue of calls holds 50. */

typedef struct {
    uint64_t first_row; /* Of its batch. */
    uint32_t row;
    uint8_t op;
} row_origin;

typedef struct piece {
    STAILQ_ENTRY(piece) link;
    ny_row_ops ops;
    NY_ARRAY(row_origin) origins;
} piece;

typedef struct lane {
    TAILQ_ENTRY(lane) link;
    ny_route route;
    STAILQ_HEAD(, piece) pieces;
    piece *newest;
    /* Of the first piece. */
    bool has_started;
    int64_t number;
    ny_attempts attempts;
    ny_status first_error;
    uint64_t similar_count; /* Of its errors with that code. */
} lane;

struct ny_sender {
    ny_remote *remote;
    ny_bell *bell;
    const ny_table *table;
    ny_write_results *results;
    ny_arena arena;
    ny_row_layout layout;
    ny_buffer schema;        /* Encoded. */
    lane **lanes;            /* By tablet; NULL where no rows wait. */
    TAILQ_HEAD(, lane) busy; /* The others, in turn. */
    unsigned started_count;
    size_t held_bytes;
    uint64_t seen, doubtful_rows;
    ny_code first_code;     /* Of the error that the failure names... */
    uint64_t similar_count; /* ...and how many such there were. */
};

void ny_write_results_refuse(ny_write_results *results, uint64_t first_row, ny_row_error error) {
    results->summary.failed_rows++;
    if (results->handler) results->handler(results->context, first_row, error);
}

ny_sender *ny_sender_open(ny_remote *remote, const ny_table *table, ny_write_results *results) {
    ny_sender *sender = NY_NEW(ny_sender);
    *sender = (ny_sender){.remote = remote, .bell = ny_remote_lend_bell(remote), .table = table, .results = results};
    sender->layout = ny_row_layout_of(table->schema->columns, table->schema->column_count, &sender->arena);
    ny_message_encode(&ny_schema_to_wire(table->schema, NY_COLUMN_BARE, &sender->arena)->base, &sender->schema);
    sender->lanes = NY_NEW_ARRAY(lane *, table->partitioning.tablet_count);
    TAILQ_INIT(&sender->busy);
    return sender;
}

static int64_t open_write(ny_remote *remote) {
    ny_mutex_lock(&remote->mutex);
    int64_t number = remote->next_write_number++;
    NY_PUSH(remote->open_writes, number);
    ny_mutex_unlock(&remote->mutex);
    return number;
}

static int64_t first_open_write(ny_remote *remote) {
    ny_mutex_lock(&remote->mutex);
    int64_t number = remote->open_writes.items[0];
    ny_mutex_unlock(&remote->mutex);
    return number;
}

static void close_write(ny_remote *remote, int64_t number) {
    ny_mutex_lock(&remote->mutex);
    size_t kept = 0;
    for (size_t i = 0; i < remote->open_writes.count; i++)
        if (remote->open_writes.items[i] != number) remote->open_writes.items[kept++] = remote->open_writes.items[i];
    remote->open_writes.count = kept;
    ny_mutex_unlock(&remote->mutex);
}

static size_t piece_bytes(const piece *rows) {
    return rows->ops.rows.size + rows->ops.indirect.size + rows->origins.count * sizeof(row_origin);
}

static void drop_first_piece(ny_sender *sender, lane *queue) {
    piece *first = STAILQ_FIRST(&queue->pieces);
    STAILQ_REMOVE_HEAD(&queue->pieces, link);
    if (queue->has_started) {
        ny_attempts_abandon(&queue->attempts);
        close_write(sender->remote, queue->number);
        sender->started_count--;
    }
    queue->has_started = false;
    sender->held_bytes -= piece_bytes(first);
    ny_row_ops_free(&first->ops);
    free(first->origins.items);
    free(first);
}

static void count_errors(ny_sender *sender, ny_code code, uint64_t count) {
    if (sender->similar_count == 0) sender->first_code = code;
    if (code == sender->first_code) sender->similar_count += count;
}

static void fail(ny_sender *sender, const ny_status *status) {
    ny_status *failure = &sender->results->failure;
    if (failure->code != NY_OK) return;
    *failure = *status;
    ny_status_prefix(failure, "table %s", sender->table->name);
}

/* A write that is not answered may have been applied. */
static void give_up(ny_sender *sender, lane *queue, ny_status *status, bool is_in_doubt) {
    if (status->code == NY_TIMED_OUT && queue->first_error.code != NY_OK) {
        ny_status_set(status, NY_TIMED_OUT, "gave up after %" PRIu64 " s: %s", queue->attempts.timeout_ms / 1000,
                      queue->first_error.message);
        count_errors(sender, queue->first_error.code, queue->similar_count);
    } else {
        count_errors(sender, status->code, 1);
    }
    if (is_in_doubt) sender->doubtful_rows += STAILQ_FIRST(&queue->pieces)->origins.count;
    fail(sender, status);
    drop_first_piece(sender, queue);
}

static void try_again(ny_sender *sender, lane *queue, ny_status *status) {
    if (queue->first_error.code == NY_OK) queue->first_error = *status;
    queue->similar_count += status->code == queue->first_error.code;
    if (ny_attempts_back_off(&queue->attempts, status) != NY_OK) give_up(sender, queue, status, true);
}

static void send_first_piece(ny_sender *sender, lane *queue) {
    ny_remote *remote = sender->remote;
    ny_rpc_peer *leader = NULL;
    ny_status status;
    ny_code code = ny_route_choose(&queue->route, &queue->attempts, &leader, &status);
    if (code != NY_OK) {
        if (ny_code_is_passing(code)) try_again(sender, queue, &status);
        else give_up(sender, queue, &status, code == NY_ABORTED || queue->attempts.count > 0);
        return;
    }
    ny_arena arena = {0};
    Kudu__Tserver__WriteRequestPB message = KUDU__TSERVER__WRITE_REQUEST_PB__INIT;
    message.tablet_id = ny_field_text(sender->table->tablet_ids[queue->route.tablet].text);
    NY_SET_FIELD(&message, schema, ny_field_bytes(ny_buffer_slice(&sender->schema)));
    message.row_operations = ny_row_ops_message(&STAILQ_FIRST(&queue->pieces)->ops, &arena);
    message.authz_token = ny_authz_token(remote, &sender->table->id, &arena);
    message.propagated_timestamp = atomic_load(&remote->latest);
    message.has_propagated_timestamp = message.propagated_timestamp != 0;
    if (sender->results->staged) {
        NY_SET_FIELD(&message, txn_id, sender->results->staged->terms.id);
        NY_SET_FIELD(&message, nyala_checked_from, sender->results->staged->terms.checked_from);
    }
    Kudu__Rpc__RequestIdPB id = KUDU__RPC__REQUEST_ID_PB__INIT;
    id.client_id = ny_field_text(remote->client_id);
    id.seq_no = queue->number;
    id.first_incomplete_seq_no = first_open_write(remote);
    id.attempt_no = queue->attempts.count;
    ny_attempts_send(&queue->attempts, leader,
                     (ny_rpc_request){.service = NY_TABLET_SERVICE,
                                      .method = "Write",
                                      .message = &message.base,
                                      .reply_type = &kudu__tserver__write_response_pb__descriptor,
                                      .request_id = &id});
    ny_arena_free(&arena);
}

/* Of the faults that only the tablet can know. 0 for others, such as a cell over the server's own limit. */
static ny_row_fault fault_of(const ny_status *status) {
    if (status->code == NY_ALREADY_PRESENT) return NY_ROW_ALREADY_PRESENT;
    if (status->code == NY_NOT_FOUND) return NY_ROW_NOT_FOUND;
    return status->code == NY_IMMUTABLE ? NY_ROW_IMMUTABLE : 0;
}

/* Takes the failed rows out of `done`, which counts by operation. */
static void report_row_errors(ny_sender *sender, const piece *sent, const Kudu__Tserver__WriteResponsePB *wire,
                              uint64_t *done) {
    int64_t previous = -1;
    for (size_t i = 0; i < wire->n_per_row_errors; i++) {
        ny_status status;
        int32_t index = wire->per_row_errors[i]->row_index;
        if (index <= previous || (size_t)index >= sent->origins.count) {
            ny_status_set(&status, NY_CORRUPTION, "the server reported an error for a row that it was not sent");
            fail(sender, &status);
            return;
        }
        previous = index;
        row_origin origin = sent->origins.items[index];
        done[origin.op]--;
        (void)ny_status_from_wire(wire->per_row_errors[i]->error, &status);
        ny_row_fault fault = fault_of(&status);
        if (fault) {
            ny_write_results_refuse(sender->results, origin.first_row, (ny_row_error){origin.row, fault, -1});
            continue;
        }
        ny_status_prefix(&status, "the server refused row %" PRIu64, origin.first_row + origin.row + 1);
        count_errors(sender, status.code, 1);
        fail(sender, &status);
    }
}

static uint64_t at_most(int64_t reported, uint64_t possible) {
    return reported < 0 ? 0 : NY_MIN((uint64_t)reported, possible);
}

/* Late rows have no row error, and a plain delete with a sequence may be ignored, so only the server can count these.
 * `done` is left with the rows that succeeded or were ignored. Returns how many were late. */
static uint64_t take_out_late_rows(const Kudu__Tserver__ResourceMetricsPB *metrics, uint64_t *done) {
    const struct {
        ny_op plain, ignoring;
        int64_t succeeded, ignored;
    } kinds[] = {{NY_OP_INSERT, NY_OP_INSERT_IGNORE, metrics->successful_inserts, metrics->insert_ignore_errors},
                 {NY_OP_UPDATE, NY_OP_UPDATE_IGNORE, metrics->successful_updates, metrics->update_ignore_errors},
                 {NY_OP_DELETE, NY_OP_DELETE_IGNORE, metrics->successful_deletes, metrics->delete_ignore_errors},
                 {NY_OP_UPSERT, NY_OP_UPSERT_IGNORE, metrics->successful_upserts, 0}};
    uint64_t late = 0;
    for (size_t i = 0; i < NY_COUNT(kinds); i++) {
        uint64_t sent = done[kinds[i].plain] + done[kinds[i].ignoring];
        done[kinds[i].plain] = at_most(kinds[i].succeeded, sent);
        done[kinds[i].ignoring] = at_most(kinds[i].ignored, sent - done[kinds[i].plain]);
        late += sent - done[kinds[i].plain] - done[kinds[i].ignoring];
    }
    return late;
}

static void count_outcome(ny_sender *sender, const piece *sent, const Kudu__Tserver__WriteResponsePB *wire) {
    uint64_t done[NY_OP_UPSERT_IGNORE + 1] = {0};
    for (size_t i = 0; i < sent->origins.count; i++) done[sent->origins.items[i].op]++;
    report_row_errors(sender, sent, wire, done);

    static const Kudu__Tserver__ResourceMetricsPB none = KUDU__TSERVER__RESOURCE_METRICS_PB__INIT;
    const Kudu__Tserver__ResourceMetricsPB *metrics = wire->resource_metrics ? wire->resource_metrics : &none;
    ny_write_summary *summary = &sender->results->summary;
    if (metrics->late_rows > 0 || (wire->resource_metrics && ny_schema_sequence(sender->table->schema)))
        summary->counts.late += take_out_late_rows(metrics, done);
    uint64_t not_inserted = at_most(metrics->insert_ignore_errors, done[NY_OP_INSERT_IGNORE]);
    uint64_t not_updated = at_most(metrics->update_ignore_errors, done[NY_OP_UPDATE_IGNORE]);
    uint64_t not_deleted = at_most(metrics->delete_ignore_errors, done[NY_OP_DELETE_IGNORE]);
    uint64_t upserts = done[NY_OP_UPSERT] + done[NY_OP_UPSERT_IGNORE];
    uint64_t new_rows = at_most(metrics->upserts_that_inserted, upserts);
    summary->counts.inserted += done[NY_OP_INSERT] + done[NY_OP_INSERT_IGNORE] - not_inserted + new_rows;
    summary->counts.updated += done[NY_OP_UPDATE] + done[NY_OP_UPDATE_IGNORE] - not_updated + upserts - new_rows;
    summary->counts.deleted += done[NY_OP_DELETE] + done[NY_OP_DELETE_IGNORE] - not_deleted;
    summary->counts.ignored += not_inserted + not_updated + not_deleted;
    if (upserts && !metrics->has_upserts_that_inserted) summary->lumps_upserts = true;
    summary->last_timestamp = NY_MAX(summary->last_timestamp, NY_MIN(wire->timestamp, NY_TIMESTAMP_MAX));
    ny_remote_observe(sender->remote, wire->timestamp);
}

static void take_reply(ny_sender *sender, lane *queue, const ny_rpc_reply *reply) {
    const Kudu__Tserver__WriteResponsePB *wire = reply->message;
    ny_status status;
    ny_tablet_verdict verdict =
        ny_tablet_judge(&queue->attempts, sender->table, reply, wire ? wire->error : NULL, &status);
    queue->route.is_doubted = verdict == NY_TABLET_ELSEWHERE;
    if (verdict == NY_TABLET_REFUSED) {
        bool has_not_run = wire ? status.code != NY_TIMED_OUT : status.code == NY_NOT_AUTHORIZED;
        give_up(sender, queue, &status, !has_not_run || queue->attempts.count > 0);
    } else if (verdict != NY_TABLET_ANSWERED || !wire) {
        try_again(sender, queue, &status);
    } else {
        ny_route_confirm(&queue->route);
        if (sender->results->staged)
            ny_staged_note(sender->results->staged, &sender->table->tablet_ids[queue->route.tablet], wire->timestamp);
        count_outcome(sender, STAILQ_FIRST(&queue->pieces), wire);
        drop_first_piece(sender, queue);
    }
}

static void start_first_piece(ny_sender *sender, lane *queue) {
    queue->has_started = true;
    queue->number = open_write(sender->remote);
    queue->attempts = ny_attempts_begin(sender->remote, sender->remote->write_timeout_ms);
    queue->attempts.bell = sender->bell;
    queue->similar_count = 0;
    queue->first_error.code = NY_OK;
    sender->started_count++;
}

static void tend(ny_sender *sender, lane *queue) {
    ny_rpc_reply *reply = queue->has_started ? ny_attempts_take(&queue->attempts) : NULL;
    if (reply) take_reply(sender, queue, reply);
    ny_rpc_reply_free(reply);
    ny_status status;
    if (queue->has_started && ny_route_has_moved(&queue->route, &queue->attempts, 0, &status)) {
        ny_attempts_abandon(&queue->attempts);
        try_again(sender, queue, &status);
    }
    if (sender->results->failure.code != NY_OK) {
        if (queue->has_started && queue->attempts.in_flight) return;
        if (queue->has_started && queue->similar_count > 0)
            count_errors(sender, queue->first_error.code, queue->similar_count);
        if (queue->has_started) sender->doubtful_rows += STAILQ_FIRST(&queue->pieces)->origins.count;
        while (!STAILQ_EMPTY(&queue->pieces)) drop_first_piece(sender, queue);
        return;
    }
    if (!queue->has_started && !STAILQ_EMPTY(&queue->pieces) && sender->started_count < IN_FLIGHT_MAX)
        start_first_piece(sender, queue);
    if (queue->has_started && ny_attempts_is_due(&queue->attempts)) send_first_piece(sender, queue);
}

static void tend_all(ny_sender *sender) {
    for (lane *queue = TAILQ_FIRST(&sender->busy), *next; queue; queue = next) {
        next = TAILQ_NEXT(queue, link);
        tend(sender, queue);
        if (!STAILQ_EMPTY(&queue->pieces)) continue;
        TAILQ_REMOVE(&sender->busy, queue, link);
        sender->lanes[queue->route.tablet] = NULL;
        free(queue);
    }
}

static piece *piece_with_room(ny_sender *sender, uint32_t tablet) {
    lane *queue = sender->lanes[tablet];
    if (!queue) {
        queue = sender->lanes[tablet] = NY_NEW(lane);
        queue->route = (ny_route){.remote = sender->remote, .table = sender->table, .tablet = tablet};
        STAILQ_INIT(&queue->pieces);
        TAILQ_INSERT_TAIL(&sender->busy, queue, link);
    }
    piece *newest = queue->newest;
    bool is_sent = queue->has_started && newest == STAILQ_FIRST(&queue->pieces);
    if (newest && !is_sent && piece_bytes(newest) < NY_SENDER_PIECE_BYTES / 2) return newest;
    newest = queue->newest = NY_NEW(piece);
    STAILQ_INSERT_TAIL(&queue->pieces, newest, link);
    return newest;
}

void ny_sender_add(ny_sender *sender, uint32_t tablet, const ny_batch *batch, uint64_t first_row, const uint32_t *rows,
                   uint32_t count) {
    piece *target = piece_with_room(sender, tablet);
    size_t bytes_before = piece_bytes(target);
    ny_row_ops_put_batch(&target->ops, &sender->layout, batch, rows, count);
    for (uint32_t i = 0; i < count; i++)
        NY_PUSH(target->origins, (row_origin){first_row, rows[i], batch->ops[rows[i]]});
    sender->held_bytes += piece_bytes(target) - bytes_before;

    size_t held_bytes_max = NY_MIN(sender->remote->memory_limit_bytes / 16, 16 * NY_MIB);
    for (tend_all(sender); sender->held_bytes > held_bytes_max; tend_all(sender))
        ny_remote_wait_on(sender->bell, &sender->seen);
}

void ny_sender_wait(ny_sender *sender) {
    for (tend_all(sender); !TAILQ_EMPTY(&sender->busy); tend_all(sender))
        ny_remote_wait_on(sender->bell, &sender->seen);
    ny_status *failure = &sender->results->failure;
    int posix_code = failure->posix_code;
    if (sender->similar_count > 1)
        ny_status_set(failure, failure->code, "%.700s (the first of %" PRIu64 " similar errors)", failure->message,
                      sender->similar_count);
    failure->posix_code = posix_code;
    sender->similar_count = 0;
    if (sender->doubtful_rows == 0 || sender->results->staged) return;
    ny_status_set(failure, failure->code, "%.800s; %" PRIu64 " rows were sent that may or may not have been written",
                  failure->message, sender->doubtful_rows);
    sender->results->summary.doubtful_rows += sender->doubtful_rows;
    sender->doubtful_rows = 0;
}

void ny_sender_close(ny_sender *sender) {
    if (!sender) return;
    free((void *)sender->lanes);
    ny_buffer_free(&sender->schema);
    ny_arena_free(&sender->arena);
    free(sender);
}
