/* COPY FROM STDIN: records become the parameters of INSERTs, in one transaction. Each row of those has a line of its
 * own, numbered as the record is, so that the session's errors name it. */
#include <inttypes.h>

#include "base/ascii.h"
#include "pgwire/qualifier.h"
#include "pgwire/state.h"
#include "pgwire/values/parameter.h"

enum { BATCH_CELLS = 16 << 10, BATCH_BYTES = 1 << 20, RECORD_BYTES_MAX = 16 << 20 };

struct ny_pg_inflow {
    ny_pg_statement *statement;
    const ny_pg_copy_format *format;
    ny_pg_columns columns;
    ny_buffer insert; /* Up to VALUES. */
    ny_arena arena;
    size_t held_bytes;

    ny_buffer pending, row;
    size_t awaited_bytes; /* An unfinished record is read again only when it has doubled. */
    bool has_signature, has_end_mark;
    uint64_t record_count, inserted_count;

    NY_ARRAY(ny_parameter) batch;
    ny_arena batch_arena;
};

void ny_pg_copy_abandon(ny_pg_conversation *self) {
    ny_pg_inflow *flow = self->inflow;
    if (!flow) return;
    ny_pg_statement_release(self, flow->statement);
    ny_pg_let_go(self, flow->held_bytes);
    ny_buffer_free(&flow->insert);
    ny_buffer_free(&flow->pending);
    ny_buffer_free(&flow->row);
    ny_arena_free(&flow->arena);
    ny_arena_free(&flow->batch_arena);
    free(flow->batch.items);
    free(flow);
    self->inflow = NULL;
}

static bool plan(ny_pg_conversation *self, ny_pg_inflow *flow, ny_pg_error *error) {
    if (!ny_pg_statement_describe_text(self, flow->statement, &flow->arena, &flow->columns, error)) return false;
    ny_buffer written = {0};
    ny_put_format(&written, "INSERT INTO %s VALUES ", flow->statement->command.copy.target);
    bool is_sound = ny_pg_respell_qualifiers(self->session, ny_buffer_slice(&written), &flow->insert, error);
    if (flow->insert.size == 0) ny_put_bytes(&flow->insert, written.data, written.size);
    ny_buffer_free(&written);
    return is_sound;
}

bool ny_pg_copy_begin(ny_pg_conversation *self, ny_pg_statement *statement, ny_pg_error *error) {
    ny_pg_inflow *flow = self->inflow = NY_NEW(ny_pg_inflow);
    flow->statement = statement;
    statement->references++;
    flow->format = &statement->command.copy.format;
    if (!plan(self, flow, error)) {
        ny_pg_copy_abandon(self);
        return false;
    }
    ny_pg_put_copy_response(&self->output, NY_PG_COPY_IN, flow->format, flow->columns.count);
    return true;
}

/* INSERT only warns of the rows that it skips, and COPY must not lose any. */
static bool insert_batch(ny_pg_conversation *self, ny_pg_inflow *flow, ny_pg_error *error) {
    uint32_t width = flow->columns.count, cell_count = (uint32_t)flow->batch.count, row_count = cell_count / width;
    if (row_count == 0) return true;
    ny_buffer sql = {0};
    ny_put_bytes(&sql, flow->insert.data, flow->insert.size);
    for (uint32_t i = 0; i < cell_count; i++) ny_put_format(&sql, "%s$%u", i % width ? "," : i ? "),\n(" : "(", i + 1);
    ny_put_text(&sql, ")");
    uint64_t first_line = flow->record_count - row_count + 1;
    ny_sql_request request = {.text = {ny_buffer_slice(&sql), {first_line, 1}},
                              .parameters = {flow->batch.items, cell_count}};
    ny_sql_outcome outcome;
    bool is_sound = ny_session_execute(self->session, &request, &outcome, &error->status) == NY_OK ||
                    ny_pg_session_failed(self, error);
    if (is_sound && outcome.changed_rows != row_count)
        is_sound = ny_pg_fail(error, NY_PG_BROKEN_CONSTRAINT, "%s",
                              outcome.warning_count ? outcome.warnings[0] : "the table did not take every row");
    if (!is_sound) ny_status_prefix(&error->status, "COPY of the rows from line %" PRIu64 " on", first_line);
    ny_session_end_statement(self->session);
    ny_buffer_free(&sql);
    ny_arena_free(&flow->batch_arena);
    flow->batch.count = 0;
    flow->inserted_count += row_count;
    return is_sound;
}

static bool add_row(ny_pg_inflow *flow, ny_pg_error *error) {
    ny_reader cells = {.rest = ny_buffer_slice(&flow->row)};
    uint16_t count = ny_pg_read_u16(&cells);
    if (count != flow->columns.count)
        return ny_pg_fail(error, NY_PG_BAD_COPY, "the row has %u value%s, and needs %u", count, count == 1 ? "" : "s",
                          flow->columns.count);
    for (const ny_pg_column *column = flow->columns.items; column < flow->columns.items + count; column++) {
        ny_parameter value;
        if (!ny_pg_parameter_decode(ny_pg_type_oid(column->type), flow->format->kind == NY_PG_COPY_BINARY,
                                    ny_pg_read_cell(&cells), &flow->batch_arena, &value, error)) {
            ny_status_prefix(&error->status, "column %s", column->name);
            return false;
        }
        NY_PUSH(flow->batch, value);
    }
    return true;
}

