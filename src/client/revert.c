/* The net changes from the present back to the past are read on one handle, and staged as writes on another. */
#include "client/revert.h"

#include "client/transaction.h"

enum { ATTEMPTS_MAX = 3 };

typedef struct {
    const ny_table *table;
    const ny_revert_options *options;
    ny_writer *writer; /* NULL in a dry run. */

    /* The batch that is being built: for each of its rows, the operation, the row that gives its cells, and for an
     * update the row that it replaces. */
    NY_ARRAY(uint8_t) ops;
    NY_ARRAY(uint32_t) sources, replaced;
    ny_batch_column *columns;
    ny_vector *cells; /* One for each of the table's columns. */
    NY_ARRAY(uint64_t) masks;

    bool has_row_error;
    ny_row_error row_error; /* The first. */
} reverter;

static void add_row(reverter *self, ny_op op, uint32_t source, uint32_t replaced) {
    NY_PUSH(self->ops, (uint8_t)op);
    NY_PUSH(self->sources, source);
    NY_PUSH(self->replaced, replaced);
}

static bool changes_immutable_cell(const ny_schema *schema, const ny_vector *columns, uint32_t before, uint32_t after) {
    for (uint32_t i = schema->key_count; i < schema->column_count; i++)
        if (schema->columns[i].immutable && ny_cells_differ(&columns[i], before, after)) return true;
    return false;
}

/* Only an upsert may bring an automatic id back, and only a new row an immutable cell. */
static void plan_rows(reverter *self, const ny_net_rows *rows) {
    self->ops.count = self->sources.count = self->replaced.count = 0;
    for (uint32_t i = 0; i < rows->count; i++) {
        uint32_t before = rows->before[i], after = rows->after[i];
        if (before != NY_NO_ROW && after != NY_NO_ROW &&
            !changes_immutable_cell(self->table->schema, rows->columns, before, after)) {
            add_row(self, NY_OP_UPDATE, after, before);
            continue;
        }
        if (before != NY_NO_ROW) add_row(self, NY_OP_DELETE, before, NY_NO_ROW);
        if (after != NY_NO_ROW) add_row(self, NY_OP_UPSERT, after, NY_NO_ROW);
    }
}

/* Returns whether any row sets the column. */
static bool fill_column(const reverter *self, const ny_vector *source, bool is_key, ny_vector *cells, uint64_t *set) {
    bool is_used = false;
    ny_vector_clear(cells);
    for (uint32_t row = 0; row < self->ops.count; row++) {
        uint8_t op = self->ops.items[row];
        uint32_t from = self->sources.items[row];
        bool is_set = is_key || op == NY_OP_UPSERT ||
                      (op == NY_OP_UPDATE && ny_cells_differ(source, from, self->replaced.items[row]));
        ny_vector_append_value(cells, is_set ? ny_vector_get(source, from) : (ny_value){.integer = 0});
        set[row / 64] |= (uint64_t)is_set << row % 64;
        is_used |= is_set;
    }
    return is_used;
}

static ny_code stage(reverter *self, const ny_net_rows *rows, ny_status *status) {
    const ny_schema *schema = self->table->schema;
    plan_rows(self, rows);
    size_t word_count = (self->ops.count + 63) / 64;
    NY_RESERVE(self->masks, word_count * schema->column_count);
    memset(self->masks.items, 0, word_count * schema->column_count * sizeof(uint64_t));
    ny_batch batch = {.schema_version = schema->version,
                      .row_count = (uint32_t)self->ops.count,
                      .ops = self->ops.items,
                      .columns = self->columns};
    for (uint32_t i = 0; i < schema->column_count; i++) {
        uint64_t *set = self->masks.items + i * word_count;
        bool is_key = i < schema->key_count;
        if (fill_column(self, &rows->columns[i], is_key, &self->cells[i], set))
            batch.columns[batch.column_count++] =
                (ny_batch_column){schema->columns[i].id, is_key ? NULL : set, self->cells[i]};
    }
    return ny_writer_send(self->writer, &batch, status);
}

static ny_code fail_as_late(const ny_column *sequence, ny_status *status) {
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "some old rows would lose to their keys' later values of the sequence column %s; to revert, first "
                   "set the property " NY_PROPERTY_SEQUENCE_COLUMN " to '', and afterwards set it again",
                   sequence->name);
}

/* Only the tablets know the sequences of deletes. The rest shows here, and so in a dry run too. */
static ny_code check_sequences(const ny_schema *schema, const ny_net_rows *rows, ny_status *status) {
    const ny_column *sequence = ny_schema_sequence(schema);
    for (uint32_t i = 0; sequence && i < rows->count; i++) {
        if (rows->before[i] == NY_NO_ROW || rows->after[i] == NY_NO_ROW) continue;
        const ny_vector *cells = &rows->columns[sequence - schema->columns];
        ny_value present = ny_vector_get(cells, rows->before[i]), past = ny_vector_get(cells, rows->after[i]);
        if (!present.is_null && (past.is_null || past.integer < present.integer)) return fail_as_late(sequence, status);
    }
    return NY_OK;
}

