/* Checks a batch, groups its rows by tablet and cuts the groups into pieces, in the same way for a server as for
 * the node in this process. There each piece becomes one log entry: the cells are copied once, from the caller's batch
 * into the entry that is logged and then applied. */
#include "catalog/companion.h"
#include "client/internal.h"
#include "client/transaction.h"
#include "column/retype.h"

/* A piece in flight. */
typedef struct piece {
    struct piece *next;
    ny_node_write write;
    ny_id tablet_id;
    uint64_t first_row; /* Of its batch. */
    uint32_t rows[];    /* Where its rows were in that batch. */
} piece;

struct ny_writer {
    ny_client *client;
    const ny_table *table;
    ny_write_results results;

    ny_sender *sender;      /* To a server. */
    piece *oldest, *newest; /* To the node. */
    uint64_t first_row;     /* Of the batch being sent. */

    /* Of the batch being sent; kept to save allocations. */
    const ny_batch *given;
    ny_batch batch;             /* In the types that the columns have now... */
    ny_arena retyped;           /* ...whose cells are here if they have changed. */
    NY_ARRAY(bool) is_settled;  /* By row: sent or refused. A change of the table sends the others round again. */
    NY_ARRAY(uint32_t) tablets; /* By row. */
    NY_ARRAY(uint32_t) order;   /* The unsettled rows, by tablet. */
    NY_ARRAY(uint32_t) ends;    /* By tablet: where its rows end in `order`. */
    NY_ARRAY(uint32_t) row_bytes;
    ny_row_errors errors;
};

ny_writer *ny_writer_open(ny_client *client, const ny_table *table, ny_row_error_handler *handler, void *context) {
    ny_writer *writer = NY_NEW(ny_writer);
    *writer = (ny_writer){.client = client,
                          .table = ny_table_retain(table),
                          .results = {.handler = handler, .context = context, .staged = client->staged}};
    if (table->is_changes) writer->results.failure.code = ny_companion_refuse(table->name, &writer->results.failure);
    else if (client->remote) writer->sender = ny_sender_open(client->remote, table, &writer->results);
    return writer;
}

static void finish_oldest(ny_writer *writer) {
    piece *oldest = writer->oldest;
    const ny_reply *outcome = &oldest->write.proposal.outcome.reply;
    ny_status status;
    if (ny_node_write_wait(&oldest->write, &status) == NY_OK) {
        ny_write_summary *summary = &writer->results.summary;
        summary->counts.inserted += outcome->counts.inserted;
        summary->counts.updated += outcome->counts.updated;
        summary->counts.deleted += outcome->counts.deleted;
        summary->counts.ignored += outcome->counts.ignored;
        summary->counts.late += outcome->counts.late;
        summary->last_timestamp = NY_MAX(summary->last_timestamp, outcome->timestamp);
        if (writer->results.staged) ny_staged_note(writer->results.staged, &oldest->tablet_id, outcome->timestamp);
        for (size_t i = 0; i < outcome->errors.count; i++) {
            ny_row_error error = outcome->errors.items[i];
            error.row = oldest->rows[error.row];
            ny_write_results_refuse(&writer->results, oldest->first_row, error);
        }
    } else if (writer->results.failure.code == NY_OK) {
        writer->results.failure = status;
        ny_status_prefix(&writer->results.failure, "table %s", writer->table->name);
    }
    writer->oldest = oldest->next;
    if (!writer->oldest) writer->newest = NULL;
    free(outcome->errors.items);
    free(oldest);
}

static ny_code join(const ny_writer *writer, const ny_id *tablet_id, ny_status *status) {
    if (!writer->results.staged) return NY_OK;
    ny_txn_call call = {.id = writer->results.staged->terms.id, .tablet_id = *tablet_id};
    ny_code code = ny_txn_join_and_wait(writer->client->node, &call);
    if (code != NY_OK) *status = call.status;
    return code;
}