/* Returns whether a row was added. Otherwise *is_sound tells a failure from a pause. */
static bool read_row(ny_pg_inflow *flow, ny_slice *input, bool is_all, bool *is_sound, ny_pg_error *error) {
    ny_pg_copy_step step = ny_pg_copy_take_record(input, flow->format, is_all, &flow->row, error);
    bool is_header = step == NY_PG_COPY_ROW && flow->format->has_header && flow->record_count == 0;
    flow->has_end_mark = step == NY_PG_COPY_ENDS;
    *is_sound = step == NY_PG_COPY_ROW ? is_header || add_row(flow, error) : step != NY_PG_COPY_IS_BAD;
    if (!*is_sound) ny_status_prefix(&error->status, "COPY, line %" PRIu64, flow->record_count + 1);
    flow->record_count += step == NY_PG_COPY_ROW;
    return *is_sound && step == NY_PG_COPY_ROW;
}

static bool skip_signature(ny_pg_inflow *flow, ny_slice *input, ny_pg_error *error) {
    ny_slice signature = ny_pg_copy_signature();
    if (flow->format->kind != NY_PG_COPY_BINARY || flow->has_signature) return true;
    flow->has_signature = ny_slice_equal((ny_slice){input->data, NY_MIN(input->size, signature.size)}, signature);
    if (flow->has_signature) *input = ny_text_after(*input, signature.size);
    return flow->has_signature || ny_pg_fail(error, NY_PG_BAD_COPY, "the data lacks the binary format's signature");
}

static bool read_pending(ny_pg_conversation *self, ny_pg_inflow *flow, bool is_all, ny_pg_error *error) {
    ny_slice input = ny_buffer_slice(&flow->pending);
    bool is_sound = skip_signature(flow, &input, error);
    while (is_sound && !flow->has_end_mark && read_row(flow, &input, is_all, &is_sound, error))
        if (flow->batch.count >= BATCH_CELLS || flow->batch_arena.total_bytes >= BATCH_BYTES)
            is_sound = insert_batch(self, flow, error);
    if (!is_sound) return false;
    if (flow->has_end_mark && input.size)
        return ny_pg_fail(error, NY_PG_BAD_COPY, "COPY, line %" PRIu64 ": data follows the mark of its end",
                          flow->record_count + 1);
    if (input.size > RECORD_BYTES_MAX)
        return ny_pg_fail(error, NY_PG_OVER_LIMIT, "COPY, line %" PRIu64 ": a row may have %d MiB; is a quote missing?",
                          flow->record_count + 1, RECORD_BYTES_MAX >> 20);
    if (input.size) memmove(flow->pending.data, input.data, input.size);
    flow->pending.size = input.size;
    flow->awaited_bytes = 2 * input.size;
    return true;
}

static bool take_data(ny_pg_conversation *self, ny_pg_inflow *flow, ny_slice data, ny_pg_error *error) {
    size_t needed_bytes = flow->pending.size + data.size + flow->row.capacity + flow->batch_arena.total_bytes +
                          flow->batch.capacity * sizeof(ny_parameter);
    if (!ny_pg_hold(self, &flow->held_bytes, NY_MAX(flow->held_bytes, needed_bytes), error)) return false;
    ny_put_bytes(&flow->pending, data.data, data.size);
    return flow->pending.size < NY_MAX(flow->awaited_bytes, NY_PG_COPY_SIGNATURE_BYTES) ||
           read_pending(self, flow, false, error);
}

static bool finish(ny_pg_conversation *self, ny_pg_inflow *flow, ny_pg_error *error) {
    if (!read_pending(self, flow, true, error) || !insert_batch(self, flow, error)) return false;
    ny_pg_put_count(&self->output, "COPY", flow->inserted_count);
    return true;
}

bool ny_pg_copy_continue(ny_pg_conversation *self, const ny_pg_frame *frame, ny_pg_error *error) {
    ny_pg_inflow *flow = self->inflow;
    if (frame->type == NY_PG_SYNC || frame->type == NY_PG_FLUSH) return true;
    bool is_sound =
        frame->type == NY_PG_COPY_DATA   ? take_data(self, flow, frame->body, error)
        : frame->type == NY_PG_COPY_DONE ? finish(self, flow, error)
        : frame->type == NY_PG_COPY_FAIL
            ? ny_pg_fail(error, NY_PG_CANCELLED, "the client gave up the COPY")
            : ny_pg_fail(error, NY_PG_PROTOCOL_VIOLATION, "a message of type '%c' came during a COPY", frame->type);
    if (!is_sound || frame->type == NY_PG_COPY_DONE) ny_pg_copy_abandon(self);
    return is_sound;
}
