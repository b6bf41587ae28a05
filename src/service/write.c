/* A request is decoded, checked and proposed on one thread, and answered by the thread that applied it. */
#include "service/write.h"

#include <inttypes.h>

#include "catalog/companion.h"
#include "node/coordinator.h"
#include "node/patience.h"
#include "node/write.h"
#include "replica/timing.h"
#include "service/write_layouts.h"
#include "service/write_reply.h"

#define TABLET_ERROR(name) KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__##name

enum { RETRY_ATTEMPT_MIN = 2 }; /* Some clients count their attempts from 0, and some from 1. */
enum { SMALL_BYTES = 64 << 10 };

typedef struct {
    const ny_server *server;
    ny_write_layouts layouts;
} write_service;

/* Lives in the call's arena, so answering is the last thing done with it. */
typedef struct {
    ny_write_call call;
    const ny_server *server;
    uint64_t started_micros;
    const ny_table *table;
    uint32_t tablet;
    ny_request_id id;
    ny_node_write write;
} running_write;

static void let_go(running_write *running) {
    ny_node_write_clear(&running->write);
    ny_table_release(running->table);
}

static void answer(running_write *running, const Kudu__Tserver__WriteResponsePB *reply) {
    let_go(running);
    running->call.reply(running->call.context, reply);
}

static void refuse(running_write *running, Kudu__Tserver__TabletServerErrorPB__Code code, const ny_status *status) {
    Kudu__Tserver__TabletServerErrorPB error = KUDU__TSERVER__TABLET_SERVER_ERROR_PB__INIT;
    error.code = code;
    error.status = ny_status_to_wire(status, running->call.arena);
    Kudu__Tserver__WriteResponsePB reply = KUDU__TSERVER__WRITE_RESPONSE_PB__INIT;
    reply.error = &error;
    answer(running, &reply);
}

static void fail(running_write *running, ny_rpc_error error, const ny_status *status) {
    let_go(running);
    running->call.fail(running->call.context, error, status->message);
}

static void deny(running_write *running, ny_status *status) {
    ny_status_prefix(status, "Not authorized");
    fail(running, NY_RPC_FATAL_UNAUTHORIZED, status);
}

static uint64_t micros_left(const running_write *running, uint64_t now) {
    uint64_t deadline = running->call.deadline_micros;
    return deadline == UINT64_MAX ? UINT64_MAX : NY_MAX(deadline, now) - now;
}

static bool is_too_late_to_retry(const running_write *running, ny_code code) {
    bool would_retry = running->write.tablet_has_failed || code == NY_ILLEGAL_STATE || code == NY_SERVICE_UNAVAILABLE ||
                       code == NY_ABORTED;
    uint64_t now = ny_os_monotonic_micros(running->server->os);
    return would_retry && !ny_patience_allows_retry(now - running->started_micros, micros_left(running, now));
}

static void report_failure(running_write *running, ny_status status) {
    if (is_too_late_to_retry(running, status.code)) {
        status.code = NY_TIMED_OUT;
        ny_status_prefix(&status, "the write's time is up");
        refuse(running, TABLET_ERROR(UNKNOWN_ERROR), &status);
    } else if (running->write.tablet_has_failed) {
        status.code = NY_ILLEGAL_STATE; /* Sends the client to another replica. */
        refuse(running, TABLET_ERROR(TABLET_FAILED), &status);
    } else if (status.code == NY_ILLEGAL_STATE) {
        /* Clients look for the leader, and send the request again under the same id. */
        refuse(running, TABLET_ERROR(NOT_THE_LEADER), &status);
    } else if (status.code == NY_SERVICE_UNAVAILABLE || status.code == NY_ABORTED) {
        /* After NY_ABORTED, an alter or a drop has overtaken the write: the retry meets the table as it is now. */
        fail(running, NY_RPC_TOO_BUSY, &status);
    } else {
        refuse(running, TABLET_ERROR(UNKNOWN_ERROR), &status);
    }
}

/* A write that fails once it is logged has no stages to tell apart. */
static void end_stages(const running_write *running) {
    const ny_node_write *write = &running->write;
    ny_call_timing *timing = running->call.timing;
    timing->index = write->proposal.index;
    if (!write->failure) ny_proposal_end_stages(&write->proposal, &timing->clock);
    else if (write->is_refused)
        ny_stage_clock_end(&timing->clock, NY_STAGE_ADMISSION, ny_os_monotonic_micros(running->server->os));
}

static void on_done(ny_node_write *write) {
    running_write *running = write->context;
    if (running->call.timing) end_stages(running);
    if (write->failure) {
        report_failure(running, *write->failure);
    } else if (write->proposal.outcome.is_stale) {
        ny_status status;
        ny_status_set(&status, NY_INVALID_ARGUMENT, "request %" PRId64 " is stale: its reply is no longer kept",
                      running->id.sequence);
        fail(running, NY_RPC_REQUEST_STALE, &status);
    } else {
        answer(running,
               ny_write_reply_to_wire(&write->proposal.outcome.reply, running->table->schema, running->call.arena));
    }
}