static ny_code take_changes(reverter *self, ny_net_changes *changes, ny_status *status) {
    const ny_revert_options *options = self->options;
    for (;;) {
        if (options->interrupted && atomic_load(options->interrupted))
            return ny_fail(status, NY_ABORTED, "interrupted");
        ny_net_rows rows;
        ny_code code = ny_net_changes_next(changes, &rows, status);
        if (code != NY_OK || rows.count == 0) return code;
        code = check_sequences(self->table->schema, &rows, status);
        if (code == NY_OK && options->observe)
            code = options->observe(options->context, &rows, ny_net_changes_get_counts(changes), status);
        if (code == NY_OK && self->writer) code = stage(self, &rows, status);
        if (code != NY_OK) return code;
    }
}

static ny_code read_changes(reverter *self, ny_client *client, ny_revert_report *report, ny_status *status) {
    /* A directory's snapshot is that of its last write, and nothing has changed since. */
    ny_timestamp to = NY_MIN(self->options->to, report->from);
    ny_net_changes *changes = NULL;
    ny_code code = ny_net_changes_open(client, self->table, report->from, to, &changes, status);
    if (code == NY_OK) code = take_changes(self, changes, status);
    if (code == NY_OK) report->counts = ny_net_changes_get_counts(changes);
    ny_net_changes_close(changes);
    return code;
}

static void note_row_error(void *context, uint64_t first_row, ny_row_error error) {
    (void)first_row;
    reverter *self = context;
    if (!self->has_row_error) self->row_error = error;
    self->has_row_error = true;
}

static ny_code finish_staging(reverter *self, bool *has_conflict, ny_status *status) {
    ny_write_summary summary;
    ny_code code = ny_writer_wait(self->writer, &summary, status);
    if (code != NY_OK) return code;
    if (summary.counts.late > 0) return fail_as_late(ny_schema_sequence(self->table->schema), status);
    if (!self->has_row_error) return NY_OK;
    *has_conflict = self->row_error.fault == NY_ROW_NOT_FOUND || self->row_error.fault == NY_ROW_IMMUTABLE;
    ny_row_error_describe(self->row_error, self->table->schema, status);
    return status->code;
}

static ny_code write_changes(reverter *self, ny_client *client, ny_revert_report *report, bool *has_conflict,
                             ny_status *status) {
    ny_client *staging = ny_client_share(client);
    ny_code code = ny_client_begin(staging, (ny_transaction_options){.snapshot = report->from}, status);
    self->has_row_error = false;
    self->writer = code == NY_OK ? ny_writer_open(staging, self->table, note_row_error, self) : NULL;
    if (code == NY_OK) code = read_changes(self, client, report, status);
    if (code == NY_OK) code = finish_staging(self, has_conflict, status);
    ny_writer_close(self->writer);
    ny_timestamp committed = 0;
    if (code == NY_OK) code = ny_client_commit(staging, &committed, status);
    *has_conflict |= code != NY_OK && ny_commit_has_conflict(status);
    ny_client_close(staging);
    return code;
}

ny_code ny_revert_run(ny_client *client, const ny_table *table, const ny_revert_options *options,
                      ny_revert_report *report, ny_status *status) {
    uint32_t column_count = table->schema->column_count;
    reverter self = {.table = table, .options = options};
    self.columns = NY_NEW_ARRAY(ny_batch_column, column_count);
    self.cells = NY_NEW_ARRAY(ny_vector, column_count);
    for (uint32_t i = 0; i < column_count; i++)
        self.cells[i].physical = ny_type_physical(table->schema->columns[i].type);
    ny_code code = NY_OK;
    bool has_conflict = true;
    for (int attempt = 0; has_conflict && attempt < ATTEMPTS_MAX; attempt++) {
        has_conflict = false;
        *report = (ny_revert_report){.from = ny_client_snapshot(client)};
        code = options->is_dry_run ? read_changes(&self, client, report, status)
                                   : write_changes(&self, client, report, &has_conflict, status);
    }
    if (has_conflict) ny_status_prefix(status, "others keep changing the same rows; stop them, and revert again");
    for (uint32_t i = 0; i < column_count; i++) ny_vector_free(&self.cells[i]);
    free(self.cells);
    free(self.columns);
    free(self.ops.items);
    free(self.sources.items);
    free(self.replaced.items);
    free(self.masks.items);
    return code;
}
