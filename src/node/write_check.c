/* Turns a batch that a client has routed by itself into the body of one log entry. */
#include "node/write.h"

static ny_code check_partition(const ny_table *table, uint32_t tablet, const ny_batch *batch, ny_status *status) {
    uint32_t *tablets = ny_alloc(batch->row_count * sizeof *tablets);
    ny_partitioning_route(&table->partitioning, batch, tablets);
    uint32_t row = 0;
    while (row < batch->row_count && (tablets[row] == tablet || batch->ops[row] == NY_OP_SKIP)) row++;
    free(tablets);
    if (row == batch->row_count) return NY_OK;
    return ny_fail(status, NY_NOT_FOUND, "Row not in tablet partition: row %u does not belong in tablet %s", row,
                   table->tablet_ids[tablet].text);
}

static ny_code check_automatic_ids(const ny_schema *schema, const ny_batch *batch, ny_status *status) {
    const ny_column *last_key = &schema->columns[schema->key_count - 1];
    const ny_batch_column *given = last_key->auto_incrementing ? ny_batch_find(batch, last_key->id) : NULL;
    for (uint32_t row = 0; given && row < batch->row_count; row++)
        if (ny_op_may_insert(batch->ops[row]) && ((const int64_t *)given->values.values)[row] < 0)
            return ny_fail(status, NY_INVALID_ARGUMENT, "row %u gives %s a negative value", row, last_key->name);
    return NY_OK;
}

ny_code ny_node_write_prepare(const ny_table *table, uint32_t tablet, ny_batch batch, ny_node_write *write,
                              ny_status *status) {
    ny_row_errors refusals = {0};
    uint8_t *ops = NULL;
    batch.schema_version = table->schema->version;
    ny_code code = ny_batch_check(&batch, table->schema, &refusals, status);
    if (code != NY_OK) goto done;
    if (refusals.count > 0) {
        batch.ops = ops = ny_memdup(batch.ops, batch.row_count);
        for (size_t i = 0; i < refusals.count; i++) ops[refusals.items[i].row] = NY_OP_SKIP;
    }
    write->applied_bytes = ny_batch_applied_bytes(&batch, table->schema);
    if (write->applied_bytes > NY_BATCH_BYTES_MAX)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "the rows would take over %d bytes; send fewer at a time",
                       NY_BATCH_BYTES_MAX);
    if (code == NY_OK) code = check_automatic_ids(table->schema, &batch, status);
    if (code == NY_OK) code = check_partition(table, tablet, &batch, status);
    if (code == NY_OK)
        write->proposal.flags =
            ny_entry_encode_write(write->proposal.request, &refusals, &batch, &write->proposal.body);
done:
    free(ops);
    free(refusals.items);
    return code;
}