static ny_code read_request_id(running_write *running, ny_status *status) {
    const Kudu__Rpc__RequestIdPB *id = running->call.id;
    if (!id) return NY_OK;
    running->id =
        (ny_request_id){ny_client_key_of(ny_field_slice(id->client_id)), id->seq_no, id->first_incomplete_seq_no};
    running->write.proposal.request = &running->id;
    if (ny_request_id_is_valid(&running->id)) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "the request id's sequence number %" PRId64 " is out of range",
                   id->seq_no);
}

static void set_terms(running_write *running, const ny_server *server) {
    ny_node_write *write = &running->write;
    uint64_t now = running->started_micros;
    bool is_retry = running->call.id && running->call.id->attempt_no >= RETRY_ATTEMPT_MIN;
    write->give_up_micros = now + ny_patience_micros(micros_left(running, now), is_retry);
    write->waits_for_clocks =
        running->call.request->external_consistency_mode == KUDU__EXTERNAL_CONSISTENCY_MODE__COMMIT_WAIT;
    write->clock_error_micros = (uint64_t)server->flags->clock_error_bound_usec;
    write->client = running->call.client;
    write->done = on_done;
    write->context = running;
}

/* Cells that are left out take room too, so rows may be larger than their request. */
static size_t decoded_bytes_max(const ny_server *server) {
    return server->request_bytes ? NY_MIN(server->request_bytes / 2 * 3, NY_BATCH_BYTES_MAX) : NY_BATCH_BYTES_MAX;
}

static size_t request_bytes(const Kudu__Tserver__WriteRequestPB *request) {
    const Kudu__RowOperationsPB *rows = request->row_operations;
    return request->schema.len + (rows ? rows->rows.len + rows->indirect_data.len : 0);
}

/* Makes the write's body. The columns that it is made from do not outlive this, however long the write waits. */
static ny_code read_rows(write_service *service, running_write *running,
                         Kudu__Tserver__TabletServerErrorPB__Code *error, ny_status *status) {
    const Kudu__Tserver__WriteRequestPB *request = running->call.request;
    /* An arena's next chunk is as large as its total, so most requests need only this one. */
    ny_arena scratch = {.total_bytes = request_bytes(request)};
    ny_row_layout layout;
    ny_batch batch;
    bool is_malformed = false;
    ny_code code = ny_write_layouts_match(&service->layouts, ny_field_slice(request->schema), running->table->schema,
                                          &scratch, &layout, &is_malformed, status);
    size_t bytes_max = decoded_bytes_max(service->server);
    if (code == NY_OK) code = ny_row_ops_decode(request->row_operations, &layout, bytes_max, &scratch, &batch, status);
    if (code == NY_OK) code = ny_row_layout_retype(&layout, running->table->schema, &batch, &scratch, status);
    if (code == NY_OK) code = ny_permit_check_batch(&running->call.permit, &batch, status);
    if (code == NY_OK) code = ny_node_write_prepare(running->table, running->tablet, batch, &running->write, status);
    if (code == NY_OK && running->write.applied_bytes > bytes_max)
        code =
            ny_fail(status, NY_INVALID_ARGUMENT, "the rows would take over %zu bytes; send fewer at a time", bytes_max);
    ny_arena_free(&scratch);
    if (is_malformed) *error = TABLET_ERROR(INVALID_SCHEMA);
    else if (code != NY_NOT_FOUND) *error = TABLET_ERROR(MISMATCHED_SCHEMA);
    return code;
}

static void stage_if_joined(void *context) {
    ny_txn_call *join = context;
    running_write *running = join->context;
    ny_status *status = &join->status;
    if (status->code == NY_OK) {
        ny_node_write_submit(running->server->node, running->table, running->tablet, &running->write);
        return;
    }
    ny_status_prefix(status, "cannot write");
    if (join->state != NY_TXN_UNKNOWN) status->code = NY_INVALID_ARGUMENT; /* Asking another replica would not help. */
    report_failure(running, *status);
}

static void on_joined(ny_txn_call *join) {
    ny_pool_post(((running_write *)join->context)->server->decoders, stage_if_joined, join);
}

/* Clients name a transaction only in their writes, so the server tells the coordinator of this tablet. */
static void stage(running_write *running) {
    ny_txn_call *join = ny_arena_alloc(running->call.arena, sizeof *join);
    *join = (ny_txn_call){.id = running->write.transaction.id,
                          .user = running->call.user,
                          .tablet_id = running->table->tablet_ids[running->tablet],
                          .give_up_micros = running->write.give_up_micros,
                          .done = on_joined,
                          .context = running};
    if (ny_txn_join(running->server->node, join)) stage_if_joined(join);
}

static ny_code read_transaction(const Kudu__Tserver__WriteRequestPB *request, ny_staging *out, ny_status *status) {
    if (!request->has_txn_id) return NY_OK;
    if (request->txn_id <= 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "transaction ID %" PRId64 " not found", request->txn_id);
    out->id = request->txn_id;
    out->checked_from = request->has_nyala_checked_from ? NY_MIN(request->nyala_checked_from, NY_CHECKED_FROM_NOW)
                                                        : NY_CHECKED_FROM_NOW;
    return NY_OK;
}

