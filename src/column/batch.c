/* Row errors in words, and the size of a batch. */
#include "column/batch.h"

#include "column/format.h"

enum { ROW_OVERHEAD_BYTES = 24 }; /* A row's timestamp, its key's offset and its place in the key index. */

void ny_row_error_describe(ny_row_error error, const ny_schema *schema, ny_status *status) {
    static const struct {
        ny_code code;
        int limit_bytes;
        const char *text;
    } faults[NY_ROW_FAULT_END] = {
        [0] = {NY_RUNTIME_ERROR, 0, "unknown row error"},
        [NY_ROW_ALREADY_PRESENT] = {NY_ALREADY_PRESENT, 0, "key already present"},
        [NY_ROW_NOT_FOUND] = {NY_NOT_FOUND, 0, "key not found"},
        [NY_ROW_IMMUTABLE] = {NY_IMMUTABLE, 0, "UPDATE not allowed for immutable column"},
        [NY_ROW_KEY_MISSING] = {NY_INVALID_ARGUMENT, 0, "No value provided for key column"},
        [NY_ROW_REQUIRED_MISSING] = {NY_INVALID_ARGUMENT, 0, "No value provided for required column"},
        [NY_ROW_NULL_IN_NOT_NULL] = {NY_INVALID_ARGUMENT, 0, "NULL value not allowed for non-nullable column"},
        [NY_ROW_NOTHING_UPDATED] = {NY_INVALID_ARGUMENT, 0, "No fields updated"},
        [NY_ROW_DELETE_WITH_VALUE] = {NY_INVALID_ARGUMENT, 0, "DELETE should not have a value for column"},
        [NY_ROW_CELL_TOO_LARGE] = {NY_INVALID_ARGUMENT, NY_CELL_BYTES_MAX, "value too large for column"},
        [NY_ROW_KEY_TOO_LARGE] = {NY_INVALID_ARGUMENT, NY_KEY_BYTES_MAX, "encoded primary key too large"},
        [NY_ROW_TOO_LARGE] = {NY_INVALID_ARGUMENT, NY_ROW_BYTES_MAX, "row too large"},
        [NY_ROW_VALUE_OUT_OF_RANGE] = {NY_INVALID_ARGUMENT, 0, "value out of range for column"},
        [NY_ROW_AUTO_INCREMENT_EXHAUSTED] = {NY_ILLEGAL_STATE, 0, "no value is left for auto-incrementing column"},
        [NY_ROW_NO_PARTITION] = {NY_NOT_FOUND, 0, "no range partition covers the key"},
        [NY_ROW_MISFITS_GUARD] = {NY_INVALID_ARGUMENT, 0, "value does not fit the change under way of column"},
    };
    size_t fault = (size_t)error.fault < NY_COUNT(faults) ? error.fault : 0;
    ny_status_set(status, faults[fault].code, "%s", faults[fault].text);
    int index = error.column_id < 0 ? -1 : ny_schema_find_id(schema, (uint32_t)error.column_id);
    if (index >= 0)
        ny_status_set(status, status->code, "%s %s", status->message, ny_quote_text(schema->columns[index].name).text);
    if (faults[fault].limit_bytes)
        ny_status_set(status, status->code, "%s (the limit is %d bytes)", status->message, faults[fault].limit_bytes);
}

const ny_batch_column *ny_batch_find(const ny_batch *batch, uint32_t column_id) {
    if (column_id < batch->column_count && batch->columns[column_id].id == column_id) return &batch->columns[column_id];
    for (uint32_t i = 0; i < batch->column_count; i++)
        if (batch->columns[i].id == column_id) return &batch->columns[i];
    return NULL;
}

static size_t count_inserting(const ny_batch *batch) {
    size_t count = 0;
    for (size_t row = 0; row < batch->row_count; row++) count += ny_op_may_insert((ny_op)batch->ops[row]);
    return count;
}

static size_t cell_bytes(const ny_column *column) {
    ny_physical physical = ny_type_physical(column->type);
    return physical == NY_BYTES ? sizeof(uint32_t) : ny_physical_width(physical);
}

static size_t default_string_bytes(const ny_column *column) {
    bool is_string = column->has_write_default && ny_type_physical(column->type) == NY_BYTES;
    return is_string ? column->write_default.bytes.size : 0;
}

size_t ny_batch_applied_bytes(const ny_batch *batch, const ny_schema *schema) {
    size_t inserting = count_inserting(batch);
    size_t size = (size_t)batch->row_count * ROW_OVERHEAD_BYTES;
    /* Start as if no column were given, then put each given one in its default's place. */
    for (uint32_t i = 0; inserting && i < schema->column_count; i++)
        size += inserting * (cell_bytes(&schema->columns[i]) + default_string_bytes(&schema->columns[i]));
    for (uint32_t i = 0; i < batch->column_count; i++) {
        const ny_batch_column *given = &batch->columns[i];
        int index = ny_schema_find_id(schema, given->id);
        if (index < 0) continue;
        const ny_column *column = &schema->columns[index];
        size_t unset = given->set ? batch->row_count - ny_bitmap_count(given->set, batch->row_count) : 0;
        size_t copies = (uint32_t)index < schema->key_count ? 2 : 1; /* Keys are also kept encoded. */
        size += copies * ny_vector_size_bytes(&given->values);
        size -= inserting * cell_bytes(column) + (inserting - NY_MIN(inserting, unset)) * default_string_bytes(column);
    }
    return size;
}