static ny_code send_piece(ny_writer *writer, const ny_table *table, uint32_t tablet, const uint32_t *rows,
                          uint32_t count, size_t applied_bytes, ny_status *status) {
    if (writer->sender) {
        if (writer->results.failure.code == NY_OK)
            ny_sender_add(writer->sender, tablet, &writer->batch, writer->first_row, rows, count);
        return writer->results.failure.code;
    }
    while (writer->oldest && ny_node_write_is_finished(&writer->oldest->write)) finish_oldest(writer);
    if (writer->results.failure.code != NY_OK) return writer->results.failure.code;
    if (join(writer, &table->tablet_ids[tablet], status) != NY_OK) return status->code;

    piece *next = ny_alloc(sizeof *next + count * sizeof *rows);
    memset(next, 0, sizeof *next);
    memcpy(next->rows, rows, count * sizeof *rows);
    next->first_row = writer->first_row;
    next->tablet_id = table->tablet_ids[tablet];
    next->write.applied_bytes = applied_bytes;
    if (writer->results.staged) next->write.transaction = writer->results.staged->terms;
    bool is_prefix = rows[count - 1] == count - 1;
    ny_batch_encode(&writer->batch, is_prefix ? NULL : rows, count, &next->write.proposal.body);
    ny_code code = ny_node_write_start(writer->client->node, table, tablet, &next->write, status);
    if (code != NY_OK) {
        ny_buffer_free(&next->write.proposal.body);
        free(next);
        return code;
    }
    *(writer->newest ? &writer->newest->next : &writer->oldest) = next;
    writer->newest = next;
    for (uint32_t i = 0; i < count; i++) writer->is_settled.items[rows[i]] = true;
    return NY_OK;
}

static void refuse_row(ny_writer *writer, ny_row_error error) {
    if (writer->is_settled.items[error.row]) return;
    writer->is_settled.items[error.row] = true;
    ny_write_results_refuse(&writer->results, writer->first_row, error);
}

static ny_code check_rows(ny_writer *writer, const ny_table *table, ny_status *status) {
    writer->errors.count = 0;
    ny_code code = ny_batch_check(&writer->batch, table->schema, &writer->errors, status);
    if (code != NY_OK && table->schema != writer->table->schema)
        ny_status_prefix(status, "the table has been altered since the write began");
    for (size_t i = 0; code == NY_OK && i < writer->errors.count; i++) refuse_row(writer, writer->errors.items[i]);
    return code;
}

/* A stable counting sort of the unsettled rows, by tablet. */
static void group_rows(ny_writer *writer, const ny_partitioning *partitioning) {
    uint32_t row_count = writer->batch.row_count;
    NY_RESERVE(writer->tablets, row_count);
    NY_RESERVE(writer->order, row_count);
    NY_RESERVE(writer->ends, (size_t)partitioning->tablet_count + 1);
    uint32_t *tablets = writer->tablets.items, *ends = writer->ends.items;
    const bool *is_settled = writer->is_settled.items;
    ny_partitioning_route(partitioning, &writer->batch, tablets);

    memset(ends, 0, ((size_t)partitioning->tablet_count + 1) * sizeof *ends);
    for (uint32_t row = 0; row < row_count; row++) {
        if (tablets[row] == NY_NO_TABLET) refuse_row(writer, (ny_row_error){row, NY_ROW_NO_PARTITION, -1});
        if (!is_settled[row]) ends[tablets[row] + 1]++;
    }
    for (uint32_t i = 1; i < partitioning->tablet_count; i++) ends[i] += ends[i - 1];
    for (uint32_t row = 0; row < row_count; row++)
        if (!is_settled[row]) writer->order.items[ends[tablets[row]]++] = row;
}

/* Bounds each row's size from above, as if it took every default besides the cells that it gives. */
static void measure_rows(ny_writer *writer, const ny_schema *schema) {
    const ny_batch *batch = &writer->batch;
    size_t fixed_bytes = 1;
    for (uint32_t i = 0; i < schema->column_count; i++) {
        const ny_column *column = &schema->columns[i];
        size_t width = ny_physical_width(ny_type_physical(column->type));
        fixed_bytes += width ? width : sizeof(uint32_t);
        if (width == 0 && column->has_write_default) fixed_bytes += column->write_default.bytes.size;
    }
    NY_RESERVE(writer->row_bytes, batch->row_count);
    uint32_t *row_bytes = writer->row_bytes.items;
    for (uint32_t row = 0; row < batch->row_count; row++) row_bytes[row] = (uint32_t)fixed_bytes;
    for (uint32_t i = 0; i < batch->column_count; i++) {
        if (batch->columns[i].values.physical != NY_BYTES) continue;
        const uint32_t *offsets = batch->columns[i].values.values;
        for (uint32_t row = 0; row < batch->row_count; row++) row_bytes[row] += offsets[row + 1] - offsets[row];
    }
}

static size_t piece_bytes_max(const ny_client *client) {
    return client->remote ? NY_SENDER_PIECE_BYTES : ny_node_batch_bytes(client->node);
}