static void run_new_request(write_service *service, running_write *running) {
    const Kudu__Tserver__WriteRequestPB *request = running->call.request;
    ny_node *node = service->server->node;
    ny_status status;
    ny_code code = NY_OK;
    Kudu__Tserver__TabletServerErrorPB__Code error = TABLET_ERROR(UNKNOWN_ERROR);
    if (running->table->is_changes) code = ny_companion_refuse(running->table->name, &status);
    else code = read_transaction(request, &running->write.transaction, &status);
    if (code == NY_OK && request->has_propagated_timestamp)
        code = ny_node_observe(node, "the propagated timestamp", request->propagated_timestamp, &status);
    if (code == NY_OK) code = read_rows(service, running, &error, &status);
    if (code == NY_OK && running->call.forget_request) running->call.forget_request(running->call.context);
    if (running->call.timing) {
        running->call.timing->tablet_id = running->table->tablet_ids[running->tablet];
        ny_stage_clock_end(&running->call.timing->clock, NY_STAGE_DECODE, ny_os_monotonic_micros(running->server->os));
    }
    if (code == NY_OK && running->write.transaction.id) stage(running);
    else if (code == NY_OK) ny_node_write_submit(node, running->table, running->tablet, &running->write);
    else if (code == NY_NOT_AUTHORIZED) deny(running, &status);
    else refuse(running, error, &status);
}

static void refuse_as_expired(running_write *running) {
    static const ny_status expired = {.code = NY_TIMED_OUT,
                                      .message = "the write's deadline passed before it could run"};
    refuse(running, TABLET_ERROR(UNKNOWN_ERROR), &expired);
}

void ny_write_service_run(void *service, ny_write_call call) {
    const ny_server *server = ((write_service *)service)->server;
    running_write *running = ny_arena_alloc(call.arena, sizeof *running);
    *running = (running_write){.call = call, .server = server, .started_micros = ny_os_monotonic_micros(server->os)};
    set_terms(running, server);
    ny_status status;
    if (running->started_micros > call.deadline_micros) refuse_as_expired(running);
    else if (read_request_id(running, &status) != NY_OK) fail(running, NY_RPC_INVALID_REQUEST, &status);
    else if (ny_node_find_tablet(server->node, ny_field_slice(call.request->tablet_id), &running->table,
                                 &running->tablet, &status) != NY_OK)
        refuse(running, TABLET_ERROR(TABLET_NOT_FOUND), &status);
    else if (ny_permit_check_writer(&call.permit, running->table, &status) != NY_OK) deny(running, &status);
    else if (running->table->is_changes ||
             !ny_node_write_join(server->node, running->table, running->tablet, &running->write))
        run_new_request(service, running);
}

static void reply_to_call(void *call, const Kudu__Tserver__WriteResponsePB *reply) {
    ny_call_reply(call, &reply->base);
}

static void fail_call(void *call, ny_rpc_error error, const char *why) {
    ny_call_fail(call, error, "%s", why);
}

static void forget_request(void *call) {
    ny_call_forget_request(call);
}

static void run_call(void *service, ny_call *call) {
    const Kudu__Tserver__WriteRequestPB *request = ny_call_request(call);
    ny_permit permit;
    if (!ny_permit_obtain(((write_service *)service)->server, call, request->authz_token, &permit)) return;
    ny_write_service_run(service,
                         (ny_write_call){request, ny_call_request_id(call), ny_call_deadline_micros(call),
                                         ny_call_arena(call), reply_to_call, fail_call, call, ny_call_client(call),
                                         forget_request, ny_call_get_timing(call), permit, ny_call_user(call)});
}

/* Waking a worker costs more than decoding a small request, so the event loop does that itself. */
static void handle_write(void *service, ny_call *call) {
    const ny_server *server = ((write_service *)service)->server;
    const Kudu__Tserver__WriteRequestPB *request = ny_call_request(call);
    size_t bytes = request_bytes(request);
    if (bytes <= SMALL_BYTES && ny_node_write_has_room(server->node, ny_field_slice(request->tablet_id), 2 * bytes))
        run_call(service, call);
    else ny_call_continue_on(call, server->decoders, run_call, service);
}

static ny_code start(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    static const ny_rpc_method methods[] = {
        {"Write", &kudu__tserver__write_request_pb__descriptor, handle_write, false, NY_FOR_USERS}};
    write_service *service = NY_NEW(write_service);
    service->server = server;
    ny_write_layouts_init(&service->layouts);
    *out = (ny_rpc_service){.name = "kudu.tserver.TabletServerService",
                            .methods = methods,
                            .method_count = NY_COUNT(methods),
                            .context = service,
                            .pool = server->decoders,
                            .answers_expired_calls = true};
    return NY_OK;
}

static void free_service(void *context) {
    write_service *service = context;
    ny_write_layouts_destroy(&service->layouts);
    free(service);
}

const ny_service ny_write_service = {.start = start, .free = free_service};
