#include <inttypes.h>

#include "catalog/companion.h"
#include "library/intake.h"
#include "library/sql.h"

typedef struct {
    bool is_known;
    uint64_t row;
    ny_row_error error;
} first_refusal;

static void note_refusal(void *context, uint64_t first_row, ny_row_error error) {
    first_refusal *first = context;
    if (!first->is_known || first_row + error.row < first->row)
        *first = (first_refusal){true, first_row + error.row, error};
}

/* Like a statement's, the rows are a transaction or part of one. Those whose outcome rests on a key being there or not
 * are checked against other writers. */
static ny_code send_atomically(ny_call *call, ny_client *client, const ny_table *table, ny_intake *intake, ny_op op,
                               first_refusal *first, ny_write_summary *done) {
    ny_status *status = &call->status, later;
    ny_sql_transaction *transaction = ny_session_transaction(call->connection->session);
    ny_transaction_options alone = {.is_blind = op != NY_OP_INSERT && op != NY_OP_UPDATE, .is_brief = true};
    bool is_one = ny_intake_is_one_write(intake, client, table);
    ny_code code = ny_sql_transaction_begin_writes(transaction, client, is_one ? NULL : &alone, status);
    if (code != NY_OK) return code;
    bool is_atomic = ny_client_in_transaction(client);
    *first = (first_refusal){0};
    ny_writer *writer = ny_writer_open(client, table, note_refusal, first);
    code = ny_intake_send(intake, writer, status);
    ny_code waited = ny_writer_wait(writer, done, code == NY_OK ? status : &later);
    ny_writer_close(writer);
    code = ny_sql_transaction_end_writes(transaction, client, code == NY_OK ? waited : code, status);
    if (code != NY_OK && is_atomic) *done = (ny_write_summary){0};
    return code;
}

/* A query whose rows are still being read goes on using the session's client. So a write that stands alone takes
 * another, and one in a transaction, which that query could come to see, ends it. */
static ny_code send_until_no_conflict(ny_call *call, const ny_table *table, ny_intake *intake, ny_op op,
                                      first_refusal *first, ny_write_summary *done) {
    ny_session *session = call->connection->session;
    if (ny_session_transaction_state(session) != NY_SQL_IDLE) {
        ny_call_end_query(call);
        return send_atomically(call, ny_session_client(session), table, intake, op, first, done);
    }
    ny_client *client = ny_client_share(call->connection->client);
    ny_statement_tries tries = {0};
    ny_code code = NY_OK;
    do code = send_atomically(call, client, table, intake, op, first, done);
    while (code != NY_OK && ny_statement_should_retry(&tries, &call->status));
    ny_client_close(client);
    return code;
}

static ny_code send_rows(ny_call *call, const ny_table *table, ny_intake *intake, ny_op op, ny_write_summary *done) {
    ny_status *status = &call->status;
    first_refusal first = {0};
    ny_code code = send_until_no_conflict(call, table, intake, op, &first, done);
    if (code != NY_OK && ny_commit_is_in_doubt(status)) return code;
    uint64_t written = done->counts.inserted + done->counts.updated + done->counts.deleted;
    if (code != NY_OK) {
        ny_status_prefix(status, "stopped with %" PRIu64 " of %" PRIu64 " rows written", written,
                         ny_intake_row_count(intake));
    } else if (first.is_known) {
        code = ny_intake_explain(intake, first.row, first.error, status);
        ny_status_prefix(status, "refused %" PRIu64 " of %" PRIu64 " rows, and wrote %" PRIu64, done->failed_rows,
                         ny_intake_row_count(intake), written);
    }
    return code;
}

static ny_code choose_op(nyala_operation operation, ny_op *out, ny_status *status) {
    static const ny_op ops[] = {[NYALA_INSERT] = NY_OP_INSERT,
                                [NYALA_UPSERT] = NY_OP_UPSERT,
                                [NYALA_UPDATE] = NY_OP_UPDATE,
                                [NYALA_DELETE] = NY_OP_DELETE,
                                [NYALA_INSERT_IGNORE] = NY_OP_INSERT_IGNORE,
                                [NYALA_UPDATE_IGNORE] = NY_OP_UPDATE_IGNORE,
                                [NYALA_DELETE_IGNORE] = NY_OP_DELETE_IGNORE};
    *out = (size_t)operation < NY_COUNT(ops) ? ops[operation] : NY_OP_SKIP;
    return *out != NY_OP_SKIP ? NY_OK : ny_fail(status, NY_INVALID_ARGUMENT, "%d is not an operation", (int)operation);
}

/* The stream may draw on this very connection, even from other threads, so it is read out of turn. */
static ny_code take_in(ny_call *call, ny_intake *intake, struct ArrowArrayStream *rows) {
    ny_call_leave_turn(call);
    ny_code code = ny_intake_read(intake, rows, &call->status);
    ny_call_take_turn(call);
    if (code == NY_OK) code = ny_handle_check_interrupt(call->connection, &call->status);
    return code == NY_OK ? ny_call_admit(call, true) : code;
}

nyala_code nyala_write(nyala_connection *connection, const char *table, nyala_operation operation,
                       struct ArrowArrayStream *rows, nyala_counts *counts, nyala_error *error) {
    ny_call call;
    ny_op op = NY_OP_SKIP;
    const ny_table *target = NULL;
    ny_intake *intake = NULL;
    ny_write_summary done = {0};
    ny_code code = ny_call_begin(&call, connection);
    if (code == NY_OK) code = choose_op(operation, &op, &call.status);
    if (code == NY_OK) code = ny_call_admit(&call, true);
    if (code == NY_OK) code = ny_call_open_table(&call, table, &target, NULL);
    if (code == NY_OK && target->is_changes) code = ny_companion_refuse(target->name, &call.status);
    if (code == NY_OK) {
        intake = ny_intake_open(connection->client, target->schema, op, &connection->interrupted);
        code = take_in(&call, intake, rows);
        if (code != NY_OK) ny_status_prefix(&call.status, "nothing was written to %s", table);
    }
    if (code == NY_OK) code = send_rows(&call, target, intake, op, &done);
    nyala_code result = ny_call_end(&call, ny_call_settle(&call, code), error);

    ny_intake_close(intake);
    ny_table_release(target);
    if (rows && rows->release) rows->release(rows);
    if (counts)
        *counts = (nyala_counts){done.counts.inserted, done.counts.updated, done.counts.deleted,
                                 done.counts.ignored,  done.counts.late,    .failed = done.failed_rows};
    return result;
}
