/* What decodes must be safe to check, to measure and to encode again. */
#include "column/batch.h"
#include "column/samples.h"

static void encode_valid_batch(const ny_schema *schema, ny_buffer *out) {
    static const uint8_t ops[] = {NY_OP_UPSERT, NY_OP_UPDATE, NY_OP_DELETE};
    static const uint64_t set = 3;
    ny_batch_column *columns = NY_NEW_ARRAY(ny_batch_column, schema->column_count);
    for (uint32_t i = 0; i < schema->column_count; i++) {
        ny_physical physical = ny_type_physical(schema->columns[i].type);
        columns[i] = (ny_batch_column){i, i < schema->key_count ? NULL : &set, {.physical = physical}};
        ny_vector_append_repeated(&columns[i].values, sample_at(physical, 5), 2);
        ny_vector_append_value(&columns[i].values, i < schema->key_count ? sample_at(physical, 4) : NULL_VALUE);
    }
    ny_batch_encode(&(ny_batch){0, 3, ops, schema->column_count, columns, {0}}, NULL, 3, out);
    for (uint32_t i = 0; i < schema->column_count; i++) ny_vector_free(&columns[i].values);
    free(columns);
}

static void use_batch(const ny_batch *batch, const ny_schema *schema) {
    ny_row_errors errors = {0};
    ny_status status;
    if (ny_batch_check(batch, schema, &errors, &status) == NY_OK)
        NY_ASSERT(ny_batch_applied_bytes(batch, schema) < SIZE_MAX / 2);
    free(errors.items);
    ny_buffer again = {0};
    ny_batch decoded;
    ny_batch_encode(batch, (uint32_t[]){batch->row_count - 1, 0}, batch->row_count ? 2 : 0, &again);
    NY_ASSERT(ny_batch_decode(ny_buffer_slice(&again), &decoded, &status) == NY_OK);
    free(decoded.columns);
    ny_buffer_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const ny_schema *schema = make_schema_of_every_type();
    ny_buffer input = {0};
    encode_valid_batch(schema, &input);
    fuzz_input(data, size, &input);
    ny_batch batch;
    ny_status status;
    if (ny_batch_decode(ny_buffer_slice(&input), &batch, &status) == NY_OK) use_batch(&batch, schema);
    free(batch.columns);
    ny_buffer_free(&input);
    ny_schema_release(schema);
    return 0;
}