static bool is_large(const ny_client *client, const ny_batch *batch, size_t applied_bytes) {
    return applied_bytes > piece_bytes_max(client) || batch->row_count > NY_BATCH_ROWS_MAX;
}

bool ny_client_takes_as_one_write(const ny_client *client, const ny_table *table, const ny_batch *batch) {
    if (batch->row_count <= 1) return true;
    if (is_large(client, batch, ny_batch_applied_bytes(batch, table->schema))) return false;
    uint32_t *tablets = NY_NEW_ARRAY(uint32_t, batch->row_count);
    ny_partitioning_route(&table->partitioning, batch, tablets);
    bool is_one = tablets[0] != NY_NO_TABLET;
    for (uint32_t row = 1; is_one && row < batch->row_count; row++) is_one = tablets[row] == tablets[0];
    free(tablets);
    return is_one;
}

static ny_code send_in_pieces(ny_writer *writer, const ny_table *table, uint32_t tablet, const uint32_t *rows,
                              uint32_t count, ny_status *status) {
    size_t bytes_max = piece_bytes_max(writer->client);
    ny_code code = NY_OK;
    for (uint32_t first = 0, end = 0; first < count && code == NY_OK; first = end) {
        size_t bytes = writer->row_bytes.items[rows[end++]];
        while (end < count && end - first < NY_BATCH_ROWS_MAX &&
               bytes + writer->row_bytes.items[rows[end]] <= bytes_max)
            bytes += writer->row_bytes.items[rows[end++]];
        code = send_piece(writer, table, tablet, rows + first, end - first, bytes, status);
    }
    return code;
}

static ny_code send_unsettled(ny_node *node, const ny_table *table, void *context, ny_status *status) {
    (void)node;
    ny_writer *writer = context;
    writer->batch = *writer->given;
    writer->batch.schema_version = table->schema->version;
    ny_code code = ny_retype_batch(&writer->batch, writer->table->schema, table->schema, &writer->retyped, status);
    if (code == NY_OK) code = check_rows(writer, table, status);
    if (code != NY_OK) return code;
    group_rows(writer, &table->partitioning);

    size_t bytes = ny_batch_applied_bytes(&writer->batch, table->schema);
    bool is_cut = is_large(writer->client, &writer->batch, bytes);
    if (is_cut) measure_rows(writer, table->schema);
    for (uint32_t tablet = 0, start = 0; tablet < table->partitioning.tablet_count && code == NY_OK; tablet++) {
        const uint32_t *rows = writer->order.items + start;
        uint32_t count = writer->ends.items[tablet] - start;
        start += count;
        if (count == 0) continue;
        code = is_cut ? send_in_pieces(writer, table, tablet, rows, count, status)
                      : send_piece(writer, table, tablet, rows, count, bytes * count / writer->batch.row_count, status);
    }
    return writer->results.failure.code == NY_OK ? code : NY_OK; /* The caller reports an earlier piece's failure. */
}

static ny_code outcome(const ny_writer *writer, ny_status *status) {
    if (writer->results.failure.code != NY_OK) *status = writer->results.failure;
    return writer->results.failure.code;
}

ny_code ny_writer_send(ny_writer *writer, const ny_batch *batch, ny_status *status) {
    if (writer->results.failure.code != NY_OK || batch->row_count == 0) return outcome(writer, status);
    writer->given = batch;
    NY_RESERVE(writer->is_settled, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) writer->is_settled.items[row] = batch->ops[row] == NY_OP_SKIP;
    ny_code code = writer->sender
                       ? send_unsettled(NULL, writer->table, writer, status)
                       : ny_node_with_table(writer->client->node, writer->table, send_unsettled, writer, status);
    if (code != NY_OK) writer->results.failure = *status;
    ny_arena_free(&writer->retyped);
    writer->first_row += batch->row_count;
    return outcome(writer, status);
}

static void finish_all(ny_writer *writer) {
    if (writer->sender) ny_sender_wait(writer->sender);
    while (writer->oldest) finish_oldest(writer);
}

ny_code ny_writer_wait(ny_writer *writer, ny_write_summary *summary, ny_status *status) {
    finish_all(writer);
    *summary = writer->results.summary;
    return outcome(writer, status);
}

void ny_writer_close(ny_writer *writer) {
    if (!writer) return;
    finish_all(writer);
    ny_sender_close(writer->sender);
    ny_table_release(writer->table);
    free(writer->is_settled.items);
    free(writer->tablets.items);
    free(writer->order.items);
    free(writer->ends.items);
    free(writer->row_bytes.items);
    free(writer->errors.items);
    free(writer);
}
